"""A set of counted episodes, held as columns, with a limit on its size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from chronoc.arrays import run_numbers
from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.mining.episodes import orders
from chronoc.mining.episodes.episode_array import EpisodeArray
from chronoc.model.episode import Episode
from chronoc.options import EpisodeKind

MAX_EPISODES = 2_000_000
"""The default limit, under which a search needs less than 1 GB beyond the log."""
NUMBERS_EACH = 12
"""An episode that takes more integers than this to store counts as several against the limit."""


@dataclass
class Quota:
    """A `limit` on the number of results. `remedy` tells the user which options to change."""

    limit: int
    remedy: str
    spent: float = 0

    def check(self, count: int, numbers: int = 1, what: str = "episodes") -> None:
        """Stop if `count` more results, of so many `numbers` each, do not fit."""
        if self.spent + count * max(1, numbers / NUMBERS_EACH) > self.limit:
            raise LimitError(
                f"the result explodes: its {what} would need more memory than {self.limit:,} short episodes,"
                f" so the search stopped and gives none. {self.remedy}"
                " With more memory, raise --max-episodes."
            )

    def spend(self, count: int, numbers: int = 1, what: str = "episodes") -> None:
        self.check(count, numbers, what)
        self.spent += count * max(1, numbers / NUMBERS_EACH)


@dataclass(frozen=True)
class Catalogue:
    """Episodes are numbered from the smallest size to the largest. `by_sequence` may have no column."""

    kind: EpisodeKind
    by_size: dict[int, EpisodeArray]
    counts: Int64s
    by_sequence: Int64s

    @classmethod
    def of(cls, kind: EpisodeKind, groups: Iterable[tuple[EpisodeArray, Int64s, Int64s]]) -> "Catalogue":
        """From groups of episodes of one size, each with its counts and its counts by sequence."""
        ordered = sorted((group for group in groups if len(group[0])), key=lambda group: group[0].size)
        if not ordered:
            return cls(kind, {}, np.zeros(0, np.int64), np.zeros((0, 0), np.int64))
        array, counts, by_sequence = zip(*ordered, strict=True)
        sizes = defaultdict(list)
        for group in array:
            sizes[group.size].append(group)
        by_size = {size: EpisodeArray.joined(same) for size, same in sizes.items()}
        return cls(kind, by_size, np.concatenate(counts), np.concatenate(by_sequence))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def numbers(self) -> dict[int, slice]:
        """The numbers of the episodes of each size."""
        ends = np.cumsum([len(array) for array in self.by_size.values()]).tolist()
        return {
            size: slice(end - len(self.by_size[size]), end)
            for size, end in zip(self.by_size, ends, strict=True)
        }

    @cached_property
    def sizes(self) -> Int64s:
        return np.repeat(np.array([*self.by_size], np.int64), [len(same) for same in self.by_size.values()])

    def where(self, kept: Flags) -> "Catalogue":
        groups = ((self.by_size[size], at, kept[at]) for size, at in self.numbers.items())
        return self.of(
            self.kind,
            ((same[rows], self.counts[at][rows], self.by_sequence[at][rows]) for same, at, rows in groups),
        )

    def find(self, sought: EpisodeArray) -> Int64s:
        """The number of each of `sought`, or -1."""
        if sought.size not in self.by_size:
            return np.full(len(sought), -1)
        rows = self.by_size[sought.size].find(sought)
        return np.where(rows < 0, -1, rows + self.numbers[sought.size].start)

    def subepisodes(self) -> Iterator[tuple[Int64s, Int64s]]:
        """Batches of episodes, with an immediate subepisode of each. The catalogue must hold them all."""
        for size, array in self.by_size.items():
            for rows, smaller in array.subepisodes(self.kind):
                yield rows + self.numbers[size].start, self.find(smaller)

    def maximal(self, quota: Quota) -> "Catalogue":
        """The episodes that are a subepisode of no other."""
        return self.where(~self._covered(quota))

    def closed(self, is_monotone: bool, quota: Quota) -> Flags:
        """Flag the episodes that are a subepisode of no other with the same count.

        If the frequency `is_monotone`, a count never rises as an episode grows. Then all the episodes between
        two of one count have that count too, and immediate subepisodes are enough.
        """
        covered = np.zeros(len(self), np.bool_)
        if is_monotone:
            for larger, smaller in self.subepisodes():
                covered[smaller[(smaller >= 0) & (self.counts[smaller] == self.counts[larger])]] = True
        else:
            counts, sizes = np.unique(self.counts, return_counts=True)
            for count in counts[sizes > 1]:
                equal = self.counts == count
                covered[equal] = self.where(equal)._covered(quota)
        return ~covered

    def _covered(self, quota: Quota) -> Flags:
        """Flag the episodes that are a subepisode of another.

        Under the "head" and "minimal" frequencies a subepisode may be infrequent, so those are followed too.
        """
        covered = np.zeros(len(self), np.bool_)
        pending = defaultdict(list, {size: [array] for size, array in self.by_size.items()})
        for size in range(max(self.by_size, default=0), 0, -1):
            seen = EpisodeArray.plain(np.zeros((0, size), np.int32), self.kind)
            while waiting := pending.pop(size, None):
                fresh = EpisodeArray.joined(waiting).unique()
                fresh = fresh[seen.find(fresh) < 0]
                seen = EpisodeArray.joined([seen, fresh])
                quota.check(len(seen), seen.numbers, "subepisodes")
                for _, smaller in fresh.subepisodes(self.kind):
                    numbers = self.find(smaller)
                    covered[numbers[numbers >= 0]] = True
                    if (numbers < 0).any():
                        pending[smaller.size].append(smaller[numbers < 0].unique())
        return covered


def frame_of(catalogue: Catalogue, numbers: Int64s, names: pl.Series, total: int) -> pl.DataFrame:
    """A row for each of `numbers`. `names` are those of the types, and a frequency is a share of `total`."""
    groups = [_columns(EpisodeArray.plain(np.zeros((0, 1), np.int32), catalogue.kind), catalogue.kind, names)]
    sizes = catalogue.sizes[numbers]
    for size in np.unique(sizes).tolist():
        rows = numbers[sizes == size] - catalogue.numbers[size].start
        groups.append(_columns(catalogue.by_size[size][rows], catalogue.kind, names))
    counts = catalogue.counts[numbers]
    places = np.argsort(np.argsort(sizes, kind="stable"))
    return pl.concat(groups)[places].with_columns(count=counts, frequency=counts / float(total or 1))


def episodes_in(frame: pl.DataFrame) -> Iterator[Episode]:
    """An `Episode` for each row of a frame from `frame_of`."""
    if "order" in frame.columns:
        return (Episode(*row) for row in frame.select("events", "order").iter_rows())
    return (Episode.stepwise(*steps) for (steps,) in frame.select("steps").iter_rows())


def _columns(array: EpisodeArray, kind: EpisodeKind, names: pl.Series) -> pl.DataFrame:
    types, pairs = _in_order(array) if kind == "partial" else (array.types, np.zeros((0, 3), np.int64))
    events = names.gather(types.ravel())
    columns = {"events": _lists(events, np.full(len(array), array.size))}
    if kind == "serial":
        chain = np.column_stack([np.arange(array.size - 1), np.arange(1, array.size)])
        columns["order"] = _pair_lists(chain, np.array([len(chain)])).new_from_index(0, len(array))
    elif kind != "stepwise":
        columns["order"] = _pair_lists(pairs[:, 1:], np.bincount(pairs[:, 0], minlength=len(array)))
    if kind in ("serial", "stepwise"):
        begins = ~array.links
        steps = _lists(events, np.diff(np.flatnonzero(begins), append=begins.size))
        columns["steps"] = _lists(steps, begins.sum(axis=1))
    return pl.DataFrame(columns)


def _in_order(array: EpisodeArray) -> tuple[Int32s, Int64s]:
    """The types with earlier events first, and each (episode, i, j) of the transitive reductions."""
    events = np.argsort(np.bitwise_count(array.links), axis=1, kind="stable")
    rows = np.arange(len(array))[:, None]
    covers = orders.reduction(array.links)[rows[:, :, None], events[:, :, None], events[:, None, :]]
    return array.types[rows, events], np.argwhere(covers)


def _pair_lists(pairs: Int64s, lengths: Int64s) -> pl.Series:
    return _lists(_lists(pl.Series(pairs.ravel()), np.full(len(pairs), 2)), lengths)


def _lists(items: pl.Series, lengths: Int64s) -> pl.Series:
    """`items` cut into lists of these lengths."""
    if len(items) and lengths.min() == lengths.max() and not items.dtype.is_nested():
        return items.reshape((len(lengths), int(lengths[0]))).arr.to_list()
    owners = pl.Series(run_numbers(lengths)).set_sorted()
    filled = pl.DataFrame({"owner": owners, "item": items}).group_by("owner", maintain_order=True).agg("item")
    lists = pl.concat([pl.Series([[]], dtype=pl.List(items.dtype)), filled["item"]])
    return lists.gather(np.cumsum(lengths > 0) * (lengths > 0))
