"""Opening a log as an `Engine`, and the engine of a log that fits in memory.

Imports inside functions keep the partitioned code, OR-Tools and Dask out of the runs that do not need them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import (
    LogSource,
    as_log,
    inference_for,
    options_with,
    paths_of,
    read_topology,
    with_topology,
)
from chronoc.logs.settings import Inference, Settings
from chronoc.model import Chronicle, LogOptions, Spec
from chronoc.partitioned.interface import Answer, Engine, Sample, Tightener
from chronoc.partitioned.resources import MemoryBudget, file_names_in, is_in_object_store, parse_size
from chronoc.partitioned.worker_messages import captured_messages
from chronoc.progress import notes
from chronoc.recognition.composed import composed_outcomes
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, outcomes_of
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from chronoc.conformance.query import ConformanceQuery
    from chronoc.conformance.rule import Conformance
    from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes
    from chronoc.partitioned.runners import Runner
    from chronoc.solving.solver import Budget
    from chronoc.solving.tightening.tightened import Tightened, TighteningReport


_MOST_MEMORY_PER_BYTE = 2_000
"""Reading a file is unlikely to take more memory for each of its bytes, however well it is compressed."""


class Resources(NamedTuple):
    """What a command may use.

    `memory` is in bytes, or is text such as "2GB". `scheduler` is a Dask address, client or cluster.
    """

    memory: int | str | None = None
    scheduler: Any = None


@dataclass(frozen=True)
class MemoryEngine:
    """The `Engine` of a log that is held in this process."""

    outline: EventLog
    whole: EventLog | None = None
    """The log of all sequences, if `outline` has only some. Their neighbours' rows come from it."""
    has_all_attributes: bool = False

    def restricted_to(self, outline: EventLog) -> "MemoryEngine":
        return self if outline is self.outline else MemoryEngine(outline, self.outline)

    def recognize(self, query: RecognitionQuery) -> dict[str, Recognition]:
        if self.whole is None and any(chronicle.is_derived for chronicle in query.chronicles):
            return composed_outcomes(query, query.visible_rows(self.outline))
        return outcomes_of(query.chronicles, self.prepared(query), query.select, query.per)

    def conform(self, query: "ConformanceQuery") -> "dict[str, Conformance]":
        return query.run(self.prepared(query.recognition))

    def map(
        self, question: Callable[[Recognizer], Answer], chronicles: Sequence[Chronicle], closed: bool
    ) -> Iterator[Answer]:
        yield question(self.prepared(RecognitionQuery(chronicles, closed=closed, warn=False)))

    def label_rows(
        self, chronicles: Sequence[Chronicle], columns: Sequence[str], types: Sequence[str]
    ) -> EventLog:
        return self.outline

    def tightener(
        self, chronicles: Sequence[Chronicle], closed: bool, per_row: bool, warn: bool = True
    ) -> Tightener:
        return _MemoryTightener(self.prepared(RecognitionQuery(chronicles, closed=closed, warn=warn)))

    def episodes(self, query: "EpisodeQuery", by_sequence: bool, tighten: bool) -> "FrequentEpisodes":
        return query.run(self.outline, by_sequence)

    def sample(self) -> Sample:
        return Sample(self.outline, len(self.outline), is_whole=True)

    def prepared(self, query: RecognitionQuery) -> Recognizer:
        """A recogniser whose log has the derived rows that the query needs."""
        log = self.outline
        if self.whole is not None and any(chronicle.needs_topology for chronicle in query.chronicles):
            derived = MemoryEngine(self.whole).prepared(replace(query, warn=False, hidden_from=None)).log
            log = derived.of_sequences(log.sequences.names)
        recognizer = Recognizer(query.visible_rows(log), query.closed)
        recognizer.prepare(query.chronicles, query.shown, query.visible_rows)
        if query.warn:
            warn_of_mismatches(query.chronicles, recognizer.domains)
        return recognizer


