"""Exact comparison of plain chronicles by zones (difference-bound matrices), without the solver.

A zone is a set of assignments of dates to A's events, stored as a minimal network. Each embedding of B in A's
events holds on a zone. A implies B if those zones cover A's own, which is decided by subtracting them one by
one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import combinations, product
from math import inf

import polars as pl

from chronoc.logs.cells import as_value
from chronoc.model import Chronicle, Row, Selector
from chronoc.model.network import Arc, shortest_paths
from chronoc.solving.checking.difference_constraints import Grid
from chronoc.solving.checking.replay import SHARED_VALUE, Embedding, History
from chronoc.solving.checking.settings import CheckSettings

Zone = Sequence[Sequence[float]]
"""`zone[i][j]` is the most that date j - date i can be: whole ticks, or infinity."""


MAX_STEPS = 500_000
"""The limit on placements tried, each weighted by the size of A. Past it, the solver decides the pair."""


def twins(chronicle: Chronicle, distances: Sequence[Sequence[object]]) -> dict[int, int]:
    """Map each event that is interchangeable with an earlier one to the last such event."""
    pairs = combinations(range(len(chronicle.events)), 2)
    return {j: i for i, j in pairs if chronicle.interchangeable(i, j, distances)}


class StepLimitReached(Exception):
    """The zone search exceeded `MAX_STEPS`."""


def is_plain(chronicle: Chronicle) -> bool:
    """Whether the chronicle uses only single-type events without conditions, bounds on delays, and `same`."""
    simple = (len(event.selector.types) == 1 and not event.selector.where for event in chronicle.events)
    return not chronicle.counts and not chronicle.compare and all(simple)


def may_share_a_row(first: Selector, second: Selector) -> bool:
    """A quick test, which is false only if types, ranges or lists of values keep the selectors apart."""
    if set(first.types).isdisjoint(second.types):
        return False
    for one, other in product(first.where, second.where):
        if one.attribute == other.attribute:
            if one.range and other.range and (one.range & other.range).empty:
                return False
            if one.values and other.values and _values(one.values).isdisjoint(_values(other.values)):
                return False
    return True


def placement_options(a: Chronicle, b: Chronicle) -> list[list[int]]:
    """For each event of B, the events of A whose row it might take."""
    return [
        [place for place, own in enumerate(a.events) if may_share_a_row(own.selector, event.selector)]
        for event in b.events
    ]


@lru_cache(maxsize=10_000)
def _values(written: tuple[str, ...]) -> frozenset[str]:
    return frozenset(as_value(pl.Series(written, dtype=pl.String).str.strip_chars()))


class PlainChronicle:
    """The first types and the bounds of a chronicle, in ticks. Its `zone` is empty if it cannot occur."""

    def __init__(self, chronicle: Chronicle, grid: Grid) -> None:
        self.grid = grid
        self.types = [event.selector.types[0] for event in chronicle.events]
        self.size = len(self.types)
        self.cells = tuple((attribute, SHARED_VALUE) for attribute in chronicle.same)
        self.arcs = [grid.arc(limit) for limit in chronicle.network.limits()]
        distances = shortest_paths(self.size, self.arcs) or []
        self.zone: Zone = [[inf if ticks is None else ticks for ticks in row] for row in distances]
        self.twins = twins(chronicle, self.zone) if len(set(self.types)) < self.size and self.zone else {}
        self.later_twins = [0] * self.size
        for later, first in sorted(self.twins.items(), reverse=True):
            self.later_twins[first] = self.later_twins[later] + 1
        self.places_of: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(self.types):
            self.places_of[name].append(place)

    def history(self, zone: Zone) -> History:
        """Rows for the events, with dates in `zone`."""
        arcs = [
            (i, j, int(ticks)) for i, row in enumerate(zone) for j, ticks in enumerate(row) if ticks != inf
        ]
        dates = self.grid.plainest(self.size, arcs) or []
        return tuple(Row(name, date, self.cells) for name, date in zip(self.types, dates, strict=True))

    @cached_property
    def sample(self) -> tuple[History, Zone]:
        """One history and its single-point zone. Testing B on it saves one of the two searches."""
        history = self.history(self.zone)
        ticks = [int(row.date / self.grid.tick) for row in history]
        return history, [[end - start for end in ticks] for start in ticks]


class ZoneSearch:
    """Searches the zone of `a` for dates at which `b` matches, or does not."""

    def __init__(self, a: PlainChronicle, b: PlainChronicle, settings: CheckSettings) -> None:
        self._a, self._b, self._settings = a, b, settings
        self._steps = 0
        # Twins are placed in order, so each leaves the last places for its later twins.
        self._options = [
            a.places_of.get(name, [])[: -later or None]
            for name, later in zip(b.types, b.later_twins, strict=True)
        ]

    def with_b(self) -> History | None:
        """A bare match of A that matches B."""
        if self._holds_in_sample:
            return self._a.sample[0]
        found = self._embed(self._a.zone, everywhere=False)
        return found and self._a.history(found[1])

    def without_b(self) -> History | None:
        """A bare match of A that does not match B."""
        if not self._holds_in_sample:
            return self._a.sample[0]
        in_order = _intersection(self._a.zone, ((later, first, 0) for later, first in self._a.twins.items()))
        pending = [in_order or self._a.zone]
        while pending:
            zone = pending.pop()
            if self._embed(zone, everywhere=True):
                continue
            found = self._embed(zone, everywhere=False)
            if found is None:
                return self._a.history(zone)
            places = found[0]
            pending += _difference(zone, ((places[i], places[j], ticks) for i, j, ticks in self._b.arcs))
        return None

    def may_embed(self, options: Sequence[Sequence[int]]) -> bool:
        """Whether B's bounds can hold with each of its events on one of its `options` among those of A."""
        return (
            find_embedding(self._a.zone, self._b.zone, options, False, self._b.twins, self._step) is not None
        )

    @cached_property
    def _holds_in_sample(self) -> bool:
        return self._embed(self._a.sample[1], everywhere=True) is not None

    def _embed(self, zone: Zone, everywhere: bool) -> tuple[Embedding, Zone] | None:
        return find_embedding(zone, self._b.zone, self._options, everywhere, self._b.twins, self._step)

    def _step(self) -> None:
        self._steps += self._a.size
        if self._steps > MAX_STEPS:
            raise StepLimitReached
        self._settings.seconds_left()


