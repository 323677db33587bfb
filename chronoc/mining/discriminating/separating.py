"""All the bounds of a pattern, chosen together by CP-SAT to separate one class from the rest.

Moving one bound at a time stops short where two must move at once: to let a member in by one, say, while
the other keeps out a stranger that would come in with it.
"""

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Flags, Int64s
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import Pattern, Step
from chronoc.mining.discriminating.scanning import FAR
from chronoc.recognition.matches import Matches
from chronoc.solving.covering import gains_of
from chronoc.solving.solver import Budget, new_model, solve

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpModel, IntVar

EFFORT = 0.05
MOST_OCCURRENCES = 2_000
_FREE = (-FAR, -1, 0, 1, FAR)
"""Bounds that say only in which order events come. They stay."""


def separated(pattern: Pattern, cases: Cases, members: Flags) -> Pattern:
    """The pattern with the bounds that separate best, within one width of its own."""
    ends = [
        (step, sign)
        for step in pattern.steps
        for sign, bound in ((-1, step.low), (1, step.high))
        if not step.absent and bound not in _FREE
    ]
    if len(ends) < 2 or np.array_equal(cases.matched(pattern), members):
        return pattern
    loose = replace(pattern, steps=tuple(_loosened(step, cases.scene.window) for step in pattern.steps))
    chronicle = loose.chronicle(cases.log.clock)
    if not 0 < cases.recognizer.count_all(chronicle).total <= MOST_OCCURRENCES:
        return pattern
    matches: Matches = cases.recognizer.find(chronicle, "all")
    dates = dict(zip(chronicle.positions, matches.dates, strict=True))
    needs = np.array([sign * (dates[step.name] - dates[step.parent]) for step, sign in ends]).T
    now = [step.high if sign > 0 else -step.low for step, sign in ends]
    limits = best_limits(
        needs, cases.scene.case_of[matches.sequences].astype(np.int64), gains_of(members), now
    )
    steps = {step.name: step for step in pattern.steps}
    for (step, sign), limit in zip(ends, limits, strict=True):
        moved = steps[step.name]
        steps[step.name] = moved._replace(high=limit) if sign > 0 else moved._replace(low=-limit)
    consistent = all(step.low <= step.high for step in steps.values())
    return replace(pattern, steps=tuple(steps.values())) if consistent else pattern


def _loosened(step: Step, window: int) -> Step:
    bounds = [bound for bound in (step.low, step.high) if abs(bound) < FAR]
    if step.absent or not bounds:
        return step
    width = (step.high - step.low if len(bounds) == 2 else abs(bounds[0])) + 1
    return step._replace(
        low=step.low if step.low in _FREE else max(step.low - width, -window),
        high=step.high if step.high in _FREE else min(step.high + width, window),
    )


def best_limits(needs: Int64s, case_of: Int64s, gains: Int64s, start: list[int]) -> list[int]:
    """The limits that maximise the gains of the cases that match, or the best found from `start` in time.

    Occurrence o is of the case `case_of[o]`, which ascends. It matches if no `needs[o, n]` is above limit n.
    """
    model = new_model()
    ladders = [_ladder(model, column, limit) for column, limit in zip(needs.T, start, strict=True)]
    objective = []
    for begin, end in pairwise([*run_starts(case_of), len(case_of)]):
        gain, matched = int(gains[case_of[begin]]), model.new_bool_var("")
        occurrences = [
            [ladder[need] for ladder, need in zip(ladders, own, strict=True)]
            for own in np.unique(needs[begin:end], axis=0).tolist()
        ]
        (_needs_one if gain > 0 else _follows_any)(model, matched, occurrences)
        objective.append(gain * matched)
    model.maximize(sum(objective))
    answer = solve(model, Budget(EFFORT))
    if not answer.found:
        return start
    return [
        max((need for need, allowed in ladder.items() if answer.value(allowed)), default=min(ladder) - 1)
        for ladder in ladders
    ]


def _ladder(model: "CpModel", needs: Int64s, start: int) -> dict[int, "IntVar"]:
    """For each value that some occurrence needs, whether the limit allows it."""
    ladder = {need: model.new_bool_var("") for need in np.unique(needs).tolist()}
    for lower, higher in pairwise(ladder.values()):
        model.add_implication(higher, lower)
    for need, allowed in ladder.items():
        model.add_hint(allowed, need <= start)
    return ladder


def _needs_one(model: "CpModel", matched: "IntVar", occurrences: list[list["IntVar"]]) -> None:
    chosen = [model.new_bool_var("") for _ in occurrences]
    for choice, allowed in zip(chosen, occurrences, strict=True):
        model.add_bool_and(allowed).only_enforce_if(choice)
    model.add_bool_or(chosen).only_enforce_if(matched)


def _follows_any(model: "CpModel", matched: "IntVar", occurrences: list[list["IntVar"]]) -> None:
    for allowed in occurrences:
        model.add_bool_or([matched]).only_enforce_if(allowed)
