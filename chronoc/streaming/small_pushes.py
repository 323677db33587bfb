"""The fast path of a stream, for pushes so small that reading and searching would be mostly fixed costs.

Each push moves the watermarks and is searched at once, by `BufferedSearch`. The log reader and the monitors
are given the rows later, many pushes together, or when a chronicle needs its monitor to decide something.
"""

from copy import copy
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Int32s, Int64s
from chronoc.logs.batches import BatchReader
from chronoc.logs.categorical import TRUSTED_HASHES, Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import hull, on_clock
from chronoc.model import Interval, LogOptions
from chronoc.recognition.problem import FOREVER
from chronoc.streaming.buffer_kernels import extremes
from chronoc.streaming.buffered_search import LONGEST_SPAN, BufferedSearch, can_be_buffered, is_exact
from chronoc.streaming.missing_names import MissingNames
from chronoc.streaming.plain_rows import NameCodes, NotPlainError, Shape, ticks_of
from chronoc.streaming.records import Batch
from chronoc.streaming.sequence_times import SequenceTimes, Watermarks
from chronoc.streaming.stream import Monitor, Stream

_PLAIN_OPTIONS = {"skip_bad_rows", "time", "event", "sequence", "unit"}
"""The log options that leave each row as it is."""
_SMALL, _LARGE = 5_000, 250_000
_MOST_PUSHES, _MOST_WAITING_ROWS, _MOST_TYPES = 5_000, 100_000, 100_000


class _Push(NamedTuple):
    """The columns of a push. `rows` is a copy of it, if the log reader must read its attributes."""

    dates: Int64s
    types: Int32s
    sequences: Int32s
    rows: Any


