"""The second stage of reading: raw tables and options to an `EventLog`."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError, suggestion
from chronoc.jit import Int32s
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.columns import LIKELY_SEQUENCES
from chronoc.logs.dates import DateReader, Origins
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.gathering import Gathered
from chronoc.logs.labelling import joined, labels_of, part_by_code, unnamed_rows
from chronoc.logs.labels import Labels
from chronoc.logs.names import find
from chronoc.logs.settings import Settings, as_names
from chronoc.logs.shaping import kept, shaped
from chronoc.logs.table import Table, quoted
from chronoc.model import Interval, LogOptions, parse_delay
from chronoc.progress import notes

Flaw = tuple[Any, Callable[[int], str]]
"""An array of rows, and what is wrong with one of them."""


class Assembler:
    """Makes logs from tables. Call `log` once for a whole log, or once for each batch of a stream.

    Batches share what the first one settled about dates, their rows are numbered on, and notes are said once.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.rows_read = 0
        self._dates = DateReader(settings)
        self._noted = False

    def log(self, tables: Iterable[Table]) -> EventLog:
        rows = Gathered.of(tables, self.settings)
        size = int(rows.starts[-1])
        files, stems = _file_names([table.source for table in rows.tables])
        events, ids = rows.event_parts(), rows.sequences(stems)
        parts = {column.name: labels_of(column) for column in events}
        types = joined(list(parts.values()))
        if (self.settings.sequence or "").lower() == "none":
            stems = ["log"]
        sequences = rows.by_table(stems) if ids is None else labels_of(ids)
        cells = rows.dates("time", "end") if self.settings.end else rows.dates("time")
        origins = _origins(rows, sequences, len(cells))
        ticks, clock = self._dates.read(cells, origins, any(table.decimal_comma for table in rows.tables))
        starts, ends = ticks.head(size), ticks.slice(size) if self.settings.end else None
        self._note_columns(rows)
        _note_unmatched(rows)
        bad = self._bad_rows(rows, _flaws(rows, cells, ticks, types, sequences, self._dates.time_format))
        attributes, aliases = _attributes(rows, self.settings, parts, types, ids)
        log = EventLog(
            starts.fill_null(0).to_numpy() if len(bad) else starts.to_numpy(),
            types,
            sequences,
            clock,
            Interval(),
            attributes,
            rows=np.arange(size) + self.rows_read if self.rows_read else None,
            options=self._options(rows),
            files=rows.by_table(files),
            aliases=aliases,
            columns=tuple(rows.column_names),
        )
        self.rows_read += size
        if len(bad):
            good = np.delete(np.arange(size, dtype=np.int32), bad)
            log, ends = kept(log, good), None if ends is None else ends.gather(good)
            ticks = pl.Series(log.dates) if ends is None else pl.concat([pl.Series(log.dates), ends])
        return shaped(replace(log, observed=_period(ticks, clock)), ends, self.settings)

    def _bad_rows(self, rows: Gathered, flaws: list[Flaw]) -> Int32s:
        flaws = [(where, why) for where, why in flaws if len(where)]
        if not flaws:
            return np.empty(0, np.int32)
        bad = np.unique(np.concatenate([where for where, _ in flaws])).astype(np.int32)
        first = int(bad[0])
        message = f"{rows.place(first)}: " + next(why(first) for where, why in flaws if where[0] == first)
        if not self.settings.skip_bad_rows:
            others = f"it and {len(bad) - 1:,} more" if len(bad) > 1 else "it"
            raise LogError(f"{message} Correct the row, or leave {others} out with --skip-bad-rows.")
        count = "1 bad row:" if len(bad) == 1 else f"{len(bad):,} bad rows. The first is"
        notes.warning(f"skipped {count} {message}")
        return bad

    def _options(self, rows: Gathered) -> LogOptions:
        """The options as given, with the columns that were found if all tables agree on them."""
        options: dict[str, Any] = {}
        for role in ("time", "event", "sequence"):
            found = {getattr(columns, role) for columns in rows.columns}
            if len(found) == 1 and (value := found.pop()):
                names = [value] if isinstance(value, str) else [name for name in value if name]
                options[role] = names[0] if len(names) == 1 else names
        if pattern := rows.tables[0].defaults.get("pattern"):
            options["pattern"] = pattern
        if self._dates.order:
            options["time_format"] = self._dates.order
        for key, value in self.settings.given.items():
            if key not in ("since", "until", "skip_bad_rows"):
                texts = list(as_names(str(parse_delay(value)) if key == "debounce" else value))
                options[key] = texts[0] if len(texts) == 1 else texts
        return LogOptions(**options)  # type: ignore[typeddict-item]

    def _note_columns(self, rows: Gathered) -> None:
        if self._noted:
            return
        self._noted = True
        used = {
            "time": [name for columns in rows.columns for name in columns.time],
            "event": [name for columns in rows.columns for name in columns.event if name],
            "sequence": [columns.sequence for columns in rows.columns if columns.sequence],
        }
        found = {
            role: dict.fromkeys(names) for role, names in used.items() if role not in self.settings.given
        }
        flags = [f"--{role} {shlex.quote(name)}" for role, names in found.items() for name in names]
        if "pattern" not in self.settings.given and (pattern := rows.tables[0].defaults.get("pattern")):
            flags.insert(0, f"--pattern {pattern}")
        sentences = [f"using {' '.join(flags)}"] if flags else []
        if found.get("sequence") == {}:
            likely = next((c for name in LIKELY_SEQUENCES if (c := find(name, rows.column_names))), "COLUMN")
            whole = "each file is" if len(rows.tables) > 1 else "the log is"
            sentences.append(f"{whole} one sequence (--sequence {shlex.quote(likely)} would part it)")
        if sentences:
            notes.info("; ".join(sentences))
        for place, name in enumerate(self.settings.event):
            if not any(columns.event[place] for columns in rows.columns):
                hint = suggestion(name, rows.column_names)
                notes.warning(f'--event: there is no column "{name}", so types are made without it.{hint}')


