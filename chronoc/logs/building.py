"""Building an `EventLog` from raw tables: dates, types, sequences, attributes, and bad rows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError, OptionError
from chronoc.jit import THREADS, Int32s, Int64s, even_slices, lean_kernel, on_threads, read_only
from chronoc.logs.case_values import CaseValues, with_case_values
from chronoc.logs.categorical import Categorical, joined, part_by_code, unnamed_rows
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.content import plain_name
from chronoc.logs.dates import DateReader, Origins
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.numbers import Spelling, continued, contradiction, doubt_about, in_doubt, plainly_spelled
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.settings import Settings, as_names
from chronoc.logs.shaping import kept, require_filtered_attributes, shaped
from chronoc.logs.stacking import StackedTables, begins_with_numbers
from chronoc.logs.summary import file_periods, note_columns, note_files, note_unmatched
from chronoc.logs.table import RawTable
from chronoc.model import Interval, LogOptions, parse_delay
from chronoc.model.templates import TYPE_COLUMN
from chronoc.progress import Counted, notes
from chronoc.text import and_more, quoted

_ROTATION_SUFFIX = re.compile(r"(\.[A-Za-z]+)(?:\.[0-9]+|-[0-9]{8,})$")
_MANY_DATES = 2_000_000
"""With fewer, Polars finds the first and the last in less time than a kernel takes to load."""
RowErrors = tuple[Any, Callable[[int], str]]
"""An array of bad rows, and a function that gives the message for one of them."""


def _row_errors(
    rows: StackedTables,
    cells: pl.Series,
    ticks: pl.Series,
    types: Categorical,
    sequences: Categorical,
    dates: DateReader,
) -> list[RowErrors]:
    starts, faults = ticks.head(len(types.codes)), rows.faults
    return [
        (np.array(sorted(faults)), faults.__getitem__),
        (
            starts.is_null().arg_true().to_numpy() if starts.has_nulls() else (),
            lambda row: _unreadable(cells[row], dates),
        ),
        (unnamed_rows(types), lambda _: "the event type is missing."),
        (unnamed_rows(sequences), lambda _: "the sequence id is missing (--sequence none needs none)."),
    ]


def _end_errors(cells: pl.Series, ticks: pl.Series, dates: DateReader) -> list[RowErrors]:
    """`cells` and `ticks` have the starts, then the ends. An empty end means still going on."""
    size = len(ticks) // 2
    starts, ends, written = ticks.head(size), ticks.slice(size), cells.slice(size)
    written = written.fill_nan(None) if written.dtype.is_float() else written
    lost = ends.is_null() & (written.cast(pl.String).str.strip_chars() != "")
    return [
        (lost.arg_true().to_numpy(), lambda row: _unreadable(cells[size + row], dates)),
        (
            (ends < starts).arg_true().to_numpy(),
            lambda row: f"the end {quoted(cells[size + row])} is before the start {quoted(cells[row])}.",
        ),
    ]


def _unreadable(cell: object, dates: DateReader) -> str:
    if cell is None or not str(cell).strip():
        return "the date is missing."
    return f"cannot read the date {quoted(cell)}. {dates.advice(cell)}"


def _first_error(rows: StackedTables, errors: list[RowErrors]) -> tuple[Int32s, str]:
    """All the bad rows, and the message for the first."""
    errors = [(where, why) for where, why in errors if len(where)]
    if not errors:
        return np.empty(0, np.int32), ""
    bad = np.unique(np.concatenate([where for where, _ in errors])).astype(np.int32)
    first = int(bad[0])
    return bad, f"{rows.place(first)}: " + next(why(first) for where, why in errors if where[0] == first)


def _bad_ends(rows: StackedTables, errors: list[RowErrors]) -> Int32s:
    """The rows that keep their start and lose their end."""
    bad, message = _first_error(rows, errors)
    if len(bad):
        notes.warning(Counted(len(bad), "left out 1 bad end:", "left out {} bad ends. The first is", message))
    return bad


def _bad_rows(rows: StackedTables, errors: list[RowErrors], skip: bool) -> Int32s:
    """The rows to leave out. Unless `skip` is set, a bad row raises a `LogError`."""
    bad, message = _first_error(rows, errors)
    if not len(bad):
        return bad
    if not skip:
        raise LogError(
            f"{message} Correct the row, or leave it{and_more(len(bad) - 1)} out with --skip-bad-rows."
        )
    notes.warning(Counted(len(bad), "skipped 1 bad row:", "skipped {} bad rows. The first is", message))
    return bad


class FileNames(NamedTuple):
    """The name and the stem of each table's file, and the number of files in the whole log."""

    files: list[str]
    stems: list[str]
    in_all: int

    @classmethod
    def of(cls, sources: Sequence[str]) -> "FileNames":
        """Names include their folders only if they would otherwise be the same.

        A log and its rotated copies have one stem.
        """
        names = [PurePath(source).name for source in sources]
        if len(set(names)) < len(set(sources)):
            names = list(sources)
        logs = [_ROTATION_SUFFIX.sub(r"\1", plain_name(name)) for name in names]
        stems = [name.removesuffix(PurePath(name).suffix) for name in logs]
        return cls(names, stems if len(set(stems)) == len(set(logs)) else logs, len(sources))


