"""Consistency: whether chronicles can occur, and the tightest bounds on their delays.

Shortest paths decide most chronicles. `solver_queries` is imported only when needed, because loading CP-SAT
is slow.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from chronoc.model import Chronicle, Count, Network, Row
from chronoc.model.network import limits_of
from chronoc.solving.checking.difference_constraints import (
    Bounds,
    Grid,
    bounds_of,
    period_edges,
    shared_edges,
)
from chronoc.solving.checking.replay import SHARED_VALUE, History
from chronoc.solving.checking.settings import CheckSettings, Undecided
from chronoc.solving.checking.translation import is_computed

MAX_COPIES = 100_000
"""The most rows that are added to a witness for one count."""

_RELAXED_COUNT = 4


def find_history(chronicles: Sequence[Chronicle], settings: CheckSettings) -> History | None:
    """A history that matches all the chronicles, or `None` if there is none.

    Events of the same name take the same row. For a single chronicle the result is a bare match, and its
    first rows are the events in the spec's order.
    """
    counts = [count for chronicle in chronicles for count in chronicle.counts]
    history = _history_from_bounds(chronicles, settings)
    if history is None or any(count.max is not None and count.min > count.max for count in counts):
        return None
    has_values = any(one.compare or any(event.selector.where for event in one.events) for one in chronicles)
    if not has_values and not any(count.min or count.own or len(chronicles) > 1 for count in counts):
        return history
    try:
        return _solve_history(chronicles, settings)
    except Undecided:
        # Retry with smaller minimum counts. If that has no solution, neither has the original.
        relaxed = [
            replace(
                c, counts=tuple(n if n.sum else replace(n, min=min(n.min, _RELAXED_COUNT)) for n in c.counts)
            )
            for c in chronicles
        ]
        if relaxed != list(chronicles) and _solve_history(relaxed, settings) is None:
            return None
        raise


def _solve_history(chronicles: Sequence[Chronicle], settings: CheckSettings) -> History | None:
    from chronoc.solving.checking.solver_queries import bare_match, joint_match

    if len(chronicles) > 1:
        return joint_match(chronicles, settings)
    # If a count shares no type with another, solve it for one row and then copy that row.
    [chronicle] = chronicles
    uses = Counter(name for count in chronicle.counts for name in count.selector.types)
    copies = {
        count: number
        for count in chronicle.counts
        if 0 < (number := int(count.min) - 1 - count.own * len(chronicle.events)) < MAX_COPIES
        and _rows_can_be_copied(chronicle, count)
        and all(uses[name] == 1 for name in count.selector.types)
    }
    counts = tuple(
        replace(one, min=one.min - copies[one], max=one.max and one.max - copies[one])
        if one in copies
        else one
        for one in chronicle.counts
    )
    history = bare_match(replace(chronicle, counts=counts), settings)
    if history is None:
        return None
    taken = {cell for row in history for _, cell in row.attributes}
    for count, number in copies.items():
        row = next(row for row in reversed(history) if row.type in count.selector.types)
        if count.distinct:
            fresh = [text for serial in range(number + len(taken)) if (text := f"x{serial + 1}") not in taken]
            cells = (dict(row.attributes) | {count.distinct: text} for text in fresh[:number])
            history += tuple(row._replace(attributes=tuple(one.items())) for one in cells)
        else:
            history += (row,) * number
    return history


def _rows_can_be_copied(chronicle: Chronicle, count: Count) -> bool:
    """Whether each copy of a counted row adds 1, once it is given a new value for `distinct`."""
    if count.distinct is None:
        return count.sum is None
    tested = [*chronicle.key_of(count), *(one.attribute for one in count.selector.where)]
    tested += [name for one in count.compare for name in (one.left_attribute, one.right_attribute)]
    return count.distinct not in tested and not is_computed(count.distinct)


def _history_from_bounds(chronicles: Sequence[Chronicle], settings: CheckSettings) -> History | None:
    """Rows that satisfy the types, the bounds and `same`. Conditions and counts are ignored."""
    places, edges = shared_edges(chronicles)
    types: dict[str, list[str]] = {}
    for event in (event for chronicle in chronicles for event in chronicle.events):
        allowed = event.selector.types
        types[event.name] = [name for name in types.get(event.name, allowed) if name in allowed]
    limits = [limit for edge in edges for limit in limits_of(*edge)]
    grid = Grid.of((limit.delay for limit in limits), len(places), settings.resolution)
    dates = grid.plainest(len(places), [grid.arc(limit) for limit in limits])
    if dates is None or not all(types.values()):
        return None
    cells = tuple({key: SHARED_VALUE for chronicle in chronicles for key in chronicle.same}.items())
    return tuple(Row(types[name][0], dates[place], cells) for name, place in places.items())


def tight_bounds(chronicle: Chronicle, settings: CheckSettings) -> Bounds:
    """The tightest interval around each delay. The chronicle must be able to occur."""
    needed = [count for count in chronicle.counts if count.min]
    capped = [count for count in chronicle.counts if count.max is not None]
    if any(count.own for count in capped) or any(
        one is not cap and {*one.selector.types} & {*cap.selector.types} for one in needed for cap in capped
    ):
        from chronoc.solving.checking.solver_queries import solved_bounds

        return solved_bounds(chronicle, settings)
    return outer_bounds(chronicle, settings)


def outer_bounds(chronicle: Chronicle, settings: CheckSettings) -> Bounds:
    """Bounds that ignore how counts restrict each other. They are valid, but may not be tight."""
    needed = [count for count in chronicle.counts if count.min]
    size = len(chronicle.events)
    periods = [
        edge for place, count in enumerate(needed, size) for edge in period_edges(chronicle, count, place)
    ]
    network = (
        Network(size + len(needed), [*chronicle.network.edges, *periods]) if needed else chronicle.network
    )
    return bounds_of(network, size, settings.resolution)
