"""What a stream reports. Records stay columns until someone asks for their text."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import json_rows
from chronoc.recognition.matches import Matches, nested_frame

Kind = Literal["match", "repeats", "forecast", "late"]


class Table(NamedTuple):
    """The fields of some records, and the date in ticks and the row that put each in order."""

    fields: pl.DataFrame
    dates: Int64s
    rows: Int64s


class Records(NamedTuple):
    kind: Kind
    size: int
    table: Callable[[], Table]


Batch = list[Records]
"""Records whose dates are on one clock."""


def last_rows(matches: Matches) -> Int64s:
    rows: Int64s = matches.log.row_numbers(matches.positions).max(axis=0)
    return rows


def of_matches(kind: Kind, matches: Matches) -> Records:
    def table() -> Table:
        dates = matches.ends if matches.last is None else matches.last
        return Table(nested_frame(matches), dates, last_rows(matches))

    return Records(kind, len(matches), table)


def of_late_rows(late: EventLog, behind: Int64s) -> Records:
    def table() -> Table:
        rows = late.row_numbers()
        row = {"time": late.clock.plain_dates(late.dates), "row": rows, "type": late.types.text()}
        fields = {
            "chronicle": pl.repeat(None, len(late), dtype=pl.String, eager=True),
            "sequence": late.sequences.text(),
            "events": pl.DataFrame({"late": pl.DataFrame(row).to_struct()}).to_struct(),
            "behind": late.clock.plain_delays(behind),
        }
        return Table(pl.DataFrame(fields), late.dates + behind, rows)

    return Records("late", len(late), table)


def json_lines(groups: Sequence[Records]) -> pl.Series:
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