@dataclass(frozen=True)
class _MemoryTightener:
    recognizer: Recognizer

    def tightened(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget"
    ) -> "Tightened":
        from chronoc.solving.tightening.tightened import tightened

        return tightened(self.recognizer, chronicle, per, quorum, budget)

    def report(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget", rounded: bool
    ) -> "TighteningReport":
        from chronoc.solving.tightening.tightened import finder_for, report_of, tightened_for_report

        finder = finder_for(self.recognizer, chronicle, per)
        result = tightened_for_report(finder, chronicle, per, quorum, budget, rounded)
        return report_of(self.recognizer, chronicle, result)


@contextmanager
def open_engine(
    source: LogSource,
    spec: Spec | None,
    options: LogOptions,
    resources: Resources,
    attributes: Collection[str] | None,
    types: Collection[str] | None = None,
    all_if_they_fit: bool = False,
    inference: Inference | None = None,
) -> Iterator[Engine]:
    """Read the log into memory if it fits and no cluster is named, and otherwise in chunks.

    Only these `attributes` are read, or all if None. Chunks also keep only the rows of `types`, if given.
    With `all_if_they_fit`, every attribute is read if the log then still fits in memory.
    """
    memory = None if resources.memory is None else parse_size(resources.memory)
    names, all_options = file_names_in(source), options_with(spec, options)
    with ExitStack() as stack:
        runner = None
        if resources.scheduler is not None:
            from chronoc.partitioned.dask_runner import on_cluster

            runner = stack.enter_context(on_cluster(resources.scheduler, memory))
            if names is None:
                notes.warning("only files are sent to the cluster, so this log is processed locally.")
        elif names is not None:
            budget = MemoryBudget.here(memory)
            runner = _runner_if_too_large(names, all_options, attributes, budget)
            if all_if_they_fit and runner is None:
                all_if_they_fit = _runner_if_too_large(names, all_options, None, budget) is None
        if runner is None or names is None:
            log = as_log(
                source,
                spec,
                attributes=None if all_if_they_fit else attributes,
                inference=inference,
                **options,
            )
            yield MemoryEngine(log, has_all_attributes=all_if_they_fit)
            return
        from chronoc.partitioned.chunked_log import read_chunks
        from chronoc.partitioned.chunks import ChunkReader
        from chronoc.partitioned.partitioned_engine import PartitionedEngine

        topology = read_topology(all_options["topology"]) if "topology" in all_options else None
        settings = Settings.of(all_options, attributes, inference or inference_for(spec))
        if spec is not None and any(chronicle.has_except for chronicle in spec.chronicles.values()):
            types = None  # `except` takes types that the spec does not name.
        if spec is not None and any(chronicle.has_except for chronicle in spec.chronicles.values()):
            types = None  # `except` takes types that the spec does not name
        chunks = read_chunks(runner, names, ChunkReader(settings, types))
        if topology is not None:
            chunks = replace(chunks, outline=with_topology(chunks.outline, topology))
        yield PartitionedEngine(chunks, chunks.outline)


def _runner_if_too_large(
    names: Sequence[str], options: LogOptions, attributes: Collection[str] | None, budget: MemoryBudget
) -> "Runner | None":
    """A runner on this machine, or `None` if the files fit in memory. Small files are judged by size."""
    is_local = not any(map(is_in_object_store, names))
    with captured_messages():
        if is_local and budget.fits(_MOST_MEMORY_PER_BYTE * _total_size(names)):
            return None
        from chronoc.partitioned.files import list_files
        from chronoc.partitioned.runners import LocalRunner

        runner = LocalRunner(budget)
        if not is_local:
            return runner
        settings = Settings.of(options, attributes, Inference.HEADERS)
        needed = sum(file.memory for file in list_files(runner, names, settings))
    return None if budget.fits(needed) else runner


def _total_size(names: Sequence[str]) -> int:
    return sum(path.stat().st_size for name in names for path in paths_of(name))
