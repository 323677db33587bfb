"""A chronicle's throttle in a stream."""

from math import ceil

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import shifted
from chronoc.streaming.held_rows import among, detached, extended, matches_on_clock, no_rows


class Throttle:
    """Drops the matches that end too soon after a reported one. `kept` has those that still matter."""

    def __init__(self, chronicle: Chronicle) -> None:
        self.kept = Matches.none(chronicle, no_rows(chronicle))

    def add(self, matches: Matches) -> Matches:
        """Add the matches that follow selection and any cooldown, and return those to report."""
        if not len(matches):
            return matches
        before = self.kept
        self.kept = detached(extended(before, matches).throttled())
        return self.kept.at(~among(self.kept, before))

    def reported(self, groups: Matches) -> Matches:
        """The cooldown's groups whose first match was reported."""
        return groups.at(among(groups, self.kept)) if len(groups) else groups

    def forget(self, settled: Int64s, clock: Clock, open_groups: Matches | None) -> None:
        """Drop the matches that hold back none from the `settled` dates on, and lead no open group."""
        if not len(self.kept):
            return
        kept, chronicle = matches_on_clock(self.kept, clock), self.kept.chronicle
        throttle = ceil((chronicle.throttle or 0) * clock.ticks_per_unit(chronicle))
        matters = shifted(kept.ends, throttle) > settled.take(kept.sequences)
        if open_groups is not None and not matters.all():
            matters |= among(kept, open_groups)
        self.kept = kept.at(matters)
