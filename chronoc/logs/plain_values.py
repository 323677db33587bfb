"""Columns as plain values and as JSON: numbers keep every digit, and durations become text such as `5min`."""

from collections.abc import Callable, Collection
from typing import Any, Literal

import polars as pl

from chronoc.model.delays import SECONDS_IN, parse_delay

_SECOND = 10**9
_NUMBER_KEY = "\0number"
_WRAPPED_NUMBER = r'\{"\\u0000number":(?:"([-0-9.]+)"|(null))\}'


class ExactFloat(float):
    """A float that keeps all the digits it was made from, and shows them in text and in JSON."""

    def __init__(self, digits: str) -> None:
        self.digits = digits

    def __repr__(self) -> str:
        return self.digits


def plain_values(cells: pl.Series) -> list[Any]:
    """A column as Python values that `json` can write."""
    if not cells.dtype.is_decimal():
        return cells.to_list()
    digits = pl.select(decimal_digits(pl.lit(cells))).to_series()
    return [text and (float(text) if repr(float(text)) == text else ExactFloat(text)) for text in digits]


def json_rows(frame: pl.DataFrame) -> pl.Series:
    """A JSON object for each row.

    >>> json_rows(pl.DataFrame({"a": ["1700000000.123456789"]}).cast(pl.Decimal(38, 9))).item()
    '{"a":1700000000.123456789}'
    """
    spelled = with_spelled_durations(frame)
    # Polars writes a decimal as a string, so each is wrapped in an object that is easy to find afterwards.
    wrapped = _with_leaves(
        spelled,
        lambda cells, _, dtype: (
            pl.struct(decimal_digits(cells).alias(_NUMBER_KEY)) if dtype.is_decimal() else None
        ),
    )
    rows = wrapped.to_struct().struct.json_encode()
    return rows if wrapped is spelled else rows.str.replace_all(_WRAPPED_NUMBER, "$1$2")


def decimal_digits(decimals: pl.Expr) -> pl.Expr:
    """Decimals as text, without trailing zeros after the first place."""
    return decimals.cast(pl.String).str.replace(r"(\.[0-9]+?)0+$", "$1")


def spell_durations(durations: pl.Series) -> pl.Series:
    """`spell_delay` for a whole column. Each distinct duration is spelled once."""
    assert isinstance(durations.dtype, pl.Duration)
    per_second = int(1 / SECONDS_IN[durations.dtype.time_unit])
    every = durations.to_physical().to_frame("ticks")
    ticks, nanoseconds, unit = pl.col("ticks"), pl.col("nanoseconds"), pl.col("unit")
    parts = every.unique().with_columns(
        minutes=ticks.abs() // (60 * per_second),
        nanoseconds=ticks.abs() % (60 * per_second) * (_SECOND // per_second),
    )
    # What is left after the minutes takes the largest unit of which it holds one.
    steps = sum((nanoseconds < 1000**power).cast(pl.Int64) for power in (1, 2, 3)) * (nanoseconds > 0)
    parts = parts.with_columns(unit=steps).with_columns(scaled=nanoseconds * pl.lit(1000, pl.Int64) ** unit)
    minutes, scaled = pl.col("minutes"), pl.col("scaled")
    fraction = (scaled % _SECOND).cast(pl.String).str.zfill(9).str.strip_chars_end("0")
    rest = pl.concat_str(
        scaled // _SECOND,
        pl.when(scaled % _SECOND > 0).then("." + fraction).otherwise(pl.lit("")),
        pl.lit(pl.Series(["s", "ms", "us", "ns"])).gather(unit),
    )
    amounts = {"d": minutes // 1440, "h": minutes // 60 % 24, "min": minutes % 60}
    words = pl.concat_str(
        *(pl.when(amount > 0).then(amount.cast(pl.String) + name) for name, amount in amounts.items()),
        pl.when((nanoseconds > 0) | (minutes == 0)).then(rest),
        separator=" ",
        ignore_nulls=True,
    )
    spelled = parts.select(ticks, text=pl.when(ticks < 0).then("-" + words).otherwise(words))
    return every.join(spelled, on="ticks", how="left", maintain_order="left")["text"].alias(durations.name)


def with_spelled_durations(frame: pl.DataFrame) -> pl.DataFrame:
    def spelled(cells: pl.Expr, _name: str, dtype: pl.DataType) -> pl.Expr | None:
        if dtype != pl.Duration:
            return None
        return cells.map_batches(spell_durations, pl.String, is_elementwise=True)

    return _with_leaves(frame, spelled)


def with_durations(frame: pl.DataFrame, names: Collection[str], unit: Literal["us", "ns"]) -> pl.DataFrame:
    """The frame with the spelled delays in these columns, or nested fields, as durations."""

    def parse(texts: pl.Series) -> pl.Series:
        ticks = {
            text: round(parse_delay(text).value / SECONDS_IN[unit]) for text in texts.drop_nulls().unique()
        }
        fitting = {text: number for text, number in ticks.items() if abs(number) < 2**63}
        return texts.replace_strict(fitting, default=None, return_dtype=pl.Int64).cast(pl.Duration(unit))

    def parsed(cells: pl.Expr, name: str, dtype: pl.DataType) -> pl.Expr | None:
        if name not in names or dtype != pl.String:
            return None
        return cells.map_batches(parse, pl.Duration(unit), is_elementwise=True)

    return _with_leaves(frame, parsed)


def _with_leaves(
    frame: pl.DataFrame, change: Callable[[pl.Expr, str, pl.DataType], pl.Expr | None]
) -> pl.DataFrame:
    """Apply `change` at every depth of lists and structs. If it changes nothing, this is the same frame."""

    def changed(cells: pl.Expr, name: str, dtype: Any) -> pl.Expr | None:
        if isinstance(dtype, pl.List):
            items = changed(pl.element(), name, dtype.inner)
            return None if items is None else cells.list.eval(items)
        if not isinstance(dtype, pl.Struct):
            return change(cells, name, dtype)
        fields = each(dtype.to_schema(), cells.struct.__getitem__)
        return cells.struct.with_fields(fields) if fields else None

    def each(schema: Any, at: Callable[[int], pl.Expr]) -> list[pl.Expr]:
        # By position, since Polars would take a name such as "*" for a pattern.
        results = {name: changed(at(place), name, schema[name]) for place, name in enumerate(schema)}
        return [result.alias(name) for name, result in results.items() if result is not None]

    columns = each(frame.schema, pl.nth)
    return frame.with_columns(columns) if columns else frame
