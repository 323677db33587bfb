"""A lower bound under a quorum, by Lagrangian relaxation: CP-SAT is slow to find one for thousands of units.

A side that grows past an occurrence's delay is paid a price, and a unit pays the prices of the occurrence
that it takes. Each side then chooses its growth alone, each unit its cheapest occurrence, and the dearest
units are left out. Whatever the prices, no box costs less than the total. They are raised by gradient
ascent, with every choice softened at first.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from chronoc.jit import Floats, Int64s
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import DelayTable, Limits, boxes_of, width

_ROUNDS = 400
# How soft the choices are, and how fast prices move, as shares of what is at stake. All three cool together.
_UNIT_SOFTNESS, _SIDE_SOFTNESS, _PACE, _COOLING = 0.1, 0.2, 0.04, 0.04
_ROUNDING = 1e-7
"""Far more, as a share of the growth, than floats lose on the way to a bound."""
_EFFORT_OF_A_PRICE = 1e-8


class Priced(NamedTuple):
    """No box is narrower than `lower_bound`, and the best is likely to be near `box`."""

    lower_bound: int
    box: Int64s
    limits: Limits


def priced(table: DelayTable, limits: Limits, spare: int, most: int, budget: Budget) -> Priced:
    """What follows from all but `spare` of these units lying in a box at most `most` wide. None is empty."""
    market, room = _Relaxation(table, limits.inner, spare), most - width(limits.inner)
    prices, drift, scatter = np.zeros((3, market.size))
    best, best_sides, reached = 0.0, market.side_costs(prices), np.zeros(market.heights.shape)
    for done in range(_ROUNDS):
        heat, stake = _COOLING ** (done / _ROUNDS), room / max(spare, 1)
        sides, (occurrences, units) = market.side_costs(prices), market.unit_costs(prices)
        total = sides.min(axis=1).sum() + np.partition(units, market.kept - 1)[: market.kept].sum()
        if total > best:
            best, best_sides = total, sides
        if budget.spent:
            break
        reached = _reached(sides, heat * _SIDE_SOFTNESS * room / len(sides))
        gradient = market.demand(occurrences, units, heat * _UNIT_SOFTNESS * stake) - market.supply(reached)
        drift, scatter = 0.8 * drift + 0.2 * gradient, 0.95 * scatter + 0.05 * gradient**2
        prices = np.maximum(prices + heat * _PACE * stake * drift / (np.sqrt(scatter) + 0.05), 0)
        budget.charge(market.size * _EFFORT_OF_A_PRICE)
    best -= _ROUNDING * room
    box = limits.inner + np.where(reached > 0.5, market.heights, 0).max(axis=1)
    # A side cannot stop at a height that would take the total past the room.
    slack = np.floor(room - best - (best_sides - best_sides.min(axis=1, keepdims=True))).clip(min=-1)
    least = np.where(slack >= 0, market.heights, room).min(axis=1)
    greatest = np.where(slack >= 0, market.heights + slack.astype(np.int64), 0).max(axis=1)
    closer = limits._replace(outer=np.minimum(limits.outer, limits.inner + greatest))
    return Priced(width(limits.inner) + ceil(best), box, closer.with_inner(limits.inner + least, most))


def _reached(costs: Floats, softness: float) -> Floats:
    """The chance that each side grows to each of its heights, or further."""
    chances = np.exp((costs.min(axis=1, keepdims=True) - costs) / softness)
    tails: Floats = chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    return tails / tails[:, :1]


class _Relaxation:
    """A price for each occurrence and each side of the inner box that it passes.

    An occurrence also pays for those of its unit that pass the same side by less: only one is taken.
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
        ladders = [np.union1d(0, own) for own in growths.T]
        rungs = max(map(len, ladders))
        self.heights = np.array([np.pad(ladder, (0, rungs - len(ladder)), "edge") for ladder in ladders])
        self._padding = np.where(np.diff(self.heights, prepend=-1), 0, np.inf)
        ranks = np.array(list(map(np.searchsorted, ladders, growths.T)))
        self._rungs = sides * rungs + ranks[sides, self._rows]

    def side_costs(self, prices: Floats) -> Floats:
        paid = np.bincount(self._rungs, prices, self.heights.size).reshape(self.heights.shape)
        costs: Floats = self.heights + self._padding - paid.cumsum(axis=1)
        return costs

    def unit_costs(self, prices: Floats) -> tuple[Floats, Floats]:
        """What each occurrence pays, and the least for each unit."""
        sums = np.append(0, prices.cumsum())
        occurrences = np.bincount(self._rows, sums[1:] - sums[self._first], len(self._owners)).astype(float)
        return occurrences, np.minimum.reduceat(occurrences, self._starts)

    def supply(self, reached: Floats) -> Floats:
        supply: Floats = reached.take(self._rungs)
        return supply

    def demand(self, occurrences: Floats, units: Floats, softness: float) -> Floats:
        """The chance that each price is paid."""
        weights = np.exp((units[self._owners] - occurrences) / softness)
        totals = np.add.reduceat(weights, self._starts)
        taken = weights * (self._chances_kept(units / softness - np.log(totals)) / totals)[self._owners]
        sums = np.append(0, taken[self._rows].cumsum())
        demand: Floats = sums[self._past] - sums[:-1]
        return demand

    def _chances_kept(self, costs: Floats) -> Floats:
        """A logistic step down, which Newton's method places so that enough units are kept."""
        edge = np.partition(costs, self.kept - 1)[self.kept - 1]
        for _ in range(3):
            chances: Floats = 0.5 + 0.5 * np.tanh((edge - costs) / 2)
            edge += np.clip((self.kept - chances.sum()) / ((chances * (1 - chances)).sum() + 1e-9), -2, 2)
        return chances
