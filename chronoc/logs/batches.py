"""Reading a log in batches as it arrives, by the same plan and the same code as a whole log.

A stream cannot stop for its user to correct a line, and a lost row may cause a false alert of an absence. So
faulty lines are repaired where possible.
"""

import csv
import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from io import StringIO
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import ChronocError, LogError
from chronoc.logs.building import FileNames, LogBuilder
from chronoc.logs.columns import find_columns
from chronoc.logs.content import Content
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats import frames, registry
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.reading import filtered, with_unit
from chronoc.logs.settings import Settings
from chronoc.logs.summary import file_periods, note_files
from chronoc.logs.table import RawTable
from chronoc.logs.years import LastMonths
from chronoc.model import LogOptions
from chronoc.progress import Counted, notes

_ESCAPE = re.compile(r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|\\')
_NEXT_MEMBER = re.compile(r',\s*(?:"|$)')


def repaired(
    records: Content, table: RawTable, dialect: Dialect, roles: Collection[str], encoding: str
) -> Content:
    """The records, with each faulty line of their `table` rewritten if that can be done."""
    data = records.data[:]
    lines = (
        data.splitlines(keepends=True) if dialect.line_end == "\r" else re.findall(rb"[^\n]*\n|[^\n]+", data)
    )
    starts = [*(table.line_numbers() - records.first_line).tolist(), len(lines)]
    for row in table.faults:
        if any(line.strip() for line in lines[starts[row] + 1 : starts[row + 1]]):
            continue  # The record spans several lines.
        text = lines[starts[row]].decode(encoding, "backslashreplace").strip("\0\r\n")
        line = (
            _repaired_json(text)
            if dialect.format == "json_lines"
            else _repaired_delimited(text, dialect, roles)
        )
        if line is not None:
            lines[starts[row]] = (line + dialect.line_end).encode(encoding, "backslashreplace")
    return replace(records, data=b"".join(lines))


def _repaired_json(text: str) -> str | None:
    """The line with stray backslashes and control characters escaped, and a truncated last field dropped."""
    text = _ESCAPE.sub(lambda escape: escape[1] or r"\\", text.strip())
    text = re.sub(r"[\x00-\x1f]", lambda control: f"\\u{ord(control[0]):04x}", text)
    cuts = [member.start() for member in _NEXT_MEMBER.finditer(text)][-1:]
    for line in (text, *(text[:cut] + "}" for cut in cuts)):
        with suppress(ValueError, RecursionError):
            return line if isinstance(json.loads(line), dict) else None
    return None


def _repaired_delimited(text: str, dialect: Dialect, roles: Collection[str]) -> str | None:
    """The line with valid quoting, if the columns with a role come first and are intact.

    The rest of the line is kept only if it belongs to a single column.
    """
    count, separator = len(roles), dialect.separator
    if dialect.bordered or set(dialect.names[:count]) != set(roles) or len(dialect.names) == count:
        return None
    *cells, rest = text.split(separator, count)
    if len(cells) < count or not all(re.fullmatch('[^"]*|"[^"]*"', cell) for cell in cells):
        return None
    line = StringIO()
    cells = [cell.strip('"') for cell in cells] + [rest] * (len(dialect.names) == count + 1)
    csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
    return line.getvalue()


class _ColumnsError(LogError):
    """The columns do not fit the plan. Skipping the row would not help, since the next would fail too."""


class BatchReader:
    """Turns one file's bytes, or frames, into small logs. Row and line numbers continue across them.

    The first events settle the format, the columns and the spelling of dates. Each log has its own codes for
    types and sequences, and its own decimal places. With `skip_bad_rows`, a bad row is a warning.

    >>> reader = BatchReader({})
    >>> [len(reader.feed(data)) for data in (b"time,event\\n1,A\\n2,", b"B\\n3,C\\n")]
    [1, 2]
    """

    def __init__(
        self, options: LogOptions, name: str = "stdin", attributes: Collection[str] | None = None
    ) -> None:
        self._builder = LogBuilder(Settings.of(options, attributes), in_stream=True)
        self._name, self._file_names = name, FileNames.of([name])
        self._pending, self._next_line = b"", 1
        self._dialect: Dialect | None = None
        self._in_new_file = False
        """Whether `_dialect` is still the previous file's, to be used if this one has no header."""
        self._file_plan = FilePlan()
        self._last_rows: pl.DataFrame | None = None
        self._unused_columns: set[str] = set()

    def for_file(self, name: str, among: Sequence[str] = ()) -> "BatchReader":
        """A reader of another file, which shares this one's plan and numbering of rows.

        `among` are the log's other files, from which this one's name is told apart.
        """
        other = copy(self)
        other.next_file()
        if name != self._name or (among and not self._file_plan.roles):
            files, stems, in_all = FileNames.of(list(dict.fromkeys([name, *among])))
            other._file_names = FileNames(files[:1], stems[:1], in_all)
        if name != self._name:
            other._name, other._file_plan, other._last_rows = name, FilePlan(), None
        return other

    @property
    def bad_rows(self) -> int:
        """How many rows have been skipped, in all the files that share this plan."""
        return self._builder.bad_rows

    @property
    def has_unfinished_record(self) -> bool:
        """Whether bytes are waiting for the rest of their record."""
        return bool(self._pending.strip())

    @property
    def rows_read(self) -> int:
        """The number of the next row. A caller that reads some rows itself adds their number."""
        return self._builder.rows_read

    @rows_read.setter
    def rows_read(self, number: int) -> None:
        self._builder.rows_read = number

    def load_attributes(self, attributes: Collection[str]) -> None:
        """Read these attributes from now on. This also holds for the readers that `for_file` has made."""
        loaded = Settings.of(self._settings.given, attributes).attributes
        self._builder.settings = replace(self._settings, attributes=loaded)

    def next_file(self) -> None:
        """Go on with another file or pipe. Its lines count from 1, and it may have a header of its own."""
        self._pending, self._next_line, self._in_new_file = b"", 1, True

    def feed(self, data: bytes) -> EventLog | None:
        """The events of the records that `data` completes, or None if it is too soon to read any."""
        return self._read(self._whole_records(data, last=False))

    def finish(self) -> EventLog | None:
        """The events that are left when the stream ends."""
        return self._read(self._whole_records(b"", last=True))

    def feed_past_faults(self, data: bytes, last: bool = False) -> Iterator[EventLog]:
        """As `feed`, and then `finish` if `last`. After the first event, a record that fails is skipped."""
        return self._read_past_faults(self._whole_records(data, last))

    def feed_together(self, starts: Iterable[tuple["BatchReader", bytes, bool]]) -> list[EventLog]:
        """As `feed_past_faults` for new readers made by `for_file`, whose rows settle the plan together.

        Years and the order of day and month then come out as they do when the files are read whole.
        """
        records = {reader: reader._whole_records(data, last) for reader, data, last in starts}
        builder = self._builder
        roll_back = builder.snapshot()
        with suppress(ChronocError):  # On an error, the files are read one by one below.
            read = {reader: found for reader, own in records.items() if (found := reader._table(own))}
            if len(read) > 1:
                tables = [table for table, _ in read.values()]
                files, stems, counts = zip(*(reader._file_names for reader in read), strict=True)
                names = FileNames([own[0] for own in files], [own[0] for own in stems], max(counts))
                plans = [reader._plan_for(table) for reader, table in zip(read, tables, strict=True)]
                log = builder.log(tables, names, plans)
                for reader, table, plan in zip(read, tables, builder.file_plans, strict=True):
                    reader._file_plan = plan if table.frame.height else reader._file_plan
                    reader._last_rows = read[reader][1]
                note_files(file_periods(log), log.clock, self._settings, [reader._name for reader in records])
                return [log]
        roll_back()
        return [log for reader, own in records.items() for log in reader._read_past_faults(own)]

    def frame(self, source: Any) -> EventLog:
        """The events of a data frame, a list, or a log that is read already."""
        first = self._builder.rows_read
        if isinstance(source, EventLog):
            self._builder.rows_read += len(source)
            log = with_unit(source, self._settings.given.get("unit"))
            log = self._builder.with_case_values(replace(log, rows=np.arange(first, first + len(log))))
            return filtered(log, self._settings.given.get("where"), quiet=True)
        table = frames.read(source, self._name, self._load_settings)
        return self._log(replace(table, lines=table.lines + first))

    def state(self) -> dict[str, Any]:
        """What `restore` needs, as plain JSON. Checkpoints store it, so keys may be added but not changed."""
        return {
            "rows": self._builder.rows_read,
            "plan": self._builder.plan.to_json(),
            "last_month": self._builder.dates.last_month,
            "case_values": self._builder.case_values,
            "names": list(self._file_names),
            "line": self._next_line,
            "pending": self._pending.decode("latin-1"),
            "dialect": self._dialect and self._dialect.to_json(),
            "new_file": self._in_new_file,
            "file_plan": self._file_plan.to_json(),
            "last_rows": None if self._last_rows is None else self._last_rows.to_dict(as_series=False),
        }

    def restore(self, state: dict[str, Any]) -> None:
        state = state if "plan" in state else self._migrated(state)
        self._builder.rows_read, self._builder.plan = state["rows"], ReadingPlan.from_json(state["plan"])
        self._builder.dates.last_month = state["last_month"] and LastMonths(*state["last_month"])
        self._builder.case_values = state.get("case_values", {})
        self._file_names = FileNames(*state["names"])
        self._pending, self._next_line = state["pending"].encode("latin-1"), state["line"]
        self._dialect = state["dialect"] and Dialect.from_json(state["dialect"])
        self._in_new_file, self._file_plan = state["new_file"], FilePlan.from_json(state["file_plan"])
        last_rows = state["last_rows"]
        self._last_rows = last_rows and pl.DataFrame(last_rows, dict.fromkeys(last_rows, pl.String))

    def _migrated(self, state: dict[str, Any]) -> dict[str, Any]:
        """The state that release 0.1.0 wrote, in today's form."""
        settled, header, columns = state["settled"], state["header"], tuple(state["columns"])
        dialect = state["format"] and Dialect(state["format"], pattern=settled.get("pattern"))
        if header:
            dialect = replace(dialect, separator=header["separator"], names=tuple(header["names"]))
        settings = Settings.of(self._settings.given | settled)
        roles = find_columns(self._name, columns, settings, LogOptions()) if columns else None
        return state | {
            "plan": ReadingPlan(state["timed"], state["day_order"]).to_json(),
            "names": list(self._file_names),
            "dialect": dialect and dialect.to_json(),
            "file_plan": FilePlan(columns, roles).to_json(),
        }

    @property
    def _settings(self) -> Settings:
        return self._builder.settings

    @property
    def _load_settings(self) -> Settings:
        """Settings that make a format load the plan's columns, whatever other columns a batch has."""
        settings, roles = self._settings, self._file_plan.roles
        if roles is None or settings.attributes is None:
            return settings
        return replace(settings, attributes=[*settings.attributes, *roles.used])

    def _whole_records(self, data: bytes, last: bool) -> Content:
        """Take the whole records out of the pending bytes."""
        self._pending += data
        if self._dialect is None or self._in_new_file:
            self._settle(last)
        if self._dialect is None or self._in_new_file:
            return Content(self._name, b"")
        end = len(self._pending) if last else registry.records_end(self._pending, self._dialect)
        records = Content(self._name, self._pending[:end], first_line=self._next_line)
        self._next_line += self._dialect.count_lines(records.data[:])
        self._pending = self._pending[end:]
        return records

    def _settle(self, last: bool) -> None:
        """Choose the dialect and pass over the header, unless it is too soon to tell."""
        head, before = Content(self._name, self._pending), self._dialect
        if not self._pending.strip():
            return
        # A file that follows another needs no header, so its first whole record is enough to go by.
        has_record = before is not None and registry.records_end(self._pending.lstrip(), before) > 0
        if (own := registry.settle(head, self._settings, complete=last or has_record)) is None:
            return
        if head.is_packed or not registry.can_cut(own, self._settings):
            raise LogError(
                f"{self._name} cannot be read as it arrives. A stream is CSV, JSON Lines or raw lines."
                " Save it, and name the file."
            )
        if before is not None and self._continues(before, own):
            own = replace(before, start=0, header_lines=0)
        elif before is not None and (own.format, own.names) != (before.format, before.names):
            self._file_plan, self._last_rows = FilePlan(), None
        self._dialect, self._in_new_file = own, False
        self._pending, self._next_line = self._pending[own.start :], self._next_line + own.header_lines

    def _continues(self, before: Dialect, own: Dialect) -> bool:
        """Whether a new file has no header of its own, and continues the previous one."""
        if own.format == "raw_text":
            return self._file_plan.roles is not None and before.format != "json_lines"
        return own.format == "delimited" and not own.sure and own.names != before.names

    def _read(self, records: Content) -> EventLog | None:
        if (found := self._table(records)) is None:
            return None
        log, self._last_rows = self._log(found[0]), found[1]
        return log

    def _table(self, records: Content) -> tuple[RawTable, pl.DataFrame | None] | None:
        """The table of the records, and the last rows that the next ones may repeat."""
        dialect = self._dialect
        if dialect is None or not records.data[:].strip():
            return None
        table, last_rows = registry.read_on(records, dialect, self._load_settings, self._last_rows)
        if table.faults and self._settings.skip_bad_rows:
            table = self._repaired(records, table, dialect)
        return table, last_rows

    def _repaired(self, records: Content, table: RawTable, dialect: Dialect) -> RawTable:
        settings, roles = self._settings, self._file_plan.roles
        with suppress(LogError):  # With no roles, only JSON can be repaired.
            roles = roles or find_columns(table.source, table.columns, settings, table.defaults)
        used, encoding = set(roles.used if roles else ()), settings.given.get("encoding") or "utf-8"
        reread, _ = registry.read_on(
            repaired(records, table, dialect, used, encoding), dialect, self._load_settings
        )
        if reread.frame.height != table.frame.height:
            return table
        if rows := sorted(table.faults.keys() - reread.faults.keys()):
            first = f"{table.place(rows[0])}: {table.faults[rows[0]]}"
            notes.warning(Counted(len(rows), "repaired 1 row:", "repaired {} rows. The first is", first))
        return reread

    def _read_past_faults(self, records: Content) -> Iterator[EventLog]:
        """Read the records, bisecting on an error until the bad record is alone and can be skipped."""
        builder = self._builder
        roll_back = builder.snapshot()
        try:
            log = self._read(records)
        except ChronocError as error:
            if not self._settings.skip_bad_rows or isinstance(error, _ColumnsError):
                raise
            roll_back()
            if halves := self._halves(records):
                for half in halves:
                    yield from self._read_past_faults(half)
            elif builder.plan.timed is None:
                raise
            else:
                notes.warning(f"skipped 1 bad row: {error}")
                builder.rows_read += 1
                builder.bad_rows += 1
        else:
            yield from () if log is None else [log]

    def _halves(self, records: Content) -> list[Content]:
        """Two runs of whole records, or none if there is only one record."""
        data, dialect = records.data[:], self._dialect
        assert dialect is not None
        cuts = (registry.records_end(data[:end], dialect) for end in (len(data) // 2, len(data) - 1))
        if not (middle := next(filter(None, cuts), 0)):
            return []
        line = records.first_line + dialect.count_lines(data[:middle])
        return [replace(records, data=data[:middle]), replace(records, data=data[middle:], first_line=line)]

    def _log(self, table: RawTable) -> EventLog:
        plan = self._plan_for(table)
        log = self._builder.log([table], self._file_names, [plan])
        self._file_plan = (
            self._builder.file_plans[0] if len(log.unfiltered or log) and plan.roles is None else plan
        )
        return log

    def _plan_for(self, table: RawTable) -> FilePlan:
        """The file's plan, once the columns that it did not know have been checked against it."""
        plan, settings = self._file_plan, self._settings
        if plan.roles is None and self._dialect and self._dialect.names and not settings.extractions:
            try:
                find_columns(table.source, [*table.columns, "file"], settings, table.defaults)
            except LogError as error:
                raise _ColumnsError(str(error)) from None
        new = [name for name in table.columns if name not in plan.columns]
        if plan.roles is None or not new:
            return plan
        found = find_columns(table.source, [*plan.columns, *plan.roles.used, *new], settings, table.defaults)
        if found.sequence in new and plan.roles.sequence is None:
            raise _ColumnsError(
                f"{table.place(_first_filled(table, found.sequence))}: this row has a sequence in column"
                f' "{found.sequence}", and the rows before it had none.'
                f" Say --sequence {shlex.quote(found.sequence)}, or --sequence none."
            )
        if settings.event and (parts := [name for name in new if name in found.event]):
            event = tuple(old or own for old, own in zip(plan.roles.event, found.event, strict=True))
            return FilePlan((*plan.columns, *parts), replace(plan.roles, event=event))
        roles = {"time": found.time[0], "event": found.event[0], "sequence": found.sequence}
        for role, name in roles.items():
            if name in new and name not in self._unused_columns:
                self._unused_columns.add(name)
                notes.warning(
                    f'{table.place(_first_filled(table, name))}: column "{name}" is not used, since the first'
                    f" rows did not have it. To use it, say --{role} {shlex.quote(name)}."
                )
        return plan


def _first_filled(table: RawTable, column: str) -> int:
    return (table.frame[column].is_not_null().arg_max() or 0) if column in table.frame else 0
