"""Complete mining, from a log to findings."""

from dataclasses import replace

import numpy as np

from chronoc.arrays import run_starts
from chronoc.logs.eventlog import EventLog
from chronoc.mining.complete.intervals import IntervalSource, given_intervals, proposed_intervals
from chronoc.mining.complete.lattice import Lattice
from chronoc.mining.complete.search import LatticeSearch, Threshold, strictest
from chronoc.mining.options import MiningOptions, in_unit_of
from chronoc.mining.results import CompleteSummary, Figure, MinedChronicle, MiningRun
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.model import Chronicle, Selector
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer

DEFAULT_SUPPORT = 0.5
DEFAULT_SHARE_OF_ROWS = 0.01
"""The least count in a log of one sequence, by default."""
LARGEST = 8
MOST_TRIES = 15_000
MOST_TRIES_IF_ASKED = 300_000
"""The chronicles counted before the search settles for a smaller size: without --max-size, and with it."""


def mine_completely(
    log: EventLog, steering: MiningOptions, intervals: IntervalSource, closed: bool = False
) -> tuple[list[MinedChronicle], dict[str, Figure]]:
    run = mine_complete(log, replace(steering, interval=intervals, closed=closed))
    return list(run.chronicles.values()), run.summary.named()


def mine_complete(log: EventLog, steering: MiningOptions) -> MiningRun:
    intervals, closed = steering.interval, steering.closed
    steering, recognizer = _with_threshold(steering, log), Recognizer(log, closed)
    least = Threshold(max(steering.least_sequences(len(log.sequences)), 1), steering.min_count or 1)
    lattice = _lattice(recognizer, steering, intervals, least)
    search = LatticeSearch(
        lattice, recognizer, least, MOST_TRIES_IF_ASKED if steering.max_size else MOST_TRIES
    )
    size, cut = search.run(steering.max_size or max(LARGEST, steering.least_size))
    if cut := cut or (steering.max_size is None and search.reached == size):
        notes.warning(
            f"larger chronicles were not searched: the result is complete for --max-size {size}."
            " Raise the threshold, give fewer intervals, or ask for a larger --max-size and wait."
        )
    sizes = range(lattice.fixed or 2, size + 1)
    wanted = (one for one in search.frequent() if one.size in sizes and not steering.missing(one.node.types))
    by_sequence = steering.min_count is None and len(log.sequences) > 1
    findings = [one.finding(lattice, by_sequence) for one in strictest(wanted, lattice, size)]
    findings.sort(key=lambda finding: (-finding.score, finding.chronicle.name))
    if left_out := len(findings) - len(findings[: steering.top]):
        notes.warning(f"--top leaves out {left_out:,} of the {len(findings):,} chronicles")
    return MiningRun.of(findings[: steering.top], CompleteSummary(not cut and not left_out, size))


def _lattice(
    recognizer: Recognizer, steering: MiningOptions, intervals: IntervalSource, least: Threshold
) -> Lattice:
    log, clock = recognizer.log, recognizer.log.clock
    types, window = _frequent_types(recognizer, steering, *least), steering.window_ticks(log)
    if intervals is not None:
        candidates = given_intervals(intervals, log, types)
    else:
        reach = _usual_window(log, steering) if window is None else window
        candidates = proposed_intervals(recognizer, types, steering.same, reach, *least)
    given = in_unit_of(clock, steering.extend or Chronicle("", ()))
    given = replace(given, same=tuple(dict.fromkeys((*given.same, *steering.same))))
    return Lattice(candidates, given, None if window is None else clock.delay(window))


def _with_threshold(steering: MiningOptions, log: EventLog) -> MiningOptions:
    if steering.min_support is not None or steering.min_count is not None:
        return steering
    if len(log.sequences) > 1:
        notes.info(f"using --min-support {DEFAULT_SUPPORT}")
        return replace(steering, min_support=DEFAULT_SUPPORT)
    count = max(round(DEFAULT_SHARE_OF_ROWS * len(log)), 2)
    notes.info(f"using --min-count {count}")
    return replace(steering, min_count=count)


def _usual_window(log: EventLog, steering: MiningOptions) -> int:
    terrain = SearchLog(log, steering.same, None)
    window = terrain.window * terrain.step
    notes.info(f"proposing intervals of up to {log.clock.delay_text(window)}; --window sets that")
    return window


def _frequent_types(recognizer: Recognizer, steering: MiningOptions, sequences: int, count: int) -> list[str]:
    log = recognizer.log
    sizes = np.bincount(log.types.codes, minlength=len(log.types))
    names = log.types.names.filter(sizes >= max(sequences, count)).to_list()
    recognizer.domains.index.add(names)
    spread = (len(run_starts(recognizer.domains.rows(Selector((name,))).groups)) for name in names)
    return [
        n for n, size in zip(names, spread, strict=True) if size >= sequences and n not in steering.exclude
    ]
