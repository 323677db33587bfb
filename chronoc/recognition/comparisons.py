"""A chronicle's comparisons, as the kernel's records."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int64s, lean_kernel
from chronoc.logs.ordering import run_starts, stable_order
from chronoc.model import Comparison
from chronoc.model.chronicle import COUNTED
from chronoc.recognition.cells import EMPTY, compared_cells, equality_codes, order_codes
from chronoc.recognition.counts import comparisons_of
from chronoc.recognition.layout import Layout
from chronoc.recognition.problem import COMPARISON, NONE, UNBOUNDED


def comparison_records(layout: Layout) -> NDArray[Any]:
    records = [record for comparison in layout.comparisons for record in _records(comparison, None, layout)]
    for slot, count in enumerate(layout.chronicle.counts, len(layout.chronicle.events)):
        for comparison in comparisons_of(count, layout):
            records += _records(comparison, slot, layout)
    return np.array(records, COMPARISON)


def _records(comparison: Comparison, count_slot: int | None, layout: Layout) -> Iterator[tuple[int, ...]]:
    """One between two events is given both ways round, so that either can guide the other."""
    operator = comparison.operator
    slots = {**layout.chronicle.positions, **({} if count_slot is None else {COUNTED: count_slot})}
    left, right = slots[comparison.left], slots[comparison.right]
    cells = [
        compared_cells(layout.log, comparison.left_attribute, layout.domain(left).positions, operator),
        compared_cells(layout.log, comparison.right_attribute, layout.domain(right).positions, operator),
    ]
    coded = equality_codes(cells) if operator in ("==", "!=") else order_codes(cells)
    left_codes, right_codes = np.split(coded, [len(cells[0])])
    left_at, right_at = layout.store(left, left_codes), layout.store(right, right_codes)
    less, equal, greater = "<" in operator, operator in ("==", "<=", ">="), ">" in operator
    if operator == "!=":
        less = greater = True
    owner = max(left, right) if count_slot is None else count_slot
    if count_slot is not None or left == right:
        yield owner, left, right, left_at, right_at, NONE, 0, less, equal, greater
        return
    guide_at = layout.store(left, _guide(left_codes, layout.begin[left], less, greater))
    yield owner, left, right, left_at, right_at, guide_at, 1, less, equal, greater
    guide_at = layout.store(right, _guide(right_codes, layout.begin[right], greater, less))
    yield owner, right, left, right_at, left_at, guide_at, -1, greater, equal, less


def _guide(codes: Int64s, begin: int, less: bool, greater: bool) -> Int64s:
    guide: Int64s
    if not less and not greater:
        guide = ((codes << 31) + np.arange(begin, begin + len(codes)))[stable_order(codes)]
        return guide
    if less and greater:
        ends = np.append(run_starts(codes), len(codes))
        guide = np.repeat(ends[1:], np.diff(ends))
    else:
        guide = np.empty(len(codes), np.int64)
        _find_next_greater(np.where(codes == EMPTY, -UNBOUNDED, codes if greater else -codes), guide)
    return guide + begin


@lean_kernel
def _find_next_greater(codes: Int64s, found: Int64s) -> None:
    for row in range(len(codes) - 1, -1, -1):
        ahead = row + 1
        while ahead < len(codes) and codes[ahead] <= codes[row]:
            ahead = found[ahead]
        found[row] = ahead
