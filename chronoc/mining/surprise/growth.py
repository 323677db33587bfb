"""Growing a link tree greedily, one event at a time, and refitting its links."""

from collections.abc import Iterator
from copy import copy
from functools import cache
from itertools import combinations

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s, on_threads
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.delay_scan import (
    CONTRAST,
    Anchors,
    ScanQuery,
    SoughtRows,
    neighbours,
    peaks,
    surprise,
)
from chronoc.mining.surprise.links import LinkFit, RoughLink
from chronoc.mining.surprise.search_log import WINDOW_GAPS, SearchLog
from chronoc.mining.surprise.trees import Link, LinkTree, warning_of
from chronoc.model.network import minimum_spanning_tree

MAX_SIZE = 8
"""The default limit on a chronicle's events. Larger chronicles are hard to read."""
KEPT_SHARE = 0.5
"""An event is added only if it comes in this share of the occurrences. A rarer one starts its own tree."""
KEPT_IN_ALL = 1 / 3
"""A tree keeps at least this share of its seed's occurrences. Otherwise repeated halving would leave only
a few coincidences."""
KEPT_IF_SLOW = 0.6
"""The same for a tree from a wider window. That holds much of a sequence, where many types come in half of
the cases. Five events that each lose one row in ten still pass."""
KEPT_RECALL = 0.9
"""An event that comes in this share of a target's warnings is added. The others may have lost its row."""
COMMONER = 1.5
"""A part of a chronicle is listed too, if it occurs this many times as often as the whole."""
TRIES = 6
"""How many of the best extensions are examined before a tree is taken to be complete."""
SLOW_RANGE = 100
"""The links of a tree from a wider window are within this factor of its slowest."""
VAGUE = 3
EITHER_ORDER = 0.1
"""A tree takes on no event by a link that is wider than the window divided by `VAGUE`, and has `EITHER_ORDER`
of its width on each side of 0. Such an event shares an incident with the others, but has no place among
them. It can still start a tree of its own."""


