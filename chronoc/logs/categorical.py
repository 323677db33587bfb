"""Dictionary-encoded columns of text, for event types and sequence ids."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl

from chronoc.jit import (
    THREADS,
    Int32s,
    Int64s,
    even_slices,
    inlined_step,
    kernel_step,
    lean_kernel,
    on_threads,
    read_only,
)

FEW_ROWS = 200_000
"""Below this, Polars encodes a column in less time than a kernel takes to load."""
_BLOCK = 1 << 18
"""Rows hashed at a time, so that their keys stay in the cache."""
TRUSTED_HASHES = 10_000
"""Up to this many texts, the chance that two share a 64-bit hash is below 1e-11. More are verified."""
_MANY_ROWS = 4_000_000
"""Above this, reading a text column's views saves more time than importing nanoarrow takes."""
_SAMPLE = 10_000
_SLOT_BITS = 15
_GOLDEN_RATIO = -0x61C8864680B583EB
"""The multiplier of Fibonacci hashing."""
_INT128_TYPES = (pl.Int128, pl.UInt128)


class Categorical:
    """A text for each row: `names[codes[row]]`. A name may have no row."""

    def __init__(self, codes: Int32s, names: pl.Series) -> None:
        self.codes = codes
        self.names = names

    @classmethod
    def constant(cls, name: str, rows: int) -> "Categorical":
        return cls(np.broadcast_to(np.int32(0), rows), pl.Series([name]))

    @classmethod
    def encode(cls, column: pl.Series) -> "Categorical":
        """Encode a column with no nulls. Names are in natural order: whole numbers by value, then text."""
        if len(column) < FEW_ROWS:
            return cls._encode_few(column)
        codes, sample = np.empty(len(column), np.int32), column.gather_every(len(column) // _SAMPLE)
        # A sample usually has every event type, and then the column is read only once.
        for code, cells in (
            (_code_short_texts, sample),
            (_code_ascending, sample),
            (_code_by_table, sample),
            (_code_by_table, column),
        ):
            if (names := code(column, cells, codes)) is not None:
                return cls(codes, names)
        pieces = even_slices(len(column), THREADS)
        firsts = on_threads(lambda piece: number_cells(column[piece], codes[piece]), pieces)
        return cls.of_pieces(
            codes, pieces, _encode_by_sorting(pl.concat(firsts)), [len(cells) for cells in firsts]
        )

    @classmethod
    def of_pieces(
        cls, codes: Int32s, pieces: Sequence[slice], own: "Categorical", sizes: Sequence[int]
    ) -> "Categorical":
        """Join `pieces` of `codes` that were encoded separately. `codes` is renumbered in place.

        `own` encodes the names of all pieces end to end, and `sizes` is the number of names in each.
        """
        tables = np.split(own.codes, np.cumsum(sizes)[:-1])
        on_threads(lambda job: renumber(codes[job[0]], job[1]), zip(pieces, tables, strict=True))
        return cls(codes, own.names)

    @classmethod
    def _encode_few(cls, cells: pl.Series) -> "Categorical":
        if cells.dtype.is_integer():
            return _encode_by_sorting(cells)
        text = cells.cast(pl.String)
        distinct = text.unique()
        names = distinct.gather(_natural_order(distinct)).alias("name")
        return cls(text.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int32), names)

    def __len__(self) -> int:
        """The number of names."""
        return len(self.names)

    @cached_property
    def code_of(self) -> Mapping[str, int]:
        return {name: code for code, name in enumerate(self.names.to_list())}

    def text(self, rows: Int32s | None = None) -> pl.Series:
        """The text of `rows`, or of every row."""
        return self.names.gather(self.codes if rows is None else self.codes[rows])

    def take(self, rows: Int32s) -> "Categorical":
        return Categorical(self.codes[rows], self.names)


def _natural_order(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Int64, strict=False)
    if not numbers.count():
        return text.arg_sort()
    both = pl.DataFrame({"number": numbers, "text": text})
    return both.select(pl.arg_sort_by("number", "text", nulls_last=True)).to_series()


def _encode_by_sorting(cells: pl.Series) -> Categorical:
    """Encode by sorting, which is faster than hashing when most cells are distinct."""
    cells = cells if cells.dtype.is_integer() else cells.cast(pl.String)
    order = cells.arg_sort() if cells.dtype.is_integer() else _natural_order(cells)
    ordered, codes = cells.gather(order), np.empty(len(cells), np.int32)
    new = ordered.ne_missing(ordered.shift())
    codes[order.to_numpy()] = np.cumsum(new.to_numpy(), dtype=np.int32) - 1
    return Categorical(codes, ordered.filter(new).cast(pl.String).alias("name"))


