"""Episodes over partitions: each counts the candidates, and the search adds the counts up.

A period of a cut sequence is counted together with the window that follows it. The counts of that window
alone are then subtracted, which leaves the occurrences that start in the period.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import pairwise
from operator import methodcaller
from typing import NamedTuple

import numpy as np

from chronoc.arrays import ranges, run_numbers, run_starts
from chronoc.jit import Int32s, Int64s
from chronoc.mining.episodes.counting import EpisodeCounts, Extensions, MemoryCounter
from chronoc.mining.episodes.index import SymbolIndex, TimePoints, index_events
from chronoc.mining.episodes.query import EpisodeQuery
from chronoc.mining.episodes.windows import SlidingWindows, default_step
from chronoc.options import Frequency
from chronoc.partitioned.runners import Handle, Task, TaskResult
from chronoc.partitioned.shuffle import Partition, PartitionedLog
from chronoc.progress import stage

_COUNTS_AT_ONCE = 2**21

IndexedEvents = tuple[TimePoints, SymbolIndex]


class _Extent(NamedTuple):
    """For each sequence of a partition, the first and the last date that it owns, and how many dates."""

    firsts: Int64s
    lasts: Int64s
    points: Int64s


class PartitionedEvents:
    """The `CountableEvents` of a partitioned log. Each partition is indexed once, and its index stored."""

    def __init__(self, log: PartitionedLog, query: EpisodeQuery) -> None:
        self._log, self.rows, width = log, int(log.sizes.sum()), query.width(log.outline)
        with stage("ordering the log"):
            results = list(
                log.runner.run([log.task(n, partial(_index, width)) for n in range(len(log.bounds))])
            )
        self._indexed = [[handle for _, handle in one.stored] for one in results]
        self._steps = [one.answer[1] for one in results]
        none = np.zeros(0, np.int64)
        firsts, lasts, points = map(
            np.concatenate, zip([none] * 3, *(one.answer[0] for one in results), strict=True)
        )
        starts = run_starts(np.concatenate([none, *(np.arange(one.first, one.end) for one in log.bounds)]))
        ends = np.column_stack([firsts[starts], np.maximum.reduceat(lasts, starts)])
        self.dates = TimePoints(ends.ravel(), 2 * np.arange(len(starts) + 1))
        self.points: list[int] = np.add.reduceat(points, starts).tolist()

    def default_step(self, width: Fraction) -> Fraction:
        return min(self._steps, default=default_step(self.dates.ticks, width, self._log.outline.clock))

    def counter(
        self,
        windows: SlidingWindows,
        frequency: Frequency,
        ordered: bool,
        needs: Int64s | None,
        by_sequence: bool,
    ) -> "PartitionedCounter":
        makers = []
        for bounds in self._log.bounds:
            own = replace(windows, dates=TimePoints(self.dates.ticks[:0], self.dates.starts[:1]))
            if bounds.is_cut and windows.since is None:  # Align windows on the sequence's first date.
                own = replace(own, since=Fraction(int(self.dates.ticks[2 * bounds.first])))
            own_needs = None if needs is None else needs[bounds.first : bounds.end]
            makers.append(partial(_counter, own, frequency, ordered, own_needs, by_sequence))
        return PartitionedCounter(
            self._log, self._indexed, makers, needs is not None, len(self.points) * by_sequence
        )


def _index(width: Fraction, partition: Partition) -> TaskResult[tuple[_Extent, Fraction]]:
    """Index a partition from the start of its own period and, if it is cut, its later margin alone."""
    log, bounds = partition
    sinces = [bounds.since] if bounds.until is None else [bounds.since, bounds.until]
    logs = (
        log if at is None else log.take(np.flatnonzero(log.dates >= at).astype(np.int32)) for at in sinces
    )
    indexed = [index_events(one.timeline(), len(log.types)) for one in logs]
    ticks, starts = indexed[0][0]
    ends = starts[1:] - sum(len(dates.ticks) for dates, _ in indexed[1:])
    extent = _Extent(ticks[starts[:-1]], ticks[ends - 1], ends - starts[:-1])
    return TaskResult((extent, default_step(ticks, width, log.clock)), enumerate(indexed))


def _counter(
    windows: SlidingWindows,
    frequency: Frequency,
    ordered: bool,
    needs: Int64s | None,
    by_sequence: bool,
    indexed: IndexedEvents,
) -> MemoryCounter:
    dates, index = indexed
    return MemoryCounter.of(index, replace(windows, dates=dates), frequency, ordered, needs, by_sequence)


@dataclass(frozen=True)
class PartitionedCounter:
    """A `EpisodeCounter` that rebuilds each partition's counter from its maker, then applies `changes`."""

    log: PartitionedLog
    indexed: Sequence[Sequence[Handle]]
    makers: Sequence[Callable[[IndexedEvents], MemoryCounter]]
    in_all: bool
    columns: int
    changes: tuple[Callable[[MemoryCounter], MemoryCounter], ...] = ()

    def simultaneous(self) -> "PartitionedCounter":
        return replace(self, changes=(*self.changes, methodcaller("simultaneous")))

    def over_steps(self, steps: Sequence[Int32s], check: Callable[[int], None]) -> "PartitionedCounter":
        return replace(self, changes=(*self.changes, methodcaller("over_steps", steps, _unchecked)))

    def count_extensions(
        self, candidates: Extensions, threshold: int, check: Callable[[int], None]
    ) -> tuple[Int64s, EpisodeCounts]:
        picks, counts = [], []
        with stage(f"counting episodes of length {candidates.prefixes.shape[1] + 1}"):
            for first, batch in self._batches(candidates):
                totals = self._summed(partial(_count_each, batch))
                kept = np.flatnonzero(totals.bound >= max(threshold, 1))
                picks.append(_listed(batch)[kept] + [first, 0])
                counts.append(totals.take(kept))
                check(sum(map(len, picks)))
        return np.concatenate(picks), EpisodeCounts.joined(counts)

    def count_orders(self, types: Int32s, before: Int64s) -> EpisodeCounts:
        return self._summed(methodcaller("count_orders", types, before))

    def _batches(self, candidates: Extensions) -> Iterator[tuple[int, Extensions]]:
        prefixes, choices, spans, weights = candidates
        batch = np.cumsum(spans[:, 1] - spans[:, 0]) * (1 + self.columns) // _COUNTS_AT_ONCE
        for first, end in pairwise([*run_starts(batch).tolist(), len(batch)]):
            yield first, Extensions(prefixes[first:end], choices, spans[first:end], weights[first:end])

    def _summed(self, count: Callable[[MemoryCounter], EpisodeCounts]) -> EpisodeCounts:
        tasks = [
            Task(partial(_counted, maker, self.changes, count), handles)
            for maker, handles in zip(self.makers, self.indexed, strict=True)
        ]
        totals, met, columns = np.zeros((2, 1), np.int64), np.ones((2, 1), np.bool_), []
        for (*both, by_sequence), _ in self.log.runner.run(tasks):
            totals, met = totals + both, met & (np.array(both) > 0)
            columns.append(by_sequence)
        counts, bounds = totals * met if self.in_all else totals
        return EpisodeCounts(counts, bounds, np.hstack(columns))


