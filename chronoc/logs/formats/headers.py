"""Finding the header among the first rows of a sheet or a delimited file."""

from collections.abc import Sequence
from typing import NamedTuple

from chronoc.logs.columns import is_header
from chronoc.logs.settings import Settings

TITLE_ROWS = 50
"""How far down a header may be."""


class Header(NamedTuple):
    """The better of two is the greater: it surely is one, or else is wider, or else is higher up."""

    sure: bool
    width: int
    height: int

    @property
    def row(self) -> int:
        return -self.height


def best_header(rows: Sequence[Sequence[str | None]], settings: Settings) -> Header:
    candidates = [Header(False, 0, 0)]
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        names = [cell for cell in cells if cell and cell.strip()]
        candidates.append(Header(is_header(names, settings), len(names), -number))
        if candidates[-1].sure:
            break
    return max(candidates)
