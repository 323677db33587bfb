"""`--tighten`: chronicles that come from episodes or from common windows, with the narrowest bounds."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

from chronoc.errors import LimitError
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.tightened import EFFORT, Tightened, tightened

MAX_CHRONICLES = 2_000
MAX_EVENTS = 24
LEAST_EFFORT = 0.05
"""The chronicles share the effort that `tighten` gives to one, but each gets at least this."""


Tightener = Callable[[Chronicle, str | None, Fraction, Budget], Tightened]


def tighten_all(
    chronicles: Sequence[Chronicle], log: EventLog, remedy: str, tightener: Tightener | None = None
) -> list[Tightened]:
    """Keep a match in each sequence, or in a log of one sequence for each row of the first event.

    A `tightener` stands in for the rows of a log that is not in this process.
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


def figures(result: Tightened, clock: Clock) -> dict[str, Any]:
    """What a result adds about a chronicle that was tightened."""
    return {
        "chronicle": result.chronicle.name,
        "bounds": result.chronicle.bounds(),
        "width": clock.plain_delay(result.width),
        "optimal": result.optimal,
    }
