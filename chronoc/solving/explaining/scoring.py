"""A chronicle's bounds as costs in whole numbers, and the rows that its events may take."""

from fractions import Fraction
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.model import Chronicle
from chronoc.recognition.domains import Domains, key_codes, regrouped
from chronoc.recognition.index import Rows
from chronoc.recognition.layout import overlap

SPAN = -1
"""In place of an arc's events: the first and the last."""
ARC = np.dtype([(name, np.int64) for name in ("start", "end", "most", "broken_from")])
"""date(`end`) - date(`start`) should be at most `most`. From `broken_from` on, the bound does not hold."""

_ROOM = 2**60


class Scoring(NamedTuple):
    """Each broken arc scores `weight` for each step by which it is passed, and `tie` more.

    The rows of event e in group g are `starts[e, g]:starts[e, g + 1]`. A group is a sequence, or a key in
    one. Events are in the order of the search, and an event is `shared` if another may take its rows.
    """

    dates: Int64s
    positions: Int32s
    starts: Int64s
    shared: Flags
    arcs: NDArray[Any]
    weight: int
    tie: int


def scoring_of(chronicle: Chronicle, domains: Domains, wanted: Flags) -> tuple[Scoring, list[int], Int32s]:
    """The scoring of the `wanted` sequences, the order of its events, and the sequence of each group."""
    log = domains.log
    rows = [domains.rows(event.selector) for event in chronicle.events]
    rows = [own.at(wanted[own.groups]) for own in rows]
    if chronicle.same:
        rows = list(map(regrouped, rows, key_codes(log, [(own, chronicle.same) for own in rows])))
    order = _search_order(chronicle, [own.size for own in rows])
    rows = [rows[event] for event in order]
    joined = Rows.joined(rows)
    groups, firsts = np.unique(joined.groups, return_index=True)
    offsets = np.cumsum([0, *(own.size for own in rows)])
    starts = [
        offset + np.append(np.searchsorted(own.groups, groups), own.size)
        for offset, own in zip(offsets, rows, strict=False)
    ]
    selectors = [chronicle.events[event].selector for event in order]
    shared = np.array([sum(overlap(own, other) for other in selectors) > 1 for own in selectors])
    dates, arcs, weight, tie = _costs(chronicle, order, joined.dates, log.clock.ticks_per_unit(chronicle))
    scoring = Scoring(dates, joined.positions, np.array(starts), shared, arcs, weight, tie)
    return scoring, order, log.sequences.codes[joined.positions[firsts]]


def _search_order(chronicle: Chronicle, sizes: list[int]) -> list[int]:
    """The rarest event first, then always the one with the most bounds to those before it."""
    ties = np.zeros((len(sizes), len(sizes)), np.int64)
    for constraint in chronicle.constraints:
        ends = (constraint.interval.min is not None) + (constraint.interval.max is not None)
        ties[chronicle.positions[constraint.start], chronicle.positions[constraint.end]] += ends
    ties += ties.T
    order: list[int] = []
    while others := [event for event in range(len(sizes)) if event not in order]:
        order.append(
            min(others, key=lambda event: (not sizes[event], -ties[event, order].sum(), sizes[event]))
        )
    return order


def _costs(
    chronicle: Chronicle, order: list[int], ticks: Int64s, scale: Fraction
) -> tuple[Int64s, NDArray[Any], int, int]:
    """The dates and the arcs, in the longest steps that measure both; the weight; and the tie."""
    ticks = ticks - (ticks.min() if len(ticks) else 0)
    span, place = int(ticks.max(initial=0)), {chronicle.events[e].name: n for n, e in enumerate(order)}
    intervals = [(SPAN, SPAN, chronicle.within)] if chronicle.within else []
    for constraint in chronicle.constraints:
        start, end = place[constraint.start], place[constraint.end]
        intervals += [(start, end, constraint.interval), (end, start, -constraint.interval)]
    arcs = [(i, j, own.max * scale, own.max_open) for i, j, own in intervals if own.max is not None]
    arcs = [arc for arc in arcs if arc[2] <= span]
    parts = lcm(*(most.denominator for _, _, most, _ in arcs))
    common = int(np.gcd.reduce(ticks))
    step = Fraction(gcd(common * parts, *(int(most * parts) for _, _, most, _ in arcs)) or 1, parts)
    worst = (len(order) * span + sum(span + abs(most) for _, _, most, _ in arcs)) / step
    if worst >= _ROOM:
        raise LimitError(
            f'the delays of "{chronicle.name}" are too long, for dates and bounds so fine, to add up exactly.'
            " Explain a shorter period, with --since and --until."
        )
    # A broken bound weighs less than any step, so it only settles ties: if there is room for that.
    weight = len(arcs) + 1 if worst * (len(arcs) + 1) < _ROOM else 1
    records = [(i, j, int(most / step), int(most / step) + (not strict)) for i, j, most, strict in arcs]
    return ticks // (common or 1) * int(common / step), np.array(records, ARC), weight, int(weight > 1)
