"""One clock for the pieces of a log, each of which has only the digits that its own dates need."""

from dataclasses import replace

import numpy as np

from chronoc.errors import LogError
from chronoc.jit import Int64s
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.recognition.matches import Matches


def shared_clock(earlier: Clock, log: EventLog) -> Clock:
    """The finer of two clocks, unless the log's dates would then pass 64 bits."""
    clock = log.clock
    if (earlier.timed, earlier.zone is None) != (clock.timed, clock.zone is None):
        raise LogError(
            f"these dates are {_kind(clock)}, and the earlier ones were {_kind(earlier)}. Write them alike"
            + (", or set --timezone." if earlier.timed == clock.timed else ".")
        )
    places, step = max(earlier.places, clock.places), 3 if clock.timed else 1
    if places > clock.places:
        largest = max(int(log.dates.max(initial=0)), -int(log.dates.min(initial=0)))
        while places > clock.places and largest * 10 ** (places - clock.places) > MAX_SPAN:
            places -= step
    return replace(earlier, places=places)


def _kind(clock: Clock) -> str:
    if not clock.timed:
        return "plain numbers"
    return "date-times with an offset" if clock.zone else "date-times with no offset"


def on_clock(log: EventLog, clock: Clock) -> EventLog:
    if log.clock == clock:
        return log
    observed = log.observed.scaled(log.clock.tick / clock.tick)
    return replace(log, dates=ticks_on(log.dates, log.clock, clock), clock=clock, observed=observed)


def matches_on_clock(matches: Matches, clock: Clock) -> Matches:
    old = matches.log.clock
    if old == clock:
        return matches
    last = None if matches.last is None else ticks_on(matches.last, old, clock)
    return replace(
        matches, log=on_clock(matches.log, clock), dates=ticks_on(matches.dates, old, clock), last=last
    )


def ticks_on(ticks: Int64s, old: Clock, new: Clock) -> Int64s:
    factor = np.int64(10 ** abs(new.places - old.places))
    return ticks * factor if new.places >= old.places else (ticks + factor // 2) // factor
