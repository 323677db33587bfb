"""The kernel's steps that test one occurrence: its comparisons, and the rows that each count finds."""

from typing import Any

from numpy.typing import NDArray

from chronoc.arrays import first_at_least
from chronoc.jit import Flags, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.recognition.indexes import count_below
from chronoc.recognition.join_steps import count_passing
from chronoc.recognition.problem import LIMB_BITS, NONE, UNBOUNDED, Problem

_FEW_ROWS = 4
"""Up to this many rows are scanned, even if there is an index."""


@kernel_step
def _holds(comparison: Any, left: int, right: int) -> bool:
    """Whether a comparison holds between two value codes. A negative code is an empty cell, which fails."""
    in_order = comparison.less if left < right else comparison.greater if left > right else comparison.equal
    return bool(in_order and left >= 0 and right >= 0)


@kernel_step
def comparisons_hold(problem: Problem, at: Int64s, owner: int, counted: int) -> bool:
    """Whether the comparisons that `owner` tests all hold. `counted` is the row of a count."""
    size = len(problem.events)
    for number in range(len(problem.comparisons)):
        comparison = problem.comparisons[number]
        if comparison.owner == owner:
            left = counted if comparison.left >= size else at[comparison.left]
            right = counted if comparison.right >= size else at[comparison.right]
            values = problem.values
            if not _holds(comparison, values[comparison.left_at + left], values[comparison.right_at + right]):
                return False
    return True


@kernel_step
def group_of_count(problem: Problem, number: int, pivot: int) -> tuple[int, int]:
    """The range of rows that a count may take when its pivot has the row `pivot`."""
    groups, slot = problem.rows.groups, len(problem.events) + number
    count = problem.counts[number]
    group = problem.values[count.groups_at + pivot] if count.own_groups else groups[pivot]
    begin = first_at_least(groups, problem.begin[slot], problem.end[slot], group)
    return begin, first_at_least(groups, begin, problem.end[slot], group + 1)


@inlined_step
def _is_own(problem: Problem, at: Int64s, events: int, row: int) -> bool:
    """Whether one of the first `events` events has this row of the log."""
    positions, found = problem.rows.positions, False
    for event in range(events):
        found |= positions[at[event]] == positions[row]
    return found


@inlined_step
def _events_left_out(count: Any) -> int:
    """How many of the first events have rows that the count must not take."""
    return 0 if count.counts_own else int(count.ready + 1)


@kernel_step
def _is_counted(problem: Problem, at: Int64s, number: int, row: int) -> bool:
    """Whether a row in a count's period passes its comparisons, and is not one of the occurrence's own."""
    if _is_own(problem, at, _events_left_out(problem.counts[number]), row):
        return False
    return comparisons_hold(problem, at, len(problem.events) + number, row)


@kernel_step
def _own_share(problem: Problem, at: Int64s, number: int, first: int, past: int, sums_at: int) -> int:
    """What the occurrence's own rows add to the number, the distinct values or the sum of a range.

    Rows of one date are in log order.
    """
    dates, positions, values = problem.rows.dates, problem.rows.positions, problem.values
    count, share = problem.counts[number], 0
    events = _events_left_out(count)
    for event in range(events):
        begin = first_at_least(dates, first, past, dates[at[event]])
        stop = first_at_least(dates, begin, past, dates[at[event]] + 1)
        row = first_at_least(positions, begin, stop, positions[at[event]])
        if row == stop or positions[row] != positions[at[event]] or _is_own(problem, at, event, row):
            continue
        if count.distinct:
            if values[count.previous_equal_at + row] < first:
                while row < past and _is_own(problem, at, events, row):
                    row = values[count.next_equal_at + row]
                share += row >= past
        elif count.plain or comparisons_hold(problem, at, len(problem.events) + number, row):
            share += values[sums_at + row + 1] - values[sums_at + row] if count.limbs else 1
    return share


