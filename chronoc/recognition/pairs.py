"""The earliest match of each head, for a problem that is only two events and a bound.

That is the commonest rule, and it needs no search: one cursor follows the other through the rows.
"""

import numpy as np

from chronoc.arrays import first_in_group
from chronoc.jit import Int32s, Int64s, lean_kernel
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.domains import Rows
from chronoc.recognition.problem import UNBOUNDED, Problem


def is_pair(problem: Problem) -> bool:
    return len(problem.events) == 2 and not problem.events["tested"].any() and problem.windows_at == UNBOUNDED


def earliest_pairs(compiled: CompiledChronicle, head_event: int) -> tuple[Int32s, Int64s, Int32s]:
    """The positions, dates and sequences of `Matches`, in which the head is the event `head_event`."""
    problem = compiled.every
    heads, others = (problem.rows.at(slice(problem.begin[e], problem.end[e])) for e in range(2))
    positions, dates = np.empty((2, heads.size), np.int32), np.empty((2, heads.size), np.int64)
    groups, least, most = np.empty(heads.size, np.int32), -problem.distance[1, 0], problem.distance[0, 1]
    size = _find_pairs(heads, others, least, most, compiled.origin, head_event, positions, dates, groups)
    sequences = compiled.log.sequences.codes[positions[0, :size]] if compiled.keyed else groups[:size]
    return positions[:, :size], dates[:, :size], sequences


@lean_kernel
def _find_pairs(
    heads: Rows,
    others: Rows,
    least: int,
    most: int,
    origin: int,
    head_event: int,
    positions: Int32s,
    dates: Int64s,
    groups: Int32s,
) -> int:
    at, stop, size = 0, len(others.dates), 0
    for head in range(len(heads.dates)):
        group, date = heads.groups[head], heads.dates[head]
        at = first_in_group(others.groups, others.dates, at, stop, group, date + least)
        if at < stop and others.groups[at] == group and others.dates[at] - date <= most:
            positions[head_event, size], dates[head_event, size] = heads.positions[head], date + origin
            positions[1 - head_event, size] = others.positions[at]
            dates[1 - head_event, size], groups[size] = others.dates[at] + origin, group
            size += 1
    return size
