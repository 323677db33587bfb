"""How one file is written, as settled once from its head."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Dialect:
    """All that it takes to read any run of a file's records.

    The first record comes after `start` bytes, which hold `header_lines` lines. `pattern` is for raw text.
    The other fields are for delimited text: `header` is the header as written, and `sure` says that it names
    a column of dates and one of types. In a `bordered` table each line begins and ends with the separator.
    A `directives` file (Zeek, W3C) describes itself in lines such as `#fields`. It may spell an empty cell
    as one of `unset`, and have columns of `lists` whose items are parted by `item_separator`.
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
            return data.count(b"\n")
        return data.count(b"\r") + data.count(b"\n") - data.count(b"\r\n")
