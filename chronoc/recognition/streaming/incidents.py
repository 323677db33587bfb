"""The cooldown in a stream: the first match at once, and the number of its repeats when they are over."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np

from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.streaming.carrying import among, detached, extended, no_rows


class Incidents:
    """`open` holds the first match of each incident into which later ones can still fold."""

    def __init__(self, chronicle: Chronicle) -> None:
        self.open = Matches.none(chronicle, no_rows(chronicle))

    def add(self, matches: Matches) -> Matches:
        """Fold in a tracker's matches, and return those that begin an incident."""
        if not len(matches):
            return matches
        before = self.open
        self.open = detached(extended(before, matches.folded()).folded())
        return replace(self.open.at(~among(self.open, before)), repeats=None, last=None)

    def over(self, settled: Fraction | None) -> Matches:
        """The incidents with repeats that no match from `settled` on can join. `None` ends them all."""
        incidents, chronicle, clock = self.open, self.open.chronicle, self.open.log.clock
        if incidents.last is None or incidents.repeats is None or chronicle.cooldown is None:
            return incidents
        ended = np.ones(len(incidents), np.bool_)
        if settled is not None:
            cooldown = chronicle.cooldown * clock.ticks_per_unit(chronicle)
            ended = incidents.last < ceil(settled / clock.tick - cooldown)
        self.open = incidents.at(~ended)
        return incidents.at(ended & (incidents.repeats > 0))
