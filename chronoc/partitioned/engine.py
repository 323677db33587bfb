"""Whether a log is read at once or in pieces, and where."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log, options_with
from chronoc.logs.settings import Settings
from chronoc.logs.sources import paths_of
from chronoc.model import LogOptions, Spec
from chronoc.partitioned.resources import MemoryBudget, bytes_in, is_in_a_store, names_of
from chronoc.partitioned.worker_messages import held_back
from chronoc.progress import notes

if TYPE_CHECKING:
    from chronoc.partitioned.chunked_log import ChunkedLog
    from chronoc.partitioned.runners import Runner

Memory = int | str | None
"""Bytes, or text such as `2GB` or `512MiB`."""
Scheduler = Any
"""The address of a Dask scheduler, a Dask client, or a Dask cluster."""

_WORK_OF_A_BYTE = 2_000
"""No file is likely to take more for each of its bytes, however well it is compressed."""


class Resources(NamedTuple):
    """What a command may use."""

    memory: Memory = None
    scheduler: Scheduler = None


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
        if is_local and room.holds(_WORK_OF_A_BYTE * _bytes_of(names)):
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
