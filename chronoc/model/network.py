"""Simple temporal networks, and their minimal form."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cached_property
from math import lcm
from typing import NamedTuple

from chronoc.model.interval import Interval

Edge = tuple[int, int, Interval]
"""`(i, j, interval)`: date j - date i lies in the interval."""

Distances = list[list[int | None]]
"""`distances[i][j]` is the most that date j - date i can be, or `None` for no bound."""


Arc = tuple[int, int, int]
"""`(i, j, ticks)`: date j - date i is at most `ticks`."""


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
        for row in distances:
            first = row[via]
            if first is None:
                continue
            for j, second in enumerate(onward):
                if second is not None and ((known := row[j]) is None or first + second < known):
                    row[j] = first + second
        if any(row[i] != 0 for i, row in enumerate(distances)):
            return None
    return distances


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
        arcs = ((i, j, ticks_at_most(most * ticks_per_unit, strict)) for i, j, most, strict in self.limits())
        return shortest_paths(self.size, arcs)

    @cached_property
    def _denominator(self) -> int:
        return lcm(*(limit.delay.denominator for limit in self.limits()))

    @cached_property
    def _real_distances(self) -> Distances | None:
        # Ticks so fine that all the strict bounds of a path together lose less than one step of the bounds.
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
