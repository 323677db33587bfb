"""The last step of every miner: names for a chronicle and its events, and its final bounds."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import count
from typing import Any

from chronoc.errors import LimitError
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Event
from chronoc.model.episode import event_names
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.tightened import EFFORT, Tightened, tightened

LONGEST_NAME = 48
"""A longer name keeps only the last words of each type; failing that, only the first and last types."""


def events_of(types: Sequence[str], before: Sequence[Event] = ()) -> tuple[Event, ...]:
    """An event for each type, named after it, and unlike any of those `before`.

    >>> [event.name for event in events_of(["link down", "A", "A"])]
    ['link_down', 'A1', 'A2']
    """
    names = event_names([*(event.name for event in before), *types])[len(before) :]
    taken = {event.name for event in before}
    return tuple(Event.of(unused(name, taken), type_) for name, type_ in zip(names, types, strict=True))


def name_for(types: Sequence[str]) -> str:
    """A name for a chronicle of these types, in the order in which they come.

    >>> name_for(["LINK_DOWN", "BGP reset"]), name_for(["11", "1", "14"])
    ('link_down-bgp_reset', 'e11-e1-e14')
    >>> name_for(["ROUTING-BGP-5-ADJCHANGE+Down", "ROUTING-BGP-5-ADJCHANGE+Up"])
    'adjchange_down-adjchange_up'
    """
    distinct = list(dict.fromkeys(types))
    word_for = dict(zip(distinct, event_names(distinct), strict=True))
    words = [word_for[type_].lower() for type_ in types]
    words = [f"e{word}" if word[0].isdigit() else word for word in words]
    tails = (["_".join(word.split("_")[-kept:]) for word in words] for kept in (2, 3))
    clear = (own for own in tails if len(set(own)) == len(set(words)) and all(w[:1].isalpha() for w in own))
    forms = words, next(clear, words)
    names = [*map("-".join, forms), *(f"{own[0]}-to-{own[-1]}" for own in forms if len(own) > 2)]
    return next((name for name in names if len(name) <= LONGEST_NAME), names[-1])


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with a number if it is taken."""
    numbered = (f"{name}_{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


def uniquely_named(chronicles: Iterable[Chronicle]) -> Iterator[Chronicle]:
    """The chronicles, of which those that repeat an earlier name get a number."""
    taken: set[str] = set()
    for chronicle in chronicles:
        name = unused(chronicle.name, taken)
        taken.add(name)
        yield replace(chronicle, name=name)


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
