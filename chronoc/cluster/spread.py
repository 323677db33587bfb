"""The second pass: a log's rows regrouped into partitions, over which any work can be mapped."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from chronoc.cluster.hearing import held_back
from chronoc.cluster.joining import joined, nameless
from chronoc.cluster.partitions import Bounds, Cutting, Partitioning, partitioning
from chronoc.cluster.room import size_text
from chronoc.cluster.runners import Answer, Done, Kept, Runner, Task, shared
from chronoc.cluster.scattered import Scattered
from chronoc.cluster.shards import Piece, Shard, assembled, codes_in
from chronoc.errors import LimitError
from chronoc.jit import Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.settings import Settings
from chronoc.logs.shaping import shaped
from chronoc.progress import notes, stage


class Part(NamedTuple):
    """One partition as a log of its own, whose sequence 0 is `bounds.first` of the whole.

    It is observed as the whole is, has the same codes of types, and keeps its rows' numbers.
    """

    log: EventLog
    bounds: Bounds


Work = Callable[[Part], Answer]


@dataclass(frozen=True)
class Spread:
    """A log in partitions. `outline` is the log without its rows, and `sizes` has those of each sequence."""

    runner: Runner
    outline: EventLog
    sizes: Int64s
    bounds: Sequence[Bounds]
    shards: Sequence[Sequence[Kept]]
    debounce: Settings

    def task(self, number: int, work: Callable[[Part], Done[Answer]]) -> Task[Answer]:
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


def _answered(work: Work[Answer], part: Part) -> Done[Answer]:
    return Done(work(part))


def _chosen(choose: Work[Int32s], part: Part) -> EventLog:
    return nameless(part.log.take(choose(part)), part.bounds.first)


def _on_part(
    work: Work[Done[Answer]], outline: EventLog, bounds: Bounds, debounce: Settings, *shards: Shard
) -> Done[Answer]:
    with held_back():
        log = shaped(assembled(outline, shards, bounds.first), None, debounce)
    return work(Part(log, bounds))


def regroup(log: Scattered, cutting: Cutting, outline: EventLog | None = None) -> Spread:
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
    return Spread(runner, outline, sizes, bounds, shards, debounce)


def _deal(plan: Partitioning, first_row: int, spans: bool, piece: Piece, outline: EventLog) -> Done[None]:
    shard = piece.in_terms_of(outline, first_row, spans)
    return Done(None, ((number, shard.at(chosen)) for number, chosen in plan.rows_by_partition(shard)))
