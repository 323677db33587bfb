"""The recognition kernel: constraint propagation over sorted dates, then search where that is not enough.

Each event has a cursor in its domain, which advances while a bound or a count rules its row out. Solutions
are closed under taking the earlier date of each event. So when no cursor moves, the cursors are on the
earliest solution, and if one leaves its domain there is no solution.

Some conditions cannot be fully propagated: that two events take different rows, comparisons, and counts
that depend on the occurrence's own rows. These are tested in a depth-first search, in the spec's order.

Two terms recur. A *head* is a row of the first event. An event *closes* a match if it has the last date.
"""

from typing import Any

from numpy.typing import NDArray

from chronoc.arrays import first_at_least
from chronoc.jit import Flags, Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.recognition.problem import LIMB_BITS, NONE, UNBOUNDED, Cursors, Problem

_FEW_ROWS = 32
"""Up to this many rows are scanned one by one."""


@kernel_step
def _group_of_count(problem: Problem, number: int, head: int) -> tuple[int, int]:
    """The range of rows that a count may take when the first event's row is `head`."""
    groups, slot = problem.rows.groups, len(problem.events) + number
    count = problem.counts[number]
    group = problem.values[count.groups_at + head] if count.own_groups else groups[head]
    begin = first_at_least(groups, problem.begin[slot], problem.end[slot], group)
    return begin, first_at_least(groups, begin, problem.end[slot], group + 1)


@kernel_step
def _enter_next_group(problem: Problem, cursors: Cursors) -> bool:
    """Set the cursors of level 0 on the next group that has a row for every event."""
    groups, dates = problem.rows.groups, problem.rows.dates
    size, ahead = len(problem.events), cursors.ahead
    while ahead[0] < problem.end[0]:
        group, agreed, event = groups[ahead[0]], 0, 0
        while agreed < size:
            ahead[event] = first_at_least(groups, ahead[event], problem.end[event], group)
            if ahead[event] == problem.end[event]:
                return False
            agreed = agreed + 1 if groups[ahead[event]] == group else 1
            group = groups[ahead[event]]
            event = event + 1 if event + 1 < size else 0
        for number in range(len(problem.counts)):
            slot = size + number
            if problem.counts[number].own_groups:
                begin, stop = _group_of_count(problem, number, ahead[0])
            else:
                begin = first_at_least(groups, ahead[slot], problem.end[slot], group)
                stop = ahead[slot] = first_at_least(groups, begin, problem.end[slot], group + 1)
            cursors.at[0, size + 2 * number] = cursors.at[0, size + 2 * number + 1] = begin
            cursors.stop[slot] = stop
        if problem.windows_at != UNBOUNDED:
            for limit in range(3):
                cursors.window[limit] = problem.values[problem.windows_at + 3 * ahead[0] + limit]
        usable, lag = cursors.window[0] <= cursors.window[1], cursors.window[2]
        for event in range(size):
            limits = problem.events[event]
            latest = limits.latest - lag * limits.latest_lags
            begin = ahead[event]
            stop = ahead[event] = first_at_least(groups, begin, problem.end[event], group + 1)
            begin = first_at_least(dates, begin, stop, limits.earliest - lag * limits.earliest_lags)
            if dates[stop - 1] > latest:
                stop = first_at_least(dates, begin, stop, latest + 1)
            cursors.at[0, event], cursors.stop[event] = begin, stop
            usable &= begin < stop
        if usable:
            return True
    return False


