"""Several raw tables as one, with each column in its role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError, suggestion
from chronoc.jit import Int32s, Int64s
from chronoc.logs.columns import Columns, find_columns
from chronoc.logs.labelling import as_text_or_whole, labels_of
from chronoc.logs.labels import Labels
from chronoc.logs.names import find, folded
from chronoc.logs.numbers import plain_if_numbers
from chronoc.logs.settings import Settings
from chronoc.logs.spellings import TIME_OF_DAY
from chronoc.logs.table import Table, computed

MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Gathered:
    """Tables one after the other, and the `columns` of each."""

    tables: Sequence[Table]
    columns: Sequence[Columns]

    @classmethod
    def of(cls, tables: Sequence[Table], settings: Settings) -> "Gathered":
        complete = [_with_extractions(table, settings) for table in tables]
        gathered = cls(complete, [_columns_of(table, settings) for table in complete])
        if gathered.starts[-1] > MAX_ROWS:
            raise LimitError(f"a log holds at most {MAX_ROWS:,} rows. Read it in parts.")
        return gathered

    @cached_property
    def starts(self) -> Int64s:
        return np.cumsum([0, *(table.frame.height for table in self.tables)])

    @property
    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for table in self.tables for name in table.columns))

    @property
    def faults(self) -> dict[int, str]:
        pairs = zip(self.tables, self.starts.tolist(), strict=False)
        return {start + row: why for table, start in pairs for row, why in table.faults.items()}

    def place(self, row: int) -> str:
        index = int(np.searchsorted(self.starts, row, side="right")) - 1
        return self.tables[index].place(row - int(self.starts[index]))

    def by_table(self, names: Sequence[str]) -> Labels:
        """Labels that give the rows of each table its name."""
        if len(names) == 1:
            return Labels.constant(names[0], int(self.starts[-1]))
        encoded = Labels.encode(pl.Series(names))
        return Labels(np.repeat(encoded.codes, np.diff(self.starts)), encoded.names)

    def table_numbers(self) -> Int32s:
        return np.repeat(np.arange(len(self.tables), dtype=np.int32), np.diff(self.starts))

    def dates(self, *roles: str) -> pl.Series:
        """The cells of `time`, or of `time` and then of `end`."""
        pieces = [
            _one_date_column([table.frame[name] for name in getattr(columns, role)])
            for role in roles
            for table, columns in zip(self.tables, self.columns, strict=True)
        ]
        return _stacked(pieces, _date_text)

    def event_parts(self) -> dict[str, Labels]:
        """The columns that make the types, each under the name that the first table to have it gives it."""
        width = max(len(columns.event) for columns in self.columns)
        places = zip(*((*columns.event, *[None] * width)[:width] for columns in self.columns), strict=True)
        return dict(self._labels(names, [None] * len(names)) for names in places if any(names))

    def sequences(self, otherwise: Sequence[str]) -> tuple[str, Labels] | None:
        """The column of sequence ids, if some table has them. The others give their name in `otherwise`."""
        names = [columns.sequence for columns in self.columns]
        return self._labels(names, otherwise) if any(names) else None

    def _labels(self, names: Sequence[str | None], otherwise: Sequence[str | None]) -> tuple[str, Labels]:
        column = next(filter(None, names))
        pieces = []
        for table, name, constant in zip(self.tables, names, otherwise, strict=True):
            if name is None:
                pieces.append(pl.repeat(constant, table.frame.height, dtype=pl.String, eager=True))
            else:
                pieces.append(as_text_or_whole(table.frame[name]))
        return column, labels_of(_stacked(pieces, _plain_text))

    def attributes(self, settings: Settings) -> dict[str, pl.Series]:
        """The columns without a role. Those of two tables are one if their names differ only in form."""
        wanted = None if settings.attributes is None else set(map(folded, settings.attributes))
        pieces: dict[str, dict[int, pl.Series]] = {}
        spelling: dict[str, str] = {}
        for index, (table, columns) in enumerate(zip(self.tables, self.columns, strict=True)):
            roles = {*columns.event, columns.sequence, *(columns.time if len(columns.time) == 1 else ())}
            for column in table.frame.iter_columns():
                if column.name not in roles and (wanted is None or folded(column.name) in wanted):
                    name = spelling.setdefault(folded(column.name), column.name)
                    name = column.name if index in pieces.get(name, ()) else name
                    cells = _attribute(table, column)
                    pieces.setdefault(name, {})[index] = cells
        return {name: self._filled(by_table) for name, by_table in pieces.items()}

    def _filled(self, by_table: dict[int, pl.Series]) -> pl.Series:
        nothing = next(iter(by_table.values())).clear
        pieces = [
            by_table[i] if i in by_table else nothing(t.frame.height) for i, t in enumerate(self.tables)
        ]
        return _stacked(pieces, _plain_text)


def _with_extractions(table: Table, settings: Settings) -> Table:
    for extraction in settings.extractions:
        column, regex, groups = extraction.fitted(table.columns)
        name = find(column, table.frame.columns)
        if name is None:
            raise LogError(
                f'--extract: {table.source} has no column "{column}".{suggestion(column, table.columns)}'
            )
        found = _plain_text(table.frame[name]).str.extract_groups(regex).struct.unnest()
        # Several expressions may fill one attribute, each on the rows that it matches.
        filled = [
            found[group].fill_null(_plain_text(table.frame[group])) if group in table.frame else found[group]
            for group in groups
        ]
        names = list(dict.fromkeys([*table.columns, *groups]))
        table = replace(table, frame=table.frame.with_columns(filled), columns=names)
    return table


def _attribute(table: Table, column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return as_text_or_whole(column)
    return column if table.typed else _tidied(column, table.decimal_comma)


def _tidied(column: pl.Series, decimal_comma: bool) -> pl.Series:
    """Text without the spaces around it, and numbers spelled so that they can be ordered."""
    if column.dtype != pl.String:
        return column
    size = pl.first().str.strip_chars().str.len_bytes()
    if computed(column, ((size == 0) | (size != pl.first().str.len_bytes())).any()).item():
        column = column.str.strip_chars().replace("", None)
    return plain_if_numbers(column, decimal_comma)


def _columns_of(table: Table, settings: Settings) -> Columns:
    columns = find_columns(table.source, table.columns, settings, table.defaults)
    for name in columns.used:
        dtype, is_date = table.frame[name].dtype, name in (*columns.time, *columns.end)
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary if is_date else pl.Duration):
            raise LogError(f'{table.source}: column "{name}" holds {dtype}. Convert it to text or numbers.')
    if columns.day and len(columns.time) == 1 and _is_time_of_day(table.frame[columns.time[0]]):
        return replace(columns, time=(columns.day, *columns.time))
    return columns


def _is_time_of_day(column: pl.Series) -> bool:
    if column.dtype != pl.String:
        return column.dtype == pl.Time
    return bool(column.head(100).str.contains(TIME_OF_DAY).any())


def _one_date_column(parts: list[pl.Series]) -> pl.Series:
    if len(parts) == 1:
        return parts[0]
    day, *others = parts
    day = day.dt.date() if day.dtype == pl.Datetime else day
    # A day that comes from a spreadsheet is a date-time at midnight.
    texts = [_date_text(day).str.strip_chars().str.strip_suffix(" 00:00:00"), *map(_date_text, others)]
    return pl.select(pl.concat_str(texts, separator=" ")).to_series()


def _date_text(column: pl.Series) -> pl.Series:
    return column.dt.to_string("%H:%M:%S%.f") if column.dtype == pl.Time else column.cast(pl.String)


def _plain_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()])
    return as_text_or_whole(column).cast(pl.String)


def _stacked(pieces: list[pl.Series], as_text: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Pieces end to end, as text unless they are stored alike."""
    if len(pieces) == 1:
        return pieces[0]
    alike = len({piece.dtype for piece in pieces}) == 1
    return pl.concat(pieces if alike else [as_text(piece) for piece in pieces])
