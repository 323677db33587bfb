"""The loop of `Watcher.follow`: read the input, write the records, and save checkpoints."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import numpy as np

from chronoc.api.watch_result import WatchResult
from chronoc.errors import OptionError
from chronoc.files import refuse_overwriting
from chronoc.logs.categorical import Categorical
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Event, LogOptions
from chronoc.options import Selection
from chronoc.streaming.pipeline import Pipeline
from chronoc.streaming.records import Batch, RecordSink
from chronoc.streaming.rotation import Families
from chronoc.streaming.sources import Feed, FeedStatus, Source, feed_of
from chronoc.streaming.stream import Stream, StreamOptions

SAVE_SECONDS = 1.0
"""The least time between two checkpoints. A large state is saved less often, at a tenth of the run's time."""


def follow_log(
    pipeline: Pipeline,
    log: Source,
    output: Path | IO[bytes] | None,
    spec_files: list[str],
    follow: bool,
    wall_clock: bool,
    stop: Callable[[], bool],
    reload_if_asked: Callable[[], None],
) -> Iterator[WatchResult]:
    pipeline.lock.take_over()
    topology = pipeline.stream.options.topology
    _check_distinct(log, [*spec_files, *(topology.paths if topology else ())], output, pipeline.checkpoint)
    _load_kernels(pipeline.stream.options.select)
    # Live dates with no year are in the current year, which decides whether 29 February exists.
    options: LogOptions = {"year": time.localtime().tm_year if wall_clock else None, **pipeline.options}
    earlier = pipeline.restored.get("input", {}) if pipeline.checkpoint else None
    with (
        closing(feed_of(log, follow, options, pipeline.attributes, earlier)) as feed,
        closing(RecordSink(output, pipeline.restored.get("output"))) as sink,
    ):
        pipeline.feed = feed
        ended = yield from _run(pipeline, feed, sink, wall_clock, stop, reload_if_asked)
        yield from _finish(pipeline, feed, sink, ended)


def _run(
    pipeline: Pipeline,
    feed: Feed,
    sink: RecordSink,
    wall_clock: bool,
    stop: Callable[[], bool],
    reload_if_asked: Callable[[], None],
) -> Generator[WatchResult, None, bool]:
    """Yield steps until the feed ends or the run is stopped. Return whether the feed ended."""
    moved_at, next_save, unsaved = time.monotonic(), 0.0, True
    while not stop():
        reload_if_asked()
        if pipeline.was_reloaded:
            sink.reopen()
            pipeline.was_reloaded, next_save, unsaved = False, 0.0, True
        pipeline.missing.note_overdue()
        unsaved |= pipeline.alerts.has_changed
        if pipeline.checkpoint and unsaved and (began := time.monotonic()) >= next_save:
            pipeline.save(pipeline.state(feed.state()) | {"output": sink.state()})
            next_save, unsaved = began + max(SAVE_SECONDS, 10 * (time.monotonic() - began)), False
        logs, latest, now = feed.read(), pipeline.stream.latest, time.monotonic()
        if logs is FeedStatus.END:
            return True
        if logs is FeedStatus.QUIET:
            batches = pipeline.wait(f"{now - moved_at:.3f}s") if wall_clock else []
            unsaved |= yield from _written(batches, sink)
        else:
            yield from _written(pipeline.take(logs), sink)
            unsaved, moved_at = True, moved_at if pipeline.stream.latest == latest else now
    yield from _written(pipeline.take(feed.taken()), sink)
    return False


def _finish(pipeline: Pipeline, feed: Feed, sink: RecordSink, ended: bool) -> Iterator[WatchResult]:
    """With a checkpoint, a stream that is stopped is only paused, and an unfinished line waits."""
    if pipeline.checkpoint is None:
        yield from _written(pipeline.take(feed.unfinished() if ended else []), sink)
        yield from _written(pipeline.end(), sink)
        return
    state = pipeline.state(feed.state())
    if ended:
        pipeline.alerts.provisional = True
        yield from _written(pipeline.end(), sink, provisional=True)
    pipeline.save(state | {"output": sink.state()})
    pipeline.alerts.close(are_saved=True)
    if pipeline.alerts.has_changed:
        pipeline.save(state | {"output": sink.state()})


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
    log = EventLog.of(np.zeros(1, np.int64), Categorical.constant("A", 1))
    Stream(StreamOptions([Chronicle("first", (Event.of("a", "A"),))], select)).push(log)