def _code_short_texts(column: pl.Series, sample: pl.Series, codes: Int32s) -> pl.Series | None:
    """Fill `codes` and return the names, or return None unless most cells are among a few short texts.

    Polars stores a text of up to 12 bytes within a pair of words, its Arrow *view*. Looking that pair up is
    three times as fast as hashing the text. The cells that are not found are encoded afterwards.
    """
    if column.dtype != pl.String or len(column) < _MANY_ROWS:
        return None
    short = sample.filter(sample.str.len_bytes() <= 12)
    known = Categorical.encode(short).names
    if len(short) < 0.9 * len(sample) or len(known) > 0.1 * len(sample):
        return None
    table, views = np.full((1 << _SLOT_BITS, 3), -1, np.int64), np.concatenate(list(_views(known)))
    table[_slot_of_view(views[:, 0], views[:, 1])] = np.column_stack([views, np.arange(len(known))])

    def look_up(piece: slice) -> int:
        done, missed = piece.start, 0
        for views in _views(column[piece]):
            missed += _look_up_views(views, table, codes[done:])
            done += len(views)
        return missed

    pieces = even_slices(len(column), THREADS)
    if not sum(on_threads(look_up, pieces)):
        return known
    rows = np.flatnonzero(codes < 0)
    others = np.empty(len(rows), np.int32)
    both = _encode_by_sorting(pl.concat([known, number_cells(column.gather(rows), others).alias("name")]))
    codes[rows] = others + len(known)
    on_threads(lambda piece: renumber(codes[piece], both.codes), pieces)
    return both.names


def _views(text: pl.Series) -> Iterator[Int64s]:
    """The view of each cell, a chunk at a time, without copying."""
    import nanoarrow  # small logs do without it

    for chunk in nanoarrow.c_array_stream(text):
        if chunk.length:
            views = np.frombuffer(chunk.view().buffer(1), np.int64).reshape(-1, 2)
            yield read_only(views[chunk.offset : chunk.offset + chunk.length])


def _code_ascending(column: pl.Series, sample: pl.Series, codes: Int32s) -> pl.Series | None:
    """Fill `codes` and return the names, or return None unless the cells are integers in ascending order."""
    if not column.dtype.is_integer() or column.dtype in _INT128_TYPES or not sample.is_sorted():
        return None
    pieces, keys = even_slices(len(column), THREADS), read_only(column.to_numpy())
    starts = on_threads(lambda piece: _ascending_runs(keys, piece), pieces)
    if any(own is None for own in starts):
        return None
    rows = np.concatenate(cast(list[Int64s], starts))
    on_threads(lambda piece: _number_runs(rows, piece.start, piece.stop, codes), pieces)
    return column.gather(rows).cast(pl.String).alias("name")


def _ascending_runs(keys: Int64s, piece: slice) -> Int64s | None:
    """The rows of `piece` at which a run of equal keys starts, or None if a key is less than the last."""
    rows = np.empty(piece.stop - piece.start, np.int64)
    found = _find_rises(keys, piece.start, piece.stop, rows)
    return None if found < 0 else rows[:found]


def _code_by_table(column: pl.Series, sample: pl.Series, codes: Int32s) -> pl.Series | None:
    """Fill `codes` through a lookup table and return the names.

    Return None unless the cells are stored as a short range of integers and `sample` has every value.
    """
    stored = sample.to_physical()
    if not stored.dtype.is_integer() or stored.dtype in _INT128_TYPES:
        return None
    least, most = stored.to_frame().select(least=pl.first().min(), most=pl.first().max()).row(0)
    if most - least >= len(sample) or most >= 2**63:
        return None
    table = np.full(most - least + 2, -1, np.int32)
    _by_pieces(stored, lambda keys, piece: _record_row_of_key(keys, least, piece.start, table))
    used = table >= 0
    distinct = _encode_by_sorting(sample.gather(table[used]))
    table[used] = distinct.codes
    known = _by_pieces(column.to_physical(), lambda keys, piece: _look_up(keys, least, table, codes[piece]))
    return distinct.names if all(known) else None


