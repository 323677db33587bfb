"""Rows and matches in the compact form in which they wait on disk or travel between workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from chronoc.jit import Int32s
from chronoc.logs.categorical import Categorical, as_text_or_whole
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated, ticks_on
from chronoc.logs.names import find
from chronoc.recognition.matches import Matches
from chronoc.streaming.held_rows import detached, laid_out

RowSelection = slice | Int32s


class PackedColumn(NamedTuple):
    """Integers as their `offsets` from a `base`, in the smallest data type that holds them."""

    base: int
    offsets: NDArray[Any] | range

    @classmethod
    def of(cls, values: NDArray[Any], least: int, most: int) -> "PackedColumn":
        if most - least >= 2**32:
            return cls(0, values)
        offsets = np.empty(len(values), np.min_scalar_type(most - least))
        return cls(least, np.subtract(values, least, out=offsets, casting="unsafe"))

    def at(self, selection: RowSelection) -> "PackedColumn":
        if isinstance(selection, slice):
            return PackedColumn(self.base, self.offsets[selection])
        if isinstance(self.offsets, range):
            return PackedColumn(self.base + self.offsets.start, selection)
        return PackedColumn(self.base, self.offsets.take(selection))

    def plus(self, shift: int) -> "PackedColumn":
        return PackedColumn(self.base + shift, self.offsets)

    def recoded(self, table: Int32s) -> "PackedColumn":
        """The entry of `table` for each of these codes, whose base is 0."""
        if (np.diff(table) == 1).all():
            return self.plus(int(table[0]))
        return PackedColumn.of(table, int(table.min()), int(table.max())).at(np.asarray(self.offsets))


def unpack_columns(
    columns: Sequence[PackedColumn], dtype: type[np.signedinteger[Any]], shift: int = 0
) -> NDArray[Any]:
    """The columns end to end as one array, with `shift` added to each value."""
    values, begin = np.empty(sum(len(column.offsets) for column in columns), dtype), 0
    for base, offsets in columns:
        own = (
            np.arange(offsets.start, offsets.stop, dtype=np.int32) if isinstance(offsets, range) else offsets
        )
        np.add(own, base + shift, out=values[begin : begin + len(own)], dtype=dtype, casting="unsafe")
        begin += len(own)
    return values


@dataclass(frozen=True)
class PackedRows:
    """The columns of some rows. `rows` has their row numbers in the log."""

    dates: PackedColumn
    types: PackedColumn
    sequences: PackedColumn
    rows: PackedColumn
    attributes: pl.DataFrame

    def __len__(self) -> int:
        return len(self.dates.offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        """Polars writes compressed Arrow several times faster than it pickles text."""
        cells = (
            self.attributes.write_ipc(None, compression="zstd").getvalue() if self.attributes.width else None
        )
        return _unpickled, (self.dates, self.types, self.sequences, self.rows, cells)

    def at(self, selection: RowSelection) -> "PackedRows":
        dates, types, sequences, rows = (
            c.at(selection) for c in (self.dates, self.types, self.sequences, self.rows)
        )
        return PackedRows(
            dates,
            types,
            sequences,
            rows,
            self.attributes[selection] if self.attributes.width else self.attributes,
        )


def _unpickled(
    dates: PackedColumn, types: PackedColumn, sequences: PackedColumn, rows: PackedColumn, cells: bytes | None
) -> PackedRows:
    return PackedRows(dates, types, sequences, rows, pl.DataFrame() if cells is None else pl.read_ipc(cells))


def unpack_rows(outline: EventLog, packed_rows: Sequence[PackedRows], first_sequence: int = 0) -> EventLog:
    """The rows end to end as one log, with the names, clock and period of `outline`."""
    sequences = unpack_columns([packed.sequences for packed in packed_rows], np.int32, -first_sequence)
    return replace(
        outline,
        dates=unpack_columns([packed.dates for packed in packed_rows], np.int64),
        types=Categorical(
            unpack_columns([packed.types for packed in packed_rows], np.int32), outline.types.names
        ),
        sequences=Categorical(sequences, outline.sequences.names),
        attributes=pl.concat(
            [outline.attributes, *(packed.attributes for packed in packed_rows)], rechunk=True
        ),
        rows=unpack_columns([packed.rows for packed in packed_rows], np.int64),
    )


class Chunk(NamedTuple):
    """The rows that one task read. Their codes and ticks refer to the chunk's own `outline`."""

    outline: EventLog
    packed: PackedRows

    def recoded_for(self, whole: EventLog, first_row: int, spans: bool) -> PackedRows:
        """The rows with the codes, clock and row numbers of the `whole` log.

        With `spans`, the attribute `span` holds row numbers, which are shifted too.
        """
        own, packed = self
        attributes = pl.DataFrame([self._stored_like(column) for column in whole.attributes])
        if spans and (span := find("span", attributes.columns)):
            attributes = attributes.with_columns(pl.col(span) + first_row)
        dates = packed.dates
        if own.clock.places != whole.clock.places:
            ticks = ticks_on(unpack_columns([dates], np.int64), own.clock, whole.clock)
            dates = PackedColumn.of(ticks, int(ticks.min()), int(ticks.max()))
        return PackedRows(
            dates,
            packed.types.recoded(codes_in(whole.types, own.types.names)),
            packed.sequences.recoded(codes_in(whole.sequences, own.sequences.names)),
            packed.rows.plus(first_row),
            attributes,
        )

    def _stored_like(self, column: pl.Series) -> pl.Series:
        if column.name not in self.packed.attributes.columns:
            return column.clear(len(self.packed))
        cells = self.packed.attributes[column.name]
        return cells if cells.dtype == column.dtype else as_text_or_whole(cells).cast(pl.String)


def codes_in(whole: Categorical, names: pl.Series) -> Int32s:
    """The code of each name, or -1. An inner join hashes only the shorter side."""
    asked, known = names.to_frame("name").with_row_index("at"), whole.names.to_frame("name")
    found, codes = asked.join(known.with_row_index("code"), on="name"), np.full(len(names), -1, np.int32)
    codes[found["at"].to_numpy()] = found["code"].to_numpy()
    return codes


def without_names(log: EventLog, first_sequence: int = 0) -> EventLog:
    """A partition's rows without the tables of names, and with the whole log's sequence codes."""
    nothing = pl.Series(dtype=pl.String)
    sequences = Categorical(log.sequences.codes + np.int32(first_sequence), nothing)
    # Copy the text, since a view of a few cells would keep the whole partition's buffer alive.
    attributes = log.attributes.with_columns(cs.string() + "")
    return replace(
        log,
        types=Categorical(log.types.codes, nothing),
        sequences=sequences,
        attributes=attributes,
        columns=(),
        unfiltered=None,
    )


def pack_matches(matches: Matches, first_sequence: int) -> Matches:
    """A partition's matches, reduced to the rows that they use, in order, for sending to the caller."""
    own = detached(matches)
    none = Matches.none(own.chronicle, without_names(own.log, first_sequence))
    return replace(none, repeats=own.repeats, last=own.last)


def unpack_matches(outline: EventLog, batches: Sequence[Matches]) -> Matches:
    """One or more batches from `pack_matches` as one `Matches`, with the names of the whole log."""
    joined = Matches.joined(batches)
    log = concatenated(outline, [batch.log for batch in batches])
    return laid_out(joined.chronicle, log, joined.repeats, joined.last)
