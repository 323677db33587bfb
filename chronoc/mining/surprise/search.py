"""The search: grow each seed that is not explained yet, then rank the drafts and drop the redundant."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from itertools import chain, islice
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
CROWDED = 8
"""A type with more rows than this in a wider window can only have links that a narrower one showed."""
FEW_OCCURRENCES = 30
"""With fewer, the rows held out may be what makes one more event significant."""


class Candidate(NamedTuple):
    """A draft fitted to the whole log, and the same as it was fitted without the rows held out, if it was."""

    draft: Draft
    score: float
    trained: Draft | None = None
    significant: bool = True


def search(
    terrain: Terrain, steering: Steering, frame: Frame, wider: Sequence[Terrain] = ()
) -> Iterator[Candidate]:
    """The best drafts, in order. What `terrain` leaves unexplained is sought in each of the `wider` ones."""
    return _Search(terrain, steering, frame).run(wider)


def most_listed(steering: Steering) -> int:
    return min(steering.top or TOP, sys.maxsize // SPARE_SEEDS)


def usable_types(terrain: Terrain, steering: Steering, frame: Frame) -> Flags:
    """The types that a search may add."""
    target = () if frame.target is None else frame.given.events[frame.target].selector.types
    return (terrain.type_sizes > 0) & ~np.isin(terrain.names, [*steering.exclude, *target])


class _Search:
    def __init__(self, terrain: Terrain, steering: Steering, frame: Frame) -> None:
        self._terrain, self._steering, self._frame = terrain, steering, frame
        self._usable = usable_types(terrain, steering, frame) & (terrain.type_sizes >= LEAST_ROWS)
        self._training = Grower(terrain, steering, self._usable, ~terrain.held_out)
        self._whole = self._training.searching_all()
        self._only_pairs = steering.max_size == 2
        self._covered = self._training.covered
        self._seeds = Seeds(self._whole, frame)
        self._paired: set[frozenset[int]] = set()

    def run(self, wider: Sequence[Terrain]) -> Iterator[Candidate]:
        found = []
        with stage("growing chronicles") as advance:
            for training in chain([self._training], map(self._grower_of_rare_types, wider)):
                for candidate in self._candidates(training):
                    found.append(candidate)
                    advance(1)
        found = [candidate for candidate in found if self._wanted(candidate.draft)]
        if self._only_pairs:
            return iter(sorted(found, key=lambda one: -one.score))
        return chain(self._thinned(found), () if self._frame.size else self._chatter())

    def _grower_of_rare_types(self, terrain: Terrain) -> Grower:
        rare = terrain.rates * terrain.window <= CROWDED
        return Grower(terrain, self._steering, self._usable & rare, ~terrain.held_out, self._covered)

    def _candidates(self, training: Grower) -> Iterator[Candidate]:
        whole, room = training.searching_all(), SPARE_SEEDS * max(most_listed(self._steering), TOP)
        for trained in islice(self._drafts(training), room):
            room -= 1
            draft = whole.refitted(trained)
            if whole.occurrences(draft).shape[1] < FEW_OCCURRENCES:
                draft = whole.grown(draft, 1.0)[0]
            unseen = trained if draft.size == trained.size else training.confirmed(draft)
            yield Candidate(draft, draft.evidence, unseen)
        # What only the rows held out show, and second delays between types that are paired already.
        for draft in islice(self._drafts(whole), max(room, TOP // 4)):
            yield Candidate(draft, draft.evidence, training.confirmed(draft))

    def _wanted(self, draft: Draft) -> bool:
        complete = not self._steering.missing(draft.chronicle.types)
        return complete and self._whole.frequent(self._whole.occurrences(draft))

    def _drafts(self, grower: Grower) -> Iterator[Draft]:
        for seed, purity in self._extensions(grower) if self._frame.size else self._pairs(grower):
            drafts = grower.grown(seed, purity)
            if not self._only_pairs:
                self._covered[self._cover(drafts[0])] = True
            # A warning should not lose a third of its recall to an event that only sometimes goes with it.
            yield from drafts if self._frame.size else drafts[:1]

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

    def _cover(self, draft: Draft) -> Int32s:
        """The rows that play an added event in any match, disjoint or not."""
        recognizer, added = self._terrain.recognizer, range(self._frame.size, draft.size)
        rows = [
            recognizer.each(draft.chronicle, draft.events[event].name).positions[event] for event in added
        ]
        return np.concatenate(rows)

    def _thinned(self, candidates: list[Candidate]) -> Iterator[Candidate]:
        """Best first, each scored on the share of its rows that better ones leave unexplained."""
        covered = self._whole.flags()
        rows = [self._whole.occurrences(candidate.draft) for candidate in candidates]
        votes = [self._terrain.votes(own[0]) for own in rows]
        scores = [one.score * self._spread(own[0]) for one, own in zip(candidates, rows, strict=True)]
        queue = [(-score, number) for number, score in enumerate(scores)]
        heapq.heapify(queue)
        while queue:
            _, number = heapq.heappop(queue)
            novel = ~covered[rows[number][self._frame.size :]]
            novelty = float(np.average(novel.mean(axis=0), weights=votes[number]))
            score = scores[number] * novelty
            if novelty < LEAST_NOVELTY:
                continue
            if queue and score < -queue[0][0]:
                heapq.heappush(queue, (-score, number))
                continue
            yield candidates[number]._replace(score=score)
            covered[self._cover(candidates[number].draft)] = True

    def _spread(self, rows: Int32s) -> float:
        """What one device alone shows may be its own quirk, so it counts for half; two, for two thirds."""
        some, every = self._terrain.sequences_in(rows), self._terrain.sequence_count
        return some / (some + 1) * (every + 1) / every

    def _chatter(self) -> Iterator[Candidate]:
        """Chatter says nothing of any other type, so it has no score and comes last."""
        drafts = self._seeds.chatter(self._training.searched)
        return (Candidate(draft, 0.0, draft) for draft in drafts if self._wanted(draft))
