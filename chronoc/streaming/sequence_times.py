"""The time that each sequence of a stream has reached, on its own clock."""

from fractions import Fraction
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, read_only
from chronoc.logs.categorical import Categorical, compacted
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import ticks_on
from chronoc.model import Interval
from chronoc.recognition.problem import FOREVER, NEVER, UNBOUNDED
from chronoc.streaming import watermark
from chronoc.streaming.watermark import ELAPSED, LAST_DATE, SEQUENCE, Arrivals, TickLimits

REMEMBERED = 500
"""This many idle sequences keep their state indefinitely, in case their next rows were only delayed."""
_NOTHING_PASSED = np.zeros((0, 3), np.int64)
_STEP_AS_PASSED = np.array([0, 2, 1])
_AS_BYTES = np.dtype((np.void, SEQUENCE.itemsize))
"""NumPy copies records field by field, which is far slower than copying them as bytes."""


class StreamDelays(NamedTuple):
    """Exact delays, in ticks times `Clock.tick`. `horizon` and `cooldown` are the chronicles' longest."""

    lateness: Fraction
    horizon: Fraction
    cooldown: Fraction
    max_leap: Fraction

    def in_ticks(self, clock: Clock) -> TickLimits:
        lateness, horizon, cooldown, leap = (min(it / clock.tick, Fraction(UNBOUNDED, 8)) for it in self)
        far = ceil(max(horizon, leap / 50))
        return TickLimits(floor(lateness), ceil(lateness), ceil(horizon), ceil(cooldown), far, floor(leap))


class Watermarks(NamedTuple):
    """How far a stream has come. Each array has a date in ticks for each sequence code.

    `reached` is the watermark: everything before it can now be decided. Everything before `searched` has been
    decided already, and `searched` is `FOREVER` where nothing has changed. No row before `keeps_from` will be
    accepted, and it is `FOREVER` for a sequence that is being forgotten. `observed` is the period of the
    whole log. `last` is true when the stream ends.
    """

    searched: Int64s
    reached: Int64s
    keeps_from: Int64s
    observed: Interval
    last: bool = False


def new_clocks(number: int) -> NDArray[Any]:
    clocks = np.zeros(1, SEQUENCE)
    for name in watermark.DATES:
        clocks[name] = NEVER
    return np.full(number, clocks.view(_AS_BYTES)[0]).view(SEQUENCE)


