"""Damaged lines of a stream, rewritten so that their date, type and sequence still count.

A stream cannot stop for its user to correct a line, and a lost row may raise a false alert of an absence.
"""

import csv
import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from io import StringIO

from chronoc.logs.content import Content
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.table import Table

_ESCAPE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_NEXT_MEMBER = re.compile(r',\s*(?:"|$)')


def repaired(
    records: Content, table: Table, dialect: Dialect, roles: Collection[str], encoding: str
) -> Content:
    """The records, with each faulty line of their `table` rewritten if that can be done."""
    data = records.data[:]
    lines = (
        data.splitlines(keepends=True) if dialect.line_end == "\r" else re.findall(rb"[^\n]*\n|[^\n]+", data)
    )
    starts = [*(table.line_numbers() - records.first_line).tolist(), len(lines)]
    for row in table.faults:
        if any(line.strip() for line in lines[starts[row] + 1 : starts[row + 1]]):
            continue  # The record spans several lines.
        text = lines[starts[row]].decode(encoding, "backslashreplace").strip("\0\r\n")
        line = _json_line(text) if dialect.format == "json_lines" else _delimited_line(text, dialect, roles)
        if line is not None:
            lines[starts[row]] = (line + dialect.line_end).encode(encoding, "backslashreplace")
    return replace(records, data=b"".join(lines))


def _json_line(text: str) -> str | None:
    """With stray backslashes and control characters escaped, and without a last member that is cut short."""
    text = _ESCAPE.sub(lambda escape: escape[1] or r"\\", text.strip())
    text = re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", text)
    cuts = [member.start() for member in _NEXT_MEMBER.finditer(text)][-1:]
    for line in (text, *(text[:cut] + "}" for cut in cuts)):
        with suppress(ValueError, RecursionError):
            return line if isinstance(json.loads(line), dict) else None
    return None


def _delimited_line(text: str, dialect: Dialect, roles: Collection[str]) -> str | None:
    """The cells with a role are kept if they come first. The rest is kept if it belongs to one column."""
    count, separator = len(roles), dialect.separator
    if dialect.bordered or set(dialect.names[:count]) != set(roles) or len(dialect.names) == count:
        return None
    *cells, rest = text.split(separator, count)
    if len(cells) < count or not all(re.fullmatch('[^"]*|"[^"]*"', cell) for cell in cells):
        return None
    line = StringIO()
    cells = [cell.strip('"') for cell in cells] + [rest] * (len(dialect.names) == count + 1)
    csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
    return line.getvalue()