@kernel_step
def _propagate_counts(problem: Problem, cursors: Cursors, level: int) -> bool:
    """Raise the lower bounds of the events that delimit the counts' periods. Return whether any rose."""
    dates, at, date, lower_bound = problem.rows.dates, cursors.at[level], cursors.date, cursors.lower_bound
    size, raised = len(problem.events), False
    for number in range(len(problem.counts)):
        count = problem.counts[number]
        if not count.propagates:
            continue
        stop, place = cursors.stop[size + number], size + 2 * number
        first = at[place] = first_at_least(dates, at[place], stop, date[count.start] + count.start_offset)
        past = at[place + 1] = first_at_least(
            dates, at[place + 1], stop, date[count.end] + count.end_offset + 1
        )
        if past - first > count.most_rows and (
            not count.tabled or problem.values[count.excess_at + first] < past
        ):
            unwanted = first if count.tabled else past - count.most_rows - 1
            lower_bound[count.start] = max(lower_bound[count.start], dates[unwanted] + 1 - count.start_offset)
            raised = True
        if count.least > 0 and (not count.lenient or date[count.start] >= count.observed_from):
            enough = first + count.least - 1
            if count.tabled and first < stop:
                enough = problem.values[count.enough_at + first]
            wanted = dates[enough] - count.end_offset if enough < stop else UNBOUNDED
            if count.lenient:
                wanted = min(wanted, count.observed_to - cursors.window[2] + 1)
            if wanted > date[count.end]:
                lower_bound[count.end] = max(lower_bound[count.end], wanted)
                raised = True
    return raised


@kernel_step
def _holds(comparison: Any, left: int, right: int) -> bool:
    """Whether a comparison holds between two value codes. A negative code is an empty cell, which fails."""
    in_order = comparison.less if left < right else comparison.greater if left > right else comparison.equal
    return bool(in_order and left >= 0 and right >= 0)


@kernel_step
def _next_partner(problem: Problem, number: int, row: int, stop: int, other: int) -> int:
    """The first row from `row` that satisfies a comparison with the row `other`, or `stop`."""
    comparison, values = problem.comparisons[number], problem.values
    value, skips = values[comparison.right_at + other], comparison.skips_at
    latest = problem.rows.dates[other] + problem.distance[comparison.right, comparison.left]
    while row < stop and value >= 0 and problem.rows.dates[row] <= latest:
        if _holds(comparison, values[comparison.left_at + row], value):
            return row
        if comparison.less or comparison.greater:
            row = values[skips + row]
        elif row + _FEW_ROWS >= stop or problem.rows.dates[row + _FEW_ROWS] > latest:
            row += 1
        else:
            end = skips + problem.end[comparison.left]
            place = first_at_least(values, skips + problem.begin[comparison.left], end, (value << 31) + row)
            row = values[place] - (value << 31) if place < end else stop
    return stop


@kernel_step
def _next_compared(
    problem: Problem, cursors: Cursors, level: int, fixed: int, high: int, event: int, row: int
) -> int:
    """Skip the rows, from `row`, that fail a comparison with every remaining row of another event."""
    dates, at, stop = problem.rows.dates, cursors.at[level], cursors.stop
    for number in range(len(problem.comparisons)):
        comparison = problem.comparisons[number]
        if not comparison.mirror or comparison.left != event or row >= stop[event] or dates[row] > high:
            continue
        first = at[comparison.right]
        past = first + 1 if comparison.right < fixed else stop[comparison.right]
        if past - first <= _FEW_ROWS or dates[first + _FEW_ROWS] > high:
            nearest = stop[event]
            while first < past and dates[first] <= high and nearest > row:
                nearest, first = _next_partner(problem, number, row, nearest, first), first + 1
            row = nearest
        elif _next_partner(problem, number + comparison.mirror, first, past, row) == past:
            row += 1
    return row


