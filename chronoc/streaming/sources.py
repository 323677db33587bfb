"""The inputs of a stream (a pipe, growing files, or finished files), as batches in order of arrival."""

import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from itertools import pairwise
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import Protocol

import numpy as np

from chronoc.arrays import stable_order
from chronoc.errors import LogError, OptionError
from chronoc.jit import Int64s
from chronoc.logs.batches import BatchReader
from chronoc.logs.content import Content, plain_name
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats.registry import comes_in_lines
from chronoc.logs.joining import joined_logs
from chronoc.logs.reading import as_log, filtered, paths_of
from chronoc.logs.settings import Settings
from chronoc.model import LogOptions
from chronoc.progress import notes
from chronoc.streaming.following import CHUNK, Cursor, FollowedFiles, State
from chronoc.streaming.rotation import DATE, DiskFile
from chronoc.text import and_more

Name = str | os.PathLike[str]
Source = Name | Sequence[Name]

POLL_SECONDS = 0.015
"""How long to wait for a quiet source."""
_BATCH_ROWS = 100_000
_PIPE_BYTES = 2**20
_OPENING_BYTES = 2**18


def _merged_by_date(logs: Sequence[EventLog], attributes: Collection[str]) -> Iterator[EventLog]:
    """The rows of `logs`, whose row numbers ascend, in batches by date and with only these `attributes`."""
    logs = [log for log in logs if len(log.unfiltered or log)]
    if not (wholes := [log.unfiltered or log for log in logs]):
        return
    passing = None if wholes == logs else np.concatenate([log.row_numbers() for log in logs])
    log = joined_logs(wholes, attributes)
    rows = log.row_numbers()
    # A row with an end is two events, which stay together at the date of the start.
    starts = log.dates[np.searchsorted(rows, rows)] if "end" in log.options else log.dates
    order = np.arange(len(log), dtype=np.int32)[stable_order(starts)]
    cuts = np.arange(_BATCH_ROWS, len(log), _BATCH_ROWS)
    cuts -= rows[order[cuts]] == rows[order[cuts - 1]]
    for start, end in pairwise([0, *cuts, len(log)]):
        yield _filtered_batch(log.take(order[start:end]), passing)


def _filtered_batch(batch: EventLog, passing: Int64s | None) -> EventLog:
    """The rows whose numbers are `passing` `--where`, with the whole batch as `unfiltered`."""
    if passing is None:
        return replace(batch, unfiltered=None)
    positions = np.flatnonzero(np.isin(batch.row_numbers(), passing)).astype(np.int32)
    return replace(batch.take(positions), unfiltered=batch)


class FeedStatus(Enum):
    """What a feed returns when it has no rows."""

    QUIET = "nothing has come yet"
    END = "nothing more will come"


class Feed(Protocol):
    """A source of batches, whose position can be saved in a checkpoint."""

    def read(self) -> Iterable[EventLog] | FeedStatus:
        """The batches that have arrived. `state` is valid only after all of them have been consumed."""

    @property
    def bad_rows(self) -> int:
        """How many rows this run has skipped."""

    def taken(self) -> list[EventLog]:
        """On stopping: the rows that were received and that a later run could not read again."""

    def unfinished(self) -> list[EventLog]:
        """If no later run will follow: the rows on last lines that have no line break."""

    def load_attributes(self, attributes: Collection[str]) -> None:
        """Give the rows to come these attributes, or raise `OptionError`."""

    def state(self) -> State: ...

    def close(self) -> None: ...


def feed_of(
    source: Source, follow: bool, options: LogOptions, attributes: Collection[str], state: State | None
) -> Feed:
    """The feed that suits `source`.

    `state` is that of an earlier run's feed. It is empty for a first run, and None with no checkpoint.
    """
    names = [source] if isinstance(source, str | os.PathLike) else list(source)
    if names == ["-"]:
        if sys.stdin.isatty():
            notes.info("reading events from the keyboard. Name a LOG, or pipe one in; Ctrl-D ends.")
        return PipeFeed(sys.stdin.fileno(), live_reader(options, "stdin", attributes), state or {})
    was_following = bool(state and (state.get("files") or state.get("file")))
    paths = _existing(names, (state or {}).get("names", []) if was_following else [])
    if len(paths) == 1 and not paths[0].is_file():
        return PipeFeed(paths[0], live_reader(options, str(paths[0]), attributes), state or {})
    files = [_on_disk(path) for path in paths]
    whole = [file.path for file in files if not _comes_in_lines(file, Settings.of(options))]
    can_grow = not whole and (was_following or not all(file.is_compressed for file in files))
    is_one_file = len(names) == 1 and paths == [Path(names[0]).expanduser()]
    is_read_once = not follow and not is_one_file and (state is None or "debounce" in options)
    if can_grow and not is_read_once and "replayed" not in (state or {}):
        return FileFeed(names, follow, options, attributes, state, sorts_first_rows=not is_one_file)
    if follow and whole and len(whole) < len(paths):
        notes.warning(f"{whole[0]} cannot be read line by line, so no file is followed. Leave it out.")
    return ReplayFeed(_read_whole(paths, options, attributes), state or {})


