"""The second pass: shuffles the rows of the chunks into partitions, over which any work can be mapped."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import ascending
from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s, lean_kernel
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.interface import Answer
from chronoc.partitioned.packing import (
    Chunk,
    PackedRows,
    RowSelection,
    codes_in,
    unpack_columns,
    unpack_rows,
    without_names,
)
from chronoc.partitioned.resources import size_text
from chronoc.partitioned.runners import Handle, Runner, Task, TaskResult, broadcast
from chronoc.partitioned.worker_messages import captured_messages
from chronoc.progress import notes, stage
from chronoc.recognition.derived import with_rows
from chronoc.text import counted

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_WARM_UP = 32
"""A warm-up lasts at most this many horizons, and at most this fraction (1/32) of a partition."""


class Margins(NamedTuple):
    """How many ticks `before` and `after` its own period a partition must also hold."""

    before: int
    after: int


Cutting = Margins | str
"""The margins with which a sequence can be cut by time, or a sentence that says why it cannot be."""


class PartitionBounds(NamedTuple):
    """The sequences from `first` up to `end`. If a sequence is cut, its dates from `since` up to `until`."""

    first: int
    end: int
    since: int | None = None
    until: int | None = None

    @property
    def is_cut(self) -> bool:
        return self.since is not None or self.until is not None

    def owns(self, dates: Int64s) -> Flags:
        """Which dates are in the partition's own period, and not in its margins."""
        owned = np.ones(len(dates), np.bool_) if self.since is None else dates >= self.since
        return owned if self.until is None else owned & (dates < self.until)


class Partitioning(NamedTuple):
    """For each partition, its `first` sequence and its `earliest` and `latest` date, with margins."""

    first: Int64s
    earliest: Int64s
    latest: Int64s

    @classmethod
    def of(cls, bounds: Sequence[PartitionBounds], margins: Margins) -> "Partitioning":
        earliest = [
            _EARLIEST if b.since is None else max(b.since - margins.before, _EARLIEST) for b in bounds
        ]
        latest = [_LATEST if b.until is None else min(b.until - 1 + margins.after, _LATEST) for b in bounds]
        return cls(*(np.array(column, np.int64) for column in ([b.first for b in bounds], earliest, latest)))

    def rows_by_partition(self, packed: PackedRows) -> Iterator[tuple[int, RowSelection]]:
        """Each partition's number, with its rows in order. Sequence -1 is left out."""
        if not len(self.first):
            return
        base, offsets = packed.sequences
        codes = base + np.arange(int(np.max(offsets)) + 1)
        ends = self.first.searchsorted(codes, "right")
        begins = self.first.searchsorted(self.first[ends - 1]) * (codes >= 0)
        if len(codes) == 1 and ascending(np.asarray(packed.dates.offsets)):
            yield from self._slices(packed, range(begins[0], ends[0]))
            return
        rows = unpack_columns([packed.sequences], np.int32, -base), unpack_columns([packed.dates], np.int64)
        places = np.zeros(len(self.first) + 1, np.int64)
        _assign_partitions(*rows, begins, ends, self.earliest, self.latest, places[1:], np.zeros(0, np.int32))
        starts = np.cumsum(places)
        order = np.empty(starts[-1], np.int32)
        _assign_partitions(*rows, begins, ends, self.earliest, self.latest, starts.copy(), order)
        for number in np.flatnonzero(places[1:]).tolist():
            taken = order[starts[number] : starts[number + 1]]
            yield number, slice(taken[0], taken[-1] + 1) if taken[-1] - taken[0] < len(taken) else taken

    def _slices(self, packed: PackedRows, numbers: range) -> Iterator[tuple[int, slice]]:
        """The same for sorted rows of one sequence, where each partition takes a slice."""
        base, offsets = packed.dates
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
    """A counting sort of the rows by partition. A row in a margin goes to several.

    If `order` is empty, the rows are only counted in `places`. The partitions of sequence s are those from
    `begins[s]` up to `ends[s]`.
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
) -> tuple[list[PartitionBounds], Partitioning]:
    """Partitions of about `rows` rows each, in the order of sequences and dates.

    `sample` has the `code`, `date` and `weight` of some rows. For each long sequence, `check` gets its code,
    the rows of its largest partition, and the reason why that cannot be smaller.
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
        bounds += [PartitionBounds(first, end, *period) for period in pairwise([None, *cuts, None])]
        first = end
    margins = Margins(0, 0) if isinstance(cutting, str) else _with_warm_up(cutting, periods)
    return bounds, Partitioning.of(bounds, margins)


