"""When clocks go back an hour comes twice, and only the whole of a file tells which a local time is in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from chronoc.logs.dates import DateReader, Origins
from chronoc.logs.eventlog import EventLog
from chronoc.logs.settings import Settings


@dataclass
class PieceDates(DateReader):
    """Takes such times as they were `settled`, or else as the first, and keeps a list of them."""

    settled: pl.Series | None = None
    _twice: pl.DataFrame | None = None

    def _instants(self, local: pl.Series, origins: Origins) -> pl.Series:
        first = _first(local, self.zone)
        last = local.dt.replace_time_zone(self.zone, ambiguous="latest", non_existent="null")
        if (cells := (first != last).arg_true()).is_empty():
            return first
        twice = pl.DataFrame({"cell": cells, "local": local.gather(cells), "run": origins.runs()[cells]})
        heads = twice.select(pl.struct("run", pl.col("local").dt.date()).is_first_distinct()).to_series()
        places = [origins.place(cell) for cell in cells.filter(heads)]
        self._twice = twice.with_columns(
            place=pl.repeat("", len(cells), eager=True).scatter(heads.arg_true(), places)
        )
        return first if self.settled is None else first.scatter(cells, self.settled.cast(first.dtype))

    def repeated(self, log: EventLog, rows: int) -> pl.DataFrame | None:
        """Each `local` time with its `run`, which is a sequence in a file, and the `place` of the first."""
        if self._twice is None or not len(log):
            return None
        is_end, row = np.divmod(self._twice["cell"].to_numpy(), rows)
        positions = row if log.rows is None else np.minimum(log.rows.searchsorted(row), len(log) - 1)
        own = log.take(positions.astype(np.int32))
        assert own.files is not None
        run = pl.DataFrame({"file": own.files.text(), "sequence": own.sequences.text(), "end": is_end})
        return self._twice.with_columns(run=run.to_struct())


def settled_hours(pieces: Sequence[pl.DataFrame | None], settings: Settings) -> list[pl.Series | None]:
    """The instants of each piece's repeated times, unless they are all in the first of the two hours."""
    if all(piece is None for piece in pieces):
        return []
    times = pl.concat((piece for piece in pieces if piece is not None), how="vertical_relaxed")
    runs, reader = times["run"].rank("dense").to_numpy(), DateReader(settings)
    instants = reader._instants(times["local"], Origins(lambda: runs, lambda: runs, times["place"].item))
    if instants.equals(_first(times["local"], reader.zone)):
        return []
    ends = np.cumsum([0 if piece is None else len(piece) for piece in pieces]).tolist()
    return [
        None if one is None else instants[end - len(one) : end] for one, end in zip(pieces, ends, strict=True)
    ]


def _first(local: pl.Series, zone: str | None) -> pl.Series:
    return local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
