"""The search: grow each seed that is not explained yet, then rank the drafts and drop the redundant."""

import heapq
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s, on_threads
from chronoc.mining.options import MiningOptions
from chronoc.mining.rounding import round_number
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Frame, Link
from chronoc.mining.surprise.growth import KEPT_SHARE, Grower
from chronoc.mining.surprise.links import Fit, Lead
from chronoc.mining.surprise.scan import Anchors, neighbours, peaks
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.progress import stage

LEAST_ROWS = 3
"""Fewer rows of a type cannot be told from chance."""


class Seeds:
    """Pairs of the types that `grower` may use. The rows that it has `covered` start nothing more."""

    def __init__(self, grower: Grower, frame: Frame) -> None:
        self._grower, self._frame = grower, frame
        self._terrain, self._covered = grower.terrain, grower.covered
        self._needed = links.threshold(len(grower.types) ** 2)
        self._nothing = grower.flags()
        self._samples: dict[int, Anchors] = {}
        self._promising: set[int] = set()

    def leads(self, searched: Flags) -> list[Lead]:
        """Every promising pair, from each of its ends, best first.

        Asked again with the rows held out, it looks at those alone for types that showed nothing before.
        """
        again = bool(self._samples)
        with stage("looking for pairs", len(self._grower.types)) as advance:

            def scan(type_: int) -> list[Lead]:
                rows = self._terrain.held_out if again and type_ not in self._promising else searched
                anchors = self._sample(type_)
                anchors = anchors.at(rows[anchors.own] & ~self._covered[anchors.own])
                advance(1)
                return self._around(type_, anchors) if len(anchors.own) >= LEAST_ROWS else []

            leads = [lead for found in on_threads(scan, self._grower.types) for lead in found]
        self._promising = {type_ for lead in leads for type_ in (lead.start, lead.end)}
        return sorted(leads, reverse=True)

    def _sample(self, type_: int) -> Anchors:
        if type_ not in self._samples:
            terrain, rows = self._terrain, self._terrain.rows_of(type_)
            places, weights = terrain.sample(rows, terrain.votes(rows), self._grower.everything)
            self._samples[type_] = terrain.anchors(rows[places], weights)
        return self._samples[type_]

    def _around(self, type_: int, anchors: Anchors) -> list[Lead]:
        terrain, everything = self._terrain, self._grower.everything
        query = terrain.query._replace(floor=links.COARSE_SHARE * self._needed)
        found = peaks(anchors, neighbours(everything, anchors, self._nothing), query)
        ends = np.flatnonzero(found["evidence"])
        if len(ends) > len(links.DECOYS):  # a rhythm pairs every type, so try two decoys for all at once
            before, after = (links.decoy(terrain, anchors, everything, self._nothing, n) for n in (-1, 1))
            ends = ends[found["evidence"][ends] >= links.DECOY_FACTOR * np.minimum(before, after)[ends]]
        return [Lead.of(found[end], type_, end) for end in ends]

    def pair(self, lead: Lead, searched: Flags) -> tuple[Draft, float] | None:
        """The lead as a draft, with the share of its matches that are real. None if chance or explained."""
        terrain, sought, sample = self._terrain, self._grower.sought(lead.end), self._sample(lead.start)
        if lead.start == lead.end and _chatters(lead):
            return None
        sample = sample.at(searched[sample.own])
        covered = self._covered[sample.own]
        hits = sample.weights * links.hit(sample, sought, lead.low, lead.high)
        explained, anchors = hits[covered].sum(), sample.at(~covered)
        if explained >= hits[~covered].sum():
            return None
        fit = links.refined(anchors, sought, self._nothing, terrain.query, (lead.low, lead.high))
        if lead.start == lead.end and (
            _chatters(fit) or not links.stands_out_from(anchors, sought, fit, -1 if fit.low > 0 else 1)
        ):
            return None
        if (
            fit.evidence_despite(self._grower.rhythm) >= self._needed
            and explained < fit.hits - fit.chance
            and terrain.plausible(fit.low, fit.high)
            and links.beats_decoys(terrain, anchors, sought, self._nothing, fit, lead.evidence < self._needed)
        ):
            return self._draft(lead, Link(0, 1, *fit[:3])), 1 - fit.chance / fit.hits
        return None

    def chatter(self, searched: Flags) -> Iterator[Draft]:
        """A pair for each type that repeats itself, in rows that nothing else explains. Clearest first."""
        terrain, grower, covered = self._terrain, self._grower, self._covered
        query = terrain.query._replace(least=0, floor=links.threshold(len(grower.types)))

        def scan(type_: int) -> Lead:
            rows = terrain.rows_of(type_)
            rows = rows[searched[rows] & ~covered[rows]]
            # Without chatter the gaps after different rows are independent, so each row has a whole vote.
            places, weights = terrain.sample(rows, np.ones(len(rows)), grower.sought(type_))
            anchors = terrain.anchors(rows[places], weights)
            [peak] = peaks(anchors, neighbours(grower.sought(type_), anchors, covered), query)
            return Lead.of(peak, type_, type_)

        for lead in sorted(on_threads(scan, grower.types), reverse=True):
            if lead.evidence:
                high = round_number(lead.high * terrain.step, terrain.log.clock) // terrain.step
                link = Link(0, 1, 0, min(high, terrain.window), lead.evidence)
                yield replace(self._draft(lead, link), chatter=True)

    def _draft(self, lead: Lead, link: Link) -> Draft:
        return Draft(self._frame, (self._terrain.names[lead.start], self._terrain.names[lead.end]), (link,))


def _chatters(link: Lead | Fit) -> bool:
    """Whether a type repeats as soon as it can, and not after a delay of its own."""
    return min(abs(link.low), abs(link.high)) <= max(link.high - link.low, 1)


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
    terrain: SearchLog, steering: MiningOptions, frame: Frame, wider: Sequence[SearchLog] = ()
) -> Iterator[Candidate]:
    """The best drafts, in order. What `terrain` leaves unexplained is sought in each of the `wider` ones."""
    return _Search(terrain, steering, frame).run(wider)


def most_listed(steering: MiningOptions) -> int:
    return min(steering.top or TOP, sys.maxsize // SPARE_SEEDS)


def usable_types(terrain: SearchLog, steering: MiningOptions, frame: Frame) -> Flags:
    """The types that a search may add."""
    target = () if frame.target is None else frame.given.events[frame.target].selector.types
    return (terrain.type_sizes > 0) & ~np.isin(terrain.names, [*steering.exclude, *target])


class _Search:
    def __init__(self, terrain: SearchLog, steering: MiningOptions, frame: Frame) -> None:
        self._terrain, self._steering, self._frame = terrain, steering, frame
        self._usable = usable_types(terrain, steering, frame) & (terrain.type_sizes >= LEAST_ROWS)
        self._training = Grower(terrain, steering, self._usable, ~terrain.held_out)
        self._whole = self._training.searching_all()
        self._only_pairs = steering.max_size == 2
        self._covered = self._training.covered
        self._seeds = Seeds(self._whole, frame)
        self._paired: set[frozenset[int]] = set()

    def run(self, wider: Sequence[SearchLog]) -> Iterator[Candidate]:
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

    def _grower_of_rare_types(self, terrain: SearchLog) -> Grower:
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
