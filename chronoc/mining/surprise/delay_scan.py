"""The kernels of the search: gather the rows around anchors, and find the delays that beat chance.

An *anchor* is a row from which delays are measured, and counts as one trial. An interval of delays *hits* if
it holds a row of the kind sought. Chance is the share of the anchor's own neighbourhood in which an interval
of that width would hit. So a storm, a busy device or a busy hour raises chance as much as hits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import first_in_group
from chronoc.jit import Flags, Floats, Int32s, Int64s, inlined_step, kernel_step, lean_kernel

BINS = 256
"""The scan divides the searched delays into this many bins. `links.refined` then makes the bounds exact."""
WIDTHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])
"""The widths that are tried, in bins. Every other width is within 25% of one of them."""
CONTRAST = 2
"""The least ratio of the rate of rows inside a link to the rate by chance. At 2, half its matches are
real."""
PERIODIC_CONTRAST = 5
"""The contrast that a wide link needs. Working hours alone (40 in 168) give any two types a contrast of
4.2."""
MOST_CHANCE = 0.75
"""An interval is not a link if chance hits it in more than this share of the trials."""
MERGED_SHARE = 0.25
"""Rows that are this share of their neighbourhood apart count as separate chances of a hit, however wide
the interval. This matters where the end of a sequence cuts the neighbourhood short."""
NO_GAP = 2**62
_SCALES = len(WIDTHS)
_SCALE_OVER = np.searchsorted(WIDTHS, np.arange(BINS + 1), "right")
"""For a distance in bins, the first of the widths that is greater."""
_NUMBERS = np.arange(1, BINS + 1)[:, None]
_PLACES = np.log(_NUMBERS / np.minimum(WIDTHS, _NUMBERS))
_FIRST, _LAST, _CHANCE, _ALL = 0, 1, 2, _SCALES
_TINY = 1e-12
_HIT_WORTH = np.log(2 * BINS)
"""About the evidence that a hit in one bin gives."""
_FEW_ROWS = 4 * BINS
"""Up to this many rows of a kind, an upper bound on the evidence is much cheaper than the full scan."""


class Anchors(NamedTuple):
    """Weighted trials. Each one's neighbourhood is the delays from `low` to `high`, without its `own` row."""

    groups: Int32s
    dates: Int64s
    weights: Floats
    low: Int64s
    high: Int64s
    own: Int32s

    def at(self, chosen: Flags | Int64s) -> "Anchors":
        places = chosen.nonzero()[0] if chosen.dtype == np.bool_ else chosen
        return Anchors._make([column.take(places) for column in self])


class SoughtRows(NamedTuple):
    """Rows sorted by group and date. Each has one of `kind_count` kinds, or -1 if it is to be skipped."""

    groups: Int32s
    dates: Int64s
    rows: Int32s
    kinds: Int32s
    kind_count: int


class Neighbours(NamedTuple):
    """The rows around the anchors, sorted by kind, anchor and delay. Kind k is `starts[k]:starts[k + 1]`.

    `gaps` holds each row's delay from the previous row of the same kind and anchor, or `NO_GAP`.
    """

    starts: Int64s
    anchors: Int32s
    delays: Int64s
    gaps: Int64s


class ScanQuery(NamedTuple):
    """Asks for intervals within the delays from `least` to `most` that have more evidence than `floor`.

    With `needs_contrast`, an interval must reach `CONTRAST` if it is at most `narrow` wide, and else
    `PERIODIC_CONTRAST`. A kind is skipped if its rows at those delays weigh less than `least_hits`.
    """

    least: int
    most: int
    narrow: int
    needs_contrast: bool = True
    floor: float = 0.0
    least_hits: float = 0.0


class _Bins(NamedTuple):
    """Buffers for scanning one kind in `number` bins of `size` steps.

    Rows of one anchor that are closer together than an interval's width form a *run*, which gives one hit.
    For each width, `sums` holds the rows that stop being the first or the last of a run at that width, and
    the chance that is lost. `totals` are prefix sums at the current width. `merged` tallies one anchor's
    gaps, and the chance of the anchors that see all the bins. `places` has, for each width, the log of the
    number of places that an interval could take.
    """

    size: int
    number: int
    places: Floats
    sums: Floats
    totals: Floats
    merged: Floats


