"""The lines of a chronicle that each sequence's nearest miss breaks."""

import operator
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Comparison, Count, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.model.network import ticks_at_most
from chronoc.recognition.cells import EMPTY, compared_cells, equality_codes, order_codes
from chronoc.recognition.domains import Rows
from chronoc.recognition.problem import UNBOUNDED, clipped
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.nearest import Choice
from chronoc.solving.spec_lines import SpecLine, timing_parts, value_parts

_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Fault(NamedTuple):
    """A line, and the ascending codes of the sequences that break it.

    `amounts` are the delays in ticks, for a bound. For a count they are the numbers found, `rows` is the
    position of the first counted row if there is one, and the count may be merely `undecided`.
    """

    part: SpecLine
    sequences: Int64s
    amounts: Int64s = np.zeros(0, np.int64)
    rows: Int32s = np.zeros(0, np.int32)
    undecided: Flags = np.zeros(0, np.bool_)

    def among(self, sequences: Int64s) -> "Fault":
        places = np.searchsorted(self.sequences, sequences).clip(max=len(self.sequences) - 1)
        kept = places[self.sequences[places] == sequences]
        columns: list[Any] = [column[kept] if len(column) else column for column in self[1:]]
        return Fault(self.part, *columns)


def faults_of(recognizer: Recognizer, chronicle: Chronicle, choice: Choice) -> list[Fault]:
    """Missing events first. A line about a missing event is not broken."""
    return [fault for fault in _Judge(recognizer, chronicle, choice).faults() if len(fault.sequences)]


