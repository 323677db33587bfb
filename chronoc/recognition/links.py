"""Building a problem's links: the indexes that let the search skip the rows that would fail a test.

A link holds only what the tests imply, so leaving one out changes the time and never the result. A comparison
between two events gives a link directly. A count gives one when, for each row of its pivot, it is met with
one range of another event's rows.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.arrays import ascending, first_in_group, run_starts, stable_order
from chronoc.jit import Flags, Int64s, lean_kernel
from chronoc.logs.cells import EMPTY, equality_codes
from chronoc.recognition.constraints import own_events
from chronoc.recognition.count_steps import find_rows_short_of
from chronoc.recognition.domains import Rows
from chronoc.recognition.indexes import maximum_tree, tree_width, wavelet_matrix
from chronoc.recognition.layout import Layout
from chronoc.recognition.problem import LINK, NONE, TERM, UNBOUNDED, Problem, Store, clipped

FEW_PARTNERS = 8
"""While a row has no more partners than this within its bounds, a count is simply tested with each."""
SHORT_PERIOD = 64
"""While no period of a count holds more rows than this, they are scanned."""
_ANY = 1 - UNBOUNDED
"""A need that every row meets, unless it has been removed."""


class _Term(NamedTuple):
    """A row passes if its value is at least what its partner needs."""

    values: Int64s
    needs: Int64s

    def mirrored(self) -> "_Term":
        return _Term(-self.needs, -self.values)


class _Test(NamedTuple):
    """A comparison, as the codes of each row and of each partner, and the orders for which it holds."""

    left: Int64s
    right: Int64s
    less: bool = False
    equal: bool = True
    greater: bool = False

    def mirrored(self) -> "_Test":
        return _Test(self.right, self.left, self.greater, self.equal, self.less)

    @property
    def is_equality(self) -> bool:
        return not self.less and not self.greater

    def clause(self) -> list[_Term]:
        """The terms of which a row must pass one. An equality gives its `>=`, and needs a key as well."""
        return [
            _Term(
                np.where(self.left == EMPTY, -UNBOUNDED, sign * self.left),
                np.where(self.right == EMPTY, UNBOUNDED, sign * self.right + (not self.equal)),
            )
            for sign, holds in ((1, self.greater or not self.less), (-1, self.less))
            if holds
        ]


@dataclass
class _Pair:
    """What must hold between two events: the spec's comparisons, and what the counts imply."""

    tests: list[_Test] = field(default_factory=list)
    equalities: list[_Test] = field(default_factory=list)
    clauses: list[list[_Term]] = field(default_factory=list)

    def mirrored(self) -> "_Pair":
        tests, equalities = ([one.mirrored() for one in some] for some in (self.tests, self.equalities))
        return _Pair(tests, equalities, [[term.mirrored() for term in clause] for clause in self.clauses])


_Pairs = defaultdict[tuple[int, int], _Pair]


