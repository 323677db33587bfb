"""The kernel's input and state: a chronicle and a log as arrays of integers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int64s, inlined_step
from chronoc.recognition.domains import Rows

# Compiled kernels hold these values: clear Numba's cache after changing one.
NONE = -1
UNBOUNDED = 2**62
"""Greater than the distance between any two dates."""
LIMB_BITS = 30
"""The bits in each limb of a sum that is too large for one integer."""
NEVER, FOREVER = -(2**63), 2**63 - 1
"""Dates before and after every other."""


def _record(numbers: str, flags: str, reals: str = "") -> np.dtype[np.void]:
    fields = [(name, np.int64) for name in numbers.split()] + [(name, np.bool_) for name in flags.split()]
    return np.dtype(fields + [(name, np.float64) for name in reals.split()], align=True)


EVENT = _record(
    "earliest latest longest_lead follows first_join past_join usable_at begin width",
    "closes tested tallied earliest_lags latest_lags",
)
"""One event of the chronicle.

earliest, latest: the limits of its date.
longest_lead: the most by which it can precede the match's last date.
follows: an event with the same domain whose row must come first, or `NONE`. This breaks symmetry.
closes: it can have the match's last date.
tested: it is the last event of some test.
tallied: it is the last event, and the rows that pass its tests are counted without being visited.
first_join, past_join: the join indexes whose `left` it is.
usable_at, begin, width: if it has join indexes, a maximum tree over its rows from `begin`; otherwise `NONE`.
    A row's value is minus the earliest date on which a match with it might end.
earliest_lags, latest_lags: that limit comes from the end of the observed period, so the sequence's lag
    is subtracted from it. See `Windows`.
"""

COMPARISON = _record("owner left right left_at right_at", "less equal greater")
"""One comparison between the slots `left` and `right`.

owner: the slot at which it is tested. It is ~n if count n takes no row unless these two events pass it.
left_at, right_at: the offsets of the codes of the compared values.
less, equal, greater: the orders of the two values for which it holds.
"""

JOIN_INDEX = _record(
    "left right mirror begin width first_term past_term clauses rows_at places_at starts_at keys_at"
    " matrix_at ranks_at",
    "keyed ranked outside",
)
"""An index of the rows of the slot `left`, from `begin`, that can go with a *partner*, a row of `right`.

mirror: the join index between the same two events, the other way round. Its terms are in the same order.
first_term, past_term, clauses: its terms, in so many clauses. A row must pass one term of each clause.
width: that of the terms' maximum trees.
keyed: the two rows must also have equal keys, and the trees hold the rows in the order of their keys. Then
    `rows_at` gives the row at each place, `places_at` the place of each row, `starts_at` the first place of
    each key, and `keys_at` the key of each partner.
ranked: in some order of the rows, those that pass the comparisons with a partner are one range, or with
    `outside` all but one range. `matrix_at` is the wavelet matrix of the rows in that order, and partner
    p's range is the two values at `ranks_at + 2 * p`.

A count's index has no terms. For distinct values, its matrix holds `previous_equal_at`, from 1 for `begin`.
"""

TERM = _record("tree_at needs_at", "ends_clause")
"""A row passes if its value in the maximum tree at `tree_at` is at least what the partner needs."""

COUNT = _record(
    "start end start_offset end_offset least most most_rows observed_from observed_to empty_up_to"
    " ready pivot join groups_at previous_equal_at next_equal_at enough_at excess_at sums_at limbs places",
    "own_groups counts_own propagates exact plain distinct tabled lenient",
)
"""One count or absence.

start, end, start_offset, end_offset: the period runs from date(start) + start_offset to
    date(end) + end_offset, both included.
least, most: the bounds on the number found.
most_rows: more rows than this in the period, including the occurrence's own, are certainly too many.
observed_from, observed_to: the period was observed if date(start) and date(end) are within these.
empty_up_to: the period is empty if date(end) - date(start) is at most this.
ready: the event at which it is tested.
pivot: the event whose row gives its key. See `layout.pivot_of`.
join: the join index that counts the rows of a long period, or `NONE`.
propagates: its rows depend only on the current group, so it can move the cursors.
exact: propagation alone settles its number.
plain: it takes every row in the period except the occurrence's own.
counts_own: it takes the occurrence's own rows too.
lenient: it is accepted when undecided, as well as when it holds.
own_groups, groups_at: its key is not the events' key, and this offset gives its group for each pivot row.
distinct: it counts distinct values. `previous_equal_at` and `next_equal_at` chain the rows of each value.
tabled: it counts distinct values or bounds a sum. Then `enough_at` and `excess_at` give each row the rows
    at which the values from it become enough, and too many.
sums_at, limbs, places: the `PrefixSums` of a sum. Any other count has no limb. The number found for a sum
    is 0 if it is under `min`, 2 if it is over `max`, and otherwise 1.
"""

COUNT_RESULT = _record("found first_position", "observed holds fails", "total")
"""The fields of `evaluating.CountResults`, for one occurrence. A sum's `total` is in its units."""


