"""A log's files, and the stretches of them that can be read apart."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from chronoc.cluster.room import TEXT_BYTES, row_bytes
from chronoc.errors import LogError
from chronoc.logs.batches import before_open_cell
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.formats import columnar, delimited
from chronoc.logs.settings import Settings
from chronoc.logs.sources import is_blank, natural_order, paths_of, read_content, reader_for
from chronoc.logs.table import Table

_STORE = re.compile(r"(s3a?|gc?s|az|azure|abfss?|adl|file)://")
_PACKING = 10
"""How many times smaller gzip, or a workbook, usually makes a log."""


@dataclass(frozen=True)
class Stretch:
    """The rows or the bytes from `begin` to `end` of the file `name`, which any process finds at `location`.

    To read it takes about `work` bytes of memory. Lines are read after the file's first `header` bytes,
    with which they start at `first_line`.
    """

    name: str
    location: str
    kind: Literal["rows", "lines", "whole", "blank"] = "whole"
    work: int = 0
    begin: int = 0
    end: int = 0
    header: int = 0
    first_line: int = 1

    def table(self, settings: Settings) -> Table:
        if self.kind == "rows":
            rows = self._scanned().slice(self.begin, self.end - self.begin)
            table = columnar.read_rows(rows, self.name, settings)
            return replace(table, lines=table.lines + self.begin)
        if self.kind == "whole":
            return read_content(self.content(), settings)
        data = self._bytes(0, self.header) + self._bytes(self.begin, self.end)
        return read_content(Content(self.name, data, first_line=self.first_line), settings)

    def content(self) -> Content:
        return replace(Content.of_file(Path(self.location)), name=self.name)

    def measured(self, settings: Settings) -> "Stretch":
        """The whole file, with how it can be cut and the work of reading it."""
        if self.kind == "rows":
            return self._of_rows(self.end, settings)
        content = self.content()
        if is_blank(content):
            return replace(self, kind="blank")
        reader, size = reader_for(content.opening(), settings), len(content.data)
        if content.is_packed or reader == "excel":
            return replace(self, work=size * _PACKING * TEXT_BYTES)
        if reader == "columnar":
            with columnar.faults_of(self.name):
                return self._of_rows(self._scanned().select(pl.len()).collect().item(), settings)
        if (header := _header_bytes(content, reader, settings)) is None:
            return replace(self, work=size if reader == "xes" else size * TEXT_BYTES)
        return replace(self, kind="lines", work=size * TEXT_BYTES, begin=header, end=size, header=header)

    def cut(self, work: int) -> list["Stretch"]:
        """The file in even stretches of up to so much `work`, if it can be cut."""
        if self.work <= work or self.kind == "whole":
            return [self]
        parts = -(-self.work // work)
        size = max(-(-(self.end - self.begin) // parts), 1)
        part = replace(self, work=self.work // parts)
        if self.kind == "lines":
            return list(part._at_line_ends(size)) or [self]
        return [replace(part, begin=at, end=min(at + size, self.end)) for at in range(0, self.end, size)]

    def _of_rows(self, rows: int, settings: Settings) -> "Stretch":
        return replace(self, kind="rows", end=rows, work=rows * row_bytes(len(settings.attributes or ())))

    def _at_line_ends(self, size: int) -> Iterator["Stretch"]:
        begin, line = self.begin, 1
        while begin < self.end:
            reach, whole = size, 0
            while not whole:
                data = self._bytes(begin, min(begin + reach, self.end))
                if begin + reach >= self.end or reach > size + 2 * MAX_LINE:
                    whole = len(data)
                else:
                    whole = data.rfind(b"\n") + 1
                    whole = before_open_cell(data[:whole]) if self.header else whole
                reach *= 2
            yield replace(self, begin=begin, end=begin + whole, first_line=line)
            begin, line = begin + whole, line + data.count(b"\n", 0, whole)

    def _bytes(self, begin: int, end: int) -> bytes:
        try:
            with Path(self.location).open("rb") as file:
                file.seek(begin)
                return file.read(end - begin)
        except OSError as error:
            raise LogError(f"cannot read {self.location}: {error.strerror}.") from None

    def _scanned(self) -> pl.LazyFrame:
        if is_in_a_store(self.location):
            return pl.scan_parquet(self.location, glob=False, hive_partitioning=False)
        return columnar.scanned(self.content())


def _header_bytes(content: Content, reader: str, settings: Settings) -> int | None:
    """How many bytes come before the first row, in a file that can be cut between its lines."""
    if "\n".encode(settings.given.get("encoding") or "utf-8")[-2:] not in (b"\n", b"\xbf\n"):
        return None
    if "\n" not in content.head or (reader == "json_lines" and content.head.lstrip().startswith("[")):
        return None
    if reader != "delimited":
        return 0 if reader == "json_lines" else None
    layout, end = delimited.best_layout(content, settings), 0
    for _ in range(layout.top):
        end = content.data.find(b"\n", end) + 1
    return end if layout.found.sure and end else None


def is_in_a_store(name: object) -> bool:
    return isinstance(name, str) and _STORE.match(name) is not None


def names_of(source: Any) -> list[str] | None:
    """The paths, folders, globs or addresses in `source`; or None if it holds frames, events or pipes."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and item != "-" for item in items):
        return None
    names = list(map(os.fspath, items))
    is_pipe = any(os.path.exists(n) and not (os.path.isfile(n) or os.path.isdir(n)) for n in names)  # noqa: PTH110, PTH112, PTH113
    return None if is_pipe else names


def files_named(name: str) -> list[Stretch]:
    if not is_in_a_store(name):
        return [Stretch(str(path), str(path.resolve())) for path in paths_of(name)]
    try:
        rows = pl.scan_parquet(name, hive_partitioning=False, include_file_paths="\0", extra_columns="ignore")
        sizes = dict(rows.group_by("\0").len().collect(engine="streaming").rows())
    except (pl.exceptions.PolarsError, OSError) as error:
        raise LogError(f"cannot read Parquet from {name}: {str(error).splitlines()[0]}") from None
    if not sizes:
        raise LogError(f"{name} holds no row. Name Parquet files, as in s3://BUCKET/alarms/*.parquet.")
    addresses = {in_full(path, name): size for path, size in sizes.items()}
    return [Stretch(one, one, "rows", end=addresses[one]) for one in sorted(addresses, key=natural_order)]


def in_full(path: str, name: str) -> str:
    return path if is_in_a_store(path) else f"{name.partition('://')[0]}://{path}"


def each_once(files: Sequence[Stretch]) -> list[Stretch]:
    """Two globs may overlap."""
    first: dict[str, Stretch] = {}
    for file in files:
        first.setdefault(file.location, file)
    return list(first.values())
