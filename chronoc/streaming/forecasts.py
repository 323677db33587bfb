"""Forecasts: which event a partial match waits for, between which dates, and whether it came.

Each set of events that can come first is a *stage*: a smaller chronicle, with a tracker of its own.
A match of one stage expects each event that leads to another, and that stage's matches say if it came.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from math import ceil, floor

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import shared_clock
from chronoc.model import Chronicle, Comparison, Constraint, Count, Event, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.model.delays import decimal_places
from chronoc.recognition.horizon import overhang
from chronoc.recognition.layout import overlap
from chronoc.recognition.matches import Matches, nested_frame
from chronoc.recognition.problem import FOREVER, shifted
from chronoc.recognition.recognizer import Selection
from chronoc.streaming.carrying import extended, matches_on_clock, no_rows, row_numbers
from chronoc.streaming.records import Records, Table, last_rows
from chronoc.streaming.sequence_times import Progress
from chronoc.streaming.tracker import Tracker

Stage = tuple[str, ...]

MAX_STAGES = 32
"""A chronicle whose events can come in more ways than this is forecast along one order only."""


@dataclass
class Step:
    """The matches of the stage `seen` that are `waiting` for `event`, which leads to the stage `following`.

    A match of that stage carries one of these on if they have the same rows for the events `shared`.
    """

    chronicle: Chronicle
    seen: Stage
    event: Event
    following: Stage
    shared: Stage
    waiting: Matches

    @property
    def name(self) -> str:
        return f"{' '.join(self.seen)} -> {self.event.name}"

    def update(self, begun: Matches, carried_on: Matches, progress: Progress) -> Iterator[Records]:
        """Take the new matches of both stages."""
        if not len(self.waiting) and not len(begun):
            return
        is_new = np.arange(len(self.waiting) + len(begun)) >= len(self.waiting)
        waiting = extended(self.waiting, begun)
        waiting = matches_on_clock(waiting, carried_on.log.clock)
        ends, (places, dates, rows) = waiting.ends, self._arrivals(waiting, carried_on)
        came, clock = np.zeros(len(waiting), np.bool_), waiting.log.clock
        came[places] = True
        # An event that may come in any order can be out of reach already, or be there already.
        needless = self._window(waiting, clock)[1] < ends
        earlier = (dates < ends[places]) | ((dates == ends[places]) & (rows < last_rows(waiting)[places]))
        needless[places] = is_new[places] & earlier
        expired, reached = np.zeros(len(waiting), np.bool_), progress.reached.take(waiting.sequences)
        for seen, (_, longest) in zip(waiting.dates, self._delays(clock), strict=True):
            expired |= seen < shifted(reached, -floor(longest))
        forgotten = progress.keeps_from.take(waiting.sequences) == FOREVER
        self.waiting = waiting.at(~(came | expired | needless | forgotten))
        yield self._records("expected", waiting.at(is_new & ~needless))
        told = ~needless[places]
        yield self._records("came", waiting.at(places[told]), (dates[told], rows[told]))
        yield self._records("expired", waiting.at(expired & ~came & ~needless))

    def _arrivals(self, waiting: Matches, carried_on: Matches) -> tuple[Int64s, Int64s, Int64s]:
        """The places in `waiting` whose event has come, with the first date and row at which it did."""
        if not len(carried_on):
            return (np.zeros(0, np.int64),) * 3
        event = carried_on.chronicle.positions[self.event.name]
        earliest, latest = self._window(waiting, waiting.log.clock)
        keys = row_numbers(waiting, self.shared)
        windows = keys.with_columns(place=np.arange(len(waiting)), earliest=earliest, latest=latest)
        arrivals = row_numbers(carried_on, self.shared).with_columns(
            date=carried_on.dates[event], row=carried_on.log.row_numbers(carried_on.positions[event])
        )
        firsts = (
            windows.join(arrivals, on=keys.columns)
            .filter(pl.col("date").is_between("earliest", "latest"))
            .sort("place", "date", "row")
            .filter(pl.col("place").is_first_distinct())
        )
        return firsts["place"].to_numpy(), firsts["date"].to_numpy(), firsts["row"].to_numpy()

    def _delays(self, clock: Clock) -> Iterator[tuple[Fraction, Fraction]]:
        """The least and the greatest delay, in ticks, from each event that was seen to the one expected."""
        chronicle, scale = self.chronicle, clock.ticks_per_unit(self.chronicle)
        for name in self.seen:
            bound = _bound(chronicle, name, self.event.name)
            assert bound.min is not None and bound.max is not None
            yield bound.min * scale, bound.max * scale

    def _window(self, matches: Matches, clock: Clock) -> tuple[Int64s, Int64s]:
        """The first and the last date of the expected event, on a clock no coarser than that of `matches`."""
        dates = matches.dates * 10 ** (clock.places - matches.log.clock.places)
        delays = np.array([(ceil(least), floor(most)) for least, most in self._delays(clock)])
        return (dates + delays[:, :1]).max(axis=0), (dates + delays[:, 1:]).min(axis=0)

    def _records(self, status: str, matches: Matches, came: tuple[Int64s, Int64s] | None = None) -> Records:
        def table() -> Table:
            clock, fine = matches.log.clock, self._clock_of_bounds(matches.log)
            factor = 10 ** (fine.places - clock.places)
            earliest, latest = self._window(matches, fine)
            expected = pl.DataFrame(
                {
                    "earliest": fine.plain_dates(np.maximum(earliest, matches.ends * factor)),
                    "latest": fine.plain_dates(latest),
                }
            ).select(
                pl.lit(self.event.name).alias("event"),
                pl.lit(list(self.event.selector.types)).alias("types"),
                pl.all(),
            )
            fields = nested_frame(matches).drop("delays", strict=False)
            fields = fields.with_columns(status=pl.lit(status), expected=expected.to_struct())
            if came is not None:
                arrival = pl.DataFrame({"time": clock.plain_dates(came[0]), "row": came[1]})
                return Table(fields.with_columns(came=arrival.to_struct()), *came)
            if status == "expired":
                return Table(fields, latest // factor + 1, np.full(len(matches), -1))
            return Table(fields, matches.ends, last_rows(matches))

        return Records("forecast", len(matches), table)

    def _clock_of_bounds(self, log: EventLog) -> Clock:
        """A clock on which bounds such as 0.5 are exact, though the log's dates are whole numbers."""
        clock = log.clock
        if clock.timed or self.chronicle.timed:
            return clock
        places = max(map(decimal_places, self.chronicle.delays()), default=0)
        return shared_clock(replace(clock, places=places), log)


