"""All that the search asks of the data. Occurrences are in a table, and bursts are left to the recogniser.

A *unit* is what must keep a match: a sequence, or a row of one event.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from chronoc.arrays import stable_order
from chronoc.jit import Flags, Int64s
from chronoc.solving.solver import Budget
from chronoc.solving.tightening import boxes
from chronoc.solving.tightening.boxes import (
    FAR,
    DelayTable,
    Limits,
    deduced,
    excesses,
    nearest,
    opposite,
    width,
)
from chronoc.solving.tightening.finding import Burst, Finder

TABLE_CELLS = 24_000_000
"""The most delays that are listed at once."""
MEAN_ROWS = 256
"""With up to so many occurrences to a unit, all are listed. With more, a sample, until limits prune them."""
SAMPLE_ROWS = 50_000
UNIT_ROWS = 20_000
"""The most occurrences that one unit lists."""
_DEDUCTIONS = 6
_WORTHWHILE = 0.95
_EFFORT_OF_A_CELL = 1e-8
_EFFORT_OF_A_PLAN = 5e-4
_NEW_BURSTS = 16
_MARGIN = 8
_NEARBY_CELLS = 6_000_000


Options = Int64s | Burst
"""What a unit may choose from: the delays of its occurrences, or its rows."""


class Miss(NamedTuple):
    """A unit that a box misses. It would widen the box by `excess`, and by more than `slack` on some side.

    It is `listed` if its options are not a burst.
    """

    unit: int
    excess: int
    slack: int
    listed: bool


class Survey(NamedTuple):
    """The worst misses of a box, and a box near it that holds enough units: no wider, if it does itself."""

    cover: Int64s
    misses: list[Miss]


class Units:
    """All but `spare` of the units must keep a match.

    A burst has one row in the table: the nearest of its occurrences that has been seen.
    """

    def __init__(self, finder: Finder, needed: int, budget: Budget) -> None:
        self._finder, self._needed, self._budget = finder, needed, budget
        self.spare = finder.units - needed
        self._effort_of_a_search = _EFFORT_OF_A_PLAN + finder.rows * _EFFORT_OF_A_CELL
        stated = finder.stated()
        self._limits = Limits(-opposite(stated), stated, np.zeros(len(stated) // 2, np.int64))
        self._table = DelayTable(finder.delays(finder.first_matches), np.arange(finder.units + 1))
        self._bursts: Flags = np.ones(finder.units, np.bool_)

    def first_cover(self) -> Int64s:
        """Any box that holds enough units."""
        judges = np.flatnonzero(~self._bursts if self._list(self._bursts) else self._bursts)
        best = self._cover_near(boxes.likely_centre(self._table, judges, self._needed / self._table.units))
        while self._bursts.any() and not self._budget.spent:
            other = self._cover_near(best - (best + opposite(best)) // 2)
            if width(other) >= _WORTHWHILE * width(best):
                return min(best, other, key=width)
            best = other
        return best

    def _cover_near(self, box: Int64s) -> Int64s:
        self._approach(box)
        cover = boxes.polished(self._table, boxes.cover_from(self._table, box, self._needed), self._needed)
        while self._bursts.any() and not self._budget.spent:
            other = boxes.polished(self._nearby(cover), cover, self._needed)
            if width(other) >= width(cover):
                break
            self._approach(cover := other)
        return cover

    def _nearby(self, box: Int64s) -> DelayTable:
        """The table, and as far as they fit, the occurrences that bursts have in and around the box."""
        around = box + (box + opposite(box)) // _MARGIN
        sizes = self._finder.sizes(around, self._bursts)
        chosen = self._bursts & (sizes <= UNIT_ROWS)
        chosen &= np.cumsum(sizes * chosen) * self._table.delays.shape[1] <= _NEARBY_CELLS
        batches = [(self._table.owners(), self._table.delays), *self._finder.every(around, chosen)]
        self._budget.charge(2 * self._effort_of_a_search)
        return self._table_of(batches)

    def limits(self, most: int, known: Limits | None) -> Limits:
        """Limits, within those `known`, on the boxes that hold enough units and are at most `most` wide."""
        self._limits = known or self._limits
        for _ in range(_DEDUCTIONS):
            listed = ~self._bursts & (np.diff(self._table.starts) > 0)
            needed = self._needed - int(self._bursts.sum())
            self._limits = deduced(self._limits, self._table, listed, needed, most)
            before = len(self._table.delays), self._bursts.sum()
            self._prune(most)
            shrank = len(self._table.delays) < _WORTHWHILE * before[0]
            if self._limits.least_width >= most or self._budget.spent:
                break
            self._list(self._bursts)
            if not shrank and self._bursts.sum() >= _WORTHWHILE * before[1]:
                break
        return self._limits

    def survey(self, box: Int64s, number: int, known: Collection[int]) -> Survey:
        """The misses among the `known` units, and the `number` worst among the others."""
        slack = self._approach(box)
        excess = nearest(self._table, box)[0]
        self._budget.charge(self._table.delays.size * _EFFORT_OF_A_CELL)
        missed = np.flatnonzero(excess)
        missed = missed[np.argsort(-excess[missed], kind="stable")]
        is_known = np.isin(missed, list(known))
        crowded = ~is_known & self._bursts[missed]
        new = missed[~is_known & (~crowded | (crowded.cumsum() <= _NEW_BURSTS))]
        # An empty unit is surely left out, and takes none of the places.
        places = number + int((excess[new] == FAR).sum())
        worst = np.append(missed[is_known], new[:places])
        columns = worst, excess[worst], slack[worst], ~self._bursts[worst]
        misses = list(map(Miss, *(column.tolist() for column in columns)))
        cover = boxes.cover_from(self._table, box, self._needed)
        return Survey(boxes.polished(self._table, cover, self._needed) if self.spare else cover, misses)

    def options(self, units: Sequence[int]) -> list[Options]:
        """For each unit, at least those of its occurrences that lie within the latest limits."""
        self._list(self._bursts & np.isin(np.arange(self._table.units), units))
        self._budget.charge(self._effort_of_a_search * int(self._bursts[list(units)].sum()))
        outer = self._limits.outer
        return [self._finder.burst(outer, u) if self._bursts[u] else self._table.of(u) for u in units]

    def _list(self, bursts: Flags) -> bool:
        """List these bursts, or the smallest of them. False if none is small enough."""
        if not bursts.any():
            return False
        sizes = self._finder.sizes(self._limits.outer, bursts)
        self._budget.charge(self._effort_of_a_search)
        small = np.flatnonzero(bursts & (sizes <= UNIT_ROWS))
        small = small[np.argsort(sizes[small], kind="stable")]
        room = (TABLE_CELLS - self._table.delays.size) // self._table.delays.shape[1]
        if sizes[small].sum() > min(room, SAMPLE_ROWS + MEAN_ROWS * len(sizes)):
            small = small[np.cumsum(sizes[small]) <= min(room, SAMPLE_ROWS)]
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
        """From batches of occurrences, each after its units."""
        owners, delays = map(np.concatenate, zip(*batches, strict=True))
        sizes = np.bincount(owners, minlength=self._table.units)
        self._budget.charge(delays.size * _EFFORT_OF_A_CELL)
        return DelayTable(delays[stable_order(owners)], np.append(0, np.cumsum(sizes)))

    def _approach(self, box: Int64s) -> Int64s:
        """Give each burst an occurrence in the box, or near it. Return a slack at which each has none."""
        slacks = np.zeros(self._table.units, np.int64)
        rows, delays = self._table.starts[:-1], self._table.delays
        excess = np.zeros_like(slacks)
        excess[self._bursts] = excesses(delays[rows[self._bursts]], box)
        scale = abs(width(box)) or int(np.median(excess)) // 8
        slack, least_step = 0, max(scale // len(box) // 16, 1)
        while (sought := excess > 2 * slack).any():
            units, found = self._finder.one(box + slack, sought)
            nearer = excesses(found, box) < excess[units]
            delays[rows[units[nearer]]] = found[nearer]
            sought[units], excess[units] = False, 0
            slacks[sought] = slack
            slack = max(3 * slack, least_step)
            self._budget.charge(self._effort_of_a_search)
        return slacks
