"""How `where`, `same` and `compare` read the cells of attributes: as text, as numbers or as lists."""

import json
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import cast

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.addresses import in_subnets
from chronoc.logs.categorical import FEW_ROWS, as_written, number_cells
from chronoc.logs.eventlog import EventLog
from chronoc.logs.numbers import LISTS, Spelling, contradiction, doubt_about, in_doubt, plainly_spelled
from chronoc.model import Condition, Interval
from chronoc.model.network import ticks_at_most

EMPTY = -1
"""The code of an empty cell."""
TRUTHS = {"TRUE": "true", "True": "true", "FALSE": "false", "False": "false"}
_PLAIN_NUMBER = r"^[+-]?[0-9]*\.?[0-9]+$"


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as text without a zero fraction, because a frame with a missing value stores 3 as 3.0."""
    return as_written(cells).str.replace(r"^(-?[0-9]+)\.0+$", "$1")


def as_value(cells: pl.Series) -> pl.Series:
    """The text that equality compares, with accents and the case of true and false normalised."""
    return as_text(cells).str.normalize("NFC").replace(TRUTHS)


def as_numbers(cells: pl.Series) -> pl.Series:
    """Cells as numbers, or null where a cell is not a number. Whole numbers keep every digit."""
    if cells.dtype.is_integer():
        return cells
    text = cells if cells.dtype == pl.Float64 else as_written(cells)
    real = text.cast(pl.Float64, strict=False).fill_nan(None)
    if text.dtype == pl.Float64:
        return real
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.null_count() == real.null_count() else real


def passes(cells: pl.Series, condition: Condition, spelling: Spelling = frozenset()) -> Flags:
    """Which cells meet the condition. A list passes a test if any item does, and `not` if none does.

    >>> passes(pl.Series([["red"], ["blue"], []]), Condition("tags", excluded=("red",))).tolist()
    [False, True, True]
    """
    has_lists = LISTS in spelling or isinstance(cells.dtype, pl.List | pl.Array)
    items, owners = _items(cells) if has_lists else (cells, None)

    def any_item(passed: Flags) -> Flags:
        return passed if owners is None else np.bincount(owners[passed], minlength=len(cells)) > 0

    tests, interval = [], condition.range
    if interval is not None:
        _require_one_reading(condition.attribute, spelling)
        tests.append(_by_number(items, spelling, lambda plain: _within(as_numbers(plain), interval)))
    if condition.matches is not None:
        tests.append(_flags(as_written(items).str.contains(condition.matches)))
    if condition.values is not None:
        tests.append(_among(items, condition.values, spelling))
    if condition.subnets:
        tests.append(in_subnets(items, condition.subnets))
    passed = [any_item(np.logical_and.reduce(tests))] if tests else []
    if condition.negated is not None:
        passed.append(_flags(as_written(cells).is_not_null()) & ~passes(cells, condition.negated, spelling))
    if condition.excluded or not passed:
        filled = _flags(as_written(cells).is_not_null())
        passed.append(filled & ~any_item(_among(items, condition.excluded, spelling)))
    return cast(Flags, np.logical_and.reduce(passed))


def _flags(test: pl.Series) -> Flags:
    return test.fill_null(False).to_numpy()


def _items(cells: pl.Series) -> tuple[pl.Series, Int64s]:
    """The cells' items as text, and the cell of each. A cell that is not a list is one item."""
    text = as_written(cells)
    distinct = text.drop_nulls().unique()
    lists = pl.Series(list(map(_items_in, distinct)), dtype=pl.List(pl.String))
    rows = text.to_frame("cell").with_row_index("owner")
    items = rows.join(pl.DataFrame({"cell": distinct, "item": lists}), on="cell").explode("item")
    return items["item"].str.strip_chars().alias(cells.name), items["owner"].cast(pl.Int64).to_numpy()


def _items_in(cell: str) -> list[str | None]:
    def flattened(value: object) -> list[str | None]:
        if isinstance(value, list):
            return [item for inner in value for item in flattened(inner)]
        if value is None or isinstance(value, str):
            return [value and value.encode(errors="replace").decode()]
        return [json.dumps(value, ensure_ascii=False)]

    try:
        return flattened(json.loads(cell, parse_float=str, parse_int=str)) if cell[0] == "[" else [cell]
    except (ValueError, RecursionError):
        return [cell]


def _among(cells: pl.Series, values: Sequence[str], spelling: Spelling) -> Flags:
    """Which cells equal one of `values`. A number also matches in the column's spelling, as 0.5 in `0,5`."""
    written = pl.Series(values, dtype=pl.String).str.strip_chars()
    numbers = written.filter(written.str.contains(_PLAIN_NUMBER))

    def equal(cells: pl.Series, values: pl.Series) -> pl.Series:
        return as_value(cells).is_in(as_value(values).drop_nulls().to_list())

    if numbers.is_empty() or not spelling or cells.dtype != pl.String:
        return _flags(equal(cells, written))
    as_texts = equal(cells, written.filter(~written.str.contains(_PLAIN_NUMBER))) | cells.is_in(
        numbers.to_list()
    )
    return _by_number(cells, spelling, lambda plain: as_texts | equal(plain, numbers))


def _by_number(cells: pl.Series, spelling: Spelling, test: Callable[[pl.Series], pl.Series]) -> Flags:
    """Apply `test` to the cells as numbers. It is an error if the result depends on how `1,234` is read."""
    passed = _flags(test(plainly_spelled(cells, spelling)))
    if in_doubt(cells, spelling) is not None:
        differing = np.flatnonzero(passed != _flags(test(plainly_spelled(cells, spelling, thousands=True))))
        if len(differing):
            raise LogError(f'in column "{cells.name}", {doubt_about(cells[int(differing[0])])}')
    return passed


def _require_one_reading(name: str, spelling: Spelling) -> None:
    if message := contradiction(spelling):
        raise LogError(f'in column "{name}", {message}')


def compared_cells(log: EventLog, name: str, positions: Int32s, operator: str = "==") -> pl.Series:
    """An attribute's cells for `same` or `compare`, with numbers in their plain spelling."""
    cells, spelling = log.attribute(name, positions), log.spelling(name)
    doubtful = in_doubt(cells, spelling)
    if operator not in ("==", "!="):
        _require_one_reading(name, spelling)
        if doubtful is not None:
            raise LogError(f'in column "{name}", {doubt_about(cells.filter(doubtful)[0])}')
    plain = plainly_spelled(cells, spelling)
    return plain if doubtful is None else cells.zip_with(doubtful, plain)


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
        distinct = cells.unique()  # keys repeat, and `as_value` is slow
        return np.asarray(cells.replace_strict(distinct, _ranks(as_value(distinct))), np.int64)
    numbers = np.empty(len(cells), np.int32)
    return _ranks(as_value(number_cells(cells.fill_null(""), numbers)))[numbers]


def order_codes(columns: Sequence[pl.Series]) -> Int64s:
    """A code for each cell of the columns, end to end: greater numbers get greater codes."""
    numbers = [as_numbers(column).to_frame("number") for column in columns]
    return _ranks(pl.concat(numbers, how="vertical_relaxed").to_series())


def _ranks(cells: pl.Series) -> Int64s:
    return cells.rank("dense").cast(pl.Int64).fill_null(EMPTY).to_numpy()
