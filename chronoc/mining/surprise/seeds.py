"""Where drafts start: pairs of types that meet more often than by chance, and types that repeat."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from chronoc.jit import Flags, on_threads
from chronoc.mining.rounding import round_number
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Frame, Link
from chronoc.mining.surprise.growth import Grower
from chronoc.mining.surprise.links import Fit, Lead
from chronoc.mining.surprise.scan import Anchors, neighbours, peaks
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
