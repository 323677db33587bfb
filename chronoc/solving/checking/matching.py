"""Whether chronicles can hold, and with which delays. Most are decided without the solver."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from chronoc.model import Chronicle, Count, Interval, Network, Row
from chronoc.model.network import Edge, limits_of
from chronoc.solving.checking.replay import History
from chronoc.solving.checking.settings import CheckSettings, Grid, Undecided
from chronoc.solving.checking.zones import SHARED_VALUE

Bounds = dict[tuple[int, int], Interval]
"""The delays between each pair of positions, the lesser first."""

MAX_COPIES = 100_000
"""The most rows that a witness gets for one count."""

_FEW = 4


def find_history(chronicles: Sequence[Chronicle], terms: CheckSettings) -> History | None:
    """A history that holds them all, events of one name being one row; or `None` if there is none.

    For one chronicle it is a bare match, whose first rows are the events in the spec's order.
    """
    counts = [count for chronicle in chronicles for count in chronicle.counts]
    history = _skeleton(chronicles, terms)
    if history is None or any(count.max is not None and count.min > count.max for count in counts):
        return None
    has_values = any(one.compare or any(event.selector.where for event in one.events) for one in chronicles)
    if not has_values and not any(count.min or len(chronicles) > 1 for count in counts):
        return history
    try:
        return _solved(chronicles, terms)
    except Undecided:
        # What cannot hold with small counts cannot with large ones.
        eased = [
            replace(c, counts=tuple(replace(n, min=min(n.min, _FEW)) for n in c.counts)) for c in chronicles
        ]
        if eased != list(chronicles) and _solved(eased, terms) is None:
            return None
        raise


def _solved(chronicles: Sequence[Chronicle], terms: CheckSettings) -> History | None:
    from chronoc.solving.checking.questions import bare_match, joint_match

    if len(chronicles) > 1:
        return joint_match(chronicles, terms)
    # A count that shares its types with no other is met by copies of one row, however many it needs.
    [chronicle] = chronicles
    uses = Counter(name for count in chronicle.counts for name in count.selector.types)
    copied = [
        count
        for count in chronicle.counts
        if 1 < count.min <= MAX_COPIES
        and not count.distinct
        and all(uses[n] == 1 for n in count.selector.types)
    ]
    counts = tuple(replace(count, min=1) if count in copied else count for count in chronicle.counts)
    history = bare_match(replace(chronicle, counts=counts), terms)
    if history is None:
        return None
    copies = {name: count.min - 1 for count in copied for name in count.selector.types}
    return history + tuple(
        row for row in history[len(chronicle.events) :] for _ in range(copies.get(row.type, 0))
    )


def shared_edges(chronicles: Sequence[Chronicle]) -> tuple[dict[str, int], list[Edge]]:
    """A place for each name of an event, and the bounds of all the chronicles between those places."""
    names = dict.fromkeys(name for chronicle in chronicles for name in chronicle.positions)
    places = {name: place for place, name in enumerate(names)}
    edges = [
        (places[chronicle.events[i].name], places[chronicle.events[j].name], interval)
        for chronicle in chronicles
        for i, j, interval in chronicle.network.edges
    ]
    return places, edges


def _skeleton(chronicles: Sequence[Chronicle], terms: CheckSettings) -> History | None:
    """Rows that satisfy the types, the bounds and `same`."""
    places, edges = shared_edges(chronicles)
    types: dict[str, list[str]] = {}
    for event in (event for chronicle in chronicles for event in chronicle.events):
        allowed = event.selector.types
        types[event.name] = [name for name in types.get(event.name, allowed) if name in allowed]
    limits = [limit for edge in edges for limit in limits_of(*edge)]
    grid = Grid.of((limit.delay for limit in limits), len(places), terms.resolution)
    dates = grid.plainest(len(places), [grid.arc(limit) for limit in limits])
    if dates is None or not all(types.values()):
        return None
    cells = tuple({key: SHARED_VALUE for chronicle in chronicles for key in chronicle.same}.items())
    return tuple(Row(types[name][0], dates[place], cells) for name, place in places.items())


def tight_bounds(chronicle: Chronicle, terms: CheckSettings) -> Bounds:
    """The least interval around each delay of a chronicle that can occur."""
    needed = [count for count in chronicle.counts if count.min]
    capped = [count for count in chronicle.counts if count.max is not None]
    if any(
        one is not cap and {*one.selector.types} & {*cap.selector.types} for one in needed for cap in capped
    ):
        from chronoc.solving.checking.questions import solved_bounds

        return solved_bounds(chronicle, terms)
    return outer_bounds(chronicle, terms)


def outer_bounds(chronicle: Chronicle, terms: CheckSettings) -> Bounds:
    """The bounds if no count stands in the way of another."""
    needed = [count for count in chronicle.counts if count.min]
    size = len(chronicle.events)
    periods = [
        edge for place, count in enumerate(needed, size) for edge in period_of(chronicle, count, place)
    ]
    network = (
        Network(size + len(needed), [*chronicle.network.edges, *periods]) if needed else chronicle.network
    )
    return bounds_of(network, size, terms.resolution)


def period_of(chronicle: Chronicle, count: Count, place: int) -> Iterator[Edge]:
    """The bounds on a counted row."""
    if start := count.start:
        yield chronicle.positions[start.event], place, Interval(min=start.offset, min_open=start.open)
    if end := count.end:
        yield chronicle.positions[end.event], place, Interval(max=end.offset, max_open=end.open)


def bounds_of(network: Network, size: int, resolution: Fraction | None) -> Bounds:
    """The delays between the first `size` dates of a network that has a solution."""
    pairs = combinations(range(size), 2)
    if resolution is None:
        return {(i, j): network.bound(i, j) for i, j in pairs}
    distances = network.distances(1 / resolution) or []
    most = [[None if ticks is None else ticks * resolution for ticks in row] for row in distances]
    return {(i, j): Interval(max=most[i][j]) & -Interval(max=most[j][i]) for i, j in pairs}


def needed_rows(chronicle: Chronicle) -> int:
    """The most rows that a bare match can have."""
    return len(chronicle.events) + sum(count.min for count in chronicle.counts)
