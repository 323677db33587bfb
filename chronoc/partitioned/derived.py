"""Derived rows over partitions: each level is made from all of them, then sent to those that need it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import LimitError
from chronoc.jit import Int32s
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.model import Chronicle
from chronoc.partitioned.interface import Answer
from chronoc.partitioned.packing import PackedColumn, PackedRows, codes_in, without_names
from chronoc.partitioned.recognition import PartitionedRecognition
from chronoc.partitioned.resources import size_text
from chronoc.partitioned.runners import Handle, Task, TaskResult
from chronoc.partitioned.shuffle import (
    DerivedRows,
    Partition,
    PartitionBounds,
    PartitionedLog,
    Partitioning,
    Work,
)
from chronoc.recognition.derived import (
    id_columns,
    levels,
    neighbour_rows,
    part_rows,
    positions_of,
    required_topology,
    used_attributes,
    with_rows,
)
from chronoc.recognition.query import RecognitionQuery

_BYTES_PER_ROW = 100
"""About what a derived row takes while its partition is worked on."""


def with_derived_rows(log: PartitionedLog, query: RecognitionQuery) -> PartitionedLog:
    """The log with the rows of the parts and the neighbours that the query's chronicles take."""
    used = used_attributes(query.chronicles, query.shown)
    for parts, copied in levels(query.chronicles, log.outline.types.code_of):
        kinds = [_copies(log, copied, query, used)] if copied else _matches(log, parts, query, used)
        derived = [_distributed(log, batches) for batches in kinds]
        outline = with_rows(log.outline, [rows.outline for rows in derived])
        log = replace(log, outline=outline, derived=[*log.derived, *derived])
    return log


@dataclass(frozen=True, kw_only=True)
class _SomeSequences(PartitionedLog):
    """Some sequences of the `whole` log, which has them in the partitions of these `numbers`."""

    whole: PartitionedLog
    numbers: Sequence[int]

    def task(self, number: int, work: Callable[[Partition], TaskResult[Answer]]) -> Task[Answer]:
        bounds = self.bounds[number]
        names = self.outline.sequences.names[bounds.first : bounds.end].to_list()
        return self.whole.task(self.numbers[number], partial(_on_sequences, work, names, bounds))


def _on_sequences(
    work: Work[TaskResult[Answer]], names: Sequence[str], bounds: PartitionBounds, partition: Partition
) -> TaskResult[Answer]:
    return work(Partition(partition.log.of_sequences(names), bounds))


def of_sequences(log: PartitionedLog, names: pl.Series) -> PartitionedLog:
    """The log with only these sequences, which keep the derived rows that they have."""
    codes = np.sort(codes_in(log.outline.sequences, names))
    renumbered = (
        one._replace(first=int(codes.searchsorted(one.first)), end=int(codes.searchsorted(one.end)))
        for one in log.bounds
    )
    bounds = {number: one for number, one in enumerate(renumbered) if one.first < one.end}
    own: dict[str, Any] = {
        "outline": log.outline.of_sequences(names),
        "sizes": log.sizes[codes],
        "bounds": [*bounds.values()],
    }
    return _SomeSequences(**vars(log) | own, whole=log, numbers=list(bounds))


def _matches(
    log: PartitionedLog, parts: Sequence[Chronicle], query: RecognitionQuery, used: Sequence[str]
) -> list[Iterator[EventLog]]:
    """For each part, batches of its rows. The first is empty."""
    own = RecognitionQuery(parts, closed=query.closed, listed="every", hidden_from=query.hidden_from)
    ids = id_columns(log.outline)
    return [
        (part_rows(matches, query.shown, used, ids) for matches in chain([outcome.none], outcome.batches()))
        for outcome in PartitionedRecognition(log, own).outcomes().values()
    ]


def _copies(
    log: PartitionedLog, types: Sequence[str], query: RecognitionQuery, used: Sequence[str]
) -> Iterator[EventLog]:
    """Batches of the copies of these types, each of a size that fits in memory. The first is empty."""
    outline = log.outline
    links = required_topology(outline.topology, query.chronicles).adjacency(outline.sequences.names)
    yield neighbour_rows(outline, types, links, used)
    most = max(log.runner.budget.limit // (4 * _BYTES_PER_ROW), 1)
    for owned in log.map(partial(_owned_rows, types)):
        rows = query.visible_rows(concatenated(outline, [owned]))
        copies = np.cumsum(links.degrees.take(rows.sequences.codes))
        cuts = np.flatnonzero(np.diff(copies // min(most, 1_000_000))) + 1
        for positions in np.split(np.arange(len(rows), dtype=np.int32), cuts):
            yield neighbour_rows(rows.take(positions), types, links, used)


def _owned_rows(types: Sequence[str], partition: Partition) -> EventLog:
    log, bounds = partition
    positions: Int32s = positions_of(log, types)
    return without_names(log.take(positions[bounds.owns(log.dates[positions])]), bounds.first)


def _distributed(log: PartitionedLog, batches: Iterable[EventLog]) -> DerivedRows:
    """Store each row with the partitions of its sequence and date. The first batch gives the outline."""
    batches = iter(batches)
    outline = next(batches)
    outline = replace(outline, sequences=Categorical(outline.sequences.codes, pl.Series(dtype=pl.String)))
    pieces: list[list[Handle]] = [[] for _ in log.bounds]
    sizes = np.zeros(len(pieces), np.int64)
    for rows in filter(len, batches):
        [result] = log.runner.run([Task(partial(_split, log.plan, _packed(rows, outline)))])
        for number, handle in result.stored:
            pieces[number].append(handle)
        for number, size in result.answer:
            sizes[number] += size
        if (needed := int(sizes.max()) * _BYTES_PER_ROW) > log.runner.budget.limit:
            raise LimitError(
                f"one partition needs over {sizes.max():,} rows of parts or neighbours, which take about"
                f" {size_text(needed)}. Raise --memory, or leave the largest hubs out of the topology."
            )
    return DerivedRows(outline, pieces)


def _packed(rows: EventLog, outline: EventLog) -> PackedRows:
    columns = rows.dates, rows.types.codes, rows.sequences.codes, rows.row_numbers()
    dates, types, sequences, numbers = (PackedColumn.of(c, int(c.min()), int(c.max())) for c in columns)
    cells = [rows.attribute(column.name).cast(column.dtype) for column in outline.attributes]
    return PackedRows(dates, types, sequences, numbers, pl.DataFrame(cells))


def _split(plan: Partitioning, packed: PackedRows) -> TaskResult[list[tuple[int, int]]]:
    """Store each partition's rows, and answer with their numbers."""
    pieces = [(number, packed.at(selection)) for number, selection in plan.rows_by_partition(packed)]
    return TaskResult([(number, len(piece)) for number, piece in pieces], pieces)