PEAK = np.dtype([("evidence", np.float64), ("low", np.int64), ("high", np.int64)], align=True)


@kernel_step
def exceeds(hits: Any, chance: Any, trials: Any, contrast: Any) -> Any:
    """Whether the rate of hits is `contrast` times that by chance, and chance is within `MOST_CHANCE`."""
    return (chance <= MOST_CHANCE * trials) & (
        1.0 - hits / trials <= np.maximum(1.0 - chance / trials, 0.0) ** contrast
    )


@kernel_step
def surprise(hits: Any, chance: Any, trials: Any) -> Any:
    """Minus the log of the Chernoff-Hoeffding bound on getting `hits`, where the mean `chance` is lower."""
    misses = np.maximum(trials - hits, _TINY)
    return hits * np.log(np.maximum(hits, _TINY) / np.maximum(chance, _TINY)) + misses * np.log(
        misses / np.maximum(trials - chance, _TINY)
    )


def locate(sought: SoughtRows, groups: Int32s, dates: Int64s) -> Int64s:
    """For each group and date, the place in `sought` of the first row that is not before it."""
    places = np.empty(len(dates), np.int64)
    _find_ranges(sought, groups, np.full(len(dates), -1, np.int32), dates, dates - 1, places, places)
    return places


def row_ranges(
    sought: SoughtRows, anchors: Anchors, low: Int64s | int, high: Int64s | int
) -> tuple[Int64s, Int64s]:
    """Where each anchor's rows at delays from `low` to `high` begin in `sought`, and where they end."""
    begins, ends = np.empty((2, len(anchors.own)), np.int64)
    _find_ranges(sought, anchors.groups, anchors.own, anchors.dates + low, anchors.dates + high, begins, ends)
    return begins, ends


def ranges_around(sought: SoughtRows, reach: int) -> tuple[Int64s, Int64s]:
    """For each of the rows, where those within `reach` of it begin, and where they end."""
    begins, ends = np.empty((2, len(sought.rows)), np.int64)
    _find_ranges(sought, sought.groups, sought.rows, sought.dates - reach, sought.dates + reach, begins, ends)
    return begins, ends


def neighbours(sought: SoughtRows, anchors: Anchors, excluded: Flags) -> Neighbours:
    """Gather the rows in each anchor's neighbourhood, except those that are `excluded`."""
    begins, ends = row_ranges(sought, anchors, anchors.low, anchors.high)
    capacity = int(np.maximum(ends - begins, 0).sum())
    starts = np.zeros(sought.kind_count + 1, np.int64)
    found = Neighbours(
        starts, np.empty(capacity, np.int32), np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    )
    _gather(sought, anchors, excluded, begins, ends, np.zeros_like(starts), found)
    return Neighbours._make([starts, *(column[: starts[-1]] for column in found[1:])])


def peaks(anchors: Anchors, around: Neighbours, query: ScanQuery) -> NDArray[Any]:
    """For each kind, the interval with the most evidence, to the nearest bin.

    Evidence is surprise, less the log of the number of places that an interval of that width could take.
    """
    best = np.zeros(len(around.starts) - 1, PEAK)
    size = (query.most - query.least) // BINS + 1
    buffers = np.empty((3, _SCALES + 1, BINS + 2)), np.zeros((3, BINS + 2)), np.zeros((3, _SCALES + 1))
    number = (query.most - query.least) // size + 1
    bins = _Bins(size, number, _PLACES[number - 1], *buffers)
    _find_peaks(anchors, around, query, bins, best)
    return best


@lean_kernel
def _find_ranges(
    sought: SoughtRows,
    groups: Int32s,
    own: Int32s,
    firsts: Int64s,
    lasts: Int64s,
    begins: Int64s,
    ends: Int64s,
) -> None:
    """Each search starts at the anchor's `own` row if all rows are sought, or else at the previous answer.

    Anchors are mostly in order, so the answer is near, and likely to be in the CPU's cache.
    """
    own_groups, dates, size, at = sought.groups, sought.dates, len(sought.rows), 0
    has_all = size > 0 and sought.rows[size - 1] == size - 1
    for anchor in range(len(groups)):
        group, step = groups[anchor], 8
        if has_all and 0 <= own[anchor] < size:
            at = own[anchor]
        while at and (own_groups[at - 1], dates[at - 1]) >= (group, firsts[anchor]):
            at, step = max(at - step, 0), 2 * step
        at = begins[anchor] = first_in_group(own_groups, dates, at, size, group, firsts[anchor])
        ends[anchor] = first_in_group(own_groups, dates, at, size, group, lasts[anchor] + 1)


