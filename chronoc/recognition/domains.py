"""The domain of an event or a count: the rows that it may take, sorted by group and date."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.ordering import order_by, run_starts, stable_order
from chronoc.model import Selector
from chronoc.recognition.cells import EMPTY, compared_cells, equality_codes, passes
from chronoc.recognition.index import Rows, index_of


class Domains:
    """The rows of each selector in one log. Chronicles that share a selector share its rows."""

    def __init__(self, log: EventLog) -> None:
        self.log = log
        self.index = index_of(log)
        self._known: dict[Selector, Rows] = {}

    def rows(self, selector: Selector) -> Rows:
        """The rows that `selector` takes, grouped by sequence."""
        if selector not in self._known:
            rows = self._of_types(selector.types)
            for condition in selector.where:
                cells = self.log.attribute(condition.attribute, rows.positions)
                rows = rows.at(passes(cells, condition, self.log.spelling(condition.attribute)))
            self._known[selector] = rows
        return self._known[selector]

    def _of_types(self, types: Sequence[str]) -> Rows:
        self.index.add(types)
        parts = [self.index.rows.at(self.index.stretch(name)) for name in dict.fromkeys(types)]
        if len(parts) == 1:
            return parts[0]
        rows = Rows.joined(parts)
        rows = rows.at(stable_order(rows.positions))
        return rows.at(order_by(rows.groups, rows.dates))


def key_codes(log: EventLog, keyed: Sequence[tuple[Rows, Sequence[str]]]) -> list[Int64s]:
    """For rows and the attributes that make their key, a number for each row's sequence and key.

    Numbers ascend with the sequence, and are `EMPTY` where part of the key is.
    """
    positions = [rows.positions for rows, _ in keyed]
    if len(log.sequences) > 1:
        codes = np.concatenate([log.sequences.codes.take(own) for own in positions], dtype=np.int64)
    else:
        codes = np.zeros(sum(map(len, positions)), np.int64)
    for attributes in zip(*(key for _, key in keyed), strict=True):
        values = equality_codes(list(map(partial(compared_cells, log), attributes, positions)))
        empty = (values == EMPTY) | (codes == EMPTY)
        codes *= values.max(initial=0) + 1
        codes += values
        if codes.max(initial=0) >= 2**31 - 1:
            codes = _dense(codes)
        codes[empty] = EMPTY
    return np.split(codes, np.cumsum([rows.size for rows, _ in keyed])[:-1])


def regrouped(rows: Rows, codes: Int64s) -> Rows:
    """`rows` grouped by their key codes, without those that have no key."""
    order = stable_order(codes)
    grouped = Rows(codes.astype(np.int32), rows.dates, rows.positions).at(order)
    return grouped.at(slice(np.searchsorted(grouped.groups, np.int32(EMPTY), "right"), None))


def _dense(codes: Int64s) -> Int64s:
    order = stable_order(codes)
    steps = np.zeros(len(codes), np.int64)
    steps[run_starts(codes[order])] = 1
    dense = np.empty_like(steps)
    dense[order] = np.cumsum(steps)
    return dense
