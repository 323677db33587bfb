"""One chronicle's search after a small push: the recogniser's kernel, on a problem that is compiled once.

The problem is the chronicle's *relaxation*, which has no test on attributes, and so has every match of the
chronicle. If the two are the same, its matches are reported. Otherwise it only tells when a search is needed.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from math import ceil, floor

import numpy as np
import polars as pl

from chronoc.jit import Int32s, Int64s, stop_flag
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Count, Interval, Selector
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.horizon import horizon_of, longest_delay
from chronoc.recognition.kernel import find_disjoint
from chronoc.recognition.layout import overlap
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import UNBOUNDED, Cursors, shifted
from chronoc.streaming import buffer_kernels as kernels
from chronoc.streaming.buffer_kernels import CLOSER, DATE, ROW, SEQUENCE, SPENT, TYPE
from chronoc.streaming.held_rows import no_rows
from chronoc.streaming.records import RecordGroup, plain_matches
from chronoc.streaming.stream import Monitor

LONGEST_SPAN = UNBOUNDED // 4
"""The most ticks from the stream's first date to any other, and in any delay."""
NEW_ROWS = 20_000
"""A buffer is full once it has gained this many rows, or as many as it began with if that is more."""
_NO_LIMIT, _FEW_MATCHES = 2**40, 200
_ANY_PERIOD, _NO_ATTRIBUTES = Interval(), pl.DataFrame()


def can_be_buffered(monitor: Monitor, clock: Clock) -> bool:
    """Whether the chronicle takes only the log's own rows, of the types that it names."""
    chronicle = monitor.chronicle
    plain = all(one.types and not one.at_neighbour for one in chronicle.selectors)
    longest = sum(horizon_of(chronicle)) * clock.ticks_per_unit(chronicle)
    return plain and chronicle.network.consistent and not monitor.forecaster and longest < LONGEST_SPAN // 4


def is_exact(monitor: Monitor) -> bool:
    """Whether the kernel's matches on the types and dates alone are the monitor's match records."""
    has_more = monitor.cooldowns or monitor.throttle or (monitor.start and monitor.chronicle.counts)
    return monitor.tracker.select == "disjoint" and not monitor.tracker.shown and not has_more


def relaxation(chronicle: Chronicle) -> Chronicle:
    """The chronicle with no test on attributes. A count with a `max` only waits for its period to pass."""

    def relaxed(count: Count) -> Count:
        least, most = 0 if count.sum else count.min, None if count.max is None else _NO_LIMIT
        return Count(Selector(count.selector.types), count.start, count.end, least, most, own=count.own)

    return Chronicle(
        chronicle.name,
        tuple(replace(event, selector=Selector(event.selector.types)) for event in chronicle.events),
        chronicle.constraints,
        chronicle.timed,
        chronicle.within,
        counts=tuple(map(relaxed, chronicle.counts)),
    )


