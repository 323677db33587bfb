"""A stream's state as a file. Every later release must open it: docs/streaming.md describes the format."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import OptionError
from chronoc.files import write_text
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import Chronicle, Interval, LogOptions, Spec
from chronoc.recognition.cells import as_written
from chronoc.recognition.matches import Matches
from chronoc.recognition.streaming.carrying import detached, laid_out, no_rows, rows_for
from chronoc.recognition.streaming.clocks import matches_on_clock, on_clock
from chronoc.recognition.streaming.stream import Lane, Stream
from chronoc.recognition.streaming.tracker import Memory, Tracker
from chronoc.specs.loading import loads
from chronoc.specs.writing import dump

FORMAT, VERSION = "chronoc checkpoint", 1
State = dict[str, Any]

_AFRESH = "Name another file, or delete this one to begin afresh."


def write_checkpoint(path: Path, state: State) -> None:
    text = _compact(state)
    head = _compact({"format": FORMAT, "version": VERSION, "sha256": _digest(text)})
    write_text(path, f'{head[:-1]},"state":{text}}}\n')


def read_checkpoint(path: Path) -> State:
    if not path.is_file():
        raise OptionError(f"--checkpoint {path} is not a file. Name one, such as {path / 'watch.json'}.")
    with _refusing_damage(path):
        stored = json.loads(path.read_bytes())
        if stored["format"] == FORMAT and stored["version"] != VERSION:
            raise OptionError(
                f"{path} is a checkpoint of version {stored['version']}, and this chronoc reads version"
                f" {VERSION}. Use a later chronoc. Or else: {_AFRESH.lower()}"
            )
        if stored["format"] != FORMAT or stored["sha256"] != _digest(_compact(stored["state"])):
            raise ValueError
        return dict(stored["state"])


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, RecursionError):
        raise OptionError(f"{path} is damaged, or is not a checkpoint. {_AFRESH}") from None


def _compact(value: State) -> str:
    return json.dumps(value, separators=(",", ":"))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def state_of(stream: Stream, options: LogOptions) -> State:
    state: State = {"spec": _spec_text(stream.rules.chronicles), "options": _options(stream, options)}
    if (clock := stream.clock) is None or (mark := stream.watermark) is None:
        return state
    dates = {"latest": mark.latest, "reached": mark.reached, "leap": mark.leap}
    return state | {
        "clock": {
            "places": clock.places,
            "timed": clock.timed,
            "zone": clock.zone,
            "unit": _text(clock.unit),
        },
        "time": {name: _text(date) for name, date in dates.items()}
        | {"support": mark.support, "dissent": mark.dissent},
        "chronicles": {lane.tracker.chronicle.name: _lane_state(lane, clock) for lane in stream.lanes},
    }


def restore(stream: Stream, options: LogOptions, state: State, path: Path) -> None:
    """Put a new stream in the state that `path` held, unless that is of other chronicles or options."""
    _check_same(stream, options, state, path)
    if "clock" not in state:
        return
    stream.clock = clock = Clock(**state["clock"] | {"unit": _exact(state["clock"]["unit"])})
    dates: Any = {name: _exact(state["time"][name]) for name in ("latest", "reached", "leap")}
    stream.watermark = replace(stream.rules.watermark(clock), **state["time"] | dates)
    for lane in stream.lanes:
        _restore_lane(lane, state["chronicles"][lane.tracker.chronicle.name], clock)


def _spec_text(chronicles: Sequence[Chronicle]) -> str:
    """The chronicles without what changes no match, so that a new description spoils no checkpoint."""
    parts = ("name", "events", "constraints", "timed", "within", "same", "compare", "counts", "cooldown")
    return dump(
        Spec({it.name: Chronicle(**{part: getattr(it, part) for part in parts}) for it in chronicles})
    )


def _options(stream: Stream, options: LogOptions) -> State:
    rules = stream.rules
    given = {
        key: list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        for key, value in options.items()
    }
    given.pop("skip_bad_rows", None)
    return {"select": rules.select, "closed": rules.closed, "forecast": rules.forecast, **given}


def _check_same(stream: Stream, options: LogOptions, state: State, path: Path) -> None:
    # Both are read, so that a later release may spell a spec in another way.
    then, now = (loads(text).chronicles for text in (state["spec"], _spec_text(stream.rules.chronicles)))
    for name in (name for name in {**then, **now} if then.get(name) != now.get(name)):
        change = "is new" if name not in then else "is gone" if name not in now else "has changed"
        raise OptionError(f'{path} is a checkpoint of another spec: chronicle "{name}" {change}. {_AFRESH}')
    before, after = state["options"], _options(stream, options)
    for key in (key for key in {**before, **after} if before.get(key) != after.get(key)):
        raise OptionError(
            f"{path} is a checkpoint of a run with other options: --{key.replace('_', '-')} was"
            f" {_shown(before.get(key))}, and is now {_shown(after.get(key))}. {_AFRESH}"
        )


def _shown(option: list[str] | str | bool | None) -> str:
    if isinstance(option, list):
        return ", ".join(option)
    return option if isinstance(option, str) else "set" if option else "not set"


def _lane_state(lane: Lane, clock: Clock) -> State:
    state = _tracker_state(lane.tracker, clock)
    if lane.incidents:
        state["incidents"] = _matches_state(lane.incidents.open, clock)
    if lane.forecaster:
        trackers, steps = lane.forecaster.trackers, lane.forecaster.steps
        state["stages"] = {" ".join(stage): _tracker_state(it, clock) for stage, it in trackers.items()}
        state["forecasts"] = {step.name: _matches_state(step.waiting, clock) for step in steps}
    return state


def _restore_lane(lane: Lane, state: State, clock: Clock) -> None:
    _restore_tracker(lane.tracker, state, clock)
    if lane.incidents:
        lane.incidents.open = _matches(lane.tracker.chronicle, state["incidents"], clock)
    if lane.forecaster:
        for stage, tracker in lane.forecaster.trackers.items():
            _restore_tracker(tracker, state["stages"][" ".join(stage)], clock)
        for step in lane.forecaster.steps:
            step.waiting = _matches(step.waiting.chronicle, state["forecasts"][step.name], clock)


def _tracker_state(tracker: Tracker, clock: Clock) -> State:
    memory, period = tracker.memory, tracker.memory.observed
    return {
        "held": _rows_state(on_clock(memory.held, clock)),
        "spent": np.flatnonzero(memory.spent).tolist(),
        "reported": _matches_state(memory.reported, clock),
        "finished": sorted(memory.finished),
        "undecided": sorted(memory.undecided),
        "observed": period and {"from": _text(period.min), "to": _text(period.max), "open": period.max_open},
        "reached": _text(memory.reached),
    }


def _restore_tracker(tracker: Tracker, state: State, clock: Clock) -> None:
    held, period = _rows(tracker.chronicle, state["held"], clock), state["observed"]
    spent = np.zeros(len(held), np.bool_)
    spent[state["spent"]] = True
    tracker.memory = Memory(
        held,
        spent,
        _matches(tracker.chronicle, state["reported"], clock),
        set(state["finished"]),
        set(state["undecided"]),
        period and Interval(_exact(period["from"]), _exact(period["to"]), max_open=period["open"]),
        _exact(state["reached"]),
    )


def _matches_state(matches: Matches, clock: Clock) -> State:
    state = _rows_state(detached(matches := matches_on_clock(matches, clock)).log)
    if matches.repeats is not None and matches.last is not None:
        state |= {"repeats": matches.repeats.tolist(), "last": matches.last.tolist()}
    return state


def _matches(chronicle: Chronicle, state: State, clock: Clock) -> Matches:
    repeats, last = (np.array(state[key], np.int64) if key in state else None for key in ("repeats", "last"))
    return laid_out(chronicle, _rows(chronicle, state, clock), repeats, last)


def _rows_state(log: EventLog) -> State:
    return {
        "date": log.dates.tolist(),
        "row": log.row_numbers(np.arange(len(log), dtype=np.int32)).tolist(),
        "type": log.types.text().to_list(),
        "sequence": log.sequences.text().to_list(),
        "attributes": {cells.name: as_written(cells).to_list() for cells in log.attributes},
    }


def _rows(chronicle: Chronicle, state: State, clock: Clock) -> EventLog:
    types, sequences = (Labels.encode(pl.Series(state[key], dtype=pl.String)) for key in ("type", "sequence"))
    attributes = {name: pl.Series(cells, dtype=pl.String) for name, cells in state["attributes"].items()}
    log = EventLog.of(np.array(state["date"], np.int64), types, sequences, clock, attributes)
    return rows_for(chronicle, replace(log, rows=np.array(state["row"], np.int64)), no_rows(chronicle).types)


def _text(number: Fraction | None) -> str | None:
    return None if number is None else str(number)


def _exact(text: str | None) -> Fraction | None:
    return None if text is None else Fraction(text)
