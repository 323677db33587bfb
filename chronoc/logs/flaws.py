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
    size, faults = len(types.codes), rows.faults

    def is_blank(cell: int) -> bool:
        return cells[cell] is None or not str(cells[cell]).strip()

    def unreadable(cell: int) -> str:
        if is_blank(cell):
            return "the date is missing."
        return f"cannot read the date {quoted(cells[cell])}. {dates.advice(cells[cell])}"

    starts = ticks.head(size)
    flaws: list[Flaw] = [
        (np.array(sorted(faults)), faults.__getitem__),
        (starts.is_null().arg_true().to_numpy() if starts.has_nulls() else (), unreadable),
        (unnamed_rows(types), lambda _: "the event type is missing."),
        (unnamed_rows(sequences), lambda _: "the sequence id is missing (--sequence none needs none)."),
    ]
    if len(ticks) > size:  # An empty end is that of an event still going on.
        ends, written = ticks.slice(size), cells.slice(size)
        written = written.fill_nan(None) if written.dtype.is_float() else written
        lost = ends.is_null() & (written.cast(pl.String).str.strip_chars() != "")
        flaws += [
            (lost.arg_true().to_numpy(), lambda row: unreadable(size + row)),
            (
                (ends < starts).arg_true().to_numpy(),
                lambda row: f"the end {quoted(cells[size + row])} is before the start {quoted(cells[row])}.",
            ),
        ]
    return flaws


def bad_rows(rows: Gathered, flaws: list[Flaw], skip: bool) -> Int32s:
    """The rows to leave out, if they may be skipped."""
    flaws = [(where, why) for where, why in flaws if len(where)]
    if not flaws:
        return np.empty(0, np.int32)
    bad = np.unique(np.concatenate([where for where, _ in flaws])).astype(np.int32)
    first = int(bad[0])
    message = f"{rows.place(first)}: " + next(why(first) for where, why in flaws if where[0] == first)
    if not skip:
        others = f"it and {len(bad) - 1:,} more" if len(bad) > 1 else "it"
        raise LogError(f"{message} Correct the row, or leave {others} out with --skip-bad-rows.")
    notes.warning(Counted(len(bad), "skipped 1 bad row:", "skipped {} bad rows. The first is", message))
    return bad
