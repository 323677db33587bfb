"""Notes that tasks make, said once each by the process that asked for the work."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from chronoc.progress import Counted, notes


class WorkerMessage(NamedTuple):
    """Notes from one `origin` in the code are on one matter."""

    origin: tuple[str, int]
    level: int
    text: str | Counted


_held: ContextVar[list[WorkerMessage] | None] = ContextVar("held", default=None)


def _is_said(record: logging.LogRecord) -> bool:
    if (held := _held.get()) is not None:
        text = getattr(record, "as_written", record.msg)
        held.append(WorkerMessage((record.module, record.lineno), record.levelno, text))
    return held is None


@contextmanager
def held_back() -> Iterator[list[WorkerMessage]]:
    """This thread's notes go to the list, and are not said."""
    notes.addFilter(_is_said)
    held: list[WorkerMessage] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def say_once(by_task: Iterable[list[WorkerMessage]]) -> None:
    """On each matter, what the first task to raise it said, with the numbers of all added up."""
    matters: dict[tuple[str, int], list[WorkerMessage]] = {}
    for held in by_task:
        known = set(matters)
        for note in held:
            if note.origin not in known:
                matters.setdefault(note.origin, []).append(note)
            elif isinstance(note.text, Counted) and isinstance(said := matters[note.origin][0].text, Counted):
                matters[note.origin] = [
                    note._replace(text=said._replace(number=said.number + note.text.number))
                ]
    for note in (note for said_notes in matters.values() for note in said_notes):
        notes.log(note.level, note.text)