@kernel_step
def _amount(
    problem: Problem, at: Int64s, number: int, first: int, past: int, sums_at: int, limit: int
) -> int:
    """The rows of a range that a count takes: their number, their distinct values, or one limb of their sum.

    It may stop once that is over `limit`.
    """
    count, values, total = problem.counts[number], problem.values, 0
    if past <= first:
        return 0
    if count.plain:
        total = values[sums_at + past] - values[sums_at + first] if count.limbs else past - first
    elif count.join != NONE and past - first > _FEW_ROWS:
        join = problem.joins[count.join]
        if count.distinct:  # the rows whose value is new in the range
            total = count_below(
                values, join.matrix_at, first - join.begin, past - join.begin, first - join.begin + 1
            )
        else:
            total = count_passing(values, join, first, past, at[join.right])
    else:
        for row in range(first, past):
            if total > limit:
                break
            if _is_counted(problem, at, number, row):
                previous = values[count.previous_equal_at + row] if count.distinct else NONE
                while previous >= first and not _is_counted(problem, at, number, previous):
                    previous = values[count.previous_equal_at + previous]
                total += (
                    values[sums_at + row + 1] - values[sums_at + row] if count.limbs else previous < first
                )
        return total
    return int(total - _own_share(problem, at, number, first, past, sums_at))


@inlined_step
def _carried(difference: int, limb: int) -> int:
    """A difference between two numbers, extended by their next limb. Once large, only its sign is kept."""
    limit = 1 << (62 - LIMB_BITS)
    return (max(-limit, min(difference, limit)) << LIMB_BITS) + limb


@kernel_step
def _sum_found(problem: Problem, at: Int64s, number: int, first: int, past: int) -> int:
    """0 if the sum of the rows that a count takes is under its minimum, 2 if over its maximum, and else 1."""
    count, slot = problem.counts[number], len(problem.events) + number
    end, over_min, over_max = problem.end[slot], 0, 0
    for limb in range(count.limbs):
        sums_at = count.sums_at + limb * (end - problem.begin[slot] + 3)
        least, most = problem.values[sums_at + end + 1], problem.values[sums_at + end + 2]
        limit = UNBOUNDED if count.limbs > 1 else least if count.most == UNBOUNDED else most
        total = _amount(problem, at, number, first, past, sums_at, limit)
        over_min, over_max = _carried(over_min, total - least), _carried(over_max, total - most)
    return 2 if over_max > 0 else int(over_min >= 0)


@lean_kernel
def find_sum_reached(limbs: Int64s, is_maximum: bool, reached: Int64s) -> None:
    """For each row, the first row by which the sum from it reaches the minimum, or exceeds the maximum."""
    size, last = len(reached), 0
    for row in range(size):
        last = max(last, row)
        while last < size:
            over = 0
            for limb in range(len(limbs)):
                bound = limbs[limb, size + 1 + is_maximum]
                over = _carried(over, limbs[limb, last + 1] - limbs[limb, row] - bound)
            if over >= is_maximum:
                break
            last += 1
        reached[row] = last


@inlined_step
def is_observed(count: Any, start: int, end: int, lag: int) -> bool:
    """Whether a count's period is empty or within the observed period, given the dates of its two events."""
    inside = start >= count.observed_from and end <= count.observed_to - lag
    return bool(inside or end - start <= count.empty_up_to)


@kernel_step
def _found(problem: Problem, at: Int64s, number: int, first: int, past: int, limit: int) -> int:
    """The number that a count finds in a range. It may stop counting once that is over `limit`."""
    if problem.counts[number].limbs:
        return _sum_found(problem, at, number, first, past)
    return _amount(problem, at, number, first, past, problem.counts[number].sums_at, limit)


@inlined_step
def _rows_in_period(problem: Problem, at: Int64s, number: int) -> tuple[int, int]:
    """The range of a count's rows that lie in its period. It is empty if the events differ on its key."""
    dates, count = problem.rows.dates, problem.counts[number]
    if not comparisons_hold(problem, at, ~number, 0):
        return 0, 0
    begin, stop = group_of_count(problem, number, at[count.pivot])
    first = first_at_least(dates, begin, stop, dates[at[count.start]] + count.start_offset)
    return first, first_at_least(dates, first, stop, dates[at[count.end]] + count.end_offset + 1)


