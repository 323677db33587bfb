"""The records that a stream reports, and the sink that writes each once, even across restarts."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import run_starts
from chronoc.errors import OptionError
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import Categorical, as_text_or_whole
from chronoc.logs.eventlog import EventLog
from chronoc.logs.numbers import MAX_PLACES
from chronoc.logs.plain_values import json_rows, plain_values
from chronoc.model import Chronicle
from chronoc.progress import notes
from chronoc.recognition.annotations import annotations
from chronoc.recognition.matches import Matches, delays_of, nested_frame
from chronoc.streaming.following import Cursor, FollowedFiles, State

Kind = Literal["match", "violation", "repeats", "forecast", "late"]
_ID_BYTES = 12


class RecordTable(NamedTuple):
    """The fields of some records, with the date in ticks and the row number by which each is sorted.

    `identity` has a text that tells each record from others of its kind. If it is None, the fields do.
    `details` are the fields that come after the id, and that may be edited without making a new record.
    """

    fields: pl.DataFrame
    dates: Int64s
    rows: Int64s
    identity: list[str] | None = None
    details: pl.DataFrame | None = None


class PlainRecord(NamedTuple):
    """A record as a dictionary, with the date in ticks and the row number by which it is sorted."""

    date: int
    row: int
    fields: dict[str, Any]


class RecordGroup(NamedTuple):
    """`size` records of one kind. Calling `table` computes their fields. `plain` may do that sooner."""

    kind: Kind
    size: int
    table: Callable[[], RecordTable]
    plain: Callable[[], list[PlainRecord]] | None = None


Batch = list[RecordGroup]
"""Groups of records whose dates are on one clock."""


def last_rows(matches: Matches) -> Int64s:
    """The greatest row number in each match."""
    rows: Int64s = matches.log.row_numbers(matches.positions).max(axis=0)
    return rows


def of_matches(
    kind: Kind, matches: Matches, chronicle: Chronicle, attributes: Sequence[str] = ()
) -> RecordGroup:
    """Records that take their details from `chronicle`, and show these `attributes` of each event."""

    def table() -> RecordTable:
        dates = matches.ends if matches.last is None else matches.last
        bare = replace(matches, chronicle=matches.chronicle.without_descriptive_fields())
        fields, identity = nested_frame(bare, attributes), _identity(matches)
        return RecordTable(fields, dates, last_rows(matches), identity, details_of(matches, chronicle))

    return RecordGroup(kind, len(matches), table)


def details_of(matches: Matches, chronicle: Chronicle) -> pl.DataFrame:
    """The chronicle's severity, summary, labels and description, for matches of some of its events."""
    positions = dict(zip(matches.chronicle.positions, matches.positions, strict=True))
    columns = annotations(chronicle, matches.log, matches.sequences, positions)
    if chronicle.description:
        columns["description"] = pl.repeat(chronicle.description, len(matches), eager=True)
    return pl.DataFrame(columns)


def _identity(matches: Matches) -> list[str]:
    """A text that identifies each match, however the rows were numbered or cut into batches.

    A row is known by its sequence, date and type, and by how many such rows came before it. A cooldown or a
    throttle keeps no other rows, but then the key and the dates are enough.
    """
    log, positions, chronicle = matches.log, matches.positions, matches.chronicle
    types, factor = log.types.names.to_list(), 10 ** (MAX_PLACES - log.clock.places)
    columns = [
        _names(log.sequences, matches.sequences),
        *([ticks * factor for ticks in dates] for dates in matches.dates.tolist()),
        *([types[code] for code in codes] for codes in log.types.codes[positions].tolist()),
    ]
    if chronicle.cooldown is None and not chronicle.throttle:
        columns += _ranks_among_equals(log, positions).tolist()
    else:
        columns += [as_text_or_whole(log.attribute(name, positions[0])).to_list() for name in chronicle.same]
    return list(map(("{}\x1f" * (len(columns) + 1)).format, repeat(chronicle.name), *columns))


def _names(labels: Categorical, codes: Int32s) -> list[str]:
    return (
        [labels.names.item(code) for code in codes.tolist()]
        if len(codes) < 32
        else labels.names.gather(codes).to_list()
    )


def _ids(kind: Kind, identities: list[str]) -> list[str]:
    return [blake2b(f"{kind}{text}".encode(), digest_size=_ID_BYTES).hexdigest() for text in identities]


