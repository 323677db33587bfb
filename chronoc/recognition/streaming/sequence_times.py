"""The time that each sequence of a stream has reached, on its own clock."""

from fractions import Fraction
from math import ceil, floor
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Flags, Int64s, read_only
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labelling import compacted
from chronoc.logs.labels import Labels
from chronoc.logs.ordering import stable_order
from chronoc.model import Interval
from chronoc.recognition.problem import FOREVER, NEVER, UNBOUNDED, shifted
from chronoc.recognition.streaming import watermark
from chronoc.recognition.streaming.clocks import ticks_on
from chronoc.recognition.streaming.watermark import ELAPSED, LAST_DATE, SEQUENCE, Arrivals, Limits

REMEMBERED = 500
"""So many sequences keep their rows however long they are quiet, in case their next rows were held up."""


class Delays(NamedTuple):
    """Ticks times `Clock.tick`. The `horizon` and the `cooldown` are the longest of the chronicles'."""

    lateness: Fraction
    horizon: Fraction
    cooldown: Fraction
    max_leap: Fraction


class Progress(NamedTuple):
    """How far a stream has come. The arrays hold a date in ticks for each sequence code.

    What lies before `reached` is to be decided. What lies before `searched` has been: it is `FOREVER` where
    nothing has changed. No row will be accepted before `keeps_from`, which is `FOREVER` for a sequence that
    is now forgotten. `observed` is the whole log's period, and the `last` progress ends the stream.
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
    return clocks.repeat(number)


class SequenceTimes:
    """A code and a `watermark.SEQUENCE` for each sequence. A forgotten one's code is given to a new one.

    `silence` is how much of the time since the last row the wall clock has already added.
    """

    def __init__(self, delays: Delays, clock: Clock) -> None:
        self.delays, self.clock, self.silence = delays, clock, 0
        self.names, self.clocks = pl.Series("name", dtype=pl.String), new_clocks(0)
        totals, first_dates, first_steps = (
            np.zeros(size, np.int64) for size in (5, watermark.BLOCK, watermark.BLOCK)
        )
        totals[LAST_DATE] = NEVER
        self.arrivals = Arrivals(totals, new_clocks(1), first_dates, first_steps)

    @property
    def limits(self) -> Limits:
        lateness, horizon, _, max_leap = map(self._ticks, self.delays)
        return Limits(floor(lateness), ceil(horizon), ceil(max(horizon, max_leap / 50)), floor(max_leap))

    @property
    def _margin(self) -> int:
        """The lateness, rounded up, since a later row may have more digits."""
        return ceil(self._ticks(self.delays.lateness))

    def _ticks(self, delay: Fraction) -> Fraction:
        return min(delay / self.clock.tick, Fraction(UNBOUNDED // 8))

    def coded(self, sequences: Labels) -> Labels:
        """The same sequences, by the stream's codes."""
        sequences = compacted(sequences)
        known = self.names.to_frame("name").with_row_index("code")
        found = sequences.names.to_frame("name").join(known, on="name", how="left", maintain_order="left")
        codes, unknown = found["code"].fill_null(0).to_numpy().astype(np.int32), found["code"].is_null()
        if wanted := found["code"].null_count():
            if (missing := wanted - self.names.null_count()) > 0:
                self.names = self.names.clone().extend_constant(None, missing)
                self.clocks = np.concatenate([self.clocks, new_clocks(missing)])
            free = self.names.is_null().arg_true().to_numpy()[:wanted]
            codes[unknown.to_numpy()], sources = free, np.arange(len(self.names))
            sources[free] = len(self.names) + np.arange(wanted)
            self.names = _own_copy(pl.concat([self.names, found["name"].filter(unknown)]).gather(sources))
            self.clocks["allowance"][free] = self._margin
        return Labels(codes.take(sequences.codes), self.names)

    def change_clock(self, clock: Clock) -> None:
        old, self.clock, arrivals = self.clock, clock, self.arrivals
        if old.places == clock.places:
            return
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
        """Take the dates of rows whose sequences are `coded`. Return what `watermark.read_dates` says."""
        behind = np.zeros(len(log), np.int64)
        steps = np.empty((len(log) * in_order_of_arrival, 3), np.int64)
        starts, ends, codes = (read_only(column) for column in (_starts(log), log.dates, log.sequences.codes))
        size = watermark.read_dates(
            starts, ends, codes, self.clocks, self.arrivals, self.limits, behind, steps
        )
        clocks, self.silence = self.clocks, 0
        for name in ("gained", "longest_step"):
            clocks[name] *= ~clocks["has_new_rows"]
        if size:
            first_rows, lengths, gains = steps[:size][stable_order(steps[:size, 0])].T
            later = size - np.searchsorted(first_rows, clocks["last_row"], "right")
            self._gain(np.append(0, np.cumsum(gains[::-1])).take(later))
            longest = np.append(0, np.maximum.accumulate(lengths[::-1])).take(later)
            np.maximum(clocks["longest_step"], longest, out=clocks["longest_step"])
        return behind

    def wait(self, silence: int) -> None:
        """Let this many ticks have passed since the stream's last row."""
        silence = min(silence, UNBOUNDED // 2)
        gain, self.silence = max(silence - self.silence, 0), max(silence, self.silence)
        self.arrivals.totals[ELAPSED : ELAPSED + 1] += gain
        self._gain(gain)
        waited = shifted(self._believed_dates(), silence - self._margin)
        np.maximum(self.clocks["accepts_from"], waited, out=self.clocks["accepts_from"], where=self._in_use())

    def advance(self, observed: Interval) -> Progress:
        """Move each sequence's watermark, and forget those that have nothing left to report."""
        clocks, limits, margin = self.clocks, self.limits, self._margin
        latest, believed, changed = clocks["latest"], self._believed_dates(), clocks["has_new_rows"]
        passed = np.maximum(self._passed() - margin, 0)
        reached = shifted(np.minimum(believed, FOREVER - passed) + passed, -margin)
        reached = np.maximum(reached, clocks["accepts_from"])
        reached = np.where(changed, reached, np.maximum(reached, clocks["reached"]))
        reached = np.where(clocks["resetting"], np.maximum(reached, shifted(latest, 1)), reached)
        moved = (reached > clocks["reached"]) | clocks["resetting"]
        searched = np.where(changed, clocks["keeps_from"], np.where(moved, clocks["reached"], FOREVER))

        # The next row may show a jump to be a wrong date, so the rows before it stay until then.
        jumped = shifted(latest, -limits.horizon) > clocks["previous"]
        own = shifted(np.where(jumped, clocks["previous"], latest), -margin)
        keeps_from = np.maximum(clocks["keeps_from"], np.minimum(own, reached))
        clocks["accepts_from"] = np.maximum(clocks["accepts_from"], keeps_from)
        clocks["keeps_from"], clocks["reached"], clocks["has_new_rows"] = keeps_from, reached, False

        idle = (
            shifted(reached, -limits.horizon - ceil(self._ticks(self.delays.cooldown))) > clocks["furthest"]
        )
        finished = np.flatnonzero(self._in_use() & idle)
        finished = finished[~clocks["resetting"][finished]]
        if len(finished) > REMEMBERED:
            oldest = finished[np.argpartition(clocks["last_row"][finished], -REMEMBERED)[:-REMEMBERED]]
            keeps_from[oldest], clocks[oldest] = FOREVER, new_clocks(1)
            self.names = self.names.clone().scatter(np.sort(oldest), None)
        if len(reset := np.flatnonzero(clocks["resetting"])):
            keeps_from[reset], clocks[reset] = FOREVER, new_clocks(1)
            clocks["was_reset"][reset] = True
        return Progress(searched, reached, keeps_from, observed)

    def close(self, observed: Interval) -> Progress:
        reached = self.clocks["reached"].copy()
        return Progress(reached, reached, np.full(len(reached), FOREVER), observed, last=True)

    def _in_use(self) -> Flags:
        in_use: Flags = self.clocks["latest"] != NEVER
        return in_use

    def _gain(self, gains: Int64s | int) -> None:
        self.clocks["gained"] = np.minimum(
            self.clocks["gained"] + np.clip(gains, 0, UNBOUNDED // 2), UNBOUNDED
        )

    def _passed(self) -> Int64s:
        """The least time that has passed since each sequence's last row."""
        passed: Int64s = np.maximum(self.clocks["gained"], self.clocks["longest_step"]) * self._in_use()
        return passed

    def _believed_dates(self) -> Int64s:
        """A leap is believed once the next row agrees, or the sequence has been quiet for the horizon."""
        clocks = self.clocks
        doubted = clocks["leapt"] & (self._passed() <= self.limits.horizon)
        return np.where(doubted, clocks["previous"], clocks["latest"])


def _own_copy(names: pl.Series) -> pl.Series:
    """Gathered text keeps alive the buffers of every batch that it came from."""
    return (names + "").alias("name")


def _starts(log: EventLog) -> Int64s:
    """A row with an end tells of the future, so only its start says how far its sequence has come."""
    if "end" not in log.options or log.rows is None:
        return log.dates
    is_end = np.diff(log.rows, prepend=-1) == 0
    return log.dates[np.arange(len(log)) - is_end]
