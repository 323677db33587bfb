"""One chronicle, followed through a log that comes in pieces, and its cooldown."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from math import ceil, floor

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.model import Chronicle, Interval
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.domains import Rows, key_codes
from chronoc.recognition.horizon import Horizon, ends_in_the_past, horizon_of
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import FOREVER, NEVER, UNBOUNDED, Windows, shifted
from chronoc.recognition.recognizer import Recognizer, Selection
from chronoc.streaming.carrying import (
    among,
    detached,
    extended,
    matches_on_clock,
    no_rows,
    rows_for,
)
from chronoc.streaming.sequence_times import Progress


class Cooldowns:
    """`open` holds the first match of each incident into which later ones can still fold."""

    def __init__(self, chronicle: Chronicle) -> None:
        self.open = Matches.none(chronicle, no_rows(chronicle))

    def add(self, matches: Matches) -> Matches:
        """Fold in a tracker's matches, and return those that begin an incident."""
        if not len(matches):
            return matches
        before = self.open
        self.open = detached(extended(before, matches.folded()).folded())
        return replace(self.open.at(~among(self.open, before)), repeats=None, last=None)

    def over(self, settled: Int64s, clock: Clock) -> Matches:
        """The incidents with repeats that no match from their sequence's `settled` date on can join."""
        incidents, chronicle = matches_on_clock(self.open, clock), self.open.chronicle
        if incidents.last is None or incidents.repeats is None or chronicle.cooldown is None:
            return incidents
        cooldown = floor(chronicle.cooldown * clock.ticks_per_unit(chronicle))
        ended = incidents.last < shifted(settled.take(incidents.sequences), -cooldown)
        self.open = incidents.at(~ended)
        return incidents.at(ended & (incidents.repeats > 0))


_FEW_ROWS = 5_000
"""Up to this many held rows, searching them all costs less than choosing among them."""


