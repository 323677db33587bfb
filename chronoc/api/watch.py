"""`watch`, and what it reports at each step."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, Unpack, get_args

import numpy as np
import polars as pl

from chronoc.api.choosing import chosen_chronicles
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import ChronocError, OptionError, require_choice
from chronoc.files import absolute_names, refuse_overwriting
from chronoc.logs.batches import BatchReader
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.plain_values import ExactFloat, with_durations
from chronoc.logs.reading import options_with, read_topology
from chronoc.model import Chronicle, Event, LogOptions, Spec, parse_delay
from chronoc.model.delays import DelayLike
from chronoc.options import Selection, WatchKeywords, listed, log_options_in
from chronoc.progress import notes
from chronoc.specs.loading import SpecSource, load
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
from chronoc.streaming.records import Batch, Kind, RecordSink, json_lines, plain_records
from chronoc.streaming.rotation import Families
from chronoc.streaming.small_pushes import SmallPushes
from chronoc.streaming.sources import Feed, FeedStatus, Source, feed_of, live_reader
from chronoc.streaming.stream import Stream, StreamOptions, finds_the_same
from chronoc.text import counted

if TYPE_CHECKING:
    from rich.console import RenderableType


class WatchResult(Result):
    """The records of one step of a stream: such as `match` and `violation`, by date in each batch.

    Attributes
    ----------
    records : list of dict
        The records.
    lines : polars.Series
        The same, as lines of JSON.
    counts : Counter
        The number of records of each kind.
    """

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.batches = list(batches)

    def __len__(self) -> int:
        return sum([records.size for groups in self.batches for records in groups])

    @cached_property
    def counts(self) -> Counter[str]:
        """The number of records of each kind. Counting does not build the records."""
        counts: Counter[str] = Counter()
        for records in (records for groups in self.batches for records in groups):
            counts[records.kind] += records.size
        return counts

    @cached_property
    def lines(self) -> pl.Series:
        """The records as lines of JSON."""
        return pl.concat(map(json_lines, self.batches or [[]]))

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        if not self:
            return []
        if (records := plain_records(self.batches)) is not None:
            return records
        return list(json.loads(f"[{self.lines.str.join(',').item()}]", parse_float=ExactFloat))

    def to_dict(self) -> dict[str, Any]:
        return {"records": self.records}

    def to_frame(self) -> pl.DataFrame:
        if not self:
            return pl.DataFrame(schema=dict.fromkeys(["kind", "chronicle", "sequence", "events"], pl.String))
        frame = self.lines.str.json_decode(infer_schema_length=None).struct.unnest()
        pairs = frame["delays"].struct.fields if "delays" in frame.columns else []
        return with_durations(frame, {"behind", *pairs}, "ns")

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "jsonl":
            super().write(format, sink)
        elif self:  # A frame would round dates of many digits.
            sink.write(self.lines.str.join("\n").item().encode() + b"\n")

    def __rich__(self) -> "RenderableType":
        from chronoc.views.watching import listing

        return listing(self.lines)


SAVE_SECONDS = 1.0
"""The least time between two checkpoints. A large state is saved less often, at a tenth of the run's time."""


@checks_keywords
def watch(spec: SpecSource, **options: Unpack[WatchKeywords]) -> "Watcher":
    """Recognise a spec's chronicles in a stream, reporting each match as soon as it is certain.

    The matches are those that `recognize` finds in the same rows. Memory grows with the rows within the
    chronicles' horizons, which must be bounded.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.

    Returns
    -------
    Watcher
        The stream. Call its `push` with rows, or its `follow` with files.

    Raises
    ------
    SpecError, OptionError
        If the spec cannot be watched, an option is not valid, or the checkpoint is in use.

    Examples
    --------
    >>> watcher = watch({"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "ASK", "b": "ANSWER"}, "constraints": ["a -> b in [1, 5]"]}}})
    >>> watcher.push([{"time": 1, "event": "ASK"}]).records
    []
    >>> watcher.push([{"time": 3, "event": "ANSWER"}]).records[0]["events"]
    {'a': {'time': 1, 'row': 0}, 'b': {'time': 3, 'row': 1}}
    >>> watcher.close().records
    []
    """
    select, lateness, max_leap = options["select"], options["lateness"], options["max_leap"]
    require_choice("--select", select, get_args(Selection))
    for option, delay in (("--lateness", lateness), ("--max-leap", max_leap)):
        _check_delay(option, delay)
    for kind in listed(options["kind"]):
        require_choice("--kind", kind, get_args(Kind))
    if "forecast" in listed(options["kind"]) and not options["forecast"]:
        raise OptionError("--kind forecast needs --forecast, without which there are no such records.")
    return Watcher(spec, options)


