"""Typed tables: Polars, pandas and Arrow frames, lists of events, and Parquet and Arrow files."""

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta, timezone
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.logs.columns import needed, usual
from chronoc.logs.content import Content
from chronoc.logs.names import distinct
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable
from chronoc.text import quoted

_IGNORE_ZONE_ERRORS = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_ENVIRONMENT_LOCK = threading.Lock()
_active_reads = 0
_LISTS = (list, tuple, set, frozenset, np.ndarray)


def read(source: Any, name: str, settings: Settings) -> RawTable:
    """The table of a frame, a mapping of columns, or a list of events."""
    pandas, builder = sys.modules.get("pandas"), _ColumnBuilder()
    try:
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            frame = source
        elif pandas is not None and isinstance(source, pandas.DataFrame | pandas.Series):
            frame = _from_pandas(source, settings, builder)
        elif hasattr(source, "__arrow_c_stream__"):
            with offset_zones():
                return table_of(pl.DataFrame(source), name, settings)
        elif isinstance(source, Mapping) and all(map(_is_collection, source.values())):
            frame = pl.DataFrame([builder.column(str(key), cells) for key, cells in source.items()])
        elif isinstance(source, Mapping):
            frame = _from_events([source], builder)
        elif _is_collection(source):
            frame = _from_events(list(source), builder)
        else:
            raise LogError(f"{quoted(source)} is not a log that is in memory, such as a frame or a list.")
        table = table_of(frame if frame.collect_schema() else no_events(settings), name, settings)
        return replace(table, has_json=builder.has_json)
    except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError) as error:
        raise LogError(f"cannot read this {type(source).__name__} as a table of events: {error}") from None


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def no_events(settings: Settings) -> pl.DataFrame:
    """An empty frame with the columns that the options name, for a source that has no events."""
    names = [*(settings.time or ["time"]), *(settings.event or ["event"]), *settings.end]
    names += [settings.sequence] if settings.sequence else []
    return pl.DataFrame(schema=dict.fromkeys(names, pl.String))


def table_of(frame: pl.DataFrame | pl.LazyFrame, source: str, settings: Settings) -> RawTable:
    """The needed columns of `frame`. The fields of a nested column are named with dots."""
    by_name = leaves(frame.collect_schema())
    names = list(by_name)

    def table(columns: list[str]) -> RawTable:
        chosen = frame.select(by_name[name].alias(name) for name in columns)
        return RawTable(
            source,
            chosen.collect() if isinstance(chosen, pl.LazyFrame) else chosen,
            names,
            line_word="row",
            typed=True,
        )

    some = table(needed(names, settings))
    return some if some.empty_rows() is None else table(names).without_empty_rows()


def leaves(schema: Mapping[str, Any]) -> dict[str, pl.Expr]:
    """The name and an expression for each column, with nested columns split into their fields."""
    found = [
        leaf for at, (name, dtype) in enumerate(schema.items()) for leaf in _leaves(name, pl.nth(at), dtype)
    ]
    return dict(zip(distinct(name for name, _ in found), (cells for _, cells in found), strict=True))


def _leaves(name: str, cells: pl.Expr, dtype: Any) -> Iterable[tuple[str, pl.Expr]]:
    if isinstance(dtype, pl.BaseExtension):
        yield from _leaves(name, cells.ext.storage(), dtype.ext_storage())
    elif isinstance(dtype, pl.Struct):
        for place, field in enumerate(dtype.fields):
            yield from _leaves(f"{name}.{field.name}", cells.struct[place], field.dtype)
    elif isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        yield name, cells.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    else:
        yield name, cells


@contextmanager
def offset_zones() -> Iterator[None]:
    """Let Polars load a column whose zone is an offset such as +05:30, which Arrow allows.

    Otherwise Polars panics, even when given a schema. Its only switch is an environment variable, which is
    set only while some thread is reading.
    """
    global _active_reads
    with _ENVIRONMENT_LOCK:
        is_ours = _active_reads > 0 or _IGNORE_ZONE_ERRORS not in os.environ
        if is_ours:
            _active_reads += 1
            os.environ[_IGNORE_ZONE_ERRORS] = "1"
    try:
        yield
    finally:
        with _ENVIRONMENT_LOCK:
            if is_ours:
                _active_reads -= 1
                if not _active_reads:
                    del os.environ[_IGNORE_ZONE_ERRORS]


