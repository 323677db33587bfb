"""A histogram of the delays between the two events of a constraint, and the level that chance would give."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chronoc.arrays import first_in_group
from chronoc.jit import Int32s, Int64s, lean_kernel
from chronoc.logs.clock import MAX_SPAN
from chronoc.model import Chronicle, Constraint, Interval
from chronoc.model.network import ticks_at_most
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.matches import Matches

BARS_INSIDE = 12
"""About how many bars lie between the bounds. As many lie on each side."""
CHANCE_SPAN = 10
"""The chance level is the mean density of pairs over this many times the histogram's range."""
MOST_START_ROWS = 30_000
"""If the first event has more rows than this, a seeded sample is counted and the counts are scaled up."""
_FEW_DATES = 8
"""Up to this many dates may share a coarse step by coincidence, so none is inferred from them."""


class DelayCounts(NamedTuple):
    """Pairs of rows that share a sequence and `same` key, counted by their delay in the chronicle's unit.

    Bar n runs from `edges[n]` to `edges[n + 1]`. It holds `pairs[n]` pairs, of which `matched[n]` are in a
    match; `chance` is the number expected in any bar. The `bounds` (`None` for an open end) hold `inside`
    pairs, against `inside_by_chance` expected. If `sampled`, the numbers of pairs are estimates.
    """

    edges: list[float]
    pairs: list[int]
    matched: list[int]
    chance: float
    bounds: tuple[float | None, float | None]
    inside: int
    inside_by_chance: float
    sampled: bool


