"""The search for frequent episodes, one length at a time.

A candidate is a frequent prefix with the last letter of one of its siblings. That loses nothing as long as
siblings are kept by a bound that no extension exceeds: the count itself under `windows`, `nonoverlapping` and
`sequences`, and under `head`, since the first letter never changes. `Windows.scale` has those for `minimal`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np

from chronoc.arrays import ranges
from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.mining.episodes import orders
from chronoc.mining.episodes.catalogue import NUMBERS_EACH, Catalogue, Quota
from chronoc.mining.episodes.counting import Counter, Counts, Extensions
from chronoc.mining.episodes.shapes import Kind, Shapes
from chronoc.progress import stage

FOLLOWED = 64
"""How many orders with each number of pairs are counted."""


def frequent_orders(counter: Counter, multisets: Shapes, floor: int) -> float:
    """An unbiased estimate of how many orders on these multisets reach `floor`.

    A weighted sample gains a pair at a time. The looser orders that lead to one share its weight.
    """
    random, total = np.random.default_rng(0), 0.0
    picked = np.unique(random.choice(len(multisets), FOLLOWED))
    sample, weights = multisets[picked], np.full(len(picked), len(multisets) / len(picked))
    while len(sample):
        parents, stricter = _distinct(sample, *orders.stricter(sample.types, sample.links))
        if not len(stricter):
            break
        children, _ = _distinct(stricter, *orders.looser(stricter.types, stricter.links))
        weights = weights[parents] / np.bincount(children)
        picked, times = np.unique(
            random.choice(len(weights), FOLLOWED, p=weights / weights.sum()), return_counts=True
        )
        sample, weights = stricter[picked], times * weights.sum() / FOLLOWED
        counts = counter.count_orders(sample.types, sample.links)
        total += weights[counts.total >= floor].sum()
        sample, weights = sample[counts.bound >= floor], weights[counts.bound >= floor]
    return total


def _distinct(shapes: Shapes, rows: Int64s, before: Int64s) -> tuple[Int64s, Shapes]:
    """Some rows, each with a neighbouring order, without repeats."""
    pairs = np.unique(np.column_stack([rows, before]), axis=0)
    return pairs[:, 0], Shapes(shapes.types[pairs[:, 0]], np.ascontiguousarray(pairs[:, 1:]))


DESCENT = 4
"""What a search for the top episodes divides its threshold by, each time that it finds too few."""
SAMPLE, MARGIN = 48, 100
"""A forecast follows so many episodes of each length, and must pass the limit so many times over."""
ORDERS_MARGIN = 5
"""The same for a forecast of partial orders, which errs far less."""
_HIGHEST = 2**62


class Level(NamedTuple):
    """Episodes of one length in lexicographic order, each with the row of its prefix in the level before.

    A score is the highest threshold at which the episode is frequent.
    """

    letters: Int32s
    parents: Int64s
    counts: Counts
    scores: Int64s

    def take(self, rows: Flags) -> "Level":
        return Level(self.letters[rows], self.parents[rows], self.counts.take(rows), self.scores[rows])


class Front(NamedTuple):
    """The next candidates of a search, with their prefixes' scores and the count of each letter alone."""

    counter: Counter
    sizes: Int64s
    kind: Kind | None
    candidates: Extensions
    inherited: Int64s
    alone: Int64s

    @property
    def ordered(self) -> bool:
        return self.kind in ("serial", "stepwise")

    def take(self, rows: Int64s) -> "Front":
        prefixes, choices, spans, weights = self.candidates
        candidates = Extensions(prefixes[rows], choices, spans[rows], weights[rows])
        return self._replace(candidates=candidates, inherited=self.inherited[rows])


class Found(NamedTuple):
    shapes: Shapes
    counts: Int64s
    by_sequence: Int64s
    scores: Int64s

    def take(self, rows: Flags) -> "Found":
        return Found(self.shapes[rows], self.counts[rows], self.by_sequence[rows], self.scores[rows])


