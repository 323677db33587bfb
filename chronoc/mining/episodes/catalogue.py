"""A set of counted episodes, held as columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.mining.episodes.quota import Quota
from chronoc.mining.episodes.shapes import Kind, Shapes


@dataclass(frozen=True)
class Catalogue:
    """Episodes are numbered from the smallest size to the largest. `by_sequence` may have no column."""

    kind: Kind
    by_size: dict[int, Shapes]
    counts: Int64s
    by_sequence: Int64s

    @classmethod
    def of(cls, kind: Kind, parts: Iterable[tuple[Shapes, Int64s, Int64s]]) -> "Catalogue":
        """Gather episodes, each part with its counts and its counts by sequence."""
        ordered = sorted((part for part in parts if len(part[0])), key=lambda part: part[0].size)
        if not ordered:
            return cls(kind, {}, np.zeros(0, np.int64), np.zeros((0, 0), np.int64))
        shapes, counts, by_sequence = zip(*ordered, strict=True)
        sizes = defaultdict(list)
        for part in shapes:
            sizes[part.size].append(part)
        by_size = {size: Shapes.joined(same) for size, same in sizes.items()}
        return cls(kind, by_size, np.concatenate(counts), np.concatenate(by_sequence))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def numbers(self) -> dict[int, slice]:
        """The numbers of the episodes of each size."""
        ends = np.cumsum([len(shapes) for shapes in self.by_size.values()]).tolist()
        return {
            size: slice(end - len(self.by_size[size]), end)
            for size, end in zip(self.by_size, ends, strict=True)
        }

    @cached_property
    def sizes(self) -> Int64s:
        return np.repeat(np.array([*self.by_size], np.int64), [len(same) for same in self.by_size.values()])

    def where(self, kept: Flags) -> "Catalogue":
        parts = ((self.by_size[size], at, kept[at]) for size, at in self.numbers.items())
        return self.of(
            self.kind,
            ((same[rows], self.counts[at][rows], self.by_sequence[at][rows]) for same, at, rows in parts),
        )

    def find(self, sought: Shapes) -> Int64s:
        """The number of each of `sought`, or -1."""
        if sought.size not in self.by_size:
            return np.full(len(sought), -1)
        rows = self.by_size[sought.size].find(sought)
        return np.where(rows < 0, -1, rows + self.numbers[sought.size].start)

    def subepisodes(self) -> Iterator[tuple[Int64s, Int64s]]:
        """Batches of episodes, with an immediate subepisode of each. The catalogue must hold them all."""
        for size, shapes in self.by_size.items():
            for rows, smaller in shapes.subepisodes(self.kind):
                yield rows + self.numbers[size].start, self.find(smaller)

    def maximal(self, quota: Quota) -> "Catalogue":
        """The episodes that are a subepisode of no other.

        Under `head` and `minimal`, the way down from an episode can lead through some that are not frequent.
        """
        covered = np.zeros(len(self), np.bool_)
        pending = defaultdict(list, {size: [shapes] for size, shapes in self.by_size.items()})
        for size in range(max(self.by_size, default=0), 0, -1):
            seen = Shapes.plain(np.zeros((0, size), np.int32), self.kind)
            while waiting := pending.pop(size, None):
                fresh = Shapes.joined(waiting).unique()
                fresh = fresh[seen.find(fresh) < 0]
                seen = Shapes.joined([seen, fresh])
                quota.check(len(seen), seen.numbers, "subepisodes")
                for _, smaller in fresh.subepisodes(self.kind):
                    numbers = self.find(smaller)
                    covered[numbers[numbers >= 0]] = True
                    if (numbers < 0).any():
                        pending[smaller.size].append(smaller[numbers < 0].unique())
        return self.where(~covered)
