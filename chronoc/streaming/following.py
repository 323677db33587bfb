"""How far each file of a log has been read, through renames, truncation, compression and restarts."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chronoc.errors import LogError
from chronoc.logs.reading import paths_of
from chronoc.progress import notes
from chronoc.streaming.rotation import SAMPLE, DiskFile, Families, list_files, oldest_first

State = dict[str, Any]
"""Part of a checkpoint, as plain JSON values."""

CHUNK = 4 * 2**20
"""The most bytes in a batch. A whole file is always cut at the same places, so it gives the same output."""
_MOST_HELD = 64
"""How many files stay open, so that their last lines can be read after they are deleted or moved away."""
_MOST_MISSING = 64
"""How many missing files are remembered, in case they turn up under another name."""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _has_rows(head: bytes) -> bool:
    """Whether `head` has more than a header, and so is enough to identify its file."""
    return max(head.count(b"\n"), head.count(b"\r")) > 1


def _by_family(files: Iterable[DiskFile]) -> list[DiskFile]:
    families: dict[Path, list[DiskFile]] = defaultdict(list)
    for file in files:
        families[file.family].append(file)
    return [file for family in families.values() for file in oldest_first(family)]


@dataclass(eq=False)
class Cursor:
    """A place in one file of the log `name`. Content identifies the file, since names and inodes are reused.

    `head` is the first bytes that were read, and `mark` is a digest of the last. `version` is the file's
    size and time when it last had nothing more to read. A `skipped` file is known, but is not to be read.
    """

    name: Path
    offset: int = 0
    head: bytes = b""
    mark: str = _digest(b"")
    identity: tuple[int, int] | None = None
    version: tuple[int, int] | None = None
    skipped: bool = False
    rotated: bool = False
    missing: bool = False
    file: DiskFile | None = None

    @classmethod
    def restored(cls, state: State) -> "Cursor":
        pairs: State = {key: state[key] and tuple(state[key]) for key in ("identity", "version")}
        plain = {key: state[key] for key in ("offset", "mark", "skipped", "rotated", "missing")}
        return cls(Path(state["name"]), head=state["head"].encode("latin-1"), **pairs, **plain)

    def state(self) -> State:
        state = {key: value for key, value in vars(self).items() if key != "file"}
        return state | {"name": str(self.name), "head": self.head.decode("latin-1")}

    @property
    def is_behind(self) -> bool:
        """Whether there may be more to read."""
        return self.file is not None and not self.skipped and self.version != self.file.version

    def fits(self, file: DiskFile) -> bool:
        """Whether `file` holds what has been read."""
        if not (head := file.head()).startswith(self.head):
            return False
        if self.skipped and not self.offset:  # An old compressed copy is not worth decompressing.
            return head == self.head and self.version is not None and self.version[0] == file.version[0]
        if self.skipped and not _has_rows(self.head) and file.tail()[0] != self.offset:
            return False
        return _digest(file.before(self.offset)) == self.mark

    def read(self, most: int | None = None) -> bytes | None:
        """The next bytes, or None if the file has been truncated or renamed since the listing."""
        assert self.file is not None
        start, size = max(self.offset - SAMPLE, 0), min(most or CHUNK, CHUNK)
        try:
            if self.file.is_compressed:
                self.file.hold()
            # One read gives the new bytes and the mark, so that no truncation can come between them.
            both = self.file.read(start, self.offset - start + size)
        except FileNotFoundError:
            return None
        before, data = both[: self.offset - start], both[self.offset - start :]
        if _digest(before) != self.mark:
            return None
        self.head = self.head if start else both[:SAMPLE]
        self.offset, self.mark = self.offset + len(data), _digest(both[-SAMPLE:])
        self.version = self.file.version if len(data) < size else None
        if self.file.is_compressed and not self.is_behind:
            self.file.release()
        return data

    def read_rest(self) -> bytes:
        chunks = []
        while self.is_behind and (data := self.read()):
            chunks.append(data)
        return b"".join(chunks)

    def move_to_end(self) -> None:
        assert self.file is not None
        head, (size, last) = self.file.head(), self.file.tail()
        self.head, self.offset, self.mark, self.version = head, size, _digest(last), self.file.version

    def skip(self) -> None:
        assert self.file is not None
        self.skipped, self.head, self.version = True, self.file.head(), self.file.version
        if not self.file.is_compressed:
            self.move_to_end()

    def attach(self, file: DiskFile | None) -> None:
        if self.file is not None and self.file is not file:
            self.file.release()
        self.file, self.missing = file, file is None
        self.identity = None if file is None else file.identity
        self.rotated = self.rotated if file is None else file.is_rotated


class FollowedFiles:
    """A cursor for each file that `names` stand for, and for the rotated copies of those files.

    Without `cursors` from an earlier run, the copies that exist already are skipped, unless they are named.
    Within a family, the cursors are in the order in which their files were written.
    """

    def __init__(self, names: Sequence[str | os.PathLike[str]], cursors: list[Cursor] | None = None) -> None:
        self._names, self._is_first_scan = names, cursors is None
        self.cursors = cursors or []
        self._families = Families([])
        self._listed: dict[tuple[int, int], DiskFile] = {}
        self._unreadable: dict[tuple[int, int], tuple[int, int]] = {}

    def scan(self) -> list[Cursor]:
        """Find each cursor's file, and give new files a cursor. Return the cursors whose files have gone."""
        were_missing = [cursor for cursor in self.cursors if cursor.missing]
        while True:
            with suppress(FileNotFoundError):  # A rotation is under way, so the listing is out of date.
                self._scan()
                break
        self._is_first_scan = False
        forgotten = {cursor for cursor in were_missing[:-_MOST_MISSING] if cursor.missing}
        self.cursors = [cursor for cursor in self.cursors if cursor not in forgotten]
        return [cursor for cursor in self.cursors if cursor.missing and cursor not in were_missing]

    def go_to(self, offset: int, mark: str) -> Cursor | None:
        """After the first scan, go on from this place in the newest file that has it."""
        for place, cursor in reversed(list(enumerate(self.cursors))):
            if cursor.file is not None and _digest(cursor.file.before(offset)) == mark:
                for later in self.cursors[place:]:
                    later.skipped, later.version = False, None
                    later.offset, later.head, later.mark = 0, b"", _digest(b"")
                cursor.offset, cursor.mark, cursor.head = offset, mark, cursor.file.head()[:offset]
                return cursor
        return None

    def family_of(self, cursor: Cursor) -> Path | None:
        return self._families.of(cursor.name)

    def close(self) -> None:
        for file in (*self._listed.values(), *(cursor.file for cursor in self.cursors if cursor.file)):
            file.release()

    def _scan(self) -> None:
        named: list[Path] = []
        for name in self._names:
            with suppress(LogError):  # A log may be missing between two steps of a rotation.
                named += paths_of(name, quiet=True)
        self._list(named)
        unclaimed = dict(self._listed)
        displaced = [cursor for cursor in self.cursors if not self._find_by_inode(cursor, unclaimed)]
        new = _by_family(filter(self._is_ready, unclaimed.values()))
        # A cursor that has read little fits many files, so it chooses last.
        for cursor in sorted(displaced, key=lambda it: (it.missing, -it.offset)):
            self._find_by_content(cursor, new)
        if new:
            self._add(_by_family(new), set(named))
        if new or displaced:
            self._sort_cursors()
        self._hold_newest()

    def _list(self, named: list[Path]) -> None:
        self._families = Families([*named, *(cursor.name for cursor in self.cursors)])
        before, self._listed = self._listed, list_files(named, self._families)
        for identity, file in self._listed.items():
            known = before.get(identity)
            if known is None or known.is_compressed != file.is_compressed:
                continue
            if known.version == file.version or (known.is_held and not known.is_compressed):
                known.path, known.family, known.status = file.path, file.family, file.status
                self._listed[identity] = known

    def _find_by_inode(self, cursor: Cursor, unclaimed: dict[tuple[int, int], DiskFile]) -> bool:
        if cursor.identity is None or (file := unclaimed.get(cursor.identity)) is None:
            return False
        if cursor.version != file.version and not (self._is_readable(file) and self._is_in(cursor, file)):
            return False
        cursor.attach(unclaimed.pop(file.identity))
        return True

    def _is_in(self, cursor: Cursor, file: DiskFile) -> bool:
        """Whether `file` is the cursor's file, or a copy of it."""
        if _has_rows(cursor.head) or (cursor.file is file and file.is_held):
            return cursor.fits(file)
        # A header alone identifies no file, so the name must agree too, and for an old copy the size.
        if file.family != self.family_of(cursor) or not cursor.fits(file):
            return False
        is_old = cursor.missing or (cursor.rotated and cursor.version is not None)
        return cursor.skipped or not is_old or file.tail()[0] == cursor.offset

    def _is_ready(self, file: DiskFile) -> bool:
        """Whether to read `file` now. One that is still being compressed is not ready."""
        has_uncompressed_copy = file.is_compressed and file.path.with_suffix("").exists()
        return not has_uncompressed_copy and self._is_readable(file)

    def _is_readable(self, file: DiskFile) -> bool:
        """Whether `file` can be read. If not, as when it is half written, it is retried once it changes."""
        if self._unreadable.get(file.identity) == (file.status.st_size, file.status.st_ctime_ns):
            return False
        try:
            file.head() if self._is_first_scan else file.tail()
        except LogError as error:
            self._unreadable[file.identity] = file.status.st_size, file.status.st_ctime_ns
            notes.warning(f"left out until it changes: {error}")
            return False
        return True

    def _find_by_content(self, cursor: Cursor, new: list[DiskFile]) -> None:
        """Move the cursor to a copy of its file, which then leaves `new`."""
        old = cursor.file
        is_intact = old is not None and old.is_held and old.identity not in self._listed and cursor.fits(old)
        if copy := next((file for file in new if self._is_in(cursor, file)), None):
            cursor.attach(copy)
            cursor.version = copy.version if cursor.skipped else None
            new.remove(copy)
        elif old is not None and is_intact:
            old.refresh()
            cursor.rotated = True
            if not cursor.is_behind and (old.is_compressed or not old.status.st_nlink):
                cursor.attach(None)
        elif copy := self._shorter_copy(cursor, new):
            cursor.attach(copy)
            cursor.move_to_end()
            new.remove(copy)
        else:
            cursor.attach(None)

    def _shorter_copy(self, cursor: Cursor, new: list[DiskFile]) -> DiskFile | None:
        """A copy of the cursor's file that lacks the lines written between copying and truncation."""
        for file in () if cursor.missing or cursor.skipped else new:
            is_copy = file.is_rotated and file.family == self.family_of(cursor) and _has_rows(file.head())
            if is_copy and cursor.head.startswith(file.head()) and file.tail()[0] < cursor.offset:
                return file
        return None

    def _add(self, new: list[DiskFile], named: set[Path]) -> None:
        """Give each new file a cursor, except for copies of files that are being read."""
        originals: dict[Path, list[DiskFile]] = defaultdict(list)
        unrotated = set()
        for cursor in self.cursors:
            if cursor.file is not None and not cursor.skipped and not cursor.file.is_compressed:
                originals[cursor.file.family].append(cursor.file)
                if not cursor.rotated and _has_rows(cursor.head):
                    unrotated.add(cursor.file.family)
        added: list[Cursor] = []
        for file in reversed(new):  # newest first, since a copy is older than its original
            is_named = file.path in named
            # A name such as events-20260301.csv may be another log's, unless events.csv was just rotated.
            is_other_log = file.family in unrotated and not file.path.name.startswith(file.family.name)
            may_be_copy = file.is_rotated and not (file.is_compressed and self._is_first_scan)
            if may_be_copy and any(map(file.is_start_of, originals[file.family])):
                continue  # A cursor will move to it if the original is truncated.
            keeps_its_name = is_named and (self._is_first_scan or not file.is_rotated)
            cursor = Cursor(file.path if keeps_its_name else file.path.with_name(file.family.name))
            cursor.attach(file)
            if not is_named and (self._is_first_scan or is_other_log):
                cursor.skip()
            elif not file.is_compressed:
                originals[file.family].append(file)
            added.append(cursor)
        self.cursors += reversed(added)

    def _sort_cursors(self) -> None:
        """Put rotated files first. Cursors that have read no row are ordered by their files' age."""
        unread = [it.file for it in self.cursors if it.file and not it.skipped and not _has_rows(it.head)]
        rank = {file: place for place, file in enumerate(_by_family(unread), start=1)}
        self.cursors.sort(
            key=lambda it: (not it.rotated and not it.missing, rank.get(it.file, 0) if it.file else 0)
        )

    def _hold_newest(self) -> None:
        files = [it.file for it in self.cursors if it.file and not it.skipped and not it.file.is_compressed]
        files.sort(key=lambda file: file.status.st_mtime_ns, reverse=True)
        for file in files[:_MOST_HELD]:
            file.hold()
        for file in files[_MOST_HELD:]:
            file.release()
