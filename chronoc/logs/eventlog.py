"""The one columnar log that every command works on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import order_by, run_starts
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import Categorical, as_written
from chronoc.logs.clock import Clock
from chronoc.logs.computed import DATE_PARTS, computation, folded_case
from chronoc.logs.names import find, folded
from chronoc.logs.numbers import Spelling
from chronoc.logs.topology import Topology
from chronoc.model import Interval, LogOptions
from chronoc.text import counted


class SortedEvents(NamedTuple):
    """A log's events ordered by sequence, date and position. Sequence s is `starts[s]:starts[s + 1]`."""

    dates: Int64s
    types: Int32s
    positions: Int32s
    starts: Int64s


class Alias(NamedTuple):
    """An attribute that is computed from the dates, sequences or types, and not stored again.

    For types, `by_code` has its text for each type code.
    """

    of: Literal["dates", "sequences", "types"]
    by_code: pl.Series | None = None


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Events in the order in which they were read. An event's *position* is its index in these columns.

    Attributes
    ----------
    dates
        The date of each event, in ticks of `clock`.
    types, sequences, files
        The type, the sequence and the file of each event.
    observed
        The period that the log covers, in ticks, with both ends set.
    rows
        The row numbers that results show. None if they equal the positions.
    options
        The options that would read a similar log in the same way.
    given_period
        Whether each end of `observed` was set by `since` or `until`.
    columns
        The names of all the source's columns, including those that were not read.
    spellings
        How each attribute, by its folded name, writes numbers and lists.
    paths
        The files that were read, which no output may overwrite.
    unfiltered
        The log before an option such as `where` dropped rows from it, or None if none did.
    topology
        Which sequences are neighbours, if that was given.
    """

    dates: Int64s
    types: Categorical
    sequences: Categorical
    clock: Clock
    observed: Interval
    attributes: pl.DataFrame = field(default_factory=pl.DataFrame)
    rows: Int64s | None = None
    options: LogOptions = field(default_factory=LogOptions)
    given_period: tuple[bool, bool] = (False, False)
    files: Categorical | None = None
    aliases: Mapping[str, Alias] = field(default_factory=dict)
    columns: tuple[str, ...] = ()
    spellings: Mapping[str, Spelling] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    unfiltered: "EventLog | None" = None
    topology: Topology | None = None

    @classmethod
    def of(
        cls,
        dates: Int64s,
        types: Categorical,
        sequences: Categorical | None = None,
        clock: Clock | None = None,
        attributes: Mapping[str, pl.Series] | None = None,
    ) -> "EventLog":
        """A log straight from columns, observed from its first date to its last."""
        first, last = (int(dates.min()), int(dates.max())) if len(dates) else (0, 0)
        return cls(
            dates,
            types,
            Categorical.constant("log", len(dates)) if sequences is None else sequences,
            clock or Clock(),
            Interval(Fraction(first), Fraction(last)),
            pl.DataFrame(attributes),
        )

    def __len__(self) -> int:
        return len(self.dates)

    def __repr__(self) -> str:
        sizes = {"event": len(self), "type": len(self.types), "sequence": len(self.sequences)}
        return f"<EventLog: {', '.join(counted(size, noun) for noun, size in sizes.items())}>"

    @property
    def attribute_names(self) -> list[str]:
        file = ["file"] if self.files is not None else []
        return list(dict.fromkeys([*self.attributes.columns, *self.aliases, *file]))

    def stores(self, name: str) -> bool:
        """Whether some column has this name, in any case or spacing."""
        return find(name, self.attribute_names) is not None

    def has_attribute(self, name: str) -> bool:
        """Whether some column has this name, or it can be computed."""
        if self.stores(name):
            return True
        parts = computation(name)
        return parts is not None and (
            self.clock.timed if parts[0] == "date" else self.has_attribute(parts[1])
        )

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
            labels = self.sequences if by_code is None else Categorical(self.types.codes, by_code)
            return labels.text(positions).alias(name)
        if own is not None and self.files is not None:
            return self.files.text(positions).alias(name)
        if self.has_attribute(name) and (parts := computation(name)):
            return self._computed(*parts, positions).alias(name)
        size = len(self) if positions is None else len(positions)
        return pl.repeat(None, size, dtype=pl.String, eager=True).alias(name)

    def _computed(self, function: str, argument: str, positions: Int32s | None) -> pl.Series:
        chosen = slice(None) if positions is None else positions
        if function == "date":
            return DATE_PARTS[argument](self.clock.dates(self.dates[chosen]))
        if function == "lower":
            return folded_case(as_written(self.attribute(argument, positions)))
        whole = self if self.unfiltered is None else self.unfiltered
        earliest = whole.earliest_filled(argument)
        by_sequence = self.sequences.names.replace_strict(
            whole.sequences.text(earliest), pl.Series(np.arange(len(earliest))), default=None
        )
        return whole.attribute(argument, earliest).gather(by_sequence).gather(self.sequences.codes[chosen])

    def earliest_filled(self, name: str) -> Int32s:
        """For each sequence with a value of this attribute, the position of the earliest."""
        cells = self.attribute(name)
        filled = (cells if cells.dtype.is_integer() else as_written(cells)).is_not_null().arg_true()
        positions = filled.cast(pl.Int32).to_numpy()
        positions = positions[order_by(self.sequences.codes[positions], self.dates[positions])]
        return positions[run_starts(self.sequences.codes[positions])]

    def with_attribute(self, column: pl.Series) -> "EventLog":
        """The log with this column, in place of any of its name."""
        return replace(self, attributes=pl.DataFrame({**self.attributes.to_dict(), column.name: column}))

    def spelling(self, name: str) -> Spelling:
        """How the attribute `name` writes numbers and lists."""
        if folded(name) not in self.spellings and (parts := computation(name)) and parts[0] != "date":
            return self.spelling(parts[1])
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

    def of_sequences(self, names: Iterable[str]) -> "EventLog":
        """The log with only these sequences. Its observed period and its row numbers stay."""
        codes = np.array(sorted(self.sequences.code_of[name] for name in names), np.int64)
        part = self.take(np.flatnonzero(np.isin(self.sequences.codes, codes)).astype(np.int32))
        renumbered = np.searchsorted(codes, part.sequences.codes).astype(np.int32)
        return replace(part, sequences=Categorical(renumbered, self.sequences.names.gather(codes)))

    def timeline(self) -> SortedEvents:
        """The events sorted by sequence, then date, then position."""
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