@lean_kernel
def _gather(
    sought: SoughtRows,
    anchors: Anchors,
    excluded: Flags,
    begins: Int64s,
    ends: Int64s,
    cursors: Int64s,
    found: Neighbours,
) -> None:
    """A counting sort by kind: the first pass counts, the second fills.

    Indices are unsigned, which spares Numba the test for a negative one.
    """
    for filling in range(2):
        for anchor in range(len(begins)):
            own, date = anchors.own[anchor], anchors.dates[anchor]
            for signed in range(begins[anchor], ends[anchor]):
                place = np.uint64(signed)
                kind, row = sought.kinds[place], sought.rows[place]
                if kind < 0 or excluded[np.uint64(row)] or row == own:
                    continue
                entry = np.uint64(cursors[np.uint64(kind)])
                cursors[np.uint64(kind)] += 1
                if filling:
                    found.anchors[entry], found.delays[entry] = anchor, sought.dates[place] - date
        if not filling:
            for kind in range(sought.kind_count):
                found.starts[kind + 1] = found.starts[kind] + cursors[kind]
                cursors[kind] = found.starts[kind]
    for kind in range(sought.kind_count):
        previous, before = -1, 0
        for signed in range(found.starts[kind], found.starts[kind + 1]):
            entry = np.uint64(signed)
            anchor, delay = found.anchors[entry], found.delays[entry]
            found.gaps[entry] = delay - before if anchor == previous else NO_GAP
            previous, before = anchor, delay


@lean_kernel
def _find_peaks(
    anchors: Anchors, around: Neighbours, query: ScanQuery, bins: _Bins, best: NDArray[Any]
) -> None:
    first, last, chance = bins.totals[_FIRST], bins.totals[_LAST], bins.totals[_CHANCE]
    for kind in range(len(best)):
        begin, end = around.starts[kind], around.starts[kind + 1]
        if _are_too_few(end - begin, query):
            continue
        if query.least_hits and _most_hits(anchors, around, begin, end, query) < query.least_hits:
            continue
        if end - begin <= _FEW_ROWS and not _may_pass(anchors, around, begin, end, query, bins):
            continue
        trials = _fill_sums(anchors, around, begin, end, query, bins)
        for scale in range(_SCALES):
            width = min(WIDTHS[scale], bins.number)
            places, narrow = bins.places[scale], width <= query.narrow // bins.size
            _accumulate(bins, scale)
            least = max(best[kind].evidence, query.floor) + places
            for start in range(bins.number - width + 1):
                low, past = np.uint64(start), np.uint64(start + width)
                hits, expected = first[past] - last[low], chance[past] - chance[low]
                if not _may_surprise(hits, expected, trials, least):
                    continue
                if query.needs_contrast and not exceeds(hits, expected, trials, PERIODIC_CONTRAST):
                    # With less contrast it must be narrow and steep, unlike a periodic peak.
                    beside = expected
                    if start >= width:
                        beside = max(beside, first[start] - last[start - width])
                    if start + 2 * width <= bins.number:
                        beside = max(beside, first[start + 2 * width] - last[start + width])
                    if not (narrow and exceeds(hits, beside, trials, CONTRAST)):
                        continue
                if surprise(hits, expected, trials) <= least:
                    continue
                least = surprise(hits, expected, trials)
                best[kind].evidence = least - places
                best[kind].low = query.least + start * bins.size
                best[kind].high = min(query.least + (start + width) * bins.size - 1, query.most)
            if width == bins.number:
                break


@inlined_step
def _are_too_few(rows: int, query: ScanQuery) -> bool:
    return bool(rows < 2 or (rows - 1) * _HIT_WORTH < query.floor)


