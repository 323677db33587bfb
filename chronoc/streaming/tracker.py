"""Incremental recognition of one chronicle in a log that arrives in batches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from math import ceil, floor

import numpy as np
import polars as pl

from chronoc.arrays import ascending
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.model import Chronicle, Interval
from chronoc.options import Selection
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.domains import Rows, key_codes
from chronoc.recognition.horizon import Horizon, ends_in_the_past, horizon_of, part_horizon
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import FOREVER, NEVER, UNBOUNDED, Windows, shifted
from chronoc.recognition.recognizer import Recognizer
from chronoc.streaming.held_rows import among, detached, extended, matches_on_clock, no_rows, rows_for
from chronoc.streaming.sequence_times import Watermarks

_FEW_ROWS = 5_000
"""Up to this many held rows, searching them all costs less than choosing among them."""


class Tracker:
    """Reports each match of the whole log once, as soon as it is certain, and keeps only the rows it needs.

    Batches must use the stream's sequence codes and clock. The caller applies any cooldown, and for that the
    matches of one sequence and key are reported in order.

    `held` are the rows within the horizon, and `spent` marks those that a disjoint match has used. Under
    `all`, `reported` are the matches that a search may find again. Under `first`, `finished` are the
    sequences that have matched. After the stream ends, `undecided` are the sequences that have an occurrence
    with an undecided count.
    """

    def __init__(self, chronicle: Chronicle, select: Selection = "disjoint", closed: bool = False) -> None:
        self.chronicle, self.select, self.closed = chronicle, select, closed
        self.shown: Sequence[str] = ()
        """The attributes that are kept only for the records."""
        self._delays, self.optimistic = horizon_of(chronicle), _optimistic(chronicle)
        self.waits, self._wins_ties = _matches_compete(chronicle, select), dict[Fraction, bool]()
        self.held, self.spent = no_rows(chronicle), np.zeros(0, np.bool_)
        self.reported = Matches.none(chronicle, self.held)
        self.finished: set[str] = set()
        self.undecided: set[str] = set()

    @cached_property
    def horizon(self) -> Horizon:
        """The horizon in the unit of the log's dates, which is known only after the first batch."""
        return self._delays.on(self.held.clock, self.chronicle)

    def settled(self, dates: Int64s) -> Int64s:
        """For each of the watermark `dates`, the date before which the end of a match is decided."""
        return shifted(dates, -floor(self.horizon.ahead / self.held.clock.tick))

    def push(self, log: EventLog) -> None:
        new = rows_for(self.chronicle, log, self.held.types, self.shown)
        self.held = concatenated(new, [self.held, new])
        self.spent = np.append(self.spent, np.zeros(len(new), np.bool_))
        # Ties go to the lower row number, and a part's row can be decided after later rows have come.
        if self.chronicle.parts and not ascending(numbers := self.held.row_numbers()):
            order = np.argsort(numbers, kind="stable").astype(np.int32)
            self.held, self.spent = self.held.take(order), self.spent[order]

    def advance(self, watermarks: Watermarks, earliest: Int64s | None = None) -> Iterable[Matches]:
        """The matches that have become certain, in batches. All but the first two are listed lazily.

        `earliest` is, for each sequence, a date before which no match may end.
        """
        if not len(self.held):
            return []
        if watermarks.last:
            self._note_undecided(watermarks, np.arange(len(self.held), dtype=np.int32))
        found = self._search(watermarks, earliest)
        if not watermarks.last:
            self.forget(watermarks)
        return found

    def _search(self, watermarks: Watermarks, earliest: Int64s | None) -> Iterable[Matches]:
        waits = self.waits and not watermarks.last
        low = np.where(watermarks.searched == FOREVER, FOREVER, self.settled(watermarks.searched))
        low = low if earliest is None else np.maximum(low, earliest)
        reached = parts_decided(self.chronicle, watermarks.reached, self.held.clock)
        high = reached if waits else np.full(len(low), FOREVER)
        log, positions = _of_active_sequences(self.held, low, high)
        if not len(log):
            return []
        if waits and not self.may_report_at_the_watermark():
            high = shifted(high, -1)
        recognizer = self._recognizer(log, watermarks, low, high)
        if self.select == "all" and not (waits and self.chronicle.counts):
            return self._unreported(recognizer, watermarks, low, high)
        spent = self.spent[positions] if self.select == "disjoint" else None
        found = recognizer.find(self.chronicle, self.select, spent)
        if waits and self.chronicle.counts:
            found = self._certain(found, spent, self.settled(watermarks.reached), high)
        if self.select == "disjoint":
            self.spent[np.arange(len(self.spent))[positions][found.positions]] = True
        elif self.select == "first":
            names = found.log.sequences.names.gather(found.sequences).to_list()
            found = found.at(np.array([name not in self.finished for name in names], np.bool_))
            self.finished.update(names)
        else:
            found = _without(found, self.reported)
            self._remember(found, watermarks)
        return [found]

    def _recognizer(self, log: EventLog, watermarks: Watermarks, low: Int64s, high: Int64s) -> Recognizer:
        observed, lag = watermarks.observed, np.zeros(len(low), np.int64)
        if self.chronicle.counts or (self.closed and watermarks.last):
            observed, lag = observed_periods(watermarks, self.closed)
        return Recognizer(replace(log, observed=observed), windows=Windows(low, high, lag))

    def may_report_at_the_watermark(self) -> bool:
        tick = self.held.clock.tick
        if tick not in self._wins_ties:
            no_row = self.held.take(np.zeros(0, np.int32))
            self._wins_ties[tick] = _wins_ties(Recognizer(no_row).compiled(self.chronicle), self.select)
        return self._wins_ties[tick]

    def _unreported(
        self, recognizer: Recognizer, watermarks: Watermarks, low: Int64s, high: Int64s
    ) -> Iterable[Matches]:
        """Every match not yet reported. The lazy batches use no state that the next push changes."""
        reported = self.reported
        batches = (_without(batch, reported) for batch in recognizer.batches(self.chronicle))
        first = list(islice(batches, 2))
        if len(first) == 1:
            self._remember(first[0], watermarks)
        elif not watermarks.last:
            low = np.maximum(low, self.settled(watermarks.keeps_from))
            recent = self._recognizer(recognizer.log, watermarks, low, high).find(self.chronicle, "all")
            self._remember(_without(recent, reported), watermarks)
        return chain(first, batches)

    def _remember(self, found: Matches, watermarks: Watermarks) -> None:
        found = found.at(found.ends >= self.settled(watermarks.keeps_from).take(found.sequences))
        if len(found):
            self.reported = extended(self.reported, detached(found))

    def _certain(self, found: Matches, spent: Flags | None, low: Int64s, high: Int64s) -> Matches:
        """Those of `found` that no earlier, undecided occurrence can displace."""
        settled = found.ends < low.take(found.sequences)
        if settled.all():
            return found
        if spent is not None:
            spent = spent.copy()
            spent[found.positions[:, settled]] = True
        recognizer = Recognizer(found.log, closed=True, windows=Windows(low, high, np.zeros_like(low)))
        possible = recognizer.find(self.optimistic, self.select, spent)
        return found.at(settled | _before_any_undecided(found, possible, self.select))

    def forget(self, watermarks: Watermarks) -> None:
        """Drop the rows and the reported matches that no future match can involve."""
        held, back = self.held, self.horizon.back / self.held.clock.tick
        settled, forgotten = self.settled(watermarks.keeps_from), watermarks.keeps_from == FOREVER
        limits = shifted(watermarks.keeps_from, -floor(back + self.horizon.ahead / held.clock.tick))
        if self.chronicle.counts and not self.closed:
            # An occurrence whose count reaches back before the log's start is undecided.
            # Its rows are kept until that has been recorded.
            assert watermarks.observed.min is not None
            start = watermarks.observed.min
            waiting = settled <= min(floor(start + 2 * back) + 1, FOREVER - 1)
            limits[waiting] = NEVER
            early = held.sequences.codes[held.dates <= min(floor(start + back), FOREVER)]
            if len(leaving := early[~waiting.take(early) | forgotten.take(early)]):
                rows = np.flatnonzero(np.isin(held.sequences.codes, leaving)).astype(np.int32)
                self._note_undecided(watermarks, rows)
        limits[forgotten] = FOREVER
        kept = held.dates >= limits.take(held.sequences.codes)
        if not kept.all():
            self.held, self.spent = held.take(np.flatnonzero(kept).astype(np.int32)), self.spent[kept]
        if len(self.reported):
            reported = matches_on_clock(self.reported, held.clock)
            self.reported = reported.at(reported.ends >= settled.take(reported.sequences))

    def _note_undecided(self, watermarks: Watermarks, rows: Int32s) -> None:
        """Record undecided sequences. Before the end, only counts that precede the log are final."""
        if not self.chronicle.counts or self.closed:
            return
        log = self.held.take(rows)
        if watermarks.last:
            always = np.full(len(watermarks.reached), FOREVER)
            recognizer = self._recognizer(log, watermarks, -always, always)
        else:
            recognizer = Recognizer(replace(log, observed=Interval(watermarks.observed.min)))
        self.undecided.update(log.sequences.names.gather(recognizer.undecided(self.chronicle)))


