"""The Typer application, and what surrounds every command: checks on its paths, and signals.

Only the command line sets signal handlers or listens to Numba. The library does neither.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from typing import Annotated, Any

import typer

from chronoc import __version__
from chronoc.cli.commands import COMMANDS, Run
from chronoc.cli.help import CommandsByJob, OptionsByTopic
from chronoc.cli.options import Format
from chronoc.cli.output import check_paths, format_of

_KILLED = 128
"""A shell's status for a process that a signal ended, less the signal's number."""


def _print_version(asked: bool) -> None:
    if asked:
        print(f"chronoc {__version__}")
        raise typer.Exit


def _chronoc(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Mine, tighten, check and recognise chronicles: timed patterns in event logs."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=CommandsByJob,
        callback=_chronoc,
        epilog="\b\nExample:\n  chronoc inspect alarms.csv\n  chronoc mine alarms.csv -o mined.yaml"
        "\n  chronoc recognize mined.yaml alarms.csv",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name, (run, examples) in COMMANDS.items():
        summary = (run.__doc__ or "").partition("\n")[0]
        epilog = "\n  ".join(["\b\nExample:", *examples])
        app.command(name, cls=OptionsByTopic, short_help=summary, epilog=epilog)(_guarded(run))
    return app


def _guarded(command: Run) -> Run:
    """Refuse a wrong path or format before the command starts, so that no work is lost."""

    @wraps(command)
    def run(**given: Any) -> None:
        check_paths(command.__name__, given)
        if command.__annotations__.get("format") is Format:  # Other commands check their own formats.
            format_of(given["format"], given["output"])
        with running_kernels() if given.keys() & {"logs", "specs"} else nullcontext():
            command(**given)

    return run


@contextmanager
def exiting_at_signals() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exit, so that temporary files are removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    is_main = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays ignored.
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
