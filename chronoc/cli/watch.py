"""The `watch` command, which runs until it is stopped and has a live view."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

import chronoc
from chronoc.cli.options import SpecFile
from chronoc.cli.output import sink
from chronoc.errors import OptionError
from chronoc.options import FollowKeywords

if TYPE_CHECKING:
    from chronoc.api.watch import Watcher
    from chronoc.api.watch_result import WatchResult

_REDRAW_SECONDS = 0.2


def watch(
    spec: SpecFile,
    logs: Annotated[
        list[str] | None,
        Argument(metavar="LOG", help="Files, globs or folders to follow, through rotation. Default: stdin."),
    ] = None,
    format: Annotated[
        Literal["table", "jsonl", "json"] | None,
        Option("--format", "-f", help="A live view or JSON lines. Default: the view on a terminal."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Append the JSON lines to this file.")
    ] = None,
    **options: Any,
) -> None:
    """Report matches in a live stream as soon as they are certain."""
    if output and output.suffix.lower() in (".csv", ".parquet", ".yaml", ".yml"):
        raise OptionError(f"watch writes JSON lines, but {output} names another format. End it in .jsonl.")
    with _stop_at_signals() as stop, _reload_at_hangup() as reload:
        following = {name: options.pop(name) for name in FollowKeywords.__annotations__ if name in options}
        watcher = chronoc.watch(spec, **options)
        viewed = format == "table" or (format is None and sys.stdout.isatty())
        with watcher, sink(None) as stdout:
            target = output or (None if viewed else stdout)
            steps = watcher.follow(logs or "-", target, stop=stop, reload=reload, **following)
            if viewed and sys.stdout.isatty():
                _show_live(watcher, steps)
            elif viewed:
                _show_plainly(watcher, steps, stdout)
            else:
                for _ in steps:
                    pass


@contextmanager
def _stop_at_signals() -> Iterator[Callable[[], bool]]:
    """The first SIGTERM or Ctrl-C ends the run between two batches. A second has its usual effect."""
    received: list[int] = []

    def restore_handlers() -> None:
        for number, handler in previous.items():
            signal.signal(number, handler)

    def on_signal(number: int, _frame: object) -> None:
        received.append(number)
        restore_handlers()

    previous = {number: signal.signal(number, on_signal) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield lambda: bool(received)
    finally:
        restore_handlers()


@contextmanager
def _reload_at_hangup() -> Iterator[Callable[[], bool]]:
    """Yield a function that is true once after each SIGHUP. If the terminal has gone, SIGHUP ends the run."""
    received: list[int] = []
    terminals = [number for number in (1, 2) if os.isatty(number)]

    def is_due() -> bool:
        if not received:
            return False
        received.clear()
        if not all(map(os.isatty, terminals)) and previous != signal.SIG_IGN:  # nohup ignores it.
            signal.raise_signal(signal.SIGTERM)
            return False
        return True

    if sys.platform == "win32":
        yield is_due
        return
    previous = signal.signal(signal.SIGHUP, lambda number, _frame: received.append(number))
    try:
        yield is_due
    finally:
        signal.signal(signal.SIGHUP, previous)


def _show_live(watcher: "Watcher", steps: Iterator["WatchResult"]) -> None:
    from rich.live import Live

    from chronoc.views.watching import StatusTable

    board, drawn_at = StatusTable(watcher.spec), 0.0
    with Live(board, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as live:
        for step in steps:
            board.add(step.lines, step.counts, watcher.rows, watcher.spec)
            if step:
                live.console.print(step)
            if time.monotonic() - drawn_at > _REDRAW_SECONDS:
                live.refresh()
                drawn_at = time.monotonic()


def _show_plainly(watcher: "Watcher", steps: Iterator["WatchResult"], stdout: IO[bytes]) -> None:
    """For a pipe or a file: every record on a line of its own, and the board once, at the end."""
    from chronoc.views.terminal import as_text
    from chronoc.views.watching import StatusTable, record_line

    board = StatusTable(watcher.spec)
    for step in steps:
        board.add(step.lines, step.counts, watcher.rows, watcher.spec)
        stdout.writelines(f"{record_line(record).plain}\n".encode() for record in step.records)
        stdout.flush()
    stdout.write(f"{as_text(board)}\n".encode())