class _ColumnBuilder:
    """Makes columns from Python values. `has_json` says whether some list had to be held as JSON text."""

    has_json = False

    def column(self, name: str, cells: Iterable[Any]) -> pl.Series:
        """Mixed types become text, so that no value is lost or rounded."""
        if not isinstance(cells, list) and hasattr(cells, "dtype") and cells.dtype != object:
            return pl.Series(name, cells)
        values = list(cells)
        kinds = {type(value) for value in values if value is not None}
        if any(issubclass(kind, _LISTS) for kind in kinds):
            values = [_as_list(value) if isinstance(value, _LISTS) else value for value in values]
            if all(issubclass(kind, _LISTS) for kind in kinds):
                items = {type(item) for value in values for item in value or () if item is not None}
                if len(items) <= 1 and items <= {int, float, str, bool, dict}:
                    return pl.Series(name, values, strict=False)
            self.has_json = True
            values = [_as_json(value) if isinstance(value, list) else value for value in values]
        elif len(kinds) <= 1 and kinds <= {int, float, str, bool, dict, timedelta}:
            return pl.Series(name, values, strict=False)
        return pl.Series(
            name, [None if value is None or value != value else str(value) for value in values], pl.String
        )


def _as_list(items: Any) -> list[Any]:
    if isinstance(items, np.ndarray):  # This is how pandas holds the lists of a Parquet file.
        return list(np.atleast_1d(items).tolist())
    return sorted(items, key=str) if isinstance(items, set | frozenset) else list(items)


def _as_json(items: list[Any]) -> str:
    return json.dumps(items, ensure_ascii=False, separators=(",", ":"), default=str)


def _from_pandas(source: Any, settings: Settings, builder: _ColumnBuilder) -> pl.DataFrame:
    frame = source if source.ndim == 2 else source.to_frame(source.name or "event")
    columns = [(str(name), frame.iloc[:, place]) for place, name in enumerate(frame.columns)]
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and values.dtype.kind in "Mm" and not usual("time", [name for name, _ in columns]):
            name = settings.time[0] if settings.time else "time"
        if name is not None and name not in frame.columns:
            columns.append((str(name), values.to_series()))
    names = distinct(name for name, _ in columns)
    return pl.DataFrame(
        [_pandas_column(name, cells, builder) for name, (_, cells) in zip(names, columns, strict=True)]
    )


def _pandas_column(name: str, cells: Any, builder: _ColumnBuilder) -> pl.Series:
    if isinstance(getattr(cells.dtype, "tz", None), timezone):  # Polars has no zones of a fixed offset.
        cells = cells.dt.tz_convert("UTC")
    try:
        if cells.dtype != object:
            return pl.Series(name, cells.reset_index(drop=True), nan_to_null=True)
    except ImportError:  # Polars needs PyArrow for pandas' own types, and pandas may come without it.
        pass
    return builder.column(name, cells.astype(object).where(cells.notna(), None))


def _from_events(events: list[Any], builder: _ColumnBuilder) -> pl.DataFrame:
    """Mappings, named tuples, or tuples of a date and a type, with a sequence before or after them."""
    rows = [event._asdict() if hasattr(event, "_asdict") else event for event in events]
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return pl.DataFrame([builder.column(str(key), (row.get(key) for row in rows)) for key in keys])
    if not rows:
        return pl.DataFrame()
    for number, row in enumerate(rows):
        if not isinstance(row, tuple | list) or len(row) not in (2, 3) or len(row) != len(rows[0]):
            raise LogError(
                f"event {number} is {quoted(row)}. Write each as (date, type) or (date, type, sequence),"
                ' or as a mapping such as {"time": 5, "event": "A"}.'
            )
    columns = [builder.column("", cells) for cells in zip(*rows, strict=True)]
    # The dates come first, unless another column looks more like dates, as in ("A", 5).
    time = max(range(len(columns)), key=lambda place: _likeness_to_dates(columns[place]))
    others = ["event", "sequence"] if time == 0 or len(columns) == 2 else ["sequence", "event"]
    names = [*others[:time], "time", *others[time:]]
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=False)])


def _likeness_to_dates(column: pl.Series) -> int:
    text = column.head(100).cast(pl.String, strict=False)
    return 2 if text.str.contains("[0-9]:[0-9]{2}").all() else int(text.str.contains(r"^\W*[0-9]").all() or 0)


PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
"""The signature of each format."""


def read_file(content: Content, settings: Settings) -> RawTable:
    """The table of a whole Parquet or Arrow file."""
    return read_rows(scanned(content), content.name, settings)


def scanned(content: Content) -> pl.LazyFrame:
    with file_errors(content.name):
        if content.data[:4] == ARROW_STREAM:
            return pl.read_ipc_stream(content.data[:]).lazy()
        scan = pl.scan_ipc if content.data[:6] == ARROW_FILE else pl.scan_parquet
        return scan(content.for_polars, glob=False, hive_partitioning=False)


def read_rows(rows: pl.LazyFrame, source: str, settings: Settings) -> RawTable:
    with file_errors(source):
        return table_of(rows, source, settings)


@contextmanager
def file_errors(source: str) -> Iterator[None]:
    """Turn Polars' errors in reading `source` into a `LogError`."""
    try:
        with offset_zones():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise LogError(f"{source} is not a whole Parquet or Arrow file ({reason}). Write it again.") from None
