"""The outcome of each row that a chronicle's trigger can take: met, violated or pending."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int32s, Int64s, lean_kernel
from chronoc.logs.cells import EMPTY
from chronoc.model import Chronicle
from chronoc.recognition.domains import Domains, Rows, key_codes
from chronoc.recognition.matches import Matches
from chronoc.recognition.pending import pending_among
from chronoc.recognition.problem import FOREVER, NEVER, UNBOUNDED, Windows
from chronoc.recognition.recognizer import Recognizer

OUTCOMES = ("met", "violated", "pending")
MET, VIOLATED, PENDING = range(len(OUTCOMES))


class TriggerOutcomes(NamedTuple):
    """A chronicle's triggers, ordered by sequence, date and position.

    `dates` are in ticks, and `outcomes` are indices into `OUTCOMES`. `matches` has one match for each
    trigger that is met, in the same order.
    """

    positions: Int32s
    sequences: Int32s
    dates: Int64s
    outcomes: NDArray[np.uint8]
    matches: Matches


def trigger_outcomes(recognizer: Recognizer, chronicle: Chronicle, certain: bool = False) -> TriggerOutcomes:
    """The outcome of each trigger of a chronicle that has one.

    Of the recogniser's windows, only `lag` applies: each sequence's observed period ends that much earlier.
    A stream sets `certain`, so that no later row can turn a violation into a match. See `pending_among`.
    """
    recognizer.prepare([chronicle])
    log, event = recognizer.log, trigger_of(chronicle)
    triggers, lag = trigger_rows(recognizer.domains, chronicle), None
    if recognizer.windows is not None:
        lag = recognizer.windows.lag.clip(0, UNBOUNDED // 2)
        windows = Windows(np.full(len(lag), NEVER), np.full(len(lag), FOREVER), lag)
        recognizer = Recognizer(log, recognizer.closed, windows, recognizer.domains)
    matches = recognizer.each(chronicle, chronicle.events[event].name)
    if chronicle.same or chronicle.compare:  # the matches may have come by key
        matches = _in_order_of(triggers, matches, event)
    unmet = np.ones(triggers.size, np.bool_)
    _clear_matched(triggers.positions, np.ascontiguousarray(matches.positions[event]), unmet)
    outcomes = unmet.astype(np.uint8)  # MET is 0 and VIOLATED is 1
    if not recognizer.closed and unmet.any():
        places = np.flatnonzero(unmet)
        pending = pending_among(triggers.at(places), chronicle, recognizer.domains, lag, certain)
        outcomes[places[pending]] = PENDING
    dates = triggers.dates + recognizer.domains.index.origin
    return TriggerOutcomes(triggers.positions, triggers.groups, dates, outcomes, matches)


def _in_order_of(triggers: Rows, matches: Matches, event: int) -> Matches:
    match_of = np.zeros(len(matches.log), np.int32)
    match_of[matches.positions[event]] = np.arange(1, len(matches) + 1, dtype=np.int32)
    numbers = match_of.take(triggers.positions)
    return matches.at(numbers[numbers > 0].astype(np.int64) - 1)


@lean_kernel
def _clear_matched(positions: Int32s, matched: Int32s, unmet: Flags) -> None:
    """Clear the flags of the positions that are among `matched`, which are in the same order."""
    at = 0
    for place in range(len(positions)):
        if at < len(matched) and matched[at] == positions[place]:
            unmet[place], at = False, at + 1


def trigger_of(chronicle: Chronicle) -> int:
    """The index of the trigger among the chronicle's events."""
    if chronicle.trigger is None:
        raise ValueError(f"{chronicle.name} has no trigger")
    return chronicle.positions[chronicle.trigger]


def trigger_rows(domains: Domains, chronicle: Chronicle) -> Rows:
    """The rows that the trigger can take, and whose `same` key is not empty."""
    rows = domains.rows(chronicle.events[trigger_of(chronicle)].selector)
    if not chronicle.same:
        return rows
    [keys] = key_codes(domains.log, [(rows, chronicle.same)])
    return rows.at(keys != EMPTY)
