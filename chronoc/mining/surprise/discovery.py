"""Mining by surprise, from a log to findings."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.findings import Figure, Finding
from chronoc.mining.naming import events_of, name_for
from chronoc.mining.steering import Steering
from chronoc.mining.surprise import bounds, figures
from chronoc.mining.surprise.drafts import Frame
from chronoc.mining.surprise.search import Candidate, search
from chronoc.mining.surprise.support import most_in_common
from chronoc.mining.surprise.terrain import HELD_OUT, Terrain
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import spell_delay
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer

HANDFUL = 20
"""With at most so many sequences, a pattern in most of them may still be too rare to be significant."""
NOT_SIGNIFICANT = "These sequences have this in common, but chance could explain it."


class Discovery(NamedTuple):
    """Chronicles, best first, with the figures that come from the search. `window` is in ticks."""

    chronicles: list[Chronicle]
    scores: list[float]
    figures: list[dict[str, Figure]]
    window: int


def discover(log: EventLog, steering: Steering, target: str | None = None) -> Discovery:
    """Search `log`, which may be a sample of a larger one."""
    if steering.max_size == 1:
        raise OptionError("--max-size cannot be 1: a chronicle ties two events or more.")
    same = tuple(dict.fromkeys((*steering.same, *(steering.extend.same if steering.extend else ()))))
    with stage("ordering the log"):
        terrain = Terrain(log, same, steering.window_ticks(log), only_pairs=steering.max_size == 2)
    window = terrain.window * terrain.step
    if not len(terrain.log):
        return Discovery([], [], [], window)
    _note_choices(terrain, steering)
    frame = _frame(terrain, steering, target)
    candidates = search(terrain, steering, frame)
    insists = steering.min_support == 1 or (steering.min_support and len(log.sequences) <= HANDFUL)
    if insists and all(candidate.draft.chatter for candidate in candidates):
        candidates = [*most_in_common(terrain, steering, frame), *candidates][: steering.top]
    chronicles = []
    with stage("tightening", len(candidates)) as advance:
        for candidate in candidates:
            chronicles.append(_settled(terrain, steering, candidate))
            advance(1)
    with stage("measuring chance"):
        unkeyed = [replace(chronicle, same=()) for chronicle in chronicles]
        own = figures.trust_figures(terrain, unkeyed, [candidate.trained for candidate in candidates])
    chronicles = [replace(chronicle, same=same) for chronicle in chronicles]
    return Discovery(chronicles, [candidate.score for candidate in candidates], own, window)


def measured(discovery: Discovery, log: EventLog, has_target: bool) -> list[Finding]:
    """The chronicles with their counts in `log`."""
    recognizer, findings = Recognizer(log), []
    recognizer.prepare(discovery.chronicles)
    for chronicle, score, own in zip(*discovery[:3], strict=True):
        warns = figures.warning_figures(recognizer, chronicle) if has_target else {}
        findings.append(Finding.counted(chronicle, recognizer, score, **own, **warns))
    return findings


def _note_choices(terrain: Terrain, steering: Steering) -> None:
    clock = terrain.log.clock
    if steering.window is None:
        window = spell_delay(clock.delay(terrain.window * terrain.step), clock.timed)
        notes.info(
            f"window: linked events are at most {window} apart, going by the log's gaps (--window sets it)"
        )
    part = "the sequences" if terrain.held_by_sequence else "each sequence, at its end"
    notes.info(f"held out from the search: 1/{HELD_OUT} of {part}")


def _frame(terrain: Terrain, steering: Steering, target: str | None) -> Frame:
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


def _settled(terrain: Terrain, steering: Steering, candidate: Candidate) -> Chronicle:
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