@inlined_step
def _satisfies(count: Any, found: int, observed: bool, lenient: bool) -> bool:
    """Whether `found` makes a count hold or, if `lenient`, merely keeps it from failing."""
    if found > count.most:
        return False
    if observed:
        return bool(found >= count.least)
    return bool(lenient or (found >= count.least and count.most == UNBOUNDED))


@kernel_step
def count_holds(problem: Problem, at: Int64s, number: int, propagated: bool, observed: bool) -> bool:
    """Whether a count holds or, if it is lenient, does not fail. If `propagated`, `at` has its period."""
    count, place = problem.counts[number], len(problem.events) + 2 * number
    first, past = at[place], at[place + 1]
    if not (propagated and count.propagates):
        first, past = _rows_in_period(problem, at, number)
    found = _found(
        problem, at, number, first, past, count.least - 1 if count.most == UNBOUNDED else count.most
    )
    return _satisfies(count, found, observed, count.lenient)


@lean_kernel
def find_rows_short_of(
    problem: Problem, number: int, other: int, wanted: int, reach: Int64s, at: Int64s, short: Int64s
) -> None:
    """For each row of a count's pivot, with how many rows of `other` the count finds less than `wanted`.

    `reach` has the range of those rows. They are the first of it if `other` ends the period, and else the
    last. The events are taken to agree on the count's key, and only the pivot's own row is left out.
    """
    dates, count = problem.rows.dates, problem.counts[number]
    for place in range(len(short)):
        row, size = problem.begin[count.pivot] + place, reach[1, place] - reach[0, place]
        if not size:
            continue
        for event in range(len(at)):
            at[event] = row
        begin, stop = group_of_count(problem, number, row)
        low, high, step = 0, size, size - 1  # the longest period first, then a search from the shortest
        while low < high:
            anchor = reach[0, place] + step if count.end == other else reach[1, place] - 1 - step
            start, end = anchor if count.start == other else row, anchor if count.end == other else row
            first = first_at_least(dates, begin, stop, dates[start] + count.start_offset)
            past = first_at_least(dates, first, stop, dates[end] + count.end_offset + 1)
            if _found(problem, at, number, first, past, wanted - 1) < wanted:
                low = step + 1
            else:
                high = 0 if count.start == count.end else step
            step = min(2 * low, (low + high) >> 1)
        short[place] = low


@lean_kernel
def evaluate_first_count(problem: Problem, occurrences: Int64s, results: NDArray[Any]) -> None:
    """Fill in a `COUNT_RESULT` for each occurrence, which is a row for each event."""
    dates, count = problem.rows.dates, problem.counts[0]
    for place in range(len(occurrences)):
        at, result = occurrences[place], results[place]
        first, past = _rows_in_period(problem, at, 0)
        result.found = _found(problem, at, 0, first, past, UNBOUNDED)
        for limb in range(count.limbs):
            sums_at = count.sums_at + limb * (problem.end[-1] - problem.begin[-1] + 3)
            total = _amount(problem, at, 0, first, past, sums_at, UNBOUNDED)
            result.total = result.total * (1 << LIMB_BITS) + total
        if count.join != NONE and not count.limbs and not count.distinct:
            high = past  # bisect for the first row that is counted
            while first + _FEW_ROWS < high:
                middle = (first + high) >> 1
                first, high = (first, middle) if _found(problem, at, 0, first, middle, 0) else (middle, high)
        while first < past and not _is_counted(problem, at, 0, first):
            first += 1
        result.first_position = problem.rows.positions[first] if first < past else NONE
        result.observed = is_observed(count, dates[at[count.start]], dates[at[count.end]], 0)
        result.holds = _satisfies(count, result.found, result.observed, False)
        result.fails = not _satisfies(count, result.found, result.observed, True)


@lean_kernel
def evaluate_first_comparison(problem: Problem, occurrences: Int64s, holds: Flags) -> None:
    """Test each occurrence of a problem that has a single comparison."""
    for place in range(len(occurrences)):
        holds[place] = comparisons_hold(problem, occurrences[place], problem.comparisons[0].owner, 0)
