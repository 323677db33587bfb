"""Runs tasks on a Dask cluster, which places them, spills their values, and redoes those of a lost worker."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import metadata
from typing import Any

from chronoc.errors import ClusterError, LimitError, OptionError
from chronoc.jit import on_threads
from chronoc.partitioned.interface import Answer
from chronoc.partitioned.resources import MemoryBudget, machine_memory, size_text
from chronoc.partitioned.runners import Runner, Task, TaskResult
from chronoc.progress import notes

CONNECT_SECONDS = 5
WORKER_SECONDS = 30
"""How long to wait for a scheduler's first worker."""

PickledResult = tuple[bytes, dict[int, bytes]]
"""A task's answer and stored values, pickled, so that Dask knows their size when it spills."""


class DaskRunner:
    def __init__(self, client: Any, budget: MemoryBudget) -> None:
        self.budget, self._client = budget, client

    def run(self, tasks: Iterable[Task[Answer]]) -> Iterator[TaskResult[Answer]]:
        """A handle is a key with the future that holds it. Submitting all tasks at once is cheaper."""
        submit, waiting = partial(self._client.map, pure=False), list(tasks)
        works = [_pickled((work, [key for key, _ in inputs])) for work, inputs in waiting]
        sources = [[future for _, future in inputs] for _, inputs in waiting]
        do = partial(_run_on_worker, notes.getEffectiveLevel(), self.budget.limit)
        results = deque(submit(do, works, sources, key="chronoc"))
        del waiting, works, sources  # Dask frees each input once its tasks are done.
        # The higher priority splits each result before the next task adds another to memory.
        answers = deque(submit(_answer_and_keys, list(results), priority=1))
        while results:
            result, (answer, keys) = results.popleft(), answers.popleft().result()
            futures = [result] * len(keys)
            if len(keys) > 1:
                futures = submit(_one_value, futures, keys, priority=1)
            stored = [(key, (key, future)) for key, future in zip(keys, futures, strict=True)]
            yield TaskResult(pickle.loads(answer), stored)


def _pickled(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _run_on_worker(level: int, limit: int, task: bytes, sources: list[PickledResult]) -> PickledResult:
    """Run one pickled task on a worker, with the caller's logging `level` and memory `limit`."""
    if notes.getEffectiveLevel() > level:
        notes.setLevel(level)

    def run(work: Callable[..., TaskResult[Any]], keys: list[int]) -> PickledResult:
        inputs = (pickle.loads(source[1][key]) for source, key in zip(sources, keys, strict=True))
        (answer, values), stored, size = work(*inputs), {}, 0
        for key, value in values:
            stored[key] = _pickled(value)
            if (size := size + len(stored[key])) > limit:
                raise LimitError(
                    f"one file unpacks to over {size_text(limit)}, which a worker would have to hold."
                    " Unpack or split it, or raise --memory."
                )
        return _pickled(answer), stored

    # Kernels start no threads inside `on_threads`, so the task keeps to the one that Dask gave it.
    return on_threads(lambda call: run(*call), [pickle.loads(task)])[0]


def _answer_and_keys(result: PickledResult) -> tuple[bytes, list[int]]:
    return result[0], list(result[1])


def _one_value(result: PickledResult, key: int) -> PickledResult:
    return b"", {key: result[1][key]}


@contextmanager
def on_cluster(scheduler: Any, memory: int | None) -> Iterator[Runner]:
    """`scheduler` is an address, a cluster, or a client, which is left open. `memory` is per worker."""
    try:
        import distributed
    except ImportError:
        raise ClusterError("--scheduler needs Dask. Install it: pip install 'chronoc[cluster]'.") from None
    with ExitStack() as stack:
        given = isinstance(scheduler, distributed.Client)
        client: Any = scheduler if given else stack.enter_context(_connected(distributed, scheduler))
        if client.status != "running":
            raise ClusterError("the Dask client is closed. Give one that is connected to its scheduler.")
        budget = _budget_of(client, memory)
        _check_versions(client)
        try:
            yield DaskRunner(client, budget)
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


def _budget_of(client: Any, memory: int | None) -> MemoryBudget:
    address = client.scheduler.address
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise ClusterError(
            f"the scheduler at {address} has no worker. Start some: dask worker {address}"
        ) from None
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    # The other half is for stored values, which Dask holds in memory until it spills them.
    least = min(worker["memory_limit"] or machine_memory() for worker in workers) // 2
    return MemoryBudget(memory or least, max(worker["nthreads"] for worker in workers), len(workers))


def _check_versions(client: Any) -> None:
    own = metadata.version("chronoc")
    for worker, version in client.run(metadata.version, "chronoc", on_error="return").items():
        if version != own and not isinstance(version, OSError):  # An OSError means that the worker has left.
            has = f"chronoc {version}" if isinstance(version, str) else "no chronoc"
            raise ClusterError(
                f"the worker {worker} has {has}, and this is version {own}."
                f" Install that on the scheduler and on every worker: pip install 'chronoc[cluster]=={own}'."
            )