@kernel_step
def _propagate(problem: Problem, cursors: Cursors, level: int, fixed: int, low: int, high: int) -> int:
    """Move a level's cursors to the earliest solution that keeps the first `fixed` events where they are.

    Return its last date, or `NONE`. Only solutions whose last date is from `low` to `high` are wanted. If
    several events could still close the match, the solution that is reached may end before `low`.
    """
    dates, distance, events = problem.rows.dates, problem.distance, problem.events
    at, stop, date, lower_bound = cursors.at[level], cursors.stop, cursors.date, cursors.lower_bound
    size, spent, positions = len(events), cursors.spent, problem.rows.positions
    for event in range(size):
        if at[event] >= stop[event]:
            return NONE
        date[event] = dates[at[event]]
        lower_bound[event] = low - events[event].reach
    while True:
        event, settled = 0, 0
        while settled < size:
            wanted = lower_bound[event]
            for other in range(size):
                wanted = max(wanted, date[other] - distance[event, other])
            row = at[event]
            if events[event].follows != NONE:
                row = max(row, at[events[event].follows] + 1)
            if wanted > date[event]:
                row = first_at_least(dates, max(row, at[event] + 1), stop[event], wanted)
            while len(spent) and row < stop[event] and spent[positions[row]]:
                row += 1
            settled += 1
            if len(problem.comparisons) and event >= fixed and row == at[event]:
                row = _next_compared(problem, cursors, level, fixed, high, event, row)
            if row != at[event]:
                if event < fixed or row >= stop[event] or dates[row] > high:
                    return NONE
                # A row found through one comparison may be spent or fail another, so check it again.
                at[event], date[event], settled = row, dates[row], int(not len(problem.comparisons))
            event = event + 1 if event + 1 < size else 0
        if len(problem.counts) and _propagate_counts(problem, cursors, level):
            continue
        last, closer, closers = 0, 0, 0
        for event in range(size):
            last = max(last, date[event])
            if event >= fixed and events[event].closes:
                closer, closers = event, closers + 1
        if last >= low or closers > 1:
            return last if last <= high else NONE
        if closers == 0:
            return NONE
        lower_bound[closer] = low


@kernel_step
def _comparisons_hold(problem: Problem, at: Int64s, owner: int, counted: int) -> bool:
    """Whether the comparisons that the slot `owner` tests all hold. `counted` is the row of a count."""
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


@inlined_step
def _events_left_out(count: Any) -> int:
    """How many of the first events have rows that the count must not take."""
    return 0 if count.counts_own else int(count.ready + 1)


@kernel_step
def _is_counted(problem: Problem, at: Int64s, number: int, row: int) -> bool:
    """Whether a row in a count's period passes its comparisons, and is not one of the occurrence's own."""
    positions = problem.rows.positions
    for event in range(_events_left_out(problem.counts[number])):
        if positions[at[event]] == positions[row]:
            return False
    return _comparisons_hold(problem, at, len(problem.events) + number, row)


@kernel_step
def _own_rows(problem: Problem, at: Int64s, count: Any, first: int, past: int, sums_at: int) -> int:
    """How many of the occurrence's rows a count leaves out of its range, or their sum if it bounds one.

    Rows of one date are in log order.
    """
    dates, positions, own = problem.rows.dates, problem.rows.positions, 0
    for event in range(_events_left_out(count)):
        begin = first_at_least(dates, first, past, dates[at[event]])
        stop = first_at_least(dates, begin, past, dates[at[event]] + 1)
        row = first_at_least(positions, begin, stop, positions[at[event]])
        if row < stop and positions[row] == positions[at[event]]:
            own += problem.values[sums_at + row + 1] - problem.values[sums_at + row] if count.limbs else 1
    return own


@kernel_step
def _limb_of_sum(
    problem: Problem, at: Int64s, number: int, first: int, past: int, sums_at: int, limit: int
) -> int:
    """One limb of the sum of the rows of a range that a count takes. It may stop adding past `limit`."""
    count, values, total = problem.counts[number], problem.values, 0
    if count.plain:
        own = _own_rows(problem, at, count, first, past, sums_at)
        return int(values[sums_at + past] - values[sums_at + first] - own)
    for row in range(first, past):
        if total > limit:
            break
        if _is_counted(problem, at, number, row):
            total += values[sums_at + row + 1] - values[sums_at + row]
    return total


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
        total = _limb_of_sum(problem, at, number, first, past, sums_at, limit)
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
def _is_observed(count: Any, start: int, end: int, lag: int) -> bool:
    """Whether a count's period is empty or within the observed period, given the dates of its two events."""
    inside = start >= count.observed_from and end <= count.observed_to - lag
    return bool(inside or end - start <= count.empty_up_to)


