"""Stable orders of columns, at little cost where they are in order already."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int64s

Column = NDArray[np.signedinteger[Any]]
Order = Int64s | slice
"""What to index a column with. It is `AS_IT_IS` when nothing has to move."""

AS_IT_IS = slice(None)


def ascending(keys: Column) -> bool:
    return bool((keys[1:] >= keys[:-1]).all())


def stable_order(keys: Column) -> Order:
    if ascending(keys):
        return AS_IT_IS
    least, bits = int(keys.min()), len(keys).bit_length()
    if (int(keys.max()) - least).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    # NumPy sorts values several times faster than it finds their order, so each carries its place.
    packed = np.subtract(keys, least, dtype=np.int64)
    packed <<= bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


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
