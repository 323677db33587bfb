"""The years of dates that are written without one, as in syslog."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.datetimes import LEAP_YEAR
from chronoc.progress import notes

_NEW_YEAR = -6
"""A step back of this many months is a step forward into the next year."""
_NEARLY_A_YEAR = 11
"""A step forward of this many months, from January to December, is a late line from the year before."""
_MAX_SEQUENCES = 10_000
"""How many sequences have their last month kept from one batch of a stream to the next."""
_YEAR_FOLDER = re.compile(
    r"(?i)/(?:(?:year|yr)=|(?:date|day|dt|ds)=(?=[0-9]{4}-?[01][0-9])|(?=[0-9]{4}/[01][0-9]/))((?:19|20)[0-9]{2})"
)
"""A folder such as `year=2023`, `date=2023-03-01` or `2023/03`."""


class LastMonths(NamedTuple):
    """Where the count of years stands after a batch. Checkpoints store it as a list.

    `year` and `month` are those on which the log's sequences agree. `sequences` has the last month of each,
    counted from January of the year 0, with the latest sequence last.
    """

    year: int
    month: int
    sequences: Mapping[str, int] = {}


@dataclass
class _Calendar:
    """Counts the months of one file, for each of its sequences.

    The `agreed` month moves by single steps, or where two sequences show the same leap. So one device with a
    wrong clock cannot move it. It places the sequences that are new, or were silent for most of a year.
    """

    agreed: int
    sequences: dict[str, int] = field(default_factory=dict)

    def place(self, sequence: str, month: int, is_unset: bool) -> int:
        """The next date of `sequence`, which is in this month of some year, in months since the year 0."""
        latest, previous = next(reversed(self.sequences.items()), (sequence, self.agreed))
        last = self.sequences.get(sequence)
        # A router that restarts on 1 March or 1 January begins no new year, unless December came before.
        if is_unset and not (month == 1 and self.agreed % 12 == 11):
            return self.agreed if last is None or sequence != latest else last
        nearest = self.agreed + (month - 1 - self.agreed + 6) % 12 - 6
        if last is None:
            own = nearest if abs(nearest - self.agreed) <= 1 else _following(previous, month)
        else:
            own = _following(last, month)
            if sequence != latest and abs(own - self.agreed) >= _NEARLY_A_YEAR and own != previous:
                own = nearest
        if abs(own - self.agreed) <= 1 or (sequence != latest and abs(own - previous) <= 1):
            self.agreed = own
        self.sequences.pop(sequence, None)
        self.sequences[sequence] = own
        return own

    def move(self, years: int) -> None:
        self.agreed += 12 * years
        self.sequences = {name: last + 12 * years for name, last in self.sequences.items()}


def _following(last: int, month: int) -> int:
    step = month - 1 - last % 12
    return last + step + 12 * ((step <= _NEW_YEAR) - (step >= _NEARLY_A_YEAR))


def month_runs(
    dates: pl.Series, unset: pl.Series, files: Int32s, sequences: pl.Series, sources: Sequence[str]
) -> tuple[pl.DataFrame, pl.Series]:
    """Dates with no year as runs of one `file`, `month` and `sequence`, and the run of each date.

    A run also says whether it is on a `leap_day` or from a clock that is `unset`. It has its number of
    `dates`, and the `folder_year` that the path of its file names, if any. `sources` are those paths.
    """
    month = dates.dt.month().cast(pl.Int32)
    leap_day = (month == 2) & (dates.dt.day() == 29)
    rows = pl.DataFrame({"file": files, "month": month, "leap_day": leap_day, "unset": unset})
    rows = rows.with_columns(stretch=rows.to_struct().rle_id(), sequence=sequences.fill_null(""))
    rows = rows.with_row_index().with_columns(first=pl.col("index").first().over("stretch", "sequence"))
    opens = rows["index"] == rows["first"]
    runs, run_of_date = rows.filter(opens), (opens.cum_sum() - 1).gather(rows["first"])
    named = pl.Series(map(_folder_year, sources), dtype=pl.Int32)
    runs = runs.drop("index", "first", "stretch").with_columns(
        dates=np.bincount(run_of_date.to_numpy()),
        folder_year=named.gather(runs["file"]) if sources else pl.lit(None, pl.Int32),
    )
    return runs, run_of_date


def _folder_year(source: str) -> int | None:
    years = _YEAR_FOLDER.findall(f"/{PurePath(source).parent.as_posix()}/")
    return int(years[-1]) if years else None


def years_of(
    runs: pl.DataFrame, first_year: int | None, dated_year: int | None, before: LastMonths | None = None
) -> tuple[pl.Series, LastMonths | None]:
    """The year of each of the `month_runs`, and the value of `before` for the next batch of a stream.

    Without `before`, the log begins in `first_year`, or else in the year of its folder, or else in the
    `dated_year` of its other dates, or else in a year chosen so that any 29 February is valid.
    """
    openings = dict(runs.filter(~pl.col("unset")).unique("file", keep="first")["file", "month"].iter_rows())
    first_month = _after_the_longest_gap(sorted(set(openings.values()) or {1}))

    def calendar_of(file: int) -> _Calendar:
        if before is not None:
            return _Calendar(12 * before.year + before.month - 1, dict(before.sequences))
        return _Calendar(first_month - 1 + (openings.get(file, first_month) - first_month) % 12)

    calendars = {file: calendar_of(file) for file in runs["file"].unique(maintain_order=True)}
    each = runs["file", "sequence", "month", "unset"].iter_rows()
    years = pl.Series([calendars[file].place(*run) // 12 for file, *run in each], dtype=pl.Int32)
    shift = 0
    if before is None:
        moves, first_folder = _moves_to_folder_years(runs.with_columns(year=years))
        for file, move in moves.items():
            calendars[file].move(move)
        if moves:
            years += runs["file"].replace_strict(moves, default=0, return_dtype=pl.Int32)
        earliest = int(years.to_numpy().min())
        if first_year is None and moves:
            first_year = first_folder + earliest
            notes.info(
                f"dates have no year, so they take that of their folder. The first is in {first_year}."
            )
        elif first_year is None:
            leap = years.filter(runs["leap_day"]) - earliest
            first_year = dated_year or (LEAP_YEAR - leap[0] if len(leap) else LEAP_YEAR + 1)
            notes.info(f"dates have no year, so the first is put in {first_year}. --year sets it.")
        shift = first_year - earliest
        if not openings:
            return years + shift, None
    return years + shift, _last_months(list(calendars.values()), shift)


def _moves_to_folder_years(runs: pl.DataFrame) -> tuple[dict[int, int], int]:
    """How many years to move each file whose folder names a year, and the earliest such year, counted as 0.

    Most of a file's dates are put in its folder's year, since a few may be from either side of New Year.
    """
    sizes = runs.drop_nulls("folder_year").group_by("file", "folder_year", "year").agg(pl.sum("dates"))
    usual = sizes.sort("dates", -pl.col("year")).unique("file", keep="last")
    first = min(usual["folder_year"], default=0)
    return {file: named - first - year for file, named, year, _ in usual.iter_rows()}, first


def _last_months(calendars: list[_Calendar], shift: int) -> LastMonths:
    months = [pair for calendar in calendars for pair in calendar.sequences.items()][-_MAX_SEQUENCES:]
    year, month = divmod(calendars[-1].agreed, 12)
    return LastMonths(year + shift, month + 1, {name: last + 12 * shift for name, last in months})


def _after_the_longest_gap(months: list[int]) -> int:
    """The month in which files that open in `months` begin: December, if others open in January."""
    return months[int(np.diff(months, prepend=months[-1] - 12).argmax())]


def in_years(dates: pl.Series, years: pl.Series) -> pl.Series:
    """Each date in its year. It is null if that year has no such day."""
    offsets = (years - dates.dt.year()).cast(pl.String) + "y"
    moved = dates.dt.offset_by(offsets)
    return moved.set((moved.dt.day() != dates.dt.day()).fill_null(False), None)
