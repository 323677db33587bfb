"""Collects the warnings of tasks, so that the calling process logs each distinct one once."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from chronoc.progress import Counted, notes


class WorkerMessage(NamedTuple):
    """Messages with the same `origin` (a module and a line) count as the same warning."""

    origin: tuple[str, int]
    level: int
    text: str | Counted


_captured: ContextVar[list[WorkerMessage] | None] = ContextVar("captured", default=None)


def _capture_or_pass(record: logging.LogRecord) -> bool:
    if (captured := _captured.get()) is not None:
        text = getattr(record, "as_written", record.msg)
        captured.append(WorkerMessage((record.module, record.lineno), record.levelno, text))
    return captured is None


@contextmanager
def captured_messages() -> Iterator[list[WorkerMessage]]:
    """Collect this thread's messages in the list, in place of logging them."""
    notes.addFilter(_capture_or_pass)
    captured: list[WorkerMessage] = []
    token = _captured.set(captured)
    try:
        yield captured
    finally:
        _captured.reset(token)


def log_once(by_task: Iterable[list[WorkerMessage]]) -> None:
    """Log each warning as the first task worded it. Counts in `Counted` messages are added up."""
    by_origin: dict[tuple[str, int], list[WorkerMessage]] = {}
    for captured in by_task:
        known = set(by_origin)
        for message in captured:
            if message.origin not in known:
                by_origin.setdefault(message.origin, []).append(message)
            elif isinstance(message.text, Counted) and isinstance(
                first := by_origin[message.origin][0].text, Counted
            ):
                by_origin[message.origin] = [
                    message._replace(text=first._replace(number=first.number + message.text.number))
                ]
    for message in (message for messages in by_origin.values() for message in messages):
        notes.log(message.level, message.text)
