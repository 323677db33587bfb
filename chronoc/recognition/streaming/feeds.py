"""Whatever a user names as a stream's input, as logs in their order of arrival."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from chronoc.errors import OptionError
from chronoc.logs.batches import BatchReader
from chronoc.logs.content import Content
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats.registry import comes_in_lines
from chronoc.logs.ordering import stable_order
from chronoc.logs.reading import as_log
from chronoc.logs.settings import Settings
from chronoc.logs.sources import paths_of
from chronoc.model import LogOptions
from chronoc.progress import notes
from chronoc.recognition.streaming.following import Pipe, Signal, Tail

State = dict[str, Any]
Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_REPLAYED_ROWS = 100_000


class Feed(Protocol):
    def read(self) -> list[EventLog] | Signal:
        """What has come, or that the source is `QUIET` or at its `END`."""

    def taken(self) -> list[EventLog]:
        """When the run is stopped, the rows that could not be read again."""

    def unfinished(self) -> list[EventLog]:
        """At the end, the row on a last line that has no line break."""

    def state(self) -> State: ...

    def close(self) -> None: ...


def feed_of(
    source: Source, follow: bool | None, options: LogOptions, attributes: Collection[str], state: State
) -> Feed:
    """`state` is that of an earlier run's feed, or is empty."""
    names = [source] if isinstance(source, str | os.PathLike) else list(source)
    if names == ["-"]:
        if sys.stdin.isatty():
            notes.info("reading events from the keyboard. Name a LOG, or pipe one in; Ctrl-D ends.")
        return Lines(Pipe(sys.stdin.fileno()), "stdin", options, attributes, state)
    paths = [path for name in names for path in paths_of(name)]
    if len(paths) == 1 and not paths[0].is_file():
        return Lines(Pipe(os.open(paths[0], os.O_RDONLY)), str(paths[0]), options, attributes, state)
    if len(paths) == 1 and Path(names[0]).is_file() and _can_grow(paths[0], options):
        return Lines(Tail(paths[0], follow, state.get("file")), str(paths[0]), options, attributes, state)
    return Replay(as_log(paths, attributes=attributes, **options), state)


def _can_grow(path: Path, options: LogOptions) -> bool:
    return comes_in_lines(Content.of_file(path), Settings.of(options))


def live_reader(options: LogOptions, name: str, attributes: Collection[str]) -> BatchReader:
    if "debounce" in options:
        raise OptionError(
            "--debounce needs the whole log, so a stream cannot have it. Give the chronicles a `cooldown`."
        )
    return BatchReader(options, name, attributes)


class Lines:
    """CSV, JSON Lines or raw lines, read as they come."""

    def __init__(
        self, source: Pipe | Tail, name: str, options: LogOptions, attributes: Collection[str], state: State
    ) -> None:
        self._source, self._reader = source, live_reader(options, name, attributes)
        if "reader" in state:
            self._reader.restore(state["reader"])
            if source.state() is None or state.get("file") is None:
                self._reader.next_file()

    def read(self) -> list[EventLog] | Signal:
        data = self._source.read()
        if isinstance(data, bytes):
            return list(self._reader.feed_past_faults(data))
        if data is not Signal.NEXT_FILE:
            return data
        logs = self.unfinished()
        self._reader.next_file()
        return logs

    def taken(self) -> list[EventLog]:
        return list(self._reader.feed_past_faults(self._source.taken()))

    def unfinished(self) -> list[EventLog]:
        return list(self._reader.feed_past_faults(b"", last=True))

    def state(self) -> State:
        return {"file": self._source.state(), "reader": self._reader.state()}

    def close(self) -> None:
        self._source.close()


class Replay:
    """Several files, or one that cannot grow: read whole, and merged by date."""

    def __init__(self, log: EventLog, state: State) -> None:
        self._log, self._order = log, np.arange(len(log), dtype=np.int32)[stable_order(log.dates)]
        self._done, rows = state.get("replayed", (0, len(log)))
        if rows != len(log) or "reader" in state:
            raise OptionError("the checkpoint is of other logs. Name another, or delete it to begin afresh.")
        notes.info(f"replaying {len(log):,} events in the order of their dates")

    def read(self) -> list[EventLog] | Signal:
        positions = self._order[self._done : self._done + _REPLAYED_ROWS]
        self._done += len(positions)
        return [self._log.take(positions)] if len(positions) else Signal.END

    def taken(self) -> list[EventLog]:
        return []

    unfinished = taken

    def state(self) -> State:
        return {"replayed": [self._done, len(self._log)]}

    def close(self) -> None:
        pass