@dataclass
class EpisodeSearch:
    """One search of a log with so many `types`. With `top`, `floor` rises as episodes are found."""

    counter: Counter
    types: int
    kind: Kind
    floor: int
    max_size: int
    quota: Quota
    top: int | None = None
    _found: list[Found] = field(default_factory=list)
    _counts_each: int = 0

    def run(self) -> Catalogue:
        if self.kind == "stepwise":
            self._search_steps()
            return self._catalogue()
        sizes = self._unordered()
        # Every size is forecast before any is ordered, unless ordering one may raise the floor for the next.
        for multisets in sizes if self.top else list(sizes):
            self._search_orders(multisets)
        return self._catalogue()

    def _unordered(self) -> Iterator[Shapes]:
        """Keep the episodes of each length. For partial orders, give the multisets to be ordered."""
        expected = 0.0
        for level in self._levels(self.counter, np.ones(self.types, np.int64), self.kind):
            shapes = Shapes.plain(level.letters, self.kind)
            self._keep(shapes, level.counts, level.scores)
            if self.kind != "partial" or not len(multisets := shapes[level.counts.bound >= self.floor]):
                continue
            if multisets.size > orders.MAX_EVENTS:
                raise LimitError(f"a partial order has at most {orders.MAX_EVENTS} events. Set --max-size.")
            if not self.top and len(multisets) * 3 ** comb(multisets.size, 2) > self.quota.limit:
                expected += frequent_orders(self.counter, multisets, self.floor)
                self.quota.check(int(expected / ORDERS_MARGIN), multisets.numbers)
            yield multisets

    def _levels(self, counter: Counter, sizes: Int64s, kind: Kind | None) -> Iterator[Level]:
        """Episodes over letters of ascending `sizes`. Those of no `kind` are sets of distinct letters."""
        letters = np.arange(len(sizes), dtype=np.int32)
        spans = np.column_stack([letters, letters + 1]).astype(np.int64)
        singles = Extensions(np.zeros((len(sizes), 0), np.int32), letters, spans, np.ones_like(sizes))
        front = Front(counter, sizes, kind, singles, np.full_like(sizes, _HIGHEST), np.zeros_like(sizes))
        # One multiset has many partial orders.
        many = self.quota.limit // (200 if kind == "partial" else 20) if self.top is None else _HIGHEST
        while len(front.inherited):
            if np.diff(front.candidates.spans).sum() > many and front.candidates.prefixes.size:
                self._forecast(front)
                many = _HIGHEST
            level = self._count(front)
            yield level
            front = self._advance(front, level)

    def _count(self, front: Front) -> Level:
        prefixes = front.candidates.prefixes
        check = partial(self.quota.check, numbers=prefixes.shape[1] + 1 + self._counts_each)
        picks, counts = front.counter.count_extensions(front.candidates, self.floor, check)
        parents, last = picks.T
        rows, scores = np.column_stack([prefixes[parents], last.astype(np.int32)]), counts.total
        if not prefixes.size:
            front.alone[last], parents = counts.total, np.zeros_like(parents)
        elif front.ordered:  # under `head`, an episode can outnumber a step of its own
            scores = np.minimum(scores, np.minimum(front.inherited[parents], front.alone[last]))
        return Level(rows, parents, counts, scores)

    def _advance(self, front: Front, level: Level) -> Front:
        level = level.take(level.counts.bound >= self.floor)
        spans = self._spans(front, level)
        grows = (spans[:, 0] < spans[:, 1]) & ((level.scores >= self.floor) | (not front.ordered))
        candidates = Extensions(level.letters, level.letters[:, -1].copy(), spans, level.counts.bound)
        return front._replace(candidates=candidates, inherited=level.scores).take(np.flatnonzero(grows))

    def _forecast(self, front: Front) -> None:
        """Stop now if a sample of the search, followed to its end, shows that the result is far too large.

        The estimate is unbiased (Knuth, 1975), and an explosion passes any margin within a few lengths.
        """
        random, each, total = np.random.default_rng(0), 1.0, 0.0
        while prefixes := len(front.inherited):
            sample = np.sort(random.choice(prefixes, min(prefixes, SAMPLE), replace=False))
            front, each = front.take(sample), each * prefixes / len(sample)
            level = self._count(front)
            total += each * np.count_nonzero(level.scores >= self.floor)
            self.quota.check(int(total / MARGIN))
            front = self._advance(front, level)

    def _spans(self, front: Front, level: Level) -> Int64s:
        """For each episode, the rows of the siblings whose last letter may extend it."""
        sizes = front.sizes
        family, last = level.parents * len(sizes), level.letters[:, -1]
        lowest = np.zeros_like(last) if front.ordered else last + (front.kind is None)
        too_large = np.searchsorted(sizes, self.max_size - sizes[level.letters].sum(axis=1), side="right")
        return np.column_stack([np.searchsorted(family + last, family + end) for end in (lowest, too_large)])

    def _search_steps(self) -> None:
        """Find the frequent sets of simultaneous types, then serial episodes with those as letters."""
        steps = []
        for level in self._levels(self.counter.simultaneous(), np.ones(self.types, np.int64), None):
            links = np.broadcast_to(np.arange(level.letters.shape[1]) > 0, level.letters.shape)
            self._keep(Shapes(level.letters, links), level.counts, level.scores)
            steps.append(level.take(level.scores > 0).letters)
        if any(map(len, steps[1:])):
            counter = self.counter.over_steps(
                steps, lambda dates: self.quota.check(dates // NUMBERS_EACH, what="steps")
            )
        else:
            counter, steps = self.counter, [np.arange(self.types, dtype=np.int32)[:, None]]
        sizes = np.concatenate([np.full(len(rows), rows.shape[1]) for rows in steps])
        types, firsts = np.concatenate([rows.ravel() for rows in steps]), np.cumsum(sizes) - sizes
        for level in self._levels(counter, sizes, "stepwise"):
            totals = sizes[level.letters].sum(axis=1)
            for size in np.unique(totals).tolist() if level.letters.shape[1] > 1 else ():
                same = level.take(totals == size)
                letters = same.letters.ravel()
                within = ranges(sizes[letters]).reshape(-1, size)
                events = np.repeat(firsts[letters], sizes[letters]).reshape(-1, size) + within
                self._keep(Shapes(types[events], within > 0), same.counts, same.scores)

    def _search_orders(self, frontier: Shapes) -> None:
        """From parallel episodes of one size, add one pair at a time to their orders."""
        with stage(f"ordering episodes of size {frontier.size}"):
            while len(frontier):
                stricter: list[Shapes] = []
                for first, batch in frontier.batches(growth=frontier.size**2):
                    candidates = _stricter(frontier, first, batch)
                    counts = self.counter.count_orders(candidates.types, candidates.links)
                    stricter.append(candidates[counts.bound >= self.floor])
                    self._keep(candidates, counts, counts.total)
                    self.quota.check(sum(map(len, stricter)), frontier.numbers)
                frontier = Shapes.joined(stricter)

    def _keep(self, shapes: Shapes, counts: Counts, scores: Int64s) -> None:
        kept = scores >= self.floor
        self._counts_each = 2 * counts.by_sequence.shape[1]
        self._found.append(Found(shapes, counts.total, counts.by_sequence, scores).take(kept))
        if self.top is None:
            self.quota.spend(int(kept.sum()), shapes.numbers + self._counts_each)
            return
        scores = np.concatenate([found.scores for found in self._found])
        if len(scores) >= self.top:
            # Of equal scores, the first found stay: so an episode never stays without its subepisodes.
            best = np.argsort(-scores, kind="stable")[: self.top]
            self.floor = int(scores[best[-1]]) + 1
            stays = np.isin(np.arange(len(scores)), best)
            parts = np.split(stays, np.cumsum([len(found.scores) for found in self._found])[:-1])
            self._found = [one.take(rows) for one, rows in zip(self._found, parts, strict=True) if rows.any()]

    def _catalogue(self) -> Catalogue:
        return Catalogue.of(self.kind, (found[:3] for found in self._found))


def _stricter(frontier: Shapes, first: int, batch: Shapes) -> Shapes:
    """The orders that have all their looser ones in `frontier`, and the first of those in `batch`."""
    rows, before = orders.stricter(batch.types, batch.links)
    candidates = Shapes(batch.types[rows], before).unique()
    rows, before = orders.looser(candidates.types, candidates.links)
    earliest = np.full(len(candidates), len(frontier))
    np.minimum.at(earliest, rows, frontier.find(Shapes(candidates.types[rows], before)))
    return candidates[earliest >= first]


def frequent(counter: Counter, types: int, kind: Kind, floor: int, max_size: int, quota: Quota) -> Catalogue:
    """Every episode whose count is at least `floor`."""
    return EpisodeSearch(counter, types, kind, floor, max_size, quota).run()


def most_frequent(
    counter: Counter, types: int, kind: Kind, floor: int, max_size: int, quota: Quota, top: int
) -> Catalogue:
    """The `top` of those. The threshold comes down from above, since a low one may explode."""
    alone = np.sort(frequent(counter, types, "serial", floor, 1, Quota(types, "")).counts)[::-1]
    trial = int(alone[min(top, len(alone)) // 2]) if len(alone) else floor
    while True:
        found = EpisodeSearch(counter, types, kind, max(trial, floor), max_size, quota, top).run()
        if len(found) == top or trial <= floor:
            return found
        trial //= DESCENT
