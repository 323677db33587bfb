"""The complete miner from start to end: choose the threshold and the intervals, then search the lattice."""

from dataclasses import replace

import numpy as np

from chronoc.arrays import run_starts
from chronoc.logs.eventlog import EventLog
from chronoc.mining.complete.intervals import given_intervals, proposed_intervals
from chronoc.mining.complete.lattice import Lattice
from chronoc.mining.complete.search import LatticeSearch, Threshold, strictest
from chronoc.mining.options import MiningOptions, in_unit_of
from chronoc.mining.results import CompleteSummary, MiningRun
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.model import Selector
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer

DEFAULT_SUPPORT = 0.5
DEFAULT_SHARE_OF_ROWS = 0.01
"""The default `min_count` in a log of one sequence, as a share of its rows."""
DEFAULT_MAX_SIZE = 8
MOST_TRIES = 15_000
MOST_TRIES_IF_ASKED = 300_000
"""How many chronicles are counted before the search stops at a smaller size: without `max_size`, and with
it."""


def mine_complete(log: EventLog, options: MiningOptions) -> MiningRun:
    """All the strictest frequent chronicles that the candidate intervals can build, best first."""
    options, recognizer = _with_threshold(options, log), Recognizer(log, options.closed)
    least = Threshold(max(options.least_sequences(len(log.sequences)), 1), options.min_count or 1)
    lattice = _lattice(recognizer, options, least)
    search = LatticeSearch(
        lattice, recognizer, least, MOST_TRIES_IF_ASKED if options.max_size else MOST_TRIES
    )
    size, cut = search.run(options.max_size or max(DEFAULT_MAX_SIZE, options.least_size))
    if cut := cut or (options.max_size is None and search.reached == size):
        notes.warning(
            f"larger chronicles were not searched: the result is complete for --max-size {size}."
            " Raise the threshold, give fewer intervals, or ask for a larger --max-size and wait."
        )
    sizes = range(lattice.fixed or 2, size + 1)
    wanted = (one for one in search.frequent() if one.size in sizes and not options.missing(one.node.types))
    by_sequence = options.min_count is None and len(log.sequences) > 1
    found = [one.mined(lattice, by_sequence) for one in strictest(wanted, lattice, size)]
    found.sort(key=lambda mined: (-mined.score, mined.chronicle.name))
    if left_out := len(found) - len(found[: options.top]):
        notes.warning(f"--top leaves out {left_out:,} of the {len(found):,} chronicles")
    return MiningRun.of(found[: options.top], CompleteSummary(not cut and not left_out, size))


def _lattice(recognizer: Recognizer, options: MiningOptions, least: Threshold) -> Lattice:
    log, clock = recognizer.log, recognizer.log.clock
    types, window = _frequent_types(recognizer, options, *least), options.window_ticks(log)
    if options.interval is not None:
        candidates = given_intervals(options.interval, log, types)
    else:
        longest = _default_window(log, options) if window is None else window
        candidates = proposed_intervals(recognizer, types, options.same, longest, *least)
    given = in_unit_of(clock, options.given)
    return Lattice(candidates, given, None if window is None else clock.delay(window))


def _with_threshold(options: MiningOptions, log: EventLog) -> MiningOptions:
    if options.min_support is not None or options.min_count is not None:
        return options
    if len(log.sequences) > 1:
        notes.info(f"using --min-support {DEFAULT_SUPPORT}")
        return replace(options, min_support=DEFAULT_SUPPORT)
    count = max(round(DEFAULT_SHARE_OF_ROWS * len(log)), 2)
    notes.info(f"using --min-count {count}")
    return replace(options, min_count=count)


def _default_window(log: EventLog, options: MiningOptions) -> int:
    search_log = SearchLog(log, options.same, None)
    window = search_log.window * search_log.step
    notes.info(f"proposing intervals of up to {log.clock.delay_text(window)}; --window sets that")
    return window


def _frequent_types(recognizer: Recognizer, options: MiningOptions, sequences: int, count: int) -> list[str]:
    log = recognizer.log
    sizes = np.bincount(log.types.codes, minlength=len(log.types))
    names = log.types.names.filter(sizes >= max(sequences, count)).to_list()
    recognizer.domains.index.add(names)
    supports = (len(run_starts(recognizer.domains.rows(Selector((name,))).groups)) for name in names)
    return [
        n for n, size in zip(names, supports, strict=True) if size >= sequences and n not in options.exclude
    ]
