"""When a chronicle was added to a running stream, on the clock of each sequence.

The chronicle has not seen the rows before that, so it must not conclude that they are absent.
"""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil

import numpy as np

from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.joining import ticks_on
from chronoc.model import Chronicle
from chronoc.recognition.horizon import longest_delay, part_horizon
from chronoc.recognition.problem import FOREVER, NEVER, shifted
from chronoc.streaming.sequence_times import SequenceTimes, Watermarks
from chronoc.streaming.watermark import LAST_DATE, NEW_SEQUENCES


@dataclass
class LateStart:
    """`dates` has, for each sequence code, the last date that the chronicle missed, or `NEVER`.

    A sequence with no such date may have been forgotten by then. If any had been, `others` is the date of the
    last row that the chronicle missed. Dates are in ticks of `clock`.
    """

    dates: Int64s
    others: int
    clock: Clock

    @classmethod
    def now(cls, times: SequenceTimes) -> "LateStart":
        totals = times.arrivals.totals
        knows_all = totals[NEW_SEQUENCES] == len(times.codes)
        others = NEVER if knows_all else int(totals[LAST_DATE])
        return cls(times.clocks["latest"].copy(), others, times.clock)

    def on(self, clock: Clock, size: int) -> "LateStart":
        """The same start, for `size` sequence codes and in the ticks of `clock`."""
        dates = np.concatenate([self.dates, np.full(size - len(self.dates), NEVER), [self.others]])
        if clock != self.clock:
            dates = np.where(dates == NEVER, NEVER, ticks_on(dates, self.clock, clock))
        return LateStart(dates[:-1], int(dates[-1]), clock)

    def first_seen(self, chronicle: Chronicle, watermarks: Watermarks, clock: Clock) -> Int64s:
        """For each sequence, the date from which the chronicle has all of its rows, derived ones too."""
        start = self.on(clock, len(watermarks.reached))
        # A clock that is behind `others` cannot be compared with it.
        others = np.where(watermarks.reached >= start.others, start.others, NEVER)
        missed = np.where(start.dates == NEVER, others, start.dates)
        self.dates[watermarks.keeps_from[: len(self.dates)] == FOREVER] = NEVER
        if chronicle.needs_topology:
            missed[:] = missed.max(initial=NEVER)
        back = max(part_horizon(selector, clock).back for selector in chronicle.selectors)
        return np.where(missed == NEVER, NEVER, shifted(missed, 1 + ceil(back / clock.tick)))

    def first_ends(self, chronicle: Chronicle, watermarks: Watermarks, clock: Clock) -> Int64s | None:
        """For each sequence, the date from which a match's absences lie in what the chronicle has seen."""
        if (back := _reach_of_absences(chronicle)) is None:
            return None
        return shifted(
            self.first_seen(chronicle, watermarks, clock), ceil(back * clock.ticks_per_unit(chronicle))
        )


def _reach_of_absences(chronicle: Chronicle) -> Fraction | None:
    """How long before a match's last date a count with a `max` can begin, if it can precede every event."""
    reaches = []
    for count in chronicle.counts if chronicle.network.consistent else ():
        if count.max is not None and (start := count.start):
            leads = [
                longest_delay(chronicle, start.event, name) - start.offset for name in chronicle.positions
            ]
            reaches += [max(leads)] * (
                min(leads) > 0 or count.selector.part is not None or count.selector.at_neighbour
            )
    return max(reaches, default=None)
