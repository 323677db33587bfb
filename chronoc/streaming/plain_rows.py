"""Turning a push into arrays with few calls, if it is shaped like one that the log reader has read.

Only plain cells are taken: typed dates, and names that need no trimming. That reader takes the rest.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import reduce
from operator import iadd, itemgetter
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, read_only
from chronoc.logs.categorical import TRUSTED_HASHES, number_keys
from chronoc.logs.clock import Clock
from chronoc.logs.computed import computation
from chronoc.logs.eventlog import EventLog
from chronoc.logs.names import folded

Cells = list[Any] | pl.Series

_HASHED_ROWS = 300
"""From this many rows, hashing a column of text is faster than making Python strings of it."""
_GATHERED_ROWS = 1_200
"""From this many rows, picking cells in Polars is faster than making Python values of them all."""
_SHORT_FLOAT = 1e15
"""Below this many ticks, no other decimal of as many places gives the same float."""
_PLAIN_DTYPES = (pl.String, pl.Float64, pl.Boolean, pl.Null)
_PLACES = {"ms": 3, "us": 6, "ns": 9}
_EPOCHS = {False: datetime(1970, 1, 1), True: datetime(1970, 1, 1, tzinfo=UTC)}
_MICROSECOND = timedelta(microseconds=1)


class NotPlainError(Exception):
    """The rows must go through the log reader."""


class Shape(NamedTuple):
    """What pushes have in common: the `container` of their rows, and its columns, keys or length.

    `roles` are the columns, keys or places of the date, the type and, if there is one, the sequence. A frame
    whose dates are numbers, and so lose nothing as Python values, also has their `places`.
    """

    container: type
    layout: Any
    roles: tuple[Any, ...]
    places: tuple[int, ...] = ()

    @classmethod
    def candidates(cls, rows: Any, log: EventLog) -> list["Shape"]:
        """The shapes that `rows` may have, given the `log` that the reader made of them."""
        names = [log.options.get(role) for role in ("time", "event", "sequence")]
        roles = tuple(name for name in names if isinstance(name, str))
        if type(rows) is pl.DataFrame:
            if not all(name in rows.columns for name in roles):
                return []
            places = tuple(map(rows.columns.index, roles))
            is_plain = bool(places) and rows.dtypes[places[0]] in (pl.Int64, pl.Float64)
            return [cls(pl.DataFrame, (rows.columns, rows.dtypes), roles, places if is_plain else ())]
        first = rows[0] if type(rows) is list else rows
        if type(first) is dict:
            return [cls(dict, set(first), roles)]
        if type(rows) is not list or type(first) not in (tuple, list):
            return []
        orders = [(0, 1), (1, 0)] if len(first) == 2 else [(0, 1, 2), (1, 2, 0), (2, 1, 0)]
        return [cls(type(first), len(first), places) for places in orders]

    def columns(self, rows: Any, most: int) -> list[Cells]:
        """The cells of each role, if there are at `most` this many rows."""
        if self.container is pl.DataFrame:
            fits = type(rows) is pl.DataFrame and (rows.columns, rows.dtypes) == self.layout
            if fits and self.places and rows.height == 1:
                row = rows.row(0)
                return [[row[place]] for place in self.places]
            if fits and 0 < rows.height <= most:
                return [rows.get_column(name) for name in self.roles]
        elif type(rows := [rows] if type(rows) is dict else rows) is list and 0 < len(rows) <= most:
            if self.container is dict:
                if all(type(row) is dict and row.keys() == self.layout for row in rows):
                    return [[row[key] for row in rows] for key in self.roles]
            elif type(rows[0]) is self.container:
                try:  # This is several times as fast as `zip`.
                    cells: list[Any] = reduce(iadd, rows, [])
                except TypeError:
                    raise NotPlainError from None
                if len(cells) == self.layout * len(rows):
                    return [cells[place :: self.layout] for place in self.roles]
        raise NotPlainError

    def attributes(self, names: Iterable[str]) -> dict[str, tuple[str, Any]]:
        """Those of the attributes that have a column of plain cells, with it and its data type if known."""
        if self.container is pl.DataFrame:
            pairs = zip(*self.layout, strict=True)
            dtypes = {name: it for name, it in pairs if it.is_integer() or it in _PLAIN_DTYPES}
            columns = self.layout[0]
        else:
            dtypes = dict.fromkeys(columns := self.layout if self.container is dict else ())
        # The reader chooses among columns whose names differ only in case or punctuation.
        alike = {name: [it for it in columns if folded(str(it)) == folded(name)] for name in names}
        return {
            name: (found[0], dtypes[found[0]])
            for name, found in alike.items()
            if len(found) == 1 and found[0] in dtypes and found[0] not in self.roles and not computation(name)
        }

    def cells(self, rows: Any, column: str, places: Int64s) -> list[Any]:
        """The cells of a column in the rows at `places`."""
        if type(rows) is dict:
            return [rows[column]]
        if type(rows) is list:
            return [rows[place][column] for place in places.tolist()]
        cells: pl.Series = rows.get_column(column)
        if cells.dtype in (pl.Int64, pl.Float64) and not cells.has_nulls():
            return list(cells.to_numpy().take(places).tolist())
        if len(cells) > _GATHERED_ROWS:
            return cells[places].to_list()
        return list(map(cells.to_list().__getitem__, places.tolist()))


def ticks_of(cells: Cells, clock: Clock) -> Int64s:
    """The dates in ticks of `clock`, read-only. They must be exact on it."""
    if type(cells) is list and type(cells[0]) is int and not clock.places:
        with suppress(struct.error):
            return _packed(cells)
    try:
        ticks, places = _of_series(cells, clock) if isinstance(cells, pl.Series) else _of_values(cells, clock)
    except (TypeError, ValueError, ArithmeticError, struct.error):
        raise NotPlainError from None
    if places != clock.places:
        factor = 10 ** (clock.places - places)
        if factor < 1 or max(int(ticks.max()), -int(ticks.min())) * factor >= 2**63:
            raise NotPlainError
        ticks = ticks * factor
    ticks.setflags(write=False)
    return ticks


def _of_series(cells: pl.Series, clock: Clock) -> tuple[Int64s, int]:
    dtype = cells.dtype
    if cells.has_nulls():
        raise NotPlainError
    if isinstance(dtype, pl.Datetime) and clock.timed and (dtype.time_zone is None) == (clock.zone is None):
        return cells.to_physical().to_numpy().copy(), _PLACES[dtype.time_unit]
    if not clock.timed and dtype.is_integer():
        return cells.to_numpy().astype(np.int64, casting="safe"), 0
    if not clock.timed and dtype == pl.Float64:
        return _of_floats(cells.to_numpy(), clock.places), clock.places
    raise NotPlainError


def _of_values(cells: Sequence[Any], clock: Clock) -> tuple[Int64s, int]:
    if clock.timed:
        epoch = _EPOCHS[clock.zone is not None]
        if any(type(cell) is not datetime for cell in cells):  # pandas' subclass has nanoseconds.
            raise NotPlainError
        return _packed([(cell - epoch) // _MICROSECOND for cell in cells]), 6
    if type(cells[0]) is int:
        return _packed(cells), 0
    if any(type(cell) is not float for cell in cells):
        raise NotPlainError
    return _of_floats(np.array(cells), clock.places), clock.places


def _of_floats(values: NDArray[np.float64], places: int) -> Int64s:
    """A float counts as the shortest decimal that gives it back."""
    scale = 10.0**places
    ticks = np.rint(values * scale)
    if ((np.abs(ticks) < _SHORT_FLOAT) & (ticks / scale == values)).all():
        return ticks.astype(np.int64)
    exact = [Decimal(repr(value)).scaleb(places) for value in values.tolist()]
    if any(number != int(number) for number in exact):
        raise NotPlainError
    return _packed(list(map(int, exact)))


def _packed(numbers: Sequence[int]) -> Int64s:
    return np.frombuffer(struct.pack(f"{len(numbers)}q", *numbers), np.int64)


def is_plain_name(name: str) -> bool:
    """Whether the log reader takes this text as it is."""
    return bool(name) and name.isprintable() and name == normalize("NFC", name.strip())


class NameCodes:
    """Remembers the code of each name. `look_up` gives the codes of names that are not remembered."""

    def __init__(self, look_up: Callable[[list[str]], list[int]]) -> None:
        self._look_up = look_up
        self.clear()

    def __len__(self) -> int:
        return len(self._codes)

    def clear(self, known: dict[str, int] | None = None) -> None:
        """Forget all the names but those that are `known`."""
        self._codes: dict[Any, int] = known or {}
        self._hashed: tuple[Int64s, Int32s] | None = None
        """A table that numbers the hashes of names, and the code for each number."""

    def of(self, cells: Cells) -> Int32s:
        """The code of each cell, read-only."""
        if isinstance(cells, list):
            return self._of_values(cells)
        if len(cells) < _HASHED_ROWS or len(self._codes) > TRUSTED_HASHES or cells.dtype == pl.Categorical:
            return self._of_values(cells.to_list())
        # The table is taken out until it is valid again, since a name may be refused.
        slots, known = self._hashed or (np.full((1 << 16, 2), -1, np.int64), np.zeros(0, np.int32))
        hashes, self._hashed = read_only(cells.to_frame().hash_rows().to_numpy().view(np.int64)), None
        numbers, first_rows = np.empty(len(cells), np.int32), np.empty(len(known) + len(cells), np.int64)
        _, seen = number_keys(hashes, 0, 0, slots, len(known), numbers, first_rows)
        if seen > TRUSTED_HASHES:
            return self._of_values(cells.to_list())
        if seen > len(known):
            known = np.append(known, self._of_values(cells.gather(first_rows[len(known) : seen]).to_list()))
        self._hashed = slots, known
        return read_only(known.take(numbers))

    def _of_values(self, cells: Sequence[Any]) -> Int32s:
        try:
            codes = itemgetter(*cells)(self._codes)
        except KeyError:
            self._learn(cells)
            codes = itemgetter(*cells)(self._codes)
        except TypeError:
            raise NotPlainError from None
        packed = struct.pack("i", codes) if len(cells) == 1 else struct.pack(f"{len(cells)}i", *codes)
        return np.frombuffer(packed, np.int32)

    def _learn(self, cells: Sequence[Any]) -> None:
        if not set(map(type, cells)) <= {str, int}:
            raise NotPlainError
        new = [cell for cell in dict.fromkeys(cells) if cell not in self._codes]
        names = list(map(str, new))
        if not all(map(is_plain_name, names)):
            raise NotPlainError
        self._codes.update(zip(new, self._look_up(names), strict=True))
