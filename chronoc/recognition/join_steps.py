"""The kernel's steps that skip the rows that a `JOIN_INDEX` rules out.

A search owns a copy of the maximum trees. It removes from them each row that it finds spent or without a
partner, so that it never visits that row again.
"""

from typing import Any

from chronoc.arrays import first_at_least
from chronoc.jit import Int64s, inlined_step, kernel_step
from chronoc.recognition.indexes import LOWEST, count_below, largest, lower, next_reaching, nth_smallest
from chronoc.recognition.problem import UNBOUNDED, Cursors, Problem

_FEW_PARTNERS = 32
"""Up to this many rows of the other event are tried one by one."""
_FEW_JUMPS = 8
"""After this many jumps between a join index's clauses, its wavelet matrix is faster."""


@kernel_step
def count_passing(values: Int64s, join: Any, first: int, past: int, partner: int) -> int:
    """How many rows of a range pass a join index's comparisons with the row `partner`, or their sum."""
    low, high = values[join.ranks_at + 2 * partner], values[join.ranks_at + 2 * partner + 1]
    at, first, past = join.matrix_at, first - join.begin, past - join.begin
    found = count_below(values, at, low, high, past) - count_below(values, at, low, high, first)
    if join.outside:
        size = values[at]
        return count_below(values, at, 0, size, past) - count_below(values, at, 0, size, first) - found
    return found


@kernel_step
def _next_ranked(values: Int64s, join: Any, place: int, stop: int, partner: int) -> int:
    """The first place from `place` that passes a join index's comparisons, whether or not it was removed."""
    low, high = values[join.ranks_at + 2 * partner], values[join.ranks_at + 2 * partner + 1]
    before = count_below(values, join.matrix_at, low, high, place)
    return min(nth_smallest(values, join.matrix_at, low, high, before), stop) if before < high - low else stop


@kernel_step
def _next_passing(problem: Problem, trees: Int64s, number: int, row: int, stop: int, partner: int) -> int:
    """The first row from `row` that a join index allows with the row `partner`, or `stop`."""
    join, values = problem.joins[number], problem.values
    place, end = row - join.begin, stop - join.begin
    if join.keyed:
        starts = join.starts_at + values[join.keys_at + partner]
        past = join.rows_at + values[starts + 1]
        place = first_at_least(values, join.rows_at + values[starts], past, row)
        place, end = place - join.rows_at, first_at_least(values, place, past, stop) - join.rows_at
    term, agreed, nearest, jumps = join.first_term, 0, end, 0
    while place < end and agreed < join.clauses:
        own = problem.terms[term]
        nearest = next_reaching(
            trees, own.tree_at, join.width, place, nearest, values[own.needs_at + partner]
        )
        term = term + 1 if term + 1 < join.past_term else join.first_term
        if own.ends_clause:
            jumps += nearest > place
            agreed, place, nearest = agreed + 1 if nearest == place else 1, nearest, end
            if jumps > _FEW_JUMPS and join.ranked and not join.keyed and not join.outside and place < end:
                agreed, place, jumps = 0, _next_ranked(values, join, place, end, partner), 0
    if place >= end:
        return stop
    return int(values[join.rows_at + place] if join.keyed else join.begin + place)


@kernel_step
def _postpone(problem: Problem, trees: Int64s, event: int, row: int, date: int) -> None:
    """Record that no match with this row ends before `date`. If that is `UNBOUNDED`, remove the row."""
    own = problem.events[event]
    lower(trees, own.usable_at, own.width, row - own.begin, -date)
    for number in range(own.first_join, own.past_join if date == UNBOUNDED else own.first_join):
        join = problem.joins[number]
        place = problem.values[join.places_at + row] if join.keyed else row - join.begin
        for term in range(join.first_term, join.past_term):
            lower(trees, problem.terms[term].tree_at, join.width, place, LOWEST)


