"""Building a problem's join indexes, which let the search skip the rows that would fail a test.

A join index holds only what the tests imply, so leaving one out changes the time and never the result.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import stable_order
from chronoc.jit import Int64s
from chronoc.logs.cells import EMPTY
from chronoc.recognition.coded_comparisons import Clause, CodedComparison, Term, joint_key, passing_ranges
from chronoc.recognition.constraints import own_events
from chronoc.recognition.count_limits import has_many_partners, implied_by_count
from chronoc.recognition.indexes import maximum_tree, tree_width, wavelet_matrix
from chronoc.recognition.layout import Layout
from chronoc.recognition.problem import JOIN_INDEX, NONE, TERM, UNBOUNDED, Problem, Store, clipped

SHORT_PERIOD = 64
"""While no period of a count holds more rows than this, they are scanned."""


@dataclass
class _Pair:
    """What must hold between two events: the spec's comparisons, and implied equalities and clauses."""

    comparisons: list[CodedComparison] = field(default_factory=list)
    equalities: list[CodedComparison] = field(default_factory=list)
    clauses: list[Clause] = field(default_factory=list)


class _Pairs(defaultdict[tuple[int, int], _Pair]):
    """The pairs of events that have something to hold, each both ways round."""

    def __init__(self) -> None:
        super().__init__(_Pair)

    def compare(self, left: int, right: int, comparison: CodedComparison) -> None:
        self[left, right].comparisons.append(comparison)
        self[right, left].comparisons.append(comparison.mirrored())
        self.imply(left, right, comparison if comparison.is_equality else comparison.clause())

    def imply(self, left: int, right: int, implied: CodedComparison | Clause) -> None:
        if isinstance(implied, CodedComparison):
            self[left, right].equalities.append(implied)
            self[right, left].equalities.append(implied.mirrored())
        else:
            self[left, right].clauses.append(implied)
            self[right, left].clauses.append([term.mirrored() for term in implied])

    def imply_by_transitivity(self) -> None:
        """Relate two events that are compared with the same third one, as a < b < c implies a < c."""
        limits = {ends: pair.clauses[0] for ends, pair in self.items() if pair.comparisons and pair.clauses}
        single = sorted(ends for ends, clause in limits.items() if len(clause) == 1)
        for (middle, left), (same, right) in combinations(single, 2):
            if middle == same and (left, right) not in self:
                self.imply(left, right, [_through(limits[middle, left][0], limits[middle, right][0])])


def _through(first: Term, second: Term) -> Term:
    """The term between the partners of `first` and of `second` for which some row passes both."""
    order = stable_order(first.values.clip(-(2**32)))
    best = np.append(np.maximum.accumulate(second.values[order][::-1])[::-1], -UNBOUNDED)
    return Term(best[first.values[order].searchsorted(first.needs)], second.needs)


