"""The seam between the two stages of reading: cells as a source has them, and where each row came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.labels import Labels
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
    A fast reader may leave a column as codes into its `coded` names, or `scaled` by that power of ten.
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
    coded: Mapping[str, pl.Series] = field(default_factory=dict)
    scaled: Mapping[str, int] = field(default_factory=dict)

    def place(self, row: int) -> str:
        line = self.lines + row if isinstance(self.lines, int) else self.lines[row]
        return (
            f"{self.source}:{line}" if self.line_word == "line" else f"{self.source}, {self.line_word} {line}"
        )

    def with_labels(self, labels: Mapping[str, Labels]) -> "Table":
        frame = self.frame.with_columns(pl.Series(name, own.codes) for name, own in labels.items())
        return replace(self, frame=frame, coded={name: own.names for name, own in labels.items()})

    def decoded(self) -> "Table":
        """This table with cells that stand alone, to be put end to end with those of another."""
        cells = [names.gather(self.frame[name]).alias(name) for name, names in self.coded.items()]
        cells += [Clock(places).delays(self.frame[name]).alias(name) for name, places in self.scaled.items()]
        return replace(self, frame=self.frame.with_columns(cells), coded={}, scaled={}) if cells else self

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
            lines=kept + self.lines if isinstance(self.lines, int) else self.lines[kept],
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
