"""Cells as exact decimal numbers, for arithmetic in which 0.1 + 0.2 is 0.3."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s
from chronoc.logs.categorical import as_written, number_cells
from chronoc.text import quoted

MAX_DIGITS = 400
"""The digits of a cell on each side of its point, once it is written out. Every float has fewer."""

_DECIMAL = r"^(?<sign>[+-]?)(?<whole>[0-9]*)\.?(?<fraction>[0-9]*?)0*(?:[eE](?<exponent>[+-]?[0-9]{1,9}))?$"
_INT64_DIGITS = 18


class Decimals(NamedTuple):
    """Cell i is `units[codes[i]] / 10**places` if `is_number[codes[i]]`. Otherwise its units are 0.

    `units` has 64-bit integers if they fit, and Python's own if not. `codes` is a whole slice if each cell
    has its own entry.
    """

    units: NDArray[Any]
    is_number: Flags
    codes: Int32s | slice
    places: int

    @property
    def largest(self) -> int:
        """The greatest magnitude of the units."""
        return max(int(self.units.max(initial=0)), -int(self.units.min(initial=0)))

    def times_plus(self, factor: int, offset: int) -> NDArray[Any]:
        """`units * factor + offset`, without overflow."""
        fits = max(self.largest, 1) * abs(factor) + abs(offset) < 10**_INT64_DIGITS
        result: NDArray[Any] = self.units.astype(np.int64 if fits and factor else object) * factor + offset
        return result


def decimals_of(cells: pl.Series) -> Decimals:
    """Read cells whose numbers are in their plain spelling. A float is the shortest decimal that gives it.

    >>> read = decimals_of(pl.Series(["0.25", "3", None, "1e-1", "3"]))
    >>> read.units[read.codes].tolist(), read.places
    ([25, 300, 0, 10, 300], 2)
    """
    whole = None if cells.dtype != pl.String and not cells.dtype.is_integer() else _as_whole(cells)
    if whole is not None:
        return Decimals(whole.fill_null(0).to_numpy(), whole.is_not_null().to_numpy(), slice(None), 0)
    codes = np.empty(len(cells), np.int32)
    distinct = number_cells(as_written(cells).fill_null(""), codes)
    parts = distinct.str.extract_groups(_DECIMAL).struct.unnest()
    is_number = (parts["whole"].is_not_null() & distinct.str.contains(r"^[+-]?\.?[0-9]")).fill_null(False)
    digits = (parts["whole"] + parts["fraction"]).str.strip_chars_start("0")
    exponents = parts["exponent"].cast(pl.Int64).fill_null(0) - parts["fraction"].str.len_bytes()
    is_zero = (~is_number | (digits == "")).to_numpy()
    powers = np.where(is_zero, 0, exponents.fill_null(0).to_numpy())
    sizes = np.where(is_zero, 0, digits.str.len_bytes().fill_null(0).to_numpy()) + powers
    if len(too_long := np.flatnonzero(np.maximum(sizes, -powers) > MAX_DIGITS)):
        raise LimitError(
            f'in column "{cells.name}", {quoted(distinct[int(too_long[0])])} is past the limit of'
            f" {MAX_DIGITS} digits for exact arithmetic. Leave such rows out with a `where`."
        )
    places = -int(powers.min(initial=0))
    signed = (parts["sign"] + digits).set(pl.Series(is_zero), "0")
    if sizes.max(initial=0) + places <= _INT64_DIGITS:
        units = signed.cast(pl.Int64).to_numpy() * 10 ** (powers + places)
    else:
        units = np.array(list(map(int, signed)), object) * 10 ** (powers + places).astype(object)
    return Decimals(units, is_number.to_numpy(), codes, places)


def _as_whole(cells: pl.Series) -> pl.Series | None:
    whole = cells.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == cells.null_count() else None