def _settings(spec: Spec, options: WatchKeywords) -> tuple[StreamOptions, LogOptions]:
    log_options = options_with(spec, log_options_in(options))
    topology = log_options.pop("topology", None)
    stream_options = StreamOptions(
        chosen_chronicles(spec, options["chronicle"]),
        options["select"],
        options["closed"],
        options["forecast"],
        options["lateness"],
        options["max_leap"],
        listed(options["attribute"]),
        None if topology is None else read_topology(topology),
    )
    return stream_options, {"skip_bad_rows": True, **log_options}


def _check_delay(option: str, delay: DelayLike | None) -> None:
    try:
        if delay is not None and parse_delay(delay).value < 0:
            raise OptionError(f'"{delay}" is negative. Write a delay of 0 or more.')
    except OptionError as error:
        raise OptionError(f"{option}: {error}") from None


class Watcher:
    """A stream that is being watched. Either `push` its rows and `close` it, or let `follow` read them.

    Its checkpoint is locked until it is closed, `follow` ends, or a `with` block on it ends.
    """

    def __init__(self, spec: SpecSource, keywords: WatchKeywords) -> None:
        self.spec, self._source, self._keywords = load(spec), spec, keywords
        settings, options = _settings(self.spec, keywords)
        checkpoint = None if keywords["checkpoint"] is None else Path(keywords["checkpoint"])
        self._options, self._checkpoint, self._spec_files = options, checkpoint, absolute_names(spec)
        self._stream, self._kinds = Stream(settings), set(listed(keywords["kind"]))
        self._is_closed = self._is_reloaded = False
        self._feed: Feed | None = None
        self._small_pushes: SmallPushes | None = None
        self._attributes, self._missing = _attributes_of(settings), MissingNames()
        self._missing.expect(settings.chronicles, self._attributes)
        self._restored: State = {}
        self.rows = 0
        """The number of events that this run has been given."""
        self._lock = CheckpointLock(checkpoint)
        with ExitStack() as on_failure:
            if checkpoint is not None:
                refuse_overwriting(checkpoint, specs=self._spec_files)
                self._lock.take_over()
                on_failure.callback(self._lock.release)
                if checkpoint.exists():
                    self._restored = read_checkpoint(checkpoint)
                    restore(self._stream, options, self._restored, checkpoint)
                    notes.info(f"going on from {checkpoint}")
            self._alerts = Alerts(self._restored.get("alerts", {}))
            on_failure.callback(self._alerts.close)
            self._alerts.start(keywords["webhook"], keywords["alertmanager"], keywords["metrics"])
            self._alerts.expect(settings.chronicles)
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._alerts.close()
        self._lock.release()

    @property
    def held(self) -> int:
        """The number of rows that are kept for the matches to come."""
        self._flush()
        return self._stream.held

    @property
    def undecided(self) -> dict[str, int]:
        """Once closed, the number of sequences with an undecided occurrence, for each chronicle."""
        return self._stream.undecided

    def push(self, rows: Any) -> WatchResult:
        """Take the next rows, as a data frame, a list of events or an `EventLog`."""
        self._require_open()
        if self._small_pushes and (taken := self._small_pushes.push(rows)):
            self.rows += taken[0]
            return WatchResult(self._wanted(taken[1]))
        self._flush()
        log = self._reader.frame(replace(rows, unfiltered=None) if isinstance(rows, EventLog) else rows)
        batches = list(self._take([log]))
        if self._alerts.has_metrics:  # The quick path for small pushes keeps no figures.
            return WatchResult(batches)
        if not (self._small_pushes and self._small_pushes.resume(rows, len(log))):
            self._small_pushes = SmallPushes.after(
                rows, log, self._stream, self._reader, self._missing, self._options
            )
        return WatchResult(batches)

    def wait(self, silence: DelayLike) -> WatchResult:
        """Move time on to this long after the latest date, as when the source has been quiet."""
        self._require_open()
        self._flush()
        return WatchResult(self._wanted(self._stream.wait(silence)))

    def close(self) -> WatchResult:
        """End the stream. As in a whole log, a count whose period has not passed stays undecided."""
        with self:
            return WatchResult([] if self._is_closed else list(self._end()))

    def reload(self, spec: SpecSource | None = None) -> None:
        """Go on with another spec, or read the same files again.

        Unchanged chronicles keep their partial matches. New or changed ones start from now. During `follow`,
        call it between two steps; the output is then opened again too.

        Raises
        ------
        SpecError, OptionError
            If the spec cannot be watched in this stream. The old one then goes on.
        """
        self._require_open()
        self._flush()
        self._is_reloaded, self._small_pushes = True, None
        source = self._source if spec is None else spec
        settings, options = _settings(loaded := load(source), self._keywords)
        for key in (
            key for key in {**self._options, **options} if self._options.get(key) != options.get(key)
        ):
            raise OptionError(
                f"the spec's log option `{key}` has changed, and a running stream cannot read its rows in"
                " another way. Undo that, or start a new watch."
            )
        if self._feed is not None and not _attributes_of(settings) <= self._attributes:
            self._feed.load_attributes(self._attributes | _attributes_of(settings))
        before = {chronicle.name: chronicle for chronicle in self._stream.options.chronicles}
        self._stream.reload(settings)
        self._alerts.expect(settings.chronicles)
        self.spec, self._source = loaded, source
        self._attributes = self._attributes | _attributes_of(settings)
        self._reader.load_attributes(self._attributes)
        self._missing.expect(settings.chronicles, _attributes_of(settings))
        notes.info(f"reloaded the spec: {_changes(before, settings.chronicles)}")

    def save(self) -> None:
        """Write the checkpoint. Call it once the records so far are safe."""
        self._require_open()
        if self._checkpoint is None:
            raise OptionError("there is no file to save to. Call watch with checkpoint=FILE.")
        self._flush()
        self._lock.acquire()
        state = self._state({"file": None, "reader": self._reader.state()})
        write_checkpoint(self._checkpoint, state | {"alerts": self._alerts.state()})
        self._lock.allow_takeover()

    def follow(
        self,
        log: Source = "-",
        output: str | os.PathLike[str] | IO[bytes] | None = None,
        *,
        follow: bool = True,
        wall_clock: bool = False,
        stop: Callable[[], bool] = lambda: False,
        reload: Callable[[], bool] = lambda: False,
    ) -> Iterator[WatchResult]:
        """Read stdin or files, append the records to `output`, save checkpoints, and yield each step.

        Files, globs and folders are followed through rotation until `stop()` is true, or only read to their
        end if `follow` is false. With `wall_clock`, time moves on while the source is quiet. Whenever
        `reload()` is true, the spec is read again; if that fails, there is a warning and the old one goes on.
        """
        self._require_open()
        self._flush()
        target = Path(output) if isinstance(output, str | os.PathLike) else output
        with self:
            self._lock.take_over()
            topology = self._stream.options.topology
            _check_distinct(
                log, [*self._spec_files, *(topology.paths if topology else ())], target, self._checkpoint
            )
            _load_kernels(self._stream.options.select)
            # Live dates with no year are in the current year, which decides whether 29 February exists.
            options: LogOptions = {"year": time.localtime().tm_year if wall_clock else None, **self._options}
            earlier = self._restored.get("input", {}) if self._checkpoint else None
            with (
                closing(feed_of(log, follow is not False, options, self._attributes, earlier)) as feed,
                closing(RecordSink(target, self._restored.get("output"))) as sink,
            ):
                self._feed = feed
                ended = yield from self._run(feed, sink, wall_clock, stop, reload)
                yield from self._finish(feed, sink, ended)

    def _run(
        self,
        feed: Feed,
        sink: RecordSink,
        wall_clock: bool,
        stop: Callable[[], bool],
        reload: Callable[[], bool],
    ) -> Generator[WatchResult, None, bool]:
        """Yield steps until the feed ends or the run is stopped. Return whether the feed ended."""
        moved_at, next_save, unsaved = time.monotonic(), 0.0, True
        while not stop():
            if reload():
                try:
                    self.reload()
                except ChronocError as error:
                    notes.warning(f"the spec was not reloaded, and the old one goes on: {error}")
            if self._is_reloaded:
                sink.reopen()
                self._is_reloaded, next_save, unsaved = False, 0.0, True
            self._missing.note_overdue()
            unsaved |= self._alerts.has_changed
            if self._checkpoint and unsaved and (began := time.monotonic()) >= next_save:
                self._save(self._state(feed.state()), sink)
                next_save, unsaved = began + max(SAVE_SECONDS, 10 * (time.monotonic() - began)), False
            logs, latest, now = feed.read(), self._stream.latest, time.monotonic()
            if logs is FeedStatus.END:
                return True
            if logs is FeedStatus.QUIET:
                batches = self._wanted(self._stream.wait(f"{now - moved_at:.3f}s")) if wall_clock else []
                unsaved |= yield from _written(batches, sink)
            else:
                yield from _written(self._take(logs), sink)
                unsaved, moved_at = True, moved_at if self._stream.latest == latest else now
        yield from _written(self._take(feed.taken()), sink)
        return False

    def _finish(self, feed: Feed, sink: RecordSink, ended: bool) -> Iterator[WatchResult]:
        """With a checkpoint, a stream that is stopped is only paused, and an unfinished line waits."""
        if self._checkpoint is None:
            yield from _written(self._take(feed.unfinished() if ended else []), sink)
            yield from _written(self._end(), sink)
            return
        state = self._state(feed.state())
        if ended:
            self._alerts.provisional = True
            yield from _written(self._end(), sink, provisional=True)
        self._save(state, sink)
        self._alerts.close(are_saved=True)
        if self._alerts.has_changed:
            self._save(state, sink)

    def _end(self) -> Iterator[Batch]:
        self._flush()
        self._is_closed = True
        yield from self._wanted(self._stream.close())
        self._note_at_end()

    def _save(self, state: State, sink: RecordSink) -> None:
        assert self._checkpoint is not None
        write_checkpoint(self._checkpoint, state | {"output": sink.state(), "alerts": self._alerts.state()})

    @cached_property
    def _reader(self) -> BatchReader:
        reader = live_reader(self._options, "log", self._attributes)
        if "reader" in self._restored.get("input", {}):
            reader.restore(self._restored["input"]["reader"])
        return reader

    def _state(self, source: State) -> State:
        return state_of(self._stream, self._options) | {"input": source}

    def _flush(self) -> None:
        if self._small_pushes:
            self._small_pushes.flush()

    def _require_open(self) -> None:
        if self._is_closed:
            raise OptionError("this stream is closed. Call watch again for another.")

    def _take(self, logs: Iterable[EventLog]) -> Iterator[Batch]:
        self._require_open()
        for log in logs:
            if len(whole := log.unfiltered or log):
                self._missing.read(whole)
                self.rows += len(whole)
            yield from self._wanted(self._stream.push(log))
            if self._alerts.has_metrics:
                bad_rows = (self._feed or self._reader).bad_rows
                self._alerts.figures.update(whole, bad_rows, self._stream.held)

    def _wanted(self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """The records that `kind` asks for. Receivers and metrics see them all first."""
        if self._alerts.is_active:
            batches = map(self._alerts.take, batches)
        if not self._kinds:
            return batches
        return ([records for records in batch if records.kind in self._kinds] for batch in batches)

    def _note_at_end(self) -> None:
        if not self.rows and not self._restored:
            notes.warning("the stream had no events")
        elif not self._restored:
            self._missing.note_at_end()
        for name, number in self.undecided.items():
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


def _written(
    batches: Iterable[Batch], sink: RecordSink, provisional: bool = False
) -> Generator[WatchResult, None, bool]:
    """Write each batch before the next is made. Return whether there was a record."""
    any_record = False
    for batch in batches:
        if result := WatchResult([batch]):
            sink.write(result.lines, provisional)
            any_record = True
            yield result
    if not any_record:
        yield WatchResult([])
    return any_record


def _check_distinct(
    log: Source, specs: list[str], output: Path | IO[bytes] | None, checkpoint: Path | None
) -> None:
    names = [log] if isinstance(log, str | os.PathLike) else list(log)
    if output is not None and not isinstance(output, Path):
        with suppress(OSError, AttributeError):  # An output in memory has no descriptor.
            refuse_overwriting(f"/dev/fd/{output.fileno()}", logs=names, specs=specs)
    written = [path for path in (output, checkpoint) if isinstance(path, Path)]
    for path in written:
        refuse_overwriting(path, logs=names, specs=specs, followed=True)
        if family := Families([Path(name) for name in names if name != "-"]).of(path):
            raise OptionError(f"{path} would be read as a rotated copy of {family.name}. Name another file.")
    if len(written) == 2 and (
        written[0].resolve() == written[1].resolve()
        or (all(map(Path.exists, written)) and written[0].samefile(written[1]))
    ):
        raise OptionError(f"{checkpoint} is named twice. -o and --checkpoint each need a file.")


def _load_kernels(select: Selection) -> None:
    """Run a dummy match, so that the first real one does not wait for the kernels to load."""
    log = EventLog.of(np.zeros(1, np.int64), Labels.constant("A", 1))
    Stream(StreamOptions([Chronicle("first", (Event.of("a", "A"),))], select)).push(log)
