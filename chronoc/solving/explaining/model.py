"""The nearest miss in one group, as a CP-SAT model."""

from typing import TYPE_CHECKING

from chronoc.solving.dates import ROOM, DateVariables, candidates_of, room_for
from chronoc.solving.explaining.scoring import SPAN, Scoring
from chronoc.solving.explaining.search import MISSING, Nearest
from chronoc.solving.solver import Budget, Status, new_model, solve

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpModel, IntVar, LinearExpr

EFFORT_OF_A_GROUP = 0.5
_EFFORT_OF_A_ROW = 1e-6


def settle(scoring: Scoring, group: int, found: Nearest, budget: Budget) -> None:
    """Prove that what was `found` for the group is nearest, or put something nearer in its place."""
    stretches = {
        event: slice(*ends) for event, ends in enumerate(scoring.starts[:, group : group + 2].tolist())
    }
    stretches = {event: rows for event, rows in stretches.items() if rows.start < rows.stop}
    candidates = candidates_of(
        [(scoring.dates[rows], scoring.positions[rows]) for rows in stretches.values()]
    )
    if room_for(candidates) > ROOM:
        return
    budget.charge(_EFFORT_OF_A_ROW * sum(len(own.dates) for own in candidates))
    model, most_present = new_model(), _most_present(scoring, stretches)
    present = {event: model.new_bool_var("") for event in stretches}
    model.add(sum(present.values()) == most_present)
    variables = DateVariables(model, candidates, list(present.values()))
    span = max(int(own.dates[-1]) for own in candidates)
    score = _score(model, scoring, dict(zip(stretches, variables.dates, strict=True)), present, span)
    if (found.rows[group] != MISSING).sum() == most_present:
        model.add(score < int(found.scores[group]))
    model.minimize(score)
    answer = solve(model, budget, EFFORT_OF_A_GROUP, cp_model_probing_level=0)
    if answer.found:
        found.scores[group] = answer.value(score)
        for (event, rows), choice in zip(stretches.items(), variables.chosen(answer), strict=True):
            found.rows[group, event] = rows.start + choice if answer.value(present[event]) else MISSING
    found.proven[group] = answer.status in (Status.OPTIMAL, Status.INFEASIBLE)


def _most_present(scoring: Scoring, stretches: dict[int, slice]) -> int:
    """How many events can each have a row of their own."""
    if not scoring.shared.any():
        return len(stretches)
    import networkx as nx

    # An event with as many rows as there are events always finds one free.
    rows = {("event", e): scoring.positions[own][: len(stretches)].tolist() for e, own in stretches.items()}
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
