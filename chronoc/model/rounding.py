"""Rounding delays to numbers that people would write: 90s rather than 88.713s."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import ceil, floor, log10
from typing import NamedTuple, Protocol

from chronoc.model.chronicle import Chronicle
from chronoc.model.delays import Delay
from chronoc.model.interval import Interval

ROUNDING = 50
"""Rounding moves a bound by at most the width of its interval divided by this."""
WHOLE_UNITS = 15
"""An interval at least this many seconds, minutes, hours or days wide is rounded to whole ones."""

_DAY = 86_400


class TickSize(Protocol):
    """The part of a log's `Clock` that rounding needs. A tick is 10**-`places`, in seconds if `timed`."""

    @property
    def places(self) -> int: ...

    @property
    def timed(self) -> bool: ...


class _Nanoticks(NamedTuple):
    """A tick size for delays that belong to no log."""

    timed: bool
    places: int = 9


class RoundDelays(NamedTuple):
    """Which delays count as round.

    A plain number, or a fraction of a second, is round if it is one of `digits` times a power of ten.
    A longer duration is round if it is one of `seconds`, or, with `days`, a round number of days.
    """

    digits: tuple[int, ...]
    seconds: tuple[int, ...]
    days: bool = True


BOUND_UNITS = RoundDelays((1, 2, 5), (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200))
AXIS_STEPS = BOUND_UNITS._replace(seconds=(*BOUND_UNITS.seconds, 15, 900, 10_800))
MAGNITUDES = RoundDelays((1,), (1, 10, 60, 600, 3600), days=False)


@cache
def _round_ticks(delays: RoundDelays, places: int, timed: bool, length: int) -> list[int]:
    """The round numbers of ticks in ascending order, up to and past those of `length` digits."""
    numbers = [digit * 10**power for power in range(length + 1) for digit in delays.digits]
    if not timed:
        return numbers
    second = 10**places
    seconds = [*delays.seconds, *(days * _DAY for days in numbers if delays.days)]
    return [ticks for ticks in numbers if ticks < second] + sorted(whole * second for whole in seconds)


def round_down(ticks: int, clock: TickSize, delays: RoundDelays) -> int:
    """The greatest round number of ticks that is at most `ticks`, or 0 if there is none."""
    choices = _round_ticks(delays, clock.places, clock.timed, len(str(ticks)))
    place = bisect_right(choices, ticks)
    return choices[place - 1] if place else 0


def round_step(least: Fraction, timed: bool) -> Fraction:
    """The smallest round step for an axis that is at least `least`.

    >>> [str(round_step(Fraction(least), timed=True)) for least in ("0.03", "16", "4000", "90000")]
    ['1/20', '30', '7200', '172800']
    """
    places = max(0, -floor(log10(least)))
    ticks = ceil(least * 10**places)
    choices = _round_ticks(AXIS_STEPS, places, timed, len(str(ticks)))
    return Fraction(choices[bisect_left(choices, ticks)], 10**places)


def round_unit(most: int, clock: TickSize) -> int:
    """The greatest round number of ticks that is at most `most`, or one tick.

    >>> from chronoc.logs.clock import Clock
    >>> round_unit(730, Clock()), round_unit(730_000, Clock(places=3, timed=True))
    (500, 600000)
    """
    return max(round_down(most, clock, BOUND_UNITS), 1)


def unit_for(width: int, clock: TickSize) -> int:
    """The number of ticks to which the bounds of an interval of this width are rounded.

    >>> from chronoc.logs.clock import Clock
    >>> [unit_for(seconds * 1000, Clock(places=3, timed=True)) / 1000 for seconds in (3, 16, 30 * 86_400)]
    [0.05, 1.0, 86400.0]
    """
    calendar = [seconds * int(10**clock.places) for seconds in (1, 60, 3600, _DAY) if clock.timed]
    return max([round_unit(width // ROUNDING, clock), *(u for u in calendar if width >= WHOLE_UNITS * u)])


def rounded_outwards(chronicle: Chronicle, draft: Chronicle) -> Chronicle:
    """The chronicle with each constraint widened to round bounds, but not beyond the bounds of `draft`.

    An order that the bounds impose is kept: a positive bound is never rounded to include 0.
    """
    clock = _Nanoticks(chronicle.timed)
    scale = Fraction(10**clock.places)

    def rounded(interval: Interval) -> Interval:
        if interval.min is None or interval.max is None:
            return interval
        unit = unit_for(int((interval.max - interval.min) * scale), clock) / scale
        low, high = floor(interval.min / unit) * unit, ceil(interval.max / unit) * unit
        low_open = interval.min_open if low == interval.min else low == 0
        high_open = interval.max_open if high == interval.max else high == 0
        return Interval(low, high, low_open, high_open)

    def allowed(start: str, end: str) -> Interval:
        return draft.network.bound(draft.positions[start], draft.positions[end])

    constraints = [
        replace(c, interval=rounded(c.interval) & allowed(c.start, c.end)) for c in chronicle.constraints
    ]
    result = replace(chronicle, constraints=tuple(constraints))
    # The widened bounds together may allow what the draft rules out. Then the draft's own bound is kept too.
    places = result.positions
    broken = [
        c for c in draft.constraints if not result.network.bound(places[c.start], places[c.end]) <= c.interval
    ]
    result = replace(result, constraints=(*constraints, *broken))
    limited = replace(result, within=draft.within)
    return result if limited.bounds() == result.bounds() else limited


def approximate(delay: Delay, bounds: Interval) -> Delay:
    """A delay to show beside its bounds, rounded by at most 2.5% of itself and 5% of their width.

    >>> month = Interval(Fraction(0), Fraction(30 * 86_400))
    >>> str(approximate(Delay(Fraction("11525.123"), timed=True), month))
    '3h 10min'
    """
    clock, most = _Nanoticks(delay.timed), abs(delay.value) / 20
    if bounds.min is not None and bounds.max is not None:
        most = min(most, (bounds.max - bounds.min) / 10)
    unit = Fraction(round_unit(int(most * 10**clock.places), clock), 10**clock.places)
    nearest = round(delay.value / unit) * unit
    return delay._replace(value=nearest) if nearest in bounds else delay


def round_number(ticks: int, clock: TickSize) -> int:
    """`ticks` rounded up, by at most a quarter."""
    unit = round_unit(ticks // 4, clock)
    return -(-ticks // unit) * unit


def roundest_between(low: Fraction, high: Fraction, wanted: int = 1) -> list[Fraction]:
    """`wanted` ascending numbers strictly between the two: central multiples of the largest power of ten.

    >>> ranges = [("68.2", "73.9", 1), ("0.1", "0.31", 1), (0, 1, 3)]
    >>> [[float(n) for n in roundest_between(Fraction(a), Fraction(b), wanted)] for a, b, wanted in ranges]
    [[70.0], [0.2], [0.4, 0.5, 0.6]]
    """
    step = Fraction(10 ** len(str(ceil(max(abs(low), abs(high))))))
    while (spare := ceil(high / step) - low // step - 1 - wanted) < 0:
        step /= 10
    return [(low // step + 1 + spare // 2 + place) * step for place in range(wanted)]


def round_between(least: int, most: int, clock: TickSize) -> int:
    """A round number of ticks near the middle of a range.

    >>> from chronoc.logs.clock import Clock
    >>> round_between(23, 38, Clock()), round_between(2_000_000, 4_700_000, Clock(places=3, timed=True))
    (30, 3600000)
    """
    unit = round_unit((most - least) * 2 // 5, clock)
    return ((least + most) // 2 + unit // 2) // unit * unit
