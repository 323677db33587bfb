"""Episodes of one kind and size as rows of integers, and their immediate subepisodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.mining.episodes import orders
from chronoc.options import EpisodeKind

_BATCH_NUMBERS = 2**22


@dataclass(frozen=True)
class EpisodeArray:
    """Episodes of one size: a row for each episode, and a column for each of its events.

    For a partial order, `links` holds the canonical masks that the module `orders` describes. For the other
    kinds, it is true where an event is simultaneous with the one before it.
    """

    types: Int32s
    links: NDArray[Any]

    @classmethod
    def plain(cls, types: Int32s, kind: EpisodeKind) -> "EpisodeArray":
        """Episodes with no links."""
        return cls(types, np.zeros(types.shape, np.int64 if kind == "partial" else np.bool_))

    @classmethod
    def joined(cls, arrays: Sequence["EpisodeArray"]) -> "EpisodeArray":
        return cls(
            np.concatenate([one.types for one in arrays]), np.concatenate([one.links for one in arrays])
        )

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, rows: Int64s | Flags | slice) -> "EpisodeArray":
        return EpisodeArray(self.types[rows], self.links[rows])

    @property
    def size(self) -> int:
        return int(self.types.shape[1])

    @property
    def numbers(self) -> int:
        """How many 32-bit numbers hold one episode."""
        return self.size * (1 + self.links.itemsize // 4)

    def keys(self) -> NDArray[np.bytes_]:
        """Each row as one value. They sort by types first."""
        columns = self.types.astype(">i4", order="C"), np.ascontiguousarray(self.links)
        packed = np.ascontiguousarray(np.hstack([column.view(np.uint8) for column in columns]))
        return packed.view(f"S{packed.shape[1]}")[:, 0]

    def unique(self) -> "EpisodeArray":
        return self[np.unique(self.keys(), return_index=True)[1]]

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.bytes_], Int64s]:
        return np.unique(self.keys(), return_index=True)

    def find(self, sought: "EpisodeArray") -> Int64s:
        """The row of each of `sought`, or -1."""
        if not len(self):
            return np.full(len(sought), -1)
        (known, rows), keys = self._sorted, sought.keys()
        nearest = np.searchsorted(known, keys).clip(max=len(known) - 1)
        return np.where(known[nearest] == keys, rows[nearest], -1)

    def batches(self, growth: int) -> Iterator[tuple[int, "EpisodeArray"]]:
        """Slices, each with its first row's number, that stay small when each row gives `growth` rows."""
        height = max(1, _BATCH_NUMBERS // (growth * self.size))
        return ((first, self[first : first + height]) for first in range(0, len(self), height))

    def subepisodes(self, kind: EpisodeKind) -> Iterator[tuple[Int64s, "EpisodeArray"]]:
        """Batches of row numbers, each with that episode minus one event or one ordered pair.

        Repeating this reaches every subepisode, in the same number of steps by any path.
        """
        for first, batch in self.batches(growth=self.size):
            for rows, smaller in batch._looser() if kind == "partial" else batch._shorter():
                yield rows + first, smaller

    def _looser(self) -> Iterator[tuple[Int64s, "EpisodeArray"]]:
        rows, before = orders.looser(self.types, self.links)
        yield rows, EpisodeArray(self.types[rows], before)
        for event in range(self.size if self.size > 1 else 0):
            rows, types, before = orders.without_loose_event(self.types, self.links, event)
            yield rows, EpisodeArray(types, before)

    def _shorter(self) -> Iterator[tuple[Int64s, "EpisodeArray"]]:
        if self.size == 1:
            return
        # In a run of one-event steps of the same type, removing any of them gives the same episode.
        lone = ~self.links & ~np.roll(self.links, -1, axis=1)
        distinct = np.ones(self.types.shape, np.bool_)
        distinct[:, :-1] = (self.types[:, :-1] != self.types[:, 1:]) | ~lone[:, :-1] | ~lone[:, 1:]
        rows, lost = np.nonzero(distinct)
        kept = np.arange(self.size - 1) + (np.arange(self.size - 1) >= lost[:, None])
        links = self.links[rows[:, None], kept]
        # If the first event of a step is removed, the next one begins the step.
        links &= (kept != lost[:, None] + 1) | self.links[rows, lost][:, None]
        yield rows, EpisodeArray(self.types[rows[:, None], kept], links)
