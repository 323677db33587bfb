"""Simple temporal networks, and their minimal form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import Any, NamedTuple, TypeVar

from chronoc.model.interval import Interval

Edge = tuple[int, int, Interval]
"""`(i, j, interval)`: date j - date i lies in the interval."""

Distances = list[list[int | None]]
"""`distances[i][j]` is the most that date j - date i can be, or `None` for no bound."""

Arc = tuple[int, int, int]
"""`(i, j, ticks)`: date j - date i is at most `ticks`."""

Bound = TypeVar("Bound")


class Limit(NamedTuple):
    """date `end` - date `start` is at most `delay`, or below it if `strict`."""

    start: int
    end: int
    delay: Fraction
    strict: bool = False

    def negated(self) -> "Limit":
        return Limit(self.end, self.start, -self.delay, not self.strict)


def limits_of(start: int, end: int, interval: Interval) -> Iterator[Limit]:
    if interval.max is not None:
        yield Limit(start, end, interval.max, interval.max_open)
    if interval.min is not None:
        yield Limit(end, start, -interval.min, interval.min_open)


def ticks_at_most(limit: Fraction, strict: bool) -> int:
    """The greatest whole number that is at most `limit`, or below it if `strict`."""
    return (limit.numerator - strict) // limit.denominator


def shortest_paths(size: int, arcs: Iterable[Arc]) -> Distances | None:
    """Floyd-Warshall on exact integers, or `None` if there is a negative cycle."""
    distances: Distances = [[0 if i == j else None for j in range(size)] for i in range(size)]
    for i, j, length in arcs:
        known = distances[i][j]
        if known is None or length < known:
            distances[i][j] = length
    for via, onward in enumerate(distances):
        steps = [(j, second) for j, second in enumerate(onward) if second is not None]
        for i, row in enumerate(distances):
            first = row[via]
            if first is None:
                continue
            for j, second in steps:
                if (known := row[j]) is None or first + second < known:
                    row[j] = first + second
            if row[i] != 0:
                return None
    return distances


def minimum_spanning_tree(
    size: int, cost: Callable[[int, int], Any], roots: Iterable[int] = (0,)
) -> list[tuple[int, int]]:
    """Prim's algorithm: the pairs (parent, child) that join all events to `roots`, in the order added.

    `cost(parent, child)` is `None` for a pair that may not be linked. Ties go to the parent that joined
    first, then to the lowest child.

    >>> minimum_spanning_tree(3, lambda parent, child: [[0, 9, 1], [9, 0, 2], [1, 2, 0]][parent][child])
    [(0, 2), (2, 1)]
    """
    joined, tree = list(roots), []
    while outside := [event for event in range(size) if event not in joined]:
        costs = {(parent, child): cost(parent, child) for parent in joined for child in outside}
        parent, child = min((pair for pair in costs if costs[pair] is not None), key=costs.__getitem__)
        tree.append((parent, child))
        joined.append(child)
    return tree


def without_implied(bounds: Sequence[Bound], is_implied: Callable[[Bound, list[Bound]], bool]) -> list[Bound]:
    """Try the bounds in order, and drop each that is implied by the others that remain.

    >>> without_implied([9, 5, 7], lambda most, others: any(other <= most for other in others))
    [5]
    """
    kept: list[Bound] = []
    for place, bound in enumerate(bounds):
        if not is_implied(bound, [*kept, *bounds[place + 1 :]]):
            kept.append(bound)
    return kept


class Network:
    """Bounds on the delays between `size` dates (Dechter, Meiri and Pearl, 1991).

    >>> three_to = lambda high: Interval(Fraction(3), Fraction(high))
    >>> Network(3, [(0, 2, three_to(6)), (1, 2, three_to(9))]).bound(0, 1).text(timed=False)
    '[-6, 3]'
    """

    def __init__(self, size: int, edges: Iterable[Edge]) -> None:
        self.size = size
        self.edges = tuple(edges)

    def limits(self) -> Iterator[Limit]:
        return (limit for edge in self.edges for limit in limits_of(*edge))

    def distances(self, ticks_per_unit: Fraction | int) -> Distances | None:
        """The minimal network for dates that are whole ticks, or `None` if no such dates satisfy it."""
        # `ticks_at_most` of each product, without the cost of reducing it to a `Fraction`.
        times, per = ticks_per_unit.numerator, ticks_per_unit.denominator
        arcs = (
            (i, j, (most.numerator * times - strict) // (most.denominator * per))
            for i, j, most, strict in self.limits()
        )
        return shortest_paths(self.size, arcs)

    @cached_property
    def _denominator(self) -> int:
        return lcm(*(limit.delay.denominator for limit in self.limits()))

    @cached_property
    def _real_distances(self) -> Distances | None:
        # Each strict bound loses one tick. These ticks are so small that the losses along a path add up
        # to less than the bounds' common unit, so `_limit` can recover both the bound and its strictness.
        return self.distances(self._denominator * (self.size + 1))

    @property
    def consistent(self) -> bool:
        """Whether some real-valued dates satisfy every bound."""
        return self._real_distances is not None

    def bound(self, i: int, j: int) -> Interval:
        """Exactly the real values that date j - date i can take. The network must be consistent."""
        (high, high_open), (low, low_open) = self._limit(i, j), self._limit(j, i)
        return Interval(None if low is None else -low, high, low_open, high_open)

    def _limit(self, i: int, j: int) -> tuple[Fraction | None, bool]:
        if self._real_distances is None:
            raise ValueError("an inconsistent network has no bounds")
        ticks = self._real_distances[i][j]
        if ticks is None:
            return None, True
        steps, lost = divmod(-ticks, self.size + 1)
        return Fraction(-steps, self._denominator), lost > 0
