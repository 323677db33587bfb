"""The fewest chronicles that cover a class, chosen by CP-SAT."""

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.solving.solver import Budget, new_model, solve

EFFORT = 0.05
PRICE = 0.05
"""The share of the class that a chronicle must gain to earn its place."""
MOST_CASES = 300
"""Of the members, and of the others. Past that, each case in the model stands for several."""


def cover(matched: Flags, members: Flags) -> list[int]:
    """The rows of `matched[chronicle, case]` that maximise the members covered, less the others covered.

    Each row chosen costs `PRICE`, and at least one is.
    """
    if len(matched) < 2:
        return list(range(len(matched)))
    gains, price = gains_of(members), max(round(100 * PRICE * members.sum()), 1)
    for side in map(np.flatnonzero, (members, ~members)):
        stride = len(side) // MOST_CASES + 1
        gains[side] *= stride * (np.arange(len(side)) % stride == 0)
    matched, gains = matched[:, gains != 0], gains[gains != 0]
    columns, column_of = np.unique(matched, axis=1, return_inverse=True)
    worths = np.bincount(column_of, gains).astype(np.int64)
    model = new_model()
    chosen = [model.new_bool_var("") for _ in matched]
    model.add_bool_or(chosen)
    objective = [-price * choice for choice in chosen]
    for column, worth in zip(columns.T, worths.tolist(), strict=True):
        covered = model.new_bool_var("")
        model.add_max_equality(covered, [0, *(chosen[row] for row in np.flatnonzero(column))])
        objective.append(worth * covered)
    model.maximize(sum(objective))
    answer = solve(model, Budget(EFFORT))
    if not answer.found:
        return [int(np.argmax(matched @ gains))]
    return [row for row, taken in enumerate(answer.values(chosen)) if taken]


def gains_of(members: Flags) -> Int64s:
    """What covering each case is worth, in hundredths of a member.

    The others together count as much as the members, so that matching everything is worth nothing. Where
    they outnumber the members, they count for more, so that a rare class's chronicles stay precise.
    """
    ratio = members.sum() / max((~members).sum(), 1)
    return np.where(members, 100, -max(round(100 * max(ratio, min(ratio, 1) ** 0.5)), 1))
