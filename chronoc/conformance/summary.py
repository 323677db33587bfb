"""Figures that sum up a rule: its typical delays, their histogram, and its rate over time."""

from bisect import bisect_right
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.conformance.rule import Conformance, Tally
from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.model import Interval
from chronoc.model.delays import SECONDS_IN, format_number
from chronoc.model.rounding import round_step
from chronoc.recognition.triggers import MET, OUTCOMES

_MOST_PERIODS = 36
_CALENDAR = [
    ("1s", "second", 1, "%H:%M:%S"),
    ("1m", "minute", 60, "%H:%M"),
    ("10m", "ten minutes", 600, "%H:%M"),
    ("1h", "hour", 3_600, "%m-%d %H:%M"),
    ("6h", "six hours", 21_600, "%m-%d %H:%M"),
    ("1d", "day", 86_400, "%Y-%m-%d"),
    ("1w", "week", 7 * 86_400, "%Y-%m-%d"),
    ("1mo", "month", 31 * 86_400, "%Y-%m"),
    ("1q", "quarter", 92 * 86_400, "%Y-%m"),
    ("1y", "year", 366 * 86_400, "%Y"),
]
"""Periods for a trend: the name in Polars and in English, the length in seconds, and the format."""
_ROUND_DURATIONS = [
    number * SECONDS_IN[unit]
    for unit, numbers in {
        **dict.fromkeys(("ns", "us", "ms"), (1, 2, 5, 10, 20, 50, 100, 200, 500)),
        **dict.fromkeys(("s", "min"), (1, 2, 5, 10, 15, 30)),
        "h": (1, 2, 3, 6, 12),
        "d": (1, 2, 4, 7, 14, 30, 60, 90, 180, 365, 730, 1_825, 3_650),
    }.items()
    for number in numbers
]
_MOST_BINS = 16


class DelaySummary(NamedTuple):
    """One delay over all the `triggers` that have it, on time or not. The percentiles are in ticks."""

    name: str
    triggers: int
    median: Fraction
    p90: int


