import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from chronoc.cli.log_options import reads_logs
from chronoc.cli.output import sink
from chronoc.cli.spec_options import Chronicles, Select, SpecFile
from chronoc.errors import OptionError

if TYPE_CHECKING:
    from chronoc.api.watching import Watcher, WatchResult

EXAMPLE = """tail -F router.log | chronoc watch rules.yaml --pattern cisco --wall-clock
chronoc watch specs/network.yaml examples/network.csv --no-follow
chronoc watch specs/network.yaml 'logs/*.csv' -o alerts.jsonl --checkpoint watch.json"""

_REDRAW_SECONDS = 0.2


@reads_logs
def watch(
    spec: SpecFile,
    logs: Annotated[
        list[str] | None,
        Argument(metavar="LOG", help="Files, globs or folders to follow, through rotation. Default: stdin."),
    ] = None,
    lateness: Annotated[
        str | None,
        Option(
            metavar="DELAY",
            help="Accept rows that trail their sequence by this much. Default: 1s, or 0 for numbers.",
        ),
    ] = None,
    select: Select = "disjoint",
    forecast: Annotated[
        bool, Option("--forecast", help="Say which event a partial match expects, and whether it came.")
    ] = False,
    follow: Annotated[
        bool, Option("--follow/--no-follow", help="At the end of the files, wait for more lines or stop.")
    ] = True,
    wall_clock: Annotated[
        bool, Option("--wall-clock", help="Let the wall clock move time on while the source is quiet.")
    ] = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save the state to this file, and go on from it.")
    ] = None,
    closed: Annotated[bool, Option("--closed", help="Nothing happened outside the stream.")] = False,
    chronicle: Chronicles = None,
    max_leap: Annotated[
        str | None, Option(metavar="DELAY", help="A row further ahead than this cannot move time on alone.")
    ] = None,
    format: Annotated[
        Literal["table", "jsonl", "json"] | None,
        Option("--format", "-f", help="A live view or JSON lines. Default: the view on a terminal."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Append the JSON lines to this file.")
    ] = None,
    **log_options: Any,
) -> None:
    """Report matches in a live stream as soon as they are certain."""
    if output and output.suffix.lower() in (".csv", ".parquet", ".yaml", ".yml"):
        raise OptionError(
            f"watch writes JSON lines, which {output} would not be taken for. End it in .jsonl."
        )
    with _stop_at_signals() as stop:
        from chronoc.api import watching

        watcher = watching.watch(
            spec,
            lateness=lateness,
            select=select,
            forecast=forecast,
            closed=closed,
            chronicle=chronicle,
            max_leap=max_leap,
            checkpoint=checkpoint,
            **log_options,
        )
        viewed = format == "table" or (format is None and sys.stdout.isatty())
        with watcher, sink(None) as stdout:
            target = output or (None if viewed else stdout)
            steps = watcher.follow(logs or "-", target, follow=follow, wall_clock=wall_clock, stop=stop)
            if viewed and sys.stdout.isatty():
                _show_live(watcher, steps)
            elif viewed:
                _show_plainly(watcher, steps, stdout)
            else:
                for _ in steps:
                    pass


@contextmanager
def _stop_at_signals() -> Iterator[Callable[[], bool]]:
    """The first SIGTERM or Ctrl-C ends the run between two batches. A second acts as it always does."""
    heard: list[int] = []

    def put_back() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def hear(number: int, _frame: object) -> None:
        heard.append(number)
        put_back()

    usual = {number: signal.signal(number, hear) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield lambda: bool(heard)
    finally:
        put_back()


def _show_live(watcher: "Watcher", steps: Iterator["WatchResult"]) -> None:
    from rich.live import Live

    from chronoc.views.watching import Board

    board, drawn_at = Board(watcher.spec), 0.0
    with Live(board, auto_refresh=False, redirect_stderr=sys.stderr.isatty()) as live:
        for step in steps:
            board.add(step.lines, step.counts, watcher.rows)
            if step:
                live.console.print(step)
            if time.monotonic() - drawn_at > _REDRAW_SECONDS:
                live.refresh()
                drawn_at = time.monotonic()


def _show_plainly(watcher: "Watcher", steps: Iterator["WatchResult"], stdout: IO[bytes]) -> None:
    """For a pipe or a file: every record on a line of its own, and the board once, at the end."""
    from chronoc.views.terminal import as_text
    from chronoc.views.watching import Board, sentence

    board = Board(watcher.spec)
    for step in steps:
        board.add(step.lines, step.counts, watcher.rows)
        stdout.writelines(f"{sentence(record).plain}\n".encode() for record in step.records)
        stdout.flush()
    stdout.write(f"{as_text(board)}\n".encode())