class LogBuilder:
    """Builds logs from raw tables by a reading plan, and adds to the plan what their rows settle.

    Call `log` once for a whole log or a chunk of one, or once for each batch of a stream. Row numbers
    continue from one call to the next, and notes are given once. With `in_stream`, a row whose end date is
    bad loses only its end, and `case_values` gains the values that come.
    """

    def __init__(self, settings: Settings, dates: DateReader | None = None, in_stream: bool = False) -> None:
        self.settings, self._keeps_starts = settings, in_stream and settings.skip_bad_rows
        if in_stream and settings.templates and settings.templates.types is None:
            raise OptionError(
                "a stream cannot learn templates. Mine a saved part of the log, "
                "and watch with that spec's `log` section."
            )
        self._in_stream = in_stream
        self.case_values: CaseValues = {}
        """The values of `case:` attributes, where a call of `log` sees only part of the log."""
        self.rows_read = self.bad_rows = 0
        self.dates = dates or DateReader(settings)
        self.file_plans: list[FilePlan] = []
        """The plan of each table in the last call of `log`, even if that call failed."""
        self.has_numeric_dates = False
        self._plan = ReadingPlan()
        self._noted = False

    @property
    def plan(self) -> ReadingPlan:
        clock = self.dates.clock
        return replace(self._plan, timed=None if clock is None else clock.timed, day_order=self.dates.order)

    @plan.setter
    def plan(self, plan: ReadingPlan) -> None:
        self._plan, self.dates.order = plan, plan.day_order
        self.dates.clock = None if plan.timed is None else Clock(6 * plan.timed, plan.timed)

    def snapshot(self) -> Callable[[], None]:
        """A function that undoes what later calls of `log` have counted and settled."""
        before = self.rows_read, self.plan, self.dates.last_month

        def roll_back() -> None:
            self.rows_read, self.plan, self.dates.last_month = before

        return roll_back

    def log(
        self, tables: Sequence[RawTable], names: FileNames | None = None, plans: Sequence[FilePlan] = ()
    ) -> EventLog:
        """The log of `tables`. For only part of a log, give the `names` and `plans` of their files."""
        files, stems, in_all = names or FileNames.of([table.source for table in tables])
        plans = plans or [FilePlan()] * len(tables)
        tables = [plan.applied(table) for plan, table in zip(plans, tables, strict=True)]
        self.file_plans = [FilePlan(tuple(table.columns)) for table in tables]
        rows = StackedTables.of(tables, self.settings, files, plans)
        self.file_plans = [
            replace(plan, roles=own) for plan, own in zip(self.file_plans, rows.columns, strict=True)
        ]
        if not self._noted:
            note_columns(rows, self.settings, in_all)
            self._noted = True
        note_unmatched(rows)
        size = int(rows.starts[-1])
        parts, ids = rows.event_parts(), rows.sequences(stems)
        types = joined(list(parts.values()))
        if (self.settings.sequence or "").lower() == "none":
            stems = ["log"]
        id_column, sequences = ids or (None, rows.by_table(stems))
        cells, spelling = rows.dates(self.settings)
        origins = _origins(rows, sequences, len(cells))
        ticks, clock = self.dates.read(self._plain_dates(cells, spelling, origins), origins)
        self._check_zone(ticks, clock, cells, origins)
        starts, ends = ticks.head(size), ticks.slice(size) if self.settings.end else None
        errors = _row_errors(rows, cells, ticks, types, sequences, self.dates)
        if ends is not None and self._keeps_starts:
            ends = ends.clone().scatter(_bad_ends(rows, _end_errors(cells, ticks, self.dates)), None)
            ticks = pl.concat([starts, ends])
        elif ends is not None:
            errors += _end_errors(cells, ticks, self.dates)
        bad = _bad_rows(rows, errors, self.settings.skip_bad_rows)
        stored, spellings = rows.attributes(self.settings)
        attributes, aliases = _attributes(rows, stored, parts, types, id_column)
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
            spellings=self._attribute_spellings(spellings, rows),
        )
        self.rows_read += size
        self.bad_rows += len(bad)
        if len(bad):
            good = np.delete(np.arange(size, dtype=np.int32), bad)
            log, ends = kept(log, good), None if ends is None else ends.gather(good)
            ticks = pl.Series(log.dates) if ends is None else pl.concat([pl.Series(log.dates), ends])
        if names is None:
            periods = file_periods(log if len(tables) > 1 else log.take(np.zeros(0, np.int32)))
            note_files(periods, clock, self.settings, [table.source for table in tables])
        log = replace(log, observed=period_of(ticks, clock))
        if names is None and size:
            require_filtered_attributes(log, self.settings)
        log, quiet = (
            self.with_case_values(log),
            self.rows_read > size or (names is not None and not self._in_stream),
        )
        result = shaped(log, ends, self.settings, quiet)
        if not self._in_stream:
            return result
        # Rows that fail `where` still move a stream's time, while those outside `since` and `until` do not.
        others = replace(self.settings, filters=())
        return replace(result, unfiltered=shaped(log, ends, others, True) if self.settings.filters else None)

    def with_case_values(self, log: EventLog) -> EventLog:
        if not (self._in_stream or self.case_values):
            return log
        return with_case_values(log, self.settings.attributes, self.case_values, learn=self._in_stream)

    def _plain_dates(self, cells: pl.Series, seen: Spelling, origins: Origins) -> pl.Series:
        """Dates that are numbers, with a decimal point and no thousands separator."""
        self.has_numeric_dates = begins_with_numbers(cells)
        if not seen:
            return cells
        spelling = continued(self._plan.date_spelling, seen, origins.place(0))
        if message := contradiction(spelling):
            raise LogError(f"in the dates, {message}")
        self._plan = replace(self._plan, date_spelling=spelling)
        if (doubtful := in_doubt(cells, spelling)) is not None:
            cell = doubtful.arg_max() or 0
            raise LogError(f"{origins.place(cell)}: the date {doubt_about(cells[cell])}")
        return plainly_spelled(cells, spelling)

    def _check_zone(self, ticks: pl.Series, clock: Clock, cells: pl.Series, origins: Origins) -> None:
        if not clock.timed or ticks.null_count() == len(ticks):
            return
        has_zone = clock.zone is not None
        if self._plan.has_zone not in (None, has_zone):
            cell = ticks.is_not_null().arg_max() or 0
            own, others = ("an", "do not") if has_zone else ("no", "do")
            raise LogError(
                f"{origins.place(cell)}: {quoted(cells[cell])} has {own} offset from UTC, though earlier"
                f" dates {others}. Say the zone of those with none, with --timezone Europe/Paris for example."
            )
        self._plan = replace(self._plan, has_zone=has_zone)

    def _attribute_spellings(self, seen: dict[str, Spelling], rows: StackedTables) -> dict[str, Spelling]:
        known = dict(self._plan.spellings)
        for name, spelling in seen.items():
            if spelling and rows.starts[-1]:
                known[name] = continued(known.get(name, frozenset()), spelling, rows.place(0))
        self._plan = replace(self._plan, spellings=known)
        return known

    def _options(self, rows: StackedTables) -> LogOptions:
        """The options as given, with the columns that were found if all tables agree on them."""
        options: dict[str, Any] = {}
        for role in ("time", "event", "sequence"):
            found = {getattr(columns, role) for columns in rows.columns}
            if len(found) == 1 and (value := found.pop()):
                names = [value] if isinstance(value, str) else [name for name in value if name]
                options[role] = names[0] if len(names) == 1 else names
        patterns = {table.defaults.get("pattern") for table in rows.tables}
        # With templates, files whose headers differ each have theirs found again.
        if (pattern := rows.tables[0].defaults.get("pattern")) and not (
            self.settings.templates and len(patterns) > 1
        ):
            options["pattern"] = pattern
        if self.dates.order:
            options["time_format"] = self.dates.order
        if options.get("event") == TYPE_COLUMN and self.settings.templates:
            del options["event"]
        for key, value in cast(dict[str, Any], self.settings.given).items():
            if key in ("where", "templates"):
                options[key] = value
            elif key not in ("since", "until", "skip_bad_rows"):
                texts = list(as_names(str(parse_delay(value)) if key == "debounce" else value))
                options[key] = texts[0] if len(texts) == 1 else texts
        if self.settings.skip_bad_rows:
            options["skip_bad_rows"] = True
        return cast(LogOptions, options)


