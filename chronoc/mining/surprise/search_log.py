"""A log as the search sees it: in order, on its coarsest clock, with a window and a part held out."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from chronoc.arrays import run_starts, stable_order
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import grouped
from chronoc.mining.rounding import round_number
from chronoc.mining.surprise.scan import Anchors, Query, Sought, spans
from chronoc.recognition.recognizer import Recognizer

SEED = 1
WINDOW_GAPS = 20
"""The default window, in typical gaps: a step of a chronicle may pass over about so many other events."""
NEAR_GAPS = 10
"""By default, a link that passes over more rows than this cannot also be precise to one part in so many.
That is how two sources look when their clocks disagree. With a window of the analyst's, any link is taken."""
NARROW_GAPS = 10
"""A rhythm whose busy hours hold fewer typical gaps than this comes round several times among the decoys,
which then expose it. So a link that narrow needs less contrast."""
REACH = 2
"""Chance is judged over so many windows each way, so that a dependence as wide as the window still shows."""
PAIRS_REACH = 8
"""A list of pairs grows nothing, so it has time to look further, and to see dependences that fade slowly."""
WIDENING = 4
"""Each further look for the signs of a target has a window so many times as long as the last."""
HELD_OUT = 5
"""One part in so many is kept from the search."""
ANCHORS = (2_500, 10_000)
"""A scan samples its anchors down to a hundredth of the log, within these limits. A link that few of a
common type's rows take part in still shows from its other end."""
NEIGHBOURS = 200
"""The sample is smaller if its anchors would have more rows than this around each, to bound the memory."""
BURST_SAMPLE = 8
"""So many anchors stand for a burst, however long, so that a storm does not cost its length squared."""
GAP_DIGITS = 11
"""The search rounds dates whose typical gap has more digits, as floats' do, to keep sums in 64 bits."""
_FARTHEST = 2**50
"""The longest window in steps, so that the bounds of a chronicle can be added up."""