class Forecaster:
    def __init__(self, chronicle: Chronicle, select: Selection, closed: bool) -> None:
        steps = _steps(chronicle) if chronicle.network.consistent else []
        stages = dict.fromkeys(stage for seen, _, following in steps for stage in (seen, following))
        chosen: Selection = "all" if select == "all" else "disjoint"
        self.trackers = {stage: Tracker(_part(chronicle, stage), chosen, closed) for stage in stages}
        self._closed, self.steps = closed, []
        for seen, event, following in steps:
            part = self.trackers[seen].chronicle
            shared = seen if select == "all" else (_in_time_order(chronicle, seen)[0],)
            self.steps.append(
                Step(chronicle, seen, event, following, shared, Matches.none(part, no_rows(part)))
            )

    def push(self, log: EventLog) -> None:
        for tracker in self.trackers.values():
            tracker.push(log)

    def advance(self, progress: Progress) -> Iterator[Records]:
        """What has become of the forecasts. At the end of the stream, only a closed log ends them all."""
        found = {
            stage: Matches.joined(list(it.advance(progress)) or [Matches.none(it.chronicle, it.held)])
            for stage, it in self.trackers.items()
        }
        if progress.last:
            assert progress.observed.max is not None
            end = FOREVER if self._closed else min(floor(progress.observed.max), FOREVER)
            progress = progress._replace(reached=np.maximum(progress.reached, end))
        for step in self.steps:
            yield from step.update(found[step.seen], found[step.following], progress)


def _bound(chronicle: Chronicle, first: str, second: str) -> Interval:
    return chronicle.network.bound(chronicle.positions[first], chronicle.positions[second])


def _precedes(chronicle: Chronicle, first: str, second: str) -> bool:
    """Whether `first` is never the later. The spec's order settles it between events that are alike."""
    bound, (i, j) = (
        _bound(chronicle, first, second),
        (chronicle.positions[first], chronicle.positions[second]),
    )
    assert bound.min is not None and bound.max is not None
    if bound.min < 0 < bound.max:
        return i < j and chronicle.events[i].selector == chronicle.events[j].selector
    return bound.max > 0 or (bound.min == 0 and i < j)


def _in_time_order(chronicle: Chronicle, events: Stage) -> Stage:
    return tuple(sorted(events, key=lambda name: sum(_precedes(chronicle, other, name) for other in events)))


def _steps(chronicle: Chronicle) -> list[tuple[Stage, Event, Stage]]:
    """Each stage, an event that can come next, and the stage that they make, the smaller stages first."""
    names = tuple(chronicle.positions)
    before = {name: {other for other in names if _precedes(chronicle, other, name)} for name in names}
    steps = _grown(chronicle, before)
    if steps is None:
        order = _in_time_order(chronicle, names)
        steps = _grown(chronicle, {name: set(order[:place]) for place, name in enumerate(order)}, len(names))
    return steps or []


def _grown(
    chronicle: Chronicle, before: dict[str, set[str]], most: int = MAX_STAGES
) -> list[tuple[Stage, Event, Stage]] | None:
    stages: list[Stage] = [()]
    steps = []
    for seen in stages:
        for event in chronicle.events:
            if event.name not in seen and before[event.name] <= set(seen):
                following = tuple(name for name in chronicle.positions if name in (*seen, event.name))
                stages += [following] * (following not in stages)
                steps += [(seen, event, following)] * bool(seen)
        if len(stages) > most + 1:
            return None
    return steps


def _part(chronicle: Chronicle, stage: Stage) -> Chronicle:
    """What the chronicle asks of these events alone, and can tell by the last of them."""

    def is_inside(comparison: Comparison) -> bool:
        return {comparison.left, comparison.right} <= {*stage, COUNTED}

    def is_known(count: Count) -> bool:
        others = [event for event in chronicle.events if event.name not in stage]
        return (
            all(anchor and anchor.event in stage for anchor in (count.start, count.end))
            and all(map(is_inside, count.compare))
            and not any(overlap(count.selector, event.selector) for event in others)
            and overhang(part, count) <= 0
        )

    part = Chronicle(
        chronicle.name,
        tuple(event for event in chronicle.events if event.name in stage),
        tuple(Constraint(*pair, _bound(chronicle, *pair)) for pair in combinations(stage, 2)),
        chronicle.timed,
        same=chronicle.same,
        compare=tuple(filter(is_inside, chronicle.compare)),
    )
    return replace(part, counts=tuple(filter(is_known, chronicle.counts)))
