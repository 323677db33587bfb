"""Rows as arrays of integers, with a code for each type and for each value of an attribute."""

import re
from collections.abc import Mapping, Sequence
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.categorical import Categorical
from chronoc.logs.cells import TRUTHS
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Interval
from chronoc.streaming.buffer_kernels import CELLS, DATE
from chronoc.streaming.plain_rows import NotPlainError, is_plain_name

FIRST_FILLED = 2
"""The codes below this one are those of empty cells."""
WIDTH = CELLS - DATE
"""The columns of a coded row before its attributes: the date, type, sequence and row number."""
_ANY_PERIOD = Interval()
_DTYPES: dict[type, Any] = {str: pl.String, int: pl.Int64, float: pl.Float64, bool: pl.Boolean}
_NUMBER_OR_LIST = re.compile(r"(?![0-9]+(?:\.[0-9]+){3}$)[+-]?[0-9]*(?:[.,' ][0-9eE+-]*)+$|\[")
"""Text whose meaning depends on how its column spells numbers and lists. An IP address is not such a text."""


class UncodedError(NotPlainError):
    """An attribute, which is the error's argument, has a cell that only the log reader can interpret."""


class CellCodes(dict[Any, int]):
    """The code of each value of one attribute. Two filled cells are the same key only if their codes are.

    The values have one Python type, except that whole numbers among text count as text. `dtype` is that of
    the column, if it comes in frames.
    """

    def __init__(self, name: str, dtype: Any = None) -> None:
        super().__init__({None: 0, "": 1})
        self.name, self._dtype = name, dtype
        self.types: set[type] = {NoneType}
        self.cells: list[Any] = [None, None]

    def of(self, cells: Sequence[Any]) -> list[int]:
        if not self.types.issuperset(map(type, cells)):
            types = self.types.union(map(type, cells))
            if not any(types <= {NoneType, *allowed} for allowed in ((str, int), (float,), (bool,))):
                raise UncodedError(self.name)
            self.types, self.cells[1] = types, "" if str in types else None
        return list(map(self.__getitem__, cells))

    def __missing__(self, cell: Any) -> int:
        if cell != cell:  # NaN
            return 0
        if type(cell) is str and (cell in TRUTHS or _NUMBER_OR_LIST.match(cell) or not is_plain_name(cell)):
            raise UncodedError(self.name)
        if type(cell) is int and not -(2**63) <= cell < 2**63:
            raise UncodedError(self.name)
        code = self[cell] = self.setdefault(str(cell), len(self.cells))
        if code == len(self.cells):
            self.cells.append(cell)
        return code

    def column(self, codes: Sequence[int]) -> pl.Series:
        cells = list(map(self.cells.__getitem__, codes))
        if {str, int} <= self.types:
            return pl.Series(self.name, [cell if cell is None else str(cell) for cell in cells], pl.String)
        if str in self.types or self._dtype is None:
            dtype = next((dtype for kind, dtype in _DTYPES.items() if kind in self.types), pl.String)
            return pl.Series(self.name, cells, dtype)
        return pl.Series(self.name, cells, self._dtype)


class RowCodes:
    """Turns logs into coded rows and back. The rows have one line each, as `select_rows` makes them.

    `dtypes` names the attributes to code, each with its data type if it comes in frames.
    """

    def __init__(self, types: Categorical, clock: Clock, dtypes: Mapping[str, Any]) -> None:
        self.types, self.clock = types, clock
        self.attributes = {name: CellCodes(name, dtype) for name, dtype in dtypes.items()}
        self.width = WIDTH + len(dtypes)

    def place_of(self, attribute: str) -> int:
        return WIDTH + list(self.attributes).index(attribute)

    def has_floats(self, attributes: Sequence[str]) -> bool:
        return any(float in self.attributes[name].types for name in attributes)

    def rows(self, log: EventLog) -> Int64s:
        """The rows of a log that has the stream's sequence codes, and only known types."""
        types = np.array([self.types.code_of[name] for name in log.types.code_of], np.int64)
        rows = np.zeros((self.width, len(log)), np.int64)
        rows[:WIDTH] = log.dates, types.take(log.types.codes), log.sequences.codes, log.row_numbers()
        for place, (name, codes) in enumerate(self.attributes.items(), WIDTH):
            if len(log) and name in log.attributes.columns:
                rows[place] = codes.of(log.attributes[name].to_list())
        return rows.T

    def log(self, rows: Int64s, sequence_names: pl.Series, shown: Sequence[str]) -> EventLog:
        dates, types, sequences, numbers = np.ascontiguousarray(rows[:, :WIDTH].T)
        cells = [
            self.attributes[name].column(rows[:, self.place_of(name)].tolist())
            for name in dict.fromkeys(shown)
        ]
        return EventLog(
            dates,
            Categorical(types.astype(np.int32), self.types.names),
            Categorical(sequences.astype(np.int32), sequence_names),
            self.clock,
            _ANY_PERIOD,
            pl.DataFrame(cells),
            numbers,
        )
