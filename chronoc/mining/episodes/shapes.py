"""Episodes of one kind and size as rows of integers, and their immediate subepisodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.mining.episodes import orders

Kind = Literal["serial", "parallel", "partial", "stepwise"]

_BATCH_NUMBERS = 2**22


@dataclass(frozen=True)
class Shapes:
    """A row for each episode, and a column for each of its events.

    `links` are, for a partial order, the canonical masks of `orders`. For the other kinds they are true
    where an event has the date of the one before it.
    """

    types: Int32s
    links: NDArray[Any]

    @classmethod
    def plain(cls, types: Int32s, kind: Kind) -> "Shapes":
        return cls(types, np.zeros(types.shape, np.int64 if kind == "partial" else np.bool_))

    @classmethod
    def joined(cls, parts: Sequence["Shapes"]) -> "Shapes":
        return cls(np.concatenate([p.types for p in parts]), np.concatenate([p.links for p in parts]))

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, rows: Int64s | Flags | slice) -> "Shapes":
        return Shapes(self.types[rows], self.links[rows])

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

    def unique(self) -> "Shapes":
        return self[np.unique(self.keys(), return_index=True)[1]]

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.bytes_], Int64s]:
        return np.unique(self.keys(), return_index=True)

    def find(self, sought: "Shapes") -> Int64s:
        """The row of each of `sought`, or -1."""
        if not len(self):
            return np.full(len(sought), -1)
        (known, rows), keys = self._sorted, sought.keys()
        nearest = np.searchsorted(known, keys).clip(max=len(known) - 1)
        return np.where(known[nearest] == keys, rows[nearest], -1)

    def batches(self, growth: int) -> Iterator[tuple[int, "Shapes"]]:
        """Runs of rows, each after its first row's number, that stay small when a row gives `growth` rows."""
        height = max(1, _BATCH_NUMBERS // (growth * self.size))
        return ((first, self[first : first + height]) for first in range(0, len(self), height))

    def subepisodes(self, kind: Kind) -> Iterator[tuple[Int64s, "Shapes"]]:
        """Batches of rows, with what each becomes when it loses one event, or one pair of its order.

        Every subepisode is reached by such losses, and by the same number of them whichever the path.
        """
        for first, batch in self.batches(growth=self.size):
            for rows, smaller in batch._looser() if kind == "partial" else batch._shorter():
                yield rows + first, smaller

    def _looser(self) -> Iterator[tuple[Int64s, "Shapes"]]:
        rows, before = orders.looser(self.types, self.links)
        yield rows, Shapes(self.types[rows], before)
        for event in range(self.size if self.size > 1 else 0):
            rows, types, before = orders.without_loose_event(self.types, self.links, event)
            yield rows, Shapes(types, before)

    def _shorter(self) -> Iterator[tuple[Int64s, "Shapes"]]:
        if self.size == 1:
            return
        # To lose any event of a run of one type, each with a date to itself, comes to the same.
        lone = ~self.links & ~np.roll(self.links, -1, axis=1)
        distinct = np.ones(self.types.shape, np.bool_)
        distinct[:, :-1] = (self.types[:, :-1] != self.types[:, 1:]) | ~lone[:, :-1] | ~lone[:, 1:]
        rows, lost = np.nonzero(distinct)
        kept = np.arange(self.size - 1) + (np.arange(self.size - 1) >= lost[:, None])
        links = self.links[rows[:, None], kept]
        # The event that follows the first of a step now begins that step.
        links &= (kept != lost[:, None] + 1) | self.links[rows, lost][:, None]
        yield rows, Shapes(self.types[rows[:, None], kept], links)
