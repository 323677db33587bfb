"""Round delays to mark on an axis."""

from fractions import Fraction
from itertools import count
from math import ceil, floor, log10
from typing import TYPE_CHECKING

from chronoc.model import Chronicle
from chronoc.model.delays import spell_delay

if TYPE_CHECKING:
    from chronoc.logs.clock import Clock

_ROUND_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
_DAY = 86_400


def round_step(least: Fraction, timed: bool) -> Fraction:
    """The smallest round delay that is at least `least`.

    >>> [str(round_step(Fraction(least), timed=True)) for least in ("0.03", "16", "4000", "90000")]
    ['1/20', '30', '7200', '172800']
    """
    if timed and least > _ROUND_SECONDS[-1]:
        return _DAY * max(round_step(least / _DAY, timed=False), Fraction(1))
    if timed and least > 1:
        return Fraction(next(step for step in _ROUND_SECONDS if step >= least))
    steps = (digit * Fraction(10) ** power for power in count(floor(log10(least))) for digit in (1, 2, 5))
    return next(step for step in steps if step >= least)


def in_seconds(chronicle: Chronicle, clock: "Clock") -> bool:
    """Whether the delays of a chronicle, which are also those of its charts, are seconds in this log."""
    return clock.timed or (chronicle.timed and clock.unit is not None)


def marks(low: float, high: float, most: int, timed: bool) -> dict[float, str]:
    """At most `most` round delays from `low` to `high`, each with its text."""
    step = round_step(Fraction(high - low) / max(most - 1, 1), timed)
    multiples = range(ceil(low / step), floor(high / step) + 1)
    return {float(n * step): spell_delay(n * step, timed) for n in multiples}
