"""Saving and restoring a stream's state. Every later release must open it: see docs/checkpoint-format.md."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from fractions import Fraction
from math import ceil, floor
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import polars as pl
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from chronoc.errors import OptionError
from chronoc.files import write_text
from chronoc.logs.categorical import Categorical, as_written
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import on_clock
from chronoc.model import Chronicle, Interval, LogOptions, Spec
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import NEVER
from chronoc.specs.loading import loads
from chronoc.specs.writing import dump
from chronoc.streaming.following import State
from chronoc.streaming.held_rows import detached, laid_out, matches_on_clock, no_rows, rows_for
from chronoc.streaming.late_start import LateStart
from chronoc.streaming.sequence_times import SequenceTimes
from chronoc.streaming.stream import Monitor, Stream
from chronoc.streaming.tracker import Tracker
from chronoc.streaming.watermark import SEQUENCE

FORMAT, VERSION = "chronoc checkpoint", 2

_REMEDY = "Name another file, or delete this one to begin afresh."


class CheckpointLock:
    """Keeps a second watch from using the checkpoint at `path`. With no path, it does nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._lock: FileLock | None = None

    def acquire(self) -> None:
        """Take the lock unless it is held already. Raise `OptionError` if another watch has it."""
        if self._path is None or self._lock is not None:
            return
        path = self._path.resolve()
        if not path.parent.is_dir():
            raise OptionError(f"cannot write {self._path}: there is no folder {path.parent}. Make it first.")
        lock = FileLock(path.parent / f".{path.name}.lock", timeout=0, mode=0o600, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise OptionError(
                f"the checkpoint {self._path} is in use by another watch. End that one, or name another file."
            ) from None
        except OSError as error:
            raise OptionError(f"cannot write {self._path}: {error.strerror}. Choose another place.") from None
        self._lock = lock

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None

    def allow_takeover(self) -> None:
        """Let a later watcher in this process take the lock, now that the state is saved."""
        if self._path is not None:
            _TRANSFERABLE_LOCKS[self._path.resolve()] = self

    def take_over(self) -> None:
        """As `acquire`, but first release an earlier lock of this process that allows it."""
        if self._path is not None and (earlier := _TRANSFERABLE_LOCKS.pop(self._path.resolve(), None)):
            earlier.release()
        self.acquire()


_TRANSFERABLE_LOCKS: WeakValueDictionary[Path, CheckpointLock] = WeakValueDictionary()


def write_checkpoint(path: Path, state: State) -> None:
    text = _compact(state)
    head = _compact({"format": FORMAT, "version": VERSION, "sha256": _digest(text)})
    write_text(path, f'{head[:-1]},"state":{text}}}\n', private=True)


def read_checkpoint(path: Path) -> State:
    if not path.is_file():
        raise OptionError(f"--checkpoint {path} is not a file. Name one, such as {path / 'watch.json'}.")
    with _refusing_damage(path):
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT and stored["version"] not in range(1, VERSION + 1):
            raise OptionError(
                f"{path} is a checkpoint of version {stored['version']}, and this chronoc reads up to"
                f" version {VERSION}. Use a later chronoc. Or else: {_REMEDY.lower()}"
            )
        if stored["format"] != FORMAT or stored["sha256"] != _digest(_compact(stored["state"])):
            raise ValueError
        return dict(stored["state"])


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, RecursionError):
        raise OptionError(f"{path} is damaged, or is not a checkpoint. {_REMEDY}") from None