class _Judge:
    def __init__(self, recognizer: Recognizer, chronicle: Chronicle, choice: Choice) -> None:
        self._recognizer, self._log, self._chronicle = recognizer, recognizer.log, chronicle
        self._sequences = np.flatnonzero(~choice.matched)
        self._positions, self._present = (
            choice.positions[:, self._sequences],
            choice.present[:, self._sequences],
        )
        self._dates = np.zeros(self._positions.shape, np.int64)
        self._dates[self._present] = (
            self._log.dates[self._positions[self._present]] - recognizer.domains.index.origin
        )
        self._scale = self._log.clock.ticks_per_unit(chronicle)

    def faults(self) -> Iterator[Fault]:
        chronicle = self._chronicle
        for part in sorted(
            [*timing_parts(chronicle), *value_parts(chronicle)], key=lambda p: p.kind != "event"
        ):
            if part.kind == "event":
                yield Fault(part, self._sequences[~self._present[part.place]])
            elif part.kind == "constraint":
                bound = chronicle.constraints[part.place]
                start, end = chronicle.positions[bound.start], chronicle.positions[bound.end]
                delays = self._dates[end] - self._dates[start]
                yield self._late(part, delays, bound.interval, self._have(bound.start, bound.end))
            elif part.kind == "within" and chronicle.within:
                first = self._dates.min(axis=0, initial=UNBOUNDED, where=self._present)
                last = self._dates.max(axis=0, initial=0, where=self._present)
                yield self._late(part, last - first, chronicle.within, self._have())
            elif part.kind == "compare":
                yield self._compared(part, chronicle.compare[part.place])
            elif part.kind == "count":
                yield self._counted(part, chronicle.counts[part.place])

    def _have(self, *names: str) -> Flags:
        """Which nearest misses have these events, and at least one event."""
        places = [self._chronicle.positions[name] for name in names if name != COUNTED]
        return np.asarray(self._present[places].all(axis=0) & self._present.any(axis=0))

    def _late(self, part: SpecLine, delays: Int64s, interval: Interval, judged: Flags) -> Fault:
        broken = judged & (
            (delays > _most(interval, self._scale)) | (-delays > _most(-interval, self._scale))
        )
        return Fault(part, self._sequences[broken], delays[broken])

    def _compared(self, part: SpecLine, comparison: Comparison) -> Fault:
        judged, places = self._have(comparison.left, comparison.right), self._chronicle.positions
        left, right = (self._positions[places[name], judged] for name in (comparison.left, comparison.right))
        return Fault(part, self._sequences[judged][~_holds(self._log, comparison, left, right)])

    def _counted(self, part: SpecLine, count: Count) -> Fault:
        named = [anchor.event for anchor in (count.start, count.end) if anchor]
        named += [name for comparison in count.compare for name in (comparison.left, comparison.right)]
        judged = np.flatnonzero(self._have(*named))
        record = self._recognizer.plan(self._chronicle).every.counts[part.place]
        start, end = self._dates[record["start"], judged], self._dates[record["end"], judged]
        observed = (start >= record["observed_from"]) & (end <= record["observed_to"])
        observed |= end - start <= record["empty_up_to"]
        period = start + record["start_offset"], end + record["end_offset"]
        found, first_rows = self._tally(count, judged, *period)
        fails = (found > record["most"]) | ((found < record["least"]) & observed)
        unmet = fails | (found < record["least"]) | (~observed & (count.max is not None))
        return Fault(part, self._sequences[judged][unmet], found[unmet], first_rows[unmet], ~fails[unmet])

    def _tally(self, count: Count, judged: Int64s, start: Int64s, end: Int64s) -> tuple[Int64s, Int32s]:
        """How many rows or values count in each judged sequence's period, and the first row that does."""
        rows = self._recognizer.domains.rows(count.selector)
        place_of = np.full(len(self._log.sequences), -1)
        place_of[self._sequences[judged]] = np.arange(len(judged))
        rows = rows.at(place_of[rows.groups] >= 0)
        places = place_of[rows.groups]
        rows = rows.at((rows.dates >= start[places]) & (rows.dates <= end[places]))
        rows = rows.at(self._counts(count, rows, judged[place_of[rows.groups]]))
        values = (
            equality_codes([compared_cells(self._log, count.distinct, rows.positions)])
            if count.distinct
            else rows.positions
        )
        counted = pl.DataFrame({"place": place_of[rows.groups], "position": rows.positions, "value": values})
        tally = (
            counted.filter(pl.col("value") != EMPTY)
            .group_by("place")
            .agg(pl.col("value").n_unique(), pl.col("position").first())
        )
        found, first_rows = np.zeros(len(judged), np.int64), np.full(len(judged), -1, np.int32)
        found[tally["place"]], first_rows[tally["place"]] = tally["value"], tally["position"]
        return found, first_rows

    def _counts(self, count: Count, rows: Rows, misses: Int64s) -> Flags:
        """Which rows count for the nearest miss of their sequence."""
        taken = dict(zip(self._chronicle.positions, self._positions[:, misses], strict=True))
        passes: Flags = (self._positions[:, misses] != rows.positions).all(axis=0)
        keys = [
            Comparison(COUNTED, key, "==", name, key)
            for key in self._chronicle.key_of(count)
            for name in taken
        ]
        taken[COUNTED] = rows.positions
        for comparison in (*keys, *count.compare):
            left, right = taken[comparison.left], taken[comparison.right]
            both = (left >= 0) & (right >= 0)
            passes[both] &= _holds(self._log, comparison, left[both], right[both])
        return passes


def _most(interval: Interval, scale: Fraction) -> int:
    return clipped(None if interval.max is None else ticks_at_most(interval.max * scale, interval.max_open))


def _holds(log: EventLog, comparison: Comparison, left: Int32s, right: Int32s) -> Flags:
    cells = [
        compared_cells(log, comparison.left_attribute, left, comparison.operator),
        compared_cells(log, comparison.right_attribute, right, comparison.operator),
    ]
    codes: Any = equality_codes(cells) if comparison.operator in ("==", "!=") else order_codes(cells)
    first, second = codes.reshape(2, -1)
    holds: Flags = _OPERATORS[comparison.operator](first, second) & (first != EMPTY) & (second != EMPTY)
    return holds
