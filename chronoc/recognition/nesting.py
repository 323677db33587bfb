"""The events of a part, as results show them under the row that stands for its match.

They are kept in hidden attributes of that row, so they follow it through partitions, streams and
checkpoints. The attributes of the part's event number e have names that begin with `nested:e:`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Selector
from chronoc.model.chronicle import NEIGHBOUR_ID, NEIGHBOUR_PREFIX, PART_PREFIX

_PLACES = "nested:places"
"""The `Clock.places` of the ticks in the other hidden attributes, since a stream's clock can change."""


def is_hidden(attribute: str) -> bool:
    return attribute.startswith("nested:")


def real_types(log: EventLog) -> Flags:
    """Which of the log's types are not those of derived rows."""
    return (shown_types(log.types.names) == log.types.names).to_numpy()


def shown_types(types: pl.Series) -> pl.Series:
    """Types as users know them: a part's name, or the type of the neighbour's row."""
    return types.str.strip_prefix(NEIGHBOUR_PREFIX).str.strip_prefix(PART_PREFIX)


class EventRows(NamedTuple):
    """The rows that one event takes in some matches. If it is nested, `prefix` begins its attributes."""

    selector: Selector
    log: EventLog
    positions: Int32s
    dates: Int64s
    prefix: str = ""

    def attribute(self, name: str) -> pl.Series:
        stored = f"{self.prefix}cell:{name}" if self.prefix else name
        return self.log.attribute(stored, self.positions).alias(name)

    def details(self, attributes: Sequence[str]) -> dict[str, pl.Series]:
        """What results show of the event besides its date."""
        log, positions, prefix = self.log, self.positions, self.prefix
        details = {"row": pl.Series(self._numbers("row") if prefix else log.row_numbers(positions))}
        if _shows_type(self.selector):
            types = self._hidden("type") if prefix else log.types.text(positions)
            details["type"] = shown_types(types)
        reserved = ("time",) if self.selector.part is None else ("time", "events")
        for name in _with_neighbour_id(self.selector, attributes):
            details[f"{name}_" if name in reserved or name in details else name] = self.attribute(name)
        return details

    def members(self) -> Iterator[tuple[str, "EventRows"]]:
        """The name and the rows of each of the part's own events, if the event is a part."""
        if self.selector.part is None:
            return
        finer = self.log.clock.places - self._numbers(_PLACES)
        for number, event in enumerate(self.selector.part.events):
            before, factor = self._numbers(f"nested:{number}:before"), 10 ** abs(finer)
            dates = self.dates - np.where(finer < 0, before // factor, before * factor)
            prefix = f"{self.prefix}nested:{number}:"
            yield event.name, EventRows(event.selector, self.log, self.positions, dates, prefix)

    def descendants(self, name: str) -> Iterator[tuple[str, "EventRows"]]:
        """This event under its `name`, then the events within it at every level, as `name.member`."""
        yield name, self
        for member, rows in self.members():
            yield from rows.descendants(f"{name}.{member}")

    def _hidden(self, name: str) -> pl.Series:
        return self.log.attribute(self.prefix + name, self.positions)

    def _numbers(self, name: str) -> Int64s:
        return self._hidden(name).cast(pl.Int64).to_numpy()


def hidden_columns(events: Sequence[EventRows], ends: Int64s, shown: Sequence[str]) -> dict[str, pl.Series]:
    """The hidden attributes for the rows that stand for a part's matches, given its events' rows."""
    columns = {_PLACES: pl.repeat(events[0].log.clock.places, len(ends), dtype=pl.Int64, eager=True)}
    for number, (selector, log, positions, dates, _) in enumerate(events):
        own = {"before": pl.Series(ends - dates), "row": pl.Series(log.row_numbers(positions))}
        if _shows_type(selector):
            own["type"] = log.types.text(positions)
        own |= {
            f"cell:{name}": log.attribute(name, positions) for name in _with_neighbour_id(selector, shown)
        }
        if selector.part is not None:
            own |= {name: log.attribute(name, positions) for name in _hidden_names(selector.part, shown)}
        columns |= {f"nested:{number}:{name}": cells for name, cells in own.items()}
    return columns


def hidden_attributes(chronicle: Chronicle, shown: Sequence[str] = ()) -> list[str]:
    """The attributes that results read from the derived rows of the chronicle's events."""
    selectors = [event.selector for event in chronicle.events]
    names = [name for one in selectors if one.part for name in _hidden_names(one.part, shown)]
    return list(dict.fromkeys(names + [NEIGHBOUR_ID for one in selectors if one.at_neighbour]))


def _hidden_names(part: Chronicle, shown: Sequence[str]) -> Iterator[str]:
    yield _PLACES
    for number, selector in enumerate(event.selector for event in part.events):
        names = ["before", "row", *["type"] * _shows_type(selector)]
        names += [f"cell:{name}" for name in _with_neighbour_id(selector, shown)]
        names += _hidden_names(selector.part, shown) if selector.part else ()
        yield from (f"nested:{number}:{name}" for name in names)


def _shows_type(selector: Selector) -> bool:
    return len(selector.types) > 1 or selector.excepted is not None


def _with_neighbour_id(selector: Selector, attributes: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*[NEIGHBOUR_ID] * selector.at_neighbour, *attributes]))
