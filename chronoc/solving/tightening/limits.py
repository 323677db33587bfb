"""What can be said of every box that is narrow enough, before any search."""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s, lean_kernel
from chronoc.solving.tightening.boxes import Table, demands, opposite, width


class Limits(NamedTuple):
    """Such a box holds `inner` and lies in `outer`, and each of its pairs is at least `narrowest` wide."""

    inner: Int64s
    outer: Int64s
    narrowest: Int64s

    @property
    def least_width(self) -> int:
        return width(self.narrowest)

    def widest(self, most: int) -> Int64s:
        """How wide each pair can be if the whole is at most `most`."""
        return most - self.least_width + self.narrowest

    def with_inner(self, inner: Int64s, most: int) -> "Limits":
        inner = np.maximum(self.inner, inner)
        narrowest = np.maximum(self.narrowest, (inner + opposite(inner))[: len(self.narrowest)])
        widest = np.tile(self._replace(narrowest=narrowest).widest(most), 2)
        return Limits(inner, np.minimum(self.outer, widest - opposite(inner)), narrowest)


def deduced(limits: Limits, table: Table, listed: Flags, needed: int, most: int) -> Limits:
    """Closer limits on boxes up to `most` wide that hold `needed` of the units that are `listed` in full."""
    if needed <= 0:
        return limits.with_inner(limits.inner, most)
    if needed == listed.sum():
        return limits.with_inner(demands(table)[listed].max(axis=0), most)
    owners = table.owners()
    rows = np.flatnonzero(listed[owners])
    spans = [meeting_spans(delays[rows], owners[rows], needed) for delays in table.delays.T]
    narrowest = np.maximum(limits.narrowest, [(high - low).min() for low, high in spans])
    limits = limits._replace(narrowest=narrowest)
    fitting = [
        span[:, span[1] - span[0] <= room] for span, room in zip(spans, limits.widest(most), strict=True)
    ]
    inner = [high.min() for _, high in fitting] + [-low.max() for low, _ in fitting]
    return limits.with_inner(np.array(inner), most)


def meeting_spans(delays: Int64s, owners: Int64s, needed: int) -> Int64s:
    """The two ends of the shortest span from each delay that meets `needed` units."""
    order = np.argsort(delays)
    ends = np.empty(len(order), np.int64)
    found = _find_ends(owners[order], needed, np.zeros(owners[-1] + 1, np.int64), ends)
    return np.array([delays[order[:found]], delays[order[ends[:found]]]])


@lean_kernel
def _find_ends(owners: Int64s, needed: int, seen: Int64s, ends: Int64s) -> int:
    past, met = 0, 0
    for start in range(len(owners)):
        while past < len(owners) and met < needed:
            met += seen[owners[past]] == 0
            seen[owners[past]] += 1
            past += 1
        if met < needed:
            return start
        ends[start] = past - 1
        seen[owners[start]] -= 1
        met -= seen[owners[start]] == 0
    return len(owners)
