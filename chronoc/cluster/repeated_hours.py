"""What a chunk cannot tell about its dates by itself: their year, and which of a repeated hour they are in.

Each chunk lists what it had to guess. The lists of the whole log settle it, and the chunks are read again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from chronoc.logs.calendars import years_of
from chronoc.logs.dates import DateReader, Dates, Origins, instants_in
from chronoc.logs.eventlog import EventLog
from chronoc.logs.settings import Settings


@dataclass
class PieceDates(DateReader):
    """Reads a chunk with what `settled_hours` and `settled_years` gave it, if anything.

    `month_runs` is what `settled_years` needs. It is set even if reading fails for a wrongly guessed year.
    """

    settled: pl.Series | None = None
    years: pl.Series | None = None
    month_runs: pl.DataFrame | None = field(default=None, init=False)
    _twice: list[pl.DataFrame] = field(default_factory=list, init=False)

    def read(self, column: pl.Series, origins: Origins) -> Dates:
        ticks, clock = dates = super().read(column, origins)
        first: Any = ticks.min()
        if self.month_runs is None and clock.timed and first is not None:
            year = clock.dates(pl.Series([first])).dt.year().cast(pl.Int64)
            self.month_runs = year.to_frame("dated_year")
        return dates

    def _years(self, runs: pl.DataFrame, dated_year: int | None, origins: Origins) -> pl.Series:
        # A file is listed twice if it has end dates, whose years are counted apart.
        sources = pl.DataFrame({"source": origins.sources or [""] * (runs["file"].to_numpy().max() + 1)})
        files = sources.with_columns(turn=pl.int_range(pl.len()).over("source")).to_struct()
        self.month_runs = runs.with_columns(
            file=files.gather(runs["file"]), dated_year=pl.lit(dated_year, pl.Int64)
        )
        return super()._years(runs, dated_year, origins) if self.years is None else self.years

    def _instants(self, local: pl.Series, zone: str, origins: Origins) -> pl.Series:
        first = _earliest(local, zone)
        last = local.dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        if (cells := (first != last).arg_true()).is_empty():
            return first
        twice = pl.DataFrame({"cell": cells, "local": local.gather(cells), "run": origins.runs()[cells]})
        heads = twice.select(pl.struct("run", pl.col("local").dt.date()).is_first_distinct()).to_series()
        places = pl.repeat("", len(cells), eager=True).scatter(
            heads.arg_true(), [origins.place(cell) for cell in cells.filter(heads)]
        )
        before = sum(map(len, self._twice))
        self._twice.append(twice.with_columns(place=places, zone=pl.lit(zone)))
        if self.settled is None:
            return first
        later = cells.filter(self.settled.slice(before, len(cells)))
        return first.scatter(later, last.gather(later))

    def repeated(self, log: EventLog, rows: int) -> pl.DataFrame | None:
        """Each `local` time with its `zone`, its `run` (a sequence in a file) and the first's `place`."""
        if not self._twice or not len(log):
            return None
        twice = pl.concat(self._twice)
        is_end, row = np.divmod(twice["cell"].to_numpy(), rows)
        positions = row if log.rows is None else np.minimum(log.rows.searchsorted(row), len(log) - 1)
        own = log.take(positions.astype(np.int32))
        assert own.files is not None
        run = pl.DataFrame({"file": own.files.text(), "sequence": own.sequences.text(), "end": is_end})
        return twice.with_columns(run=run.to_struct())


def settled_hours(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """Whether each of a chunk's `repeated` times is in the second hour. Empty if none is."""
    if all(chunk is None for chunk in chunks):
        return []
    times = pl.concat((chunk for chunk in chunks if chunk is not None), how="vertical_relaxed")
    runs = times["run"].rank("dense").to_numpy()
    origins = Origins(lambda: runs, lambda: runs, times["place"].item)
    later = pl.repeat(False, len(times), eager=True)
    for zone in times["zone"].unique().sort():
        local = times["local"].set(times["zone"] != zone, None)
        later |= instants_in(local, zone, origins).ne_missing(_earliest(local, zone))
    return _for_each(chunks, later) if later.any() else []


def settled_years(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """The year of each of a chunk's `month_runs`. Empty if every date has its year."""
    yearless = [chunk if chunk is not None and "rows" in chunk else None for chunk in chunks]
    if all(chunk is None for chunk in yearless):
        return []
    runs = pl.concat(chunk for chunk in yearless if chunk is not None)
    dated = [year for chunk in chunks if chunk is not None and (year := chunk["dated_year"][0])]
    runs = runs.with_columns(pl.col("file").rank("dense"))
    return _for_each(yearless, years_of(runs, settings.year, min(dated, default=None))[0])


def _for_each(chunks: Sequence[pl.DataFrame | None], values: pl.Series) -> list[pl.Series | None]:
    """`values`, one for each row of the `chunks`, cut where they were joined."""
    ends = np.cumsum([0 if chunk is None else len(chunk) for chunk in chunks]).tolist()
    pairs = zip(chunks, ends, strict=True)
    return [None if chunk is None else values[end - len(chunk) : end] for chunk, end in pairs]


def _earliest(local: pl.Series, zone: str) -> pl.Series:
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
