"""The raw tables of a log, stacked so that each role (date, type, sequence) is one column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError, suggestion
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import Categorical, as_text_or_whole, categorical_of
from chronoc.logs.columns import Columns, find_columns, other_date_columns
from chronoc.logs.date_columns import check_whole_dates, date_columns, date_text, joined_dates
from chronoc.logs.joining import stacked
from chronoc.logs.names import find, folded
from chronoc.logs.numbers import LISTS, NUMBER, Spelling, as_integers, merged_spellings, spelling_of
from chronoc.logs.plan import FilePlan
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable, computed, has_any
from chronoc.logs.templates.tables import with_template_columns

MAX_ROWS = 2**31 - 1
_WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class StackedTables:
    """Raw tables end to end. `columns` has the roles of the columns in each."""

    tables: Sequence[RawTable]
    columns: Sequence[Columns]

    @classmethod
    def of(
        cls, tables: Sequence[RawTable], settings: Settings, files: Sequence[str], plans: Sequence[FilePlan]
    ) -> "StackedTables":
        """`files` has the name of each table's file, and `plans` what is settled about it."""
        each = zip(tables, files, plans, strict=True)
        complete, columns = zip(*(_with_roles(*one, settings) for one in each), strict=True)
        stack = cls(complete, columns)
        if stack.starts[-1] > MAX_ROWS:
            raise LimitError(f"a log holds at most {MAX_ROWS:,} rows. Read it in parts.")
        return stack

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
        index = min(int(np.searchsorted(self.starts, row, side="right")), len(self.tables)) - 1
        return self.tables[index].place(row - int(self.starts[index]))

    def by_table(self, names: Sequence[str]) -> Categorical:
        """A column that gives each row the name of its table."""
        if len(names) == 1:
            return Categorical.constant(names[0], int(self.starts[-1]))
        encoded = Categorical.encode(pl.Series(names))
        return Categorical(np.repeat(encoded.codes, np.diff(self.starts)), encoded.names)

    def table_numbers(self) -> Int32s:
        return np.repeat(np.arange(len(self.tables), dtype=np.int32), np.diff(self.starts))

    def dates(self, settings: Settings) -> tuple[pl.Series, Spelling]:
        """The cells of the dates and then of the ends, and their spelling if they are numbers."""
        pieces, spelling = [], frozenset[str]()
        time_format = settings.given.get("time_format")
        has_codes = "%" in (time_format or "").replace("%s", "")
        for role in ("time", "end") if settings.end else ("time",):
            for table, columns in zip(self.tables, self.columns, strict=True):
                parts = [table.frame[name] for name in getattr(columns, role)]
                cells = joined_dates(parts, time_format)
                if cells.dtype == pl.String and not has_codes and begins_with_numbers(cells):
                    if not table.decimal_comma and (whole := as_integers(cells)) is not None:
                        cells = whole
                    else:
                        cells = _trimmed(cells)
                        spelling |= spelling_of(cells, table.decimal_comma)
                pieces.append(cells)
        return stacked(pieces, date_text), spelling

    def event_parts(self) -> dict[str, Categorical]:
        """The labels of each column of the event type, by its name in the first table that has it."""
        width = max(len(columns.event) for columns in self.columns)
        places = zip(*((*columns.event, *[None] * width)[:width] for columns in self.columns), strict=True)
        return dict(self._labels(names, [None] * len(names)) for names in places if any(names))

    def sequences(self, otherwise: Sequence[str]) -> tuple[str, Categorical] | None:
        """The name and labels of the sequence column, if any table has one.

        The rows of a table that has none take its name in `otherwise`.
        """
        names = [columns.sequence for columns in self.columns]
        return self._labels(names, otherwise) if any(names) else None

    def _labels(
        self, names: Sequence[str | None], otherwise: Sequence[str | None]
    ) -> tuple[str, Categorical]:
        column = next(filter(None, names))
        pieces = []
        for table, name, constant in zip(self.tables, names, otherwise, strict=True):
            if name is None:
                pieces.append(pl.repeat(constant, table.frame.height, dtype=pl.String, eager=True))
            else:
                pieces.append(as_text_or_whole(table.frame[name]))
        return column, categorical_of(stacked(pieces, _plain_text))

    def attributes(self, settings: Settings) -> tuple[dict[str, pl.Series], dict[str, Spelling]]:
        """The columns without a role, and the spelling of each.

        Columns of different tables are merged if their names differ only in case or punctuation.
        """
        wanted = None if settings.attributes is None else set(map(folded, settings.attributes))
        pieces: dict[str, dict[int, pl.Series]] = {}
        first_names: dict[str, str] = {}
        spellings = []
        for index, (table, columns) in enumerate(zip(self.tables, self.columns, strict=True)):
            roles = {*columns.event, columns.sequence, *(columns.time if len(columns.time) == 1 else ())}
            for column in table.frame.iter_columns():
                if column.name not in roles and (wanted is None or folded(column.name) in wanted):
                    name = first_names.setdefault(folded(column.name), column.name)
                    name = column.name if index in pieces.get(name, ()) else name
                    cells = _attribute(table, column)
                    pieces.setdefault(name, {})[index] = cells
                    spellings.append({name: _spelling(table, cells)})
        filled = {name: self._filled(by_table) for name, by_table in pieces.items()}
        return filled, merged_spellings(spellings)

    def _filled(self, by_table: dict[int, pl.Series]) -> pl.Series:
        nothing = next(iter(by_table.values())).clear
        pieces = [
            by_table[i] if i in by_table else nothing(t.frame.height) for i, t in enumerate(self.tables)
        ]
        return stacked(pieces, _plain_text)


