"""Whether a log is read at once or in pieces, and where."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from chronoc.cluster.files import Stretch, each_once, files_named, is_in_a_store, names_of
from chronoc.cluster.hearing import Note, held_back, say_once
from chronoc.cluster.room import Room, bytes_in, machine_memory
from chronoc.cluster.runners import Done, Runner, Task, on_this_machine
from chronoc.errors import OptionError
from chronoc.jit import THREADS, even_slices
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource, as_log, options_with
from chronoc.logs.settings import Settings
from chronoc.logs.sources import note_blanks
from chronoc.model import LogOptions, Spec
from chronoc.progress import notes

if TYPE_CHECKING:
    from chronoc.cluster.scattered import Scattered

Memory = int | str | None
"""Bytes, or text such as `2GB` or `512MiB`."""
Scheduler = Any
"""The address of a Dask scheduler, a Dask client, or a Dask cluster."""

_WORK_OF_A_BYTE = 2_000
"""No file is likely to take more for each of its bytes, however well it is compressed."""
_FILES_FOR_A_TASK = 100


class Means(NamedTuple):
    """What a command may use. `client` is another name for `scheduler`."""

    memory: Memory = None
    scheduler: Scheduler = None
    client: Scheduler = None


@contextmanager
def opened(
    source: LogSource,
    spec: Spec | None,
    options: LogOptions,
    means: Means,
    attributes: Collection[str],
    types: Collection[str] | None = None,
) -> Iterator["EventLog | Scattered"]:
    """The log in this process if it fits there and no cluster is named. Else in pieces, with only `types`."""
    if means.scheduler is not None and means.client is not None:
        raise OptionError("scheduler and client both name the cluster. Keep one.")
    scheduler = means.client if means.scheduler is None else means.scheduler
    memory, names = None if means.memory is None else bytes_in(means.memory), names_of(source)
    with ExitStack() as stack:
        runner, files = None, None
        if scheduler is not None:
            from chronoc.cluster.dask_runner import on_cluster

            runner = stack.enter_context(on_cluster(scheduler, memory))
            if names is None:
                notes.warning(
                    "only files go to the cluster. This log is here already, and is worked on here."
                )
        if names is not None:
            settings = Settings.of(options_with(spec, options), attributes)
            if runner is not None:
                files = _files_on(runner, names, settings)
            elif files := _too_large(names, settings, room := Room(memory or machine_memory() // 2, THREADS)):
                runner = stack.enter_context(on_this_machine(room))
        if runner is None or not files:
            yield as_log(source, spec, attributes=attributes, **options)
            return
        from chronoc.cluster.pieces import Reading
        from chronoc.cluster.scattered import scatter

        logs = [file for file in files if file.kind != "blank"]
        note_blanks([file.name for file in files if file.kind == "blank"], others=bool(logs))
        yield scatter(runner, logs, Reading(settings, types))


def outline_of(log: "EventLog | Scattered") -> EventLog:
    """The log's names, clock and period. Its rows are there only if it was read at once."""
    return log if isinstance(log, EventLog) else log.outline


def _too_large(names: Sequence[str], settings: Settings, room: Room) -> list[Stretch]:
    """The files, unless they can be read at once."""
    files, said = _listed(names).answer
    is_local = not any(map(is_in_a_store, names))
    if is_local and room.holds(_WORK_OF_A_BYTE * sum(os.path.getsize(file.location) for file in files)):  # noqa: PTH202
        return []
    files = _measured(files, settings).answer
    if is_local and room.holds(sum(file.work for file in files)):
        return []
    say_once([said])
    return files


def _files_on(runner: Runner, names: Sequence[str], settings: Settings) -> list[Stretch]:
    """Workers list the files, which this machine need not see, unless they are named from its own folders."""
    if all(is_in_a_store(name) or os.path.isabs(name) for name in names):  # noqa: PTH117
        [((files, said), _)] = runner.run([Task(partial(_listed, names))])
    else:
        files, said = _listed(names).answer
    say_once([said])
    groups = even_slices(len(files), -(-len(files) // _FILES_FOR_A_TASK))
    measured = runner.run([Task(partial(_measured, files[group], settings)) for group in groups])
    return [file for done in measured for file in done.answer]


def _listed(names: Sequence[str]) -> Done[tuple[list[Stretch], list[Note]]]:
    with held_back() as said:
        return Done((each_once([file for name in names for file in files_named(name)]), said))


def _measured(files: Sequence[Stretch], settings: Settings) -> Done[list[Stretch]]:
    return Done([file.measured(settings) for file in files])
