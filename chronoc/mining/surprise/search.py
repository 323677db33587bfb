"""The search: find significant pairs, grow each into a tree, then rank the trees and drop redundant ones."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s, on_threads
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.delay_scan import Anchors, neighbours, peaks
from chronoc.mining.surprise.growth import KEPT_SHARE, TreeGrower
from chronoc.mining.surprise.links import LinkFit, RoughLink
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.mining.surprise.trees import Link, LinkTree, SearchContext
from chronoc.model.rounding import round_number
from chronoc.progress import stage

LEAST_ROWS = 3
"""A type with fewer rows than this cannot be told from chance."""


class Seeds:
    """Finds the pairs of types from which trees grow. Rows that the grower has `covered` start no pair."""

    def __init__(self, grower: TreeGrower, context: SearchContext) -> None:
        self._grower, self._context = grower, context
        self._search_log, self._covered = grower.search_log, grower.covered
        self._needed = links.threshold(len(grower.types) ** 2)
        self._nothing = grower.row_mask()
        self._samples: dict[int, Anchors] = {}
        self._paired_types: set[int] = set()

    def rough_links(self, searched: Flags) -> list[RoughLink]:
        """Every promising pair, once from each of its ends, best first.

        On a second call, a type that was in no pair before is scanned on the held-out rows only.
        """
        again = bool(self._samples)
        with stage("looking for pairs", len(self._grower.types)) as advance:

            def scan(type_: int) -> list[RoughLink]:
                rows = self._search_log.held_out if again and type_ not in self._paired_types else searched
                anchors = self._sample(type_)
                anchors = anchors.at(rows[anchors.own] & ~self._covered[anchors.own])
                advance(1)
                return self._around(type_, anchors) if len(anchors.own) >= LEAST_ROWS else []

            rough_links = [rough for found in on_threads(scan, self._grower.types) for rough in found]
        self._paired_types = {type_ for rough in rough_links for type_ in (rough.start, rough.end)}
        return sorted(rough_links, reverse=True)

    def _sample(self, type_: int) -> Anchors:
        if type_ not in self._samples:
            search_log, rows = self._search_log, self._search_log.rows_of(type_)
            places, weights = search_log.sample(rows, search_log.burst_weights(rows), self._grower.all_types)
            self._samples[type_] = search_log.anchors(rows[places], weights)
        return self._samples[type_]

    def _around(self, type_: int, anchors: Anchors) -> list[RoughLink]:
        search_log, all_types = self._search_log, self._grower.all_types
        query = search_log.query._replace(floor=links.COARSE_SHARE * self._needed)
        found = peaks(anchors, neighbours(all_types, anchors, self._nothing), query)
        ends = np.flatnonzero(found["evidence"])
        if len(ends) > len(links.CONTROLS):  # periodicity pairs all types, so screen with two controls
            before, after = (
                links.control_evidence(search_log, anchors, all_types, self._nothing, n) for n in (-1, 1)
            )
            ends = ends[found["evidence"][ends] >= links.CONTROL_FACTOR * np.minimum(before, after)[ends]]
        return [RoughLink.of(found[end], type_, end) for end in ends]

    def pair(self, rough: RoughLink, searched: Flags) -> tuple[LinkTree, float] | None:
        """The pair as a tree, and the share of its matches that are beyond chance.

        Returns `None` if it is not significant, or if earlier trees explain it.
        """
        search_log, sought, sample = (
            self._search_log,
            self._grower.sought(rough.end),
            self._sample(rough.start),
        )
        if rough.start == rough.end and _is_chatter(rough):
            return None
        sample = sample.at(searched[sample.own])
        covered = self._covered[sample.own]
        hits = sample.weights * links.hit(sample, sought, rough.low, rough.high)
        explained, anchors = hits[covered].sum(), sample.at(~covered)
        if explained >= hits[~covered].sum():
            return None
        fit = links.refined(anchors, sought, self._nothing, search_log.query, (rough.low, rough.high))
        if rough.start == rough.end and (
            _is_chatter(fit) or not links.stands_out_from(anchors, sought, fit, -1 if fit.low > 0 else 1)
        ):
            return None
        if (
            fit.evidence_despite(self._grower.periodicity) >= self._needed
            and explained < fit.hits - fit.chance
            and search_log.plausible(fit.low, fit.high)
            and links.beats_controls(
                search_log, anchors, sought, self._nothing, fit, rough.evidence < self._needed
            )
        ):
            return self._pair_tree(rough, Link(0, 1, *fit[:3])), 1 - fit.chance / fit.hits
        return None

    def chatter(self, searched: Flags) -> Iterator[LinkTree]:
        """A pair for each type that repeats itself in rows that no tree explains. Best first."""
        search_log, grower, covered = self._search_log, self._grower, self._covered
        query = search_log.query._replace(least=0, floor=links.threshold(len(grower.types)))

        def scan(type_: int) -> RoughLink:
            rows = search_log.rows_of(type_)
            rows = rows[searched[rows] & ~covered[rows]]
            # Without chatter the gaps after different rows are independent, so each row has weight 1.
            places, weights = search_log.sample(rows, np.ones(len(rows)), grower.sought(type_))
            anchors = search_log.anchors(rows[places], weights)
            [peak] = peaks(anchors, neighbours(grower.sought(type_), anchors, covered), query)
            return RoughLink.of(peak, type_, type_)

        for rough in sorted(on_threads(scan, grower.types), reverse=True):
            if rough.evidence:
                high = round_number(rough.high * search_log.step, search_log.log.clock) // search_log.step
                link = Link(0, 1, 0, min(high, search_log.window), rough.evidence)
                yield replace(self._pair_tree(rough, link), chatter=True)

    def _pair_tree(self, rough: RoughLink, link: Link) -> LinkTree:
        return LinkTree(
            self._context, (self._search_log.names[rough.start], self._search_log.names[rough.end]), (link,)
        )


def _is_chatter(link: RoughLink | LinkFit) -> bool:
    """Whether a type repeats almost at once, and not after a characteristic delay."""
    return min(abs(link.low), abs(link.high)) <= max(link.high - link.low, 1)


TOP = 20
"""How many chronicles are listed by default."""
SEEDS_PER_RESULT = 2
"""How many seeds are grown for each chronicle asked for. Growth can change their ranking."""
LEAST_NOVELTY = 0.2
"""The least share of a chronicle's rows that no better chronicle explains. A mere part of a better
chronicle reaches about this share if one event in ten is lost."""
CROWDED = 8
"""A wider window skips types with more rows than this in it. A narrower window already showed their links."""
FEW_OCCURRENCES = 30
"""A tree with fewer occurrences is grown again with the held-out rows, which may make another event
significant."""


class Candidate(NamedTuple):
    """A tree fitted to the whole log. `trained` is its fit without the held-out rows, if there is one."""

    tree: LinkTree
    score: float
    trained: LinkTree | None = None
    significant: bool = True


def search(
    search_log: SearchLog, options: MiningOptions, context: SearchContext, wider: Sequence[SearchLog] = ()
) -> Iterator[Candidate]:
    """The candidates, best first. Rows that remain unexplained are searched again in each `wider` window."""
    return _Search(search_log, options, context).run(wider)


def most_listed(options: MiningOptions) -> int:
    return min(options.top or TOP, sys.maxsize // SEEDS_PER_RESULT)


def usable_types(search_log: SearchLog, options: MiningOptions, context: SearchContext) -> Flags:
    """The types that a search may add."""
    target = () if context.target is None else context.given.events[context.target].selector.types
    return (search_log.type_sizes > 0) & ~np.isin(search_log.names, [*options.exclude, *target])


class _Search:
    def __init__(self, search_log: SearchLog, options: MiningOptions, context: SearchContext) -> None:
        self._search_log, self._options, self._context = search_log, options, context
        self._usable = usable_types(search_log, options, context) & (search_log.type_sizes >= LEAST_ROWS)
        self._training = TreeGrower(search_log, options, self._usable, ~search_log.held_out)
        self._whole = self._training.searching_all()
        self._only_pairs = options.max_size == 2
        self._covered = self._training.covered
        self._seeds = Seeds(self._whole, context)
        self._paired: set[frozenset[int]] = set()

    def run(self, wider: Sequence[SearchLog]) -> Iterator[Candidate]:
        found = []
        with stage("growing chronicles") as advance:
            for training in chain([self._training], map(self._grower_of_rare_types, wider)):
                for candidate in self._candidates(training):
                    found.append(candidate)
                    advance(1)
        found = [candidate for candidate in found if self._wanted(candidate.tree)]
        if self._only_pairs:
            return iter(sorted(found, key=lambda one: -one.score))
        return chain(self._thinned(found), () if self._context.size else self._chatter())

    def _grower_of_rare_types(self, search_log: SearchLog) -> TreeGrower:
        rare = search_log.rates * search_log.window <= CROWDED
        return TreeGrower(search_log, self._options, self._usable & rare, ~search_log.held_out, self._covered)

    def _candidates(self, training: TreeGrower) -> Iterator[Candidate]:
        whole, remaining = training.searching_all(), SEEDS_PER_RESULT * max(most_listed(self._options), TOP)
        for trained in islice(self._trees(training), remaining):
            remaining -= 1
            tree = whole.refitted(trained)
            if whole.occurrences(tree).shape[1] < FEW_OCCURRENCES:
                tree = whole.grown(tree, 1.0)[0]
            unseen = trained if tree.size == trained.size else training.confirmed(tree)
            yield Candidate(tree, tree.evidence, unseen)
        # Find pairs that need the held-out rows, and second delays between types already paired.
        for tree in islice(self._trees(whole), max(remaining, TOP // 4)):
            yield Candidate(tree, tree.evidence, training.confirmed(tree))

    def _wanted(self, tree: LinkTree) -> bool:
        complete = not self._options.missing(tree.chronicle.types)
        return complete and self._whole.frequent(self._whole.occurrences(tree))

    def _trees(self, grower: TreeGrower) -> Iterator[LinkTree]:
        for seed, purity in self._extensions(grower) if self._context.size else self._pairs(grower):
            trees = grower.grown(seed, purity)
            if not self._only_pairs:
                self._covered[self._explained_rows(trees[0])] = True
            # With given events, also keep the smaller tree: an occasional event may cost much recall.
            yield from trees if self._context.size else trees[:1]

    def _pairs(self, grower: TreeGrower) -> Iterator[tuple[LinkTree, float]]:
        required = self._options.require
        for rough in self._seeds.rough_links(grower.searched):
            ends = frozenset((rough.start, rough.end))
            if required and not any(self._search_log.names[type_] in required for type_ in ends):
                continue
            if self._only_pairs and (len(ends) == 1 or ends in self._paired):
                continue
            pair = self._seeds.pair(rough, grower.searched)
            if pair and grower.frequent(grower.occurrences(pair[0])):
                self._paired.add(ends)
                yield pair

    def _extensions(self, grower: TreeGrower) -> Iterator[tuple[LinkTree, float]]:
        for tree in grower.extensions(LinkTree(self._context), least_count=0):
            added = grower.occurrences(tree)[-1]
            ends = frozenset(self._search_log.types[added[:1]].tolist())
            if self._covered[added].mean() < KEPT_SHARE and not (self._only_pairs and ends in self._paired):
                self._paired.add(ends)
                yield tree, 1.0

    def _explained_rows(self, tree: LinkTree) -> Int32s:
        """The rows that match an added event in any match, disjoint or not."""
        recognizer, added = self._search_log.recognizer, range(self._context.size, tree.size)
        rows = [recognizer.each(tree.chronicle, tree.events[event].name).positions[event] for event in added]
        return np.concatenate(rows)

    def _thinned(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Lazy greedy selection: scale each score by the share of rows that better trees do not explain."""
        covered = self._whole.row_mask()
        rows = [self._whole.occurrences(candidate.tree) for candidate in candidates]
        weights = [self._search_log.burst_weights(own[0]) for own in rows]
        scores = [one.score * self._breadth(own[0]) for one, own in zip(candidates, rows, strict=True)]
        queue = [(-score, number) for number, score in enumerate(scores)]
        heapq.heapify(queue)
        while queue:
            _, number = heapq.heappop(queue)
            novel = ~covered[rows[number][self._context.size :]]
            novelty = float(np.average(novel.mean(axis=0), weights=weights[number]))
            score = scores[number] * novelty
            if novelty < LEAST_NOVELTY:
                continue
            if queue and score < -queue[0][0]:
                heapq.heappush(queue, (-score, number))
                continue
            yield candidates[number]._replace(score=score)
            covered[self._explained_rows(candidates[number].tree)] = True

    def _breadth(self, rows: Int32s) -> float:
        """A discount for few sequences, which may be peculiar: about 1/2 for one, and 2/3 for two."""
        some, every = self._search_log.sequences_in(rows), self._search_log.sequence_count
        return some / (some + 1) * (every + 1) / every

    def _chatter(self) -> Iterator[Candidate]:
        """Chatter relates no two types, so it has no score and comes last."""
        trees = self._seeds.chatter(self._training.searched)
        return (Candidate(tree, 0.0, tree) for tree in trees if self._wanted(tree))
