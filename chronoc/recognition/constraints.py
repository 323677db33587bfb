"""A chronicle's counts, absences and comparisons, as the kernel's records."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import run_starts, stable_order
from chronoc.jit import Int64s, lean_kernel
from chronoc.logs.cells import EMPTY, compared_cells, equality_codes, order_codes
from chronoc.model import Anchor, Comparison, Count, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.model.network import ticks_at_most
from chronoc.recognition.arithmetic import linear_codes, prefix_sums
from chronoc.recognition.kernel import find_sum_reached
from chronoc.recognition.layout import Layout, overlap
from chronoc.recognition.problem import COMPARISON, NONE, UNBOUNDED, clipped


def comparisons_of(count: Count, layout: Layout) -> list[Comparison]:
    """A count's comparisons, plus equalities that make every event agree on the count's own key.

    The counted rows are looked up by the first event's key alone.
    """
    chronicle = layout.chronicle
    first, *others = (event.name for event in chronicle.events)
    free = [name for name in chronicle.key_of(count) if name not in chronicle.same]
    return [
        *count.compare,
        *(Comparison(first, name, "==", other, name) for name in free for other in others),
    ]


def fill_count(record: Any, number: int, layout: Layout, distance: Int64s, scale: Fraction) -> None:
    """Fill in a count's record, except for the fields that `fill_observed` sets."""
    chronicle = layout.chronicle
    count, slot = chronicle.counts[number], len(chronicle.events) + number
    start, end = (chronicle.positions[anchor.event] if anchor else 0 for anchor in (count.start, count.end))
    start_offset = -_offset_in_ticks(count.start, -scale)
    end_offset = _offset_in_ticks(count.end, scale)
    record["start"], record["end"] = start, end
    record["start_offset"], record["end_offset"] = start_offset, end_offset
    record["empty_up_to"] = _empty_up_to(count.start, count.end, scale)
    record["counts_own"] = count.own

    own = [
        position
        for position, event in enumerate(chronicle.events)
        if not count.own
        and overlap(event.selector, count.selector)
        and distance[start, position] >= start_offset
        and -distance[position, end] <= end_offset
    ]
    comparisons = comparisons_of(count, layout)
    compared = [
        chronicle.positions[name] for c in comparisons for name in (c.left, c.right) if name != COUNTED
    ]
    record["ready"] = max([start, end, *own, *compared])
    record["propagates"] = set(chronicle.key_of(count)) <= set(chronicle.same)
    record["exact"] = record["propagates"] and not own and not comparisons
    record["plain"] = not comparisons and not count.distinct
    if slot in layout.count_groups:
        record["own_groups"], record["groups_at"] = True, layout.store(0, layout.count_groups[slot])
    record["tabled"] = bool(count.distinct or count.sum)
    if count.sum:
        _fill_sum(record, count, slot, layout, left_out=None if comparisons else len(own))
        return
    most = None if count.max is None else int(count.max)
    record["least"], record["most"] = min(int(count.min), UNBOUNDED // 2), clipped(most)
    record["most_rows"] = UNBOUNDED if most is None or comparisons else clipped(most + len(own))
    if count.distinct:
        values = equality_codes([compared_cells(layout.log, count.distinct, layout.domain(slot).positions)])
        begin = layout.begin[slot]
        record["distinct"], record["previous_equal_at"] = (
            True,
            layout.store(slot, _previous_equal(values, begin)),
        )
        record["enough_at"] = layout.store(
            slot, begin + _nth_value_rows(values, max(int(record["least"]), 1))
        )
        record["excess_at"] = layout.store(
            slot, begin + _nth_value_rows(values, int(record["most_rows"]) + 1)
        )


def _fill_sum(record: Any, count: Count, slot: int, layout: Layout, left_out: int | None) -> None:
    """`left_out` is the most rows of its period that the sum may leave out, if that is known."""
    size, begin = layout.domain(slot).size, layout.begin[slot]
    limbs, record["places"] = prefix_sums(layout.log, count, layout.domain(slot).positions)
    record["sums_at"], record["limbs"] = layout.store(slot, limbs.ravel()), len(limbs)
    record["least"], record["most"] = count.min > 0, UNBOUNDED if count.max is None else 1
    record["most_rows"] = UNBOUNDED
    reached = np.empty(size, np.int64)
    if count.min > 0:
        find_sum_reached(limbs, False, reached)
        record["enough_at"] = layout.store(slot, begin + reached)
    if count.max is not None and left_out is not None:
        find_sum_reached(limbs, True, reached)
        # Of `left_out` + 1 runs of rows that each exceed the maximum, one is counted whole.
        excess, from_next_row = reached, np.append(reached, [size, size])[1:]
        for _ in range(left_out):
            excess = from_next_row[excess]
        record["most_rows"], record["excess_at"] = 0, layout.store(slot, begin + excess)


def fill_observed(record: Any, count: Count, observed: Interval, origin: int, scale: Fraction) -> None:
    """Fill in the limits on its two events' dates within which a count's period was observed."""

    def latest(anchor: Anchor | None, sign: int, period: Interval) -> int:
        if period.max is None:
            return UNBOUNDED
        if anchor is None:
            return -UNBOUNDED
        limit = period.max - sign * (origin + anchor.offset * scale)
        return clipped(ticks_at_most(limit, period.max_open and not anchor.open))

    record["observed_from"] = -latest(count.start, -1, -observed)
    record["observed_to"] = latest(count.end, 1, observed)


def _offset_in_ticks(anchor: Anchor | None, scale: Fraction) -> int:
    return clipped(None if anchor is None else ticks_at_most(anchor.offset * scale, anchor.open))


def _empty_up_to(start: Anchor | None, end: Anchor | None, scale: Fraction) -> int:
    if start is None or end is None:
        return -UNBOUNDED
    return clipped(ticks_at_most((start.offset - end.offset) * scale, not (start.open or end.open)))


def _previous_equal(values: Int64s, begin: int) -> Int64s:
    """For each row, the previous row with an equal value, or `NONE`."""
    rows = np.arange(len(values))[stable_order(values)]
    previous = np.full(len(values), NONE)
    previous[rows[1:]] = np.where(values[rows[1:]] == values[rows[:-1]], begin + rows[:-1], NONE)
    return previous


def _nth_value_rows(values: Int64s, wanted: int) -> Int64s:
    reached = np.empty_like(values)
    _find_nth_value(values, wanted, np.zeros(values.max(initial=0) + 1, np.int64), reached)
    return reached


@lean_kernel
def _find_nth_value(values: Int64s, wanted: int, seen: Int64s, reached: Int64s) -> None:
    """For each row, the first row by which `wanted` distinct values have been seen from it, or the end."""
    past, distinct = 0, 0
    for row in range(len(values)):
        while past < len(values) and distinct < wanted:
            distinct += seen[values[past]] == 0
            seen[values[past]] += 1
            past += 1
        reached[row] = past - 1 if distinct == wanted else len(values)
        seen[values[row]] -= 1
        distinct -= seen[values[row]] == 0


def comparison_records(layout: Layout) -> NDArray[Any]:
    records = [record for comparison in layout.comparisons for record in _records(comparison, None, layout)]
    for slot, count in enumerate(layout.chronicle.counts, len(layout.chronicle.events)):
        for comparison in comparisons_of(count, layout):
            records += _records(comparison, slot, layout)
    return np.array(records, COMPARISON)


def _records(comparison: Comparison, count_slot: int | None, layout: Layout) -> Iterator[tuple[int, ...]]:
    """The records of a comparison. One between two events gets two, so that either event can skip rows."""
    operator = comparison.operator
    slots = {**layout.chronicle.positions, **({} if count_slot is None else {COUNTED: count_slot})}
    left, right = slots[comparison.left], slots[comparison.right]
    reading = "<" if comparison.numeric else "=="
    cells = [
        compared_cells(layout.log, comparison.left_attribute, layout.domain(left).positions, reading),
        compared_cells(layout.log, comparison.right_attribute, layout.domain(right).positions, reading),
    ]
    if comparison.factor is not None:
        coded = linear_codes(cells[0], cells[1], comparison.factor, comparison.offset)
    else:
        coded = order_codes(cells) if comparison.numeric else equality_codes(cells)
    left_codes, right_codes = np.split(coded, [len(cells[0])])
    left_at, right_at = layout.store(left, left_codes), layout.store(right, right_codes)
    less, equal, greater = "<" in operator, operator in ("==", "<=", ">="), ">" in operator
    if operator == "!=":
        less = greater = True
    owner = max(left, right) if count_slot is None else count_slot
    if count_slot is not None or left == right:
        yield owner, left, right, left_at, right_at, NONE, 0, less, equal, greater
        return
    skips_at = layout.store(left, _skip_table(left_codes, layout.begin[left], less, greater))
    yield owner, left, right, left_at, right_at, skips_at, 1, less, equal, greater
    skips_at = layout.store(right, _skip_table(right_codes, layout.begin[right], greater, less))
    yield owner, right, left, right_at, left_at, skips_at, -1, greater, equal, less


def _skip_table(codes: Int64s, begin: int, less: bool, greater: bool) -> Int64s:
    """The table that `COMPARISON` describes under `skips_at`."""
    skips: Int64s
    if not less and not greater:
        skips = ((codes << 31) + np.arange(begin, begin + len(codes)))[stable_order(codes)]
        return skips
    if less and greater:
        ends = np.append(run_starts(codes), len(codes))
        skips = np.repeat(ends[1:], np.diff(ends))
    else:
        skips = np.empty(len(codes), np.int64)
        _find_next_greater(np.where(codes == EMPTY, -UNBOUNDED, codes if greater else -codes), skips)
    return skips + begin


@lean_kernel
def _find_next_greater(codes: Int64s, found: Int64s) -> None:
    """For each row, the next row with a greater code, or the end."""
    for row in range(len(codes) - 1, -1, -1):
        ahead = row + 1
        while ahead < len(codes) and codes[ahead] <= codes[row]:
            ahead = found[ahead]
        found[row] = ahead
