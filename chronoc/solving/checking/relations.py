"""How chronicles bear on one another (implies, overlaps, excludes), and the hierarchy of implications."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from chronoc.model import Chronicle
from chronoc.solving.checking.matching import find_history, needed_rows
from chronoc.solving.checking.replay import Embedding, History, holds
from chronoc.solving.checking.settings import CheckSettings, Grid, Undecided, timed_together
from chronoc.solving.checking.zones import Shape, TooTangled, ZoneSearch, is_plain

Verdict = Literal["implies", "overlaps", "excludes", "unknown"]


@dataclass(slots=True)
class Relation:
    """The verdict on an ordered pair of chronicles, and its evidence.

    `both` is a bare match of `a` that holds `b`, at the rows `embedding`. `only_a` holds `a` and not `b`.
    The first rows of each are the events of `a`. Their dates are seconds if `timed`.
    """

    a: str
    b: str
    verdict: Verdict
    both: History | None = None
    only_a: History | None = None
    reason: str | None = None
    timed: bool = False
    embedding: Embedding | None = None


def implies(a: Chronicle, b: Chronicle, resolution: Fraction | None = None) -> bool:
    """Whether it is proven that every history that holds `a` holds `b`. `a` must be able to occur.

    Dates are real, or multiples of `resolution`. Plain chronicles need neither the solver nor the recogniser.

    >>> from chronoc import chronicle
    >>> three = chronicle("three", {"x": "A", "y": "A", "z": "A"}, within=10)
    >>> implies(three, chronicle("two", {"x": "A", "y": "A"}, within=5))
    True
    """
    if not next(candidates([a, b])):
        return False
    timed_together([a, b])
    with suppress(Undecided):
        return RelationSolver([a, b], CheckSettings(resolution)).only_a(a, b) is None
    return False


def candidates(chronicles: Sequence[Chronicle]) -> Iterator[list[int]]:
    """For each chronicle, the places of the others whose events its bare matches have the types for."""
    needing: dict[tuple[tuple[str, ...], int], int] = defaultdict(int)
    for place, chronicle in enumerate(chronicles):
        needs = Counter(event.selector.types for event in chronicle.events)
        for need in (
            *needs.items(),
            *((count.selector.types, count.min) for count in chronicle.counts if count.min),
        ):
            needing[need] |= 1 << place
    for place, chronicle in enumerate(chronicles):
        supply = Counter(name for event in chronicle.events for name in event.selector.types)
        total = needed_rows(chronicle)
        for count in chronicle.counts:
            supply.update(dict.fromkeys(count.selector.types, count.min))
        short = (
            others
            for (types, rows), others in needing.items()
            if total < rows or sum(supply.get(n, 0) for n in types) < rows
        )
        yield list(_members(~reduce(or_, short, 1 << place) & ((1 << len(chronicles)) - 1)))


def _members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class RelationSolver:
    """Decides pairs among chronicles that can occur."""

    def __init__(self, chronicles: Sequence[Chronicle], terms: CheckSettings) -> None:
        self._terms = terms
        size = max((len(chronicle.events) for chronicle in chronicles), default=0)
        self._grid = Grid.of((delay for one in chronicles for delay in one.delays()), size, terms.resolution)
        self._shapes: dict[int, Shape | None] = {}

    def relation(self, a: Chronicle, b: Chronicle, bare: History) -> Relation:
        """The verdict on `a` and `b`, given some bare match of `a`. Its evidence is yet to be replayed."""
        relation = Relation(a.name, b.name, "unknown", timed=timed_together([a, b]))
        try:
            self._terms.seconds_left()
            relation.both = self.both(a, b, bare)
            relation.only_a = bare if relation.both is None else self.only_a(a, b, bare)
        except Undecided as undecided:
            relation.reason = str(undecided)
        else:
            relation.verdict = (
                "implies" if not relation.only_a else "overlaps" if relation.both else "excludes"
            )
        return relation

    def both(self, a: Chronicle, b: Chronicle, bare: History) -> History | None:
        if search := self._search(a, b):
            with suppress(TooTangled):
                return search.with_b()
        if not next(candidates([a, b])):
            return None
        if holds(b, bare):
            return bare
        from chronoc.solving.checking.questions import bare_match

        return bare_match(a, self._terms, holding=b)

    def only_a(self, a: Chronicle, b: Chronicle, bare: History | None = None) -> History | None:
        if search := self._search(a, b):
            with suppress(TooTangled):
                return search.without_b()
        bare = bare or find_history([a], self._terms)
        if bare is None or not holds(b, bare):
            return bare
        from chronoc.solving.checking.questions import Counterexample

        return Counterexample(a, b, self._terms).find()

    def _search(self, a: Chronicle, b: Chronicle) -> ZoneSearch | None:
        first, second = self._shape(a), self._shape(b)
        return (
            ZoneSearch(first, second, self._terms)
            if first and second and set(b.same) <= set(a.same)
            else None
        )

    def _shape(self, chronicle: Chronicle) -> Shape | None:
        if id(chronicle) not in self._shapes:
            shape = Shape(chronicle, self._grid) if is_plain(chronicle) else None
            self._shapes[id(chronicle)] = shape if shape and shape.zone else None
        return self._shapes[id(chronicle)]


Group = tuple[str, ...]


class Hierarchy(NamedTuple):
    """`links` go from a group to one that it implies, with none between."""

    equivalent: list[Group]
    links: list[tuple[Group, Group]]

    @classmethod
    def of(cls, names: Sequence[str], relations: Iterable[Relation]) -> "Hierarchy":
        place = {name: number for number, name in enumerate(names)}
        edges = [(place[one.a], place[one.b]) for one in relations if one.verdict == "implies"]
        if not edges:
            return cls([], [])
        import networkx as nx

        condensed = nx.condensation(nx.DiGraph(edges))
        groups = {node: sorted(condensed.nodes[node]["members"]) for node in condensed}
        links = sorted((groups[a], groups[b]) for a, b in nx.transitive_reduction(condensed).edges)

        def named(group: list[int]) -> Group:
            return tuple(names[number] for number in group)

        return cls(
            [named(group) for group in sorted(groups.values()) if len(group) > 1],
            [(named(a), named(b)) for a, b in links],
        )
