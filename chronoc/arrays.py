"""Helpers for NumPy columns: stable sorting, runs of equal values, and searching sorted rows in kernels."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, inlined_step, kernel_step, lean_kernel

Column = NDArray[np.signedinteger[Any]]
Order = Int64s | slice
"""What to index a column with. It is `AS_IT_IS` when nothing has to move."""

AS_IT_IS = slice(None)

_FEW_KEYS = 10_000
"""With fewer keys, NumPy finishes sorting before a kernel would have loaded."""
_DIGIT, _WIDEST_DIGIT = 12, 17
"""The bits that each pass sorts, so that its counters fit the CPU cache; and the most if one pass will do."""


def ascending(keys: Column) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


def stable_order(keys: Column) -> Order:
    """The order that sorts `keys`, keeping equal keys as they are. Long columns get a radix sort."""
    if ascending(keys):
        return AS_IT_IS
    if len(keys) < _FEW_KEYS:
        return np.argsort(keys, kind="stable")
    least = int(keys.min())
    bits = (int(keys.max()) - least).bit_length()
    width = bits if bits <= _WIDEST_DIGIT else ceil(bits / ceil(bits / _DIGIT))
    rest, order = np.subtract(keys, least, dtype=np.int64), np.zeros(0, np.int64)
    for done in range(width, bits + width, width):
        next_rest, next_order = np.empty(len(keys) * (done < bits), np.int64), np.empty(len(keys), np.int64)
        _sort_by_last_digit(rest, order, width, np.zeros(2**width + 1, np.int64), next_rest, next_order)
        rest, order = next_rest, next_order
    return order


@lean_kernel
def _sort_by_last_digit(
    keys: Int64s, order: Int64s, width: int, places: Int64s, next_keys: Int64s, next_order: Int64s
) -> None:
    """One pass of a radix sort. `order` is empty on the first, and `next_keys` on the last."""
    mask = (1 << width) - 1
    for at in range(len(keys)):
        places[np.uint64((keys[at] & mask) + 1)] += 1
    for digit in range(mask):
        places[digit + 1] += places[digit]
    for at in range(len(keys)):
        own = np.uint64(keys[at] & mask)
        place = np.uint64(places[own])
        places[own] += 1
        next_order[place] = order[at] if len(order) else at
        if len(next_keys):
            next_keys[place] = np.uint64(keys[at]) >> np.uint64(width)


def followed_by(first: Order, second: Order) -> Order:
    """The order that has the effect of indexing with `first`, and then with `second`."""
    return second if isinstance(first, slice) else first[second]


def order_by(groups: Column, dates: Column) -> Order:
    """The stable order by group, then by date."""
    by_group = stable_order(groups)
    grouped, dated = groups[by_group], dates[by_group]
    if ((dated[1:] >= dated[:-1]) | (grouped[1:] != grouped[:-1])).all():
        return by_group
    by_date = stable_order(dates)
    return followed_by(by_date, stable_order(groups[by_date]))


def run_starts(*columns: Column) -> Int64s:
    """Where each run of equal rows begins."""
    begins = np.zeros(len(columns[0]), np.bool_)
    begins[:1] = True
    for column in columns:
        begins[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(begins)


def run_numbers(sizes: Int64s) -> Int64s:
    """For runs of these sizes, the number of the run that each row is in.

    >>> run_numbers(np.array([2, 0, 3])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(sizes)), sizes)


def ranges(sizes: Int64s) -> Int64s:
    """For runs of these sizes, the index of each row within its run.

    >>> ranges(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    places: Int64s = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places


@kernel_step
def first_at_least(column: NDArray[Any], at: int, stop: int, value: int) -> int:
    """The first row from `at` whose value is at least `value`, or `stop`. The column is sorted.

    >>> first_at_least(np.array([1, 3, 3, 8]), 0, 4, 3)
    1
    """
    return _gallop(None, column, at, stop, 0, value)


@inlined_step
def first_in_group(groups: Int32s, dates: Int64s, at: int, stop: int, group: int, date: int) -> int:
    """The first row from `at` that is not before `date` in `group`, or `stop`.

    Rows are sorted by group, then by date. The row that is found may belong to a later group.

    >>> first_in_group(np.array([0, 1, 1, 2]), np.array([9, 2, 5, 0]), 0, 4, 1, 3)
    2
    """
    return _gallop(groups, dates, at, stop, group, date)


@inlined_step
def _gallop(groups: Int32s | None, column: NDArray[Any], at: int, stop: int, group: int, value: int) -> int:
    """Exponential search, whose cost grows with the distance moved. Most searches move only a few rows."""
    for _ in range(4):
        if at >= stop or not _is_before(groups, column, at, group, value):
            return at
        at += 1
    step = 4
    while at + step < stop and _is_before(groups, column, at + step, group, value):
        at += step + 1
        step *= 2
    stop = min(stop, at + step)
    while at < stop:
        middle = (at + stop) >> 1
        if _is_before(groups, column, middle, group, value):
            at = middle + 1
        else:
            stop = middle
    return at


@inlined_step
def _is_before(groups: Int32s | None, column: NDArray[Any], row: int, group: int, value: int) -> Any:
    unsigned = np.uint64(row)  # spares Numba the test for a negative index
    if groups is None:
        return column[unsigned] < value
    return groups[unsigned] < group or (groups[unsigned] == group and column[unsigned] < value)