def _origins(rows: StackedTables, sequences: Categorical, cells: int) -> Origins:
    """The origins of the dates, and then of the end dates if there are more `cells` than rows."""
    size = int(rows.starts[-1])

    def for_each_cell(numbers: Any) -> Any:
        return numbers if cells == size else np.concatenate([2 * numbers, 2 * numbers + 1])

    return Origins(
        files=lambda: for_each_cell(rows.table_numbers()),
        runs=lambda: for_each_cell(rows.table_numbers().astype(np.int64) * len(sequences) + sequences.codes),
        place=lambda cell: rows.place(cell % size),
        sources=[table.source for table in rows.tables for _ in range(1 if cells == size else 2)],
        sequences=lambda: pl.concat([sequences.text()] * (1 if cells == size else 2)),
    )


def _attributes(
    rows: StackedTables,
    stored: dict[str, pl.Series],
    parts: dict[str, Categorical],
    types: Categorical,
    id_column: str | None,
) -> tuple[pl.DataFrame, dict[str, Alias]]:
    """The attributes to store, and aliases for the columns that have a role."""
    attributes, aliases = dict(stored), {}
    if len(time := rows.columns[0].time) == 1:
        aliases[time[0]] = Alias("dates")
    if id_column is not None:
        aliases[id_column] = Alias("sequences")
    for name, part in parts.items():
        by_code = part.names if part is types else part_by_code(types, part)
        if by_code is not None:
            aliases[name] = Alias("types", by_code)
        else:
            attributes[name] = part.text().replace("", None)
    return pl.DataFrame(attributes), aliases


