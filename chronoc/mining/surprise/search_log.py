"""A log prepared for the search: sorted, with dates in steps, a window, and some rows held out."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from chronoc.arrays import run_starts, stable_order
from chronoc.jit import Flags, Floats, Int32s, Int64s, on_this_thread
from chronoc.logs.categorical import JOINER
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import grouped
from chronoc.mining.surprise.delay_scan import Anchors, ScanQuery, SoughtRows, ranges_around, row_ranges
from chronoc.mining.surprise.trees import LinkTree
from chronoc.model import Chronicle
from chronoc.model.rounding import round_number
from chronoc.recognition.recognizer import Recognizer

SEED = 1
WINDOW_GAPS = 20
"""The default window, in typical gaps between rows."""
NEAR_GAPS = 10
"""With the default window, a link longer than this many gaps must be wider than its delay divided by this.

A long and very regular delay often comes from two sources whose clocks disagree. With `--window`, every link
is accepted.
"""
NARROW_GAPS = 10
"""A link up to this many gaps wide needs less contrast. A periodic effect that narrow recurs in the
controls, which expose it."""
RADIUS = 2
"""Chance is estimated over this many windows on each side, so that a link as wide as the window still
shows."""
PAIRS_RADIUS = 8
"""The radius when only pairs are mined. Nothing is grown, so there is time to look for slowly fading
effects."""
WIDENING = 4
"""Each further search for a target's warnings multiplies the window by this."""
HELD_OUT = 5
"""One sequence or row in this many is held out from the search."""
ANCHORS = (2_500, 10_000)
"""The least and the greatest limit on a scan's anchors. Between them, the limit is 1% of the log's rows.

A link that involves few rows of a common type is still found from its other end.
"""
NEIGHBOURS = 200
"""Fewer anchors are sampled if they average more neighbours than this, to bound the memory."""
BURST_SAMPLE = 8
"""About this many anchors are sampled from a burst, so that a storm does not take quadratic time."""
GAP_DIGITS = 11
"""Dates are rounded if the typical gap has more digits than this, so that sums fit in 64 bits."""
MOST_SLOW_TYPES = 200
"""Slow links are sought among this many types, the commonest, since the work grows with their square."""
THREADED_ROWS = 100_000
"""In a smaller log, the search for one chronicle takes less time than waking a thread."""
SAMPLED_DATES = 1_000
"""The unit of dates is judged on this many. A few dozen would already rule out a wrong one."""
ONE_TIME_OF_DAY = 0.97
"""The least mean resultant length of a daily type's times of day: a standard deviation of about an hour,
which allows for summer time."""
DAY = 86_400
_UNITS = (3600, 60, 10, 1)
_FLOAT_PRECISION = 10**5
_PHASE = re.compile(
    rf"{re.escape(JOINER)}(schedule|assign|start|suspend|resume|complete|end)$", re.IGNORECASE
)
"""How `--end`, or the lifecycle column of XES, ends the name of a type."""
_LONGEST_WINDOW = 2**50
"""The longest window, in steps. It keeps the sum of a chronicle's bounds within 64 bits."""

_KEPT_SEARCHES, _KEPT_ROWS = 256, 20_000_000
_FIRST_DRAWS = np.random.default_rng(SEED).random(2**14)


def _draws(count: int) -> Floats:
    """The first random numbers from `SEED`. Seeding takes longer than most samples do."""
    return _FIRST_DRAWS[:count] if count <= len(_FIRST_DRAWS) else np.random.default_rng(SEED).random(count)