class SmallPushes:
    """Takes pushes of one shape. Call `flush` before the stream or the reader is read or changed otherwise.

    It may go on after that, as long as `resume` says so.
    """

    def __init__(
        self, stream: Stream, times: SequenceTimes, reader: BatchReader, missing: MissingNames, shape: Shape
    ) -> None:
        self._stream, self._times, self._reader, self._missing = stream, times, reader, missing
        self._shape, self._clock, self._monitors = shape, times.clock, stream.monitors
        self._origin = self._last_date = _first_date(stream, times)
        names = dict.fromkeys(name for monitor in stream.monitors for name in monitor.chronicle.types)
        self._type_codes = {name: code for code, name in enumerate(["", *names])}
        """Every type that no chronicle takes has the code 0."""
        self._types, self._sequences = NameCodes(self._code_types), NameCodes(self._code_sequences)
        self._only_sequence = ""
        self._needs_attributes = any(monitor.tracker.shown for monitor in stream.monitors)
        self._searches = [
            BufferedSearch(monitor, list(self._type_codes), times.clock, self._origin)
            for monitor in stream.monitors
        ]
        self._waiting: list[_Push] = []
        self._waiting_rows, self._first_row, self._forgotten = 0, reader.rows_read, -1
        self._watermarks: Int64s | None = None
        self._is_loaded, self._most_rows = False, _most_rows(stream, times)

    @classmethod
    def after(
        cls,
        rows: Any,
        log: EventLog,
        stream: Stream,
        reader: BatchReader,
        missing: MissingNames,
        options: LogOptions,
    ) -> "SmallPushes | None":
        """The fast path for pushes like `rows`, if it reads them as the reader did, which made `log`."""
        times = stream.times
        if (
            times is None
            or not 0 < len(log) <= _most_rows(stream, times)
            or not options.keys() <= _PLAIN_OPTIONS
        ):
            return None
        shape = next((it for it in Shape.candidates(rows, log) if _reads_alike(it, rows, log)), None)
        if shape is None or abs(_first_date(stream, times)) > 2 * LONGEST_SPAN:
            return None
        if not all(can_be_buffered(monitor, times.clock) for monitor in stream.monitors):
            return None
        small_pushes = cls(stream, times, reader, missing, shape)
        small_pushes._only_sequence = log.sequences.names[0]
        return small_pushes

    def resume(self, rows: Any, size: int) -> bool:
        """Whether it still suits the stream, which has just taken `size` rows by the usual path."""
        stream, times = self._stream, self._times
        try:
            if size:
                self._shape.columns(rows, size)
        except NotPlainError:
            return False
        return (times.clock, _first_date(stream, times)) == (self._clock, self._origin)

    def push(self, rows: Any) -> tuple[int, list[Batch]] | None:
        """The number of rows and their records, or None if they must take the usual path."""
        times = self._times
        try:
            columns = self._shape.columns(rows, self._most_rows)
            if not self._is_loaded:
                self._load()
            dates = ticks_of(columns[0], self._clock)
            first, last = extremes(dates)
            if first < self._origin or last - self._origin > LONGEST_SPAN:
                return None
            types = self._types.of(columns[1])
            sequences = self._sequences.of(
                columns[2] if len(columns) > 2 else [self._only_sequence] * len(dates)
            )
        except NotPlainError:
            return None
        if self._missing.is_waiting:
            self._missing.read_types((), len(dates))
        behind, is_unusual = times.read_dates(dates, dates, sequences)
        if is_unusual:
            self.flush()
            return len(dates), list(self._stream.push(self._reader.frame(rows), behind))
        first_row = self._first_row + self._waiting_rows
        self._waiting.append(
            _Push(dates, types, sequences, _copied(rows) if self._needs_attributes else None)
        )
        self._waiting_rows, self._last_date = self._waiting_rows + len(dates), max(self._last_date, last)
        watermarks = self._watermarks = times.move()

        records, due, is_full = [], [], len(self._waiting) >= _MOST_PUSHES
        for search in self._searches:
            found = search.push(dates, types, sequences, first_row, watermarks)
            if found is True:
                due.append(search.monitor)
            elif found is not False:
                records.append(search.records(found, times.names))
            is_full = is_full or search.size >= search.full_size
        if (
            times.forgotten != self._forgotten
        ):  # Each monitor must drop those sequences before their codes are reused.
            due = self._monitors
        if due:
            return len(dates), self._advance(due, records, watermarks)
        if is_full or self._waiting_rows >= _MOST_WAITING_ROWS:
            self.flush()
        return len(dates), [records]

    def flush(self) -> None:
        """Give the monitors the rows that have come, and let them drop those that they no longer need."""
        if self._watermarks is not None:
            self._advance([], [], self._watermarks)
        self._is_loaded = False

    def _advance(self, due: list[Monitor], records: Batch, columns: Int64s) -> list[Batch]:
        """Hand over the rows. Only the monitors that are `due` search them."""
        stream, log, further = self._stream, self._waiting_log(), []
        assert stream.observed is not None
        last = Fraction(self._last_date) * self._clock.tick
        stream.observed = hull(stream.observed, Interval(last, last))
        watermarks = Watermarks(
            columns[0], columns[1], columns[2], stream.observed.scaled(1 / self._clock.tick)
        )
        unchanged = watermarks._replace(searched=np.full(len(watermarks.searched), FOREVER))
        for search in self._searches:
            search.monitor.push(log)
            search.store()
            first, more = search.monitor.advance(watermarks if search.monitor in due else unchanged)
            records += [group for group in first if group.size]
            further += [[group] for group in more]
        self._waiting, self._waiting_rows, self._watermarks, self._is_loaded = [], 0, None, False
        return [records, *further]

    def _waiting_log(self) -> EventLog:
        dates, types, sequences, pushes = zip(*self._waiting, strict=True)
        labels = Categorical(np.concatenate(sequences), self._times.names)
        if self._needs_attributes:
            is_frame = self._shape.container is pl.DataFrame
            rows = pl.concat(pushes, rechunk=True) if is_frame else [row for push in pushes for row in push]
            return replace(on_clock(self._reader.frame(rows), self._clock), sequences=labels)
        self._reader.rows_read += self._waiting_rows
        return EventLog(
            np.concatenate(dates),
            Categorical(np.concatenate(types), pl.Series(list(self._type_codes))),
            labels,
            self._clock,
            Interval(),
            rows=np.arange(self._first_row, self._reader.rows_read),
        )

    def _load(self) -> None:
        times, self._first_row, self._is_loaded = self._times, self._reader.rows_read, True
        self._most_rows = _most_rows(self._stream, times)
        for search in self._searches:
            search.load()
        if self._forgotten != times.forgotten:
            codes, self._forgotten = times.codes, times.forgotten
            self._sequences.clear(dict(zip(times.names.gather(codes).to_list(), codes.tolist(), strict=True)))
        if len(self._types) > _MOST_TYPES:
            self._types.clear()

    def _code_types(self, names: list[str]) -> list[int]:
        self._missing.read_types(names, 0)
        return [self._type_codes.get(name, 0) for name in names]

    def _code_sequences(self, names: list[str]) -> list[int]:
        distinct = {name: code for code, name in enumerate(dict.fromkeys(names))}
        labels = Categorical(
            np.array([distinct[name] for name in names], np.int32), pl.Series(list(distinct))
        )
        codes: list[int] = self._times.coded(labels).codes.tolist()
        return codes


def _most_rows(stream: Stream, times: SequenceTimes) -> int:
    """The largest push that is faster here. It is small if the monitors may have to search the rows again."""
    settles_all = all(is_exact(monitor) and not monitor.violations for monitor in stream.monitors)
    return _LARGE if settles_all and len(times.clocks) <= TRUSTED_HASHES else _SMALL


def _first_date(stream: Stream, times: SequenceTimes) -> int:
    assert stream.observed is not None and stream.observed.min is not None
    return int(stream.observed.min / times.clock.tick)


def _copied(rows: Any) -> Any:
    """A copy that the caller cannot change, even through an array that a frame was made from."""
    if type(rows) is pl.DataFrame:
        return rows[np.arange(rows.height)]
    return [copy(row) for row in (rows if type(rows) is list else [rows])]


def _reads_alike(shape: Shape, rows: Any, log: EventLog) -> bool:
    """Whether the shape gives the same dates, types and sequences as the log reader has."""
    try:
        dates, *names = shape.columns(rows, len(log))
        if not np.array_equal(ticks_of(dates, log.clock), log.dates):
            return False
        sample = np.arange(min(len(log), _SMALL), dtype=np.int32)
        own = [list(map(str, cells[: len(sample)])) for cells in names]
        expected = [labels.text(sample).to_list() for labels in (log.types, log.sequences)]
        return own == (expected if len(log.sequences) > 1 or len(own) > 1 else expected[:1])
    except (NotPlainError, KeyError, TypeError, pl.exceptions.PolarsError):
        return False