def _unchecked(size: int) -> None:
    """The limit on episodes applies to the whole log's counts, so a partition checks nothing."""


def _listed(candidates: Extensions) -> Int64s:
    """The (prefix, symbol) of each candidate, in order."""
    begins, ends = candidates.spans.T
    prefixes = run_numbers(ends - begins)
    return np.column_stack([prefixes, candidates.choices[begins[prefixes] + ranges(ends - begins)]])


def _count_each(candidates: Extensions, counter: MemoryCounter) -> EpisodeCounts:
    """The counts of all candidates, since one that is rare here may be frequent in the whole."""
    picks, counts = counter.count_extensions(candidates, 1, _unchecked)
    every, weights = _listed(candidates), [int(candidates.choices.max()) + 1, 1]
    full = EpisodeCounts(*(np.zeros((len(every), *column.shape[1:]), np.int64) for column in counts))
    places = np.searchsorted(every @ weights, picks @ weights)
    for column, found in zip(full, counts, strict=True):
        column[places] = found
    return full


def _counted(
    maker: Callable[[IndexedEvents], MemoryCounter],
    changes: Sequence[Callable[[MemoryCounter], MemoryCounter]],
    count: Callable[[MemoryCounter], EpisodeCounts],
    *indexed: IndexedEvents,
) -> TaskResult[EpisodeCounts]:
    counters = list(map(maker, indexed))
    for change in changes:
        counters = list(map(change, counters))
    own, *following = map(count, counters)
    return TaskResult(EpisodeCounts(*map(np.subtract, own, *following)) if following else own)
