"""The formats, and the one way to read a file of any of them: whole, in partitions or as a stream.

A file's `Dialect` is settled once, from its head. Where the format has records, `records_end` finds the whole
ones in any bytes, and `read_records` reads any run of them. So a file reads the same however it is cut.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from chronoc.errors import LogError, require_choice
from chronoc.logs.content import MAX_LINE, Content, has_ascii_lines
from chronoc.logs.formats import (
    columnar,
    delimited,
    excel,
    json_document,
    json_lines,
    quoting,
    raw_text,
    spmf,
    xes,
)
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.formats.hive import with_partition_columns
from chronoc.logs.settings import Settings
from chronoc.logs.table import Table

_RUN = 2**23
"""The bytes of a file that are read at once."""
_CR_AS_LF = bytes.maketrans(b"\r", b"\n")


@dataclass(frozen=True)
class Format:
    """A format is known by one of its `signatures`, else by its `names`, else because its head `fits`.

    The names are those of `--input-format`, and also the endings of files. A format has `read` for a whole
    file, or `read_records` for any run of records in UTF-8. `settle` finds a dialect, if there is a choice.
    `records_end` is for records that may span lines. A `streamed` format is read without unpacking it whole.
    """

    names: tuple[str, ...]
    signatures: tuple[bytes, ...] = ()
    fits: Callable[[Content, Settings], bool] | None = None
    settle: Callable[[Content, Settings, bool], Dialect | None] | None = None
    read: Callable[[Content, Settings], Table] | None = None
    read_records: Callable[[Content, Dialect, Settings], Table] | None = None
    records_end: Callable[[bytes, Dialect], int] | None = None
    streamed: bool = False


def _has_header(head: Content, settings: Settings) -> bool:
    dialect = delimited.settle(head, settings, True)
    return dialect is not None and dialect.sure


def _settle_raw_text(head: Content, settings: Settings, complete: bool) -> Dialect:
    return Dialect("raw_text", pattern=settings.given.get("pattern") or raw_text.fitting_preset(head))


FORMATS = {
    "parquet": Format(("parquet", "pq"), (columnar.PARQUET,), read=columnar.read),
    "arrow": Format(
        ("arrow", "arrows", "feather", "ipc"),
        (columnar.ARROW_FILE, columnar.ARROW_STREAM),
        read=columnar.read,
    ),
    "excel": Format(("excel", "xlsx", "xlsm", "xls", "ods"), excel.SIGNATURES, read=excel.read),
    "json": Format(("json",), fits=json_document.fits, settle=json_document.settle, read=json_document.read),
    "xes": Format(("xes",), fits=xes.fits, read=xes.read, streamed=True),
    "spmf": Format(("spmf",), fits=spmf.fits, read=spmf.read),
    "delimited": Format(
        ("csv", "tsv"),
        fits=_has_header,
        settle=delimited.settle,
        read_records=delimited.read_records,
        records_end=quoting.records_end,
    ),
    "raw_text": Format((), fits=lambda head, _: bool(raw_text.fitting_preset(head)), settle=_settle_raw_text),
    "json_lines": Format(
        ("jsonl", "ndjson"),
        fits=json_lines.fits,
        settle=json_document.settle,
        read_records=json_lines.read_records,
    ),
}
"""In the order in which their heads are tried."""
BY_NAME = {name: key for key, form in FORMATS.items() for name in form.names}


def read(content: Content, settings: Settings) -> Table:
    """The table of a whole file."""
    dialect = settle_whole(content, settings)
    form, encoding = FORMATS[dialect.format], settings.given.get("encoding")
    if form.read is not None:
        return with_partition_columns(
            form.read(content if form.streamed else content.unpacked(), settings), settings
        )
    if not has_ascii_lines(encoding):
        given: Any = {**settings.given, "encoding": None}
        return read(content.unpacked().in_utf8(encoding), replace(settings, given=given))
    # A raw line may refer to the lines before it, so they are read at once.
    size = _RUN if form.read_records else 2**62
    tables, line = [], content.first_line + dialect.header_lines
    for run in runs(content.blocks(), dialect, size):
        tables.append(read_records(Content(content.name, run, first_line=line), dialect, settings))
        line += dialect.count_lines(run)
    return Table.joined([table for table in tables if table.frame.height] or tables[:1])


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
    own = FORMATS[key].settle
    if (dialect := own(lines, settings, complete) if own else Dialect(key)) is None:
        return None
    if encoding is None and dialect.format == "delimited" and (not dialect.sure or "\0" in dialect.header):
        # Another encoding is the likeliest cause, and the one to name.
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
    return next((key for key, form in FORMATS.items() if head.data[:8].startswith(form.signatures)), None)


def _by_name_or_head(head: Content, settings: Settings) -> str:
    if "pattern" in settings.given:
        return "raw_text"
    fitting = (key for key, form in FORMATS.items() if form.fits and form.fits(head, settings))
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
    own = FORMATS[dialect.format].records_end
    return own(data[:end], dialect) if own else end


def runs(blocks: Iterable[bytes], dialect: Dialect, size: int) -> Iterator[bytes]:
    """The records of the file made of `blocks`, in runs of about `size` bytes. The last may be empty."""
    pending, skipped, reach = bytearray(), 0, size
    for block in blocks:
        pending += block[max(dialect.start - skipped, 0) :]
        skipped += len(block)
        while len(pending) > reach:
            data = bytes(memoryview(pending)[:reach])
            end = records_end(data, dialect)
            reach = size if end else 2 * reach
            del pending[:end]
            yield from [data[:end]] if end else ()
    yield bytes(pending)


def read_records(content: Content, dialect: Dialect, settings: Settings) -> Table:
    """The table of any run of whole records."""
    return read_on(content, dialect, settings, lenient=False)[0]


def read_on(
    content: Content,
    dialect: Dialect,
    settings: Settings,
    earlier: pl.DataFrame | None = None,
    lenient: bool = True,
) -> tuple[Table, pl.DataFrame | None]:
    """The table of a stream's next run of records, and the `earlier` for the run after it.

    A raw line may refer to `earlier` ones. If `lenient`, a byte that is not text is spelled as an escape.
    """
    own = FORMATS[dialect.format].read_records
    lines = content.as_lines(settings.given.get("encoding"), dialect.line_end, lenient or own is None)
    if own is not None:
        return with_partition_columns(own(lines, dialect, settings), settings), None
    given: Any = {**settings.given, "pattern": dialect.pattern} if dialect.pattern else settings.given
    return raw_text.read_on(lines, replace(settings, given=given), earlier)
