"""One chronicle's search after a small push: the recogniser's kernel, on problems that are compiled once.

The search is *exact* if it finds the records that the chronicle's monitor would. Otherwise it looks for the
chronicle's relaxation, and only tells when the monitor has to search.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import ceil, floor

import numpy as np

from chronoc.jit import Flags, Int32s, Int64s, stop_flag
from chronoc.logs.cells import passes
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Condition, Interval, Selector
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.horizon import horizon_of
from chronoc.recognition.kernel import find_all, find_disjoint
from chronoc.recognition.layout import overlap
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import FOREVER, UNBOUNDED, Cursors, shifted
from chronoc.streaming import buffer_kernels as kernels
from chronoc.streaming.buffer_kernels import DATE, DOMAINS, GROUP, ROW, SEQUENCE, SPENT, TYPE, UNMET
from chronoc.streaming.coded_rows import FIRST_FILLED, RowCodes
from chronoc.streaming.held_rows import detached, laid_out, matches_on_clock, no_rows, rows_for
from chronoc.streaming.records import Batch, Kind, RecordGroup, plain_matches
from chronoc.streaming.relaxation import deadlines_of, needs_no_relaxing, relaxation
from chronoc.streaming.sequence_times import SequenceTimes
from chronoc.streaming.stream import Monitor
from chronoc.streaming.thinning import Thinning

LONGEST_SPAN = UNBOUNDED // 4
"""The most ticks from the stream's first date to any other, and in any delay."""
NEW_ROWS = 20_000
"""A buffer is full once it has gained this many rows, or as many as it began with if that is more."""
_FEW_MATCHES, _MOST_DOMAINS = 200, 62
_NOT_KEYED = np.zeros((2, 0), np.int64)


def can_be_buffered(monitor: Monitor, clock: Clock) -> bool:
    """Whether the chronicle takes only the log's own rows, of the types that it names."""
    chronicle, selectors = monitor.chronicle, set(monitor.chronicle.selectors)
    plain = all(one.types and not one.at_neighbour for one in selectors) and len(selectors) <= _MOST_DOMAINS
    longest = sum(horizon_of(chronicle)) * clock.ticks_per_unit(chronicle)
    return plain and chronicle.network.consistent and not monitor.forecaster and longest < LONGEST_SPAN // 4


def is_exact(monitor: Monitor, coded: Collection[str]) -> bool:
    chronicle, tracker = monitor.chronicle, monitor.tracker
    has_cells = needs_no_relaxing(chronicle, coded) and all(name in coded for name in tracker.shown)
    return has_cells and tracker.select == "disjoint" and not (monitor.start and chronicle.counts)


class _BufferProblem:
    """A chronicle compiled for a buffer's `domains`. With `for_each_head`, it finds a match for each head."""

    def __init__(
        self,
        chronicle: Chronicle,
        domains: Sequence[Selector],
        clock: Clock,
        period: Interval,
        observed: Interval,
        for_each_head: bool = False,
    ) -> None:
        log = replace(no_rows(chronicle), clock=clock, observed=period)
        compiled = CompiledChronicle(chronicle, Domains(log), observed)
        self.problem = compiled.earliest(compiled.every, first_event=int(for_each_head))
        self.domain_of = np.array(list(map(domains.index, chronicle.selectors)), np.int64)
        self._for_each_head = for_each_head

    def allocate(self, rows: Rows, spent: Flags) -> None:
        begin, end = ranges = np.zeros((2, len(self.domain_of)), np.int64)
        windows = np.empty(3 * rows.size, np.int64)
        self.problem = self.problem._replace(rows=rows, begin=begin, end=end, values=windows, windows_at=0)
        cursors = Cursors.at_start(self.problem, stop_flag())
        self._cursors = (
            cursors._replace(one_for_each_head=True) if self._for_each_head else cursors._replace(spent=spent)
        )
        self.found = np.empty((len(self.problem.events), len(spent) + 1), np.int32)
        self._outputs = ranges, cursors.ahead, windows

    def solve(
        self,
        inputs: tuple[Int64s, Int64s, Int64s, Int32s, Int64s],
        only_first: bool = False,
        only_unsettled: bool = False,
    ) -> int:
        """Fill `found`, and return the number of matches. `set_ranges` takes the `inputs` first."""
        if not kernels.set_ranges(*inputs, self.domain_of, only_unsettled, *self._outputs):
            return 0
        if self._for_each_head:
            return find_all(self.problem, self._cursors, 0, UNBOUNDED - 1, self.found)
        return find_disjoint(self.problem, self._cursors, 0, UNBOUNDED - 1, only_first, self.found)


