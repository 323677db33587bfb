"""Tasks, the interface of what runs them, and the runner that uses this machine's threads and disk."""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, Generic, NamedTuple, Protocol

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import on_threads
from chronoc.partitioned.interface import Answer
from chronoc.partitioned.resources import MemoryBudget

_SPILL_FILE_BYTES = 2**29
"""A new spill file is started past this size. Each is deleted once none of its values is needed."""


class _SpillFile:
    def __init__(self) -> None:
        self.file, self.size, self.lock = TemporaryFile(prefix="chronoc-"), 0, Lock()  # noqa: SIM115
        weakref.finalize(self, _close, self.file)


def _close(file: Any) -> None:
    """Close without flushing, which would fail again on a full disk."""
    getattr(file, "raw", file).close()


class Spilled(NamedTuple):
    """A pickled value in a temporary file. `sizes` has the length of the pickle, then of each array."""

    spill: _SpillFile
    offset: int
    sizes: list[int]

    def get(self) -> Any:
        buffers = [np.empty(size, np.uint8).data for size in self.sizes]
        with self.spill.lock:
            self.spill.file.seek(self.offset)
            for buffer in buffers:
                self.spill.file.readinto(buffer)
        return pickle.loads(buffers[0], buffers=buffers[1:])


class SpillStore:
    """Keeps values in temporary files, for as long as their `Spilled` handles exist."""

    def __init__(self) -> None:
        self._spill: _SpillFile | None = None

    def put(self, value: object) -> Spilled:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        try:
            if (spill := self._spill) is None or spill.size > _SPILL_FILE_BYTES:
                spill = self._spill = _SpillFile()
            with spill.lock:
                offset = spill.file.seek(spill.size)
                sizes = [spill.file.write(rest), *map(spill.file.write, arrays)]
                spill.file.flush()
                spill.size = spill.file.tell()
        except OSError as error:
            raise LimitError(
                f"cannot keep partitions in {gettempdir()}: {error.strerror}."
                " Set TMPDIR to a folder with more space."
            ) from None
        return Spilled(spill, offset, sizes)


Handle = Any
"""A runner's handle on a value that a task stored with it. The value lasts as long as the handle."""

_TASKS_PER_THREAD = 2
"""Tasks run in batches of this many for each thread, whose answers are in memory together."""


class TaskResult(NamedTuple, Generic[Answer]):
    """The `answer` goes to the caller. The numbered values in `stored` stay with the runner.

    A task may produce those values lazily. The caller gets a handle in place of each.
    """

    answer: Answer
    stored: Iterable[tuple[int, Any]] = ()


class Task(NamedTuple, Generic[Answer]):
    """`work` is called with the values of `inputs`. It must be deterministic, since it may be retried."""

    work: Callable[..., TaskResult[Answer]]
    inputs: Sequence[Handle] = ()


class Runner(Protocol):
    budget: MemoryBudget

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[TaskResult[Answer]]:
        """The result of each task, in order."""


def broadcast(runner: Runner, value: object) -> Handle:
    """Store a value that many tasks need, and return its handle."""
    [(_, [(_, handle)])] = runner.run([Task(partial(TaskResult, None, [(0, value)]))])
    return handle


class LocalRunner:
    def __init__(self, budget: MemoryBudget) -> None:
        self.budget, self._store = budget, SpillStore()

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[TaskResult[Answer]]:
        waiting = iter(tasks)
        while batch := list(islice(waiting, _TASKS_PER_THREAD * self.budget.threads)):
            # A single task runs on this thread, so that its kernels can use all the others.
            yield from on_threads(self._run_one, batch) if len(batch) > 1 else map(self._run_one, batch)

    def _run_one(self, task: Task[Answer]) -> TaskResult[Answer]:
        answer, stored = task.work(*(handle.get() for handle in task.inputs))
        return TaskResult(answer, [(key, self._store.put(value)) for key, value in stored])