class Linker:
    """Adds links to the problems of one layout. Unless they are `searched`, only their counts get any."""

    def __init__(self, layout: Layout, searched: bool) -> None:
        self._layout, self._searched = layout, searched
        self._size = len(layout.chronicle.events)
        self._for_counts: tuple[Int64s, NDArray[Any], Int64s] | None = None
        self._for_comparisons: Problem | None = None

    def linked(self, problem: Problem, always: bool = False) -> Problem:
        """`problem` with links. It needs none if propagation alone settles its tests."""
        tested = always or not self._searched or len(problem.comparisons) or not problem.counts["exact"].all()
        if not tested or not (problem.end > problem.begin)[: self._size].all():
            return problem
        problem = self._with_counts_indexed(problem)
        pairs: _Pairs = defaultdict(_Pair)
        if not self._searched or self._size == 1:
            return problem
        for number in range(len(problem.counts)):
            self._add_count(problem, number, pairs)
        if not pairs and not always and (known := self._for_comparisons) is not None:
            events = problem.events.copy()
            for name in ("first_link", "past_link", "usable_at", "begin", "width"):
                events[name] = known.events[name]
            return known._replace(distance=problem.distance, events=events, counts=problem.counts)._replace(
                may_collide=problem.may_collide
            )
        is_shared = not pairs and not always
        for record in problem.comparisons:
            if 0 <= record["owner"] < self._size and record["left"] != record["right"]:
                events_of = int(record["left"]), int(record["right"])
                pairs[min(events_of), max(events_of)].tests.append(_test_of(problem, record, min(events_of)))
        problem = _with_pairs(problem, pairs)
        self._for_comparisons = problem if is_shared else self._for_comparisons
        return problem

    def for_tallying(self, problem: Problem) -> Problem:
        """`problem`, with its last event `tallied` if the rows that pass its tests can be counted at once."""
        final = self._size - 1
        if not final or not (problem.end > problem.begin)[: self._size].all():
            return problem
        if not len(problem.trees) and len(problem.counts):
            problem = self.linked(problem, always=True)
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
        events, links, values = problem.events.copy(), problem.links.copy(), Store(problem.values)
        for link in links[events["first_link"][final] : events["past_link"][final]]:
            if link["right"] in partners and not link["ranked"]:
                _fill_ranks(link, [_test_of(problem, record, final) for record in own], problem, values)
                if not link["ranked"]:
                    return problem
        events["tallied"][final] = True
        return problem._replace(events=events, links=links, values=values.joined())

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
        """Give a link to each count that would otherwise scan long periods."""
        if self._for_counts is None:
            values, links = Store(problem.values), np.zeros(len(problem.counts), LINK)
            for number, count in enumerate(problem.counts):
                if not count["plain"] and _has_long_periods(problem, number):
                    _fill_count_link(links[number], problem, number, values)
            numbers = np.where(links["ranked"], np.arange(len(links)), NONE)
            self._for_counts = values.joined(), links, numbers
        counts = problem.counts.copy()
        joined, links, counts["link"] = self._for_counts
        return problem._replace(values=joined, links=links, counts=counts)

    def _add_count(self, problem: Problem, number: int, pairs: _Pairs) -> None:
        """Add what a count implies between its pivot and the other end of its period."""
        count, pivot = problem.counts[number], int(problem.counts[number]["pivot"])
        on_rows, on_events = (
            problem.comparisons[problem.comparisons["owner"] == owner]
            for owner in (self._size + number, ~number)
        )
        others = [event for event in range(self._size) if event != pivot]
        if not (rows := _rows_in_limits(problem, pivot)).any():
            return
        reach = {event: _reach(problem, pivot, event) for event in others}
        rows &= np.any([past - first > FEW_PARTNERS for first, past in reach.values()], axis=0)
        is_keyed = all(
            one["left"] == pivot != one["right"] and not one["less"] | one["greater"] for one in on_events
        )
        if not rows.any() or not is_keyed:
            return
        keys = {e: [_test_of(problem, one, pivot) for one in on_events if one["right"] == e] for e in others}
        has_minimum = count["least"] > 0 and not count["lenient"]
        if has_minimum:  # events that differ on the count's key find no row
            for first, second, test in _equalities(pivot, keys):
                pairs[first, second].equalities.append(test)
        if (
            pivot not in (count["start"], count["end"])
            or not {*on_rows["left"], *on_rows["right"]} <= {pivot, self._size + number}
            or not (
                count["plain"]
                or count["link"] != NONE
                or count["least"] < 2 > count["most"] + count["limbs"]
                or count["start"] == count["end"]
            )
        ):
            return
        other = others[0] if count["start"] == count["end"] else int(count["start"] + count["end"]) - pivot
        clauses = (
            [[_count_term(problem, number, other, count["least"], reach[other], rows)]] if has_minimum else []
        )
        left_out = len(set(self._own_events(problem, number)) - {pivot})
        if count["most"] < UNBOUNDED // 2 and not (left_out and count["limbs"]):
            exceptions = []
            for event in [] if has_minimum else others:
                for test in keys[event]:
                    # An empty cell differs from everything.
                    differ = _Test(
                        test.left + 2, np.where(test.right == EMPTY, 0, test.right + 2), True, False, True
                    )
                    if event == other:
                        exceptions += differ.clause()
                    else:
                        rows = rows & _all_equal(differ, reach[event] - problem.begin[event])
            wanted = count["most"] + left_out + 1
            clauses.append(
                [_count_term(problem, number, other, wanted, reach[other], rows, False), *exceptions]
            )
        pair = _Pair(clauses=clauses)
        if clauses:
            pairs[min(pivot, other), max(pivot, other)].clauses += (
                pair if pivot < other else pair.mirrored()
            ).clauses


def _codes(problem: Problem, slot: int, at: int) -> Int64s:
    return problem.values[at + problem.begin[slot] : at + problem.end[slot]]


def _test_of(problem: Problem, record: Any, left: int) -> _Test:
    """A comparison, turned so that the slot `left` is on its left."""
    codes = (_codes(problem, record[side], record[f"{side}_at"]) for side in ("left", "right"))
    test = _Test(next(codes), next(codes), *(bool(record[order]) for order in ("less", "equal", "greater")))
    return test if record["left"] == left else test.mirrored()


def _domain(problem: Problem, slot: int) -> Rows:
    return problem.rows.at(slice(problem.begin[slot], problem.end[slot]))


