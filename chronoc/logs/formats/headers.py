"""The header among the first rows of a sheet or a delimited file, and the footer below its last."""

from collections.abc import Sequence
from typing import NamedTuple

from chronoc.logs.columns import is_header
from chronoc.logs.settings import Settings

TITLE_ROWS = 50
"""How far down a header may be."""
TOTAL = r"(?i:(?:grand |sub-?)?totals?)"
_COUNTED = r"(?i:rows?|records?|events?|entries|lines?|items?)"
FOOTER = (
    rf"\(?[0-9]+ {_COUNTED}(?:\(s\))?(?: [a-z ]+)?\)?\.?(?: \([0-9.]+ sec\))?"
    rf"|(?:{TOTAL}(?: {_COUNTED})?|{_COUNTED}|Count):? +[0-9]+(?: {_COUNTED})?"
    r"|Time: [0-9.]+ ?m?s|[-*= ]*(?i:end of (?:report|file|log|data|export))[-*=. ]*"
)
"""A regular expression for a last line such as `(2 rows)` or `Total: 2`."""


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
