"""The bytes of one file or pipe: decompression, decoding, and splitting into lines."""

import bz2
import gzip
import lzma
import mmap
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import pairwise
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DECOMPRESSION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
"""What a damaged file raises. `zipfile` raises `RuntimeError` for a password or an unknown method."""
NOT_A_LOG = re.compile(r"[._]|~\$|(licen[cs]e|readme|notice|copying)(\.|$)|.*\.(md|ya?ml)$", re.IGNORECASE)
"""The names to skip in a folder or an archive."""
_ENDING = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|zip)$", re.IGNORECASE)
_ROTATED = re.compile(r"(.*?)(?:\.([0-9]{1,4})|[-._]([0-9]{8,}|[0-9]{4}-[0-9]{2}-[0-9]{2}))?$", re.DOTALL)
"""A file's name: the log's own name, then a rotation's number or its day."""
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def _only_member(stored: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stored)
    files = [member.filename for member in archive.infolist() if not member.is_dir()]
    logs = [name for name in files if not any(map(NOT_A_LOG.match, PurePath(name).parts))] or files
    if len(logs) != 1:
        raise LogError(f"it holds {len(logs)} files, not one log. Unpack it, and name the folder")
    return archive.open(logs[0])


_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": zstd.open,
    rb"PK\x03\x04": _only_member,
}


def _opener(start: bytes) -> Callable[[IO[bytes]], IO[bytes]] | None:
    """The function that unpacks a file that begins with `start`, if that is a compression's signature."""
    return next((opens for signature, opens in _OPENERS.items() if re.match(signature, start)), None)


def _is_workbook(stored: IO[bytes]) -> bool:
    """Whether a zip archive is a workbook, and not a compressed log."""
    try:
        names = zipfile.ZipFile(stored).namelist()
    except (*DECOMPRESSION_ERRORS, ValueError):
        return False
    return any(name in _WORKBOOK_PARTS or name.startswith("xl/") for name in names)


def plain_name(name: str) -> str:
    """A file name without its compression suffix.

    >>> plain_name("sys.log.1.xz")
    'sys.log.1'
    """
    return _ENDING.sub("", name)


MAX_LINE = 4 * 2**20
"""The most bytes in a line."""
MAX_EXPANSION = 500
"""How many times its size a compressed file may unpack to, once it is past `_SMALL`. Logs stay under 100."""
_SMALL = 64 * 2**20
_BLOCK = 2**20
_HEAD = 2**17
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_PADDING = re.compile(rb"(?:\xef\xbb\xbf)?\0*")
_LEADING_NULS = re.compile(rb"(?m)^\0+")
_LINE_END = re.compile(rb"\r+\n?|\n")
_NUL_RUN = re.compile(rb"\0{4,}\r?\n?")


