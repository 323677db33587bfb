"""Lines and tables for a terminal. Users' text is never read as markup or as a control code."""

from collections.abc import Iterable, Sequence
from io import StringIO
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from chronoc.model.delays import format_number
from chronoc.text import printable

if TYPE_CHECKING:
    from chronoc.logs.clock import Clock

UNWRAPPED = 10_000
"""The width of output that is not a terminal, so that files and pipes get whole lines."""


def line(text: str = "", style: str = "") -> Text:
    return Text(printable(text), style=style)


def spell_date(clock: "Clock", ticks: int) -> str:
    """A date with all of its digits, which a float may not hold."""
    return str(clock.plain_date(ticks)) if clock.timed else format_number(clock.delay(ticks))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    """A plain table. Columns of numbers are right-aligned, and whole numbers get separators."""
    body = list(rows)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, header in enumerate(headers):
        numeric = all(isinstance(row[column], int | float | None) for row in body)
        grid.add_column(line(header), justify="right" if numeric else "left", overflow="fold")
    for row in body:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, int) and not isinstance(value, bool):
        return line(f"{value:,}")
    return line("" if value is None else str(value))


def as_text(renderable: RenderableType) -> str:
    """The output without colours or wrapping, for a pipe or a file."""
    buffer = StringIO()
    Console(file=buffer, width=UNWRAPPED, force_terminal=False, force_jupyter=False).print(renderable)
    return "\n".join(text.rstrip() for text in buffer.getvalue().splitlines())