class Tracker:
    """Gives each match of the whole log once, as soon as it is certain, and holds only the rows it needs.

    Pieces have the stream's sequence codes and clock. The matches of one sequence and key come in order if
    there is a cooldown, which is left to the caller.

    `held` are the rows within the horizon, of which disjoint matches have `spent` some. Under `all`,
    `reported` are the matches that a search may find again. Under `first`, `finished` are the sequences that
    have matched. Once the stream has ended, `undecided` are those with an occurrence whose count is.
    """

    def __init__(self, chronicle: Chronicle, select: Selection = "disjoint", closed: bool = False) -> None:
        self.chronicle, self.select, self.closed = chronicle, select, closed
        self._delays, self._hopeful = horizon_of(chronicle), _hopeful(chronicle)
        self._has_rivals, self._wins_ties = _has_rivals(chronicle, select), dict[Fraction, bool]()
        self.held, self.spent = no_rows(chronicle), np.zeros(0, np.bool_)
        self.reported = Matches.none(chronicle, self.held)
        self.finished: set[str] = set()
        self.undecided: set[str] = set()

    @cached_property
    def horizon(self) -> Horizon:
        """In the unit of the log's dates, so it is known only after the first piece."""
        return self._delays.on(self.held.clock, self.chronicle)

    def settled(self, watermarks: Int64s) -> Int64s:
        """For each watermark, the date before which every match that ends there is decided."""
        return shifted(watermarks, -floor(self.horizon.ahead / self.held.clock.tick))

    def push(self, log: EventLog) -> None:
        new = rows_for(self.chronicle, log, self.held.types)
        self.held = concatenated(new, [self.held, new])
        self.spent = np.append(self.spent, np.zeros(len(new), np.bool_))

    def advance(self, progress: Progress) -> Iterable[Matches]:
        """The matches that have become certain, in batches. Only the first two are listed at once."""
        if not len(self.held):
            return []
        if progress.last:
            self._note_undecided(progress, np.arange(len(self.held), dtype=np.int32))
        found = self._search(progress)
        if not progress.last:
            self._forget(progress)
        return found

    def _search(self, progress: Progress) -> Iterable[Matches]:
        waits = self._has_rivals and not progress.last
        low = np.where(progress.searched == FOREVER, FOREVER, self.settled(progress.searched))
        high = progress.reached if waits else np.full(len(low), FOREVER)
        log, positions = _of_active_sequences(self.held, low, high)
        if not len(log):
            return []
        if waits and not self._may_report_at_the_watermark():
            high = shifted(high, -1)
        recognizer = self._recognizer(log, progress, low, high)
        if self.select == "all" and not (waits and self.chronicle.counts):
            return self._unreported(recognizer, progress, low, high)
        spent = self.spent[positions] if self.select == "disjoint" else None
        found = recognizer.find(self.chronicle, self.select, spent)
        if waits and self.chronicle.counts:
            found = self._certain(found, spent, self.settled(progress.reached), high)
        if self.select == "disjoint":
            self.spent[np.arange(len(self.spent))[positions][found.positions]] = True
        elif self.select == "first":
            names = found.log.sequences.names.gather(found.sequences).to_list()
            found = found.at(np.array([name not in self.finished for name in names], np.bool_))
            self.finished.update(names)
        else:
            found = _without(found, self.reported)
            self._remember(found, progress)
        return [found]

    def _recognizer(self, log: EventLog, progress: Progress, low: Int64s, high: Int64s) -> Recognizer:
        """Counts take each sequence as observed up to its watermark, or at the end, as long as the log."""
        observed, lag = progress.observed, np.zeros(len(low), np.int64)
        start, end = observed.min, observed.max
        assert start is not None and end is not None
        if self.closed and progress.last:
            observed = Interval()
        elif self.chronicle.counts:
            least = floor(end) if progress.last else ceil(start) - 1
            beyond = shifted(progress.reached, -least).clip(0, UNBOUNDED - 1)
            most = int(beyond.max())
            if progress.last:
                observed = replace(observed, max=end + most)
            else:
                observed = Interval(None if self.closed else start, Fraction(least + most), max_open=True)
            lag = most - beyond
        return Recognizer(replace(log, observed=observed), windows=Windows(low, high, lag))

    def _may_report_at_the_watermark(self) -> bool:
        tick = self.held.clock.tick
        if tick not in self._wins_ties:
            no_row = self.held.take(np.zeros(0, np.int32))
            self._wins_ties[tick] = _wins_ties(Recognizer(no_row).plan(self.chronicle), self.select)
        return self._wins_ties[tick]

    def _unreported(
        self, recognizer: Recognizer, progress: Progress, low: Int64s, high: Int64s
    ) -> Iterable[Matches]:
        """Every match that is new. The later batches use nothing that the next piece changes."""
        reported = self.reported
        batches = (_without(batch, reported) for batch in recognizer.batches(self.chronicle))
        first = list(islice(batches, 2))
        if len(first) == 1:
            self._remember(first[0], progress)
        elif not progress.last:
            low = np.maximum(low, self.settled(progress.keeps_from))
            recent = self._recognizer(recognizer.log, progress, low, high).find(self.chronicle, "all")
            self._remember(_without(recent, reported), progress)
        return chain(first, batches)

    def _remember(self, found: Matches, progress: Progress) -> None:
        found = found.at(found.ends >= self.settled(progress.keeps_from).take(found.sequences))
        if len(found):
            self.reported = extended(self.reported, detached(found))

    def _certain(self, found: Matches, spent: Flags | None, low: Int64s, high: Int64s) -> Matches:
        """Those of `found` whose rows, or whose place, no undecided occurrence before them can take."""
        settled = found.ends < low.take(found.sequences)
        if settled.all():
            return found
        if spent is not None:
            spent = spent.copy()
            spent[found.positions[:, settled]] = True
        recognizer = Recognizer(found.log, closed=True, windows=Windows(low, high, np.zeros_like(low)))
        hoped = recognizer.find(self._hopeful, self.select, spent)
        return found.at(settled | _unchallenged(found, hoped, self.select))

    def _forget(self, progress: Progress) -> None:
        held, back = self.held, self.horizon.back / self.held.clock.tick
        settled, forgotten = self.settled(progress.keeps_from), progress.keeps_from == FOREVER
        limits = shifted(progress.keeps_from, -floor(back + self.horizon.ahead / held.clock.tick))
        if self.chronicle.counts and not self.closed:
            # An occurrence that looks back past the log's start stays undecided. Its rows wait for that.
            assert progress.observed.min is not None
            start = progress.observed.min
            waiting = settled <= min(floor(start + 2 * back) + 1, FOREVER - 1)
            limits[waiting] = NEVER
            early = held.sequences.codes[held.dates <= min(floor(start + back), FOREVER)]
            if len(leaving := early[~waiting.take(early) | forgotten.take(early)]):
                rows = np.flatnonzero(np.isin(held.sequences.codes, leaving)).astype(np.int32)
                self._note_undecided(progress, rows)
        limits[forgotten] = FOREVER
        kept = held.dates >= limits.take(held.sequences.codes)
        if not kept.all():
            self.held, self.spent = held.take(np.flatnonzero(kept).astype(np.int32)), self.spent[kept]
        if len(self.reported):
            reported = matches_on_clock(self.reported, held.clock)
            self.reported = reported.at(reported.ends >= settled.take(reported.sequences))

    def _note_undecided(self, progress: Progress, rows: Int32s) -> None:
        """Until the stream ends, only a period that begins before the log is sure to stay undecided."""
        if not self.chronicle.counts or self.closed:
            return
        log = self.held.take(rows)
        if progress.last:
            always = np.full(len(progress.reached), FOREVER)
            recognizer = self._recognizer(log, progress, -always, always)
        else:
            recognizer = Recognizer(replace(log, observed=Interval(progress.observed.min)))
        self.undecided.update(log.sequences.names.gather(recognizer.undecided(self.chronicle)))


