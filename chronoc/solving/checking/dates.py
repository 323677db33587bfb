"""Real-valued dates as whole ticks, and the plainest dates that satisfy some bounds.

Whether a delay is below, at or above a whole number depends only on the whole parts of the dates and on
the order of their fractions. So with the bounds scaled to whole numbers, more ticks in a step than there
are dates lose no case, and a strict bound is simply one tick tighter.
"""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import product
from math import inf
from typing import NamedTuple

from chronoc.model.delays import decimal_places
from chronoc.model.network import Arc, Limit


class Grid(NamedTuple):
    """Dates that are multiples of `tick`. `strides` are the ticks in ever finer round numbers."""

    tick: Fraction
    strides: tuple[int, ...] = (1,)

    @classmethod
    def of(cls, delays: Iterable[Fraction], dates: int, resolution: Fraction | None) -> "Grid":
        """The resolution, or a decimal grid that stands for real values with so many `dates`."""
        if resolution is not None:
            return cls(resolution)
        denominators = {delay.denominator for delay in delays}
        places = max((decimal_places(Fraction(1, below)) for below in denominators), default=0)
        places += len(str(dates))
        return cls(Fraction(1, 10**places), tuple(10**power for power in range(places, -1, -1)))

    def arc(self, limit: Limit) -> Arc:
        delay, tick = limit.delay, self.tick
        ticks = (delay.numerator * tick.denominator - limit.strict) // (delay.denominator * tick.numerator)
        return limit.start, limit.end, ticks

    def plainest(self, size: int, arcs: Sequence[Arc]) -> list[Fraction] | None:
        """The earliest dates from 0 on, with as few decimals as the arcs allow, if there are any."""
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
        if min(dates) > 0:  # the least solution has a date at 0, so there is none
            break
    return None


def negative_cycles(arcs: Sequence[Arc]) -> Iterator[list[Arc]]:
    """Short cycles of arcs that no dates satisfy: at least one, if there is any.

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
        if found:  # later paths would go round those cycles
            return
