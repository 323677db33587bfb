"""Safe writing: a failed run leaves the old file in place, and an output never replaces an input."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from typing import IO, Any

from chronoc.errors import OptionError

FileName = str | os.PathLike[str]

SPEC_ENDINGS = (".yaml", ".yml", ".crs")
_NEVER_LOGS = (*SPEC_ENDINGS, ".html", ".htm", ".svg", ".png", ".dot", ".gv", ".mmd", ".mermaid", ".md")
_MOST_LINKS = 40


@contextmanager
def replacing(path: FileName, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Yield a binary file, which replaces `path` atomically if the block raises nothing.

    A `private` file is readable by its owner alone from the start. Any other keeps the mode of the file
    that it replaces. A pipe, a device or an open descriptor such as /dev/stdout is written to directly.
    """
    given = Path(path)
    try:
        if given.is_dir():
            raise OptionError(f"cannot write {path}: it is a folder. Name a file.")
        if (descriptor := _descriptor_named(given)) is not None:
            with open(descriptor, "wb", closefd=False) as file:
                yield file
        elif given.exists() and not given.is_file():
            with given.open("wb") as file:
                yield file
        else:
            with _temporary_beside(Path(os.path.realpath(given)), private) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror or error}. Choose another place.") from None


def write_text(path: FileName, text: str, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(text.encode())


@contextmanager
def _temporary_beside(target: Path, private: bool) -> Iterator[IO[bytes]]:
    exists = target.exists()
    if exists and not os.access(target, os.W_OK):
        raise PermissionError("it is read-only")
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.tmp")
    mode = 0o600 if private or exists else 0o666
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if exists and not private:
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _descriptor_named(path: Path) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def refuse_overwriting(
    output: FileName,
    *,
    logs: Any = (),
    specs: Any = (),
    labels: Any = (),
    intervals: Any = (),
    topologies: Any = (),
    orders: Any = (),
    followed: bool = False,
) -> None:
    """Refuse an `output` that is also an input, however each is named.

    An input is a file, a link, a glob, a folder, an open file, "-" for standard input, or a list of
    those. Anything else, such as a frame, is ignored. If the logs are `followed`, an output that does not
    exist yet is refused too if a glob or a folder would pick it up.
    """
    path = Path(output)
    ending = path.suffix.lower()
    for what, sources, read_in_folders in (
        ("the log", logs, ending not in _NEVER_LOGS),
        ("the spec", specs, ending in SPEC_ENDINGS),
        ("the log of labels", labels, ending not in _NEVER_LOGS),
        ("the file of intervals", intervals, False),
        ("the order of types", orders, False),
        ("the topology", topologies, ending not in _NEVER_LOGS),
    ):
        if is_among(path, sources, read_in_folders):
            raise OptionError(f"writing {output} would overwrite {what} itself. Name another file.")
    for name in _names(logs) if followed else ():
        if _would_match(name, path):
            raise OptionError(f"{output} would be read as part of the log {name}. Write it elsewhere.")


def is_among(path: FileName, sources: Any, read_in_folders: bool = True) -> bool:
    """Whether `path` is a file that one of `sources` stands for."""
    own = _identity(Path(path))
    return own is not None and any(own == _identity(file) for file in _files_of(sources, read_in_folders))


def absolute_names(sources: Any) -> list[str]:
    """The paths among `sources`, made absolute so that they stay valid if the working folder changes."""
    named = (getattr(item, "name", None) if hasattr(type(item), "read") else item for item in _each(sources))
    return ["-" if name in ("-", "<stdin>") else str(Path(name).absolute()) for name in _names(list(named))]


def _each(sources: Any) -> Iterable[Any]:
    """Each source. A list of rows has none, and may be huge, so only its first item is checked."""
    if not isinstance(sources, list | tuple | set | frozenset):
        return [sources]
    return () if isinstance(next(iter(sources), None), dict | tuple) else sources


def _names(sources: Any) -> Iterator[str]:
    named = (item for item in _each(sources) if isinstance(item, str | os.PathLike))
    return (os.path.expanduser(item) for item in named)  # noqa: PTH111 (Path.expanduser may raise)


def _files_of(sources: Any, read_in_folders: bool) -> Iterator[Path | Callable[[], int]]:
    yield from (item.fileno for item in _each(sources) if hasattr(type(item), "fileno"))
    for name in _names(sources):
        if name == "-":
            yield lambda: sys.stdin.fileno()
            continue
        for path in map(Path, [name] if os.path.lexists(name) else glob(name, recursive=True)):  # noqa: PTH207
            yield path
            if read_in_folders and path.is_dir():
                yield from path.rglob("*")


def _identity(file: Path | Callable[[], int]) -> tuple[int, int] | None:
    """The device and inode of a regular file, which all of its names share."""
    with suppress(OSError, ValueError, AttributeError):  # The file is missing, closed, or only in memory.
        status = file.stat() if isinstance(file, Path) else os.fstat(file())
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _would_match(name: str, output: Path) -> bool:
    pattern, path = os.path.realpath(name), Path(os.path.realpath(output))
    if Path(pattern).is_dir():
        return path.is_relative_to(pattern)
    if name == "-" or Path(pattern).exists():
        return False
    return fnmatchcase(str(path), pattern.replace("**/", "*")) if "**" in name else path.match(pattern)