def find_embedding(
    zone: Zone,
    pattern: Zone,
    options: Sequence[Sequence[int]],
    everywhere: bool,
    twins: Mapping[int, int] | None = None,
    on_step: Callable[[], None] | None = None,
    places: Embedding = (),
) -> tuple[Embedding, Zone] | None:
    """Give each event of `pattern` a different event of `zone`, from its `options`, by backtracking.

    The pattern's bounds must hold somewhere in the zone, or else `everywhere` in it. The result is the
    places, and the part of the zone where the bounds hold. With `everywhere`, bounds are only compared, so
    any encoding that keeps their order will do. An event in `twins` is placed after its earlier twin.

    >>> zone, pattern = [[0, 9, 3], [0, 0, 3], [0, 9, 0]], [[0, 5], [0, 0]]
    >>> find_embedding(zone, pattern, [[0], [1, 2]], everywhere=True)[0]
    (0, 2)
    """
    event = len(places)
    if event == len(options):
        return places, zone
    after = places[twins[event]] if twins and event in twins else -1
    for place in options[event]:
        if place <= after or place in places:
            continue
        if on_step:
            on_step()
        arcs = [(known, place, pattern[other][event]) for other, known in enumerate(places)]
        arcs += [(place, known, pattern[event][other]) for other, known in enumerate(places)]
        tighter = [(i, j, ticks) for i, j, ticks in arcs if ticks < zone[i][j]]
        if tighter and (everywhere or any(zone[j][i] + ticks < 0 for i, j, ticks in tighter)):
            continue
        if narrowed := _intersection(zone, tighter):
            found = find_embedding(narrowed, pattern, options, everywhere, twins, on_step, (*places, place))
            if found:
                return found
    return None


def _intersection(zone: Zone, arcs: Iterable[tuple[int, int, float]]) -> Zone | None:
    """The part of `zone` that satisfies `arcs`, or `None` if that is empty."""
    for i, j, ticks in arcs:
        if zone[i][j] <= ticks:
            continue
        if zone[j][i] + ticks < 0:
            return None
        onward = zone[j]
        zone = [
            [known if known <= via + rest else via + rest for known, rest in zip(row, onward, strict=True)]
            if (via := row[i] + ticks) < row[j]
            else row
            for row in zone
        ]
    return zone


def _difference(zone: Zone, arcs: Iterable[Arc]) -> Iterator[Zone]:
    """Disjoint zones that make up the part of `zone` where some arc is broken."""
    for i, j, ticks in arcs:
        if broken := _intersection(zone, [(j, i, -ticks - 1)]):
            yield broken
            zone = _intersection(zone, [(i, j, ticks)]) or []
