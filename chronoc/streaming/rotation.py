"""Log rotation: the names of a log's rotated copies, their order, and reading one file of them."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from stat import S_ISREG
from typing import IO

from chronoc.errors import LogError
from chronoc.logs.content import Content, plain_name
from chronoc.logs.reading import natural_order

SAMPLE = 1024
"""How many bytes are compared, at a file's start and before an offset, to tell files apart."""
DATE = re.compile(r"(?:19|20)[0-9]{2}[-_.]?[01][0-9][0-9T_-]*|[0-9]{10,}")

_TAG = rf"\.[0-9]+|[._-](?:{DATE.pattern})(?:\.[0-9]+)*"
_ROTATED = [
    re.compile(rf"(.+?)(?:{_TAG})()"),
    re.compile(r"(.+)(?:\.[0-9]+|\.old|\.bak)()"),
    re.compile(r"(.+\.[A-Za-z]+)[_-][0-9][0-9._-]*()"),
    re.compile(rf"(.+?)(?:{_TAG})(\.[A-Za-z]+)"),
]


@lru_cache(maxsize=2**16)
def earlier_names(name: str) -> tuple[str, ...]:
    """The names that a file may have had before rotation, and lastly its own, uncompressed.

    >>> [earlier_names(name)[0] for name in ("a.csv.2.gz", "a.csv-20260301", "a-2026-03-01.csv", "a-1.csv")]
    ['a.csv', 'a.csv', 'a.csv', 'a-1.csv']
    """
    plain = plain_name(name)
    return *("".join(found.groups()) for form in _ROTATED if (found := form.fullmatch(plain))), plain


class Families:
    """Groups files into families: a log and its rotated copies, identified by the log's absolute path."""

    def __init__(self, logs: Collection[Path]) -> None:
        self._names: dict[Path, set[str]] = {}
        for log in logs:
            self._names.setdefault(log.parent.absolute(), set()).add(earlier_names(log.name)[-1])

    def of(self, path: Path) -> Path | None:
        folder = path.parent.absolute()
        known = self._names.get(folder, ())
        return next((folder / name for name in earlier_names(path.name) if name in known), None)

    def members(self) -> Iterator[Path]:
        for folder, known in self._names.items():
            with suppress(OSError):
                names = os.listdir(folder)  # noqa: PTH208
                yield from (folder / name for name in names if not known.isdisjoint(earlier_names(name)))


class DiskFile:
    """A file as the last listing found it. It reads as its decompressed bytes.

    Reading raises `FileNotFoundError` if the file is not held open, and has lost its name since the listing.
    """

    def __init__(self, path: Path, family: Path, status: os.stat_result) -> None:
        self.path, self.family, self.status = path, family, status
        self.is_compressed = earlier_names(path.name)[-1] != path.name
        self._handle: IO[bytes] | None = None

    @property
    def identity(self) -> tuple[int, int]:
        return self.status.st_dev, self.status.st_ino

    @property
    def version(self) -> tuple[int, int]:
        """The size and the modification time, which change with the content."""
        return self.status.st_size, self.status.st_mtime_ns

    @property
    def is_rotated(self) -> bool:
        return self.path.name != self.family.name

    @property
    def is_held(self) -> bool:
        return self._handle is not None

    def hold(self) -> None:
        """Keep the file open, so that it can be read after it is renamed or deleted."""
        self._handle = self._handle or self._open()

    def release(self) -> None:
        if self._handle is not None:
            self._handle.close()
            self._handle = None

    def refresh(self) -> None:
        """Bring `status` up to date for a file that is held, but no longer listed."""
        if self._handle is not None and not self.is_compressed:
            self.status = os.fstat(self._handle.fileno())

    def read(self, offset: int, size: int) -> bytes:
        with self._opened() as file:
            file.seek(offset)
            return file.read(size)

    def before(self, offset: int) -> bytes:
        return self.read(max(offset - SAMPLE, 0), min(offset, SAMPLE))

    def head(self) -> bytes:
        return self._compressed_head if self.is_compressed else self.read(0, SAMPLE)

    def tail(self) -> tuple[int, bytes]:
        """The size, and the last bytes."""
        return self._compressed_tail if self.is_compressed else self._tail()

    def is_start_of(self, other: "DiskFile") -> bool:
        size, last = self.tail()
        return other.head().startswith(self.head()) and other.before(size) == last

    @cached_property
    def _compressed_head(self) -> bytes:
        with self._open_stored():
            return Content.of_file(self.path).opening().data[:SAMPLE]

    @cached_property
    def _compressed_tail(self) -> tuple[int, bytes]:
        return self._tail()

    def _tail(self) -> tuple[int, bytes]:
        with self._opened() as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - SAMPLE, 0))
            last = file.read(SAMPLE)
            return start + len(last), last

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            yield self._handle or stack.enter_context(self._open())

    def _open(self) -> IO[bytes]:
        stored = self._open_stored()
        if not self.is_compressed:
            return stored
        with stored, ExitStack() as on_failure:
            plain = on_failure.enter_context(tempfile.TemporaryFile())
            plain.writelines(Content(str(self.path), stored.read()).blocks())
            on_failure.pop_all()
        return plain

    def _open_stored(self) -> IO[bytes]:
        try:
            file = self.path.open("rb", buffering=0)
        except FileNotFoundError:
            raise
        except OSError as error:
            raise LogError(f"cannot read {self.path}: {error.strerror}.") from None
        if not os.path.samestat(os.fstat(file.fileno()), self.status):
            file.close()
            raise FileNotFoundError(self.path)
        return file


def list_files(named: Collection[Path], families: Families) -> dict[tuple[int, int], DiskFile]:
    """The `named` files and the rest of their families, by device and inode."""
    found: dict[tuple[int, int], DiskFile] = {}
    absolute = {path.absolute() for path in named}
    for path in (*named, *(member for member in families.members() if member not in absolute)):
        with suppress(OSError):
            if S_ISREG((status := path.stat()).st_mode) and (family := families.of(path)):
                found.setdefault((status.st_dev, status.st_ino), DiskFile(path, family, status))
    return found


def oldest_first(family: list[DiskFile]) -> list[DiskFile]:
    """The files of one family in the order in which they were written.

    Dates in the names are used if there are any. Numbers may run either way, so the modification time
    decides. Compression changes that time, and then the highest number is taken as the oldest, as in
    logrotate.
    """
    rotated = [file for file in family if file.is_rotated]
    are_dated = all(DATE.search(file.path.name.replace(file.family.stem, "", 1)) for file in rotated)
    rotated.sort(key=lambda file: natural_order(earlier_names(file.path.name)[-1]), reverse=not are_dated)
    if not are_dated and not any(file.is_compressed for file in rotated):
        rotated.sort(key=lambda file: file.status.st_mtime_ns)
    return rotated + [file for file in family if not file.is_rotated]
