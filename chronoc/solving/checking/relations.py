"""Relations between pairs of chronicles (implies, overlaps, excludes), and the hierarchy of implications.

Plain chronicles are compared by zones. `solver_queries` is imported only when needed, because loading CP-SAT
is slow.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from chronoc.model import Chronicle
from chronoc.solving.checking.candidate_pairs import may_hold
from chronoc.solving.checking.consistency import find_history
from chronoc.solving.checking.difference_constraints import Grid
from chronoc.solving.checking.layouts import layouts
from chronoc.solving.checking.replay import Embedding, History, first_matches, holds
from chronoc.solving.checking.settings import CheckSettings, Undecided, timed_together
from chronoc.solving.checking.translation import Translation, is_computed
from chronoc.solving.checking.zones import (
    PlainChronicle,
    StepLimitReached,
    ZoneSearch,
    is_plain,
    placement_options,
)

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
    a, b = map(Translation([a, b]).core, (a, b))
    if not may_hold(a, b):
        return False
    timed_together([a, b])
    with suppress(Undecided):
        return RelationSolver([a, b], CheckSettings(resolution)).only_a(a, b) is None
    return False


class RelationSolver:
    """Decides the relations among chronicles of the core language that can occur."""

    def __init__(self, chronicles: Sequence[Chronicle], settings: CheckSettings) -> None:
        self._settings = settings
        size = max((len(chronicle.events) for chronicle in chronicles), default=0)
        self._grid = Grid.of(
            (delay for one in chronicles for delay in one.delays()), size, settings.resolution
        )
        # Each entry holds its chronicle, so that the id is not reused.
        self._skeletons: dict[int, tuple[Chronicle, PlainChronicle]] = {}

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
        search = self._zone_search(a, b)
        with suppress(StepLimitReached):
            if search and _zones_decide(a, b):
                return search.with_b()
            if (
                search
                and not any(count.min for count in a.counts)
                and not search.may_embed(placement_options(a, b))
            ):
                return None
        if not may_hold(a, b):
            return None
        from chronoc.solving.checking.counting import excludes_by_counting
        from chronoc.solving.checking.solver_queries import bare_match

        if excludes_by_counting(a, b):
            return None
        if found := self._among_layouts(a, b, bare, matching=True):
            return found
        found = bare_match(a, self._settings, holding=b)
        if not found and any(one.sum and one.min and {*one.selector.types} & {*b.types} for one in a.counts):
            raise Undecided("any number of rows can make up a sum")
        return found

    def only_a(self, a: Chronicle, b: Chronicle, bare: History | None = None) -> History | None:
        """A history that matches `a` and not `b`, or `None` if `a` implies `b`."""
        if _zones_decide(a, b) and (search := self._zone_search(a, b)):
            with suppress(StepLimitReached):
                return search.without_b()
        bare = bare or find_history([a], self._settings)
        if bare is None:
            return None
        if found := self._among_layouts(a, b, bare, matching=False):
            return found
        from chronoc.solving.checking.counting import implies_by_counting
        from chronoc.solving.checking.solver_queries import CounterexampleSearch

        if a.counts and b.counts and implies_by_counting(a, b, self._settings):
            return None
        return CounterexampleSearch(a, b, self._settings).find()

    def _among_layouts(self, a: Chronicle, b: Chronicle, bare: History, matching: bool) -> History | None:
        """`bare` or another dating of its counted rows, if one matches `b`, or does not, as asked."""
        if any(map(is_computed, (*a.attributes, *b.attributes))):  # `bare` may lack cells that a log has
            return None
        with suppress(Undecided):
            if holds(b, bare) == matching:
                return bare
            if others := list(dict.fromkeys(layouts(a, b, bare, self._settings.resolution))):
                matches = zip(others, first_matches(a, others), first_matches(b, others), strict=True)
                return next((one for one, of_a, of_b in matches if of_a and bool(of_b) == matching), None)
        return None

    def _zone_search(self, a: Chronicle, b: Chronicle) -> ZoneSearch | None:
        first, second = self._skeleton(a), self._skeleton(b)
        return ZoneSearch(first, second, self._settings) if first.zone and second.zone else None

    def _skeleton(self, chronicle: Chronicle) -> PlainChronicle:
        if id(chronicle) not in self._skeletons:
            self._skeletons[id(chronicle)] = chronicle, PlainChronicle(chronicle, self._grid)
        return self._skeletons[id(chronicle)][1]


def _zones_decide(a: Chronicle, b: Chronicle) -> bool:
    return is_plain(a) and is_plain(b) and set(b.same) <= set(a.same)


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
