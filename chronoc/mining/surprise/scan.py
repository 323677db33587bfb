"""The kernels of the search: the rows around some anchors, and the delays at which they beat chance.

Each anchor is one trial, which an interval of delays *hits* if it holds a row of the type sought. Chance is
the share of the anchor's own neighbourhood in which an interval that wide would hit. So a storm, a busy
device or a busy hour raises chance just as it raises hits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s, kernel_step, lean_kernel

Floats = NDArray[np.float64]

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
MERGED_SHARE = 0.25
"""Chance counts rows as separate if this share of their neighbourhood parts them, however wide the interval,
since the end of the sequence may leave little of it."""
NO_GAP = 2**62
_HITS, _CHANCE, _EVERY_SCALE = 0, 1, len(WIDTHS)
_TINY = 1e-12
_MOST_FROM_A_HIT = float(np.log(2 * BINS))
"""About what a hit is worth in one bin, where chance has twice the window. The first only places the bin."""


class Anchors(NamedTuple):
    """Trials. One's neighbourhood holds the delays from `low` to `high`, less its `own` row."""

    groups: Int32s
    dates: Int64s
    weights: Floats
    low: Int64s
    high: Int64s
    own: Int32s

    def at(self, chosen: Flags | Int64s) -> "Anchors":
        return Anchors(*(column[chosen] for column in self))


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


PEAK = np.dtype([("evidence", np.float64), ("low", np.int64), ("high", np.int64)], align=True)