def delay_summaries(rule: Conformance) -> list[DelaySummary]:
    """The 90th percentile is the least delay that nine triggers in ten do not exceed."""
    found = []
    for name, column in rule.delays.items():
        if size := len(delays := column.drop_nulls().to_numpy()):
            ranks = [(size - 1) // 2, size // 2, ceil(Fraction(9 * size, 10)) - 1]
            lower, upper, p90 = np.partition(delays, ranks)[ranks].tolist()
            found.append(DelaySummary(name, size, Fraction(lower + upper, 2), p90))
    return found


def allowed_delays(rule: Conformance, name: str) -> Interval:
    """What the chronicle's lines allow for one of `rule.delays`, in the chronicle's unit."""
    chronicle = rule.chronicle
    allowed = (chronicle.within or Interval()) if name == "span" else Interval()
    for bound in chronicle.constraints:
        if name == f"{bound.start} -> {bound.end}":
            allowed &= bound.interval
    return allowed


class Trend(NamedTuple):
    """The tally of each period, from the first trigger to the last. `unit` names a period's length."""

    unit: str
    periods: list[tuple[str, Tally]]


def trend_of(rule: Conformance) -> Trend:
    clock, dates = rule.log.clock, rule.dates
    if not len(dates):
        return Trend("", [])
    first, last = int(dates.min()), int(dates.max())
    # Periods with only a few triggers would show noise, not a trend.
    length = clock.delay(last - first) / min(max(len(dates) // 10, 6), _MOST_PERIODS)
    if clock.timed:
        every, unit, _, format = next((one for one in _CALENDAR if one[2] >= length), _CALENDAR[-1])
        local = clock.dates(dates).dt.replace_time_zone(None)
        ends = pl.Series([local.min(), local.max()], dtype=local.dtype).dt.truncate(every)
        starts = pl.datetime_range(ends[0], ends[1], every, eager=True).cast(local.dtype)
        periods = starts.search_sorted(local, "right").to_numpy().astype(np.int64) - 1
        labels = starts.dt.to_string(format).to_list()
    else:
        step = ceil(round_step(max(length, clock.tick), timed=False) / clock.tick)
        unit, periods = format_number(clock.delay(step)), dates // step - first // step
        labels = [format_number(clock.delay(n * step)) for n in range(first // step, last // step + 1)]
    counts = np.bincount(periods * len(OUTCOMES) + rule.outcomes, minlength=len(labels) * len(OUTCOMES))
    tallies = (Tally(*row) for row in counts.reshape(-1, len(OUTCOMES)).tolist())
    return Trend(unit, list(zip(labels, tallies, strict=True)))


class DelayBin(NamedTuple):
    """The triggers whose delay is from `low` to `high`, in the clock's unit. `allowed` is by that line."""

    low: Fraction
    high: Fraction
    allowed: bool
    met: int
    violated: int


class DelayHistogram(NamedTuple):
    """Every trigger that has the delay is in a bin, and no bin straddles a bound."""

    name: str
    bins: list[DelayBin]
    logarithmic: bool


def histogram_of(rule: Conformance, name: str) -> DelayHistogram | None:
    """Bins have one width, unless a few long delays would then squeeze the rest into the first of them."""
    clock, column = rule.log.clock, rule.delays[name]
    delays, met = column.drop_nulls().to_numpy(), rule.outcomes[column.is_not_null().to_numpy()] == MET
    if not len(delays):
        return None
    allowed = allowed_delays(rule, name).scaled(clock.ticks_per_unit(rule.chronicle))
    low, high = Fraction(int(delays.min())), Fraction(int(delays.max()))
    bounds = {end for end in (allowed.min, allowed.max) if end is not None and low <= end <= high}
    typical = [float(np.median(abs(delays))), *(float(abs(end)) for end in bounds if end)]
    logarithmic = high - low > 8 * max(min(typical), 1)
    if logarithmic:
        edges = _growing_edges(delays, clock)
    else:
        step = round_step(max(clock.delay(high - low) / _MOST_BINS, clock.tick), clock.timed) / clock.tick
        edges = {n * step for n in range(floor(low / step), ceil(high / step) + 1)}
    ordered = sorted(edges | bounds)
    # A delay on an edge goes to the bin that ends there, except where a bound puts it on the other side.
    goes_up = [
        (edge == allowed.min and not allowed.min_open) or (edge == allowed.max and allowed.max_open)
        for edge in ordered
    ]
    if allowed.min == allowed.max and allowed.min in bounds:  # an exact delay has a bin of its own
        place = bisect_right(ordered, allowed.min)
        ordered.insert(place, allowed.min)
        goes_up.insert(place, False)
    firsts = [ceil(edge) if up else floor(edge) + 1 for edge, up in zip(ordered, goes_up, strict=True)]
    places = np.searchsorted(
        np.array(firsts, dtype=object).clip(-(2**62), 2**62).astype(np.int64), delays, "right"
    )
    counts = np.bincount(2 * places + ~met, minlength=2 * len(ordered) + 2).reshape(-1, 2).tolist()
    ends = [ordered[0], *ordered, ordered[-1]]
    bins = [
        DelayBin(clock.delay(ends[n]), clock.delay(ends[n + 1]), inside in allowed, *counts[n])
        for n, inside in enumerate([firsts[0] - 1, *firsts])
    ]
    return DelayHistogram(name, bins[places.min() : places.max() + 1], bool(logarithmic))


def _growing_edges(delays: Int64s, clock: Clock) -> set[Fraction]:
    """Round edges in ticks that grow away from zero, on each side that has a delay."""
    steps = [Fraction(number * 10**power) for power in range(19) for number in (1, 2, 5)]
    if clock.timed:
        steps = [step / clock.tick for step in _ROUND_DURATIONS if step >= clock.tick]
    edges = {Fraction(0)}
    for sign in (1, -1):
        if len(sizes := sign * delays[sign * delays > 0]):
            first = max(bisect_right(steps, np.quantile(sizes, 0.05)) - 1, 0)
            own = steps[first : bisect_right(steps, int(sizes.max()) - 1)]
            end = next((step for step in steps if step >= sizes.max()), Fraction(int(sizes.max())))
            most = max(_MOST_BINS * len(sizes) // len(delays), 3)
            edges |= {sign * step for step in [*own[:: ceil(len(own) / most) or 1], end]}
    return edges
