"""Columns that are only in the names of folders, as in `device=r1/part-0.parquet`."""

import re
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from chronoc.logs.columns import displaces_a_column
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

_PARTITION = re.compile(r"\w[^=]*=.*")
_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")


def with_partition_columns(table: Table, settings: Settings) -> Table:
    """`table` with a column for each Hive-style folder above its file, as in `device=r1/part-0.parquet`."""
    for folder in takewhile(_PARTITION.fullmatch, reversed(PurePath(table.source).parent.parts)):
        key, value = map(unquote, folder.split("=", 1))
        if find(key, table.columns) or displaces_a_column(key, table.columns, settings):
            continue
        cells = pl.repeat(
            None if value in _MISSING else value, table.frame.height, dtype=pl.String, eager=True
        )
        table = replace(
            table, frame=table.frame.with_columns(cells.alias(key)), columns=[*table.columns, key]
        )
    return table
