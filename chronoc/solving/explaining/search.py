"""The nearest miss in each group of rows, by branch and bound. The few groups that are too hard go to CP-
SAT.
"""

from fractions import Fraction
from math import gcd, lcm
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import first_at_least
from chronoc.errors import LimitError
from chronoc.jit import THREADS, Flags, Int32s, Int64s, even_slices, lean_kernel, on_threads, stop_flag
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.layout import overlap

SPAN = -1
"""As an arc's `start` and `end`, it stands for the earliest and the latest event."""
ARC = np.dtype([(name, np.int64) for name in ("start", "end", "most", "broken_from")])
"""date(`end`) - date(`start`) should be at most `most`. From `broken_from` on, the bound does not hold."""

_MAX_SCORE = 2**60


class Scoring(NamedTuple):
    """The rows to choose from, and their costs. A broken arc costs `weight` for each step of excess, plus
    `tie`.

    The rows of event e in group g are `starts[e, g]:stops[e, g]`. A group is a sequence, a key within one,
    or a trigger. Events are in the order of the search. An event is `shared` if another may take its
    rows. If `has_trigger`, the first event is never left missing.
    """

    dates: Int64s
    positions: Int32s
    starts: Int64s
    stops: Int64s
    shared: Flags
    arcs: NDArray[Any]
    weight: int
    tie: int
    has_trigger: bool


def scoring_of(chronicle: Chronicle, domains: Domains, wanted: Flags) -> tuple[Scoring, list[int], Int32s]:
    """The scoring of the `wanted` sequences, the order of its events, and the sequence of each group."""
    log = domains.log
    rows = [domains.rows(event.selector) for event in chronicle.events]
    rows = [own.at(wanted[own.groups]) for own in rows]
    if chronicle.same:
        rows = list(map(regrouped, rows, key_codes(log, [(own, chronicle.same) for own in rows])))
    order = _search_order(chronicle, [own.size for own in rows])
    joined = Rows.joined(rows)
    groups, firsts = np.unique(joined.groups, return_index=True)
    return _scoring(chronicle, log, order, rows, groups), order, log.sequences.codes[joined.positions[firsts]]


def scoring_around(
    triggers: Rows, event: int, rows: list[Rows], chronicle: Chronicle, log: EventLog
) -> tuple[Scoring, list[int]]:
    """The scoring with a group for each of `triggers`, which are rows of `event`; and its order of events."""
    rows = [triggers if other == event else own for other, own in enumerate(rows)]
    order = _search_order(chronicle, [own.size for own in rows], first=event)
    scoring = _scoring(chronicle, log, order, rows, triggers.groups)
    scoring.starts[0] = np.arange(triggers.size)
    scoring.stops[0] = scoring.starts[0] + 1
    return scoring._replace(has_trigger=True), order


def _scoring(
    chronicle: Chronicle, log: EventLog, order: list[int], rows: list[Rows], groups: Int32s
) -> Scoring:
    rows = [rows[event] for event in order]
    joined = Rows.joined(rows)
    offsets = np.cumsum([0, *(own.size for own in rows)])[:-1, None]
    starts = offsets + np.array([np.searchsorted(own.groups, groups) for own in rows])
    stops = offsets + np.array([np.searchsorted(own.groups, groups, "right") for own in rows])
    selectors = [chronicle.events[event].selector for event in order]
    shared = np.array([sum(overlap(own, other) for other in selectors) > 1 for own in selectors])
    dates, arcs, weight, tie = _costs(chronicle, order, joined.dates, log.clock.ticks_per_unit(chronicle))
    return Scoring(dates, joined.positions, starts, stops, shared, arcs, weight, tie, has_trigger=False)


def _search_order(chronicle: Chronicle, sizes: list[int], first: int | None = None) -> list[int]:
    """`first` or the rarest event, then always the one with the most bounds to those before it."""
    ties = np.zeros((len(sizes), len(sizes)), np.int64)
    for constraint in chronicle.constraints:
        ends = (constraint.interval.min is not None) + (constraint.interval.max is not None)
        ties[chronicle.positions[constraint.start], chronicle.positions[constraint.end]] += ends
    ties += ties.T
    order = [] if first is None else [first]
    while others := [event for event in range(len(sizes)) if event not in order]:
        order.append(
            min(others, key=lambda event: (not sizes[event], -ties[event, order].sum(), sizes[event]))
        )
    return order


def _costs(
    chronicle: Chronicle, order: list[int], ticks: Int64s, scale: Fraction
) -> tuple[Int64s, NDArray[Any], int, int]:
    """The dates and the arcs, in the largest unit in which all are whole; and the `weight` and `tie` of
    `Scoring`.
    """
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
    if worst >= _MAX_SCORE:
        raise LimitError(
            f'the delays of "{chronicle.name}" are too long, for dates and bounds so fine, to add up exactly.'
            " Explain a shorter period, with --since and --until."
        )
    # The number of broken bounds settles ties, unless scaling the scores for that would overflow.
    weight = len(arcs) + 1 if worst * (len(arcs) + 1) < _MAX_SCORE else 1
    records = [(i, j, int(most / step), int(most / step) + (not strict)) for i, j, most, strict in arcs]
    return ticks // (common or 1) * int(common / step), np.array(records, ARC), weight, int(weight > 1)


STEPS = 50_000
STEPS_FOR_A_ROW = 500
"""The search of a group may take `STEPS`, plus this many for each of its rows."""
STEPS_FOR_A_TRIGGER = 10_000
"""Many triggers may share the same rows, so each gets a fixed number of steps."""