class JoinIndexer:
    """Adds join indexes to a layout's problems. Unless they are `searched`, only their counts get any."""

    def __init__(self, layout: Layout, searched: bool) -> None:
        self._layout, self._searched = layout, searched
        self._size = len(layout.chronicle.events)
        self._for_counts: tuple[Int64s, NDArray[Any], Int64s] | None = None

    def indexed(self, problem: Problem, always: bool = False) -> Problem:
        """`problem` with join indexes. Unless `always`, it gets none if propagation settles its tests."""
        tested = always or not self._searched or len(problem.comparisons) or not problem.counts["exact"].all()
        if not tested or not (problem.end > problem.begin)[: self._size].all():
            return problem
        problem, pairs = self._with_counts_indexed(problem), _Pairs()
        if not self._searched or self._size == 1:
            return problem
        for record in problem.comparisons:
            if 0 <= record["owner"] < self._size and record["left"] != record["right"]:
                left, right = int(record["left"]), int(record["right"])
                pairs.compare(left, right, CodedComparison.of(problem, record, left))
        for number, count in enumerate(problem.counts):
            for other, implied in implied_by_count(problem, number, self._own_events(problem, number)):
                pairs.imply(int(count["pivot"]), other, implied)
        pairs.imply_by_transitivity()
        return _with_pairs(problem, pairs) if pairs else problem

    def for_tallying(self, problem: Problem) -> Problem:
        """`problem`, with its last event `tallied` if the rows that pass its tests can be counted at once."""
        final = self._size - 1
        if not final or not (problem.end > problem.begin)[: self._size].all():
            return problem
        if not has_many_partners(problem, 0, final):
            return problem
        if not len(problem.trees) and len(problem.counts):
            problem = self.indexed(problem, always=True)
        own = problem.comparisons[problem.comparisons["owner"] == final]
        partners = np.minimum(own["left"], own["right"])
        counts = np.flatnonzero(problem.counts["ready"] == final).tolist()
        if (
            not problem.events["tested"][final]
            or problem.may_collide[final].any()
            or len(set(partners)) > 1
            or final in partners
            or not all(self._is_monotone(problem, number, final) for number in counts)
        ):
            return problem
        events, joins, values = problem.events.copy(), problem.joins.copy(), Store(problem.values)
        for join in joins[events["first_join"][final] : events["past_join"][final]]:
            if join["right"] in partners and not join["ranked"]:
                _fill_ranks(
                    join, [CodedComparison.of(problem, record, final) for record in own], problem, values
                )
                if not join["ranked"]:
                    return problem
        events["tallied"][final] = True
        return problem._replace(events=events, joins=joins, values=values.joined())

    def _own_events(self, problem: Problem, number: int) -> list[int]:
        count = self._layout.chronicle.counts[number]
        return own_events(problem.counts[number], count, self._layout, problem.distance)

    def _is_monotone(self, problem: Problem, number: int, event: int) -> bool:
        """Whether a count depends on `event` only as one end of its period."""
        count, records = problem.counts[number], problem.comparisons
        records = records[np.isin(records["owner"], (self._size + number, ~number))]
        others = {*records["left"], *records["right"], *self._own_events(problem, number)}
        others |= set() if count["propagates"] else {count["pivot"]}
        return bool(event not in others and count["start"] != count["end"])

    def _with_counts_indexed(self, problem: Problem) -> Problem:
        """Give a join index to each count that would otherwise scan long periods."""
        if self._for_counts is None:
            values, joins = Store(problem.values), np.zeros(len(problem.counts), JOIN_INDEX)
            for number, count in enumerate(problem.counts):
                if not count["plain"] and _has_long_periods(problem, number):
                    _fill_count_join(joins[number], problem, number, values)
            numbers = np.where(joins["ranked"], np.arange(len(joins)), NONE)
            self._for_counts = values.joined(), joins, numbers
        counts = problem.counts.copy()
        joined, joins, counts["join"] = self._for_counts
        return problem._replace(values=joined, joins=joins, counts=counts)


def _has_long_periods(problem: Problem, number: int) -> bool:
    count, rows = problem.counts[number], problem.domain(len(problem.events) + number)
    length = int(problem.distance[count["start"], count["end"]]) + int(count["end_offset"])
    early, late = rows.at(slice(max(rows.size - SHORT_PERIOD, 0))), rows.at(slice(SHORT_PERIOD, None))
    near = late.dates - early.dates <= clipped(length - int(count["start_offset"]))
    return bool((near & (early.groups == late.groups)).any())


def _fill_count_join(join: Any, problem: Problem, number: int, values: Store) -> None:
    count, slot = problem.counts[number], len(problem.events) + number
    records = problem.comparisons[problem.comparisons["owner"] == slot]
    partners = set(np.minimum(records["left"], records["right"]))
    join["left"], join["begin"] = slot, problem.begin[slot]
    if count["distinct"] and not partners:
        previous = problem.column(slot, count["previous_equal_at"]) - join["begin"] + 1
        join["matrix_at"], join["ranked"] = values.add(wavelet_matrix(previous.clip(0), len(previous))), True
    elif not count["distinct"] and count["limbs"] < 2 and len(partners) == 1 and slot not in partners:
        sums = problem.values[
            count["sums_at"] + problem.begin[slot] : count["sums_at"] + problem.end[slot] + 1
        ]
        join["right"], tests = (
            partners.pop(),
            [CodedComparison.of(problem, record, slot) for record in records],
        )
        _fill_ranks(join, tests, problem, values, np.diff(sums) if count["limbs"] else None)


