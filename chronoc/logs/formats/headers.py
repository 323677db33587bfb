"""Finding the header among the first rows of a sheet or a delimited file."""

from collections.abc import Sequence
from typing import NamedTuple

from chronoc.logs.columns import roles_in
from chronoc.logs.settings import Settings

TITLE_ROWS = 50
"""How far down a header may be."""


class Header(NamedTuple):
    """The better of two is the greater: it names more roles, or else it is wider, or else it is higher up."""

    roles: int
    width: int
    height: int

    @property
    def row(self) -> int:
        return -self.height


def best_header(rows: Sequence[Sequence[str | None]], settings: Settings) -> Header:
    candidates = [Header(0, 0, 0)]
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        names = [cell for cell in cells if cell and cell.strip()]
        # One usual name proves little: a title or a row of data may hold the word "start" or "alarm".
        roles = roles_in(names, settings)
        candidates.append(Header(roles if roles > 1 else 0, len(names), -number))
        if roles > 1:
            break
    return max(candidates)
