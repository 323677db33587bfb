"""A set of chronicles on a stream: lateness, cooldowns and forecasts, over a tracker for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from chronoc.errors import OptionError
from chronoc.jit import Int64s, on_threads
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Interval, parse_delay
from chronoc.model.delays import DelayLike, spell_delay
from chronoc.progress import notes
from chronoc.recognition.recognizer import Selection
from chronoc.recognition.streaming.clocks import on_clock, shared_clock
from chronoc.recognition.streaming.forecasts import Forecaster
from chronoc.recognition.streaming.horizon import horizon_of
from chronoc.recognition.streaming.incidents import Incidents
from chronoc.recognition.streaming.records import Records, of_late_rows, of_matches
from chronoc.recognition.streaming.tracker import Tracker
from chronoc.recognition.streaming.watermark import MAJORITY, Verdict, Watermark

Round = list[Records]
"""Records whose dates are on one clock."""

_DAY = 86_400


@dataclass(frozen=True)
class Rules:
    """What decides a stream's records. `lateness` and `max_leap` default by the kind of date."""

    chronicles: Sequence[Chronicle]
    select: Selection = "disjoint"
    closed: bool = False
    forecast: bool = False
    lateness: DelayLike | None = None
    max_leap: DelayLike | None = None

    def watermark(self, clock: Clock) -> Watermark:
        def delay(value: DelayLike, option: str) -> Fraction:
            return clock.ticks(value, option) * clock.tick

        lateness = Fraction(clock.timed) if self.lateness is None else delay(self.lateness, "--lateness")
        if self.max_leap is not None:
            return Watermark(lateness, max(lateness, delay(self.max_leap, "--max-leap")))
        reach = lateness + max((sum(horizon_of(it).on(clock, it)) for it in self.chronicles), default=0)
        if clock.timed or clock.unit:
            return Watermark(lateness, max(10 * reach, _DAY / (clock.unit or Fraction(1))))
        return Watermark(lateness, max(1000 * reach, Fraction(100_000)))


class Lane:
    """One chronicle's share of a stream."""

    def __init__(self, chronicle: Chronicle, rules: Rules) -> None:
        self.tracker = Tracker(chronicle, rules.select, rules.closed)
        self.incidents = None if chronicle.cooldown is None else Incidents(chronicle)
        self.forecaster = Forecaster(chronicle, rules.select, rules.closed) if rules.forecast else None

    def push(self, log: EventLog) -> None:
        self.tracker.push(log)
        if self.forecaster:
            self.forecaster.push(log)

    def advance(self, now: Fraction, last: bool) -> Iterator[Records]:
        if self.forecaster:
            yield from self.forecaster.advance(now, last)
        matches = self.tracker.close() if last else self.tracker.advance(now)
        if self.incidents is None:
            yield of_matches("match", matches)
        else:
            yield of_matches("match", self.incidents.add(matches))
            yield of_matches("repeats", self.incidents.over(None if last else self.tracker.settled))


