"""One interface to a log, whether it is held in memory or worked on in partitions.

`open_engine` chooses the implementation. Imports inside functions keep the partitioned code, OR-Tools
and Dask out of the runs that do not need them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log, options_with
from chronoc.logs.settings import Settings
from chronoc.logs.sources import paths_of
from chronoc.model import Chronicle, LogOptions, Spec
from chronoc.partitioned.resources import MemoryBudget, bytes_in, is_in_a_store, names_of
from chronoc.partitioned.worker_messages import held_back
from chronoc.progress import notes
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, outcomes_of
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes
    from chronoc.partitioned.chunked_log import ChunkedLog
    from chronoc.partitioned.runners import Runner
    from chronoc.solving.solver import Budget
    from chronoc.solving.tightening.tightened import Tightened, TighteningReport

Memory = int | str | None
"""Bytes, or text such as `2GB` or `512MiB`."""
Scheduler = Any
"""The address of a Dask scheduler, a Dask client, or a Dask cluster."""

Answer = TypeVar("Answer")

_MOST_MEMORY_PER_BYTE = 2_000
"""Reading a file is unlikely to take more memory for each of its bytes, however well it is compressed."""


class Resources(NamedTuple):
    """The memory and the cluster that a command may use."""

    memory: Memory = None
    scheduler: Scheduler = None




class Sample(NamedTuple):
    """A `log` in memory that stands for one of `rows_in_all` rows. If it `is_whole`, it is that log."""

    log: EventLog
    rows_in_all: int
    is_whole: bool


class Tightener(Protocol):
    def tightened(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget"
    ) -> "Tightened":
        """The narrowest bounds that keep a match in each sequence, or for each row of the event `per`."""

    def report(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget"
    ) -> "TighteningReport":
        """Those bounds, with the number of matches before and after."""


class Engine(Protocol):
    """What the commands ask of a log.

    A log is partitioned once, with the margins that the first call needs. So pass that call every
    chronicle that later calls will use.
    """

    @property
    def outline(self) -> EventLog:
        """The log's types, sequences, clock and period. It has the rows only if they are in memory."""

    def restricted_to(self, outline: EventLog) -> "Engine":
        """The engine for some of the sequences, given as this engine's outline without the others."""

    def recognize(self, query: RecognitionQuery) -> dict[str, Recognition]:
        """The outcome of each chronicle, by name."""

    def map(
        self, question: Callable[[Recognizer], Answer], chronicles: Sequence[Chronicle], closed: bool
    ) -> Iterator[Answer]:
        """The answer of each partition, for the caller to add up. A log in memory is one partition.

        In a partition, `each`, `count_all` and `undecided_rows` cover only the rows that it owns, so no row
        is answered twice. Identify sequences by name and rows by number, since codes and positions are
        local. `question` and its answer must be picklable.
        """

    def label_rows(
        self, chronicles: Sequence[Chronicle], columns: Sequence[str], types: Sequence[str]
    ) -> EventLog:
        """A log in memory with at least the rows from which these `columns` or `types` label sequences."""

    def tightener(
        self, chronicles: Sequence[Chronicle], closed: bool, per_row: bool, warn: bool = True
    ) -> Tightener:
        """`per_row` says whether any of the chronicles will be tightened for each row of an event."""

    def episodes(self, query: "EpisodeQuery", by_sequence: bool, tighten: bool) -> "FrequentEpisodes":
        """The frequent episodes. `tighten` says whether `tightener` will be called for them."""

    def sample(self) -> Sample:
        """As much of the log as a miner can search at once."""