@inlined_step
def _rows_in_period(problem: Problem, at: Int64s, number: int) -> tuple[int, int]:
    """The range of a count's rows that lie in its period."""
    dates, count = problem.rows.dates, problem.counts[number]
    begin, stop = _group_of_count(problem, number, at[0])
    first = first_at_least(dates, begin, stop, dates[at[count.start]] + count.start_offset)
    return first, first_at_least(dates, first, stop, dates[at[count.end]] + count.end_offset + 1)


@inlined_step
def _number_found(problem: Problem, at: Int64s, number: int, first: int, past: int, limit: int) -> int:
    """How many rows of a range, or distinct values, a count takes. It stops counting at `limit`."""
    count, found = problem.counts[number], 0
    for row in range(first, past):
        if found >= limit:
            break
        if _is_counted(problem, at, number, row):
            previous = problem.values[count.previous_equal_at + row] if count.distinct else NONE
            while previous >= first and not _is_counted(problem, at, number, previous):
                previous = problem.values[count.previous_equal_at + previous]
            found += previous < first
    return found


@inlined_step
def _satisfies(count: Any, found: int, observed: bool, lenient: bool) -> bool:
    """Whether `found` makes a count hold or, if `lenient`, merely keeps it from failing."""
    if found > count.most:
        return False
    if observed:
        return bool(found >= count.least)
    return bool(lenient or (found >= count.least and count.most == UNBOUNDED))


@kernel_step
def _count_is_met(problem: Problem, cursors: Cursors, level: int, number: int) -> bool:
    """Whether a count holds or, if it is lenient, does not fail."""
    dates, at, count = problem.rows.dates, cursors.at[level], problem.counts[number]
    size = len(problem.events)
    observed = _is_observed(count, dates[at[count.start]], dates[at[count.end]], cursors.window[2])
    if count.most != UNBOUNDED and not observed and not count.lenient:
        return False  # whatever the number is, unobserved rows could take it past the maximum
    if count.exact:
        return True
    first, past = at[size + 2 * number], at[size + 2 * number + 1]
    if not count.propagates:
        first, past = _rows_in_period(problem, at, number)
    if count.limbs:
        found = _sum_found(problem, at, number, first, max(first, past))
    elif count.plain and past > first:
        found = past - first - _own_rows(problem, at, count, first, past, 0)
    else:
        limit = count.least if count.most == UNBOUNDED else count.most + 1
        found = _number_found(problem, at, number, first, past, limit)
    return _satisfies(count, found, observed, count.lenient)


@kernel_step
def _accepts(problem: Problem, cursors: Cursors, level: int, event: int) -> bool:
    """Whether the occurrence passes the tests whose last event is `event`."""
    at, positions = cursors.at[level], problem.rows.positions
    for other in range(event):
        if problem.may_collide[event, other] and positions[at[event]] == positions[at[other]]:
            return False
    if not _comparisons_hold(problem, at, event, 0):
        return False
    for number in range(len(problem.counts)):
        if problem.counts[number].ready == event and not _count_is_met(problem, cursors, level, number):
            return False
    return True


@kernel_step
def _copy_level(at: Int64s, level: int) -> None:
    for slot in range(at.shape[1]):
        at[level + 1, slot] = at[level, slot]


@kernel_step
def _latest(problem: Problem, at: Int64s, fixed: int, event: int, high: int) -> int:
    """The latest date that the first `fixed` events allow for `event`."""
    for other in range(fixed):
        high = min(high, problem.rows.dates[at[other]] + problem.distance[other, event])
    return high


