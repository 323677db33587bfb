"""The seam between the two stages of reading: cells as a source has them, and where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.jit import Int64s
from chronoc.model import LogOptions


class Unmatched(NamedTuple):
    """How many lines fit no pattern, and the first of them."""

    lines: int
    first_line: int
    text: str


@dataclass(frozen=True)
class Table:
    """The rows of one source, of whose `columns` the `frame` may hold only those that are needed.

    `lines` numbers each row as its source does, or the first if the others follow on.
    `faults` says why a row, by its index, could not be split into cells.
    `defaults` are options that the format implies, and `decimal_comma` that it favours `1,5` for 1.5.
    The cells of a `typed` source are as a program stored them, and need no tidying.
    In a table that `has_json`, an array is held as its JSON text.
    """

    source: str
    frame: pl.DataFrame
    columns: Sequence[str]
    lines: int | Int64s = 0
    line_word: str = "line"
    faults: Mapping[int, str] = field(default_factory=dict)
    defaults: LogOptions = field(default_factory=LogOptions)
    decimal_comma: bool = False
    typed: bool = False
    unmatched: Unmatched | None = None
    has_json: bool = False

    def place(self, row: int) -> str:
        line = self.lines + row if isinstance(self.lines, int) else self.lines[row]
        return (
            f"{self.source}:{line}" if self.line_word == "line" else f"{self.source}, {self.line_word} {line}"
        )

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        """The tables of consecutive runs of one source, as one."""
        if len(tables) == 1:
            return tables[0]
        # A run of nothing but faults has only stand-ins for its columns.
        sound = [table for table in tables if len(table.faults) < table.frame.height] or tables
        frames = [
            table.frame
            if len(table.faults) < table.frame.height
            else sound[0].frame.clear(table.frame.height)
            for table in tables
        ]
        starts = np.cumsum([0, *(frame.height for frame in frames)]).tolist()
        pairs = list(zip(tables, starts, strict=False))
        first = tables[0].lines
        follow_on = all(isinstance(table.lines, int) and table.lines == first + at for table, at in pairs)
        return replace(
            tables[0],
            frame=pl.concat(frames, how="diagonal"),
            columns=list(dict.fromkeys(name for table in sound for name in table.columns)),
            lines=first if follow_on else np.concatenate([table.line_numbers() for table in tables]),
            faults={at + row: why for table, at in pairs for row, why in table.faults.items()},
        )

    def line_numbers(self) -> Int64s:
        return np.arange(self.frame.height) + self.lines if isinstance(self.lines, int) else self.lines

    def empty_rows(self) -> pl.Series | None:
        """Which rows have nothing in any cell of `frame`, if there are such rows."""
        if not any(column.has_nulls() for column in self.frame.iter_columns()):
            return None
        rows = self.frame.select(pl.all_horizontal(_blank(cs.string()), (~cs.string()).is_null())).to_series()
        if self.faults:
            rows = rows.scatter(sorted(self.faults), False)
        return rows if rows.any() else None

    def without_empty_rows(self) -> "Table":
        empty = self.empty_rows()
        if empty is None:
            return self
        kept = np.flatnonzero(~empty.to_numpy())
        return replace(
            self,
            frame=self.frame.filter(~empty),
            lines=self.line_numbers()[kept],
            faults={int(np.searchsorted(kept, row)): why for row, why in self.faults.items()},
        )


def _blank(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().fill_null("") == ""


def computed(column: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of one column, computed on all cores."""
    return column.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def quoted(value: object) -> str:
    """A cell or a line for a message, cut short if it is long."""
    text = str(value).replace("\n", "\\n")
    return f'"{text[:120]}..."' if len(text) > 120 else f'"{text}"'
