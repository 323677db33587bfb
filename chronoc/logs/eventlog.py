"""The one columnar log that every command works on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import order_by
from chronoc.jit import Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.labels import Labels
from chronoc.logs.names import find, folded
from chronoc.logs.numbers import Spelling
from chronoc.model import Interval, LogOptions


class SortedEvents(NamedTuple):
    """A log's events ordered by sequence, date and position. Sequence s is `starts[s]:starts[s + 1]`."""

    dates: Int64s
    types: Int32s
    positions: Int32s
    starts: Int64s


class Alias(NamedTuple):
    """An attribute that is worked out, not stored: the column that gave the dates, sequences or types.

    `by_code` is its text for each type.
    """

    of: Literal["dates", "sequences", "types"]
    by_code: pl.Series | None = None


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Events in the order in which they were read. An event's *position* is its index in these columns.

    `dates` are ticks of `clock`. `observed` is the period that the log covers, in ticks, with both ends set.
    `rows` are the numbers that results show, where they are not the positions (rows were dropped or split).
    `options` are those that read the same kind of log again. `given_period` tells whether each end of
    `observed` came from `since` and `until`. `columns` names all those of the source, read or not.
    `spellings` says how each attribute, by its folded name, writes numbers and lists.
    `paths` name the files that it was read from, which no output may replace.
    """

    dates: Int64s
    types: Labels
    sequences: Labels
    clock: Clock
    observed: Interval
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    rows: Int64s | None = None
    options: LogOptions = field(default_factory=LogOptions)
    given_period: tuple[bool, bool] = (False, False)
    files: Labels | None = None
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    paths: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        dates: Int64s,
        types: Labels,
        sequences: Labels | None = None,
        clock: Clock | None = None,
        attributes: Mapping[str, pl.Series] | None = None,
    ) -> "EventLog":
        """A log straight from columns, observed from its first date to its last."""
        first, last = (int(dates.min()), int(dates.max())) if len(dates) else (0, 0)
        return cls(
            dates,
            types,
            Labels.constant("log", len(dates)) if sequences is None else sequences,
            clock or Clock(),
            Interval(Fraction(first), Fraction(last)),
            pl.DataFrame(attributes),
        )

    def __len__(self) -> int:
        return len(self.dates)

    def __repr__(self) -> str:
        sizes = {"event": len(self), "type": len(self.types), "sequence": len(self.sequences)}
        return (
            f"<EventLog: {', '.join(f'{size:,} {noun}' + 's' * (size != 1) for noun, size in sizes.items())}>"
        )

    @property
    def attribute_names(self) -> list[str]:
        file = ["file"] if self.files is not None else []
        return list(dict.fromkeys([*self.attributes.columns, *self.aliases, *file]))

    def has_attribute(self, name: str) -> bool:
        """Whether some attribute has this name, in any case or spacing."""
        return find(name, self.attribute_names) is not None

    def attribute(self, name: str, positions: Int32s | None = None) -> pl.Series:
        """The cells of an attribute at `positions`, or all of them. They are null if the log lacks it."""
        own = find(name, self.attribute_names)
        if own in self.attributes.columns:
            column = self.attributes[own].alias(name)
            return column if positions is None else column.gather(positions)
        if own is not None and own in self.aliases:
            of, by_code = self.aliases[own]
            if of == "dates":
                ticks = self.dates if positions is None else self.dates[positions]
                return self.clock.dates(ticks).alias(name)
            labels = self.sequences if by_code is None else Labels(self.types.codes, by_code)
            return labels.text(positions).alias(name)
        if own is not None and self.files is not None:
            return self.files.text(positions).alias(name)
        size = len(self) if positions is None else len(positions)
        return pl.repeat(None, size, dtype=pl.String, eager=True).alias(name)

    def spelling(self, name: str) -> Spelling:
        return self.spellings.get(folded(name), frozenset())

    def row_numbers(self, positions: Int32s | None = None) -> Int64s:
        """The row numbers that results show, for the events at `positions` or for all of them."""
        if positions is None:
            return np.arange(len(self), dtype=np.int64) if self.rows is None else self.rows
        return positions.astype(np.int64) if self.rows is None else self.rows[positions]

    def take(self, positions: Int32s) -> "EventLog":
        """The events at ascending `positions`, with the same codes, row numbers and observed period."""
        return replace(
            self,
            dates=self.dates[positions],
            types=self.types.take(positions),
            sequences=self.sequences.take(positions),
            attributes=self.attributes[positions] if self.attributes.width else self.attributes,
            rows=self.row_numbers(positions),
            files=None if self.files is None else self.files.take(positions),
        )

    def timeline(self) -> SortedEvents:
        order = np.arange(len(self), dtype=np.int32)[order_by(self.sequences.codes, self.dates)]
        sizes = np.bincount(self.sequences.codes, minlength=len(self.sequences))
        return SortedEvents(self.dates[order], self.types.codes[order], order, np.append(0, np.cumsum(sizes)))

    def to_frame(self) -> pl.DataFrame:
        """The events as a Polars frame: `sequence`, `time`, `event`, then the attributes."""
        core = {
            "sequence": self.sequences.text(),
            "time": self.clock.dates(self.dates),
            "event": self.types.text(),
        }
        others = (name for name in self.attribute_names if name not in core and name not in self.aliases)
        return pl.DataFrame(core | {name: self.attribute(name) for name in others})
