"""Parquet and Arrow files."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.errors import LogError
from chronoc.jit import Flags, Int32s, lean_kernel, on_threads
from chronoc.logs.columns import needed, simple_columns
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import leaves, table_of
from chronoc.logs.labels import Labels, renumber
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

MANY_ROWS = 500_000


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
    categories = {name: pl.Categories.random() for name in labels if schema[name] == pl.String}
    codes = [cs.by_name(name).cast(pl.Categorical(own)) for name, own in categories.items()]
    codes += [cs.by_name(name).cast(pl.Int32, strict=False) for name in labels if schema[name].is_integer()]
    if len(codes) < len(labels) or schema[time] not in (pl.Int64, pl.Datetime):
        return None
    arrays = {time: np.empty(size, np.int64)} | {name: np.empty(size, np.int32) for name in labels}
    if not _fill(arrays, rows.select(cs.by_name(time), *codes)):
        return None
    encoded = on_threads(lambda name: _labels(arrays[name], categories.get(name)), labels)
    others = [name for name in needed(names, settings) if name not in arrays]
    frame = pl.Series(time, arrays[time]).cast(schema[time]).to_frame()
    frame = frame.hstack(rows.select(map(cs.by_name, others)).collect()) if others else frame
    table = Table(source, frame, names, line_word="row", typed=True)
    return table.with_labels(dict(zip(labels, encoded, strict=True)))


def _fill(arrays: dict[str, np.ndarray], rows: pl.LazyFrame) -> bool:
    """Copy each column to its array, unless one has a gap."""
    start = 0
    for batch in rows.select(pl.all().to_physical()).collect_batches():
        for column in batch.iter_columns():
            if column.has_nulls():
                return False
            arrays[column.name][start : start + batch.height] = column.to_numpy()
        start += batch.height
    return True


def _labels(cells: Int32s, categories: pl.Categories | None) -> Labels:
    """Cells that stand for `categories`, or else for themselves, renumbered in place if they are small."""
    if categories is not None:
        ordered = Labels.encode(categories.to_series())
        renumber(cells, ordered.codes)
        return Labels(cells, ordered.names)
    if (largest := int(cells.view(np.uint32).max())) > len(cells):
        return Labels.encode(pl.Series(cells))
    used = np.zeros(largest + 1, np.bool_)
    _mark(cells, used)
    renumber(cells, np.cumsum(used, dtype=np.int32) - 1)
    return Labels(cells, pl.Series(np.flatnonzero(used)).cast(pl.String))


@lean_kernel
def _mark(cells: Int32s, used: Flags) -> None:
    for row in range(len(cells)):
        used[np.uint32(cells[row])] = True
