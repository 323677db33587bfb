"""The interface through which the search counts episodes, and its implementation for a log in memory."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np

from chronoc.jit import THREADS, Flags, Int32s, Int64s, even_slices, on_threads, stop_flag
from chronoc.mining.episodes import occurrences
from chronoc.mining.episodes.index import Points, SymbolIndex, WindowReach, index_symbols, reach_of
from chronoc.mining.episodes.occurrences import OccurrenceStack
from chronoc.mining.episodes.orders import schedules_of
from chronoc.mining.episodes.windows import FrequencyMeasure, SlidingWindows
from chronoc.options import Frequency
from chronoc.progress import stage

BATCHES = 8 * THREADS
BATCH_COUNTS = 2**17
"""The most counts in one call of a kernel. The limit on episodes is checked between calls."""


class EpisodeCounts(NamedTuple):
    """For each episode, its `total` count, and a `bound` on the counts of the episodes that extend it.

    Where each sequence has its own threshold, both are 0 unless they meet them all.
    `by_sequence` has a column for each sequence if it was asked for, and else none.
    """

    total: Int64s
    bound: Int64s
    by_sequence: Int64s

    def take(self, rows: Int64s | Flags) -> "EpisodeCounts":
        return EpisodeCounts(*(column[rows] for column in self))

    @classmethod
    def joined(cls, results: Sequence["EpisodeCounts"]) -> "EpisodeCounts":
        return cls(*map(np.concatenate, zip(*results, strict=True)))


class Extensions(NamedTuple):
    """Candidates: row p of `prefixes` with each symbol of `choices[spans[p, 0]:spans[p, 1]]`.

    The prefixes are in lexicographic order. `weights` says roughly how often each occurs.
    """

    prefixes: Int32s
    choices: Int32s
    spans: Int64s
    weights: Int64s


class EpisodeCounter(Protocol):
    """Counts candidate episodes. The search has no other access to the log.

    Counts add up over sequences, so a partitioned log implements this by summing those of its partitions.
    """

    def count_extensions(
        self, candidates: Extensions, threshold: int, check: Callable[[int], None]
    ) -> tuple[Int64s, EpisodeCounts]:
        """The (prefix, symbol) of the candidates whose bound reaches `threshold`, in order, and their counts.

        `check` is told how many there are so far, and raises if they are too many.
        """

    def count_orders(self, types: Int32s, before: Int64s) -> EpisodeCounts:
        """The counts of partial orders, given in the form that the module `orders` describes."""

    def simultaneous(self) -> "EpisodeCounter":
        """The counter of sets of types that share a date."""

    def over_steps(self, steps: Sequence[Int32s], check: Callable[[int], None]) -> "EpisodeCounter":
        """The counter whose symbols are the sets of types in `steps`. `check` gets the points added."""


@dataclass(frozen=True)
class MemoryCounter:
    """Counts on threads, in a log that is in memory.

    Episodes are serial if `ordered`. `needs` is the threshold of each sequence, if each has its own.
    """

    index: SymbolIndex
    reach: WindowReach
    windows: SlidingWindows
    frequency: Frequency
    ordered: bool
    needs: Int64s | None
    by_sequence: bool
    measure: FrequencyMeasure
    _threads: threading.local = field(default_factory=threading.local, init=False)

    @classmethod
    def of(
        cls,
        index: SymbolIndex,
        windows: SlidingWindows,
        frequency: Frequency,
        ordered: bool,
        needs: Int64s | None = None,
        by_sequence: bool = False,
    ) -> "MemoryCounter":
        reach = reach_of(windows.dates, ceil(windows.width) - 1)
        measure = windows.measure(frequency, ordered, reach, separately=needs is not None)
        return cls(index, reach, windows, frequency, ordered, needs, by_sequence, measure)

    def simultaneous(self) -> "MemoryCounter":
        own = np.arange(len(self.reach.ahead), dtype=np.uint32)
        return replace(
            self, reach=WindowReach(own, own), ordered=False, measure=self.measure._replace(sliding=False)
        )

    def over_steps(self, steps: Sequence[Int32s], check: Callable[[int], None]) -> "MemoryCounter":
        places: dict[tuple[int, ...], Points] = {}
        added = 0
        for *others, last in (step for rows in steps for step in rows.tolist()):
            points = self.index.points_of(last)
            if others:
                points = _intersection(places[tuple(others)], points)
                check(added := added + len(points))
            places[*others, last] = points
        return replace(self, index=index_symbols(list(places.values()), len(self.reach.ahead)))

    def count_extensions(
        self, candidates: Extensions, threshold: int, check: Callable[[int], None]
    ) -> tuple[Int64s, EpisodeCounts]:
        prefixes, choices, spans, weights = candidates
        widths = spans[:, 1] - spans[:, 0]
        stop, sizes = stop_flag(), list[int]()

        def count(batch: slice) -> tuple[Int64s, EpisodeCounts]:
            check(sum(sizes))
            capacity = int(widths[batch].sum())
            picks, table = np.empty((capacity, 2), np.int64), np.empty((capacity, self._groups, 2), np.int64)
            log = self.index, self.reach, self.measure, self._stack(prefixes.shape[1] + 1), self.ordered
            asked = prefixes[batch], choices, spans[batch], threshold
            found = occurrences.count_extensions(*log, *asked, stop, picks, table)
            counts = self._summed(table[:found])
            kept = np.flatnonzero(counts.bound)
            sizes.append(len(kept))
            advance(capacity)
            return picks[kept] + [batch.start, 0], counts.take(kept)

        batches = _batches(widths * self._groups, weights * (widths + 16.0))
        # Rare prefixes give episodes fastest, so counting them first finds an oversized result soonest.
        batches.sort(key=lambda batch: weights[batch].mean())
        with stage(f"counting episodes of length {prefixes.shape[1] + 1}", int(widths.sum())) as advance:
            results = on_threads(count, batches, stop)
        check(sum(sizes))
        picks, counts = zip(*(results[at] for at in np.argsort([c.start for c in batches])), strict=True)
        return np.concatenate(picks), EpisodeCounts.joined(counts)

    def count_orders(self, types: Int32s, before: Int64s) -> EpisodeCounts:
        stop = stop_flag()

        def count(batch: slice) -> EpisodeCounts:
            table = np.empty((len(types[batch]), self._groups, 2), np.int64)
            log = self.index, self.reach, self.measure, self._stack(types.shape[1] + 1)
            occurrences.count_schedules(
                *log, types[batch], *schedules_of(types[batch], before[batch]), stop, table
            )
            return self._summed(table)

        batches = max(min(BATCHES, len(types) // 16), len(types) * self._groups // BATCH_COUNTS, 1)
        return EpisodeCounts.joined(on_threads(count, even_slices(len(types), batches), stop))

    @property
    def _groups(self) -> int:
        return len(self.measure.groups) - 1

    def _summed(self, table: Int64s) -> EpisodeCounts:
        totals = table.sum(axis=1)
        if self.needs is not None:
            totals *= (table >= self.needs[:, None]).all(axis=1)
        return EpisodeCounts(
            totals[:, 0], totals[:, 1], table[:, : self._groups * self.by_sequence, 0].copy()
        )

    def _stack(self, size: int) -> OccurrenceStack:
        """This thread's stack, for episodes of up to `size` symbols."""
        stack: OccurrenceStack | None = getattr(self._threads, "stack", None)
        if stack is None or len(stack.rows) < size:
            stack = self._threads.stack = OccurrenceStack.of(self.index, self.ordered, size + 16)
        return stack


def _intersection(first: Points, second: Points) -> Points:
    few, many = sorted((first, second), key=len)
    return few.compress(many.take(np.searchsorted(many, few), mode="clip") == few)


def _batches(counts: Int64s, costs: Int64s) -> list[slice]:
    """Ranges of rows of about equal cost, none of which makes many more than `BATCH_COUNTS` counts."""
    share = np.cumsum(np.maximum(costs / max(costs.sum(), 1) * BATCHES, counts / BATCH_COUNTS))
    cuts = np.flatnonzero(np.diff(share.astype(np.int64))) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(counts)])]
