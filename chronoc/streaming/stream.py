"""Several chronicles on one stream: late rows, cooldowns and forecasts around a tracker for each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, product
from math import floor
from typing import Any

import numpy as np

from chronoc.errors import OptionError
from chronoc.jit import Flags, Int64s, on_threads
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import hull, on_clock, shared_clock
from chronoc.logs.topology import Topology
from chronoc.model import Chronicle, Interval, parse_delay
from chronoc.model.composition import linked
from chronoc.model.delays import DelayLike, spell_delay
from chronoc.options import Selection
from chronoc.progress import notes
from chronoc.recognition.derived import id_columns, part_rows, required_topology
from chronoc.recognition.horizon import horizon_of
from chronoc.recognition.matches import Matches
from chronoc.recognition.nesting import hidden_attributes
from chronoc.recognition.problem import FOREVER
from chronoc.streaming.forecasts import Forecaster
from chronoc.streaming.held_rows import showing, with_attributes
from chronoc.streaming.late_start import LateStart
from chronoc.streaming.neighbours import NeighbourRows, hops_of
from chronoc.streaming.records import Batch, Kind, RecordGroup, of_late_rows, of_matches
from chronoc.streaming.sequence_times import SequenceTimes, StreamDelays, Watermarks
from chronoc.streaming.thinning import Thinning
from chronoc.streaming.tracker import Tracker
from chronoc.streaming.violations import Violations
from chronoc.streaming.watermark import LEAP, OVERTAKEN, RESTARTED, ROWS

MOST_MATCHES = 1 << 15
"""Under `all`, the most matches of one chronicle in a batch of records."""
_DAY = 86_400


@dataclass(frozen=True)
class StreamOptions:
    """The options that decide a stream's records. The default delays depend on the kind of date."""

    chronicles: Sequence[Chronicle]
    select: Selection = "disjoint"
    closed: bool = False
    forecast: bool = False
    lateness: DelayLike | None = None
    max_leap: DelayLike | None = None
    attributes: Sequence[str] = ()
    topology: Topology | None = None

    def __post_init__(self) -> None:
        if any(chronicle.needs_topology for chronicle in self.chronicles):
            required_topology(self.topology, self.chronicles)

    def delays(self, clock: Clock) -> StreamDelays:
        def delay(value: DelayLike, option: str) -> Fraction:
            return clock.ticks(value, option) * clock.tick

        lateness = Fraction(clock.timed) if self.lateness is None else delay(self.lateness, "--lateness")
        horizons = [sum(horizon_of(it).on(clock, it), Fraction(0)) for it in self.chronicles]
        cooldowns = [
            max(it.cooldown or 0, it.throttle or 0) * clock.ticks_per_unit(it) * clock.tick
            for whole in self.chronicles
            for it in (*whole.all_parts, whole)
        ]
        horizon, cooldown = (max(delays, default=Fraction(0)) for delays in (horizons, cooldowns))
        if self.max_leap is not None:
            max_leap = max(lateness, delay(self.max_leap, "--max-leap"))
        elif clock.timed or clock.unit:
            max_leap = max(10 * (lateness + horizon), _DAY / (clock.unit or Fraction(1)))
        else:
            max_leap = max(1000 * (lateness + horizon), Fraction(100_000))
        return StreamDelays(lateness, horizon, cooldown, max_leap)


