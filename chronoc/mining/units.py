"""The analyst's delays, restated so that those found in a log can be added to them."""

from dataclasses import replace
from fractions import Fraction

from chronoc.logs.clock import Clock
from chronoc.model import Chronicle

_SPARE_PLACES = 6


def decimal_delay(clock: Clock, ticks: Fraction) -> Fraction:
    """As `clock.delay`, but one that no spec could hold is rounded, far more finely than the log's dates.

    >>> decimal_delay(Clock(), Fraction(1, 6)), decimal_delay(Clock(), Fraction(1, 8))
    (Fraction(166667, 1000000), Fraction(1, 8))
    """
    delay = clock.delay(ticks)
    is_decimal = 10 ** delay.denominator.bit_length() % delay.denominator == 0
    return delay if is_decimal else round(delay, clock.places + _SPARE_PLACES)


def in_unit_of(clock: Clock, chronicle: Chronicle) -> Chronicle:
    """The same chronicle with delays as `clock.delay` gives them: in a numeric log, as numbers."""
    scale = clock.ticks_per_unit(chronicle)
    return replace(chronicle, examples=()).restated(
        lambda delay: decimal_delay(clock, delay * scale), clock.timed
    )
