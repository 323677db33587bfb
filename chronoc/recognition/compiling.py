"""A chronicle compiled against one log."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from math import factorial, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Int64s
from chronoc.model import Chronicle, Interval
from chronoc.model.network import Distances, shortest_paths
from chronoc.recognition.constraints import comparison_records, fill_count, fill_observed
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.horizon import observed_for
from chronoc.recognition.join_indexes import JoinIndexer
from chronoc.recognition.layout import Layout, overlap
from chronoc.recognition.problem import COUNT, EVENT, NONE, UNBOUNDED, Problem, Windows, clipped, shifted


class CompiledChronicle:
    """The kernel's problems for one chronicle: its matches, and its undecided occurrences."""

    def __init__(
        self,
        chronicle: Chronicle,
        domains: Domains,
        observed: Interval,
        windows: Windows | None = None,
        event_rows: Sequence[Rows] = (),
    ) -> None:
        self.chronicle, self.log, self.origin = chronicle, domains.log, domains.index.origin
        self.scale = scale = domains.log.clock.ticks_per_unit(chronicle)
        self.size = len(chronicle.events)
        self.layout = layout = Layout(chronicle, domains, event_rows)
        self.distances = chronicle.network.distances(scale)
        self._counts = np.zeros(len(chronicle.counts), COUNT)
        for number, count in enumerate(chronicle.counts):
            fill_count(self._counts[number], number, layout, _as_array(self.distances, self.size), scale)
            own_period = observed_for(count.selector, observed, self.log.clock)
            fill_observed(self._counts[number], count, own_period, self.origin, scale)
        self._comparisons = comparison_records(layout)
        self._windows_at, self._indexer = UNBOUNDED, JoinIndexer(layout, searched=not event_rows)
        if windows is not None:
            low, high = (shifted(dates, -self.origin) for dates in (windows.low, windows.high))
            limits = np.stack([low, high, windows.lag], axis=1).clip(-1, UNBOUNDED)
            sequences = self.log.sequences.codes.take(layout.domain(0).positions)
            self._windows_at = layout.values.add(limits.take(sequences, axis=0).ravel(), 3 * layout.begin[0])

    @property
    def keyed(self) -> bool:
        """Whether a sequence may have several groups."""
        return bool(self.layout.keys[0])

    @cached_property
    def shares_types(self) -> bool:
        return any(overlap(a.selector, b.selector) for a, b in combinations(self.chronicle.events, 2))

    @cached_property
    def every(self) -> Problem:
        """The problem whose solutions are all the matches."""
        return self._indexer.indexed(self.unindexed)

    @cached_property
    def unindexed(self) -> Problem:
        """`every`, without the indexes that only a search needs."""
        return self._problem(self.distances, self._counts)

    def earliest(self, problem: Problem, first_event: int = 0) -> Problem:
        """`problem` without the matches that become earlier when two events, from `first_event` on, swap
        rows.
        """
        return self._with_symmetry_broken(problem, first_event, also_by_date=True)

    def up_to_symmetry(self) -> tuple[Problem, int]:
        """A problem with one solution for each class of matches that differ only by swaps, and a class's
        size. Its solutions can be tallied, but not listed.
        """
        problem = self._with_symmetry_broken(self.every, 0, also_by_date=False)
        problem = self._indexer.for_tallying(problem)
        follows, first_of = problem.events["follows"], list(range(self.size))
        for event in np.flatnonzero(follows != NONE):
            first_of[event] = first_of[follows[event]]
        return problem, prod(factorial(first_of.count(first)) for first in set(first_of))

    def undecided(self) -> Iterator[Problem]:
        """Problems whose solutions, together, are the occurrences that have an undecided count."""
        if self.distances is None:
            return
        known = [
            (i, j, d) for i, row in enumerate(self.distances) for j, d in enumerate(row) if d is not None
        ]
        for number, count in enumerate(self._counts):
            if count["most"] == UNBOUNDED and not count["least"]:
                continue
            counts = self._counts.copy()
            counts["lenient"], counts["exact"] = True, False
            if count["most"] == UNBOUNDED:
                counts["most"][number] = count["least"] - 1
            not_empty = (int(count["end"]), int(count["start"]), -int(count["empty_up_to"]) - 1)
            distances = shortest_paths(self.size, [*known, not_empty])
            for event, earliest, latest, lags in (
                (count["start"], 0, count["observed_from"] - 1, False),
                (count["end"], count["observed_to"] + 1, UNBOUNDED, True),
            ):
                if latest >= 0 and earliest < UNBOUNDED:
                    problem = self._problem(distances, counts)
                    problem.events["earliest"][event], problem.events["latest"][event] = earliest, latest
                    problem.events["earliest_lags"][event] = lags
                    yield self._indexer.indexed(problem)

    def _problem(self, distances: Distances | None, counts: NDArray[Any]) -> Problem:
        distance, layout = _as_array(distances, self.size), self.layout
        may_collide = self._may_collide(distance)
        events = np.zeros(self.size, EVENT)
        events["usable_at"] = NONE
        events["latest"], events["follows"], events["longest_lead"] = UNBOUNDED, NONE, distance.max(axis=1)
        never_after = distance.T <= 0
        events["closes"] = ~(never_after & (~never_after.T | np.tri(self.size, k=-1, dtype=bool).T)).any(
            axis=1
        )
        for count in counts:
            never_empty = -distance[count["end"], count["start"]] > count["empty_up_to"]
            if count["most"] != UNBOUNDED and never_empty and not count["lenient"]:
                start, end = events[count["start"]], events[count["end"]]
                start["earliest"] = max(start["earliest"], count["observed_from"])
                end["latest"], end["latest_lags"] = min(end["latest"], count["observed_to"]), True
        end = layout.begin if distances is None else layout.end
        return _with_tests(
            Problem(
                layout.rows,
                layout.begin,
                end,
                distance,
                may_collide,
                events,
                self._comparisons,
                counts,
                layout.values.joined(),
                self._windows_at,
            )
        )

    def _may_collide(self, distance: Int64s) -> Flags:
        """For each event, the earlier events in the spec that might take the same row."""
        if not self.shares_types:
            return np.zeros(distance.shape, np.bool_)
        selectors = [event.selector for event in self.chronicle.events]
        shared = np.array([[overlap(first, second) for second in selectors] for first in selectors])
        pairs: Flags = np.tril(shared & (distance >= 0) & (distance.T >= 0), k=-1)
        return pairs

    def _with_symmetry_broken(self, problem: Problem, first_event: int, also_by_date: bool) -> Problem:
        """Make interchangeable events take their rows in order.

        With `also_by_date`, do the same for events with one selector whose dates are already in order.
        """
        if not problem.may_collide.any():
            return problem
        events, may_collide, distance = problem.events.copy(), problem.may_collide.copy(), problem.distance
        compared = {*problem.comparisons["left"], *problem.comparisons["right"]}
        compared |= set(problem.counts["pivot"][~problem.counts["propagates"]])
        distances = distance.tolist()
        for first, second in combinations(sorted(set(range(first_event, self.size)) - compared), 2):
            if self.chronicle.events[first].selector != self.chronicle.events[second].selector:
                continue
            symmetric = self.chronicle.interchangeable(first, second, distances)
            if symmetric or (also_by_date and distance[second, first] <= 0):
                events["follows"][second] = first
        for event in range(self.size):
            ahead = events["follows"][event]
            while ahead != NONE:
                may_collide[event, ahead], ahead = False, events["follows"][ahead]
        return _with_tests(problem._replace(events=events, may_collide=may_collide))


def _as_array(distances: Distances | None, size: int) -> Int64s:
    if distances is None:
        return np.zeros((size, size), np.int64)
    return np.array([[clipped(ticks) for ticks in row] for row in distances], np.int64)


def _with_tests(problem: Problem) -> Problem:
    """Mark the events at which the search must run a test."""
    tested, owners = problem.events["tested"], problem.comparisons["owner"]
    tested[:] = problem.may_collide.any(axis=1)
    tested[owners[(owners >= 0) & (owners < len(tested))]] = True
    tested[problem.counts["ready"]] = True
    return problem
