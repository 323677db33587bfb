"""The stretches of a file that can be read apart."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from chronoc.cluster.room import TEXT_BYTES, row_bytes, text_bytes
from chronoc.errors import LogError
from chronoc.logs.batches import before_open_cell
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats import columnar, delimited
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.sources import is_blank, read_content, reader_for
from chronoc.logs.table import Table

_CLOSING = re.compile(rb'(?:[^"\n]|"")*"[,;\t|\r\n]')
_SAMPLE = 10_000
_RUNS, _LONGEST_RUN = 4, 2**18
"""A stretch of lines is made of at least so many runs, each short enough to stay in the cache."""
_PACKING = 10
"""How many times smaller gzip, or a workbook, usually makes a log."""


@dataclass(frozen=True)
class Stretch:
    """The rows or the bytes from `begin` to `end` of the file `name`, which any process finds at `location`.

    To read it takes about `work` bytes of memory. Lines are read after the `header`, with which they start
    at `first_line`. Those of a packed file cannot be found again, so they are carried as `data`.
    """

    name: str
    location: str
    kind: Literal["rows", "lines", "whole", "blank"] = "whole"
    work: int = 0
    begin: int = 0
    end: int = 0
    is_in_a_store: bool = False
    header: bytes = b""
    first_line: int = 1
    data: bytes | None = None

    def table(self, settings: Settings) -> Table:
        if self.kind == "rows":
            rows = self._scanned().slice(self.begin, self.end - self.begin)
            table = columnar.read_rows(rows, self.name, settings)
            return replace(table, lines=table.lines + self.begin)
        if self.kind == "whole":
            return read_content(self._content(), settings)
        data = self.header + (self._bytes() if self.data is None else self.data)
        return read_content(Content(self.name, data, first_line=self.first_line), settings)

    def measured(self, settings: Settings) -> "Stretch":
        """The whole file, with the work of reading it."""
        if self.is_in_a_store:
            return self._of_rows(self.end, settings)
        content = self._content()
        if is_blank(content):
            return replace(self, kind="blank")
        reader, size = reader_for(content.opening(), settings), len(content.data)
        if content.is_packed or reader == "excel":
            size *= _PACKING
        elif reader == "columnar":
            with columnar.faults_of(self.name):
                return self._of_rows(self._scanned().select(pl.len()).collect().item(), settings)
        return replace(self, work=size if reader == "xes" else size * TEXT_BYTES)

    def cut(self, work: int, settings: Settings) -> Iterator["Stretch"]:
        """The file in even stretches of about so much `work`, if it can be cut."""
        parts = -(-self.work // work)
        if self.kind == "rows":
            size, part = -(-self.end // parts), replace(self, work=self.work // parts)
            yield from (
                replace(part, begin=at, end=min(at + size, self.end)) for at in range(0, self.end, size)
            )
        elif (header := _header_of((content := self._content()).opening(), settings)) is None:
            yield self
        else:
            part = replace(self, kind="lines", work=work, header=header, end=len(header))
            size = max(self.work // parts // TEXT_BYTES, 1)
            rows = _whole_rows(content.blocks(), len(header), min(size // _RUNS + 1, _LONGEST_RUN))
            for runs in _gathered(rows, size):
                part = replace(part, begin=part.end, end=part.end + sum(map(len, runs)))
                yield replace(part, data=b"".join(runs)) if content.is_packed else part
                lines = sum(int(np.count_nonzero(np.frombuffer(run, np.uint8) == ord("\n"))) for run in runs)
                part = replace(part, first_line=part.first_line + lines)

    def _of_rows(self, rows: int, settings: Settings) -> "Stretch":
        cells = pl.DataFrame()
        if settings.attributes:
            with columnar.faults_of(self.name):
                first = columnar.read_rows(self._scanned().head(_SAMPLE), self.name, settings).frame
            cells = pl.DataFrame([column for column in first if find(column.name, settings.attributes)])
        each = row_bytes(len(settings.attributes or ()), text_bytes(cells), cells.height)
        return replace(self, kind="rows", end=rows, work=rows * each)

    def _content(self) -> Content:
        return replace(Content.of_file(Path(self.location)), name=self.name)

    def _bytes(self) -> bytes:
        try:
            with Path(self.location).open("rb") as file:
                file.seek(self.begin)
                return file.read(self.end - self.begin)
        except OSError as error:
            raise LogError(f"cannot read {self.location}: {error.strerror}.") from None

    def _scanned(self) -> pl.LazyFrame:
        if self.is_in_a_store:
            return pl.scan_parquet(self.location, glob=False, hive_partitioning=False)
        return columnar.scanned(self._content())


def _header_of(opening: Content, settings: Settings) -> bytes | None:
    """What comes before the first row, in a file that can be cut between its lines."""
    reader, head = reader_for(opening, settings), opening.head
    if (
        "\n".encode(settings.given.get("encoding") or "utf-8")[-2:] not in (b"\n", b"\xbf\n")
        or "\n" not in head
    ):
        return None
    if reader != "delimited":
        return b"" if reader == "json_lines" and not head.lstrip().startswith("[") else None
    layout, end = delimited.best_layout(opening, settings), 0
    for _ in range(layout.top):
        end = opening.data.find(b"\n", end) + 1
    return opening.data[:end] if layout.found.sure and end else None


def _whole_rows(blocks: Iterable[bytes], header: int, size: int) -> Iterator[bytes]:
    """What follows so many bytes of `header`, in runs of about `size`."""
    pending, reach = b"", size
    for block in blocks:
        pending, header, begin = pending + block[header:], 0, 0
        while len(pending) > begin + reach:
            lines = pending[begin : pending.rfind(b"\n", begin, begin + reach) + 1]
            rows = lines[: _outside_quotes(lines)] if b'"' in lines else lines
            if not rows and reach > 2 * MAX_LINE:  # The reader will name the line that is too long.
                rows = pending[begin : begin + reach]
            begin, reach = begin + len(rows), size if rows else 2 * reach
            yield rows
        pending = pending[begin:]
    yield pending


def _gathered(runs: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """Runs that add up to about `size`. The last are never a mere scrap, which might lack some columns."""
    full: list[bytes] = []
    filling: list[bytes] = []
    filled = 0
    for run in runs:
        filling.append(run)
        if (filled := filled + len(run)) >= size:
            yield from [full] if full else ()
            full, filling, filled = filling, [], 0
    yield from [full, filling] if full and 2 * filled > size else [full + filling]


def _outside_quotes(lines: bytes) -> int:
    """The last line end that is in no quoted cell. A stray quote, as in `19" rack`, opens none."""
    end, is_open = len(lines), lines.count(b'"') % 2
    while is_open and len(lines) - end <= MAX_LINE:
        begin = lines.rfind(b"\n", 0, end - 1) + 1
        end, is_open = begin, (is_open + lines.count(b'"', begin, end)) % 2
    end = len(lines) if is_open else end
    earlier = before_open_cell(lines[:end])  # After a stray quote, an even number leaves a cell open.
    return end if not is_open and _CLOSING.match(lines, earlier) else earlier
