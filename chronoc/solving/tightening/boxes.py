"""Bounds as boxes around the delays of occurrences: fitting them, and limits on the narrowest.

An occurrence is a row of delays, one for each of the P pairs of events. A *box* is 2P numbers: the
greatest delay of each pair, then the least, negated. So every side grows outwards, two boxes are joined by
their maximum, and the width is the sum.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s, lean_kernel

FAR = 2**62
"""More than any width."""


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
    """The box that holds each occurrence alone."""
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
    """For each unit, the least by which it would widen the box (`FAR` if it is empty), and with which row."""
    excess, rows = np.empty((2, table.units), np.int64)
    _find_nearest(table.delays, table.starts, np.arange(table.units), box.copy(), False, excess, rows)
    return excess, rows


def widened(table: DelayTable, box: Int64s, units: Int64s) -> Int64s:
    """The box grown to each of `units` in turn, each time by the least."""
    excess, rows = np.empty((2, table.units), np.int64)
    grown = box.copy()
    _find_nearest(table.delays, table.starts, np.ascontiguousarray(units), grown, True, excess, rows)
    return grown


def demands(table: DelayTable) -> Int64s:
    """For each unit, the least that each side of a box that holds it can be."""
    least = np.full((table.units, 2 * table.delays.shape[1]), FAR)
    _find_demands(table.delays, table.starts, least)
    return least


@lean_kernel
def _find_nearest(
    delays: Int64s, starts: Int64s, units: Int64s, box: Int64s, grows: bool, excess: Int64s, rows: Int64s
) -> None:
    pairs = delays.shape[1]
    for unit in units:
        least, best = FAR, 0
        for row in range(starts[unit], starts[unit + 1]):
            outside = 0
            for pair in range(pairs):
                delay = delays[row, pair]
                outside += max(delay - box[pair], 0) + max(-delay - box[pairs + pair], 0)
            if outside < least:
                least, best = outside, row
                if not outside:
                    break
        excess[unit], rows[unit] = least, best
        if grows and 0 < least < FAR:
            for pair in range(pairs):
                box[pair] = max(box[pair], delays[best, pair])
                box[pairs + pair] = max(box[pairs + pair], -delays[best, pair])


@lean_kernel
def _find_demands(delays: Int64s, starts: Int64s, least: Int64s) -> None:
    pairs = delays.shape[1]
    for unit in range(len(least)):
        for row in range(starts[unit], starts[unit + 1]):
            for pair in range(pairs):
                least[unit, pair] = min(least[unit, pair], delays[row, pair])
                least[unit, pairs + pair] = min(least[unit, pairs + pair], -delays[row, pair])


class Limits(NamedTuple):
    """Such a box holds `inner` and lies in `outer`, and each of its pairs is at least `narrowest` wide."""

    inner: Int64s
    outer: Int64s
    narrowest: Int64s

    @property
    def least_width(self) -> int:
        return width(self.narrowest)

    def widest(self, most: int) -> Int64s:
        """How wide each pair can be if the whole is at most `most`."""
        return most - self.least_width + self.narrowest

    def with_inner(self, inner: Int64s, most: int) -> "Limits":
        inner = np.maximum(self.inner, inner)
        narrowest = np.maximum(self.narrowest, (inner + opposite(inner))[: len(self.narrowest)])
        widest = np.tile(self._replace(narrowest=narrowest).widest(most), 2)
        return Limits(inner, np.minimum(self.outer, widest - opposite(inner)), narrowest)


def deduced(limits: Limits, table: DelayTable, listed: Flags, needed: int, most: int) -> Limits:
    """Closer limits on boxes up to `most` wide that hold `needed` of the units that are `listed` in full."""
    if needed <= 0:
        return limits.with_inner(limits.inner, most)
    if needed == listed.sum():
        return limits.with_inner(demands(table)[listed].max(axis=0), most)
    owners = table.owners()
    rows = np.flatnonzero(listed[owners])
    spans = [meeting_spans(delays[rows], owners[rows], needed) for delays in table.delays.T]
    narrowest = np.maximum(limits.narrowest, [(high - low).min() for low, high in spans])
    limits = limits._replace(narrowest=narrowest)
    fitting = [
        span[:, span[1] - span[0] <= room] for span, room in zip(spans, limits.widest(most), strict=True)
    ]
    inner = [high.min() for _, high in fitting] + [-low.max() for low, _ in fitting]
    return limits.with_inner(np.array(inner), most)


def meeting_spans(delays: Int64s, owners: Int64s, needed: int) -> Int64s:
    """The two ends of the shortest span from each delay that meets `needed` units."""
    order = np.argsort(delays)
    ends = np.empty(len(order), np.int64)
    found = _find_ends(owners[order], needed, np.zeros(owners[-1] + 1, np.int64), ends)
    return np.array([delays[order[:found]], delays[order[ends[:found]]]])


@lean_kernel
def _find_ends(owners: Int64s, needed: int, seen: Int64s, ends: Int64s) -> int:
    past, met = 0, 0
    for start in range(len(owners)):
        while past < len(owners) and met < needed:
            met += seen[owners[past]] == 0
            seen[owners[past]] += 1
            past += 1
        if met < needed:
            return start
        ends[start] = past - 1
        seen[owners[start]] -= 1
        met -= seen[owners[start]] == 0
    return len(owners)


_NOMINATORS = 16
_CENTRES = 2_000
_HEATS = ((8, 200), (40, 12), (250, 1))
"""The judges in each heat, and the centres that pass it."""
_POLISHES = 6


def cover_from(table: DelayTable, box: Int64s, needed: int) -> Int64s:
    """A box near `box` that holds `needed` units, and within it if that does. So many must have rows."""
    excess, rows = nearest(table, box)
    present = excess == 0 if (excess == 0).sum() >= needed else excess < FAR
    if needed == table.units:
        missed = np.flatnonzero(excess)
        rows = nearest(table, widened(table, box, missed[np.argsort(-excess[missed], kind="stable")]))[1]
    return peeled(boxes_of(table.delays[rows[present]]), int(present.sum()) - needed)


def likely_centre(table: DelayTable, units: Int64s, share: float) -> Int64s:
    """Of the occurrences of these units, one to which a `share` of them come near, as a box.

    Ever fewer candidates are put to ever more judges.
    """
    sizes = np.diff(table.starts)[units]
    # Nearly every unit has an occurrence in the best box, so those with the fewest point to it best.
    fewest = units[np.argsort(sizes, kind="stable")[:_NOMINATORS]]
    centres: list[Int64s] = list(
        boxes_of(DelayTable.joined([table.of(unit) for unit in fewest]).delays[:_CENTRES])
    )
    for judges, passing in _HEATS:
        jury = DelayTable.joined([table.of(unit) for unit in units[:: -(-len(units) // judges)]])
        if len(centres) > passing:
            centres = sorted(centres, key=partial(_remoteness, jury, share))[:passing]
    return centres[0]


def _remoteness(jury: DelayTable, share: float, box: Int64s) -> float:
    return float(np.sort(nearest(jury, box)[0])[: ceil(share * jury.units)].sum(dtype=float))


def polished(table: DelayTable, box: Int64s, needed: int) -> Int64s:
    """Let each unit choose again, nearer to the middle of the box, for as long as that helps."""
    for share in (2, 4):
        for _ in range(_POLISHES):
            other = cover_from(table, box - (box + opposite(box)) // share, needed)
            if width(other) >= width(box):
                break
            box = other
    return box


def peeled(boxes: Int64s, spare: int) -> Int64s:
    """A box around all but `spare` of these. Each step drops those that save the most width apiece."""
    if not spare:
        return hull(boxes)
    sides = np.ascontiguousarray(boxes.T)
    outermost = np.argpartition(-sides, spare, axis=1)[:, : spare + 1]
    ranks = np.argsort(-np.take_along_axis(sides, outermost, axis=1), axis=1, kind="stable")
    kept = np.ones(len(boxes), np.bool_)
    _peel(sides, np.take_along_axis(outermost, ranks, axis=1), spare, kept)
    return hull(boxes[kept])


@lean_kernel
def _peel(sides: Int64s, outermost: Int64s, spare: int, kept: Flags) -> None:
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
