"""The bytes of a pipe, or of a file that grows and is rotated, as they come."""

import hashlib
import os
import re
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

from chronoc.errors import LogError
from chronoc.progress import notes

CHUNK = 4 * 2**20
"""The most bytes in a batch. A whole file is always cut at the same places, so it gives the same output."""
PATIENCE = 0.015
"""The seconds for which a quiet source is awaited."""
GRACE = 5.0
"""The seconds in which a file must grow, unless it is known to be live, or else be taken as finished."""
_PIPE = 2**20
_MARK = 1024


class Signal(Enum):
    QUIET = "nothing has come yet"
    NEXT_FILE = "the bytes that follow begin another file"
    END = "nothing more will come"


class Pipe:
    """A thread keeps the pipe drained, so that batches grow with the load."""

    def __init__(self, descriptor: int) -> None:
        with suppress(ImportError, OSError):  # Only Linux lets a pipe be widened.
            from fcntl import F_SETPIPE_SZ, fcntl

            fcntl(descriptor, F_SETPIPE_SZ, _PIPE)
        self._blocks: Queue[bytes] = Queue(maxsize=64)
        self._ended = self._stopped = False
        self._last_words = iter([Signal.NEXT_FILE])  # so that a line with no break after it is read
        Thread(target=self._drain, args=[descriptor], daemon=True).start()

    def _drain(self, descriptor: int) -> None:
        try:
            while not self._stopped and (block := os.read(descriptor, _PIPE // 8)):
                self._blocks.put(block)
        except OSError as error:
            notes.warning(f"the input has failed: {error.strerror}")
        self._blocks.put(b"")

    def read(self) -> bytes | Signal:
        data = bytearray()
        with suppress(Empty):
            while not self._ended and len(data) < CHUNK:
                block = self._blocks.get(block=not data, timeout=PATIENCE)
                data += block
                self._ended = not block
        return bytes(data) or (next(self._last_words, Signal.END) if self._ended else Signal.QUIET)

    def taken(self) -> bytes:
        """What has left the pipe but has not been read, when the run is stopped."""
        self._stopped, data = True, b""
        while isinstance(more := self.read(), bytes):
            data += more
        return data

    def state(self) -> None:
        return None

    def close(self) -> None:
        pass


class Tail:
    """A file is known by the bytes just before the offset, which outlast a rename, a copy and a restart.

    If `follow` is None, the file is followed only if it grows soon after its end is first reached.
    """

    def __init__(self, path: Path, follow: bool | None, state: dict[str, Any] | None) -> None:
        self._path, self._follow = path, follow
        self._offset: int = state["offset"] if state else 0
        self._mark: str = state["mark"] if state else _digest(b"")
        self._later: list[Path] = []
        self._file: IO[bytes] | None = None
        self._waiting_since: float | None = None
        if state is None:
            self._file = _opened(path)

    def read(self) -> bytes | Signal:
        if (self._file is None or not self._is_at_mark(self._file)) and not self._find_again():
            notes.warning(
                f"{self._path} no longer holds the last line that was read, nor does a rotated copy."
                " Reading it from its start: lines in between may be lost."
            )
            return self._turn_to(self._path)
        assert self._file is not None
        rotated = self._successor(self._file)  # asked first, so that no last line of the old file is missed
        if data := self._file.read(CHUNK):
            if self._waiting_since is not None:
                self._follow = True
            self._offset += len(data)
            self._mark = self._mark_of(self._file)
            return data
        return self._turn_to(rotated) if rotated else self._at_the_end()

    def _at_the_end(self) -> Signal:
        if self._follow is False:
            return Signal.END
        if self._waiting_since is None:
            notes.info(f"waiting for more lines in {self._path} (--no-follow stops here)")
            self._waiting_since = time.monotonic()
        if self._follow is None and time.monotonic() - self._waiting_since > GRACE:
            notes.warning(
                f"{self._path} has not grown in {GRACE:g}s, so the run ends. --follow waits for ever."
            )
            return Signal.END
        time.sleep(PATIENCE)
        return Signal.QUIET

    def taken(self) -> bytes:
        return b""

    def _mark_of(self, file: IO[bytes]) -> str:
        """The digest of the bytes before the offset, at which the file is left."""
        start = file.seek(max(self._offset - _MARK, 0))
        return _digest(file.read(self._offset - start))

    def _is_at_mark(self, file: IO[bytes]) -> bool:
        return self._mark_of(file) == self._mark

    def _find_again(self) -> bool:
        """Open the file that was being read, under its name or a rotated one, and list those after it."""
        rotated = re.compile(re.escape(self._path.name) + "[.-][0-9][0-9._-]*")
        copies = [path for path in self._path.parent.iterdir() if rotated.fullmatch(path.name)]
        paths = [*sorted(copies, key=lambda path: path.stat().st_mtime_ns), self._path]
        for place in reversed(range(len(paths))):
            if paths[place].is_file():
                self.close()
                self._file = _opened(paths[place])
                if self._is_at_mark(self._file):
                    self._later = paths[place + 1 : -1]
                    return True
        return False

    def _successor(self, file: IO[bytes]) -> Path | None:
        """The file to read next. A writer keeps to the old one until it has begun the new."""
        if self._later:
            return self._later[0]
        with suppress(FileNotFoundError):
            named = self._path.stat()
            if named.st_size and not os.path.samestat(named, os.fstat(file.fileno())):
                return self._path
        return None

    def _turn_to(self, path: Path) -> Signal:
        self.close()
        self._file, self._offset, self._mark, self._later = _opened(path), 0, _digest(b""), self._later[1:]
        return Signal.NEXT_FILE

    def state(self) -> dict[str, Any]:
        return {"offset": self._offset, "mark": self._mark}

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _opened(path: Path) -> IO[bytes]:
    try:
        return path.open("rb", buffering=0)
    except OSError as error:
        raise LogError(f"cannot read {path}: {error.strerror}.") from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
