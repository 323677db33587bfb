"""Branch and bound over listed occurrences, for units that each have dozens of equally good ones.

In that case the linear relaxation is weak, and a depth-first search proves optimality much sooner than
CP-SAT.
"""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s, kernel_step, lean_kernel
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import DelayTable, least_excess, width

_CELLS_PER_CALL = 20_000_000
_EFFORT_PER_CELL = 7e-10
_STAGES = 4


class _SearchStack(NamedTuple):
    """For each depth: the box, its width, the unit to branch on, and that unit's next row to try.

    `state` holds the current depth and the greatest width still of interest, so that the search can resume.
    """

    boxes: Int64s
    widths: Int64s
    units: Int64s
    cursors: Int64s
    state: Int64s


def branch_and_bound(
    table: DelayTable, inner: Int64s, least: int, most: int, budget: Budget, effort: float
) -> tuple[int, Int64s | None]:
    """Search for the narrowest box that contains `inner`, holds every unit and is at most `most` wide.

    Return a lower bound between `least` and `most` + 1, and the best box found, if any. The target width
    rises in stages, so that a search which runs out of effort can still raise the lower bound.
    """
    delays, unit_order, best = table.delays.copy(), np.arange(table.units), inner.copy()
    end = budget.used + effort
    for stages_left in range(_STAGES, 0, -1):
        target = least + (most - least) // stages_left
        boxes = np.tile(inner, (table.units + 2, 1))
        widths, units, cursors = np.full((3, len(boxes)), -1)
        stack = _SearchStack(boxes, widths, units, cursors, np.array([0, target]))
        stack.widths[0] = width(inner)
        while stack.state[0] >= 0 and budget.used < end and not budget.spent:
            budget.charge(
                _branch(delays, table.starts, unit_order, stack, best, _CELLS_PER_CALL) * _EFFORT_PER_CELL
            )
        found, finished = stack.state[1] < target, stack.state[0] < 0
        least = max(least, int(stack.state[1]) + 1) if finished else least
        if found or not finished or least > most:
            break
    return least, best if found else None


@kernel_step
def _farthest(
    delays: Int64s, starts: Int64s, unit_order: Int64s, box: Int64s, allowance: int
) -> tuple[int, int]:
    """The greatest excess of any unit, and the number of rows read. That unit moves to the front."""
    worst, work = 0, 0
    for place in range(len(unit_order)):
        unit = unit_order[place]
        excess, _, read = least_excess(delays, starts[unit], starts[unit + 1], box, allowance, worst)
        work += read
        if excess > worst:
            worst = excess
            for later in range(place, 0, -1):
                unit_order[later] = unit_order[later - 1]
            unit_order[0] = unit
            if excess > allowance:
                break
    return worst, work


@lean_kernel
def _branch(
    delays: Int64s, starts: Int64s, unit_order: Int64s, stack: _SearchStack, best: Int64s, cells: int
) -> int:
    """Continue the search for about `cells` delays, and return how many it read."""
    boxes, widths, units, cursors, state = stack
    pairs, work = delays.shape[1], 0
    while state[0] >= 0 and work * pairs < cells:
        depth = state[0]
        box, allowance = boxes[depth], state[1] - widths[depth]
        if units[depth] < 0:
            worst = 0 if allowance >= 0 else allowance + 1
            for above in range(depth):  # skip a box that holds a row from an explored branch
                first, end = starts[units[above]], cursors[above] - 1
                excess, _, read = least_excess(delays, first, end, box, min(allowance, 0), min(allowance, 0))
                worst, work = worst if excess else allowance + 1, work + read
            if worst <= allowance:
                worst, read = _farthest(delays, starts, unit_order, box, allowance)
                work += read
            if worst == 0 and allowance >= 0:
                for side in range(2 * pairs):
                    best[side] = box[side]
                state[1] = widths[depth] - 1
            if worst == 0 or worst > allowance:
                state[0] -= 1
                continue
            units[depth], cursors[depth] = unit_order[0], starts[unit_order[0]]
        cursor = cursors[depth]
        excess, row, read = least_excess(
            delays, cursor, starts[units[depth] + 1], box, allowance, min(allowance, 0)
        )
        work += read + 1
        if excess > allowance:
            state[0] -= 1
            continue
        for pair in range(pairs):
            delays[cursor, pair], delays[row, pair] = delays[row, pair], delays[cursor, pair]
            boxes[depth + 1, pair] = max(box[pair], delays[cursor, pair])
            boxes[depth + 1, pairs + pair] = max(box[pairs + pair], -delays[cursor, pair])
        cursors[depth], widths[depth + 1], units[depth + 1] = cursor + 1, widths[depth] + excess, -1
        state[0] += 1
    return work * pairs  # type: ignore[no-any-return]
