"""The cooldown in a stream: the first match at once, and the number of its repeats when they are over."""

from dataclasses import replace
from math import floor

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import shifted
from chronoc.recognition.streaming.carrying import among, detached, extended, no_rows
from chronoc.recognition.streaming.clocks import matches_on_clock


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

    def over(self, settled: Int64s, clock: Clock) -> Matches:
        """The incidents with repeats that no match from their sequence's `settled` date on can join."""
        incidents, chronicle = matches_on_clock(self.open, clock), self.open.chronicle
        if incidents.last is None or incidents.repeats is None or chronicle.cooldown is None:
            return incidents
        cooldown = floor(chronicle.cooldown * clock.ticks_per_unit(chronicle))
        ended = incidents.last < shifted(settled.take(incidents.sequences), -cooldown)
        self.open = incidents.at(~ended)
        return incidents.at(ended & (incidents.repeats > 0))
