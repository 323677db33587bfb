"""The domain of an event or a count: the rows that it may take, sorted by group and date."""

from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil
from threading import Lock
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from chronoc.arrays import Order, order_by, run_starts, stable_order
from chronoc.jit import THREADS, Flags, Int32s, Int64s, even_slices, lean_kernel, on_threads, read_only
from chronoc.logs.cells import EMPTY, compared_cells, equality_codes, passes
from chronoc.logs.clock import MAX_SPAN
from chronoc.logs.eventlog import EventLog
from chronoc.model import Selector

_THREADED_ROWS = 100_000


class Rows(NamedTuple):
    """Rows of a log. Dates count from the index's origin; a group is a sequence, or a key within one."""

    groups: Int32s
    dates: Int64s
    positions: Int32s

    @property
    def size(self) -> int:
        return len(self.dates)

    def at(self, chosen: Order | Flags) -> "Rows":
        return Rows(self.groups[chosen], self.dates[chosen], self.positions[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class TypeIndex:
    """A log's rows sorted by type, sequence and date. A type's range of `rows` is filled on first use."""

    def __init__(self, log: EventLog) -> None:
        self._dates, self._types = read_only(log.dates), read_only(log.types.codes)
        self._sequences = read_only(log.sequences.codes[: None if len(log.sequences) > 1 else 0])
        self._code_of = log.types.code_of
        self.origin = _origin(log)
        self.rows = Rows(np.zeros(len(log), np.int32), np.empty_like(log.dates), np.empty(len(log), np.int32))
        self._slices = even_slices(len(log), THREADS if len(log) > _THREADED_ROWS else 1)
        sizes = np.zeros((len(self._slices), len(log.types) + _PADDING), np.int64)
        on_threads(lambda n: _count_types(self._types[self._slices[n]], sizes[n]), range(len(sizes)))
        self._starts = np.append(0, np.cumsum(sizes.sum(axis=0)))
        self._slice_starts = self._starts[:-1] + np.cumsum(sizes, axis=0) - sizes
        self._indexed = np.zeros(len(log.types), np.bool_)
        self._lock = Lock()

    def add(self, types: Iterable[str]) -> None:
        """Index these types, all in one pass over the log. Call it before handing work to threads."""
        codes = {self._code_of[name] for name in types if name in self._code_of}
        if all(self._indexed[code] for code in codes):
            return
        with self._lock:
            new = [code for code in codes if not self._indexed[code]]
            wanted = np.zeros_like(self._indexed)
            wanted[new] = True
            on_threads(lambda number: self._gather(number, wanted), range(len(self._slices)))
            on_threads(self._sort, new)
            self._indexed |= wanted

    def copy_from(self, other: "TypeIndex") -> None:
        """Take over the indexed types of a log to which this one only adds rows of new types."""
        if other.origin == self.origin:
            for code in np.flatnonzero(other._indexed).tolist():
                for own, theirs in zip(
                    self.rows.at(rows := self._range_of(code)), other.rows.at(rows), strict=True
                ):
                    np.copyto(cast(Int64s, own), cast(Int64s, theirs))
                self._indexed[code] = True

    def of_many_types(self, wanted: Flags) -> Rows:
        """The rows of the marked type codes. One pass over the log is faster than merging each type's."""
        size = int(np.diff(self._starts)[: len(wanted)][wanted].sum())
        rows = Rows(np.zeros(size + 1, np.int32), np.empty(size + 1, np.int64), np.empty(size + 1, np.int32))
        _select(self._dates, self._types, self._sequences, self.origin, wanted, rows)
        rows = rows.at(slice(size))
        return rows.at(order_by(rows.groups, rows.dates))

    def type_range(self, name: str) -> slice:
        """Where the rows of a type are in `rows`, once it has been added."""
        code = self._code_of.get(name)
        return slice(0, 0) if code is None else self._range_of(code)

    def _range_of(self, code: int) -> slice:
        return slice(int(self._starts[code]), int(self._starts[code + 1]))

    def _gather(self, number: int, wanted: Flags) -> None:
        begin, end = self._slices[number].start, self._slices[number].stop
        places = self._slice_starts[number].copy()
        columns, chosen = (self._dates, self._types, self._sequences), np.empty(_BLOCK, np.int32)
        _scatter(*columns, begin, end, self.origin, wanted, places, chosen, self.rows)

    def _sort(self, code: int) -> None:
        rows = self.rows.at(self._range_of(code))
        order = order_by(rows.groups, rows.dates)
        if not isinstance(order, slice):
            for column in rows:
                column[:] = column[order]


_PADDING = 16
"""Spare counters, so that two threads never count in one cache line."""
_BLOCK = 4096
_indexes: WeakKeyDictionary[EventLog, TypeIndex] = WeakKeyDictionary()


def index_of(log: EventLog) -> TypeIndex:
    """The log's index, which lives as long as the log."""
    if log not in _indexes:
        _indexes[log] = TypeIndex(log)
    return _indexes[log]


def _origin(log: EventLog) -> int:
    """The date from which the kernel's dates count, so that they are never negative."""
    first, last = log.observed.min, log.observed.max
    if first is not None and last is not None and last - first <= MAX_SPAN and abs(first) < 2**63:
        return ceil(first)
    return int(log.dates.min()) if len(log) else 0


@lean_kernel
def _count_types(types: Int32s, sizes: Int64s) -> None:
    for position in range(len(types)):
        sizes[np.uint32(types[position])] += 1


@lean_kernel
def _scatter(
    dates: Int64s,
    types: Int32s,
    sequences: Int32s,
    begin: int,
    end: int,
    origin: int,
    wanted: Flags,
    places: Int64s,
    chosen: Int32s,
    rows: Rows,
) -> None:
    """Copy each row of a wanted type to its type's next place. `sequences` is empty if there is only one."""
    for block in range(begin, end, len(chosen)):
        # Selecting the rows in a branch-free pass is faster than a mispredicted branch for each.
        size = 0
        for position in range(block, min(block + len(chosen), end)):
            chosen[np.uint32(size)] = position
            size += wanted[np.uint32(types[np.uint32(position)])]
        for at in range(size):
            position = chosen[at]
            place = places[types[position]]
            places[types[position]] = place + 1
            rows.dates[place] = dates[position] - origin
            rows.positions[place] = position
            if len(sequences):
                rows.groups[place] = sequences[position]


@lean_kernel
def _select(dates: Int64s, types: Int32s, sequences: Int32s, origin: int, wanted: Flags, rows: Rows) -> None:
    """Copy the rows of the wanted types, in the log's order. `rows` has one spare place, to save a branch."""
    place = 0
    for position in range(len(types)):
        rows.dates[place], rows.positions[place] = dates[position] - origin, position
        if len(sequences):
            rows.groups[place] = sequences[position]
        place += wanted[types[position]]


class Domains:
    """The rows of each selector in one log. Chronicles that share a selector share its rows."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self.index = index_of(log)
        self._known: dict[Selector, Rows] = {}

    def rows(self, selector: Selector) -> Rows:
        """The rows that `selector` takes, grouped by sequence."""
        if selector not in self._known:
            rows = self._of_types(selector.row_types) if selector.excepted is None else self._taken(selector)
            for condition in selector.where:
                cells = self.log.attribute(condition.attribute, rows.positions)
                rows = rows.at(passes(cells, condition, self.log.spelling(condition.attribute)))
            self._known[selector] = rows
        return self._known[selector]

    def _taken(self, selector: Selector) -> Rows:
        return self.index.of_many_types(np.array(list(map(selector.takes, self.log.types.names)), np.bool_))

    def _of_types(self, types: Sequence[str]) -> Rows:
        self.index.add(types)
        parts = [self.index.rows.at(self.index.type_range(name)) for name in dict.fromkeys(types)]
        if len(parts) == 1:
            return parts[0]
        rows = Rows.joined([self.index.rows.at(slice(0)), *parts])
        rows = rows.at(stable_order(rows.positions))
        return rows.at(order_by(rows.groups, rows.dates))


def key_codes(log: EventLog, keyed: Sequence[tuple[Rows, Sequence[str]]]) -> list[Int64s]:
    """A code for each row's sequence and key. `keyed` pairs some rows with the attributes of their key.

    Codes ascend with the sequence. A row that lacks a value for part of its key gets `EMPTY`.
    """
    positions = [rows.positions for rows, _ in keyed]
    if len(log.sequences) > 1:
        codes = np.concatenate([log.sequences.codes.take(own) for own in positions], dtype=np.int64)
    else:
        codes = np.zeros(sum(map(len, positions)), np.int64)
    for attributes in zip(*(key for _, key in keyed), strict=True):
        values = equality_codes(list(map(partial(compared_cells, log), attributes, positions)))
        empty = (values == EMPTY) | (codes == EMPTY)
        codes *= values.max(initial=0) + 1
        codes += values
        if codes.max(initial=0) >= 2**31 - 1:
            codes = _dense(codes)
        codes[empty] = EMPTY
    return np.split(codes, np.cumsum([rows.size for rows, _ in keyed])[:-1])


def regrouped(rows: Rows, codes: Int64s) -> Rows:
    """`rows` grouped by their key codes, without those that have no key."""
    order = stable_order(codes)
    grouped = Rows(codes.astype(np.int32), rows.dates, rows.positions).at(order)
    return grouped.at(slice(np.searchsorted(grouped.groups, np.int32(EMPTY), "right"), None))


def _dense(codes: Int64s) -> Int64s:
    """The codes renumbered from 1 with no gaps, in the same order."""
    order = stable_order(codes)
    steps = np.zeros(len(codes), np.int64)
    steps[run_starts(codes[order])] = 1
    dense = np.empty_like(steps)
    dense[order] = np.cumsum(steps)
    return dense
