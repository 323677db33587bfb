"""Counting matches without visiting them, by variable elimination and prefix sums.

Each event of a pseudo-tree (see `elimination.py`) has a table. An entry is a row for each event of its
context and a row of its own, and the entry's value is the number of ways to place the events below. An
entry of the parent allows a range of the child's rows, so one difference of prefix sums adds up their values.

A *placing* is a choice of one row for each event of a context.

With n rows of each event and w rows within a bound, a tree takes time in n, and a cycle of any length in n w.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, lean_kernel, stop_flag
from chronoc.model.network import Distances
from chronoc.recognition.elimination import MOST_COLLISIONS, Bound, PseudoTree, terms
from chronoc.recognition.problem import UNBOUNDED, Problem, clipped
from chronoc.recognition.reach import reach_within

_CHUNK = 1 << 16
"""About how many entries of a table are held at a time."""
_WIDE = 8
"""With more entries than this for each placing, it pays to drop first the placings that cannot match."""
_NOTHING = np.zeros(0, np.int64)


class _Table(NamedTuple):
    """The entries of `event`. For each placing c of its context, they are the rows in `ranges[:, c]`.

    In that placing, `context[k]` has the row `placings[k, c]`. An empty context has one placing.
    """

    event: int
    context: tuple[int, ...]
    placings: Int32s
    ranges: Int32s
    size: int

    @classmethod
    def without_context(cls, event: int, first: int, past: int) -> "_Table":
        return cls(event, (), np.empty((0, 1), np.int32), np.array([[first], [past]], np.int32), past - first)


class _Reach(NamedTuple):
    """The row `first + r` of one event allows the rows in `ranges[:, r]` of another. Both ends ascend."""

    first: int
    ranges: Int32s


class _Ways(NamedTuple):
    """A number for each entry of a table, none greater than `most`."""

    values: NDArray[Any]
    most: int


def counting_terms(problem: Problem, distances: Distances | None) -> list[tuple[int, PseudoTree]] | None:
    """What `count_by_head` needs, or None if only a search can count this problem's solutions."""
    collisions = [(int(first), int(second)) for second, first in np.argwhere(problem.may_collide)]
    domains = list(zip(problem.begin.tolist(), problem.end.tolist(), strict=True))
    if distances is None or len(problem.comparisons) or len(problem.counts):
        return None
    if len(collisions) > MOST_COLLISIONS or any(domains[i] != domains[j] for i, j in collisions):
        return None
    return terms(distances, collisions)


def count_by_head(problem: Problem, trees: list[tuple[int, PseudoTree]]) -> NDArray[Any]:
    """The number of solutions with each row of the first event. They are Python integers if very large."""
    _keep_freed_memory()
    heads = _Table.without_context(0, int(problem.begin[0]), int(problem.end[0]))
    counted = [(times, _ways_below(problem, tree, heads)) for times, tree in trees]
    if len(counted) == 1:
        return counted[0][1].values
    dtype = _type_for(sum(abs(times) * ways.most for times, ways in counted))
    total: NDArray[Any] = np.add.reduce([times * ways.values.astype(dtype) for times, ways in counted])
    return total


def type_of_sum(ways: NDArray[Any]) -> type:
    """`np.int64`, or `object` for Python's integers if the sum might not fit 64 bits."""
    return object if ways.dtype == object else _type_for(int(ways.max(initial=0)) * len(ways))


def total_of(ways: NDArray[Any]) -> int:
    return int(ways.sum(dtype=type_of_sum(ways)))


@cache
def _keep_freed_memory() -> None:
    """Make glibc reuse the memory of tables. Faulting in fresh pages would take a third of the time.

    It keeps freed memory up to twice the size of the largest block that has been freed: see mallopt(3).
    """
    np.empty(16 << 20, np.uint8)


def _type_for(greatest: int) -> type:
    return np.int64 if greatest < 2**63 else object


def _ways_below(problem: Problem, node: PseudoTree, table: _Table) -> _Ways:
    """For each entry of a node's table, the ways to place the events below it."""
    if not node.children or not table.size:
        return _Ways(np.ones(table.size, np.int64), 1)
    product = _ways_of_subtree(problem, node.children[0], table)
    for child in node.children[1:]:
        factor = _ways_of_subtree(problem, child, table)
        most = product.most * factor.most
        dtype = _type_for(max(most, product.most, factor.most))
        product = _Ways(
            product.values.astype(dtype, copy=False) * factor.values.astype(dtype, copy=False), most
        )
    return product


