"""Parquet and Arrow files."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from chronoc.errors import LogError
from chronoc.jit import Int32s, Int64s, lean_kernel, read_only
from chronoc.logs.columns import needed, simple_columns
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import leaves, table_of
from chronoc.logs.labels import Labels, renumber
from chronoc.logs.ordering import ascending
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

MANY_ROWS = 500_000
_MANY_TEXTS = 10_000
"""With more in a batch, categories cost more than hashing each row."""
_TEXTS = (pl.String, pl.Categorical, pl.Enum)
_WHOLE = (pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8)


def read(content: Content, settings: Settings) -> Table:
    return read_rows(scanned(content), content.name, settings)


def scanned(content: Content) -> pl.LazyFrame:
    scan = pl.scan_ipc if content.data[:6] == b"ARROW1" else pl.scan_parquet
    with faults_of(content.name):
        return scan(content.for_polars, glob=False, hive_partitioning=False)


def read_rows(rows: pl.LazyFrame, source: str, settings: Settings) -> Table:
    with faults_of(source):
        return _streamed(rows, source, settings) or table_of(rows, source, settings)


@contextmanager
def faults_of(source: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise LogError(f"{source} is not a whole Parquet or Arrow file ({reason}). Write it again.") from None


def _streamed(rows: pl.LazyFrame, source: str, settings: Settings) -> Table | None:
    """A large table with no gaps in its dates and labels, copied batch by batch to where they will stay.

    Read as categories, the file's own dictionary of labels never becomes text for each row.
    """
    schema, size = rows.collect_schema(), rows.select(pl.len()).collect().item()
    names = schema.names()
    if size < MANY_ROWS or list(leaves(schema)) != names or not (used := simple_columns(names, settings)):
        return None
    time, *labels = used
    if any(schema[name] not in (*_WHOLE, *_TEXTS) for name in labels):
        return None
    coders = {name: _Coder(name, size, is_text=schema[name] in _TEXTS) for name in labels}
    ticks = {time: np.empty(size, np.int64)} if schema[time] in (pl.Int64, pl.Datetime) else {}
    start, columns = (
        0,
        [*(cs.by_name(name).as_expr() for name in ticks), *(coder.cells for coder in coders.values())],
    )
    for batch in rows.select(column.to_physical() for column in columns).collect_batches():
        span = slice(start, start := start + batch.height)
        for column in batch.iter_columns():
            if column.has_nulls():
                return None
            if column.name in ticks:
                ticks[time][span] = column.to_numpy()
            elif not coders[column.name].add(read_only(column.to_numpy()), span):
                return None
    others = [name for name in needed(names, settings) if name not in (*ticks, *labels)]
    dates = [pl.Series(name, cells).cast(schema[name]) for name, cells in ticks.items()]
    frame = pl.DataFrame([*dates, *rows.select(map(cs.by_name, others)).collect()])
    table = Table(source, frame, names, line_word="row", typed=True)
    return table.with_labels({name: coder.labels() for name, coder in coders.items()})


class _Coder:
    """Numbers small keys as it copies them. If the first batch has them all, no second pass is needed."""

    def __init__(self, name: str, size: int, is_text: bool) -> None:
        self._categories = pl.Categories.random() if is_text else None
        self.cells: pl.Expr = cs.by_name(name).as_expr()
        if is_text:
            self.cells = self.cells.cast(pl.String).cast(pl.Categorical(self._categories))
        self._codes, self._keys = np.empty(size, np.int32), np.empty(size, np.int32)
        self._table = np.zeros(size, np.int32)
        self._seen = 0

    def add(self, keys: Int64s, span: slice) -> bool:
        """Whether the keys were small enough, and few enough."""
        if not self._seen:
            first = pl.Series(keys).unique().to_numpy()
            if self._categories is not None and len(first) > _MANY_TEXTS:
                return False
            in_order = read_only(first[np.argsort(self._encoded(first).codes)])
            self._seen = _number(in_order, self._table, self._keys, 0, self._codes[span])
        if self._seen >= 0:
            self._seen = _number(keys, self._table, self._keys, self._seen, self._codes[span])
        return self._seen >= 0

    def labels(self) -> Labels:
        ordered = self._encoded(self._keys[: self._seen])
        if not ascending(ordered.codes):
            renumber(self._codes, ordered.codes)
        return Labels(self._codes, ordered.names)

    def _encoded(self, keys: NDArray[np.integer]) -> Labels:
        cells = pl.Series(keys)
        if self._categories is not None:
            cells = cells.cast(pl.UInt32).cat.to(pl.Categorical(self._categories)).cast(pl.String)
        return Labels.encode(cells)


@lean_kernel
def _number(cells: Int64s, table: Int32s, keys: Int32s, seen: int, codes: Int32s) -> int:
    """Fill `codes`, and return how many `keys` there now are, or -1. `table` has each one's code plus one."""
    for row in range(len(cells)):
        key = np.uint64(cells[row])
        if key >= len(table):
            return -1
        if not table[key]:
            keys[seen] = key
            table[key] = seen = seen + 1
        codes[row] = table[key] - 1
    return seen
