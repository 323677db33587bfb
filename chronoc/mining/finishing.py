"""The last step of mining: turning a draft into the chronicle that is shown, and tightening many at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from chronoc.errors import LimitError
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import Draft, name_for
from chronoc.model import Chronicle
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.tightened import EFFORT, Tightened, tightened


def finished(draft: Draft, order: Sequence[int]) -> Chronicle:
    """A draft as the chronicle that the user sees. `order` lists its events' numbers from early to late.

    The events are listed and named in that order, and each added bound runs from the earlier event to the
    later. A limit on the duration is dropped if the other bounds imply it.
    """
    given, fixed = draft.given, len(draft.given.events)
    forwards = tuple(
        (start, end, bound) if order.index(start) < order.index(end) else (end, start, -bound)
        for start, end, bound in draft.edges
    )
    numbering = [*range(fixed), *(event for event in order if event >= fixed)]
    draft = replace(draft, edges=forwards).renumbered(numbering)
    events = tuple(draft.events[numbering.index(event)] for event in order)
    named_after = draft.types if given.name else [event.selector.types[0] for event in events]
    words = [given.name, name_for(named_after), *(f"no-{name_for([one.type])}" for one in draft.absences)]
    chronicle = replace(draft.chronicle, name="-".join(filter(None, words)), events=events, source=None)
    if chronicle.within is None:
        return chronicle
    unlimited = replace(chronicle, within=None, within_source=None)
    return unlimited if unlimited.bounds() == chronicle.bounds() else chronicle


MAX_CHRONICLES = 2_000
MAX_EVENTS = 24
LEAST_EFFORT = 0.05
"""The chronicles share the solver budget that `tighten` gives to one, but each gets at least this."""


TightenFunction = Callable[[Chronicle, str | None, Fraction, Budget], Tightened]


def tighten_all(
    chronicles: Sequence[Chronicle], log: EventLog, remedy: str, tightener: TightenFunction | None = None
) -> list[Tightened]:
    """Tighten each chronicle, keeping a match in every sequence that has one.

    In a log of one sequence, a match is kept for each row of the first event instead. `tightener` is needed
    only if the log is partitioned. `remedy` ends the message that refuses too many chronicles.
    """
    events = max((len(chronicle.events) for chronicle in chronicles), default=0)
    if len(chronicles) > MAX_CHRONICLES or events > MAX_EVENTS:
        raise LimitError(
            f"--tighten takes up to {MAX_CHRONICLES:,} chronicles of up to {MAX_EVENTS} events, and here are"
            f" {len(chronicles):,} of up to {events}. {remedy}"
        )
    if tightener is None:
        recognizer = Recognizer(log, False)
        recognizer.prepare(chronicles)
        tightener = partial(tightened, recognizer)
    results = []
    with stage("tightening", len(chronicles)) as advance:
        for chronicle in chronicles:
            per = chronicle.events[0].name if len(log.sequences) == 1 else None
            budget = Budget(max(EFFORT / len(chronicles), LEAST_EFFORT))
            results.append(tightener(chronicle, per, Fraction(1), budget))
            if results[-1].interrupted:
                raise KeyboardInterrupt
            advance(1)
    if unproven := sum(not result.optimal for result in results):
        notes.warning(
            f"the bounds of {unproven:,} of them are not proven narrowest. `chronoc tighten` tries harder."
        )
    return results


def tightening_figures(result: Tightened, clock: Clock) -> dict[str, Any]:
    """The JSON fields that describe a tightened chronicle."""
    return {
        "chronicle": result.chronicle.name,
        "bounds": result.chronicle.bounds(),
        "width": clock.plain_delay(result.width),
        "optimal": result.optimal,
    }
