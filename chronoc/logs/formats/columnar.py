"""Parquet files, and Arrow files and streams."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from chronoc.errors import LogError
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import offset_zones, table_of
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
"""The signature of each format."""


def read_file(content: Content, settings: Settings) -> Table:
    """The table of a whole Parquet or Arrow file."""
    return read_rows(scanned(content), content.name, settings)


def scanned(content: Content) -> pl.LazyFrame:
    with faults_of(content.name):
        if content.data[:4] == ARROW_STREAM:
            return pl.read_ipc_stream(content.data[:]).lazy()
        scan = pl.scan_ipc if content.data[:6] == ARROW_FILE else pl.scan_parquet
        return scan(content.for_polars, glob=False, hive_partitioning=False)


def read_rows(rows: pl.LazyFrame, source: str, settings: Settings) -> Table:
    with faults_of(source):
        return table_of(rows, source, settings)


@contextmanager
def faults_of(source: str) -> Iterator[None]:
    """Turn Polars' errors in reading `source` into a `LogError`."""
    try:
        with offset_zones():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise LogError(f"{source} is not a whole Parquet or Arrow file ({reason}). Write it again.") from None