def plain_matches(matches: Matches) -> list[PlainRecord]:
    """The records that `of_matches` gives, made with no frame, which is far quicker if they are few.

    The chronicle must have no summary, parts or neighbours, and its key no float.
    """
    chronicle, log, clock = matches.chronicle, matches.log, matches.log.clock
    dates, rows = matches.dates.T.tolist(), log.row_numbers(matches.positions).T.tolist()
    times = clock.plain_date_list(matches.dates.T.ravel()) if clock.places else [*chain(*dates)]
    delays = {
        pair: list(map(clock.delay_text, ticks))
        if clock.timed
        else plain_values(clock.delays(ticks))
        if clock.places
        else ticks.tolist()
        for pair, ticks in delays_of(matches).items()
    }
    keys = {key: log.attribute(key, matches.positions[0]).to_list() for key in chronicle.same}
    names, ids, records = _names(log.sequences, matches.sequences), _ids("match", _identity(matches)), []
    for number, name in enumerate(names):
        events: dict[str, Any] = {}
        for place, event in enumerate(chronicle.events):
            events[event.name] = {
                "time": times[number * len(chronicle.events) + place],
                "row": rows[number][place],
            }
            if len(event.selector.types) > 1:
                events[event.name]["type"] = log.types.names.item(
                    int(log.types.codes[matches.positions[place, number]])
                )
        record: dict[str, Any] = {
            "kind": "match",
            "chronicle": chronicle.name,
            "sequence": name,
            **({"key": {key: cells[number] for key, cells in keys.items()}} if keys else {}),
            "events": events,
        }
        optional = {
            "delays": {pair: values[number] for pair, values in delays.items()},
            "id": ids[number],
            "severity": chronicle.severity,
            "labels": dict(chronicle.labels),
            "description": chronicle.description,
        }
        record |= {key: value for key, value in optional.items() if value}
        records.append(PlainRecord(max(dates[number]), max(rows[number]), record))
    return records


def _ranks_among_equals(log: EventLog, positions: Int32s) -> Int64s:
    """For each of `positions`, the number of earlier rows with the same sequence, date and type."""
    if not positions.size:
        return np.zeros(positions.shape, np.int64)
    own = np.sort(log.dates[positions], axis=None)
    tied = np.flatnonzero(own.take(own.searchsorted(log.dates), mode="clip") == log.dates)
    if len(tied) == len(run_starts(own)):  # No two rows share one of these dates.
        return np.zeros(positions.shape, np.int64)
    columns = [column[tied] for column in (log.dates, log.types.codes, log.sequences.codes)]
    order = np.lexsort(columns)
    starts = run_starts(*(column[order] for column in columns))
    ranks = np.zeros(len(log), np.int64)
    ranks[tied[order]] = np.arange(len(tied)) - np.repeat(starts, np.diff(starts, append=len(tied)))
    return ranks[positions]


def of_late_rows(late: EventLog, behind: Int64s, attributes: Sequence[str]) -> RecordGroup:
    def table() -> RecordTable:
        rows = late.row_numbers()
        row = {"time": late.clock.plain_dates(late.dates), "row": rows, "type": late.types.text()}
        row |= {f"{name}_" if name in row else name: late.attribute(name) for name in attributes}
        fields = {
            "chronicle": pl.repeat(None, len(late), dtype=pl.String, eager=True),
            "sequence": late.sequences.text(),
            "events": pl.DataFrame({"late": pl.DataFrame(row).to_struct()}).to_struct(),
            "behind": late.clock.plain_delays(behind),
        }
        return RecordTable(pl.DataFrame(fields), late.dates + behind, rows)

    return RecordGroup("late", len(late), table)


def plain_records(batches: Sequence[Batch]) -> list[dict[str, Any]] | None:
    """The records in the order of `json_lines`, or None unless every group has a `plain`."""
    if not all(records.plain for groups in batches for records in groups):
        return None
    made = ([it for records in groups if records.plain for it in records.plain()] for groups in batches)
    return [record.fields for batch in made for record in sorted(batch, key=lambda it: it[:2])]


def json_lines(groups: Sequence[RecordGroup]) -> pl.Series:
    """A line of JSON for each record, by date, then by row, then in the order of `groups`."""
    if not groups:
        return pl.Series(dtype=pl.String)
    tables = [records.table() for records in groups]
    lines = [_lines(records.kind, table) for records, table in zip(groups, tables, strict=True)]
    dates, rows = (np.concatenate([table[column] for table in tables]) for column in (1, 2))
    return pl.concat(lines).gather(np.lexsort([rows, dates]))


def _lines(kind: Kind, table: RecordTable) -> pl.Series:
    texts = _keys(json_rows(table.fields), keeps_rows=True) if table.identity is None else table.identity
    ids = _ids(kind, texts)
    label = pl.lit(kind).alias("kind")
    details = [] if table.details is None else table.details.get_columns()
    return json_rows(table.fields.select(label, pl.all(), pl.Series("id", ids, pl.String), *details))


