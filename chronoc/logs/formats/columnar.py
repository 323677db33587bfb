"""Parquet and Arrow files."""

import polars as pl

from chronoc.errors import LogError
from chronoc.logs.content import Content
from chronoc.logs.formats.frames import table_of
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table


def read(content: Content, settings: Settings) -> Table:
    scan = pl.scan_ipc if content.data[:6] == b"ARROW1" else pl.scan_parquet
    try:
        return table_of(
            scan(content.for_polars, glob=False, hive_partitioning=False), content.name, settings, stored=True
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise LogError(
            f"{content.name} is not a whole Parquet or Arrow file ({reason}). Write it again."
        ) from None