def _note_unmatched(rows: Gathered) -> None:
    strays = [(table.source, table.unmatched) for table in rows.tables if table.unmatched]
    if strays:
        source, first = strays[0]
        count = sum(unmatched.lines for _, unmatched in strays)
        lines = (
            "1 line does not match the pattern:"
            if count == 1
            else f"{count:,} lines do not match the pattern. The first is"
        )
        notes.warning(f"{lines} {source}:{first.first_line}: {quoted(first.text)}")


def _file_names(sources: Sequence[str]) -> tuple[list[str], list[str]]:
    """A name for each source, and one without its ending. Folders are kept only to tell names apart."""
    names = [PurePath(source).name for source in sources]
    if len(set(names)) < len(set(sources)):
        names = list(sources)
    stems = [
        name.removesuffix(".gz").removesuffix(PurePath(name.removesuffix(".gz")).suffix) for name in names
    ]
    return names, stems if len(set(stems)) == len(set(names)) else names


def _origins(rows: Gathered, sequences: Labels, cells: int) -> Origins:
    """The origins of the dates, and then of the end dates if there are more `cells` than rows."""
    size = int(rows.starts[-1])

    def for_each_cell(numbers: Any) -> Any:
        return numbers if cells == size else np.concatenate([2 * numbers, 2 * numbers + 1])

    return Origins(
        files=lambda: for_each_cell(rows.table_numbers()),
        runs=lambda: for_each_cell(rows.table_numbers().astype(np.int64) * len(sequences) + sequences.codes),
        place=lambda cell: rows.place(cell % size),
    )


def _flaws(
    rows: Gathered, cells: pl.Series, ticks: pl.Series, types: Labels, sequences: Labels, format: str | None
) -> list[Flaw]:
    size, faults = len(types.codes), rows.faults

    def is_blank(cell: int) -> bool:
        return cells[cell] is None or not str(cells[cell]).strip()

    def unreadable(cell: int) -> str:
        if is_blank(cell):
            return "the date is missing."
        how = f" with --time-format '{format}'" if format else ""
        return (
            f"cannot read the date {quoted(cells[cell])}{how}. It may not exist, in its year or its time zone,"
            " or may need --time-format with codes such as '%d/%m/%Y %H:%M:%S'."
        )

    starts = ticks.head(size)
    flaws: list[Flaw] = [
        (np.array(sorted(faults)), faults.__getitem__),
        (starts.is_null().arg_true().to_numpy() if starts.has_nulls() else (), unreadable),
        (unnamed_rows(types), lambda _: "the event type is missing."),
        (unnamed_rows(sequences), lambda _: "the sequence id is missing."),
    ]
    if len(ticks) > size:  # An empty end is that of an event still going on.
        ends, written = ticks.slice(size), cells.slice(size)
        written = written.fill_nan(None) if written.dtype.is_float() else written
        lost = ends.is_null() & (written.cast(pl.String).str.strip_chars() != "")
        flaws += [
            (lost.arg_true().to_numpy(), lambda row: unreadable(size + row)),
            (
                (ends < starts).arg_true().to_numpy(),
                lambda row: f"the end {quoted(cells[size + row])} is before the start {quoted(cells[row])}.",
            ),
        ]
    return flaws


def _attributes(
    rows: Gathered, settings: Settings, parts: dict[str, Labels], types: Labels, ids: pl.Series | None
) -> tuple[pl.DataFrame, dict[str, Alias]]:
    """The attributes to store, and the columns with a role, which can be worked out when they are needed."""
    attributes, aliases = rows.attributes(settings), {}
    if len(time := rows.columns[0].time) == 1:
        aliases[time[0]] = Alias("dates")
    if ids is not None:
        aliases[ids.name] = Alias("sequences")
    for name, part in parts.items():
        by_code = part.names if part is types else part_by_code(types, part)
        if by_code is not None:
            aliases[name] = Alias("types", by_code)
        else:
            attributes = attributes.hstack([part.text().replace("", None).alias(name)])
    return attributes, aliases


def _period(ticks: pl.Series, clock: Clock) -> Interval:
    ends = ticks.to_frame().select(first=pl.first().min(), last=pl.first().max()).row(0)
    first, last = (end or 0 for end in ends)
    if last - first > MAX_SPAN:
        raise LimitError(
            f"the dates run from {clock.plain_date(first)} to {clock.plain_date(last)}, which is more than"
            " 2^62 of their smallest step (146 years of nanoseconds). Correct the odd one, or use fewer digits."
        )
    return Interval(Fraction(first), Fraction(last))
