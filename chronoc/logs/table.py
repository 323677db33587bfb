"""A raw table: the cells of one source as it wrote them, with the line that each row came from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.errors import LimitError, LogError
from chronoc.jit import Int64s, on_threads
from chronoc.logs.names import distinct
from chronoc.model import LogOptions

_JOINED_ROWS = 2**16
_SAMPLE = 5_000
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Unmatched(NamedTuple):
    """The number of raw lines that made no row, and the first such line."""

    lines: int
    first_line: int
    text: str


@dataclass(frozen=True)
class RawTable:
    """The rows of one source. `columns` names all its columns, and `frame` may hold only the needed ones.

    `lines` has the line number of each row, or only the first if they are consecutive. `faults` maps the
    index of a row that could not be split into cells to the reason. `defaults` are the options that the
    format implies. `decimal_comma` says that the format prefers `1,5` for 1.5. The cells of a `typed` source
    were stored by a program, and are not trimmed. If `has_json`, arrays are held as JSON text.
    `lost_repeats` are the lines that say "last message repeated" and have no such message before them.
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
    lost_repeats: Unmatched | None = None
    has_json: bool = False
    read_first_row: Callable[[], pl.DataFrame] | None = None

    def first_row(self) -> pl.DataFrame:
        """The first row with all of the `columns`, even those that were not loaded."""
        if self.read_first_row is None or self.frame.width >= len(self.columns):
            return self.frame.head(1)
        return self.read_first_row()

    def place(self, row: int) -> str:
        """Where a row came from, for a message."""
        line = self.lines + row if isinstance(self.lines, int) else self.lines[row]
        return (
            f"{self.source}:{line}" if self.line_word == "line" else f"{self.source}, {self.line_word} {line}"
        )

    @classmethod
    def joined(cls, tables: Sequence["RawTable"]) -> "RawTable":
        """The tables of consecutive parts of one source, as one table."""
        if len(tables) == 1:
            return tables[0]
        # A table whose rows are all faulty has only placeholder columns.
        readable = [table for table in tables if len(table.faults) < table.frame.height] or tables
        frames = [
            table.frame
            if len(table.faults) < table.frame.height
            else readable[0].frame.clear(table.frame.height)
            for table in tables
        ]
        starts = np.cumsum([0, *(frame.height for frame in frames)]).tolist()
        pairs = list(zip(tables, starts, strict=False))
        first = tables[0].lines
        are_consecutive = all(
            isinstance(table.lines, int) and table.lines == first + at for table, at in pairs
        )
        return replace(
            tables[0],
            frame=pl.concat(frames, how="diagonal"),
            columns=list(dict.fromkeys(name for table in readable for name in table.columns)),
            lines=first if are_consecutive else np.concatenate([table.line_numbers() for table in tables]),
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

    def without_empty_rows(self) -> "RawTable":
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


def on_distinct(column: pl.Series, work: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`work`, which maps each cell by itself, done once for each distinct text if a sample has few."""
    sample = column.gather_every(len(column) // _SAMPLE + 1)
    if len(sample) == len(column) or 2 * sample.n_unique() > len(sample):
        return work(column)
    distinct = column.unique()
    return column.replace_strict(distinct, work(distinct))


def digits_as_zeros(text: pl.Series) -> pl.Series:
    """Each cell with a zero for every digit. No cell may have a line break."""
    lines = text.fill_null("").str.join("\n").cast(pl.Binary).item().translate(_AS_ZEROS)
    cells = pl.scan_lines(b"\n" + lines + b"\n").slice(1, len(text)).collect().to_series()
    return cells.set(text.is_null(), None)


def has_any(text: pl.Series, characters: str) -> bool:
    """Whether some cell has one of the `characters`. A regular expression is much slower."""

    def in_block(start: int) -> bool:
        joined = text.slice(start, _JOINED_ROWS).str.join().item()
        return any(character in joined for character in characters)

    starts = range(0, len(text), _JOINED_ROWS)
    return in_block(0) or any(on_threads(in_block, starts[1:]))


MAX_COLUMNS = 2000
_BUFFERED_ROWS = 20_000
_PLACEHOLDER = "\0"
"""An extra column, so that rows with no cells are still counted."""


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{source} has more than {MAX_COLUMNS:,} different fields, which is the limit."
            " Check that it has an event on each row, and no values in the names of fields."
        )


class RecordColumns:
    """Builds a frame from rows given as dictionaries. A row may be changed until the next is added."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._rows: list[dict[str, str | None]] = []
        self._packed: list[pl.DataFrame] = []
        self._names: dict[str, object] = {}

    def add(self, cells: dict[str, str | None]) -> None:
        if len(self._rows) == _BUFFERED_ROWS:
            self._pack()
        self._rows.append(cells)

    def extend(self, columns: dict[str, pl.Series], count: int) -> None:
        """Add `count` rows at once, given as columns of text."""
        if self._rows:
            self._pack()
        self._names.update(dict.fromkeys(columns))
        check_width(self._source, len(self._names))
        self._packed.append(pl.DataFrame({_PLACEHOLDER: pl.repeat("", count, eager=True), **columns}))

    def frame(self) -> pl.DataFrame:
        self._pack()
        _, *columns = pl.concat(self._packed, how="diagonal", rechunk=True).iter_columns()
        return pl.DataFrame(dict(zip(distinct(column.name for column in columns), columns, strict=True)))

    def _pack(self) -> None:
        for row in self._rows:
            self._names.update(row)
        check_width(self._source, len(self._names))
        try:
            self._packed.append(
                pl.from_dicts(self._rows, dict.fromkeys([_PLACEHOLDER, *self._names], pl.String))
            )
        except (UnicodeError, pl.exceptions.PolarsError) as error:
            raise LogError(f"{self._source} holds text that is not Unicode: {error}") from None
        self._rows = []
