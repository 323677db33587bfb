"""A topology: which sequences are neighbours."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.jit import Int32s, Int64s
from chronoc.logs.categorical import as_text_or_whole, categorical_of
from chronoc.progress import notes
from chronoc.text import counted, examples_of, first_few, listed


class Adjacency(NamedTuple):
    """The neighbours of the sequence with code s are `neighbours[starts[s] : starts[s + 1]]`, ascending."""

    starts: Int64s
    neighbours: Int32s

    @property
    def degrees(self) -> Int64s:
        return np.diff(self.starts)

    def expanded(self, sequences: Int32s) -> tuple[Int32s, Int32s]:
        """For each neighbour of each of `sequences`: the index into `sequences`, and the neighbour's code."""
        degrees = self.degrees.take(sequences)
        sources = np.repeat(np.arange(len(sequences), dtype=np.int32), degrees)
        places = np.repeat(self.starts.take(sequences) - (np.cumsum(degrees) - degrees), degrees)
        places += np.arange(len(places))
        return sources, self.neighbours.take(places)


@dataclass(frozen=True, eq=False)
class Topology:
    """`links` has the ids `sequence` and `neighbour`, with each link once in each direction.

    `source` names the file or frame in messages, and `header` has the titles of its two columns.
    `paths` are the files that were read.
    """

    links: pl.DataFrame
    source: str = "the topology"
    header: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()

    @classmethod
    def of(cls, frames: Sequence[pl.DataFrame], source: str = "the topology") -> "Topology":
        """The links in the first two columns. A row that has one id, or the same id twice, is no link.

        >>> Topology.of([pl.DataFrame({"a": [1, 2, 3], "b": [2, 1, 3]})]).links.rows()
        [('1', '2'), ('2', '1')]
        """
        if any(frame.width < 2 for frame in frames):
            raise LogError(
                f"{source} needs two columns of sequence ids, under a header such as device,neighbour."
            )
        first, second = (
            pl.concat([categorical_of(as_text_or_whole(frame.to_series(side))).text() for frame in frames])
            for side in (0, 1)
        )
        links = pl.DataFrame(
            {"sequence": pl.concat([first, second]), "neighbour": pl.concat([second, first])}
        )
        own, other = pl.col("sequence"), pl.col("neighbour")
        links = links.filter(own != other, own != "", other != "").unique().sort(own, other)
        if links.is_empty():
            raise LogError(f"{source} has no link. Write a header, then two sequence ids on each line.")
        return cls(links, source, tuple(frames[0].columns[:2]))

    @cached_property
    def ids(self) -> pl.Series:
        """The ids that are in some link."""
        return self.links["sequence"].unique(maintain_order=True)

    def adjacency(self, names: pl.Series) -> Adjacency:
        """The links between the sequences of these `names`, by their codes."""
        codes = names.to_frame("name").with_row_index("code")
        pairs = (
            self.links.join(codes, left_on="sequence", right_on="name")
            .join(codes, left_on="neighbour", right_on="name", suffix="_of_neighbour")
            .sort("code", "code_of_neighbour")
        )
        degrees = np.bincount(pairs["code"].to_numpy(), minlength=len(names))
        return Adjacency(
            np.append(0, np.cumsum(degrees)), pairs["code_of_neighbour"].cast(pl.Int32).to_numpy()
        )

    def require_header(self, names: Iterable[str] = ()) -> None:
        """Refuse a file whose first line is a link that it has nowhere else, between its ids or `names`."""
        if self.paths and {*self.header} <= {*names, *self.ids} and self.header not in self.links.rows():
            raise LogError(
                f"{self.source} has no header: its first line names the sequences {listed(self.header)}."
                " Begin it with a line such as device,neighbour."
            )

    def check_against(self, names: pl.Series) -> None:
        """Point out the ids that only the log's sequences, or only the topology, have."""
        if not len(names):
            return
        self.require_header(names)
        unlinked = names.filter(~names.is_in(self.ids.implode()))
        if len(unlinked) == len(names):
            raise LogError(
                f"no sequence of the log is in {self.source}."
                f" The log has ids such as {examples_of(names)}, and"
                f" the topology such as {examples_of(self.ids)}."
                " Name the log's column of ids with --sequence."
            )
        if len(unlinked):
            notes.warning(
                f"{self.source} gives no neighbour to {counted(len(unlinked), 'sequence')} of the log:"
                f" {first_few(unlinked.to_list())}"
            )
        self.note_silent(self.ids.filter(~self.ids.is_in(names.implode())))

    def note_silent(self, silent: pl.Series) -> None:
        """Point out these ids, for which the log has no row."""
        if len(silent):
            notes.warning(
                f"the log has no row for {counted(len(silent), 'id')} of {self.source}:"
                f" {first_few(silent.to_list())}"
            )