def parts_decided(chronicle: Chronicle, dates: Int64s, clock: Clock) -> Int64s:
    """For each of the watermark `dates`, the date before which the rows of every part have come."""
    if not chronicle.parts:
        return dates
    ahead = max(part_horizon(selector, clock).ahead for selector in chronicle.selectors)
    return shifted(dates, -floor(ahead / clock.tick))


def observed_periods(watermarks: Watermarks, closed: bool) -> tuple[Interval, Int64s]:
    """The longest observed period, and the lag of each sequence, which is observed up to its own watermark.

    At the end of the stream, each is observed for at least as long as the whole log.
    """
    start, end = watermarks.observed.min, watermarks.observed.max
    assert start is not None and end is not None
    if closed and watermarks.last:
        return Interval(), np.zeros_like(watermarks.reached)
    least = floor(end) if watermarks.last else ceil(start) - 1
    beyond = shifted(watermarks.reached, -least).clip(0, UNBOUNDED - 1)
    most = int(beyond.max())
    if watermarks.last:
        return replace(watermarks.observed, max=end + most), most - beyond
    return Interval(None if closed else start, Fraction(least + most), max_open=True), most - beyond


def _without(found: Matches, reported: Matches) -> Matches:
    return found.at(~among(found, reported)) if len(found) and len(reported) else found