@inlined_step
def _remove_if_spent(problem: Problem, cursors: Cursors, event: int, row: int) -> bool:
    if len(cursors.spent) and cursors.spent[problem.rows.positions[row]]:
        _postpone(problem, cursors.trees, event, row, UNBOUNDED)
        return True
    return False


@inlined_step
def _next_usable(problem: Problem, cursors: Cursors, event: int, row: int, stop: int, high: int) -> int:
    """The first row from `row` that is not spent, and may be in a match that ends by `high`."""
    own = problem.events[event]
    while True:
        place = next_reaching(
            cursors.trees, own.usable_at, own.width, row - own.begin, stop - own.begin, -high
        )
        row = own.begin + place
        if row >= stop or not _remove_if_spent(problem, cursors, event, row):
            return int(row)


@kernel_step
def _next_partner(
    problem: Problem, cursors: Cursors, number: int, row: int, stop: int, partner: int, high: int
) -> int:
    """The first unspent row from `row`, dated up to `high`, that can go with the row `partner`, or `stop`."""
    join, dates = problem.joins[number], problem.rows.dates
    row = first_at_least(dates, row, stop, dates[partner] - problem.distance[join.left, join.right])
    latest, past = min(high, dates[partner] + problem.distance[join.right, join.left]), stop
    if row < stop and dates[stop - 1] > latest:
        past = first_at_least(dates, row, stop, latest + 1)
    while row < past:
        row = _next_passing(problem, cursors.trees, number, row, past, partner)
        if row < past and not _remove_if_spent(problem, cursors, join.left, row):
            return row
    return stop


@kernel_step
def _next_for_any(problem: Problem, cursors: Cursors, number: int, row: int, first: int, past: int) -> int:
    """Skip the rows, from `row`, that a join index allows with no partner from `first` to `past`.

    With many partners it asks only for what the least demanding one needs, so it may stop early.
    """
    join = problem.joins[number]
    mirror, stop, trees = problem.joins[join.mirror], cursors.stop[join.left], cursors.trees
    if past - first <= _FEW_PARTNERS:
        for partner in range(first, past):
            if stop > row and not _remove_if_spent(problem, cursors, join.right, partner):
                stop = _next_partner(problem, cursors, number, row, stop, partner, UNBOUNDED)
        return int(stop)
    place, nearest = row - join.begin, stop - join.begin
    for term in range(join.first_term, join.first_term if join.keyed else join.past_term):
        own, opposite = problem.terms[term], problem.terms[term - join.first_term + mirror.first_term]
        need = -largest(trees, opposite.tree_at, mirror.width, first - mirror.begin, past - mirror.begin)
        nearest = next_reaching(trees, own.tree_at, join.width, place, nearest, need)
        if own.ends_clause:
            place, nearest = nearest, stop - join.begin
    return int(join.begin + place)


@kernel_step
def next_with_partners(
    problem: Problem, cursors: Cursors, level: int, fixed: int, high: int, event: int, row: int
) -> int:
    """Skip rows, from `row`, that have no partner among the remaining rows of a joined event.

    If it moves, the row that it reaches must be checked again.
    """
    dates, at, stop, own = problem.rows.dates, cursors.at[level], cursors.stop, problem.events[event]
    row = _next_usable(problem, cursors, event, row, stop[event], high)
    if row != at[event]:
        return row
    for number in range(own.first_join, own.past_join):
        join = problem.joins[number]
        other, first = join.right, at[join.right]
        past = first + 1 if other < fixed else stop[other]
        if _next_partner(problem, cursors, join.mirror, first, past, row, high) < past:
            continue
        # The first levels visit a row only once, unless the search is repeated for each last date.
        if other >= fixed and level > (high >= UNBOUNDED - 1):
            partner = _next_partner(problem, cursors, join.mirror, cursors.at[0, other], past, row, UNBOUNDED)
            _postpone(problem, cursors.trees, event, row, dates[partner] if partner < past else UNBOUNDED)
        if dates[past - 1] > high:
            past = first_at_least(dates, first, past, high + 1)
        return _next_for_any(problem, cursors, number, row + 1, first, past)
    return row
