"""The search for the narrowest box, by constraint generation.

The model starts with a few units, and each round adds those that its solution misses by the most. Dropping
units can only make a box narrower, so a round's optimal box is the answer once it is a cover.
"""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s
from chronoc.solving.solver import Budget, Status, solve
from chronoc.solving.tightening.box_model import BoxModel
from chronoc.solving.tightening.boxes import BoxLimits, DelayTable, width
from chronoc.solving.tightening.branching import branch_and_bound
from chronoc.solving.tightening.lagrangian import lagrangian_bound
from chronoc.solving.tightening.match_finder import Burst
from chronoc.solving.tightening.occurrence_store import OccurrenceStore

ADDED_UNITS = 4
FIRST_EFFORT = 0.5
"""The effort allowed for one round. It grows whenever a round does not finish."""
BRANCHING_AFTER = 0.25
"""The effort that CP-SAT gets before it alternates with branch and bound."""
MIN_RELAXED_UNITS = 30
"""With fewer units, CP-SAT is quicker than the Lagrangian relaxation."""
_MAX_RELAXATIONS = 5
_RELAXED_UNITS_PER_SPARE = 8
_MAX_RELAXED_CELLS = 600_000
_MAX_BRANCHED_UNITS = 5_000
_EFFORT_PER_TERM = 1e-5


class SearchOutcome(NamedTuple):
    """The best box found. None is narrower than `lower_bound`."""

    box: Int64s
    lower_bound: int
    interrupted: bool = False


def narrowest(store: OccurrenceStore, cover: Int64s, budget: Budget) -> SearchOutcome:
    """The narrowest cover, starting from a known `cover`.

    If the budget runs out, or on Ctrl-C, the result is the best found so far.
    """
    search = _BoxSearch(store, cover, budget)
    with suppress(KeyboardInterrupt):
        search.run()
        return SearchOutcome(search.best, search.lower_bound)
    return SearchOutcome(search.best, search.lower_bound, interrupted=True)


class _BoxSearch:
    """Closes the gap between `lower_bound` and the width of `best`."""

    def __init__(self, store: OccurrenceStore, cover: Int64s, budget: Budget) -> None:
        self._store, self._budget = store, budget
        self.best, self.lower_bound = cover, 0
        self._misses: dict[int, list[Int64s]] = {}
        self._effort = FIRST_EFFORT

    @property
    def _unfinished(self) -> bool:
        return self.lower_bound < width(self.best) and not self._budget.spent

    def run(self) -> None:
        self.best = min(self._store.first_cover(), self.best, key=width)
        if not self._unfinished:
            return
        self._deduce(None)
        for _ in range(_MAX_RELAXATIONS if self._store.spare else 0):
            if not (self._unfinished and self._relax()):
                break
        box: Int64s | None = self._limits.inner
        next_branching = self._budget.used + BRANCHING_AFTER
        while self._unfinished:
            if box is not None:
                self._add_misses(box)
            if self._unfinished and not self._store.spare and self._budget.used >= next_branching:
                box = self._branch(effort=8 * self._budget.used)
                next_branching = 1.5 * self._budget.used + BRANCHING_AFTER
            elif self._unfinished:
                box = self._solve()

    def _deduce(self, known: BoxLimits | None) -> None:
        self._deduced_for = width(self.best)
        self._limits = self._store.limits(self._deduced_for, known)
        self.lower_bound = max(self.lower_bound, self._limits.least_width)

    def _add_misses(self, box: Int64s) -> None:
        """Add the units that `box` misses most to the next model, and try the cover nearest to it."""
        cover, misses = self._store.check_box(box, ADDED_UNITS + 2 * self._store.spare, self._misses)
        for miss in misses:
            self._misses.setdefault(miss.unit, []).append(box + miss.slack)
        self.best = min(self.best, cover, key=width)
        if self._unfinished and width(self.best) < 0.9 * self._deduced_for:
            self._deduce(None)

    def _relax(self) -> bool:
        """Raise the lower bound by Lagrangian relaxation. Return whether the gap shrank by a tenth."""
        gap, spare = width(self.best) - self.lower_bound, self._store.spare
        misses = self._store.check_box(
            self._limits.inner, _RELAXED_UNITS_PER_SPARE * spare + ADDED_UNITS, ()
        ).misses
        choices = self._store.choices([miss.unit for miss in misses if miss.listed])
        listed = [delays for delays in choices if not isinstance(delays, Burst) and len(delays)]
        spare -= len(choices) - len(listed)
        listed = listed[: np.searchsorted(np.cumsum([delays.size for delays in listed]), _MAX_RELAXED_CELLS)]
        if len(listed) <= spare or len(listed) < MIN_RELAXED_UNITS:
            return False
        found = lagrangian_bound(
            DelayTable.joined(listed), self._limits, spare, width(self.best), self._budget
        )
        self.lower_bound = max(self.lower_bound, found.lower_bound)
        self.best = min(self.best, self._store.check_box(found.box, 0, ()).cover, key=width)
        if self._unfinished:
            self._deduce(found.limits)
        return width(self.best) - self.lower_bound < 0.9 * gap

    def _branch(self, effort: float) -> Int64s | None:
        """The narrowest box around the listed units, if one is found that beats the best."""
        misses = self._store.check_box(self._limits.inner, _MAX_BRANCHED_UNITS, ()).misses
        choices = self._store.choices([miss.unit for miss in misses if miss.listed])
        listed = [delays for delays in choices if not isinstance(delays, Burst)]
        if not listed:
            return None
        sought = self.lower_bound, width(self.best) - 1
        self.lower_bound, box = branch_and_bound(
            DelayTable.joined(listed), self._limits.inner, *sought, self._budget, effort
        )
        return box

    def _solve(self) -> Int64s | None:
        """The narrowest box around the units so far, if one is found that beats the best."""
        known = zip(self._store.choices(list(self._misses)), self._misses.values(), strict=True)
        units = takewhile(lambda _: not self._budget.spent, known)
        model = BoxModel(units, self._limits, self._store.spare, self.lower_bound, width(self.best) - 1)
        self._budget.charge(model.size * _EFFORT_PER_TERM)
        answer = solve(model.model, self._budget, self._effort, **model.parameters)
        if answer.status is Status.INFEASIBLE:
            self.lower_bound = width(self.best)
            return None
        if answer.status is not Status.OPTIMAL:
            self._effort *= 4
        self.lower_bound = min(max(self.lower_bound, model.lower_bound(answer)), width(self.best))
        return model.box(answer) if answer.found else None
