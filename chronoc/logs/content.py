"""The bytes of one file or pipe, and what it takes to read them as lines of text."""

import gzip
import mmap
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError

MAX_LINE = 4 * 2**20
"""The most bytes in a line."""
MAX_EXPANSION = 500
"""How many times its size a compressed file may unpack to, once it is past `_SMALL`. Logs stay under 100."""
_SMALL = 64 * 2**20
_BLOCK = 2**20
_HEAD = 2**17
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Content:
    """`data` starts at line `first_line` of the source `name`. `path` is a file with those bytes."""

    name: str
    data: bytes | mmap.mmap
    path: Path | None = None
    first_line: int = 1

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
    def head(self) -> str:
        """The first whole lines, for finding out what they are."""
        end = self.data.find(b"\n", _HEAD, _HEAD + MAX_LINE)
        return self.data[: _HEAD + MAX_LINE if end < 0 else end].decode("utf-8-sig", "replace")

    @property
    def is_packed(self) -> bool:
        return self.data[:2] == b"\x1f\x8b"

    def blocks(self) -> Iterator[bytes]:
        """The bytes, unpacked if they are gzip, without ever holding them all."""
        with self.path.open("rb") if self.path else BytesIO(self.data) as stored:
            file = gzip.GzipFile(fileobj=stored) if self.is_packed else stored
            try:
                while block := file.read(_BLOCK):
                    self.check_expansion(stored.tell(), file.tell())
                    yield block
            except (OSError, EOFError, zlib.error) as error:
                raise LogError(f"{self.name} is damaged: {error}. Fetch or compress it again.") from None

    def check_expansion(self, packed: int, unpacked: int) -> None:
        if unpacked > max(_SMALL, MAX_EXPANSION * packed):
            raise LimitError(
                f"{self.name} unpacks to over {MAX_EXPANSION} times its size, which is the limit."
                " If it is a log, unpack it first."
            )

    def opening(self) -> "Content":
        """At least the first block, unpacked."""
        return self._with(next(self.blocks(), b"")) if self.is_packed else self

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
        data = (str(self.data, "utf-8", "backslashreplace") if lenient else self.text()).encode()
        rows = pl.scan_lines(
            b"\n" + data, name="text", row_index_name="line"
        )  # so that it cannot pass for gzip
        numbered = rows.select(
            pl.col("line").cast(pl.Int64) + (self.first_line - 1), pl.col("text").str.strip_chars()
        )
        return numbered.filter(pl.col("text") != "").collect()

    def as_lines(self, encoding: str | None) -> "Content":
        """This content in UTF-8, in lines that end with a line feed and are within the limit."""
        content = self if encoding is None else self._with(self.text(encoding).encode("utf-8", "replace"))
        if content.data[:3] == _BYTE_ORDER_MARK:
            content = content._with(content.data[3:])
        if content.data.find(b"\n", 0, _HEAD) < 0 <= content.data.find(b"\r", 0, _HEAD):
            content = content._with(content.data[:].replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        content._check_line_lengths()
        return content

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
        octets = np.frombuffer(self.data, np.uint8)[:offset]
        blocks = (octets[start : start + _BLOCK] for start in range(0, len(octets), _BLOCK))
        return self.first_line + sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)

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