def period_of(ticks: pl.Series, clock: Clock) -> Interval:
    """The period from the first of `ticks` to the last. Raise `LimitError` if it is too long."""
    first, last = _least_and_greatest(ticks)
    if last - first > MAX_SPAN:
        raise LimitError(
            f"the dates run from {clock.plain_date(first)} to {clock.plain_date(last)}, which is more than"
            " 2^62 of their smallest step (146 years of nanoseconds)."
            " Correct the odd one, or use fewer digits."
        )
    return Interval(Fraction(first), Fraction(last))


def _least_and_greatest(ticks: pl.Series) -> tuple[int, int]:
    """Both are 0 if there is no date."""
    if len(ticks) < _MANY_DATES or ticks.dtype != pl.Int64 or ticks.has_nulls() or ticks.n_chunks() > 1:
        least, greatest = ticks.to_frame().select(least=pl.first().min(), greatest=pl.first().max()).row(0)
        return least or 0, greatest or 0
    dates = read_only(ticks.to_numpy())
    ends = on_threads(lambda piece: _extremes(dates[piece]), even_slices(len(dates), THREADS))
    return min(least for least, _ in ends), max(greatest for _, greatest in ends)


@lean_kernel
def _extremes(dates: Int64s) -> tuple[int, int]:
    """The least and the greatest, in one pass."""
    least = greatest = dates[0]
    for row in range(len(dates)):
        least, greatest = min(least, dates[row]), max(greatest, dates[row])
    return least, greatest
