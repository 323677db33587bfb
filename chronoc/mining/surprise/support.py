"""What enough sequences have in common, significant or not: the answer to `--min-support` of last resort."""

from collections.abc import Iterator
from itertools import islice
from math import ceil, expm1, log

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Frame, Link
from chronoc.mining.surprise.growth import TRIES, Grower
from chronoc.mining.surprise.scan import neighbours
from chronoc.mining.surprise.search import Candidate, usable_types
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.solving.tightening.boxes import meeting_spans

MOST_SEQUENCES = 100
"""The events are chosen on so many sequences. Their bounds then widen until the others match too."""
MOST_TYPES = 30
"""The rarest types that are widespread enough are tried as the first event."""


def most_in_common(terrain: SearchLog, steering: MiningOptions, frame: Frame) -> list[Candidate]:
    """One chronicle, grown by the least likely link that keeps its support, or none.

    If some of its first links are significant together, it stops there.
    """
    growth = _SupportGrowth(terrain, steering, frame)
    if frame.size:
        starts = [Draft(frame)]
    else:
        starts = [Draft(frame, (terrain.names[type_],)) for type_ in growth.types[:MOST_TYPES]]
        starts = [draft for draft in starts if draft.types[0] in steering.require] or starts
    drafts = []
    while starts and starts[0].size < growth.grower.max_size:
        larger = sorted((one for draft in starts for one in growth.extensions(draft)), key=growth.order)
        starts = list(islice(filter(None, map(growth.supported, larger[:TRIES])), 1))
        drafts += [draft for draft in starts if not steering.missing(draft.chronicle.types)]
    if not drafts:
        return []
    best = max(drafts, key=growth.net_evidence)
    significant = growth.net_evidence(best) > 0
    chosen = best if significant else drafts[-1]
    return [Candidate(chosen, chosen.evidence, significant=significant)]


class _SupportGrowth:
    def __init__(self, terrain: SearchLog, steering: MiningOptions, frame: Frame) -> None:
        self._terrain, self._steering = terrain, steering
        needed = steering.least_sequences(terrain.sequence_count)
        usable = usable_types(terrain, steering, frame)
        for type_ in np.flatnonzero(usable).tolist():
            usable[type_] = terrain.sequences_in(terrain.rows_of(type_)) >= needed
        self.types = sorted(np.flatnonzero(usable).tolist(), key=terrain.type_sizes.__getitem__)
        chosen = np.random.default_rng(SEED).permutation(terrain.sequence_count) < MOST_SEQUENCES
        self._sampled = int(chosen.sum())
        self._needed = ceil(needed * self._sampled / terrain.sequence_count)
        self.grower = Grower(terrain, steering, usable, chosen[terrain.sequence_of][terrain.groups])

    def order(self, draft: Draft) -> tuple[int, float]:
        return len(self._steering.missing(draft.chronicle.types)), -draft.evidence

    def net_evidence(self, draft: Draft) -> float:
        return draft.evidence - len(draft.links) * links.threshold(draft.size * len(self.types))

    def extensions(self, draft: Draft) -> Iterator[Draft]:
        """For each event and type, the draft with the narrowest link that enough sequences meet."""
        terrain, grower, target = self._terrain, self.grower, draft.frame.target
        rows = grower.occurrences(draft)
        rows = rows[:, grower.searched[rows[0]]]
        places, _ = terrain.sample(rows[0], np.ones(rows.shape[1]), grower.everything)
        rows = rows[:, places]
        for event, own in enumerate(rows):
            anchors = terrain.anchors(own, before=None if target is None else rows[target])
            starts, owners, delays, _ = neighbours(grower.everything, anchors, grower.flags())
            for type_ in self.types:
                entries = np.arange(starts[type_], starts[type_ + 1])
                # An occurrence's own rows cannot play the new event too.
                dates = anchors.dates[owners[entries]] + delays[entries]
                its_own = rows[:, owners[entries]]
                entries = entries[
                    ~((terrain.types[its_own] == type_) & (terrain.dates[its_own] == dates)).any(0)
                ]
                if len(entries) and (link := self._narrowest(own[owners[entries]], delays[entries], type_)):
                    yield draft.with_event(terrain.names[type_], link._replace(start=event, end=draft.size))

    def _narrowest(self, anchors: Int32s, delays: Int64s, type_: int) -> Link | None:
        terrain = self._terrain
        sequences = terrain.sequence_of[terrain.groups[anchors]].astype(np.int64)
        lows, highs = meeting_spans(delays, sequences, self._needed)
        if not len(lows):
            return None
        at = np.lexsort((np.abs(lows + highs), highs - lows))[0]
        rate = terrain.rates[type_]
        chance = -expm1(-rate * (highs[at] - lows[at] + 1) * len(np.unique(anchors)) / self._sampled)
        return Link(0, 0, int(lows[at]), int(highs[at]), -self._needed * log(chance))

    def supported(self, draft: Draft) -> Draft | None:
        """The draft, widened if need be for the sequences that were not sampled."""
        while draft.chronicle.network.consistent:
            if self.grower.frequent(self.grower.occurrences(draft)):
                return draft
            narrow = any(link.high - link.low < self._terrain.window for link in draft.links)
            if self._sampled == self._terrain.sequence_count or not narrow:
                break
            draft = draft.with_links(link.widened((link.high - link.low) // 4 + 1) for link in draft.links)
        return None
