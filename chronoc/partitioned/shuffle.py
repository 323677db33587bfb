"""The second pass: a log's rows regrouped into partitions, over which any work can be mapped."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import ascending
from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s, lean_kernel
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.packing import (
    Chosen,
    Chunk,
    PackedRows,
    assembled,
    codes_in,
    joined,
    nameless,
    widened,
)
from chronoc.partitioned.resources import size_text
from chronoc.partitioned.runners import Answer, Done, Kept, Runner, Task, shared
from chronoc.partitioned.worker_messages import held_back
from chronoc.progress import notes, stage

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_RUN_UP = 32
"""A run-up lasts at most so many horizons, and adds at most one part in so many to a partition."""


class Margins(NamedTuple):
    """The ticks `before` and `after` a stretch of time whose rows bear on its answer."""

    before: int
    after: int


Cutting = Margins | str
"""How a sequence can be cut by time, or the reason why it cannot, with the remedy."""


class Bounds(NamedTuple):
    """The sequences from `first` up to `end`; or of one that is cut, the dates from `since` up to `until`."""

    first: int
    end: int
    since: int | None = None
    until: int | None = None

    @property
    def is_cut(self) -> bool:
        return self.since is not None or self.until is not None

    def owns(self, dates: Int64s) -> Flags:
        """Which dates are not in the margins."""
        owned = np.ones(len(dates), np.bool_) if self.since is None else dates >= self.since
        return owned if self.until is None else owned & (dates < self.until)


class Partitioning(NamedTuple):
    """For each partition, its `first` sequence, and the `earliest` and `latest` date that it takes."""

    first: Int64s
    earliest: Int64s
    latest: Int64s

    @classmethod
    def of(cls, bounds: Sequence[Bounds], margins: Margins) -> "Partitioning":
        earliest = [
            _EARLIEST if b.since is None else max(b.since - margins.before, _EARLIEST) for b in bounds
        ]
        latest = [_LATEST if b.until is None else min(b.until - 1 + margins.after, _LATEST) for b in bounds]
        return cls(*(np.array(column, np.int64) for column in ([b.first for b in bounds], earliest, latest)))

    def rows_by_partition(self, shard: PackedRows) -> Iterator[tuple[int, Chosen]]:
        """The rows that each partition takes, in their order. Sequence -1 is in none."""
        if not len(self.first):
            return
        base, offsets = shard.sequences
        codes = base + np.arange(int(np.max(offsets)) + 1)
        ends = self.first.searchsorted(codes, "right")
        begins = self.first.searchsorted(self.first[ends - 1]) * (codes >= 0)
        if len(codes) == 1 and ascending(np.asarray(shard.dates.offsets)):
            yield from self._stretches(shard, range(begins[0], ends[0]))
            return
        rows = widened([shard.sequences], np.int32, -base), widened([shard.dates], np.int64)
        places = np.zeros(len(self.first) + 1, np.int64)
        _assign_partitions(*rows, begins, ends, self.earliest, self.latest, places[1:], np.zeros(0, np.int32))
        starts = np.cumsum(places)
        order = np.empty(starts[-1], np.int32)
        _assign_partitions(*rows, begins, ends, self.earliest, self.latest, starts.copy(), order)
        for number in np.flatnonzero(places[1:]).tolist():
            taken = order[starts[number] : starts[number + 1]]
            yield number, slice(taken[0], taken[-1] + 1) if taken[-1] - taken[0] < len(taken) else taken

    def _stretches(self, shard: PackedRows, numbers: range) -> Iterator[tuple[int, slice]]:
        base, offsets = shard.dates
        for number in numbers:
            begin = bisect_left(offsets, int(self.earliest[number]) - base, key=int)
            end = bisect_right(offsets, int(self.latest[number]) - base, key=int)
            if begin < end:
                yield number, slice(begin, end)


@lean_kernel
def _assign_partitions(
    sequences: Int32s,
    dates: Int64s,
    begins: Int64s,
    ends: Int64s,
    earliest: Int64s,
    latest: Int64s,
    places: Int64s,
    order: Int32s,
) -> None:
    """Put each row at the next place of each partition that takes it, or only count if `order` is empty.

    A sequence's partitions are those from its `begins` up to its `ends`.
    """
    for row in range(len(dates)):
        date, sequence = dates[row], np.uint32(sequences[row])
        number, end = begins[sequence], ends[sequence]
        left = end - number
        while left > 1:  # A binary search with no branch to mispredict.
            half = left // 2
            number += half * (latest[np.uint64(number + half - 1)] < date)
            left -= half
        while number < end and earliest[np.uint64(number)] <= date:
            if len(order):
                order[np.uint64(places[np.uint64(number)])] = row
            places[np.uint64(number)] += 1
            number += 1


def partitioning(
    sizes: Int64s, sample: pl.DataFrame, rows: int, cutting: Cutting, check: Callable[[int, float, str], None]
) -> tuple[list[Bounds], Partitioning]:
    """Partitions of about so many `rows`, in the order of sequences and dates.

    `sample` has the `code`, `date` and `weight` of some rows. `check` is told of a sequence whose
    partition cannot be smaller than so many rows, and why.
    """
    totals, bounds, periods, first = np.cumsum(sizes), [], [], 0
    while first < len(sizes):
        end = max(int(totals.searchsorted(totals[first] - sizes[first] + rows, "right")), first + 1)
        cuts: list[int] = []
        if sizes[first] > rows and isinstance(cutting, str):
            check(first, sizes[first], cutting)
        elif sizes[first] > rows and not isinstance(cutting, str):
            cuts, share = _cuts(sample.filter(code=first).sort("date"), -(-sizes[first] // rows), cutting)
            check(first, share * sizes[first], "Too many of them are within one horizon or window.")
            periods += [until - since for since, until in pairwise(cuts)]
            cuts = cuts[1:]
        bounds += [Bounds(first, end, *period) for period in pairwise([None, *cuts, None])]
        first = end
    margins = Margins(0, 0) if isinstance(cutting, str) else _with_run_up(cutting, periods)
    return bounds, Partitioning.of(bounds, margins)


def _with_run_up(margins: Margins, periods: Sequence[int]) -> Margins:
    """Where it costs little, a partition sees further back, and so can foresee which rows are used up."""
    affordable = min(periods, default=0) // _RUN_UP
    return margins._replace(before=max(margins.before, min(_RUN_UP * margins.before, affordable)))


def _cuts(sample: pl.DataFrame, parts: int, margins: Margins) -> tuple[list[int], float]:
    """The first date and those that cut a sequence evenly, and the largest share that a part holds."""
    if sample.is_empty():
        return [], 1
    dates, shares = (
        sample["date"].to_numpy(),
        np.append(0, sample["weight"].cum_sum() / sample["weight"].sum()),
    )
    cuts = [int(dates[0])]
    for date in dates[shares.searchsorted(np.arange(1, parts) / parts, "right") - 1].tolist():
        if date - cuts[-1] > sum(margins):  # Else a row would be copied to the margins of many.
            cuts.append(date)
    begins = dates.searchsorted([max(cut - margins.before, _EARLIEST) for cut in cuts])
    ends = dates.searchsorted([*(min(cut + margins.after, _LATEST) for cut in cuts[1:]), _LATEST])
    return cuts, float((shares[ends] - shares[begins]).max())


class Partition(NamedTuple):
    """One partition as a log of its own, whose sequence 0 is `bounds.first` of the whole.

    It is observed as the whole is, has the same codes of types, and keeps its rows' numbers.
    """

    log: EventLog
    bounds: Bounds


Work = Callable[[Partition], Answer]


@dataclass(frozen=True)
class PartitionedLog:
    """A log in partitions. `outline` is the log without its rows, and `sizes` has those of each sequence."""

    runner: Runner
    outline: EventLog
    sizes: Int64s
    bounds: Sequence[Bounds]
    shards: Sequence[Sequence[Kept]]
    debounce: Settings

    def task(self, number: int, work: Callable[[Partition], Done[Answer]]) -> Task[Answer]:
        bounds, outline = self.bounds[number], self.outline
        names = outline.sequences.names.gather(np.arange(bounds.first, bounds.end))
        own = replace(
            outline,
            types=Labels(outline.types.codes, outline.types.names),
            sequences=Labels(outline.sequences.codes, names),
        )
        return Task(partial(_on_part, work, own, bounds, self.debounce), self.shards[number])

    def each(self, works: Iterable[tuple[int, Work[Answer]]]) -> Iterator[Answer]:
        """The answer of each work on the partition of that number."""
        tasks = (self.task(number, partial(_answered, work)) for number, work in works)
        return (done.answer for done in self.runner.run(tasks))

    def map(self, work: Work[Answer]) -> Iterator[Answer]:
        return self.each([(number, work) for number in range(len(self.bounds))])

    def rows(self, choose: Work[Int32s]) -> EventLog:
        """The positions that `choose` gives in each partition, as one log in this process."""
        return joined(self.outline, list(self.map(partial(_chosen, choose))))


def _answered(work: Work[Answer], part: Partition) -> Done[Answer]:
    return Done(work(part))


def _chosen(choose: Work[Int32s], part: Partition) -> EventLog:
    return nameless(part.log.take(choose(part)), part.bounds.first)


def _on_part(
    work: Work[Done[Answer]], outline: EventLog, bounds: Bounds, debounce: Settings, *shards: PackedRows
) -> Done[Answer]:
    with held_back():
        log = shaped(assembled(outline, shards, bounds.first), None, debounce)
    return work(Partition(log, bounds))


def regroup(log: ChunkedLog, cutting: Cutting, outline: EventLog | None = None) -> PartitionedLog:
    """The rows in partitions. An `outline` with fewer sequences leaves the others out.

    The pieces of `log` are used up, which frees their space.
    """
    outline, sizes = log.outline if outline is None else outline, log.sizes
    runner, debounce, each_row = log.runner, log.reading.only("debounce"), log.row_bytes
    if outline is not log.outline:
        sizes = sizes[codes_in(log.outline.sequences, outline.sequences.names)]
    if debounce.given:
        cutting = "--debounce needs it whole."

    def check(sequence: int, rows: float, why: str) -> None:
        if rows * each_row > runner.room.most:
            raise LimitError(
                f'{rows:,.0f} rows of sequence "{outline.sequences.names[sequence]}" have to be worked on'
                f" together, which takes about {size_text(rows * each_row)}. {why} Or raise --memory."
            )

    rows = max(runner.room.task(int(sizes.sum()) * each_row) // each_row, 1)
    bounds, plan = partitioning(sizes, log.sample_in(outline.sequences), rows, cutting, check)
    shards: list[list[Kept]] = [[] for _ in bounds]
    whole, numbered = shared(runner, outline), bool(log.reading.settings.end)
    pieces = (log.pieces.pop(0) for _ in range(len(log.pieces)))
    tasks = (Task(partial(_deal, plan, first, numbered), [kept, whole]) for kept, first in pieces)
    with stage("regrouping the log", len(log.pieces)) as advance:
        for done in runner.run(tasks):
            for number, shard in done.kept:
                shards[number].append(shard)
            advance(1)
    notes.info(f"working on {sizes.sum():,} rows in {len(shards):,} partition{'s' * (len(shards) != 1)}")
    return PartitionedLog(runner, outline, sizes, bounds, shards, debounce)


def _deal(plan: Partitioning, first_row: int, spans: bool, piece: Chunk, outline: EventLog) -> Done[None]:
    shard = piece.in_terms_of(outline, first_row, spans)
    return Done(None, ((number, shard.at(chosen)) for number, chosen in plan.rows_by_partition(shard)))
