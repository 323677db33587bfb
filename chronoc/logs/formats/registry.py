"""The registry of formats, and how a file of any format is read: whole, in chunks or as a stream.

A file's `Dialect` is settled once, from its first lines (its *head*). A *run* is any number of whole records.
`records_end` finds where a run ends, and `read_records` reads it, so a file gives the same rows however it is
cut.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from mmap import mmap
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

import polars as pl

from chronoc.errors import LogError, require_choice
from chronoc.jit import THREADS, on_threads
from chronoc.logs.columns import displaces_a_column
from chronoc.logs.content import MAX_LINE, Content, has_ascii_lines
from chronoc.logs.formats import delimited, excel, frames, json_events, quoting, raw_text, spmf, xes
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.presets import PRESETS
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable

_RUN = 2**23
"""How many bytes of a file are read at once."""
_CR_AS_LF = bytes.maketrans(b"\r", b"\n")


@dataclass(frozen=True)
class Format:
    """How one format is recognised and read.

    A file has this format if it begins with one of the `signatures`, or else if its extension is one of the
    `names`, or else if `fits` accepts its head. The names are also the values of `--input-format`.

    Give either `read`, for a whole file, or `read_records`, for any run of records in UTF-8. Only the second
    allows streams and chunks. `settle` chooses the dialect, if the format has several. `records_end` is
    needed if records can span lines. The `read` of a `streamed` format decompresses the file itself.
    """

    names: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    fits: Callable[[Content, Settings], bool] | None = None
    settle: Callable[[Content, Settings, bool], Dialect | None] | None = None
    read: Callable[[Content, Settings], RawTable] | None = None
    read_records: Callable[[Content, Dialect, Settings], RawTable] | None = None
    records_end: Callable[[bytes, Dialect], int] | None = None
    streamed: bool = False


def _has_header(head: Content, settings: Settings) -> bool:
    dialect = delimited.settle(head, settings, True)
    return dialect is not None and dialect.sure


def _is_raw_text(head: Content, settings: Settings) -> bool:
    if json_events.has_object_lines(head, settings):
        return raw_text.fitting_preset(head) is not None
    return raw_text.fitting_pattern(head, settings) is not None


def _settle_raw_text(head: Content, settings: Settings, complete: bool) -> Dialect:
    return Dialect(
        "raw_text", pattern=settings.given.get("pattern") or raw_text.fitting_pattern(head, settings)
    )


FORMATS = {
    "parquet": Format(("parquet", "pq"), (frames.PARQUET,), read=frames.read_file),
    "arrow": Format(
        ("arrow", "arrows", "feather", "ipc"),
        (frames.ARROW_FILE, frames.ARROW_STREAM),
        read=frames.read_file,
    ),
    "excel": Format(("excel", "xlsx", "xlsm", "xls", "ods"), excel.SIGNATURES, read=excel.read),
    "json": Format(
        ("json",), fits=json_events.is_document, settle=json_events.settle, read=json_events.read_document
    ),
    "xes": Format(("xes",), fits=xes.fits, read=xes.read, streamed=True),
    "spmf": Format(("spmf",), fits=spmf.fits, read=spmf.read),
    "delimited": Format(
        ("csv", "tsv"),
        fits=_has_header,
        settle=delimited.settle,
        read_records=delimited.read_records,
        records_end=quoting.records_end,
    ),
    "raw_text": Format((), fits=_is_raw_text, settle=_settle_raw_text),
    "json_lines": Format(
        ("jsonl", "ndjson"),
        fits=json_events.has_object_lines,
        settle=json_events.settle,
        read_records=json_events.read_records,
    ),
}
"""Every format, in the order in which `fits` is tried. To add one, write its module and list it here."""
BY_NAME = {name: key for key, format in FORMATS.items() for name in format.names}


def read(content: Content, settings: Settings) -> RawTable:
    """The table of a whole file."""
    dialect = settle_whole(content, settings)
    format, encoding = FORMATS[dialect.format], settings.given.get("encoding")
    if format.read is not None:
        return with_partition_columns(
            format.read(content if format.streamed else content.unpacked(), settings), settings
        )
    if not has_ascii_lines(encoding):
        given: Any = {**settings.given, "encoding": None}
        return read(content.unpacked().in_utf8(encoding), replace(settings, given=given))
    blocks = content.blocks() if content.is_packed else [content.data]
    if format.read_records is None:
        return _read_raw_text(content, b"".join(blocks), dialect, settings)
    waiting, tables = _numbered(runs(blocks, dialect, _RUN), content, dialect), []
    while batch := [(copy_context(), run) for run in islice(waiting, THREADS)]:
        # Each thread takes this one's context, which decides where its notes go.
        tables += on_threads(lambda job: job[0].run(read_records, job[1], dialect, settings), batch)
    return RawTable.joined([table for table in tables if table.frame.height] or tables[:1])


def _read_raw_text(content: Content, data: bytes, dialect: Dialect, settings: Settings) -> RawTable:
    """Raw text is read in one run, since a line may repeat any earlier one, even of the previous file."""
    lines = Content(content.name, data[dialect.start :], first_line=content.first_line)
    table = read_records(lines, dialect, settings)
    if table.lost_repeats is None or content.previous is None:
        return table
    ending = b"".join(deque(Content.of_file(content.previous).blocks(), maxlen=2))
    _, earlier = read_on(Content(str(content.previous), ending), dialect, settings)
    return read_on(lines, dialect, settings, earlier)[0]


def _numbered(runs: Iterable[bytes], content: Content, dialect: Dialect) -> Iterator[Content]:
    line = content.first_line + dialect.header_lines
    for run in runs:
        yield Content(content.name, run, first_line=line)
        line += dialect.count_lines(run)


def settle_whole(content: Content, settings: Settings) -> Dialect:
    """The dialect of a whole file, which may be compressed."""
    opening = content.opening()
    if opening.data[257:262] == b"ustar" and b"\0" in opening.data[:257]:
        raise LogError(f"{content.name} is a tar archive. Unpack it, and name the folder.")
    if content.is_packed and opening.is_packed and opening.data[:2] != b"PK":
        raise LogError(f"{content.name} is compressed twice. Unpack it first.")
    return settle(opening, settings) or Dialect("delimited")


def settle(head: Content, settings: Settings, complete: bool = True) -> Dialect | None:
    """The dialect of a file that begins with `head`, or None if it is not `complete` and more is needed."""
    key = _by_option(settings) or _by_signature(head)
    if key and FORMATS[key].settle is None:
        return Dialect(key)
    encoding, data = settings.given.get("encoding"), head.first_lines()
    if not has_ascii_lines(encoding):
        data = str(head.data[: 4 * MAX_LINE], encoding or "", "replace").lstrip("\ufeff").encode()
        encoding = None
    line_end = Content(head.name, data).line_end
    if not complete and len(data) <= MAX_LINE:
        if b"\n" not in data and not re.search(rb"\r[^\r]", data):
            return None
        data = data[: max(data.rfind(b"\n"), data.rfind(line_end.encode())) + 1]
        if not data.strip():
            return None
    text = str(data, encoding or "utf-8", "replace")
    lines = Content(head.name, (re.sub("\r\n?", "\n", text) if line_end == "\r" else text).encode())
    key = key or _by_name_or_head(lines, settings)
    hook = FORMATS[key].settle
    if (dialect := hook(lines, settings, complete) if hook else Dialect(key)) is None:
        return None
    if encoding is None and dialect.format == "delimited" and (not dialect.sure or "\0" in dialect.header):
        # If the header is not UTF-8, raise that error now: it is the likeliest cause.
        Content(head.name, data.rpartition(b"\n")[0] or data).text()
    ends = re.finditer(rb"\r\n?|\n" if line_end == "\r" else rb"\n", data)
    offsets = [0, *(end.end() for _, end in zip(range(dialect.header_lines), ends, strict=False)), len(data)]
    header_bytes = offsets[min(dialect.header_lines, len(offsets) - 1)]
    return replace(dialect, line_end=line_end, start=head.text_start + header_bytes)


def _by_option(settings: Settings) -> str | None:
    if name := settings.given.get("input_format"):
        require_choice("--input-format", name, BY_NAME)
        return BY_NAME[name]
    return None


def _by_signature(head: Content) -> str | None:
    return next((key for key, format in FORMATS.items() if head.data[:8].startswith(format.signatures)), None)


def _by_name_or_head(head: Content, settings: Settings) -> str:
    if pattern := settings.given.get("pattern"):
        # A spec for raw lines may be tried on a table of the same events.
        is_table = pattern in PRESETS and head.ending == "csv" and not raw_text.fitting_preset(head)
        if not (is_table and _has_header(head, settings)):
            return "raw_text"
    fitting = (key for key, format in FORMATS.items() if format.fits and format.fits(head, settings))
    return BY_NAME.get(head.ending) or next(fitting, "delimited")


def can_cut(dialect: Dialect, settings: Settings) -> bool:
    """Whether a file's records can be read run by run."""
    return FORMATS[dialect.format].read is None and has_ascii_lines(settings.given.get("encoding"))