@kernel_step
def exceeds(hits: Any, chance: Any, trials: Any, contrast: Any) -> Any:
    """Whether `hits` takes rows `contrast` times as fast as by chance, and chance mostly misses."""
    return (2 * chance <= trials) & (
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
    return Neighbours(starts, *(column[: starts[-1]] for column in found[1:]))


def peaks(anchors: Anchors, around: Neighbours, query: Query) -> NDArray[Any]:
    """For each kind, the interval with the most evidence, to the nearest bin.

    Evidence is surprise, less the log of the number of places that an interval of that width could take.
    """
    best = np.zeros(len(around.starts) - 1, PEAK)
    _find_peaks(anchors, around, query, np.zeros((2, _EVERY_SCALE + 1, BINS + 2)), best)
    return best


@lean_kernel
def _locate(own_groups: Int32s, own_dates: Int64s, groups: Int32s, dates: Int64s, places: Int64s) -> None:
    for at in range(len(dates)):
        low, high = 0, len(own_dates)
        while low < high:
            middle = (low + high) >> 1
            group = own_groups[middle]
            if group < groups[at] or (group == groups[at] and own_dates[middle] < dates[at]):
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
def _find_peaks(anchors: Anchors, around: Neighbours, query: Query, sums: Floats, best: NDArray[Any]) -> None:
    size = (query.most - query.least) // BINS + 1
    bins = (query.most - query.least) // size + 1
    for kind in range(len(best)):
        inside = 0
        for entry in range(around.starts[kind], around.starts[kind + 1]):
            inside += query.least <= around.delays[entry] <= query.most
        if inside < 2 or (inside - 1) * _MOST_FROM_A_HIT < query.floor:
            continue
        for layer in range(sums.shape[0]):
            for scale in range(sums.shape[1]):
                for bin_ in range(sums.shape[2]):
                    sums[layer, scale, bin_] = 0.0
        trials = _add_up(anchors, around, kind, query, size, sums)
        _accumulate(sums, _EVERY_SCALE, bins)
        for scale in range(len(WIDTHS)):
            width = min(WIDTHS[scale], bins)
            _accumulate(sums, scale, bins)
            hits, chance, places = sums[_HITS, scale], sums[_CHANCE, scale], np.log(bins / width)
            _slide(sums, scale, width, bins)
            for start in range(bins - width + 1):
                if 2 * chance[start] > trials:  # what mostly holds by chance is no link
                    continue
                # Surprise never passes Pearson's statistic, which needs no logarithm.
                excess, needed = hits[start] - chance[start], max(best[kind].evidence, query.floor) + places
                if excess <= 0 or excess * excess <= needed * chance[start] * (1.0 - chance[start] / trials):
                    continue
                if query.sharp and not _stands_out(
                    hits, chance, trials, start, width, bins, query.narrow // size
                ):
                    continue
                evidence = surprise(hits[start], chance[start], trials) - places
                if evidence > max(best[kind].evidence, query.floor):
                    best[kind].evidence, best[kind].low = evidence, query.least + start * size
                    best[kind].high = min(query.least + (start + width) * size - 1, query.most)
            if width == bins:
                break


@kernel_step
def _stands_out(
    hits: Floats, chance: Floats, trials: float, start: int, width: int, bins: int, narrow: int
) -> bool:
    """Whether an interval is too dense, or else too narrow and steep, to be the top of a rhythm."""
    if exceeds(hits[start], chance[start], trials, RHYTHM):
        return True
    before = hits[start - width] if start >= width else chance[start]
    after = hits[start + width] if start + 2 * width <= bins else chance[start]
    return width <= narrow and exceeds(
        hits[start], max(chance[start], (before + after) / 2), trials, CONTRAST
    )


@kernel_step
def _add_up(anchors: Anchors, around: Neighbours, kind: int, query: Query, size: int, sums: Floats) -> float:
    """Fill the histograms of one kind, and return its trials.

    Every row counts, at every scale. Rows closer together than an interval is wide give it one hit between
    them, so each scale has its own corrections.
    """
    trials = weight = rate = first = past = longest = 0.0
    previous = -1
    least, most, per_step = query.least, query.most, 1.0 / size
    for entry in range(around.starts[kind], around.starts[kind + 1]):
        anchor, delay, gap = around.anchors[entry], around.delays[entry], around.gaps[entry]
        if gap == NO_GAP:
            low, high, weight = anchors.low[anchor], anchors.high[anchor], anchors.weights[anchor]
            trials, previous, rate = trials + weight, -1, weight * size / (high - low + 1)
            longest = (high - low + 1) * MERGED_SHARE
            first, past = (max(low, least) - least) * per_step, (min(high, most) - least + 1) * per_step
        bin_ = (delay - least) // size if least <= delay <= most else -1
        if bin_ >= 0:
            sums[_HITS, _EVERY_SCALE, bin_] += weight
        _spread(sums, _EVERY_SCALE, first, past, rate)
        for scale in range(len(WIDTHS) - 1, -1, -1):
            width = WIDTHS[scale]
            if gap >= width * size:
                break
            if gap < longest:
                _spread(sums, scale, first, past, rate * (gap / min(width * size, longest) - 1.0))
            if previous >= 0 and 0 <= bin_ < previous + width:
                sums[_HITS, scale, max(bin_ - width + 1, 0)] -= weight
                sums[_HITS, scale, previous + 1] += weight
        previous = bin_
    return trials


@kernel_step
def _spread(sums: Floats, scale: int, first: float, past: float, rate: float) -> None:
    """Add `rate` to the chance of each bin from `first` up to `past`, which may cut a bin, as differences."""
    if first < past:
        begin, end = int(first), int(past)
        sums[_CHANCE, scale, begin] += rate * (begin + 1 - first)
        sums[_CHANCE, scale, begin + 1] += rate * (first - begin)
        sums[_CHANCE, scale, end] -= rate * (end + 1 - past)
        sums[_CHANCE, scale, end + 1] -= rate * (past - end)


@kernel_step
def _accumulate(sums: Floats, scale: int, bins: int) -> None:
    """Turn hits into running totals, and the differences of chance into the chance of each bin."""
    for bin_ in range(1, bins):
        sums[_HITS, scale, bin_] += sums[_HITS, scale, bin_ - 1]
        sums[_CHANCE, scale, bin_] += sums[_CHANCE, scale, bin_ - 1]


@kernel_step
def _slide(sums: Floats, scale: int, width: int, bins: int) -> None:
    """Replace the corrections of one scale by the hits and the chance of the interval from each bin."""
    rows, density = sums[_HITS, _EVERY_SCALE], sums[_CHANCE, _EVERY_SCALE]
    hits, chance, inside = sums[_HITS, scale], sums[_CHANCE, scale], 0.0
    for bin_ in range(width - 1):
        inside += density[bin_] + chance[bin_]
    for start in range(bins - width + 1):
        last, leaving = start + width - 1, density[start] + chance[start]
        inside += density[last] + chance[last]
        hits[start] += rows[last] - (rows[start - 1] if start else 0.0)
        chance[start] = inside
        inside -= leaving
