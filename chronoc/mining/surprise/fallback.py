"""The fallback for `--min-support` when nothing is significant: what enough sequences have in common."""

from collections.abc import Iterator
from itertools import islice
from math import ceil, expm1, log

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.candidates import Candidate
from chronoc.mining.surprise.delay_scan import neighbours
from chronoc.mining.surprise.growth import TRIES, TreeGrower
from chronoc.mining.surprise.search import usable_types
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.mining.surprise.trees import Link, LinkTree, SearchContext
from chronoc.solving.tightening.boxes import meeting_spans

MOST_SEQUENCES = 100
"""Events are chosen on a sample of this many sequences. The bounds are then widened for the others."""
MOST_TYPES = 30
"""How many types are tried as the first event: the rarest of those in enough sequences."""


def most_in_common(search_log: SearchLog, options: MiningOptions, context: SearchContext) -> list[Candidate]:
    """At most one chronicle, grown each time by the least likely link that keeps its support.

    If an earlier stage of its growth is significant, the most significant stage is returned.
    """
    growth = _SupportGrowth(search_log, options, context)
    if context.size:
        starts = [LinkTree(context)]
    else:
        starts = [LinkTree(context, (search_log.names[type_],)) for type_ in growth.types[:MOST_TYPES]]
        starts = [tree for tree in starts if tree.types[0] in options.require] or starts
    trees = []
    while starts and starts[0].size < growth.grower.max_size:
        larger = sorted((one for tree in starts for one in growth.extensions(tree)), key=growth.order)
        starts = list(islice(filter(None, map(growth.supported, larger[:TRIES])), 1))
        trees += [tree for tree in starts if not options.missing(tree.chronicle.types)]
    if not trees:
        return []
    best = max(trees, key=growth.net_evidence)
    significant = growth.net_evidence(best) > 0
    chosen = best if significant else trees[-1]
    return [Candidate(search_log, chosen, chosen.evidence, significant=significant)]


class _SupportGrowth:
    def __init__(self, search_log: SearchLog, options: MiningOptions, context: SearchContext) -> None:
        self._search_log, self._options = search_log, options
        needed = options.least_sequences(search_log.sequence_count)
        usable = usable_types(search_log, options, context)
        for type_ in np.flatnonzero(usable).tolist():
            usable[type_] = search_log.sequences_in(search_log.rows_of(type_)) >= needed
        self.types = sorted(np.flatnonzero(usable).tolist(), key=search_log.type_sizes.__getitem__)
        chosen = np.random.default_rng(SEED).permutation(search_log.sequence_count) < MOST_SEQUENCES
        self._sampled = int(chosen.sum())
        self._needed = ceil(needed * self._sampled / search_log.sequence_count)
        self.grower = TreeGrower(
            search_log, options, usable, chosen[search_log.sequence_of][search_log.groups]
        )

    def order(self, tree: LinkTree) -> tuple[int, float]:
        return len(self._options.missing(tree.chronicle.types)), -tree.evidence

    def net_evidence(self, tree: LinkTree) -> float:
        return tree.evidence - len(tree.links) * links.threshold(tree.size * len(self.types))

    def extensions(self, tree: LinkTree) -> Iterator[LinkTree]:
        """For each event and type, the tree extended by the narrowest link that enough sequences meet."""
        search_log, grower, target = self._search_log, self.grower, tree.context.target
        rows = grower.occurrences(tree)
        rows = rows[:, grower.searched[rows[0]]]
        places, _ = search_log.sample(rows[0], np.ones(rows.shape[1]), grower.all_types)
        rows = rows[:, places]
        for event, own in enumerate(rows):
            anchors = search_log.anchors(own, before=None if target is None else rows[target])
            starts, owners, delays, _ = neighbours(grower.all_types, anchors, grower.row_mask())
            for type_ in self.types:
                entries = np.arange(starts[type_], starts[type_ + 1])
                # An occurrence's own rows cannot also match the new event.
                dates = anchors.dates[owners[entries]] + delays[entries]
                its_own = rows[:, owners[entries]]
                entries = entries[
                    ~((search_log.types[its_own] == type_) & (search_log.dates[its_own] == dates)).any(0)
                ]
                if len(entries) and (link := self._narrowest(own[owners[entries]], delays[entries], type_)):
                    yield tree.with_event(search_log.names[type_], link._replace(start=event, end=tree.size))

    def _narrowest(self, anchors: Int32s, delays: Int64s, type_: int) -> Link | None:
        search_log = self._search_log
        sequences = search_log.sequence_of[search_log.groups[anchors]].astype(np.int64)
        lows, highs = meeting_spans(delays, sequences, self._needed)
        if not len(lows):
            return None
        at = np.lexsort((np.abs(lows + highs), highs - lows))[0]
        rate = search_log.rates[type_]
        chance = -expm1(-rate * (highs[at] - lows[at] + 1) * len(np.unique(anchors)) / self._sampled)
        return Link(0, 0, int(lows[at]), int(highs[at]), -self._needed * log(chance))

    def supported(self, tree: LinkTree) -> LinkTree | None:
        """The tree, widened if necessary until the whole log supports it, or `None` if that fails."""
        while tree.chronicle.network.consistent:
            if self.grower.frequent(self.grower.occurrences(tree)):
                return tree
            narrow = any(link.high - link.low < self._search_log.window for link in tree.links)
            if self._sampled == self._search_log.sequence_count or not narrow:
                break
            tree = tree.with_links(link.widened((link.high - link.low) // 4 + 1) for link in tree.links)
        return None
