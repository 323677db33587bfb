"""Plain chronicles compared exactly, with no solver.

A zone is a set of datings of A's events, held as a minimal network. Each way of embedding B in those events
covers a zone. A implies B when these cover all of A's, which is decided by cutting them away one by one.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from math import inf

from chronoc.model import Chronicle, Row
from chronoc.model.network import Arc, shortest_paths
from chronoc.solving.checking.replay import History
from chronoc.solving.checking.settings import CheckSettings, Grid


def twins(chronicle: Chronicle, distances: Sequence[Sequence[object]]) -> dict[int, int]:
    """For each event that can swap rows with an earlier one in every match, the last such event."""
    named = {name for one in chronicle.compare for name in (one.left, one.right)}
    for count in chronicle.counts:
        named |= {anchor.event for anchor in (count.start, count.end) if anchor}
        named |= {name for one in count.compare for name in (one.left, one.right)}
    free = [place for place, event in enumerate(chronicle.events) if event.name not in named]

    def interchangeable(i: int, j: int) -> bool:
        return (
            chronicle.events[i].selector == chronicle.events[j].selector
            and distances[i][j] == distances[j][i]
            and all(
                distances[i][k] == distances[j][k] and distances[k][i] == distances[k][j]
                for k in range(len(distances))
                if k not in (i, j)
            )
        )

    return {j: i for i, j in combinations(free, 2) if interchangeable(i, j)}


Zone = list[list[float]]
"""`zone[i][j]` is the most that date j - date i can be: whole ticks, or infinity."""

MAX_STEPS = 500_000
"""Past this many tries, each weighed by the size of A, the pair is left to the solver."""

SHARED_VALUE = "x1"


class TooTangled(Exception):
    """The search is past `MAX_STEPS`."""


def is_plain(chronicle: Chronicle) -> bool:
    """Whether it has only events of one type, bounds on their delays, and `same`."""
    simple = (len(event.selector.types) == 1 and not event.selector.where for event in chronicle.events)
    return not chronicle.counts and not chronicle.compare and all(simple)


class Shape:
    """A plain chronicle that can occur, on a grid."""

    def __init__(self, chronicle: Chronicle, grid: Grid) -> None:
        self.grid = grid
        self.types = [event.selector.types[0] for event in chronicle.events]
        self.size = len(self.types)
        self.cells = tuple((attribute, SHARED_VALUE) for attribute in chronicle.same)
        self.arcs = [grid.arc(limit) for limit in chronicle.network.limits()]
        distances = shortest_paths(self.size, self.arcs) or []
        self.zone: Zone = [[inf if ticks is None else ticks for ticks in row] for row in distances]
        self.twins = twins(chronicle, self.zone) if len(set(self.types)) < self.size and self.zone else {}
        self.twins_to_come = [0] * self.size
        for later, first in sorted(self.twins.items(), reverse=True):
            self.twins_to_come[first] = self.twins_to_come[later] + 1
        self.places_of: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(self.types):
            self.places_of[name].append(place)

    def history(self, zone: Zone) -> History:
        arcs = [
            (i, j, int(ticks)) for i, row in enumerate(zone) for j, ticks in enumerate(row) if ticks != inf
        ]
        dates = self.grid.plainest(self.size, arcs) or []
        return tuple(Row(name, date, self.cells) for name, date in zip(self.types, dates, strict=True))

    @cached_property
    def sample(self) -> tuple[History, Zone]:
        """One dating, and the zone of it alone. Whether or not it holds B, it saves one of two searches."""
        history = self.history(self.zone)
        ticks = [int(row.date / self.grid.tick) for row in history]
        return history, [[end - start for end in ticks] for start in ticks]


class ZoneSearch:
    """Where, among the datings of `a`, `b` holds."""

    def __init__(self, a: Shape, b: Shape, terms: CheckSettings) -> None:
        self._a, self._b, self._terms = a, b, terms
        self._steps = 0

    def with_b(self) -> History | None:
        """A dating of A in which B holds."""
        if self._holds_in_sample:
            return self._a.sample[0]
        found = self._embed(self._a.zone, [], surely=False)
        return found and self._a.history(found[1])

    def without_b(self) -> History | None:
        """A dating of A in which B does not hold."""
        if not self._holds_in_sample:
            return self._a.sample[0]
        in_order = _narrowed(self._a.zone, ((later, first, 0) for later, first in self._a.twins.items()))
        pending = [in_order or self._a.zone]
        while pending:
            zone = pending.pop()
            if self._embed(zone, [], surely=True):
                continue
            found = self._embed(zone, [], surely=False)
            if found is None:
                return self._a.history(zone)
            places = found[0]
            pending += _outside(zone, ((places[i], places[j], ticks) for i, j, ticks in self._b.arcs))
        return None

    @cached_property
    def _holds_in_sample(self) -> bool:
        return self._embed(self._a.sample[1], [], surely=True) is not None

    def _embed(self, zone: Zone, places: list[int], surely: bool) -> tuple[list[int], Zone] | None:
        """Place the rest of B's events so that B holds somewhere in the zone, or `surely` everywhere."""
        b, event = self._b, len(places)
        if event == b.size:
            return places, zone
        first = places[b.twins[event]] if event in b.twins else -1
        options = self._a.places_of.get(b.types[event], [])
        for place in options[: max(0, len(options) - b.twins_to_come[event])]:
            if place <= first or place in places:
                continue
            self._step()
            arcs = [(known, place, b.zone[other][event]) for other, known in enumerate(places)]
            arcs += [(place, known, b.zone[event][other]) for other, known in enumerate(places)]
            tighter = [(i, j, ticks) for i, j, ticks in arcs if ticks < zone[i][j]]
            if tighter and (surely or any(zone[j][i] + ticks < 0 for i, j, ticks in tighter)):
                continue
            narrowed = _narrowed(zone, tighter)
            if narrowed and (found := self._embed(narrowed, [*places, place], surely)):
                return found
        return None

    def _step(self) -> None:
        self._steps += self._a.size
        if self._steps > MAX_STEPS:
            raise TooTangled
        self._terms.seconds_left()


def _narrowed(zone: Zone, arcs: Iterable[tuple[int, int, float]]) -> Zone | None:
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


def _outside(zone: Zone, arcs: Iterable[Arc]) -> Iterator[Zone]:
    """Disjoint zones that make up the part of `zone` where some arc is broken."""
    for i, j, ticks in arcs:
        if broken := _narrowed(zone, [(j, i, -ticks - 1)]):
            yield broken
            zone = _narrowed(zone, [(i, j, ticks)]) or []
