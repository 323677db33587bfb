"""Column names, matched whatever their case, spacing and punctuation."""

import re
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """The name without case, spaces or punctuation, for comparing.

    >>> folded(" Case ID"), folded("case_id")
    ('caseid', 'caseid')
    """
    return re.sub(r"[\W_]+", "", normalize("NFC", name)).casefold() or name


def find(name: str, columns: Iterable[str]) -> str | None:
    """The column called `name`, or else the first whose name differs only in case or punctuation."""
    alike = [column for column in columns if folded(column) == folded(name)]
    return name if name in alike else next(iter(alike), None)


def distinct(header: Iterable[str | None]) -> list[str]:
    """A unique column name for each cell of a header.

    >>> distinct(["", " time", "note", "note"])
    ['column_1', 'time', 'note', 'note_4']
    """
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        # Polars would take `*` and `^...$` for patterns.
        name = (cell or "").strip().lstrip("*^") or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
