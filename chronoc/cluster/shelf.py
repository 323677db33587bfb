"""Values kept on disk, in temporary files with no name: private, and gone however the process ends."""

import pickle
import weakref
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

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
    sizes: list[int]

    def get(self) -> Any:
        parts = [np.empty(size, np.uint8).data for size in self.sizes]
        with self.volume.lock:
            self.volume.file.seek(self.offset)
            for part in parts:
                self.volume.file.readinto(part)
        return pickle.loads(parts[0], buffers=parts[1:])


class Shelf:
    def __init__(self) -> None:
        self._volume: _Volume | None = None

    def put(self, value: object) -> Shelved:
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
        try:
            if (volume := self._volume) is None or volume.size > _VOLUME_BYTES:
                volume = self._volume = _Volume()
            with volume.lock:
                offset = volume.file.seek(volume.size)
                sizes = [volume.file.write(rest), *map(volume.file.write, arrays)]
                volume.file.flush()
                volume.size = volume.file.tell()
        except OSError as error:
            raise LimitError(
                f"cannot keep partitions in {gettempdir()}: {error.strerror}."
                " Set TMPDIR to a folder with more space."
            ) from None
        return Shelved(volume, offset, sizes)
