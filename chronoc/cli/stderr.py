"""Notes, errors and progress on stderr."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from chronoc import progress
from chronoc.text import printable

QUIET_SECONDS = 1.0
"""Work that ends sooner shows no progress."""
LOGGED_SECONDS = 10.0
"""How often progress is written where stderr is not a terminal."""
CLEAR_LINE = "\r\x1b[K"


def say(text: str) -> None:
    print(CLEAR_LINE * sys.stderr.isatty() + printable(text), file=sys.stderr, flush=True)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{'warning' if record.levelno >= logging.WARNING else 'note'}: {record.getMessage()}")


_open_stages: list[object] = []


@contextmanager
def _show_stage(title: str, total: int | None) -> Iterator[progress.Advance]:
    done, began, ended, live = 0, time.monotonic(), Event(), sys.stderr.isatty()

    def advance(steps: int) -> None:
        nonlocal done
        done += steps

    def report() -> None:
        while not ended.wait(QUIET_SECONDS if live else LOGGED_SECONDS):
            if _open_stages[0] is ended:  # Only the outermost stage is shown.
                share = f" {min(done / total, 1):.0%}" if total else ""
                text = printable(f"{title}...{share} ({time.monotonic() - began:.0f}s)")
                print(CLEAR_LINE + text if live else text + "\n", end="", file=sys.stderr, flush=True)

    _open_stages.append(ended)
    reporter = Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield advance
    finally:
        ended.set()
        reporter.join()
        _open_stages.remove(ended)
        if live and not _open_stages:
            print(CLEAR_LINE, end="", file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notes and progress while the block runs."""
    handler, level = _NoteHandler(), progress.notes.level
    progress.notes.addHandler(handler)
    progress.notes.setLevel(logging.INFO)
    token = progress.display.set(_show_stage)
    try:
        yield
    finally:
        progress.display.reset(token)
        progress.notes.setLevel(level)
        progress.notes.removeHandler(handler)
