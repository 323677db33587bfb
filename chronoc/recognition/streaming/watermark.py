"""How far a stream's time has come, and which rows are too late for it."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s, lean_kernel, read_only
from chronoc.logs.eventlog import EventLog

_NEVER = -(2**63)
_FAR = 2**62
MAJORITY = 100
"""This many rows on end, all a leap behind, outvote any number that came before them."""


class Verdict(NamedTuple):
    """Of the rows `judged`: the positions of the `late` ones, and how far `behind` each was, in ticks.

    `leaps` are those too far ahead to move time alone. If not every row was judged, the stream's time was
    wrong, and must begin again at the next.
    """

    judged: int
    late: Int64s
    behind: Int64s
    leaps: Int64s


@dataclass
class Watermark:
    """Dates and delays are ticks times `Clock.tick`. Each row is judged alone, so batches change nothing.

    `latest` is the greatest date that is believed. No row is accepted before `reached`. A row more than
    `max_leap` past `latest` is kept as the `leap`, and moves time only if the next row leaps too.
    `support` counts the rows that were on time, and `dissent` those on end that were a leap behind.
    """

    lateness: Fraction
    max_leap: Fraction
    latest: Fraction | None = None
    reached: Fraction | None = None
    leap: Fraction | None = None
    support: int = 0
    dissent: int = 0

    def judge(self, log: EventLog) -> Verdict:
        tick = log.clock.tick
        dates = [_ticks(date, tick) for date in (self.latest, self.leap)]
        state = np.array([*dates, self.support, self.dissent], np.int64)
        lateness, max_leap = (min(floor(delay / tick), _FAR) for delay in (self.lateness, self.max_leap))
        behind = np.zeros(len(log), np.int64)
        judged = _judge(read_only(log.dates), _ticks(self.reached, tick), lateness, max_leap, state, behind)
        latest, leap, self.support, self.dissent = state.tolist()
        self.leap = None if leap == _NEVER else leap * tick
        if latest != dates[0]:
            self.latest = latest * tick
            self.move_to(latest * tick)
        odd = np.flatnonzero(behind)
        late = odd[behind[odd] > 0]
        return Verdict(judged, late, behind[late], odd[behind[odd] < 0])

    def move_to(self, date: Fraction) -> None:
        """Act as if a row of this date had come."""
        reached = date - self.lateness
        self.reached = reached if self.reached is None else max(reached, self.reached)


def _ticks(date: Fraction | None, tick: Fraction) -> int:
    return _NEVER if date is None else max(_NEVER + 1, min(ceil(date / tick), -_NEVER - 1))


@lean_kernel
def _judge(dates: Int64s, reached: int, lateness: int, max_leap: int, state: Int64s, behind: Int64s) -> int:
    """Set `behind` for each late row, and to -1 for each leap. Return the number of rows judged."""
    latest, leap, support, dissent = state[0], state[1], state[2], state[3]
    row = 0
    while row < len(dates):
        date = dates[row]
        if latest == _NEVER:
            latest = date
        now = latest if reached == _NEVER else max(latest, reached + lateness)
        # Floats, since a wild date may be further from the others than 64 bits can say.
        step = float(date) - float(now)
        if step > max_leap and leap != _NEVER:
            latest = now = max(min(leap, date), latest)
            step = float(date) - float(now)
        leap = _NEVER
        if step > max_leap:
            leap, behind[row] = date, -1
        elif step < -max_leap - float(lateness):
            if dissent >= min(support, MAJORITY):
                break
            dissent, behind[row] = dissent + 1, now - date if step > -_FAR else _FAR
        elif date < reached or latest - date > lateness:
            dissent, behind[row] = 0, now - date
        else:
            latest, support, dissent = max(latest, date), support + 1, 0
        row += 1
    state[0], state[1], state[2], state[3] = latest, leap, support, dissent
    return row