def _with_warm_up(margins: Margins, periods: Sequence[int]) -> Margins:
    """Widen the earlier margin if that is cheap, to predict better which rows earlier matches used."""
    affordable = min(periods, default=0) // _WARM_UP
    return margins._replace(before=max(margins.before, min(_WARM_UP * margins.before, affordable)))


def _cuts(sample: pl.DataFrame, partitions: int, margins: Margins) -> tuple[list[int], float]:
    """The first date and those that cut a sequence evenly, and the largest partition's share of rows."""
    if sample.is_empty():
        return [], 1
    dates, shares = (
        sample["date"].to_numpy(),
        np.append(0, sample["weight"].cum_sum() / sample["weight"].sum()),
    )
    cuts = [int(dates[0])]
    for date in dates[shares.searchsorted(np.arange(1, partitions) / partitions, "right") - 1].tolist():
        if date - cuts[-1] > sum(margins):  # Closer cuts would copy a row into many margins.
            cuts.append(date)
    begins = dates.searchsorted([max(cut - margins.before, _EARLIEST) for cut in cuts])
    ends = dates.searchsorted([*(min(cut + margins.after, _LATEST) for cut in cuts[1:]), _LATEST])
    return cuts, float((shares[ends] - shares[begins]).max())


class Partition(NamedTuple):
    """One partition as a log of its own, whose sequence 0 is `bounds.first` of the whole log.

    It has the whole log's observed period, type codes and row numbers.
    """

    log: EventLog
    bounds: PartitionBounds


Work = Callable[[Partition], Answer]


class DerivedRows(NamedTuple):
    """Derived rows of one kind: their `outline`, and for each partition the handles on its `PackedRows`."""

    outline: EventLog
    pieces: Sequence[list[Handle]]


@dataclass(frozen=True)
class PartitionedLog:
    """`outline` is the log without its rows, and `sizes` has the number of rows of each sequence.

    `packed_rows` has, for each partition, a handle on the `PackedRows` that it got from each chunk.
    `derived` has the rows that were derived since, whose types and attributes `outline` includes.
    `outline_as_read` is the outline from before that.
    """

    runner: Runner
    outline: EventLog
    sizes: Int64s
    bounds: Sequence[PartitionBounds]
    packed_rows: Sequence[Sequence[Handle]]
    debounce: Settings
    plan: Partitioning
    outline_as_read: EventLog
    derived: Sequence[DerivedRows] = ()

    def task(self, number: int, work: Callable[[Partition], TaskResult[Answer]]) -> Task[Answer]:
        bounds, outline = self.bounds[number], self.outline_as_read
        names = outline.sequences.names.gather(np.arange(bounds.first, bounds.end))
        own = replace(
            outline,
            types=Categorical(outline.types.codes, outline.types.names),
            sequences=Categorical(outline.sequences.codes, names),
            topology=None,
        )
        derived = [(rows.outline, len(rows.pieces[number])) for rows in self.derived]
        pieces = [handle for rows in self.derived for handle in rows.pieces[number]]
        inputs = [*pieces, *self.packed_rows[number]]
        return Task(partial(_on_partition, work, own, bounds, self.debounce, derived), inputs)

    def each(self, works: Iterable[tuple[int, Work[Answer]]]) -> Iterator[Answer]:
        """Run each function on the partition with that number, and give the answers in order."""
        tasks = (self.task(number, partial(_answered, work)) for number, work in works)
        return (result.answer for result in self.runner.run(tasks))

    def map(self, work: Work[Answer]) -> Iterator[Answer]:
        return self.each([(number, work) for number in range(len(self.bounds))])

    def rows(self, choose: Work[Int32s]) -> EventLog:
        """The rows at the positions that `choose` gives in each partition, as one log in memory."""
        return concatenated(self.outline, [self.outline, *self.map(partial(_chosen_rows, choose))])


