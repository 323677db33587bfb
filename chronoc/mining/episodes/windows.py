"""Sliding windows over each sequence, and the way in which each frequency counts occurrences."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import ceil, lcm
from typing import NamedTuple

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import Int64s
from chronoc.logs.clock import Clock
from chronoc.mining.episodes.index import TimePoints, WindowReach
from chronoc.options import Frequency

STARTS, ENDS, DISJOINT, SEQUENCES, COVER = range(5)
"""The methods of counting: starts, distinct ends, disjoint occurrences, sequences, or covering windows."""
_MOST = 2**62
_UNUSED = np.zeros(0, np.int64)


class FrequencyMeasure(NamedTuple):
    """How a kernel counts. `method` gives the frequency, and `bound` a count that no extension can exceed.

    For `COVER`, the windows numbered `closed[end] + 1` to `opened[start]` hold the occurrence from `start` to
    `end`. If they are `sliding`, a window is credited only to the first occurrence that it holds. For
    `SEQUENCES`, `closed` has the last point of each point's sequence. The points `groups[g]:groups[g + 1]`
    are counted separately.
    """

    method: int
    bound: int
    opened: Int64s
    closed: Int64s
    sliding: bool
    groups: Int64s


def default_step(ticks: Int64s, width: Fraction, clock: Clock) -> Fraction:
    """The coarsest of 1, 0.1... (1s, 1ms... for date-times) that divides every date and `width`, in ticks."""
    step, ratio = 1 / clock.tick, 1000 if clock.timed else 10
    while step > 1 and (width % step or step >= 2**63 or (ticks % int(step)).any()):
        step /= ratio
    while width % step and step * width.denominator**4 > 1:
        step /= ratio
    return step if width % step == 0 else Fraction(1, width.denominator)


@dataclass(frozen=True)
class SlidingWindows:
    """Windows `[s, s + width)` whose starts are `step` apart. One starts where the observed period does.

    Each sequence is observed over its own dates, or from `since` and up to `until`. All are in ticks.
    """

    dates: TimePoints
    width: Fraction
    step: Fraction
    since: Fraction | None = None
    until: Fraction | None = None

    @cached_property
    def _subdivision(self) -> int:
        """Into how many units a tick must be divided, for the ends of all windows to be whole numbers."""
        return lcm(*(time.denominator for time in (self.width, self.step, self.since, self.until) if time))

    def _subdivided(self, time: Fraction) -> int:
        return int(time * self._subdivision)

    def by_sequence(self) -> list[int]:
        """How many windows overlap the period of each sequence."""
        ticks, starts = self.dates
        firsts, lasts = (ticks[at].astype(object) * self._subdivision for at in (starts[:-1], starts[1:] - 1))
        if self.since is not None:
            firsts[:] = self._subdivided(self.since)
        if self.until is not None:
            lasts[:] = self._subdivided(self.until) - 1
        counts: list[int] = (
            (lasts - firsts) // self._subdivided(self.step) + ceil(self.width / self.step)
        ).tolist()
        return counts

    def window_numbers(self) -> tuple[Int64s, Int64s]:
        """For each point, the last window that has started by then, and the last that has ended."""
        (ticks, starts), step, width = self.dates, self._subdivided(self.step), self._subdivided(self.width)
        origins = (
            np.repeat(ticks[starts[:-1]], np.diff(starts))
            if self.since is None
            else ticks.min(initial=2**63 - 1)
        )
        lead = 0 if self.since is None else self._subdivided(int(origins) - self.since) % step
        elapsed = ticks - origins
        self._check_fits((int(elapsed.max(initial=0)) + 1) * self._subdivision + step + width)
        elapsed = elapsed * self._subdivision + lead
        opened, closed = elapsed // step, (elapsed - width) // step
        holding = opened - closed
        # Windows that hold nothing get no number, which keeps the numbers of all sequences within 64 bits.
        fresh = np.minimum(np.diff(opened, prepend=0), holding)
        fresh[starts[:-1]] = holding[starts[:-1]]
        self._check_fits(fresh.sum(dtype=np.float64))
        opened = np.cumsum(fresh)
        return opened, opened - holding

    @staticmethod
    def _check_fits(number: float) -> None:
        if number >= _MOST:
            raise LimitError(
                "there are too many windows to count in 64 bits. Use a larger --step, or a --window that is"
                " shorter or has fewer digits."
            )

    def measure(
        self, frequency: Frequency, ordered: bool, reach: WindowReach, separately: bool
    ) -> FrequencyMeasure:
        """How to count under `frequency`. With `separately`, each sequence is counted separately."""
        groups = self.dates.starts if separately else self.dates.starts[[0, -1]]
        if frequency == "windows":
            opened, closed = self.window_numbers()
        elif frequency == "sequences":
            lasts = np.repeat(self.dates.starts[1:] - 1, np.diff(self.dates.starts))
            return FrequencyMeasure(SEQUENCES, SEQUENCES, _UNUSED, lasts, False, groups)
        elif frequency == "minimal" and not ordered:
            # An extension can have more minimal occurrences. So the bound counts the dates at which
            # a window that holds the episode can start, which an extension never adds to.
            opened, closed = np.arange(1, len(reach.behind) + 1), reach.behind.astype(np.int64)
        else:
            count = {"head": STARTS, "minimal": ENDS, "nonoverlapping": DISJOINT}[frequency]
            return FrequencyMeasure(
                count, STARTS if count == ENDS else count, _UNUSED, _UNUSED, False, groups
            )
        return FrequencyMeasure(
            ENDS if frequency == "minimal" else COVER, COVER, opened, closed, True, groups
        )
