"""The recognition kernel: constraint propagation over sorted dates, then search where that is not enough.

Each event has a cursor in its domain, which advances while a bound or a count rules its row out. Solutions
are closed under taking the earlier date of each event. So when no cursor moves, the cursors are on the
earliest solution, and if one leaves its domain there is no solution.

Some conditions cannot be fully propagated: that two events take different rows, comparisons, and counts
that depend on the occurrence's own rows. These are tested in a depth-first search, in the spec's order.
Join indexes on pairs of events let the cursors skip most of the rows that would fail those tests.

Two terms recur. A *head* is a row of the first event. An event *closes* a match if it has the last date.
"""

from typing import Literal

from numba import int64

from chronoc.arrays import first_at_least
from chronoc.jit import Int32s, Int64s, kernel_step, lean_kernel
from chronoc.recognition.count_steps import comparisons_hold, count_holds, group_of_count, is_observed
from chronoc.recognition.join_steps import count_passing, next_with_partners
from chronoc.recognition.problem import NONE, UNBOUNDED, Cursors, Problem

Extended = Literal[True] | None
"""True if a problem has counts, comparisons or join indexes, and otherwise `None`.

Most have none, and their code takes the longest to compile. Numba leaves out a branch that an argument of
`None` rules out, so each use is spelled `extended is not None`.
"""


def _extended(problem: Problem) -> Extended:
    return True if len(problem.counts) or len(problem.comparisons) or len(problem.joins) else None


@kernel_step
def _enter_group_of_counts(problem: Problem, cursors: Cursors, group: int) -> None:
    groups, size, ahead = problem.rows.groups, len(problem.events), cursors.ahead
    for number in range(len(problem.counts)):
        slot = size + number
        if problem.counts[number].own_groups:
            begin, stop = group_of_count(problem, number, ahead[problem.counts[number].pivot])
        else:
            begin = first_at_least(groups, ahead[slot], problem.end[slot], group)
            stop = ahead[slot] = first_at_least(groups, begin, problem.end[slot], group + 1)
        cursors.at[0, size + 2 * number] = cursors.at[0, size + 2 * number + 1] = begin
        cursors.stop[slot] = stop


@kernel_step
def _enter_next_group(problem: Problem, cursors: Cursors, extended: Extended) -> bool:
    """Set the cursors of level 0 on the next group that has a row for every event."""
    groups, dates = problem.rows.groups, problem.rows.dates
    size, ahead = len(problem.events), cursors.ahead
    while ahead[0] < problem.end[0]:
        group, agreed, event = int64(groups[ahead[0]]), 0, 0
        while agreed < size:
            ahead[event] = first_at_least(groups, ahead[event], problem.end[event], group)
            if ahead[event] == problem.end[event]:
                return False
            agreed = agreed + 1 if groups[ahead[event]] == group else 1
            group = groups[ahead[event]]
            event = event + 1 if event + 1 < size else 0
        if extended is not None:
            _enter_group_of_counts(problem, cursors, group)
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
def _propagate(
    problem: Problem, cursors: Cursors, extended: Extended, level: int, fixed: int, low: int, high: int
) -> int:
    """Move a level's cursors to the earliest solution that keeps the first `fixed` events where they are.

    Return its last date, or `NONE`. Only solutions whose last date is from `low` to `high` are wanted. If
    several events could still close the match, the solution that is reached may end before `low`.
    """
    dates, distance, events = problem.rows.dates, problem.distance, problem.events
    at, stop, date, lower_bound = cursors.at[level], cursors.stop, cursors.date, cursors.lower_bound
    size, spent, positions, indexed = len(events), cursors.spent, problem.rows.positions, len(cursors.trees)
    for event in range(size):
        if at[event] >= stop[event]:
            return NONE
        date[event] = dates[at[event]]
        lower_bound[event] = low - events[event].longest_lead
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
            if extended is not None and indexed and event >= fixed and events[event].usable_at != NONE:
                row = next_with_partners(problem, cursors, level, fixed, high, event, row)
            else:
                while len(spent) and row < stop[event] and spent[positions[row]]:
                    row += 1
            settled += 1
            if row != at[event]:
                if event < fixed or row >= stop[event] or dates[row] > high:
                    return NONE
                # A row found through one join index may be spent or fail another, so check it again.
                at[event], date[event], settled = row, dates[row], int(not indexed)
            event = event + 1 if event + 1 < size else 0
        if extended is not None and len(problem.counts) and _propagate_counts(problem, cursors, level):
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
def _counts_are_met(problem: Problem, cursors: Cursors, level: int, event: int, propagated: bool) -> bool:
    """Whether the counts that are tested at `event` are met. `propagated`: the cursors are settled."""
    dates, at = problem.rows.dates, cursors.at[level]
    for number in range(len(problem.counts)):
        count = problem.counts[number]
        if count.ready != event:
            continue
        observed = is_observed(count, dates[at[count.start]], dates[at[count.end]], cursors.window[2])
        if count.most != UNBOUNDED and not observed and not count.lenient:
            return False  # whatever the number is, unobserved rows could take it past the maximum
        if not (propagated and count.exact) and not count_holds(problem, at, number, propagated, observed):
            return False
    return True


