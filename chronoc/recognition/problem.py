"""What the kernel sees of a chronicle and a log: arrays of whole numbers."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int64s
from chronoc.recognition.domains import Rows

# Compiled kernels hold these two values: clear Numba's cache after changing one.
NONE = -1
UNBOUNDED = 2**62
"""Further than any two dates are apart."""
NEVER, FOREVER = -(2**63), 2**63 - 1
"""Dates before and after every other."""


def _record(numbers: str, flags: str) -> np.dtype[np.void]:
    fields = [(name, np.int64) for name in numbers.split()] + [(name, np.bool_) for name in flags.split()]
    return np.dtype(fields, align=True)


EVENT = _record("earliest latest reach follows", "closes tested earliest_lags latest_lags")
"""An event's date is from `earliest` to `latest`, and at most `reach` before the match's last date.
Its row comes after that of the event that it `follows`, in the domain that they share.
It `closes` if it can be the last one, and is `tested` if some test needs it and no later event.
A limit that comes from the end of the observed period `lags` with its sequence: see `Windows`."""

COMPARISON = _record("owner left right left_at right_at guide_at mirror", "less equal greater")
"""The flags say for which orders of its two values it holds. `owner` is the slot that tests it.

One between two events is also stated the other way round, `mirror` records further on; otherwise that is 0.
Its guide finds the left event's next row that goes with a value. For an equality it is the sorted numbers
value * 2^31 + row. For the others it gives each row the next that can pass where that one fails."""

COUNT = _record(
    "start end start_offset end_offset least most most_rows observed_from observed_to empty_up_to"
    " ready groups_at twins_at enough_at excess_at",
    "own_groups propagates exact plain distinct lenient",
)
"""The period runs from date(`start`) + `start_offset` to date(`end`) + `end_offset`, both included.
It was observed if date(`start`) >= `observed_from` and date(`end`) <= `observed_to`, and is empty
if date(`end`) - date(`start`) <= `empty_up_to`. More than `most_rows` rows there, the occurrence's own
included, are surely too many. It is tested once event `ready` is placed; if `exact`, propagation has
settled its number already. A `plain` one takes every row but the occurrence's own. A `lenient` count need
only not fail.

With `own_groups`, `groups_at` gives its group for each row of the first event. With `distinct`,
`twins_at` gives each row's previous one of equal value, and `enough_at` and `excess_at` the rows
at which the values from it become enough, and too many."""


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

    def with_heads(self, begin: int, end: int) -> "Problem":
        """The part in which the first event takes one of these rows."""
        return self._replace(begin=np.append(begin, self.begin[1:]), end=np.append(end, self.end[1:]))


class Cursors(NamedTuple):
    """The state of one search, which lets it stop and go on.

    `at[level]` holds a row for each event, then the two ends of each count's period. `stop` is where the
    current group ends for each slot, and `ahead` where the next is looked for. `spent` marks the positions
    that matches have used, and `tally` counts the matches of each of the first event's rows. Either may be
    empty. `window` holds the current group's three `Windows`.
    """

    at: Int64s
    stop: Int64s
    ahead: Int64s
    date: Int64s
    need: Int64s
    depth: Int64s
    window: Int64s
    spent: Flags
    tally: Int64s
    halt: Flags
    whole_ranges: bool
    one_for_each_head: bool

    @classmethod
    def at_start(cls, problem: Problem, halt: Flags) -> "Cursors":
        size = len(problem.events)
        # One block, padded so that two threads' cursors never share a cache line.
        width = size + 2 * len(problem.counts)
        memory = np.zeros(3 + (size + 6) * width + 32, np.int64)[16:-16]
        window, block = memory[:3], memory[3:].reshape(size + 6, width)
        stop, ahead, date, need, depth = block[size + 1 :]
        ahead[: len(problem.begin)], depth[0], window[1] = problem.begin, NONE, UNBOUNDED
        spent, tally = np.zeros(0, np.bool_), np.zeros(0, np.int64)
        return cls(
            block[: size + 1], stop, ahead, date, need, depth, window, spent, tally, halt, False, False
        )


def clipped(ticks: int | None) -> int:
    """A delay or a date for the kernel. `None` is no bound."""
    return UNBOUNDED if ticks is None else max(-UNBOUNDED, min(ticks, UNBOUNDED))


def shifted(dates: Int64s, by: int) -> Int64s:
    """`dates + by`, which stops at the ends of 64 bits instead of wrapping round."""
    by = max(-FOREVER, min(by, FOREVER))
    moved: Int64s = (np.minimum(dates, FOREVER - by) if by > 0 else np.maximum(dates, NEVER - by)) + by
    return moved
