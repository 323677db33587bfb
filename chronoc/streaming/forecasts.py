"""Forecasts: which event a partial match waits for, between which dates, and whether it came.

Each set of events that can come first is a *stage*: a smaller chronicle with its own tracker. A *transition*
adds one event to a stage. Each match of the smaller stage forecasts that event, and the matches of the larger
stage show whether it came.
"""

from collections.abc import Iterator, Sequence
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
from chronoc.options import Selection
from chronoc.recognition.horizon import overhang
from chronoc.recognition.layout import overlap
from chronoc.recognition.matches import Matches, nested_frame
from chronoc.recognition.problem import FOREVER, shifted
from chronoc.streaming.held_rows import extended, matches_on_clock, no_rows, row_numbers
from chronoc.streaming.records import RecordGroup, RecordTable, details_of, last_rows
from chronoc.streaming.sequence_times import Watermarks
from chronoc.streaming.tracker import Tracker, parts_decided

Stage = tuple[str, ...]

MAX_STAGES = 32
"""A chronicle whose events can come in more ways than this is forecast along one order only."""


@dataclass
class Transition:
    """The matches of the stage `seen` that are `waiting` for `event`, which leads to the stage `following`.

    A match of `following` continues one of them if both have the same rows for the events `shared`.
    """

    chronicle: Chronicle
    seen: Stage
    event: Event
    following: Stage
    shared: Stage
    waiting: Matches
    attributes: Sequence[str] = ()

    @property
    def name(self) -> str:
        return f"{' '.join(self.seen)} -> {self.event.name}"

    def update(self, begun: Matches, continued: Matches, watermarks: Watermarks) -> Iterator[RecordGroup]:
        """Take the new matches of both stages, and yield the forecasts that are new, fulfilled or expired."""
        if not len(self.waiting) and not len(begun):
            return
        is_new = np.arange(len(self.waiting) + len(begun)) >= len(self.waiting)
        waiting = extended(self.waiting, begun)
        waiting = matches_on_clock(waiting, continued.log.clock)
        ends, (places, dates, rows) = waiting.ends, self._arrivals(waiting, continued)
        came, clock = np.zeros(len(waiting), np.bool_), waiting.log.clock
        came[places] = True
        # If the order is free, the event may have come already, or its window may be over already.
        is_moot = self._window(waiting, clock)[1] < ends
        earlier = (dates < ends[places]) | ((dates == ends[places]) & (rows < last_rows(waiting)[places]))
        is_moot[places] = is_new[places] & earlier
        expired = np.zeros(len(waiting), np.bool_)
        reached = parts_decided(self.chronicle, watermarks.reached, clock).take(waiting.sequences)
        for seen, (_, longest) in zip(waiting.dates, self._delays(clock), strict=True):
            expired |= seen < shifted(reached, -floor(longest))
        forgotten = watermarks.keeps_from.take(waiting.sequences) == FOREVER
        self.waiting = waiting.at(~(came | expired | is_moot | forgotten))
        yield self._records("expected", waiting.at(is_new & ~is_moot))
        reported = ~is_moot[places]
        yield self._records("came", waiting.at(places[reported]), (dates[reported], rows[reported]))
        yield self._records("expired", waiting.at(expired & ~came & ~is_moot))

    def _arrivals(self, waiting: Matches, continued: Matches) -> tuple[Int64s, Int64s, Int64s]:
        """The places in `waiting` whose event has come, with the first date and row at which it did."""
        if not len(continued):
            return (np.zeros(0, np.int64),) * 3
        event = continued.chronicle.positions[self.event.name]
        earliest, latest = self._window(waiting, waiting.log.clock)
        keys = row_numbers(waiting, self.shared)
        windows = keys.with_columns(place=np.arange(len(waiting)), earliest=earliest, latest=latest)
        arrivals = row_numbers(continued, self.shared).with_columns(
            date=continued.dates[event], row=continued.log.row_numbers(continued.positions[event])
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

    def _records(
        self, status: str, matches: Matches, came: tuple[Int64s, Int64s] | None = None
    ) -> RecordGroup:
        chronicle, attributes = self.chronicle, self.attributes

        def table() -> RecordTable:
            return bare_table()._replace(details=details_of(matches, chronicle))

        def bare_table() -> RecordTable:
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
                pl.lit(list(self.event.selector.types) or [self.event.selector.type_text()]).alias("types"),
                pl.all(),
            )
            fields = nested_frame(matches, attributes).drop("delays", strict=False)
            fields = fields.with_columns(status=pl.lit(status), expected=expected.to_struct())
            if came is not None:
                arrival = pl.DataFrame({"time": clock.plain_dates(came[0]), "row": came[1]})
                return RecordTable(fields.with_columns(came=arrival.to_struct()), *came)
            if status == "expired":
                return RecordTable(fields, latest // factor + 1, np.full(len(matches), -1))
            return RecordTable(fields, matches.ends, last_rows(matches))

        return RecordGroup("forecast", len(matches), table)

    def _clock_of_bounds(self, log: EventLog) -> Clock:
        """A clock on which bounds such as 0.5 are exact, though the log's dates are whole numbers."""
        clock = log.clock
        if clock.timed or self.chronicle.timed:
            return clock
        places = max(map(decimal_places, self.chronicle.delays()), default=0)
        return shared_clock(replace(clock, places=places), log)


class Forecaster:
    """The trackers of all the stages of one chronicle, and the transitions between them."""

    def __init__(self, chronicle: Chronicle, select: Selection, closed: bool) -> None:
        transitions = _transitions(chronicle) if chronicle.network.consistent else []
        stages = dict.fromkeys(stage for seen, _, following in transitions for stage in (seen, following))
        chosen: Selection = "all" if select == "all" else "disjoint"
        self.trackers = {
            stage: Tracker(_stage_chronicle(chronicle, stage), chosen, closed) for stage in stages
        }
        self._closed, self.transitions = closed, []
        for seen, event, following in transitions:
            part = self.trackers[seen].chronicle
            shared = seen if select == "all" else (_in_time_order(chronicle, seen)[0],)
            self.transitions.append(
                Transition(chronicle, seen, event, following, shared, Matches.none(part, no_rows(part)))
            )

    def push(self, log: EventLog) -> None:
        for tracker in self.trackers.values():
            tracker.push(log)

    def advance(self, watermarks: Watermarks) -> Iterator[RecordGroup]:
        """The changes to the forecasts. At the end of the stream, all expire only if the log is closed."""
        found = {
            stage: Matches.joined(list(it.advance(watermarks)) or [Matches.none(it.chronicle, it.held)])
            for stage, it in self.trackers.items()
        }
        if watermarks.last:
            assert watermarks.observed.max is not None
            end = FOREVER if self._closed else min(floor(watermarks.observed.max), FOREVER)
            watermarks = watermarks._replace(reached=np.maximum(watermarks.reached, end))
        for transition in self.transitions:
            yield from transition.update(found[transition.seen], found[transition.following], watermarks)


def _bound(chronicle: Chronicle, first: str, second: str) -> Interval:
    return chronicle.network.bound(chronicle.positions[first], chronicle.positions[second])


def _precedes(chronicle: Chronicle, first: str, second: str) -> bool:
    """Whether `first` is ordered before `second`. The spec's order breaks ties between identical events."""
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


def _transitions(chronicle: Chronicle) -> list[tuple[Stage, Event, Stage]]:
    """Each stage, an event that can come next, and the stage that they make, the smaller stages first."""
    names = tuple(chronicle.positions)
    before = {name: {other for other in names if _precedes(chronicle, other, name)} for name in names}
    transitions = _transitions_under(chronicle, before)
    if transitions is None:
        order = _in_time_order(chronicle, names)
        transitions = _transitions_under(
            chronicle, {name: set(order[:place]) for place, name in enumerate(order)}, len(names)
        )
    return transitions or []


def _transitions_under(
    chronicle: Chronicle, before: dict[str, set[str]], most: int = MAX_STAGES
) -> list[tuple[Stage, Event, Stage]] | None:
    """The transitions if each event must follow those `before` it. None if stages exceed `most`."""
    stages: list[Stage] = [()]
    transitions = []
    for seen in stages:
        for event in chronicle.events:
            if event.name not in seen and before[event.name] <= set(seen):
                following = tuple(name for name in chronicle.positions if name in (*seen, event.name))
                stages += [following] * (following not in stages)
                transitions += [(seen, event, following)] * bool(seen)
        if len(stages) > most + 1:
            return None
    return transitions


def _stage_chronicle(chronicle: Chronicle, stage: Stage) -> Chronicle:
    """The chronicle restricted to the events of `stage`, with the counts that those can decide."""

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
