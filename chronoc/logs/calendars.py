"""What a date as written may leave open: its year, and which instant a local time is."""

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.datetimes import LEAP_YEAR
from chronoc.progress import notes

_NEW_YEAR = -6
"""A step back of this many months is a step forward into the next year."""
_STRAGGLER = 11
"""December after January is a late line from the year before."""


def month_runs(dates: pl.Series, unset: pl.Series, files: Int32s) -> pl.DataFrame:
    """Dates with no year as runs of one `file` and `month`: all that is needed to find their years.

    A run has its number of `rows`, and says whether it is on a `leap_day` or from a clock that is `unset`.
    """
    month = dates.dt.month().cast(pl.Int32)
    leap_day = (month == 2) & (dates.dt.day() == 29)
    rows = pl.DataFrame({"file": files, "month": month, "leap_day": leap_day, "unset": unset})
    return rows.to_struct().rle().struct.unnest().unnest("value").rename({"len": "rows"})


def years_of(
    runs: pl.DataFrame, first_year: int | None, dated_year: int | None, before: tuple[int, int] | None = None
) -> tuple[pl.Series, tuple[int, int] | None]:
    """The year of each of the `month_runs`, and the year and month that the next batch goes on from.

    `before` is that pair from the batch before. Without it or a `first_year`, the log begins in the
    `dated_year` of its other dates, or else in one that has a 29 February just where the log has one.
    """
    year, month = before or (first_year, None)
    # A router that restarts on 1 March or 1 January begins no new year, unless December came before.
    trusted = pl.when(~pl.col("unset")).then("month")
    after_december = trusted.forward_fill().over("file").fill_null(month or 0) == 12
    months = runs.select(trusted.fill_null(pl.when(after_december, month=1).then(1))).to_series()
    if all_unset := months.null_count() == len(months):
        months = months.fill_null(month or 1)
    years = years_on(months, runs["file"].to_numpy(), month)
    if year is None:
        leap = years.filter(runs["leap_day"])
        year = dated_year or (LEAP_YEAR - leap[0] if len(leap) else LEAP_YEAR + 1)
        notes.info(f"dates have no year, so the first is put in {year}. --year sets it.")
    years += year
    return years, before if all_unset else (years[-1], months.drop_nulls()[-1])


def years_on(months: pl.Series, files: Int32s, month_before: int | None) -> pl.Series:
    """How many New Years have passed at each row, given its month and its file.

    `month_before` is the last month of the batch before, in a stream.

    >>> years_on(pl.Series([12, 1, 12, 1, 2]), np.array([0, 0, 0, 0, 1]), None).to_list()
    [0, 1, 0, 1, 1]
    """
    month = pl.col("month").cast(pl.Int32).forward_fill()
    month = month.fill_null(month_before) if month_before else month.backward_fill()
    step = month.diff().fill_null(month - month_before if month_before else 0).fill_null(0)
    turns = ((step <= _NEW_YEAR).cast(pl.Int32) - (step >= _STRAGGLER).cast(pl.Int32)).cum_sum()
    frame = pl.DataFrame({"month": months, "file": files}).select(
        turns=turns.over("file"), opening=month.first().over("file")
    )
    if month_before:
        return frame["turns"]
    first_month = _after_the_longest_gap(frame["opening"].drop_nulls().unique().sort())
    years = frame["turns"] + (frame["opening"] < first_month).fill_null(False).cast(pl.Int32)
    return years - years.min()


def _after_the_longest_gap(months: pl.Series) -> int:
    """The month in which files that open in `months` begin: December, if others open in January."""
    gaps = np.diff(months.to_numpy(), prepend=months[-1] - 12)
    return int(months[int(gaps.argmax())])


def in_years(dates: pl.Series, years: pl.Series) -> pl.Series:
    """Each date in its year. It is null if that year has no such day."""
    offsets = (years - dates.dt.year()).cast(pl.String) + "y"
    moved = dates.dt.offset_by(offsets)
    return moved.set((moved.dt.day() != dates.dt.day()).fill_null(False), None)


def as_instants(local: pl.Series, zone: str, runs: Int32s) -> tuple[pl.Series, pl.Series]:
    """Local times as instants, null where the clocks skipped them; and the rows that had to be guessed.

    When clocks go back, an hour comes twice. Rows of one run (a sequence in a file) that
    step back once within it show where the second begins. Otherwise the first is taken.
    """
    instants = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    unsure = (instants.is_null() & local.is_not_null()).arg_true()
    if unsure.is_empty():
        return instants, unsure
    rows = pl.DataFrame({"local": local.gather(unsure), "run": runs[unsure.to_numpy()]})
    night = ["run", pl.col("local").dt.date()]
    step_back = (pl.col("local") < pl.col("local").shift()).fill_null(False)
    rows = rows.with_columns(sure=step_back.sum().over(night) == 1, later=step_back.cum_sum().over(night) > 0)
    which = pl.when(pl.col("sure") & pl.col("later")).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    settled = rows.select(pl.col("local").dt.replace_time_zone(zone, ambiguous=which, non_existent="null"))
    guessed = unsure.filter(~rows["sure"] & settled["local"].is_not_null())
    return instants.scatter(unsure, settled["local"]), guessed
