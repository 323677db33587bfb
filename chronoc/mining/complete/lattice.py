"""The chronicles that candidate intervals can build, and the steps from one to the next stricter ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import chain, combinations, permutations, product
from math import inf, lcm
from typing import NamedTuple

from chronoc.mining.complete.intervals import Candidates
from chronoc.mining.finishing import events_of, name_for
from chronoc.model import Chronicle, Constraint, Interval, Network
from chronoc.model.network import Arc, Edge, shortest_paths

Zone = tuple[tuple[float, ...], ...]
"""A minimal network. `[i][j]` is twice the most that date j - date i can be, less 1 for an open bound."""

_FINE = 1024
"""More than the strict bounds on any path, each of which loses one fine tick."""


class Move(NamedTuple):
    """The delay from event `start` to event `end` gets the candidate numbered `choice`.

    `end` is -1 for a new event, of `type`.
    """

    start: int
    end: int
    type: str
    choice: int


class LatticeNode(NamedTuple):
    """Events of `types`, tied by `links`. Those `ruled_out` have made it, or a looser node, too rare."""

    types: tuple[str, ...]
    links: tuple[Move, ...]
    zone: Zone
    ruled_out: frozenset[Move] = frozenset()


class Lattice:
    """The first `fixed` events of every node are those of `given`. No node lasts longer than `window`."""

    def __init__(self, candidates: Candidates, given: Chronicle, window: Fraction | None) -> None:
        self._candidates, self._given, self._window = candidates, given, window
        self.fixed = len(given.events)
        ends = (end for intervals in candidates.values() for one in intervals for end in (one.min, one.max))
        stated = (delay for delay in (*ends, window, *self._given.delays()) if delay is not None)
        self._scale = lcm(*(delay.denominator for delay in stated)) * _FINE
        self._arcs = cache(self._arcs_of)
        self._given_arcs = [
            arc for i, j, bound in self._given.network.edges for arc in self._arcs(i, j, bound)
        ]
        self._partners = defaultdict(list)
        for start, end in candidates:
            self._partners[start].append(end)

    def roots(self) -> Iterator[LatticeNode]:
        given = tuple(event.selector.types[0] for event in self._given.events)
        for types in [given] if given else [(name,) for name in self._partners]:
            if (zone := self._zone(types, ())) is not None:
                yield LatticeNode(types, (), zone)

    def additions(self, node: LatticeNode) -> Iterator[Move]:
        for start, own in enumerate(node.types):
            for other in self._partners[own]:
                yield from (
                    Move(start, -1, other, choice) for choice in range(len(self._candidates[own, other]))
                )

    def tightenings(self, node: LatticeNode) -> Iterator[Move]:
        """A pair has one candidate at most, so a second must lie within the first."""
        held = {(link.start, link.end): self._interval(node.types, link) for link in node.links}
        for start, end in combinations(range(len(node.types)), 2):
            intervals = self._candidates.get((node.types[start], node.types[end]), ())
            for choice, interval in enumerate(intervals):
                if (start, end) not in held or (
                    interval != held[start, end] and interval <= held[start, end]
                ):
                    yield Move(start, end, node.types[end], choice)

    def moved(self, node: LatticeNode, move: Move) -> LatticeNode | None:
        """The node after a move, unless it can never occur."""
        types = (*node.types, move.type) if move.end < 0 else node.types
        link = move._replace(end=len(node.types)) if move.end < 0 else move
        links = (*(other for other in node.links if other[:2] != link[:2]), link)
        zone = self._zone(types, links)
        return None if zone is None else LatticeNode(types, links, zone)

    def identity(self, node: LatticeNode) -> tuple[tuple[str, ...], Zone]:
        """What nodes that match alike have in common, whatever the order of their events."""
        order = self._canonical_order(node)
        return tuple(node.types[place] for place in order), _permuted(node.zone, order)

    def commitments(self, node: LatticeNode) -> frozenset[Edge]:
        """Its links that bar a candidate which overlaps them: nodes that differ in those lead elsewhere."""
        barring = (link for link in node.links if self._bars(node.types[link.start], link.type, link.choice))
        return frozenset(self._edges(node, barring, self._canonical_order(node)))

    def chronicle(self, node: LatticeNode, tidy: bool = False) -> Chronicle:
        """With its events from early to late. If `tidy`, none of its links is implied by the others."""
        fixed, given = self.fixed, self._given
        added = sorted(self._canonical_order(node)[fixed:], key=lambda event: _lateness(node.zone, event))
        types = [node.types[event] for event in added]
        events = (*given.events, *events_of(types, given.events))
        links = self._needed(node) if tidy else node.links
        edges = sorted(
            self._edges(node, links, [*range(fixed), *added]), key=lambda edge: (edge[1], -edge[0])
        )
        # These include the given chronicle's `within`, which binds its own events alone.
        edges = [*(edge for edge in given.network.edges if edge[0] != edge[1]), *edges]
        limited = self._window is not None and not (
            tidy and self._zone(node.types, links, False) == node.zone
        )
        return replace(
            given,
            name="-".join(filter(None, (given.name, name_for(types)))),
            events=events,
            constraints=tuple(Constraint(events[i].name, events[j].name, bound) for i, j, bound in edges),
            within=Interval(max=self._window) if limited else None,
        )

    def _edges(self, node: LatticeNode, links: Iterable[Move], order: Sequence[int]) -> Iterator[Edge]:
        """The links between the events' places in `order`, each from the earlier place."""
        for link in links:
            start, end, bound = (
                order.index(link.start),
                order.index(link.end),
                self._interval(node.types, link),
            )
            yield (start, end, bound) if start < end else (end, start, -bound)

    def _needed(self, node: LatticeNode) -> tuple[Move, ...]:
        links = node.links
        for link in sorted(
            links, key=lambda link: -node.zone[link.start][link.end] - node.zone[link.end][link.start]
        ):
            others = tuple(other for other in links if other != link)
            if self._zone(node.types, others) == node.zone:
                links = others
        return links

    def _interval(self, types: Sequence[str], link: Move) -> Interval:
        return self._candidates[types[link.start], link.type][link.choice]

    def _bars(self, start: str, end: str, choice: int) -> bool:
        intervals = self._candidates[start, end]
        own = intervals[choice]
        return any(not (own & other).empty and not own <= other and not other <= own for other in intervals)

    def _arcs_of(self, start: int, end: int, interval: Interval) -> list[Arc]:
        distances = Network(2, [(0, 1, interval)]).distances(self._scale) or []
        limits = ((start, end, distances[0][1]), (end, start, distances[1][0]))
        return [(i, j, ticks) for i, j, ticks in limits if ticks is not None]

    def _zone(self, types: Sequence[str], links: Sequence[Move], limited: bool = True) -> Zone | None:
        arcs = [*self._given_arcs]
        for link in links:
            arcs += self._arcs(link.start, link.end, self._interval(types, link))
        if limited and self._window is not None:
            longest = int(self._window * self._scale)
            arcs += ((i, j, longest) for i, j in permutations(range(len(types)), 2))
        distances = shortest_paths(len(types), arcs)
        if distances is None:
            return None
        return tuple(
            tuple(inf if ticks is None else ticks // _FINE - (-ticks // _FINE) for ticks in row)
            for row in distances
        )

    def _canonical_order(self, node: LatticeNode) -> tuple[int, ...]:
        zone, alike = node.zone, defaultdict(list)
        for place in range(self.fixed, len(zone)):
            alike[node.types[place], *sorted(zone[place])].append(place)
        shuffles = product(*(permutations(alike[traits]) for traits in sorted(alike)))
        orders = [(*range(self.fixed), *chain(*shuffle)) for shuffle in shuffles]
        return orders[0] if len(orders) == 1 else min(orders, key=lambda order: _permuted(zone, order))


def contains(strict: LatticeNode, loose: LatticeNode, fixed: int) -> bool:
    """Whether `loose` holds at some of the events of `strict`, whatever their dates."""
    places = [[event] for event in range(fixed)] + [
        [place for place in range(fixed, len(strict.types)) if strict.types[place] == name]
        for name in loose.types[fixed:]
    ]
    return any(
        all(
            strict.zone[i][j] <= most
            for i, row in zip(at, loose.zone, strict=True)
            for j, most in zip(at, row, strict=True)
        )
        for at in product(*places)
        if len(set(at)) == len(at)
    )


def _permuted(zone: Zone, order: Sequence[int]) -> Zone:
    return tuple(tuple(zone[i][j] for j in order) for i in order)


def _lateness(zone: Zone, event: int) -> tuple[int, float]:
    """How far after the others an event may come: first by the bounds that it lacks, then by those it has."""
    bounds = [*(row[event] for row in zone), *(-most for most in zone[event])]
    return bounds.count(inf) - bounds.count(-inf), sum(bound for bound in bounds if abs(bound) != inf)
