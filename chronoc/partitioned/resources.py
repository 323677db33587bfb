"""The memory that a log needs and that a task may take, and whether its source can be read by workers."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import polars as pl

from chronoc.errors import OptionError
from chronoc.jit import THREADS

_STORE = re.compile(r"(s3a?|gc?s|az|azure|abfss?|adl|file)://")


def is_in_object_store(name: str) -> bool:
    """Whether `name` is a URL in an object store, such as `s3://bucket/key`."""
    return _STORE.match(name) is not None


def file_names_in(source: Any) -> list[str] | None:
    """The paths, folders, globs or URLs in `source`, or `None` if it holds frames, events or pipes."""
    items = source if isinstance(source, list | tuple) else [source]
    if not items or not all(isinstance(item, str | os.PathLike) and item != "-" for item in items):
        return None
    names = list(map(os.fspath, items))
    is_pipe = any(os.path.exists(n) and not (os.path.isfile(n) or os.path.isdir(n)) for n in names)  # noqa: PTH110, PTH112, PTH113
    return None if is_pipe else names


ROW_BYTES = 112
"""The peak memory for a row, while it is read or recognised."""
ATTRIBUTE_BYTES = 64
"""What each attribute adds to that."""
_TEXT_COPIES = 6
TEXT_BYTES = 10
"""The memory that reading takes for each byte of a text file."""
MIN_MEMORY = 600 * 10**6
"""The smallest limit that can be kept. Python, Polars and Numba take over half of it."""
_LIBRARY_BYTES = 400 * 10**6
_LARGEST_TASK = 500 * 10**6
"""Larger tasks are no quicker."""
_SMALLEST_TASK = 10 * 10**6
_FEW_TASKS = 16
_TASKS_PER_THREAD = 2
_SIZE = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:e[0-9]{1,2})?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def parse_size(memory: int | str) -> int:
    """A size in bytes.

    >>> parse_size("2GB"), parse_size("1.5 KiB"), parse_size(1000)
    (2000000000, 1536, 1000)
    """
    match = _SIZE.fullmatch(str(memory).strip())
    if match is None or float(match[1]) == 0:
        raise OptionError(f'--memory cannot be "{memory}": write a size above 0, such as 2GB or 800MiB.')
    number, prefix, binary = match.groups()
    power = " kmgt".index((prefix or " ").lower())
    return ceil(float(number) * (1024.0 if binary else 1000.0) ** power)


def size_text(size: float) -> str:
    return f"{size / 10**9:,.1f}GB" if size >= 10**9 else f"{size / 10**6:,.0f}MB"


def machine_memory() -> int:
    """What this machine has, or what its container is allowed."""
    limits = []
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits, default=8 * 10**9)


def text_bytes(attributes: pl.DataFrame) -> int:
    lengths = (cells.str.len_bytes().cast(pl.Int64) for cells in attributes if cells.dtype == pl.String)
    return sum(int(column.sum()) for column in lengths)


def row_bytes(attributes: int, text: int, rows: int) -> int:
    """The memory for one row, given that `rows` rows have `text` bytes of text in their attributes."""
    return ROW_BYTES + ATTRIBUTE_BYTES * attributes + _TEXT_COPIES * text // max(rows, 1)


@dataclass(frozen=True)
class MemoryBudget:
    """Each of the `processes` has `memory` bytes, and runs one task on each of its `threads`.

    Work that cannot be split may also use the `reserve`.
    """

    memory: int
    threads: int
    processes: int = 1
    reserve: int = 0

    @classmethod
    def here(cls, memory: int | None) -> "MemoryBudget":
        """The budget on this machine. The default is half of its memory, with the rest in reserve."""
        half = machine_memory() // 2
        return cls(half, THREADS, reserve=half) if memory is None else cls(memory, THREADS)

    @property
    def limit(self) -> int:
        """The most memory for work that cannot be split."""
        return self._free + self.reserve

    @property
    def _free(self) -> int:
        return max(self.memory, MIN_MEMORY) - _LIBRARY_BYTES

    def fits(self, needed: int) -> bool:
        """Whether work that takes `needed` bytes can be done at once."""
        return needed <= (self.memory // 3 if self.memory < MIN_MEMORY else self._free)

    def task_size(self, needed: int) -> int:
        """The bytes that one task should take, if all of them together take `needed`."""
        size = min(self._free // self.threads, _LARGEST_TASK)
        if self.memory < MIN_MEMORY:  # Smaller tasks would save no memory, and take longer.
            size = min(size, max(self.memory // 3 // self.threads, needed // _FEW_TASKS))
        if self.processes > 1:
            tasks = _TASKS_PER_THREAD * self.threads * self.processes
            size = min(size, max(-(-needed // tasks), _SMALLEST_TASK))
        return max(size, 1)
