"""The order in which to eliminate a network's events, to count its matches without listing them.

The bounds that no others imply make a graph. A depth-first search of it gives a *pseudo-tree*, in which
every bound joins an event to one of its ancestors (Dechter and Mateescu, 2007). The ways to place the events
below an event depend only on its own row, and on the rows of the ancestors that those events are bound to.
These ancestors are the event's *context*. In a tree every context is empty. In one cycle of any length,
it is the first event.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations
from math import inf
from typing import NamedTuple

from chronoc.model.network import Distances, shortest_paths

Pair = tuple[int, int]
_Matrix = tuple[tuple[int | None, ...], ...]

MOST_COLLISIONS = 6
"""Each pair of events that might take the same row can double the number of terms."""


class Bound(NamedTuple):
    """An event is `least` to `most` later than its ancestor `event`. `None` is no limit."""

    event: int
    least: int | None
    most: int | None


class PseudoTree(NamedTuple):
    """An event in the pseudo-tree.

    context: empty, or the parent's context, or that and the parent.
    bounds: the bound with the parent, and then those with events of the parent's context.
    look_ahead: for each descendant, its tightest bound with an event of the context.
    """

    event: int
    context: tuple[int, ...]
    bounds: tuple[Bound, ...]
    children: tuple["PseudoTree", ...]
    look_ahead: tuple[tuple[int, Bound], ...]


def terms(distances: Distances, collisions: list[Pair]) -> list[tuple[int, PseudoTree]]:
    """Pseudo-trees with coefficients, whose counts add up to the number of matches.

    The two events of a collision have one domain, but must take different rows. By inclusion and exclusion,
    that is the count with no such rule, less the count with the two merged into one event.

    >>> at_most_5_apart = [[0, 5], [5, 0]]
    >>> [(times, len(tree.children)) for times, tree in terms(at_most_5_apart, [(0, 1)])]
    [(1, 1), (-1, 0)]
    """
    return _terms(tuple(map(tuple, distances)), tuple(collisions))


@lru_cache(maxsize=1024)
def _terms(distances: _Matrix, collisions: tuple[Pair, ...]) -> list[tuple[int, PseudoTree]]:
    size, found = len(distances), []
    arcs = [(i, j, d) for i, row in enumerate(distances) for j, d in enumerate(row) if d is not None]
    for merged_into, times in _merges(size, collisions).items():
        events = sorted(set(merged_into))
        own = distances
        if len(events) < size:
            closed = shortest_paths(size, [(merged_into[i], merged_into[j], d) for i, j, d in arcs])
            if closed is None:
                continue
            own = tuple(map(tuple, closed))
        found.append((times, _PseudoTree(own, events).root))
    return found


def _merges(size: int, collisions: tuple[Pair, ...]) -> dict[tuple[int, ...], int]:
    """Each way to merge colliding events, as the event that each becomes, with its coefficient."""
    merges = Counter({tuple(range(size)): 1})
    for pair in collisions:
        for merged_into, times in list(merges.items()):
            kept, lost = sorted(merged_into[event] for event in pair)
            merges[tuple(kept if event == lost else event for event in merged_into)] -= times
    return {merged_into: times for merged_into, times in merges.items() if times}


def _needed_arcs(distances: _Matrix, events: list[int]) -> set[Pair]:
    """The fewest arcs of a minimal network that imply all the others (Muscettola and others, 1998)."""

    def path(i: int, via: int, j: int) -> int | None:
        first, second = distances[i][via], distances[via][j]
        return None if first is None or second is None else first + second

    # Events at a fixed delay from each other imply each other's arcs, so the first stands for them all.
    leader = {event: next(other for other in events if path(event, other, event) == 0) for event in events}
    leaders = set(leader.values())
    arcs = {arc for pair in leader.items() if pair[0] != pair[1] for arc in (pair, (pair[1], pair[0]))}
    return arcs | {
        (i, j)
        for i, j in permutations(leaders, 2)
        if distances[i][j] is not None
        and all(path(i, via, j) != distances[i][j] for via in leaders if via not in (i, j))
    }


class _PseudoTree:
    def __init__(self, distances: _Matrix, events: list[int]) -> None:
        self._distances, arcs = distances, _needed_arcs(distances, events)
        self._neighbours = {
            event: {other for other in events if (event, other) in arcs or (other, event) in arcs}
            for event in events
        }
        self.root = self._node(events[0], set(events[1:]), ())

    def _node(self, event: int, below: set[int], known: tuple[int, ...]) -> PseudoTree:
        """The subtree of `event`. `known` is its parent's context, and then its parent."""
        bound_below = {other for one in below for other in self._neighbours[one]}
        context = known if bound_below & {*known[-1:]} else known[:-1] if bound_below & {*known} else ()
        children = []
        for component in self._components(below):
            next_to = component & self._neighbours[event] or component
            child = min(next_to, key=lambda one: (self._width(event, one), one))
            children.append(self._node(child, component - {child}, (*context, event)))
        if not known:
            return PseudoTree(event, context, (), tuple(children), ())
        others = (self._neighbours[event] | {self._tightest(known, event).event}) & {*known[:-1]}
        bounds = tuple(self._bound(one, event) for one in (known[-1], *others))
        look_ahead = tuple((one, self._tightest(context, one)) for one in sorted(below) if context)
        return PseudoTree(event, context, bounds, tuple(children), look_ahead)

    def _components(self, events: set[int]) -> Iterator[set[int]]:
        while events:
            component = reached = {min(events)}
            while (
                reached := {other for one in reached for other in self._neighbours[one]} & events - component
            ):
                component = component | reached
            yield component
            events = events - component

    def _tightest(self, known: tuple[int, ...], event: int) -> Bound:
        return self._bound(min(reversed(known), key=lambda one: self._width(one, event)), event)

    def _bound(self, ancestor: int, event: int) -> Bound:
        back = self._distances[event][ancestor]
        return Bound(ancestor, None if back is None else -back, self._distances[ancestor][event])

    def _width(self, first: int, second: int) -> float:
        there, back = self._distances[first][second], self._distances[second][first]
        return inf if there is None or back is None else there + back