@kernel_step
def _most_hits(anchors: Anchors, around: Neighbours, begin: int, end: int, query: ScanQuery) -> float:
    """The weight of the anchors that have a row at any of the searched delays."""
    total, previous = 0.0, -1
    for entry in range(begin, end):
        if around.anchors[entry] != previous and query.least <= around.delays[entry] <= query.most:
            previous = around.anchors[entry]
            total += anchors.weights[previous]
    return total


@inlined_step
def _may_surprise(hits: float, chance: float, trials: float, least: float) -> bool:
    """Whether two upper bounds on the surprise, which need no logarithm, are over `least`.

    The first is Pearson's statistic. The second follows from log(x) <= (x - 1) / sqrt(x).
    """
    excess = hits - chance
    if excess * abs(excess) * trials <= least * chance * (trials - chance) or chance > MOST_CHANCE * trials:
        return False
    return bool(excess > _TINY and excess * excess * hits > least * least * chance)


@inlined_step
def _is_surprising(hits: float, chance: float, trials: float, least: float) -> bool:
    return bool(_may_surprise(hits, chance, trials, least) and surprise(hits, chance, trials) > least)


@kernel_step
def _may_pass(
    anchors: Anchors, around: Neighbours, begin: int, end: int, query: ScanQuery, bins: _Bins
) -> bool:
    """An optimistic test of the floor: every row counts as a hit, and chance as one row for each anchor."""
    inside = 0
    for entry in range(begin, end):
        inside += query.least <= around.delays[entry] <= query.most
    if _are_too_few(inside, query):
        return False
    rows, chance, trials, everywhere = bins.totals[_FIRST], bins.totals[_CHANCE], 0.0, 0.0
    for bin_ in range(BINS + 2):
        rows[bin_] = chance[bin_] = 0.0
    for entry in range(begin, end):
        anchor, delay = around.anchors[entry], around.delays[entry]
        if query.least <= delay <= query.most:
            rows[_bin_of(delay - query.least, bins.size) + 1] += anchors.weights[anchor]
        if around.gaps[entry] == NO_GAP:
            trials += anchors.weights[anchor]
            rate = _rate(anchors, anchor, bins.size)
            everywhere += _add_chance(
                chance, anchors.low[anchor], anchors.high[anchor], query, bins.size, rate
            )
    _spread(chance, query.least, query.most, query, bins.size, everywhere)
    total = level = area = 0.0
    lowest = np.inf
    for bin_ in range(bins.number + 1):
        total, area = total + rows[bin_], area + level
        rows[bin_], level, chance[bin_] = total, level + chance[bin_], area
        if bin_ < bins.number - 1:  # the last bin may be only partly searched
            lowest = min(lowest, level)
    # From wide to narrow, since no interval has more hits than the best wider one.
    most = min(total, trials)
    for scale in range(_SCALES - 1, -1, -1):
        width = min(WIDTHS[scale], bins.number)
        least = query.floor + bins.places[scale]
        fewest = max(min(lowest * width, area - chance[bins.number - width]), 0.0)
        if not _is_surprising(most, fewest, trials, least):
            continue
        most = 0.0
        for start in range(bins.number - width + 1):
            most = max(most, rows[np.uint64(start + width)] - rows[np.uint64(start)])
        most = min(most, trials)
        if not _is_surprising(most, fewest, trials, least):
            continue
        for start in range(bins.number - width + 1):
            hits = min(rows[start + width] - rows[start], trials)
            if _is_surprising(hits, chance[start + width] - chance[start], trials, least):
                return True
    return False


