"""Where tasks run, and where their results are kept. Here, on this machine's threads and disk."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import on_threads
from chronoc.partitioned.resources import MemoryBudget

_VOLUME_BYTES = 2**29
"""A file's space is free again once none of its values is needed."""


class _Volume:
    def __init__(self) -> None:
        self.file, self.size, self.lock = TemporaryFile(prefix="chronoc-"), 0, Lock()  # noqa: SIM115
        weakref.finalize(self, _close, self.file)


def _close(file: Any) -> None:
    """On a full disk, to flush the buffer would only fail again."""
    getattr(file, "raw", file).close()


class Spilled(NamedTuple):
    volume: _Volume
    offset: int
    sizes: list[int]

    def get(self) -> Any:
        parts = [np.empty(size, np.uint8).data for size in self.sizes]
        with self.volume.lock:
            self.volume.file.seek(self.offset)
            for part in parts:
                self.volume.file.readinto(part)
        return pickle.loads(parts[0], buffers=parts[1:])


class SpillStore:
    def __init__(self) -> None:
        self._volume: _Volume | None = None

    def put(self, value: object) -> Spilled:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        try:
            if (volume := self._volume) is None or volume.size > _VOLUME_BYTES:
                volume = self._volume = _Volume()
            with volume.lock:
                offset = volume.file.seek(volume.size)
                sizes = [volume.file.write(rest), *map(volume.file.write, arrays)]
                volume.file.flush()
                volume.size = volume.file.tell()
        except OSError as error:
            raise LimitError(
                f"cannot keep partitions in {gettempdir()}: {error.strerror}."
                " Set TMPDIR to a folder with more space."
            ) from None
        return Spilled(volume, offset, sizes)


Answer = TypeVar("Answer")

Kept = Any
"""A runner's handle on a value that a task left with it. The value lasts as long as the handle."""

_TASKS_FOR_A_THREAD = 2
"""Threads wait for each other once in so many tasks, whose answers are then all in memory."""


class Done(NamedTuple, Generic[Answer]):
    """A task's `answer` goes to the caller. The numbered values in `kept` stay: the caller gets handles.

    They may be made one by one, as they are asked for.
    """

    answer: Answer
    kept: Iterable[tuple[int, Any]] = ()


class Task(NamedTuple, Generic[Answer]):
    """`work` gets the values of `inputs`. It may be done twice, and has to give the same."""

    work: Callable[..., Done[Answer]]
    inputs: Sequence[Kept] = ()


class Runner(Protocol):
    room: MemoryBudget

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[Done[Answer]]:
        """What each task comes to, in order."""


def shared(runner: Runner, value: object) -> Kept:
    """A handle on a value that many tasks need."""
    [(_, [(_, kept)])] = runner.run([Task(partial(Done, None, [(0, value)]))])
    return kept


class LocalRunner:
    def __init__(self, room: MemoryBudget) -> None:
        self.room, self._shelf = room, SpillStore()

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[Done[Answer]]:
        waiting = iter(tasks)
        while some := list(islice(waiting, _TASKS_FOR_A_THREAD * self.room.threads)):
            # The kernels of a lone task can have the threads.
            yield from on_threads(self._do, some) if len(some) > 1 else map(self._do, some)

    def _do(self, task: Task[Answer]) -> Done[Answer]:
        answer, kept = task.work(*(shelved.get() for shelved in task.inputs))
        return Done(answer, [(key, self._shelf.put(value)) for key, value in kept])
