"""The occurrences of the units: listed in a table, or found on demand for bursts."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from chronoc.arrays import stable_order
from chronoc.jit import Flags, Int64s
from chronoc.solving.solver import Budget
from chronoc.solving.tightening import boxes
from chronoc.solving.tightening.boxes import (
    FAR,
    BoxLimits,
    DelayTable,
    deduce_limits,
    excesses,
    nearest,
    opposite,
    width,
)
from chronoc.solving.tightening.match_finder import Burst, Finder

TABLE_CELLS = 24_000_000
"""The most delays that the table holds."""
MEAN_ROWS = 256
"""All occurrences are listed if units average at most this many. Otherwise `SAMPLE_ROWS` are, at a time."""
SAMPLE_ROWS = 50_000
UNIT_ROWS = 20_000
"""A unit with more occurrences than this stays a burst."""
_MAX_DEDUCTIONS = 6
_PROGRESS_RATIO = 0.95
_EFFORT_PER_CELL = 1e-8
_EFFORT_PER_PLAN = 5e-4
_MAX_NEW_BURSTS = 16
_MARGIN_DIVISOR = 8
_NEARBY_CELLS = 6_000_000


UnitChoices = Int64s | Burst
"""What a unit can choose from: the delays of its listed occurrences, or the rows of a burst."""


class Miss(NamedTuple):
    """A unit with no occurrence in a box. It has none even if every side grows by `slack`.

    `excess` is that of its nearest known occurrence. `listed` is false for a burst.
    """

    unit: int
    excess: int
    slack: int
    listed: bool


class BoxCheck(NamedTuple):
    """The units that a box misses most, and a cover near it, which is no wider if the box is a cover."""

    cover: Int64s
    misses: list[Miss]


class OccurrenceStore:
    """The known occurrences of every unit. All but `spare` of the units must keep a match.

    A burst has one row in the table: its nearest occurrence found so far. Every unit starts as a burst.
    """

    def __init__(self, finder: Finder, needed: int, budget: Budget) -> None:
        self._finder, self._needed, self._budget = finder, needed, budget
        self.spare = finder.units - needed
        self._effort_per_search = _EFFORT_PER_PLAN + finder.rows * _EFFORT_PER_CELL
        stated = finder.stated()
        self._limits = BoxLimits(-opposite(stated), stated, np.zeros(len(stated) // 2, np.int64))
        self._table = DelayTable(finder.delays(finder.first_matches), np.arange(finder.units + 1))
        self._bursts: Flags = np.ones(finder.units, np.bool_)

    def first_cover(self) -> Int64s:
        """A good first cover, found by heuristics."""
        sample = np.flatnonzero(~self._bursts if self._list_bursts(self._bursts) else self._bursts)
        best = self._improved_cover(
            boxes.likely_centre(self._table, sample, self._needed / self._table.units)
        )
        while self._bursts.any() and not self._budget.spent:
            other = self._improved_cover(best - (best + opposite(best)) // 2)
            if width(other) >= _PROGRESS_RATIO * width(best):
                return min(best, other, key=width)
            best = other
        return best

    def _improved_cover(self, box: Int64s) -> Int64s:
        self._update_bursts(box)
        cover = boxes.improve_cover(
            self._table, boxes.cover_near(self._table, box, self._needed), self._needed
        )
        while self._bursts.any() and not self._budget.spent:
            other = boxes.improve_cover(self._nearby(cover), cover, self._needed)
            if width(other) >= width(cover):
                break
            self._update_bursts(cover := other)
        return cover

    def _nearby(self, box: Int64s) -> DelayTable:
        """The table, plus the bursts' occurrences in and around the box, as far as they fit."""
        around = box + (box + opposite(box)) // _MARGIN_DIVISOR
        sizes = self._finder.sizes(around, self._bursts)
        chosen = self._bursts & (sizes <= UNIT_ROWS)
        chosen &= np.cumsum(sizes * chosen) * self._table.delays.shape[1] <= _NEARBY_CELLS
        batches = [(self._table.owners(), self._table.delays), *self._finder.every(around, chosen)]
        self._budget.charge(2 * self._effort_per_search)
        return self._table_of(batches)

    def limits(self, most: int, known: BoxLimits | None) -> BoxLimits:
        """Tighten the `known` limits on covers at most `most` wide, and prune the table to them."""
        self._limits = known or self._limits
        for _ in range(_MAX_DEDUCTIONS):
            listed = ~self._bursts & (np.diff(self._table.starts) > 0)
            needed = self._needed - int(self._bursts.sum())
            self._limits = deduce_limits(self._limits, self._table, listed, needed, most)
            before = len(self._table.delays), self._bursts.sum()
            self._prune(most)
            shrank = len(self._table.delays) < _PROGRESS_RATIO * before[0]
            if self._limits.least_width >= most or self._budget.spent:
                break
            self._list_bursts(self._bursts)
            if not shrank and self._bursts.sum() >= _PROGRESS_RATIO * before[1]:
                break
        return self._limits

    def check_box(self, box: Int64s, number: int, known: Collection[int]) -> BoxCheck:
        """Find the misses among the `known` units, and the `number` worst among the others."""
        slack = self._update_bursts(box)
        excess = nearest(self._table, box)[0]
        self._budget.charge(self._table.delays.size * _EFFORT_PER_CELL)
        missed = np.flatnonzero(excess)
        missed = missed[np.argsort(-excess[missed], kind="stable")]
        is_known = np.isin(missed, list(known))
        new_bursts = ~is_known & self._bursts[missed]
        new = missed[~is_known & (~new_bursts | (new_bursts.cumsum() <= _MAX_NEW_BURSTS))]
        # A unit with no occurrence left cannot be covered, so it does not count towards `number`.
        places = number + int((excess[new] == FAR).sum())
        worst = np.append(missed[is_known], new[:places])
        columns = worst, excess[worst], slack[worst], ~self._bursts[worst]
        misses = list(map(Miss, *(column.tolist() for column in columns)))
        cover = boxes.cover_near(self._table, box, self._needed)
        return BoxCheck(
            boxes.improve_cover(self._table, cover, self._needed) if self.spare else cover, misses
        )

    def choices(self, units: Sequence[int]) -> list[UnitChoices]:
        """For each unit, at least those of its occurrences that lie within the latest limits."""
        self._list_bursts(self._bursts & np.isin(np.arange(self._table.units), units))
        self._budget.charge(self._effort_per_search * int(self._bursts[list(units)].sum()))
        outer = self._limits.outer
        return [self._finder.burst(outer, u) if self._bursts[u] else self._table.of(u) for u in units]

    def _list_bursts(self, bursts: Flags) -> bool:
        """List the occurrences of these bursts, or of the smallest. False if none is small enough."""
        if not bursts.any():
            return False
        sizes = self._finder.sizes(self._limits.outer, bursts)
        self._budget.charge(self._effort_per_search)
        small = np.flatnonzero(bursts & (sizes <= UNIT_ROWS))
        small = small[np.argsort(sizes[small], kind="stable")]
        free_rows = (TABLE_CELLS - self._table.delays.size) // self._table.delays.shape[1]
        if sizes[small].sum() > min(free_rows, SAMPLE_ROWS + MEAN_ROWS * len(sizes)):
            small = small[np.cumsum(sizes[small]) <= min(free_rows, SAMPLE_ROWS)]
        chosen = np.zeros_like(bursts)
        chosen[small] = True
        if not chosen.any():
            return False
        owners = self._table.owners()
        kept = ~chosen[owners]
        batches = [(owners[kept], self._table.delays[kept]), *self._finder.every(self._limits.outer, chosen)]
        self._table = self._table_of(batches)
        self._bursts &= ~chosen
        return True

    def _prune(self, most: int) -> None:
        """Forget the occurrences that no box within the limits holds."""
        delays, owners = self._table.delays, self._table.owners()
        inner, outer, _ = self._limits
        fits = (excesses(delays, outer) == 0) & (excesses(delays, inner) <= most - width(inner))
        kept = fits | self._bursts[owners]
        self._table = self._table_of([(owners[kept], delays[kept])])

    def _table_of(self, batches: Sequence[tuple[Any, Int64s]]) -> DelayTable:
        """Build a table from batches of (units, delays)."""
        owners, delays = map(np.concatenate, zip(*batches, strict=True))
        sizes = np.bincount(owners, minlength=self._table.units)
        self._budget.charge(delays.size * _EFFORT_PER_CELL)
        return DelayTable(delays[stable_order(owners)], np.append(0, np.cumsum(sizes)))

    def _update_bursts(self, box: Int64s) -> Int64s:
        """Find each burst an occurrence in or near the box, by searching ever wider boxes.

        Return, for each unit, the greatest growth of all sides at which it was found to have none.
        """
        slacks = np.zeros(self._table.units, np.int64)
        rows, delays = self._table.starts[:-1], self._table.delays
        excess = np.zeros_like(slacks)
        excess[self._bursts] = excesses(delays[rows[self._bursts]], box)
        scale = abs(width(box)) or int(np.median(excess)) // 8
        slack, least_step = 0, max(scale // len(box) // 16, 1)
        while (searching := excess > 2 * slack).any():
            units, found = self._finder.one(box + slack, searching)
            nearer = excesses(found, box) < excess[units]
            delays[rows[units[nearer]]] = found[nearer]
            searching[units], excess[units] = False, 0
            slacks[searching] = slack
            slack = max(3 * slack, least_step)
            self._budget.charge(self._effort_per_search)
        return slacks
