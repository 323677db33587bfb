"""Delays that people would write: 90s, not 88.713s."""

from chronoc.logs.clock import Clock

ROUNDING = 50
"""A bound moves by at most one part in so many of its interval, to be a round number."""
WHOLE_MINUTES = 900
"""An interval of so many seconds has bounds in whole minutes all the same, since nobody reads 4110s."""
_LONG_UNITS = [5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200]
"""Round numbers of seconds, from 5s to 12h."""
_DAY = 86_400


def round_unit(most: int, clock: Clock) -> int:
    """The greatest round number of ticks that is at most `most`, or one tick.

    >>> round_unit(730, Clock()), round_unit(730_000, Clock(places=3, timed=True))
    (500, 600000)
    """
    second: int = 10**clock.places
    if clock.timed and most >= _DAY * second:
        return round_unit(most // (_DAY * second), Clock()) * _DAY * second
    if clock.timed and most >= _LONG_UNITS[0] * second:
        return int(max(seconds * second for seconds in _LONG_UNITS if seconds * second <= most))
    power: int = 10 ** (len(str(max(most, 1))) - 1)
    return max((digit * power for digit in (1, 2, 5) if digit * power <= most), default=1)


def unit_for(width: int, clock: Clock) -> int:
    """The ticks to which the bounds of an interval that wide are rounded."""
    unit, second = round_unit(width // ROUNDING, clock), int(10**clock.places)
    return max(unit, 60 * second) if clock.timed and width >= WHOLE_MINUTES * second else unit


def round_number(ticks: int, clock: Clock) -> int:
    """A round number of ticks, from `ticks` to a quarter more."""
    unit = round_unit(ticks // 4, clock)
    return -(-ticks // unit) * unit


def round_between(least: int, most: int, clock: Clock) -> int:
    """The roundest number of ticks near the middle of a range.

    >>> round_between(23, 38, Clock()), round_between(2_000_000, 4_700_000, Clock(places=3, timed=True))
    (30, 3600000)
    """
    unit = round_unit((most - least) * 2 // 5, clock)
    return ((least + most) // 2 + unit // 2) // unit * unit
