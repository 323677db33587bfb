"""The level-wise (Apriori) search for frequent episodes, and estimates of the size of its result.

A candidate is a frequent prefix, extended by the last symbol of an episode with the same parent. No episode
is missed, because episodes are pruned by a bound that no extension can exceed. That bound is the count itself
under every frequency except "minimal", whose bounds come from `SlidingWindows.measure`.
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
from chronoc.mining.episodes.counting import EpisodeCounter, EpisodeCounts, Extensions
from chronoc.mining.episodes.episode_array import EpisodeArray
from chronoc.options import EpisodeKind
from chronoc.progress import stage

SAMPLED_ORDERS = 64
"""How many partial orders with each number of ordered pairs are sampled for an estimate."""


def frequent_orders(counter: EpisodeCounter, multisets: EpisodeArray, threshold: int) -> float:
    """An unbiased estimate of how many partial orders on these multisets reach `threshold`.

    A weighted sample of orders grows by one pair at a time. Each weight is divided by the number of looser
    orders from which the order can be reached.
    """
    random, total = np.random.default_rng(0), 0.0
    picked = np.unique(random.choice(len(multisets), SAMPLED_ORDERS))
    sample, weights = multisets[picked], np.full(len(picked), len(multisets) / len(picked))
    while len(sample):
        parents, stricter = _distinct(sample, *orders.stricter(sample.types, sample.links))
        if not len(stricter):
            break
        children, _ = _distinct(stricter, *orders.looser(stricter.types, stricter.links))
        weights = weights[parents] / np.bincount(children)
        picked, times = np.unique(
            random.choice(len(weights), SAMPLED_ORDERS, p=weights / weights.sum()), return_counts=True
        )
        sample, weights = stricter[picked], times * weights.sum() / SAMPLED_ORDERS
        counts = counter.count_orders(sample.types, sample.links)
        total += weights[counts.total >= threshold].sum()
        sample, weights = sample[counts.bound >= threshold], weights[counts.bound >= threshold]
    return total


def _distinct(array: EpisodeArray, rows: Int64s, before: Int64s) -> tuple[Int64s, EpisodeArray]:
    """The distinct pairs of a row and one of its neighbouring orders."""
    pairs = np.unique(np.column_stack([rows, before]), axis=0)
    return pairs[:, 0], EpisodeArray(array.types[pairs[:, 0]], np.ascontiguousarray(pairs[:, 1:]))


DESCENT = 4
"""The search for the top episodes divides its threshold by this each time that it finds too few."""
SAMPLE, MARGIN = 48, 100
"""An estimate samples `SAMPLE` episodes of each length. At `MARGIN` times the limit, it ends the search."""
ORDERS_MARGIN = 5
"""The margin for an estimate of partial orders, which is far more accurate."""
_HIGHEST = 2**62


class Level(NamedTuple):
    """Episodes of one length in lexicographic order, each with the row of its prefix in the level before.

    A score is the highest threshold at which the episode is frequent.
    """

    symbols: Int32s
    parents: Int64s
    counts: EpisodeCounts
    scores: Int64s

    def take(self, rows: Flags) -> "Level":
        return Level(self.symbols[rows], self.parents[rows], self.counts.take(rows), self.scores[rows])


class NextLevel(NamedTuple):
    """The candidates of the next level.

    `sizes` has the number of events in each symbol, `inherited` the score of each prefix, and `alone` the
    count of each symbol by itself.
    """

    counter: EpisodeCounter
    sizes: Int64s
    kind: EpisodeKind | None
    candidates: Extensions
    inherited: Int64s
    alone: Int64s

    @property
    def ordered(self) -> bool:
        return self.kind in ("serial", "stepwise")

    def take(self, rows: Int64s) -> "NextLevel":
        prefixes, choices, spans, weights = self.candidates
        candidates = Extensions(prefixes[rows], choices, spans[rows], weights[rows])
        return self._replace(candidates=candidates, inherited=self.inherited[rows])


class ScoredEpisodes(NamedTuple):
    array: EpisodeArray
    counts: Int64s
    by_sequence: Int64s
    scores: Int64s

    def take(self, rows: Flags) -> "ScoredEpisodes":
        return ScoredEpisodes(self.array[rows], self.counts[rows], self.by_sequence[rows], self.scores[rows])


@dataclass
class EpisodeSearch:
    """One search of a log with so many `types`. With `top`, `threshold` rises as episodes are found."""

    counter: EpisodeCounter
    types: int
    kind: EpisodeKind
    threshold: int
    max_size: int
    quota: Quota
    top: int | None = None
    _found: list[ScoredEpisodes] = field(default_factory=list)
    _counts_each: int = 0

    def run(self) -> Catalogue:
        if self.kind == "stepwise":
            self._search_steps()
            return self._catalogue()
        sizes = self._unordered()
        # Estimate all sizes before ordering any. With `top`, go one by one, as each raises the threshold.
        for multisets in sizes if self.top else list(sizes):
            self._search_orders(multisets)
        return self._catalogue()

    def _unordered(self) -> Iterator[EpisodeArray]:
        """Record the episodes of each length. For partial orders, yield the multisets to be ordered."""
        expected = 0.0
        for level in self._levels(self.counter, np.ones(self.types, np.int64), self.kind):
            array = EpisodeArray.plain(level.symbols, self.kind)
            self._keep(array, level.counts, level.scores)
            if self.kind != "partial" or not len(multisets := array[level.counts.bound >= self.threshold]):
                continue
            if multisets.size > orders.MAX_EVENTS:
                raise LimitError(f"a partial order has at most {orders.MAX_EVENTS} events. Set --max-size.")
            if not self.top and len(multisets) * 3 ** comb(multisets.size, 2) > self.quota.limit:
                expected += frequent_orders(self.counter, multisets, self.threshold)
                self.quota.check(int(expected / ORDERS_MARGIN), multisets.numbers)
            yield multisets

    def _levels(self, counter: EpisodeCounter, sizes: Int64s, kind: EpisodeKind | None) -> Iterator[Level]:
        """Each level of episodes over symbols of ascending `sizes`. With no `kind`, they are sets."""
        symbols = np.arange(len(sizes), dtype=np.int32)
        spans = np.column_stack([symbols, symbols + 1]).astype(np.int64)
        singles = Extensions(np.zeros((len(sizes), 0), np.int32), symbols, spans, np.ones_like(sizes))
        next_level = NextLevel(
            counter, sizes, kind, singles, np.full_like(sizes, _HIGHEST), np.zeros_like(sizes)
        )
        # One multiset has many partial orders.
        estimate_above = (
            self.quota.limit // (200 if kind == "partial" else 20) if self.top is None else _HIGHEST
        )
        while len(next_level.inherited):
            if (
                np.diff(next_level.candidates.spans).sum() > estimate_above
                and next_level.candidates.prefixes.size
            ):
                self._estimate_size(next_level)
                estimate_above = _HIGHEST
            level = self._count(next_level)
            yield level
            next_level = self._advance(next_level, level)

    def _count(self, next_level: NextLevel) -> Level:
        prefixes = next_level.candidates.prefixes
        check = partial(self.quota.check, numbers=prefixes.shape[1] + 1 + self._counts_each)
        picks, counts = next_level.counter.count_extensions(next_level.candidates, self.threshold, check)
        parents, last = picks.T
        rows, scores = np.column_stack([prefixes[parents], last.astype(np.int32)]), counts.total
        if not prefixes.size:
            next_level.alone[last], parents = counts.total, np.zeros_like(parents)
        elif next_level.ordered:  # Under "head", an episode can be more frequent than its last symbol.
            scores = np.minimum(scores, np.minimum(next_level.inherited[parents], next_level.alone[last]))
        return Level(rows, parents, counts, scores)

    def _advance(self, next_level: NextLevel, level: Level) -> NextLevel:
        level = level.take(level.counts.bound >= self.threshold)
        spans = self._spans(next_level, level)
        grows = (spans[:, 0] < spans[:, 1]) & ((level.scores >= self.threshold) | (not next_level.ordered))
        candidates = Extensions(level.symbols, level.symbols[:, -1].copy(), spans, level.counts.bound)
        return next_level._replace(candidates=candidates, inherited=level.scores).take(np.flatnonzero(grows))

    def _estimate_size(self, next_level: NextLevel) -> None:
        """Stop early if a sample of the search shows that the result would be far too large.

        This is Knuth's (1975) unbiased estimate of the size of a search tree.
        """
        random, each, total = np.random.default_rng(0), 1.0, 0.0
        while prefixes := len(next_level.inherited):
            sample = np.sort(random.choice(prefixes, min(prefixes, SAMPLE), replace=False))
            next_level, each = next_level.take(sample), each * prefixes / len(sample)
            level = self._count(next_level)
            total += each * np.count_nonzero(level.scores >= self.threshold)
            self.quota.check(int(total / MARGIN))
            next_level = self._advance(next_level, level)

    def _spans(self, next_level: NextLevel, level: Level) -> Int64s:
        """For each episode, the range of its siblings whose last symbol may extend it."""
        sizes = next_level.sizes
        family, last = level.parents * len(sizes), level.symbols[:, -1]
        lowest = np.zeros_like(last) if next_level.ordered else last + (next_level.kind is None)
        too_large = np.searchsorted(sizes, self.max_size - sizes[level.symbols].sum(axis=1), side="right")
        return np.column_stack([np.searchsorted(family + last, family + end) for end in (lowest, too_large)])

    def _search_steps(self) -> None:
        """Find the frequent sets of simultaneous types, then serial episodes with those as symbols."""
        steps = []
        for level in self._levels(self.counter.simultaneous(), np.ones(self.types, np.int64), None):
            links = np.broadcast_to(np.arange(level.symbols.shape[1]) > 0, level.symbols.shape)
            self._keep(EpisodeArray(level.symbols, links), level.counts, level.scores)
            steps.append(level.take(level.scores > 0).symbols)
        if any(map(len, steps[1:])):
            counter = self.counter.over_steps(
                steps, lambda dates: self.quota.check(dates // NUMBERS_EACH, what="steps")
            )
        else:
            counter, steps = self.counter, [np.arange(self.types, dtype=np.int32)[:, None]]
        sizes = np.concatenate([np.full(len(rows), rows.shape[1]) for rows in steps])
        types, firsts = np.concatenate([rows.ravel() for rows in steps]), np.cumsum(sizes) - sizes
        for level in self._levels(counter, sizes, "stepwise"):
            totals = sizes[level.symbols].sum(axis=1)
            for size in np.unique(totals).tolist() if level.symbols.shape[1] > 1 else ():
                same = level.take(totals == size)
                symbols = same.symbols.ravel()
                within = ranges(sizes[symbols]).reshape(-1, size)
                events = np.repeat(firsts[symbols], sizes[symbols]).reshape(-1, size) + within
                self._keep(EpisodeArray(types[events], within > 0), same.counts, same.scores)

    def _search_orders(self, frontier: EpisodeArray) -> None:
        """From parallel episodes of one size, add one pair at a time to their orders."""
        with stage(f"ordering episodes of size {frontier.size}"):
            while len(frontier):
                stricter: list[EpisodeArray] = []
                for first, batch in frontier.batches(growth=frontier.size**2):
                    candidates = _stricter(frontier, first, batch)
                    counts = self.counter.count_orders(candidates.types, candidates.links)
                    stricter.append(candidates[counts.bound >= self.threshold])
                    self._keep(candidates, counts, counts.total)
                    self.quota.check(sum(map(len, stricter)), frontier.numbers)
                frontier = EpisodeArray.joined(stricter)

    def _keep(self, array: EpisodeArray, counts: EpisodeCounts, scores: Int64s) -> None:
        """Record the frequent episodes. With `top`, keep only the best, and raise the threshold."""
        kept = scores >= self.threshold
        self._counts_each = 2 * counts.by_sequence.shape[1]
        self._found.append(ScoredEpisodes(array, counts.total, counts.by_sequence, scores).take(kept))
        if self.top is None:
            self.quota.spend(int(kept.sum()), array.numbers + self._counts_each)
            return
        scores = np.concatenate([found.scores for found in self._found])
        if len(scores) >= self.top:
            # Ties go to the episode found first, so that none is kept without its subepisodes.
            best = np.argsort(-scores, kind="stable")[: self.top]
            self.threshold = int(scores[best[-1]]) + 1
            stays = np.isin(np.arange(len(scores)), best)
            masks = np.split(stays, np.cumsum([len(found.scores) for found in self._found])[:-1])
            self._found = [one.take(rows) for one, rows in zip(self._found, masks, strict=True) if rows.any()]

    def _catalogue(self) -> Catalogue:
        return Catalogue.of(self.kind, (found[:3] for found in self._found))


def _stricter(frontier: EpisodeArray, first: int, batch: EpisodeArray) -> EpisodeArray:
    """The orders that have all their looser ones in `frontier`, and the first of those in `batch`."""
    rows, before = orders.stricter(batch.types, batch.links)
    candidates = EpisodeArray(batch.types[rows], before).unique()
    rows, before = orders.looser(candidates.types, candidates.links)
    earliest = np.full(len(candidates), len(frontier))
    np.minimum.at(earliest, rows, frontier.find(EpisodeArray(candidates.types[rows], before)))
    return candidates[earliest >= first]


def frequent(
    counter: EpisodeCounter, types: int, kind: EpisodeKind, threshold: int, max_size: int, quota: Quota
) -> Catalogue:
    """Every episode whose count is at least `threshold`."""
    return EpisodeSearch(counter, types, kind, threshold, max_size, quota).run()


def most_frequent(
    counter: EpisodeCounter,
    types: int,
    kind: EpisodeKind,
    threshold: int,
    max_size: int,
    quota: Quota,
    top: int,
) -> Catalogue:
    """The `top` most frequent episodes. The threshold is lowered in steps, since a low one is costly."""
    alone = np.sort(frequent(counter, types, "serial", threshold, 1, Quota(types, "")).counts)[::-1]
    trial = int(alone[min(top, len(alone)) // 2]) if len(alone) else threshold
    while True:
        found = EpisodeSearch(counter, types, kind, max(trial, threshold), max_size, quota, top).run()
        if len(found) == top or trial <= threshold:
            return found
        trial //= DESCENT
