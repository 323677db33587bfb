"""A candidate chronicle as every miner builds it, and the names of the chronicle and its events."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from chronoc.model import Anchor, Chronicle, Constraint, Count, Event, Interval, Selector
from chronoc.model.episode import event_names, negations
from chronoc.model.network import Edge

LONGEST_NAME = 48
"""A longer name has shortened types, or only the first and the last type."""
_PREPOSITIONS = frozenset(("at", "by", "for", "from", "in", "of", "to", "with"))
_CODE = re.compile(r"[^\s]+[-:./][^\s]")
"""A type such as `ROUTING-BGP-5-ADJCHANGE` goes from the general to the specific, unlike a phrase."""


def events_of(types: Sequence[str], before: Sequence[Event] = ()) -> tuple[Event, ...]:
    """An event for each type, named after that type. No name repeats that of an event in `before`.

    >>> [event.name for event in events_of(["link down", "A", "A"])]
    ['link_down', 'A1', 'A2']
    """
    names = event_names([*(event.name for event in before), *types])[len(before) :]
    taken = {event.name for event in before}
    return tuple(Event.of(unused(name, taken), type_) for name, type_ in zip(names, types, strict=True))


_cached_events = lru_cache(maxsize=1024)(events_of)
"""A search builds many drafts with the same types."""


def name_for(types: Sequence[str]) -> str:
    """A name for a chronicle of these types, in the order in which they come.

    >>> name_for(["LINK_DOWN", "BGP reset"]), name_for(["11", "1", "14"])
    ('link_down-bgp_reset', 'e11-e1-e14')
    >>> name_for(["ROUTING-BGP-5-ADJCHANGE+Down", "ROUTING-BGP-5-ADJCHANGE+Up"])
    'adjchange_down-adjchange_up'
    >>> name_for(["Permit SUBMITTED by EMPLOYEE", "Permit APPROVED by ADMINISTRATION"])
    'permit_submitted-permit_approved'
    """
    distinct = list(dict.fromkeys(types))
    word_for = dict(zip(distinct, event_names(distinct), strict=True))
    words = [word_for[type_].lower() for type_ in types]
    words = [f"e{word}" if word[0].isdigit() else word for word in words]
    tails = [[_tail(word, kept) for word in words] for kept in (2, 3)]
    is_code = [bool(_CODE.match(type_)) for type_ in types]
    mixed = [[own[at] if is_code[at] else _head(word) for at, word in enumerate(words)] for own in tails]
    names = [*_names(words, [words, *mixed]), *_names(words, tails)] or ["-".join(words)]
    return next((name for name in names if len(name) <= LONGEST_NAME), min(names, key=len))


def _names(words: list[str], forms: list[list[str]]) -> Iterator[str]:
    """Each form of `words` in full, and then from its first word to its last, if it tells them apart."""
    for places, joint in ((range(len(words)), "-"), ((0, -1) if len(words) > 2 else (), "-to-")):
        for form in forms:
            own = [form[at] for at in places]
            if (
                own
                and len(set(own)) == len({words[at] for at in places})
                and all(w[:1].isalpha() for w in own)
            ):
                yield joint.join(own)


def _head(name: str) -> str:
    """A phrase of two words or more without its closing "by ..." or "for ...", unless that has a negation."""
    words = name.split("_")
    cuts = (at for at in range(2, len(words)) if words[at] in _PREPOSITIONS and not negations(words[at:]))
    return "_".join(words[: next(cuts, None)])


def _tail(name: str, kept: int) -> str:
    """The last `kept` words of a name, after any earlier word that negates them."""
    words = name.split("_")
    return "_".join(
        [*(word for word in negations(words[:-kept]) if word not in words[-kept:]), *words[-kept:]]
    )


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with a number appended if it is already taken."""
    numbered = (f"{name}_{number}" for number in count(2))
    return next(other for other in numbered if other not in taken) if name in taken else name


class Absence(NamedTuple):
    """No row of `type` comes at a delay in `period` from the event numbered `anchor`."""

    anchor: int
    type: str
    period: Interval


@dataclass(frozen=True)
class Draft:
    """A given chronicle, with the events, bounds and absences that a miner has added to it.

    `given` is the chronicle of `--extend`, or else one with no name. Its events are numbered first, and
    the added events, one for each of `types`, come after them. `edges` bound the delays between numbered
    events, and `window` bounds the duration of a match. Both are in the unit of `given`.
    """

    given: Chronicle
    types: tuple[str, ...] = ()
    edges: tuple[Edge, ...] = ()
    absences: tuple[Absence, ...] = ()
    window: Fraction | None = None

    @cached_property
    def events(self) -> tuple[Event, ...]:
        return (*self.given.events, *_cached_events(self.types, self.given.events))

    @cached_property
    def chronicle(self) -> Chronicle:
        """The chronicle to count during a search. `finishing.finished` gives the one to show."""
        given, names = self.given, [event.name for event in self.events]
        constraints = (Constraint(names[start], names[end], bound) for start, end, bound in self.edges)
        absences = (_zero_count(names[anchor], type_, period) for anchor, type_, period in self.absences)
        within = given.within
        if self.window is not None:
            within = Interval(max=self.window) & (within or Interval())
        return replace(
            given,
            events=self.events,
            constraints=(*given.constraints, *constraints),
            counts=(*absences, *given.counts),
            within=within,
        )

    def renumbered(self, order: Sequence[int]) -> "Draft":
        """The same draft, in which event `order[i]` has the number i. The given events must stay first."""
        fixed = len(self.given.events)
        return replace(
            self,
            types=tuple(self.types[event - fixed] for event in order[fixed:]),
            edges=tuple((order.index(start), order.index(end), bound) for start, end, bound in self.edges),
            absences=tuple(one._replace(anchor=order.index(one.anchor)) for one in self.absences),
        )


def _zero_count(anchor: str, type_: str, period: Interval) -> Count:
    start = Anchor(anchor, period.min or Fraction(0), period.min_open)
    end = Anchor(anchor, period.max or Fraction(0), period.max_open)
    return Count(Selector((type_,)), start, end, max=0)
