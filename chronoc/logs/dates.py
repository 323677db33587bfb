"""A column of dates, however it is stored or spelled, as ticks of a clock."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import polars as pl

from chronoc.errors import LimitError, LogError, OptionError
from chronoc.jit import Int32s
from chronoc.logs.clock import Clock
from chronoc.logs.datetimes import (
    TIME_OF_DAY,
    DateTimes,
    as_instants,
    format_for,
    nanoseconds,
    parse_datetimes,
)
from chronoc.logs.numbers import NUMBER, exact_numbers
from chronoc.logs.settings import Settings
from chronoc.logs.time_zones import meaning_of
from chronoc.logs.years import LastMonths, in_years, month_runs, years_of
from chronoc.model.delays import decimal_places
from chronoc.progress import notes
from chronoc.text import quoted

_COMPACT = r"^(199|20[0-4])[0-9](0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-2][0-9]([0-5][0-9]){2})?$"
_UNSET_CLOCK = r"^\*(?:Jan|Mar) +0?1 "
"""A date from a Cisco device whose clock has not been set since it started."""
_PLACES = {"ms": 3, "us": 6, "ns": 9}
_YEAR_10000 = 253_402_300_800
_MAX_MICROS_WITH_NANOS = 2**63 // 1000 - 1


class DateTicks(NamedTuple):
    """`ticks` are null where a date is missing or unreadable."""

    ticks: pl.Series
    clock: Clock


class Origins(NamedTuple):
    """Where each date comes from. Few logs need this, so it is computed on demand.

    `files` gives each date the index of its path in `sources`. `runs` gives it a number that is the same
    within one sequence of one file. `place` describes its row for a message. `sequences` gives it the name
    of its sequence.
    """

    files: Callable[[], Int32s]
    runs: Callable[[], Int32s]
    place: Callable[[int], str]
    sources: Sequence[str] = ()
    sequences: Callable[[], pl.Series] | None = None


@dataclass
class DateReader:
    """Reads the dates of one log. Later batches are read by what the first one settled.

    `order` is the order of day and month. `last_month` is where the dates that were written without a
    year have got to.
    """

    settings: Settings
    order: str | None = None
    clock: Clock | None = None
    last_month: LastMonths | None = None
    _refused_zones: dict[str, str] = field(default_factory=dict, init=False)

    def read(self, column: pl.Series, origins: Origins) -> DateTicks:
        if column.null_count() == len(column) and not column.dtype.is_temporal():
            # With no date to go by, the clock accepts bare numbers and durations alike.
            nothing = pl.repeat(None, len(column), dtype=pl.Int64, eager=True)
            return DateTicks(nothing, self.clock or Clock(unit=self.settings.unit or Fraction(1)))
        dates = self._read(column, origins)
        if dates.ticks.null_count() < len(column):
            self.clock = dates.clock
        return dates

    @property
    def time_format(self) -> str | None:
        return self.settings.given.get("time_format") or self.order

    @property
    def zone(self) -> str | None:
        """The zone in which dates are shown, if `--timezone` was given."""
        return self.settings.zones.shown

    def advice(self, cell: object) -> str:
        """What may be wrong with a date that could not be read."""
        if self.clock is not None and not self.clock.timed:
            too_large = ", which must be less than 2^63" * bool(re.match(NUMBER, str(cell)))
            return f"The other dates are numbers{too_large}."
        for word in re.findall(r"[A-Za-z][\w/+:-]*", str(cell)):
            if word in self._refused_zones:
                return self._refused_zones[word]
        if "%" in (self.time_format or ""):
            return f"It does not fit --time-format '{self.time_format}', or does not exist."
        if re.match(TIME_OF_DAY, str(cell)):
            return "It has no day. Say --time DAY --time TIME, or --time-format '%H:%M:%S' within one day."
        if self.last_month and re.search(r"(?i)feb +29|29 +feb", str(cell)):
            return f"It was put in {self.last_month.year}, which has no such day: --year sets the year."
        zone = "its zone" if self.settings.zones.by_glob else self.zone
        skipped = f", or clocks in {zone} skipped it" if zone else ""
        return f"It does not exist{skipped}, or it needs a --time-format such as '%d/%m/%Y %H:%M:%S'."

    def _read(self, column: pl.Series, origins: Origins) -> DateTicks:
        if column.dtype.is_temporal():
            return self._read_temporal(column, origins)
        if not column.dtype.is_numeric():
            column = column.cast(pl.String)
        are_epochs = self.time_format in ("epoch", "%s")
        has_codes = "%" in (self.time_format or "")
        if not are_epochs and (has_codes or not self._is_numeric(column) or self._is_compact(column)):
            return self._read_text(column.cast(pl.String), origins)
        ticks, places = exact_numbers(column)
        return (
            self._read_epochs(ticks, places)
            if are_epochs
            else DateTicks(ticks, Clock(places, unit=self.settings.unit))
        )

    def _is_numeric(self, column: pl.Series) -> bool:
        if self.clock is not None:
            return not self.clock.timed
        if column.dtype.is_numeric():
            return True
        sample = column.drop_nulls().head(25).str.strip_chars()
        numbers = sample.filter(sample.str.contains(NUMBER))
        # Points and spaces part thousands, but also the fields of `01.03.2024` and `240301 100000`.
        parted = (text for text in numbers if text.count(".") > 1 or re.fullmatch(r"\d{6,8} \d{6}", text))
        dates = sum(format_for(text, "day-first") is not None for text in parted)
        return 2 * (len(numbers) - dates) >= (sample != "").sum()

    def _is_compact(self, column: pl.Series) -> bool:
        """Whether all numbers look like 20240301 or 20240301083000, which plain numbers hardly ever do."""
        if self.settings.unit or self.clock is not None:
            return False
        parts = column.head(100), column
        return all(cells.cast(pl.String).str.contains(_COMPACT).all() for cells in parts)

    def _read_temporal(self, column: pl.Series, origins: Origins) -> DateTicks:
        """Read a column that has a date, date-time or duration type."""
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
            column = self._in_file_zones(column, origins)
        return DateTicks(column.to_physical(), Clock(_PLACES[dtype.time_unit], True, self.zone or zone))

    def _read_epochs(self, ticks: pl.Series, places: int) -> DateTicks:
        seconds = (self.settings.unit or 1) * Fraction(1, 10**places)
        fine = next((fine for fine in _PLACES.values() if decimal_places(seconds) <= fine), 9)
        factor = seconds * 10**fine
        scaled = pl.select(pl.lit(ticks).cast(pl.Int128) * factor.numerator // factor.denominator).to_series()
        if (scaled.cast(pl.Float64).abs() > _YEAR_10000 * 10.0**fine).any():
            last = Clock(places).delays(ticks).max()
            raise OptionError(f"the epoch {last!s} is past the year 9999. Say its unit: --unit ms, us or ns.")
        return DateTicks(scaled.cast(pl.Int64, strict=False), Clock(fine, True, self.zone or "UTC"))

    def _read_text(self, text: pl.Series, origins: Origins) -> DateTicks:
        """Read date-times written as text."""
        time_format = self.time_format
        if self.zone and time_format:  # A format that spells out UTC, as in `%SZ`, is not of local times.
            time_format = re.sub(r"(?<!%)(?:Z|UTC|GMT)(?=(?: %Y)?$)", "%Z", time_format)
        try:
            parsed = parse_datetimes(text, time_format)
        except LogError as error:
            raise LogError(f"{origins.place(0)}: {error}") from None
        self.order = self.order or parsed.order
        micros = parsed.micros
        if parsed.yearless is not None:
            micros = self._with_years(text, micros, parsed.yearless, origins)
        zone = self.zone or (None if parsed.instants is None and parsed.zone_names is None else "UTC")
        if zone is not None:
            micros = self._as_instants(micros, parsed, origins)
        if not parsed.may_be_finer or (nanos := nanoseconds(text, self.time_format)) is None:
            return DateTicks(micros, Clock(6, True, zone))
        far = (micros.abs() > _MAX_MICROS_WITH_NANOS).arg_true()
        if len(far) and self.settings.skip_bad_rows:
            micros = micros.scatter(far, None)
        elif len(far):
            raise LimitError(
                f"{origins.place(far[0])}: {quoted(text[far[0]])} is outside the years 1678 to 2261,"
                " which a log with nanoseconds is limited to. Correct it, or drop the last digits."
            )
        return DateTicks(micros * 1000 + nanos, Clock(9, True, zone))

    def _with_years(
        self, text: pl.Series, micros: pl.Series, yearless: pl.Series, origins: Origins
    ) -> pl.Series:
        rows = yearless.arg_true()
        if rows.is_empty():
            return micros
        dates = micros.gather(rows).cast(pl.Datetime("us"))
        unset, files = text.gather(rows).str.contains(_UNSET_CLOCK), origins.files()[rows.to_numpy()]
        sequences = origins.sequences().gather(rows) if origins.sequences else pl.Series(files).cast(str)
        runs, run_of_date = month_runs(dates, unset, files, sequences, origins.sources)
        dated_year: Any = micros.filter(~yearless).cast(pl.Datetime("us")).dt.year().min()
        years = self._years(runs, dated_year, origins).gather(run_of_date)
        return micros.scatter(rows, in_years(dates, years).to_physical())

    def _years(self, runs: pl.DataFrame, dated_year: int | None, origins: Origins) -> pl.Series:
        years, self.last_month = years_of(runs, self.settings.year, dated_year, self.last_month)
        return years

    def _as_instants(self, micros: pl.Series, parsed: DateTimes, origins: Origins) -> pl.Series:
        """Each date by its offset, or else by the name of its zone, or else in the zone of its file."""
        written = micros.cast(pl.Datetime("us"))
        local = written if parsed.instants is None else written.set(parsed.instants, None)
        if local.null_count() == len(local):
            return micros
        if parsed.zone_names is None:
            instants = self._in_file_zones(local, origins).to_physical()
        else:
            instants = self._in_named_zones(local, parsed.zone_names, origins)
        return instants if parsed.instants is None else micros.zip_with(parsed.instants, instants)

    def _in_named_zones(self, local: pl.Series, names: pl.Series, origins: Origins) -> pl.Series:
        zones = self._file_zones(len(local), origins)
        rows = pl.DataFrame({"name": names, "year": local.dt.year(), "zone": zones}).with_row_index()
        named = rows.drop_nulls(["name", "year"]).partition_by("name", "year", "zone", as_dict=True)
        offsets = pl.repeat(None, len(local), dtype=pl.Int64, eager=True)
        zones = zones.set(names.is_not_null(), None)
        for (name, year, zone), group in named.items():
            try:
                meaning = meaning_of(name, year, zone)
            except LogError as error:
                self._refused_zones[name] = str(error)
            else:
                (zones if isinstance(meaning, str) else offsets).scatter(group["index"], meaning)
        self._require_zones(local.set(names.is_not_null(), None), zones, origins)
        by_offset = local.to_physical() - offsets * 10**6
        return by_offset.fill_null(self._in_zones(local, zones, origins).to_physical())

    def _file_zones(self, size: int, origins: Origins) -> pl.Series:
        zones = self.settings.zones
        if not (zones.by_glob and origins.sources):
            return pl.repeat(zones.default, size, dtype=pl.String, eager=True)
        return pl.Series(map(zones.of_file, origins.sources), dtype=pl.String).gather(origins.files())

    def _in_file_zones(self, local: pl.Series, origins: Origins) -> pl.Series:
        if self.zone and not self.settings.zones.by_glob:
            return self._instants(local, self.zone, origins)
        zones = self._file_zones(len(local), origins)
        self._require_zones(local, zones, origins)
        return self._in_zones(local, zones, origins)

    def _require_zones(self, local: pl.Series, zones: pl.Series, origins: Origins) -> None:
        if (lacking := (local.is_not_null() & zones.is_null()).arg_true()).is_empty():
            return
        start = f"{origins.place(lacking[0])}: {local[lacking[0]]} has no offset from UTC"
        if self.settings.zones.by_glob:
            raise LogError(
                f"{start}, and its file fits no GLOB of --timezone."
                " Add a plain --timezone ZONE for such files."
            )
        raise LogError(
            f"{start}, though other dates do. Say which zone it is in,"
            " with --timezone Europe/Paris for example."
        )

    def _in_zones(self, local: pl.Series, zones: pl.Series, origins: Origins) -> pl.Series:
        """Each local time as an instant, or null if it has no zone."""
        ticks = pl.repeat(None, len(local), dtype=pl.Int64, eager=True)
        for zone in zones.drop_nulls().unique().sort():
            own = local.set(zones.ne_missing(zone), None)
            ticks = ticks.fill_null(self._instants(own, zone, origins).to_physical())
        return ticks

    def _instants(self, local: pl.Series, zone: str, origins: Origins) -> pl.Series:
        return instants_in(local, zone, origins)


def instants_in(local: pl.Series, zone: str, origins: Origins) -> pl.Series:
    """Local times of `zone` as instants. Warn if a time occurred twice and the order does not say which."""
    instants, guessed = as_instants(local, zone, origins.runs())
    if len(guessed):
        notes.warning(
            f"{origins.place(guessed[0])}: {local[guessed[0]]} is ambiguous: it came twice in"
            f" {zone}, and the order of the rows does not say which. The first is taken"
            f" ({len(guessed):,} in all). Dates with offsets would settle it."
        )
    return instants