def comes_in_lines(head: Content, settings: Settings) -> bool:
    """Whether a file that begins with `head` can be read as it grows."""
    return not head.is_packed and can_cut(settle_whole(head, settings), settings)


def records_end(data: bytes, dialect: Dialect) -> int:
    """Where the whole records end in `data`, which begins with a record.

    A line that is past the limit counts as whole, so that `read_records` refuses it.
    """
    if dialect.line_end == "\r":
        data = data.translate(_CR_AS_LF)
    end = data.rfind(b"\n") + 1
    if len(data) - end > MAX_LINE:
        hole_end = data.rfind(b"\0", end) + 1
        return hole_end if len(data) - hole_end <= MAX_LINE else len(data)
    if dialect.format == "raw_text" and end < len(data):
        return raw_text.last_record_start(data, dialect.pattern) or end
    hook = FORMATS[dialect.format].records_end
    return hook(data[:end], dialect) if hook else end


def runs(blocks: Iterable[bytes | mmap], dialect: Dialect, size: int) -> Iterator[bytes]:
    """The records of the file made of `blocks`, in runs of about `size` bytes. The last may be empty."""
    pending: list[bytes | mmap] = []
    start, held, reach = dialect.start, 0, size
    for block in blocks:
        pending.append(block)
        if (held := held + len(block)) - start <= reach:
            continue
        data = pending[0] if len(pending) == 1 else b"".join(pending)
        while held - start > reach:
            # A window of whole lines is usually a whole run, and then it is not copied again.
            window = data[start : data.rfind(b"\n", start, start + reach) + 1 or start + reach]
            end = records_end(window, dialect)
            yield from [window[:end]] if end else ()
            start, reach = start + end, size if end else 2 * reach
        pending, start, held = [data[start:]], 0, held - start
    yield b"".join(pending)[start:]


