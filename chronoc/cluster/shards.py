"""Rows as they wait on disk or travel between workers. To write them is the main cost, so they are narrow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labelling import as_text_or_whole
from chronoc.logs.labels import Labels
from chronoc.logs.names import find
from chronoc.recognition.streaming.clocks import on_clock

Chosen = slice | Int32s


class Narrow(NamedTuple):
    """Whole numbers as their `offsets` from a `base`, in as few bytes as will do."""

    base: int
    offsets: NDArray[Any] | range

    @classmethod
    def of(cls, values: NDArray[Any], least: int, most: int) -> "Narrow":
        if most - least >= 2**32:
            return cls(0, values)
        offsets = np.empty(len(values), np.min_scalar_type(most - least))
        return cls(least, np.subtract(values, least, out=offsets, casting="unsafe"))

    def at(self, chosen: Chosen) -> "Narrow":
        if isinstance(chosen, slice):
            return Narrow(self.base, self.offsets[chosen])
        if isinstance(self.offsets, range):
            return Narrow(self.base + self.offsets.start, chosen)
        return Narrow(self.base, self.offsets.take(chosen))

    def plus(self, more: int) -> "Narrow":
        return Narrow(self.base + more, self.offsets)

    def looked_up(self, table: Int32s) -> "Narrow":
        """These codes, which count from 0, as a `table` renumbers them."""
        if (np.diff(table) == 1).all():
            return self.plus(int(table[0]))
        return Narrow.of(table, int(table.min()), int(table.max())).at(np.asarray(self.offsets))


def widened(columns: Sequence[Narrow], kind: type[np.signedinteger[Any]], more: int = 0) -> NDArray[Any]:
    """The columns end to end, with so much `more`."""
    values, begin = np.empty(sum(len(column.offsets) for column in columns), kind), 0
    for base, offsets in columns:
        own = (
            np.arange(offsets.start, offsets.stop, dtype=np.int32) if isinstance(offsets, range) else offsets
        )
        np.add(own, base + more, out=values[begin : begin + len(own)], dtype=kind, casting="unsafe")
        begin += len(own)
    return values


@dataclass(frozen=True)
class Shard:
    dates: Narrow
    types: Narrow
    sequences: Narrow
    rows: Narrow
    attributes: pl.DataFrame

    def __len__(self) -> int:
        return len(self.dates.offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        """Polars writes compressed Arrow several times faster than it pickles text."""
        cells = (
            self.attributes.write_ipc(None, compression="zstd").getvalue() if self.attributes.width else None
        )
        return _unpickled, (self.dates, self.types, self.sequences, self.rows, cells)

    def at(self, chosen: Chosen) -> "Shard":
        dates, types, sequences, rows = (
            c.at(chosen) for c in (self.dates, self.types, self.sequences, self.rows)
        )
        return Shard(
            dates,
            types,
            sequences,
            rows,
            self.attributes[chosen] if self.attributes.width else self.attributes,
        )


def _unpickled(dates: Narrow, types: Narrow, sequences: Narrow, rows: Narrow, cells: bytes | None) -> Shard:
    return Shard(dates, types, sequences, rows, pl.DataFrame() if cells is None else pl.read_ipc(cells))


def assembled(outline: EventLog, shards: Sequence[Shard], first_sequence: int = 0) -> EventLog:
    """Shards end to end, under the names of an `outline`, which has no rows."""
    sequences = widened([shard.sequences for shard in shards], np.int32, -first_sequence)
    return replace(
        outline,
        dates=widened([shard.dates for shard in shards], np.int64),
        types=Labels(widened([shard.types for shard in shards], np.int32), outline.types.names),
        sequences=Labels(sequences, outline.sequences.names),
        attributes=pl.concat([outline.attributes, *(shard.attributes for shard in shards)], rechunk=True),
        rows=widened([shard.rows for shard in shards], np.int64),
    )


class Piece(NamedTuple):
    """The rows that one task read, with the names and the clock of their own `outline`."""

    outline: EventLog
    shard: Shard

    def in_terms_of(self, whole: EventLog, first_row: int, spans: bool) -> Shard:
        """With the whole's codes, clock and row numbers. With `spans`, the attribute `span` is a row."""
        own, shard = self
        attributes = pl.DataFrame([self._stored_like(column) for column in whole.attributes])
        if spans and (span := find("span", attributes.columns)):
            attributes = attributes.with_columns(pl.col(span) + first_row)
        dates = shard.dates
        if own.clock.places != whole.clock.places:
            ticks = on_clock(replace(own, dates=widened([dates], np.int64)), whole.clock).dates
            dates = Narrow.of(ticks, int(ticks.min()), int(ticks.max()))
        return Shard(
            dates,
            shard.types.looked_up(codes_in(whole.types, own.types.names)),
            shard.sequences.looked_up(codes_in(whole.sequences, own.sequences.names)),
            shard.rows.plus(first_row),
            attributes,
        )

    def _stored_like(self, column: pl.Series) -> pl.Series:
        if column.name not in self.shard.attributes.columns:
            return column.clear(len(self.shard))
        cells = self.shard.attributes[column.name]
        return cells if cells.dtype == column.dtype else as_text_or_whole(cells).cast(pl.String)


def codes_in(whole: Labels, names: pl.Series) -> Int32s:
    """The code of each name, or -1. An inner join hashes only the shorter side."""
    asked, known = names.to_frame("name").with_row_index("at"), whole.names.to_frame("name")
    found, codes = asked.join(known.with_row_index("code"), on="name"), np.full(len(names), -1, np.int32)
    codes[found["at"].to_numpy()] = found["code"].to_numpy()
    return codes