def _ways_of_subtree(problem: Problem, node: PseudoTree, parent: _Table) -> _Ways:
    """For each entry of the parent's table, the ways to place `node` and the events below it."""
    reach = _reach(problem, node.event, node.bounds[0], *_span(parent.ranges))
    if len(node.context) > len(parent.context):
        placings = _entries_of(parent)
        ranges = reach.ranges.take(placings[-1] - reach.first, axis=1) if parent.context else reach.ranges
    else:
        placings, ranges = parent.placings, np.empty_like(parent.ranges)
        _follow_reach(parent.ranges, reach, ranges)
    for bound in node.bounds[1:]:
        _narrow(problem, node.event, bound, placings[parent.context.index(bound.event)], ranges)
    parts, done = [], 0
    for chunk, starts, below in _values_in_chunks(problem, node, placings, ranges):
        sums = _prefix_sums_of(below)
        if len(node.context) > len(parent.context):
            values = np.diff(sums.take(starts))
            parts.append(_Ways(values, int(values.max())))
            continue
        own = parent.ranges, reach, ranges, chunk.start, chunk.stop, starts
        values = np.empty(parent.size - done, np.int64)
        if sums.dtype != object:
            size, most = _add_up(*own, sums, values, _NOTHING)
        else:
            firsts = np.empty_like(values)
            size, _ = _add_up(*own, _NOTHING, values, firsts)
            values = sums[firsts[:size] + values[:size]] - sums[firsts[:size]]
            most = values.max(initial=0)
        parts.append(_Ways(values[:size], most))
        done += size
    if len(parts) == 1:
        return parts[0]
    return _Ways(np.concatenate([part.values for part in parts]), max(part.most for part in parts))


def _values_in_chunks(
    problem: Problem, node: PseudoTree, placings: Int32s, ranges: Int32s
) -> Iterator[tuple[slice, Int64s, _Ways | None]]:
    """The values of the node's table, which covers `ranges`, for one range of placings after another.

    With each come the places among the values at which the ranges start. A leaf needs no table.
    """
    size = ranges.shape[1]
    if not node.children:
        yield slice(0, size), _NOTHING, None
    elif not node.context:
        first, past = _span(ranges)
        np.clip(ranges, first, past, out=ranges)
        table = _Table.without_context(node.event, first, past)
        yield slice(0, size), ranges[0] - np.int64(first), _ways_below(problem, node, table)
    else:
        starts = np.empty(size + 1, np.int64)
        if _lay_out(ranges, starts) > _WIDE * size:
            for event, bound in node.look_ahead:
                reached = np.repeat(np.array([[0], [problem.end[event]]], np.int32), size, axis=1)
                _narrow(problem, event, bound, placings[node.context.index(bound.event)], reached)
                ranges[1, reached[0] >= reached[1]] = 0
            _lay_out(ranges, starts)
        for chunk in _chunks(starts):
            own = starts[chunk.start : chunk.stop + 1] - starts[chunk.start]
            filled = np.flatnonzero(ranges[0, chunk] < ranges[1, chunk])
            kept, kept_ranges = (array[:, chunk].take(filled, axis=1) for array in (placings, ranges))
            table = _Table(node.event, node.context, kept, kept_ranges, int(own[-1]))
            yield chunk, own, _ways_below(problem, node, table)


def _prefix_sums_of(ways: _Ways | None) -> NDArray[Any]:
    if ways is None:
        return _NOTHING
    if _type_for(ways.most * len(ways.values)) is object:
        return np.cumsum(np.append(0, ways.values), dtype=object)
    sums = np.empty(len(ways.values) + 1, np.int64)
    _prefix_sums(ways.values.astype(np.int64, copy=False), sums)
    return sums


def _chunks(starts: Int64s) -> Iterator[slice]:
    """Ranges of placings with about `_CHUNK` entries."""
    first, end, interrupted = 0, len(starts) - 1, stop_flag()
    size = starts[end] // max(starts[end] // _CHUNK, 1) + 1
    while first < end:
        if interrupted[0]:
            raise KeyboardInterrupt
        past = min(int(starts.searchsorted(starts[first] + size)), end)
        yield slice(first, past)
        first = past


def _entries_of(table: _Table) -> Int32s:
    """The rows of the context and of the table's own event, in each entry."""
    entries = np.empty((len(table.context) + 1, table.size), np.int32)
    _list_entries(table.placings, table.ranges, entries)
    return entries


