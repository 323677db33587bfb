"""The rows of each sequence that come nearest to a match."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Flags, Int32s
from chronoc.model import Chronicle
from chronoc.progress import stage
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.dates import ROOM, DateVariables, candidates_of, room_for
from chronoc.solving.explaining.search import MISSING, SPAN, Nearest, Scoring, scoring_of, search
from chronoc.solving.solver import Budget, Status, new_model, solve

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr

EFFORT_OF_A_GROUP = 0.5
_EFFORT_OF_A_ROW = 1e-6


def _solve_group(scoring: Scoring, group: int, found: Nearest, budget: Budget) -> None:
    """Use CP-SAT to prove that the group's rows in `found` are nearest, or to replace them with nearer
    ones.
    """
    row_ranges = dict(
        enumerate(map(slice, scoring.starts[:, group].tolist(), scoring.stops[:, group].tolist()))
    )
    row_ranges = {event: rows for event, rows in row_ranges.items() if rows.start < rows.stop}
    candidates = candidates_of(
        [(scoring.dates[rows], scoring.positions[rows]) for rows in row_ranges.values()]
    )
    if room_for(candidates) > ROOM:
        return
    budget.charge(_EFFORT_OF_A_ROW * sum(len(own.dates) for own in candidates))
    model, most_present = new_model(), _most_present(scoring, row_ranges)
    present = {event: model.new_bool_var("") for event in row_ranges}
    model.add(sum(present.values()) == most_present)
    variables = DateVariables(model, candidates, list(present.values()))
    span = max(int(own.dates[-1]) for own in candidates)
    score = _score(model, scoring, dict(zip(row_ranges, variables.dates, strict=True)), present, span)
    if (found.rows[group] != MISSING).sum() == most_present:
        model.add(score < int(found.scores[group]))
    model.minimize(score)
    answer = solve(model, budget, EFFORT_OF_A_GROUP, cp_model_probing_level=0)
    if answer.found:
        found.scores[group] = answer.value(score)
        for (event, rows), choice in zip(row_ranges.items(), variables.chosen(answer), strict=True):
            found.rows[group, event] = rows.start + choice if answer.value(present[event]) else MISSING
    found.proven[group] = answer.status in (Status.OPTIMAL, Status.INFEASIBLE)


def _most_present(scoring: Scoring, row_ranges: dict[int, slice]) -> int:
    """How many events can each have a row of their own."""
    if not scoring.shared.any():
        return len(row_ranges)
    import networkx as nx

    # An event with as many rows as there are events always finds one free.
    rows = {("event", e): scoring.positions[own][: len(row_ranges)].tolist() for e, own in row_ranges.items()}
    return len(nx.bipartite.maximum_matching(nx.from_dict_of_lists(rows), top_nodes=rows)) // 2


def _score(
    model: "CpModel", scoring: Scoring, dates: "dict[int, IntVar]", present: "dict[int, IntVar]", span: int
) -> "LinearExpr":
    first, last = model.new_int_var(0, span, ""), model.new_int_var(0, span, "")
    for event, date in dates.items():
        model.add(first <= date).only_enforce_if(present[event])
        model.add(date <= last).only_enforce_if(present[event])
    score: LinearExpr = 0 * first
    for start, end, most, broken_from in scoring.arcs.tolist():
        if start != SPAN and not (start in dates and end in dates):
            continue
        delay = last - first if start == SPAN else dates[end] - dates[start]
        both = [] if start == SPAN else [present[start], present[end]]
        excess, broken = model.new_int_var(0, max(span - most, 0), ""), model.new_bool_var("")
        model.add(delay <= most + excess).only_enforce_if(both)
        model.add(delay < broken_from).only_enforce_if([*both, ~broken])
        score += scoring.weight * excess + scoring.tie * broken
    return score


class Choice(NamedTuple):
    """The nearest miss of each sequence. `positions[e, s]` is the row of event e in sequence s, or
    `MISSING`.

    A sequence that has `matched` has its first match instead. `proven` means that no rows come nearer.
    """

    positions: Int32s
    matched: Flags
    proven: Flags

    @property
    def present(self) -> Flags:
        present: Flags = self.positions != MISSING
        return present


def nearest_misses(recognizer: Recognizer, chronicle: Chronicle, budget: Budget) -> Choice:
    """In each sequence, the rows with the fewest missing events, and then the least total excess over
    bounds.
    """
    size = len(recognizer.log.sequences)
    positions = np.full((len(chronicle.events), size), MISSING, np.int32)
    choice = Choice(positions, np.zeros(size, np.bool_), np.ones(size, np.bool_))
    matches = recognizer.find(chronicle, "first")
    choice.matched[matches.sequences] = True
    for occurrences in (*_within_bounds(recognizer, chronicle), matches):
        positions[:, occurrences.sequences] = occurrences.positions
    if not choice.present.all():
        _search(recognizer, chronicle, choice, budget)
    return choice


def _within_bounds(recognizer: Recognizer, chronicle: Chronicle) -> Iterator[Matches]:
    """Occurrences that meet every bound: first those that break one other line, then the undecided ones."""
    counts, compare = chronicle.counts, chronicle.compare
    relaxed = [replace(chronicle, counts=counts[:n] + counts[n + 1 :]) for n in range(len(counts))]
    relaxed += [replace(chronicle, compare=compare[:n] + compare[n + 1 :]) for n in range(len(compare))]
    for other in reversed(relaxed):
        yield recognizer.find(other, "first")
    if counts:
        yield Recognizer(recognizer.log, closed=True).find(chronicle, "first")


def _search(recognizer: Recognizer, chronicle: Chronicle, choice: Choice, budget: Budget) -> None:
    scoring, order, sequences = scoring_of(chronicle, recognizer.domains, ~choice.present[0])
    found = search(scoring)
    hard = np.flatnonzero(~found.proven).tolist()
    with stage("solving the hardest sequences", len(hard)) as advance:
        for group in hard:
            if not budget.spent:
                _solve_group(scoring, group, found, budget)
            advance(1)
    choice.proven[sequences[~found.proven]] = False
    best = np.lexsort((found.scores, (found.rows == MISSING).sum(axis=1), sequences))
    best = best[run_starts(sequences[best])]
    rows = found.rows[best].T
    choice.positions[np.array(order)[:, None], sequences[best]] = np.where(
        rows == MISSING, MISSING, scoring.positions[rows]
    )
