"""Where a log is: in this process, in files, or in an object store."""

import os
import re
from typing import Any

_STORE = re.compile(r"(s3a?|gc?s|az|azure|abfss?|adl|file)://")


def is_in_a_store(name: str) -> bool:
    return _STORE.match(name) is not None


def names_of(source: Any) -> list[str] | None:
    """The paths, folders, globs or addresses in `source`; or None if it holds frames, events or pipes."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and item != "-" for item in items):
        return None
    names = list(map(os.fspath, items))
    is_pipe = any(os.path.exists(n) and not (os.path.isfile(n) or os.path.isdir(n)) for n in names)  # noqa: PTH110, PTH112, PTH113
    return None if is_pipe else names
