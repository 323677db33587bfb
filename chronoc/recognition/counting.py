"""Counting the matches of a tree-shaped chronicle by prefix sums, without visiting any of them."""

from functools import cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import first_at_least
from chronoc.jit import Int64s, inlined_step, lean_kernel
from chronoc.model.network import Distances, minimum_spanning_tree, shortest_paths
from chronoc.recognition.domains import Rows
from chronoc.recognition.problem import Problem

Tree = dict[int, list[int]]
"""The children of each event. The first event is the root."""


def tree_of(edges: list[tuple[int, int]]) -> Tree:
    """The tree of the pairs (parent, child) that `minimum_spanning_tree` returns."""
    tree: Tree = {0: []}
    for parent, child in edges:
        tree[parent].append(child)
        tree[child] = []
    return tree


def spanning_tree(distances: Distances) -> Tree | None:
    """A tree whose bounds imply all the others, if one is found."""
    size = len(distances)

    def looseness(pair: tuple[int, int]) -> tuple[int, int, int]:
        i, j = pair
        bounds = [d for d in (distances[i][j], distances[j][i]) if d is not None]
        between = sum(
            (first := distances[a][via]) is not None
            and (second := distances[via][b]) is not None
            and first + second == distances[a][b]
            for a, b in ((i, j), (j, i))
            for via in range(size)
            if via not in pair
        )
        return (2 if not bounds else between > 0), -len(bounds), sum(bounds) if len(bounds) == 2 else between

    edges = minimum_spanning_tree(size, cache(lambda i, j: (looseness(pair := (min(i, j), max(i, j))), pair)))
    arcs = [(a, b, d) for i, j in edges for a, b in ((i, j), (j, i)) if (d := distances[a][b]) is not None]
    return tree_of(edges) if shortest_paths(size, arcs) == distances else None


def count_along(problem: Problem, tree: Tree, event: int, begin: int, end: int) -> NDArray[Any]:
    """For each of an event's rows from `begin` to `end`, the ways to place the events below it."""
    factors = []
    for child in tree[event] if end > begin else []:
        ranges = np.empty((2, end - begin), np.int64)
        least, most = -problem.distance[child, event], problem.distance[event, child]
        _find_ranges(problem.rows, begin, *_reachable(problem, child, begin, least), least, most, ranges)
        if tree[child]:
            first, past = int(ranges[0, 0]), int(ranges[1, -1])
            sums = _running_sums(count_along(problem, tree, child, first, past))
            ranges -= first
            ranges = sums.take(ranges)
        factors.append(ranges[1] - ranges[0])
    return reduce(_product, factors) if factors else np.ones(end - begin, np.int64)


def _reachable(problem: Problem, child: int, parent_row: int, least: int) -> tuple[int, int]:
    """The range of the child's rows that can pair with `parent_row` or with a later row of the parent."""
    begin, end = problem.begin[child], problem.end[child]
    groups, dates, group = problem.rows.groups, problem.rows.dates, problem.rows.groups[parent_row]
    first, past = (begin + groups[begin:end].searchsorted(group, side) for side in ("left", "right"))
    return int(first + dates[first:past].searchsorted(dates[parent_row] + least)), int(end)


def type_of_sum(ways: NDArray[Any]) -> type:
    """`np.int64`, or `object` for Python's integers if the sum might not fit 64 bits."""
    return np.int64 if int(ways.max(initial=0)) * len(ways) < 2**63 and ways.dtype != object else object


def total_of(ways: NDArray[Any]) -> int:
    return int(ways.sum(dtype=type_of_sum(ways)))


def _running_sums(ways: NDArray[Any]) -> NDArray[Any]:
    sums: NDArray[Any] = np.empty(len(ways) + 1, type_of_sum(ways))
    sums[0] = 0
    np.cumsum(ways, dtype=sums.dtype, out=sums[1:])
    return sums


def _product(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    fits = int(first.max()) * int(second.max()) < 2**63
    product: NDArray[Any] = first * second if fits else first.astype(object) * second.astype(object)
    return product


@inlined_step
def _advance(dates: Int64s, at: int, stop: int, date: int) -> int:
    """`first_at_least` with a branch-free first step, because short moves are too random to predict."""
    if at + 4 <= stop:
        passed = 0
        for ahead in range(4):
            passed += dates[np.uint64(at + ahead)] < date
        at += passed
        if passed < 4:
            return at
    return first_at_least(dates, at, stop, date)


@lean_kernel
def _find_ranges(
    rows: Rows, begin: int, child: int, child_end: int, least: int, most: int, ranges: Int64s
) -> None:
    """For each row from `begin` on, the range of the child's rows that are `least` to `most` later."""
    groups, dates = rows.groups, rows.dates
    group, first, past, stop = -1, child, child, child
    for at in range(ranges.shape[1]):
        row = np.uint64(begin + at)
        if groups[row] != group:
            group = groups[row]
            while stop < child_end and groups[np.uint64(stop)] < group:
                stop += 1
            first = past = stop
            if groups[child_end - 1] == group:
                stop = child_end
            while stop < child_end and groups[np.uint64(stop)] == group:
                stop += 1
        first = _advance(dates, first, stop, dates[row] + least)
        past = _advance(dates, past, stop, dates[row] + most + 1)
        ranges[0, at], ranges[1, at] = first, past
