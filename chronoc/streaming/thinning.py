"""A chronicle's cooldown and throttle in a stream."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, floor

import numpy as np

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.problem import shifted
from chronoc.streaming.held_rows import among, detached, extended, matches_on_clock, no_rows


class Thinning:
    """Folds the matches that repeat within the cooldown, then drops those that end within the throttle.

    `open` has the first match of each group of repeats that may still grow. `kept` has the reported matches
    that the throttle still needs. With `shares_log`, each log extends the last, so no row is copied.
    """

    def __init__(self, chronicle: Chronicle, shares_log: bool = False) -> None:
        self.chronicle, self._shares_log = chronicle, shares_log
        self.open = self.kept = Matches.none(chronicle, no_rows(chronicle))

    def add(self, matches: Matches) -> Matches:
        """Add the next matches, and return those to report."""
        if len(matches) and self.chronicle.cooldown is not None:
            folded = matches.partly_folded() if matches.repeats is None else matches
            self.open, first = self._extended(self.open, folded, Matches.partly_folded)
            matches = replace(first, repeats=None, last=None)
        if len(matches) and self.chronicle.throttle:
            self.kept, matches = self._extended(self.kept, matches, Matches.throttled)
        return matches

    def _extended(
        self, old: Matches, new: Matches, thin: Callable[[Matches], Matches]
    ) -> tuple[Matches, Matches]:
        """What `thin` leaves of the old and new matches together, and the new ones among those."""
        if self._shares_log:
            left = thin(replace(Matches.joined([old, new]), log=new.log) if len(old) else new)
            return left, left.at(slice(len(old), None))
        left = thin(extended(old, new))
        first_new = np.count_nonzero(left.positions[0] < old.positions.size)
        return (left := detached(left)), left.at(slice(first_new, None))

    def take_ended(self, settled: Callable[[Matches], Int64s], clock: Clock) -> Matches:
        """Close the groups that no later match can join. Return those that were reported and have repeats.

        `settled` gives, for each of some matches, the date before which no new one of its sequence can end.
        """
        chronicle, ended = self.chronicle, matches_on_clock(self.open, clock)
        scale = clock.ticks_per_unit(chronicle)
        if ended.last is not None and ended.repeats is not None:
            is_over = ended.last < shifted(settled(ended), -floor((chronicle.cooldown or 0) * scale))
            self.open, ended = ended.at(~is_over), ended.at(is_over & (ended.repeats > 0))
        if not chronicle.throttle:
            return ended
        kept = matches_on_clock(self.kept, clock)
        matters = shifted(kept.ends, ceil(chronicle.throttle * scale)) > settled(kept)
        if len(self.open) and not matters.all():
            matters |= among(kept, self.open)
        self.kept = kept.at(matters)
        return ended.at(among(ended, kept)) if len(ended) else ended
