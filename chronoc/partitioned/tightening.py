"""Tightening over partitions. The search runs in this process, and asks the partitions for occurrences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import gcd
from typing import Any

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.model import Chronicle
from chronoc.partitioned.packing import pack_matches, unpack_matches
from chronoc.partitioned.recognition import PartitionedRecognition, PartitionRecognizer
from chronoc.partitioned.resources import size_text
from chronoc.partitioned.shuffle import Partition, PartitionedLog
from chronoc.recognition.domains import Domains
from chronoc.recognition.matches import Matches
from chronoc.recognition.query import RecognitionQuery
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.match_finder import Burst, DateSummary, Finder
from chronoc.solving.tightening.tightened import (
    Tightened,
    TighteningReport,
    prepared_for_finder,
    tightened_for_report,
    tightened_with,
)

_BYTES_PER_PAIR = 48
_BYTES_PER_EVENT = 64


class PartitionedFinder(Finder):
    """A `Finder` that asks each partition. Units are numbered across partitions, in order."""

    def __init__(self, log: PartitionedLog, closed: bool, chronicle: Chronicle, per_row: bool) -> None:
        self._log, self._finder = log, partial(_finder, chronicle, per_row, closed)
        events = len(chronicle.events)
        unit_bytes = events * _BYTES_PER_EVENT + events * (events - 1) // 2 * _BYTES_PER_PAIR
        firsts, grains, self._starts = [pack_matches(Matches.none(chronicle, log.outline), 0)], [], [0]
        for matches, grain in log.map(partial(_first_matches, self._finder)):
            firsts.append(matches)
            grains.append(grain)
            self._starts.append(self._starts[-1] + len(matches.log) // events)
            if self._starts[-1] * unit_bytes > log.runner.budget.limit:
                raise LimitError(
                    f'"{chronicle.name}" matches in over {self._starts[-1]:,} units, and the search needs'
                    f" {size_text(self._starts[-1] * unit_bytes)} for those alone. Raise --memory, or take a"
                    " shorter period with --since and --until."
                )
        self._begin(chronicle, unpack_matches(log.outline, firsts), _combined(grains))

    def one(self, box: Int64s, chosen: Flags) -> tuple[Int32s, Int64s]:
        nothing = np.zeros(0, np.int32), np.zeros((0, len(box) // 2), np.int64)
        found = [(units + start, delays) for start, (units, delays) in self._ask(Finder.one, box, chosen)]
        units, delays = map(np.concatenate, zip(nothing, *found, strict=True))
        return units, delays

    def every(self, box: Int64s, chosen: Flags) -> Iterator[tuple[Int32s, Int64s]]:
        for start, batches in self._ask(_every, box, chosen):
            yield from ((units + start, delays) for units, delays in batches)

    def sizes(self, box: Int64s, chosen: Flags) -> Int64s:
        sizes = np.zeros(self.units, np.int64)
        for start, own in self._ask(Finder.sizes, box, chosen):
            sizes[start : start + len(own)] = own
        return sizes

    def burst(self, box: Int64s, unit: int) -> Burst:
        [(_, burst)] = self._ask(_burst, box, np.arange(self.units) == unit)
        return Burst(*burst)

    def _ask(self, question: Callable[..., Any], box: Int64s, chosen: Flags) -> Iterator[tuple[int, Any]]:
        """For each partition that has a chosen unit, the number of its first unit and its answer."""
        asked = {n: own for n, own in enumerate(np.split(chosen, self._starts[1:-1])) if own.any()}
        works = [
            (n, partial(_ask_partition, self._finder, self.step, question, box, own))
            for n, own in asked.items()
        ]
        return zip((self._starts[number] for number in asked), self._log.each(works), strict=True)


def _finder(chronicle: Chronicle, per_row: bool, closed: bool, partition: Partition) -> Finder:
    return Finder(PartitionRecognizer(partition, closed), chronicle, per_row)


def _first_matches(
    finder_in: Callable[[Partition], Finder], partition: Partition
) -> tuple[Matches, DateSummary]:
    """A partition's first match of each unit, and the spacing of the dates that it owns."""
    finder, log = finder_in(partition), partition.log
    domains = Domains(log)
    each = (domains.rows(event.selector).positions for event in finder.chronicle.events)
    dates = log.dates[np.concatenate(list(each))]
    return pack_matches(finder.first_matches, partition.bounds.first), DateSummary.of(
        dates[partition.bounds.owns(dates)]
    )


def _combined(grains: Sequence[DateSummary]) -> DateSummary:
    if not (grains := [grain for grain in grains if grain.rows]):
        return DateSummary()
    first, last = min(grain.first for grain in grains), max(grain.last for grain in grains)
    step = gcd(*(gcd(grain.step, grain.first - first) for grain in grains))
    return DateSummary(sum(grain.rows for grain in grains), first, last, step)


def _ask_partition(
    finder_in: Callable[[Partition], Finder],
    step: int,
    question: Callable[..., Any],
    box: Int64s,
    chosen: Flags,
    partition: Partition,
) -> Any:
    finder = finder_in(partition)
    finder.step = step
    return question(finder, box, chosen)


def _every(finder: Finder, box: Int64s, chosen: Flags) -> list[tuple[Int32s, Int64s]]:
    return list(finder.every(box, chosen))


def _burst(finder: Finder, box: Int64s, chosen: Flags) -> Burst:
    return finder.burst(box, int(chosen.argmax()))


class PartitionedTightener:
    """The `Tightener` of a partitioned log."""

    def __init__(self, log: PartitionedLog, closed: bool) -> None:
        self._log, self._closed = log, closed

    def tightened(self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget) -> Tightened:
        return tightened_with(self._finder(chronicle, per), chronicle, per, quorum, budget)

    def report(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget, rounded: bool
    ) -> TighteningReport:
        finder = self._finder(chronicle, per)
        result = tightened_for_report(finder, chronicle, per, quorum, budget, rounded)
        both = [replace(chronicle, name="before"), replace(result.chronicle, name="after")]
        before, after = (
            PartitionedRecognition(self._log, RecognitionQuery(both, closed=self._closed)).outcomes().values()
        )
        return TighteningReport(result, finder.first_matches.log, before.count, after.count)

    def _finder(self, chronicle: Chronicle, per: str | None) -> PartitionedFinder:
        sought = prepared_for_finder(chronicle, per, self._log.outline.clock)
        return PartitionedFinder(self._log, self._closed, sought, per is not None)
