"""Bounds as boxes around the delays of occurrences: heuristic covers, and limits on the narrowest box.

An occurrence is a row of delays, one for each of the P pairs of events. A box is 2P *sides*: the greatest
delay of each pair, then the least delays, negated. So a larger side always means a wider box, the hull of two
boxes is their maximum, and the width is the sum. The *excess* of an occurrence is how much a box must widen
to hold it.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s, kernel_step, lean_kernel

FAR = 2**62
"""Greater than any width, so it stands for infinity."""


class DelayTable(NamedTuple):
    """The occurrences of unit u are `delays[starts[u]:starts[u + 1]]`."""

    delays: Int64s
    starts: Int64s

    @classmethod
    def joined(cls, units: Sequence[Int64s]) -> "DelayTable":
        return cls(np.concatenate(units), np.cumsum([0, *map(len, units)]))

    @property
    def units(self) -> int:
        return len(self.starts) - 1

    def of(self, unit: int) -> Int64s:
        return self.delays[self.starts[unit] : self.starts[unit + 1]]

    def owners(self) -> Int64s:
        """The unit of each occurrence."""
        return np.repeat(np.arange(self.units), np.diff(self.starts))


def width(box: Int64s) -> int:
    return sum(box.tolist())


def boxes_of(delays: Int64s) -> Int64s:
    """For each occurrence, the box of width 0 that holds it."""
    return np.concatenate([delays, -delays], axis=-1)


def hull(boxes: Int64s) -> Int64s:
    joined: Int64s = boxes.max(axis=0)
    return joined


def opposite(box: Int64s) -> Int64s:
    """For each side, the other side of its pair."""
    return np.roll(box, len(box) // 2)


def excesses(delays: Int64s, box: Int64s) -> Int64s:
    """By how much each occurrence would widen the box."""
    return nearest(DelayTable(delays, np.arange(len(delays) + 1)), box)[0]


def nearest(table: DelayTable, box: Int64s) -> tuple[Int64s, Int64s]:
    """For each unit, its least excess (`FAR` if it has no occurrence), and the row that has it."""
    excess, rows = np.empty((2, table.units), np.int64)
    _find_nearest(table.delays, table.starts, np.arange(table.units), box.copy(), False, excess, rows)
    return excess, rows


def grow_greedily(table: DelayTable, box: Int64s, units: Int64s) -> Int64s:
    """Grow the box to hold each of `units` in turn, each time through its nearest occurrence."""
    excess, rows = np.empty((2, table.units), np.int64)
    grown = box.copy()
    _find_nearest(table.delays, table.starts, np.ascontiguousarray(units), grown, True, excess, rows)
    return grown


def required_sides(table: DelayTable) -> Int64s:
    """For each unit, a lower bound on each side of any box that holds one of its occurrences."""
    least = np.full((table.units, 2 * table.delays.shape[1]), FAR)
    _find_required_sides(table.delays, table.starts, least)
    return least


@kernel_step
def _excess(delays: Int64s, row: int, box: Int64s) -> int:
    pairs, outside = delays.shape[1], 0
    for pair in range(pairs):
        outside += max(delays[row, pair] - box[pair], 0) + max(-delays[row, pair] - box[pairs + pair], 0)
    return outside


@kernel_step
def least_excess(
    delays: Int64s, first: int, end: int, box: Int64s, allowance: int, enough: int
) -> tuple[int, int, int]:
    """The least excess among the rows, capped at `allowance` + 1; its row; and the number of rows read.

    The scan stops at the first excess that is at most `enough`.
    """
    least, best = allowance + 1, first
    for row in range(first, end):
        excess = _excess(delays, row, box)
        if excess < least:
            least, best = excess, row
            if excess <= enough:
                return least, best, row + 1 - first
    return least, best, end - first


@lean_kernel
def _find_nearest(
    delays: Int64s, starts: Int64s, units: Int64s, box: Int64s, grows: bool, excess: Int64s, rows: Int64s
) -> None:
    pairs = delays.shape[1]
    for unit in units:
        least, best, _ = least_excess(delays, starts[unit], starts[unit + 1], box, FAR - 1, 0)
        best = best if least < FAR else 0
        excess[unit], rows[unit] = least, best
        if grows and 0 < least < FAR:
            for pair in range(pairs):
                box[pair] = max(box[pair], delays[best, pair])
                box[pairs + pair] = max(box[pairs + pair], -delays[best, pair])


@lean_kernel
def _find_required_sides(delays: Int64s, starts: Int64s, least: Int64s) -> None:
    pairs = delays.shape[1]
    for unit in range(len(least)):
        for row in range(starts[unit], starts[unit + 1]):
            for pair in range(pairs):
                least[unit, pair] = min(least[unit, pair], delays[row, pair])
                least[unit, pairs + pair] = min(least[unit, pairs + pair], -delays[row, pair])


class BoxLimits(NamedTuple):
    """What is known of the best box: it contains `inner` and lies within `outer`.

    `narrowest` is a lower bound on the width of each pair's interval.
    """

    inner: Int64s
    outer: Int64s
    narrowest: Int64s

    @property
    def least_width(self) -> int:
        return width(self.narrowest)

    def widest(self, most: int) -> Int64s:
        """The greatest width of each pair, if the total is at most `most`."""
        return most - self.least_width + self.narrowest

    def with_inner(self, inner: Int64s, most: int) -> "BoxLimits":
        """These limits, given that the box also contains `inner` and is at most `most` wide."""
        inner = np.maximum(self.inner, inner)
        narrowest = np.maximum(self.narrowest, (inner + opposite(inner))[: len(self.narrowest)])
        widest = np.tile(self._replace(narrowest=narrowest).widest(most), 2)
        return BoxLimits(inner, np.minimum(self.outer, widest - opposite(inner)), narrowest)


def deduce_limits(limits: BoxLimits, table: DelayTable, listed: Flags, needed: int, most: int) -> BoxLimits:
    """Tighter limits on a box at most `most` wide that holds `needed` of the fully `listed` units."""
    if needed <= 0:
        return limits.with_inner(limits.inner, most)
    if needed == listed.sum():
        return limits.with_inner(required_sides(table)[listed].max(axis=0), most)
    owners = table.owners()
    rows = np.flatnonzero(listed[owners])
    spans = [meeting_spans(delays[rows], owners[rows], needed) for delays in table.delays.T]
    narrowest = np.maximum(limits.narrowest, [(high - low).min() for low, high in spans])
    limits = limits._replace(narrowest=narrowest)
    fitting = [
        span[:, span[1] - span[0] <= max_width]
        for span, max_width in zip(spans, limits.widest(most), strict=True)
    ]
    inner = [high.min() for _, high in fitting] + [-low.max() for low, _ in fitting]
    return limits.with_inner(np.array(inner), most)


def meeting_spans(delays: Int64s, owners: Int64s, needed: int) -> Int64s:
    """For each delay, the ends of the shortest interval that starts there and meets `needed` units."""
    order = np.argsort(delays)
    ends = np.empty(len(order), np.int64)
    found = _find_ends(owners[order], needed, np.zeros(owners[-1] + 1, np.int64), ends)
    return np.array([delays[order[:found]], delays[order[ends[:found]]]])


@lean_kernel
def _find_ends(owners: Int64s, needed: int, seen: Int64s, ends: Int64s) -> int:
    """Slide a window over the units of the sorted delays. Return how many starts have an end."""
    past, distinct_units = 0, 0
    for start in range(len(owners)):
        while past < len(owners) and distinct_units < needed:
            distinct_units += seen[owners[past]] == 0
            seen[owners[past]] += 1
            past += 1
        if distinct_units < needed:
            return start
        ends[start] = past - 1
        seen[owners[start]] -= 1
        distinct_units -= seen[owners[start]] == 0
    return len(owners)


_SEED_UNITS = 16
_MAX_CENTRES = 2_000
_HALVING_ROUNDS = ((8, 200), (40, 12), (250, 1))
"""For each round, how many units score the centres, and how many centres survive."""
_IMPROVEMENT_ROUNDS = 6


def cover_near(table: DelayTable, box: Int64s, needed: int) -> Int64s:
    """A cover near `box`, and inside it if `box` is one. At least `needed` units must have occurrences."""
    excess, rows = nearest(table, box)
    present = excess == 0 if (excess == 0).sum() >= needed else excess < FAR
    if needed == table.units:
        missed = np.flatnonzero(excess)
        rows = nearest(table, grow_greedily(table, box, missed[np.argsort(-excess[missed], kind="stable")]))[
            1
        ]
    return trimmed_hull(boxes_of(table.delays[rows[present]]), int(present.sum()) - needed)


def likely_centre(table: DelayTable, units: Int64s, share: float) -> Int64s:
    """An occurrence, as a box, that a `share` of these units come close to.

    Successive halving: the surviving candidates are scored on larger samples of units.
    """
    sizes = np.diff(table.starts)[units]
    # Nearly every unit has an occurrence in the best box, so small units give the fewest wrong guesses.
    fewest = units[np.argsort(sizes, kind="stable")[:_SEED_UNITS]]
    centres: list[Int64s] = list(
        boxes_of(DelayTable.joined([table.of(unit) for unit in fewest]).delays[:_MAX_CENTRES])
    )
    for sample_size, survivors in _HALVING_ROUNDS:
        sample = DelayTable.joined([table.of(unit) for unit in units[:: -(-len(units) // sample_size)]])
        if len(centres) > survivors:
            centres = sorted(centres, key=partial(_total_excess, sample, share))[:survivors]
    return centres[0]


def _total_excess(sample: DelayTable, share: float, box: Int64s) -> float:
    return float(np.sort(nearest(sample, box)[0])[: ceil(share * sample.units)].sum(dtype=float))


def improve_cover(table: DelayTable, box: Int64s, needed: int) -> Int64s:
    """Local search: shrink the box and cover again from there, while that reduces the width."""
    for divisor in (2, 4):
        for _ in range(_IMPROVEMENT_ROUNDS):
            other = cover_near(table, box - (box + opposite(box)) // divisor, needed)
            if width(other) >= width(box):
                break
            box = other
    return box


def trimmed_hull(boxes: Int64s, spare: int) -> Int64s:
    """The hull of all but `spare` boxes. Each greedy step drops those that save the most width per box."""
    if not spare:
        return hull(boxes)
    sides = np.ascontiguousarray(boxes.T)
    outermost = np.argpartition(-sides, spare, axis=1)[:, : spare + 1]
    ranks = np.argsort(-np.take_along_axis(sides, outermost, axis=1), axis=1, kind="stable")
    kept = np.ones(len(boxes), np.bool_)
    _drop_outliers(sides, np.take_along_axis(outermost, ranks, axis=1), spare, kept)
    return hull(boxes[kept])


@lean_kernel
def _drop_outliers(sides: Int64s, outermost: Int64s, spare: int, kept: Flags) -> None:
    while spare:
        best_rate, best_side, best_depth = 0.0, 0, 0
        for side in range(len(sides)):
            dropped, edge = 0, 0
            for depth in range(outermost.shape[1]):
                row = outermost[side, depth]
                if not kept[row]:
                    continue
                if not dropped:
                    edge = sides[side, row]
                elif (edge - sides[side, row]) / dropped > best_rate:
                    best_rate, best_side, best_depth = (edge - sides[side, row]) / dropped, side, depth
                dropped += 1
                if dropped > spare:
                    break
        if not best_depth:
            return
        for depth in range(best_depth):
            spare -= kept[outermost[best_side, depth]]
            kept[outermost[best_side, depth]] = False
