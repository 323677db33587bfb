"""Comparisons on whole columns of value codes, in the forms that the indexes need.

Each relates the *rows* of one slot to their *partners*, the rows of another.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import ascending, order_by
from chronoc.jit import Int64s
from chronoc.logs.cells import EMPTY, equality_codes
from chronoc.recognition.problem import UNBOUNDED, Problem


class Term(NamedTuple):
    """A row passes if its value is at least what its partner needs."""

    values: Int64s
    needs: Int64s

    def mirrored(self) -> "Term":
        return Term(-self.needs, -self.values)


Clause = list[Term]
"""Terms of which a row must pass one."""


class CodedComparison(NamedTuple):
    """The codes of the rows and of the partners, and the orders for which it holds. It fails on `EMPTY`."""

    left: Int64s
    right: Int64s
    less: bool = False
    equal: bool = True
    greater: bool = False

    @classmethod
    def of(cls, problem: Problem, record: Any, left: int) -> "CodedComparison":
        """A `COMPARISON`, turned so that the slot `left` has the rows."""
        codes = [problem.column(record[side], record[f"{side}_at"]) for side in ("left", "right")]
        coded = cls(codes[0], codes[1], *(bool(record[order]) for order in ("less", "equal", "greater")))
        return coded if record["left"] == left else coded.mirrored()

    def mirrored(self) -> "CodedComparison":
        return CodedComparison(self.right, self.left, self.greater, self.equal, self.less)

    @property
    def is_equality(self) -> bool:
        return not self.less and not self.greater

    @property
    def is_difference(self) -> bool:
        return self.less and self.greater

    def clause(self) -> Clause:
        """An equality gives only its `>=`, and needs a key as well."""
        return [
            Term(
                np.where(self.left == EMPTY, -UNBOUNDED, sign * self.left),
                np.where(self.right == EMPTY, UNBOUNDED, sign * self.right + (not self.equal)),
            )
            for sign, holds in ((1, self.greater or not self.less), (-1, self.less))
            if holds
        ]


def joint_key(equalities: Sequence[CodedComparison]) -> CodedComparison:
    """One equality that holds when all of these do."""
    keys, size = np.append(equalities[0].left, equalities[0].right), len(equalities[0].left)
    for equality in equalities[1:]:
        codes = np.append(equality.left, equality.right)
        both = equality_codes([pl.Series(keys * (codes.max() + 1) + codes)])
        keys = np.where((keys == EMPTY) | (codes == EMPTY), EMPTY, both)
    return CodedComparison(keys[:size], keys[size:])


class PassingRanges(NamedTuple):
    """The rows that pass with partner p are `order[low[p]:high[p]]`."""

    order: Int64s
    low: Int64s
    high: Int64s


def passing_ranges(comparisons: Sequence[CodedComparison]) -> PassingRanges | None:
    """The ranges, if one order suits all the comparisons: equalities, and limits on a single attribute.

    >>> passing_ranges([CodedComparison(np.array([7, 2, 5]), np.array([5, 9]), less=True, equal=False)])
    PassingRanges(order=array([1, 2, 0]), low=array([0, 0]), high=array([1, 3]))
    """
    if any(one.is_difference for one in comparisons):
        return None
    equalities = [one for one in comparisons if one.is_equality]
    limits, first = [one for one in comparisons if not one.is_equality], comparisons[0]
    key = joint_key(equalities or [CodedComparison(np.zeros_like(first.left), np.zeros_like(first.right))])
    order = np.flatnonzero(np.all([one.left != EMPTY for one in comparisons], axis=0))
    order = order[order_by(key.left[order], (limits or [key])[0].left[order])]
    keys = key.left[order]
    low, high = keys.searchsorted(key.right), keys.searchsorted(key.right, "right")
    for limit in limits:
        span = 2 * max(limit.left.max(initial=0), limit.right.max(initial=0)) + 3
        sign = 1 if ascending(keys * span + limit.left[order]) else -1
        ordered, wanted = keys * span + sign * limit.left[order], key.right * span + sign * limit.right
        if not ascending(ordered):
            return None
        if limit.greater == (sign == 1):
            low = np.maximum(low, ordered.searchsorted(wanted, "left" if limit.equal else "right"))
        else:
            high = np.minimum(high, ordered.searchsorted(wanted, "right" if limit.equal else "left"))
        high[limit.right == EMPTY] = 0
    return PassingRanges(order, low, np.maximum(low, high))
