"""Listing every match in order, in batches, with memory that does not grow with their number."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from chronoc.jit import Int32s, Int64s, on_threads, stop_flag
from chronoc.logs.ordering import run_starts
from chronoc.recognition.problem import Cursors, Problem
from chronoc.recognition.search import find_all

BATCH = 1 << 18


def takes_ranges(problem: Problem) -> bool:
    """Whether every row within the last event's bounds completes a match."""
    return len(problem.events) > 1 and not problem.events["tested"][-1]


def list_in_batches(problem: Problem, sequence_of: Int32s, low: int, high: int) -> Iterator[Int32s]:
    """Batches of solutions, as rows of the problem. Each batch, once sorted, follows the one before."""
    begin, end = int(problem.begin[0]), int(problem.end[0])
    while begin < end:
        found = next(_unsorted(problem.with_heads(begin, end), low, high))
        if found.shape[1] < BATCH:
            yield found
            return
        sequence_begin, sequence_end = _heads_of_sequence(problem, sequence_of, int(found[0, -1]))
        if sequence_begin > begin:
            yield found[:, : np.searchsorted(found[0], sequence_begin)]
            begin = sequence_begin
        else:
            yield from _by_last_date(problem.with_heads(begin, sequence_end), low, high)
            begin = sequence_end


def _heads_of_sequence(problem: Problem, sequence_of: Int32s, head: int) -> tuple[int, int]:
    heads, positions = range(problem.begin[0], problem.end[0]), problem.rows.positions
    sequence = sequence_of[positions[head]]
    begin = bisect_left(heads, sequence, key=lambda row: sequence_of[positions[row]])
    end = bisect_right(heads, sequence, key=lambda row: sequence_of[positions[row]])
    return heads.start + begin, heads.start + end


def _by_last_date(problem: Problem, low: int, high: int) -> Iterator[Int32s]:
    """One sequence's solutions, in stretches of last dates that are sized to nearly fill a batch."""
    dates = _closing_dates(problem)
    dates = dates[(dates >= low) & (dates <= high)]
    begin, stride = 0, max(len(dates) // 8, 1)
    while begin < len(dates):
        batches = _unsorted(problem, int(dates[begin]), int(dates[min(begin + stride, len(dates)) - 1]))
        found = next(batches)
        if found.shape[1] == BATCH and stride > 1:
            stride = max(stride // 3, 1)
            continue
        yield found
        yield from batches  # more than a batch on one date: the search's own order is the right one
        begin += stride
        stride *= 2 if found.shape[1] < BATCH // 3 else 1


def _closing_dates(problem: Problem) -> Int64s:
    groups, dates = problem.rows.groups, []
    first, last = groups[problem.begin[0]], groups[problem.end[0] - 1]
    for event in np.flatnonzero(problem.events["closes"]):
        rows = problem.rows.at(slice(problem.begin[event], problem.end[event]))
        dates.append(
            rows.dates[np.searchsorted(rows.groups, first) : np.searchsorted(rows.groups, last, "right")]
        )
    ordered = np.sort(np.concatenate(dates))
    return ordered[run_starts(ordered)]


def _unsorted(problem: Problem, low: int, high: int) -> Iterator[Int32s]:
    halt = stop_flag()
    cursors = Cursors.at_start(problem, halt)._replace(whole_ranges=takes_ranges(problem))

    def fill(found: Int32s) -> Int32s:
        return found[:, : find_all(problem, cursors, low, high, found)]

    while True:
        [found] = on_threads(fill, [np.empty((len(problem.events), BATCH), np.int32)], halt)
        yield found
        if found.shape[1] < BATCH:
            return