def _reach(problem: Problem, event: int, bound: Bound, first: int, past: int) -> _Reach:
    """The rows of `event` that meet the bound, for the ancestor's rows from `first` to `past`."""
    least, most = -UNBOUNDED if bound.least is None else clipped(bound.least), clipped(bound.most)
    return _Reach(first, reach_within(problem, problem.rows.at(slice(first, past)), event, least, most))


def _narrow(problem: Problem, event: int, bound: Bound, rows: Int32s, ranges: Int32s) -> None:
    """Narrow each placing's range of rows of `event` by a bound with the placing's row in `rows`."""
    _intersect(_reach(problem, event, bound, int(rows.min()), int(rows.max()) + 1), rows, ranges)


@lean_kernel
def _span(ranges: Int32s) -> tuple[int, int]:
    """The least range that holds all those that are not empty."""
    first, past = 2**31, 0
    for placing in range(ranges.shape[1]):
        is_empty = ranges[0, placing] >= ranges[1, placing]
        first = min(first, ranges[0, placing] + is_empty * 2**31)
        past = max(past, ranges[1, placing] - is_empty * 2**31)
    return min(first, past), past


@lean_kernel
def _follow_reach(parent: Int32s, reach: _Reach, ranges: Int32s) -> None:
    """For each range of the parent, the least range that holds all the rows that it reaches."""
    for placing in range(ranges.shape[1]):
        filled = -np.int64(parent[0, placing] < parent[1, placing])  # a mask, as a branch is unpredictable
        first, last = parent[0, placing] - reach.first, parent[1, placing] - 1 - reach.first
        ranges[0, placing] = reach.ranges[0, np.uint64(first & filled)]
        ranges[1, placing] = reach.ranges[1, np.uint64(last & filled)] & filled


@lean_kernel
def _intersect(reach: _Reach, rows: Int32s, ranges: Int32s) -> None:
    for placing in range(len(rows)):
        row = np.uint64(rows[placing] - reach.first)
        ranges[0, placing] = max(reach.ranges[0, row], ranges[0, placing])
        ranges[1, placing] = min(reach.ranges[1, row], ranges[1, placing])


@lean_kernel
def _lay_out(ranges: Int32s, starts: Int64s) -> int:
    """Put the ranges end to end: fill in where each starts, and return their total size."""
    size = starts[0] = 0
    for placing in range(ranges.shape[1]):
        ranges[1, placing] = past = max(ranges[0, placing], ranges[1, placing])
        starts[placing + 1] = size = size + past - ranges[0, placing]
    return size


@lean_kernel
def _list_entries(placings: Int32s, ranges: Int32s, entries: Int32s) -> None:
    for place in range(len(entries)):
        start, own = 0, entries[place]
        for placing in range(ranges.shape[1]):
            first, size = ranges[0, placing], ranges[1, placing] - ranges[0, placing]
            for at in range(size):
                own[np.uint64(start + at)] = placings[place, placing] if place < len(placings) else first + at
            start += size


@lean_kernel
def _prefix_sums(values: Int64s, sums: Int64s) -> None:
    total = sums[0] = 0
    for place in range(len(values)):
        sums[place + 1] = total = total + values[place]


@lean_kernel
def _add_up(
    parent: Int32s,
    reach: _Reach,
    ranges: Int32s,
    begin: int,
    end: int,
    starts: Int64s,
    sums: Int64s,
    values: Int64s,
    firsts: Int64s,
) -> tuple[int, int]:
    """For each of the parent's entries in some placings, add up the values of the rows that it allows.

    With no `sums` the rows are only counted, and `firsts`, unless it is empty, gets the entry of the first.
    Return the number of the parent's entries, and their greatest total.
    """
    entry = most = 0
    for at in range(begin, end):
        placing = np.uint64(at)
        low, high = ranges[0, placing], ranges[1, placing]
        shift = starts[np.uint64(at - begin)] - low if len(starts) else 0
        row, stop = parent[0, placing] - reach.first, parent[1, placing] - reach.first
        while row < stop:
            first = min(max(reach.ranges[0, np.uint64(row)], low), high)
            past = max(min(reach.ranges[1, np.uint64(row)], high), first)
            total = (
                sums[np.uint64(past + shift)] - sums[np.uint64(first + shift)] if len(sums) else past - first
            )
            values[np.uint64(entry)] = total
            if len(firsts):
                firsts[entry] = first + shift
            entry, row, most = entry + 1, row + 1, max(most, total)
    return entry, most
