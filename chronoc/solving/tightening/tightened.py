"""Tightening one chronicle on one log, and the result in that log's terms."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import plain_values
from chronoc.model import Chronicle, Interval
from chronoc.model.reduction import reduced
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import width
from chronoc.solving.tightening.match_finder import Finder
from chronoc.solving.tightening.occurrence_store import OccurrenceStore
from chronoc.solving.tightening.search import narrowest

EFFORT = 4.0
"""The default budget for one chronicle, in CP-SAT's deterministic time."""


@dataclass(frozen=True, eq=False)
class Tightened:
    """A chronicle with new bounds, of total `width` in ticks. No valid bounds are below `lower_bound`.

    `units` is the number of units in which the input matched. `left_out` has the position of one row of each
    unit that lost its match. If there are no units, `chronicle` is the input.
    """

    chronicle: Chronicle
    per: str | None
    width: int
    lower_bound: int
    units: int
    left_out: Int32s
    interrupted: bool = False

    @property
    def optimal(self) -> bool:
        return self.width == self.lower_bound

    @property
    def covered(self) -> int:
        return self.units - len(self.left_out)


def tightened(
    recognizer: Recognizer,
    chronicle: Chronicle,
    per: str | None = None,
    quorum: Fraction = Fraction(1),
    budget: Budget | None = None,
) -> Tightened:
    """The narrowest bounds that keep a match in each sequence, or for each row of the event `per`.

    With a `quorum`, only that share of them must keep a match. Ctrl-C ends the search early, and sets
    `interrupted`.
    """
    finder = Finder(
        recognizer, prepared_for_finder(chronicle, per, recognizer.log.clock), per_row=per is not None
    )
    return tightened_with(finder, chronicle, per, quorum, budget)


def prepared_for_finder(chronicle: Chronicle, per: str | None, clock: Clock) -> Chronicle:
    """The chronicle as a `Finder` needs it: `per` first, and in the clock's unit if it has no delays."""
    timed = chronicle.timed if any(chronicle.delays()) else clock.timed
    events = tuple(sorted(chronicle.events, key=lambda event: event.name != per))
    return replace(chronicle, events=events, timed=timed)


def tightened_with(
    finder: Finder, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget | None
) -> Tightened:
    """Like `tightened`, with a finder that is already built, such as one over partitions."""
    timed = finder.chronicle.timed
    first_rows = finder.first_matches.positions[0]
    if not finder.units or len(chronicle.events) == 1:
        return Tightened(chronicle, per, 0, 0, finder.units, first_rows[:0])
    budget, needed = budget or Budget(EFFORT), ceil(quorum * finder.units)
    store, firsts = OccurrenceStore(finder, needed, budget), finder.delays(finder.first_matches)
    box, lower_bound, interrupted = narrowest(
        store, np.append(firsts.max(axis=0), -firsts.min(axis=0)), budget
    )
    left_out = np.full(finder.units, needed < finder.units)
    if left_out.any():
        left_out[finder.one(box, left_out)[0]] = False
    result = reduced(replace(chronicle, constraints=finder.constraints(box), within=None, timed=timed))
    ticks = width(box) * finder.step, lower_bound * finder.step
    return Tightened(result, per, *ticks, finder.units, first_rows[left_out], interrupted)


@dataclass(frozen=True, eq=False)
class TighteningReport:
    """A tightening in its log's terms, with the numbers of disjoint matches before and after."""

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


def report_of(recognizer: Recognizer, before: Chronicle, after: Tightened) -> TighteningReport:
    counts = (len(recognizer.find(chronicle).folded()) for chronicle in (before, after.chronicle))
    return TighteningReport(after, recognizer.log, *counts)
