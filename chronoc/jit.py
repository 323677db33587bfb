"""Compiling kernels with Numba, and running them on threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import islice
from threading import local
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

from chronoc.errors import OptionError
from chronoc.progress import notes

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=NDArray[Any])
Item = TypeVar("Item")
Answer = TypeVar("Answer")

Int64s = NDArray[np.int64]
Int32s = NDArray[np.int32]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]

_WAKING_SECONDS = 0.2


def _thread_count() -> int:
    given = os.environ.get("CHRONOC_THREADS", "").strip()
    if given.lower() in ("", "auto"):
        return int(numba.config.NUMBA_DEFAULT_NUM_THREADS)
    if not given.isdecimal() or len(given) > 4 or int(given) < 1:
        raise OptionError(
            f'CHRONOC_THREADS cannot be "{given}". Set it to auto, or to a number from 1 to 9999.'
        )
    return int(given)


THREADS = _thread_count()


def _compiled(function: Function, **options: bool) -> Function:
    try:
        return cast(Function, numba.njit(nogil=True, no_cfunc_wrapper=True, cache=True, **options)(function))
    except RuntimeError:  # no folder can hold the cache
        return cast(Function, numba.njit(nogil=True, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL.

    Numba's cache misses edits to callees in other files, so a kernel's helpers share its file.
    """
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so pays nothing for the arrays that it passes on."""
    return _compiled(function, _nrt=False)


def kernel_step(function: Function) -> Function:
    """A part of kernels that allocates nothing. Python never calls it, so it compiles in half the time."""
    return cast(Function, register_jitable(_nrt=False, no_cfunc_wrapper=True)(function))


def inlined_step(function: Function) -> Function:
    """A `kernel_step` for an inner loop, where to pass a tuple of arrays would cost more than the work."""
    return cast(Function, register_jitable(_nrt=False, no_cfunc_wrapper=True, forceinline=True)(function))


def read_only(array: Array) -> Array:
    """A contiguous view that cannot be written. Polars' arrays are such, and each kind compiles apart."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return cast(Array, view)


def even_slices(size: int, pieces: int) -> list[slice]:
    return [slice(size * piece // pieces, size * (piece + 1) // pieces) for piece in range(pieces)]


_worker = local()


def stop_flag() -> Flags:
    """A flag for a long kernel to poll, which `on_threads` raises at Ctrl-C. Nested work shares one."""
    inherited: Flags | None = getattr(_worker, "stop", None)
    return np.zeros(1, np.bool_) if inherited is None else inherited


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="chronoc")


def result_of(future: Future[Answer]) -> Answer:
    """Wait in a way that Ctrl-C ends. Once Polars is imported, a wait with no time limit would go on."""
    while not future.done():
        wait([future], _WAKING_SECONDS)
    return future.result()


def on_threads(
    work: Callable[[Item], Answer], items: Iterable[Item], stop: Flags | None = None
) -> list[Answer]:
    """Map `work` over `items` on the shared threads, leaving this one free to hear Ctrl-C.

    Called from one of those threads, it does the work in place, so that calls can nest.
    """
    if hasattr(_worker, "stop"):
        return [work(item) for item in items]
    flag = stop_flag() if stop is None else stop

    def run(item: Item) -> Answer:
        _worker.stop = flag
        return work(item)

    futures: list[Future[Answer]] = []
    try:
        futures.extend(_pool(os.getpid()).submit(run, item) for item in items)
        return list(map(result_of, futures))
    except BaseException:
        flag[0] = True
        for future in futures:
            future.cancel()
        raise


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on a shared thread while the one before is used."""
    if hasattr(_worker, "stop"):
        yield from items
        return
    flag, pool = stop_flag(), _pool(os.getpid())

    def step() -> list[Item]:
        _worker.stop = flag
        return list(islice(items, 1))

    coming = pool.submit(step)
    try:
        while made := result_of(coming):
            coming = pool.submit(step)
            yield made[0]
    finally:
        flag[0] = True


@cache
def _announce_compilation() -> None:
    notes.info("compiling kernels for this machine; later runs reuse them")


class CompilationListener(event.Listener):  # type: ignore[misc]
    under_way = 0

    def on_start(self, compilation: Any) -> None:
        self.under_way += 1
        _announce_compilation()

    def on_end(self, compilation: Any) -> None:
        self.under_way -= 1


@contextmanager
def announcing_compilation() -> Iterator[CompilationListener]:
    """Note the first compilation. Numba's listeners hear the whole process, so only the command uses this."""
    with event.install_listener("numba:compile", CompilationListener()) as listener:
        yield listener
