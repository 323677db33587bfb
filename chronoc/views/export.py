"""Frames as CSV, JSON Lines or Parquet, written batch by batch."""

from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import IO

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

_FORMULA = r"^[\s]*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?[0-9]+(\.[0-9]+)?(ns|us|ms|s|min|h|d|w)?$"


def write_frames(frames: Iterable[pl.DataFrame], format: str, sink: IO[bytes]) -> None:
    """Write at least one frame, all of one schema, as one table."""
    if format == "parquet":
        _write_parquet(iter(frames), sink)
        return
    for number, frame in enumerate(frames):
        # Through a buffer, since Polars turns a closed pipe into an error that cannot be told from others.
        plain, buffer = _with_plain_times(frame), BytesIO()
        if format == "jsonl":
            plain.write_ndjson(buffer)
        else:
            _for_spreadsheets(plain).write_csv(buffer, include_header=number == 0)
        sink.write(buffer.getbuffer())


def _write_parquet(frames: Iterator[pl.DataFrame], sink: IO[bytes]) -> None:
    first = next(frames)
    register_io_source(lambda *_: chain([first], frames), schema=first.schema).sink_parquet(sink)


def _with_plain_times(frame: pl.DataFrame) -> pl.DataFrame:
    """Date-times in ISO 8601 and durations in seconds, which every reader can compute with."""
    return frame.with_columns(
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%dT%H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z"),
        cs.duration().dt.total_seconds(fractional=True),
        cs.decimal().cast(pl.Float64),
    )


def _for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested cells as JSON, and a quote before any text that a spreadsheet would run as a formula."""
    nested = frame.select(cs.nested()).columns
    as_json = (pl.struct(pl.col(name).alias("v")).struct.json_encode().alias(name) for name in nested)
    flat = frame.with_columns(as_json).with_columns(
        cs.by_name(nested).str.strip_prefix('{"v":').str.strip_suffix("}"),
        (cs.categorical() | cs.enum()).cast(pl.String),
    )
    headers = pl.DataFrame({"header": flat.columns}).select(_defused(pl.col("header"))).to_series()
    return flat.with_columns(_defused(cs.string()).name.keep()).rename(
        dict(zip(flat.columns, headers, strict=True))
    )


def _defused(text: pl.Expr) -> pl.Expr:
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(risky).then(text.str.replace("^", "'")).otherwise(text)
