"""The index that the episode kernels read: at which time points each symbol occurs.

A *time point*, or point, is one distinct date of one sequence. Points are numbered by sequence, then by date.
A *symbol* is an event type or, for stepwise episodes, a set of simultaneous types.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, lean_kernel, read_only
from chronoc.logs.eventlog import SortedEvents
from chronoc.mining.episodes.intrinsics import LANES

Points = NDArray[np.uint32]
"""Numbers of time points. They are unsigned, which spares a kernel the test for a negative index."""

BITMAP_SYMBOLS = 64
BITMAP_BYTES = 32 * 2**20
"""The commonest symbols get bitmaps: `BITMAP_SYMBOLS` of them, or more if they fit in this size."""
_UNLIMITED = np.iinfo(np.int32).max


class TimePoints(NamedTuple):
    """The date of each point. Sequence s is `starts[s]:starts[s + 1]`; empty sequences are left out."""

    ticks: Int64s
    starts: Int64s


class WindowReach(NamedTuple):
    """For each point, the last and the first point of its sequence that are less than a window away."""

    ahead: Points
    behind: Points


class SymbolIndex(NamedTuple):
    """Where each symbol occurs, and which symbols each point has.

    Symbol a occurs at `points[starts[a]:starts[a + 1]]`, `copies` times at each. The last entry of that range
    is a sentinel, past every point. Point p has the symbols `held[firsts[p]:firsts[p + 1]]`.

    A common symbol also has bitmaps, in row `t = table[a]`, which is -1 for a rare symbol. The low half of
    `ranks[t, p // 32]` marks which of 32 points have it, and the high half is the position in `points` of the
    first of them. `bits[t // LANES, p // 32, t % LANES]` marks 64 points, laid out for vector instructions.
    """

    points: Points
    copies: Int32s
    starts: Int64s
    table: Int32s
    ranks: Int64s
    bits: Int64s
    held: Points
    firsts: Int64s

    def sizes(self) -> Int64s:
        """The number of points at which each symbol occurs."""
        return np.diff(self.starts) - 1

    def points_of(self, symbol: int) -> Points:
        return self.points[self.starts[symbol] : self.starts[symbol + 1] - 1]


def index_events(timeline: SortedEvents, types: int) -> tuple[TimePoints, SymbolIndex]:
    """The time points of a log, and the index whose symbols are its `types` event types."""
    begins = np.ones(len(timeline.dates) + 1, np.bool_)
    np.not_equal(timeline.dates[1:], timeline.dates[:-1], out=begins[1:-1])
    begins[timeline.starts] = True
    firsts = np.flatnonzero(begins)
    dates = TimePoints(timeline.dates[firsts[:-1]], np.searchsorted(firsts, np.unique(timeline.starts)))
    return dates, _build_index(timeline.types.astype(np.uint32), firsts, types)


def index_symbols(places: list[Points], points: int) -> SymbolIndex:
    """The index of symbols that occur at these `places`, among so many points."""
    flat = np.concatenate([np.empty(0, np.uint32), *places])
    symbols = np.repeat(np.arange(len(places), dtype=np.uint32), [len(place) for place in places])
    firsts = np.append(0, np.cumsum(np.bincount(flat, minlength=points)))
    held = np.empty(len(flat), np.uint32)
    _group_by_point(flat, symbols, firsts.copy(), held)
    return _build_index(held, firsts, len(places))


def _build_index(held: Points, firsts: Int64s, count: int) -> SymbolIndex:
    points = len(firsts) - 1
    sizes = np.zeros(count, np.int64)
    _count_points(held, firsts, np.full(count, -1), sizes)
    starts = np.append(0, np.cumsum(sizes + 1))
    words = points // 32 + 2
    commonest = np.argsort(-sizes, kind="stable")[: max(BITMAP_SYMBOLS, BITMAP_BYTES // (16 * words))]
    table = np.full(count, -1, np.int32)
    table[commonest] = np.arange(len(commonest))
    index = SymbolIndex(
        np.full(starts[-1], points, np.uint32),
        np.full(starts[-1], _UNLIMITED, np.int32),
        starts,
        table,
        np.zeros((len(commonest), words), np.int64),
        np.zeros((-(-len(commonest) // LANES), words, LANES), np.int64),
        held,
        firsts,
    )
    _fill(index, starts[:-1].copy())
    return index


def reach_of(dates: TimePoints, longest: int) -> WindowReach:
    """`longest` is the most ticks from the first date of an occurrence to its last."""
    reach = WindowReach(np.empty(len(dates.ticks), np.uint32), np.empty(len(dates.ticks), np.uint32))
    _find_reach(read_only(dates.ticks), dates.starts, min(longest, 2**62), reach.ahead, reach.behind)
    return reach


@lean_kernel
def _group_by_point(points: Points, symbols: Points, cursors: Int64s, held: Points) -> None:
    for entry in range(len(points)):
        held[cursors[points[entry]]] = symbols[entry]
        cursors[points[entry]] += 1


@lean_kernel
def _count_points(held: Points, firsts: Int64s, latest: Int64s, sizes: Int64s) -> None:
    for point in range(len(firsts) - 1):
        for entry in range(firsts[point], firsts[point + 1]):
            sizes[held[entry]] += latest[held[entry]] != point
            latest[held[entry]] = point


@lean_kernel
def _fill(index: SymbolIndex, cursors: Int64s) -> None:
    points, copies, starts, table, ranks, bits, held, firsts = index
    for point in range(len(firsts) - 1):
        for entry in range(firsts[point], firsts[point + 1]):
            symbol = held[entry]
            cursor = cursors[symbol]
            if cursor > starts[symbol] and points[cursor - 1] == point:
                copies[cursor - 1] += 1
            else:
                points[cursor], copies[cursor] = point, 1
                cursors[symbol] += 1
    for symbol in range(len(table)):
        if table[symbol] >= 0:
            row = ranks[table[symbol]]
            for cursor in range(starts[symbol], starts[symbol + 1] - 1):
                row[points[cursor] >> 5] += (1 << 32) + (1 << (points[cursor] & 31))
            before = starts[symbol]
            for word in range(len(row)):
                row[word], before = (before << 32) | (row[word] & 0xFFFFFFFF), before + (row[word] >> 32)
    for place in range(len(ranks)):
        row, column = ranks[place], bits[place // LANES, :, place % LANES]
        for word in range(len(row) - 1):
            column[word] = row[word] & 0xFFFFFFFF | row[word + 1] << 32


@lean_kernel
def _find_reach(ticks: Int64s, starts: Int64s, longest: int, ahead: Points, behind: Points) -> None:
    for sequence in range(len(starts) - 1):
        first, end = starts[sequence], starts[sequence + 1]
        for point in range(first, end):
            while ticks[point] - ticks[first] > longest:
                ahead[first] = point - 1
                first += 1
            behind[point] = first
        for point in range(first, end):
            ahead[point] = end - 1
