"""Mining by surprise, from a log to findings."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice

import numpy as np

from chronoc.arrays import run_starts
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.finishing import events_of, name_for
from chronoc.mining.options import HANDFUL, MiningOptions
from chronoc.mining.results import MinedChronicle, MiningRun, SurpriseSummary
from chronoc.mining.surprise import bounds, figures
from chronoc.mining.surprise.drafts import Frame
from chronoc.mining.surprise.search import Candidate, most_listed, search
from chronoc.mining.surprise.search_log import HELD_OUT, SearchLog
from chronoc.mining.surprise.support import most_in_common
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import Delay, spell_delay
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer

FIRST_PAGE = 5
FILLED = 0.75
"""If a link of the first page takes up more of the default window, others may pass it, so it is doubled."""
NOT_SIGNIFICANT = "The sequences share this, but some such pattern could well be a coincidence."


def mine_by_surprise(log: EventLog, options: MiningOptions) -> MiningRun:
    found, window = discover(log, options, options.target)
    return MiningRun.of(found, SurpriseSummary(Delay(log.clock.delay(window), log.clock.timed)))


def discover(
    log: EventLog, steering: MiningOptions, target: str | None = None
) -> tuple[list[MinedChronicle], int]:
    """The findings, best first, and the window in ticks."""
    if steering.max_size == 1:
        raise OptionError("--max-size cannot be 1: a chronicle ties two events or more.")
    same = tuple(dict.fromkeys((*steering.same, *(steering.extend.same if steering.extend else ()))))
    with stage("ordering the log"):
        terrain = SearchLog(log, same, steering.window_ticks(log), only_pairs=steering.max_size == 2)
    if not len(terrain.log):
        return [], terrain.window * terrain.step
    frame = _frame(terrain, steering, target)
    terrains, candidates = _searched(terrain, steering, frame, target)
    _note_choices(terrains[-1], steering)
    found = _listed(log, terrains, steering, candidates, same)
    insists = steering.min_support == 1 or (steering.min_support and len(log.sequences) <= HANDFUL)
    if insists and not any(finding.score for finding in found):
        first, last = terrain.extents
        for look in (terrain, *terrain.wider(float((last - first).max()) * (steering.window is None))):
            if shared := most_in_common(look, steering, frame):
                found = [*_findings(log, look, steering, shared, same), *found][: most_listed(steering)]
                terrains.append(look)
                break
    return found, steering.window_ticks(log) or max(one.window for one in terrains) * terrain.step


def _searched(
    terrain: SearchLog, steering: MiningOptions, frame: Frame, target: str | None
) -> tuple[list[SearchLog], Iterator[Candidate]]:
    """The windows that were searched, widest last, and the candidates."""
    if steering.window is None and target is not None:
        wider = _wider_looks(terrain, target)
        return [terrain, *wider], search(terrain, steering, frame, wider)
    candidates = search(terrain, steering, frame)
    best = list(islice(candidates, FIRST_PAGE))
    if steering.window is None and _longest_link(one for one in best if one.score) > FILLED * terrain.window:
        terrain = terrain.widened(2)
        return [terrain], search(terrain, steering, frame)
    return [terrain], chain(best, candidates)


def _longest_link(candidates: Iterable[Candidate]) -> int:
    return max((max(-link.low, link.high) for one in candidates for link in one.draft.links), default=0)


def _listed(
    log: EventLog,
    terrains: list[SearchLog],
    steering: MiningOptions,
    candidates: Iterator[Candidate],
    same: tuple[str, ...],
) -> list[MinedChronicle]:
    """As many of the candidates as are asked for, less those that their own figures refute."""
    listed: list[MinedChronicle] = []
    while batch := list(islice(candidates, most_listed(steering) - len(listed))):
        longest = _longest_link(batch)
        terrain = next((one for one in terrains if longest <= one.window), terrains[-1])
        found = _findings(log, terrain, steering, batch, same)
        listed += [one for one in found if steering.max_size == 2 or not one.score or figures.holds(one)]
    return listed


def _findings(
    log: EventLog,
    terrain: SearchLog,
    steering: MiningOptions,
    candidates: list[Candidate],
    same: tuple[str, ...],
) -> list[MinedChronicle]:
    chronicles, found = [], []
    with stage("tightening", len(candidates)) as advance:
        for candidate in candidates:
            chronicles.append(_settled(terrain, steering, candidate))
            advance(1)
    with stage("measuring chance"):
        unkeyed = [replace(chronicle, same=()) for chronicle in chronicles]
        trust = figures.trust_figures(terrain, unkeyed, [candidate.trained for candidate in candidates])
        recognizer = Recognizer(log)
        recognizer.prepare(chronicles)
        for candidate, settled, own in zip(candidates, unkeyed, trust, strict=True):
            chronicle = replace(settled, same=same)
            if terrain.rounded and len(recognizer.find(chronicle)) < len(terrain.recognizer.find(settled)):
                chronicle = bounds.eased(terrain, chronicle, candidate.draft.frame)
            if candidate.draft.frame.target is not None:
                own = figures.warning_figures(recognizer, chronicle, own)
            matches = recognizer.find(chronicle).folded()
            sequences = len(run_starts(matches.sequences))
            found.append(MinedChronicle(chronicle, len(matches), sequences, candidate.score, own))
    return found


def _wider_looks(terrain: SearchLog, target: str) -> list[SearchLog]:
    """A warning may come long before a rare target, however busy the log: up to the time between targets."""
    first, last = terrain.extents
    rows = np.flatnonzero(np.isin(terrain.names, target)[terrain.types]).astype(np.int32)
    if not len(rows):
        return []
    spans = (last - first)[terrain.groups[rows]]
    incidents = np.bincount(terrain.groups[rows], terrain.votes(rows))[terrain.groups[rows]]
    return list(terrain.wider(float(np.median(spans / (incidents + 1)))))


def _note_choices(terrain: SearchLog, steering: MiningOptions) -> None:
    clock = terrain.log.clock
    if steering.window is None:
        window = spell_delay(clock.delay(terrain.window * terrain.step), clock.timed)
        notes.info(
            f"window: linked events are at most {window} apart, going by the log's gaps (--window sets it)"
        )
    part = "the sequences" if terrain.held_by_sequence else "each sequence, at its end"
    notes.info(f"held out from the search: 1/{HELD_OUT} of {part}")


def _frame(terrain: SearchLog, steering: MiningOptions, target: str | None) -> Frame:
    clock = terrain.log.clock
    given = steering.extend or Chronicle("", events_of([] if target is None else [target]))
    given = replace(given, timed=given.timed if any(given.delays()) else clock.timed)
    given = replace(given, description="", examples=(), source=None)
    step = Fraction(terrain.step) / clock.ticks_per_unit(given)
    places = [place for place, event in enumerate(given.events) if event.selector.types == (target,)]
    if target is not None and not places:
        raise OptionError(
            f'--target: "{given.name}" has no event of type "{target}". Add one, or drop --extend.'
        )
    longest = None if steering.window is None else Interval(None, terrain.window * step)
    return Frame(given, step, places[-1] if places else None, longest)


def _settled(terrain: SearchLog, steering: MiningOptions, candidate: Candidate) -> Chronicle:
    draft, recognizer = candidate.draft, terrain.recognizer
    if draft.chatter:
        name, [type_] = name_for(draft.types[:1]), draft.chronicle.types
        description = f"{type_} repeats itself. If that is chatter, --debounce folds it into one row."
        return replace(draft.chronicle, name=f"{name}-chatter", description=description)
    rarest = bounds.rarest(terrain, draft).name
    if not candidate.significant:  # it describes these sequences, and predicts no others
        tight = bounds.tightest(terrain, draft, per=None)
        dates = terrain.dates[recognizer.each(tight, rarest).positions]
        return replace(bounds.written(draft, tight, dates), description=NOT_SIGNIFICANT)
    tight = bounds.tightest(terrain, bounds.loosened(terrain, draft), per=rarest)
    dates = terrain.dates[recognizer.each(tight, rarest).positions]
    strays = steering.min_support is None and steering.min_count is None
    return bounds.written(draft, bounds.generalised(terrain, draft, dates, strays).chronicle, dates)
