"""The adapter through which every CP-SAT search runs: repeatable, within a budget, and stopped by Ctrl-C."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from math import inf
from time import monotonic
from typing import TYPE_CHECKING

from chronoc.errors import OptionError
from chronoc.jit import result_of
from chronoc.model.delays import DelayLike, parse_delay

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpModel, CpSolver, LinearExprT

SEED = 1
# CP-SAT does not count its start-up time. Charging for it ensures that a loop of calls ends.
_EFFORT_PER_CALL = 0.001


class Status(StrEnum):
    OPTIMAL = "optimal"
    """A proven best solution; with no objective, any solution."""
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"
    """The budget ran out first. This proves nothing."""


def seconds_in(time_limit: DelayLike | None) -> float | None:
    """Parse a time limit, given as seconds or as a duration.

    >>> seconds_in("2min"), seconds_in(1.5)
    (120.0, 1.5)
    """
    if time_limit is None:
        return None
    if time_limit == inf:
        return inf
    with suppress(OptionError):
        if (seconds := parse_delay(time_limit).value) > 0:
            return float(seconds)
    raise OptionError(
        f"--time-limit cannot be {time_limit}. Give seconds above 0, or a duration such as 2min."
    )


class Budget:
    """The limit on a series of searches.

    `effort` is in CP-SAT's deterministic time (one unit takes a few seconds), so that results repeat. A
    wall-clock limit in `seconds`, if given, replaces it.
    """

    def __init__(self, effort: float, seconds: float | None = None) -> None:
        self.effort = effort if seconds is None else inf
        self.used = 0.0
        self._deadline = inf if seconds is None else monotonic() + seconds

    @property
    def seconds(self) -> float:
        return max(0.0, self._deadline - monotonic())

    @property
    def spent(self) -> bool:
        return self.effort <= 0 or self.seconds == 0

    def charge(self, effort: float) -> None:
        self.effort -= effort
        self.used += effort


@dataclass(frozen=True)
class Answer:
    """The status of one search, and the values of its solution."""

    status: Status
    _solver: "CpSolver"
    lower_bound: int = 0
    """A lower bound on the objective, valid when minimising a sum of non-negative terms."""

    @property
    def found(self) -> bool:
        """Whether there is a solution to read."""
        return self.status in (Status.OPTIMAL, Status.FEASIBLE)

    def value(self, expression: "LinearExprT") -> int:
        return self._solver.value(expression)

    def values(self, expressions: Iterable["LinearExprT"]) -> list[int]:
        return [self._solver.value(expression) for expression in expressions]


def new_model() -> "CpModel":
    from ortools.sat.python.cp_model import CpModel

    return CpModel()


def solve(model: "CpModel", budget: Budget, effort: float = inf, **parameters: int | bool) -> Answer:
    """Solve the model, using at most `effort` of the `budget`. `parameters` are passed to CP-SAT."""
    from ortools.sat.python.cp_model import CpSolver

    solver = CpSolver()
    if budget.spent:
        return Answer(Status.UNKNOWN, solver)
    settings = {
        "num_workers": 1,
        "random_seed": SEED,
        "catch_sigint_signal": False,
        "absolute_gap_limit": 0,  # the gap is a float, too coarse for nanoseconds
        "max_deterministic_time": min(effort, budget.effort),
        "max_time_in_seconds": budget.seconds,
    }
    for name, value in (settings | parameters).items():
        setattr(solver.parameters, name, value)
    status = _search(solver, model)
    if status == "MODEL_INVALID":
        raise RuntimeError(f"chronoc built an invalid model, which is a bug: {model.validate()}")
    budget.charge(solver.deterministic_time + _EFFORT_PER_CALL)
    return Answer(Status[status], solver, solver.response_proto.inner_objective_lower_bound)


def _search(solver: "CpSolver", model: "CpModel") -> str:
    """Search on another thread, so that this one can receive Ctrl-C."""
    with ThreadPoolExecutor(1) as thread:
        search = thread.submit(solver.solve, model)
        try:
            return str(result_of(search).name)
        finally:
            while not search.done():  # a search that has not started yet ignores `stop_search`
                solver.stop_search()
                wait([search], timeout=0.02)
