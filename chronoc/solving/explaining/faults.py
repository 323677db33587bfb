"""The lines of a chronicle that each sequence's nearest miss breaks."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.model import Chronicle, Comparison, Count, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.model.network import ticks_at_most
from chronoc.recognition.problem import UNBOUNDED, clipped
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.nearest import Choice
from chronoc.solving.explaining.search import MISSING
from chronoc.solving.spec_lines import SpecLine, timing_parts, value_parts


class Fault(NamedTuple):
    """A line, and the ascending codes of the sequences that break it.

    For a bound, `amounts` are the delays in ticks. For a count, they are the numbers or sums found, `rows`
    are the positions of the first counted rows or -1, and `undecided` marks where it neither holds nor
    fails.
    """

    part: SpecLine
    sequences: Int64s
    amounts: NDArray[Any] = np.zeros(0, np.int64)
    rows: Int32s = np.zeros(0, np.int32)
    undecided: Flags = np.zeros(0, np.bool_)

    def among(self, sequences: Int64s) -> "Fault":
        """The fault limited to these sequences."""
        places = np.searchsorted(self.sequences, sequences).clip(max=len(self.sequences) - 1)
        kept = places[self.sequences[places] == sequences]
        columns: list[Any] = [column[kept] if len(column) else column for column in self[1:]]
        return Fault(self.part, *columns)


def faults_of(recognizer: Recognizer, chronicle: Chronicle, choice: Choice) -> list[Fault]:
    """The faults, with missing events first. A line that names a missing event does not count as broken."""
    return [fault for fault in _FaultFinder(recognizer, chronicle, choice).faults() if len(fault.sequences)]


class _FaultFinder:
    """Tests each line on the nearest misses. The recogniser evaluates the counts and the comparisons."""

    def __init__(self, recognizer: Recognizer, chronicle: Chronicle, choice: Choice) -> None:
        self._recognizer, self._log, self._chronicle = recognizer, recognizer.log, chronicle
        self._sequences = np.flatnonzero(~choice.matched)
        self._positions = choice.positions.take(self._sequences, axis=1)
        self._present = self._positions != MISSING
        self._dates = np.zeros(self._positions.shape, np.int64)
        if self._present.any():
            dates, origin = self._log.dates.take(self._positions), recognizer.domains.index.origin
            np.subtract(dates, origin, out=self._dates, where=self._present)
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
                yield self._bound_fault(
                    part, delays, bound.interval, self._with_events(bound.start, bound.end)
                )
            elif part.kind == "within" and chronicle.within:
                first = self._dates.min(axis=0, initial=UNBOUNDED, where=self._present)
                last = self._dates.max(axis=0, initial=0, where=self._present)
                yield self._bound_fault(part, last - first, chronicle.within, self._with_events())
            elif part.kind == "compare":
                yield self._comparison_fault(part, chronicle.compare[part.place])
            elif part.kind == "count":
                yield self._count_fault(part, chronicle.counts[part.place])

    def _with_events(self, *names: str) -> Flags:
        """Which nearest misses have these events, and at least one event."""
        places = [self._chronicle.positions[name] for name in names if name != COUNTED]
        return np.asarray(self._present[places].all(axis=0) & self._present.any(axis=0))

    def _bound_fault(self, part: SpecLine, delays: Int64s, interval: Interval, applies: Flags) -> Fault:
        broken = applies & (
            (delays > _most(interval, self._scale)) | (-delays > _most(-interval, self._scale))
        )
        return Fault(part, self._sequences[broken], delays[broken])

    def _comparison_fault(self, part: SpecLine, comparison: Comparison) -> Fault:
        applies = self._with_events(comparison.left, comparison.right)
        holds = self._recognizer.evaluate_comparison(self._chronicle, comparison, self._positions[:, applies])
        return Fault(part, self._sequences[applies][~holds])

    def _count_fault(self, part: SpecLine, count: Count) -> Fault:
        named = [anchor.event for anchor in (count.start, count.end) if anchor]
        named += [name for comparison in count.compare for name in (comparison.left, comparison.right)]
        applies = self._with_events(*named)
        results = self._recognizer.evaluate_count(self._chronicle, count, self._positions[:, applies])
        columns = self._sequences[applies], results.found, results.first_position, ~results.fails
        unmet: list[Any] = [column[~results.holds] for column in columns]
        return Fault(part, *unmet)


def _most(interval: Interval, scale: Fraction) -> int:
    return clipped(None if interval.max is None else ticks_at_most(interval.max * scale, interval.max_open))
