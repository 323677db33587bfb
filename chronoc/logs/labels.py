"""Event types and sequence ids: text, stored as small codes."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.jit import Int32s


class Labels:
    """A text for each row: `names[codes[row]]`. A name may have no row."""

    def __init__(self, codes: Int32s, names: pl.Series) -> None:
        self.codes = codes
        self.names = names

    @classmethod
    def constant(cls, name: str, rows: int) -> "Labels":
        return cls(np.zeros(rows, np.int32), pl.Series([name]))

    @classmethod
    def encode(cls, column: pl.Series) -> "Labels":
        """Encode a column with no nulls. Names are in natural order: whole numbers by value, then text."""
        text = column.cast(pl.String)
        names = text.unique().to_frame("name")
        ordered = names.sort(pl.col("name").cast(pl.Int64, strict=False), "name", nulls_last=True)["name"]
        return cls(text.cast(pl.Enum(ordered)).to_physical().to_numpy().astype(np.int32), ordered)

    def __len__(self) -> int:
        """The number of names."""
        return len(self.names)

    @cached_property
    def code_of(self) -> Mapping[str, int]:
        return {name: code for code, name in enumerate(self.names.to_list())}

    def text(self, rows: Int32s | None = None) -> pl.Series:
        """The text of `rows`, or of every row."""
        return self.names.gather(self.codes if rows is None else self.codes[rows])

    def take(self, rows: Int32s) -> "Labels":
        return Labels(self.codes[rows], self.names)