def _rows_in_limits(problem: Problem, event: int) -> Flags:
    """Which rows of an event are near enough to the dates that each event is limited to."""
    limits, distance = problem.events[["earliest", "latest"]].tolist(), problem.distance.tolist()
    earliest = max(low - distance[event][other] for other, (low, _) in enumerate(limits))
    latest = min(high + distance[other][event] for other, (_, high) in enumerate(limits))
    dates = _domain(problem, event).dates
    return (dates >= clipped(earliest)) & (dates <= clipped(latest))


def _reach(problem: Problem, event: int, other: int) -> Int64s:
    """For each row of `event`, the first row of `other` that the bounds allow, and the row past the last."""
    rows, reach = _domain(problem, event), np.empty((2, problem.end[event] - problem.begin[event]), np.int64)
    delays = -problem.distance[other, event], problem.distance[event, other] + 1
    for found, delay in zip(reach, delays, strict=True):
        _find_rows_after(rows, problem.rows, problem.begin[other], problem.end[other], delay, found)
    return reach


@lean_kernel
def _find_rows_after(rows: Rows, others: Rows, at: int, stop: int, delay: int, found: Int64s) -> None:
    for row in range(len(found)):
        at = first_in_group(others.groups, others.dates, at, stop, rows.groups[row], rows.dates[row] + delay)
        found[row] = at


def _equalities(pivot: int, keys: dict[int, list[_Test]]) -> list[tuple[int, int, _Test]]:
    """The pivot's equalities with each event, each with the earlier event on its left."""
    found = [(pivot, event, test) for event, tests in keys.items() for test in tests]
    return [(a, b, test) if a < b else (b, a, test.mirrored()) for a, b, test in found]


def _all_equal(test: _Test, reach: Int64s) -> Flags:
    """Which rows have the same code as all the partners in their reach."""
    starts = run_starts(test.right)
    first = reach[0].clip(max=len(test.right) - 1)
    run_ends = np.append(starts, len(test.right))[starts.searchsorted(first, "right")]
    equal: Flags = (test.right[first] == test.left) & (run_ends >= reach[1])
    return equal


def _count_term(
    problem: Problem,
    number: int,
    other: int,
    wanted: int,
    reach: Int64s,
    rows: Flags,
    is_minimum: bool = True,
) -> _Term:
    """The term by which a count finds at least `wanted`, or else less. It limits only these `rows`."""
    reach, short = reach * rows, np.zeros(len(rows), np.int64)
    find_rows_short_of(problem, number, other, wanted, reach, np.zeros(len(problem.events), np.int64), short)
    ends_period = problem.counts[number]["end"] == other
    cut = reach[0] + short if ends_period else reach[1] - short
    partners = np.arange(problem.begin[other], problem.end[other])
    limits, needs = (-cut, -partners) if ends_period == is_minimum else (cut - 1, partners)
    always = (short == 0) if is_minimum else (short == reach[1] - reach[0])
    never = (short == reach[1] - reach[0]) if is_minimum else (short == 0)
    return _Term(np.where(~rows | always, -_ANY, np.where(never, -UNBOUNDED, limits)), needs)


def _has_long_periods(problem: Problem, number: int) -> bool:
    count, rows = problem.counts[number], _domain(problem, len(problem.events) + number)
    length = int(problem.distance[count["start"], count["end"]]) + int(count["end_offset"])
    early, late = rows.at(slice(max(rows.size - SHORT_PERIOD, 0))), rows.at(slice(SHORT_PERIOD, None))
    near = late.dates - early.dates <= clipped(length - int(count["start_offset"]))
    return bool((near & (early.groups == late.groups)).any())


def _fill_count_link(link: Any, problem: Problem, number: int, values: Store) -> None:
    count, slot = problem.counts[number], len(problem.events) + number
    records = problem.comparisons[problem.comparisons["owner"] == slot]
    partners = set(np.minimum(records["left"], records["right"]))
    link["left"], link["begin"] = slot, problem.begin[slot]
    if count["distinct"] and not partners:
        previous = _codes(problem, slot, count["previous_equal_at"]) - link["begin"] + 1
        link["matrix_at"], link["ranked"] = values.add(wavelet_matrix(previous.clip(0), len(previous))), True
    elif not count["distinct"] and count["limbs"] < 2 and len(partners) == 1 and slot not in partners:
        sums = problem.values[
            count["sums_at"] + problem.begin[slot] : count["sums_at"] + problem.end[slot] + 1
        ]
        link["right"], tests = partners.pop(), [_test_of(problem, record, slot) for record in records]
        _fill_ranks(link, tests, problem, values, np.diff(sums) if count["limbs"] else None)