@kernel_step
def _accepts(problem: Problem, cursors: Cursors, extended: Extended, level: int, event: int) -> bool:
    """Whether the occurrence passes the tests whose last event is `event`."""
    at, positions = cursors.at[level], problem.rows.positions
    for other in range(event):
        if problem.may_collide[event, other] and positions[at[event]] == positions[at[other]]:
            return False
    if extended is None:
        return True
    return comparisons_hold(problem, at, event, 0) and _counts_are_met(problem, cursors, level, event, True)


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
def _tally_last_event(problem: Problem, cursors: Cursors, extended: Extended, level: int, high: int) -> int:
    """Count the ways to place an event that is `tallied`. Its cursor is on the first, and is moved."""
    at, final = cursors.at[level], level - 1
    first, latest = at[final], _latest(problem, at, final, final, high)
    good, past = first, first_at_least(problem.rows.dates, first, cursors.stop[final], latest + 1)
    if extended is None:
        return int(past - first)
    while len(problem.counts) and good + 1 < past:  # the counts are met up to some row, and not after it
        at[final] = min((good + past) >> 1, 2 * good - first + 1)
        if _counts_are_met(problem, cursors, level, final, False):
            good = at[final]
        else:
            past = at[final]
    for number in range(problem.events[final].first_join, problem.events[final].past_join):
        join = problem.joins[number]
        if join.ranked:
            return count_passing(problem.values, join, first, past, at[join.right])
    return int(past - first)


@kernel_step
def _descend(
    problem: Problem,
    cursors: Cursors,
    extended: Extended,
    low: int,
    high: int,
    found: Int32s,
    written: int,
    capacity: int,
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
            last = _propagate(problem, cursors, extended, level, depth, low, high)
        settled = False
        if last == NONE:
            depth -= 1
            at[depth + 1, max(depth, 0)] += depth >= 0
        elif events[depth].tested and not _accepts(problem, cursors, extended, level, depth):
            at[level, depth] += 1
        elif depth < final:
            swept = sweeps and level == final and last >= low
            ways = _sweep(problem, cursors, level, high, found, written) if swept else NONE
            if ways == NONE:
                sweeps &= not swept  # the rest of `found` is filled row by row
                _copy_level(at, level)
                depth, settled = level, last >= low and not len(cursors.trees)
                continue
            if len(cursors.tally):
                cursors.tally[at[level, 0] - problem.begin[0]] += ways
            else:
                written += ways
            depth -= 1
            at[depth + 1, depth] += 1
        elif events[final].tallied:
            cursors.tally[at[level, 0] - problem.begin[0]] += _tally_last_event(
                problem, cursors, extended, level, high
            )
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


def find_all(problem: Problem, cursors: Cursors, low: int, high: int, found: Int32s) -> int:
    """List or tally the matches whose last date is from `low` to `high`, and return how many were listed.

    They come by group, then in the spec's order. If they fill `found`, call again for more.
    """
    return _find_all(problem, cursors, _extended(problem), low, high, found)


@lean_kernel
def _find_all(
    problem: Problem, cursors: Cursors, extended: Extended, low: int, high: int, found: Int32s
) -> int:
    written = 0
    while written < found.shape[1] and not cursors.interrupted[0]:
        if cursors.depth[0] < 0:
            if not _enter_next_group(problem, cursors, extended):
                break
            _copy_level(cursors.at, 0)
            cursors.depth[0] = 0
        own_low, own_high = max(low, cursors.window[0]), min(high, cursors.window[1])
        written = _descend(problem, cursors, extended, own_low, own_high, found, written, found.shape[1])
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


def find_disjoint(
    problem: Problem, cursors: Cursors, low: int, high: int, only_first: bool, found: Int32s
) -> int:
    """List each group's earliest match, then its earliest on the rows that are left, and so on."""
    return _find_disjoint(problem, cursors, _extended(problem), low, high, only_first, found)


@lean_kernel
def _find_disjoint(
    problem: Problem,
    cursors: Cursors,
    extended: Extended,
    low: int,
    high: int,
    only_first: bool,
    found: Int32s,
) -> int:
    size, at, written = len(problem.events), cursors.at, 0
    while _enter_next_group(problem, cursors, extended):
        closing, own_high, head = max(low, cursors.window[0]), min(high, cursors.window[1]), 0
        while not cursors.interrupted[0]:
            last = _propagate(problem, cursors, extended, 0, 0, closing, own_high)
            if last == NONE:
                break
            accepted = last >= closing
            for event in range(size):
                accepted = accepted and (
                    not problem.events[event].tested or _accepts(problem, cursors, extended, 0, event)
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
                if (
                    _descend(problem, cursors, extended, closing, closing, found, written, written + 1)
                    == written
                ):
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