class SearchLog:
    """A log sorted by group and date. A *group* is a sequence, or the rows of one key in a sequence.

    A *row* is a position in `log`. `dates`, `window` and `radius` are in *steps* of `step` ticks, the
    greatest common divisor of all delays. An anchor's neighbourhood extends `radius` steps each way.
    `positions` has the position of each row in the log that was given.
    """

    def __init__(
        self, log: EventLog, same: tuple[str, ...], window_ticks: int | None, only_pairs: bool = False
    ) -> None:
        self.log, self.sequence_of = grouped(replace(log, rows=None), same)
        self.same, self.positions = same, self.log.row_numbers()
        self.sequence_count = len(log.sequences)
        self.groups, self.types = np.array(self.log.sequences.codes), np.array(self.log.types.codes)
        self.names: list[str] = log.types.names.to_list()
        self.dates = self.log.dates - (self.log.dates.min() if len(self.log) else 0)
        self.step = int(np.gcd.reduce(self.dates)) or 1
        self.dates //= self.step
        self.starts = np.append(run_starts(self.groups), len(self.groups))
        self.gap, any_gap = self._typical_gaps()
        self.rounded = self.gap >= 10**GAP_DIGITS
        if self.rounded:
            self._round_dates(10 ** (len(str(self.gap * self.step)) - GAP_DIGITS))
            self.gap, any_gap = self._typical_gaps()
        self.recognizer = Recognizer(self.log)
        self._matches: dict[Hashable, Int32s] = {}
        usual = max(round_number(WINDOW_GAPS * self.gap * self.step, log.clock) // self.step, 1)
        # A window past the log's span would only make the bins of a scan coarse.
        self.span = max(int(self.dates.max(initial=0)), usual)
        asked = usual if window_ticks is None else window_ticks // self.step
        self.window = min(asked, self.span, _LONGEST_WINDOW)
        self._near = NEAR_GAPS * any_gap if window_ticks is None else self.window
        self.radius = min(
            max(RADIUS * self.window, (PAIRS_RADIUS if only_pairs else RADIUS) * usual), _LONGEST_WINDOW
        )
        self._burst = min(max(self.window, usual) // 2, _LONGEST_WINDOW)
        # In short sequences all rows are close, so a link that fills much of one is not narrow.
        usual_span = np.median(self.extents[1] - self.extents[0]) if len(self.log) else 0
        self.query = ScanQuery(-self.window, self.window, min(NARROW_GAPS * self.gap, int(usual_span) // 4))
        self._by_type = np.arange(len(self.log), dtype=np.int32)[stable_order(self.types)]
        self.type_sizes = np.bincount(self.types, minlength=len(self.names))
        self._type_ends = np.cumsum(self.type_sizes)

    def _round_dates(self, step: int) -> None:
        origin = self.log.dates.min()
        self.step, self.dates = step, (self.log.dates - origin + step // 2) // step
        self.log = replace(self.log, dates=origin + self.dates * step)

    def _typical_gaps(self) -> tuple[int, int]:
        """The median gap between rows of different types, which storms do not affect, and between any
        rows.
        """
        gaps = np.diff(self.dates)
        real = (gaps > 0) & (np.diff(self.groups) == 0)
        changes = real & (np.diff(self.types) != 0)
        if not real.any():
            return 1, 1
        return int(np.median(gaps[changes if changes.any() else real])), int(np.median(gaps[real]))

    def wider(self, longest: float, factor: int = WIDENING) -> Iterator["SearchLog"]:
        """The same log with longer and longer windows, until the radius is at least `longest`."""
        search_log = self
        while search_log.radius < min(longest, _LONGEST_WINDOW // factor):
            search_log = search_log.widened(factor)
            yield search_log

    def widened(self, factor: int) -> "SearchLog":
        other = copy(self)
        other.window, other.radius, other._burst = (
            min(factor * length, _LONGEST_WINDOW) for length in (self.window, self.radius, self._burst)
        )
        other.query = self.query._replace(least=-other.window, most=other.window)
        return other

    def plausible(self, low: int, high: int) -> bool:
        """Whether a link is short enough, or wide enough, to be a real dependence. See `NEAR_GAPS`."""
        return max(low, -high) <= max(self._near, NEAR_GAPS * (high - low))

    @cached_property
    def extents(self) -> tuple[Int64s, Int64s]:
        """The first and the last date of each group."""
        return self.dates[self.starts[:-1]], self.dates[self.starts[1:] - 1]

    @cached_property
    def periods(self) -> tuple[Int64s, Int64s]:
        """When each group was observed: its extent, plus a margin of its mean gap at each end.

        The margin is at least two typical gaps. Otherwise the longest of many short sequences would seem
        significant.
        """
        first, last = self.extents
        margin = np.clip(
            (last - first) // np.maximum(np.diff(self.starts) - 1, 1), 2 * self.gap, _LONGEST_WINDOW
        )
        return first - margin, last + margin

    @cached_property
    def rates(self) -> Floats:
        """The mean number of rows of each type, per step and per group."""
        first, last = self.periods
        return np.asarray(self.type_sizes / (last - first + 1.0).sum())

    def close_repeats(self) -> Int64s:
        """For each type, how many of its rows come within a window of the one before."""
        rows = self._by_type
        close = (np.diff(self.dates[rows]) <= self.window) & (np.diff(self.groups[rows]) == 0)
        return np.bincount(self.types[rows[1:][close]], minlength=len(self.names))

    @cached_property
    def resolution(self) -> int:
        """The unit in which dates were recorded. It is over one step if they went through floating point."""
        offsets = self.dates[:SAMPLED_DATES] - self.dates[0]
        for unit in map(self.in_steps, _UNITS):
            slack = unit // _FLOAT_PRECISION
            if slack and unit <= offsets.max() and ((offsets + slack) % unit <= 2 * slack).all():
                return unit
        return 1

    def unit_between(self, start: int, end: int, delay: float) -> int:
        """The unit in which a delay between two types is known. It is a day if both come once a day."""
        day = self.in_steps(DAY)
        if 1 < day <= 2 * delay and self._is_daily(start) and self._is_daily(end):
            return day
        return self.resolution

    def _is_daily(self, type_: int) -> bool:
        """Whether a type keeps to one time of day, as nightly jobs and dates without a time do."""
        day, rows = self.in_steps(DAY), self.rows_of(type_)[:SAMPLED_DATES]
        return bool(abs(np.exp(2j * np.pi * (self.dates[rows] % day / day)).mean()) >= ONE_TIME_OF_DAY)

    def small_tasks(self) -> AbstractContextManager[None]:
        """A context for many short searches. See `THREADED_ROWS`."""
        return on_this_thread(len(self.log) < THREADED_ROWS)

    def in_steps(self, seconds: int) -> int:
        """Plain numbers are taken for seconds."""
        return int(seconds * 10**self.log.clock.places) // self.step

    @cached_property
    def held_by_sequence(self) -> bool:
        """Whether whole sequences are held out. If there are too few, the end of each is held out."""
        return len(run_starts(self.sequence_of)) >= 2 * HELD_OUT

    @cached_property
    def held_out(self) -> Flags:
        sizes = np.diff(self.starts)
        if self.held_by_sequence:
            draws = np.random.default_rng(SEED).permutation(int(self.sequence_of[-1]) + 1)
            return np.repeat(draws[self.sequence_of] % HELD_OUT == 0, sizes)
        if len(sizes) >= 2 * HELD_OUT * self.sequence_count:  # keys, which may have too few rows to cut
            return np.repeat(np.random.default_rng(SEED).permutation(len(sizes)) % HELD_OUT == 0, sizes)
        cuts = self.dates[self.starts[1:] - 1 - sizes // HELD_OUT]
        return self.dates > np.repeat(cuts, sizes)

    @cached_property
    def activities(self) -> Int64s:
        """A number for each type. The start and the end of one activity share theirs."""
        return np.unique([_PHASE.sub("", name) for name in self.names], return_inverse=True)[1]

    def are_phases(self, first: int, second: int) -> bool:
        """Whether two types are different phases of one activity, whose link is no finding."""
        return first != second and bool(self.activities[first] == self.activities[second])

    def commonest(self, usable: Flags) -> Flags:
        """At most `MOST_SLOW_TYPES` of the `usable` types."""
        chosen = np.zeros_like(usable)
        chosen[np.argsort(-self.type_sizes * usable, kind="stable")[:MOST_SLOW_TYPES]] = True
        return chosen & usable

    def occurrences(self, tree: LinkTree) -> Int32s:
        """The disjoint matches as `rows[event, occurrence]`, sorted by the row of the first event."""

        def find() -> Int32s:
            rows = self.recognizer.find(tree.chronicle).positions
            return rows.take(np.argsort(rows[0]), axis=1)

        return self._remembered((tree.identity(range(tree.size)), None), find)

    def match_of_each(self, tree: LinkTree, events: Sequence[int], event: int) -> Int32s:
        """For each row of `event` that has one, a match of the part of the tree that has these `events`."""

        def find() -> Int32s:
            part = tree.part(events)
            return self.recognizer.each(part, part.events[events.index(event)].name).positions

        return self._remembered((tree.identity(events), event), find)

    def _remembered(self, key: Hashable, find: Callable[[], Int32s]) -> Int32s:
        """Growing and refitting a tree ask for the same matches often, so the latest are kept."""
        if (rows := self._matches.get(key)) is None:
            rows = self._matches[key] = find()
            while len(self._matches) > _KEPT_SEARCHES or (
                len(self._matches) > 2 and sum(one.size for one in self._matches.values()) > _KEPT_ROWS
            ):
                del self._matches[next(iter(self._matches))]
        return rows

    def explained_rows(self, chronicle: Chronicle, given: int) -> Int32s:
        """The rows that match an event after the first `given` in any match, disjoint or not."""
        events = list(enumerate(chronicle.events))[given:]
        return np.concatenate([self.recognizer.each(chronicle, one.name).positions[n] for n, one in events])

    def rows_of(self, type_: int) -> Int32s:
        return self._by_type[self._type_ends[type_] - self.type_sizes[type_] : self._type_ends[type_]]

    def sought(self, rows: Int32s) -> SoughtRows:
        """These ascending rows, all of one kind."""
        return SoughtRows(
            self.groups.take(rows), self.dates.take(rows), rows, np.zeros(len(rows), np.int32), 1
        )

    def sought_types(self, usable: Flags) -> SoughtRows:
        """The rows of the `usable` types. The kind of a row is its type."""
        kinds = np.where(usable, np.arange(len(usable)), -1).astype(np.int32)[self.types]
        rows = np.arange(len(kinds), dtype=np.int32)
        kept = slice(None) if 2 * self.type_sizes[usable].sum() > len(rows) else kinds >= 0
        return SoughtRows(self.groups[kept], self.dates[kept], rows[kept], kinds[kept], len(usable))

    def anchors(self, rows: Int32s, weights: Floats | None = None, before: Int32s | None = None) -> Anchors:
        """Anchors at these rows. With `before`, each neighbourhood ends before the corresponding row."""
        groups, dates = self.groups.take(rows), self.dates.take(rows)
        low, high = self._neighbourhoods(groups, dates, self.periods)
        if before is not None:
            high = np.minimum(high, self.dates[before] - dates - 1)
        weights = np.ones(len(rows)) if weights is None else weights
        return Anchors(groups, dates, weights, low, high, np.ascontiguousarray(rows))

    def shifted(self, anchors: Anchors, by: Int64s | int) -> Anchors:
        """The anchors shifted in time. The groups' margins are left out, since being empty would bias a
        control.
        """
        low, high = self._neighbourhoods(anchors.groups, anchors.dates + by, self.extents)
        return anchors._replace(dates=anchors.dates + by, low=low, high=high)

    def _neighbourhoods(
        self, groups: Int32s, dates: Int64s, ends: tuple[Int64s, Int64s]
    ) -> tuple[Int64s, Int64s]:
        first, last = ends[0].take(groups) - dates, ends[1].take(groups) - dates
        return np.maximum(first, -self.radius), np.minimum(last, self.radius)

    def burst_weights(self, rows: Int32s) -> Floats:
        """A weight for each of some ascending rows. A burst is really one trial, so its rows share weight
        1.
        """
        begins, ends = ranges_around(self.sought(rows), self._burst)
        return 1.0 / (ends - begins)

    def sample(self, rows: Int32s, weights: Floats, sought: SoughtRows) -> tuple[Int64s, Floats]:
        """A sample of `rows` small enough to use as anchors: positions in `rows`, and their new weights."""
        draws, rate = _draws(len(rows)) / weights, float(BURST_SAMPLE)
        most = min(max(len(self.log) // 100, ANCHORS[0]), ANCHORS[1])
        if len(rows) > most:
            rate = min(rate, float(np.partition(draws, most)[most]))
        places = np.flatnonzero(draws < rate)
        begins, ends = row_ranges(sought, self.anchors(rows[places]), -self.radius, self.radius)
        sizes = ends - begins
        while sizes.sum() > most * NEIGHBOURS and len(places) > 1:
            rate /= 2
            kept = draws[places] < rate
            places, sizes = places[kept], sizes[kept]
        return places, np.maximum(weights[places], 1 / rate) * min(rate, 1.0)

    def sequences_in(self, rows: Int32s) -> int:
        return len(np.unique(self.sequence_of[self.groups[rows]]))
