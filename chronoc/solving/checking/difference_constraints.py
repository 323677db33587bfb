"""The bounds of chronicles as difference constraints, solved exactly on a grid of integer ticks.

A grid can stand for real dates. Scale the bounds to integers: whether a delay is below, at or above one then
depends only on the integer parts of the dates and on the order of their fractions. So a grid with more ticks
per integer than there are dates loses no case, and a strict bound is one tick tighter.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, product
from math import comb, inf
from typing import NamedTuple

from chronoc.model import Chronicle, Count, Interval, Network
from chronoc.model.delays import decimal_places
from chronoc.model.network import Arc, Edge, Limit

NOT_EARLIER = Interval(Fraction(0), None)

Bounds = Mapping[tuple[int, int], Interval]
"""The interval of the delay between each pair of event positions (i, j), with i < j."""


def shared_edges(chronicles: Sequence[Chronicle]) -> tuple[dict[str, int], list[Edge]]:
    """Number the distinct event names, and list all the chronicles' bounds between those numbers."""
    names = dict.fromkeys(name for chronicle in chronicles for name in chronicle.positions)
    places = {name: place for place, name in enumerate(names)}
    edges = [
        (places[chronicle.events[i].name], places[chronicle.events[j].name], interval)
        for chronicle in chronicles
        for i, j, interval in chronicle.network.edges
    ]
    return places, edges


def period_edges(chronicle: Chronicle, count: Count, place: int) -> Iterator[Edge]:
    """The bounds that keep the row numbered `place` inside the period of `count`."""
    if start := count.start:
        yield chronicle.positions[start.event], place, Interval(min=start.offset, min_open=start.open)
    if end := count.end:
        yield chronicle.positions[end.event], place, Interval(max=end.offset, max_open=end.open)


class _BoundsOnDemand(Bounds):
    """The bounds of a network's first `size` dates. Most are never shown, so each is computed when read."""

    def __init__(self, network: Network, size: int) -> None:
        self._network, self._size = network, size

    def __getitem__(self, pair: tuple[int, int]) -> Interval:
        return self._network.bound(*pair)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return combinations(range(self._size), 2)

    def __len__(self) -> int:
        return comb(self._size, 2)


def bounds_of(network: Network, size: int, resolution: Fraction | None) -> Bounds:
    """The tightest bounds between the first `size` dates of a consistent network."""
    pairs = combinations(range(size), 2)
    if resolution is None:
        return _BoundsOnDemand(network, size)
    distances = network.distances(1 / resolution) or []
    most = [[None if ticks is None else ticks * resolution for ticks in row] for row in distances]
    return {(i, j): Interval(max=most[i][j]) & -Interval(max=most[j][i]) for i, j in pairs}


class Grid(NamedTuple):
    """Dates that are multiples of `tick`. `strides` are round numbers of ticks, from coarse to fine."""

    tick: Fraction
    strides: tuple[int, ...] = (1,)

    @classmethod
    def of(cls, delays: Iterable[Fraction], dates: int, resolution: Fraction | None) -> "Grid":
        """The grid of the resolution, or else a decimal grid fine enough for this number of real `dates`."""
        if resolution is not None:
            return cls(resolution)
        denominators = {delay.denominator for delay in delays}
        places = max((decimal_places(Fraction(1, below)) for below in denominators), default=0)
        places += len(str(dates))
        return cls(Fraction(1, 10**places), tuple(10**power for power in range(places, -1, -1)))

    def arc(self, limit: Limit) -> Arc:
        """A bound in whole ticks, rounded down."""
        delay, tick = limit.delay, self.tick
        ticks = (delay.numerator * tick.denominator - limit.strict) // (delay.denominator * tick.numerator)
        return limit.start, limit.end, ticks

    def plainest(self, size: int, arcs: Sequence[Arc]) -> list[Fraction] | None:
        """The earliest dates from 0 that satisfy the arcs with the fewest decimals, or `None`."""
        for stride in self.strides:
            dates = earliest(size, [(i, j, ticks // stride) for i, j, ticks in arcs])
            if dates is not None:
                above, below = stride * self.tick.numerator, self.tick.denominator
                return [Fraction(date * above, below) for date in dates]
        return None


def earliest(size: int, arcs: Sequence[Arc]) -> list[int] | None:
    """The least solution with no negative date, by Bellman-Ford; or `None` if there is a negative cycle.

    >>> earliest(3, [(1, 0, -2), (0, 1, 5), (2, 1, -1)])
    [0, 2, 3]
    """
    dates = [0] * size
    for _ in range(size + 1):
        moved = False
        for i, j, ticks in arcs:
            if dates[i] < dates[j] - ticks:
                dates[i], moved = dates[j] - ticks, True
        if not moved:
            return dates
        if min(dates) > 0:  # the least solution would have a date at 0, so none exists
            break
    return None


def negative_cycles(arcs: Sequence[Arc]) -> Iterator[list[Arc]]:
    """Short negative cycles, by Floyd-Warshall. It yields at least one if there is any.

    >>> list(negative_cycles([(0, 1, 5), (1, 2, 0), (1, 0, -6)]))
    [[(0, 1, 5), (1, 0, -6)]]
    """
    tightest = {arc[:2]: arc for arc in sorted(arcs, reverse=True)}
    paths = {ends: (arc[2], [arc]) for ends, arc in sorted(tightest.items())}
    dates, found = sorted({date for ends in tightest for date in ends}), False
    for via in dates:
        for start, end in product(dates, repeat=2):
            if (start, via) in paths and (via, end) in paths:
                (there, first), (onward, second) = paths[start, via], paths[via, end]
                if start == end and start > via and there + onward < 0:
                    found = True
                    yield second + first
                elif start != end and there + onward < paths.get((start, end), (inf,))[0]:
                    paths[start, end] = there + onward, first + second
        if found:  # longer paths could go round these cycles, so their lengths are not valid
            return
