"""The kernels of the search: the rows around some anchors, and the delays at which they beat chance.

Each anchor is one trial, which an interval of delays *hits* if it holds a row of the type sought. Chance is
the share of the anchor's own neighbourhood in which an interval that wide would hit. So a storm, a busy
device or a busy hour raises chance just as it raises hits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Floats, Int32s, Int64s, inlined_step, kernel_step, lean_kernel

# Compiled kernels hold these values: clear Numba's cache after changing one.
BINS = 256
"""The first scan places bounds to this part of the delays searched. `links.refined` then makes them exact."""
WIDTHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])
"""The widths tried, in bins. Any other is within a quarter of one of them."""
CONTRAST = 2.0
"""Inside a link, rows come at least so many times as fast as by chance: half of its matches are real."""
RHYTHM = 5.0
"""A link that is not narrow needs this contrast, since working hours alone, 40 in 168, bring
any two types together 4.2 times as often as chance does."""
MOST_CHANCE = 0.75
"""An interval that chance hits more often than this is no link."""
MERGED_SHARE = 0.25
"""Chance counts rows as separate if this share of their neighbourhood parts them, however wide the interval,
since the end of the sequence may leave little of it."""
NO_GAP = 2**62
_SCALES = len(WIDTHS)
_SCALE_OVER = np.searchsorted(WIDTHS, np.arange(BINS + 1), "right")
"""For a distance in bins, the first of the widths that is greater."""
_FIRST, _LAST, _CHANCE, _ALL = 0, 1, 2, _SCALES
_TINY = 1e-12
_FEW = 4 * BINS
"""With so few rows of a kind, a bound on its evidence costs much less than the full scan."""


class Anchors(NamedTuple):
    """Trials. One's neighbourhood holds the delays from `low` to `high`, less its `own` row."""

    groups: Int32s
    dates: Int64s
    weights: Floats
    low: Int64s
    high: Int64s
    own: Int32s

    def at(self, chosen: Flags | Int64s) -> "Anchors":
        return Anchors._make(column[chosen] for column in self)


class Sought(NamedTuple):
    """Rows in the order of group and date. Each has one of `kind_count` kinds, or -1 to be passed over."""

    groups: Int32s
    dates: Int64s
    rows: Int32s
    kinds: Int32s
    kind_count: int


class Neighbours(NamedTuple):
    """The rows around each anchor, by kind, anchor and delay. Kind k is `starts[k]:starts[k + 1]`.

    `gaps` says how long after the same anchor's previous row of that kind each one comes.
    """

    starts: Int64s
    anchors: Int32s
    delays: Int64s
    gaps: Int64s


class Query(NamedTuple):
    """Intervals of delays from `least` to `most`, with more evidence than `floor`.

    If `sharp`, only those with enough contrast, which is less up to the width `narrow`.
    """

    least: int
    most: int
    narrow: int
    sharp: bool = True
    floor: float = 0.0


class _Bins(NamedTuple):
    """Room to scan one kind in `number` bins of `size` steps.

    Rows of one anchor that are closer together than an interval is wide give it one hit between them. So
    `sums` has, for each width, the rows that cease there to be the first or the last of such a run, and the
    chance that is lost. `totals` are running totals at one width. `merged` tallies one anchor's gaps.
    """

    size: int
    number: int
    sums: Floats
    totals: Floats
    merged: Floats


PEAK = np.dtype([("evidence", np.float64), ("low", np.int64), ("high", np.int64)], align=True)


@kernel_step
def exceeds(hits: Any, chance: Any, trials: Any, contrast: Any) -> Any:
    """Whether `hits` takes rows `contrast` times as fast as by chance, and chance does not do too well."""
    return (chance <= MOST_CHANCE * trials) & (
        1.0 - hits / trials <= np.maximum(1.0 - chance / trials, 0.0) ** contrast
    )


@kernel_step
def surprise(hits: Any, chance: Any, trials: Any) -> Any:
    """Minus the log of Hoeffding's bound on so many `hits`, where `chance` gives fewer on average."""
    misses = np.maximum(trials - hits, _TINY)
    return hits * np.log(np.maximum(hits, _TINY) / np.maximum(chance, _TINY)) + misses * np.log(
        misses / np.maximum(trials - chance, _TINY)
    )


def locate(sought: Sought, groups: Int32s, dates: Int64s) -> Int64s:
    """For each group and date, the place in `sought` of the first row that is not before it."""
    places = np.empty(len(dates), np.int64)
    _locate(sought.groups, sought.dates, groups, dates, places)
    return places


