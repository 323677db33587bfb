"""The recognition kernel: constraint propagation over sorted dates, with search where that is not enough.

Each event has a cursor in its domain. While some bound or count rules the cursor's row out, it moves on.
Taking the earlier date of each event from two solutions gives a third. So when no cursor moves they stand on
the earliest of all, and if one falls off its domain nothing matches. What cannot be propagated in full (two
events on one row, a comparison, a count that depends on the occurrence's rows) is tested, and searched past
in the spec's order.
"""

from typing import Any

from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, kernel_step, lean_kernel
from chronoc.recognition.problem import NONE, UNBOUNDED, Cursors, Problem

_FEW_ROWS = 32
"""So few rows are gone through one by one."""


@kernel_step
def _seek(column: NDArray[Any], at: int, stop: int, value: int) -> int:
    """The first place from `at` where the column reaches `value`, or `stop`. It gallops."""
    for _ in range(4):
        if at >= stop or column[at] >= value:
            return at
        at += 1
    step = 4
    while at + step < stop and column[at + step] < value:
        at += step + 1
        step *= 2
    stop = min(stop, at + step)
    while at < stop:
        middle = (at + stop) >> 1
        if column[middle] < value:
            at = middle + 1
        else:
            stop = middle
    return at


@kernel_step
def _group_of_count(problem: Problem, number: int, head: int) -> tuple[int, int]:
    """The rows that a count may take when the first event is at `head`."""
    groups, slot = problem.rows.groups, len(problem.events) + number
    group = problem.values[problem.counts[number].groups_at + head]
    begin = _seek(groups, problem.begin[slot], problem.end[slot], group)
    return begin, _seek(groups, begin, problem.end[slot], group + 1)


@kernel_step
def _enter_next_group(problem: Problem, cursors: Cursors) -> bool:
    """Set the cursors of level 0 on the next group that has a row for every event."""
    groups, dates = problem.rows.groups, problem.rows.dates
    size, ahead = len(problem.events), cursors.ahead
    while ahead[0] < problem.end[0]:
        group, agreed, event = groups[ahead[0]], 0, 0
        while agreed < size:
            ahead[event] = _seek(groups, ahead[event], problem.end[event], group)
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
                begin = _seek(groups, ahead[slot], problem.end[slot], group)
                stop = ahead[slot] = _seek(groups, begin, problem.end[slot], group + 1)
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
            stop = ahead[event] = _seek(groups, begin, problem.end[event], group + 1)
            begin = _seek(dates, begin, stop, limits.earliest - lag * limits.earliest_lags)
            if dates[stop - 1] > latest:
                stop = _seek(dates, begin, stop, latest + 1)
            cursors.at[0, event], cursors.stop[event] = begin, stop
            usable &= begin < stop
        if usable:
            return True
    return False


@kernel_step
def _ask_of_counts(problem: Problem, cursors: Cursors, level: int) -> bool:
    """Raise what is needed of the events that bound each count's period. False if nothing is."""
    dates, at, date, need = problem.rows.dates, cursors.at[level], cursors.date, cursors.need
    size, asked = len(problem.events), False
    for number in range(len(problem.counts)):
        count = problem.counts[number]
        if not count.propagates:
            continue
        stop, place = cursors.stop[size + number], size + 2 * number
        first = at[place] = _seek(dates, at[place], stop, date[count.start] + count.start_offset)
        past = at[place + 1] = _seek(dates, at[place + 1], stop, date[count.end] + count.end_offset + 1)
        if past - first > count.most_rows and (
            not count.distinct or problem.values[count.excess_at + first] < past
        ):
            unwanted = first if count.distinct else past - count.most_rows - 1
            need[count.start] = max(need[count.start], dates[unwanted] + 1 - count.start_offset)
            asked = True
        if count.least > 0 and (not count.lenient or date[count.start] >= count.observed_from):
            enough = first + count.least - 1
            if count.distinct and first < stop:
                enough = problem.values[count.enough_at + first]
            wanted = dates[enough] - count.end_offset if enough < stop else UNBOUNDED
            if count.lenient:
                wanted = min(wanted, count.observed_to - cursors.window[2] + 1)
            if wanted > date[count.end]:
                need[count.end] = max(need[count.end], wanted)
                asked = True
    return asked


