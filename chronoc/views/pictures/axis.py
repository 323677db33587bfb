"""The ticks of a time axis."""

from fractions import Fraction
from math import ceil, floor
from typing import TYPE_CHECKING

from chronoc.model import Chronicle
from chronoc.model.delays import spell_delay
from chronoc.model.rounding import round_step

if TYPE_CHECKING:
    from chronoc.logs.clock import Clock


def in_seconds(chronicle: Chronicle, clock: "Clock") -> bool:
    """Whether the charts of this chronicle in this log measure delays in seconds."""
    return clock.timed or (chronicle.timed and clock.unit is not None)


def axis_labels(low: float, high: float, most: int, timed: bool) -> dict[float, str]:
    """At most `most` round delays from `low` to `high`, each with its text."""
    step = round_step(Fraction(high - low) / max(most - 1, 1), timed)
    multiples = range(ceil(low / step), floor(high / step) + 1)
    return {float(n * step): spell_delay(n * step, timed) for n in multiples}
