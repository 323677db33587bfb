"""The pictures that a log gives of one chronicle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from chronoc.model import Chronicle, Constraint, Interval
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import MatchCounts, Recognizer
from chronoc.views.pictures.histograms import histogram_of
from chronoc.views.pictures.shapes import Histogram, Timeline
from chronoc.views.pictures.timelines import match_timeline, miss_timeline, nearest_first, sequence_timelines


@dataclass(frozen=True, eq=False)
class ChroniclePictures:
    recognizer: Recognizer
    matches: Matches

    @classmethod
    def of(cls, chronicle: Chronicle, recognizer: Recognizer) -> "ChroniclePictures":
        return cls(recognizer, recognizer.find(chronicle).folded())

    @cached_property
    def tally(self) -> MatchCounts:
        return MatchCounts.of(self.matches.sequences)

    def histograms(self, most: int | None = None) -> list[Histogram]:
        """One for each constraint, as `within` narrows it. With none, one for each event and the next."""
        chronicle = self.matches.chronicle
        within = chronicle.within & -chronicle.within if chronicle.within else Interval()
        constraints = chronicle.constraints or [
            Constraint(*two, within) for two in pairwise(chronicle.positions)
        ]
        narrowed = (replace(one, interval=one.interval & within) for one in constraints[:most])
        return [histogram_of(one, self.matches, self.recognizer.domains) for one in narrowed]

    def timelines(self, sequences: Sequence[int] = ()) -> list[Timeline]:
        """Of these sequences, or of the one that matches most. One with no match shows its nearest miss."""
        if not len(self.matches):
            return self.misses(sequences, most=1)
        found, domains = self.tally.sequences, self.recognizer.domains
        chosen = sequences or [int(found[self.tally.counts.argmax()])]
        missed = [sequence for sequence in chosen if sequence not in found]
        own = [
            one for code in chosen if code in found for one in sequence_timelines(self.matches, domains, code)
        ]
        return own + (self.misses(missed) if missed else [])

    def examples(self, most: int) -> list[Timeline]:
        """Matches spread evenly over the ranking by duration, so that one alone is the median."""
        matches = self.matches
        ranked = np.argsort(matches.ends - matches.dates.min(axis=0), kind="stable")
        chosen = np.unique((2 * np.arange(most) + 1) * len(ranked) // (2 * most))[: len(ranked)]
        return [
            match_timeline(matches, self.recognizer.domains, number) for number in ranked[chosen].tolist()
        ]

    def misses(self, sequences: Sequence[int] = (), most: int = 3) -> list[Timeline]:
        """The nearest miss of these sequences, or of those that come nearest."""
        from chronoc.solving.explaining.explanation import EFFORT, Explanation
        from chronoc.solving.solver import Budget

        if not len(self.recognizer.log):
            return []
        explanation = Explanation.of(self.recognizer, self.matches.chronicle, Budget(EFFORT))
        chosen = sequences or nearest_first(explanation)[:most]
        return [miss_timeline(explanation, self.recognizer.domains, sequence) for sequence in chosen]
