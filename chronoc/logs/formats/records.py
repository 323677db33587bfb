"""Rows that each name their own cells, packed into columns as they come."""

import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.logs.names import distinct

MAX_COLUMNS = 2000
_ROWS_AT_ONCE = 20_000
_ANY = "\0"
"""A column that keeps the height of rows that have no cell."""


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{source} has more than {MAX_COLUMNS:,} different fields, which is the limit."
            " Check that it has an event on each row, and no values in the names of fields."
        )


class RecordColumns:
    """A row may still be filled in until the next is added."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._rows: list[dict[str, str | None]] = []
        self._packed: list[pl.DataFrame] = []
        self._names: dict[str, object] = {}

    def add(self, cells: dict[str, str | None]) -> None:
        if len(self._rows) == _ROWS_AT_ONCE:
            self._pack()
        self._rows.append(cells)

    def frame(self) -> pl.DataFrame:
        self._pack()
        _, *columns = pl.concat(self._packed, how="diagonal").iter_columns()
        return pl.DataFrame(dict(zip(distinct(column.name for column in columns), columns, strict=True)))

    def _pack(self) -> None:
        for row in self._rows:
            self._names.update(row)
        check_width(self._source, len(self._names))
        try:
            self._packed.append(pl.from_dicts(self._rows, dict.fromkeys([_ANY, *self._names], pl.String)))
        except (UnicodeError, pl.exceptions.PolarsError) as error:
            raise LogError(f"{self._source} holds text that is not Unicode: {error}") from None
        self._rows = []
