"""How the delays of a constraint are spread in a log, against what chance would give."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from chronoc.jit import Int32s, Int64s, kernel_step, lean_kernel
from chronoc.logs.clock import MAX_SPAN
from chronoc.model import Chronicle, Constraint, Interval
from chronoc.model.network import ticks_at_most
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.matches import Matches
from chronoc.views.pictures.axis import in_seconds
from chronoc.views.pictures.graphs import event_title
from chronoc.views.pictures.shapes import Histogram

BARS_INSIDE = 12
"""About how many bars lie between the bounds. As many lie on each side."""
CHANCE_SPAN = 10
"""Chance spreads the pairs evenly over this many times the plotted range."""
MOST_HEADS = 30_000
"""Of more rows of the first event, a seeded sample is taken and the counts are scaled."""
_FEW_DATES = 8
"""So few dates may be multiples of a coarse step by luck."""


def histogram_of(constraint: Constraint, matches: Matches, domains: Domains) -> Histogram:
    chronicle = matches.chronicle
    start, end = chronicle.positions[constraint.start], chronicle.positions[constraint.end]
    per_unit = domains.log.clock.ticks_per_unit(chronicle)
    heads, tails, weight = _rows(chronicle, start, end, domains)
    grain = _grain(heads, tails)
    matched = (matches.dates[end] - matches.dates[start]) // grain
    low, high = _in_grains(constraint.interval, per_unit / grain)
    first, last = _closed(low, high, matched, _mean_gap(tails) // grain)
    edges = _bar_edges(first, last)

    span, middle = edges[-1] - edges[0], (edges[0] + edges[-1]) // 2
    wide = [middle - span * CHANCE_SPAN // 2, middle + span * CHANCE_SPAN // 2]
    inside = [edges[0] if low is None else first, edges[-1] if high is None else last + 1]
    limits = sorted({*edges, *wide, *inside})
    counts = _pairs_below(heads, tails, [limit * grain for limit in limits]) * weight
    below = dict(zip(limits, counts.tolist(), strict=True))
    density = (below[wide[1]] - below[wide[0]]) / (wide[1] - wide[0])
    in_matches = np.diff(np.searchsorted(np.sort(matched), _as_ticks(edges)))

    def placed(edge: int) -> float:
        """Halfway between two grains, so that a bar is centred on the delays that it holds."""
        return float((edge - Fraction(1, 2)) * grain / per_unit)

    return Histogram(
        f"{event_title(chronicle, constraint.start)} → {event_title(chronicle, constraint.end)}",
        constraint.interval.text(chronicle.timed),
        in_seconds(chronicle, domains.log.clock),
        [placed(edge) for edge in edges],
        np.maximum(np.diff([below[edge] for edge in edges]).round().astype(int), in_matches).tolist(),
        in_matches.tolist(),
        density * (edges[1] - edges[0]),
        (None if low is None else placed(low), None if high is None else placed(high + 1)),
        round(below[inside[1]] - below[inside[0]]) if low is None or high is None or low <= high else 0,
        density * (inside[1] - inside[0]),
        weight > 1,
    )


def _rows(chronicle: Chronicle, start: int, end: int, domains: Domains) -> tuple[Rows, Rows, float]:
    """The rows of two events, grouped by sequence and key, and how many of the first each stands for."""
    heads, tails = (domains.rows(chronicle.events[event].selector) for event in (start, end))
    weight = max(1, heads.size / MOST_HEADS)
    if weight > 1:
        heads = heads.at(np.sort(np.random.default_rng(0).choice(heads.size, MOST_HEADS, replace=False)))
    if chronicle.same:
        keys = key_codes(domains.log, [(heads, chronicle.same), (tails, chronicle.same)])
        heads, tails = regrouped(heads, keys[0]), regrouped(tails, keys[1])
    return heads, tails, weight


def _grain(heads: Rows, tails: Rows) -> int:
    """The ticks of which every delay is a multiple. Bars of any other width would look like a comb."""
    dates = np.concatenate([heads.dates, tails.dates])
    if len(dates) <= _FEW_DATES or np.gcd.reduce(dates[:1000] - dates[:1]) == 1:
        return 1
    return int(np.gcd.reduce(dates - dates[:1])) or 1


def _in_grains(interval: Interval, grains_per_unit: Fraction) -> tuple[int | None, int | None]:
    """The least and the greatest delay that `interval` allows."""
    low = None if interval.min is None else -ticks_at_most(-interval.min * grains_per_unit, interval.min_open)
    return low, None if interval.max is None else ticks_at_most(
        interval.max * grains_per_unit, interval.max_open
    )


def _mean_gap(rows: Rows) -> int:
    return int(np.ptp(rows.dates)) // rows.size if rows.size else 0


def _closed(low: int | None, high: int | None, matched: Int64s, gap: int) -> tuple[int, int]:
    """The delays to centre the plot on: the bounds, an open end being where most of the matches stop."""
    if low is not None and high is not None:
        return low, max(low, high)
    if len(matched):
        least, most = map(int, np.quantile(matched, [0.1, 0.9]))
    else:
        least, most = (high or 0) - gap, (low or 0) + gap
    return least if low is None else low, most if high is None else high


def _bar_edges(first: int, last: int) -> list[int]:
    """Even bars around the delays from `first` to `last`, which they divide as exactly as they can."""
    delays = last + 1 - first
    widths = (-(-delays // bars) for bars in range(BARS_INSIDE - 3, BARS_INSIDE + 5))
    width = min(
        widths, key=lambda width: (round(-delays % width / delays, 2), abs(delays / width - BARS_INSIDE))
    )
    width = max(width, abs(first) // 10**6)  # floats have to tell the edges apart
    inside = -(-delays // width)
    beside = max(inside, BARS_INSIDE // 2)
    return [first + bar * width for bar in range(-beside, inside + beside + 1)]


def _as_ticks(limits: Sequence[int]) -> Int64s:
    return np.array([max(-MAX_SPAN - 1, min(limit, MAX_SPAN + 1)) for limit in limits], np.int64)


def _pairs_below(heads: Rows, tails: Rows, limits: Sequence[int]) -> Int64s:
    """For ascending `limits`, the pairs of two rows whose delay is from the first limit to below each."""
    ticks, counts = _as_ticks(limits), np.zeros(len(limits), np.int64)
    _count_pairs(heads.groups, heads.dates, tails.groups, tails.dates, ticks, counts)
    with_itself = np.isin(heads.positions, tails.positions, kind="table").sum()
    counts -= with_itself * ((ticks > 0) & (ticks[0] <= 0))
    return counts


@lean_kernel
def _count_pairs(
    head_groups: Int32s, head_dates: Int64s, groups: Int32s, dates: Int64s, limits: Int64s, counts: Int64s
) -> None:
    for head in range(len(head_dates)):
        group, date = head_groups[head], head_dates[head]
        first = cursor = _first_from(groups, dates, group, date + limits[0], 0, len(dates))
        last = _first_from(groups, dates, group, date + limits[-1], first, len(dates))
        for n in range(len(limits)):
            cursor = _first_from(groups, dates, group, date + limits[n], cursor, last)
            counts[n] += cursor - first


@kernel_step
def _first_from(groups: Int32s, dates: Int64s, group: int, date: int, begin: int, end: int) -> int:
    """The first row that is not before this date of this group."""
    while begin < end:
        middle = (begin + end) // 2
        if groups[middle] < group or (groups[middle] == group and dates[middle] < date):
            begin = middle + 1
        else:
            end = middle
    return begin