@dataclass(frozen=True)
class Content:
    """Bytes that start at line `first_line` of the source `name`. `path` is a file that holds them.

    `previous` is the file that this one took over from when the log was rotated, if that is read too.
    """

    name: str
    data: bytes | mmap.mmap
    path: Path | None = None
    first_line: int = 1
    previous: Path | None = None

    @classmethod
    def of_file(cls, path: Path) -> "Content":
        try:
            with path.open("rb") as file:
                if not path.is_file() or not path.stat().st_size:
                    return cls(str(path), file.read())
                return cls(str(path), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path)
        except OSError as error:
            raise LogError(f"cannot read {path}: {error.strerror}.") from None

    @property
    def for_polars(self) -> Path | bytes:
        return self.path or self.data[:]

    @property
    def ending(self) -> str:
        return ending_of(self.name)

    @cached_property
    def text_start(self) -> int:
        """The offset past a byte-order mark, and past the NUL bytes left by truncating a log in use."""
        return padding.end() if (padding := _PADDING.match(self.data)) else 0

    @cached_property
    def head(self) -> str:
        """The first whole lines as text, for detecting the format."""
        return self.first_lines().decode("utf-8", "replace")

    @property
    def line_end(self) -> str:
        """A carriage return if one alone ends the first line, and else a line feed."""
        first = _LINE_END.search(self.first_lines())
        return "\r" if first and not first[0].endswith(b"\n") else "\n"

    def first_lines(self) -> bytes:
        start = self.text_start
        limit = start + _HEAD + MAX_LINE
        end = self.data.find(b"\n", start + _HEAD, limit)
        return self.data[start : limit if end < 0 else end + 1]

    @cached_property
    def is_packed(self) -> bool:
        if self.data[:4] == b"PK\x03\x04":
            with self._stored() as stored:
                return not _is_workbook(stored)
        return _opener(self.data[:10]) is not None

    def blocks(self) -> Iterator[bytes]:
        """The bytes, unpacked if they are compressed, without ever holding them all."""
        opens = _opener(self.data[:10]) if self.is_packed else None
        with self._stored() as stored:
            try:
                file, unpacked = opens(stored) if opens else stored, 0
                while block := file.read(_BLOCK):
                    self.check_expansion(stored.tell(), unpacked := unpacked + len(block))
                    yield block
            except LimitError:
                raise
            except LogError as error:
                raise LogError(f"cannot read {self.name}: {error}.") from None
            except (*DECOMPRESSION_ERRORS, ValueError) as error:
                raise LogError(f"{self.name} is damaged: {error}. Fetch or compress it again.") from None

    def _stored(self) -> IO[bytes]:
        return self.path.open("rb") if self.path else BytesIO(self.data)

    def check_expansion(self, packed: int, unpacked: int) -> None:
        if unpacked > max(_SMALL, MAX_EXPANSION * packed):
            raise LimitError(
                f"{self.name} unpacks to over {MAX_EXPANSION} times its size, which is the limit."
                " If it is a log, unpack it first."
            )

    def opening(self) -> "Content":
        """The start of the content, decompressed. It holds at least the `first_lines`."""
        if not self.is_packed:
            return self
        blocks, size = [], 0
        for block in self.blocks():
            blocks.append(block)
            size += len(block if size else block.lstrip(b"\0"))
            if size > _HEAD + MAX_LINE or (size > 2 * _HEAD and b"\n" in block[-_HEAD:]):
                break
        return self._with(b"".join(blocks))

    def unpacked(self) -> "Content":
        if not self.is_packed:
            return self
        whole = BytesIO()
        whole.writelines(self.blocks())
        return self._with(whole.getvalue())

    def lines(self, lenient: bool = False) -> pl.DataFrame:
        """The number (`line`) and the trimmed `text` of each line that has some.

        If `lenient`, bytes that are not UTF-8 are spelled as escapes: a raw log holds whatever programs sent.
        """
        data, added_lines = as_plain_text(self.in_utf8(None, lenient).data[:])
        rows = pl.scan_lines(data, name="text", row_index_name="line")
        numbered = rows.select(
            pl.col("line").cast(pl.Int64) + (self.first_line - added_lines), pl.col("text").str.strip_chars()
        )
        return numbered.filter(pl.col("text") != "").collect()

    def as_lines(self, encoding: str | None, line_end: str = "\n", lenient: bool = False) -> "Content":
        """This content in UTF-8, in lines that end with a line feed and are within the limit.

        If `lenient`, bytes that are not text are spelled as escapes. Runs of NUL bytes are left out.
        """
        data = self.in_utf8(encoding, lenient).data[:].removeprefix(_BYTE_ORDER_MARK)
        if line_end == "\r":
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\0" in data:
            data = _NUL_RUN.sub(b"\n", _LEADING_NULS.sub(b"", data))
        content = self._with(data)
        content._check_line_lengths()
        return content

    def in_utf8(self, encoding: str | None, lenient: bool = False) -> "Content":
        if encoding is None and self.data[:].isascii():
            return self
        encoding = encoding or "utf-8"
        text = str(self.data, encoding, "backslashreplace") if lenient else self.text(encoding)
        return self._with(text.encode("utf-8", "replace"))

    def text(self, encoding: str = "utf-8") -> str:
        try:
            return str(self.data, encoding)
        except UnicodeError as error:
            line = self.line_at(getattr(error, "start", 0))
            raise LogError(
                f"{self.name}:{line}: this is not {encoding.upper()} text."
                " Save it as UTF-8, or name its encoding: --encoding cp1252 or utf-16, for example."
            ) from None

    def line_at(self, offset: int) -> int:
        """The number of the line that holds the byte at `offset`."""
        return self.first_line + count_line_feeds(memoryview(self.data)[:offset])

    def _with(self, data: bytes) -> "Content":
        return Content(self.name, data, None, self.first_line)

    def _check_line_lengths(self) -> None:
        start = 0
        while start + MAX_LINE < len(self.data):
            if (end := self.data.rfind(b"\n", start, start + MAX_LINE + 1)) < 0:
                raise LimitError(
                    f"{self.name}:{self.line_at(start)}: this line is longer than {MAX_LINE // 2**20} MiB,"
                    " which is the limit. Check that the file is a log, with an event on each line."
                )
            start = end + 1


def as_plain_text(data: bytes) -> tuple[bytes, int]:
    """`data`, after a line break if Polars might take it for a compressed file, and the lines so added."""
    return (data, 0) if re.match(rb'[0-9A-Za-wyz"{]', data) else (b"\n" + data, 1)


def count_line_feeds(data: bytes | memoryview) -> int:
    """The same as `bytes.count`, several times as fast."""
    octets = np.frombuffer(data, np.uint8)
    blocks = (octets[start : start + _BLOCK] for start in range(0, len(octets), _BLOCK))
    return sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)


def ending_of(name: str) -> str:
    """A file's extension, ignoring compression and a rotation number.

    >>> ending_of("syslog.log.2.gz"), ending_of("a.CSV"), ending_of("messages")
    ('log', 'csv', '')
    """
    return PurePath(re.sub(r"[.-][0-9]+$", "", plain_name(name).lower())).suffix[1:]


def previous_files(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each file of a rotated log, the one among `paths` that was written just before it.

    >>> previous_files(map(Path, ["syslog", "syslog.1", "syslog.2.gz", "auth.log"]))[Path("syslog.1")].name
    'syslog.2.gz'
    """
    ages: dict[Path, list[tuple[int, int, Path]]] = {}
    for path in paths:
        name, number, day = _ROTATED.findall(plain_name(path.name))[0]
        age = (0, int(day.replace("-", ""))) if day else (1, -int(number)) if number else (2, 0)
        ages.setdefault(path.parent / name, []).append((*age, path))
    return {later[-1]: earlier[-1] for files in ages.values() for earlier, later in pairwise(sorted(files))}


def has_ascii_lines(encoding: str | None) -> bool:
    """Whether a line ends with the byte that ends it in ASCII, which is not so in UTF-16."""
    return "\n".encode(encoding or "utf-8").removeprefix(_BYTE_ORDER_MARK) == b"\n"
