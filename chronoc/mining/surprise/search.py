"""The search: grow each seed that is not explained yet, then rank the drafts and drop the redundant."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.mining.steering import Steering
from chronoc.mining.surprise.drafts import Draft, Frame
from chronoc.mining.surprise.growth import KEPT_SHARE, Grower
from chronoc.mining.surprise.seeds import LEAST_ROWS, Seeds
from chronoc.mining.surprise.terrain import Terrain
from chronoc.progress import stage

TOP = 20
"""The chronicles that are listed by default."""
SPARE_SEEDS = 2
"""So many seeds are grown for each chronicle asked for, since growth can change their order."""
LEAST_NOVELTY = 0.2
"""The share of its rows that a chronicle must have to itself. Losing one event in ten from a better
chronicle leaves about that share of a part of it unexplained."""
FEW_OCCURRENCES = 30
"""With fewer, the rows held out may be what makes one more event significant."""


class Candidate(NamedTuple):
    """A draft fitted to the whole log, and the same as it was fitted without the rows held out, if it was."""

    draft: Draft
    score: float
    trained: Draft | None = None
    significant: bool = True


def search(terrain: Terrain, steering: Steering, frame: Frame) -> list[Candidate]:
    """The best drafts, in order."""
    return _Search(terrain, steering, frame).run()


def usable_types(terrain: Terrain, steering: Steering, frame: Frame) -> Flags:
    """The types that a search may add."""
    target = () if frame.target is None else frame.given.events[frame.target].selector.types
    return (terrain.type_sizes > 0) & ~np.isin(terrain.names, [*steering.exclude, *target])


class _Search:
    def __init__(self, terrain: Terrain, steering: Steering, frame: Frame) -> None:
        self._terrain, self._steering, self._frame = terrain, steering, frame
        usable = usable_types(terrain, steering, frame) & (terrain.type_sizes >= LEAST_ROWS)
        self._training = Grower(terrain, steering, usable, ~terrain.held_out)
        self._whole = self._training.searching(np.ones(len(terrain.log), np.bool_))
        self._top = steering.top or TOP
        self._only_pairs = steering.max_size == 2
        self._covered = self._whole.flags()
        self._seeds = Seeds(self._whole, frame, self._covered)
        self._paired: set[frozenset[int]] = set()

    def run(self) -> list[Candidate]:
        found, wanted = [], SPARE_SEEDS * max(self._top, TOP)
        with stage("growing chronicles") as advance:
            for trained in islice(self._drafts(self._training), wanted):
                found.append(self._on_all_rows(trained))
                advance(1)
            # What only the rows held out show, and second delays between types that are paired already.
            for draft in islice(self._drafts(self._whole), max(wanted - len(found), TOP // 4)):
                found.append(Candidate(draft, draft.evidence))
                advance(1)
        found = [candidate for candidate in found if self._wanted(candidate.draft)]
        ranked = sorted(found, key=lambda one: -one.score) if self._only_pairs else self._thinned(found)
        if len(ranked) < self._top and not self._frame.size and not self._only_pairs:
            ranked += self._chatter(self._top - len(ranked))
        return ranked[: self._top]

    def _wanted(self, draft: Draft) -> bool:
        complete = not self._steering.missing(draft.chronicle.types)
        return complete and self._whole.frequent(self._whole.occurrences(draft))

    def _drafts(self, grower: Grower) -> Iterator[Draft]:
        for seed, purity in self._extensions(grower) if self._frame.size else self._pairs(grower):
            draft = grower.grown(seed, purity)
            if not self._only_pairs:
                self._covered[self._cover(draft)] = True
            yield draft

    def _pairs(self, grower: Grower) -> Iterator[tuple[Draft, float]]:
        required = self._steering.require
        for lead in self._seeds.leads(grower.searched):
            ends = frozenset((lead.start, lead.end))
            if required and not any(self._terrain.names[type_] in required for type_ in ends):
                continue
            if self._only_pairs and (len(ends) == 1 or ends in self._paired):
                continue
            pair = self._seeds.pair(lead, grower.searched)
            if pair and grower.frequent(grower.occurrences(pair[0])):
                self._paired.add(ends)
                yield pair

    def _extensions(self, grower: Grower) -> Iterator[tuple[Draft, float]]:
        for draft in grower.extensions(Draft(self._frame), least_votes=0):
            added = grower.occurrences(draft)[-1]
            ends = frozenset(self._terrain.types[added[:1]].tolist())
            if self._covered[added].mean() < KEPT_SHARE and not (self._only_pairs and ends in self._paired):
                self._paired.add(ends)
                yield draft, 1.0

    def _on_all_rows(self, trained: Draft) -> Candidate:
        draft = self._whole.refitted(trained)
        if self._whole.occurrences(draft).shape[1] < FEW_OCCURRENCES:
            draft = self._whole.grown(draft, 1.0)
        return Candidate(draft, draft.evidence, trained if draft.size == trained.size else None)

    def _cover(self, draft: Draft) -> Int32s:
        """The rows that play an added event in any match, disjoint or not."""
        recognizer, added = self._terrain.recognizer, range(self._frame.size, draft.size)
        rows = [
            recognizer.each(draft.chronicle, draft.events[event].name).positions[event] for event in added
        ]
        return np.concatenate(rows)

    def _thinned(self, candidates: list[Candidate]) -> list[Candidate]:
        """Best first, each scored on the share of its rows that better ones leave unexplained."""
        covered, kept = self._whole.flags(), list[Candidate]()
        rows = [self._whole.occurrences(candidate.draft) for candidate in candidates]
        votes = [self._terrain.votes(own[0]) for own in rows]
        queue = [(-candidate.score, number) for number, candidate in enumerate(candidates)]
        heapq.heapify(queue)
        while queue and len(kept) < self._top:
            _, number = heapq.heappop(queue)
            novel = ~covered[rows[number][self._frame.size :]]
            novelty = float(np.average(novel.mean(axis=0), weights=votes[number]))
            score = candidates[number].score * novelty
            if novelty < LEAST_NOVELTY:
                continue
            if queue and score < -queue[0][0]:
                heapq.heappush(queue, (-score, number))
                continue
            kept.append(candidates[number]._replace(score=score))
            covered[self._cover(candidates[number].draft)] = True
        return kept

    def _chatter(self, room: int) -> list[Candidate]:
        """Chatter says nothing of any other type, so it has no score and comes last."""
        drafts = self._seeds.chatter(self._training.searched)
        return [Candidate(draft, 0.0, draft) for draft in islice(filter(self._wanted, drafts), room)]
