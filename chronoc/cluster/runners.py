"""Where tasks run, and what they make is kept. Here, on this machine's threads and disk."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from chronoc.cluster.room import Room
from chronoc.errors import LimitError
from chronoc.jit import on_threads

Answer = TypeVar("Answer")

Kept = Any
"""A runner's handle on a value that a task left with it."""


class Done(NamedTuple, Generic[Answer]):
    """A task's `answer` goes to the caller. What is `kept` stays, and the caller gets handles on it."""

    answer: Answer
    kept: Mapping[int, Any] = {}


class Task(NamedTuple, Generic[Answer]):
    """`work` gets the values of `inputs`. It may be done twice, and has to give the same."""

    work: Callable[..., Done[Answer]]
    inputs: Sequence[Kept] = ()


class Runner(Protocol):
    room: Room

    def run(self, tasks: Sequence[Task[Answer]]) -> Iterator[Done[Answer]]:
        """What each task comes to, in order."""

    def drop(self, kept: Sequence[Kept]) -> None:
        """Free what no task will need again."""


def packed(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def shared(runner: Runner, value: object) -> Kept:
    """A handle on a value that many tasks need."""
    [done] = runner.run([Task(partial(Done, None, {0: value}))])
    return done.kept[0]


class Shelf:
    """Values in a private temporary folder, which goes when the shelf does."""

    def __init__(self) -> None:
        self._folder, self._numbers = TemporaryDirectory(prefix="chronoc-"), count()

    def put(self, value: object) -> Path:
        path = Path(self._folder.name, str(next(self._numbers)))
        try:
            with path.open("wb") as file:
                pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        except OSError as error:
            raise LimitError(
                f"cannot keep partitions in {path.parent.parent}: {error.strerror}."
                " Set TMPDIR to a folder with more space."
            ) from None
        return path

    def get(self, path: Path) -> Any:
        with path.open("rb") as file:
            return pickle.load(file)

    def clear(self) -> None:
        self._folder.cleanup()


class LocalRunner:
    def __init__(self, room: Room, shelf: Shelf) -> None:
        self.room, self._shelf = room, shelf

    def run(self, tasks: Sequence[Task[Answer]]) -> Iterator[Done[Answer]]:
        if len(tasks) == 1:  # Its kernels can have the threads.
            yield self._do(tasks[0])
            return
        at_once = 2 * self.room.threads
        for first in range(0, len(tasks), at_once):
            yield from on_threads(self._do, tasks[first : first + at_once])

    def drop(self, kept: Sequence[Kept]) -> None:
        for path in kept:
            path.unlink()

    def _do(self, task: Task[Answer]) -> Done[Answer]:
        answer, kept = task.work(*map(self._shelf.get, task.inputs))
        return Done(answer, {key: self._shelf.put(value) for key, value in kept.items()})


@contextmanager
def on_this_machine(room: Room) -> Iterator[Runner]:
    shelf = Shelf()
    try:
        yield LocalRunner(room, shelf)
    finally:
        shelf.clear()
