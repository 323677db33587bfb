"""Frames as CSV, JSON Lines or Parquet, written batch by batch, and as pandas frames."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from io import BytesIO
from itertools import chain, takewhile
from typing import IO, TYPE_CHECKING, Any, cast

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from chronoc.errors import require_choice
from chronoc.logs.plain_values import decimal_digits, json_rows, with_spelled_durations
from chronoc.views.json_documents import encoded

if TYPE_CHECKING:
    import pandas as pd

_EXACT_IN_A_FLOAT = 10**15
"""Numbers of up to 15 digits keep them all in a float, which is quicker to write than a decimal."""
_FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"
_DIGITS = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_HARMLESS = rf"^([+-]?({_DIGITS}([eE][+-]?[0-9]+)?|({_DIGITS}(ns|us|ms|s|min|h|d|w) ?)+)|[+-]+)$"
"""A number, a duration, or the dash that stands for no value."""


def write_frames(frames: Iterable[pl.DataFrame], format: str, sink: IO[bytes]) -> None:
    """Write at least one frame, all of one schema, as one table."""
    require_choice("the format", format, ("json", "jsonl", "csv", "parquet"))
    if format == "parquet":
        _write_parquet(iter(frames), sink)
        return
    for number, frame in enumerate(frames):
        # Through a buffer, since Polars turns a closed pipe into an error that cannot be told from others.
        plain, buffer = _with_iso_dates(frame), BytesIO()
        if format == "jsonl":
            rows = json_rows(with_spelled_durations(plain))
            rows.to_frame().write_csv(buffer, include_header=False, quote_style="never")
        else:
            _for_spreadsheets(_with_seconds(plain)).write_csv(buffer, include_header=number == 0)
        sink.write(buffer.getbuffer())


def pandas_frame(frame: pl.DataFrame) -> "pd.DataFrame":
    """Polars' own conversion needs PyArrow, and turns integers into floats if one is missing."""
    import pandas as pd

    def converted(column: pl.Series) -> Any:
        dtype = column.dtype
        if isinstance(dtype, pl.Enum):
            codes = column.to_physical().cast(pl.Int64).fill_null(-1)
            return pd.Categorical.from_codes(codes.to_numpy(), dtype.categories.to_list())
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            return pd.Series(column.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
        if dtype.is_nested() or dtype.is_decimal() or dtype == pl.Int128:
            return pd.Series(column.to_list(), dtype=object)
        if column.has_nulls() and (dtype.is_integer() or dtype == pl.Boolean):
            filled = pd.array(column.fill_null(strategy="zero").to_numpy())
            return pd.Series(filled).mask(column.is_null().to_numpy())
        return column.to_numpy()

    return pd.DataFrame({column.name: converted(column) for column in frame})


class _FailureKeepingFile:
    """A file that stores a write error for its caller. Polars would change the error's type and read on."""

    def __init__(self, sink: IO[bytes]) -> None:
        self._sink = sink
        self.failure: OSError | None = None

    def write(self, data: bytes) -> int:
        try:
            self._sink.write(data)
        except OSError as failure:
            self.failure = failure
        return len(data)

    def flush(self) -> None:
        """Nothing to do: the caller flushes the sink."""


def _write_parquet(frames: Iterator[pl.DataFrame], sink: IO[bytes]) -> None:
    first, file = next(frames), _FailureKeepingFile(sink)
    wanted = takewhile(lambda _: file.failure is None, chain([first], frames))
    register_io_source(lambda *_: wanted, schema=first.schema).sink_parquet(cast(Any, file))
    if file.failure:
        raise file.failure


def _with_iso_dates(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
    )


def _with_seconds(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns of durations as exact numbers of seconds, which a spreadsheet can add up."""

    def seconds(column: pl.Series) -> pl.Series:
        places = {"ms": 3, "us": 6, "ns": 9}[cast(pl.Duration, column.dtype).time_unit]
        ticks = column.to_physical()
        if (ticks.abs() < _EXACT_IN_A_FLOAT).all():
            # NumPy rounds the quotient correctly. Polars multiplies by the reciprocal, which does not.
            return pl.Series(column.name, ticks.to_numpy() / 10**places, nan_to_null=True)
        tick = pl.Series([Decimal(10) ** -places], dtype=pl.Decimal(38, places))
        exact = ticks.cast(pl.Decimal(38, places)) * tick
        return pl.select(decimal_digits(pl.lit(exact))).to_series().alias(column.name)

    return frame.with_columns(map(seconds, frame.select(cs.duration())))


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """A column for each field, lists as JSON, exact decimals, and a quote before text that would be run."""
    frame = frame.unnest(cs.struct(), separator=".")
    nested = frame.select(cs.nested()).columns
    as_json = (encoded(pl.col(name)).alias(name) for name in nested)
    flat = frame.with_columns(as_json).with_columns(
        (cs.categorical() | cs.enum()).cast(pl.String),
        cs.decimal().cast(pl.String).str.replace(r"(\.[0-9]*[1-9])0+$|\.0+$", "$1"),
    )
    headers = pl.DataFrame({"header": flat.columns}).select(_escaped(pl.col("header"))).to_series()
    return flat.with_columns(_escaped(cs.string()).name.keep()).rename(
        dict(zip(flat.columns, headers, strict=True))
    )


def holds_formulas(frame: pl.DataFrame) -> bool:
    """Whether CSV would alter any header or cell of this frame of text, to keep it from being run."""
    texts = pl.concat([pl.Series(frame.columns), *(column.cast(pl.String) for column in frame)])
    return bool(pl.select(_is_formula(pl.lit(texts)).any()).item())


def _is_formula(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)


def _escaped(text: pl.Expr) -> pl.Expr:
    return pl.when(_is_formula(text)).then(text.str.replace("^", "'")).otherwise(text)
