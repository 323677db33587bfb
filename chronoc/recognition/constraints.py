"""A chronicle's counts, absences and comparisons, as the kernel's records."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import stable_order
from chronoc.jit import Int64s, lean_kernel
from chronoc.logs.cells import compared_cells, equality_codes, order_codes
from chronoc.model import Anchor, Comparison, Count, Interval
from chronoc.model.chronicle import COUNTED
from chronoc.model.network import ticks_at_most
from chronoc.recognition.arithmetic import linear_codes, prefix_sums
from chronoc.recognition.count_steps import find_sum_reached
from chronoc.recognition.layout import Layout, anchors_of, key_equalities, overlap, pivot_of
from chronoc.recognition.problem import COMPARISON, NONE, UNBOUNDED, clipped


def comparisons_of(count: Count, layout: Layout) -> list[Comparison]:
    """The comparisons of a count that its key leaves to test, and equalities that make every event agree on
    the count's own `same`.
    """
    chronicle = layout.chronicle
    pivot, in_key = chronicle.events[pivot_of(chronicle, count)].name, key_equalities(chronicle, count)
    others = [name for name in chronicle.positions if name != pivot]
    return [
        *(one for one in count.compare if one not in in_key),
        *(Comparison(pivot, name, "==", other, name) for name in _own_key(count, layout) for other in others),
    ]


def _own_key(count: Count, layout: Layout) -> list[str]:
    """The attributes of a count's `same` on which the events of a group might differ."""
    shared = {names[0] for names in zip(*layout.keys, strict=True) if len(set(names)) == 1}
    return [name for name in layout.chronicle.key_of(count) if name not in shared]


def own_events(record: Any, count: Count, layout: Layout, distance: Int64s) -> list[int]:
    """The events whose rows might lie in a count's period, and must then be left out."""
    return [
        position
        for position, event in enumerate(layout.chronicle.events)
        if not count.own
        and overlap(event.selector, count.selector)
        and distance[record["start"], position] >= record["start_offset"]
        and -distance[position, record["end"]] <= record["end_offset"]
    ]


def fill_count(record: Any, number: int, layout: Layout, distance: Int64s, scale: Fraction) -> None:
    """Fill in a count's record, except for the fields that `fill_observed` sets."""
    chronicle = layout.chronicle
    count, slot = chronicle.counts[number], len(chronicle.events) + number
    record["start"], record["end"] = start, end = anchors_of(chronicle, count)
    record["pivot"], record["join"] = (pivot := pivot_of(chronicle, count)), NONE
    record["start_offset"] = -_offset_in_ticks(count.start, -scale)
    record["end_offset"] = _offset_in_ticks(count.end, scale)
    record["empty_up_to"] = _empty_up_to(count.start, count.end, scale)
    record["counts_own"] = count.own

    own, comparisons = own_events(record, count, layout, distance), comparisons_of(count, layout)
    compared = [
        chronicle.positions[name] for c in comparisons for name in (c.left, c.right) if name != COUNTED
    ]
    record["ready"] = max([start, end, pivot, *own, *compared])
    between_events = [one for one in comparisons if COUNTED not in (one.left, one.right)]
    record["propagates"] = not (_own_key(count, layout) or key_equalities(chronicle, count) or between_events)
    record["exact"] = record["propagates"] and not own and not comparisons
    record["plain"] = comparisons == between_events and not count.distinct
    if slot in layout.count_groups:
        record["own_groups"], record["groups_at"] = True, layout.store(pivot, layout.count_groups[slot])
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
        record["distinct"] = True
        record["previous_equal_at"], record["next_equal_at"] = (
            layout.store(slot, rows) for rows in _equal_neighbours(values, begin)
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


def _equal_neighbours(values: Int64s, begin: int) -> tuple[Int64s, Int64s]:
    """For each row, the previous row with an equal value, or `NONE`; and the next, or `UNBOUNDED`."""
    rows = np.arange(len(values))[stable_order(values)]
    equal = values[rows[1:]] == values[rows[:-1]]
    earlier, later = rows[:-1][equal], rows[1:][equal]
    previous, following = np.full(len(values), NONE), np.full(len(values), UNBOUNDED)
    previous[later], following[earlier] = begin + earlier, begin + later
    return previous, following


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
    records = [_record(comparison, None, layout) for comparison in layout.comparisons]
    for number, count in enumerate(layout.chronicle.counts):
        records += [_record(comparison, number, layout) for comparison in comparisons_of(count, layout)]
    return np.array(records, COMPARISON)


def _record(comparison: Comparison, count: int | None, layout: Layout) -> tuple[int, ...]:
    """The record of a comparison, which belongs to the count of that number if one is given."""
    operator, size = comparison.operator, len(layout.chronicle.events)
    slots = {**layout.chronicle.positions, **({} if count is None else {COUNTED: size + count})}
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
    owner = max(left, right) if count is None or max(left, right) >= size else ~count
    return owner, left, right, left_at, right_at, less, equal, greater
