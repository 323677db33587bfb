"""Exact intervals of delays."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from chronoc.model.delays import plain_delay, spell_delay


@dataclass(frozen=True, slots=True)
class Interval:
    """The delays from `min` to `max`. `None` is no bound, and such an end is open."""

    min: Fraction | None = None
    max: Fraction | None = None
    min_open: bool = False
    max_open: bool = False

    def __post_init__(self) -> None:
        if self.min is None:
            object.__setattr__(self, "min_open", True)
        if self.max is None:
            object.__setattr__(self, "max_open", True)

    @property
    def empty(self) -> bool:
        if self.min is None or self.max is None:
            return False
        return self.min > self.max or (self.min == self.max and (self.min_open or self.max_open))

    def __contains__(self, delay: Fraction | int) -> bool:
        above = self.min is None or delay > self.min or (delay == self.min and not self.min_open)
        below = self.max is None or delay < self.max or (delay == self.max and not self.max_open)
        return above and below

    def __neg__(self) -> "Interval":
        """The interval of the negated delays, which is the same constraint with its events swapped."""
        low = None if self.max is None else -self.max
        high = None if self.min is None else -self.min
        return Interval(low, high, self.max_open, self.min_open)

    def restated(self, change: Callable[[Fraction], Fraction]) -> "Interval":
        """The interval with `change` applied to each end, for instance to convert its unit."""
        low, high = (None if end is None else change(end) for end in (self.min, self.max))
        return Interval(low, high, self.min_open, self.max_open)

    def scaled(self, factor: Fraction) -> "Interval":
        return self.restated(lambda end: end * factor)

    def __and__(self, other: "Interval") -> "Interval":
        low = self if (-self)._ends_no_later(-other) else other
        high = self if self._ends_no_later(other) else other
        return Interval(low.min, high.max, low.min_open, high.max_open)

    def __le__(self, other: "Interval") -> bool:
        """Whether every delay in this interval is in `other`."""
        return self.empty or self & other == self

    def _ends_no_later(self, other: "Interval") -> bool:
        if self.max is None or other.max is None:
            return other.max is None
        return (self.max, not self.max_open) <= (other.max, not other.max_open)

    def text(self, timed: bool) -> str:
        """The interval as a spec has it, such as `(0s, 1min]`."""
        low = "-inf" if self.min is None else spell_delay(self.min, timed)
        high = "inf" if self.max is None else spell_delay(self.max, timed)
        return f"{'(' if self.min_open else '['}{low}, {high}{')' if self.max_open else ']'}"

    def to_dict(self, timed: bool) -> dict[str, Any]:
        return {
            "min": None if self.min is None else plain_delay(self.min, timed),
            "max": None if self.max is None else plain_delay(self.max, timed),
            "min_open": self.min_open,
            "max_open": self.max_open,
        }


LATER = Interval(Fraction(0), None, min_open=True)
"""What a bare `a -> b` means."""
