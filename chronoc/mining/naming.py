"""Names for mined chronicles and their events."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from chronoc.model import Chronicle, Event
from chronoc.model.episode import event_names

LONGEST_NAME = 48
"""A chronicle whose types would make a longer name is called after the first and the last."""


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
    """
    words = [event_names([type_])[0].lower() for type_ in types]
    words = [f"e{word}" if word[0].isdigit() else word for word in words]
    whole = "-".join(words)
    return whole if len(whole) <= LONGEST_NAME or len(words) < 3 else f"{words[0]}-to-{words[-1]}"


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
