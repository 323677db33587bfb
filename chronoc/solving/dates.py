"""The dates of an occurrence as CP-SAT variables, for sequences that have too many occurrences to list."""

from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.solving.solver import Answer

if TYPE_CHECKING:
    from ortools.sat.python.cp_model import CpModel, IntVar


ROOM = 2**61
"""CP-SAT adds all its domains up in 64 bits. This much of that is for dates."""


class Candidates(NamedTuple):
    """The rows that one event may take. Rows of one date have different `places`, from 0."""

    dates: Int64s
    places: Int64s
    positions: Int32s


def candidates_of(domains: Sequence[tuple[Int64s, Int32s]]) -> list[Candidates]:
    """From the dates and the positions of each event's rows, with dates counted from the first of all."""
    dates, positions = map(np.concatenate, zip(*domains, strict=True))
    _, firsts, row_of = np.unique(positions, return_index=True, return_inverse=True)
    order = np.argsort(dates[firsts], kind="stable")
    ordered = dates[firsts][order]
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    cuts = np.cumsum([len(own) for own, _ in domains])[:-1]
    columns = (np.split(column, cuts) for column in (dates - ordered[0], places[row_of], positions))
    return [Candidates(*own) for own in zip(*columns, strict=True)]


def room_for(events: Sequence[Candidates]) -> int:
    """At most how much of the `ROOM` the variables of these events take."""
    return sum(int(event.dates[-1]) + 1 for event in events) * 2 * _crowd(events)


def _crowd(events: Sequence[Candidates]) -> int:
    return max(int(event.places.max()) for event in events) + 1


class DateVariables:
    """A date for each event. Those that are `present` each have a row of their own."""

    def __init__(self, model: "CpModel", events: Sequence[Candidates], present: Sequence["IntVar"]) -> None:
        self._model, self._events = model, events
        self._crowd = _crowd(events)
        self.dates = [self._one_of(event.dates) for event in events]
        self._rows: dict[int, IntVar] = {}
        for i, j in combinations(range(len(events)), 2):
            if np.isin(events[i].positions, events[j].positions).any():
                model.add(self._row(i) != self._row(j)).only_enforce_if([present[i], present[j]])

    def _one_of(self, values: Int64s) -> "IntVar":
        from ortools.sat.python.cp_model import Domain

        return self._model.new_int_var_from_domain(Domain.from_values(values.tolist()), "")

    def _numbers(self, event: int) -> Int64s:
        return self._events[event].dates * self._crowd + self._events[event].places

    def _row(self, event: int) -> "IntVar":
        if self._crowd == 1:
            return self.dates[event]
        if event not in self._rows:
            row = self._rows[event] = self._one_of(self._numbers(event))
            self._model.add_linear_constraint(row - self.dates[event] * self._crowd, 0, self._crowd - 1)
        return self._rows[event]

    def chosen(self, answer: Answer) -> list[int]:
        """Which of its candidates each event takes."""
        return [
            int(np.argmax(self._numbers(event) == answer.value(self._rows[event])))
            if event in self._rows
            else int(np.argmax(own.dates == answer.value(self.dates[event])))
            for event, own in enumerate(self._events)
        ]
