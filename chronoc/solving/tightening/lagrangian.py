"""A lower bound under a quorum, by Lagrangian relaxation. CP-SAT is too slow for thousands of units.

The relaxed constraints say that a side must reach the delay of each chosen occurrence. With a multiplier on
each, the problem separates: each side picks its growth, each unit picks its cheapest occurrence, and the
costliest units are left out. The total is a lower bound for any non-negative multipliers. Gradient ascent
raises it, with each minimum smoothed by a softmin that cools.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from chronoc.jit import Floats, Int64s
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import BoxLimits, DelayTable, boxes_of, width

_ROUNDS = 400
# The softmin temperatures and the step size, relative to the costs. They decay to `_COOLING` times this.
_UNIT_SMOOTHING, _SIDE_SMOOTHING, _STEP_SIZE, _COOLING = 0.1, 0.2, 0.04, 0.04
_ROUNDING = 1e-7
"""A safety margin for floating-point error, as a share of the allowed growth."""
_EFFORT_PER_MULTIPLIER = 1e-8


class LagrangianBound(NamedTuple):
    """No box is narrower than `lower_bound`. The best one is within `limits`, and probably near `box`."""

    lower_bound: int
    box: Int64s
    limits: BoxLimits


def lagrangian_bound(
    table: DelayTable, limits: BoxLimits, spare: int, most: int, budget: Budget
) -> LagrangianBound:
    """Bound the boxes at most `most` wide that hold all but `spare` units. No unit may be empty."""
    relaxation, allowance = _Relaxation(table, limits.inner, spare), most - width(limits.inner)
    multipliers, momentum, mean_square = np.zeros((3, relaxation.size))
    best, best_sides, reached = 0.0, relaxation.side_costs(multipliers), np.zeros(relaxation.levels.shape)
    for done in range(_ROUNDS):
        temperature, cost_scale = _COOLING ** (done / _ROUNDS), allowance / max(spare, 1)
        sides, (occurrences, units) = relaxation.side_costs(multipliers), relaxation.unit_costs(multipliers)
        total = sides.min(axis=1).sum() + np.partition(units, relaxation.kept - 1)[: relaxation.kept].sum()
        if total > best:
            best, best_sides = total, sides
        if budget.spent:
            break
        reached = _reach_probabilities(sides, temperature * _SIDE_SMOOTHING * allowance / len(sides))
        gradient = relaxation.unit_gradient(
            occurrences, units, temperature * _UNIT_SMOOTHING * cost_scale
        ) - relaxation.side_gradient(reached)
        # An Adam-style step, projected onto non-negative multipliers.
        momentum, mean_square = 0.8 * momentum + 0.2 * gradient, 0.95 * mean_square + 0.05 * gradient**2
        multipliers = np.maximum(
            multipliers + temperature * _STEP_SIZE * cost_scale * momentum / (np.sqrt(mean_square) + 0.05), 0
        )
        budget.charge(relaxation.size * _EFFORT_PER_MULTIPLIER)
    best -= _ROUNDING * allowance
    box = limits.inner + np.where(reached > 0.5, relaxation.levels, 0).max(axis=1)
    # Reduced-cost fixing: a side cannot stop at a level that would make the total exceed the allowance.
    slack = np.floor(allowance - best - (best_sides - best_sides.min(axis=1, keepdims=True))).clip(min=-1)
    least = np.where(slack >= 0, relaxation.levels, allowance).min(axis=1)
    greatest = np.where(slack >= 0, relaxation.levels + slack.astype(np.int64), 0).max(axis=1)
    closer = limits._replace(outer=np.minimum(limits.outer, limits.inner + greatest))
    return LagrangianBound(
        width(limits.inner) + ceil(best), box, closer.with_inner(limits.inner + least, most)
    )


def _reach_probabilities(costs: Floats, smoothing: float) -> Floats:
    """The softmin probability that each side grows to each of its levels, or further."""
    probabilities = np.exp((costs.min(axis=1, keepdims=True) - costs) / smoothing)
    tails: Floats = probabilities[:, ::-1].cumsum(axis=1)[:, ::-1]
    return tails / tails[:, :1]


class _Relaxation:
    """One multiplier for each occurrence and each side of the inner box that it exceeds.

    An occurrence's cost includes the multipliers of its unit's occurrences that exceed the same side by less,
    which is valid because a unit takes only one. `levels` lists the growths at which each side can stop.
    """

    def __init__(self, table: DelayTable, inner: Int64s, spare: int) -> None:
        self._owners, self._starts, self.kept = table.owners(), table.starts[:-1], table.units - spare
        growths = np.maximum(boxes_of(table.delays) - inner, 0)
        rows, sides = np.nonzero(growths)
        order = np.lexsort((growths[rows, sides], sides, self._owners[rows]))
        self._rows, sides = rows[order], sides[order]
        self.size = len(rows)
        runs = self._owners[self._rows] * len(inner) + sides
        self._first, self._past = np.searchsorted(runs, runs), np.searchsorted(runs, runs, "right")
        levels_by_side = [np.union1d(0, own) for own in growths.T]
        level_count = max(map(len, levels_by_side))
        self.levels = np.array(
            [np.pad(own_levels, (0, level_count - len(own_levels)), "edge") for own_levels in levels_by_side]
        )
        self._padding = np.where(np.diff(self.levels, prepend=-1), 0, np.inf)
        ranks = np.array(list(map(np.searchsorted, levels_by_side, growths.T)))
        self._level_of = sides * level_count + ranks[sides, self._rows]

    def side_costs(self, multipliers: Floats) -> Floats:
        """For each side and level, the growth less the multipliers of the occurrences that it reaches."""
        credits = np.bincount(self._level_of, multipliers, self.levels.size).reshape(self.levels.shape)
        costs: Floats = self.levels + self._padding - credits.cumsum(axis=1)
        return costs

    def unit_costs(self, multipliers: Floats) -> tuple[Floats, Floats]:
        """The cost of each occurrence, and the least cost in each unit."""
        sums = np.append(0, multipliers.cumsum())
        occurrences = np.bincount(self._rows, sums[1:] - sums[self._first], len(self._owners)).astype(float)
        return occurrences, np.minimum.reduceat(occurrences, self._starts)

    def side_gradient(self, reached: Floats) -> Floats:
        """For each multiplier, the probability that its side reaches its occurrence."""
        side_gradient: Floats = reached.take(self._level_of)
        return side_gradient

    def unit_gradient(self, occurrences: Floats, units: Floats, smoothing: float) -> Floats:
        """For each multiplier, the probability that its unit incurs it."""
        weights = np.exp((units[self._owners] - occurrences) / smoothing)
        totals = np.add.reduceat(weights, self._starts)
        taken = (
            weights * (self._keep_probabilities(units / smoothing - np.log(totals)) / totals)[self._owners]
        )
        sums = np.append(0, taken[self._rows].cumsum())
        unit_gradient: Floats = sums[self._past] - sums[:-1]
        return unit_gradient

    def _keep_probabilities(self, costs: Floats) -> Floats:
        """A logistic function of the costs, shifted by Newton's method so that it sums to `kept`."""
        threshold = np.partition(costs, self.kept - 1)[self.kept - 1]
        for _ in range(3):
            probabilities: Floats = 0.5 + 0.5 * np.tanh((threshold - costs) / 2)
            threshold += np.clip(
                (self.kept - probabilities.sum()) / ((probabilities * (1 - probabilities)).sum() + 1e-9),
                -2,
                2,
            )
        return probabilities
