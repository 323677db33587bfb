"""The `Engine` of a log that is too large for memory, or is worked on by a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.derived import of_sequences, with_derived_rows
from chronoc.partitioned.interface import Answer, Sample, Tightener
from chronoc.partitioned.recognition import PartitionedRecognition, PartitionRecognizer, cutting_for
from chronoc.partitioned.sampling import sample_of
from chronoc.partitioned.shuffle import Cutting, Margins, Partition, PartitionedLog, shuffle
from chronoc.recognition.domains import Domains
from chronoc.recognition.mismatches import telling_rows, warn_of_mismatches
from chronoc.recognition.outcomes import Recognition
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from chronoc.conformance.query import ConformanceQuery
    from chronoc.conformance.rule import Conformance
    from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes


class PartitionedEngine:
    """Shuffles the chunks into partitions at the first call that needs them, and reuses those after."""

    has_all_attributes = False

    def __init__(self, chunks: ChunkedLog, outline: EventLog) -> None:
        self.outline, self._chunks = outline, chunks
        self._shuffled: tuple[PartitionedLog, Cutting] | None = None
        self._unrestricted: PartitionedEngine | None = None

    def restricted_to(self, outline: EventLog) -> "PartitionedEngine":
        return PartitionedEngine(self._chunks, outline)

    def recognize(self, query: RecognitionQuery) -> dict[str, Recognition]:
        recognition = PartitionedRecognition(self._with_derived_rows(query), query)
        if query.warn:
            recognition.warn_of_mismatches()
        return recognition.outcomes()

    def conform(self, query: "ConformanceQuery") -> "dict[str, Conformance]":
        from chronoc.partitioned.conformance import conform_partition, joined_conformance

        ask = partial(_ask, partial(conform_partition, query), query.chronicles, query.closed)
        answers = self._with_derived_rows(query.recognition).map(ask)
        return joined_conformance(query, self.outline, answers)

    def map(
        self, question: Callable[[Recognizer], Answer], chronicles: Sequence[Chronicle], closed: bool
    ) -> Iterator[Answer]:
        log = self._with_derived_rows(RecognitionQuery(chronicles, closed=closed))
        return log.map(partial(_ask, question, chronicles, closed))

    def label_rows(
        self, chronicles: Sequence[Chronicle], columns: Sequence[str], types: Sequence[str]
    ) -> EventLog:
        return self._partitions_for(chronicles).rows(partial(_label_rows, columns, types))

    def tightener(
        self, chronicles: Sequence[Chronicle], closed: bool, per_row: bool, warn: bool = True
    ) -> Tightener:
        from chronoc.partitioned.tightening import PartitionedTightener

        if per_row:
            log = self._partitions_for(chronicles)
        else:
            log = self._partitions("Tightening chooses one match in all of it, unless --per names an event.")
        log = with_derived_rows(log, RecognitionQuery(chronicles, closed=closed))
        if warn:
            warn_of_mismatches(chronicles, Domains(log.rows(partial(_rows_for_warnings, chronicles))))
        return PartitionedTightener(log, closed)

    def episodes(self, query: "EpisodeQuery", by_sequence: bool, tighten: bool) -> "FrequentEpisodes":
        from chronoc.partitioned.episodes import PartitionedEvents

        width = ceil(query.width(self.outline))
        cutting: Cutting = Margins(width if tighten else 0, width)
        if query.in_all or query.frequency in ("nonoverlapping", "sequences"):
            cutting = "It is cut by time only under --frequency windows, minimal or head, without --in-all."
        elif tighten and len(self.outline.sequences) > 1:
            cutting = "--tighten chooses one match in all of it."
        return query.run(self.outline, by_sequence, PartitionedEvents(self._partitions(cutting), query))

    def sample(self) -> Sample:
        return sample_of(self._chunks)

    def _with_derived_rows(self, query: RecognitionQuery) -> PartitionedLog:
        whole = self._chunks.outline
        if self.outline is whole or not any(chronicle.needs_topology for chronicle in query.chronicles):
            return with_derived_rows(self._partitions_for(query.chronicles), query)
        # The rows of neighbours come from the sequences that were not chosen too.
        self._unrestricted = self._unrestricted or PartitionedEngine(self._chunks, whole)
        return of_sequences(self._unrestricted._with_derived_rows(query), self.outline.sequences.names)

    def _partitions_for(self, chronicles: Sequence[Chronicle]) -> PartitionedLog:
        return self._partitions(cutting_for(chronicles, self.outline.clock))

    def _partitions(self, cutting: Cutting) -> PartitionedLog:
        if self._shuffled is None:
            self._shuffled = shuffle(self._chunks, cutting, self.outline), cutting
        log, first_cutting = self._shuffled
        if any(bounds.is_cut for bounds in log.bounds) and not _covers(first_cutting, cutting):
            raise RuntimeError(f"the log was cut with {first_cutting}, and this call needs {cutting}")
        return log


def _covers(given: Cutting, needed: Cutting) -> bool:
    if isinstance(given, str) or isinstance(needed, str):
        return False
    return given.before >= needed.before and given.after >= needed.after


def _ask(
    question: Callable[[Recognizer], Answer],
    chronicles: Sequence[Chronicle],
    closed: bool,
    partition: Partition,
) -> Answer:
    recognizer = PartitionRecognizer(partition, closed)
    recognizer.prepare(chronicles)
    return question(recognizer)


def _rows_for_warnings(chronicles: Sequence[Chronicle], partition: Partition) -> Int32s:
    return telling_rows(chronicles, Domains(partition.log))


def _label_rows(columns: Sequence[str], types: Sequence[str], partition: Partition) -> Int32s:
    """In each sequence, a row for each value of the label column, or each type's first and last rows."""
    log = partition.log
    rows = pl.DataFrame({"sequence": log.sequences.codes, "date": log.dates, "label": log.types.codes})
    rows = rows.with_row_index("position").filter(partition.bounds.owns(log.dates))
    if columns and log.has_attribute(columns[0]):
        rows = rows.with_columns(label=log.attribute(columns[0]).gather(rows["position"]))
        kept = rows.unique(["sequence", "label"], keep="first")["position"]
    else:
        by_type = rows.head(len(rows) if types else 0).sort("date").group_by("sequence", "label")
        kept = pl.concat([by_type.first(), by_type.last()])["position"].unique()
    return kept.sort().to_numpy().astype(np.int32)