@dataclass(frozen=True)
class MemoryEngine:
    """The `Engine` of a log that is held in this process."""

    outline: EventLog

    def restricted_to(self, outline: EventLog) -> "MemoryEngine":
        return MemoryEngine(outline)

    def recognize(self, query: RecognitionQuery) -> dict[str, Recognition]:
        recognizer = _prepared(query.visible_rows(self.outline), query.chronicles, query.closed, query.warn)
        return outcomes_of(query.chronicles, recognizer, query.select, query.per)

    def map(
        self, question: Callable[[Recognizer], Answer], chronicles: Sequence[Chronicle], closed: bool
    ) -> Iterator[Answer]:
        yield question(_prepared(self.outline, chronicles, closed, warn=False))

    def label_rows(
        self, chronicles: Sequence[Chronicle], columns: Sequence[str], types: Sequence[str]
    ) -> EventLog:
        return self.outline

    def tightener(
        self, chronicles: Sequence[Chronicle], closed: bool, per_row: bool, warn: bool = True
    ) -> Tightener:
        return _MemoryTightener(_prepared(self.outline, chronicles, closed, warn))

    def episodes(self, query: "EpisodeQuery", by_sequence: bool, tighten: bool) -> "FrequentEpisodes":
        return query.run(self.outline, by_sequence)

    def sample(self) -> Sample:
        return Sample(self.outline, len(self.outline), is_whole=True)


def _prepared(log: EventLog, chronicles: Sequence[Chronicle], closed: bool, warn: bool) -> Recognizer:
    recognizer = Recognizer(log, closed)
    recognizer.prepare(chronicles)
    if warn:
        warn_of_mismatches(chronicles, recognizer.domains)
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
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget"
    ) -> "TighteningReport":
        from chronoc.solving.tightening.tightened import report_of

        return report_of(self.recognizer, chronicle, self.tightened(chronicle, per, quorum, budget))


@contextmanager
def open_engine(
    source: LogSource,
    spec: Spec | None,
    options: LogOptions,
    resources: Resources,
    attributes: Collection[str],
    types: Collection[str] | None = None,
) -> Iterator[Engine]:
    """Read the log into memory if it fits and no cluster is named, and otherwise in chunks.

    Only these `attributes` are read. Chunks also keep only the rows of `types`, if those are given.
    """
    with opened(source, spec, options, resources, attributes, types) as log:
        if isinstance(log, EventLog):
            yield MemoryEngine(log)
        else:
            from chronoc.partitioned.partitioned_engine import PartitionedEngine

            yield PartitionedEngine(log, log.outline)


@contextmanager
def opened(
    source: LogSource,
    spec: Spec | None,
    options: LogOptions,
    means: Resources,
    attributes: Collection[str],
    types: Collection[str] | None = None,
) -> Iterator["EventLog | ChunkedLog"]:
    """The log in this process if it fits there and no cluster is named. Else in pieces, with only `types`."""
    memory, names = None if means.memory is None else bytes_in(means.memory), names_of(source)
    with ExitStack() as stack:
        runner = None
        if means.scheduler is not None:
            from chronoc.partitioned.dask_runner import on_cluster

            runner = stack.enter_context(on_cluster(means.scheduler, memory))
            if names is None:
                notes.warning(
                    "only files go to the cluster. This log is here already, and is worked on here."
                )
        elif names is not None:
            runner = _unless_it_fits(
                names, options_with(spec, options), attributes, MemoryBudget.here(memory)
            )
        if runner is None or names is None:
            yield as_log(source, spec, attributes=attributes, **options)
            return
        from chronoc.partitioned.chunked_log import scatter
        from chronoc.partitioned.chunks import ChunkReader

        yield scatter(runner, names, ChunkReader(Settings.of(options_with(spec, options), attributes), types))


def outline_of(log: "EventLog | ChunkedLog") -> EventLog:
    """The log's names, clock and period. Its rows are there only if it was read at once."""
    return log if isinstance(log, EventLog) else log.outline


def _unless_it_fits(
    names: Sequence[str], options: LogOptions, attributes: Collection[str], room: MemoryBudget
) -> "Runner | None":
    """A runner on this machine, unless the files can be read at once. Small ones are not even opened."""
    is_local = not any(map(is_in_a_store, names))
    with held_back():
        if is_local and room.holds(_MOST_MEMORY_PER_BYTE * _bytes_of(names)):
            return None
        from chronoc.partitioned.files import files_on
        from chronoc.partitioned.runners import LocalRunner

        runner = LocalRunner(room)
        if not is_local:
            return runner
        work = sum(file.work for file in files_on(runner, names, Settings.of(options, attributes)))
    return None if room.holds(work) else runner


def _bytes_of(names: Sequence[str]) -> int:
    return sum(path.stat().st_size for name in names for path in paths_of(name))
