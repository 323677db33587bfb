"""The records that a stream reports, and the sink that writes each once, even across restarts."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import OptionError
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import json_rows
from chronoc.progress import notes
from chronoc.recognition.matches import Matches, nested_frame
from chronoc.streaming.following import Cursor, FollowedFiles, State

Kind = Literal["match", "repeats", "forecast", "late"]


class RecordTable(NamedTuple):
    """The fields of some records, with the date in ticks and the row number by which each is sorted."""

    fields: pl.DataFrame
    dates: Int64s
    rows: Int64s


class RecordGroup(NamedTuple):
    """`size` records of one kind. Calling `table` computes their fields."""

    kind: Kind
    size: int
    table: Callable[[], RecordTable]


Batch = list[RecordGroup]
"""RecordGroup whose dates are on one clock."""


def last_rows(matches: Matches) -> Int64s:
    """The greatest row number in each match."""
    rows: Int64s = matches.log.row_numbers(matches.positions).max(axis=0)
    return rows


def of_matches(kind: Kind, matches: Matches) -> RecordGroup:
    def table() -> RecordTable:
        dates = matches.ends if matches.last is None else matches.last
        return RecordTable(nested_frame(matches), dates, last_rows(matches))

    return RecordGroup(kind, len(matches), table)


def of_late_rows(late: EventLog, behind: Int64s) -> RecordGroup:
    def table() -> RecordTable:
        rows = late.row_numbers()
        row = {"time": late.clock.plain_dates(late.dates), "row": rows, "type": late.types.text()}
        fields = {
            "chronicle": pl.repeat(None, len(late), dtype=pl.String, eager=True),
            "sequence": late.sequences.text(),
            "events": pl.DataFrame({"late": pl.DataFrame(row).to_struct()}).to_struct(),
            "behind": late.clock.plain_delays(behind),
        }
        return RecordTable(pl.DataFrame(fields), late.dates + behind, rows)

    return RecordGroup("late", len(late), table)


def json_lines(groups: Sequence[RecordGroup]) -> pl.Series:
    """A line of JSON for each record, by date, then by row, then in the order of `groups`."""
    if not groups:
        return pl.Series(dtype=pl.String)
    tables = [records.table() for records in groups]
    lines = [
        json_rows(table.fields.select(pl.lit(records.kind).alias("kind"), pl.all()))
        for records, table in zip(groups, tables, strict=True)
    ]
    dates, rows = (np.concatenate([table[column] for table in tables]) for column in (1, 2))
    return pl.concat(lines).gather(np.lexsort([rows, dates]))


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


def _keys(lines: pl.Series) -> list[str]:
    """The lines without the parts that may differ when a restart produces them again.

    Rows of several files may be numbered in another order, a date of 5 may be written 5.0, and a later
    release may write a delay in another way.
    """
    bare = lines.str.replace_all(r',"row":[0-9]+|,"delays":\{[^}]*\}|,"behind":[^,}]*', "")
    return bare.str.replace_all(r'(":-?[0-9]+)(?:\.0+|(\.[0-9]*[1-9])0*)([,}])', "$1$2$3").to_list()
