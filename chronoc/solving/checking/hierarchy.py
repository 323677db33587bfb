"""Implication as groups of equivalent chronicles, and the fewest links between them that say it all."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chronoc.solving.checking.relations import Relation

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
