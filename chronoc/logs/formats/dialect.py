"""How one file is laid out: its dialect, and where its header and footer are."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from chronoc.logs.columns import is_header
from chronoc.logs.content import count_line_feeds
from chronoc.logs.settings import Settings


@dataclass(frozen=True)
class Dialect:
    """Everything needed to read any part of a file that begins and ends with whole records.

    The first record comes after `start` bytes, which hold `header_lines` lines. `pattern` is for raw text.
    The other fields are for delimited text: `header` is the header as written, and `sure` says that it names
    a column of dates and one of types. In a `bordered` table each line begins and ends with the separator. A
    `directives` file (Zeek, W3C) describes itself in lines such as `#fields`. It may write an empty cell as
    one of `unset`, and have columns of `lists` whose items are separated by `item_separator`.
    """

    format: str
    line_end: str = "\n"
    start: int = 0
    header_lines: int = 0
    pattern: str | None = None
    separator: str = ","
    quote: str = '"'
    names: tuple[str, ...] = ()
    header: str = ""
    sure: bool = True
    bordered: bool = False
    directives: bool = False
    unset: tuple[str, ...] = ()
    lists: tuple[str, ...] = ()
    item_separator: str = ","

    def to_json(self) -> dict[str, Any]:
        return {
            key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Dialect":
        values: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
        }
        return cls(**values)

    def count_lines(self, data: bytes) -> int:
        """How many lines end in `data`."""
        if self.line_end == "\n":
            return count_line_feeds(data)
        return data.count(b"\r") + data.count(b"\n") - data.count(b"\r\n")


TITLE_ROWS = 50
"""How far down a header may be."""
TOTAL = r"(?i:(?:grand |sub-?)?totals?)"
_ROW_WORD = r"(?i:rows?|records?|events?|entries|lines?|items?)"
FOOTER = (
    rf"\(?[0-9]+ {_ROW_WORD}(?:\(s\))?(?: [a-z ]+)?\)?\.?(?: \([0-9.]+ sec\))?"
    rf"|(?:{TOTAL}(?: {_ROW_WORD})?|{_ROW_WORD}|Count):? +[0-9]+(?: {_ROW_WORD})?"
    r"|Completion time: [-+0-9T:.]+"
    r"|Time: [0-9.]+ ?m?s|[-*= ]*(?i:end of (?:report|file|log|data|export))[-*=. ]*"
)
"""A regular expression for a last line such as `(2 rows)` or `Total: 2`."""


class Header(NamedTuple):
    """A candidate header. They sort by being `sure`, then by `width`, then by being nearer the top."""

    sure: bool
    width: int
    minus_row: int

    @property
    def row(self) -> int:
        return -self.minus_row


def best_header(rows: Sequence[Sequence[str | None]], settings: Settings) -> Header:
    """The likeliest header among the first rows of a sheet or a delimited file."""
    candidates = [Header(False, 0, 0)]
    for number, cells in enumerate(rows[:TITLE_ROWS]):
        names = [cell for cell in cells if cell and cell.strip()]
        candidates.append(Header(is_header(names, settings), len(names), -number))
        if candidates[-1].sure:
            break
    return max(candidates)
