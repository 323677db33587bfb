"""Dates that one chunk cannot settle alone: missing years, and local times in a repeated hour."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from chronoc.logs.dates import DateReader, DateTicks, Origins, instants_in
from chronoc.logs.eventlog import EventLog
from chronoc.logs.settings import Settings
from chronoc.logs.years import years_of


@dataclass
class ChunkDateReader(DateReader):
    """Reads a chunk's dates, and records what only the whole log can settle.

    On a second reading, `settled` comes from `settled_hours` and `years` from `settled_years`. `month_runs`
    is the input of `settled_years`, and is set even if a wrongly guessed year makes reading fail.
    """

    settled: pl.Series | None = None
    years: pl.Series | None = None
    month_runs: pl.DataFrame | None = field(default=None, init=False)
    _repeated: list[pl.DataFrame] = field(default_factory=list, init=False)

    def read(self, column: pl.Series, origins: Origins) -> DateTicks:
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
        repeated = pl.DataFrame({"cell": cells, "local": local.gather(cells), "run": origins.runs()[cells]})
        heads = repeated.select(pl.struct("run", pl.col("local").dt.date()).is_first_distinct()).to_series()
        places = pl.repeat("", len(cells), eager=True).scatter(
            heads.arg_true(), [origins.place(cell) for cell in cells.filter(heads)]
        )
        before = sum(map(len, self._repeated))
        self._repeated.append(repeated.with_columns(place=places, zone=pl.lit(zone)))
        if self.settled is None:
            return first
        later = cells.filter(self.settled.slice(before, len(cells)))
        return first.scatter(later, last.gather(later))

    def repeated(self, log: EventLog, rows: int) -> pl.DataFrame | None:
        """The `local` times that fall in the hour repeated when daylight saving time ends.

        Each has its `zone` and its `run` (a sequence in a file). The first of a run and day has its `place`
        in the file, for messages.
        """
        if not self._repeated or not len(log):
            return None
        repeated = pl.concat(self._repeated)
        is_end, row = np.divmod(repeated["cell"].to_numpy(), rows)
        positions = row if log.rows is None else np.minimum(log.rows.searchsorted(row), len(log) - 1)
        own = log.take(positions.astype(np.int32))
        assert own.files is not None
        run = pl.DataFrame({"file": own.files.text(), "sequence": own.sequences.text(), "end": is_end})
        return repeated.with_columns(run=run.to_struct())


def settled_hours(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """For each chunk, which of its `repeated` times are in the second hour. Empty if none is."""
    if all(chunk is None for chunk in chunks):
        return []
    times = pl.concat((chunk for chunk in chunks if chunk is not None), how="vertical_relaxed")
    runs = times["run"].rank("dense").to_numpy()
    origins = Origins(lambda: runs, lambda: runs, times["place"].item)
    later = pl.repeat(False, len(times), eager=True)
    for zone in times["zone"].unique().sort():
        local = times["local"].set(times["zone"] != zone, None)
        later |= instants_in(local, zone, origins).ne_missing(_earliest(local, zone))
    return _split_by_chunk(chunks, later) if later.any() else []


def settled_years(chunks: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """The year of each of a chunk's `month_runs`. Empty if every date has its year."""
    yearless = [chunk if chunk is not None and "month" in chunk else None for chunk in chunks]
    if all(chunk is None for chunk in yearless):
        return []
    runs = pl.concat(chunk for chunk in yearless if chunk is not None)
    dated = [year for chunk in chunks if chunk is not None and (year := chunk["dated_year"][0])]
    runs = runs.with_columns(pl.col("file").rank("dense"))
    return _split_by_chunk(yearless, years_of(runs, settings.year, min(dated, default=None))[0])


def _split_by_chunk(chunks: Sequence[pl.DataFrame | None], values: pl.Series) -> list[pl.Series | None]:
    """Split `values`, which has an entry for each row of the `chunks`, into a series for each chunk."""
    ends = np.cumsum([0 if chunk is None else len(chunk) for chunk in chunks]).tolist()
    pairs = zip(chunks, ends, strict=True)
    return [None if chunk is None else values[end - len(chunk) : end] for chunk, end in pairs]


def _earliest(local: pl.Series, zone: str) -> pl.Series:
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
