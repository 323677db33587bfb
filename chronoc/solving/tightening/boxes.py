"""Bounds as boxes around the delays of occurrences, and the kernels that fit them.

An occurrence is a row of delays, one for each of the P pairs of events. A *box* is 2P numbers: the
greatest delay of each pair, then the least, negated. So every side grows outwards, two boxes are joined by
their maximum, and the width is the sum.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s, lean_kernel

FAR = 2**62
"""More than any width."""


class Table(NamedTuple):
    """The occurrences of unit u are `delays[starts[u]:starts[u + 1]]`."""

    delays: Int64s
    starts: Int64s

    @classmethod
    def joined(cls, units: Sequence[Int64s]) -> "Table":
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
    return nearest(Table(delays, np.arange(len(delays) + 1)), box)[0]


def nearest(table: Table, box: Int64s) -> tuple[Int64s, Int64s]:
    """For each unit, the least by which it would widen the box (`FAR` if it is empty), and with which row."""
    excess, rows = np.empty((2, table.units), np.int64)
    _find_nearest(table.delays, table.starts, np.arange(table.units), box.copy(), False, excess, rows)
    return excess, rows


def widened(table: Table, box: Int64s, units: Int64s) -> Int64s:
    """The box grown to each of `units` in turn, each time by the least."""
    excess, rows = np.empty((2, table.units), np.int64)
    grown = box.copy()
    _find_nearest(table.delays, table.starts, np.ascontiguousarray(units), grown, True, excess, rows)
    return grown


def demands(table: Table) -> Int64s:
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
