"""The *reach* of a row: the range of another event's rows that are within a bound of it."""

from typing import Any

import numpy as np

from chronoc.arrays import AS_IT_IS, Order, first_at_least, first_in_group
from chronoc.jit import Int32s, Int64s, inlined_step, lean_kernel
from chronoc.recognition.domains import Rows
from chronoc.recognition.problem import Problem


def reach_of(problem: Problem, event: int, other: int, chosen: Order = AS_IT_IS) -> Int64s:
    """For each `chosen` row of `event`, the range of the rows of `other` that the bounds allow."""
    least, most = -problem.distance[other, event], problem.distance[event, other]
    return reach_within(problem, problem.domain(event).at(chosen), other, least, most).astype(np.int64)


def reach_within(problem: Problem, rows: Rows, other: int, least: int, most: int) -> Int32s:
    """For each of the sorted `rows`, the range of the rows of `other` that are `least` to `most` later."""
    ranges = np.empty((2, rows.size), np.int32)
    if rows.size:
        _find_ranges(rows, problem.rows, problem.begin[other], problem.end[other], least, most, ranges)
    return ranges


@lean_kernel
def _find_ranges(
    rows: Rows, others: Rows, begin: int, stop: int, least: int, most: int, ranges: Int32s
) -> None:
    group = rows.groups[0]
    if group == rows.groups[-1]:
        begin = first_at_least(others.groups, begin, stop, group)
        stop = first_at_least(others.groups, begin, stop, group + 1)
        _merge(rows, None, others.dates, begin, stop, least, most, ranges)
    else:
        _merge(rows, others.groups, others.dates, begin, stop, least, most, ranges)


@inlined_step
def _merge(
    rows: Rows,
    groups: Int32s | None,
    dates: Int64s,
    begin: int,
    stop: int,
    least: int,
    most: int,
    ranges: Int32s,
) -> None:
    """Each step depends on the last, so two halves of `rows` are merged at once to keep the core busy.

    `groups` and `dates` are those of the other event. `groups` is None if all rows are in one group.
    """
    half = ranges.shape[1] // 2
    first = past = second_first = second_past = begin
    for at in range(ranges.shape[1] - half):
        row, second = np.uint64(at), np.uint64(half + at)
        first = _advance(groups, dates, first, stop, rows.groups[row], rows.dates[row] + least)
        past = _advance(groups, dates, past, stop, rows.groups[row], rows.dates[row] + most + 1)
        group, date = rows.groups[second], rows.dates[second]
        second_first = _advance(groups, dates, second_first, stop, group, date + least)
        second_past = _advance(groups, dates, second_past, stop, group, date + most + 1)
        ranges[0, row], ranges[1, row] = first, past
        ranges[0, second], ranges[1, second] = second_first, second_past


@inlined_step
def _advance(groups: Int32s | None, dates: Int64s, at: int, stop: int, group: int, date: int) -> int:
    """The first row from `at` that is not before `date` in `group`.

    Short moves are too random for branch prediction, so they take three steps of a binary search.
    """
    if at + 8 <= stop and not _is_before(groups, dates, at + 7, group, date):
        at += 4 * _is_before(groups, dates, at + 3, group, date)
        at += 2 * _is_before(groups, dates, at + 1, group, date)
        return int(at + _is_before(groups, dates, at, group, date))
    if groups is None:
        return first_at_least(dates, at, stop, date)
    return first_in_group(groups, dates, at, stop, group, date)


@inlined_step
def _is_before(groups: Int32s | None, dates: Int64s, at: int, group: int, date: int) -> Any:
    """Whether a row comes before `date` in `group`, computed with no branch."""
    row = np.uint64(at)
    return dates[row] < date if groups is None else groups[row] < group + (dates[row] < date)
