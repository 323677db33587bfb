"""The search: find significant pairs, grow each into a tree, and go on in wider windows."""

import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import islice
from math import inf

import numpy as np

from chronoc.jit import Flags, Floats, on_threads
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.candidates import Candidate
from chronoc.mining.surprise.delay_scan import Anchors, neighbours, peaks, row_ranges
from chronoc.mining.surprise.growth import KEPT_SHARE, TreeGrower
from chronoc.mining.surprise.links import LinkFit, RoughLink
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.mining.surprise.trees import Link, LinkTree, SearchContext
from chronoc.progress import stage

LEAST_ROWS = 3
"""A type with fewer rows than this cannot be told from chance."""
SLOW_VISITS = 10_000_000
LEAST_ANCHORS = 200
"""The scan of a wider window visits about `SLOW_VISITS` rows, but keeps half of `LEAST_ANCHORS` or more for a
type. Those show any link that a quarter of the type's rows have. The link is then fitted with all anchors."""


class Seeds:
    """Finds the pairs of types from which trees grow. Rows that the grower has `covered` start no pair."""

    def __init__(self, grower: TreeGrower, context: SearchContext) -> None:
        self._grower, self._context = grower, context
        self._search_log, self._covered = grower.search_log, grower.covered
        self._needed = links.threshold(len(grower.types) ** 2)
        self._nothing = grower.row_mask()
        self._samples: dict[int, Anchors] = {}
        self._promising: set[RoughLink] = set()

    def rough_links(self, searched: Flags) -> Iterator[RoughLink]:
        """Every promising pair, once from each of its ends, best first.

        On a second call, a type that was in no pair before is scanned on the held-out rows only.
        """
        search_log, all_types, again = self._search_log, self._grower.all_types, bool(self._samples)
        paired = {type_ for rough in self._promising for type_ in (rough.start, rough.end)}
        query = search_log.query._replace(floor=links.COARSE_SHARE * self._needed)
        with stage("looking for pairs", len(self._grower.types)) as advance:

            def scan(type_: int) -> tuple[Anchors, list[RoughLink]]:
                rows = search_log.held_out if again and type_ not in paired else searched
                anchors = self._sample(type_)
                anchors = anchors.at(rows[anchors.own] & ~self._covered[anchors.own])
                advance(1)
                if len(anchors.own) < LEAST_ROWS:
                    return anchors, []
                if self._grower.slow:
                    anchors = self._thinned(anchors)
                found = peaks(anchors, neighbours(all_types, anchors, self._nothing), query)
                return anchors, RoughLink.of_peaks(found, type_)

            scans = dict(zip(self._grower.types, on_threads(scan, self._grower.types), strict=True))
        self._promising = {rough for _, found in scans.values() for rough in found}
        # Few of the links are ever asked for, so each type's controls wait until one of its links is.
        controls = cache(lambda type_: self._controls(scans[type_][0]))
        for rough in sorted(self._promising, reverse=True):
            is_suspect = len(scans[rough.start][1]) > len(links.CONTROLS)  # periodicity pairs all types
            if is_suspect and rough.evidence < links.CONTROL_FACTOR * controls(rough.start)[rough.end]:
                self._promising.remove(rough)
            else:
                yield rough

    def _sample(self, type_: int) -> Anchors:
        if type_ not in self._samples:
            search_log, rows = self._search_log, self._search_log.rows_of(type_)
            places, weights = search_log.sample(rows, search_log.burst_weights(rows), self._grower.all_types)
            self._samples[type_] = search_log.anchors(rows[places], weights)
        return self._samples[type_]

    def _thinned(self, anchors: Anchors) -> Anchors:
        """Evenly spaced anchors, few enough for their type's share of `SLOW_VISITS`."""
        begins, ends = row_ranges(self._grower.all_types, anchors, anchors.low, anchors.high)
        stride = int((ends - begins).sum()) * len(self._grower.types) // SLOW_VISITS + 1
        return anchors.at(np.arange(0, len(begins), min(stride, len(begins) // LEAST_ANCHORS + 1)))

    def _controls(self, anchors: Anchors) -> Floats:
        """For each type, the evidence of the weaker of the two nearest controls."""
        control = partial(
            links.control_evidence, self._search_log, anchors, self._grower.all_types, self._nothing
        )
        return np.asarray(np.minimum(*on_threads(control, (-1, 1))))

    def pair(self, rough: RoughLink, searched: Flags) -> tuple[LinkTree, float] | None:
        """The pair as a tree, and the share of its matches that are beyond chance.

        Returns `None` if it is not significant, or if earlier trees explain it.
        """
        search_log, sought, sample = (
            self._search_log,
            self._grower.sought(rough.end),
            self._sample(rough.start),
        )
        if rough.start == rough.end and (self._grower.slow or _is_chatter(rough)):
            return None
        if self._grower.slow and max(-rough.low, rough.high) * SLOW_REACH < search_log.window:
            return None
        if search_log.are_phases(rough.start, rough.end) and not self._grower.options.require:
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
            and (not self._grower.slow or self._is_slow_link(rough, anchors, fit, searched))
            and links.beats_controls(
                search_log, anchors, sought, self._nothing, fit, rough.evidence < self._needed
            )
        ):
            return self._pair_tree(rough, Link(0, 1, *fit[:3])), 1 - fit.chance / fit.hits
        return None

    def _is_slow_link(self, rough: RoughLink, anchors: Anchors, fit: LinkFit, searched: Flags) -> bool:
        """Whether a link belongs to a wider window, and also shows from its other end.

        A type that opens its sequences is never spread over a neighbourhood that wide, so it seems tied to
        any other type. From its own side, nothing stands out.
        """
        if not links.is_of_one_scale(anchors, self._grower.sought(rough.end), fit):
            return False
        others, query = self._sample(rough.end), self._search_log.query
        others, sought = others.at(searched[others.own]), self._grower.sought(rough.start)
        back = links.refined(others, sought, self._nothing, query, (-fit.high, -fit.low))
        return back.evidence >= links.threshold(1)

    def chatter(self, searched: Flags) -> list[str]:
        """The types that repeat themselves in rows that no tree explains, the most evident first."""
        search_log, grower, covered = self._search_log, self._grower, self._covered
        query = search_log.query._replace(least=0, floor=links.threshold(len(grower.types)))

        def scan(type_: int) -> float:
            rows = search_log.rows_of(type_)
            rows = rows[searched[rows] & ~covered[rows]]
            # Without chatter the gaps after different rows are independent, so each row has weight 1.
            places, weights = search_log.sample(rows, np.ones(len(rows)), grower.sought(type_))
            anchors = search_log.anchors(rows[places], weights)
            [peak] = peaks(anchors, neighbours(grower.sought(type_), anchors, covered), query)
            return float(peak["evidence"])

        types = (
            np.intersect1d(grower.types, np.flatnonzero(search_log.close_repeats() > 1)).astype(int).tolist()
        )
        found = sorted(zip(on_threads(scan, types), types, strict=True), reverse=True)
        return [search_log.names[type_] for evidence, type_ in found if evidence]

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
USUAL_SIZE = 5
"""A larger tree counts as several seeds, by the square of its size, as its cost does. It also fills more of
the page."""
SLOW_SEEDS = 5
"""How many seeds are grown in each wider window. The scales take turns, so a page has room for no more."""
SLOW_REACH = 32
"""A wider window skips pairs that lie within its length divided by this. The window before it, which is at
most eight times shorter, had a full view of them."""
SCHEDULED = 100
"""A slow link that is this many times as long as it is wide comes from a script or from a timer. Only the
search for timers has the controls that tell them apart."""
SMALL_LOG = 20_000
"""In a wider window, only a log with fewer rows is searched again with those held out. The second search
takes as long as the first, and in a larger log finds nothing that would reach the page."""
FILLS_WINDOW = 0.75
"""A link that takes up more than this share of a window may have been cut short by it."""
CROWDED = 8
"""A wider window skips types with more rows than this in it. A narrower window already showed their links."""
FEW_OCCURRENCES = 30
"""A tree with fewer occurrences is grown again with the held-out rows, which may make another event
significant."""


def most_listed(options: MiningOptions) -> int:
    return min(options.top or TOP, sys.maxsize // SEEDS_PER_RESULT)


def usable_types(search_log: SearchLog, options: MiningOptions, context: SearchContext) -> Flags:
    """The types that a search may add."""
    target = () if context.target is None else context.given.events[context.target].selector.types
    return (search_log.type_sizes > 0) & ~np.isin(search_log.names, [*options.exclude, *target])


def searchable_types(search_log: SearchLog, options: MiningOptions, context: SearchContext) -> Flags:
    """The usable types that have enough rows to be told from chance."""
    return usable_types(search_log, options, context) & (search_log.type_sizes >= LEAST_ROWS)


def _is_of_its_window(tree: LinkTree, window: int) -> bool:
    """Whether a tree from a wider window is neither the tail of a faster link, nor `SCHEDULED`."""
    slowest = max(tree.links, key=lambda link: link.reach)
    return window <= slowest.reach * SLOW_REACH and slowest.reach <= SCHEDULED * (slowest.high - slowest.low)


class Search:
    """The search of one log, in its own window and then in wider ones."""

    def __init__(self, search_log: SearchLog, options: MiningOptions, context: SearchContext) -> None:
        self.search_log, self._options, self._context = search_log, options, context
        self._usable = searchable_types(search_log, options, context)
        self._training = TreeGrower(search_log, options, self._usable, ~search_log.held_out)
        self._only_pairs = options.max_size == 2
        self._covered = self._training.covered
        self._paired: set[frozenset[int]] = set()

    def candidates(self) -> Iterator[Candidate]:
        """The trees within the log's own window, from the best seed on."""
        return self._candidates(self._training, SEEDS_PER_RESULT * max(most_listed(self._options), TOP))

    def slower(self, wider: Sequence[SearchLog]) -> list[Candidate]:
        """The trees that start from rows which are still unexplained, in each of the `wider` windows."""
        found: list[Candidate] = []
        slow = self._context.target is None
        for search_log in wider:
            usable = search_log.commonest(self._usable & (search_log.rates * search_log.window <= CROWDED))
            if usable.any():
                grower = TreeGrower(
                    search_log, self._options, usable, ~search_log.held_out, self._covered, slow
                )
                longest = FILLS_WINDOW * search_log.window if slow and search_log is not wider[-1] else inf
                found += self._candidates(grower, SLOW_SEEDS if slow else TOP, longest)
        return found

    def chatter(self) -> list[str]:
        return Seeds(self._training.searching_all(), self._context).chatter(self._training.searched)

    def _candidates(self, training: TreeGrower, most: int, longest: float = inf) -> Iterator[Candidate]:
        search_log, whole, remaining = training.search_log, training.searching_all(), float(most)
        seeds = Seeds(whole, self._context)
        trees = self._trees(training, seeds, longest)
        while remaining > 0 and (trained := next(trees, None)):
            remaining -= max(trained.size / USUAL_SIZE, 1) ** 2
            with search_log.small_tasks():
                tree = whole.refitted(trained)
                if whole.occurrences(tree).shape[1] < FEW_OCCURRENCES:
                    tree = whole.grown(tree, 1.0)[0]
            if training.slow and not _is_of_its_window(tree, search_log.window):
                continue
            unseen = trained if tree.size == trained.size else training.confirmed(tree)
            yield Candidate(search_log, tree, tree.evidence, unseen)
        if remaining <= 0 or (training.slow and len(search_log.log) > SMALL_LOG):
            return
        # Find pairs that need the held-out rows, and second delays between types already paired.
        for tree in islice(self._trees(whole, seeds, longest), max(min(int(remaining), most), TOP // 4)):
            if not training.slow or _is_of_its_window(tree, search_log.window):
                yield Candidate(search_log, tree, tree.evidence, training.confirmed(tree))

    def _trees(self, grower: TreeGrower, seeds: Seeds, longest: float) -> Iterator[LinkTree]:
        given = self._context.size
        for seed, purity in self._extensions(grower) if given else self._pairs(grower, seeds):
            with self.search_log.small_tasks():
                trees = grower.grown(seed, purity) if seed.links[0].reach <= longest else [seed]
            if any(link.reach > longest for link in trees[0].links):
                continue  # the next window finds it whole
            if not self._only_pairs:
                self._covered[self.search_log.explained_rows(trees[0].chronicle, given)] = True
            # With given events, also keep the smaller tree: an occasional event may cost much recall.
            yield from trees if given else trees[:1]

    def _pairs(self, grower: TreeGrower, seeds: Seeds) -> Iterator[tuple[LinkTree, float]]:
        required = self._options.require
        for rough in seeds.rough_links(grower.searched):
            ends = frozenset((rough.start, rough.end))
            if required and not any(self.search_log.names[type_] in required for type_ in ends):
                continue
            if self._only_pairs and (len(ends) == 1 or ends in self._paired):
                continue
            pair = seeds.pair(rough, grower.searched)
            if pair and grower.frequent(grower.occurrences(pair[0])):
                self._paired.add(ends)
                yield pair

    def _extensions(self, grower: TreeGrower) -> Iterator[tuple[LinkTree, float]]:
        for tree in grower.extensions(LinkTree(self._context), least_count=0):
            added = grower.occurrences(tree)[-1]
            ends = frozenset(self.search_log.types[added[:1]].tolist())
            if self._covered[added].mean() < KEPT_SHARE and not (self._only_pairs and ends in self._paired):
                self._paired.add(ends)
                yield tree, 1.0