def _answered(work: Work[Answer], partition: Partition) -> TaskResult[Answer]:
    return TaskResult(work(partition))


def _chosen_rows(choose: Work[Int32s], partition: Partition) -> EventLog:
    return without_names(partition.log.take(choose(partition)), partition.bounds.first)


def _on_partition(
    work: Work[TaskResult[Answer]],
    outline: EventLog,
    bounds: PartitionBounds,
    debounce: Settings,
    derived: Sequence[tuple[EventLog, int]],
    *packed_rows: PackedRows,
) -> TaskResult[Answer]:
    """`derived` has the outline of each kind of derived row, and how many of the first pieces are its."""
    pieces, added = iter(packed_rows), []
    for own, number in derived:
        rows = unpack_rows(own, list(islice(pieces, number)), bounds.first)
        added.append(rows.take(np.argsort(rows.row_numbers(), kind="stable").astype(np.int32)))
    with captured_messages():
        log = shaped(unpack_rows(outline, list(pieces), bounds.first), None, debounce)
    return work(Partition(with_rows(log, added), bounds))


def shuffle(log: ChunkedLog, cutting: Cutting, outline: EventLog) -> PartitionedLog:
    """The rows of the sequences in `outline`, in partitions.

    This empties `log.chunks`, so that their space is freed.
    """
    sizes = log.sizes
    runner, debounce, each_row = log.runner, log.reader.only("debounce"), log.row_bytes
    if outline is not log.outline:
        sizes = sizes[codes_in(log.outline.sequences, outline.sequences.names)]
    if debounce.given:
        cutting = "--debounce needs it whole."

    def check(sequence: int, rows: float, why: str) -> None:
        if rows * each_row > runner.budget.limit:
            raise LimitError(
                f'{rows:,.0f} rows of sequence "{outline.sequences.names[sequence]}" have to be worked on'
                f" together, which takes about {size_text(rows * each_row)}. {why} Or raise --memory."
            )

    rows = max(runner.budget.task_size(int(sizes.sum()) * each_row) // each_row, 1)
    bounds, plan = partitioning(sizes, log.sample_in(outline.sequences), rows, cutting, check)
    packed_rows: list[list[Handle]] = [[] for _ in bounds]
    whole, spans = broadcast(runner, outline), bool(log.reader.settings.end)
    chunks = (log.chunks.pop(0) for _ in range(len(log.chunks)))
    tasks = (Task(partial(_split_chunk, plan, first, spans), [handle, whole]) for handle, first in chunks)
    with stage("regrouping the log", len(log.chunks)) as advance:
        for result in runner.run(tasks):
            for number, handle in result.stored:
                packed_rows[number].append(handle)
            advance(1)
    notes.info(f"working on {sizes.sum():,} rows in {counted(len(bounds), 'partition')}")
    return PartitionedLog(runner, outline, sizes, bounds, packed_rows, debounce, plan, outline)


def _split_chunk(
    plan: Partitioning, first_row: int, spans: bool, chunk: Chunk, outline: EventLog
) -> TaskResult[None]:
    packed = chunk.recoded_for(outline, first_row, spans)
    return TaskResult(
        None, ((number, packed.at(selection)) for number, selection in plan.rows_by_partition(packed))
    )
