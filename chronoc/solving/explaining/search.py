"""Branch and bound on the rows of each group. It settles nearly all, and leaves the rest to CP-SAT."""

from fractions import Fraction
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.errors import LimitError
from chronoc.jit import THREADS, Flags, Int32s, Int64s, even_slices, lean_kernel, on_threads, stop_flag
from chronoc.model import Chronicle
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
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


STEPS = 50_000
STEPS_FOR_A_ROW = 500
"""What a group may take."""

# Compiled kernels hold these two values: clear Numba's cache after changing one.
MISSING = -1
ANY_SCORE = 2**61


class Nearest(NamedTuple):
    """For each group, the row of each event or `MISSING`, their score, and whether none is nearer."""

    rows: Int64s
    scores: Int64s
    proven: Flags


class _Path(NamedTuple):
    """For each event: its row, the next to try, and the score and the missing events before it."""

    row: Int64s
    next: Int64s
    score: Int64s
    missing: Int64s
    steps_left: Int64s


def search(scoring: Scoring) -> Nearest:
    events, groups = len(scoring.starts), scoring.starts.shape[1] - 1
    found = Nearest(
        np.full((groups, events), MISSING), np.zeros(groups, np.int64), np.zeros(groups, np.bool_)
    )
    halt = stop_flag()

    def work(piece: slice) -> None:
        path = _Path(*np.zeros((len(_Path._fields), events + 16), np.int64))
        _search_groups(scoring, piece.start, piece.stop, STEPS, STEPS_FOR_A_ROW, ANY_SCORE, path, found, halt)

    on_threads(work, even_slices(groups, 8 * THREADS), halt)
    return found


@lean_kernel
def _window(scoring: Scoring, path: _Path, event: int, bound: int) -> tuple[int, int]:
    """The dates outside which the event takes the score to `bound` or more."""
    slack = (bound - 1 - path.score[event]) // scoring.weight
    low, high = 0, ANY_SCORE
    for arc in scoring.arcs:
        for other in range(event):
            if path.row[other] == MISSING:
                continue
            date = scoring.dates[path.row[other]]
            if arc.start < 0 or (arc.start == other and arc.end == event):
                high = min(high, date + arc.most + slack)
            if arc.start < 0 or (arc.start == event and arc.end == other):
                low = max(low, date - arc.most - slack)
    return low, high


@lean_kernel
def _scores(scoring: Scoring, path: _Path, event: int) -> tuple[int, int]:
    """The score of the arcs among the events up to this one; and that with the arc of their span."""
    dates, row = scoring.dates, path.row
    of_pairs, of_span = path.score[event], 0
    for arc in scoring.arcs:
        if arc.start < 0:
            first, last = ANY_SCORE, -ANY_SCORE
            for other in range(event + 1):
                if row[other] != MISSING:
                    first, last = min(first, dates[row[other]]), max(last, dates[row[other]])
            if last >= first and last - first >= arc.broken_from:
                of_span = (last - first - arc.most) * scoring.weight + scoring.tie
        elif max(arc.start, arc.end) == event and MISSING not in (row[arc.start], row[arc.end]):
            delay = dates[row[arc.end]] - dates[row[arc.start]]
            if delay >= arc.broken_from:
                of_pairs += (delay - arc.most) * scoring.weight + scoring.tie
    return of_pairs, of_pairs + of_span


@lean_kernel
def _first_from(dates: Int64s, row: int, end: int, date: int) -> int:
    while row < end:
        middle = (row + end) >> 1
        row, end = (middle + 1, end) if dates[middle] < date else (row, middle)
    return row


@lean_kernel
def _advance(scoring: Scoring, path: _Path, group: int, event: int, bound: int, spare: int) -> bool:
    """Give the event its next free row, or after the last, none if one is `spare`. False after that."""
    dates, row, end = scoring.dates, path.next[event], scoring.starts[event, group + 1]
    if row > end:
        return False
    low, high = _window(scoring, path, event, bound)
    if row < end and dates[row] < low:
        row = _first_from(dates, row, end, low)
    while row < end and dates[row] <= high:
        free = True
        for other in range(event if scoring.shared[event] else 0):
            free &= path.row[other] == MISSING or scoring.positions[path.row[other]] != scoring.positions[row]
        if free:
            path.row[event] = row
            path.next[event] = (
                row + 1 if scoring.shared[event] else _first_from(dates, row, end, dates[row] + 1)
            )
            return True
        row += 1
    path.row[event], path.next[event] = MISSING, end + 1
    return spare > 0 or end == scoring.starts[event, group]


@lean_kernel
def _improve(
    scoring: Scoring, path: _Path, group: int, bound: int, spare: int, enough: int, found: Nearest
) -> int:
    """Look for scores below `bound`, until one is at most `enough`, with at most `spare` events missing.

    Events that have no row in the group aside, return how many the last one found is missing, or -1.
    """
    final, event, missing = len(scoring.starts) - 1, 0, -1
    path.next[0] = scoring.starts[0, group]
    while event >= 0 and path.steps_left[0] > 0:
        path.steps_left[0] -= 1
        if not _advance(scoring, path, group, event, bound, spare - path.missing[event]):
            event -= 1
            continue
        path.score[event + 1], score = _scores(scoring, path, event)
        has_rows = scoring.starts[event, group] < scoring.starts[event, group + 1]
        path.missing[event + 1] = path.missing[event] + (path.row[event] == MISSING and has_rows)
        if score < bound and event < final:
            event += 1
            path.next[event] = scoring.starts[event, group]
        elif score < bound:
            for each in range(final + 1):
                found.rows[group, each] = path.row[each]
            found.scores[group] = bound = score
            missing = path.missing[final + 1]
            if score <= enough:
                break
    return missing


@lean_kernel
def _search_groups(
    scoring: Scoring,
    begin: int,
    end: int,
    steps: int,
    for_a_row: int,
    any_score: int,
    path: _Path,
    found: Nearest,
    halt: Flags,
) -> None:
    size = len(scoring.starts)
    for group in range(begin, end):
        if halt[0]:
            return
        path.steps_left[0] = steps + 2 * size
        for event in range(size):
            path.steps_left[0] += for_a_row * (
                scoring.starts[event, group + 1] - scoring.starts[event, group]
            )
        spare, missing = size, size + 1
        while missing > 0:
            missing = _improve(scoring, path, group, any_score, missing - 1, any_score, found)
            spare = missing if missing >= 0 else spare
        # A low bound prunes most, so raise it by degrees. Nothing scores under `least`.
        least = min(found.scores[group], 0)  # a plain 0 would compile `_improve` twice
        while least < found.scores[group] and path.steps_left[0] > 0:
            bound = min(4 * least + scoring.weight, found.scores[group])
            _improve(scoring, path, group, bound, spare, least, found)
            least = bound
        found.proven[group] = path.steps_left[0] > 0
