"""The kernels of the search: the rows around some anchors, and the delays at which they beat chance.

Each anchor is one trial, which an interval of delays *hits* if it holds a row of the type sought. Chance is
the share of the anchor's own neighbourhood in which an interval that wide would hit. So a storm, a busy
device or a busy hour raises chance just as it raises hits.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s, lean_kernel

Floats = NDArray[np.float64]

# Compiled kernels hold these values: clear Numba's cache after changing one.
BINS = 256
"""The first scan places bounds to this part of the delays searched. `links.refined` then makes them exact."""
WIDTHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256])
"""The widths tried, in bins. Any other is within a quarter of one of them."""
NO_GAP = 2**62
_TINY = 1e-12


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


PEAK = np.dtype([("evidence", np.float64), ("low", np.int64), ("high", np.int64)], align=True)


@register_jitable  # type: ignore[untyped-decorator]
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


def peaks(anchors: Anchors, around: Neighbours, least: int, most: int, contrast: float) -> NDArray[Any]:
    """For each kind, the interval between `least` and `most` with the most evidence, to the nearest bin.

    Evidence is surprise, less the log of the number of places that an interval of that width could take.
    Only intervals in which rows come `contrast` times as fast as by chance are considered.
    """
    best = np.zeros(len(around.starts) - 1, PEAK)
    _find_peaks(anchors, around, least, most, contrast, np.zeros((len(WIDTHS) + 4, BINS + 2)), best)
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
def _find_peaks(
    anchors: Anchors,
    around: Neighbours,
    least: int,
    most: int,
    contrast: float,
    sums: Floats,
    best: NDArray[Any],
) -> None:
    size = (most - least) // BINS + 1
    bins = (most - least) // size + 1
    rows, density, spread, shadow, repeats = sums[0], sums[1], sums[2], sums[3], sums[4:]
    for kind in range(len(best)):
        if around.starts[kind + 1] - around.starts[kind] < 2:
            continue
        for line in range(len(sums)):
            for column in range(bins + 2 if line != 3 else len(WIDTHS)):
                sums[line, column] = 0.0
        trials, total = _add_up(anchors, around, kind, least, most, size, sums)
        level = 0.0
        for bin_ in range(bins):
            level += density[bin_]
            rows[bin_ + 1] += rows[bin_]
            spread[bin_ + 1] += spread[bin_] + level
        for scale in range(len(WIDTHS)):
            width, repeated = min(WIDTHS[scale], bins), 0.0
            # Rows that are closer together than the interval is wide give it one hit between them.
            apart, places = 1.0 - shadow[scale] / total, np.log(bins / width)
            for start in range(bins - width + 1):
                repeated += repeats[scale, start]
                hits = rows[start + width] - rows[start] - repeated
                chance = (spread[start + width] - spread[start]) * apart
                # The second test is Pearson's, which surprise never passes, and which needs no logarithm.
                excess, needed = hits - chance, best[kind].evidence + places
                if excess <= 0 or excess * excess <= needed * chance * (1.0 - chance / trials):
                    continue
                if 2 * chance > trials or 1.0 - hits / trials > (1.0 - chance / trials) ** contrast:
                    continue
                evidence = surprise(hits, chance, trials) - places
                if evidence > best[kind].evidence:
                    best[kind].evidence, best[kind].low = evidence, least + start * size
                    best[kind].high = min(least + (start + width) * size - 1, most)
            if width == bins:
                break


@lean_kernel
def _add_up(
    anchors: Anchors, around: Neighbours, kind: int, least: int, most: int, size: int, sums: Floats
) -> tuple[float, float]:
    """Fill the histograms of one kind. Return its trials, and the rate at which chance brings its rows."""
    rows, density, spread, shadow, repeats = sums[0], sums[1], sums[2], sums[3], sums[4:]
    trials, total, rate, pending, previous = 0.0, 0.0, 0.0, 0.0, -1
    end = around.starts[kind + 1]
    for entry in range(around.starts[kind], end):
        anchor, delay, gap = around.anchors[entry], around.delays[entry], around.gaps[entry]
        weight = anchors.weights[anchor]
        if gap == NO_GAP:
            trials, previous = trials + weight, -1
            rate = weight / (anchors.high[anchor] - anchors.low[anchor] + 1)
        total, pending = total + rate, pending + rate
        bin_ = (delay - least) // size if least <= delay <= most else -1
        if bin_ >= 0:
            rows[bin_ + 1] += weight
        for scale in range(len(WIDTHS) - 1, -1, -1):
            if gap >= WIDTHS[scale] * size:
                break
            shadow[scale] += rate * (1.0 - gap / (WIDTHS[scale] * size))
            if previous >= 0 and 0 <= bin_ < previous + WIDTHS[scale]:
                repeats[scale, max(bin_ - WIDTHS[scale] + 1, 0)] += weight
                repeats[scale, previous + 1] -= weight
        previous = bin_
        if entry + 1 == end or around.gaps[entry + 1] == NO_GAP:
            # Chance spreads this anchor's rows evenly over its neighbourhood, whose ends may cut a bin.
            first, past = max(anchors.low[anchor], least) - least, min(anchors.high[anchor], most) - least + 1
            if first < past:
                density[first // size] += pending * size
                spread[first // size + 1] -= pending * (first % size)
                density[past // size] -= pending * size
                spread[past // size + 1] += pending * (past % size)
            pending = 0.0
    return trials, total
