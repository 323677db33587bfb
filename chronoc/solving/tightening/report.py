"""A tightened chronicle in its log's terms."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import polars as pl

from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain import plain_values
from chronoc.model import Chronicle, Interval
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.tightening.tightened import Tightened


@dataclass(frozen=True, eq=False)
class Report:
    """The input had `input_matches` disjoint matches, and the result has `matches`."""

    tightened: Tightened
    log: EventLog
    input_matches: int
    matches: int

    @property
    def name(self) -> str:
        return self.tightened.chronicle.name

    def left_out(self) -> pl.DataFrame:
        """The `sequence` of each unit that lost its match; with `per`, the `time` and the `row` too."""
        log, positions = self.log, self.tightened.left_out
        columns: dict[str, Any] = {"sequence": log.sequences.text(positions)}
        if self.tightened.per is not None:
            columns |= {
                "time": log.clock.plain_dates(log.dates[positions]),
                "row": log.row_numbers(positions),
            }
        return pl.DataFrame(columns)

    def to_dict(self) -> dict[str, Any]:
        result, clock, left_out = self.tightened, self.log.clock, self.left_out()
        rows = zip(*map(plain_values, left_out), strict=True)
        lost = [dict(zip(left_out.columns, row, strict=True)) for row in rows]
        bounds = [
            {"from": start, "to": end, **Interval(low * clock.tick, high * clock.tick).to_dict(clock.timed)}
            for start, end, low, high in self._bounds()
        ]
        return {
            "bounds": bounds
            if result.units or not result.chronicle.network.consistent
            else result.chronicle.bounds(),
            "width": clock.plain_delay(result.width) if result.units else None,
            "lower_bound": clock.plain_delay(result.lower_bound) if result.units else None,
            "optimal": result.optimal and result.units > 0,
            "covered": result.covered,
            "units": result.units,
            "per": result.per,
            "left_out": lost if result.per else left_out["sequence"].to_list(),
            "matches": self.matches,
            "input_matches": self.input_matches,
        }

    def to_frame(self) -> pl.DataFrame:
        schema = {"from": pl.String, "to": pl.String, "min": pl.Int64, "max": pl.Int64}
        ticks = pl.DataFrame(self._bounds(), schema, orient="row")
        return ticks.select(
            pl.lit(self.name).alias("chronicle"),
            "from",
            "to",
            *(self.log.clock.delays(ticks[end]).alias(end) for end in ("min", "max")),
            covered=pl.lit(self.tightened.covered, pl.Int64),
            optimal=self.tightened.optimal,
        )

    def _bounds(self) -> list[tuple[str, str, int, int]]:
        """The least and the greatest delay of each pair, in ticks."""
        chronicle = self.tightened.chronicle
        if not self.tightened.units:
            return []
        most: Any = chronicle.network.distances(self.log.clock.ticks_per_unit(chronicle))
        pairs = combinations(enumerate(chronicle.positions), 2)
        return [(start, end, -most[j][i], most[i][j]) for (i, start), (j, end) in pairs]


def report_of(recognizer: Recognizer, before: Chronicle, after: Tightened) -> Report:
    counts = (len(recognizer.find(chronicle).folded()) for chronicle in (before, after.chronicle))
    return Report(after, recognizer.log, *counts)
