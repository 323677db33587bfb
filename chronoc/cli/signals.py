"""Signals in the command line's own process. The library sets no handler, and adds no listener to Numba."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_KILLED = 128
"""A shell's status for a process that a signal ended, less the signal's number."""


@contextmanager
def exiting_at_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exit, so that drafts and spilled files are removed on the way out."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    # One that is ignored, as under nohup, stays so.
    taken = [number for number in numbers if is_main and signal.getsignal(number) is signal.SIG_DFL]

    def exit_at(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        sys.exit(_KILLED + number)

    for number in taken:
        signal.signal(number, exit_at)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def running_kernels() -> Iterator[None]:
    """Say when kernels are being compiled, and let a signal end the run even then."""
    import polars  # noqa: F401

    from chronoc.jit import announcing_compilation

    if os.name == "posix":
        # Importing Polars installs a handler under which a read from a pipe goes on after Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    with announcing_compilation() as compilations:
        try:
            yield
        except (KeyboardInterrupt, SystemExit) as ending:
            if compilations.under_way:  # nothing can stop the compiler's thread, and Python would wait for it
                status = getattr(ending, "code", None)
                os._exit(status if isinstance(status, int) else _KILLED + signal.SIGINT)
            raise