def spans(sought: Sought, anchors: Anchors, low: Int64s | int, high: Int64s | int) -> tuple[Int64s, Int64s]:
    """Where each anchor's rows at delays from `low` to `high` begin in `sought`, and where they end."""
    return (
        locate(sought, anchors.groups, anchors.dates + low),
        locate(sought, anchors.groups, anchors.dates + (high + 1)),
    )


def neighbours(sought: Sought, anchors: Anchors, barred: Flags) -> Neighbours:
    """Gather the neighbourhoods, without the rows that are `barred`."""
    begins, ends = spans(sought, anchors, anchors.low, anchors.high)
    room = int(np.maximum(ends - begins, 0).sum())
    starts = np.zeros(sought.kind_count + 1, np.int64)
    found = Neighbours(starts, np.empty(room, np.int32), np.empty(room, np.int64), np.empty(room, np.int64))
    _gather(sought, anchors, barred, begins, ends, np.zeros_like(starts), found)
    return Neighbours._make([starts, *(column[: starts[-1]] for column in found[1:])])


def peaks(anchors: Anchors, around: Neighbours, query: Query) -> NDArray[Any]:
    """For each kind, the interval with the most evidence, to the nearest bin.

    Evidence is surprise, less the log of the number of places that an interval of that width could take.
    """
    best = np.zeros(len(around.starts) - 1, PEAK)
    size = (query.most - query.least) // BINS + 1
    room = np.zeros((3, _SCALES + 1, BINS + 2)), np.zeros((3, BINS + 2)), np.zeros((2, _SCALES + 1))
    _find_peaks(anchors, around, query, _Bins(size, (query.most - query.least) // size + 1, *room), best)
    return best


@lean_kernel
def _locate(own_groups: Int32s, own_dates: Int64s, groups: Int32s, dates: Int64s, places: Int64s) -> None:
    """Each search gallops on from the last, since anchors mostly come in order."""
    low = 0
    for at in range(len(dates)):
        if low and (own_groups[low - 1], own_dates[low - 1]) >= (groups[at], dates[at]):
            low = 0
        high, leap = low, 1
        while high < len(own_dates) and (own_groups[high], own_dates[high]) < (groups[at], dates[at]):
            low, high, leap = high + 1, min(high + leap, len(own_dates)), 4 * leap
        while low < high:
            middle = (low + high) >> 1
            if (own_groups[middle], own_dates[middle]) < (groups[at], dates[at]):
                low = middle + 1
            else:
                high = middle
        places[at] = low


@lean_kernel
def _gather(
    sought: Sought,
    anchors: Anchors,
    barred: Flags,
    begins: Int64s,
    ends: Int64s,
    next_: Int64s,
    found: Neighbours,
) -> None:
    """A counting sort by kind: the first pass counts, the second fills."""
    for filling in range(2):
        for anchor in range(len(begins)):
            for place in range(begins[anchor], ends[anchor]):
                kind, row = sought.kinds[place], sought.rows[place]
                if kind < 0 or barred[row] or row == anchors.own[anchor]:
                    continue
                entry = next_[kind]
                next_[kind] += 1
                if filling:
                    delay = sought.dates[place] - anchors.dates[anchor]
                    again = entry > found.starts[kind] and found.anchors[entry - 1] == anchor
                    found.anchors[entry], found.delays[entry] = anchor, delay
                    found.gaps[entry] = delay - found.delays[entry - 1] if again else NO_GAP
        if not filling:
            for kind in range(sought.kind_count):
                found.starts[kind + 1] = found.starts[kind] + next_[kind]
                next_[kind] = found.starts[kind]


@lean_kernel
def _find_peaks(anchors: Anchors, around: Neighbours, query: Query, bins: _Bins, best: NDArray[Any]) -> None:
    first, last, chance = bins.totals[_FIRST], bins.totals[_LAST], bins.totals[_CHANCE]
    for kind in range(len(best)):
        begin, end = around.starts[kind], around.starts[kind + 1]
        if end - begin <= _FEW and not _may_pass(anchors, around, begin, end, query, bins):
            continue
        trials = _add_up(anchors, around, begin, end, query, bins)
        for scale in range(_SCALES):
            width = min(WIDTHS[scale], bins.number)
            places, narrow = np.log(bins.number / width), width <= query.narrow // bins.size
            _total(bins, scale)
            for start in range(bins.number - width + 1):
                hits, expected = first[start + width] - last[start], chance[start + width] - chance[start]
                least = max(best[kind].evidence, query.floor) + places
                if not _surprises(hits, expected, trials, least):
                    continue
                if query.sharp and not exceeds(hits, expected, trials, RHYTHM):
                    # Unless it is that dense, it must be too narrow and steep to be the top of a rhythm.
                    beside = expected
                    if start >= width:
                        beside = max(beside, first[start] - last[start - width])
                    if start + 2 * width <= bins.number:
                        beside = max(beside, first[start + 2 * width] - last[start + width])
                    if not (narrow and exceeds(hits, beside, trials, CONTRAST)):
                        continue
                best[kind].evidence = surprise(hits, expected, trials) - places
                best[kind].low = query.least + start * bins.size
                best[kind].high = min(query.least + (start + width) * bins.size - 1, query.most)
            if width == bins.number:
                break


@inlined_step
def _surprises(hits: float, chance: float, trials: float, least: float) -> bool:
    """Whether the surprise is over `least`. It never passes Pearson's statistic, which needs no logarithm."""
    excess = hits - chance
    if excess * abs(excess) * trials <= least * chance * (trials - chance) or chance > MOST_CHANCE * trials:
        return False
    return bool(excess > _TINY and surprise(hits, chance, trials) > least)


@kernel_step
def _may_pass(anchors: Anchors, around: Neighbours, begin: int, end: int, query: Query, bins: _Bins) -> bool:
    """Whether an interval would pass the floor if every row hit, and chance had one row for each anchor."""
    inside = 0
    for entry in range(begin, end):
        inside += query.least <= around.delays[entry] <= query.most
    if inside < 2 or (inside - 1) * np.log(2 * BINS) < query.floor:  # about what a hit in one bin is worth
        return False
    rows, chance, trials = bins.totals[_FIRST], bins.totals[_CHANCE], 0.0
    for bin_ in range(BINS + 2):
        rows[bin_] = chance[bin_] = 0.0
    for entry in range(begin, end):
        anchor, delay = around.anchors[entry], around.delays[entry]
        if query.least <= delay <= query.most:
            rows[(delay - query.least) // bins.size + 1] += anchors.weights[anchor]
        if around.gaps[entry] == NO_GAP:
            trials += anchors.weights[anchor]
            _spread(chance, anchors, anchor, query, bins.size, 1.0)
    total = level = area = 0.0
    for bin_ in range(bins.number + 1):
        total, level, area = total + rows[bin_], level + chance[bin_], area + level
        rows[bin_], chance[bin_] = total, area
    for scale in range(_SCALES):
        width = min(WIDTHS[scale], bins.number)
        least = query.floor + np.log(bins.number / width)
        for start in range(bins.number - width + 1):
            hits = min(rows[start + width] - rows[start], trials)
            if _surprises(hits, chance[start + width] - chance[start], trials, least):
                return True
    return False


@kernel_step
def _add_up(anchors: Anchors, around: Neighbours, begin: int, end: int, query: Query, bins: _Bins) -> float:
    """Fill the sums of one kind, and return its trials."""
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
                scale = _SCALE_OVER[gap // size]
                merged[0, scale] += 1
                merged[1, scale] += gap
                finest = min(finest, scale)
            if query.least <= delay <= query.most:
                bin_ = (delay - query.least) // size
                sums[_FIRST, _ALL, bin_] += weight
                sums[_LAST, _ALL, bin_] += weight
                if previous >= 0:
                    sums[_FIRST, _SCALE_OVER[bin_ - previous], bin_] -= weight
                    sums[_LAST, _SCALE_OVER[bin_ - previous], previous] -= weight
                previous = bin_
        trials += weight
        _spread(sums[_CHANCE, _ALL], anchors, anchor, query, size, float(entry - opening))
        number = gaps = 0.0
        for scale in range(finest, _SCALES):
            number, gaps = number + merged[0, scale], gaps + merged[1, scale]
            merged[0, scale] = merged[1, scale] = 0.0
            lost = number - gaps / min(WIDTHS[scale] * size, longest)
            _spread(sums[_CHANCE, scale], anchors, anchor, query, size, -lost)
    return trials


@inlined_step
def _spread(chance: Floats, anchors: Anchors, anchor: int, query: Query, size: int, rows: float) -> None:
    """Spread some rows evenly over an anchor's neighbourhood, which may cut a bin, as differences."""
    low, high, per_step = anchors.low[anchor], anchors.high[anchor], 1.0 / size
    first = (max(low, query.least) - query.least) * per_step
    past = (min(high, query.most) - query.least + 1) * per_step
    if first < past:
        rate, begin, end = rows * anchors.weights[anchor] * size / (high - low + 1), int(first), int(past)
        chance[begin] += rate * (begin + 1 - first)
        chance[begin + 1] += rate * (first - begin)
        chance[end] -= rate * (end + 1 - past)
        chance[end + 1] -= rate * (past - end)


@kernel_step
def _total(bins: _Bins, scale: int) -> None:
    """Go on to the next width, and total its sums up to each bin.

    An interval's hits are the runs that begin before its end, less those that are over before its start.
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
