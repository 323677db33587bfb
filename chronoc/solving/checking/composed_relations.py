"""The relations between chronicles of which one has parts or neighbours."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product

from chronoc.model import Chronicle
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.solving.checking.candidate_pairs import may_hold
from chronoc.solving.checking.composition import Composer, bare_of, lasting
from chronoc.solving.checking.consistency import find_history
from chronoc.solving.checking.inlining import inlined, without_maximums
from chronoc.solving.checking.relations import Relation, RelationSolver
from chronoc.solving.checking.replay import (
    History,
    first_matches,
    holds,
)
from chronoc.solving.checking.settings import Undecided, timed_together
from chronoc.solving.checking.translation import (
    durations_of,
    moved_to_a_neighbour,
    needed_parts,
    needed_selectors,
)


class ComposedRelations:
    """Decides pairs with parts or neighbours. Proofs come from the core, and witnesses are replayed."""

    def __init__(self, composer: Composer, solver: RelationSolver) -> None:
        self._composer, self._solver, self._core = composer, solver, composer.translation.core
        self._flattened: dict[str, tuple[Chronicle, History] | None] = {}
        self._proved: dict[tuple[str, str], bool] = {}

    def relation(self, a: Chronicle, b: Chronicle, bare: History, core: History) -> Relation:
        """The verdict on `a` and `b`, given a real bare match of `a` and its form in the core."""
        relation = Relation(a.name, b.name, "unknown", timed=timed_together([a, b]))
        try:
            self._composer.settings.seconds_left()
            if not holds(b, bare):
                relation.only_a = bare
                if self._excludes(a, b) or self._excludes_everywhere(a, b, core):
                    relation.verdict = "excludes"
                    return relation
            else:
                relation.both = bare
                if self._implies(a, b):
                    relation.verdict = "implies"
                    return relation
            for histories in self._trials(a, b, core):
                self._take_witnesses(relation, a, b, histories)
                if relation.both and relation.only_a:
                    relation.verdict = "overlaps"
                    return relation
            relation.reason = "neither a proof nor a witness was found among its parts or neighbours"
        except Undecided as undecided:
            relation.reason = str(undecided)
        return relation

    def _implies(self, a: Chronicle, b: Chronicle) -> bool:
        if (a.name, b.name) not in self._proved:
            self._proved[a.name, b.name] = (
                a.name == b.name
                or any(self._implies(part, b) for part in needed_parts(a))
                or any(self._implies(a, part) for part in _merely_renamed(b))
                or self._implies_in_core(a, b)
            )
        return self._proved[a.name, b.name]

    def _implies_in_core(self, a: Chronicle, b: Chronicle) -> bool:
        with suppress(Undecided):
            return self._solver.only_a(self._core(a), self._core(b)) is None
        return False

    def _flat(self, chronicle: Chronicle) -> tuple[Chronicle, History] | None:
        """The chronicle with its parts written out, in the core language, and a bare match of that."""
        if chronicle.name not in self._flattened:
            flat = inlined(chronicle) if chronicle.is_derived else chronicle
            core = flat and self._core(flat)
            bare = core and find_history([core], self._composer.settings)
            self._flattened[chronicle.name] = (core, bare) if core and bare else None
        return self._flattened[chronicle.name]

    def _excludes(self, a: Chronicle, b: Chronicle) -> bool:
        """Whether no bare match of `a` has the rows, the neighbours or some part that `b` needs."""
        with suppress(Undecided):
            if not (flat := self._flat(a)):
                return False
            if not b.is_derived:
                # The flat chronicle may have more rows than `a`, and those must not count against `b`.
                wanted = self._core(without_maximums(b) if a.is_derived else b)
                return self._solver.both(flat[0], wanted, flat[1]) is None
            return (
                any(selector.at_neighbour for selector in needed_selectors(b))
                or not may_hold(flat[0], b, self._composer.translation)
                or any(self._excludes(a, part) for part in needed_parts(b))
            )
        return False

    def _excludes_everywhere(self, a: Chronicle, b: Chronicle, core: History) -> bool:
        """Whether `b` matches neither in the sequence of a bare match of `a`, nor in a neighbour of it."""
        if a.parts or b.parts or NEIGHBOUR_ID in b.attributes:
            return False
        places = self._core(b), moved_to_a_neighbour(self._core(without_maximums(b)))
        with suppress(Undecided):
            return all(self._solver.both(self._core(a), one, core) is None for one in places)
        return False

    def _trials(self, a: Chronicle, b: Chronicle, core: History) -> Iterator[list[History]]:
        """Batches of real histories that stand a chance of matching `a`, with `b` or without it."""
        composer = self._composer
        if a.is_derived:
            yield list(composer.arrangements(a, core))
        else:
            stretched = lasting(self._core(a), durations_of(a).max or Fraction(0))
            yield [composer.real(it) for one in stretched if (it := find_history([one], composer.settings))]
        sides = [(self._core(a), core, self._core(b))]
        if flat := self._flat(a):
            others = (self._flat(one) for one in (b, *b.all_parts))
            sides += [(*flat, other[0]) for other in others if other]
        for (first, bare, second), query in product(sides, (self._solver.both, self._solver.only_a)):
            with suppress(Undecided):
                if found := query(first, second, bare):
                    yield [composer.real(found)]

    def _take_witnesses(
        self, relation: Relation, a: Chronicle, b: Chronicle, histories: list[History]
    ) -> None:
        """Fill in the witnesses that the relation lacks, from those of the histories that match `a`."""
        if not histories:
            return
        for history, of_a, of_b in zip(
            histories, first_matches(a, histories), first_matches(b, histories), strict=True
        ):
            if of_a and not of_b:
                relation.only_a = relation.only_a or history
            elif of_a and not relation.both and holds(b, bare := bare_of(a, history)):
                relation.both = bare


def _merely_renamed(chronicle: Chronicle) -> Iterator[Chronicle]:
    """The part, if the chronicle asks for nothing but one match of it."""
    if len(chronicle.selectors) == 1 and not chronicle.selectors[0].where and not chronicle.compare:
        yield from (part for part in needed_parts(chronicle) if {*chronicle.same} <= {*part.same})
