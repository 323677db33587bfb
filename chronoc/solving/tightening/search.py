"""Constraint generation: the model starts with a few units, and gains those that its answers miss most.

Fewer units can only make a box narrower, so a round's best box is final once it holds enough of them all.
"""

from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s
from chronoc.solving.solver import Budget, Status, solve
from chronoc.solving.tightening.boxes import DelayTable, Limits, width
from chronoc.solving.tightening.branching import branched
from chronoc.solving.tightening.finding import Burst
from chronoc.solving.tightening.lagrangian import priced
from chronoc.solving.tightening.model import BoxModel
from chronoc.solving.tightening.units import Units

ADDED_UNITS = 4
FIRST_EFFORT = 0.5
"""What a round may spend, until one fails to finish."""
BRANCHING_AFTER = 0.25
"""What CP-SAT may spend before it takes turns with branch and bound."""
FEWEST_PRICED = 30
"""For fewer units CP-SAT is quicker than prices."""
_PRICINGS = 5
_PRICED_FOR_A_SPARE = 8
_PRICED_CELLS = 600_000
_BRANCHED_UNITS = 5_000
_EFFORT_OF_A_TERM = 1e-5


class Narrowest(NamedTuple):
    """The best box found. None is narrower than `lower_bound`."""

    box: Int64s
    lower_bound: int
    interrupted: bool = False


def narrowest(units: Units, cover: Int64s, budget: Budget) -> Narrowest:
    """The narrowest box that holds enough units, as `cover` does.

    At the end of the budget, or at Ctrl-C, it is the best so far.
    """
    search = _Search(units, cover, budget)
    with suppress(KeyboardInterrupt):
        search.run()
        return Narrowest(search.best, search.lower_bound)
    return Narrowest(search.best, search.lower_bound, interrupted=True)


class _Search:
    def __init__(self, units: Units, cover: Int64s, budget: Budget) -> None:
        self._units, self._budget = units, budget
        self.best, self.lower_bound = cover, 0
        self._misses: dict[int, list[Int64s]] = {}
        self._effort = FIRST_EFFORT

    @property
    def _open(self) -> bool:
        return self.lower_bound < width(self.best) and not self._budget.spent

    def run(self) -> None:
        self.best = min(self._units.first_cover(), self.best, key=width)
        if not self._open:
            return
        self._deduce(None)
        for _ in range(_PRICINGS if self._units.spare else 0):
            if not (self._open and self._price()):
                break
        box: Int64s | None = self._limits.inner
        turn = self._budget.used + BRANCHING_AFTER
        while self._open:
            if box is not None:
                self._survey(box)
            if self._open and not self._units.spare and self._budget.used >= turn:
                box = self._branch(effort=8 * self._budget.used)
                turn = 1.5 * self._budget.used + BRANCHING_AFTER
            elif self._open:
                box = self._solve()

    def _deduce(self, known: Limits | None) -> None:
        self._deduced_for = width(self.best)
        self._limits = self._units.limits(self._deduced_for, known)
        self.lower_bound = max(self.lower_bound, self._limits.least_width)

    def _survey(self, box: Int64s) -> None:
        cover, misses = self._units.survey(box, ADDED_UNITS + 2 * self._units.spare, self._misses)
        for miss in misses:
            self._misses.setdefault(miss.unit, []).append(box + miss.slack)
        self.best = min(self.best, cover, key=width)
        if self._open and width(self.best) < 0.9 * self._deduced_for:
            self._deduce(None)

    def _price(self) -> bool:
        """Raise the lower bound under a quorum, and look for a box near it. False if the gap barely moved."""
        gap, spare = width(self.best) - self.lower_bound, self._units.spare
        misses = self._units.survey(self._limits.inner, _PRICED_FOR_A_SPARE * spare + ADDED_UNITS, ()).misses
        options = self._units.options([miss.unit for miss in misses if miss.listed])
        listed = [delays for delays in options if not isinstance(delays, Burst) and len(delays)]
        spare -= len(options) - len(listed)
        listed = listed[: np.searchsorted(np.cumsum([delays.size for delays in listed]), _PRICED_CELLS)]
        if len(listed) <= spare or len(listed) < FEWEST_PRICED:
            return False
        found = priced(DelayTable.joined(listed), self._limits, spare, width(self.best), self._budget)
        self.lower_bound = max(self.lower_bound, found.lower_bound)
        self.best = min(self.best, self._units.survey(found.box, 0, ()).cover, key=width)
        if self._open:
            self._deduce(found.limits)
        return width(self.best) - self.lower_bound < 0.9 * gap

    def _branch(self, effort: float) -> Int64s | None:
        """The narrowest box around the listed units, if one is found that beats the best."""
        misses = self._units.survey(self._limits.inner, _BRANCHED_UNITS, ()).misses
        options = self._units.options([miss.unit for miss in misses if miss.listed])
        listed = [delays for delays in options if not isinstance(delays, Burst)]
        if not listed:
            return None
        sought = self.lower_bound, width(self.best) - 1
        self.lower_bound, box = branched(
            DelayTable.joined(listed), self._limits.inner, *sought, self._budget, effort
        )
        return box

    def _solve(self) -> Int64s | None:
        """The narrowest box around the units so far, if one is found that beats the best."""
        known = zip(self._units.options(list(self._misses)), self._misses.values(), strict=True)
        units = takewhile(lambda _: not self._budget.spent, known)
        model = BoxModel(units, self._limits, self._units.spare, self.lower_bound, width(self.best) - 1)
        self._budget.charge(model.size * _EFFORT_OF_A_TERM)
        answer = solve(model.model, self._budget, self._effort, **model.parameters)
        if answer.status is Status.INFEASIBLE:
            self.lower_bound = width(self.best)
            return None
        if answer.status is not Status.OPTIMAL:
            self._effort *= 4
        self.lower_bound = min(max(self.lower_bound, model.lower_bound(answer)), width(self.best))
        return model.box(answer) if answer.found else None
