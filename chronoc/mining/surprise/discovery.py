"""The surprise miner from start to end: search at every scale and with every key, then choose the page."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import islice, tee
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import events_of
from chronoc.mining.options import FEW_SEQUENCES, MiningOptions
from chronoc.mining.results import MinedChronicle, MiningRun, SurpriseSummary
from chronoc.mining.surprise.candidates import Candidate
from chronoc.mining.surprise.fallback import most_in_common
from chronoc.mining.surprise.keys import Keys
from chronoc.mining.surprise.listing import Lister
from chronoc.mining.surprise.sampling import recounted, sample_of
from chronoc.mining.surprise.search import FILLS_WINDOW, Search, most_listed
from chronoc.mining.surprise.search_log import HELD_OUT, SearchLog
from chronoc.mining.surprise.selection import ResultSelection
from chronoc.mining.surprise.slow_pairs import with_slow_pairs
from chronoc.mining.surprise.trees import SearchContext
from chronoc.model import Chronicle
from chronoc.model.delays import Delay
from chronoc.model.rounding import round_number
from chronoc.progress import notes, stage

TOP_CHECKED = 5
"""The first window is doubled if a link of this many first trees nearly fills it, since their other links may
then be too long for it."""
SCALE_STEP = 8
"""Each further window is this many times as long. A link then spans 24 of the scan's bins at least, and nine
windows lead from a second to a year."""
LONG_SEQUENCES = 0.9
"""The windows grow to this quantile of the sequences' lengths. Too few are longer to show a slower link."""


class _Searched(NamedTuple):
    """What was found with one key, or with none. `longest` is the longest delay searched, in ticks."""

    search: Search
    candidates: list[Candidate]
    longest: int


def mine_by_surprise(log: EventLog, options: MiningOptions) -> MiningRun:
    """The chronicles that recur far more often than chance explains, best first."""
    if options.max_size == 1:
        raise OptionError("--max-size cannot be 1: a chronicle ties two events or more.")
    if (sample := sample_of(log, options)) is not None:
        return recounted(_mined(sample, options), sample, log)
    return _mined(log, options)


def _mined(log: EventLog, options: MiningOptions) -> MiningRun:
    with stage("ordering the log"):
        search_log = _search_log(log, options, options.given.same)
        keys = Keys(log) if options.seeks_keys else None
    if not len(search_log.log):
        return _run(log, [], search_log.window * search_log.step, [])
    plain = _searched(search_log, options)
    keyed = [_searched(_search_log(log, options, (key,)), options) for key in (keys.searched if keys else ())]
    _note_held_out(search_log)
    lister = Lister(log, options, keys)
    candidates = [
        one for searched in (*keyed, plain) for one in searched.candidates if lister.is_eligible(one)
    ]
    with stage("choosing the results"), search_log.small_tasks():
        found = _page(log, options, candidates, lister)
    few = options.min_support == 1 or (options.min_support and len(log.sequences) <= FEW_SEQUENCES)
    if few and not found:
        found = [lister.measured(one) for one in _in_common(search_log, options)]
    chatter = [] if options.target or options.extend or options.max_size == 2 else plain.search.chatter()
    return _run(log, found, options.window_ticks(log) or plain.longest, chatter)


def _search_log(log: EventLog, options: MiningOptions, same: tuple[str, ...]) -> SearchLog:
    if not options.extend:  # the search copies its rows often, and has no use for other attributes
        log = replace(log, attributes=pl.DataFrame([log.attribute(name) for name in same]))
    return SearchLog(log, same, options.window_ticks(log), options.max_size == 2)


def _run(log: EventLog, found: list[MinedChronicle], window_ticks: int, chatter: list[str]) -> MiningRun:
    window = Delay(log.clock.delay(window_ticks), log.clock.timed)
    return MiningRun.of(found, SurpriseSummary(window, chatter=tuple(chatter)))


