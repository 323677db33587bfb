"""The evidence for one interval, anchor by anchor."""

from itertools import pairwise
from math import log


def delays_around(anchors, sought, excluded, kind):
    """For each anchor, the delays of the rows of one kind in its neighbourhood."""
    rows = list(zip(sought.groups, sought.dates, sought.rows, sought.kinds, strict=True))
    return [
        [
            int(when - date)
            for its_group, when, row, its_kind in rows
            if (its_group, its_kind) == (group, kind) and low <= when - date <= high
            if not excluded[row] and row != own
        ]
        for group, date, _, low, high, own in zip(*anchors, strict=True)
    ]


def tally(anchors, around, low, high):
    """The weighted hits, hits by chance and trials of the delays from `low` to `high`."""
    hits = chance = trials = 0
    for delays, weight, first, last in zip(around, anchors.weights, anchors.low, anchors.high, strict=True):
        if delays:
            merged = min(high - low + 1, (last - first + 1) / 4)
            separate = 1 + sum(min((b - a) / merged, 1) for a, b in pairwise(delays))
            observed = max(min(high, last) - max(low, first) + 1, 0)
            hits += weight * any(low <= delay <= high for delay in delays)
            chance += weight * separate * observed / (last - first + 1)
            trials += weight
    return hits, chance, trials


def evidence(anchors, around, low, high, searched):
    hits, chance, trials = tally(anchors, around, low, high)
    if hits <= chance + 1e-9 or chance > 0.75 * trials:
        return 0
    misses = trials - hits
    missed = misses * log(misses / (trials - chance)) if misses > 1e-9 else 0
    return hits * log(hits / chance) + missed - log(searched / (high - low + 1))