class Monitor:
    """The tracker of one chronicle, with its thinning, forecaster and violations if it has them.

    `start` is set if the chronicle was added to a running stream. `parts` has a monitor for each of its parts
    at every level, after those that it uses. Such a monitor is given its `whole`, and has no `parts` itself.
    """

    def __init__(self, chronicle: Chronicle, options: StreamOptions, whole: Chronicle | None = None) -> None:
        self.chronicle, self.attributes = chronicle, options.attributes
        self._used, self._hops = (*(whole or chronicle).attributes, *options.attributes), hops_of(chronicle)
        for_parts = replace(options, select="disjoint", forecast=False)
        self.parts: list[Monitor] = [
            Monitor(replace(part, trigger=None), for_parts, chronicle)
            for part in (chronicle.all_parts if whole is None else ())
        ]
        self.tracker = Tracker(chronicle, options.select, options.closed)
        self.thinning = (
            None if chronicle.cooldown is None and chronicle.throttle is None else Thinning(chronicle)
        )
        self.forecaster = Forecaster(chronicle, options.select, options.closed) if options.forecast else None
        self.violations = None if chronicle.trigger is None else Violations(chronicle, options.closed)
        self.start: LateStart | None = None
        self._ids: Sequence[str] = ()
        self._show_attributes()

    @property
    def held(self) -> int:
        own = len(self.tracker.held) + (len(self.violations.held) if self.violations else 0)
        return own + sum(part.held for part in self.parts)

    def go_on_from(self, earlier: "Monitor | None", times: SequenceTimes) -> None:
        """Take over the state of the `earlier` monitor of this name if it finds the same matches."""
        if earlier is not None and not finds_the_same(earlier.chronicle, self.chronicle):
            earlier = None
        for number, part in enumerate(self.parts):
            part.go_on_from(earlier and earlier.parts[number], times)
        if earlier is None:
            self.start = LateStart.now(times)
        else:
            self.tracker, self.thinning = earlier.tracker, earlier.thinning
            self.forecaster, self.start, self._ids = earlier.forecaster, earlier.start, earlier._ids
            if earlier.chronicle.trigger == self.chronicle.trigger:
                self.violations = earlier.violations
        if self.violations and (earlier is None or self.violations is not earlier.violations):
            self.violations.start = LateStart.now(times)
        self._show_attributes()

    def _show_attributes(self) -> None:
        """Give all the rows that are kept the attributes that the records need, which a reload may change."""
        shown = (*self._used, *hidden_attributes(self.chronicle, self.attributes))
        trackers = [self.tracker, *(self.forecaster.trackers.values() if self.forecaster else ())]
        for holder in filter(None, (*trackers, self.violations)):
            holder.shown, holder.held = shown, with_attributes(holder.held, shown)
        for tracker in trackers:
            tracker.reported = showing(tracker.reported, shown)
        if thinning := self.thinning:
            thinning.open, thinning.kept = showing(thinning.open, shown), showing(thinning.kept, shown)
        for transition in self.forecaster.transitions if self.forecaster else ():
            transition.chronicle, transition.attributes = self.chronicle, self.attributes
            transition.waiting = showing(transition.waiting, shown)

    def push(self, log: EventLog, neighbours: NeighbourRows | None = None) -> None:
        self._ids = id_columns(log) or self._ids
        self._share(log, [*self.parts, self], neighbours)

    def _share(self, log: EventLog, monitors: Sequence["Monitor"], neighbours: NeighbourRows | None) -> None:
        """Give some rows to these monitors, with the copies that they need for neighbours."""
        shown = (*self._used, *log.attributes.columns)
        copies = neighbours and neighbours.copies(log, [it.chronicle for it in monitors], shown)
        for monitor, rows in product(monitors, (log, copies) if copies else (log,)):
            monitor.tracker.push(rows)
            if monitor.forecaster:
                monitor.forecaster.push(rows)
            if monitor.violations:
                monitor.violations.push(rows)

    def _advance_parts(self, watermarks: Watermarks, neighbours: NeighbourRows | None) -> None:
        """Give the rows of the parts' new matches to the chronicles that use them."""
        for part in self.parts:
            own = watermarks if neighbours is None else neighbours.watermarks[part._hops]
            found = [matches for matches in map(part._kept, part._found(own)) if len(matches)]
            part._ended_cooldowns(own, part.tracker.held.clock)
            name = part.chronicle.name
            users = [it for it in (*self.parts, self) if any(one.name == name for one in it.chronicle.parts)]
            for matches in found:
                self._share(part_rows(matches, self.attributes, self._used, self._ids), users, neighbours)

    def _found(self, watermarks: Watermarks) -> Iterable[Matches]:
        if self.start is None:
            return self.tracker.advance(watermarks)
        earliest = self.start.first_ends(self.chronicle, watermarks, self.tracker.held.clock)
        return self.tracker.advance(watermarks, earliest)

    def advance(
        self, watermarks: Watermarks, neighbours: NeighbourRows | None = None
    ) -> tuple[Batch, Iterator[RecordGroup]]:
        """The first records, and an iterator that lists any further matches on demand."""
        self._advance_parts(watermarks, neighbours)
        watermarks = watermarks if neighbours is None else neighbours.watermarks[self._hops]
        records = list(self.forecaster.advance(watermarks)) if self.forecaster else []
        if self.violations and (violated := self.violations.advance(watermarks)):
            records.append(self.records("violation", violated))
        found = self._found(watermarks)
        if self.thinning:
            return records + self.thinned(found, watermarks, self.tracker.held.clock), iter(())
        batches = _in_batches(found) if self.tracker.select == "all" else iter(found)
        further = (self.records("match", matches) for matches in batches)
        if first := next(further, None):
            records.append(first)
        return records, further

    def thinned(self, found: Iterable[Matches], watermarks: Watermarks, clock: Clock) -> Batch:
        """The records of the matches that the cooldown and the throttle leave, and of ended cooldowns."""
        records = [self.records("match", self._kept(matches)) for matches in found]
        return records + self._ended_cooldowns(watermarks, clock)

    def _kept(self, matches: Matches) -> Matches:
        return self.thinning.add(matches) if self.thinning else matches

    def _ended_cooldowns(self, watermarks: Watermarks, clock: Clock) -> Batch:
        """The records of the cooldowns that have ended. What the throttle no longer needs is dropped too."""
        if self.thinning is None:
            return []
        settled = self.tracker.settled(watermarks.reached)
        settled[watermarks.keeps_from == FOREVER] = FOREVER
        return [
            self.records("repeats", self.thinning.take_ended(lambda it: settled.take(it.sequences), clock))
        ]

    def records(self, kind: Kind, matches: Matches) -> RecordGroup:
        return of_matches(kind, matches, self.chronicle, self.attributes)