class RecordSink:
    """Appends lines to a file, which may be rotated, or to an open binary file.

    `state` comes from the checkpoint of an earlier run. A restart produces again the lines that were written
    after that checkpoint, and these are not written twice.
    """

    def __init__(self, output: Path | IO[bytes] | None, state: State | None) -> None:
        self._sink = _opened(output) if isinstance(output, Path) else output
        self._owns_sink = isinstance(output, Path)
        self._path = output if isinstance(output, Path) and output.is_file() else None
        self._already_written = Counter(_keys(pl.Series(state["ahead"] if state else [], dtype=pl.String)))
        self._provisional: list[str] = []
        self._files = FollowedFiles([self._path] if self._path else [])
        if self._path and state and state["size"] is not None:
            self._recover(self._path, state)
        elif self._path and self._path.stat().st_size:
            notes.warning(f"{self._path} has lines already. They stay, and these are added after them.")

    def _recover(self, path: Path, state: State) -> None:
        """Read the lines that were written after the checkpoint, and remove one that was cut short."""
        assert self._sink is not None
        if "files" in state:
            self._files = FollowedFiles([path], list(map(Cursor.restored, state["files"])))
            self._files.scan()
        else:  # Release 0.1.0 stored only the size.
            self._files.scan()
            size = state["size"] if state["size"] <= path.stat().st_size else 0
            for cursor in self._files.cursors:
                while cursor.is_behind and cursor.offset < size:
                    cursor.read(size - cursor.offset)
        for cursor in self._files.cursors:
            whole, _, partial = cursor.read_rest().rpartition(b"\n")
            self._already_written.update(_keys(pl.Series(whole.decode(errors="replace").split("\n"))))
            if partial and not cursor.rotated:
                self._sink.truncate(cursor.offset - len(partial))
        del self._already_written[""]

    def write(self, lines: pl.Series, provisional: bool = False) -> None:
        """Append the new lines. They are `provisional` if a restart from the next state will repeat them."""
        if provisional:
            self._provisional += _keys(lines)
        if self._already_written:
            lines = lines.filter(pl.Series(map(self._is_new, _keys(lines)), dtype=pl.Boolean))
        if self._sink is None or not len(lines):
            return
        try:
            sink = self._current_sink(self._sink)
            sink.write(lines.str.join("\n").cast(pl.Binary).item() + b"\n")
            sink.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OptionError(f"cannot write {self._path or 'the output'}: {error.strerror}.") from None

    def _is_new(self, key: str) -> bool:
        if key not in self._already_written:
            return True
        self._already_written[key] -= 1
        if not self._already_written[key]:
            del self._already_written[key]
        return False

    def _current_sink(self, sink: IO[bytes]) -> IO[bytes]:
        """Begin a new file if the old one has been renamed or deleted."""
        if self._path is None:
            return sink
        with suppress(FileNotFoundError):
            if os.path.samestat(self._path.stat(), os.fstat(sink.fileno())):
                return sink
        os.fsync(sink.fileno())
        sink.close()
        self._sink = _opened(self._path)
        return self._sink

    def reopen(self) -> None:
        """Begin a new file now if the old one has been rotated, and not only at the next record."""
        if self._sink is not None:
            self._current_sink(self._sink)

    def state(self) -> State:
        state: State = {
            "size": None,
            "ahead": sorted([*self._already_written.elements(), *self._provisional]),
        }
        if self._sink is None or self._path is None:
            return state
        os.fsync(self._sink.fileno())
        while True:
            with suppress(FileNotFoundError):  # It is being rotated.
                self._files.scan()
                for cursor in (cursor for cursor in self._files.cursors if cursor.is_behind):
                    cursor.move_to_end()
                break
        files = [cursor.state() for cursor in self._files.cursors]
        return state | {"size": os.fstat(self._sink.fileno()).st_size, "files": files}

    def close(self) -> None:
        self._files.close()
        if self._owns_sink and self._sink is not None:
            with suppress(OSError):  # A write that failed has been reported, and would only fail again.
                self._sink.close()


def _opened(path: Path) -> IO[bytes]:
    try:
        return path.open("ab")
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror}. Choose another place.") from None


def _keys(lines: pl.Series, keeps_rows: bool = False) -> list[str]:
    """The lines without the parts that may differ when a restart produces them again.

    Rows of several files may be numbered in another order, a date of 5 may be written 5.0, and a later
    release may write a delay in another way. The id and the details are left out, as 0.1.0 wrote none.
    """
    bare = lines.str.replace(f'^(.*),"id":"[0-9a-f]{{{2 * _ID_BYTES}}}".*$', "${1}}")
    numbers = "" if keeps_rows else '|,"row":[0-9]+'
    bare = bare.str.replace_all(r',"delays":\{[^}]*\}|,"behind":[^,}]*' + numbers, "")
    return bare.str.replace_all(r'(":-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0*)([,}])', "$1$2$3").to_list()
