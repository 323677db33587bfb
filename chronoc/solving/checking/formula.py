"""Boolean formulas over a CP-SAT model. Each gives a literal that is true exactly when it holds."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from ortools.sat.python import cp_model
from ortools.sat.python.cp_model_helper import Literal

from chronoc.solving.solver import new_model

Truth: TypeAlias = "bool | Literal"
"""A literal, or a truth value that is known without solving."""


def negation(truth: Truth) -> Truth:
    return not truth if isinstance(truth, bool) else ~truth


class Formula:
    def __init__(self) -> None:
        self.model = new_model()

    def boolean(self) -> cp_model.IntVar:
        return self.model.new_bool_var("")

    def require(self, *alternatives: Truth) -> None:
        """At least one of the alternatives is true."""
        if not any(truth is True for truth in alternatives):
            self.model.add_bool_or([truth for truth in alternatives if truth is not False])

    def imply(self, premise: Truth, conclusion: Truth) -> None:
        self.require(negation(premise), conclusion)

    def all_of(self, truths: Iterable[Truth]) -> Truth:
        open_ones = []
        for truth in truths:
            if truth is False:
                return False
            if truth is not True:
                open_ones.append(truth)
        if len(open_ones) <= 1:
            return open_ones[0] if open_ones else True
        literal = self.boolean()
        self.model.add_bool_and(open_ones).only_enforce_if(literal)
        self.require(literal, *map(negation, open_ones))
        return literal

    def any_of(self, truths: Iterable[Truth]) -> Truth:
        return negation(self.all_of(map(negation, truths)))

    def at_most(self, amount: cp_model.LinearExpr, limit: int) -> Truth:
        literal = self.boolean()
        self.model.add(amount <= limit).only_enforce_if(literal)
        self.model.add(amount > limit).only_enforce_if(~literal)
        return literal

    def equal(self, amount: cp_model.LinearExpr, other: cp_model.LinearExpr | int) -> Truth:
        literal = self.boolean()
        self.model.add(amount == other).only_enforce_if(literal)
        self.model.add(amount != other).only_enforce_if(~literal)
        return literal

    def at_most_true(self, truths: Sequence[Truth], limit: int) -> Truth:
        open_ones = [truth for truth in truths if not isinstance(truth, bool)]
        room = limit - sum(truth is True for truth in truths)
        if room < 0 or room >= len(open_ones):
            return room >= 0
        if room == 0:
            return negation(self.any_of(open_ones))
        return self.at_most(cp_model.LinearExpr.sum(open_ones), room)