def _without(found: Matches, reported: Matches) -> Matches:
    return found.at(~among(found, reported)) if len(found) and len(reported) else found


def _of_active_sequences(held: EventLog, low: Int64s, high: Int64s) -> tuple[EventLog, Int32s | slice]:
    """At least the sequences in which a match could end from `low` to `high`, and where their rows are."""
    codes = held.sequences.codes
    recent = (held.dates >= low.take(codes)) & (held.dates <= high.take(codes))
    number = np.count_nonzero(recent)
    if number and (len(held) <= _FEW_ROWS or 4 * number > len(held)):
        return held, slice(None)
    active = np.zeros(len(low), np.bool_)
    active[codes[recent]] = True
    positions = np.flatnonzero(active.take(codes)).astype(np.int32)
    return held.take(positions), positions


def _has_rivals(chronicle: Chronicle, select: Selection) -> bool:
    """Whether an earlier match can take a later one's rows, or its place."""
    shares_nothing = select == "all" or (select == "disjoint" and len(chronicle.events) == 1)
    return not shares_nothing or chronicle.cooldown is not None


def _wins_ties(plan: CompiledChronicle, select: Selection) -> bool:
    """Whether no row that comes later, with a match's last date, can make an earlier match.

    Where propagation needs no search, the earliest match is the pointwise minimum of all. A later row
    is after every known one, so it is in that minimum only if there was no match without it.
    """
    if plan.size == 1:
        return True
    if plan.chronicle.compare or (plan.keyed and select == "first"):
        return False
    problem = plan.earliest(plan.every)
    return not problem.may_collide.any() and bool(problem.counts["exact"].all())


def _hopeful(chronicle: Chronicle) -> Chronicle:
    """A chronicle that, in a closed log, matches each occurrence that may yet prove a match."""
    if not chronicle.network.consistent:
        return chronicle
    counts = (
        count if ends_in_the_past(chronicle, count) else replace(count, min=0) for count in chronicle.counts
    )
    return replace(chronicle, counts=tuple(count for count in counts if count.min or count.max is not None))


def _unchallenged(found: Matches, hoped: Matches, select: Selection) -> Flags:
    """Which of `found` come, in their sequence and key, before any of `hoped` that is still undecided."""
    heads = Rows(hoped.sequences, hoped.dates[0], hoped.positions[0])
    [keys] = key_codes(hoped.log, [(heads, () if select == "first" else hoped.chronicle.same)])
    rivals = pl.DataFrame({"key": keys, "holds": among(hoped, found)})
    leading = rivals.select(pl.col("holds").cum_min().over("key")).to_series().to_numpy()
    return among(found, hoped.at(leading))
