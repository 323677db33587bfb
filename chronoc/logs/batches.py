"""A log that arrives bit by bit, read through the same two stages as a whole one."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import ChronocError, LogError
from chronoc.logs.assembly import Assembler
from chronoc.logs.clock import Clock
from chronoc.logs.content import MAX_LINE, Content
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats import delimited, frames, json_lines, raw_text
from chronoc.logs.formats.headers import TITLE_ROWS, Header
from chronoc.logs.reading import with_unit
from chronoc.logs.settings import Settings
from chronoc.logs.sources import reader_for
from chronoc.logs.table import Table
from chronoc.model import LogOptions
from chronoc.progress import notes

_CELL_LINES = 20
_HOSTS = 1_000
"""The hosts whose last line is kept, in case the next says that it was repeated."""
_SETTLED = ("time", "event", "sequence", "pattern")
_OBJECT_LINE = re.compile(r'^\{\s*"[^"]', re.MULTILINE)
_OPENING_QUOTE = re.compile(rb'(?:^|[,;\t|])"(?:[^"]|"")*$')


class BatchReader:
    """Turns bytes or frames into small logs, whose rows and lines are numbered on from those before.

    The first events settle the format, the columns and the spelling of dates. Each log has its own codes
    for types and sequences, and its own decimal places. With `skip_bad_rows`, a bad row is a warning.

    >>> reader = BatchReader({})
    >>> [len(reader.feed(data)) for data in (b"time,event\\n1,A\\n2,", b"B\\n3,C\\n")]
    [1, 2]
    """

    def __init__(
        self, options: LogOptions, name: str = "stdin", attributes: Collection[str] | None = None
    ) -> None:
        self._name = name
        self._assembler = Assembler(Settings.of(options, attributes))
        self._pending = b""
        self._next_line = 1
        self._reader: str | None = None
        self._layout: delimited.Layout | None = None
        self._last_rows: pl.DataFrame | None = None
        self._columns: dict[str, None] = {}
        self._in_new_file = False

    def feed(self, data: bytes) -> EventLog | None:
        """The events on the lines that `data` completes, or None if it is too soon to read any."""
        self._pending += data
        end = self._pending.rfind(b"\n") + 1
        if self._reader == "delimited" or (self._reader is None and not self._pending.startswith(b"{")):
            end = before_open_cell(self._pending[:end])
        return self._read(len(self._pending) if len(self._pending) - end > MAX_LINE else end, last=False)

    def finish(self) -> EventLog | None:
        """The events that are left when the stream ends."""
        return self._read(len(self._pending), last=True)

    def feed_past_faults(self, data: bytes, last: bool = False) -> Iterator[EventLog]:
        """As `feed`, or `finish` if `last`. After the first event, a line that fails is skipped."""
        before = self.state()
        try:
            log = self.finish() if last else self.feed(data)
        except ChronocError as error:
            if not self._settings.skip_bad_rows:
                raise
            self.restore(before)
            middle = data.find(b"\n", len(data) // 2, -1) + 1 or data.rfind(b"\n", 0, -1) + 1
            if middle:
                yield from self.feed_past_faults(data[:middle])
                yield from self.feed_past_faults(data[middle:])
            elif self._columns:
                notes.warning(f"skipped 1 bad row: {error}")
                self._pending, self._next_line = b"", self._next_line + (self._pending + data).count(b"\n")
                self._assembler.rows_read += 1
            else:
                raise
        else:
            yield from () if log is None else [log]

    def next_file(self) -> None:
        """Go on with another file or pipe. Its lines count from 1, and it may have a header of its own."""
        self._pending, self._next_line, self._in_new_file = b"", 1, True

    def state(self) -> dict[str, Any]:
        """What `restore` needs, as plain JSON. Checkpoints store it, so keys may be added but not changed."""
        dates, layout, given = self._assembler.dates, self._layout, self._settings.given
        return {
            "rows": self._assembler.rows_read,
            "line": self._next_line,
            "pending": self._pending.decode("latin-1"),
            "format": self._reader,
            "header": layout and {"separator": layout.separator, "names": layout.names},
            "new_file": self._in_new_file,
            "columns": list(self._columns),
            "settled": {key: value for key, value in given.items() if key in _SETTLED},
            "timed": dates.clock and dates.clock.timed,
            "day_order": dates.order,
            "last_month": dates.last_month,
            "last_rows": None if self._last_rows is None else self._last_rows.to_dict(as_series=False),
        }

    def restore(self, state: dict[str, Any]) -> None:
        dates, header, last_rows = self._assembler.dates, state["header"], state["last_rows"]
        self._assembler.rows_read, self._next_line = state["rows"], state["line"]
        self._pending, self._reader = state["pending"].encode("latin-1"), state["format"]
        self._layout = header and delimited.Layout(**header, top=0, found=Header(True, 0, 0))
        self._in_new_file, self._columns = state["new_file"], dict.fromkeys(state["columns"])
        self._last_rows = last_rows and pl.DataFrame(last_rows, dict.fromkeys(last_rows, pl.String))
        self._pin(**state["settled"])
        dates.clock = None if state["timed"] is None else Clock(6 * state["timed"], state["timed"])
        dates.order, dates.last_month = state["day_order"], state["last_month"] and tuple(state["last_month"])

    def frame(self, source: Any) -> EventLog:
        """The events of a data frame, a list, or a log that is read already."""
        if isinstance(source, EventLog):
            first, self._assembler.rows_read = (
                self._assembler.rows_read,
                self._assembler.rows_read + len(source),
            )
            log = with_unit(source, self._settings.given.get("unit"))
            return replace(log, rows=np.arange(first, first + len(log)))
        table = frames.read(source, self._name, self._settings)
        return self._log(replace(table, lines=table.lines + self._assembler.rows_read))

    @property
    def _settings(self) -> Settings:
        return self._assembler.settings

    def _read(self, end: int, last: bool) -> EventLog | None:
        data = self._pending[:end]
        if not data.strip():
            return None
        content = Content(self._name, data, first_line=self._next_line).as_lines(
            self._settings.given.get("encoding")
        )
        if self._reader is None and not self._settle(content, last):
            return None
        self._pending, self._next_line = self._pending[end:], self._next_line + data.count(b"\n")
        return self._log(self._table(content))

    def _settle(self, content: Content, last: bool) -> bool:
        """Choose the reader, unless the lines so far may all be a title."""
        if not comes_in_lines(content, self._settings):
            raise LogError(
                f"{self._name} cannot be read as it arrives. A stream is CSV, JSON Lines or raw lines."
                " Save it, and name the file."
            )
        reader = reader_for(content, self._settings)
        if reader == "delimited" and _OBJECT_LINE.search(content.head[:1_000]):
            reader = "json_lines"  # after a banner, or joined in the middle of a line
        if reader == "delimited":
            layout = delimited.find_layout(content, self._settings)
            is_plain_header = layout.found.width > 1 and content.head.count("\n") > layout.top + 1
            if not (layout.found.sure or last or is_plain_header or content.head.count("\n") >= TITLE_ROWS):
                return False
            self._layout = layout
        elif reader == "raw_text":
            self._pin(pattern=raw_text.fitting_preset(content))
        self._reader = reader
        return True

    def _table(self, content: Content) -> Table:
        if self._layout is not None:
            if self._in_new_file:
                own = delimited.best_layout(content, self._settings)
                self._layout = own if own.found.sure or own.names == self._layout.names else self._layout
                self._in_new_file = False
            layout, self._layout = self._layout, replace(self._layout, top=0)
            return delimited.read_rows(content, layout, self._settings)
        if self._reader == "json_lines":
            return json_lines.read_lines(content, self._settings)
        table = raw_text.read(content, self._settings, self._last_rows)
        rows = table.frame if self._last_rows is None else pl.concat([self._last_rows, table.frame])
        self._last_rows = (
            rows.unique("host", keep="last", maintain_order=True).tail(_HOSTS)
            if "host" in rows
            else rows.tail(1)
        )
        return table

    def _log(self, table: Table) -> EventLog:
        # A field that no row of this batch has is an empty column, as it would be in the whole file.
        lacking = [pl.lit(None, pl.String).alias(name) for name in self._columns if name not in table.columns]
        names = list(dict.fromkeys([*self._columns, *table.columns]))
        log = self._assembler.log([replace(table, frame=table.frame.with_columns(lacking), columns=names)])
        if len(log) and not self._columns:
            self._columns = dict.fromkeys(table.columns)
            found = log.options
            self._pin(
                time=found.get("time"), event=found.get("event"), sequence=found.get("sequence", "file")
            )
        return log

    def _pin(self, **found: Any) -> None:
        options: Any = {**found, **self._settings.given}
        self._assembler.settings = Settings.of(options, self._settings.attributes)


def comes_in_lines(content: Content, settings: Settings) -> bool:
    """Whether the bytes up to any line feed can be read without those that follow."""
    reader = reader_for(content, settings)
    is_one_array = reader == "json_lines" and content.head.lstrip().startswith("[")
    has_plain_breaks = b"\0" not in "\n".encode(settings.given.get("encoding") or "utf-8")
    is_text = reader in ("delimited", "json_lines", "raw_text") and not content.is_packed
    return is_text and has_plain_breaks and not is_one_array


def before_open_cell(data: bytes) -> int:
    """Where the whole rows of `data` end. A quoted cell that stays open for many lines is a fault instead."""
    lines = data.rsplit(b"\n", _CELL_LINES)[-_CELL_LINES:]
    odd = [place for place, line in enumerate(lines) if line.count(b'"') % 2]
    if len(odd) % 2 == 0 or not _OPENING_QUOTE.search(lines[odd[-1]]):
        return len(data)
    return len(data) - len(b"\n".join(lines[odd[-1] :]))