def finds_the_same(first: Chronicle, second: Chronicle) -> bool:
    """Whether two chronicles differ only in what has no effect on their matches."""

    def bare(chronicle: Chronicle) -> Chronicle:
        every = (it.without_descriptive_fields() for it in (*chronicle.all_parts, chronicle))
        return linked({it.name: replace(it, trigger=None, internal=False) for it in every})[chronicle.name]

    return bare(first) == bare(second)


class Stream:
    """Takes logs in their order of arrival. `times` is set by the first row.

    Each call changes the state at once. The batches that it returns may be read at any time.
    `observed` is the period of the accepted rows, in ticks times `Clock.tick`.
    """

    def __init__(self, options: StreamOptions) -> None:
        self.options = options
        self.monitors = [Monitor(chronicle, options) for chronicle in options.chronicles]
        self.times: SequenceTimes | None = None
        self.neighbours: NeighbourRows | None = None
        self.observed: Interval | None = None
        self._warned: Counter[str] = Counter()

    @property
    def latest(self) -> int:
        """The number of the last row that was pushed."""
        return 0 if self.times is None else int(self.times.arrivals.totals[ROWS])

    @property
    def held(self) -> int:
        return sum(monitor.held for monitor in self.monitors)

    @property
    def undecided(self) -> dict[str, int]:
        return {it.tracker.chronicle.name: len(it.tracker.undecided) for it in self.monitors}

    def push(self, log: EventLog, behind: Int64s | None = None) -> Iterator[Batch]:
        """Dates of another kind than the earlier ones raise a `LogError`, and change nothing.

        The rows that `--where` has left out, which `log.unfiltered` has too, move time like any others.
        `behind` is the result of `times.read`, if that has been called for these rows already.
        """
        passing = None if log.unfiltered is None else log.row_numbers()
        if not len(log := log.unfiltered or log):
            return iter(())
        if (times := self.times) is None:
            times = self.times = SequenceTimes(self.options.delays(log.clock), log.clock)
            self.link_sequences(times)
        times.change_clock(shared_clock(times.clock, log))
        log = replace(on_clock(log, times.clock), sequences=times.coded(log.sequences))
        batches: list[Iterator[Batch]] = []
        while True:
            if batches or behind is None:
                behind = times.read(log, in_order_of_arrival=not batches)
            batches.append(self._accept(times, log, behind, passing))
            if not (restarted := behind == RESTARTED).any():
                return chain(*batches)
            log = _only(log, restarted)

    def reload(self, options: StreamOptions) -> None:
        """Go on with other chronicles. Those that are new or changed start from now.

        If they cannot be watched in this stream, an error is raised and nothing changes.
        """
        monitors = [Monitor(chronicle, options) for chronicle in options.chronicles]
        if (times := self.times) is not None:
            times.change_delays(options.delays(times.clock))
            earlier = {monitor.chronicle.name: monitor for monitor in self.monitors}
            for monitor in monitors:
                monitor.go_on_from(earlier.get(monitor.chronicle.name), times)
        self.options, self.monitors = options, monitors
        if times is not None:
            self.link_sequences(times, self.neighbours.state() if self.neighbours else None)

    def link_sequences(self, times: SequenceTimes, state: dict[str, Any] | None = None) -> None:
        """Set `neighbours`, if some chronicle needs them. They go on from the `state` of earlier ones."""
        hops, topology = max(map(hops_of, self.options.chronicles), default=0), self.options.topology
        self.neighbours = NeighbourRows(topology, hops, times) if hops and topology else None
        if self.neighbours and state:
            self.neighbours.restore(state)

    def wait(self, silence: DelayLike) -> Iterator[Batch]:
        """Advance every sequence's time, given that `silence` has passed since the stream's last row."""
        if (times := self.times) is None:
            return iter(())
        if parse_delay(silence).timed and not times.clock.timed and times.clock.unit is None:
            raise OptionError(
                "the wall clock cannot move dates that are plain numbers."
                " Say what 1 means in the log, with --unit s for example."
            )
        times.wait(floor(times.clock.ticks(silence, "wait")))
        return self._advance(times.advance(self._observed_ticks(times)), [])

    def close(self) -> Iterator[Batch]:
        if (times := self.times) is None:
            return iter(())
        return self._advance(times.close(self._observed_ticks(times)), [])

    def _accept(
        self, times: SequenceTimes, log: EventLog, behind: Int64s, passing: Int64s | None
    ) -> Iterator[Batch]:
        records = []
        if behind.any():
            self._warn(log, behind)
            is_late = behind > 0 if passing is None else (behind > 0) & np.isin(log.row_numbers(), passing)
            if len(late := np.flatnonzero(is_late)):
                records.append(
                    of_late_rows(log.take(late.astype(np.int32)), behind[late], self.options.attributes)
                )
            log = _only(log, (behind <= 0) & (behind != RESTARTED))
        if len(log):
            period = log.observed.scaled(log.clock.tick)
            self.observed = period if self.observed is None else hull(self.observed, period)
        if passing is not None:
            log = _only(log, np.isin(log.row_numbers(), passing))
        if self.neighbours:
            self.neighbours.note_unlinked(log)
        for monitor in self.monitors:
            monitor.push(log, self.neighbours)
        return self._advance(times.advance(self._observed_ticks(times)), records)

    def _observed_ticks(self, times: SequenceTimes) -> Interval:
        assert self.observed is not None
        return self.observed.scaled(1 / times.clock.tick)

    def _advance(self, watermarks: Watermarks, late: Batch) -> Iterator[Batch]:
        if self.neighbours:
            self.neighbours.advance(watermarks)
        # One task for each monitor is cheaper than one for each of its small searches.
        found = on_threads(lambda monitor: monitor.advance(watermarks, self.neighbours), self.monitors)
        first = late + [records for batch, _ in found for records in batch if records.size]
        return chain([first], ([records] for _, further in found for records in further))

    def _warn(self, log: EventLog, behind: Int64s) -> None:
        if row := self._row_to_warn_of("leap", log, behind == LEAP):
            notes.warning(
                f"{row} is far ahead of the rows before it. It is kept, but moves its sequence's time on only"
                f" if the next row agrees ({self._warned['leap']:,} so far; see --max-leap)."
            )
        if row := self._row_to_warn_of("late", log, behind > 0):
            delay = spell_delay(log.clock.delay(behind[behind > 0][0]), log.clock.timed)
            notes.warning(
                f"{row} is late by {delay} in its own sequence, and is left out"
                f" ({self._warned['late']:,} so far). Check the source's order, or raise --lateness."
            )
        has_deadlines = any(
            it.trigger or any(count.max is not None for count in it.counts) for it in self.options.chronicles
        )
        if has_deadlines and (row := self._row_to_warn_of("overtaken", log, behind == OVERTAKEN)):
            notes.warning(
                f"{row} came after other sequences had moved its time past it. It is kept, but an absence may"
                f" have been reported too soon ({self._warned['overtaken']:,} so far). Raise --lateness."
            )
        if row := self._row_to_warn_of("restart", log, behind == RESTARTED):
            notes.warning(
                f"Time begins again at {row}: the rows of that sequence keep coming from long before its"
                " latest date. Its partial matches are dropped."
            )

    def _row_to_warn_of(self, kind: str, log: EventLog, rows: Flags) -> str | None:
        """Count `rows`, and describe the first if the total has just reached 1, 10, 100 and so on."""
        before = self._warned[kind]
        after = self._warned[kind] = before + int(np.count_nonzero(rows))
        if after == before or (before and len(str(after)) == len(str(before))):
            return None
        first = np.array([rows.argmax()], np.int32)
        date = log.clock.plain_date(int(log.dates[first[0]]))
        return f"row {log.row_numbers(first)[0]:,} ({date})"


def _in_batches(batches: Iterable[Matches]) -> Iterator[Matches]:
    for matches in batches:
        for begin in range(0, len(matches), MOST_MATCHES):
            yield matches.at(slice(begin, begin + MOST_MATCHES))


def _only(log: EventLog, rows: Flags) -> EventLog:
    """The log of only these rows, with its observed period narrowed to them."""
    if rows.all():
        return log
    log = log.take(np.flatnonzero(rows).astype(np.int32))
    if not len(log):
        return log
    since, until = log.given_period
    first = log.observed.min if since else Fraction(int(log.dates.min()))
    last = log.observed.max if until else Fraction(int(log.dates.max()))
    return replace(log, observed=Interval(first, last, max_open=until))