@kernel_step
def _fill_sums(
    anchors: Anchors, around: Neighbours, begin: int, end: int, query: ScanQuery, bins: _Bins
) -> float:
    """Fill `bins.sums` for one kind, and return the weight of its trials."""
    sums, merged, size = bins.sums, bins.merged, bins.size
    for layer in range(len(sums)):
        for scale in range(_SCALES + 1):
            for bin_ in range(BINS + 2):
                sums[layer, scale, bin_] = 0.0
    trials, entry = 0.0, begin
    while entry < end:
        anchor, opening, previous, finest = around.anchors[entry], entry, -1, _SCALES
        weight = anchors.weights[anchor]
        longest = (anchors.high[anchor] - anchors.low[anchor] + 1) * MERGED_SHARE
        while entry < end and around.anchors[entry] == anchor:
            delay, gap = around.delays[entry], around.gaps[entry]
            entry += 1
            if gap < longest and gap < BINS * size:
                scale = _SCALE_OVER[_bin_of(gap, size)]
                merged[0, scale] += 1
                merged[1, scale] += gap
                finest = min(finest, scale)
            if query.least <= delay <= query.most:
                bin_ = _bin_of(delay - query.least, size)
                sums[_FIRST, _ALL, bin_] += weight
                sums[_LAST, _ALL, bin_] += weight
                if previous >= 0:
                    sums[_FIRST, _SCALE_OVER[bin_ - previous], bin_] -= weight
                    sums[_LAST, _SCALE_OVER[bin_ - previous], previous] -= weight
                previous = bin_
        trials += weight
        rate, low, high = _rate(anchors, anchor, size), anchors.low[anchor], anchors.high[anchor]
        merged[2, _ALL] += _add_chance(sums[_CHANCE, _ALL], low, high, query, size, rate * (entry - opening))
        number = gaps = 0.0
        for scale in range(finest, _SCALES):
            number, gaps = number + merged[0, scale], gaps + merged[1, scale]
            merged[0, scale] = merged[1, scale] = 0.0
            lost = number - gaps / min(WIDTHS[scale] * size, longest)
            merged[2, scale] += _add_chance(sums[_CHANCE, scale], low, high, query, size, -lost * rate)
    for scale in range(_SCALES + 1):
        _spread(sums[_CHANCE, scale], query.least, query.most, query, size, merged[2, scale])
        merged[2, scale] = 0.0
    return trials


@inlined_step
def _bin_of(distance: int, size: int) -> Any:
    """Unsigned division, which is faster than Python's."""
    return np.int64(np.uint64(distance) // np.uint64(size))


@inlined_step
def _rate(anchors: Anchors, anchor: int, size: int) -> float:
    """The chance in each bin from one row, spread evenly over an anchor's neighbourhood."""
    return float(anchors.weights[anchor] * size / (anchors.high[anchor] - anchors.low[anchor] + 1))


@inlined_step
def _add_chance(chance: Floats, low: int, high: int, query: ScanQuery, size: int, rate: float) -> float:
    """Like `_spread`, but a rate that covers all the bins is returned, to be spread with others at once."""
    if low <= query.least and high >= query.most:
        return rate
    _spread(chance, max(low, query.least), min(high, query.most), query, size, rate)
    return 0.0


@inlined_step
def _spread(chance: Floats, low: int, high: int, query: ScanQuery, size: int, rate: float) -> None:
    """Add `rate` at the delays from `low` to `high` to the difference array `chance`."""
    per_step = 1.0 / size
    first, past = (low - query.least) * per_step, (high - query.least + 1) * per_step
    if first < past:
        begin, end = int(first), int(past)
        chance[begin] += rate * (begin + 1 - first)
        chance[begin + 1] += rate * (first - begin)
        chance[end] -= rate * (end + 1 - past)
        chance[end + 1] -= rate * (past - end)


@kernel_step
def _accumulate(bins: _Bins, scale: int) -> None:
    """Move to the next width, and compute its prefix sums.

    An interval's hits are the runs that begin before its end, minus those that end before its start.
    """
    sums, totals = bins.sums, bins.totals
    first = last = level = area = 0.0
    totals[_FIRST, 0] = totals[_LAST, 0] = totals[_CHANCE, 0] = 0.0
    for bin_ in range(bins.number):
        sums[_FIRST, _ALL, bin_] += sums[_FIRST, scale, bin_]
        sums[_LAST, _ALL, bin_] += sums[_LAST, scale, bin_]
        first, last = first + sums[_FIRST, _ALL, bin_], last + sums[_LAST, _ALL, bin_]
        level += sums[_CHANCE, _ALL, bin_] + sums[_CHANCE, scale, bin_]
        area += level
        totals[_FIRST, bin_ + 1], totals[_LAST, bin_ + 1], totals[_CHANCE, bin_ + 1] = first, last, area
