"""What a date as written may leave open: its year, and which instant a local time is."""

import numpy as np
import polars as pl

from chronoc.jit import Int32s

_NEW_YEAR = -6
"""A step back of this many months is a step forward into the next year."""
_STRAGGLER = 11
"""December after January is a late line from the year before."""


def years_on(months: pl.Series, files: Int32s, month_before: int | None) -> pl.Series:
    """How many New Years have passed at each row, given its month and its file.

    `month_before` is the last month of the batch before, in a stream.

    >>> years_on(pl.Series([12, 1, 12, 1, 2]), np.array([0, 0, 0, 0, 1]), None).to_list()
    [0, 1, 0, 1, 1]
    """
    month = pl.col("month").cast(pl.Int32).forward_fill().backward_fill()
    step = month.diff().fill_null(month - month_before if month_before else 0)
    turns = ((step <= _NEW_YEAR).cast(pl.Int32) - (step >= _STRAGGLER).cast(pl.Int32)).cum_sum()
    frame = pl.DataFrame({"month": months, "file": files}).select(
        turns=turns.over("file"), opening=month.first().over("file")
    )
    if month_before:
        return frame["turns"]
    first_month = _after_the_longest_gap(frame["opening"].drop_nulls().unique().sort())
    years = frame["turns"] + (frame["opening"] < first_month).cast(pl.Int32)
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
