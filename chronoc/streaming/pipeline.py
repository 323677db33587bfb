"""A stream with everything around it: the reader of its rows, its alerts, its warnings and its checkpoint."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from chronoc.errors import OptionError
from chronoc.logs.batches import BatchReader
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, LogOptions
from chronoc.model.delays import DelayLike
from chronoc.progress import notes
from chronoc.streaming.alerts import Alerts
from chronoc.streaming.checkpoint import (
    CheckpointLock,
    read_checkpoint,
    restore,
    state_of,
    write_checkpoint,
)
from chronoc.streaming.following import State
from chronoc.streaming.missing_names import MissingNames
from chronoc.streaming.records import Batch
from chronoc.streaming.small_pushes import SmallPushes
from chronoc.streaming.sources import Feed, live_reader
from chronoc.streaming.stream import Stream, StreamOptions, finds_the_same
from chronoc.text import counted


class Pipeline:
    """Turns rows into the wanted `kinds` of record, or all kinds if none is given.

    It locks the checkpoint, and goes on from it if it exists. `restored` is what it held.
    """

    def __init__(
        self, settings: StreamOptions, options: LogOptions, kinds: Iterable[str], checkpoint: Path | None
    ) -> None:
        self.stream, self.options, self.checkpoint = Stream(settings), options, checkpoint
        self.attributes, self.missing = _attributes_of(settings), MissingNames()
        self.missing.expect(settings.chronicles, self.attributes)
        self.rows, self.is_closed = 0, False
        self.was_reloaded = False
        """Set by `reload`, and cleared by whoever must then open the output again."""
        self.feed: Feed | None = None
        self.restored: State = {}
        self._kinds = set(kinds)
        self._small_pushes: SmallPushes | None = None
        self.lock = CheckpointLock(checkpoint)
        with ExitStack() as on_failure:
            if checkpoint is not None:
                self.lock.take_over()
                on_failure.callback(self.lock.release)
                if checkpoint.exists():
                    self.restored = read_checkpoint(checkpoint)
                    restore(self.stream, options, self.restored, checkpoint)
                    notes.info(f"going on from {checkpoint}")
            self.alerts = Alerts(self.restored.get("alerts", {}))
            on_failure.pop_all()

    def release(self) -> None:
        """Stop delivering alerts, and unlock the checkpoint."""
        self.alerts.close()
        self.lock.release()

    @cached_property
    def reader(self) -> BatchReader:
        """The reader of the rows that are pushed."""
        reader = live_reader(self.options, "log", self.attributes)
        if "reader" in self.restored.get("input", {}):
            reader.restore(self.restored["input"]["reader"])
        return reader

    def require_open(self) -> None:
        if self.is_closed:
            raise OptionError("this stream is closed. Call watch again for another.")

    def flush(self) -> None:
        """Bring the stream and the reader up to date with the small pushes."""
        if self._small_pushes:
            self._small_pushes.flush()

    def push(self, rows: Any) -> Iterable[Batch]:
        self.require_open()
        if self._small_pushes and (taken := self._small_pushes.push(rows)):
            self.rows += taken[0]
            return self._wanted(taken[1])
        self.flush()
        log = self.reader.frame(replace(rows, unfiltered=None) if isinstance(rows, EventLog) else rows)
        batches = list(self.take([log]))
        if self.alerts.has_metrics:  # The fast path for small pushes keeps no figures.
            return batches
        if not (self._small_pushes and self._small_pushes.resume(rows, len(log))):
            self._small_pushes = SmallPushes.after(
                rows, log, self.stream, self.reader, self.missing, self.options
            )
        return batches

    def take(self, logs: Iterable[EventLog]) -> Iterator[Batch]:
        """As `push`, for rows that have been read. Each log is taken when its records are asked for."""
        self.require_open()
        for log in logs:
            if len(whole := log.unfiltered or log):
                self.missing.read(whole)
                self.rows += len(whole)
            yield from self._wanted(self.stream.push(log))
            if self.alerts.has_metrics:
                self.alerts.figures.update(whole, (self.feed or self.reader).bad_rows, self.stream.held)

    def wait(self, silence: DelayLike) -> Iterable[Batch]:
        self.require_open()
        self.flush()
        return self._wanted(self.stream.wait(silence))

    def end(self) -> Iterator[Batch]:
        self.flush()
        self.is_closed = True
        yield from self._wanted(self.stream.close())
        self._note_at_end()

    def reload(self, settings: StreamOptions, options: LogOptions) -> None:
        """Go on with other chronicles, or raise an error and keep the old ones."""
        self.flush()
        self._small_pushes, needed = None, _attributes_of(settings)
        for key in (key for key in {**self.options, **options} if self.options.get(key) != options.get(key)):
            raise OptionError(
                f"the spec's log option `{key}` has changed, and a running stream cannot read its rows in"
                " another way. Undo that, or start a new watch."
            )
        self.missing.check(settings.chronicles)
        if self.feed is not None and not needed <= self.attributes:
            self.feed.load_attributes(self.attributes | needed)
        before = {chronicle.name: chronicle for chronicle in self.stream.options.chronicles}
        self.stream.reload(settings)
        self.alerts.expect(settings.chronicles)
        self.attributes = self.attributes | needed
        self.reader.load_attributes(self.attributes)
        self.missing.expect(settings.chronicles, needed)
        notes.info(f"reloaded the spec: {_changes(before, settings.chronicles)}")

    def state(self, source: State) -> State:
        """The stream's state, with that of the `source` of its rows."""
        return state_of(self.stream, self.options) | {"input": source}

    def save(self, state: State) -> None:
        """Write `state` to the checkpoint, with the alerts that are still undelivered."""
        assert self.checkpoint is not None
        write_checkpoint(self.checkpoint, state | {"alerts": self.alerts.state()})

    def _wanted(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """The records that `kind` asks for. Receivers and metrics see them all first."""
        if self.alerts.is_active:
            batches = map(self.alerts.take, batches)
        if not self._kinds:
            return batches
        return ([records for records in batch if records.kind in self._kinds] for batch in batches)

    def _note_at_end(self) -> None:
        if not self.rows and not self.restored:
            notes.warning("the stream had no events")
        elif not self.restored:
            self.missing.note_at_end()
        for name, number in self.stream.undecided.items():
            if number:
                notes.info(
                    f'"{name}" is undecided in {counted(number, "sequence")}: a count\'s period was'
                    " not wholly observed. --closed says that nothing happened outside the stream."
                )


def _attributes_of(settings: StreamOptions) -> set[str]:
    return {
        *settings.attributes,
        *(name for chronicle in settings.chronicles for name in chronicle.attributes),
    }


def _changes(before: Mapping[str, Chronicle], after: Sequence[Chronicle]) -> str:
    kept = sum(it.name in before and finds_the_same(before[it.name], it) for it in after)
    new = sum(it.name not in before for it in after)
    counts = {"new": new, "changed": len(after) - new - kept, "removed": len(before) - len(after) + new}
    others = [f"{number:,} {word}" for word, number in counts.items() if number]
    return ", ".join([f"{counted(kept, 'chronicle')} unchanged", *others])
