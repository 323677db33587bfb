"""Counting the matches of a tree-shaped chronicle by prefix sums, without visiting any of them."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, lean_kernel
from chronoc.model.network import Distances, shortest_paths
from chronoc.recognition.problem import Problem

Tree = dict[int, list[int]]
"""The children of each event. The first event is the root."""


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

    pairs = sorted(combinations(range(size), 2), key=looseness)
    tree: Tree = {0: []}
    arcs = []
    while len(tree) < size:
        i, j = next((i, j) for i, j in pairs if (i in tree) != (j in tree))
        parent, child = (i, j) if i in tree else (j, i)
        tree[parent].append(child)
        tree[child] = []
        arcs += [(a, b, d) for a, b in ((i, j), (j, i)) if (d := distances[a][b]) is not None]
    return tree if shortest_paths(size, arcs) == distances else None


def count_along(problem: Problem, tree: Tree, event: int, begin: int, end: int) -> NDArray[Any]:
    """For each of an event's rows from `begin` to `end`, the ways to place the events below it."""
    ways: NDArray[Any] = np.ones(end - begin, np.int64)
    for number, child in enumerate(tree[event] if end > begin else []):
        ranges = np.empty((2, end - begin), np.int64)
        least, most = -problem.distance[child, event], problem.distance[event, child]
        _find_ranges(
            problem.rows.groups,
            problem.rows.dates,
            begin,
            *_domain(problem, child, begin),
            least,
            most,
            ranges,
        )
        if tree[child]:
            first, past = int(ranges[0, 0]), int(ranges[1, -1])
            sums = running_sums(count_along(problem, tree, child, first, past))
            ranges -= first
            ranges = sums[ranges]
        below = ranges[1] - ranges[0]
        ways = _product(ways, below) if number else below
    return ways


def _domain(problem: Problem, child: int, parent_row: int) -> tuple[int, int]:
    begin, end = problem.begin[child], problem.end[child]
    groups = problem.rows.groups
    return int(begin + np.searchsorted(groups[begin:end], groups[parent_row])), int(end)


def running_sums(ways: NDArray[Any]) -> NDArray[Any]:
    """The sum before each place, and of all: in Python's own integers if 64 bits might not hold it."""
    sums = np.zeros(len(ways) + 1, np.int64 if int(ways.max(initial=0)) * len(ways) < 2**63 else object)
    np.cumsum(ways, dtype=sums.dtype, out=sums[1:])
    return sums


def _product(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    fits = int(first.max()) * int(second.max()) < 2**63
    product: NDArray[Any] = first * second if fits else first.astype(object) * second.astype(object)
    return product


@lean_kernel
def _ranks(dates: Int64s, begin: int, end: int, child: int, stop: int, delay: int, ranks: Int64s) -> None:
    """For each row from `begin` to `end`, the first child row that is more than `delay` after it."""
    row = begin
    while row < end and child < stop:
        # A merge with no branch: which side moves is as good as random.
        ranks[np.uint64(row - begin)] = child
        passed = dates[np.uint64(child)] <= dates[np.uint64(row)] + delay
        child += passed
        row += 1 - passed
    for rest in range(row, end):
        ranks[rest - begin] = stop


@lean_kernel
def _find_ranges(
    groups: Int32s,
    dates: Int64s,
    begin: int,
    child: int,
    child_end: int,
    least: int,
    most: int,
    ranges: Int64s,
) -> None:
    """For each row from `begin` on, the range of the child's rows that are `least` to `most` later."""
    row, end = begin, begin + ranges.shape[1]
    while row < end:
        group, past = groups[row], end
        if groups[end - 1] != group:
            past = row
            while groups[past] == group:
                past += 1
        while child < child_end and groups[child] < group:
            child += 1
        stop = child_end
        if child < child_end and groups[child_end - 1] != group:
            stop = child
            while groups[stop] == group:
                stop += 1
        _ranks(dates, row, past, child, stop, least - 1, ranges[0, row - begin :])
        _ranks(dates, row, past, ranges[0, row - begin], stop, most, ranges[1, row - begin :])
        row, child = past, stop