class Stream:
    """Takes logs in their order of arrival. `clock` and `watermark` are set by the first row."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.lanes = [Lane(chronicle, rules) for chronicle in rules.chronicles]
        self.clock: Clock | None = None
        self.watermark: Watermark | None = None
        self._late_rows = self._leaps = 0

    @property
    def latest(self) -> Fraction | None:
        return None if self.watermark is None else self.watermark.latest

    def push(self, log: EventLog) -> list[Round]:
        rounds = []
        while len(log):
            self.clock = log.clock if self.clock is None else shared_clock(self.clock, log)
            self.watermark = self.watermark or self.rules.watermark(self.clock)
            log = on_clock(log, self.clock)
            verdict = self.watermark.judge(_dated_by_starts(log))
            rounds.append(self._accept(log, verdict))
            if verdict.judged == len(log):
                break
            log = _only(log, np.arange(verdict.judged, len(log)))
            rounds.append(self._begin_again(log))
        return rounds

    def wait(self, silence: DelayLike) -> list[Round]:
        """Move time on, to this long after the latest date."""
        if self.clock is None or self.watermark is None or self.watermark.latest is None:
            return []
        if parse_delay(silence).timed and not self.clock.timed and self.clock.unit is None:
            raise OptionError(
                "the wall clock cannot move dates that are plain numbers."
                " Say what 1 means in the log, with --unit s for example."
            )
        self.watermark.move_to(self.watermark.latest + self.clock.ticks(silence, "wait") * self.clock.tick)
        return [self._advance(self.watermark.reached, last=False)]

    def close(self) -> list[Round]:
        if self.watermark is None or self.watermark.reached is None:
            return []
        return [self._advance(self.watermark.reached + self.watermark.lateness, last=True)]

    def _accept(self, log: EventLog, verdict: Verdict) -> Round:
        assert self.watermark is not None
        self._warn(log, verdict)
        records = []
        if len(verdict.late):
            records.append(of_late_rows(log.take(verdict.late.astype(np.int32)), verdict.behind))
        if len(verdict.late) or verdict.judged < len(log):
            log = _only(log, np.delete(np.arange(verdict.judged), verdict.late))
        if not len(log):
            return records
        for lane in self.lanes:
            lane.push(log)
        return records + self._advance(self.watermark.reached, last=False)

    def _advance(self, now: Fraction | None, last: bool) -> Round:
        assert now is not None
        # A lane's own small searches then stay on its thread, which saves handing each over.
        found = on_threads(lambda lane: list(lane.advance(now, last)), self.lanes)
        return [records for groups in found for records in groups if records.size]

    def _begin_again(self, log: EventLog) -> Round:
        """End the stream whose time was wrong, and begin another with `log`."""
        notes.warning(
            f"the stream's time was {self._latest_text()}, but the rows keep coming from long before that."
            f" Time begins again at {_row(log, 0)}, and partial matches are dropped."
        )
        [records], old = self.close(), self.lanes
        self.lanes = [Lane(chronicle, self.rules) for chronicle in self.rules.chronicles]
        self.watermark = replace(self.rules.watermark(log.clock), support=MAJORITY)
        for before, lane in zip(old, self.lanes, strict=True):
            lane.tracker.memory.finished = before.tracker.memory.finished
        return records

    def _warn(self, log: EventLog, verdict: Verdict) -> None:
        leaps, late = self._leaps, self._late_rows
        self._leaps, self._late_rows = leaps + len(verdict.leaps), late + len(verdict.late)
        if _is_milestone(leaps, self._leaps):
            notes.warning(
                f"{_row(log, verdict.leaps[-1])} is far ahead of the rows before it. It is kept, but moves"
                f" time on only if the next row agrees ({self._leaps:,} so far; see --max-leap)."
            )
        if _is_milestone(late, self._late_rows):
            behind = spell_delay(log.clock.delay(verdict.behind[-1]), log.clock.timed)
            notes.warning(
                f"{_row(log, verdict.late[-1])} is late by {behind}, and is left out"
                f" ({self._late_rows:,} so far). The latest date is {self._latest_text()}:"
                " check the source's clock, or raise --lateness."
            )

    def _latest_text(self) -> object:
        assert self.clock and self.watermark and self.watermark.latest is not None
        return self.clock.plain_date(int(self.watermark.latest / self.clock.tick))


def _dated_by_starts(log: EventLog) -> EventLog:
    """A row with an end tells of the future, so only its start says how far the stream has come."""
    if "end" not in log.options or log.rows is None:
        return log
    is_end = np.diff(log.rows, prepend=-1) == 0
    return replace(log, dates=log.dates[np.arange(len(log)) - is_end])


def _is_milestone(before: int, after: int) -> bool:
    """Whether a count has passed 1, 10, 100..., so that a flood of faults is no flood of warnings."""
    return after > before and (not before or len(str(after)) > len(str(before)))


def _row(log: EventLog, position: int) -> str:
    [number] = log.row_numbers(np.array([position], np.int32))
    return f"row {number:,} ({log.clock.plain_date(int(log.dates[position]))})"


def _only(log: EventLog, positions: Int64s) -> EventLog:
    """These rows, as if the others had never come."""
    log = log.take(positions.astype(np.int32))
    if not len(log):
        return log
    since, until = log.given_period
    first = log.observed.min if since else Fraction(int(log.dates.min()))
    last = log.observed.max if until else Fraction(int(log.dates.max()))
    return replace(log, observed=Interval(first, last, max_open=until))
