"""`watch`, and the watcher that it returns."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, Self, Unpack, get_args

from chronoc.api.choosing import chosen_chronicles
from chronoc.api.keywords import checks_keywords
from chronoc.api.watch_loop import follow_log
from chronoc.api.watch_result import WatchResult
from chronoc.errors import ChronocError, OptionError, require_choice
from chronoc.files import absolute_names, refuse_overwriting
from chronoc.logs.reading import options_with, read_topology
from chronoc.model import LogOptions, Spec, parse_delay
from chronoc.model.delays import DelayLike
from chronoc.options import Selection, WatchKeywords, listed, log_options_in
from chronoc.progress import notes
from chronoc.specs.loading import SpecSource, load
from chronoc.streaming.pipeline import Pipeline
from chronoc.streaming.records import Kind
from chronoc.streaming.sources import Source
from chronoc.streaming.stream import StreamOptions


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
        self._spec_files = absolute_names(spec)
        checkpoint = None if keywords["checkpoint"] is None else Path(keywords["checkpoint"])
        if checkpoint is not None:
            refuse_overwriting(checkpoint, specs=self._spec_files)
        self._pipeline = pipeline = Pipeline(settings, options, listed(keywords["kind"]), checkpoint)
        with ExitStack() as on_failure:
            on_failure.callback(pipeline.release)
            pipeline.alerts.start(keywords["webhook"], keywords["alertmanager"], keywords["metrics"])
            pipeline.alerts.expect(settings.chronicles)
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._pipeline.release()

    @property
    def rows(self) -> int:
        """The number of events that this run has been given."""
        return self._pipeline.rows

    @property
    def held(self) -> int:
        """The number of rows that are kept for the matches to come."""
        self._pipeline.flush()
        return self._pipeline.stream.held

    @property
    def undecided(self) -> dict[str, int]:
        """Once closed, the number of sequences with an undecided occurrence, for each chronicle."""
        return self._pipeline.stream.undecided

    def push(self, rows: Any) -> WatchResult:
        """Take the next rows, as a data frame, a list of events or an `EventLog`."""
        return WatchResult(self._pipeline.push(rows))

    def wait(self, silence: DelayLike) -> WatchResult:
        """Move time on to this long after the latest date, as when the source has been quiet."""
        return WatchResult(self._pipeline.wait(silence))

    def close(self) -> WatchResult:
        """End the stream. As in a whole log, a count whose period has not passed stays undecided."""
        with self:
            return WatchResult([] if self._pipeline.is_closed else self._pipeline.end())

    def reload(self, spec: SpecSource | None = None) -> None:
        """Go on with another spec, or read the same files again.

        Unchanged chronicles keep their partial matches. New or changed ones start from now. During `follow`,
        call it between two steps; the output is then opened again too.

        Raises
        ------
        SpecError, OptionError
            If the spec cannot be watched in this stream. The old one then goes on.
        """
        self._pipeline.require_open()
        self._pipeline.was_reloaded = True
        source = self._source if spec is None else spec
        self._pipeline.reload(*_settings(loaded := load(source), self._keywords))
        self.spec, self._source = loaded, source

    def save(self) -> None:
        """Write the checkpoint. Call it once the records so far are safe."""
        pipeline = self._pipeline
        pipeline.require_open()
        if pipeline.checkpoint is None:
            raise OptionError("there is no file to save to. Call watch with checkpoint=FILE.")
        pipeline.flush()
        pipeline.lock.acquire()
        pipeline.save(pipeline.state({"file": None, "reader": pipeline.reader.state()}))
        pipeline.lock.allow_takeover()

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

        def reload_if_asked() -> None:
            if reload():
                try:
                    self.reload()
                except ChronocError as error:
                    notes.warning(f"the spec was not reloaded, and the old one goes on: {error}")

        self._pipeline.require_open()
        self._pipeline.flush()
        target = Path(output) if isinstance(output, str | os.PathLike) else output
        with self:
            yield from follow_log(
                self._pipeline,
                log,
                target,
                self._spec_files,
                follow is not False,
                wall_clock,
                stop,
                reload_if_asked,
            )