def _fill_ranks(
    join: Any, tests: list[CodedComparison], problem: Problem, values: Store, weights: Int64s | None = None
) -> None:
    """Make a join index `ranked`, if one order of the rows suits all the comparisons."""
    outside = len(tests) == 1 and tests[0].is_difference
    if (ranges := passing_ranges([CodedComparison(*tests[0][:2])] if outside else tests)) is None:
        return
    order, low, high = ranges
    if outside:
        high[tests[0].right == EMPTY] = len(order)
    matrix = wavelet_matrix(order, len(tests[0].left), None if weights is None else weights[order])
    join["ranks_at"] = values.add(np.stack([low, high], axis=1).ravel(), 2 * problem.begin[join["right"]])
    join["matrix_at"], join["ranked"], join["outside"] = values.add(matrix), True, outside


def _with_pairs(problem: Problem, pairs: _Pairs) -> Problem:
    """`problem` with a join index for each pair, after the join indexes of its counts."""
    numbers = {ends: number for number, ends in enumerate(sorted(pairs), len(problem.joins))}
    joins, events = np.append(problem.joins, np.zeros(len(pairs), JOIN_INDEX)), problem.events.copy()
    values, trees, terms = Store(problem.values), Store(), list[tuple[int, int, bool]]()
    for (left, right), number in numbers.items():
        join, event, pair = joins[number], events[left], pairs[left, right]
        begin, size = problem.begin[left], problem.domain(left).size
        if not pair.clauses:  # rows are removed from the trees of terms, so a join index needs one
            pairs.imply(left, right, pair.equalities[0].clause())
        if event["usable_at"] == NONE:
            event["usable_at"], event["first_join"] = (
                trees.add(maximum_tree(np.zeros(size, np.int64))),
                number,
            )
        event["past_join"], event["begin"], event["width"] = number + 1, begin, tree_width(size)
        join["left"], join["right"], join["mirror"] = left, right, numbers[right, left]
        join["begin"], join["width"], join["first_term"] = begin, event["width"], len(terms)
        order = (
            _fill_key(join, joint_key(pair.equalities), problem, values) if pair.equalities else slice(None)
        )
        for clause in pair.clauses:
            for place, term in enumerate(clause, 1):
                tree_at = trees.add(maximum_tree(term.values[order]))
                terms.append((tree_at, values.add(term.needs, problem.begin[right]), place == len(clause)))
        join["past_term"], join["clauses"] = len(terms), len(pair.clauses)
        if len(pair.comparisons) > 1 and not pair.equalities:
            _fill_ranks(join, pair.comparisons, problem, values)
    return problem._replace(
        events=events, joins=joins, terms=np.array(terms, TERM), values=values.joined(), trees=trees.joined()
    )


def _fill_key(join: Any, key: CodedComparison, problem: Problem, values: Store) -> Int64s:
    """Make a join index `keyed`, and return the order of its rows."""
    # Rows with no key come first, and partners with none get a key that no row has.
    own, unused = key.left + 1, max(key.left.max(), key.right.max()) + 2
    order = np.arange(len(own))[stable_order(own)]
    places = np.empty_like(order)
    places[order] = np.arange(len(own))
    join["keyed"], join["rows_at"] = True, values.add(order + join["begin"])
    join["places_at"] = values.add(places, join["begin"])
    join["starts_at"] = values.add(np.append(0, np.cumsum(np.bincount(own, minlength=unused + 1))))
    partners = np.where(key.right == EMPTY, unused, key.right + 1)
    join["keys_at"] = values.add(partners, problem.begin[join["right"]])
    return order