@kernel_step
def _holds(comparison: Any, left: int, right: int) -> bool:
    in_order = comparison.less if left < right else comparison.greater if left > right else comparison.equal
    return bool(in_order and left >= 0 and right >= 0)


@kernel_step
def _next_partner(problem: Problem, number: int, row: int, stop: int, other: int) -> int:
    """The first row from `row` that a comparison lets go with the row `other`, or `stop`."""
    comparison, values = problem.comparisons[number], problem.values
    value, guide = values[comparison.right_at + other], comparison.guide_at
    latest = problem.rows.dates[other] + problem.distance[comparison.right, comparison.left]
    while row < stop and value >= 0 and problem.rows.dates[row] <= latest:
        if _holds(comparison, values[comparison.left_at + row], value):
            return row
        if comparison.less or comparison.greater:
            row = values[guide + row]
        elif row + _FEW_ROWS >= stop or problem.rows.dates[row + _FEW_ROWS] > latest:
            row += 1
        else:
            end = guide + problem.end[comparison.left]
            place = _seek(values, guide + problem.begin[comparison.left], end, (value << 31) + row)
            row = values[place] - (value << 31) if place < end else stop
    return stop


@kernel_step
def _next_compared(
    problem: Problem, cursors: Cursors, level: int, fixed: int, high: int, event: int, row: int
) -> int:
    """Pass rows, from `row`, that go with none of those that a compared event has left."""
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

    Return its last date, or `NONE`. Only solutions whose last date is from `low` to `high` are of use,
    but the one reached may end before `low` while several events could still close it.
    """
    dates, distance, events = problem.rows.dates, problem.distance, problem.events
    at, stop, date, need = cursors.at[level], cursors.stop, cursors.date, cursors.need
    size, spent, positions = len(events), cursors.spent, problem.rows.positions
    for event in range(size):
        if at[event] >= stop[event]:
            return NONE
        date[event] = dates[at[event]]
        need[event] = low - events[event].reach
    while True:
        event, settled = 0, 0
        while settled < size:
            wanted = need[event]
            for other in range(size):
                wanted = max(wanted, date[other] - distance[event, other])
            row = at[event]
            if events[event].follows != NONE:
                row = max(row, at[events[event].follows] + 1)
            if wanted > date[event]:
                row = _seek(dates, max(row, at[event] + 1), stop[event], wanted)
            while len(spent) and row < stop[event] and spent[positions[row]]:
                row += 1
            settled += 1
            if len(problem.comparisons) and event >= fixed and row == at[event]:
                row = _next_compared(problem, cursors, level, fixed, high, event, row)
            if row != at[event]:
                if event < fixed or row >= stop[event] or dates[row] > high:
                    return NONE
                # A row that a comparison led to may be spent, or fail another: it gets a second look.
                at[event], date[event], settled = row, dates[row], int(not len(problem.comparisons))
            event = event + 1 if event + 1 < size else 0
        if len(problem.counts) and _ask_of_counts(problem, cursors, level):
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
        need[closer] = low


@kernel_step
def _compares(problem: Problem, at: Int64s, owner: int, counted: int) -> bool:
    """Whether the comparisons of `owner` hold: those that an event completes, or those of a count."""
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
def _is_counted(problem: Problem, at: Int64s, number: int, row: int) -> bool:
    positions = problem.rows.positions
    for event in range(problem.counts[number].ready + 1):
        if positions[at[event]] == positions[row]:
            return False
    return _compares(problem, at, len(problem.events) + number, row)


@kernel_step
def _own_rows(problem: Problem, at: Int64s, events: int, first: int, past: int) -> int:
    """How many rows of the first `events` are among a count's. Rows of one date are in the log's order."""
    dates, positions, own = problem.rows.dates, problem.rows.positions, 0
    for event in range(events):
        begin = _seek(dates, first, past, dates[at[event]])
        stop = _seek(dates, begin, past, dates[at[event]] + 1)
        row = _seek(positions, begin, stop, positions[at[event]])
        own += row < stop and positions[row] == positions[at[event]]
    return own


@kernel_step
def _count_is_met(problem: Problem, cursors: Cursors, level: int, number: int) -> bool:
    """Whether a count holds; or, if it is lenient, whether it does not fail."""
    dates, at, count = problem.rows.dates, cursors.at[level], problem.counts[number]
    size = len(problem.events)
    start, end = dates[at[count.start]], dates[at[count.end]]
    observed = start >= count.observed_from and end <= count.observed_to - cursors.window[2]
    observed |= end - start <= count.empty_up_to
    if count.most != UNBOUNDED and not observed and not count.lenient:
        return False
    if count.exact:
        return True
    first, past = at[size + 2 * number], at[size + 2 * number + 1]
    if not count.propagates:
        begin, stop = _group_of_count(problem, number, at[0])
        first = _seek(dates, begin, stop, start + count.start_offset)
        past = _seek(dates, first, stop, end + count.end_offset + 1)
    found, decisive = 0, count.least if count.most == UNBOUNDED else count.most + 1
    if count.plain and past > first:
        found, first = past - first - _own_rows(problem, at, count.ready + 1, first, past), past
    for row in range(first, past):
        if found >= decisive:
            break
        if _is_counted(problem, at, number, row):
            twin = problem.values[count.twins_at + row] if count.distinct else NONE
            while twin >= first and not _is_counted(problem, at, number, twin):
                twin = problem.values[count.twins_at + twin]
            found += twin < first
    return bool(found <= count.most and (found >= count.least or (count.lenient and not observed)))


@kernel_step
def _accepts(problem: Problem, cursors: Cursors, level: int, event: int) -> bool:
    """Whether the tests that need no later event than `event` pass."""
    at, positions = cursors.at[level], problem.rows.positions
    for other in range(event):
        if problem.may_collide[event, other] and positions[at[event]] == positions[at[other]]:
            return False
    if not _compares(problem, at, event, 0):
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
    """The last date that the first `fixed` events allow to an event."""
    for other in range(fixed):
        high = min(high, problem.rows.dates[at[other]] + problem.distance[other, event])
    return high


@kernel_step
def _sweep(problem: Problem, cursors: Cursors, level: int, high: int, found: Int32s, written: int) -> int:
    """Count the ways to place the last two events, which are not tested, and list them while they fit."""
    dates, at, stop, event = problem.rows.dates, cursors.at[level], cursors.stop, level - 1
    latest, final_latest = _latest(problem, at, event, event, high), _latest(problem, at, event, level, high)
    least, most = -problem.distance[level, event], problem.distance[event, level]
    row, first, past, ways = at[event], at[level], at[level], 0
    while row < stop[event] and dates[row] <= latest:
        if problem.events[level].follows == event:
            first = max(first, row + 1)
        first = _seek(dates, first, stop[level], dates[row] + least)
        past = _seek(dates, past, stop[level], min(dates[row] + most, final_latest) + 1)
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
    problem: Problem, cursors: Cursors, low: int, high: int, found: Int32s, written: int, room: int
) -> int:
    """Depth-first search in the spec's order, from `cursors.depth`, until it is done or `room` is full.

    Event d is chosen at level d + 1. Matches go to `found`, or are only added to `cursors.tally`.
    """
    dates, events, at = problem.rows.dates, problem.events, cursors.at
    final, depth, last, settled = len(events) - 1, cursors.depth[0], NONE, False
    sweeps = cursors.whole_ranges and final > 1 and not events[final - 1].tested
    while depth >= 0 and written < room and not cursors.halt[0]:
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
                sweeps &= not swept  # what is left of the room is filled row by row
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
                past = _seek(dates, past, cursors.stop[final], latest + 1)
            if len(cursors.tally):
                cursors.tally[at[level, 0] - problem.begin[0]] += past - row
            else:
                past = min(past, row + room - written)
                for closing in range(row, past):
                    for event in range(final):
                        found[event, written] = at[level, event]
                    found[final, written] = closing
                    written += 1
            at[level, final] = past
            if final and (cursors.one_for_each_head or (cursors.whole_ranges and written < room)):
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
    while written < found.shape[1] and not cursors.halt[0]:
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
            row = _seek(dates, cursors.at[0, event], cursors.stop[event], after + 1)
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
        while not cursors.halt[0]:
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
                head = found[0, written] + 1  # rows that led to no match on this date still lead to none
            if len(cursors.spent):
                for event in range(size):
                    cursors.spent[problem.rows.positions[found[event, written]]] = True
            written += 1
            if only_first:
                break
    return written
