"""Which rows are worked on together: whole sequences, or a stretch of time in one that is too long."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.ordering import run_starts, stable_order

_EARLIEST, _LATEST = -(2**63), 2**63 - 1
_RUN_UP = 32
"""A run-up lasts at most so many horizons, and adds at most one part in so many to a partition."""


class Margins(NamedTuple):
    """The ticks `before` and `after` a stretch of time whose rows bear on its answer."""

    before: int
    after: int


Cutting = Margins | str
"""How a sequence can be cut by time, or the reason why it cannot, with the remedy."""


class Bounds(NamedTuple):
    """The sequences from `first` up to `end`; or of one that is cut, the dates from `since` up to `until`."""

    first: int
    end: int
    since: int | None = None
    until: int | None = None

    @property
    def is_cut(self) -> bool:
        return self.since is not None or self.until is not None

    def owns(self, dates: Int64s) -> Flags:
        """Which dates are not in the margins."""
        owned = np.ones(len(dates), np.bool_) if self.since is None else dates >= self.since
        return owned if self.until is None else owned & (dates < self.until)


@dataclass(frozen=True)
class Partitioning:
    bounds: Sequence[Bounds]
    margins: Margins

    def rows_by_partition(self, log: EventLog) -> Iterator[tuple[int, Int64s]]:
        """The ascending positions that each partition takes, margins included. Code -1 is in none."""
        codes = log.sequences.codes
        starts = np.array([bounds.first for bounds in self.bounds])
        order = np.arange(len(log))[stable_order(last := np.searchsorted(starts, codes, "right") - 1)]
        heads = run_starts(last[order])
        for positions in np.split(order, heads[1:]) if len(order) else ():
            if (number := int(last[positions[0]])) < 0:
                continue
            if self.bounds[number].is_cut:
                first = int(np.searchsorted(starts, starts[number]))
                yield from self._by_time(first, number, positions, log.dates[positions])
            else:
                yield number, positions

    def _by_time(
        self, first: int, last: int, positions: Int64s, dates: Int64s
    ) -> Iterator[tuple[int, Int64s]]:
        order = stable_order(dates)
        positions, dates = positions[order], dates[order]
        for number, (_, _, since, until) in enumerate(self.bounds[first : last + 1], first):
            begin = 0 if since is None else dates.searchsorted(max(since - self.margins.before, _EARLIEST))
            end = (
                len(dates) if until is None else dates.searchsorted(min(until + self.margins.after, _LATEST))
            )
            if begin < end:
                taken = positions[begin:end]
                yield number, taken if isinstance(order, slice) else np.sort(taken)


def partitioning(
    sizes: Int64s, sample: pl.DataFrame, rows: int, cutting: Cutting, check: Callable[[int, float, str], None]
) -> Partitioning:
    """Partitions of about so many `rows`, in the order of sequences and dates.

    `sample` has the `code`, `date` and `weight` of some rows. `check` is told of a sequence whose
    partition cannot be smaller than so many rows, and why.
    """
    totals, bounds, periods, first = np.cumsum(sizes), [], [], 0
    while first < len(sizes):
        end = max(int(totals.searchsorted(totals[first] - sizes[first] + rows, "right")), first + 1)
        cuts: list[int] = []
        if sizes[first] > rows and isinstance(cutting, str):
            check(first, sizes[first], cutting)
        elif sizes[first] > rows and not isinstance(cutting, str):
            cuts, share = _cuts(sample.filter(code=first).sort("date"), -(-sizes[first] // rows), cutting)
            check(first, share * sizes[first], "Too many of them are within one horizon or window.")
            periods += [until - since for since, until in pairwise(cuts)]
            cuts = cuts[1:]
        bounds += [Bounds(first, end, *period) for period in pairwise([None, *cuts, None])]
        first = end
    return Partitioning(bounds, Margins(0, 0) if isinstance(cutting, str) else _with_run_up(cutting, periods))


def _with_run_up(margins: Margins, periods: Sequence[int]) -> Margins:
    """Where it costs little, a partition sees further back, and so can foresee which rows are used up."""
    affordable = min(periods, default=0) // _RUN_UP
    return margins._replace(before=max(margins.before, min(_RUN_UP * margins.before, affordable)))


def _cuts(sample: pl.DataFrame, parts: int, margins: Margins) -> tuple[list[int], float]:
    """The first date and those that cut a sequence evenly, and the largest share that a part holds."""
    if sample.is_empty():
        return [], 1
    dates, shares = (
        sample["date"].to_numpy(),
        np.append(0, sample["weight"].cum_sum() / sample["weight"].sum()),
    )
    cuts = [int(dates[0])]
    for date in dates[shares.searchsorted(np.arange(1, parts) / parts, "right") - 1].tolist():
        if date - cuts[-1] > sum(margins):  # Else a row would be copied to the margins of many.
            cuts.append(date)
    begins = dates.searchsorted([max(cut - margins.before, _EARLIEST) for cut in cuts])
    ends = dates.searchsorted([*(min(cut + margins.after, _LATEST) for cut in cuts[1:]), _LATEST])
    return cuts, float((shares[ends] - shares[begins]).max())