@kernel_step
def _sweep(problem: Problem, cursors: Cursors, level: int, high: int, found: Int32s, written: int) -> int:
    """Count the ways to place the last two events, which have no tests, and list them unless tallying.

    Return `NONE` if they do not fit in `found`.
    """
    dates, at, stop, event = problem.rows.dates, cursors.at[level], cursors.stop, level - 1
    latest, final_latest = _latest(problem, at, event, event, high), _latest(problem, at, event, level, high)
    least, most = -problem.distance[level, event], problem.distance[event, level]
    row, first, past, ways = at[event], at[level], at[level], 0
    while row < stop[event] and dates[row] <= latest:
        if problem.events[level].follows == event:
            first = max(first, row + 1)
        first = first_at_least(dates, first, stop[level], dates[row] + least)
        past = first_at_least(dates, past, stop[level], min(dates[row] + most, final_latest) + 1)
        if not len(cursors.tally) and past > first:
            if written + ways + past - first > found.shape[1]:
                return NONE
            for closing in range(first, past):
                place = written + ways + closing - first
                for other in range(event):
                    found[other, place] = at[other]
                found[event, place], found[level, place] = row, closing
        ways += max(past - first, 0)
        row += 1
    return ways


@kernel_step
def _descend(
    problem: Problem, cursors: Cursors, low: int, high: int, found: Int32s, written: int, capacity: int
) -> int:
    """Search depth first from `cursors.depth`, until it is done or `capacity` matches are written.

    Event d is chosen at level d + 1. Matches are written to `found`, or only counted in `cursors.tally`.
    """
    dates, events, at = problem.rows.dates, problem.events, cursors.at
    final, depth, last, settled = len(events) - 1, cursors.depth[0], NONE, False
    sweeps = cursors.whole_ranges and final > 1 and not events[final - 1].tested
    while depth >= 0 and written < capacity and not cursors.interrupted[0]:
        level = depth + 1
        if not settled:
            last = _propagate(problem, cursors, level, depth, low, high)
        settled = False
        if last == NONE:
            depth -= 1
            at[depth + 1, max(depth, 0)] += depth >= 0
        elif events[depth].tested and not _accepts(problem, cursors, level, depth):
            at[level, depth] += 1
        elif depth < final:
            swept = sweeps and level == final and last >= low
            ways = _sweep(problem, cursors, level, high, found, written) if swept else NONE
            if ways == NONE:
                sweeps &= not swept  # the rest of `found` is filled row by row
                _copy_level(at, level)
                depth, settled = level, last >= low and not len(problem.comparisons)
                continue
            if len(cursors.tally):
                cursors.tally[at[level, 0] - problem.begin[0]] += ways
            else:
                written += ways
            depth -= 1
            at[depth + 1, depth] += 1
        else:
            row, past = at[level, final], at[level, final] + 1
            if cursors.whole_ranges:
                latest = _latest(problem, at[level], final, final, high)
                past = first_at_least(dates, past, cursors.stop[final], latest + 1)
            if len(cursors.tally):
                cursors.tally[at[level, 0] - problem.begin[0]] += past - row
            else:
                past = min(past, row + capacity - written)
                for closing in range(row, past):
                    for event in range(final):
                        found[event, written] = at[level, event]
                    found[final, written] = closing
                    written += 1
            at[level, final] = past
            if final and (cursors.one_for_each_head or (cursors.whole_ranges and written < capacity)):
                depth = 0 if cursors.one_for_each_head else depth - 1
                at[depth + 1, depth] += 1
    cursors.depth[0] = depth
    return written


