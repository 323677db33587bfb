"""Which unmet triggers might still be met by what the log does not show.

Each other event takes a real row, or an imaginary one before or after the observed period. A count with a
minimum either reaches it, or has a period that was not wholly observed. One way to make all these choices
is a *scenario*, and is a temporal network over the events and the two ends of the observed period.

Eliminating the imaginary events from that network leaves an ordinary chronicle over the real ones, with
limits on their dates. The recogniser looks for it, taking the log as closed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.model import Anchor, Chronicle, Comparison, Condition, Constraint, Count, Interval, Selector
from chronoc.model.network import Edge, Network, ticks_at_most
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.horizon import part_horizon
from chronoc.recognition.problem import clipped
from chronoc.recognition.recognizer import Recognizer

_ZERO = Fraction(0)


def pending_among(
    triggers: Rows, chronicle: Chronicle, domains: Domains, lag: Int64s | None = None, certain: bool = False
) -> Flags:
    """Which of these unmet triggers are pending. A sequence's observed period ends `lag` before the log's.

    An imaginary row passes every test on attributes, including those by which a count picks its rows. A
    real row that comes later might fail such a test, and so keep the count under its maximum. With
    `certain`, that possibility also leaves a trigger pending.
    """
    search = _ScenarioSearch(triggers, chronicle, domains, lag, certain)
    search.run()
    return search.pending


@dataclass(frozen=True)
class _Dated(Condition):
    """A condition on a row's date, less the start of the observed period and less its end."""

    from_start: Interval = Interval()  # noqa: RUF009
    from_end: Interval = Interval()  # noqa: RUF009


_IS_CANDIDATE = _Dated("candidate")
"""Marks the selector of the trigger, which takes only the rows whose outcome is still open."""


class _LimitedDomains(Domains):
    """Domains that understand `_Dated`, and hold only the sequences of the `candidates`."""

    def __init__(self, domains: Domains, lag: Int64s | None, candidates: Rows) -> None:
        super().__init__(domains.log)
        self._whole, self._lag, self._candidates = domains, lag, candidates

    def rows(self, selector: Selector) -> Rows:
        plain = replace(selector, where=tuple(c for c in selector.where if not isinstance(c, _Dated)))
        if _IS_CANDIDATE in selector.where:
            return self._candidates
        wanted = np.zeros(len(self.log.sequences), np.bool_)
        wanted[self._candidates.groups] = True
        rows = self._whole.rows(plain)
        rows = rows.at(wanted[rows.groups])
        for condition in selector.where:
            if isinstance(condition, _Dated):
                rows = rows.at(self.within(rows, condition))
        return rows

    def within(self, rows: Rows, limits: _Dated) -> Flags:
        observed, inside = self.log.observed, np.ones(rows.size, np.bool_)
        lagged = rows.dates if self._lag is None else rows.dates + self._lag[rows.groups]
        for dates, end, interval in (
            (rows.dates, _first_date(self), limits.from_start),
            (lagged, observed.max, limits.from_end),
        ):
            base, tick = (end or _ZERO) - self.index.origin, self.log.clock.tick
            if interval.max is not None:
                inside &= dates <= clipped(ticks_at_most(base + interval.max / tick, interval.max_open))
            if interval.min is not None:
                inside &= dates >= -clipped(ticks_at_most(-base - interval.min / tick, interval.min_open))
        return inside


class _Scenario(NamedTuple):
    """The choices so far: the network's edges, the events with real rows, and the counts that must hold.

    Each of these counts has a minimum or a maximum, not both.
    """

    edges: tuple[Edge, ...]
    real: tuple[int, ...]
    counts: tuple[Count, ...]

    def with_edges(self, *edges: Edge) -> "_Scenario":
        return self._replace(edges=self.edges + edges)


