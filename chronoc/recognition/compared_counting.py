"""Counting the matches of a tree-shaped chronicle whose comparisons lie along the tree's edges.

From the leaves up, each row gets the number of ways to place the events below it. That is a sum over the
child's rows that are within the bounds and pass the comparisons, which a wavelet matrix gives at once.
"""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from chronoc.jit import Int64s, lean_kernel
from chronoc.logs.cells import EMPTY
from chronoc.model.network import minimum_spanning_tree, shortest_paths
from chronoc.recognition.coded_comparisons import CodedComparison, passing_ranges
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.indexes import count_below, wavelet_matrix
from chronoc.recognition.problem import UNBOUNDED, Problem
from chronoc.recognition.reach import reach_of

FEW_PAIRS = 32
"""With no more pairs than this within the bounds for each row, a search is faster."""
_MOST_DIFFERENCES = 3
"""Each `!=` between two events doubles the work."""


def count_with_comparisons(compiled: CompiledChronicle) -> Int64s | None:
    """The number of matches with each row of the first event, or None if a search must count them."""
    if not len(compiled.layout.comparisons) or compiled.chronicle.counts:
        return None
    problem = compiled.unindexed
    sizes = (problem.end - problem.begin).tolist()
    if not all(sizes) or problem.may_collide.any() or (tree := _tree(compiled)) is None:
        return None
    reach = {child: reach_of(problem, parent, child) - problem.begin[child] for parent, child in tree}
    if all((past - first).mean() <= FEW_PAIRS for first, past in reach.values()):
        return None
    ways = [np.ones(size, np.int64) for size in sizes]
    for parent, child in reversed(tree):
        if int(ways[child].max()) * sizes[child] * int(ways[parent].max()) >= UNBOUNDED:
            return None
        if (sums := _sum_over_partners(problem, parent, child, reach[child], ways[child])) is None:
            return None
        ways[parent] *= sums
    return ways[0]


def _tree(compiled: CompiledChronicle) -> list[tuple[int, int]] | None:
    """Pairs (parent, child) that include every compared pair, and whose bounds imply all the others."""
    records, distances = compiled.unindexed.comparisons, compiled.distances
    assert distances is not None
    compared = {frozenset(pair) for pair in records[["left", "right"]].tolist()}
    bounded = {frozenset(edge[:2]) for edge in compiled.chronicle.network.edges}
    tree = minimum_spanning_tree(compiled.size, lambda i, j: ({i, j} not in compared, {i, j} not in bounded))
    arcs = [(a, b, d) for i, j in tree for a, b in ((i, j), (j, i)) if (d := distances[a][b]) is not None]
    is_whole = compared <= set(map(frozenset, tree)) and shortest_paths(compiled.size, arcs) == distances
    return tree if is_whole else None


def _sum_over_partners(
    problem: Problem, parent: int, child: int, reach: Int64s, ways: Int64s
) -> Int64s | None:
    """For each row of the parent, the total `ways` of the child's rows that can go with it."""
    records = [one for one in problem.comparisons if {one["left"], one["right"]} == {parent, child}]
    comparisons = [CodedComparison.of(problem, record, child) for record in records]
    if not comparisons:
        sums = np.append(0, np.cumsum(ways))
        return np.asarray(sums[reach[1]] - sums[reach[0]])
    if sum(one.is_difference for one in comparisons) > _MOST_DIFFERENCES:
        return None
    totals = np.zeros(reach.shape[1], np.int64)
    for sign, conjunction in _without_differences(comparisons):
        if (ranges := passing_ranges(conjunction)) is None:
            return None
        matrix = wavelet_matrix(ranges.order, len(ways), None if (ways == 1).all() else ways[ranges.order])
        _add_sums(matrix, ranges.low, ranges.high, reach, sign, totals)
    return totals


def _without_differences(comparisons: list[CodedComparison]) -> Iterator[tuple[int, list[CodedComparison]]]:
    """Inclusion and exclusion: the pairs that differ are those that are filled, less those that are equal."""

    def choices(one: CodedComparison) -> list[tuple[int, CodedComparison]]:
        if not one.is_difference:
            return [(1, one)]
        filled = CodedComparison(
            np.where(one.left == EMPTY, EMPTY, 0), np.where(one.right == EMPTY, EMPTY, 0)
        )
        return [(1, filled), (-1, CodedComparison(one.left, one.right))]

    for chosen in product(*map(choices, comparisons)):
        yield prod(sign for sign, _ in chosen), [one for _, one in chosen]


@lean_kernel
def _add_sums(matrix: Int64s, low: Int64s, high: Int64s, reach: Int64s, sign: int, totals: Int64s) -> None:
    for row in range(len(totals)):
        before = count_below(matrix, 0, low[row], high[row], reach[0, row])
        totals[row] += sign * (count_below(matrix, 0, low[row], high[row], reach[1, row]) - before)