class BufferedSearch:
    """A copy of a monitor's rows that new rows are appended to. Call `load` first, and `store` at the end.

    `origin` is the first observed date, in ticks.
    """

    def __init__(self, monitor: Monitor, times: SequenceTimes, codes: RowCodes, origin: int) -> None:
        self.monitor, self._times, self._capacity = monitor, times, 0
        self.is_exact = is_exact(monitor, codes.attributes)
        chronicle = monitor.chronicle if self.is_exact else relaxation(monitor.chronicle, codes.attributes)
        self._key, self._domains = chronicle.same, list(dict.fromkeys(chronicle.selectors))
        self._conditions: dict[str, list[tuple[int, Condition]]] = {name: [] for name in self._key}
        """For each attribute that is tested, the conditions on it, each after the number of its domain."""
        for number, domain in enumerate(self._domains):
            for condition in domain.where:
                self._conditions.setdefault(condition.attribute, []).append((number, condition))
        self._domains_of = np.array(
            [
                sum(it.takes(name) << bit for bit, it in enumerate(self._domains))
                for name in codes.types.code_of
            ]
        )
        self._compile(chronicle, origin)

    def _compile(self, chronicle: Chronicle, origin: int) -> None:
        tracker, trigger, clock = self.monitor.tracker, self.monitor.chronicle.trigger, self._times.clock
        # The observed period is as long as it can be, and each sequence's lag cuts it short.
        period = Interval(Fraction(origin), Fraction(origin + 2 * LONGEST_SPAN), max_open=True)
        observed, context = (
            replace(period, min=None) if tracker.closed else period,
            (self._domains, clock, period),
        )
        self._matches = matches = _BufferProblem(chronicle, *context, observed)
        self._possible = self._met = None
        if self.is_exact and chronicle.counts and tracker.waits:
            self._possible = _BufferProblem(tracker.optimistic, *context, Interval())
        scale, triggering = clock.ticks_per_unit(chronicle), 0
        if trigger is not None:
            place, events = chronicle.positions[trigger], chronicle.events
            others, triggering = events[:place] + events[place + 1 :], 1 << int(matches.domain_of[place])
            self._spent_is_met = not any(overlap(events[place].selector, it.selector) for it in others)
            self._deadlines = deadlines_of(self.monitor.chronicle, matches.domain_of.tolist(), scale)
            if self.is_exact:
                trigger_first = replace(chronicle, events=(events[place], *others))
                self._met = _BufferProblem(trigger_first, *context, observed, for_each_head=True)
        closing = set(matches.domain_of[: len(chronicle.events)][matches.problem.events["closes"]].tolist())
        back, ahead = (delay * scale for delay in horizon_of(self.monitor.chronicle))
        hold_back = int(not tracker.may_report_at_the_watermark()) if tracker.waits else -1
        end, bits = 2 * LONGEST_SPAN if chronicle.counts else 0, sum(1 << domain for domain in closing)
        self._limits = np.array(
            [origin, end, ceil(back), floor(ahead), hold_back, bits, triggering], np.int64
        )
        self._cooldown = floor((self.monitor.chronicle.cooldown or 0) * scale) + floor(ahead)
        # The buffer's matches have groups in place of sequences, so their chronicle has no key.
        self._keyless, self._no_log = (
            replace(chronicle, same=()),
            replace(no_rows(chronicle), clock=clock),
        )

    def load(self, codes: RowCodes) -> None:
        """Copy the monitor's state. The buffer is a new one, since earlier records may still read the old.

        The rows of the matches that a cooldown or a throttle remembers come first, and are in no domain.
        """
        monitor, self._codes = self.monitor, codes
        self._group_numbers = [defaultdict[int, int](count().__next__) for _ in self._key]
        self._passing = {name: np.zeros(0, np.int64) for name in self._conditions}
        held, thinning = monitor.tracker.held, monitor.thinning
        remembered = [thinning.open, thinning.kept] if thinning else []
        remembered = [detached(matches_on_clock(matches, codes.clock)) for matches in remembered]
        rows = np.concatenate([codes.rows(log) for log in (*(it.log for it in remembered), held)])
        self._first, self.size = first, size = len(rows) - len(held), len(rows)
        self.full_size = size + max(size, NEW_ROWS)
        self._buffer = buffer = np.empty((DATE + codes.width, self.full_size + NEW_ROWS), np.int64)
        buffer[DATE:, :size], buffer[SPENT, first:size] = rows.T, monitor.tracker.spent
        buffer[GROUP, :size], passing = (
            self._keyed(rows) if self._conditions else (buffer[SEQUENCE, :size], -1)
        )
        buffer[DOMAINS, :size], buffer[UNMET, :size] = self._domains_of.take(buffer[TYPE, :size]) & passing, 0
        if violations := monitor.violations:
            is_pending = np.isin(held.row_numbers(), violations.held.row_numbers()[violations.pending])
            is_pending &= buffer[DOMAINS, first:size] & self._limits[kernels.TRIGGERING] != 0
            buffer[UNMET, first:size] = is_pending & ~(monitor.tracker.spent & self._spent_is_met)
        self._sizes, self._groups = np.array([size, 0, 0]), np.zeros((2, 0), np.int64)
        self._make_room(0, len(self._times.clocks))
        order = first + held.dates.argsort(kind="stable")
        kernels.chain_rows(buffer, self._sizes, self._groups, order, self._limits)
        self._thinning = None
        self._repeats_due: tuple[Int64s, Int64s] | None = None
        if remembered:
            self._thinning = own = Thinning(self._keyless, shares_log=True)
            own.open, own.kept = (
                replace(self._at(it.positions + offset), repeats=it.repeats, last=it.last)
                for it, offset in zip(remembered, (0, len(remembered[0].log)), strict=True)
            )
            self._note_repeats(own.open)

    def store(self) -> None:
        """Give the monitor what has been decided here, once it has been given all of the buffer's rows."""
        monitor, rows = self.monitor, self._buffer[:, self._first : self.size]
        monitor.tracker.spent = rows[SPENT].astype(np.bool_)
        if violations := monitor.violations:
            violations.pending &= ~np.isin(violations.held.row_numbers(), rows[ROW, rows[UNMET] == 0])
        if self.is_exact and self._thinning and monitor.thinning:
            monitor.thinning.open, monitor.thinning.kept = (
                laid_out(monitor.chronicle, self._log_of(it.positions.T.ravel()), it.repeats, it.last)
                for it in (self._thinning.open, self._thinning.kept)
            )

    def _make_room(self, rows: int, sequences: int) -> None:
        if (needed := self.size + rows + 1) > self._buffer.shape[1]:
            smaller = self._buffer
            self._buffer = np.empty((len(smaller), needed + self.full_size), np.int64)
            self._buffer[:, : self.size] = smaller[:, : self.size]
        if (groups := len(self._group_numbers[-1]) if self._key else sequences) > self._groups.shape[1]:
            self._groups = np.hstack([self._groups, np.repeat([[-1], [FOREVER]], groups, axis=1)])
        if not (capacity := self._buffer.shape[1]) <= self._capacity <= 16 * capacity:
            length, self._capacity = capacity * len(self._domains), capacity
            self._rows = Rows(
                np.empty(length, np.int32), np.empty(length, np.int64), np.empty(length, np.int32)
            )
            self._starts, self._spent = (
                np.zeros(len(self._domains) + 1, np.int64),
                np.zeros(capacity, np.bool_),
            )
            for problem in filter(None, (self._matches, self._possible, self._met)):
                problem.allocate(self._rows, self._spent)

    def _keyed(self, rows: Int64s) -> Int64s:
        """Each row's group, and the bits of the domains whose conditions it meets."""
        keyed, groups = np.empty((2, len(rows)), np.int64), rows[:, SEQUENCE - DATE]
        passing: Int64s | int = -1
        for name, group_of in zip(self._key, self._group_numbers, strict=True):
            keys = groups << 32 | rows[:, self._codes.place_of(name)]
            groups = np.fromiter(map(group_of.__getitem__, keys.tolist()), np.int64, len(keys))
        for name in self._conditions:
            passing &= self._domains_by_value(name).take(rows[:, self._codes.place_of(name)], mode="clip")
        keyed[0], keyed[1] = groups, passing
        return keyed

    def _domains_by_value(self, name: str) -> Int64s:
        """For each code of an attribute, the bits of the domains that it does not rule out."""
        known, codes = self._passing[name], self._codes.attributes[name]
        tests = self._conditions[name]
        # With no condition, every filled value is like the first.
        if len(new := range(len(known), len(codes.cells) if tests else FIRST_FILLED + 1)):
            bits, cells = np.full(len(new), -1), codes.column([*new] if tests else [])
            for bit, condition in tests:
                bits[~passes(cells, condition)] &= ~(1 << bit)
            known = self._passing[name] = np.append(known, bits)
            known[: FIRST_FILLED * (name in self._key)] = 0
        return known

    def push(self, rows: Int64s, watermarks: Int64s) -> Batch | None:
        """Append coded rows, and return the new records, or None if the monitor must advance.

        `watermarks` is as `SequenceTimes.move` returns it.
        """
        keyed = self._keyed(rows) if self._conditions and len(rows) else _NOT_KEYED
        self._make_room(len(rows), watermarks.shape[1])
        buffer, sizes, limits, old_size = self._buffer, self._sizes, self._limits, self.size
        state = watermarks, buffer, sizes, self._groups
        outcome = kernels.append_rows(rows, keyed, *state, self._domains_of, limits)
        self.size, due = sizes.item(kernels.SIZE), self._repeats_due
        has_repeats = due is not None and (watermarks[1].take(due[0]) > due[1]).any()
        if outcome == kernels.TOO_DISORDERED or (has_repeats and not self.is_exact):
            return None
        inputs = watermarks, buffer, limits, self._rows.positions, self._starts
        if outcome == kernels.SEARCH:
            kernels.lay_out(*state, limits, *self._rows, self._starts, self._spent)
            if self._met and sizes.item(kernels.TRIGGERS) and (number := self._met.solve(inputs)):
                buffer[UNMET, self._rows.positions.take(self._met.found[0, :number])] = 0
        if sizes.item(kernels.TRIGGERS) and kernels.may_be_violated(
            *state, limits, old_size, self._deadlines
        ):
            return None
        records = []
        if outcome == kernels.SEARCH and (number := self._matches.solve(inputs, not self.is_exact)):
            if not self.is_exact:
                return None
            records = self._take_matches(number, inputs)
            has_repeats = has_repeats or self._repeats_due is not due
        if has_repeats and self._thinning:
            records += self._take_repeats(self._thinning, watermarks)
        return records

    def _take_matches(self, number: int, inputs: tuple[Int64s, Int64s, Int64s, Int32s, Int64s]) -> Batch:
        """The records of those of the matches just found that are certain, as `Tracker` decides that."""
        (watermarks, buffer, limits, positions, _), found = inputs, self._matches.found
        matches = buffer, found, number, positions, watermarks, limits
        if self._possible and kernels.free_unsettled(*matches, self._spent):
            possible = self._possible.solve(inputs, only_unsettled=True)
            number = kernels.keep_certain(*matches, self._rows.groups, self._possible.found, possible)
        places = positions.take(found[:, :number])
        buffer[SPENT, places] = 1
        if number and (thinning := self._thinning):
            new = self._at(places)
            if self.monitor.chronicle.cooldown is not None:
                new = replace(new, repeats=np.zeros(number, np.int64), last=new.ends)
            if (places := thinning.add(new).positions).shape[1] < number:
                self._note_repeats(thinning.open)
        return [self._records("match", places)] if places.size else []

    def _take_repeats(self, thinning: Thinning, watermarks: Int64s) -> Batch:
        def settled(matches: Matches) -> Int64s:
            reached = watermarks[1].take(self._buffer[SEQUENCE].take(matches.positions[0]))
            return shifted(reached, -self._limits.item(kernels.AHEAD))

        ended = thinning.take_ended(settled, self._codes.clock)
        self._note_repeats(thinning.open)
        return [self._records("repeats", ended.positions, ended.repeats, ended.last)] if len(ended) else []

    def _note_repeats(self, groups: Matches) -> None:
        """Note the sequences that have repeats to report, and the watermarks after which they are due."""
        self._repeats_due = None
        if (
            groups.repeats is not None
            and groups.last is not None
            and len(repeated := groups.repeats.nonzero()[0])
        ):
            sequences = self._buffer[SEQUENCE].take(groups.positions[0].take(repeated))
            self._repeats_due = sequences, groups.last.take(repeated) + self._cooldown

    def _at(self, places: Int32s) -> Matches:
        """The matches whose rows have these places in the buffer, with their groups as their sequences."""
        dates, groups = self._buffer[DATE].take(places), self._buffer[GROUP].take(places[0])
        return Matches(self._keyless, replace(self._no_log, rows=self._buffer[ROW]), places, dates, groups)

    def _log_of(self, places: Int32s) -> EventLog:
        """The rows at these places, as the monitor holds its own."""
        chronicle, tracker = self.monitor.chronicle, self.monitor.tracker
        log = self._codes.log(self._buffer[DATE:, places].T, self._times.names, tracker.shown)
        return rows_for(chronicle, log, tracker.held.types, tracker.shown)

    def _records(
        self, kind: Kind, places: Int32s, repeats: Int64s | None = None, last: Int64s | None = None
    ) -> RecordGroup:
        """The records of the matches at these places. They are built only on demand."""
        monitor, codes, names = self.monitor, self._codes, self._times.names
        columns, shown, size = self._buffer[DATE:, : self.size], monitor.tracker.shown, places.shape[1]

        def matches() -> Matches:
            # A record's id depends on the other rows of the same dates, so the log has those too.
            dates = columns[0].take(places)
            own = np.sort(dates, axis=None)
            rows = np.flatnonzero(columns[0] >= own[0])
            rows = rows[
                own.take(own.searchsorted(columns[0].take(rows)), mode="clip") == columns[0].take(rows)
            ]
            log = codes.log(columns[:, rows].T, names, shown)
            positions = rows.searchsorted(places).astype(np.int32)
            sequences = log.sequences.codes.take(positions[0])
            return Matches(monitor.chronicle, log, positions, dates, sequences, repeats, last)

        records = RecordGroup(kind, size, lambda: monitor.records(kind, matches()).table())
        has_details = monitor.chronicle.summary or monitor.attributes
        if kind != "match" or size > _FEW_MATCHES or has_details or codes.has_floats(self._key):
            return records
        return records._replace(plain=lambda: plain_matches(matches()))
