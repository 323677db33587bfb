"""Rewriting a chronicle with only the bounds that the others do not imply."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from chronoc.model.chronicle import Chronicle, Constraint
from chronoc.model.interval import Interval
from chronoc.model.network import Edge, Network, without_implied


def reduced(chronicle: Chronicle) -> Chronicle:
    """An equivalent chronicle whose constraints and `within` are replaced by bounds of which none is
    implied.

    The chronicle must be consistent. Each bound runs from the earlier event to the later, and the
    bounds are sorted by their events.

    >>> from chronoc.model import Event
    >>> span = lambda low, high: Interval(Fraction(low), Fraction(high))
    >>> bounds = Constraint("b", "a", span(-2, -1)), Constraint("b", "c", span(1, 2))
    >>> events = tuple(Event.of(name, name) for name in "abc")
    >>> loose = Chronicle("x", events, (Constraint("a", "c", span(0, 9)), *bounds))
    >>> [constraint.text(timed=False) for constraint in reduced(loose).constraints]
    ['a -> b in [1, 2]', 'b -> c in [1, 2]']
    """
    network, names = chronicle.network, list(chronicle.positions)
    edges = [_forwards(i, j, network.bound(i, j)) for i, j in combinations(range(network.size), 2)]

    def is_implied(edge: Edge, others: list[Edge]) -> bool:
        i, j, interval = edge
        return Network(network.size, others).bound(i, j) == interval

    kept = without_implied(sorted(edges, key=_looseness, reverse=True), is_implied)
    edges = [edge for edge in edges if edge in kept]
    edges.sort(key=lambda edge: (max(edge[:2]), -min(edge[:2])))
    constraints = tuple(Constraint(names[i], names[j], interval) for i, j, interval in edges)
    return replace(chronicle, constraints=constraints, within=None, within_source=None)


def _forwards(i: int, j: int, interval: Interval) -> Edge:
    backwards = interval.max is not None and (interval.min is None or interval.min + interval.max < 0)
    return (j, i, -interval) if backwards else (i, j, interval)


def _looseness(edge: Edge) -> tuple[bool, Fraction, Fraction, int]:
    """The order in which to try dropping bounds: widest, then longest first, so that neighbours stay
    linked.
    """
    i, j, interval = edge
    low, high = interval.min or Fraction(0), interval.max or Fraction(0)
    return interval.min is None or interval.max is None, high - low, high, abs(j - i)
