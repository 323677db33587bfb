"""Helpers for NumPy columns: stable orders, and runs of equal values."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int64s, lean_kernel

Column = NDArray[np.signedinteger[Any]]
Order = Int64s | slice
"""What to index a column with. It is `AS_IT_IS` when nothing has to move."""

AS_IT_IS = slice(None)

_FEW_KEYS = 10_000
"""Below this, NumPy sorts in less time than a kernel takes to load."""
_DIGIT, _WIDEST_DIGIT = 12, 17
"""Bits sorted in each pass, so that its counters stay in the cache; and the most for a single pass."""


def ascending(keys: Column) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


def stable_order(keys: Column) -> Order:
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
    """The run that each row is in.

    >>> run_numbers(np.array([2, 0, 3])).tolist()
    [0, 0, 2, 2, 2]
    """
    return np.repeat(np.arange(len(sizes)), sizes)


def ranges(sizes: Int64s) -> Int64s:
    """The place of each row in its run.

    >>> ranges(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    places: Int64s = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return places
