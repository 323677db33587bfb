"""The lattice of chronicles that candidate intervals can build, and the moves to stricter ones."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import chain, combinations, permutations, product
from math import inf, lcm
from typing import NamedTuple

from chronoc.mining.complete.intervals import Candidates
from chronoc.mining.drafts import Draft
from chronoc.mining.finishing import finished
from chronoc.model import Chronicle, Interval, Network
from chronoc.model.network import Arc, Edge, shortest_paths, without_implied
from chronoc.solving.checking.zones import find_embedding

EncodedZone = tuple[tuple[float, ...], ...]
"""A minimal network, as a difference bound matrix. `[i][j]` is twice the upper bound on date j - date i,
minus 1 if that bound is open."""

_SUBTICKS = 1024
"""Sub-ticks in a tick. An open bound is one sub-tick tighter, and no path has this many open bounds."""


class Move(NamedTuple):
    """Bound the delay from event `start` to event `end` by the candidate interval numbered `choice`.

    If `end` is -1, the move adds a new event of `type`.
    """

    start: int
    end: int
    type: str
    choice: int


class LatticeNode(NamedTuple):
    """Events of `types`, joined by `links`. The moves `ruled_out` made this or a looser node too rare."""

    types: tuple[str, ...]
    links: tuple[Move, ...]
    zone: EncodedZone
    ruled_out: frozenset[Move] = frozenset()


class Lattice:
    """Builds nodes. The first `fixed` events of each are those of `given`, and none outlasts `window`."""

    def __init__(self, candidates: Candidates, given: Chronicle, window: Fraction | None) -> None:
        self._candidates, self._given, self._window = candidates, given, window
        self.fixed = len(given.events)
        ends = (end for intervals in candidates.values() for one in intervals for end in (one.min, one.max))
        stated = (delay for delay in (*ends, window, *self._given.delays()) if delay is not None)
        self._scale = lcm(*(delay.denominator for delay in stated)) * _SUBTICKS
        self._arcs = cache(self._arcs_of)
        self._given_arcs = [
            arc for i, j, bound in self._given.network.edges for arc in self._arcs(i, j, bound)
        ]
        # The given chronicle's `within` binds only its own events, so it is restated as edges between them.
        self._given_events = replace(given, constraints=(), within=None)
        self._given_edges = [edge for edge in given.network.edges if edge[0] != edge[1]]
        self._partners = defaultdict(list)
        for start, end in candidates:
            self._partners[start].append(end)

    def roots(self) -> Iterator[LatticeNode]:
        given = tuple(event.selector.types[0] for event in self._given.events)
        for types in [given] if given else [(name,) for name in self._partners]:
            if (zone := self._zone(types, ())) is not None:
                yield LatticeNode(types, (), zone)

    def additions(self, node: LatticeNode) -> Iterator[Move]:
        """The moves that add an event."""
        for start, own in enumerate(node.types):
            for other in self._partners[own]:
                yield from (
                    Move(start, -1, other, choice) for choice in range(len(self._candidates[own, other]))
                )

    def tightenings(self, node: LatticeNode) -> Iterator[Move]:
        """The moves that bound two existing events. A pair has one link, so a new one must lie within it."""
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

    def identity(self, node: LatticeNode) -> tuple[tuple[str, ...], EncodedZone]:
        """A key that is equal for equivalent nodes, whatever the order of their events."""
        order = self._canonical_order(node)
        return tuple(node.types[place] for place in order), _permuted(node.zone, order)

    def blocking_links(self, node: LatticeNode) -> frozenset[Edge]:
        """The links that rule out a candidate which partly overlaps them.

        Equivalent nodes that differ in these links have different successors, so each must be visited.
        """
        blocking = (
            link for link in node.links if self._blocks(node.types[link.start], link.type, link.choice)
        )
        return frozenset(self._edges(node, blocking, self._canonical_order(node)))

    def chronicle(self, node: LatticeNode) -> Chronicle:
        """The chronicle to count, with its events from early to late."""
        return self._draft(node, node.links).chronicle

    def final_chronicle(self, node: LatticeNode) -> Chronicle:
        """The chronicle to show, in which no link is implied by the others."""
        return finished(self._draft(node, self._needed(node)), range(len(node.types)))

    def _draft(self, node: LatticeNode, links: Iterable[Move]) -> Draft:
        added = self._canonical_order(node)[self.fixed :]
        order = [*range(self.fixed), *sorted(added, key=lambda event: _lateness(node.zone, event))]
        edges = sorted(self._edges(node, links, order), key=lambda edge: (edge[1], -edge[0]))
        types = tuple(node.types[event] for event in order[self.fixed :])
        return Draft(self._given_events, types, (*self._given_edges, *edges), window=self._window)

    def _edges(self, node: LatticeNode, links: Iterable[Move], order: Sequence[int]) -> Iterator[Edge]:
        """The links as edges between positions in `order`, each from the lower position."""
        for link in links:
            start, end, bound = (
                order.index(link.start),
                order.index(link.end),
                self._interval(node.types, link),
            )
            yield (start, end, bound) if start < end else (end, start, -bound)

    def _needed(self, node: LatticeNode) -> list[Move]:
        """The node's links, without those that the others imply. The widest are dropped first."""
        zone = node.zone
        widest = sorted(node.links, key=lambda link: -zone[link.start][link.end] - zone[link.end][link.start])
        return without_implied(widest, lambda _, others: self._zone(node.types, others) == zone)

    def _interval(self, types: Sequence[str], link: Move) -> Interval:
        return self._candidates[types[link.start], link.type][link.choice]

    def _blocks(self, start: str, end: str, choice: int) -> bool:
        intervals = self._candidates[start, end]
        own = intervals[choice]
        return any(not (own & other).empty and not own <= other and not other <= own for other in intervals)

    def _arcs_of(self, start: int, end: int, interval: Interval) -> list[Arc]:
        distances = Network(2, [(0, 1, interval)]).distances(self._scale) or []
        limits = ((start, end, distances[0][1]), (end, start, distances[1][0]))
        return [(i, j, ticks) for i, j, ticks in limits if ticks is not None]

    def _zone(self, types: Sequence[str], links: Sequence[Move]) -> EncodedZone | None:
        arcs = [*self._given_arcs]
        for link in links:
            arcs += self._arcs(link.start, link.end, self._interval(types, link))
        if self._window is not None:
            longest = int(self._window * self._scale)
            arcs += ((i, j, longest) for i, j in permutations(range(len(types)), 2))
        distances = shortest_paths(len(types), arcs)
        if distances is None:
            return None
        return tuple(
            tuple(inf if ticks is None else ticks // _SUBTICKS - (-ticks // _SUBTICKS) for ticks in row)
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
    """Whether `loose` embeds in `strict`: it holds at some fixed choice of its events, for all dates."""
    places = [[event] for event in range(fixed)] + [
        [place for place in range(fixed, len(strict.types)) if strict.types[place] == name]
        for name in loose.types[fixed:]
    ]
    return find_embedding(strict.zone, loose.zone, places, everywhere=True) is not None


def _permuted(zone: EncodedZone, order: Sequence[int]) -> EncodedZone:
    return tuple(tuple(zone[i][j] for j in order) for i in order)


def _lateness(zone: EncodedZone, event: int) -> tuple[int, float]:
    """A sort key from early to late: first by an event's missing bounds, then by the sum of the others."""
    bounds = [*(row[event] for row in zone), *(-most for most in zone[event])]
    return bounds.count(inf) - bounds.count(-inf), sum(bound for bound in bounds if abs(bound) != inf)
