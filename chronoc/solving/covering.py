"""Weighted maximum coverage: CP-SAT chooses a few chronicles that together match one class."""

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.solving.solver import Budget, new_model, solve

EFFORT = 0.05
PRICE = 0.05
"""The cost of choosing a chronicle, as a share of the class."""
MAX_CASES = 300
"""The most members, and the most non-members, in the model. Beyond that, a weighted sample is used."""


def cover(matched: Flags, members: Flags) -> list[int]:
    """Choose rows of `matched[chronicle, case]` to maximise the gain of the cases that they cover.

    Each chosen row costs `PRICE`, and at least one is chosen. If the solver finds nothing within `EFFORT`,
    the result is the best single row.
    """
    if len(matched) < 2:
        return list(range(len(matched)))
    gains, price = gains_of(members), max(round(100 * PRICE * members.sum()), 1)
    for side in map(np.flatnonzero, (members, ~members)):
        stride = len(side) // MAX_CASES + 1
        gains[side] *= stride * (np.arange(len(side)) % stride == 0)
    matched, gains = matched[:, gains != 0], gains[gains != 0]
    columns, column_of = np.unique(matched, axis=1, return_inverse=True)
    column_gains = np.bincount(column_of, gains).astype(np.int64)
    model = new_model()
    chosen = [model.new_bool_var("") for _ in matched]
    model.add_bool_or(chosen)
    objective = [-price * choice for choice in chosen]
    for column, gain in zip(columns.T, column_gains.tolist(), strict=True):
        covered = model.new_bool_var("")
        model.add_max_equality(covered, [0, *(chosen[row] for row in np.flatnonzero(column))])
        objective.append(gain * covered)
    model.maximize(sum(objective))
    answer = solve(model, Budget(EFFORT))
    if not answer.found:
        return [int(np.argmax(matched @ gains))]
    return [row for row, taken in enumerate(answer.values(chosen)) if taken]


def gains_of(members: Flags) -> Int64s:
    """The gain from covering each case: 100 for a member, and a negative number for a non-member.

    The non-members together weigh as much as the members, so matching everything gains nothing. If they
    outnumber the members they weigh more, which keeps the chronicles of a rare class precise.
    """
    ratio = members.sum() / max((~members).sum(), 1)
    return np.where(members, 100, -max(round(100 * max(ratio, min(ratio, 1) ** 0.5)), 1))