class SequenceTimes:
    """A code and a `watermark.SEQUENCE` record for each sequence. The codes of forgotten ones are reused.

    Call `advance` after each `read` or `wait`. `silence` is the time since the last row that `wait` has
    already added.
    """

    def __init__(self, delays: StreamDelays, clock: Clock) -> None:
        self.delays, self.clock, self.limits, self.silence = delays, clock, delays.in_ticks(clock), 0
        self.names, self.clocks = pl.Series("name", dtype=pl.String), new_clocks(0)
        totals, first_dates, first_steps = (
            np.zeros(size, np.int64) for size in (watermark.TOTALS, watermark.BLOCK, watermark.BLOCK)
        )
        totals[LAST_DATE] = NEVER
        self.arrivals = Arrivals(totals, new_clocks(1), first_dates, first_steps)
        self._in_use, self._hashes, self._added = np.zeros(0, np.bool_), np.zeros(0, np.uint64), 0
        self._passed, self._has_waited = _NOTHING_PASSED, False
        self.remembered = np.zeros(0, np.int32)
        """The codes of the sequences that are never forgotten."""
        self._last_coded: tuple[int, pl.Series, Int32s] | None = None
        """The large pushes of a steady fleet have the same names each time."""
        self.forgotten = 0
        """How often a sequence has been forgotten, or its time has begun again."""

    @property
    def codes(self) -> Int64s:
        """The codes that are in use."""
        return np.flatnonzero(self._in_use)

    def coded(self, sequences: Categorical) -> Categorical:
        """The same sequences, by the stream's codes."""
        sequences = compacted(sequences)
        if (
            self._last_coded
            and (last := self._last_coded)[0] == self.forgotten
            and last[1].equals(sequences.names)
        ):
            return Categorical(last[2].take(sequences.codes), self.names)
        names, codes = sequences.names.alias("name"), np.full(len(sequences), -1, np.int32)
        # Joining hashes is several times as fast as joining text, so the text only confirms each pair.
        hashes = names.hash().to_numpy()
        new, known = (pl.DataFrame({"hash": it}).with_row_index() for it in (hashes, self._hashes))
        pairs = new.join(known, on="hash")
        places, found = pairs["index"].to_numpy(), pairs["index_right"].to_numpy()
        same = self._in_use[found] & names.gather(places).eq_missing(self.names.gather(found)).to_numpy()
        codes[places[same]] = found[same]
        if len(unknown := np.flatnonzero(codes < 0)):
            codes[unknown] = self.add(names.gather(unknown))
        self._last_coded = self.forgotten, names, codes
        return Categorical(codes.take(sequences.codes), self.names)

    def add(self, names: pl.Series) -> Int64s:
        """Give codes to distinct names that have none."""
        size = len(self.clocks)
        if (missing := len(names) - size + int(np.count_nonzero(self._in_use))) > 0:
            more = max(missing, size // 8)
            self.clocks = np.append(self.clocks.view(_AS_BYTES), new_clocks(more).view(_AS_BYTES)).view(
                SEQUENCE
            )
            self.names = self.names.clone().extend_constant(None, more)
            self._in_use, self._hashes = np.pad(self._in_use, (0, more)), np.pad(self._hashes, (0, more))
        codes, sources = (
            np.flatnonzero(~self._in_use)[: len(names)],
            np.arange(len(self.names), dtype=np.uint32),
        )
        self._in_use[codes], sources[codes] = True, len(self.names) + np.arange(len(names))
        self._hashes[codes], self._added = names.hash().to_numpy(), self._added + len(names)
        # Gathered text keeps its source buffers alive. Adding "" copies it, so that they can be freed.
        self.names = self.names.clone().append((names + "").alias("name"))[sources]
        if self._added > len(self.names):
            self.names, self._added = self.names + "", 0
        return codes

    def change_delays(self, delays: StreamDelays) -> None:
        self.delays, self.limits = delays, delays.in_ticks(self.clock)

    def change_clock(self, clock: Clock) -> None:
        old, self.clock, arrivals = self.clock, clock, self.arrivals
        if old.places == clock.places:
            return
        self.limits = self.delays.in_ticks(clock)
        columns = [arrivals.totals[LAST_DATE : LAST_DATE + 1], arrivals.first_dates, arrivals.first_steps]
        for clocks in (self.clocks, arrivals.clock):
            clocks["start_elapsed"] -= arrivals.totals[ELAPSED]
            clocks["latest_elapsed"] -= arrivals.totals[ELAPSED]
            columns += [clocks[name] for name in watermark.DATES + watermark.DELAYS]
        arrivals.totals[ELAPSED] = self.silence = 0
        bound = FOREVER // 10 ** max(clock.places - old.places, 0) // 2
        for column in columns:
            column[:] = np.where(column == NEVER, NEVER, ticks_on(column.clip(-bound, bound), old, clock))

    def read(self, log: EventLog, in_order_of_arrival: bool = True) -> Int64s:
        """Update the clocks from rows with `coded` sequences. Return `behind` as `read_dates` sets it."""
        starts, ends, codes = read_only(_starts(log)), read_only(log.dates), read_only(log.sequences.codes)
        return self.read_dates(starts, ends, codes, in_order_of_arrival)[0]

    def read_dates(
        self, starts: Int64s, ends: Int64s, codes: Int32s, in_order_of_arrival: bool = True
    ) -> tuple[Int64s, bool]:
        """As `read`, from read-only columns. Also return whether any of the result is not 0."""
        behind = np.empty(len(codes), np.int64)
        steps = np.empty((len(codes) * in_order_of_arrival, 3), np.int64)
        size, is_unusual = watermark.read_dates(
            starts, ends, codes, self.clocks, self.arrivals, self.limits, behind, steps
        )
        self._passed, self._has_waited, self.silence = _NOTHING_PASSED, False, 0
        if size == 1:  # A step's columns are those of `passed` in another order.
            self._passed = steps[:1].take(_STEP_AS_PASSED, axis=1)
        elif size:
            passed = np.empty((size, 3), np.int64)
            self._passed = passed[watermark.add_up_steps(steps, steps[:size, 0].argsort(), passed) :]
        return behind, is_unusual

    def wait(self, silence: int) -> None:
        """Record that `silence` ticks in all have passed since the stream's last row."""
        silence = min(silence, UNBOUNDED // 2)
        gain, self.silence = max(silence - self.silence, 0), max(silence, self.silence)
        self.arrivals.totals[ELAPSED : ELAPSED + 1] += gain
        self._passed, self._has_waited = np.array([[FOREVER, gain, 0]], np.int64), True

    def advance(self, observed: Interval) -> Watermarks:
        """Move each sequence's watermark, and forget those that have nothing left to report."""
        searched, reached, keeps_from = self.move()
        return Watermarks(searched, reached, keeps_from, observed)

    def move(self) -> Int64s:
        """As `advance`, with `searched`, `reached` and `keeps_from` as the rows of one array."""
        clocks, silence = self.clocks, self.silence if self._has_waited else -1
        columns, idle = np.empty((3, len(clocks)), np.int64), np.empty(len(clocks), np.int32)
        size, resets = watermark.move_watermarks(clocks, self.limits, self._passed, silence, columns, idle)
        if resets:
            reset = np.flatnonzero(columns[2] == FOREVER)
            clocks[reset] = new_clocks(1)
            clocks["was_reset"][reset] = True
        if size and len(self.remembered):
            idle = np.setdiff1d(idle[:size], self.remembered)
            size = len(idle)
        self.forgotten += resets
        if size > REMEMBERED + REMEMBERED // 5:  # Forgetting many at once costs little more than one.
            idle, self.forgotten = idle[:size], self.forgotten + size - REMEMBERED
            oldest = idle[np.argpartition(clocks["last_row"][idle], -REMEMBERED)[:-REMEMBERED]]
            columns[2, oldest] = FOREVER
            clocks.view(_AS_BYTES)[oldest] = new_clocks(1).view(_AS_BYTES)
            self._in_use[oldest] = False
        return columns

    def close(self, observed: Interval) -> Watermarks:
        reached = self.clocks["reached"].copy()
        return Watermarks(reached, reached, np.full(len(reached), FOREVER), observed, last=True)


def _starts(log: EventLog) -> Int64s:
    """The date that each event advances its sequence to. For the end of a row, that is its start."""
    if "end" not in log.options or log.rows is None:
        return log.dates
    is_end = np.diff(log.rows, prepend=-1) == 0
    starts: Int64s = log.dates.take(np.arange(len(log)) - is_end)
    return starts