def count_delays(constraint: Constraint, matches: Matches, domains: Domains) -> DelayCounts:
    chronicle = matches.chronicle
    start, end = chronicle.positions[constraint.start], chronicle.positions[constraint.end]
    per_unit = domains.log.clock.ticks_per_unit(chronicle)
    starts, ends, weight = _rows(chronicle, start, end, domains)
    step = _common_step(starts, ends)
    matched = (matches.dates[end] - matches.dates[start]) // step
    low, high = _in_steps(constraint.interval, per_unit / step)
    first, last = _central_range(low, high, matched, _mean_gap(ends) // step)
    edges = _bar_edges(first, last)

    span, middle = edges[-1] - edges[0], (edges[0] + edges[-1]) // 2
    wide = [middle - span * CHANCE_SPAN // 2, middle + span * CHANCE_SPAN // 2]
    inside = [edges[0] if low is None else first, edges[-1] if high is None else last + 1]
    limits = sorted({*edges, *wide, *inside})
    counts = _pairs_below(starts, ends, [limit * step for limit in limits]) * weight
    below = dict(zip(limits, counts.tolist(), strict=True))
    density = (below[wide[1]] - below[wide[0]]) / (wide[1] - wide[0])
    in_matches = np.diff(np.searchsorted(np.sort(matched), _as_ticks(edges)))

    def in_units(edge: int) -> float:
        """An edge lies halfway between two steps, so that a bar is centred on the delays that it holds."""
        return float((edge - Fraction(1, 2)) * step / per_unit)

    return DelayCounts(
        [in_units(edge) for edge in edges],
        np.maximum(np.diff([below[edge] for edge in edges]).round().astype(int), in_matches).tolist(),
        in_matches.tolist(),
        density * (edges[1] - edges[0]),
        (None if low is None else in_units(low), None if high is None else in_units(high + 1)),
        round(below[inside[1]] - below[inside[0]]) if low is None or high is None or low <= high else 0,
        density * (inside[1] - inside[0]),
        weight > 1,
    )


def _rows(chronicle: Chronicle, start: int, end: int, domains: Domains) -> tuple[Rows, Rows, float]:
    """The rows of two events, grouped by sequence and key, and the weight of each sampled first row."""
    starts, ends = (domains.rows(chronicle.events[event].selector) for event in (start, end))
    weight = max(1, starts.size / MOST_START_ROWS)
    if weight > 1:
        starts = starts.at(
            np.sort(np.random.default_rng(0).choice(starts.size, MOST_START_ROWS, replace=False))
        )
    if chronicle.same:
        keys = key_codes(domains.log, [(starts, chronicle.same), (ends, chronicle.same)])
        starts, ends = regrouped(starts, keys[0]), regrouped(ends, keys[1])
    return starts, ends, weight


def _common_step(starts: Rows, ends: Rows) -> int:
    """The greatest common divisor of the delays. Bars are multiples of it, or some would be left empty."""
    dates = np.concatenate([starts.dates, ends.dates])
    if len(dates) <= _FEW_DATES or np.gcd.reduce(dates[:1000] - dates[:1]) == 1:
        return 1
    return int(np.gcd.reduce(dates - dates[:1])) or 1


def _in_steps(interval: Interval, steps_per_unit: Fraction) -> tuple[int | None, int | None]:
    """The least and the greatest delay that `interval` allows."""
    low = None if interval.min is None else -ticks_at_most(-interval.min * steps_per_unit, interval.min_open)
    return low, None if interval.max is None else ticks_at_most(
        interval.max * steps_per_unit, interval.max_open
    )


def _mean_gap(rows: Rows) -> int:
    return int(np.ptp(rows.dates)) // rows.size if rows.size else 0


def _central_range(low: int | None, high: int | None, matched: Int64s, gap: int) -> tuple[int, int]:
    """The range to centre on: the bounds, with an open end replaced by a quantile of the matches' delays."""
    if low is not None and high is not None:
        return low, max(low, high)
    if len(matched):
        least, most = map(int, np.quantile(matched, [0.1, 0.9]))
    else:
        least, most = (high or 0) - gap, (low or 0) + gap
    return least if low is None else low, most if high is None else high


def _bar_edges(first: int, last: int) -> list[int]:
    """Equal bars that divide the range from `first` to `last` as exactly as possible, and flank it."""
    delays = last + 1 - first
    widths = (-(-delays // bars) for bars in range(BARS_INSIDE - 3, BARS_INSIDE + 5))
    width = min(
        widths, key=lambda width: (round(-delays % width / delays, 2), abs(delays / width - BARS_INSIDE))
    )
    width = max(width, abs(first) // 10**6)  # The edges must stay distinct as floats.
    inside = -(-delays // width)
    beside = max(inside, BARS_INSIDE // 2)
    return [first + bar * width for bar in range(-beside, inside + beside + 1)]


def _as_ticks(limits: Sequence[int]) -> Int64s:
    return np.array([max(-MAX_SPAN - 1, min(limit, MAX_SPAN + 1)) for limit in limits], np.int64)


def _pairs_below(starts: Rows, ends: Rows, limits: Sequence[int]) -> Int64s:
    """For each of the ascending `limits`, count pairs of distinct rows with `limits[0] <= delay < limit`."""
    ticks, counts = _as_ticks(limits), np.zeros(len(limits), np.int64)
    _count_pairs(starts.groups, starts.dates, ends.groups, ends.dates, ticks, counts)
    with_itself = np.isin(starts.positions, ends.positions, kind="table").sum()
    counts -= with_itself * ((ticks > 0) & (ticks[0] <= 0))
    return counts


@lean_kernel
def _count_pairs(
    start_groups: Int32s, start_dates: Int64s, groups: Int32s, dates: Int64s, limits: Int64s, counts: Int64s
) -> None:
    for row in range(len(start_dates)):
        group, date = start_groups[row], start_dates[row]
        first = cursor = first_in_group(groups, dates, 0, len(dates), group, date + limits[0])
        last = first_in_group(groups, dates, first, len(dates), group, date + limits[-1])
        for n in range(len(limits)):
            cursor = first_in_group(groups, dates, cursor, last, group, date + limits[n])
            counts[n] += cursor - first