class _ScenarioSearch:
    """A depth-first search of the scenarios, which drops a branch when no open trigger fits it."""

    def __init__(
        self, triggers: Rows, chronicle: Chronicle, domains: Domains, lag: Int64s | None, certain: bool
    ) -> None:
        self._triggers, self._domains, self._lag, self._certain = triggers, domains, lag, certain
        clock, self._observed = domains.log.clock, domains.log.observed
        unit = clock.ticks_per_unit(chronicle) * clock.tick
        self._chronicle = chronicle.restated(lambda delay: delay * unit, clock.timed)
        self._first = _first_date(domains)
        self._trigger = chronicle.positions[chronicle.trigger or ""]
        self._start, self._end = len(chronicle.events), len(chronicle.events) + 1
        self.pending = np.zeros(triggers.size, np.bool_)

    def run(self) -> None:
        chronicle, network, clock = self._chronicle, self._chronicle.network, self._domains.log.clock
        if not network.consistent:
            return

        def slack(event: int) -> tuple[bool, Fraction]:
            bound = network.bound(self._trigger, event)
            if bound.min is None or bound.max is None:
                return True, _ZERO
            return False, max(bound.max, -bound.min)

        # The events nearest to the trigger are the likeliest to rule it out, so they come first.
        others = sorted(set(range(len(chronicle.events))) - {self._trigger}, key=slack)
        span = (self._observed.max or _ZERO) - self._first
        lags = np.zeros(1, np.int64) if self._lag is None else self._lag[self._triggers.groups]
        length = Interval(clock.delay(span - int(lags.max())), clock.delay(span - int(lags.min())))
        scenario = _Scenario(
            (*network.edges, (self._start, self._end, length)),
            (self._trigger,),
            tuple(replace(count, min=0) for count in chronicle.counts if count.max is not None),
        )
        minimums = [replace(count, max=None) for count in chronicle.counts if count.min]
        self._choose(scenario, [*others, *minimums], np.arange(self._triggers.size), may_be_a_match=True)

    def _choose(
        self, scenario: _Scenario, left: list[int | Count], places: Int64s, may_be_a_match: bool
    ) -> None:
        """Make the choices that are `left`, for the triggers at `places`.

        `may_be_a_match` says that nothing outside the observed period has been assumed yet.
        """
        if not left:
            if not may_be_a_match or any(count.max is not None for count in scenario.counts):
                self._settle(scenario, places)
            return
        part, rest = left[0], left[1:]
        for outside in self._outside(part):
            branch = scenario.with_edges(*outside)
            if len(fitting := self._fitting(branch, places)):
                self._choose(branch, rest, fitting, may_be_a_match=False)
        if isinstance(part, Count):
            branch = scenario._replace(counts=(*scenario.counts, part)).with_edges(*self._inside(part))
        else:
            branch = scenario._replace(real=(*scenario.real, part))
        if rest and not may_be_a_match:
            places = self._matching(branch._replace(counts=()), self._fitting(branch, places))
        if len(places):
            self._choose(branch, rest, places, may_be_a_match)

    def _outside(self, part: int | Count) -> Iterator[tuple[Edge, ...]]:
        """The ways for an event's date, or some of a count's period, to lie outside the observed period.

        A part's rows are known over a shorter period than the log's own.
        """
        if not isinstance(part, Count):
            back, ahead = part_horizon(self._chronicle.events[part].selector, self._domains.log.clock)
            yield ((self._end, part, Interval(-ahead, None, min_open=not self._observed.max_open)),)
            if self._observed.min is not None:
                yield ((part, self._start, Interval(-back, None, min_open=not self._observed.min_open)),)
            return
        start, end, event = part.start, part.end, self._chronicle.positions
        if end is None or (start is None and self._observed.min is not None):
            yield ()
            return
        not_empty: list[Edge] = []
        if start is not None:
            long_enough = Interval(start.offset - end.offset, None, min_open=start.open or end.open)
            not_empty.append((event[start.event], event[end.event], long_enough))
        for first, second, inside in self._inside(part):
            yield *not_empty, (first, second, Interval(None, inside.min, max_open=not inside.min_open))

    def _inside(self, count: Count) -> Iterator[Edge]:
        """The edges that keep a count's period within the observed period."""
        event, observed = self._chronicle.positions, self._observed
        back, ahead = part_horizon(count.selector, self._domains.log.clock)
        if end := count.end:
            yield (
                event[end.event],
                self._end,
                Interval(end.offset + ahead, None, observed.max_open and not end.open),
            )
        if (start := count.start) and observed.min is not None:
            strict = observed.min_open and not start.open
            yield self._start, event[start.event], Interval(back - start.offset, None, strict)

    def _network(self, scenario: _Scenario) -> Network:
        return Network(self._end + 1, scenario.edges)

    def _limits(self, network: Network, event: int) -> _Dated:
        return _Dated(
            "", from_start=network.bound(self._start, event), from_end=network.bound(self._end, event)
        )

    def _fitting(self, scenario: _Scenario, places: Int64s) -> Int64s:
        """Those of `places` that are still open, and whose own date fits the scenario."""
        network = self._network(scenario)
        if not network.consistent:
            return places[:0]
        rows = self._triggers if len(places) == self._triggers.size else self._triggers.at(places)
        domains = _LimitedDomains(self._domains, self._lag, rows)
        fits = domains.within(rows, self._limits(network, self._trigger))
        if self._lag is not None:
            starts = rows._replace(dates=np.zeros(rows.size, np.int64))
            origin = self._domains.log.clock.delay(self._domains.index.origin - self._first)
            gap = network.bound(self._end, self._start).restated(lambda delay: delay + origin)
            fits &= domains.within(starts, _Dated("", from_end=gap))
        places = places[fits]
        return places[~self.pending[places]]

    def _settle(self, scenario: _Scenario, places: Int64s) -> None:
        """Mark the triggers that have an occurrence in a complete scenario."""
        if not len(places := self._matching(scenario, self._fitting(scenario, places))):
            return
        if branches := self._split(scenario, places):
            for branch in branches:
                self._settle(branch, places)
        else:
            self.pending[places] = True

    def _matching(self, scenario: _Scenario, places: Int64s) -> Int64s:
        """Those of the fitting `places` whose trigger has a match over the scenario's real events."""
        if not len(places) or (len(scenario.real) == 1 and not (scenario.counts or self._chronicle.compare)):
            return places
        whole, network, real = self._chronicle, self._network(scenario), scenario.real
        names = [event.name for event in whole.events]
        imaginary = set(names) - {names[event] for event in real}
        limits = {e: _IS_CANDIDATE if e == self._trigger else self._limits(network, e) for e in real}
        chronicle = Chronicle(
            whole.name,
            tuple(
                replace(whole.events[e], selector=_with_condition(whole.events[e].selector, limits[e]))
                for e in real
            ),
            tuple(Constraint(names[i], names[j], network.bound(i, j)) for i, j in combinations(real, 2)),
            whole.timed,
            same=whole.same,
            compare=_between_real(whole.compare, imaginary),
            counts=tuple(
                anchored
                for count in scenario.counts
                for anchored in self._on_real_events(count, network, real, imaginary)
            ),
        )
        candidates = self._triggers.at(places)
        domains = _LimitedDomains(self._domains, self._lag, candidates)
        matches = Recognizer(domains.log, closed=True, domains=domains).each(chronicle, names[self._trigger])
        return places[np.isin(candidates.positions, matches.positions[0])]

    def _on_real_events(
        self, count: Count, network: Network, real: tuple[int, ...], imaginary: set[str]
    ) -> Iterator[Count]:
        """Counts that all hold exactly when `count` does with its anchors at their most favourable dates."""
        compare, is_maximum = _between_real(count.compare, imaginary), count.max is not None
        has_own_key = not set(self._chronicle.key_of(count)) <= set(self._chronicle.same)
        if self._certain and is_maximum and imaginary and (compare != count.compare or has_own_key):
            return
        starts = self._extremes(count.start, network, real, latest=is_maximum, is_maximum=is_maximum)
        ends = self._extremes(count.end, network, real, latest=not is_maximum, is_maximum=is_maximum)
        for sides in product(starts, ends):
            selector, anchors = count.selector, []
            for is_end, (node, offset, is_open) in enumerate(sides):
                on_event = node is not None and node < self._start
                name = self._chronicle.events[node or 0].name if on_event else None
                anchors.append(None if name is None else Anchor(name, offset, is_open))
                if node is not None and not on_event:
                    dates = (
                        Interval(None, offset, max_open=is_open)
                        if is_end
                        else Interval(offset, None, is_open)
                    )
                    dated = (
                        _Dated("", from_start=dates) if node == self._start else _Dated("", from_end=dates)
                    )
                    selector = _with_condition(selector, dated)
            yield replace(count, selector=selector, start=anchors[0], end=anchors[1], compare=compare)

    def _extremes(
        self, anchor: Anchor | None, network: Network, real: tuple[int, ...], latest: bool, is_maximum: bool
    ) -> list[tuple[int | None, Fraction, bool]]:
        """The bounds on an anchor's latest or earliest date: a known date's node, an offset, and openness."""
        if anchor is None:
            return [(None, _ZERO, False)]
        event = self._chronicle.positions[anchor.event]
        if event in real:
            return [(event, anchor.offset, anchor.open)]
        found: list[tuple[int | None, Fraction, bool]] = []
        for node in (*real, self._start, self._end):
            bound = network.bound(node, event)
            delay, strict = (bound.max, bound.max_open) if latest else (bound.min, bound.min_open)
            if delay is not None:
                # An anchor that cannot quite reach its bound leaves a row at that date on the wrong side.
                found.append((node, delay + anchor.offset, not is_maximum if strict else anchor.open))
        return found if found or is_maximum else [(None, _ZERO, False)]

    def _split(self, scenario: _Scenario, places: Int64s) -> list[_Scenario]:
        """Two narrower scenarios, if the counts want imaginary dates both earlier and later.

        The most favourable dates of all anchors may then not be possible together. So an anchor is placed
        on either side of a row that it might pass, until the anchors that can still pass a row agree.
        """
        network, log = self._network(scenario), self._domains.log
        domains = _LimitedDomains(self._domains, self._lag, self._triggers.at(places))
        splits: dict[bool, list[_Scenario]] = {}
        for count in scenario.counts:
            for is_end, anchor in enumerate((count.start, count.end)):
                if anchor is None or (event := self._chronicle.positions[anchor.event]) in scenario.real:
                    continue
                dates = network.bound(self._start, event).restated(anchor.offset.__add__)
                # Whether a row at the anchor's own date is on the same side as the earlier rows.
                ties_before = anchor.open != bool(is_end)
                passable = replace(dates, min_open=dates.min_open or ties_before)
                passable = replace(passable, max_open=dates.max_open or not ties_before)
                rows = domains.rows(_with_condition(count.selector, _Dated("", from_start=passable)))
                if rows.size:
                    middle = int(np.sort(rows.dates)[rows.size // 2]) + self._domains.index.origin
                    date = log.clock.delay(middle - self._first) - anchor.offset
                    sides = Interval(None, date, max_open=ties_before), Interval(date, None, not ties_before)
                    wants_later = (count.max is None) == bool(is_end)
                    splits[wants_later] = [scenario.with_edges((self._start, event, side)) for side in sides]
        return splits[True] if len(splits) == 2 else []


def _first_date(domains: Domains) -> Fraction:
    """The start of the observed period in ticks or, if it has no start, any fixed date."""
    first = domains.log.observed.min
    return Fraction(domains.index.origin) if first is None else first


def _with_condition(selector: Selector, condition: Condition) -> Selector:
    return replace(selector, where=(*selector.where, condition))


def _between_real(comparisons: tuple[Comparison, ...], imaginary: set[str]) -> tuple[Comparison, ...]:
    return tuple(one for one in comparisons if imaginary.isdisjoint((one.left, one.right)))
