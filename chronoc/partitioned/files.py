"""Lists the files of a log, estimates the memory to read them, and splits them into chunks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from chronoc.errors import LogError
from chronoc.jit import even_slices
from chronoc.logs.content import Content, previous_files
from chronoc.logs.formats import frames, registry
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.registry import with_partition_columns
from chronoc.logs.names import find
from chronoc.logs.reading import is_blank, natural_order, paths_of
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable
from chronoc.partitioned.resources import TEXT_BYTES, is_in_object_store, row_bytes, text_bytes
from chronoc.partitioned.runners import Runner, Task, TaskResult
from chronoc.partitioned.worker_messages import WorkerMessage, captured_messages, log_once

_SAMPLE_ROWS = 10_000
_RUNS, _LONGEST_RUN = 4, 2**18
"""A chunk of text is gathered from at least `_RUNS` runs of lines, each small enough for the cache."""
_COMPRESSION_RATIO = 10
"""The usual compression ratio of a compressed file or a workbook."""


@dataclass(frozen=True)
class FileRange:
    """The rows or the bytes from `begin` to `end` of the file `name`, which workers open at `location`.

    Reading it takes about `memory` bytes. Lines are read in the file's `dialect`, and are numbered from
    `first_line`. A compressed file has no random access, so its lines are carried as `data`. `previous`
    is the file that came before it in a rotated log.
    """

    name: str
    location: str
    kind: Literal["rows", "lines", "whole", "blank"] = "whole"
    memory: int = 0
    begin: int = 0
    end: int = 0
    is_in_object_store: bool = False
    dialect: Dialect | None = None
    first_line: int = 1
    data: bytes | None = None
    previous: Path | None = None

    def table(self, settings: Settings) -> RawTable:
        if self.kind == "rows":
            rows = self._scanned().slice(self.begin, self.end - self.begin)
            table = frames.read_rows(rows, self.name, settings)
            return with_partition_columns(replace(table, lines=table.lines + self.begin), settings)
        if self.kind == "whole" or self.dialect is None:
            return registry.read(self._content(), settings)
        data = self._bytes() if self.data is None else self.data
        return registry.read_records(
            Content(self.name, data, first_line=self.first_line), self.dialect, settings
        )

    def measured(self, settings: Settings) -> "FileRange":
        """The whole file, with its kind and the memory that reading it takes."""
        if self.is_in_object_store:
            return self._of_rows(self.end, settings)
        content = self._content()
        if is_blank(content):
            return replace(self, kind="blank")
        dialect, size = registry.settle_whole(content, settings), len(content.data)
        if content.is_packed or dialect.format == "excel":
            size *= _COMPRESSION_RATIO
        elif content.data[:6].startswith((frames.PARQUET, frames.ARROW_FILE)):
            with frames.file_errors(self.name):
                return self._of_rows(self._scanned().select(pl.len()).collect().item(), settings)
        is_streamed = registry.FORMATS[dialect.format].streamed
        return replace(self, dialect=dialect, memory=size if is_streamed else size * TEXT_BYTES)

    def split(self, memory: int, settings: Settings) -> Iterator["FileRange"]:
        """The file in even chunks that each take about `memory`, or whole if it cannot be split."""
        chunks = -(-self.memory // memory)
        if self.kind == "rows":
            size, chunk = -(-self.end // chunks), replace(self, memory=self.memory // chunks)
            yield from (
                replace(chunk, begin=at, end=min(at + size, self.end)) for at in range(0, self.end, size)
            )
        elif self.dialect is None or not _can_split(self.dialect, settings):
            yield self
        else:
            content, dialect = self._content(), self.dialect
            chunk = replace(
                self, kind="lines", memory=memory, end=dialect.start, first_line=1 + dialect.header_lines
            )
            size = max(self.memory // chunks // TEXT_BYTES, 1)
            rows = registry.runs(content.blocks(), dialect, min(size // _RUNS + 1, _LONGEST_RUN))
            for runs in _grouped(rows, size):
                chunk = replace(chunk, begin=chunk.end, end=chunk.end + sum(map(len, runs)))
                yield replace(chunk, data=b"".join(runs)) if content.is_packed else chunk
                chunk = replace(chunk, first_line=chunk.first_line + sum(map(dialect.count_lines, runs)))

    def _of_rows(self, rows: int, settings: Settings) -> "FileRange":
        cells = pl.DataFrame()
        wanted = settings.attributes
        if wanted is None or wanted:
            with frames.file_errors(self.name):
                first = frames.read_rows(self._scanned().head(_SAMPLE_ROWS), self.name, settings).frame
            cells = pl.DataFrame([column for column in first if wanted is None or find(column.name, wanted)])
        each = row_bytes(cells.width if wanted is None else len(wanted), text_bytes(cells), cells.height)
        return replace(self, kind="rows", end=rows, memory=rows * each)

    def _content(self) -> Content:
        return replace(Content.of_file(Path(self.location)), name=self.name, previous=self.previous)

    def _bytes(self) -> bytes:
        try:
            with Path(self.location).open("rb") as file:
                file.seek(self.begin)
                return file.read(self.end - self.begin)
        except OSError as error:
            raise LogError(f"cannot read {self.location}: {error.strerror}.") from None

    def _scanned(self) -> pl.LazyFrame:
        if self.is_in_object_store:
            return pl.scan_parquet(self.location, glob=False, hive_partitioning=False)
        return frames.scanned(self._content())


def _can_split(dialect: Dialect, settings: Settings) -> bool:
    """Raw text cannot be split, since a line may say that the previous one was repeated."""
    return registry.can_cut(dialect, settings) and dialect.format != "raw_text"


def _grouped(runs: Iterable[bytes], size: int) -> Iterator[list[bytes]]:
    """Groups of about `size` bytes. A short last one might lack columns, so it joins the one before."""
    full: list[bytes] = []
    filling: list[bytes] = []
    filled = 0
    for run in runs:
        filling.append(run)
        if (filled := filled + len(run)) >= size:
            yield from [full] if full else ()
            full, filling, filled = filling, [], 0
    yield from [full, filling] if full and 2 * filled > size else [full + filling]


_FILES_PER_TASK = 100


def list_files(runner: Runner, names: Sequence[str], settings: Settings) -> list[FileRange]:
    """The measured files. Workers list absolute paths and URLs, since this machine may not see them."""
    if all(is_in_object_store(name) or Path(name).is_absolute() for name in names):
        [((files, messages), _)] = runner.run([Task(partial(_listed, names))])
    else:
        files, messages = _listed(names).answer
    log_once([messages])
    groups = even_slices(len(files), -(-len(files) // _FILES_PER_TASK))
    measured = runner.run(Task(partial(_measured, files[group], settings)) for group in groups)
    return [file for result in measured for file in result.answer]


def _listed(names: Sequence[str]) -> TaskResult[tuple[list[FileRange], list[WorkerMessage]]]:
    first: dict[str, FileRange] = {}
    with captured_messages() as messages:
        for file in (file for name in names for file in _files_named(name)):
            first.setdefault(file.location, file)  # Two globs may overlap.
    previous = previous_files(map(Path, first))
    files = [replace(file, previous=previous.get(Path(file.location))) for file in first.values()]
    return TaskResult((files, messages))


def _measured(files: Sequence[FileRange], settings: Settings) -> TaskResult[list[FileRange]]:
    return TaskResult([file.measured(settings) for file in files])


def _files_named(name: str) -> list[FileRange]:
    if not is_in_object_store(name):
        return [FileRange(str(path), str(path.resolve())) for path in paths_of(name)]
    try:
        rows = pl.scan_parquet(name, hive_partitioning=False, include_file_paths="\0", extra_columns="ignore")
        found = rows.group_by("\0").len().collect(engine="streaming").rows()
    except (pl.exceptions.PolarsError, OSError) as error:
        raise LogError(f"cannot read Parquet from {name}: {str(error).splitlines()[0]}") from None
    if not found:
        raise LogError(f"{name} holds no row. Name Parquet files, as in s3://BUCKET/alarms/*.parquet.")
    scheme = name.partition("://")[0]
    sizes = {path if is_in_object_store(path) else f"{scheme}://{path}": size for path, size in found}
    return [
        FileRange(one, one, end=sizes[one], is_in_object_store=True)
        for one in sorted(sizes, key=natural_order)
    ]
