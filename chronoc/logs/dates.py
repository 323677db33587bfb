"""A column of dates, however it is stored or spelled, as ticks of a clock."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import polars as pl

from chronoc.errors import LimitError, LogError, OptionError
from chronoc.jit import Int32s
from chronoc.logs.calendars import as_instants, in_years, years_on
from chronoc.logs.clock import Clock
from chronoc.logs.datetimes import LEAP_YEAR, DateTimes, nanoseconds, parse_datetimes
from chronoc.logs.numbers import NUMBER, exact_numbers
from chronoc.logs.settings import Settings
from chronoc.logs.spellings import TIME_OF_DAY, format_for
from chronoc.logs.table import quoted
from chronoc.model.delays import decimal_places
from chronoc.progress import notes

_COMPACT = r"^(199|20[0-4])[0-9](0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-2][0-9]([0-5][0-9]){2})?$"
_PLACES = {"ms": 3, "us": 6, "ns": 9}
_YEAR_10000 = 253_402_300_800
_MAX_MICROS_WITH_NANOS = 2**63 // 1000 - 1


class Dates(NamedTuple):
    """`ticks` are null where a date is missing or unreadable."""

    ticks: pl.Series
    clock: Clock


class Origins(NamedTuple):
    """Where each date comes from. Few logs need these, so they are computed on demand."""

    files: Callable[[], Int32s]
    runs: Callable[[], Int32s]
    place: Callable[[int], str]


@dataclass
class DateReader:
    """Reads the dates of one log, keeping what the first batch settles for those that follow."""

    settings: Settings
    order: str | None = None
    clock: Clock | None = None
    last_month: tuple[int, int] | None = None

    def read(self, column: pl.Series, origins: Origins, decimal_comma: bool = False) -> Dates:
        if column.null_count() == len(column) and not column.dtype.is_temporal():
            # With no date to go by, the clock accepts bare numbers and durations alike.
            nothing = pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
            return Dates(nothing, self.clock or Clock(unit=self.settings.unit or Fraction(1)))
        dates = self._read(column, origins, decimal_comma)
        if dates.ticks.null_count() < len(column):
            self.clock = dates.clock
        return dates

    @property
    def time_format(self) -> str | None:
        return self.settings.given.get("time_format") or self.order

    @property
    def zone(self) -> str | None:
        return self.settings.given.get("timezone")

    def advice(self, cell: object) -> str:
        """What may be wrong with a date that could not be read."""
        if self.clock is not None and not self.clock.timed:
            too_large = ", which must be less than 2^63" * bool(re.match(NUMBER, str(cell)))
            return f"The other dates are numbers{too_large}."
        if "%" in (self.time_format or ""):
            return f"It does not fit --time-format '{self.time_format}', or does not exist."
        if re.match(TIME_OF_DAY, str(cell)):
            return "It has no day. Say --time DAY --time TIME, or --time-format '%H:%M:%S' within one day."
        if self.last_month and re.search(r"(?i)feb +29|29 +feb", str(cell)):
            return f"It was put in {self.last_month[0]}, which has no such day: --year sets the year."
        skipped = f"clocks in {self.zone} skipped it" if self.zone else "its zone needs --timezone"
        return f"It does not exist, or {skipped}, or it needs a --time-format such as '%d/%m/%Y %H:%M:%S'."

    def _read(self, column: pl.Series, origins: Origins, decimal_comma: bool) -> Dates:
        if column.dtype.is_temporal():
            return self._stored(column, origins)
        if not column.dtype.is_numeric():
            column = column.cast(pl.String)
        are_epochs = self.time_format in ("epoch", "%s")
        has_codes = "%" in (self.time_format or "")
        if not are_epochs and (has_codes or not self._is_numeric(column) or self._is_compact(column)):
            return self._spelled(column.cast(pl.String), origins)
        try:
            ticks, places = exact_numbers(column, decimal_comma)
        except LogError as error:
            raise LogError(f"{origins.place(0)}: in the dates from here on, {error}") from None
        return (
            self._epochs(ticks, places)
            if are_epochs
            else Dates(ticks, Clock(places, unit=self.settings.unit))
        )

    def _is_numeric(self, column: pl.Series) -> bool:
        if self.clock is not None:
            return not self.clock.timed
        if column.dtype.is_numeric():
            return True
        sample = column.drop_nulls().head(25).str.strip_chars()
        numbers = sample.filter(sample.str.contains(NUMBER))
        dotted_days = sum(text.count(".") > 1 and bool(format_for(text, "day-first")) for text in numbers)
        return 2 * (len(numbers) - dotted_days) >= (sample != "").sum()

    def _is_compact(self, column: pl.Series) -> bool:
        """Whether numbers are all spelled like 20240301 or 20240301083000, as ticks hardly ever are."""
        if self.settings.unit or self.clock is not None:
            return False
        parts = column.head(100), column
        return all(cells.cast(pl.String).str.contains(_COMPACT).all() for cells in parts)

    def _stored(self, column: pl.Series, origins: Origins) -> Dates:
        if column.dtype == pl.Date:
            column = column.cast(pl.Datetime("ms"))
        elif column.dtype == pl.Time:
            raise LogError(
                f'{origins.place(0)}: the time "{column[0]}" has no day. Say --time DAY --time TIME.'
            )
        dtype = column.dtype
        assert isinstance(dtype, pl.Datetime | pl.Duration)
        zone = getattr(dtype, "time_zone", None)
        if self.zone and not zone and dtype == pl.Datetime:
            column = self._instants(column, origins)
        return Dates(column.to_physical(), Clock(_PLACES[dtype.time_unit], True, self.zone or zone))

    def _epochs(self, ticks: pl.Series, places: int) -> Dates:
        seconds = (self.settings.unit or 1) * Fraction(1, 10**places)
        fine = next((fine for fine in _PLACES.values() if decimal_places(seconds) <= fine), 9)
        factor = seconds * 10**fine
        scaled = pl.select(pl.lit(ticks).cast(pl.Int128) * factor.numerator // factor.denominator).to_series()
        if (scaled.cast(pl.Float64).abs() > _YEAR_10000 * 10.0**fine).any():
            last = Clock(places).delays(ticks).max()
            raise OptionError(f"the epoch {last!s} is past the year 9999. Say its unit: --unit ms, us or ns.")
        return Dates(scaled.cast(pl.Int64, strict=False), Clock(fine, True, self.zone or "UTC"))

    def _spelled(self, text: pl.Series, origins: Origins) -> Dates:
        try:
            parsed = parse_datetimes(text, self.time_format, local_zone=self.zone is not None)
        except LogError as error:
            raise LogError(f"{origins.place(0)}: {error}") from None
        self.order = self.order or parsed.order
        micros = parsed.micros
        if parsed.yearless is not None:
            micros = self._with_years(micros, parsed.yearless, origins)
        zone = self.zone or ("UTC" if parsed.instants is not None else None)
        if zone is not None:
            micros = self._in_zone(text, micros, parsed, origins)
        if (nanos := nanoseconds(text)) is None:
            return Dates(micros, Clock(6, True, zone))
        far = (micros.abs() > _MAX_MICROS_WITH_NANOS).arg_true()
        if len(far) and self.settings.skip_bad_rows:
            micros = micros.scatter(far, None)
        elif len(far):
            raise LimitError(
                f"{origins.place(far[0])}: {quoted(text[far[0]])} is outside the years 1678 to 2261,"
                " which a log with nanoseconds is limited to. Correct it, or drop the last digits."
            )
        return Dates(micros * 1000 + nanos, Clock(9, True, zone))

    def _with_years(self, micros: pl.Series, yearless: pl.Series, origins: Origins) -> pl.Series:
        rows = yearless.arg_true()
        if rows.is_empty():
            return micros
        dates = micros.gather(rows).cast(pl.Datetime("us"))
        year, month = self.last_month or (self.settings.year, None)
        years = years_on(dates.dt.month(), origins.files()[rows.to_numpy()], month)
        years += year or _first_year(micros.filter(~yearless), dates, years)
        self.last_month = years[-1], dates[-1].month
        return micros.scatter(rows, in_years(dates, years).to_physical())

    def _in_zone(self, text: pl.Series, micros: pl.Series, parsed: DateTimes, origins: Origins) -> pl.Series:
        local = micros if parsed.instants is None else micros.set(parsed.instants, None)
        if local.null_count() == len(local):
            return micros
        if self.zone is None:
            row = local.is_not_null().arg_max() or 0
            raise LogError(
                f"{origins.place(row)}: {quoted(text[row])} has no offset from UTC, though other dates do."
                " Say which zone it is in, with --timezone Europe/Paris for example."
            )
        instants = self._instants(local.cast(pl.Datetime("us")), origins).to_physical()
        return instants if parsed.instants is None else micros.zip_with(parsed.instants, instants)

    def _instants(self, local: pl.Series, origins: Origins) -> pl.Series:
        instants, guessed = as_instants(local, self.zone or "UTC", origins.runs())
        if len(guessed):
            notes.warning(
                f"{origins.place(guessed[0])}: {local[guessed[0]]} is ambiguous: it came twice in"
                f" {self.zone}, and the order of the rows does not say which. The first is taken"
                f" ({len(guessed):,} in all). Dates with offsets would settle it."
            )
        return instants


def _first_year(dated: pl.Series, yearless: pl.Series, years_on: pl.Series) -> int:
    """The year of the log's other dates, or else one that has a 29 February just where the log has one."""
    leap = years_on.filter((yearless.dt.month() == 2) & (yearless.dt.day() == 29))
    guess = LEAP_YEAR - leap[0] if len(leap) else LEAP_YEAR + 1
    year: int = dated.cast(pl.Datetime("us")).dt.year().min() or guess  # type: ignore[assignment]
    notes.info(f"dates have no year, so the first is put in {year}. --year sets it.")
    return year
