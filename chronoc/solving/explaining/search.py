"""Branch and bound on the rows of each group. It settles nearly all, and leaves the rest to CP-SAT."""

from typing import NamedTuple

import numpy as np

from chronoc.jit import THREADS, Flags, Int64s, even_slices, lean_kernel, on_threads, stop_flag
from chronoc.solving.explaining.scoring import Scoring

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
