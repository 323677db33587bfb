"""Branch and bound on listed occurrences, for units that each have dozens of equally good ones.

There the linear relaxation says nothing, and CP-SAT is slow to prove what a plain search soon exhausts.
"""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s, kernel_step, lean_kernel
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import DelayTable, width

_CELLS_AT_ONCE = 20_000_000
_EFFORT_OF_A_CELL = 7e-10
_STAGES = 4


class _Path(NamedTuple):
    """At each depth: the box, its width, the unit that it grows to next, and the first row left to try.

    `state` holds the depth, and the greatest width that is still sought.
    """

    boxes: Int64s
    widths: Int64s
    units: Int64s
    cursors: Int64s
    state: Int64s


def branched(
    table: DelayTable, inner: Int64s, least: int, most: int, budget: Budget, effort: float
) -> tuple[int, Int64s | None]:
    """A lower bound, from `least` to `most` + 1, on boxes around `inner` and every unit; and the best seen.

    The width sought rises by stages, so that a search which runs out of effort has still proven something.
    """
    delays, suspects, best = table.delays.copy(), np.arange(table.units), inner.copy()
    end = budget.used + effort
    for stages_left in range(_STAGES, 0, -1):
        sought = least + (most - least) // stages_left
        boxes = np.tile(inner, (table.units + 2, 1))
        widths, units, cursors = np.full((3, len(boxes)), -1)
        path = _Path(boxes, widths, units, cursors, np.array([0, sought]))
        path.widths[0] = width(inner)
        while path.state[0] >= 0 and budget.used < end and not budget.spent:
            budget.charge(
                _branch(delays, table.starts, suspects, path, best, _CELLS_AT_ONCE) * _EFFORT_OF_A_CELL
            )
        found, finished = path.state[1] < sought, path.state[0] < 0
        least = max(least, int(path.state[1]) + 1) if finished else least
        if found or not finished or least > most:
            break
    return least, best if found else None


@kernel_step
def _excess(delays: Int64s, row: int, box: Int64s) -> int:
    pairs, outside = delays.shape[1], 0
    for pair in range(pairs):
        outside += max(delays[row, pair] - box[pair], 0) + max(-delays[row, pair] - box[pairs + pair], 0)
    return outside


@kernel_step
def _nearest(
    delays: Int64s, first: int, end: int, box: Int64s, room: int, enough: int
) -> tuple[int, int, int]:
    """The least excess of these rows up to `room` + 1, or any up to `enough`; its row; and the rows read."""
    least, best = room + 1, first
    for row in range(first, end):
        excess = _excess(delays, row, box)
        if excess < least:
            least, best = excess, row
            if excess <= enough:
                return least, best, row + 1 - first
    return least, best, end - first


@kernel_step
def _farthest(delays: Int64s, starts: Int64s, suspects: Int64s, box: Int64s, room: int) -> tuple[int, int]:
    """The excess of the unit that the box misses most, which moves to the front; and the rows read."""
    worst, work = 0, 0
    for place in range(len(suspects)):
        unit = suspects[place]
        excess, _, read = _nearest(delays, starts[unit], starts[unit + 1], box, room, worst)
        work += read
        if excess > worst:
            worst = excess
            for later in range(place, 0, -1):
                suspects[later] = suspects[later - 1]
            suspects[0] = unit
            if excess > room:
                break
    return worst, work


@lean_kernel
def _branch(delays: Int64s, starts: Int64s, suspects: Int64s, path: _Path, best: Int64s, cells: int) -> int:
    """Go on with the search for about so many `cells`, and return how many it read."""
    boxes, widths, units, cursors, state = path
    pairs, work = delays.shape[1], 0
    while state[0] >= 0 and work * pairs < cells:
        depth = state[0]
        box, room = boxes[depth], state[1] - widths[depth]
        if units[depth] < 0:
            worst = 0 if room >= 0 else room + 1
            for above in range(depth):  # a box that holds a row tried before was searched with that row
                first, end = starts[units[above]], cursors[above] - 1
                excess, _, read = _nearest(delays, first, end, box, min(room, 0), min(room, 0))
                worst, work = worst if excess else room + 1, work + read
            if worst <= room:
                worst, read = _farthest(delays, starts, suspects, box, room)
                work += read
            if worst == 0 and room >= 0:
                for side in range(2 * pairs):
                    best[side] = box[side]
                state[1] = widths[depth] - 1
            if worst == 0 or worst > room:
                state[0] -= 1
                continue
            units[depth], cursors[depth] = suspects[0], starts[suspects[0]]
        cursor = cursors[depth]
        excess, row, read = _nearest(delays, cursor, starts[units[depth] + 1], box, room, min(room, 0))
        work += read + 1
        if excess > room:
            state[0] -= 1
            continue
        for pair in range(pairs):
            delays[cursor, pair], delays[row, pair] = delays[row, pair], delays[cursor, pair]
            boxes[depth + 1, pair] = max(box[pair], delays[cursor, pair])
            boxes[depth + 1, pairs + pair] = max(box[pairs + pair], -delays[cursor, pair])
        cursors[depth], widths[depth + 1], units[depth + 1] = cursor + 1, widths[depth] + excess, -1
        state[0] += 1
    return work * pairs  # type: ignore[no-any-return]