def _searched(search_log: SearchLog, options: MiningOptions) -> _Searched:
    context = _context(search_log, options)
    search = Search(search_log, options, context)
    with stage("growing chronicles") as advance:
        trees, checked = tee(search.candidates())
        is_free = options.window is None and options.target is None
        filled = FILLS_WINDOW * search_log.window
        if is_free and any(one.reach > filled for one in islice(checked, TOP_CHECKED)):
            search_log = search_log.widened(2)
            search = Search(search_log, options, context)
            trees = search.candidates()
        found = []
        for tree in trees:
            found.append(tree)
            advance(1)
    with stage("looking for slow chronicles"):
        if is_free:
            found += search.slower(_wider_for_sequences(search_log))
        elif options.window is None and options.target is not None:
            found += search.slower(_wider_for_target(search_log, options.target))
    if not options.extend and options.max_size != 2:
        found = with_slow_pairs(found, search_log, options, context)
    first, last = search_log.extents
    longest = max(search_log.window, int((last - first).max())) * search_log.step
    return _Searched(search, found, round_number(longest, search_log.log.clock))


def _page(
    log: EventLog, options: MiningOptions, candidates: list[Candidate], lister: Lister
) -> list[MinedChronicle]:
    if options.max_size == 2:
        ranked = sorted(candidates, key=lambda one: -one.score)
        results: Iterator[MinedChronicle] = map(lister.measured, ranked)
    else:
        # What is added to given events is bound to repeat their links.
        page = ResultSelection(len(log), thins_links=options.target is None and options.extend is None)
        results = page.chosen(candidates, lister)
    return list(islice(results, most_listed(options)))


def _in_common(search_log: SearchLog, options: MiningOptions) -> list[Candidate]:
    """What the sequences share, in the narrowest window that shows anything."""
    first, last = search_log.extents
    longest, context = (
        float((last - first).max()) if options.window is None else 0,
        _context(search_log, options),
    )
    shared = (most_in_common(wider, options, context) for wider in (search_log, *search_log.wider(longest)))
    return next(filter(None, shared), [])


def _wider_for_sequences(search_log: SearchLog) -> list[SearchLog]:
    """Wider windows, until one holds a long sequence."""
    first, last = search_log.extents
    longest = float(np.quantile(last - first, LONG_SEQUENCES))
    wider = list(search_log.wider(longest * search_log.radius / search_log.window, SCALE_STEP))
    for one in wider:  # the controls may not fit in a sequence, so no link is let off with less contrast
        one.query = one.query._replace(narrow=0)
    return wider


def _wider_for_target(search_log: SearchLog, target: str) -> list[SearchLog]:
    """Wider windows, up to the typical time between targets. A warning may come long before a rare target."""
    first, last = search_log.extents
    rows = np.flatnonzero(np.isin(search_log.names, target)[search_log.types]).astype(np.int32)
    if not len(rows):
        return []
    durations = (last - first)[search_log.groups[rows]]
    incidents = np.bincount(search_log.groups[rows], search_log.burst_weights(rows))[search_log.groups[rows]]
    return list(search_log.wider(float(np.median(durations / (incidents + 1)))))


def _note_held_out(search_log: SearchLog) -> None:
    part = "the sequences" if search_log.held_by_sequence else "each sequence"
    notes.info(f"held out from the search: 1/{HELD_OUT} of {part}")


def _context(search_log: SearchLog, options: MiningOptions) -> SearchContext:
    clock = search_log.log.clock
    target = options.target
    given = options.given if options.extend else Chronicle("", events_of([] if target is None else [target]))
    timed = given.timed if any(given.delays()) else clock.timed
    # The search log has a sequence for each key, so the search itself needs no `same`.
    given = replace(given, timed=timed, same=(), description="", source=None)
    step = Fraction(search_log.step) / clock.ticks_per_unit(given)
    places = [place for place, event in enumerate(given.events) if event.selector.types == (target,)]
    if target is not None and not places:
        raise OptionError(
            f'--target: "{given.name}" has no event of type "{target}". Add one, or drop --extend.'
        )
    window = None if options.window is None else search_log.window * step
    return SearchContext(given, step, places[-1] if places else None, window)
