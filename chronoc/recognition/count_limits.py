"""What a count implies between two events, so that a join index can hold it.

Fix the row of the count's pivot, which is at one end of the period. The count then grows with the period, so
its minimum and its maximum are each a limit on the row at the other end.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Flags, Int64s
from chronoc.logs.cells import EMPTY
from chronoc.recognition.coded_comparisons import Clause, CodedComparison, Term
from chronoc.recognition.count_steps import find_rows_short_of
from chronoc.recognition.problem import NONE, UNBOUNDED, Problem, clipped
from chronoc.recognition.reach import reach_of

FEW_PARTNERS = 32
"""While a row has no more partners than this within its bounds, a count is simply tested with each."""
_SAMPLE = 4096
_ALWAYS = UNBOUNDED - 1
"""A value that meets the need of every partner that has not been removed."""


def implied_by_count(
    problem: Problem, number: int, own_events: list[int]
) -> Iterator[tuple[int, CodedComparison | Clause]]:
    """Equalities and clauses on the rows of the count's pivot, each with the event that has the partners."""
    count, size = problem.counts[number], len(problem.events)
    pivot, owners = int(count["pivot"]), problem.comparisons["owner"]
    if not (rows := _rows_in_limits(problem, pivot)).any():
        return
    reach = {event: reach_of(problem, pivot, event) for event in range(size) if event != pivot}
    rows &= np.any([past - first > FEW_PARTNERS for first, past in reach.values()], axis=0)
    on_key = problem.comparisons[owners == ~number]
    if not rows.any() or not all(_is_equality_with(pivot, record) for record in on_key):
        return
    keys = [(int(record["right"]), CodedComparison.of(problem, record, pivot)) for record in on_key]
    has_minimum = count["least"] > 0 and not count["lenient"]
    if has_minimum:  # events that differ on the count's key find no row
        yield from keys
    if not _has_limits(problem, number):
        return
    other = min(reach) if count["start"] == count["end"] else int(count["start"] + count["end"]) - pivot
    if has_minimum:
        yield other, [_limit(problem, number, other, count["least"], reach[other], rows, is_minimum=True)]
    left_out = len(set(own_events) - {pivot})
    if count["most"] >= UNBOUNDED // 2 or (left_out and count["limbs"]):
        return
    exceptions: Clause = []
    for event, key in [] if has_minimum else keys:  # events that differ on the key never find too many
        differ = CodedComparison(
            key.left + 2, np.where(key.right == EMPTY, 0, key.right + 2), True, False, True
        )
        if event == other:
            exceptions += differ.clause()
        else:
            rows = rows & _agrees_with_all(differ, reach[event] - problem.begin[event])
    excess = count["most"] + left_out + 1
    yield other, [_limit(problem, number, other, excess, reach[other], rows, is_minimum=False), *exceptions]


def has_many_partners(problem: Problem, event: int, other: int) -> bool:
    """Whether a row in an even sample of `event` has more than a few partners."""
    size = problem.domain(event).size
    first, past = reach_of(problem, event, other, np.arange(0, size, size // _SAMPLE + 1))
    return bool((past - first).max() > FEW_PARTNERS)


def _is_equality_with(pivot: int, record: Any) -> bool:
    return bool(record["left"] == pivot != record["right"] and not record["less"] and not record["greater"])


def _has_limits(problem: Problem, number: int) -> bool:
    """Whether the pivot's row decides which rows are counted, and they are quick to count many times."""
    count, slot = problem.counts[number], len(problem.events) + number
    records = problem.comparisons[problem.comparisons["owner"] == slot]
    is_absence = count["most"] == 0 and not count["limbs"]
    return bool(
        count["pivot"] in (count["start"], count["end"])
        and {*records["left"], *records["right"]} <= {count["pivot"], slot}
        and (count["plain"] or count["join"] != NONE or is_absence or count["start"] == count["end"])
    )


def _rows_in_limits(problem: Problem, event: int) -> Flags:
    """Which rows of an event are near enough to the dates that each event is limited to."""
    limits, distance = problem.events[["earliest", "latest"]].tolist(), problem.distance.tolist()
    earliest = max(low - distance[event][other] for other, (low, _) in enumerate(limits))
    latest = min(high + distance[other][event] for other, (_, high) in enumerate(limits))
    dates = problem.domain(event).dates
    return (dates >= clipped(earliest)) & (dates <= clipped(latest))


def _agrees_with_all(codes: CodedComparison, reach: Int64s) -> Flags:
    """Which rows have the same code as all the partners in their reach."""
    starts, first = run_starts(codes.right), reach[0].clip(max=len(codes.right) - 1)
    run_ends = np.append(starts, len(codes.right))[starts.searchsorted(first, "right")]
    agrees: Flags = (codes.right[first] == codes.left) & (run_ends >= reach[1])
    return agrees


def _limit(
    problem: Problem, number: int, other: int, wanted: int, reach: Int64s, rows: Flags, is_minimum: bool
) -> Term:
    """The term by which a count finds at least `wanted`, or else less. It limits only these `rows`."""
    reach, short = reach * rows, np.zeros(len(rows), np.int64)
    find_rows_short_of(problem, number, other, wanted, reach, np.zeros(len(problem.events), np.int64), short)
    ends_period = problem.counts[number]["end"] == other
    cut = reach[0] + short if ends_period else reach[1] - short
    partners = np.arange(problem.begin[other], problem.end[other])
    limits, needs = (-cut, -partners) if ends_period == is_minimum else (cut - 1, partners)
    none_short, all_short = short == 0, short == reach[1] - reach[0]
    always, never = (none_short, all_short) if is_minimum else (all_short, none_short)
    return Term(np.where(always, _ALWAYS, np.where(never, -UNBOUNDED, limits)), needs)
