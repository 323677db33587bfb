"""Tasks as Dask futures. Dask places them, spills what they keep, and redoes what a lost worker had."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from chronoc.errors import ClusterError, LimitError, OptionError
from chronoc.jit import on_threads
from chronoc.partitioned.resources import MemoryBudget, machine_memory, size_text
from chronoc.partitioned.runners import Answer, Done, Runner, Task
from chronoc.progress import notes

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
"""How long to wait for a scheduler's first worker."""

Packed = tuple[bytes, dict[int, bytes]]
"""An answer and what is kept, as bytes, whose size Dask knows when it chooses what to spill."""


class DaskRunner:
    def __init__(self, client: Any, room: MemoryBudget) -> None:
        self.room, self._client = room, client

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[Done[Answer]]:
        """A handle is a key, and a future that has it. Tasks are submitted together, which is cheaper."""
        each, waiting = partial(self._client.map, pure=False), list(tasks)
        works = [_packed((work, [key for key, _ in inputs])) for work, inputs in waiting]
        sources = [[future for _, future in inputs] for _, inputs in waiting]
        do = partial(_work, notes.getEffectiveLevel(), self.room.most)
        wholes = deque(each(do, works, sources, key="chronoc"))
        del waiting, works, sources  # Dask frees each input once its tasks are done.
        # With a higher priority, a result is taken apart before the next task makes another.
        answers = deque(each(_answer, list(wholes), priority=1))
        while wholes:
            whole, (answer, keys) = wholes.popleft(), answers.popleft().result()
            futures = [whole] * len(keys)
            if len(keys) > 1:
                futures = each(_only, futures, keys, priority=1)
            kept = [(key, (key, future)) for key, future in zip(keys, futures, strict=True)]
            yield Done(pickle.loads(answer), kept)


def _packed(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _work(level: int, most: int, task: bytes, sources: list[Packed]) -> Packed:
    if notes.getEffectiveLevel() > level:
        notes.setLevel(level)

    def run(work: Callable[..., Done[Any]], keys: list[int]) -> Packed:
        inputs = (pickle.loads(source[1][key]) for source, key in zip(sources, keys, strict=True))
        (answer, values), kept, size = work(*inputs), {}, 0
        for key, value in values:
            kept[key] = _packed(value)
            if (size := size + len(kept[key])) > most:
                raise LimitError(
                    f"one file unpacks to over {size_text(most)}, which a worker would have to hold."
                    " Unpack or split it, or raise --memory."
                )
        return _packed(answer), kept

    # On one of chronoc's threads, kernels use no others: a task takes the one thread that Dask gave it.
    return on_threads(lambda call: run(*call), [pickle.loads(task)])[0]


def _answer(whole: Packed) -> tuple[bytes, list[int]]:
    return whole[0], list(whole[1])


def _only(whole: Packed, key: int) -> Packed:
    return b"", {key: whole[1][key]}


@contextmanager
def on_cluster(scheduler: Any, memory: int | None) -> Iterator[Runner]:
    """`scheduler` is an address, a cluster, or a client, which is left open. `memory` is each worker's."""
    try:
        import distributed
    except ImportError:
        raise ClusterError("--scheduler needs Dask. Install it: pip install 'chronoc[cluster]'.") from None
    with ExitStack() as opened:
        given = isinstance(scheduler, distributed.Client)
        client: Any = scheduler if given else opened.enter_context(_connected(distributed, scheduler))
        if client.status != "running":
            raise ClusterError("the Dask client is closed. Give one that is connected to its scheduler.")
        room = _room_of(client, memory)
        _check_versions(client)
        try:
            yield DaskRunner(client, room)
        except distributed.KilledWorker as error:
            raise ClusterError(
                f"workers kept dying on one task, last {error.last_worker.address}."
                " If they ran out of memory, lower --memory."
            ) from None
        except distributed.CancelledError as error:
            raise ClusterError(f"the cluster gave up the work: {str(error).splitlines()[0]}") from None


def _connected(distributed: Any, scheduler: Any) -> Any:
    # With no address, Dask would start a cluster of its own.
    if not (isinstance(scheduler, str) and scheduler.strip()) and not hasattr(scheduler, "scheduler_address"):
        raise OptionError(f"--scheduler cannot be {scheduler!r}: give an address such as tcp://HOST:8786.")
    try:
        return distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"cannot reach a Dask scheduler at {scheduler} ({error}). Check that `dask scheduler` runs"
            " there, and that the address is the one it printed, such as tcp://HOST:8786."
        ) from None


def _room_of(client: Any, memory: int | None) -> MemoryBudget:
    address = client.scheduler.address
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise ClusterError(
            f"the scheduler at {address} has no worker. Start some: dask worker {address}"
        ) from None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    # Dask fills the other half with what tasks have made, before it spills.
    least = min(worker["memory_limit"] or machine_memory() for worker in workers) // 2
    return MemoryBudget(memory or least, max(worker["nthreads"] for worker in workers), len(workers))


def _check_versions(client: Any) -> None:
    own = metadata.version("chronoc")
    for worker, version in client.run(metadata.version, "chronoc", on_error="return").items():
        if version != own and not isinstance(version, OSError):  # One that has just left does no harm.
            has = f"chronoc {version}" if isinstance(version, str) else "no chronoc"
            raise ClusterError(
                f"the worker {worker} has {has}, and this is version {own}."
                f" Install that on the scheduler and on every worker: pip install 'chronoc[cluster]=={own}'."
            )