@lean_kernel
def find_all(problem: Problem, cursors: Cursors, low: int, high: int, found: Int32s) -> int:
    """List or tally the matches whose last date is from `low` to `high`, and return how many were listed.

    They come by group, then in the spec's order. If they fill `found`, call again for more.
    """
    written = 0
    while written < found.shape[1] and not cursors.interrupted[0]:
        if cursors.depth[0] < 0:
            if not _enter_next_group(problem, cursors):
                break
            _copy_level(cursors.at, 0)
            cursors.depth[0] = 0
        own_low, own_high = max(low, cursors.window[0]), min(high, cursors.window[1])
        written = _descend(problem, cursors, own_low, own_high, found, written, found.shape[1])
    return written


@kernel_step
def _next_closing_date(problem: Problem, cursors: Cursors, after: int) -> int:
    dates, closing = problem.rows.dates, UNBOUNDED
    for event in range(len(problem.events)):
        if problem.events[event].closes:
            row = first_at_least(dates, cursors.at[0, event], cursors.stop[event], after + 1)
            if row < cursors.stop[event]:
                closing = min(closing, dates[row])
    return closing


@lean_kernel
def find_disjoint(
    problem: Problem, cursors: Cursors, low: int, high: int, only_first: bool, found: Int32s
) -> int:
    """List each group's earliest match, then its earliest on the rows that are left, and so on."""
    size, at, written = len(problem.events), cursors.at, 0
    while _enter_next_group(problem, cursors):
        closing, own_high, head = max(low, cursors.window[0]), min(high, cursors.window[1]), 0
        while not cursors.interrupted[0]:
            last = _propagate(problem, cursors, 0, 0, closing, own_high)
            if last == NONE:
                break
            accepted = last >= closing
            for event in range(size):
                accepted = accepted and (
                    not problem.events[event].tested or _accepts(problem, cursors, 0, event)
                )
            if accepted:
                for event in range(size):
                    found[event, written] = at[0, event]
                    at[0, event] += 1
            else:
                if last > closing:
                    closing, head = last, 0
                _copy_level(at, 0)
                at[1, 0], cursors.depth[0] = max(at[1, 0], head), 0
                if _descend(problem, cursors, closing, closing, found, written, written + 1) == written:
                    closing, head = _next_closing_date(problem, cursors, closing), 0
                    if closing > own_high:
                        break
                    continue
                head = found[0, written] + 1  # earlier heads have no match that ends on this date
            if len(cursors.spent):
                for event in range(size):
                    cursors.spent[problem.rows.positions[found[event, written]]] = True
            written += 1
            if only_first:
                break
    return written


@lean_kernel
def evaluate_first_count(problem: Problem, occurrences: Int64s, results: NDArray[Any]) -> None:
    """Fill in a `COUNT_RESULT` for each occurrence, which is a row for each event."""
    dates, count = problem.rows.dates, problem.counts[0]
    for place in range(len(occurrences)):
        at, result = occurrences[place], results[place]
        first, past = _rows_in_period(problem, at, 0)
        while first < past and not _is_counted(problem, at, 0, first):
            first += 1
        result.first_position = problem.rows.positions[first] if first < past else NONE
        if count.limbs:
            result.found = _sum_found(problem, at, 0, first, past)
        else:
            result.found = _number_found(problem, at, 0, first, past, UNBOUNDED)
        for limb in range(count.limbs):
            sums_at = count.sums_at + limb * (problem.end[-1] - problem.begin[-1] + 3)
            total = _limb_of_sum(problem, at, 0, first, past, sums_at, UNBOUNDED)
            result.total = result.total * (1 << LIMB_BITS) + total
        result.observed = _is_observed(count, dates[at[count.start]], dates[at[count.end]], 0)
        result.holds = _satisfies(count, result.found, result.observed, False)
        result.fails = not _satisfies(count, result.found, result.observed, True)


@lean_kernel
def evaluate_first_comparison(problem: Problem, occurrences: Int64s, holds: Flags) -> None:
    """Test each occurrence of a problem that has a single comparison."""
    for place in range(len(occurrences)):
        holds[place] = _comparisons_hold(problem, occurrences[place], problem.comparisons[0].owner, 0)
