"""Boolean formulas over a CP-SAT model, by reification, with constants folded."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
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
        self._conjunctions: dict[frozenset[int], Truth] = {}
        self._tallies: dict[tuple[int, ...], cp_model.IntVar] = {}
        self._relaxed: dict[Hashable, dict[int, Truth]] = defaultdict(dict)

    def boolean(self) -> cp_model.IntVar:
        return self.model.new_bool_var("")

    def require(self, *alternatives: Truth) -> None:
        """Require that at least one of the alternatives is true."""
        if not any(truth is True for truth in alternatives):
            self.model.add_bool_or([truth for truth in alternatives if truth is not False])

    def imply(self, premise: Truth, conclusion: Truth) -> None:
        self.require(negation(premise), conclusion)

    def all_of(self, truths: Iterable[Truth]) -> Truth:
        literals = {}
        for truth in truths:
            if truth is False:
                return False
            if truth is not True:
                literals[truth.index] = truth
        if len(literals) <= 1:
            return next(iter(literals.values()), True)
        key = frozenset(literals)
        if key not in self._conjunctions:
            literal = self._conjunctions[key] = self.boolean()
            self.model.add_bool_and(literals.values()).only_enforce_if(literal)
            self.require(literal, *map(negation, literals.values()))
        return self._conjunctions[key]

    def any_of(self, truths: Iterable[Truth]) -> Truth:
        return negation(self.all_of(map(negation, truths)))

    def at_most(self, amount: cp_model.LinearExpr, limit: int) -> Truth:
        literal = self.boolean()
        self.model.add(amount <= limit).only_enforce_if(literal)
        self.model.add(amount > limit).only_enforce_if(~literal)
        return literal

    def relaxed_at_most(
        self, quantity: Hashable, amount: cp_model.LinearExpr, limit: int, exact: Truth
    ) -> Truth:
        """Like `at_most` if `exact`. Otherwise the truth only agrees with other limits on this `quantity`."""
        known = self._relaxed[quantity]
        if limit not in known:
            literal = self.boolean()
            for other_limit, other in known.items():
                self.imply(*((literal, other) if limit < other_limit else (other, literal)))
            actual = self.at_most(amount, limit)
            self.require(negation(exact), ~literal, actual)
            self.require(negation(exact), literal, negation(actual))
            known[limit] = literal
        return known[limit]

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
        # One variable for each tally lets the solver compare its limits as numbers.
        key = tuple(sorted(literal.index for literal in literals))
        if key not in self._tallies:
            self._tallies[key] = self.model.new_int_var(0, len(literals), "")
            self.model.add(self._tallies[key] == cp_model.LinearExpr.sum(literals))
        return self.at_most(self._tallies[key], remaining)
