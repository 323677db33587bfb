"""Quoting in delimited text: where records end, and which lines are not records.

Polars reads only RFC 4180, and may silently merge or truncate other rows. This module finds the few records
that are written otherwise, so that they can be rewritten for Polars or reported with their line numbers.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

import polars as pl

from chronoc.logs.content import MAX_LINE
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.table import MAX_COLUMNS

_LARGE = 2**16
"""From this many bytes, Polars checks the quoting faster than `re` does."""
_SPARE_CELLS = 100
_OFTEN_UNQUOTED = "\t|"
"""Many programs write these separators with no quoting, so a quote that does not pair up is text."""


class Segment(NamedTuple):
    """The bytes from `begin` to `end`, and what they are.

    The kinds are: any number of `standard` (RFC 4180) records; one `irregular` record; `ignored` lines; one
    `literal` line, whose quotes are text; one `broken` line; and an `open` record, whose quoted cell later
    data may close.
    """

    kind: Literal["standard", "irregular", "ignored", "literal", "broken", "open"]
    begin: int
    end: int


class Grammar:
    """Splits one dialect into records and cells. `left_out` is a regular expression for lines to ignore."""

    def __init__(self, separator: str, quote: str, width: int, left_out: str) -> None:
        self._lenient = separator in _OFTEN_UNQUOTED or not quote
        self._has_quotes = bool(quote)
        mark = f"\\x{ord(separator):02x}"
        pad = "" if separator == " " else " *+"
        inside = '[^"]*+(?:""[^"]*+)*+'
        quoted = f'{pad}"({inside})"[ \\r]*?(?={mark}|\\n|\\Z)' if quote else "(?!)()"
        bare = f"[^{mark}\\n]*+"
        cell = f'(?:{quoted.replace(f"({inside})", inside)}|(?!{pad}"){bare})'
        cells = f"\\0*+(?:{cell}{mark}){{0,{width + _SPARE_CELLS}}}+"
        self._record = re.compile(f"{cells}{cell}\\n".encode())
        self._open = re.compile(f'{cells}{pad}"{inside}\\Z'.encode())
        self._cell = re.compile(f"(?:{quoted}|({bare}))(?:({mark})|\\n|\\Z)".encode())
        self._whole_row = re.compile(
            f"(?m)^(?!{mark}){bare}(?:{mark}{bare}){{{max(width - 1, 1)}}}$".encode()
        )
        within = '[^"\\n]' if self._lenient else '[^"]'
        strict = f'(?:"{within}*+(?:""{within}*+)*+"|[^"{mark}\\n]*+)' if quote else '[^"\\n]*+'
        standard = f"{strict}(?:{mark}{strict})*+\\r?\\n"
        self._left_out = f"(?:{left_out})\\n" if left_out else "[^\\s\\S]"
        self._out = re.compile(f"\\s*\\n|{self._left_out}".encode() if left_out else self._left_out.encode())
        self._standard = re.compile(f'(?:(?!{self._left_out})(?:[^"\\n]*+\\n|{standard}))*+'.encode())
        self._all_standard = f"^(?:{standard.replace('*+', '*')})*$"  # Polars never backtracks.

    def records(self, data: bytes, last: bool) -> Iterator[Segment]:
        """The segments of `data`, which ends with a line feed. If it is the `last`, no record stays open."""
        at = 0
        if len(data) >= _LARGE and self._is_standard(data):
            yield Segment("standard", 0, at := len(data))
        while at < len(data):
            yield (record := self._record_at(data, at, last))
            at = record.end

    def cells(self, record: bytes) -> list[bytes]:
        found = []
        for cell in self._cell.finditer(record):
            found.append(cell[2].removesuffix(b"\r") if cell[1] is None else cell[1].replace(b'""', b'"'))
            if not cell[3] or len(found) > MAX_COLUMNS:
                break
        return found

    def record_end(self, data: bytes, at: int) -> int:
        """Where the one record that begins at `at` ends."""
        return self._irregular(data, at, last=True).end

    def _is_standard(self, data: bytes) -> bool:
        try:
            text = pl.Series([data]).cast(pl.String)
        except pl.exceptions.PolarsError:  # It is in another encoding.
            return False
        if b'"' in data and not text.str.contains(self._all_standard).item():
            return False
        return not (self._out.match(data) or text.str.contains(f"\\n{self._left_out}").item())

    def _record_at(self, data: bytes, at: int, last: bool) -> Segment:
        if out := self._out.match(data, at):
            return Segment("ignored", at, out.end())
        lines = self._standard.match(data, at)
        if lines and lines.end() > at:
            return Segment("standard", at, lines.end())
        return self._irregular(data, at, last)

    def _irregular(self, data: bytes, at: int, last: bool) -> Segment:
        line_end = data.index(b"\n", at) + 1
        whole = self._record.match(data, at, at + MAX_LINE) if self._has_quotes else None
        may_close = self._has_quotes and not last and len(data) - at < MAX_LINE
        if whole or (may_close and self._open.match(data, at)):
            end = whole.end() if whole else len(data)
            # A quote that begins one row's cell and a quote that ends a later row's do not join the two.
            swallows_rows = (
                self._lenient
                and self._whole_row.match(data, at, line_end)
                and self._whole_row.search(data, line_end, end)
            )
            if not swallows_rows:
                return Segment("irregular" if whole else "open", at, end)
        return Segment("literal" if self._lenient else "broken", at, line_end)


@lru_cache(maxsize=64)
def grammar_of(separator: str, quote: str = '"', width: int = MAX_COLUMNS, left_out: str = "") -> Grammar:
    return Grammar(separator, quote, width, left_out)


def _may_end_in_quotes(lines: bytes, separator: str) -> bool:
    """False if the last quote that is not doubled is in no position to open a cell."""
    if (last := lines.rfind(b'"')) < 0:
        return False
    before, _, _ = lines[max(last - _LARGE, 0) : last + 1].replace(b'""', b"").rpartition(b'"')
    return not before or before[-1] in f"{separator}\n \0".encode()


def records_end(lines: bytes, dialect: Dialect) -> int:
    """Where the whole records end in `lines`, which ends with a line feed."""
    if not dialect.quote or not _may_end_in_quotes(lines, dialect.separator):
        return len(lines)
    grammar = grammar_of(dialect.separator, dialect.quote, len(dialect.names) + 2 * dialect.bordered)
    records = grammar.records(lines, last=False)
    return next((record.begin for record in records if record.kind == "open"), len(lines))
