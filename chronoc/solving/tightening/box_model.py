"""The CP-SAT model of the narrowest box around a few units."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from chronoc.jit import Int64s
from chronoc.solving.dates import ROOM, CandidateRows, DateVariables, room_for
from chronoc.solving.solver import Answer, Status, new_model
from chronoc.solving.tightening.boxes import FAR, BoxLimits, boxes_of, excesses, width
from chronoc.solving.tightening.match_finder import Burst
from chronoc.solving.tightening.occurrence_store import UnitChoices

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import IntVar

_MAX_DOMINANCE_ROWS = 400


class BoxModel:
    """Minimise the width, between `least` and `most`, with all but `spare` of the units in the box.

    Each unit comes with its *misses*: boxes in which it is known to have no match. They stand in for the
    counts and comparisons, which the model of a burst omits.
    """

    def __init__(
        self,
        units: Iterable[tuple[UnitChoices, Sequence[Int64s]]],
        limits: BoxLimits,
        spare: int,
        least: int,
        most: int,
    ) -> None:
        self.model = model = new_model()
        self.size, self._room_for_dates = 0, ROOM
        self.parameters = {
            "linearization_level": 2 if spare else 1,
            "cp_model_probing_level": 0,
            "symmetry_level": 0,
        }
        self._limits, self._spare, self._allowance = limits, spare, most - width(limits.inner)
        # How far each side lies outside the inner box. Small numbers keep the sums within 64 bits.
        self._growth = [model.new_int_var(0, most, "") for most in (limits.outer - limits.inner).tolist()]
        self._thresholds: list[dict[int, IntVar]] = [{} for _ in self._growth]
        left_out = [self._add_unit(*unit) for unit in units]
        model.add(sum(left_out) <= spare)
        self._add_order_encoding()
        self._add_pair_widths()
        model.add_linear_constraint(sum(self._growth), least - width(limits.inner), self._allowance)
        model.minimize(sum(self._growth))

    def box(self, answer: Answer) -> Int64s:
        return self._limits.inner + np.array(answer.values(self._growth), np.int64)

    def lower_bound(self, answer: Answer) -> int:
        optimal = answer.status is Status.OPTIMAL
        return width(self.box(answer)) if optimal else width(self._limits.inner) + answer.lower_bound

    def _add_pair_widths(self) -> None:
        inner, _, narrowest = self._limits
        pairs = len(narrowest)
        for pair, needed in enumerate((narrowest - inner[:pairs] - inner[pairs:]).tolist()):
            self.model.add(self._growth[pair] + self._growth[pairs + pair] >= needed)

    def _add_unit(self, unit: UnitChoices, misses: Sequence[Int64s]) -> "IntVar":
        """Require one of the unit's choices, or else the returned literal, which leaves the unit out."""
        left_out = self.model.new_bool_var("")
        if isinstance(unit, Burst):
            choices = [self._add_burst_key(events) for events in unit.keys]
            for box in misses:
                self._add_miss(box, left_out)
        else:
            choices = self._add_occurrences(self._undominated_growths(unit))
        self.model.add_exactly_one([left_out, *choices])
        return left_out

    def _undominated_growths(self, delays: Int64s) -> Int64s:
        """The growth that each occurrence needs, without those that are out of limits or dominated."""
        inner, outer, _ = self._limits
        delays = delays[(excesses(delays, inner) <= self._allowance) & (excesses(delays, outer) == 0)]
        growths: Int64s = np.maximum(boxes_of(delays) - inner, 0)
        growths = growths[np.argsort(growths.sum(axis=1), kind="stable")]
        kept = 0
        while kept < min(len(growths) - 1, _MAX_DOMINANCE_ROWS):
            kept += 1
            better_somewhere = (growths[kept:] < growths[kept - 1]).any(axis=1)
            growths = np.concatenate([growths[:kept], growths[kept:][better_somewhere]])
        return growths

    def _add_occurrences(self, growths: Int64s) -> "list[IntVar]":
        from ortools.sat.python.cp_model import LinearExpr

        model, choices = self.model, [self.model.new_bool_var("") for _ in growths]
        self.size += int(np.count_nonzero(growths))
        for side, needs in enumerate(growths.T.tolist()):
            if self._spare or sum(needs) >= FAR // 2:
                for choice, need in zip(choices, needs, strict=True):
                    if need:
                        model.add_implication(choice, self._grows_by(side, need))
            elif any(needs):
                model.add(LinearExpr.weighted_sum(choices, needs) <= self._growth[side])
        return choices

    def _grows_by(self, side: int, growth: int) -> "IntVar":
        """A literal that implies that the side grows by at least `growth`."""
        if growth not in self._thresholds[side]:
            self._thresholds[side][growth] = self.model.new_bool_var("")
        return self._thresholds[side][growth]

    def _add_order_encoding(self) -> None:
        """Link each side to its thresholds. This keeps the linear relaxation strong under a quorum."""
        from ortools.sat.python.cp_model import LinearExpr

        for growth, thresholds in zip(self._growth, self._thresholds, strict=True):
            levels = sorted(thresholds)
            literals = [thresholds[height] for height in levels]
            for lower, higher in pairwise(literals):
                self.model.add_implication(higher, lower)
            self.model.add(LinearExpr.weighted_sum(literals, np.diff([0, *levels]).tolist()) <= growth)

    def _add_burst_key(self, events: Sequence[CandidateRows]) -> "IntVar":
        """A literal that requires an occurrence among these candidate rows to lie in the box."""
        chosen = self.model.new_bool_var("")
        if room_for(events) > self._room_for_dates:
            return chosen  # the dates would overflow, so only its misses constrain this unit
        self._room_for_dates -= room_for(events)
        dates = DateVariables(self.model, events, [chosen] * len(events)).dates
        delays = [later - earlier for earlier, later in combinations(dates, 2)]
        sides = [*delays, *(-delay for delay in delays)]
        for side, inner, growth in zip(sides, self._limits.inner.tolist(), self._growth, strict=True):
            self.model.add(side <= inner + growth).only_enforce_if(chosen)
        self.size += len(sides) + sum(len(event.dates) for event in events) // 16
        return chosen

    def _add_miss(self, box: Int64s, left_out: "IntVar") -> None:
        """Unless the unit is left out, some side must exceed that of `box`."""
        exceeds = [self.model.new_bool_var("") for _ in self._growth]
        for literal, growth, reached in zip(
            exceeds, self._growth, (box - self._limits.inner).tolist(), strict=True
        ):
            self.model.add(growth > reached).only_enforce_if(literal)
        self.model.add_bool_or([left_out, *exceeds])
