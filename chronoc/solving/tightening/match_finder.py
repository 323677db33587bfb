"""Runs the recogniser for tightening: the matches of chosen units within a box."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, cast

import numpy as np

from chronoc.errors import LimitError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.model import Chronicle, Condition, Constraint, Interval, Selector
from chronoc.model.network import Distances, minimum_spanning_tree, shortest_paths
from chronoc.recognition.counting import count_by_head
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.elimination import terms
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.dates import CandidateRows, candidates_of
from chronoc.solving.tightening.boxes import FAR, opposite

_CHOSEN = Condition("\0")
"""A placeholder condition that means "this row belongs to a chosen unit"."""
_HEADROOM = 16


class Burst(NamedTuple):
    """A unit with too many occurrences to list: for each key, the candidate rows of each event.

    Not every choice of rows is a match, because counts and comparisons are ignored.
    """

    keys: list[list[CandidateRows]]


class DateSummary(NamedTuple):
    """A summary of dates: their number (`rows`), their range, and the greatest common divisor of gaps."""

    rows: int = 0
    first: int = 0
    last: int = 0
    step: int = 0

    @classmethod
    def of(cls, dates: Int64s) -> "DateSummary":
        if not len(dates):
            return cls()
        return cls(len(dates), int(dates.min()), int(dates.max()), int(np.gcd.reduce(dates - dates[0])))


class Finder:
    """Finds a chronicle's matches by unit: by sequence, or by row of its first event if `per_row`.

    Only units with a match are numbered, in the log's order. Delays are measured in `step`s, the greatest
    number of ticks that divides them all.
    """

    def __init__(self, recognizer: Recognizer, chronicle: Chronicle, per_row: bool) -> None:
        self._recognizer, self._per_row = recognizer, per_row
        dates = np.concatenate([recognizer.domains.rows(event.selector).dates for event in chronicle.events])
        self._begin(chronicle, self._one_for_each_unit(recognizer, chronicle), DateSummary.of(dates))
        log = recognizer.log
        self._unit_of_key = np.full(len(log) if per_row else len(log.sequences), -1, np.int32)
        self._unit_of_key[self._key_of(self.first_matches.positions[0])] = np.arange(self.units)

    def _begin(self, chronicle: Chronicle, first_matches: Matches, grain: DateSummary) -> None:
        self.chronicle, self.first_matches = chronicle, first_matches
        self._earlier, self._later = np.triu_indices(len(chronicle.events), k=1)
        self.step, self.rows, self._span = grain.step or 1, grain.rows, grain.last - grain.first
        self._scale = first_matches.log.clock.ticks_per_unit(chronicle)

    @property
    def units(self) -> int:
        return len(self.first_matches)

    def stated(self) -> Int64s:
        """The box of the chronicle's own bounds, limited to the log's span."""
        return self.box_of(self.chronicle)

    def box_of(self, chronicle: Chronicle) -> Int64s:
        """As `stated`, for a chronicle with the same events in the same order."""
        distances = chronicle.network.distances(self._scale) or []
        sides = [*zip(self._earlier, self._later, strict=True), *zip(self._later, self._earlier, strict=True)]
        ticks = [self._span if (most := distances[i][j]) is None else min(most, self._span) for i, j in sides]
        if sum(map(abs, ticks)) // self.step >= FAR // _HEADROOM:
            raise LimitError(
                f'the delays of "{self.chronicle.name}" are too long, for dates so fine, to add up exactly.'
                " Bound them, with `within` for example."
            )
        return np.array(ticks, np.int64) // self.step

    def constraints(self, box: Int64s) -> tuple[Constraint, ...]:
        """The box as constraints on the chronicle's events."""
        unit = self.step / self._scale
        pairs = combinations(self.chronicle.positions, 2)
        return tuple(
            Constraint(*pair, Interval(-low * unit, high * unit))
            for pair, high, low in zip(pairs, box.tolist(), opposite(box).tolist(), strict=False)
        )

    def delays(self, matches: Matches) -> Int64s:
        """For each match, the delay of each pair of events, in steps."""
        return np.ascontiguousarray(
            (matches.dates[self._later] - matches.dates[self._earlier]).T // self.step
        )

    def one(self, box: Int64s, chosen: Flags) -> tuple[Int32s, Int64s]:
        """The chosen units that have a match in the box, and the delays of one match for each."""
        matches = self._one_for_each_unit(*self._restricted(box, chosen))
        return self._unit_of(matches.positions[0]), self.delays(matches)

    def every(self, box: Int64s, chosen: Flags) -> Iterator[tuple[Int32s, Int64s]]:
        """Batches of all the matches of the chosen units in the box: their units and their delays."""
        recognizer, chronicle = self._restricted(box, chosen)
        for matches in recognizer.batches(chronicle):
            yield self._unit_of(matches.positions[0]), self.delays(matches)

    def sizes(self, box: Int64s, chosen: Flags) -> Int64s:
        """For each chosen unit, an upper bound on its number of matches in the box, capped at `FAR`."""
        recognizer, chronicle = self._restricted(box, chosen)
        plan = recognizer.compiled(chronicle)
        problem = plan.every
        heads = int(problem.begin[0]), int(problem.end[0])
        ways = count_by_head(problem, terms(_narrowest_tree(problem.distance), [])).astype(float)
        units = self._unit_of(problem.rows.positions[slice(*heads)])
        return np.minimum(np.bincount(units, ways, self.units), FAR).astype(np.int64)

    def burst(self, box: Int64s, unit: int) -> Burst:
        """The rows of one unit that its events could take within the box."""
        recognizer, chronicle = self._restricted(box, np.arange(self.units) == unit)
        plan = recognizer.compiled(chronicle)
        domains, distance = [plan.layout.domain(event) for event in range(plan.size)], plan.every.distance
        keys = []
        for group in np.unique(domains[0].groups):
            own = [rows.at(slice(*np.searchsorted(rows.groups, [group, group + 1]))) for rows in domains]
            first, last = own[0].dates[[0, -1]]
            own = [
                rows.at(
                    (rows.dates >= first - distance[event, 0]) & (rows.dates - distance[0, event] <= last)
                )
                for event, rows in enumerate(own)
            ]
            if all(rows.size for rows in own):
                keys.append(candidates_of([(rows.dates // self.step, rows.positions) for rows in own]))
        return Burst(keys)

    def _one_for_each_unit(self, recognizer: Recognizer, chronicle: Chronicle) -> Matches:
        if self._per_row:
            return recognizer.each(chronicle, chronicle.events[0].name)
        return recognizer.find(chronicle, "first")

    def _key_of(self, positions: Int32s) -> Int32s:
        return positions if self._per_row else self._recognizer.log.sequences.codes[positions]

    def _unit_of(self, positions: Int32s) -> Int32s:
        return self._unit_of_key[self._key_of(positions)]

    def _restricted(self, box: Int64s, chosen: Flags) -> tuple[Recognizer, Chronicle]:
        """A recogniser and a chronicle that match only in the chosen units, and within the box."""
        head, *others = self.chronicle.events
        rows = self._recognizer.domains.rows(head.selector)
        selector = replace(head.selector, where=(*head.selector.where, _CHOSEN))
        recognizer = copy(self._recognizer)
        kept = np.append(chosen, False)[self._unit_of(rows.positions)]
        recognizer.domains = _DomainsWithChosenRows(self._recognizer.domains, selector, rows.at(kept))
        events = (replace(head, selector=selector), *others)
        constraints = self.chronicle.constraints + self.constraints(box)
        return recognizer, replace(self.chronicle, events=events, constraints=constraints)


class _DomainsWithChosenRows(Domains):
    """A log's domains, plus one selector whose rows are given."""

    def __init__(self, domains: Domains, selector: Selector, rows: Rows) -> None:
        self.log, self.index = domains.log, domains.index
        self._others, self._selector, self._rows = domains, selector, rows

    def rows(self, selector: Selector) -> Rows:
        return self._rows if selector == self._selector else self._others.rows(selector)


def _narrowest_tree(distance: Int64s) -> Distances:
    """The network of a spanning tree of the tightest bounds. Its count is a quick and close upper bound."""
    widths = distance.astype(float) + distance.T
    edges = minimum_spanning_tree(len(widths), lambda i, j: (widths[i, j], abs(distance[j, i])))
    arcs = [(i, j, int(distance[i, j])) for edge in edges for i, j in (edge, edge[::-1])]
    return cast(Distances, shortest_paths(len(widths), arcs))