class SearchLog:
    """A *row* is a position in `log`, sorted by group and date. A group is a sequence, or a key in one.

    `dates`, `window` and `reach` are in steps: the most ticks that divide every delay.
    """

    def __init__(
        self, log: EventLog, same: tuple[str, ...], window_ticks: int | None, only_pairs: bool = False
    ) -> None:
        self.log, self.sequence_of = grouped(log, same)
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
        usual = max(round_number(WINDOW_GAPS * self.gap * self.step, log.clock) // self.step, 1)
        # A window past the log's span would only make the bins of a scan coarse.
        span = max(int(self.dates.max(initial=0)), usual)
        self.window = min(usual if window_ticks is None else window_ticks // self.step, span, _FARTHEST)
        self._near = NEAR_GAPS * any_gap if window_ticks is None else self.window
        self.reach = min(max(REACH * self.window, (PAIRS_REACH if only_pairs else REACH) * usual), _FARTHEST)
        self._burst = min(max(self.window, usual) // 2, _FARTHEST)
        # In short sequences all rows are close, so a link that fills much of one is not narrow.
        usual_span = np.median(self.extents[1] - self.extents[0]) if len(self.log) else 0
        self.query = Query(-self.window, self.window, min(NARROW_GAPS * self.gap, int(usual_span) // 4))
        self._by_type = np.arange(len(self.log), dtype=np.int32)[stable_order(self.types)]
        self.type_sizes = np.bincount(self.types, minlength=len(self.names))
        self._type_ends = np.cumsum(self.type_sizes)

    def _round_dates(self, step: int) -> None:
        origin = self.log.dates.min()
        self.step, self.dates = step, (self.log.dates - origin + step // 2) // step
        self.log = replace(self.log, dates=origin + self.dates * step)

    def _typical_gaps(self) -> tuple[int, int]:
        """The median time between rows of different types, which no storm shortens; and between any."""
        gaps = np.diff(self.dates)
        real = (gaps > 0) & (np.diff(self.groups) == 0)
        changes = real & (np.diff(self.types) != 0)
        if not real.any():
            return 1, 1
        return int(np.median(gaps[changes if changes.any() else real])), int(np.median(gaps[real]))

    def wider(self, longest: float) -> Iterator["SearchLog"]:
        """The same log with ever longer windows, until one has a reach of `longest`."""
        terrain = self
        while terrain.reach < min(longest, _FARTHEST // WIDENING):
            terrain = terrain.widened(WIDENING)
            yield terrain

    def widened(self, factor: int) -> "SearchLog":
        other = copy(self)
        other.window, other.reach, other._burst = (
            min(factor * length, _FARTHEST) for length in (self.window, self.reach, self._burst)
        )
        other.query = self.query._replace(least=-other.window, most=other.window)
        return other

    def plausible(self, low: int, high: int) -> bool:
        """Whether a link is near enough, or loose enough, for one event to bear on the other."""
        return max(low, -high) <= max(self._near, NEAR_GAPS * (high - low))

    @cached_property
    def extents(self) -> tuple[Int64s, Int64s]:
        """The first and the last date of each group."""
        return self.dates[self.starts[:-1]], self.dates[self.starts[1:] - 1]

    @cached_property
    def periods(self) -> tuple[Int64s, Int64s]:
        """When each group was observed. Its first and last rows are, on average, one of its gaps inside that.

        The margin is two typical gaps at least, or the longest of many short sequences would stand out.
        """
        first, last = self.extents
        margin = np.clip((last - first) // np.maximum(np.diff(self.starts) - 1, 1), 2 * self.gap, _FARTHEST)
        return first - margin, last + margin

    @cached_property
    def rates(self) -> Floats:
        """The rows of each type in one step of one group, on average."""
        first, last = self.periods
        return np.asarray(self.type_sizes / (last - first + 1.0).sum())

    @cached_property
    def held_by_sequence(self) -> bool:
        """Whether there are sequences enough to hold two out. If not, the end of each is held out."""
        return len(run_starts(self.sequence_of)) >= 2 * HELD_OUT

    @cached_property
    def held_out(self) -> Flags:
        sizes = np.diff(self.starts)
        if self.held_by_sequence:
            draws = np.random.default_rng(SEED).permutation(int(self.sequence_of[-1]) + 1)
            return np.repeat(draws[self.sequence_of] % HELD_OUT == 0, sizes)
        cuts = self.dates[self.starts[1:] - 1 - sizes // HELD_OUT]
        return self.dates > np.repeat(cuts, sizes)

    def rows_of(self, type_: int) -> Int32s:
        return self._by_type[self._type_ends[type_] - self.type_sizes[type_] : self._type_ends[type_]]

    def sought(self, rows: Int32s) -> Sought:
        """Ascending `rows`, as one kind."""
        return Sought(self.groups[rows], self.dates[rows], rows, np.zeros(len(rows), np.int32), 1)

    def sought_types(self, usable: Flags) -> Sought:
        """The rows of the `usable` types, each type a kind."""
        kinds = np.where(usable, np.arange(len(usable)), -1).astype(np.int32)[self.types]
        rows = np.arange(len(kinds), dtype=np.int32)
        kept = slice(None) if 2 * self.type_sizes[usable].sum() > len(rows) else kinds >= 0
        return Sought(self.groups[kept], self.dates[kept], rows[kept], kinds[kept], len(usable))

    def anchors(self, rows: Int32s, weights: Floats | None = None, before: Int32s | None = None) -> Anchors:
        """Trials at these rows. Each one's neighbourhood ends ahead of its row of `before`."""
        groups, dates = self.groups[rows], self.dates[rows]
        low, high = self._neighbourhoods(groups, dates, self.periods)
        if before is not None:
            high = np.minimum(high, self.dates[before] - dates - 1)
        weights = np.ones(len(rows)) if weights is None else weights
        return Anchors(groups, dates, weights, low, high, np.ascontiguousarray(rows))

    def moved(self, anchors: Anchors, by: Int64s | int) -> Anchors:
        """The same trials at other dates, without the groups' margins, whose emptiness would stand out."""
        low, high = self._neighbourhoods(anchors.groups, anchors.dates + by, self.extents)
        return anchors._replace(dates=anchors.dates + by, low=low, high=high)

    def _neighbourhoods(
        self, groups: Int32s, dates: Int64s, ends: tuple[Int64s, Int64s]
    ) -> tuple[Int64s, Int64s]:
        first, last = (end[groups] - dates for end in ends)
        return np.maximum(first, -self.reach), np.minimum(last, self.reach)

    def votes(self, rows: Int32s) -> Floats:
        """A weight for each of some ascending rows. A burst is one trial in truth, so its rows share one."""
        begins, ends = spans(self.sought(rows), self.anchors(rows), -self._burst, self._burst)
        return 1.0 / (ends - begins)

    def sample(self, rows: Int32s, weights: Floats, sought: Sought) -> tuple[Int64s, Floats]:
        """The places in `rows` of anchors few enough to scan `sought` from, and their new weights."""
        draws, rate = np.random.default_rng(SEED).random(len(rows)) / weights, float(BURST_SAMPLE)
        most = int(np.clip(len(self.log) // 100, *ANCHORS))
        if len(rows) > most:
            rate = min(rate, float(np.partition(draws, most)[most]))
        places = np.flatnonzero(draws < rate)
        begins, ends = spans(sought, self.anchors(rows[places]), -self.reach, self.reach)
        sizes = ends - begins
        while sizes.sum() > most * NEIGHBOURS and len(places) > 1:
            rate /= 2
            kept = draws[places] < rate
            places, sizes = places[kept], sizes[kept]
        return places, np.maximum(weights[places], 1 / rate) * min(rate, 1.0)

    def sequences_in(self, rows: Int32s) -> int:
        return len(np.unique(self.sequence_of[self.groups[rows]]))
