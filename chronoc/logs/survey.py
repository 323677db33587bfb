"""The figures that say what a log is like: its files, sequences, types, equal dates and bursts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels

BURST_SIZE = 5
"""The fewest events in a burst. Its gaps are at most a tenth of the mean, which chance seldom gives."""
_ROUND_SECONDS = (1, 10, 60, 600, 3600)
_MOST_FILES = 0.6


@dataclass(frozen=True)
class Survey:
    """Dates and delays are in ticks.

    `files` has `file`, `events`, `first`, `last`, and `apart`: how far off it is, if it stands out.
    `types` has `type`, `events`, `sequences`, `bursts`, `in_bursts` and `largest_burst`, commonest first.
    `sizes` are the least, median and greatest number of events in a sequence.
    `equal_dates` counts the events that share their date with another of their sequence.
    """

    files: pl.DataFrame
    types: pl.DataFrame
    sequences: int
    sizes: tuple[int, int, int]
    equal_dates: int
    median_gap: int | None
    burst_gap: int


def survey(log: EventLog) -> Survey:
    timeline = log.timeline()
    sizes = np.diff(timeline.starts)
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    events = pl.DataFrame({"sequence": owners, "type": timeline.types, "date": timeline.dates})
    gaps = events.select(_gap_after("sequence")).to_series()
    tied = (gaps == 0).fill_null(False)
    burst_gap = _round_down((gaps.mean() or 0) / 10, log.clock)  # type: ignore[operator, arg-type]
    sizes = np.sort(sizes[sizes > 0])
    return Survey(
        _files(log),
        _types(events, log.types, burst_gap),
        len(sizes),
        (int(sizes[0]), int(sizes[len(sizes) // 2]), int(sizes[-1])) if len(sizes) else (0, 0, 0),
        int((tied | tied.shift(-1, fill_value=False)).sum()),
        _middle(gaps.filter(gaps > 0)) if (gaps > 0).any() else None,
        burst_gap,
    )


def _gap_after(*keys: str) -> pl.Expr:
    """The delay since the row before, if that has the same `keys`."""
    return pl.when(*(pl.col(key) == pl.col(key).shift() for key in keys)).then(pl.col("date").diff())


def _middle(ticks: pl.Series) -> int:
    return int(np.partition(ticks.to_numpy(), len(ticks) // 2)[len(ticks) // 2])


def _round_down(ticks: float, clock: Clock) -> int:
    steps = [10**power for power in range(clock.places if clock.timed else 19)]
    if clock.timed:
        steps += [seconds * 10**clock.places for seconds in _ROUND_SECONDS]
    return max((step for step in steps if step <= ticks), default=0)


def _types(events: pl.DataFrame, types: Labels, burst_gap: int) -> pl.DataFrame:
    opens = (_gap_after("type", "sequence") > burst_gap).fill_null(True)
    runs = (
        events.sort("type", maintain_order=True)
        .with_row_index("place")
        .filter(opens)
        .with_columns(size=pl.col("place").shift(-1, fill_value=events.height) - pl.col("place"))
    )
    bursts = pl.col("size").filter(pl.col("size") >= BURST_SIZE)
    counts = runs.group_by("type").agg(
        events=pl.sum("size"),
        sequences=pl.n_unique("sequence"),
        bursts=bursts.len(),
        in_bursts=bursts.sum(),
        largest_burst=bursts.max(),
    )
    counts = counts.sort("events", "type", descending=[True, False])
    return counts.with_columns(type=types.names.gather(counts["type"]))


def _files(log: EventLog) -> pl.DataFrame:
    names = log.files or Labels.constant("log", len(log))
    files = (
        pl.DataFrame({"file": names.codes, "date": log.dates})
        .group_by("file", maintain_order=True)
        .agg(events=pl.len(), first=pl.min("date"), last=pl.max("date"))
    )
    files = files.with_columns(file=names.names.gather(files["file"]), apart=pl.lit(None, pl.Int64))
    if files.height < 3:
        return files
    # Files that follow one another, a day each say, have no common period for one to stand out from.
    first, last = _middle(files["first"]), _middle(files["last"])
    together = (files["first"] <= last) & (files["last"] >= first)
    if together.sum() < _MOST_FILES * files.height:
        return files
    return files.with_columns(apart=pl.when(~together).then(pl.col("last") - last))