class TreeGrower:
    """Adds events of the `usable` types to a tree, using the `searched` rows as anchors.

    The caller marks as `covered` the rows that earlier trees explain. A `slow` grower works in a wider
    window than the first, and takes only links of that scale.
    """

    def __init__(
        self,
        search_log: SearchLog,
        options: MiningOptions,
        usable: Flags,
        searched: Flags,
        covered: Flags | None = None,
        slow: bool = False,
    ) -> None:
        self.slow = slow
        self.search_log, self.options, self.searched = search_log, options, searched
        self.covered = self.row_mask() if covered is None else covered
        self.all_types = search_log.sought_types(usable)
        self.types: list[int] = np.flatnonzero(usable).tolist()
        self.max_size = options.max_size or max(MAX_SIZE, options.least_size + 2)
        self._least_sequences = options.least_sequences(search_log.sequence_count)
        self._periodicity = cache(lambda: links.periodicity_of(search_log))
        self._sought: dict[int, SoughtRows] = {}

    @property
    def periodicity(self) -> float:
        return self._periodicity()

    def searching_all(self) -> "TreeGrower":
        other = copy(self)
        other.searched = ~self.row_mask()
        return other

    def sought(self, type_: int) -> SoughtRows:
        if type_ not in self._sought:
            self._sought[type_] = self.search_log.sought(self.search_log.rows_of(type_))
        return self._sought[type_]

    def row_mask(self, rows: Int32s | None = None) -> Flags:
        mask = np.zeros(len(self.searched), np.bool_)
        if rows is not None:
            mask[rows] = True
        return mask

    def occurrences(self, tree: LinkTree) -> Int32s:
        return self.search_log.occurrences(tree)

    def frequent(self, rows: Int32s) -> bool:
        """Whether these occurrences reach `min_count` and `min_support`."""
        return rows.shape[1] >= (self.options.min_count or 1) and (
            not self._least_sequences or self.search_log.sequences_in(rows[0]) >= self._least_sequences
        )

    def grown(self, tree: LinkTree, purity: float) -> list[LinkTree]:
        """The fully grown tree, followed by the last smaller tree that was much more frequent, if any.

        `purity` is the share of the seed's matches that chance does not explain.
        """
        settled, effective = 0, purity * self._effective_count(tree)
        least, stages = (KEPT_IF_SLOW if self.slow else KEPT_IN_ALL) * effective, []
        while True:
            while larger := next(self.extensions(tree, max(KEPT_SHARE * effective, least), TRIES), None):
                stages.append((tree, effective))
                tree, effective = larger, self._effective_count(larger)
            if tree.size == settled or len(tree.links) < 2:
                return [tree, *[stage for stage, own in stages if own > COMMONER * effective][-1:]]
            tree, settled = self.refitted(tree), tree.size
            effective = self._effective_count(tree)

    def _effective_count(self, tree: LinkTree) -> float:
        """The number of occurrences, where a burst of them counts as one."""
        return float(self.search_log.burst_weights(self.occurrences(tree)[0]).sum())

    def extensions(self, tree: LinkTree, least_count: float, tries: int | None = None) -> Iterator[LinkTree]:
        """Trees with one more event and an effective count of at least `least_count`, best first."""
        if tree.size >= self.max_size:
            return
        search_log, every = self.search_log, self.occurrences(tree)
        # Exclude the occurrences' own rows, so that one occurrence is not taken to continue another.
        used, rows = self.row_mask(every), every[:, self.searched[every[0]]]
        places, weights = search_log.sample(rows[0], search_log.burst_weights(rows[0]), self.all_types)
        rows, target = rows[:, places], tree.context.target
        ends = [search_log.anchors(own, weights, None if target is None else rows[target]) for own in rows]
        needed = links.threshold(tree.size * len(self.types))
        missing, effective = self.options.missing(tree.chronicle.types), self._effective_count(tree)
        least_hits = 0.0 if missing or not least_count else least_count / effective * float(weights.sum())
        query = search_log.query._replace(floor=links.COARSE_SHARE * needed, least_hits=least_hits)
        for rough, event, type_, low, high in self._best_rough_links(tree, ends, used, query)[:tries]:
            anchors, sought, name = ends[event], self.sought(type_), search_log.names[type_]
            if name not in missing and any(
                search_log.are_phases(own, type_) for own in search_log.types[every[:, 0]]
            ):
                continue
            fit = links.refined(anchors, sought, used, search_log.query, (low, high))
            if self.slow and not self._is_slow_step(tree, anchors, sought, fit):
                continue
            if name not in missing and self._is_vague(tree, fit):
                continue
            share = 0 if name in missing else least_count / effective
            if fit.evidence_despite(self.periodicity) < needed:
                continue
            if fit.hits - fit.chance < share * (weights.sum() - fit.chance):
                continue
            if self._merely_repeats(rows, anchors, type_, used, fit, needed):
                continue
            larger = tree.with_event(name, Link(event, tree.size, *fit[:3]))
            # Bursts and the window can leave fewer disjoint matches than there were hits.
            is_frequent = self.frequent(self.occurrences(larger))
            if not is_frequent or self._effective_count(larger) < share * effective:
                continue
            if name not in missing and self._warns_worse(tree, larger):
                continue
            if links.beats_controls(search_log, anchors, sought, used, fit, exact=rough < needed):
                yield larger

    def _is_slow_step(self, tree: LinkTree, anchors: Anchors, sought: SoughtRows, fit: LinkFit) -> bool:
        """Whether a link belongs in a slow tree. A much faster one is a finding of a narrower window."""
        reaches = [max(-fit.low, fit.high), *(link.reach for link in tree.links)]
        return min(reaches) * SLOW_RANGE >= max(reaches) and links.is_of_one_scale(anchors, sought, fit)

    def _is_vague(self, tree: LinkTree, fit: LinkFit) -> bool:
        """Whether a link only says "some time before or after". See `VAGUE`."""
        width = fit.high - fit.low
        is_wide = VAGUE * width > max(self.search_log.window, WINDOW_GAPS * self.search_log.gap)
        return len(tree.types) >= 2 and is_wide and min(-fit.low, fit.high) > EITHER_ORDER * width

    def _warns_worse(self, tree: LinkTree, larger: LinkTree) -> bool:
        """Whether the added event is part of another warning, or lowers recall without raising precision."""
        target = tree.context.target
        if target is None or not tree.types:
            return False
        if self.covered[self.occurrences(larger)[-1]].mean() >= KEPT_SHARE:
            return True
        before, after = (self.occurrences(one).shape[1] for one in (tree, larger))
        if after >= KEPT_RECALL * before:
            return False
        warnings = [
            len(self.search_log.recognizer.find(warning_of(one.chronicle, target))) for one in (tree, larger)
        ]
        return bool(after * warnings[0] <= before * warnings[1])

    def _best_rough_links(
        self, tree: LinkTree, ends: list[Anchors], used: Flags, query: ScanQuery
    ) -> list[RoughLink]:
        """For each promising type, a rough link from the event that predicts it best. Best first."""
        found = np.stack(
            on_threads(lambda end: peaks(end, neighbours(self.all_types, end, used), query), ends)
        )
        events = found["evidence"].argmax(axis=0)
        rough_links = RoughLink.of_peaks(found[events, np.arange(len(events))], events)
        missing = self.options.missing(tree.chronicle.types)
        return sorted(
            rough_links, key=lambda link: (self.search_log.names[link.end] not in missing, -link.evidence)
        )

    def _merely_repeats(
        self, rows: Int32s, anchors: Anchors, type_: int, used: Flags, fit: LinkFit, needed: float
    ) -> bool:
        """Whether the tree already has this type, and the type repeats in the same way elsewhere."""
        search_log, sought = self.search_log, self.sought(type_)
        same_type = [own for own in rows if search_log.types[own[0]] == type_]
        if not same_type:
            return False
        if not any(links.stands_out_from(anchors, sought, fit, side) for side in (-1, 1)):
            return True
        others = sought.rows[~used[sought.rows]]
        if not len(others):
            return False
        places, weights = search_log.sample(others, search_log.burst_weights(others), sought)
        others, free, trials = others[places], search_log.sought(others), anchors.weights.sum()
        for repeated in same_type:
            # As a control, put each of the type's other rows in the place of the repeated event.
            offsets = np.resize(anchors.dates - search_log.dates[repeated], len(others))
            controls = search_log.shifted(search_log.anchors(others, weights), offsets)
            chance = trials * np.average(links.hit(controls, free, fit.low, fit.high), weights=weights)
            if fit.hits < CONTRAST * chance or surprise(fit.hits, chance, trials) < needed:
                return True
        return False

    def refitted(self, tree: LinkTree) -> LinkTree:
        """The same events, each linked to the neighbour that predicts it best, with the best bounds."""
        every = self.occurrences(tree)
        dates = self.search_log.dates[every.compress(self.searched[every[0]], axis=1)]
        if not dates.size:
            return tree
        deviations = np.array([np.std(dates - earlier, axis=1) for earlier in dates])
        relinked = tree.with_links(spanning_links(tree, dates, deviations, self.search_log.window))
        for number in range(len(relinked.links)):
            link = self._refitted_link(relinked, relinked.links[number], every)
            relinked = relinked.with_links((*relinked.links[:number], link, *relinked.links[number + 1 :]))
        return (
            relinked
            if relinked.chronicle.network.consistent and self.frequent(self.occurrences(relinked))
            else tree
        )

    def confirmed(self, tree: LinkTree) -> LinkTree | None:
        """The tree refitted to the searched rows alone, or `None` unless every link is then significant."""
        own, needed = self.refitted(tree), links.threshold(len(self.types))
        return own if own is not tree and all(link.evidence >= needed for link in own.links) else None

    def _refitted_link(self, tree: LinkTree, link: Link, occurrences: Int32s) -> Link:
        """Fit one link, using only rows that match the whole subtree on their side of it."""
        search_log, target = self.search_log, tree.context.target
        near, far = (self._side_rows(tree, link, end, occurrences) for end in link[:2])
        # The rarer end makes the better anchor: fewer of its rows are there by chance.
        if target is None and len(far[0]) < len(near[0]):
            link, near, far = Link(link.end, link.start, -link.high, -link.low), far, near
        (rows, targets), sought = near, search_log.sought(far[0])
        searched = np.flatnonzero(self.searched[rows])
        places, weights = search_log.sample(rows[searched], search_log.burst_weights(rows[searched]), sought)
        chosen = searched[places]
        anchors = search_log.anchors(rows[chosen], weights, None if targets is None else targets[chosen])
        fit = links.refined(anchors, sought, self.row_mask(), search_log.query, (link.low, link.high))
        return Link(link.start, link.end, fit.low, fit.high, max(fit.evidence, 0.0))

    def _side_rows(
        self, tree: LinkTree, cut: Link, event: int, occurrences: Int32s
    ) -> tuple[Int32s, Int32s | None]:
        """The rows at which `event` matches its side of `cut`, and the target's rows if on that side."""
        side, target = sorted(tree.side(event, cut)), tree.context.target
        if len(side) == 1 and event >= tree.context.size:
            found = self.search_log.rows_of(self.search_log.types[occurrences[event, 0]])[None]
        else:
            found = self.search_log.match_of_each(tree, side, event)
        own = found[side.index(event)]
        # Leave out rows that match another event of the same type: they would distort the bounds.
        chosen = np.flatnonzero(~self.row_mask(np.delete(occurrences, event, axis=0))[own])
        chosen = chosen[np.argsort(own[chosen], kind="stable")]
        return own[chosen], found[side.index(target), chosen] if target in side else None


def spanning_links(tree: LinkTree, dates: Int64s, costs: Floats, window: int) -> list[Link]:
    """The minimum spanning tree over the events, with the bounds that `dates` show.

    Each link starts at the end that is nearer to the given events, or to the first event.
    """
    linked = {frozenset(link[:2]) for link in tree.links}
    allowed = {
        frozenset(pair)
        for pair in combinations(range(tree.size), 2)
        if frozenset(pair) in linked or np.abs(dates[pair[1]] - dates[pair[0]]).max() <= window
    }
    pairs = minimum_spanning_tree(
        tree.size,
        lambda start, end: costs[start, end] if frozenset((start, end)) in allowed else None,
        range(max(tree.context.size, 1)),
    )
    return [Link.spanning(dates, start, end) for start, end in pairs]
