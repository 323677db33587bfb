"""The triggers of one chronicle in a stream, each reported once if it is certainly violated."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from math import ceil, floor

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.model import Chronicle, Selector
from chronoc.recognition.horizon import horizon_of, longest_delay
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import FOREVER, NEVER, Windows, shifted
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import PENDING, VIOLATED, trigger_outcomes
from chronoc.streaming.held_rows import no_rows, rows_for
from chronoc.streaming.late_start import LateStart
from chronoc.streaming.sequence_times import Watermarks
from chronoc.streaming.tracker import observed_periods


class Violations:
    """Decides each trigger as `conform` would in a log that is observed up to the sequence's watermark.

    `held` are the rows that a pending trigger may depend on, and `pending` marks those that may be pending
    triggers. `start` is set if the trigger was added to a running stream.
    """

    def __init__(self, chronicle: Chronicle, closed: bool) -> None:
        assert chronicle.trigger is not None
        self.chronicle, self.closed, self._horizon = chronicle, closed, horizon_of(chronicle)
        self._trigger = chronicle.events[chronicle.positions[chronicle.trigger]]
        self._alone = Chronicle(chronicle.name, (self._trigger,), same=chronicle.same)
        self.held, self.pending = no_rows(chronicle), np.zeros(0, np.bool_)
        self.shown: Sequence[str] = ()
        self.start: LateStart | None = None
        self._new_rows = 0

    def push(self, log: EventLog) -> None:
        new = rows_for(self.chronicle, log, self.held.types, self.shown)
        self.held, self._new_rows = concatenated(new, [self.held, new]), self._new_rows + len(new)
        self.pending = np.append(self.pending, _of_types(new, self._trigger.selector))

    def advance(self, watermarks: Watermarks) -> Matches | None:
        """The triggers that are now certainly violated, as matches of a chronicle of that one event."""
        if not len(self.held):
            return None
        rows, self._new_rows = self._rows_to_decide(watermarks), 0
        violated = self._decide(rows, watermarks) if len(rows) else None
        self._forget(watermarks)
        return violated

    def _rows_to_decide(self, watermarks: Watermarks) -> Int32s:
        """The rows of the sequences in which a pending trigger may have become violated."""
        codes = self.held.sequences.codes
        active = np.zeros(len(watermarks.reached), np.bool_)
        active[codes[self.pending]] = True
        if not watermarks.last:
            active &= watermarks.searched != FOREVER
            has_only_deadlines = not (self.chronicle.counts or self.chronicle.parts)
            if active.any() and has_only_deadlines and self.chronicle.network.consistent:
                active &= self._passed_a_deadline(watermarks)
        return np.flatnonzero(active.take(codes)).astype(np.int32)

    def _passed_a_deadline(self, watermarks: Watermarks) -> Flags:
        """For each sequence, whether the last date that a row allows for another event has just passed."""
        held, chronicle = self.held, self.chronicle
        codes, scale = held.sequences.codes, held.clock.ticks_per_unit(chronicle)
        before, now = shifted(watermarks.searched, -1).take(codes), watermarks.reached.take(codes)
        before[len(held) - self._new_rows :] = NEVER
        passed = np.zeros(len(watermarks.reached), np.bool_)
        for first, second in permutations(chronicle.events, 2):
            deadlines = shifted(held.dates, floor(longest_delay(chronicle, first.name, second.name) * scale))
            due = _of_types(held, first.selector) & (deadlines >= before) & (deadlines <= now)
            passed[codes[due]] = True
        return passed

    def _decide(self, rows: Int32s, watermarks: Watermarks) -> Matches:
        log, always = self.held.take(rows), np.full(len(watermarks.reached), FOREVER)
        observed, lag = observed_periods(watermarks, self.closed)
        recognizer = Recognizer(
            replace(log, observed=observed), self.closed and watermarks.last, Windows(-always, always, lag)
        )
        found = trigger_outcomes(recognizer, self.chronicle, certain=not watermarks.last)
        is_new = self.pending[rows[found.positions]] & (found.outcomes == VIOLATED)
        if self.start is not None:
            seen_from = self.start.first_seen(self.chronicle, watermarks, log.clock)
            is_new &= found.dates >= shifted(seen_from, self._reach_before_trigger()).take(found.sequences)
        waiting = rows[found.positions[found.outcomes == PENDING]]
        were_pending = self.pending[waiting]
        self.pending[rows], self.pending[waiting] = False, were_pending
        return Matches(
            self._alone,
            log,
            found.positions[None, is_new],
            found.dates[None, is_new],
            found.sequences[is_new],
        )

    def _reach_before_trigger(self) -> int:
        """How many ticks before a trigger the rows that meet it can lie. It is -1 if none can be earlier."""
        chronicle, trigger = self.chronicle, self._trigger.name
        if not chronicle.network.consistent:
            return -1
        leads = [longest_delay(chronicle, name, trigger) for name in chronicle.positions]
        starts = (count.start for count in chronicle.counts if count.start)
        leads += [longest_delay(chronicle, start.event, trigger) - start.offset for start in starts]
        return self._in_ticks(max(leads)) or -1

    def _forget(self, watermarks: Watermarks) -> None:
        """A trigger is decided a horizon after its date, and depends on rows as far back before it."""
        held, clock = self.held, self.held.clock
        back, ahead = (ceil(delay / clock.tick) for delay in self._horizon.on(clock, self.chronicle))
        keeps_from = watermarks.keeps_from.take(held.sequences.codes)
        self.pending &= held.dates >= shifted(keeps_from, -back - ahead)
        kept = (held.dates >= shifted(keeps_from, -2 * back - ahead)) & (keeps_from != FOREVER)
        if not kept.all():
            self.held, self.pending = held.take(np.flatnonzero(kept).astype(np.int32)), self.pending[kept]

    def _in_ticks(self, delay: Fraction) -> int:
        return ceil(delay * self.held.clock.ticks_per_unit(self.chronicle))


def _of_types(log: EventLog, selector: Selector) -> Flags:
    return np.array(list(map(selector.takes, log.types.code_of)), np.bool_).take(log.types.codes)
