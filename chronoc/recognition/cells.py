"""What the cells of attributes mean to `where`, `same` and `compare`."""

from collections.abc import Sequence
from fractions import Fraction
from typing import cast

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.labels import FEW_ROWS, number_cells
from chronoc.model import Condition, Interval
from chronoc.model.network import ticks_at_most

EMPTY = -1
"""The code of an empty cell."""
TRUTHS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}


def as_written(cells: pl.Series) -> pl.Series:
    """Cells as text without surrounding spaces, null where they are empty."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype.is_nested():
        cells = cells.to_frame("cell").select(pl.struct("cell").struct.json_encode()).to_series()
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as their writer meant them: a frame with a gap stores 3 as 3.0."""
    return as_written(cells).str.replace(r"^(-?[0-9]+)\.0+$", "$1")


def as_value(cells: pl.Series) -> pl.Series:
    """The spelling that equality compares. Each tool has its own case for truth, and its own accents."""
    return as_text(cells).str.normalize("NFC").replace(TRUTHS)


def as_numbers(cells: pl.Series) -> pl.Series:
    """Cells as numbers, null where they are none. Whole numbers keep every digit."""
    if cells.dtype.is_integer():
        return cells
    text = cells if cells.dtype == pl.Float64 else as_written(cells)
    real = text.cast(pl.Float64, strict=False).fill_nan(None)
    if text.dtype == pl.Float64:
        return real
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == real.null_count() else real


def passes(cells: pl.Series, condition: Condition) -> Flags:
    tests = []
    if condition.range is not None:
        tests.append(_within(as_numbers(cells), condition.range))
    if condition.matches is not None:
        tests.append(as_written(cells).str.contains(condition.matches))
    if condition.values is not None:
        tests.append(_among(cells, condition.values))
    if condition.excluded or not tests:
        tests.append(~_among(cells, condition.excluded))
    passed: Flags = np.logical_and.reduce([test.fill_null(False).to_numpy() for test in tests])
    return passed


def _among(cells: pl.Series, values: Sequence[str]) -> pl.Series:
    return as_value(cells).is_in(as_value(pl.Series(values, dtype=pl.String)).drop_nulls().to_list())


def _within(numbers: pl.Series, interval: Interval) -> pl.Series:
    whole = numbers.dtype.is_integer()

    def at_most(values: pl.Expr, limit: Fraction | None, strict: bool) -> pl.Expr:
        if limit is None:
            return values.is_not_null()
        if whole:
            return values <= pl.lit(max(min(ticks_at_most(limit, strict), 2**126), -(2**126)), pl.Int128)
        return values < float(limit) if strict else values <= float(limit)

    value, negated = pl.lit(numbers).cast(pl.Int128 if whole else pl.Float64), -interval
    inside = at_most(value, interval.max, interval.max_open) & at_most(
        0 - value, negated.max, negated.max_open
    )
    return pl.select(inside).to_series()


def equality_codes(columns: Sequence[pl.Series]) -> Int64s:
    """A code below 2**31 for each cell of the columns, end to end: equal cells get equal codes."""
    if len({column.dtype for column in columns}) > 1 or not columns[0].dtype.is_integer():
        columns = [column if column.dtype == pl.String else as_written(column) for column in columns]
    cells = pl.concat(columns)
    if cells.dtype.is_integer():
        least, most = cast(int, cells.min() or 0), cast(int, cells.max() or 0)
        if most - least > len(cells) or most >= 2**63:
            return _ranks(cells)
        return (cells.cast(pl.Int64) - least).fill_null(EMPTY).to_numpy()
    if len(cells) < FEW_ROWS:
        return _ranks(as_value(cells))
    numbers = np.empty(len(cells), np.int32)
    return _ranks(as_value(number_cells(cells.fill_null(""), numbers)))[numbers]


def order_codes(columns: Sequence[pl.Series]) -> Int64s:
    """A code for each cell of the columns, end to end: greater numbers get greater codes."""
    numbers = [as_numbers(column).to_frame("number") for column in columns]
    return _ranks(pl.concat(numbers, how="vertical_relaxed").to_series())


def _ranks(cells: pl.Series) -> Int64s:
    return cells.rank("dense").cast(pl.Int64).fill_null(EMPTY).to_numpy()
