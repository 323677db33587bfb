"""Tightening one chronicle on one log, and the result in that log's terms."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from chronoc.arrays import run_starts
from chronoc.jit import Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.plain_values import plain_values
from chronoc.model import Chronicle, Interval, Spec
from chronoc.model.reduction import reduced
from chronoc.model.rounding import rounded_outwards
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import DelayTable, cover_near, improve_cover, width
from chronoc.solving.tightening.match_finder import Finder
from chronoc.solving.tightening.occurrence_store import OccurrenceStore
from chronoc.solving.tightening.search import narrowest

EFFORT = 4.0
"""The default budget for one chronicle, in CP-SAT's deterministic time."""
QUORUMS = tuple(Fraction(percent, 100) for percent in (100, 99, 95, 90, 80))
QUORUM_SAMPLE = 2_000
"""The widths at `QUORUMS` are only a guide, so they come from a heuristic, on at most this many units."""
QUORUM_OCCURRENCES = 20_000
"""Past this many occurrences, the heuristic sees only one for each unit."""


@dataclass(frozen=True, eq=False)
class Tightened:
    """A chronicle with new bounds, of total `width` in ticks. No valid bounds are below `lower_bound`.

    `units` is the number of units in which the input matched. `left_out` has the position of one row of each
    unit that lost its match. If there are no units, `chronicle` is the input. If its bounds are rounded,
    `width` is still that of the exact ones. `quorum_widths` estimates the width at other quorums.
    """

    chronicle: Chronicle
    per: str | None
    width: int
    lower_bound: int
    units: int
    left_out: Int32s
    interrupted: bool = False
    quorum_widths: Mapping[Fraction, int] = field(default_factory=dict)
    is_rounded: bool = False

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
    return tightened_with(finder_for(recognizer, chronicle, per), chronicle, per, quorum, budget)


def finder_for(recognizer: Recognizer, chronicle: Chronicle, per: str | None) -> Finder:
    return Finder(recognizer, prepared_for_finder(chronicle, per, recognizer.log.clock), per is not None)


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


def tightened_for_report(
    finder: Finder, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget, rounded: bool
) -> Tightened:
    """Like `tightened_with`, with the widths at other quorums, and with round bounds if `rounded`."""
    result = tightened_with(finder, chronicle, per, quorum, budget)
    if not result.units or len(chronicle.events) == 1:
        return result
    if not result.interrupted:
        result = replace(result, quorum_widths=_quorum_widths(finder, quorum, result))
    return _rounded(finder, chronicle, result) if rounded else result


def _quorum_widths(finder: Finder, chosen: Fraction, result: Tightened) -> dict[Fraction, int]:
    """The width at the chosen quorum, and at each of `QUORUMS` that keeps another number of units."""
    by_units = {ceil(quorum * finder.units): quorum for quorum in (*reversed(QUORUMS), chosen)}
    if len(by_units) == 1:
        return {chosen: result.width}
    box = finder.box_of(replace(result.chronicle, events=finder.chronicle.events))
    table = _sampled_occurrences(finder, box)
    widths = {chosen: result.width}
    for quorum in sorted(set(by_units.values()) - {chosen}, reverse=True):
        needed = ceil(quorum * table.units)
        found = width(improve_cover(table, cover_near(table, box, needed), needed)) * finder.step
        # Bounds that keep more units are also enough for fewer.
        widths[quorum] = min([found, *(ticks for other, ticks in widths.items() if other > quorum)])
    return dict(sorted(widths.items(), reverse=True))


def _sampled_occurrences(finder: Finder, box: Int64s) -> DelayTable:
    """Occurrences of a sample of the units: all of them if they are few, or else those in `box`."""
    sample = np.random.default_rng(0).permutation(finder.units) < QUORUM_SAMPLE
    batches = [(np.flatnonzero(sample).astype(np.int32), finder.delays(finder.first_matches.at(sample)))]
    batches.append(finder.one(box, sample))
    for limits in (finder.stated(), box):
        if finder.sizes(limits, sample).sum(dtype=float) <= QUORUM_OCCURRENCES:
            batches += finder.every(limits, sample)
            break
    units, delays = map(np.concatenate, zip(*batches, strict=True))
    order = np.argsort(units, kind="stable")
    return DelayTable(delays[order], np.append(run_starts(units[order]), len(units)))


def _rounded(finder: Finder, draft: Chronicle, exact: Tightened) -> Tightened:
    """The result with round bounds, which may take back units that a quorum left out."""
    first_rows = finder.first_matches.positions[0]
    chronicle = rounded_outwards(exact.chronicle, draft)
    left_out = np.isin(first_rows, exact.left_out)
    if left_out.any():
        left_out[
            finder.one(finder.box_of(replace(chronicle, events=finder.chronicle.events)), left_out)[0]
        ] = False
    return replace(exact, chronicle=chronicle, left_out=first_rows[left_out], is_rounded=True)


@dataclass(frozen=True, eq=False, repr=False)
class TighteningReport:
    """A tightening in its log's terms, with the numbers of disjoint matches before and after."""

    tightened: Tightened
    log: EventLog
    input_matches: int
    matches: int

    @property
    def name(self) -> str:
        return self.tightened.chronicle.name

    @property
    def spec(self) -> Spec:
        """The tightened chronicle, with the options that the log was read with."""
        return Spec({self.name: self.tightened.chronicle}, self.log.options)

    def __repr__(self) -> str:
        chronicle = self.tightened.chronicle
        bounds = "; ".join(constraint.text(chronicle.timed) for constraint in chronicle.constraints)
        return f"<Tightening of {self.name}: {bounds}>"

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
            "quorums": [
                {"quorum": float(quorum), "width": clock.plain_delay(ticks)}
                for quorum, ticks in result.quorum_widths.items()
            ],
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
