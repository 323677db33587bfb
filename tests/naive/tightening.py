"""Tightening by trying every choice of one match in each unit."""

from itertools import combinations, product
from math import ceil, prod

from tests.naive.recognition import occurrences


def units_of(chronicle, rows, per=None):
    """The distinct delays of the matches of each sequence, or of each row of the event `per`."""
    units = {}
    for match in occurrences(chronicle, rows)[0]:
        unit = rows[match[0]]["sequence"] if per is None else match[chronicle.positions[per]]
        delays = tuple(
            rows[later]["time"] - rows[earlier]["time"] for earlier, later in combinations(match, 2)
        )
        units.setdefault(unit, set()).add(delays)
    return units


def choices(units):
    return prod(len(delays) + 1 for delays in units.values())


def least_width(units, quorum=1):
    return min(
        sum(max(pair) - min(pair) for pair in zip(*chosen, strict=True))
        for kept in combinations(units.values(), ceil(quorum * len(units)))
        for chosen in product(*kept)
    )


def excess(delays, box):
    highs, lows = box[: len(delays)], -box[len(delays) :]
    return sum(
        max(delay - high, low - delay, 0) for delay, low, high in zip(delays, lows, highs, strict=True)
    )


def meeting_spans(delays, owners, needed):
    """From each delay, the nearest one up to which `needed` owners have a delay."""

    def met(low, high):
        return len({owner for owner, delay in zip(owners, delays, strict=True) if low <= delay <= high})

    ends = {low: [high for high in delays if met(low, high) >= needed] for low in delays}
    return {low: min(highs) for low, highs in ends.items() if highs}


def peeled(boxes, spare):
    """Drop the outermost few on one side, those that save most apiece, until none is spare."""
    sides = range(len(boxes[0]))
    while spare:
        ranked = [sorted(boxes, key=lambda box, side=side: -box[side]) for side in sides]
        side, few = max(
            product(sides, range(1, spare + 1)),
            key=lambda cut: (ranked[cut[0]][0][cut[0]] - ranked[cut[0]][cut[1]][cut[0]]) / cut[1],
        )
        boxes, spare = ranked[side][few:], spare - few
    return [max(box[side] for box in boxes) for side in sides]
