"""Relations between pairs of chronicles (implies, overlaps, excludes), and the hierarchy of implications.

Plain chronicles are compared by zones. `solver_queries` is imported only when needed, because loading CP-SAT
is slow.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Literal, NamedTuple

from chronoc.model import Chronicle
from chronoc.solving.checking.consistency import find_history
from chronoc.solving.checking.difference_constraints import Grid
from chronoc.solving.checking.replay import Embedding, History, bare_match_size, holds
from chronoc.solving.checking.settings import CheckSettings, Undecided, timed_together
from chronoc.solving.checking.zones import PlainChronicle, StepLimitReached, ZoneSearch, is_plain

Verdict = Literal["implies", "overlaps", "excludes", "unknown"]


@dataclass(slots=True)
class Relation:
    """The verdict on an ordered pair of chronicles, and its witnesses.

    `both` is a bare match of `a` in which `b` matches the rows `embedding`. `only_a` matches `a` and not `b`.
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
    """Whether every history that matches `a` provably matches `b`. `a` must be able to occur.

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
    """For each chronicle, the indexes of the others that its bare matches could match, judging by types."""
    # For each requirement (types, number of rows), a bit set of the chronicles that have it.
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
        total = bare_match_size(chronicle)
        for count in chronicle.counts:
            supply.update(dict.fromkeys(count.selector.types, count.min))
        short = (
            others
            for (types, rows), others in needing.items()
            if total < rows or sum(supply.get(n, 0) for n in types) < rows
        )
        yield list(_set_bits(~reduce(or_, short, 1 << place) & ((1 << len(chronicles)) - 1)))


def _set_bits(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


class RelationSolver:
    """Decides the relations among chronicles that can occur."""

    def __init__(self, chronicles: Sequence[Chronicle], settings: CheckSettings) -> None:
        self._settings = settings
        size = max((len(chronicle.events) for chronicle in chronicles), default=0)
        self._grid = Grid.of(
            (delay for one in chronicles for delay in one.delays()), size, settings.resolution
        )
        self._plain_by_id: dict[int, PlainChronicle | None] = {}

    def relation(self, a: Chronicle, b: Chronicle, bare: History) -> Relation:
        """The verdict on `a` and `b`, given a bare match of `a`. The caller replays its witnesses."""
        relation = Relation(a.name, b.name, "unknown", timed=timed_together([a, b]))
        try:
            self._settings.seconds_left()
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
        """A bare match of `a` that matches `b`, or `None` if there is none."""
        if search := self._zone_search(a, b):
            with suppress(StepLimitReached):
                return search.with_b()
        if not next(candidates([a, b])):
            return None
        if holds(b, bare):
            return bare
        from chronoc.solving.checking.solver_queries import bare_match

        return bare_match(a, self._settings, holding=b)

    def only_a(self, a: Chronicle, b: Chronicle, bare: History | None = None) -> History | None:
        """A history that matches `a` and not `b`, or `None` if `a` implies `b`."""
        if search := self._zone_search(a, b):
            with suppress(StepLimitReached):
                return search.without_b()
        bare = bare or find_history([a], self._settings)
        if bare is None or not holds(b, bare):
            return bare
        from chronoc.solving.checking.solver_queries import CounterexampleSearch

        return CounterexampleSearch(a, b, self._settings).find()

    def _zone_search(self, a: Chronicle, b: Chronicle) -> ZoneSearch | None:
        first, second = self._plain(a), self._plain(b)
        return (
            ZoneSearch(first, second, self._settings)
            if first and second and set(b.same) <= set(a.same)
            else None
        )

    def _plain(self, chronicle: Chronicle) -> PlainChronicle | None:
        if id(chronicle) not in self._plain_by_id:
            plain = PlainChronicle(chronicle, self._grid) if is_plain(chronicle) else None
            self._plain_by_id[id(chronicle)] = plain if plain and plain.zone else None
        return self._plain_by_id[id(chronicle)]


Group = tuple[str, ...]


class Hierarchy(NamedTuple):
    """Groups of equivalent chronicles, and the transitive reduction of the implications between groups."""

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
