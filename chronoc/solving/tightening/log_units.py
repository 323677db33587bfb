"""The units of a log in this process: their occurrences in a table, and their bursts left to the recogniser."""

from collections.abc import Collection, Sequence

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.logs.ordering import stable_order
from chronoc.solving.solver import Budget
from chronoc.solving.tightening import covers
from chronoc.solving.tightening.boxes import FAR, Table, excesses, nearest, opposite, width
from chronoc.solving.tightening.finding import Finder
from chronoc.solving.tightening.limits import Limits, deduced
from chronoc.solving.tightening.units import Miss, Options, Survey

TABLE_CELLS = 24_000_000
"""The most delays that are listed at once."""
FIRST_LISTING = 64
"""The most occurrences that a unit lists, on average, before the limits have pruned them."""
UNIT_ROWS = 20_000
"""The most occurrences that one unit lists."""
_DEDUCTIONS = 6
_EFFORT_OF_A_CELL = 1e-8
_EFFORT_OF_A_SEARCH = 1e-3


class LogUnits:
    """A burst has one row in the table: the nearest of its occurrences that has been seen."""

    def __init__(self, finder: Finder, needed: int, budget: Budget) -> None:
        self._finder, self._needed, self._budget = finder, needed, budget
        self.spare = finder.units - needed
        stated = finder.stated()
        self._limits = Limits(-opposite(stated), stated, np.zeros(len(stated) // 2, np.int64))
        self._table = Table(finder.delays(finder.first_matches), np.arange(finder.units + 1))
        self._bursts: Flags = np.ones(finder.units, np.bool_)

    def first_cover(self) -> Int64s:
        self._list(FIRST_LISTING)
        best = covers.first_cover(self._table, self._needed)
        while self._bursts.any() and not self._budget.spent:
            self._approach(best - (best + opposite(best)) // 2)
            other = covers.polished(self._table, best, self._needed)
            if width(other) >= width(best):
                break
            best = other
        return best

    def limits(self, most: int) -> Limits:
        for _ in range(_DEDUCTIONS):
            listed = ~self._bursts & (np.diff(self._table.starts) > 0)
            needed = self._needed - int(self._bursts.sum())
            self._limits = deduced(self._limits, self._table, listed, needed, most)
            before = len(self._table.delays)
            self._prune(most)
            grew = self._limits.least_width < most and self._list(UNIT_ROWS)
            if self._budget.spent or (not grew and len(self._table.delays) == before):
                break
        return self._limits

    def survey(self, box: Int64s, number: int, known: Collection[int]) -> Survey:
        slack = self._approach(box)
        excess = nearest(self._table, box)[0]
        self._budget.charge(self._table.delays.size * _EFFORT_OF_A_CELL)
        missed = np.flatnonzero(excess)
        missed = missed[np.argsort(-excess[missed], kind="stable")]
        is_known = np.isin(missed, list(known))
        # An empty unit is surely left out, and takes none of the places.
        places = number + int((excess[missed[~is_known]] == FAR).sum())
        worst = np.append(missed[is_known], missed[~is_known][:places])
        misses = list(map(Miss, worst.tolist(), excess[worst].tolist(), slack[worst].tolist()))
        return Survey(covers.cover_from(self._table, box, self._needed), misses)

    def options(self, units: Sequence[int]) -> list[Options]:
        outer = self._limits.outer
        return [self._finder.burst(outer, u) if self._bursts[u] else self._table.of(u) for u in units]

    def _list(self, rows: int) -> bool:
        """List the smallest bursts, for which there is room. False if there are none."""
        if not self._bursts.any():
            return False
        sizes = self._finder.sizes(self._limits.outer, self._bursts)
        small = np.flatnonzero(self._bursts & (sizes <= UNIT_ROWS))
        small = small[np.argsort(sizes[small], kind="stable")]
        room = (TABLE_CELLS - self._table.delays.size) // self._table.delays.shape[1]
        chosen = np.zeros_like(self._bursts)
        chosen[small[np.cumsum(sizes[small]) <= min(room, UNIT_ROWS + rows * len(sizes))]] = True
        if not chosen.any():
            return False
        owners = self._table.owners()
        kept = ~chosen[owners]
        batches = [(owners[kept], self._table.delays[kept]), *self._finder.every(self._limits.outer, chosen)]
        self._fill(*map(np.concatenate, zip(*batches, strict=True)))
        self._bursts &= ~chosen
        return True

    def _prune(self, most: int) -> None:
        """Forget the occurrences that no box within the limits holds."""
        delays, owners = self._table.delays, self._table.owners()
        inner, outer, _ = self._limits
        fits = (excesses(delays, outer) == 0) & (excesses(delays, inner) <= most - width(inner))
        kept = fits | self._bursts[owners]
        self._fill(owners[kept], delays[kept])

    def _fill(self, owners: Int64s, delays: Int64s) -> None:
        sizes = np.bincount(owners, minlength=self._table.units)
        self._table = Table(delays[stable_order(owners)], np.append(0, np.cumsum(sizes)))
        self._budget.charge(delays.size * _EFFORT_OF_A_CELL)

    def _approach(self, box: Int64s) -> Int64s:
        """Give each burst an occurrence in the box, or near it. Return a slack at which each has none."""
        slacks = np.zeros(self._table.units, np.int64)
        rows, delays = self._table.starts[:-1], self._table.delays
        excess = np.zeros_like(slacks)
        excess[self._bursts] = excesses(delays[rows[self._bursts]], box)
        slack, least_step = 0, max(abs(width(box)) // len(box) // 16, 1)
        while (sought := excess > 2 * slack).any():
            units, found = self._finder.one(box + slack, sought)
            nearer = excesses(found, box) < excess[units]
            delays[rows[units[nearer]]] = found[nearer]
            sought[units], excess[units] = False, 0
            slacks[sought] = slack
            slack = max(3 * slack, least_step)
            self._budget.charge(_EFFORT_OF_A_SEARCH)
        return slacks