MISSING = -1
ANY_SCORE = 2**61


class Nearest(NamedTuple):
    """For each group: the row of each event or `MISSING`, their score, and whether that is proven least."""

    rows: Int64s
    scores: Int64s
    proven: Flags


class _SearchState(NamedTuple):
    """For each event: its row, the next row to try, and the score and number missing among earlier events."""

    row: Int64s
    next: Int64s
    score: Int64s
    missing: Int64s
    steps_left: Int64s


def search(scoring: Scoring) -> Nearest:
    events, groups = scoring.starts.shape
    steps = (STEPS_FOR_A_TRIGGER, 0) if scoring.has_trigger else (STEPS, STEPS_FOR_A_ROW)
    found = Nearest(
        np.full((groups, events), MISSING), np.zeros(groups, np.int64), np.zeros(groups, np.bool_)
    )
    interrupted = stop_flag()

    def work(piece: slice) -> None:
        state = _SearchState(*np.zeros((len(_SearchState._fields), events + 16), np.int64))
        _search_groups(scoring, piece.start, piece.stop, *steps, ANY_SCORE, state, found, interrupted)

    on_threads(work, even_slices(groups, 8 * THREADS), interrupted)
    return found


@lean_kernel
def _window(scoring: Scoring, state: _SearchState, event: int, bound: int) -> tuple[int, int]:
    """The range of dates outside which this event would raise the score to `bound` or more."""
    slack = (bound - 1 - state.score[event]) // scoring.weight
    low, high = 0, ANY_SCORE
    for arc in scoring.arcs:
        for other in range(event):
            if state.row[other] == MISSING:
                continue
            date = scoring.dates[state.row[other]]
            if arc.start < 0 or (arc.start == other and arc.end == event):
                high = min(high, date + arc.most + slack)
            if arc.start < 0 or (arc.start == event and arc.end == other):
                low = max(low, date - arc.most - slack)
    return low, high


@lean_kernel
def _scores(scoring: Scoring, state: _SearchState, event: int) -> tuple[int, int]:
    """The score of the arcs among the events up to this one, without and with the cost of `within`."""
    dates, row = scoring.dates, state.row
    of_pairs, of_span = state.score[event], 0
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
def _advance(
    scoring: Scoring, state: _SearchState, group: int, event: int, bound: int, may_miss: int
) -> bool:
    """Give the event its next free row. After the last row, leave it missing if `may_miss` allows.

    Return false when no choice is left.
    """
    dates, row, end = scoring.dates, state.next[event], scoring.stops[event, group]
    if row > end:
        return False
    low, high = _window(scoring, state, event, bound)
    if row < end and dates[row] < low:
        row = first_at_least(dates, row, end, low)
    while row < end and dates[row] <= high:
        free = True
        for other in range(event if scoring.shared[event] else 0):
            free &= (
                state.row[other] == MISSING or scoring.positions[state.row[other]] != scoring.positions[row]
            )
        if free:
            state.row[event] = row
            state.next[event] = (
                row + 1 if scoring.shared[event] else first_at_least(dates, row, end, dates[row] + 1)
            )
            return True
        row += 1
    state.row[event], state.next[event] = MISSING, end + 1
    if event == 0 and scoring.has_trigger:
        return False
    return may_miss > 0 or end == scoring.starts[event, group]


@lean_kernel
def _improve(
    scoring: Scoring, state: _SearchState, group: int, bound: int, may_miss: int, enough: int, found: Nearest
) -> int:
    """Look for scores below `bound`, with at most `may_miss` events missing, until one is at most
    `enough`.

    Return how many events the last solution is missing, or -1 if there was none. Events that have no
    row in the group are not counted.
    """
    final, event, missing = len(scoring.starts) - 1, 0, -1
    state.next[0] = scoring.starts[0, group]
    while event >= 0 and state.steps_left[0] > 0:
        state.steps_left[0] -= 1
        if not _advance(scoring, state, group, event, bound, may_miss - state.missing[event]):
            event -= 1
            continue
        state.score[event + 1], score = _scores(scoring, state, event)
        has_rows = scoring.starts[event, group] < scoring.stops[event, group]
        state.missing[event + 1] = state.missing[event] + (state.row[event] == MISSING and has_rows)
        if score < bound and event < final:
            event += 1
            state.next[event] = scoring.starts[event, group]
        elif score < bound:
            for each in range(final + 1):
                found.rows[group, each] = state.row[each]
            found.scores[group] = bound = score
            missing = state.missing[final + 1]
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
    state: _SearchState,
    found: Nearest,
    interrupted: Flags,
) -> None:
    size = len(scoring.starts)
    for group in range(begin, end):
        if interrupted[0]:
            return
        state.steps_left[0] = steps + 2 * size
        for event in range(size):
            state.steps_left[0] += for_a_row * (scoring.stops[event, group] - scoring.starts[event, group])
        may_miss, missing = size, size + 1
        while missing > 0:
            missing = _improve(scoring, state, group, any_score, missing - 1, any_score, found)
            may_miss = missing if missing >= 0 else may_miss
        # Iterative deepening: a low bound prunes most, so raise it gradually. No score is below `least`.
        least = min(found.scores[group], 0)  # a plain 0 would compile `_improve` twice
        while least < found.scores[group] and state.steps_left[0] > 0:
            bound = min(4 * least + scoring.weight, found.scores[group])
            _improve(scoring, state, group, bound, may_miss, least, found)
            least = bound
        found.proven[group] = state.steps_left[0] > 0