def _by_pieces(stored: pl.Series, work: Callable[[Int64s, slice], bool | None]) -> list[bool | None]:
    pieces = even_slices(len(stored), THREADS)
    return on_threads(lambda piece: work(read_only(stored[piece].to_numpy()), piece), pieces)


def number_cells(column: pl.Series, codes: Int32s) -> pl.Series:
    """Fill `codes` with the order in which each cell first appears, and return those first cells."""
    physical = column.head(0).to_physical().dtype
    hashed = not physical.is_integer() or physical in _INT128_TYPES
    slots, first_rows = np.full((1 << 15, 2), -1, np.int64), np.empty(len(column), np.int64)
    seen = 0
    for begin in range(0, len(column), _BLOCK):
        block = column.slice(begin, _BLOCK)
        keys = (block.hash() if hashed else block.to_physical()).to_numpy()
        key_array, done = read_only(keys.view(np.int64) if keys.itemsize == 8 else keys.astype(np.int64)), 0
        while True:
            done, seen = number_keys(key_array, done, begin, slots, seen, codes, first_rows)
            if done == len(block):
                break
            slots, full = np.full((4 * len(slots), 2), -1, np.int64), slots
            _rehash(full, slots)
    firsts = column.gather(first_rows[:seen])
    if hashed and seen > TRUSTED_HASHES and not firsts.gather(codes).equals(column):
        codes[:] = np.arange(len(column))
        return column
    return firsts


@kernel_step
def _slot_of(slots: Int64s, key: int) -> int:
    """Where `key` is, or belongs, in an open-addressed table of (key, code) rows."""
    mask = len(slots) - 1
    slot = (key * _GOLDEN_RATIO >> 32) & mask
    while slots[np.uint64(slot), 0] != key and slots[np.uint64(slot), 1] >= 0:
        slot = (slot + 1) & mask
    return slot


@lean_kernel
def number_keys(
    keys: Int64s, done: int, begin: int, slots: Int64s, seen: int, codes: Int32s, first_rows: Int64s
) -> tuple[int, int]:
    """Number `keys[done:]`, which are the rows from `begin`, until the table is half full."""
    for at in range(done, len(keys)):
        slot = np.uint64(_slot_of(slots, keys[np.uint64(at)]))
        if slots[slot, 1] < 0:
            if 2 * seen >= len(slots):
                return at, seen
            slots[slot, 0], slots[slot, 1] = keys[at], seen
            first_rows[seen] = begin + at
            seen += 1
        codes[np.uint64(begin + at)] = slots[slot, 1]
    return len(keys), seen


@lean_kernel
def _rehash(full: Int64s, slots: Int64s) -> None:
    for old in range(len(full)):
        if full[old, 1] >= 0:
            slot = _slot_of(slots, full[old, 0])
            slots[slot, 0], slots[slot, 1] = full[old, 0], full[old, 1]


@inlined_step
def _slot_of_view(first: Any, second: Any) -> Any:
    return (first + second * 31) * _GOLDEN_RATIO >> (64 - _SLOT_BITS) & (2**_SLOT_BITS - 1)


@lean_kernel
def _look_up_views(views: Int64s, table: Int64s, codes: Int32s) -> int:
    """Write the code of each view, or -1 if its slot holds another. Return the number of those."""
    missed = 0
    for row in range(len(views)):
        first, second = views[row, 0], views[row, 1]
        slot = np.uint64(_slot_of_view(first, second))
        if table[slot, 0] == first and table[slot, 1] == second:
            codes[row] = table[slot, 2]
        else:
            codes[row], missed = -1, missed + 1
    return missed


@lean_kernel
def _find_rises(keys: Int64s, begin: int, end: int, rows: Int64s) -> int:
    """List the rows at which a new key starts, and return their number, or -1 if a key falls."""
    rows[0], found, previous = 0, int(begin == 0), keys[max(begin - 1, 0)]
    for row in range(begin, end):
        key = keys[np.uint64(row)]
        if key != previous:
            if key < previous:
                return -1
            rows[found], found, previous = row, found + 1, key
    return found


@lean_kernel
def _number_runs(starts: Int64s, begin: int, end: int, codes: Int32s) -> None:
    """Give each row from `begin` to `end` the number of its run."""
    for run in range(len(starts)):
        past = min(starts[run + 1], end) if run + 1 < len(starts) else end
        for row in range(max(starts[run], begin), past):
            codes[np.uint64(row)] = run


