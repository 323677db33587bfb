"""The clock that maps a log's dates and delays to whole ticks, and back."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal

import polars as pl

from chronoc.errors import OptionError, SpecError
from chronoc.jit import Int64s
from chronoc.logs.plain_values import plain_values, spell_durations, with_durations
from chronoc.model import Chronicle, Delay, parse_delay, spell_delay
from chronoc.model.delays import SECONDS_IN, DelayLike, plain_delay

MAX_SPAN = 2**62 - 2
"""The most ticks from a log's first date to its last, so that a date plus a delay fits 64 bits."""


def duration_column(seconds: Iterable[Fraction | None], unit: Literal["us", "ns"] = "ns") -> pl.Series:
    """Exact numbers of seconds as a column of durations. One that does not fit 64 bits is null."""
    ticks = [None if delay is None else round(delay / SECONDS_IN[unit]) for delay in seconds]
    fitting = [number if number is None or abs(number) < 2**63 else None for number in ticks]
    return pl.Series(fitting, dtype=pl.Int64).cast(pl.Duration(unit))


@dataclass(frozen=True)
class Clock:
    """A date is its ticks times 10**-`places`: seconds since 1970 if `timed`, else the log's own numbers.

    Date-times have 3, 6 or 9 places. If they have a `zone`, they are instants and are shown in that
    zone. `unit` is the number of seconds that 1 means in a numeric log, if that is known.
    """

    places: int = 0
    timed: bool = False
    zone: str | None = None
    unit: Fraction | None = None

    @property
    def tick(self) -> Fraction:
        return Fraction(1, 10**self.places)

    def ticks_per_unit(self, chronicle: Chronicle) -> Fraction:
        """The ticks in a delay of 1 in `chronicle`."""
        stated = next((delay for delay in chronicle.delays() if delay), Fraction(0))
        if misfit := self._misfit(Delay(stated, chronicle.timed)):
            source = chronicle.source
            place = f"{source.file}:{source.line}: " if source and source.line else ""
            raise SpecError(f'{place}in chronicle "{chronicle.name}", {misfit}')
        return self._ticks_in_one(chronicle.timed)

    def ticks(self, delay: DelayLike, option: str) -> Fraction:
        """The value of an option such as `--window` in ticks, which need not be whole."""
        try:
            parsed = parse_delay(delay)
        except OptionError as error:
            raise OptionError(f"{option}: {error}") from None
        if misfit := self._misfit(parsed):
            raise OptionError(f"{option}: {misfit}")
        return parsed.value * self._ticks_in_one(parsed.timed)

    def _ticks_in_one(self, timed: bool) -> Fraction:
        return 1 / (self.tick * self.unit) if timed and self.unit else 1 / self.tick

    def _misfit(self, delay: Delay) -> str | None:
        """The reason why a delay cannot be used with this clock, if there is one."""
        if delay.value and self.timed and not delay.timed:
            return f"{delay} has no unit, but the log's dates are date-times. Write {delay}s or {delay}min."
        if delay.value and delay.timed and not self.timed and self.unit is None:
            return (
                f"{delay} is a duration, but the log's dates are plain numbers."
                " Say what 1 means in the log, with --unit s for example, or write bare numbers."
            )
        return None

    def delay(self, ticks: int | Fraction) -> Fraction:
        """Ticks as a delay of a chronicle whose `timed` is this clock's."""
        return (ticks if isinstance(ticks, Fraction) else int(ticks)) * self.tick

    def delay_text(self, ticks: int | Fraction) -> str:
        return spell_delay(self.delay(ticks), self.timed)

    def plain_delay(self, ticks: int | Fraction) -> int | float | str:
        """A delay for JSON results."""
        return plain_delay(self.delay(ticks), self.timed)

    def dates(self, ticks: Int64s | pl.Series) -> pl.Series:
        """Dates for a frame: whole numbers, exact decimals or date-times."""
        column = pl.Series(ticks, dtype=pl.Int64)
        if not self.timed:
            return self.delays(column)
        return column.cast(pl.Datetime(self._time_unit, self.zone))

    def delays(self, ticks: Int64s | pl.Series) -> pl.Series:
        """Delays for a frame: whole numbers, exact decimals or durations."""
        column = pl.Series(ticks, dtype=pl.Int64)
        if self.timed:
            return column.cast(pl.Duration(self._time_unit))
        if not self.places:
            return column
        scale: int = 10**self.places
        return column.cast(pl.Decimal(38, self.places)) / scale

    def exact_delays(self, delays: Iterable[Fraction | None]) -> pl.Series:
        """A chronicle's delays, which may be finer than a tick, as a column of durations or numbers."""
        if self.timed:
            return duration_column(delays, "ns" if self.places == 9 else "us")
        numbers = [None if delay is None else plain_delay(delay, timed=False) for delay in delays]
        return pl.Series(numbers, strict=False)

    def plain_dates(self, ticks: Int64s | pl.Series) -> pl.Series:
        """Dates for `json_rows`: exact numbers, or ISO 8601 text."""
        dates = self.dates(ticks)
        if self.timed:
            return dates.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if self.zone else ""))
        return dates

    def plain_delays(self, ticks: Int64s | pl.Series) -> pl.Series:
        """Delays for `json_rows`: exact numbers, or durations as `spell_delay` has them."""
        return spell_durations(self.delays(ticks)) if self.timed else self.delays(ticks)

    def plain_date_list(self, ticks: Int64s | pl.Series) -> list[int | float | str]:
        """Dates for `to_dict`."""
        return plain_values(self.plain_dates(ticks))

    def plain_date(self, ticks: int) -> int | float | str:
        return self.plain_date_list(pl.Series([ticks]))[0]

    def with_durations(self, frame: pl.DataFrame, *names: str) -> pl.DataFrame:
        """The frame with the spelled delays of these names as durations. A bound may be finer than a tick."""
        return with_durations(frame, names, "ns" if self.places == 9 else "us")

    @property
    def _time_unit(self) -> Any:
        return {3: "ms", 6: "us", 9: "ns"}[self.places]
