"""The core of streaming: one chronicle, followed through a log that comes in pieces."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import ceil, floor

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Interval
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer, Selection
from chronoc.recognition.streaming import certainty
from chronoc.recognition.streaming.carrying import among, appended, detached, no_rows, rows_for
from chronoc.recognition.streaming.horizon import Horizon, horizon_of

_FEW_ROWS = 5_000
"""Up to this many held rows, searching them all costs less than choosing among them."""


@dataclass
class Memory:
    """All that a tracker knows. Dates are ticks times `Clock.tick`, so that they outlast a change of clock.

    `held` are the rows within the horizon, of which disjoint matches have `spent` some. `observed` is the
    period of the pieces so far, and no row can now be dated before `reached`. Under `all`, `reported` are
    the matches that a search may find again. Under `first`, `finished` are the sequences that have matched.
    """

    held: EventLog
    spent: Flags
    reported: Matches
    finished: set[str]
    undecided: set[str]
    observed: Interval | None = None
    reached: Fraction | None = None


class Tracker:
    """Gives each match of the whole log once, as soon as it is certain, and holds only the rows it needs.

    `push` adds rows, in any order but for those of one date. `advance` promises that no later piece has
    a row before a date, and `close` that there is none at all. Both return matches, whose own `log`
    names their sequences. Those of one sequence and key come in order if there is a cooldown, which is left
    to the caller.

    >>> import chronoc
    >>> tracker = Tracker(chronoc.load({"version": 1, "chronicles": {"reply": {
    ...     "events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1, 5]"]}}}).chronicles["reply"])
    >>> tracker.push(chronoc.read_log([(0, "A"), (2, "A")]))
    >>> tracker.push(chronoc.read_log([(3, "B"), (6, "B")]))
    >>> tracker.advance(Fraction(4)).dates.T.tolist(), tracker.close().dates.T.tolist()
    ([[0, 3]], [[2, 6]])
    """

    def __init__(self, chronicle: Chronicle, select: Selection = "disjoint", closed: bool = False) -> None:
        self.chronicle, self.select, self.closed = chronicle, select, closed
        self._delays = horizon_of(chronicle)
        self._hopeful = certainty.hopeful(chronicle)
        self._has_rivals = certainty.has_rivals(chronicle, select)
        held = no_rows(chronicle)
        self.memory = Memory(held, np.zeros(0, np.bool_), Matches.none(chronicle, held), set(), set())

    @cached_property
    def horizon(self) -> Horizon:
        """In the unit of the log's dates, so it is known only after the first piece."""
        return self._delays.on(self.memory.held.clock, self.chronicle)

    @property
    def settled(self) -> Fraction | None:
        """Every match that ends before this date has been returned."""
        return None if self.memory.reached is None else self.memory.reached - self.horizon.ahead

    @property
    def undecided(self) -> set[str]:
        """Once closed, the sequences that have an occurrence with an undecided count."""
        return self.memory.undecided

    def push(self, log: EventLog) -> None:
        """Add a piece. The whole is observed from the first date that any piece is, to the last."""
        memory = self.memory
        memory.observed = _hull(memory.observed, log.observed.scaled(log.clock.tick))
        new = rows_for(self.chronicle, log, memory.held.types)
        memory.held = appended(memory.held, new)
        memory.spent = np.append(memory.spent, np.zeros(len(new), np.bool_))

    def advance(self, date: Fraction) -> Matches:
        """The matches that are certain, now that time has reached `date`. Rows may still come at it."""
        memory, settled = self.memory, self.settled
        if memory.observed is None:
            return self._none()
        memory.reached = date if memory.reached is None else max(date, memory.reached)
        start = None if self.closed else memory.observed.min
        found = self._search(settled, Interval(start, memory.reached, max_open=True), last=False)
        self._forget(settled)
        return found

    def close(self) -> Matches:
        """The matches that are left, now that the log has ended."""
        memory = self.memory
        if memory.observed is None:
            return self._none()
        observed = memory.observed
        if memory.reached is not None:
            observed = replace(_hull(observed, Interval(memory.reached, memory.reached)), min=observed.min)
        if not self.closed:
            self._note_undecided(observed)
        return self._search(self.settled, Interval() if self.closed else observed, last=True)

    def _search(self, since: Fraction | None, observed: Interval, last: bool) -> Matches:
        """The new matches that end from `since` on."""
        memory, tick = self.memory, self.memory.held.clock.tick
        low = None if since is None else ceil(since / tick)
        now = None if last or memory.reached is None or not self._has_rivals else memory.reached / tick
        log, positions = _of_active_sequences(memory.held, low, None if now is None else floor(now))
        if not len(log):
            return self._none()
        log = replace(log, observed=observed.scaled(1 / tick))
        recognizer, high = Recognizer(log), None
        if now is not None:
            wins_ties = certainty.wins_ties(recognizer.plan(self.chronicle), self.select)
            high = floor(now) if wins_ties else ceil(now) - 1
            if low is not None and high < low:
                return self._none()
        spent = memory.spent[positions] if self.select == "disjoint" else None
        found = recognizer.find(self.chronicle, self.select, spent, (low, high))
        if high is not None and self.chronicle.counts:
            found = self._certain(found, spent, high)
        return self._claimed(found, positions)

    def _certain(self, found: Matches, spent: Flags | None, high: int) -> Matches:
        """Those of `found` whose rows, or whose place, no undecided occurrence before them can take."""
        low = self._first_unsettled_tick()
        settled = found.ends < low
        if settled.all():
            return found
        if spent is not None:
            spent = spent.copy()
            spent[found.positions[:, settled]] = True
        hoped = Recognizer(found.log, closed=True).find(self._hopeful, self.select, spent, (low, high))
        return found.at(settled | certainty.unchallenged(found, hoped, self.select))

    def _claimed(self, found: Matches, positions: Int32s | slice) -> Matches:
        """Those of `found` that are new, which are remembered so that they never are again."""
        memory = self.memory
        if not len(found):
            return found
        if self.select == "disjoint":
            memory.spent[np.arange(len(memory.spent))[positions][found.positions]] = True
        elif self.select == "first":
            names = found.log.sequences.names.gather(found.sequences).to_list()
            found = found.at(np.array([name not in memory.finished for name in names]))
            memory.finished.update(names)
        else:
            unsettled = (
                found if self.settled is None else found.at(found.ends >= self._first_unsettled_tick())
            )
            if len(memory.reported):
                found = found.at(~among(found, memory.reported))
            memory.reported = detached(unsettled)
        return found

    def _forget(self, settled_before: Fraction | None) -> None:
        memory, settled, back = self.memory, self.settled, self.horizon.back
        assert settled is not None and memory.observed is not None and memory.observed.min is not None
        if self.chronicle.counts and not self.closed:
            # An occurrence that looks back past the log's start stays undecided. Its rows wait for that.
            opening = memory.observed.min + 2 * back
            if settled <= opening:
                return
            if settled_before is None or settled_before <= opening:
                self._note_undecided(Interval(memory.observed.min))
        kept = memory.held.dates >= ceil((settled - back) / memory.held.clock.tick)
        if not kept.all():
            memory.held = memory.held.take(np.flatnonzero(kept).astype(np.int32))
            memory.spent = memory.spent[kept]

    def _note_undecided(self, observed: Interval) -> None:
        held = self.memory.held
        if self.chronicle.counts and len(held):
            log = replace(held, observed=observed.scaled(1 / held.clock.tick))
            names = log.sequences.names.gather(Recognizer(log).undecided(self.chronicle))
            self.memory.undecided.update(names)

    def _first_unsettled_tick(self) -> int:
        assert self.settled is not None
        return ceil(self.settled / self.memory.held.clock.tick)

    def _none(self) -> Matches:
        return Matches.none(self.chronicle, self.memory.held)


def _hull(first: Interval | None, second: Interval) -> Interval:
    if first is None:
        return second
    assert first.min is not None and first.max is not None
    assert second.min is not None and second.max is not None
    last, included = max((first.max, not first.max_open), (second.max, not second.max_open))
    return Interval(min(first.min, second.min), last, max_open=not included)


def _of_active_sequences(
    held: EventLog, low: int | None, high: int | None
) -> tuple[EventLog, Int32s | slice]:
    """At least the sequences in which a match could end from `low` to `high`, and where their rows are."""
    recent = np.ones(len(held), np.bool_) if low is None else held.dates >= low
    if high is not None:
        recent &= held.dates <= high
    number = np.count_nonzero(recent)
    if number and (len(held) <= _FEW_ROWS or 4 * number > len(held)):
        return held, slice(None)
    active = np.zeros(len(held.sequences), np.bool_)
    active[held.sequences.codes[recent]] = True
    positions = np.flatnonzero(active.take(held.sequences.codes)).astype(np.int32)
    return held.take(positions), positions