def _read_whole(paths: Sequence[Path], options: LogOptions, attributes: Collection[str]) -> EventLog:
    """The log, with `unfiltered` as a live reader sets it: only `--where` is undone there."""
    if "where" not in options or "debounce" in options:
        return replace(as_log(paths, attributes=attributes, **options), unfiltered=None)
    others, needed = options.copy(), Settings.of(options, attributes).attributes
    where = others.pop("where")
    return filtered(replace(as_log(paths, attributes=needed, **others), unfiltered=None), where)


def _existing(names: Sequence[Name], followed_before: Collection[str]) -> list[Path]:
    """The paths that `names` stand for. A log that was followed before may be missing during rotation."""
    paths = []
    for name in names:
        try:
            paths += paths_of(name)
        except LogError:
            if str(name) not in followed_before:
                raise
    return list(dict.fromkeys(paths))


def _on_disk(path: Path) -> DiskFile:
    if not path.is_file():
        raise OptionError(f"{path} is a pipe or a device, which cannot be read along with other logs.")
    return DiskFile(path, path, path.stat())


def _comes_in_lines(file: DiskFile, settings: Settings) -> bool:
    if file.is_compressed:
        return comes_in_lines(Content.of_file(file.path).opening(), settings)
    # A file that may be truncated at any moment must not be mapped into memory.
    return comes_in_lines(Content(str(file.path), file.read(0, _OPENING_BYTES).lstrip(b"\0")), settings)


def _similar_names(paths: Sequence[Path]) -> list[str]:
    """The two most similar file names, which decide how much of a path is needed to name a sequence."""
    for part in (lambda path: path.name, lambda path: Path(plain_name(path.name)).stem):
        seen: dict[str, Path] = {}
        for path in paths:
            if (first := seen.setdefault(part(path), path)) != path:
                return [str(first), str(path)]
    return list(map(str, paths[:2]))


def _warn_of_loss(log: Name) -> None:
    notes.warning(
        f"{log} no longer holds the last line that was read, nor does a rotated copy."
        " Any lines that came after it in that file are lost."
    )


def live_reader(options: LogOptions, name: str, attributes: Collection[str]) -> BatchReader:
    if "debounce" in options:
        raise OptionError(
            "--debounce needs the whole log, so a stream cannot have it. Give the chronicles a `cooldown`."
        )
    return BatchReader(options, name, attributes)


