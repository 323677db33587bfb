"""Where tasks run, and what they make is kept. Here, on this machine's threads and disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from chronoc.cluster.room import Room
from chronoc.cluster.shelf import Shelf
from chronoc.jit import on_threads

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
    room: Room

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[Done[Answer]]:
        """What each task comes to, in order."""


def shared(runner: Runner, value: object) -> Kept:
    """A handle on a value that many tasks need."""
    [(_, [(_, kept)])] = runner.run([Task(partial(Done, None, [(0, value)]))])
    return kept


class LocalRunner:
    def __init__(self, room: Room) -> None:
        self.room, self._shelf = room, Shelf()

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[Done[Answer]]:
        waiting = iter(tasks)
        while some := list(islice(waiting, _TASKS_FOR_A_THREAD * self.room.threads)):
            # The kernels of a lone task can have the threads.
            yield from on_threads(self._do, some) if len(some) > 1 else map(self._do, some)

    def _do(self, task: Task[Answer]) -> Done[Answer]:
        answer, kept = task.work(*(shelved.get() for shelved in task.inputs))
        return Done(answer, [(key, self._shelf.put(value)) for key, value in kept])
