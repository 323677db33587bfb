"""Where drafts start: pairs of types that meet more often than by chance, and types that repeat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s, on_threads
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Frame, Link
from chronoc.mining.surprise.growth import Grower
from chronoc.mining.surprise.links import Fit
from chronoc.mining.surprise.scan import Anchors, neighbours, peaks
from chronoc.progress import stage


class Seed(NamedTuple):
    """Rough bounds from the rows of one type to those of another."""

    evidence: float
    start: int
    end: int
    low: int
    high: int


class Seeds:
    """The pairs of `usable` types, seen from the rows that are searched and not `covered` at first.

    Rows that the caller marks as `covered` later are explained, and start nothing more.
    """

    def __init__(self, grower: Grower, frame: Frame, usable: Flags, covered: Flags) -> None:
        self._grower, self._terrain, self._frame, self._covered = grower, grower.terrain, frame, covered
        self._types: list[int] = np.flatnonzero(usable).tolist()
        self._needed = links.threshold(len(self._types) ** 2)
        self._nothing = grower.flags()
        self._everyone: dict[int, Anchors] = {}

    def ranked(self) -> list[Seed]:
        """Every promising pair, from each of its ends, best first."""
        with stage("looking for pairs", len(self._types)) as advance:

            def scan(type_: int) -> list[Seed]:
                found = self._around(type_)
                advance(1)
                return found

            return sorted((seed for found in on_threads(scan, self._types) for seed in found), reverse=True)

    def _rows(self, type_: int) -> Int32s:
        rows = self._terrain.rows_of(type_)
        return rows[self._grower.searched[rows]]

    def _anchors(self, type_: int) -> Anchors:
        """A weighted sample of the type's rows, covered or not."""
        if type_ not in self._everyone:
            terrain, rows = self._terrain, self._rows(type_)
            places, weights = terrain.sample(rows, terrain.votes(rows), self._grower.everything)
            self._everyone[type_] = terrain.anchors(rows[places], weights)
        return self._everyone[type_]

    def _around(self, type_: int) -> list[Seed]:
        anchors, terrain, everything = self._anchors(type_), self._terrain, self._grower.everything
        anchors = anchors.at(~self._covered[anchors.own])
        around = neighbours(everything, anchors, self._nothing)
        found = peaks(anchors, around, terrain.query)
        promising = np.flatnonzero(found["evidence"] >= links.COARSE_SHARE * self._needed).tolist()
        if len(promising) > len(links.DECOYS):  # a rhythm pairs every type, so try two decoys for all at once
            rivals = np.minimum(
                *(links.decoy(terrain, anchors, everything, self._nothing, n) for n in (-1, 1))
            )
            promising = [
                end for end in promising if found["evidence"][end] >= links.DECOY_FACTOR * rivals[end]
            ]
        return [
            Seed(float(found["evidence"][end]), type_, end, *found[end].tolist()[1:]) for end in promising
        ]

    def pair(self, seed: Seed) -> tuple[Draft, float] | None:
        """The seed as a draft, with the share of its matches that are real; unless it is chance, or explained."""
        terrain, sought, everyone = self._terrain, self._grower.sought(seed.end), self._anchors(seed.start)
        covered = self._covered[everyone.own]
        hits = everyone.weights * links.hit(everyone, sought, seed.low, seed.high)
        explained, anchors = hits[covered].sum(), everyone.at(~covered)
        if explained >= hits[~covered].sum():
            return None
        if seed.start == seed.end and _chatters(seed.low, seed.high):
            return None
        least = 0 if seed.start == seed.end else -terrain.window
        start = (-seed.high, -seed.low) if seed.high < least else seed[3:]
        fit = links.refined(anchors, sought, self._nothing, terrain.query._replace(least=least), start)
        if fit.evidence_despite(self._grower.rhythm) < self._needed or explained >= fit.hits - fit.chance:
            return None
        if not (
            terrain.plausible(fit.low, fit.high)
            and links.beats_decoys(terrain, anchors, sought, self._nothing, fit)
        ):
            return None
        return self._draft(seed.start, seed.end, fit), 1 - fit.chance / fit.hits

    def chatter(self) -> Iterator[Draft]:
        """A pair for each type that repeats itself, in rows that nothing else explains. Clearest first."""
        terrain, needed = self._terrain, links.threshold(len(self._types))
        query = terrain.query._replace(least=0)

        def scan(type_: int) -> tuple[Seed, Anchors]:
            rows, sought = self._rows(type_), self._grower.sought(type_)
            rows = rows[~self._covered[rows]]
            # Without chatter the gaps after different rows are independent, so each row has a whole vote.
            places, weights = terrain.sample(rows, np.ones(len(rows)), sought)
            anchors = terrain.anchors(rows[places], weights)
            evidence, low, high = peaks(anchors, neighbours(sought, anchors, self._covered), query)[
                0
            ].tolist()
            return Seed(evidence, type_, type_, low, high), anchors

        for seed, anchors in sorted(on_threads(scan, self._types), key=lambda found: found[0], reverse=True):
            if seed.evidence >= needed:
                fit = links.refined(anchors, self._grower.sought(seed.end), self._covered, query, seed[3:])
                yield replace(self._draft(seed.start, seed.end, fit), chatter=True)

    def _draft(self, start: int, end: int, fit: Fit) -> Draft:
        names = self._terrain.names
        return Draft(self._frame, (names[start], names[end]), (Link(0, 1, *fit[:3]),))


def _chatters(low: int, high: int) -> bool:
    """Whether a type repeats as soon as it can, and not after a delay of its own."""
    return min(abs(low), abs(high)) <= max(high - low, 1)
