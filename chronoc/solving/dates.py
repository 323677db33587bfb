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
"""The total size of the date domains in one model. CP-SAT needs the sum of all domains to fit 64 bits."""


class CandidateRows(NamedTuple):
    """The rows that one event may take. `places` numbers the rows that share a date, from 0."""

    dates: Int64s
    places: Int64s
    positions: Int32s


def candidates_of(domains: Sequence[tuple[Int64s, Int32s]]) -> list[CandidateRows]:
    """The candidates of each event, from its rows' dates and positions. The earliest date becomes 0."""
    dates, positions = map(np.concatenate, zip(*domains, strict=True))
    _, firsts, row_of = np.unique(positions, return_index=True, return_inverse=True)
    order = np.argsort(dates[firsts], kind="stable")
    ordered = dates[firsts][order]
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    cuts = np.cumsum([len(own) for own, _ in domains])[:-1]
    columns = (np.split(column, cuts) for column in (dates - ordered[0], places[row_of], positions))
    return [CandidateRows(*own) for own in zip(*columns, strict=True)]


def room_for(events: Sequence[CandidateRows]) -> int:
    """An upper bound on how much of `ROOM` the variables of these events use."""
    return sum(int(event.dates[-1]) + 1 for event in events) * 2 * _most_rows_per_date(events)


def _most_rows_per_date(events: Sequence[CandidateRows]) -> int:
    return max(int(event.places.max()) for event in events) + 1


class DateVariables:
    """A date variable for each event. The events that are `present` must take different rows."""

    def __init__(
        self, model: "CpModel", events: Sequence[CandidateRows], present: Sequence["IntVar"]
    ) -> None:
        self._model, self._events = model, events
        self._rows_per_date = _most_rows_per_date(events)
        self.dates = [self._variable_in(event.dates) for event in events]
        self._rows: dict[int, IntVar] = {}
        for i, j in combinations(range(len(events)), 2):
            if np.isin(events[i].positions, events[j].positions).any():
                model.add(self._row(i) != self._row(j)).only_enforce_if([present[i], present[j]])

    def _variable_in(self, values: Int64s) -> "IntVar":
        from ortools.sat.python.cp_model import Domain

        return self._model.new_int_var_from_domain(Domain.from_values(values.tolist()), "")

    def _row_codes(self, event: int) -> Int64s:
        """A distinct integer for each candidate row, from its date and its place on that date."""
        return self._events[event].dates * self._rows_per_date + self._events[event].places

    def _row(self, event: int) -> "IntVar":
        if self._rows_per_date == 1:
            return self.dates[event]
        if event not in self._rows:
            row = self._rows[event] = self._variable_in(self._row_codes(event))
            self._model.add_linear_constraint(
                row - self.dates[event] * self._rows_per_date, 0, self._rows_per_date - 1
            )
        return self._rows[event]

    def chosen(self, answer: Answer) -> list[int]:
        """The index of the candidate that each event takes in the answer."""
        return [
            int(np.argmax(self._row_codes(event) == answer.value(self._rows[event])))
            if event in self._rows
            else int(np.argmax(own.dates == answer.value(self.dates[event])))
            for event, own in enumerate(self._events)
        ]
