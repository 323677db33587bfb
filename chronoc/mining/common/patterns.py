"""What similar windows have in common: a layered graph, and a chronicle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.arrays import run_starts
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.common.windows import OrderedEvents, SimilarWindows
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.episode import event_names

ALL_PAIRS = 1_000
"""Up to this many events, every pair gets bounds. With more, only consecutive events do."""


@dataclass(frozen=True, eq=False)
class CommonPattern:
    """One multiset with its windows. The k-th event of a type in each window is one chronicle event."""

    log: EventLog
    events: OrderedEvents
    similar: SimilarWindows

    def _type_names(self, codes: Int64s) -> pl.Series:
        return self.log.types.names.gather(codes)

    @cached_property
    def _matched(self) -> tuple[Int64s, Int64s]:
        """The type of each event of the chronicle, and a row of its dates in the windows."""
        types = self.similar.of(self.events.types)
        by_type = np.argsort(types, axis=1, kind="stable")
        dates = np.take_along_axis(self.similar.of(self.events.dates), by_type, axis=1)
        return types[0, by_type[0]], np.ascontiguousarray(dates.T)

    @property
    def types(self) -> dict[str, int]:
        codes, counts = np.unique(self._matched[0], return_counts=True)
        return dict(zip(self._type_names(codes), counts.tolist(), strict=True))

    @property
    def _event_types(self) -> list[str]:
        return [name for name, count in self.types.items() for _ in range(count)]

    @property
    def sequences(self) -> list[str]:
        return self.log.sequences.names.gather(self.events.sequences[self.similar.starts]).to_list()

    @property
    def periods(self) -> tuple[Int64s, Int64s]:
        """The first and the last date of each window."""
        starts = self.similar.starts
        return self.events.dates[starts], self.events.dates[starts + self.similar.length - 1]

    @property
    def layers(self) -> pl.Series:
        """A list of the types that the windows have at each position."""
        types = np.sort(self.similar.of(self.events.types), axis=0).T
        layer, window = np.nonzero(np.diff(types, axis=1, prepend=-1))
        cells = pl.DataFrame({"layer": layer, "type": self._type_names(types[layer, window])})
        return cells.set_sorted("layer").group_by("layer", maintain_order=True).agg("type")["type"]

    @property
    def edges(self) -> pl.DataFrame:
        """Some window has the type `from` at position `layer`, and then `to`, `min` to `max` ticks later."""
        types, kinds = self.similar.of(self.events.types).T, len(self.log.types)
        pairs = types[:-1] * kinds + types[1:]
        order = np.argsort(pairs, axis=1)
        pairs = np.take_along_axis(pairs, order, axis=1).ravel()
        delays = np.take_along_axis(np.diff(self.similar.of(self.events.dates)).T, order, axis=1).ravel()
        layers = np.arange(self.similar.length - 1).repeat(types.shape[1])
        firsts = run_starts(layers, pairs)
        return pl.DataFrame(
            {
                "layer": layers[firsts],
                "from": self._type_names(pairs[firsts] // kinds),
                "to": self._type_names(pairs[firsts] % kinds),
                "min": np.minimum.reduceat(delays, firsts),
                "max": np.maximum.reduceat(delays, firsts),
            }
        )

    def _limits(self) -> Int64s:
        """Rows of (i, j, least delay, greatest delay)."""
        dates, size = self._matched[1], self.similar.length
        if size > ALL_PAIRS:
            chain = np.argsort(dates[:, 0], kind="stable")
            delays = np.diff(dates[chain], axis=0)
            return np.column_stack([chain[:-1], chain[1:], delays.min(axis=1), delays.max(axis=1)])
        spans = ((d.min(axis=1), d.max(axis=1)) for d in (dates[i + 1 :] - dates[i] for i in range(size)))
        return np.column_stack([*np.triu_indices(size, 1), *map(np.concatenate, zip(*spans, strict=True))])

    @property
    def bounds(self) -> pl.DataFrame:
        """In every window, the event `to` comes `min` to `max` ticks after the event `from`."""
        names, (start, end, low, high) = pl.Series(event_names(self._event_types)), self._limits().T
        return pl.DataFrame({"from": names.gather(start), "to": names.gather(end), "min": low, "max": high})

    def chronicle(self, name: str) -> Chronicle:
        """The chronicle that is recognised in each of the windows."""
        names, delay = event_names(self._event_types), self.log.clock.delay
        constraints = (
            Constraint(names[i], names[j], Interval(delay(low), delay(high)))
            for i, j, low, high in self._limits().tolist()
        )
        return Chronicle(
            name,
            tuple(map(Event.of, names, self._event_types)),
            tuple(constraints),
            timed=self.log.clock.timed,
            description=f"A window of {len(names)} events that {len(self.similar.starts)} sequences share.",
        )