class PipeFeed:
    """A pipe. A thread keeps it drained, so that batches get larger when more is arriving."""

    def __init__(self, pipe: int | Path, reader: BatchReader, state: State) -> None:
        self._reader = reader
        if "reader" in state:
            reader.restore(state["reader"])
            reader.next_file()
        self._blocks: Queue[bytes] = Queue(maxsize=64)
        self._ended = self._stopped = False
        Thread(target=self._drain, args=[pipe], daemon=True).start()

    def _drain(self, pipe: int | Path) -> None:
        try:
            with open(pipe, "rb", buffering=0, closefd=isinstance(pipe, Path)) as file:
                with suppress(ImportError, OSError):  # Only Linux lets a pipe be enlarged.
                    from fcntl import F_SETPIPE_SZ, fcntl

                    fcntl(file, F_SETPIPE_SZ, _PIPE_BYTES)
                while not self._stopped and (block := os.read(file.fileno(), _PIPE_BYTES // 8)):
                    self._blocks.put(block)
        except OSError as error:
            notes.warning(f"the input has failed: {error.strerror}")
        self._blocks.put(b"")

    def read(self) -> list[EventLog] | FeedStatus:
        if self._ended:
            return FeedStatus.END
        data = bytearray()
        with suppress(Empty):
            while not self._ended and len(data) < CHUNK:
                block = self._blocks.get(block=not data, timeout=POLL_SECONDS)
                data += block
                self._ended = not block
        if not data and not self._ended:
            return FeedStatus.QUIET
        logs = list(self._reader.feed_past_faults(bytes(data)))
        # No later run can finish the last line of a pipe that has closed.
        return logs + self.unfinished() if self._ended else logs

    @property
    def bad_rows(self) -> int:
        return self._reader.bad_rows

    def taken(self) -> list[EventLog]:
        self._stopped, logs = True, []
        while isinstance(more := self.read(), list):
            logs += more
        return logs

    def unfinished(self) -> list[EventLog]:
        return list(self._reader.feed_past_faults(b"", last=True))

    def load_attributes(self, attributes: Collection[str]) -> None:
        self._reader.load_attributes(attributes)

    def state(self) -> State:
        return {"file": None, "reader": self._reader.state()}

    def close(self) -> None:
        self._stopped = True


class FileFeed:
    """Text files that grow and are rotated. Each has a cursor, and a reader for its unfinished line.

    A log and its rotated copies are read one after the other. Rows that wait in several logs at once are
    merged by date, and so are all the first rows if `sorts_first_rows`.
    """

    def __init__(
        self,
        names: Sequence[Name],
        follow: bool,
        options: LogOptions,
        attributes: Collection[str],
        state: State | None,
        sorts_first_rows: bool,
    ) -> None:
        self._names, self._follow, self._attributes = names, follow, attributes
        self._settings = Settings.of(options)
        self._last_reader = live_reader(options, str(names[0]), attributes)
        self._readers: dict[Cursor, BatchReader] = {}
        self._similar_names: list[str] | None = None
        self._has_caught_up, self._has_checkpoint = False, state is not None
        state = state or {}
        if "reader" in state:
            self._last_reader.restore(state["reader"])
        self._files = FollowedFiles(names, self._restore(state["files"]) if "files" in state else None)
        self._gone = self._scan()
        if place := state.get("file"):  # Release 0.1.0 stored one place, in one file.
            if cursor := self._files.go_to(place["offset"], place["mark"]):
                self._reader_of(cursor).restore(state["reader"])
            else:
                _warn_of_loss(names[0])
        self._unfinished = self._find_unfinished()
        self._sorts_next = sorts_first_rows and not self._readers

    def _restore(self, files: list[State]) -> list[Cursor]:
        cursors = list(map(Cursor.restored, files))
        for cursor, state in zip(cursors, files, strict=True):
            if "reader" in state:
                self._readers[cursor] = self._last_reader.for_file(str(cursor.name))
                self._readers[cursor].restore(state["reader"])
        return cursors

    def _scan(self) -> list[Cursor]:
        self._similar_names = None
        if gone := self._files.scan():
            self._readers = {it: self._readers[it] for it in self._files.cursors if it in self._readers}
        for cursor in gone:
            if not cursor.rotated and not cursor.skipped:
                _warn_of_loss(cursor.name)
        return gone

    def read(self) -> Iterable[EventLog] | FeedStatus:
        began = time.monotonic()
        gone, self._gone = self._gone + self._scan(), []
        if logs := [log for cursor in gone for log in self._finish(cursor)]:
            return logs
        behind = [cursor for cursor in self._files.cursors if cursor.is_behind]
        if self._sorts_next:
            self._sorts_next = False
            return _merged_by_date(self._read_first_rows(behind), self._attributes)
        if len(set(map(self._files.family_of, behind))) > 1:
            return _merged_by_date(
                [log for cursor in behind for log in self._read_all(cursor)], self._attributes
            )
        if behind:
            return self._read_chunk(behind[0]) or []
        if not self._has_caught_up:
            self._has_caught_up = True
            self._note_waiting()
        if not self._follow:
            return FeedStatus.END
        # Many files take long to list, so they are listed less often.
        time.sleep(max(POLL_SECONDS, min(10 * (time.monotonic() - began), 1)))
        return FeedStatus.QUIET

    def _note_waiting(self) -> None:
        unfinished = [cursor.name for cursor in self._unfinished]
        if unfinished and (self._follow or self._has_checkpoint):
            others = and_more(len(unfinished) - 1)
            notes.info(f"the last line of {unfinished[0]}{others} waits for its line break")
        if self._follow:
            names = ", ".join(map(str, self._names[:3])) + "..." * (len(self._names) > 3)
            notes.info(f"waiting for more lines in {names} (--no-follow stops here)")

    def _read_first_rows(self, cursors: list[Cursor]) -> list[EventLog]:
        def starts() -> Iterator[tuple[BatchReader, bytes, bool]]:
            for cursor in cursors:
                is_compressed = cursor.file is not None and cursor.file.is_compressed
                if data := cursor.read_rest():
                    self._last_reader = self._reader_of(cursor)
                    yield self._last_reader, data, is_compressed and not cursor.is_behind

        logs = self._last_reader.feed_together(starts())
        self._unfinished = self._find_unfinished()
        return logs + [
            log for new in self._readers for old in self._replaced_by(new) for log in self._finish(old)
        ]

    def _find_unfinished(self) -> dict[Cursor, None]:
        return {it: None for it, reader in self._readers.items() if reader.has_unfinished_record}

    def _read_all(self, cursor: Cursor) -> Iterator[EventLog]:
        while cursor.is_behind and (logs := self._read_chunk(cursor)) is not None:
            yield from logs

    def _read_chunk(self, cursor: Cursor) -> list[EventLog] | None:
        is_at_start = not cursor.offset
        if (data := cursor.read()) is None:
            return None
        if not data:
            return []
        if is_at_start and not comes_in_lines(Content(str(cursor.name), data.lstrip(b"\0")), self._settings):
            notes.warning(f"left out {cursor.name}, which cannot be read line by line.")
            cursor.skipped = True
            return []
        logs = [log for old in self._replaced_by(cursor) for log in self._finish(old)] if is_at_start else []
        logs += self._feed(cursor, data)
        is_complete = cursor.file is not None and cursor.file.is_compressed and not cursor.is_behind
        return logs + self._finish(cursor) if is_complete else logs

    def _replaced_by(self, new: Cursor) -> list[Cursor]:
        """The files whose writer has moved on to `new`: its rotated copies, or those of earlier dates."""
        family, undated = self._files.family_of(new), DATE.sub("", str(new.name))
        return [
            old
            for old in self._unfinished
            if old is not new
            and not old.is_behind
            and (
                (old.rotated and self._files.family_of(old) == family)
                or (str(old.name) < str(new.name) and DATE.sub("", str(old.name)) == undated)
            )
        ]

    def _reader_of(self, cursor: Cursor) -> BatchReader:
        """The cursor's reader. A new file with no header takes that of its log's previous file."""
        if cursor not in self._readers:
            if self._similar_names is None:
                self._similar_names = _similar_names(
                    [it.name for it in self._files.cursors if not it.skipped]
                )
            name = str(cursor.name)
            earlier = (reader for old, reader in reversed(self._readers.items()) if str(old.name) == name)
            self._readers[cursor] = next(earlier, self._last_reader).for_file(name, self._similar_names)
        return self._readers[cursor]

    def _feed(self, cursor: Cursor, data: bytes, last: bool = False) -> list[EventLog]:
        self._last_reader = reader = self._reader_of(cursor)
        logs = list(reader.feed_past_faults(data, last))
        self._unfinished.pop(cursor, None)
        if reader.has_unfinished_record:
            self._unfinished[cursor] = None
        return logs

    def _finish(self, cursor: Cursor) -> list[EventLog]:
        return self._feed(cursor, b"", last=True) if cursor in self._unfinished else []

    @property
    def bad_rows(self) -> int:
        return self._last_reader.bad_rows

    def taken(self) -> list[EventLog]:
        return []

    def unfinished(self) -> list[EventLog]:
        return [log for cursor in self._files.cursors for log in self._finish(cursor)]

    def load_attributes(self, attributes: Collection[str]) -> None:
        self._attributes = attributes
        self._last_reader.load_attributes(attributes)

    def state(self) -> State:
        files = [
            cursor.state() | ({"reader": self._readers[cursor].state()} if cursor in self._readers else {})
            for cursor in self._files.cursors
        ]
        return {"names": list(map(str, self._names)), "files": files, "reader": self._last_reader.state()}

    def close(self) -> None:
        self._files.close()


class ReplayFeed:
    """Files that will not grow. They are read whole, and replayed in order of date."""

    def __init__(self, log: EventLog, state: State) -> None:
        self._passing = None
        if log.unfiltered is not None:
            log, self._passing = log.unfiltered, log.row_numbers()
        self._log, self._order = log, np.arange(len(log), dtype=np.int32)[stable_order(log.dates)]
        self._done, rows = state.get("replayed", (0, len(log)))
        if rows != len(log) or "reader" in state:
            raise OptionError("the checkpoint is of other logs. Name another, or delete it to begin afresh.")
        notes.info(f"replaying {len(log):,} events in the order of their dates")

    def read(self) -> list[EventLog] | FeedStatus:
        positions = self._order[self._done : self._done + _BATCH_ROWS]
        self._done += len(positions)
        return (
            [_filtered_batch(self._log.take(positions), self._passing)] if len(positions) else FeedStatus.END
        )

    @property
    def bad_rows(self) -> int:
        return 0  # They were counted in a warning when the files were read.

    def taken(self) -> list[EventLog]:
        return []

    unfinished = taken

    def load_attributes(self, attributes: Collection[str]) -> None:
        raise OptionError("it needs more attributes than were read from this log at the start.")

    def state(self) -> State:
        return {"replayed": [self._done, len(self._log)]}

    def close(self) -> None:
        pass
