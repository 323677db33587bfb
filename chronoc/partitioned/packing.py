"""Rows and matches in the compact form in which they wait on disk or travel between workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from chronoc.jit import Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels, as_text_or_whole
from chronoc.logs.names import find
from chronoc.recognition.matches import Matches
from chronoc.streaming.carrying import detached, laid_out, on_clock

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
class PackedRows:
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

    def at(self, chosen: Chosen) -> "PackedRows":
        dates, types, sequences, rows = (
            c.at(chosen) for c in (self.dates, self.types, self.sequences, self.rows)
        )
        return PackedRows(
            dates,
            types,
            sequences,
            rows,
            self.attributes[chosen] if self.attributes.width else self.attributes,
        )


def _unpickled(
    dates: Narrow, types: Narrow, sequences: Narrow, rows: Narrow, cells: bytes | None
) -> PackedRows:
    return PackedRows(dates, types, sequences, rows, pl.DataFrame() if cells is None else pl.read_ipc(cells))


def assembled(outline: EventLog, shards: Sequence[PackedRows], first_sequence: int = 0) -> EventLog:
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


class Chunk(NamedTuple):
    """The rows that one task read, with the names and the clock of their own `outline`."""

    outline: EventLog
    shard: PackedRows

    def in_terms_of(self, whole: EventLog, first_row: int, spans: bool) -> PackedRows:
        """With the whole's codes, clock and row numbers. With `spans`, the attribute `span` is a row."""
        own, shard = self
        attributes = pl.DataFrame([self._stored_like(column) for column in whole.attributes])
        if spans and (span := find("span", attributes.columns)):
            attributes = attributes.with_columns(pl.col(span) + first_row)
        dates = shard.dates
        if own.clock.places != whole.clock.places:
            ticks = on_clock(replace(own, dates=widened([dates], np.int64)), whole.clock).dates
            dates = Narrow.of(ticks, int(ticks.min()), int(ticks.max()))
        return PackedRows(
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


def nameless(log: EventLog, first_sequence: int = 0) -> EventLog:
    """A partition's rows, with their sequences numbered as in the whole log."""
    nothing = pl.Series(dtype=pl.String)
    sequences = Labels(log.sequences.codes + np.int32(first_sequence), nothing)
    # A few cells of text would keep all of their partition's alive, unless they are written afresh.
    attributes = log.attributes.with_columns(cs.string() + "")
    return replace(
        log, types=Labels(log.types.codes, nothing), sequences=sequences, attributes=attributes, columns=()
    )


def joined(outline: EventLog, logs: Sequence[EventLog]) -> EventLog:
    """Nameless logs end to end, under the names of an `outline`, which has no rows."""
    logs = [outline, *logs]
    sequences = np.concatenate([log.sequences.codes for log in logs])
    return replace(
        outline,
        dates=np.concatenate([log.dates for log in logs]),
        types=Labels(np.concatenate([log.types.codes for log in logs]), outline.types.names),
        sequences=Labels(sequences, outline.sequences.names),
        attributes=pl.concat([log.attributes for log in logs], rechunk=True),
        rows=np.concatenate([log.rows for log in logs if log.rows is not None]),
    )


def portable(matches: Matches, first_sequence: int) -> Matches:
    """A partition's matches, with only their own rows and nothing that those say already."""
    own = detached(matches)
    none = Matches.none(own.chronicle, nameless(own.log, first_sequence))
    return replace(none, repeats=own.repeats, last=own.last)


def landed(outline: EventLog, parts: Sequence[Matches]) -> Matches:
    """One or more batches of portable matches, end to end, on a log that has the names of the whole."""
    tails = Matches.joined(parts)
    return laid_out(tails.chronicle, joined(outline, [part.log for part in parts]), tails.repeats, tails.last)