def read_records(content: Content, dialect: Dialect, settings: Settings) -> RawTable:
    """The table of any run of whole records."""
    return read_on(content, dialect, settings, lenient=False)[0]


def read_on(
    content: Content,
    dialect: Dialect,
    settings: Settings,
    earlier: pl.DataFrame | None = None,
    lenient: bool = True,
) -> tuple[RawTable, pl.DataFrame | None]:
    """The table of a stream's next run of records, and the value of `earlier` for the run after it.

    `earlier` holds the raw lines that a later line may repeat. If `lenient`, bytes that are not text are
    written as escapes.
    """
    hook = FORMATS[dialect.format].read_records
    lines = content.as_lines(settings.given.get("encoding"), dialect.line_end, lenient or hook is None)
    if hook is not None:
        return with_partition_columns(hook(lines, dialect, settings), settings), None
    return raw_text.read_on(lines, dialect.pattern, settings, earlier)


_PARTITION = re.compile(r"\w[^=]*=.*")
_MISSING = ("", "__HIVE_DEFAULT_PARTITION__")


def with_partition_columns(table: RawTable, settings: Settings) -> RawTable:
    """`table` with a column for each Hive-style folder above its file, as in `device=r1/part-0.parquet`."""
    # Folders for dates, such as 2024/03, may lie among them.
    folders = (
        name for name in PurePath(table.source).parent.parts[::-1] if not re.fullmatch("[-0-9]+", name)
    )
    for folder in takewhile(_PARTITION.fullmatch, folders):
        key, value = map(unquote, folder.split("=", 1))
        if find(key, table.columns) or displaces_a_column(key, table.columns, settings):
            continue
        cells = pl.repeat(
            None if value in _MISSING else value, table.frame.height, dtype=pl.String, eager=True
        )
        table = replace(
            table, frame=table.frame.with_columns(cells.alias(key)), columns=[*table.columns, key]
        )
    return table
