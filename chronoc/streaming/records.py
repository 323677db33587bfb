"""The records that a stream reports. They stay columnar until their text is needed."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import json_rows
from chronoc.recognition.matches import Matches, nested_frame

Kind = Literal["match", "repeats", "forecast", "late"]


class RecordTable(NamedTuple):
    """The fields of some records, with the date in ticks and the row number by which each is sorted."""

    fields: pl.DataFrame
    dates: Int64s
    rows: Int64s


class RecordGroup(NamedTuple):
    """`size` records of one kind. Calling `table` computes their fields."""

    kind: Kind
    size: int
    table: Callable[[], RecordTable]


Batch = list[RecordGroup]
"""RecordGroup whose dates are on one clock."""


def last_rows(matches: Matches) -> Int64s:
    """The greatest row number in each match."""
    rows: Int64s = matches.log.row_numbers(matches.positions).max(axis=0)
    return rows


def of_matches(kind: Kind, matches: Matches) -> RecordGroup:
    def table() -> RecordTable:
        dates = matches.ends if matches.last is None else matches.last
        return RecordTable(nested_frame(matches), dates, last_rows(matches))

    return RecordGroup(kind, len(matches), table)


def of_late_rows(late: EventLog, behind: Int64s) -> RecordGroup:
    def table() -> RecordTable:
        rows = late.row_numbers()
        row = {"time": late.clock.plain_dates(late.dates), "row": rows, "type": late.types.text()}
        fields = {
            "chronicle": pl.repeat(None, len(late), dtype=pl.String, eager=True),
            "sequence": late.sequences.text(),
            "events": pl.DataFrame({"late": pl.DataFrame(row).to_struct()}).to_struct(),
            "behind": late.clock.plain_delays(behind),
        }
        return RecordTable(pl.DataFrame(fields), late.dates + behind, rows)

    return RecordGroup("late", len(late), table)


def json_lines(groups: Sequence[RecordGroup]) -> pl.Series:
    """A line of JSON for each record, by date, then by row, then in the order of `groups`."""
    if not groups:
        return pl.Series(dtype=pl.String)
    tables = [records.table() for records in groups]
    lines = [
        json_rows(table.fields.select(pl.lit(records.kind).alias("kind"), pl.all()))
        for records, table in zip(groups, tables, strict=True)
    ]
    dates, rows = (np.concatenate([table[column] for table in tables]) for column in (1, 2))
    return pl.concat(lines).gather(np.lexsort([rows, dates]))
