"""What similar windows have in common: a layered graph, and a chronicle."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.common.windows import OrderedEvents, SimilarWindows
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.episode import event_names

ALL_PAIRS = 1_000
"""Up to this many events, every pair gets bounds. With more, only consecutive events do."""


class LayerEdge(NamedTuple):
    """Some window has the type `start` at position `layer`, followed by `end` `min` to `max` ticks later."""

    layer: int
    start: str
    end: str
    min: int
    max: int


@dataclass(frozen=True, eq=False)
class CommonPattern:
    """One multiset with its windows. The k-th event of a type in each window is one chronicle event."""

    log: EventLog
    events: OrderedEvents
    similar: SimilarWindows

    def _type_names(self, codes: Int64s) -> list[str]:
        return self.log.types.names.gather(codes).to_list()

    @cached_property
    def _matched(self) -> tuple[list[str], Int64s]:
        """The type of each event of the chronicle, and a row of its dates in the windows."""
        types = self.similar.of(self.events.types)
        by_type = np.argsort(types, axis=1, kind="stable")
        dates = np.take_along_axis(self.similar.of(self.events.dates), by_type, axis=1)
        return self._type_names(types[0, by_type[0]]), np.ascontiguousarray(dates.T)

    @property
    def types(self) -> dict[str, int]:
        return dict(Counter(self._matched[0]))

    @cached_property
    def names(self) -> list[str]:
        return event_names(self._matched[0])

    @property
    def sequences(self) -> list[str]:
        return self.log.sequences.names.gather(self.events.sequences[self.similar.starts]).to_list()

    @property
    def periods(self) -> tuple[Int64s, Int64s]:
        """The first and the last date of each window."""
        starts = self.similar.starts
        return self.events.dates[starts], self.events.dates[starts + self.similar.length - 1]

    @property
    def layers(self) -> list[list[str]]:
        """The types that the windows have at each position."""
        kinds = len(self.log.types)
        cells = np.unique(self.similar.of(self.events.types) + kinds * np.arange(self.similar.length))
        layers: list[list[str]] = [[] for _ in range(self.similar.length)]
        for layer, name in zip((cells // kinds).tolist(), self._type_names(cells % kinds), strict=True):
            layers[layer].append(name)
        return layers

    @property
    def edges(self) -> list[LayerEdge]:
        types = self.similar.of(self.events.types)
        layers = np.broadcast_to(np.arange(self.similar.length - 1), types[:, 1:].shape)
        columns = layers, types[:, :-1], types[:, 1:], np.diff(self.similar.of(self.events.dates))
        order = np.lexsort([column.ravel() for column in reversed(columns)])
        layer, start, end, delay = (column.ravel()[order] for column in columns)
        firsts = run_starts(layer, start, end)
        lasts = np.append(firsts, len(order))[1:] - 1
        ends = self._type_names(start[firsts]), self._type_names(end[firsts])
        return list(
            map(LayerEdge, layer[firsts].tolist(), *ends, delay[firsts].tolist(), delay[lasts].tolist())
        )

    @cached_property
    def _limits(self) -> Int64s:
        """Rows of (i, j, least delay, greatest delay)."""
        dates, size = self._matched[1], self.similar.length
        if size > ALL_PAIRS:
            chain = np.argsort(dates[:, 0], kind="stable")
            delays = np.diff(dates[chain], axis=0)
            return np.column_stack([chain[:-1], chain[1:], delays.min(axis=1), delays.max(axis=1)])
        spans = ((d.min(axis=1), d.max(axis=1)) for d in (dates[i + 1 :] - dates[i] for i in range(size)))
        return np.column_stack([*np.triu_indices(size, 1), *map(np.concatenate, zip(*spans, strict=True))])

    def bounds(self) -> list[dict[str, Any]]:
        plain = {
            ticks: self.log.clock.plain_delay(ticks) for ticks in np.unique(self._limits[:, 2:]).tolist()
        }
        names, closed = self.names, {"min_open": False, "max_open": False}
        return [
            {"from": names[i], "to": names[j], "min": plain[low], "max": plain[high], **closed}
            for i, j, low, high in self._limits.tolist()
        ]

    def chronicle(self, name: str) -> Chronicle:
        """The chronicle that is recognised in each of the windows."""
        names, delay = self.names, self.log.clock.delay
        constraints = (
            Constraint(names[i], names[j], Interval(delay(low), delay(high)))
            for i, j, low, high in self._limits.tolist()
        )
        return Chronicle(
            name,
            tuple(map(Event.of, names, self._matched[0])),
            tuple(constraints),
            timed=self.log.clock.timed,
            description=f"A window of {len(names)} events that {len(self.similar.starts)} sequences share.",
        )
