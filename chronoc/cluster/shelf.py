"""Values kept on disk, in temporary files with no name: private, and gone however the process ends."""

import pickle
import weakref
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, NamedTuple

from chronoc.errors import LimitError

_VOLUME_BYTES = 2**29
"""A file's space is free again once none of its values is needed."""


class _Volume:
    def __init__(self) -> None:
        self.file, self.size, self.lock = TemporaryFile(prefix="chronoc-"), 0, Lock()  # noqa: SIM115
        weakref.finalize(self, _close, self.file)


def _close(file: Any) -> None:
    """On a full disk, to flush the buffer would only fail again."""
    getattr(file, "raw", file).close()


class Shelved(NamedTuple):
    volume: _Volume
    offset: int

    def get(self) -> Any:
        with self.volume.lock:
            self.volume.file.seek(self.offset)
            return pickle.load(self.volume.file)


class Shelf:
    def __init__(self) -> None:
        self._volume: _Volume | None = None

    def put(self, value: object) -> Shelved:
        try:
            if (volume := self._volume) is None or volume.size > _VOLUME_BYTES:
                volume = self._volume = _Volume()
            with volume.lock:
                offset = volume.file.seek(volume.size)
                pickle.dump(value, volume.file, pickle.HIGHEST_PROTOCOL)
                volume.file.flush()
                volume.size = volume.file.tell()
        except OSError as error:
            raise LimitError(
                f"cannot keep partitions in {gettempdir()}: {error.strerror}."
                " Set TMPDIR to a folder with more space."
            ) from None
        return Shelved(volume, offset)
