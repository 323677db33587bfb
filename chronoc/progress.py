"""Notes and progress. The library only reports them; the command line shows them on stderr."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple

from chronoc.errors import name_keywords

notes = logging.getLogger("chronoc")
"""`info` for what chronoc chose, `warning` for what may make a result mislead."""
notes.addFilter(name_keywords)


class Counted(NamedTuple):
    """A note with a `number` that is summed when a log is read in chunks.

    `one` and `many` are its singular and plural wording, with a `{}` in `many`. `first` describes the
    first case.
    """

    number: int
    one: str
    many: str
    first: str

    def __str__(self) -> str:
        return f"{self.one if self.number == 1 else self.many.format(f'{self.number:,}')} {self.first}"


Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def stage(title: str, total: int | None = None) -> Iterator[Advance]:
    """Mark work that may be long. Call the yielded function with each number of steps done."""
    show = display.get()
    with show(title, total) if show else nullcontext(lambda _steps: None) as advance:
        yield advance
