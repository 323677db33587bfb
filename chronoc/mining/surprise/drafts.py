"""A chronicle under construction: a tree of links, grown from a pair of types or from a given chronicle."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from chronoc.jit import Int64s
from chronoc.mining.finishing import events_of
from chronoc.model import Chronicle, Constraint, Event, Interval


class Link(NamedTuple):
    """Event `end` comes from `low` to `high` steps after event `start`."""

    start: int
    end: int
    low: int
    high: int
    evidence: float = 0.0

    @classmethod
    def spanning(cls, dates: Int64s, start: int, end: int) -> "Link":
        """The narrowest link that holds every occurrence of `dates`, which has a line for each event."""
        delays = dates[end] - dates[start]
        return cls(start, end, int(delays.min()), int(delays.max()))

    def widened(self, steps: int) -> "Link":
        return self._replace(low=self.low - steps, high=self.high + steps)


def warning_of(chronicle: Chronicle, target: int) -> Chronicle:
    """The other events, with the bounds that the whole chronicle implies among them."""
    signs = {place: event for place, event in enumerate(chronicle.events) if place != target}
    pairs = combinations(signs.items(), 2)
    bounds = tuple(Constraint(a.name, b.name, chronicle.network.bound(i, j)) for (i, a), (j, b) in pairs)
    return Chronicle("", tuple(signs.values()), bounds, chronicle.timed, same=chronicle.same)


@dataclass(frozen=True)
class Frame:
    """What all the drafts of one search share.

    The events of `given` come first in each, and keep their constraints. Every other event comes strictly
    before the one numbered `target`. `step` is one step of the log, as a delay of such a chronicle.
    No match lasts longer than `longest`.
    """

    given: Chronicle
    step: Fraction
    target: int | None = None
    longest: Interval | None = None

    @property
    def size(self) -> int:
        return len(self.given.events)


@dataclass(frozen=True)
class Draft:
    """`types` are those of the events that follow the given ones."""

    frame: Frame
    types: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    chatter: bool = False

    @property
    def size(self) -> int:
        return self.frame.size + len(self.types)

    @property
    def evidence(self) -> float:
        return sum(link.evidence for link in self.links)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        given = self.frame.given.events
        return (*given, *events_of(self.types, given))

    @cached_property
    def chronicle(self) -> Chronicle:
        return self.part(range(self.size))

    def with_event(self, type_: str, link: Link) -> "Draft":
        return Draft(self.frame, (*self.types, type_), (*self.links, link))

    def with_links(self, links: Iterable[Link]) -> "Draft":
        return replace(self, links=tuple(links))

    def part(self, events: Collection[int]) -> Chronicle:
        """The chronicle of some of the events, which include all of the given ones or none."""
        given, step, target = self.frame.given, self.frame.step, self.frame.target
        names = [event.name for event in self.events]
        constraints = [
            Constraint(names[start], names[end], Interval(low * step, high * step))
            for start, end, low, high, _ in self.links
            if start in events and end in events
        ]
        if target is not None and target in events:
            constraints += [Constraint(names[event], names[target]) for event in events if event != target]
        base = given if 0 in events else Chronicle("", (), timed=given.timed)
        own = tuple(self.events[event] for event in sorted(events))
        limits = [limit for limit in (base.within, self.frame.longest) if limit]
        within = limits[0] & limits[-1] if limits else None
        return replace(base, events=own, constraints=(*base.constraints, *constraints), within=within)

    def side(self, event: int, cut: Link) -> set[int]:
        """The events that stay joined to `event` when one link is cut."""
        joins = [link[:2] for link in self.links if link is not cut]
        joins += [(0, other) for other in range(1, self.frame.size)]
        joined = {event}
        while more := {end for join in joins if joined.intersection(join) for end in join} - joined:
            joined |= more
        return joined
