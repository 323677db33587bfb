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
from chronoc.streaming.buffer_kernels import DATE, ROW, select_rows
from chronoc.streaming.buffered_search import LONGEST_SPAN, BufferedSearch, can_be_buffered, is_exact
from chronoc.streaming.coded_rows import WIDTH, RowCodes, UncodedError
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
    """The `coded` rows of a push that some chronicle takes, and the `sequences` of all its rows.

    `rows` is a copy of the push, if the log reader must read its attributes.
    """

    coded: Int64s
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
        self._shape, self._clock = shape, times.clock
        self._origin = self._last_date = _first_date(stream, times)
        names = dict.fromkeys(name for monitor in stream.monitors for name in monitor.chronicle.types)
        self._type_names = Categorical(np.zeros(0, np.int32), pl.Series(["", *names]))
        """Every type that no chronicle takes has the code 0."""
        self._types, self._sequences = NameCodes(self._code_types), NameCodes(self._code_sequences)
        self._only_sequence = ""
        self._known: dict[str, int] = {}
        """The code of each sequence of the stream."""
        self._shown = list(dict.fromkeys(name for it in stream.monitors for name in it.tracker.shown))
        self._columns = shape.attributes(self._shown)
        """The attributes to code. The reader takes over any that has a cell that is not plain."""
        self._codes = RowCodes(self._type_names, self._clock, {})
        self._searches: list[BufferedSearch] = []
        self._waiting: list[_Push] = []
        self._waiting_rows, self._first_row, self._forgotten = 0, reader.rows_read, -1
        self._watermarks: Int64s | None = None
        self._is_loaded, self._most_rows = False, _LARGE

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
        if times is None or not 0 < len(log) <= _LARGE or not options.keys() <= _PLAIN_OPTIONS:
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
            dates, sequences, coded, last = self._read(rows)
        except UncodedError as error:
            self.flush()
            del self._columns[error.args[0]]
            self._searches = []
            return None
        except NotPlainError:
            return None
        if self._missing.is_waiting:
            self._missing.read_types((), len(dates))
        behind, is_unusual = times.read_dates(dates, dates, sequences)
        if is_unusual:
            self.flush()
            return len(dates), list(self._stream.push(self._reader.frame(rows), behind))
        self._waiting.append(_Push(coded, sequences, _copied(rows) if self._needs_reader else None))
        self._waiting_rows, self._last_date = self._waiting_rows + len(dates), max(self._last_date, last)
        watermarks = self._watermarks = times.move()

        records, due, is_full = [], [], len(self._waiting) >= _MOST_PUSHES
        for search in self._searches:
            if (found := search.push(coded, watermarks)) is None:
                due.append(search.monitor)
            else:
                records += found
            is_full = is_full or search.size >= search.full_size
        # Each monitor must drop the forgotten sequences before their codes are reused.
        if due := due if times.forgotten == self._forgotten else self._stream.monitors:
            return len(dates), self._advance(due, records, watermarks)
        if is_full or self._waiting_rows >= _MOST_WAITING_ROWS:
            self.flush()
        return len(dates), [records]

    def _read(self, rows: Any) -> tuple[Int64s, Int32s, Int64s, int]:
        """The dates and sequences of all the rows, those that some chronicle takes, and the last date."""
        if not self._is_loaded:
            self._most_rows = self._largest_push()
        dates, types, *names = self._shape.columns(rows, self._most_rows)
        if not self._is_loaded:
            self._load()
        ticks, codes, first_row = (
            ticks_of(dates, self._clock),
            self._types.of(types),
            self._first_row + self._waiting_rows,
        )
        sequences = self._sequences.of(names[0] if names else [self._only_sequence] * len(ticks))
        coded = np.empty((len(ticks), self._codes.width), np.int64)
        size, first, last = select_rows(ticks, codes, sequences, first_row, coded)
        if first < self._origin or last - self._origin > LONGEST_SPAN:
            raise NotPlainError
        coded = coded[:size]
        if size and self._columns:
            places = coded[:, ROW - DATE] - first_row
            for place, (name, cell_codes) in enumerate(self._codes.attributes.items(), WIDTH):
                coded[:, place] = cell_codes.of(self._shape.cells(rows, self._columns[name][0], places))
        return ticks, sequences, coded, last

    def _largest_push(self) -> int:
        """The most rows that are faster here. They are few if a monitor may search again, or names vary."""
        monitors, sizes = self._stream.monitors, map(len, self._codes.attributes.values())
        decides_all = all(is_exact(monitor, self._columns) for monitor in monitors)
        return _LARGE if decides_all and max([len(self._times.clocks), *sizes]) <= TRUSTED_HASHES else _SMALL

    @property
    def _needs_reader(self) -> bool:
        return len(self._columns) < len(self._shown)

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
        coded, sequences, pushes = zip(*self._waiting, strict=True)
        if not self._needs_reader:
            self._reader.rows_read += self._waiting_rows
            return self._codes.log(np.concatenate(coded), self._times.names, self._shown)
        is_frame = self._shape.container is pl.DataFrame
        rows = pl.concat(pushes, rechunk=True) if is_frame else [row for push in pushes for row in push]
        own_sequences = Categorical(np.concatenate(sequences), self._times.names)
        return replace(on_clock(self._reader.frame(rows), self._clock), sequences=own_sequences)

    def _load(self) -> None:
        times, self._first_row = self._times, self._reader.rows_read
        dtypes = {name: dtype for name, (_, dtype) in self._columns.items()}
        self._codes = RowCodes(self._type_names, self._clock, dtypes)
        self._searches = self._searches or [
            BufferedSearch(monitor, times, self._codes, self._origin) for monitor in self._stream.monitors
        ]
        for search in self._searches:
            search.load(self._codes)
        self._is_loaded = True
        if self._forgotten != times.forgotten or len(self._known) != len(times.codes):
            codes, self._forgotten = times.codes, times.forgotten
            self._known = dict(zip(times.names.gather(codes).to_list(), codes.tolist(), strict=True))
            self._sequences.clear(self._known.copy())
        if len(self._types) > _MOST_TYPES:
            self._types.clear()

    def _code_types(self, names: list[str]) -> list[int]:
        self._missing.read_types(names, 0)
        return [self._type_names.code_of.get(name, 0) for name in names]

    def _code_sequences(self, names: list[str]) -> list[int]:
        if new := [name for name in dict.fromkeys(names) if name not in self._known]:
            self._known.update(zip(new, self._times.add(pl.Series(new)).tolist(), strict=True))
        return [self._known[name] for name in names]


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