@lean_kernel
def _record_row_of_key(keys: Int64s, least: int, begin: int, rows: Int32s) -> None:
    """Record one row for each key. Any row will do, so threads may share `rows`."""
    for at in range(len(keys)):
        key = np.uint64(np.int64(keys[at]) - least)
        if rows[key] < 0:
            rows[key] = begin + at


@lean_kernel
def _look_up(keys: Int64s, least: int, table: Int32s, codes: Int32s) -> bool:
    """Fill `codes`, and return whether the table has every key. Its last entry is for keys outside it."""
    last, lowest = np.uint64(len(table) - 1), np.int32(0)
    for at in range(len(keys)):
        codes[at] = code = table[min(np.uint64(np.int64(keys[at]) - least), last)]
        lowest = min(lowest, code)
    return bool(lowest >= 0)


@lean_kernel
def renumber(codes: Int32s, table: Int32s) -> None:
    for row in range(len(codes)):
        codes[row] = table[np.uint32(codes[row])]


JOINER = "+"


def as_text_or_whole(column: pl.Series) -> pl.Series:
    """The column as text or integers. A whole float loses its fraction: 11.0 becomes 11."""
    if column.dtype.is_nested():
        return json_text(column)
    if column.dtype.is_float():
        column = column.fill_nan(None)
        return column.cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Binary:
        try:
            return column.cast(pl.String)
        except pl.exceptions.PolarsError:  # not text, but ids such as UUIDs
            return column.bin.encode("hex")
    if column.dtype.is_integer() or isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return column
    return column.cast(pl.String)


def as_written(cells: pl.Series) -> pl.Series:
    """Cells as text without surrounding spaces, null where they are empty."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if cells.dtype.is_nested():
        cells = json_text(cells)
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def json_text(column: pl.Series) -> pl.Series:
    """Lists and records as JSON text."""
    record = column.to_frame("cell").select(pl.struct("cell").struct.json_encode()).to_series()
    text = record.str.strip_prefix('{"cell":').str.strip_suffix("}")
    return text.replace("null", None).alias(column.name)


def categorical_of(column: pl.Series) -> Categorical:
    """The column encoded and trimmed. An empty cell has the empty name."""
    cells = column.cast(pl.String).fill_null("") if column.has_nulls() else column
    return Categorical.encode(cells) if cells.dtype.is_integer() else trimmed(Categorical.encode(cells))


def trimmed(column: Categorical) -> Categorical:
    """Names stripped and in Unicode NFC, because macOS stores accents as separate characters."""
    if not column.names.str.contains(r"^\s|\s$|[^ -~]").any():
        return column
    names = column.names.str.strip_chars().str.normalize("NFC")
    if names.equals(column.names):
        return column
    merged = Categorical.encode(names)
    return Categorical(merged.codes[column.codes], merged.names)


def joined(parts: Sequence[Categorical]) -> Categorical:
    """A column whose text is that of the `parts` joined with `JOINER`, skipping empty ones."""
    whole, *others = parts
    for part in others:
        pairs = Categorical.encode(pl.Series(whole.codes.astype(np.int64) * len(part) + part.codes))
        left, right = np.divmod(pairs.names.cast(pl.Int64).to_numpy(), max(len(part), 1))
        sides = (side.replace("", None) for side in (whole.names.gather(left), part.names.gather(right)))
        names = pl.select(pl.concat_str(*sides, separator=JOINER, ignore_nulls=True)).to_series()
        merged = Categorical.encode(names)
        whole = Categorical(merged.codes[pairs.codes], merged.names)
    return whole


def part_by_code(whole: Categorical, part: Categorical) -> pl.Series | None:
    """The text of `part` for each name of `whole`, or None if a name has several such texts."""
    codes = np.zeros(len(whole), np.int32)
    codes[whole.codes] = part.codes
    return (
        part.names.gather(codes).replace("", None) if np.array_equal(codes[whole.codes], part.codes) else None
    )


def unnamed_rows(column: Categorical) -> Int32s:
    """The rows whose text is empty."""
    code = column.names.index_of("")
    return np.empty(0, np.int32) if code is None else np.flatnonzero(column.codes == code).astype(np.int32)


def compacted(column: Categorical) -> Categorical:
    """`column` without the names that no row has."""
    used = np.bincount(column.codes, minlength=len(column)) > 0
    if used.all():
        return column
    return Categorical((np.cumsum(used, dtype=np.int32) - 1)[column.codes], column.names.filter(used))