def _with_extractions(table: RawTable, settings: Settings) -> RawTable:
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


def _attribute(table: RawTable, column: pl.Series) -> pl.Series:
    if column.dtype == pl.Binary:
        return as_text_or_whole(column)
    return column if table.typed or column.dtype != pl.String else _trimmed(column)


def _trimmed(text: pl.Series) -> pl.Series:
    sizes = text.str.len_bytes()
    if has_any(text, _WHITE_SPACE):
        stripped = computed(text, pl.first().str.strip_chars().str.len_bytes())
        if not stripped.equals(sizes):
            return text.str.strip_chars().replace("", None)
    return text.replace("", None) if sizes.min() == 0 else text


def _spelling(table: RawTable, cells: pl.Series) -> Spelling:
    if isinstance(cells.dtype, pl.List | pl.Array):
        return frozenset([LISTS])
    if cells.dtype != pl.String:
        return frozenset()
    has_lists = table.has_json and cells.str.starts_with("[").any()
    return spelling_of(cells, table.decimal_comma) | ({LISTS} if has_lists else set())


def begins_with_numbers(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype.is_numeric()
    first = cells.head(100) if cells.head(100).count() else cells.drop_nulls().head(100)
    return bool(first.str.strip_chars().str.contains(NUMBER).any())


def _with_roles(table: RawTable, file: str, plan: FilePlan, settings: Settings) -> tuple[RawTable, Columns]:
    """The table with every column that the options give it, and their roles."""
    asked = [*settings.time, *settings.end, *settings.event, *(one.column for one in settings.extractions)]
    if adds_file := find("file", asked) is not None and find("file", table.columns) is None:
        frame = table.frame.with_columns(file=pl.lit(file, pl.String))
        table = replace(table, frame=frame, columns=[*table.columns, "file"])
    table = _with_extractions(table, settings)
    found_among = table.columns
    if settings.templates:
        table = with_template_columns(table, settings.templates)
    columns = plan.roles or find_columns(table.source, found_among, settings, table.defaults)
    if adds_file and columns.sequence == "file":  # Such a sequence is named by its file's stem instead.
        columns = replace(columns, sequence=None)
    for name in columns.used:
        dtype, is_date = table.frame[name].dtype, name in (*columns.time, *columns.end)
        if dtype.is_nested() or dtype in (pl.Object, pl.Binary if is_date else pl.Duration):
            raise LogError(f'{table.source}: column "{name}" holds {dtype}. Convert it to text or numbers.')
    if plan.roles is None:
        others = other_date_columns(columns, table.columns)
        columns = replace(columns, time=date_columns(table, columns.time, others, settings))
        if len(columns.time) == 1 and not settings.time:
            check_whole_dates(table, columns, settings)
    return table, columns


def _plain_text(column: pl.Series) -> pl.Series:
    return as_text_or_whole(column).cast(pl.String)
