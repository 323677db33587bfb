"""Complete mining by trying every multiset of types and every choice of intervals."""

from itertools import combinations, combinations_with_replacement, product

import networkx as nx

from chronoc.model import Chronicle, Constraint, Event


def every_chronicle(candidates, types, max_size):
    """`candidates` lists (type, type, interval). Each pair of events takes one or none, and all are tied."""
    for size in range(2, max_size + 1):
        for chosen in combinations_with_replacement(types, size):
            events = tuple(Event.of(f"e{place}", name) for place, name in enumerate(chosen))
            options = [
                [None]
                + [
                    Constraint(f"e{i}", f"e{j}", bound)
                    for a, b, bound in candidates
                    if (a, b) == (chosen[i], chosen[j])
                ]
                + [
                    Constraint(f"e{j}", f"e{i}", bound)
                    for a, b, bound in candidates
                    if (b, a) == (chosen[i], chosen[j])
                ]
                for i, j in combinations(range(size), 2)
            ]
            for picks in product(*options):
                constraints = tuple(filter(None, picks))
                graph = nx.Graph((constraint.start, constraint.end) for constraint in constraints)
                if len(graph) == size and nx.is_connected(graph):
                    yield Chronicle("tried", events, constraints)


def matches(chronicle, rows):
    """Each match among the (type, date) rows of one sequence, as places, in the order of recognition."""
    domains = [[n for n, (name, _) in enumerate(rows) if name in e.selector.types] for e in chronicle.events]
    at = chronicle.positions
    found = [
        places
        for places in product(*domains)
        if len(set(places)) == len(places)
        and all(
            rows[places[at[c.end]]][1] - rows[places[at[c.start]]][1] in c.interval
            for c in chronicle.constraints
        )
    ]
    return sorted(
        found, key=lambda places: (max(rows[n][1] for n in places), [(rows[n][1], n) for n in places])
    )


def disjoint_count(chronicle, rows):
    used, count = set(), 0
    for places in matches(chronicle, rows):
        if used.isdisjoint(places):
            used.update(places)
            count += 1
    return count


def strictest(chronicles, implies):
    """One of each set of equivalent chronicles that no other implies."""
    kept = []
    for chronicle in chronicles:
        if not any(implies(other, chronicle) for other in kept):
            kept = [other for other in kept if not implies(chronicle, other)] + [chronicle]
    return kept