class BufferedSearch:
    """A copy of a monitor's held rows that new rows are appended to, and the problem that searches them.

    `types` names the codes of the types in a push. `origin` is the first observed date, in ticks.
    """

    def __init__(self, monitor: Monitor, types: Sequence[str], clock: Clock, origin: int) -> None:
        self.monitor, self._clock = monitor, clock
        chronicle, tracker = monitor.chronicle, monitor.tracker
        self._types = tracker.held.types.names
        code_of = tracker.held.types.code_of
        self._own_types = np.array([code_of.get(name, -1) for name in types], np.int32)
        self.is_exact = is_exact(monitor)
        searched = chronicle if self.is_exact else relaxation(chronicle)
        # The observed period is as long as it can be, and each sequence's lag cuts it short.
        period = Interval(Fraction(origin), Fraction(origin + 2 * LONGEST_SPAN), max_open=True)
        log = replace(no_rows(chronicle), clock=clock, observed=period)
        compiled = CompiledChronicle(
            searched, Domains(log), replace(period, min=None) if tracker.closed else period
        )
        self._problem = compiled.earliest(compiled.every)

        domains = list(dict.fromkeys(searched.selectors))
        self._domain_of = np.array(list(map(domains.index, searched.selectors)), np.int64)
        self._takes = np.array([[name in domain.types for name in code_of] for domain in domains])
        self._closes = self._takes[self._domain_of[: compiled.size][self._problem.events["closes"]]].any(
            axis=0
        )
        back, ahead = (delay * compiled.scale for delay in horizon_of(chronicle))
        hold_back = int(not tracker.may_report_at_the_watermark()) if tracker.waits else -1
        end = 2 * LONGEST_SPAN if chronicle.counts else 0
        self._limits = np.array([origin, end, ceil(back), floor(ahead), hold_back], np.int64)
        self._cooldown = floor((chronicle.cooldown or 0) * compiled.scale) + floor(ahead)
        if chronicle.trigger is not None:
            self._prepare_deadlines(chronicle, chronicle.trigger, compiled.scale)
        self._capacity = 0
        self.load()

    def _prepare_deadlines(self, chronicle: Chronicle, trigger: str, scale: Fraction) -> None:
        place, code_of = chronicle.positions[trigger], self.monitor.tracker.held.types.code_of
        others = chronicle.events[:place] + chronicle.events[place + 1 :]
        self._trigger_types = self._takes[self._domain_of[place]]
        self._spent_is_met = not any(overlap(chronicle.events[place].selector, it.selector) for it in others)
        deadlines = [
            (code_of[name], floor(longest_delay(chronicle, first.name, second.name) * scale))
            for first, second in permutations(() if chronicle.counts else chronicle.events, 2)
            for name in first.selector.types
        ]
        self._deadlines = np.array(deadlines, np.int64).reshape(-1, 2)

    def load(self) -> None:
        """Copy the monitor's rows. The buffer is a new one, since earlier records may still read the old."""
        held, spent = self.monitor.tracker.held, self.monitor.tracker.spent
        new_rows = NEW_ROWS // 10 if self.monitor.violations else NEW_ROWS  # Deadlines scan the buffer.
        self.size, self.full_size = len(held), len(held) + max(len(held), new_rows)
        self._buffer = np.empty((CLOSER + 1, 2 * self.full_size), np.int64)
        columns = held.dates, held.types.codes, held.sequences.codes, held.row_numbers(), spent
        self._buffer[: len(columns), : len(held)] = columns
        self._sizes, self._latest = np.zeros(2, np.int64), np.full(len(held.sequences), -1)
        order = held.dates.argsort(kind="stable")
        kernels.link_rows(self._buffer, self._sizes, self._latest, order, self._closes)
        if not self._buffer.shape[1] <= self._capacity <= 16 * self._buffer.shape[1]:
            self._allocate(self._buffer.shape[1])
        self._repeats_due = None
        if self.monitor.cooldowns and (groups := self.monitor.cooldowns.open).last is not None:
            assert groups.repeats is not None
            repeated = np.flatnonzero(groups.repeats)
            self._repeats_due = groups.sequences[repeated], shifted(groups.last[repeated], self._cooldown)

    def _allocate(self, capacity: int) -> None:
        length, problem = capacity * len(self._takes), self._problem
        rows = Rows(np.empty(length, np.int32), np.empty(length, np.int64), np.empty(length, np.int32))
        self._ranges, windows = (
            np.zeros((2, len(self._domain_of)), np.int64),
            np.empty(3 * capacity, np.int64),
        )
        begin, end = self._ranges
        self._problem = problem._replace(rows=rows, begin=begin, end=end, values=windows, windows_at=0)
        self._cursors = Cursors.at_start(self._problem, stop_flag())._replace(
            spent=np.zeros(capacity, np.bool_)
        )
        self._found, self._capacity = np.empty((len(problem.events), capacity), np.int32), capacity
        outputs = (*rows, self._ranges, self._cursors.ahead, windows, self._cursors.spent)
        self._layout = (self._limits, self._takes, self._domain_of, *outputs)

    def store(self) -> None:
        """Tell the monitor which rows are spent, once it has been given all of the buffer's rows."""
        self.monitor.tracker.spent = self._buffer[SPENT, : self.size].astype(np.bool_)

    def push(
        self, dates: Int64s, types: Int32s, sequences: Int32s, first_row: int, watermarks: Int64s
    ) -> Int32s | bool:
        """Append rows. Return the places of the new matches' rows, or whether the monitor must advance.

        `watermarks` is as `SequenceTimes.move` returns it.
        """
        if (needed := self.size + len(dates) + 1) > self._buffer.shape[1]:
            smaller, self._buffer = self._buffer, np.empty((CLOSER + 1, needed + self.full_size), np.int64)
            self._buffer[:, : self.size] = smaller[:, : self.size]
            if self._buffer.shape[1] > self._capacity:
                self._allocate(self._buffer.shape[1])
        if len(self._latest) < watermarks.shape[1]:
            self._latest = np.append(self._latest, np.full(watermarks.shape[1] - len(self._latest), -1))
        buffer, sizes, latest, limits, old_size = (
            self._buffer,
            self._sizes,
            self._latest,
            self._limits,
            self.size,
        )
        outcome = kernels.append_rows(
            dates,
            types,
            sequences,
            first_row,
            watermarks,
            buffer,
            sizes,
            latest,
            self._own_types,
            self._closes,
            limits,
        )
        self.size = sizes.item(kernels.SIZE)
        if self._repeats_due and (watermarks[1].take(self._repeats_due[0]) > self._repeats_due[1]).any():
            return True
        if self.monitor.violations and kernels.may_be_violated(
            buffer,
            old_size,
            self.size,
            watermarks,
            limits,
            self._trigger_types,
            self._spent_is_met,
            self._deadlines,
        ):
            return True
        if outcome != kernels.SEARCH or not kernels.lay_out(watermarks, buffer, sizes, latest, *self._layout):
            return outcome == kernels.TOO_DISORDERED
        problem, found = self._problem, self._found
        number = find_disjoint(problem, self._cursors, 0, UNBOUNDED - 1, not self.is_exact, found)
        if not number or not self.is_exact:
            return number > 0
        if not kernels.take_matches(buffer, found, number, problem.rows.positions, watermarks, limits):
            return True
        return found[:, :number].copy()

    def records(self, positions: Int32s, sequence_names: pl.Series) -> RecordGroup:
        """The records of the matches that `push` has just returned. They are built only on demand."""
        buffer, monitor, size = self._buffer[: ROW + 1, : self.size], self.monitor, positions.shape[1]

        def matches() -> Matches:
            dates = buffer[DATE][positions]
            first = int((buffer[DATE] >= dates.min()).argmax())  # The rows before this one play no part.
            rows = buffer[:, first:]
            types, sequences = rows[TYPE].astype(np.int32), rows[SEQUENCE].astype(np.int32)
            labels = Categorical(types, self._types), Categorical(sequences, sequence_names)
            log = EventLog(rows[DATE], *labels, self._clock, _ANY_PERIOD, _NO_ATTRIBUTES, rows[ROW])
            return Matches(monitor.chronicle, log, positions - first, dates, sequences[positions[0] - first])

        records = RecordGroup("match", size, lambda: monitor.records("match", matches()).table())
        if size > _FEW_MATCHES or monitor.chronicle.summary:
            return records
        return records._replace(plain=lambda: plain_matches(matches()))
