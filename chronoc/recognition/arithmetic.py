"""Exact arithmetic on attributes, prepared for the kernel: comparisons with a factor, and sums."""

from fractions import Fraction
from math import ceil, floor, lcm
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.categorical import as_written
from chronoc.logs.cells import EMPTY, compared_cells, equality_codes
from chronoc.logs.decimals import decimals_of
from chronoc.logs.eventlog import EventLog
from chronoc.model import Count
from chronoc.recognition.problem import LIMB_BITS
from chronoc.text import quoted

MAX_SUM_DIGITS = 100
"""The digits of a sum, from its first to its last decimal place."""


def linear_codes(left: pl.Series, right: pl.Series, factor: Fraction, offset: Fraction) -> Int64s:
    """Codes for `left`, then for `factor * right + offset`, that are in the order of those numbers.

    >>> linear_codes(pl.Series(["0.3", "x"]), pl.Series([0.1, 0.2]), Fraction(1), Fraction("0.2")).tolist()
    [0, -1, 0, 1]
    """
    sides = decimals_of(left), decimals_of(right)
    weights = Fraction(1, 10 ** sides[0].places), factor / 10 ** sides[1].places
    common = lcm(offset.denominator, *(weight.denominator for weight in weights))
    values = np.append(
        sides[0].times_plus(int(weights[0] * common), 0),
        sides[1].times_plus(int(weights[1] * common), int(offset * common)),
    )
    is_number = np.append(sides[0].is_number, sides[1].is_number)
    codes = np.full(len(values), EMPTY, np.int64)
    if values.dtype == object:
        codes[is_number] = np.unique(values[is_number], return_inverse=True)[1]
    else:
        codes[is_number] = equality_codes([pl.Series(values[is_number])])  # these keep integers' order
    parts = np.split(codes, [len(sides[0].units)])
    return np.concatenate([part[side.codes] for part, side in zip(parts, sides, strict=True)])


class PrefixSums(NamedTuple):
    """The sums of a count's first 0, 1, 2... rows, followed by its `min` and `max`, in units of 10**-places.

    Numbers that could overflow are split into limbs of `LIMB_BITS` bits, which are summed with no carry.
    `limbs` has a row for each, the most significant first.
    """

    limbs: Int64s
    places: int


def prefix_sums(log: EventLog, count: Count, positions: Int32s) -> PrefixSums:
    """A cell with no digit in it, such as `-`, adds nothing. Any other must be a number of 0 or more."""
    assert count.sum is not None
    cells = compared_cells(log, count.sum, positions, "<")
    read = decimals_of(cells)
    _refuse(log, count.sum, positions, (read.units < 0)[read.codes], "is negative")
    if not read.is_number.all():
        others = ~read.is_number[read.codes]
        is_amount = as_written(cells.filter(others)).str.contains(r"(?i)[0-9]|^[+-]?inf(inity)?$")
        _refuse(log, count.sum, positions[others], is_amount.fill_null(False).to_numpy(), "is not a number")
    unreached = read.largest * len(positions) + 1
    if unreached > 10**MAX_SUM_DIGITS:
        raise LimitError(f'the sum of "{count.sum}" is past the limit of {MAX_SUM_DIGITS} digits. Round it.')
    most = unreached if count.max is None else floor(count.max * 10**read.places)
    bounds = min(ceil(count.min * 10**read.places), unreached), min(most, unreached)
    is_narrow = unreached < 1 << 2 * LIMB_BITS
    shifts = [0] if is_narrow else range(0, unreached.bit_length(), LIMB_BITS)[::-1]
    mask = -1 if is_narrow else (1 << LIMB_BITS) - 1
    limbs = np.zeros((len(shifts), len(positions) + 3), np.int64)
    for limb, shift in zip(limbs, shifts, strict=True):
        np.cumsum(((read.units >> shift) & mask).astype(np.int64)[read.codes], out=limb[1:-2])
        limb[-2:] = [(bound >> shift) & mask for bound in bounds]
    return PrefixSums(limbs, read.places)


def _refuse(log: EventLog, name: str, positions: Int32s, wrong: Flags, why: str) -> None:
    if wrong.any():
        first = positions[wrong].min(keepdims=True)
        raise LogError(
            f'in column "{name}", {quoted(as_written(log.attribute(name, first))[0])} (row'
            f" {log.row_numbers(first)[0]}) {why}, and a `sum` adds numbers of 0 or more."
            f" To leave such rows out, give the count `where: {{{name}: {{min: 0}}}}`."
        )