def _compact(value: State) -> str:
    return json.dumps(value, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def state_of(stream: Stream, options: LogOptions) -> State:
    """The stream's state as plain JSON values."""
    state: State = {"spec": _spec_text(stream.options.chronicles), "options": _options(stream, options)}
    if (times := stream.times) is None or (period := stream.observed) is None:
        return state
    if stream.neighbours:
        state["neighbours"] = stream.neighbours.state()
    return state | {
        "clock": asdict(times.clock) | {"unit": _text(times.clock.unit)},
        "observed": {"from": _text(period.min), "to": _text(period.max), "open": period.max_open},
        "times": _times_state(times),
        "chronicles": {it.chronicle.name: _monitor_state(it, times) for it in stream.monitors},
    }


def restore(stream: Stream, options: LogOptions, state: State, path: Path) -> None:
    """Give a new stream the `state` from `path`. Raise `OptionError` if its options differ.

    Chronicles that are new, or have changed since then, start from that state's time.
    """
    _check_same(stream, options, state, path)
    if "clock" not in state:
        return
    wanted = stream.options
    # Both specs are compared as they are read back, because a later release may write one differently.
    then, now = (loads(text).chronicles for text in (state["spec"], _spec_text(wanted.chronicles)))
    unchanged = {it.name: it for it in wanted.chronicles if then.get(it.name) == now[it.name]}
    watched = [it for name, it in {**then, **unchanged}.items() if name in state["chronicles"]]
    stream.reload(
        replace(wanted, chronicles=[it for it in watched if wanted.topology or not it.needs_topology])
    )
    _restore_stream(stream, state)
    stream.reload(wanted)


def _restore_stream(stream: Stream, state: State) -> None:
    clock = Clock(**state["clock"] | {"unit": _fraction(state["clock"]["unit"])})
    times = stream.times = SequenceTimes(stream.options.delays(clock), clock)
    if "times" in state:
        _restore_times(times, state["times"])
    else:
        state = state | _from_version_1(stream, times, state)
    stream.link_sequences(times, state.get("neighbours"))
    for monitor in stream.monitors:
        _restore_monitor(monitor, state["chronicles"][monitor.tracker.chronicle.name], times)
    period = state["observed"]
    stream.observed = Interval(_fraction(period["from"]), _fraction(period["to"]), max_open=period["open"])


def _from_version_1(stream: Stream, times: SequenceTimes, state: State) -> State:
    """Version 1 had one time for the whole stream. Each sequence that has rows in it goes on from there."""
    for monitor in stream.monitors:  # This gives every sequence a code.
        _restore_monitor(monitor, state["chronicles"][monitor.tracker.chronicle.name], times)
    reached, latest = (Fraction(state["time"][key]) / times.clock.tick for key in ("reached", "latest"))
    for name in ("accepts_from", "keeps_from", "reached"):
        times.clocks[name][times.codes] = ceil(reached)
    for name in ("latest", "previous"):
        times.clocks[name][times.codes] = floor(latest)
    times.clocks["on_time"][times.codes] = 1
    return {"observed": next(iter(state["chronicles"].values()))["observed"]}


def _times_state(times: SequenceTimes) -> State:
    def columns(clocks: NDArray[Any]) -> State:
        return {name: clocks[name].tolist() for name in SEQUENCE.names or ()}

    codes, arrivals = times.codes, times.arrivals._asdict()
    return {
        "sequence": times.names.gather(codes).to_list(),
        "clocks": columns(times.clocks[codes]),
        "arrivals": {key: columns(it) if key == "clock" else it.tolist() for key, it in arrivals.items()},
        "silence": times.silence,
    }


def _restore_times(times: SequenceTimes, state: State) -> None:
    codes = times.coded(_labels(state["sequence"])).codes
    for name in SEQUENCE.names or ():
        times.clocks[name][codes] = state["clocks"][name]
        times.arrivals.clock[name] = state["arrivals"]["clock"][name]
    for key, values in times.arrivals._asdict().items():
        if key != "clock":  # An earlier checkpoint may have fewer totals.
            values[: len(state["arrivals"][key])] = state["arrivals"][key]
    times.silence = state["silence"]


def _spec_text(chronicles: Sequence[Chronicle]) -> str:
    """The chronicles with only what decides their state."""
    return dump(Spec({it.name: it.without_descriptive_fields() for it in chronicles}))


def _options(stream: Stream, options: LogOptions) -> State:
    own = stream.options
    given = {
        key: list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        for key, value in options.items()
    }
    given.pop("skip_bad_rows", None)
    return {"select": own.select, "closed": own.closed, "forecast": own.forecast, **given}


def _check_same(stream: Stream, options: LogOptions, state: State, path: Path) -> None:
    before, after = state["options"], _options(stream, options)
    for key in (key for key in {**before, **after} if before.get(key) != after.get(key)):
        raise OptionError(
            f"{path} is a checkpoint of a run with other options: --{key.replace('_', '-')} was"
            f" {_shown(before.get(key))}, and is now {_shown(after.get(key))}. {_REMEDY}"
        )


def _shown(option: list[str] | str | bool | None) -> str:
    if isinstance(option, list):
        return ", ".join(option)
    return option if isinstance(option, str) else "set" if option else "not set"


def _monitor_state(monitor: Monitor, times: SequenceTimes) -> State:
    clock = times.clock
    state = _tracker_state(monitor.tracker, clock) | _start_state(monitor.start, times)
    if monitor.parts:
        state["parts"] = {part.chronicle.name: _monitor_state(part, times) for part in monitor.parts}
    if violations := monitor.violations:
        state["triggers"] = _start_state(violations.start, times) | {
            "held": _rows_state(on_clock(violations.held, clock)),
            "pending": np.flatnonzero(violations.pending).tolist(),
        }
    if monitor.thinning and monitor.chronicle.cooldown is not None:
        state["incidents"] = _matches_state(monitor.thinning.open, clock)
    if monitor.thinning and monitor.chronicle.throttle is not None:
        state["throttled"] = _matches_state(monitor.thinning.kept, clock)
    if monitor.forecaster:
        trackers, transitions = monitor.forecaster.trackers, monitor.forecaster.transitions
        state["stages"] = {" ".join(stage): _tracker_state(it, clock) for stage, it in trackers.items()}
        state["forecasts"] = {
            transition.name: _matches_state(transition.waiting, clock) for transition in transitions
        }
    return state


def _restore_monitor(monitor: Monitor, state: State, times: SequenceTimes) -> None:
    _restore_tracker(monitor.tracker, state, times)
    monitor.start = _restored_start(state, times)
    for part in monitor.parts:
        _restore_monitor(part, state["parts"][part.chronicle.name], times)
    if violations := monitor.violations:
        violations.held = _restored_rows(monitor.chronicle, state["triggers"]["held"], times)
        violations.pending = np.zeros(len(violations.held), np.bool_)
        violations.pending[state["triggers"]["pending"]] = True
        violations.start = _restored_start(state["triggers"], times)
    if monitor.thinning and monitor.chronicle.cooldown is not None:
        monitor.thinning.open = _restored_matches(monitor.tracker.chronicle, state["incidents"], times)
    if monitor.thinning and monitor.chronicle.throttle is not None:
        monitor.thinning.kept = _restored_matches(monitor.tracker.chronicle, state["throttled"], times)
    if monitor.forecaster:
        for stage, tracker in monitor.forecaster.trackers.items():
            _restore_tracker(tracker, state["stages"][" ".join(stage)], times)
        for transition in monitor.forecaster.transitions:
            transition.waiting = _restored_matches(
                transition.waiting.chronicle, state["forecasts"][transition.name], times
            )


def _start_state(start: LateStart | None, times: SequenceTimes) -> State:
    if start is None:
        return {}
    start = start.on(times.clock, len(times.clocks))
    codes = np.flatnonzero(start.dates != NEVER)
    names, dates = times.names.gather(codes).to_list(), start.dates[codes].tolist()
    return {"start": {"sequence": names, "dates": dates, "others": start.others}}


def _restored_start(state: State, times: SequenceTimes) -> LateStart | None:
    if "start" not in state:
        return None
    codes = times.coded(_labels(state["start"]["sequence"])).codes
    dates = np.full(len(times.clocks), NEVER)
    dates[codes] = state["start"]["dates"]
    return LateStart(dates, state["start"]["others"], times.clock)


def _labels(names: list[str]) -> Categorical:
    return Categorical.encode(pl.Series(names, dtype=pl.String))


def _tracker_state(tracker: Tracker, clock: Clock) -> State:
    return {
        "held": _rows_state(on_clock(tracker.held, clock)),
        "spent": np.flatnonzero(tracker.spent).tolist(),
        "reported": _matches_state(tracker.reported, clock),
        "finished": sorted(tracker.finished),
        "undecided": sorted(tracker.undecided),
    }


def _restore_tracker(tracker: Tracker, state: State, times: SequenceTimes) -> None:
    tracker.held = _restored_rows(tracker.chronicle, state["held"], times)
    tracker.spent = np.zeros(len(tracker.held), np.bool_)
    tracker.spent[state["spent"]] = True
    tracker.reported = _restored_matches(tracker.chronicle, state["reported"], times)
    tracker.finished, tracker.undecided = set(state["finished"]), set(state["undecided"])


def _matches_state(matches: Matches, clock: Clock) -> State:
    state = _rows_state(detached(matches := matches_on_clock(matches, clock)).log)
    if matches.repeats is not None and matches.last is not None:
        state |= {"repeats": matches.repeats.tolist(), "last": matches.last.tolist()}
    return state


def _restored_matches(chronicle: Chronicle, state: State, times: SequenceTimes) -> Matches:
    repeats, last = (np.array(state[key], np.int64) if key in state else None for key in ("repeats", "last"))
    return laid_out(chronicle, _restored_rows(chronicle, state, times), repeats, last)


def _rows_state(log: EventLog) -> State:
    return {
        "date": log.dates.tolist(),
        "row": log.row_numbers().tolist(),
        "type": log.types.text().to_list(),
        "sequence": log.sequences.text().to_list(),
        "attributes": {cells.name: as_written(cells).to_list() for cells in log.attributes},
        "spellings": {name: sorted(kinds) for name, kinds in log.spellings.items()},
    }


def _restored_rows(chronicle: Chronicle, state: State, times: SequenceTimes) -> EventLog:
    types, sequences = _labels(state["type"]), _labels(state["sequence"])
    attributes = {name: pl.Series(cells, dtype=pl.String) for name, cells in state["attributes"].items()}
    spellings = {name: frozenset(kinds) for name, kinds in state.get("spellings", {}).items()}
    log = EventLog.of(
        np.array(state["date"], np.int64), types, times.coded(sequences), times.clock, attributes
    )
    log = replace(log, rows=np.array(state["row"], np.int64), spellings=spellings)
    np.maximum.at(times.clocks["furthest"], log.sequences.codes, log.dates)
    return rows_for(chronicle, log, no_rows(chronicle).types, list(attributes))


def _text(number: Fraction | None) -> str | None:
    return None if number is None else str(number)


def _fraction(text: str | None) -> Fraction | None:
    return None if text is None else Fraction(text)
