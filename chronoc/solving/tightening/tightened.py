"""Tightening one chronicle on one log."""

from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil

import numpy as np

from chronoc.jit import Int32s
from chronoc.logs.clock import Clock
from chronoc.model import Chronicle
from chronoc.model.reduction import reduced
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.boxes import width
from chronoc.solving.tightening.finding import Finder
from chronoc.solving.tightening.search import narrowest
from chronoc.solving.tightening.units import Units

EFFORT = 4.0
"""What one chronicle may take by default, in CP-SAT's deterministic time."""


@dataclass(frozen=True, eq=False)
class Tightened:
    """A chronicle with new bounds, of this `width` in ticks. None is narrower than `lower_bound`.

    The input matched in so many `units`, and the result `covered` of them. `left_out` holds the position
    of a row of each of the others. With no unit, `chronicle` is the input.
    """

    chronicle: Chronicle
    per: str | None
    width: int
    lower_bound: int
    units: int
    left_out: Int32s
    interrupted: bool = False

    @property
    def optimal(self) -> bool:
        return self.width == self.lower_bound

    @property
    def covered(self) -> int:
        return self.units - len(self.left_out)


def tightened(
    recognizer: Recognizer,
    chronicle: Chronicle,
    per: str | None = None,
    quorum: Fraction = Fraction(1),
    budget: Budget | None = None,
) -> Tightened:
    """The narrowest bounds that keep a match in each sequence, or for each row of the event `per`.

    With a `quorum`, in that share of them. Ctrl-C during the search ends it, and sets `interrupted`.
    """
    finder = Finder(recognizer, as_sought(chronicle, per, recognizer.log.clock), per_row=per is not None)
    return tightened_with(finder, chronicle, per, quorum, budget)


def as_sought(chronicle: Chronicle, per: str | None, clock: Clock) -> Chronicle:
    """The chronicle for a `Finder`: led by `per`, and in the clock's unit if it has none of its own."""
    timed = chronicle.timed if any(chronicle.delays()) else clock.timed
    events = tuple(sorted(chronicle.events, key=lambda event: event.name != per))
    return replace(chronicle, events=events, timed=timed)


def tightened_with(
    finder: Finder, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: Budget | None
) -> Tightened:
    timed = finder.chronicle.timed
    heads = finder.first_matches.positions[0]
    if not finder.units or len(chronicle.events) == 1:
        return Tightened(chronicle, per, 0, 0, finder.units, heads[:0])
    budget, needed = budget or Budget(EFFORT), ceil(quorum * finder.units)
    units, firsts = Units(finder, needed, budget), finder.delays(finder.first_matches)
    box, lower_bound, interrupted = narrowest(
        units, np.append(firsts.max(axis=0), -firsts.min(axis=0)), budget
    )
    left_out = np.full(finder.units, needed < finder.units)
    if left_out.any():
        left_out[finder.one(box, left_out)[0]] = False
    result = reduced(replace(chronicle, constraints=finder.constraints(box), within=None, timed=timed))
    ticks = width(box) * finder.step, lower_bound * finder.step
    return Tightened(result, per, *ticks, finder.units, heads[left_out], interrupted)
