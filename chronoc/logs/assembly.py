"""The second stage of reading: raw tables and options to an `EventLog`."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from chronoc.errors import LimitError, LogError
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.compression import plain_name
from chronoc.logs.dates import DateReader, Origins
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.flaws import bad_ends, bad_rows, end_flaws, find_flaws
from chronoc.logs.gathering import Gathered, begins_with_numbers
from chronoc.logs.labelling import joined, part_by_code
from chronoc.logs.labels import Labels
from chronoc.logs.numbers import Spelling, continued, contradiction, doubt_about, in_doubt, plainly_spelled
from chronoc.logs.plan import FilePlan, ReadingPlan
from chronoc.logs.remarks import note_columns, note_files, note_unmatched
from chronoc.logs.settings import Settings, as_names
from chronoc.logs.shaping import kept, shaped
from chronoc.logs.survey import file_periods
from chronoc.logs.table import Table, quoted
from chronoc.model import Interval, LogOptions, parse_delay


class FileNames(NamedTuple):
    """The name of each of some tables' files, that name without its ending, and how many the log has."""

    files: list[str]
    stems: list[str]
    in_all: int

    @classmethod
    def of(cls, sources: Sequence[str]) -> "FileNames":
        """Folders are kept only to tell names apart."""
        names = [PurePath(source).name for source in sources]
        if len(set(names)) < len(set(sources)):
            names = list(sources)
        unpacked = (plain_name(name) for name in names)
        stems = [name.removesuffix(PurePath(name).suffix) for name in unpacked]
        return cls(names, stems if len(set(stems)) == len(set(names)) else names, len(sources))


class Assembler:
    """Makes logs from tables by a reading plan, and adds to the plan what their rows settle.

    Call `log` once for a whole log or for a piece of one, or once for each batch of a stream.
    The rows of batches are numbered on, and notes are said once. If it `keeps_starts`, a row whose end is
    bad loses only its end.
    """

    def __init__(
        self, settings: Settings, dates: DateReader | None = None, keeps_starts: bool = False
    ) -> None:
        self.settings, self._keeps_starts = settings, keeps_starts and settings.skip_bad_rows
        self.rows_read = self.bad_rows = 0
        self.dates = dates or DateReader(settings)
        self.file_plans: list[FilePlan] = []
        """What the last call found out about each table, even if it then failed."""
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

    def log(
        self, tables: Sequence[Table], names: FileNames | None = None, plans: Sequence[FilePlan] = ()
    ) -> EventLog:
        """Tables that are only a part of the log come with the `names` and the `plans` of their files."""
        files, stems, in_all = names or FileNames.of([table.source for table in tables])
        plans = plans or [FilePlan()] * len(tables)
        tables = [plan.applied(table) for plan, table in zip(plans, tables, strict=True)]
        self.file_plans = [FilePlan(tuple(table.columns)) for table in tables]
        rows = Gathered.of(tables, self.settings, files, plans)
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
        flaws = find_flaws(rows, cells, ticks, types, sequences, self.dates)
        if ends is not None and self._keeps_starts:
            ends = ends.clone().scatter(bad_ends(rows, end_flaws(cells, ticks, self.dates)), None)
            ticks = pl.concat([starts, ends])
        elif ends is not None:
            flaws += end_flaws(cells, ticks, self.dates)
        bad = bad_rows(rows, flaws, self.settings.skip_bad_rows)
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
        return shaped(
            replace(log, observed=period_of(ticks, clock)), ends, self.settings, quiet=self.rows_read > size
        )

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

    def _attribute_spellings(self, seen: dict[str, Spelling], rows: Gathered) -> dict[str, Spelling]:
        known = dict(self._plan.spellings)
        for name, spelling in seen.items():
            if spelling and rows.starts[-1]:
                known[name] = continued(known.get(name, frozenset()), spelling, rows.place(0))
        self._plan = replace(self._plan, spellings=known)
        return known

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
        if self.dates.order:
            options["time_format"] = self.dates.order
        for key, value in cast(dict[str, Any], self.settings.given).items():
            if key not in ("since", "until", "skip_bad_rows"):
                texts = list(as_names(str(parse_delay(value)) if key == "debounce" else value))
                options[key] = texts[0] if len(texts) == 1 else texts
        if self.settings.skip_bad_rows:
            options["skip_bad_rows"] = True
        return cast(LogOptions, options)


def _origins(rows: Gathered, sequences: Labels, cells: int) -> Origins:
    """The origins of the dates, and then of the end dates if there are more `cells` than rows."""
    size = int(rows.starts[-1])

    def for_each_cell(numbers: Any) -> Any:
        return numbers if cells == size else np.concatenate([2 * numbers, 2 * numbers + 1])

    return Origins(
        files=lambda: for_each_cell(rows.table_numbers()),
        runs=lambda: for_each_cell(rows.table_numbers().astype(np.int64) * len(sequences) + sequences.codes),
        place=lambda cell: rows.place(cell % size),
        sources=[table.source for table in rows.tables for _ in range(1 if cells == size else 2)],
    )


def _attributes(
    rows: Gathered,
    stored: dict[str, pl.Series],
    parts: dict[str, Labels],
    types: Labels,
    id_column: str | None,
) -> tuple[pl.DataFrame, dict[str, Alias]]:
    """The attributes to store, and the columns with a role, which can be worked out when they are needed."""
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
    ends = ticks.to_frame().select(first=pl.first().min(), last=pl.first().max()).row(0)
    first, last = (end or 0 for end in ends)
    if last - first > MAX_SPAN:
        raise LimitError(
            f"the dates run from {clock.plain_date(first)} to {clock.plain_date(last)}, which is more than"
            " 2^62 of their smallest step (146 years of nanoseconds)."
            " Correct the odd one, or use fewer digits."
        )
    return Interval(Fraction(first), Fraction(last))