class Windows(NamedTuple):
    """Limits for each sequence code, in ticks, for a stream whose sequences each have their own time.

    A match's last date is from `low` to `high`. The sequence's observed period ends `lag` before the log's.
    """

    low: Int64s
    high: Int64s
    lag: Int64s


class Problem(NamedTuple):
    """Events, then counts, each have a *slot*, whose domain is `rows[begin[slot]:end[slot]]`.

    A field named `..._at` is an offset: row r has the value `values[offset + r]`. Unless `windows_at` is
    `UNBOUNDED`, the three `Windows` of the first event's row r begin at `values[windows_at + 3 * r]`.
    """

    rows: Rows
    begin: Int64s
    end: Int64s
    distance: Int64s
    may_collide: Flags
    events: NDArray[Any]
    comparisons: NDArray[Any]
    counts: NDArray[Any]
    values: Int64s
    windows_at: int
    joins: NDArray[Any] = np.zeros(0, JOIN_INDEX)
    terms: NDArray[Any] = np.zeros(0, TERM)
    trees: Int64s = np.zeros(0, np.int64)

    def domain(self, slot: int) -> Rows:
        return self.rows.at(slice(self.begin[slot], self.end[slot]))

    def column(self, slot: int, at: int) -> Int64s:
        """The value of each row of a slot, given their offset."""
        return self.values[at + self.begin[slot] : at + self.end[slot]]

    def with_heads(self, begin: int, end: int) -> "Problem":
        """The subproblem in which the first event takes a row from `begin` to `end`."""
        return self._replace(begin=np.append(begin, self.begin[1:]), end=np.append(end, self.end[1:]))


class Cursors(NamedTuple):
    """The state of one search, which can be paused and resumed.

    at: for each level, a row for each event, and then the two ends of each count's period.
    stop, ahead: for each slot, where the current group ends, and where to look for the next.
    date, lower_bound: for each event, the date of its row, and the least date that propagation allows.
    depth: the event that the search is choosing, or `NONE` between groups.
    window: the current group's three `Windows` values.
    spent: marks the positions that earlier matches used. It may be empty.
    tally: the number of matches for each head. If it is empty, matches are listed instead.
    trees: this search's copy of the problem's maximum trees.
    interrupted: set at Ctrl-C.
    whole_ranges: every row within the last event's bounds completes a match.
    one_for_each_head: go on to the next head after one match.
    """

    at: Int64s
    stop: Int64s
    ahead: Int64s
    date: Int64s
    lower_bound: Int64s
    depth: Int64s
    window: Int64s
    spent: Flags
    tally: Int64s
    trees: Int64s
    interrupted: Flags
    whole_ranges: bool
    one_for_each_head: bool

    @classmethod
    def at_start(cls, problem: Problem, interrupted: Flags) -> "Cursors":
        size = len(problem.events)
        # One block, padded so that two threads' cursors never share a cache line.
        width = size + 2 * len(problem.counts)
        memory = np.zeros(3 + (size + 6) * width + 32, np.int64)[16:-16]
        window, block = memory[:3], memory[3:].reshape(size + 6, width)
        stop, ahead, date, lower_bound, depth = block[size + 1 :]
        ahead[: len(problem.begin)], depth[0], window[1] = problem.begin, NONE, UNBOUNDED
        spent, tally = np.zeros(0, np.bool_), np.zeros(0, np.int64)
        return cls(
            block[: size + 1],
            stop,
            ahead,
            date,
            lower_bound,
            depth,
            window,
            spent,
            tally,
            problem.trees.copy(),
            interrupted,
            False,
            False,
        )


class Store:
    """Arrays of integers, to be laid end to end."""

    def __init__(self, *arrays: Int64s) -> None:
        self._arrays, self._size = list(arrays), sum(map(len, arrays))

    def add(self, values: Int64s, begin: int = 0) -> int:
        """Keep a value for each row from `begin`, and return their offset."""
        self._arrays.append(values)
        self._size += len(values)
        return self._size - len(values) - int(begin)

    def joined(self) -> Int64s:
        if len(self._arrays) != 1:
            self._arrays = [np.concatenate([np.zeros(0, np.int64), *self._arrays])]
        return np.ascontiguousarray(self._arrays[0], np.int64)


def clipped(ticks: int | None) -> int:
    """A delay or a date, limited to the kernel's range. `None` is no bound."""
    return UNBOUNDED if ticks is None else max(-UNBOUNDED, min(ticks, UNBOUNDED))


@inlined_step
def saturating_add(dates: Any, by: int) -> Any:
    """`dates + by`, stopping at the limits of 64 bits. It takes one date in a kernel, or an array outside."""
    return (np.minimum(dates, FOREVER - by) if by > 0 else np.maximum(dates, NEVER - by)) + by


def shifted(dates: Int64s, by: int) -> Int64s:
    """`saturating_add` for a delay of any size."""
    moved: Int64s = saturating_add(dates, max(-FOREVER, min(by, FOREVER)))
    return moved
