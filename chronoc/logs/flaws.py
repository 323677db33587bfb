"""Rows that make no event: each is an error with its line and value, or is counted and left out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.jit import Int32s
from chronoc.logs.dates import DateReader
from chronoc.logs.gathering import Gathered
from chronoc.logs.labelling import unnamed_rows
from chronoc.logs.labels import Labels
from chronoc.logs.table import quoted
from chronoc.progress import Counted, notes

Flaw = tuple[Any, Callable[[int], str]]
"""An array of rows, and what is wrong with one of them."""


def find_flaws(
    rows: Gathered,
    cells: pl.Series,
    ticks: pl.Series,
    types: Labels,
    sequences: Labels,
    dates: DateReader,
) -> list[Flaw]:
    starts, faults = ticks.head(len(types.codes)), rows.faults
    return [
        (np.array(sorted(faults)), faults.__getitem__),
        (
            starts.is_null().arg_true().to_numpy() if starts.has_nulls() else (),
            lambda row: _unreadable(cells[row], dates),
        ),
        (unnamed_rows(types), lambda _: "the event type is missing."),
        (unnamed_rows(sequences), lambda _: "the sequence id is missing (--sequence none needs none)."),
    ]


def end_flaws(cells: pl.Series, ticks: pl.Series, dates: DateReader) -> list[Flaw]:
    """`cells` and `ticks` have the starts, then the ends. An empty end means still going on."""
    size = len(ticks) // 2
    starts, ends, written = ticks.head(size), ticks.slice(size), cells.slice(size)
    written = written.fill_nan(None) if written.dtype.is_float() else written
    lost = ends.is_null() & (written.cast(pl.String).str.strip_chars() != "")
    return [
        (lost.arg_true().to_numpy(), lambda row: _unreadable(cells[size + row], dates)),
        (
            (ends < starts).arg_true().to_numpy(),
            lambda row: f"the end {quoted(cells[size + row])} is before the start {quoted(cells[row])}.",
        ),
    ]


def _unreadable(cell: object, dates: DateReader) -> str:
    if cell is None or not str(cell).strip():
        return "the date is missing."
    return f"cannot read the date {quoted(cell)}. {dates.advice(cell)}"


def _flawed_rows(rows: Gathered, flaws: list[Flaw]) -> tuple[Int32s, str]:
    """The rows that have a flaw, and what is wrong with the first."""
    flaws = [(where, why) for where, why in flaws if len(where)]
    if not flaws:
        return np.empty(0, np.int32), ""
    bad = np.unique(np.concatenate([where for where, _ in flaws])).astype(np.int32)
    first = int(bad[0])
    return bad, f"{rows.place(first)}: " + next(why(first) for where, why in flaws if where[0] == first)


def bad_ends(rows: Gathered, flaws: list[Flaw]) -> Int32s:
    """The rows that keep their start and lose their end."""
    bad, message = _flawed_rows(rows, flaws)
    if len(bad):
        notes.warning(Counted(len(bad), "left out 1 bad end:", "left out {} bad ends. The first is", message))
    return bad


def bad_rows(rows: Gathered, flaws: list[Flaw], skip: bool) -> Int32s:
    """The rows to leave out, if they may be skipped."""
    bad, message = _flawed_rows(rows, flaws)
    if not len(bad):
        return bad
    if not skip:
        others = f"it and {len(bad) - 1:,} more" if len(bad) > 1 else "it"
        raise LogError(f"{message} Correct the row, or leave {others} out with --skip-bad-rows.")
    notes.warning(Counted(len(bad), "skipped 1 bad row:", "skipped {} bad rows. The first is", message))
    return bad
