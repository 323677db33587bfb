"""The surprise miner from start to end: choose the window, search, finish the bounds and measure."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice

import numpy as np

from chronoc.arrays import run_starts
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import events_of, name_for
from chronoc.mining.options import FEW_SEQUENCES, MiningOptions
from chronoc.mining.results import ChanceFigures, MinedChronicle, MiningRun, SurpriseSummary
from chronoc.mining.surprise import bounds, figures
from chronoc.mining.surprise.fallback import most_in_common
from chronoc.mining.surprise.search import Candidate, most_listed, search
from chronoc.mining.surprise.search_log import HELD_OUT, SearchLog
from chronoc.mining.surprise.trees import SearchContext
from chronoc.model import Chronicle
from chronoc.model.delays import Delay, spell_delay
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer

TOP_CHECKED = 5
WIDEN_ABOVE = 0.75
"""The default window is doubled if a link of the `TOP_CHECKED` best chronicles takes up more than this
share of it, since other links may then be too long for it."""
NOT_SIGNIFICANT = "The sequences share this, but some such pattern could well be a coincidence."


def mine_by_surprise(log: EventLog, options: MiningOptions) -> MiningRun:
    """The chronicles that recur far more often than chance explains, best first."""
    if options.max_size == 1:
        raise OptionError("--max-size cannot be 1: a chronicle ties two events or more.")
    with stage("ordering the log"):
        search_log = SearchLog(log, options.given.same, options.window_ticks(log), options.max_size == 2)
    if not len(search_log.log):
        return _run(log, [], search_log.window * search_log.step)
    context = _context(search_log, options)
    search_logs, candidates = _searched(search_log, options, context)
    _note_choices(search_logs[-1], options)
    found = _listed(log, search_logs, options, candidates)
    wants_fallback = options.min_support == 1 or (options.min_support and len(log.sequences) <= FEW_SEQUENCES)
    if wants_fallback and not any(mined.score for mined in found):
        first, last = search_log.extents
        longest = float((last - first).max()) if options.window is None else 0
        for wider in (search_log, *search_log.wider(longest)):
            if shared := most_in_common(wider, options, context):
                found = [*_measured(log, wider, options, shared), *found][: most_listed(options)]
                search_logs.append(wider)
                break
    widest = max(one.window for one in search_logs) * search_log.step
    return _run(log, found, options.window_ticks(log) or widest)


def _run(log: EventLog, found: list[MinedChronicle], window_ticks: int) -> MiningRun:
    return MiningRun.of(found, SurpriseSummary(Delay(log.clock.delay(window_ticks), log.clock.timed)))


def _searched(
    search_log: SearchLog, options: MiningOptions, context: SearchContext
) -> tuple[list[SearchLog], Iterator[Candidate]]:
    """The log at each window that was searched, widest last, and the candidates."""
    if options.window is None and options.target is not None:
        wider = _wider_for_target(search_log, options.target)
        return [search_log, *wider], search(search_log, options, context, wider)
    candidates = search(search_log, options, context)
    best = list(islice(candidates, TOP_CHECKED))
    if (
        options.window is None
        and _longest_link(one for one in best if one.score) > WIDEN_ABOVE * search_log.window
    ):
        search_log = search_log.widened(2)
        return [search_log], search(search_log, options, context)
    return [search_log], chain(best, candidates)


def _longest_link(candidates: Iterable[Candidate]) -> int:
    return max((max(-link.low, link.high) for one in candidates for link in one.tree.links), default=0)


def _listed(
    log: EventLog, search_logs: list[SearchLog], options: MiningOptions, candidates: Iterator[Candidate]
) -> list[MinedChronicle]:
    """The best candidates, up to the number asked for, without those that do not beat chance."""
    listed: list[MinedChronicle] = []
    while batch := list(islice(candidates, most_listed(options) - len(listed))):
        longest = _longest_link(batch)
        search_log = next((one for one in search_logs if longest <= one.window), search_logs[-1])
        for mined in _measured(log, search_log, options, batch):
            assert isinstance(mined.figures, ChanceFigures)
            if options.max_size == 2 or not mined.score or figures.beats_chance(mined.count, mined.figures):
                listed.append(mined)
    return listed


def _measured(
    log: EventLog, search_log: SearchLog, options: MiningOptions, candidates: list[Candidate]
) -> list[MinedChronicle]:
    """The candidates with their final bounds, their counts in `log`, and their figures."""
    chronicles, found = [], []
    with stage("tightening", len(candidates)) as advance:
        for candidate in candidates:
            chronicles.append(_finished(search_log, options, candidate))
            advance(1)
    with stage("measuring chance"):
        chance = figures.chance_figures(
            search_log, chronicles, [candidate.trained for candidate in candidates]
        )
        recognizer = Recognizer(log)
        recognizer.prepare(chronicles)
        for candidate, unkeyed, measures in zip(candidates, chronicles, chance, strict=True):
            chronicle = replace(unkeyed, same=options.given.same)
            rounded = search_log.recognizer if search_log.rounded else None
            if rounded and len(recognizer.find(chronicle)) < len(rounded.find(unkeyed)):
                chronicle = bounds.widened_for_rounding(search_log, chronicle, candidate.tree.context)
            if candidate.tree.context.target is not None:
                measures = figures.warning_figures(recognizer, chronicle, measures)
            matches = recognizer.find(chronicle).folded()
            sequences = len(run_starts(matches.sequences))
            found.append(MinedChronicle(chronicle, len(matches), sequences, candidate.score, measures))
    return found


def _wider_for_target(search_log: SearchLog, target: str) -> list[SearchLog]:
    """Wider windows, up to the typical time between targets. A warning may come long before a rare target."""
    first, last = search_log.extents
    rows = np.flatnonzero(np.isin(search_log.names, target)[search_log.types]).astype(np.int32)
    if not len(rows):
        return []
    durations = (last - first)[search_log.groups[rows]]
    incidents = np.bincount(search_log.groups[rows], search_log.burst_weights(rows))[search_log.groups[rows]]
    return list(search_log.wider(float(np.median(durations / (incidents + 1)))))


def _note_choices(search_log: SearchLog, options: MiningOptions) -> None:
    clock = search_log.log.clock
    if options.window is None:
        window = spell_delay(clock.delay(search_log.window * search_log.step), clock.timed)
        notes.info(
            f"window: linked events are at most {window} apart, going by the log's gaps (--window sets it)"
        )
    part = "the sequences" if search_log.held_by_sequence else "each sequence, at its end"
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


def _finished(search_log: SearchLog, options: MiningOptions, candidate: Candidate) -> Chronicle:
    """A candidate's chronicle, with its final names and bounds."""
    tree, recognizer = candidate.tree, search_log.recognizer
    if tree.chatter:
        name, [type_] = name_for(tree.types[:1]), tree.chronicle.types
        description = f"{type_} repeats itself. If that is chatter, --debounce folds it into one row."
        return replace(tree.chronicle, name=f"{name}-chatter", description=description)
    rarest = bounds.rarest(search_log, tree).name
    if not candidate.significant:  # it only describes these sequences, so it gets no margin
        tight = bounds.tightest(search_log, tree, per=None)
        dates = search_log.dates[recognizer.each(tight, rarest).positions]
        return replace(bounds.final_chronicle(tree, tight, dates), description=NOT_SIGNIFICANT)
    tight = bounds.tightest(search_log, bounds.loosened(search_log, tree), per=rarest)
    dates = search_log.dates[recognizer.each(tight, rarest).positions]
    drop_outliers = options.min_support is None and options.min_count is None
    general = bounds.generalised(search_log, tree, dates, drop_outliers)
    return bounds.final_chronicle(tree, general.chronicle, dates)
