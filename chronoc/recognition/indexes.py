"""Two indexes that answer questions about a range of rows in logarithmic time.

A *maximum tree* (a segment tree) finds the next value that is large enough, and values can be lowered.
A *wavelet matrix* counts the numbers below a limit, and never changes. Each is a run of integers that
begins at the offset `at` of a larger array.
"""

import numpy as np

from chronoc.jit import Int64s, inlined_step, kernel_step, lean_kernel

LOWEST = -(2**62)
_HEADER = 3
"""A wavelet matrix begins with its size, its number of levels, and the length of a level."""


def tree_width(size: int) -> int:
    """The place of the first leaf in a tree of `size` values. Node n has the children 2n and 2n + 1."""
    return 1 << max(size - 1, 0).bit_length()


def maximum_tree(values: Int64s) -> Int64s:
    """The tree over `values`.

    >>> next_reaching(maximum_tree(np.array([9, 1, 3, 7, 8])), 0, tree_width(5), 1, 5, 7)
    3
    """
    width, size = tree_width(len(values)), len(values)
    tree = np.full(width + size + 1, LOWEST)
    tree[width:-1] = values
    while width > 1:
        width, size = width // 2, (size + 1) // 2
        children = tree[2 * width : 2 * (width + size)]
        np.maximum(children[::2], children[1::2], out=tree[width : width + size])
    return tree


@inlined_step
def next_reaching(trees: Int64s, at: int, width: int, place: int, stop: int, least: int) -> int:
    """The first place from `place` whose value is at least `least`, or `stop`."""
    node, span = width + place, 1
    while place < stop:
        if trees[at + node] < least:
            node, place = node + 1, place + span
            if not node & 1:
                node, span = node >> 1, span << 1
        elif span > 1:
            node, span = node << 1, span >> 1
        else:
            return place
    return stop


@kernel_step
def largest(trees: Int64s, at: int, width: int, first: int, past: int) -> int:
    """The largest value of a range."""
    found, first, past = LOWEST, first + width, past + width
    while first < past:
        found = max(found, trees[at + first], trees[at + past - 1])
        first, past = (first + 1) >> 1, past >> 1
    return found


@kernel_step
def lower(trees: Int64s, at: int, width: int, place: int, value: int) -> None:
    """Lower one value to `value`, if it is higher."""
    node = width + place
    while node and trees[at + node] > value:
        trees[at + node] = value
        value, node = max(value, trees[at + (node ^ 1)]), node >> 1


def wavelet_matrix(numbers: Int64s, bound: int, weights: Int64s | None = None) -> Int64s:
    """The matrix of numbers from 0 to `bound`. With `weights`, it adds those up where it would count.

    >>> int(count_below(wavelet_matrix(np.array([5, 0, 3, 1]), 5), 0, 1, 4, 3))
    2
    """
    size, levels = len(numbers), bound.bit_length()
    length = size // 32 + 1 + (0 if weights is None else size + 1)
    matrix = np.zeros(_HEADER + levels * length, np.int64)
    matrix[:_HEADER] = size, levels, length
    columns = np.empty((2, 1 if weights is None else 2, size), np.int64)
    columns[0] = numbers if weights is None else (numbers, weights)
    _fill_levels(matrix, columns)
    return matrix


@lean_kernel
def _fill_levels(matrix: Int64s, columns: Int64s) -> None:
    """Each level holds one bit of each number, from the highest, and then moves the zeros to the front.

    A word holds 32 bits, and above them the number of ones before it. The running sums of any weights follow.
    """
    size, levels, length = matrix[0], matrix[1], matrix[2]
    for level in range(levels):
        source, target = columns[level & 1], columns[1 - (level & 1)]
        begin, shift, ones = _HEADER + level * length, levels - 1 - level, 0
        for place in range(size):
            bit = (source[0, place] >> shift) & 1
            matrix[begin + (place >> 5)] += bit << (place & 31)
            ones += bit
            if place & 31 == 31:
                matrix[begin + (place >> 5) + 1] = ones << 32
        next_zero, next_one = 0, size - ones
        for place in range(size):
            bit = (source[0, place] >> shift) & 1
            for column in range(len(source)):
                target[column, next_one if bit else next_zero] = source[column, place]
            next_zero, next_one = next_zero + 1 - bit, next_one + bit
        sums = begin + size // 32 + 1
        for place in range(size if len(source) > 1 else 0):
            matrix[sums + place + 1] = matrix[sums + place] + target[1, place]


@inlined_step
def _ones_before(values: Int64s, level_at: int, place: int) -> int:
    word = values[level_at + (place >> 5)]
    bits = word & ((1 << (place & 31)) - 1)
    bits -= (bits >> 1) & 0x55555555
    bits = (bits & 0x33333333) + ((bits >> 2) & 0x33333333)
    return int((word >> 32) + ((((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF))


@kernel_step
def count_below(values: Int64s, at: int, first: int, past: int, limit: int) -> int:
    """How many numbers of a range are below `limit`, which is at most the matrix's bound."""
    size, levels, length = values[at], values[at + 1], values[at + 2]
    words, total = size // 32 + 1, 0
    for level in range(levels):
        if first >= past:
            break
        begin = at + _HEADER + level * length
        ones_first, ones_past = _ones_before(values, begin, first), _ones_before(values, begin, past)
        first, past = first - ones_first, past - ones_past
        if (limit >> (levels - 1 - level)) & 1:
            sums = begin + words
            total += values[sums + past] - values[sums + first] if length > words else past - first
            zeros = size - _ones_before(values, begin, size)
            first, past = zeros + ones_first, zeros + ones_past
    return total


@kernel_step
def nth_smallest(values: Int64s, at: int, first: int, past: int, rank: int) -> int:
    """The number of a range that has `rank` others before it once they are sorted."""
    size, levels, length, found = values[at], values[at + 1], values[at + 2], 0
    for level in range(levels):
        begin = at + _HEADER + level * length
        ones_first, ones_past = _ones_before(values, begin, first), _ones_before(values, begin, past)
        first, past, found = first - ones_first, past - ones_past, 2 * found
        if rank >= past - first:
            rank, found, zeros = rank - (past - first), found + 1, size - _ones_before(values, begin, size)
            first, past = zeros + ones_first, zeros + ones_past
    return found
