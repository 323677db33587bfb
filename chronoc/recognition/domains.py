"""The domain of an event or a count: the rows that it may take, sorted by group and date."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import ceil
from threading import Lock
from typing import Any, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from chronoc.arrays import Order, order_by, run_starts, stable_order
from chronoc.jit import (
    THREADS,
    Flags,
    Int32s,
    Int64s,
    even_slices,
    lean_kernel,
    on_this_thread,
    on_threads,
    read_only,
)
from chronoc.logs.cells import EMPTY, compared_cells, equality_codes, passes
from chronoc.logs.clock import MAX_SPAN
from chronoc.logs.eventlog import EventLog
from chronoc.model import Selector

Built = TypeVar("Built")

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
    def unfilled(cls, size: int) -> "Rows":
        """Room for rows, all in group 0. It takes memory only as it is written."""
        return cls(np.zeros(size, np.int32), np.empty(size, np.int64), np.empty(size, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class TypeIndex:
    """A log's rows by type, each type's sorted by sequence and date. A type is added on first use."""

    def __init__(self, log: EventLog) -> None:
        self._dates, self._types = read_only(log.dates), read_only(log.types.codes)
        self._sequences = read_only(log.sequences.codes[: None if len(log.sequences) > 1 else 0])
        self._code_of, self._number_of_types = log.types.code_of, len(log.types)
        self.origin = _origin(log)
        self.rows = Rows.unfilled(len(log))
        self._ranges: dict[int, slice] = {}
        self._filled = 0
        self._derived: dict[Hashable, tuple[Any, int]] = {}
        self._lock = Lock()

    def add(self, types: Iterable[str]) -> None:
        """Index these types, all in one pass over the log. Call it before handing work to threads."""
        codes = {self._code_of[name] for name in types if name in self._code_of}
        if all(code in self._ranges for code in codes):
            return
        with self._lock:
            new = [code for code in codes if code not in self._ranges]
            wanted = np.zeros(self._number_of_types, np.bool_)
            wanted[new] = True
            positions, sizes = zip(*self._find(wanted), strict=True)
            totals = np.sum(sizes, axis=0)
            starts = self._filled + np.cumsum(totals) - totals
            places = starts + np.cumsum(sizes, axis=0) - sizes
            on_threads(lambda job: self._copy(*job), zip(positions, places, strict=True))
            ranges = {code: slice(int(starts[code]), int(starts[code] + totals[code])) for code in new}
            on_threads(self._sort, ranges.values())
            self._filled += int(totals.sum())
            self._ranges |= ranges

    def copy_from(self, other: "TypeIndex") -> None:
        """Start from the index of a log to which this one only adds rows of new types."""
        if other.origin == self.origin and not self._ranges:
            for own, theirs in zip(self.rows, other.rows.at(slice(other._filled)), strict=True):
                np.copyto(cast(Int64s, own)[: other._filled], cast(Int64s, theirs))
            self._ranges, self._filled = dict(other._ranges), other._filled

    def of_many_types(self, wanted: Flags) -> Rows:
        """The rows of the marked type codes. One pass over the log is faster than merging each type's."""
        positions = np.concatenate([own for own, _ in self._find(wanted)])
        groups = self._sequences.take(positions) if len(self._sequences) else np.zeros_like(positions)
        rows = Rows(groups, self._dates.take(positions) - self.origin, positions)
        return rows.at(order_by(rows.groups, rows.dates))

    def type_range(self, name: str) -> slice:
        """Where the rows of a type are in `rows`, once it has been added."""
        code = self._code_of.get(name)
        return slice(0, 0) if code is None else self._ranges[code]

    def cached(self, key: Hashable, rows: int, build: Callable[[], Built]) -> Built:
        """What `build` returns, which holds this many rows. It is kept for later calls with the same key.

        The oldest results are dropped, so that those kept have no more rows than the log.
        """
        if (known := self._derived.get(key)) is not None:
            return cast(Built, known[0])
        built = build()
        with self._lock:
            self._derived[key] = built, rows
            while sum(size + 1 for _, size in self._derived.values()) > len(self._dates):
                del self._derived[next(iter(self._derived))]
        return built

    def _find(self, wanted: Flags) -> list[tuple[Int32s, Int64s]]:
        """For each thread's slice of the log, the positions of the wanted types, and how many each has."""

        def find(rows: slice) -> tuple[Int32s, Int64s]:
            positions = np.empty(rows.stop - rows.start, np.int32)
            sizes = np.zeros(len(wanted) + _PADDING, np.int64)
            return positions[: _select(self._types[rows], rows.start, wanted, positions, sizes)], sizes

        size = len(self._types)
        return on_threads(find, even_slices(size, THREADS if size > _THREADED_ROWS else 1))

    def _copy(self, positions: Int32s, places: Int64s) -> None:
        block = np.empty((3, _BLOCK), np.int64)
        _scatter(self._dates, self._types, self._sequences, self.origin, positions, places, block, self.rows)

    def _sort(self, own: slice) -> None:
        rows = self.rows.at(own)

        def arrange(order: Order) -> None:
            if not isinstance(order, slice):
                for column in rows:
                    column[:] = column.take(order)

        # Most logs are in order of date, and then the second step only has to check.
        arrange(stable_order(rows.groups))
        arrange(order_by(rows.groups, rows.dates))


