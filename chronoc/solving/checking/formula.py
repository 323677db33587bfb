"""Boolean formulas over a CP-SAT model, by reification, with constants folded."""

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
    """A CP-SAT model. Each method that returns a `Truth` makes it true exactly when its condition holds."""

    def __init__(self) -> None:
        self.model = new_model()

    def boolean(self) -> cp_model.IntVar:
        return self.model.new_bool_var("")

    def require(self, *alternatives: Truth) -> None:
        """Require that at least one of the alternatives is true."""
        if not any(truth is True for truth in alternatives):
            self.model.add_bool_or([truth for truth in alternatives if truth is not False])

    def imply(self, premise: Truth, conclusion: Truth) -> None:
        self.require(negation(premise), conclusion)

    def all_of(self, truths: Iterable[Truth]) -> Truth:
        literals = []
        for truth in truths:
            if truth is False:
                return False
            if truth is not True:
                literals.append(truth)
        if len(literals) <= 1:
            return literals[0] if literals else True
        literal = self.boolean()
        self.model.add_bool_and(literals).only_enforce_if(literal)
        self.require(literal, *map(negation, literals))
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
        literals = [truth for truth in truths if not isinstance(truth, bool)]
        remaining = limit - sum(truth is True for truth in truths)
        if remaining < 0 or remaining >= len(literals):
            return remaining >= 0
        if remaining == 0:
            return negation(self.any_of(literals))
        return self.at_most(cp_model.LinearExpr.sum(literals), remaining)
