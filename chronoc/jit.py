"""Compiling kernels with Numba, and running them on threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, wraps
from hashlib import sha256
from inspect import getfile, isfunction
from itertools import islice
from pathlib import Path
from threading import local
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import compiler, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable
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

_POLL_SECONDS = 0.2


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


_steps: set[Callable[..., Any]] = set()
"""Every function that `kernel_step` or `inlined_step` has decorated."""


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, which watches only a kernel's own file, extended to the files of imported steps."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (ImportError, AttributeError):  # an earlier version's index names a class that has moved
            self.flush()
            return None

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        files = sorted(_files_of_steps(self._py_func.__globals__, set()) - {getfile(self._py_func)})
        digests = [sha256(Path(file).read_bytes()).hexdigest() for file in files]
        return *super()._index_key(signature, codegen), *digests


def _files_of_steps(names: dict[str, Any], files: set[str]) -> set[str]:
    """Add to `files` those of the steps among a module's `names`, and of the steps that those import."""
    for value in list(names.values()):
        if isfunction(value) and value in _steps and getfile(value) not in files:
            files.add(getfile(value))
            _files_of_steps(value.__globals__, files)
    return files


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A kernel's LLVM code, in which its steps are private. LLVM can then drop their unused arguments.

    That matters because a tuple of arrays is passed as up to a hundred separate values.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            # Numba links a called function as "linkonce_odr". Only its own runtime's names are not mangled.
            if function.linkage.name == "linkonce_odr" and function.name.startswith("_ZN"):
                function.linkage = "internal"
        super()._optimize_final_module()


class _KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def _compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, pipeline_class=_KernelCompiler, **options)(
        function
    )
    if dispatcher is not function:  # with NUMBA_DISABLE_JIT, Numba returns the function itself
        with suppress(RuntimeError):  # no folder can hold the cache
            dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A step's LLVM code, which is optimised and turned into machine code only as part of a kernel.

    Numba would do both for each function with all that it calls, so once for each level of calls above it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@cache
def _lowered(function: Callable[..., Any], argument_types: tuple[Any, ...], inlined: bool) -> Any:
    """A step as LLVM code. Numba's `register_jitable` would translate it again for each kind of caller."""
    flags, context = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.forceinline = False, inlined
    library = _StepLibrary(context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        cpu_target.typing_context, context, function, argument_types, None, flags, {}, library
    )


def _step(function: Function, inlined: bool) -> Function:
    """Let kernels call `function`, which stays a plain function in Python. It takes no default arguments."""

    @wraps(function)
    def return_type(*argument_types: Any) -> Any:
        return _lowered(function, argument_types, inlined).signature.return_type

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        step = _lowered(function, signature.args, inlined)
        context.add_linking_libs([step.library])
        return context.call_internal(builder, step.fndesc, signature, arguments)

    type_callable(function)(lambda _context: return_type)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    _steps.add(function)
    return function


def kernel(function: Function) -> Function:
    """Compile a serial function that releases the GIL.

    It may call steps of its own file, and steps that are imported by name. The cache notices edits to
    both. It does not notice edits to imported constants or kernels.
    """
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that cannot allocate memory, and so does not count references to its arrays."""
    return _compiled(function, _nrt=False)


def kernel_step(function: Function) -> Function:
    """A function for kernels to call. It cannot allocate, and is compiled as part of its callers."""
    return _step(function, inlined=False)


def inlined_step(function: Function) -> Function:
    """A `kernel_step` that is always inlined, for inner loops where a call costs more than the work."""
    return _step(function, inlined=True)


def read_only(array: Array) -> Array:
    """A contiguous, read-only view.

    Arrays from Polars are read-only, and Numba compiles a kernel again for each kind of array.
    """
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return cast(Array, view)


def even_slices(size: int, pieces: int) -> list[slice]:
    return [slice(size * piece // pieces, size * (piece + 1) // pieces) for piece in range(pieces)]


_worker = local()


def stop_flag() -> Flags:
    """A flag that a long kernel polls, and that `on_threads` sets at Ctrl-C. Nested calls share one flag."""
    inherited: Flags | None = getattr(_worker, "stop", None)
    return np.zeros(1, np.bool_) if inherited is None else inherited


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS, thread_name_prefix="chronoc")


def result_of(future: Future[Answer]) -> Answer:
    """Wait for a result by polling, because once Polars is imported Ctrl-C cannot end an untimed wait."""
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def on_threads(
    work: Callable[[Item], Answer], items: Iterable[Item], stop: Flags | None = None
) -> list[Answer]:
    """Map `work` over `items` on the shared threads, so that this thread can respond to Ctrl-C.

    When called from one of the shared threads, it does the work there, so calls can nest.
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


@contextmanager
def on_this_thread(wanted: bool) -> Iterator[None]:
    """Keep the work of `on_threads` here if `wanted`, for tasks that are shorter than a hand-off."""
    is_changed = wanted and not hasattr(_worker, "stop")
    if is_changed:
        _worker.stop = stop_flag()
    try:
        yield
    finally:
        if is_changed:
            del _worker.stop


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Yield the same items, computing the next on a shared thread while the caller uses the current one."""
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
    """Log a note at the first compilation. Listeners are process-wide, so only the command uses this."""
    with event.install_listener("numba:compile", CompilationListener()) as listener:
        yield listener