_PADDING = 16
"""Spare counters, so that two threads never count in one cache line."""
_BLOCK = 512
_DE_BRUIJN = 0x077CB531
_BIT_OF_PRODUCT = np.argsort([(_DE_BRUIJN << bit) % 2**32 >> 27 for bit in range(32)])
"""The place of a 32-bit word's only set bit, by the top five bits of its product with `_DE_BRUIJN`."""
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
def _select(types: Int32s, first: int, wanted: Flags, positions: Int32s, sizes: Int64s) -> int:
    """List the positions of the wanted types, count each type's, and return their number.

    Testing 32 rows into the bits of a word, and then visiting the set bits, saves a branch for each row.
    """
    found = 0
    for begin in range(0, len(types), 32):
        bits = 0
        if begin + 32 <= len(types):
            for bit in range(32):
                bits |= int(wanted[np.uint32(types[np.uint64(begin + bit)])]) << bit
        else:
            for bit in range(len(types) - begin):
                bits |= int(wanted[types[begin + bit]]) << bit
        while bits:
            row = np.uint64(begin + _BIT_OF_PRODUCT[(bits & -bits) * _DE_BRUIJN >> 27 & 31])
            positions[np.uint64(found)] = first + np.int64(row)
            sizes[np.uint32(types[row])] += 1
            found, bits = found + 1, bits & (bits - 1)
    return found


@lean_kernel
def _scatter(
    dates: Int64s,
    types: Int32s,
    sequences: Int32s,
    origin: int,
    positions: Int32s,
    places: Int64s,
    block: Int64s,
    rows: Rows,
) -> None:
    """Copy the rows at `positions`, each to its type's next place. `sequences` is empty if there is one."""
    for begin in range(0, len(positions), block.shape[1]):
        own = positions[begin : begin + block.shape[1]]
        # Reading a block before writing any of it lets the processor overlap the cache misses.
        for at in range(len(own)):
            position = np.uint32(own[at])
            block[0, at], block[1, at] = types[position], dates[position] - origin
            if len(sequences):
                block[2, at] = sequences[position]
        for at in range(len(own)):
            place = np.uint64(places[np.uint64(block[0, at])])
            places[np.uint64(block[0, at])] += 1
            rows.dates[place], rows.positions[place] = block[1, at], own[at]
            if len(sequences):
                rows.groups[place] = block[2, at]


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
    with on_this_thread(sum(map(len, positions)) <= _THREADED_ROWS):
        parts = [
            equality_codes(
                on_threads(lambda own: compared_cells(log, *own), zip(names, positions, strict=True))
            )
            for names in zip(*(key for _, key in keyed), strict=True)
        ]
    if len(log.sequences) > 1:
        codes = np.concatenate([log.sequences.codes.take(own) for own in positions], dtype=np.int64)
    else:
        codes = parts.pop(0) if parts else np.zeros(sum(map(len, positions)), np.int64)
    for values in parts:
        empty = (values == EMPTY) | (codes == EMPTY)
        codes = codes * (values.max(initial=0) + 1)
        codes += values
        if codes.max(initial=0) >= 2**31 - 1:
            codes = _dense(codes)
        codes[empty] = EMPTY
    return np.split(np.require(codes, requirements="W"), np.cumsum([rows.size for rows, _ in keyed])[:-1])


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
