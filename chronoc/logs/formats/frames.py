"""Typed tables: Polars, pandas and Arrow frames, lists of events, and Parquet and Arrow files."""

import base64
import binascii
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta, timezone
from itertools import chain
from operator import itemgetter
from pathlib import Path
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

_OFFSET_ZONE = re.compile(rb"\x06\0\0\0[+-][0-9]{2}:[0-9]{2}\0")
"""A zone such as +05:30 in a serialised Arrow schema, which stores a string after its length."""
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
            frame = pl.DataFrame(_arrow_table_in_utc(source))
        elif isinstance(source, Mapping) and all(map(_is_collection, source.values())):
            frame = pl.DataFrame([builder.column(str(key), cells) for key, cells in source.items()])
        elif isinstance(source, Mapping):
            frame = _from_events([source], builder)
        elif _is_collection(source):
            frame = _from_events(source if isinstance(source, list) else list(source), builder)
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

    def select(columns: list[str]) -> list[pl.Expr]:
        return [by_name[name].alias(name) for name in columns]

    def table(columns: list[str]) -> RawTable:
        chosen = frame.select(select(columns))
        return RawTable(
            source,
            chosen.collect() if isinstance(chosen, pl.LazyFrame) else chosen,
            names,
            line_word="row",
            typed=True,
            read_first_row=lambda: frame.lazy().head(1).select(select(names)).collect(),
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
    else:
        yield name, cells
        if isinstance(dtype, pl.List | pl.Array):
            items = cells.arr.to_list() if isinstance(dtype, pl.Array) else cells
            yield from _fields_in_lists(name, items, dtype.inner)


def _fields_in_lists(name: str, lists: pl.Expr, item_type: Any) -> Iterable[tuple[str, pl.Expr]]:
    """A column of lists for each field of the objects in `lists`, at any depth."""
    if isinstance(item_type, pl.List):
        yield from _fields_in_lists(name, lists.list.eval(pl.element().explode()), item_type.inner)
    elif isinstance(item_type, pl.Struct):
        for place, field in enumerate(item_type.fields):
            own_name, values = f"{name}.{field.name}", lists.list.eval(pl.element().struct[place])
            if not isinstance(field.dtype, pl.Struct):
                present = values.list.drop_nulls()
                yield own_name, pl.when(present.list.len() > 0).then(present)
            yield from _fields_in_lists(own_name, values, field.dtype)


def _in_utc(schema: bytes) -> bytes:
    """A serialised Arrow schema of the same length, with UTC for each zone that is an offset.

    Arrow allows a zone such as +05:30, and Polars panics on it. The values are instants either way.
    """
    return _OFFSET_ZONE.sub(b"\x03\0\0\0UTC\0\0\0\0", schema)


def _arrow_table_in_utc(table: Any) -> Any:
    pyarrow, schema = sys.modules.get("pyarrow"), getattr(table, "schema", None)
    if pyarrow is None or not isinstance(schema, pyarrow.Schema) or not hasattr(table, "cast"):
        return table
    stored = schema.serialize().to_pybytes()
    if not _OFFSET_ZONE.search(stored):
        return table
    return table.cast(pyarrow.ipc.read_schema(pyarrow.py_buffer(_in_utc(stored))))


class _ColumnBuilder:
    """Makes columns from Python values. `has_json` says whether some list had to be held as JSON text."""

    has_json = False

    def column(self, name: str, cells: Iterable[Any]) -> pl.Series:
        """Mixed types become text, so that no value is lost or rounded."""
        if not isinstance(cells, list) and hasattr(cells, "dtype") and cells.dtype != object:
            return pl.Series(name, cells)
        values = cells if isinstance(cells, list) else list(cells)
        kinds = set(map(type, values)) - {type(None)}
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
    if not events:
        return pl.DataFrame()
    rows, kinds = events, set(map(type, events))
    if any(hasattr(kind, "_asdict") for kind in kinds):
        rows = [event._asdict() if hasattr(event, "_asdict") else event for event in events]
        kinds = set(map(type, rows))
    if all(issubclass(kind, Mapping) for kind in kinds):
        keys = dict.fromkeys(chain.from_iterable(rows))
        return pl.DataFrame([builder.column(str(key), [row.get(key) for row in rows]) for key in keys])
    if not all(issubclass(kind, tuple | list) for kind in kinds) or set(map(len, rows)) not in ({2}, {3}):
        number = next(
            number
            for number, row in enumerate(rows)
            if not isinstance(row, tuple | list) or len(row) not in (2, 3) or len(row) != len(rows[0])
        )
        raise LogError(
            f"event {number} is {quoted(rows[number])}. Write each as (date, type) or (date, type, sequence),"
            ' or as a mapping such as {"time": 5, "event": "A"}.'
        )
    columns = [builder.column("", map(itemgetter(place), rows)) for place in range(len(rows[0]))]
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
        source = _file_in_utc(content)
        if content.data[:4] == ARROW_STREAM:
            return pl.read_ipc_stream(source).lazy()
        scan = pl.scan_ipc if content.data[:6] == ARROW_FILE else pl.scan_parquet
        return scan(source, glob=False, hive_partitioning=False)


def _file_in_utc(content: Content) -> Path | bytes:
    """The file for Polars to read. If its schema has a zone that is an offset, it is a copy with UTC."""
    data = content.data
    if data[:4] == ARROW_STREAM:  # The schema comes first, after its length.
        end = 8 + int.from_bytes(data[4:8], "little")
        return _in_utc(data[:end]) + data[end:]
    if data[:6] == ARROW_FILE:  # The schema is in the footer, which its length and the signature follow.
        stored = data[-10 - int.from_bytes(data[-10:-6], "little") :]
        changed = _in_utc(stored)
    else:
        schema = base64.b64decode(pl.read_parquet_metadata(content.for_polars).get("ARROW:schema", ""))
        stored, changed = base64.b64encode(schema), base64.b64encode(_in_utc(schema))
    if changed == stored:
        return content.for_polars
    start = data.rfind(stored)
    return b"".join((memoryview(data)[:start], changed, data[start + len(stored) :]))


def read_rows(rows: pl.LazyFrame, source: str, settings: Settings) -> RawTable:
    with file_errors(source):
        return table_of(rows, source, settings)


@contextmanager
def file_errors(source: str) -> Iterator[None]:
    """Turn Polars' errors in reading `source` into a `LogError`."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, binascii.Error) as error:
        reason = str(error).partition("\n")[0]
        if zone := re.search("unable to parse time zone: '(.*?)'", reason):
            raise LogError(f"{source} has dates in the unknown zone {zone[1]}. Write them in UTC.") from None
        raise LogError(f"{source} is not a whole Parquet or Arrow file ({reason}). Write it again.") from None