def _of_active_sequences(held: EventLog, low: Int64s, high: Int64s) -> tuple[EventLog, Int32s | slice]:
    """The rows, and their positions, of at least the sequences where a match could end in the range."""
    codes = held.sequences.codes
    recent = (held.dates >= low.take(codes)) & (held.dates <= high.take(codes))
    number = np.count_nonzero(recent)
    if number and (len(held) <= _FEW_ROWS or 4 * number > len(held)):
        return held, slice(None)
    active = np.zeros(len(low), np.bool_)
    active[codes[recent]] = True
    positions = np.flatnonzero(active.take(codes)).astype(np.int32)
    return held.take(positions), positions


def _matches_compete(chronicle: Chronicle, select: Selection) -> bool:
    """Whether an earlier match can use a later one's rows, or cause it to be left out."""
    shares_nothing = select == "all" or (select == "disjoint" and len(chronicle.events) == 1)
    return not shares_nothing or chronicle.cooldown is not None or chronicle.throttle is not None


def _wins_ties(plan: CompiledChronicle, select: Selection) -> bool:
    """Whether no row that comes later, with a match's last date, can make an earlier match.

    Where propagation needs no search, the earliest match is the pointwise minimum of all. A later row
    is after every known one, so it is in that minimum only if there was no match without it.
    """
    if any(part.counts or part.is_derived for part in plan.chronicle.parts):
        return False  # Such a part may yet give a row of that date, with a lower number.
    if plan.size == 1:
        return True
    if plan.chronicle.compare or (plan.keyed and select == "first"):
        return False
    problem = plan.earliest(plan.every)
    return not problem.may_collide.any() and bool(problem.counts["exact"].all())


def _optimistic(chronicle: Chronicle) -> Chronicle:
    """A relaxed chronicle that, in a closed log, matches every occurrence that may still become a match."""
    if not chronicle.network.consistent:
        return chronicle
    counts = (
        count if ends_in_the_past(chronicle, count) else replace(count, min=0) for count in chronicle.counts
    )
    return replace(chronicle, counts=tuple(count for count in counts if count.min or count.max is not None))


def _before_any_undecided(found: Matches, possible: Matches, select: Selection) -> Flags:
    """Which of `found` precede every undecided occurrence in `possible` with their sequence and key."""
    heads = Rows(possible.sequences, possible.dates[0], possible.positions[0])
    [keys] = key_codes(possible.log, [(heads, () if select == "first" else possible.chronicle.same)])
    candidates = pl.DataFrame({"key": keys, "holds": among(possible, found)})
    leading = candidates.select(pl.col("holds").cum_min().over("key")).to_series().to_numpy()
    return among(found, possible.at(leading))
