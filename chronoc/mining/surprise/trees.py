"""The search's own form of a draft: a tree of links whose bounds are whole steps of the log."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from chronoc.jit import Int64s
from chronoc.mining.drafts import Draft
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.interval import LATER


class Link(NamedTuple):
    """Event `end` comes from `low` to `high` steps after event `start`."""

    start: int
    end: int
    low: int
    high: int
    evidence: float = 0.0

    @classmethod
    def spanning(cls, dates: Int64s, start: int, end: int) -> "Link":
        """The narrowest link that holds in every occurrence. `dates[event, occurrence]` is a date."""
        delays = dates[end] - dates[start]
        return cls(start, end, int(delays.min()), int(delays.max()))

    @property
    def reach(self) -> int:
        """The longest delay that it allows, in either direction."""
        return max(-self.low, self.high)

    def widened(self, steps: int) -> "Link":
        return self._replace(low=self.low - steps, high=self.high + steps)


def warning_of(chronicle: Chronicle, target: int) -> Chronicle:
    """The chronicle without its target, with the bounds that the whole implies among the other events."""
    others = {place: event for place, event in enumerate(chronicle.events) if place != target}
    pairs = combinations(others.items(), 2)
    bounds = tuple(Constraint(a.name, b.name, chronicle.network.bound(i, j)) for (i, a), (j, b) in pairs)
    return Chronicle("", tuple(others.values()), bounds, chronicle.timed, same=chronicle.same)


@dataclass(frozen=True)
class SearchContext:
    """What all the trees of one search have in common.

    The events of `given` come first in each tree, and keep their constraints. If there is a `target`, every
    other event comes strictly before the event with that number. `step` is one step of the log, and `window`
    the longest duration of a match, both in the unit of `given`.
    """

    given: Chronicle
    step: Fraction
    target: int | None = None
    window: Fraction | None = None

    @property
    def size(self) -> int:
        return len(self.given.events)


@dataclass(frozen=True)
class LinkTree:
    """The given events, then an event for each of `types`, joined by `links`.

    Once its final bounds are chosen, it may also have links that close a cycle.
    """

    context: SearchContext
    types: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()

    @property
    def size(self) -> int:
        return self.context.size + len(self.types)

    @property
    def evidence(self) -> float:
        return sum(link.evidence for link in self.links)

    @property
    def events(self) -> tuple[Event, ...]:
        return self.chronicle.events

    @cached_property
    def chronicle(self) -> Chronicle:
        return self.part(range(self.size))

    def with_event(self, type_: str, link: Link) -> "LinkTree":
        return LinkTree(self.context, (*self.types, type_), (*self.links, link))

    def with_links(self, links: Iterable[Link]) -> "LinkTree":
        return replace(self, links=tuple(links))

    def part(self, events: Sequence[int]) -> Chronicle:
        """The chronicle of some events, in ascending order. They include all the given events or none."""
        given, step, target = self.context.given, self.context.step, self.context.target
        edges = [
            (events.index(start), events.index(end), Interval(low * step, high * step))
            for start, end, low, high, _ in self.links
            if start in events and end in events
        ]
        if target is not None and target in events:
            edges += [
                (events.index(event), events.index(target), LATER) for event in events if event != target
            ]
        types = tuple(self.types[event - self.context.size] for event in events if event >= self.context.size)
        base = given if 0 in events else Chronicle("", (), timed=given.timed)
        return Draft(base, types, tuple(edges), window=self.context.window).chronicle

    def identity(self, events: Sequence[int]) -> Hashable:
        """A key for the matches of the `part` with these events. It is far quicker to make than the part."""
        links = (link[:4] for link in self.links if link.start in events and link.end in events)
        types = (self.types[event - self.context.size] for event in events if event >= self.context.size)
        return self.context, tuple(events), tuple(types), frozenset(links)

    def restricted(self, links: Sequence[Link]) -> "LinkTree":
        """The tree of some links that are connected, and of their events. There must be no given events."""
        events = list(dict.fromkeys(event for link in links for event in link[:2]))
        renumbered = (
            link._replace(start=events.index(link.start), end=events.index(link.end)) for link in links
        )
        return LinkTree(self.context, tuple(self.types[event] for event in events), tuple(renumbered))

    def side(self, event: int, cut: Link | None) -> set[int]:
        """The events that stay joined to `event` when one link is cut."""
        joins = [link[:2] for link in self.links if link is not cut]
        joins += [(0, other) for other in range(1, self.context.size)]
        joined = {event}
        while more := {end for join in joins if joined.intersection(join) for end in join} - joined:
            joined |= more
        return joined
