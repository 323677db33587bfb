"""What a question is decided under: which dates exist, and how long the search may take.

Whether a delay is below, at or above a whole number depends only on the whole parts of the dates and on
the order of their fractions. So with the bounds scaled to whole numbers, more ticks in a step than there
are dates lose no case, and a strict bound is simply one tick tighter.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product
from math import inf
from typing import NamedTuple

from chronoc.errors import SpecError
from chronoc.model import Chronicle, Delay, Spec
from chronoc.model.delays import decimal_places
from chronoc.model.network import Arc, Limit
from chronoc.solving.solver import Budget
from chronoc.specs.documents import unit_of
from chronoc.specs.fields import place

EFFORT = 3.0
"""CP-SAT's deterministic time for one question, where no time limit is given."""


class Undecided(Exception):
    """A limit was reached before the answer. The text says which."""


@dataclass(frozen=True)
class CheckSettings:
    """Dates are multiples of `resolution`, or real. `deadline` is on the monotonic clock."""

    resolution: Fraction | None = None
    deadline: float | None = None

    def seconds_left(self) -> float | None:
        """The time to the deadline, if there is one. Past it, nothing more is decided."""
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise Undecided("the time limit was reached")
        return left

    def budget(self) -> Budget:
        """What the solver may spend on one question."""
        return Budget(EFFORT, self.seconds_left())


def in_one_unit(spec: Spec) -> Spec:
    """`spec` with its bare numbers as durations, if it has both kinds and says what 1 means."""
    unit, resolution = unit_of(spec.log), spec.resolution
    kinds = {chronicle.timed for chronicle in spec.chronicles.values() if any(chronicle.delays())}
    if unit and len(kinds | ({resolution.timed} if resolution else set())) > 1:
        resolution = resolution and Delay(resolution.value * (1 if resolution.timed else unit), timed=True)
        chronicles = {
            name: one if one.timed else one.restated(lambda delay: delay * unit, timed=True)
            for name, one in spec.chronicles.items()
        }
        return replace(spec, chronicles=chronicles, resolution=resolution)
    if resolution is None:
        return spec
    for chronicle in spec.chronicles.values():
        if chronicle.timed != resolution.timed and any(chronicle.delays()):
            raise _mixed_units(chronicle, f"the resolution {resolution}")
    return replace(
        spec, chronicles={n: replace(c, timed=resolution.timed) for n, c in spec.chronicles.items()}
    )


def timed_together(chronicles: Iterable[Chronicle]) -> bool:
    """Whether the dates of a history of these chronicles are seconds. They must share one kind of delay."""
    group = list(chronicles)
    if len({chronicle.timed for chronicle in group}) == 1:
        return group[0].timed
    kinds = {chronicle.timed: chronicle for chronicle in group if any(chronicle.delays())}
    if len(kinds) > 1:
        raise _mixed_units(
            kinds[False], f'the durations of "{kinds[True].name}" ({place(kinds[True].source)})'
        )
    return False not in kinds


def _mixed_units(chronicle: Chronicle, other: str) -> SpecError:
    kind = "durations" if chronicle.timed else "bare numbers"
    return SpecError(
        f'{place(chronicle.source)}: the {kind} of "{chronicle.name}" cannot be set against {other}.'
        " Use one kind of delay, or say what 1 means: log: {unit: s}."
    )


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
