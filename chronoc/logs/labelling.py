"""Columns of types and sequence ids as labels. Text is cleaned once for each name, not for each row."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.labels import Labels

JOINER = "+"


def as_text_or_whole(column: pl.Series) -> pl.Series:
    """`column` such that its cells read as they were written: 11, not the 11.0 of a column with gaps."""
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


def json_text(column: pl.Series) -> pl.Series:
    """Lists and records as JSON text."""
    record = column.to_frame("cell").select(pl.struct("cell").struct.json_encode()).to_series()
    text = record.str.strip_prefix('{"cell":').str.strip_suffix("}")
    return text.replace("null", None).alias(column.name)


def labels_of(column: pl.Series) -> Labels:
    """Trimmed labels, in which an empty cell has the empty name."""
    return trimmed(Labels.encode(column.cast(pl.String).fill_null("") if column.has_nulls() else column))


def trimmed(labels: Labels) -> Labels:
    """macOS stores an accent apart from its letter, and an editor does not: both are one name."""
    if not labels.names.str.contains(r"^\s|\s$|[^ -~]").any():
        return labels
    names = labels.names.str.strip_chars().str.normalize("NFC")
    if names.equals(labels.names):
        return labels
    merged = Labels.encode(names)
    return Labels(merged.codes[labels.codes], merged.names)


def joined(parts: Sequence[Labels]) -> Labels:
    """The parts of each row joined, the empty ones left out."""
    whole, *others = parts
    for part in others:
        pairs = Labels.encode(pl.Series(whole.codes.astype(np.int64) * len(part) + part.codes))
        left, right = np.divmod(pairs.names.cast(pl.Int64).to_numpy(), max(len(part), 1))
        sides = (side.replace("", None) for side in (whole.names.gather(left), part.names.gather(right)))
        names = pl.select(pl.concat_str(*sides, separator=JOINER, ignore_nulls=True)).to_series()
        merged = Labels.encode(names)
        whole = Labels(merged.codes[pairs.codes], merged.names)
    return whole


def part_by_code(whole: Labels, part: Labels) -> pl.Series | None:
    """The text of `part` for each name of `whole`, unless some name is made in two ways."""
    codes = np.zeros(len(whole), np.int32)
    codes[whole.codes] = part.codes
    return (
        part.names.gather(codes).replace("", None) if np.array_equal(codes[whole.codes], part.codes) else None
    )


def unnamed_rows(labels: Labels) -> Int32s:
    code = labels.names.index_of("")
    return np.empty(0, np.int32) if code is None else np.flatnonzero(labels.codes == code).astype(np.int32)


def compacted(labels: Labels) -> Labels:
    """`labels` without the names that no row has."""
    used = np.bincount(labels.codes, minlength=len(labels)) > 0
    if used.all():
        return labels
    return Labels((np.cumsum(used, dtype=np.int32) - 1)[labels.codes], labels.names.filter(used))