def _fill_ranks(
    link: Any, tests: list[_Test], problem: Problem, values: Store, weights: Int64s | None = None
) -> None:
    """Make a link `ranked`, if one order of the rows sorts them for all the tests."""
    order = np.flatnonzero(np.all([test.left != EMPTY for test in tests], axis=0))
    order = order[stable_order(tests[0].left[order])]
    outside = any(test.less and test.greater for test in tests)
    low, high = np.zeros_like(tests[0].right), np.full_like(tests[0].right, len(order))
    for test in [_Test(*tests[0][:2])] if outside else tests:
        left, right, less, equal, greater = test._replace(left=test.left[order])
        if not ascending(left):
            left, right, less, greater = -left, -right, greater, less
        if not ascending(left) or (outside and len(tests) > 1):
            return
        if not less:
            low = np.maximum(low, left.searchsorted(right, "left" if equal else "right"))
        if not greater:
            high = np.minimum(high, left.searchsorted(right, "right" if equal else "left"))
        high[test.right == EMPTY] = len(order) if outside else 0
    ranks = np.stack([low, np.maximum(low, high)], axis=1).ravel()
    matrix = wavelet_matrix(order, len(tests[0].left), None if weights is None else weights[order])
    link["ranks_at"], link["matrix_at"] = (
        values.add(ranks, 2 * problem.begin[link["right"]]),
        values.add(matrix),
    )
    link["ranked"], link["outside"] = True, outside


def _with_pairs(problem: Problem, pairs: _Pairs) -> Problem:
    """`problem` with two links for each pair, one each way, after the links of its counts."""
    if not pairs:
        return problem
    both = {**pairs, **{(second, first): pair.mirrored() for (first, second), pair in pairs.items()}}
    numbers = {ends: number for number, ends in enumerate(sorted(both), len(problem.links))}
    links, events = np.append(problem.links, np.zeros(len(both), LINK)), problem.events.copy()
    values, trees, terms = Store(problem.values), Store(), []
    for (left, right), number in numbers.items():
        link, event, pair = links[number], events[left], both[left, right]
        begin, size = problem.begin[left], int(problem.end[left] - problem.begin[left])
        if event["usable_at"] == NONE:
            event["usable_at"], event["first_link"] = (
                trees.add(maximum_tree(np.zeros(size, np.int64))),
                number,
            )
        event["past_link"], event["begin"], event["width"] = number + 1, begin, tree_width(size)
        link["left"], link["right"], link["mirror"] = left, right, numbers[right, left]
        link["begin"], link["width"], link["first_term"] = begin, event["width"], len(terms)
        equalities = [test for test in pair.tests if test.is_equality] + pair.equalities
        order = _fill_key(link, equalities, problem, values) if equalities else slice(None)
        for clause in (clauses := _clauses(pairs, left, right)):
            for place, term in enumerate(clause, 1):
                tree_at = trees.add(maximum_tree(term.values[order]))
                terms.append((tree_at, values.add(term.needs, problem.begin[right]), place == len(clause)))
        link["past_term"], link["clauses"] = len(terms), len(clauses)
        if len(pair.tests) > 1 and not equalities:
            _fill_ranks(link, pair.tests, problem, values)
    return problem._replace(
        events=events, links=links, terms=np.array(terms, TERM), values=values.joined(), trees=trees.joined()
    )


def _clauses(pairs: _Pairs, left: int, right: int) -> list[list[_Term]]:
    """A link's clauses. There is at least one, since rows are removed from the trees of its terms."""
    pair = pairs[min(left, right), max(left, right)]
    clauses = [test.clause() for test in pair.tests if not test.is_equality] + pair.clauses
    clauses = clauses or [[*pair.tests, *pair.equalities][0].clause()]
    return clauses if left < right else [[term.mirrored() for term in clause] for clause in clauses]


def _fill_key(link: Any, equalities: list[_Test], problem: Problem, values: Store) -> Int64s:
    """Make a link `keyed`, and return the order of its rows."""
    keys, size = np.append(equalities[0].left, equalities[0].right), len(equalities[0].left)
    for test in equalities[1:]:
        codes = np.append(test.left, test.right)
        both = equality_codes([pl.Series(keys * (codes.max() + 1) + codes)])
        keys = np.where((keys == EMPTY) | (codes == EMPTY), EMPTY, both)
    # Rows with no key come first, and partners with none get a key that no row has.
    own, unused = keys[:size] + 1, keys.max() + 2
    order = np.arange(size)[stable_order(own)]
    places = np.empty_like(order)
    places[order] = np.arange(size)
    link["keyed"], link["rows_at"] = True, values.add(order + link["begin"])
    link["places_at"] = values.add(places, link["begin"])
    link["starts_at"] = values.add(np.append(0, np.cumsum(np.bincount(own, minlength=unused + 1))))
    partners = np.where(keys[size:] == EMPTY, unused, keys[size:] + 1)
    link["keys_at"] = values.add(partners, problem.begin[link["right"]])
    return order
