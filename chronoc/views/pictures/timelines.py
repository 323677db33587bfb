"""Matches and near misses as timelines."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, islice
from math import ceil, floor, inf, isfinite
from typing import TYPE_CHECKING

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.model import Anchor, Chronicle, Interval, Selector
from chronoc.model.delays import spell_delay
from chronoc.recognition.domains import Domains, Rows, key_codes
from chronoc.recognition.matches import Matches
from chronoc.recognition.nesting import EventRows, real_types
from chronoc.text import counted
from chronoc.views.pictures.axis import in_seconds
from chronoc.views.pictures.diagrams import Note, Timeline, TimelineBand, TimelineLane, TimelineLink
from chronoc.views.pictures.labels import MOST_NESTED, Marks, count_title, event_title, kind_of
from chronoc.views.terminal import spell_date

if TYPE_CHECKING:
    from chronoc.recognition.outcomes import Recognition
    from chronoc.solving.explaining.explanation import Explanation
    from chronoc.solving.explaining.faults import Fault

RESOLUTION = 1_000
"""A timeline is divided into this many steps, and each lane draws at most one row in a step."""
MOST_OTHER_TYPES = 6
_MOST_EXTENSION = 3
"""The timeline of one match extends at most this many times its duration from its start."""
_CLOSE_UP = 5
"""A close-up is at most this many typical matches long."""
_CLOSE_UP_THRESHOLD = 60
"""A sequence that is more than this many typical matches long also gets a close-up."""


@dataclass(frozen=True)
class _Viewport:
    """The part of a sequence that a timeline shows. `first`, `last` and `origin` are dates in ticks."""

    chronicle: Chronicle
    domains: Domains
    sequence: int
    first: int
    last: int
    origin: int

    @cached_property
    def per_unit(self) -> Fraction:
        return self.domains.log.clock.ticks_per_unit(self.chronicle)

    def x_of(self, ticks: int | Fraction) -> float:
        return float(ticks - self.origin) / float(self.per_unit)

    def distinct(self, dates: Int64s) -> Int64s:
        """The indices of the `dates` that are far enough apart to be drawn separately."""
        steps = (dates - self.origin) // max(1, (self.last - self.first) / RESOLUTION)
        return np.unique(steps, return_index=True)[1]

    def thinned(self, dates: Int64s) -> list[float]:
        return [self.x_of(date) for date in dates[self.distinct(dates)].tolist()]

    def rows(self, selector: Selector) -> Rows:
        rows, offset = self.domains.rows(selector), self.domains.index.origin
        begin, end = (
            bisect_left(
                range(rows.size), (self.sequence, date), key=lambda n: (rows.groups[n], int(rows.dates[n]))
            )
            for date in (self.first - offset, self.last - offset + 1)
        )
        inside = rows.at(slice(begin, end))
        return inside._replace(dates=inside.dates + offset)

    def widened(self, bands: Sequence[TimelineBand]) -> "_Viewport":
        """The view extended to show the bands. Marked bands are shown whole; others may be cut off."""
        extension = _MOST_EXTENSION * (self.last - self.first) or inf
        ends = [
            (end * float(self.per_unit), band.marked)
            for band in bands
            for end in (band.low, band.high)
            if isfinite(end)
        ]
        delays = [end if marked else max(-extension, min(end, extension)) for end, marked in ends]
        first, last = (
            self.origin + end for end in (floor(min(delays, default=0)), ceil(max(delays, default=0)))
        )
        return replace(self, first=min(self.first, first), last=max(self.last, last))

    def timeline(
        self, subtitle: str, lanes: Sequence[TimelineLane], links: Sequence[TimelineLink]
    ) -> Timeline:
        log = self.domains.log
        margin = Fraction(self.last - self.first, 40) or max(self.per_unit, Fraction(1))
        title = f"{self.chronicle.name} in sequence {log.sequences.names[self.sequence]}"
        origin, timed = spell_date(log.clock, self.origin), in_seconds(self.chronicle, log.clock)
        period = self.x_of(self.first - margin), self.x_of(self.last + margin)
        return Timeline(title, subtitle, origin, timed, period, lanes, links)


def sequence_timelines(matches: Matches, domains: Domains, sequence: int) -> list[Timeline]:
    """A whole sequence with its matches linked; then a close-up, if they are too short to see."""
    log, own = domains.log, matches.at(matches.sequences == sequence)
    positions = np.flatnonzero(log.sequences.codes == sequence).astype(np.int32)
    dates = log.dates[positions]
    whole = _Viewport(own.chronicle, domains, sequence, int(dates.min()), int(dates.max()), int(dates.min()))
    positions = positions[real_types(log)[log.types.codes[positions]]]
    subtitle = f"{counted(len(own), 'match', 'matches')} among {counted(len(positions), 'event')}"
    timelines = [_timeline_of_matches(own, whole, subtitle, _other_lanes(whole, positions))]
    starts, ends = own.dates.min(axis=0), own.ends
    typical = int(np.median(ends - starts)) if len(own) else 0
    if 0 < typical * _CLOSE_UP_THRESHOLD < whole.last - whole.first:
        timelines.append(_close_up(own.at(ends - starts <= 2 * typical), own, whole, typical))
    elif (
        len(own) and not typical and own.chronicle.counts
    ):  # Only the timeline of one match shows counts' periods.
        timelines.append(match_timeline(own, domains, 0))
    return timelines


def _close_up(short: Matches, own: Matches, whole: _Viewport, typical: int) -> Timeline:
    """Zoom in on the first short period with the most matches, counting at most `_CLOSE_UP` of them."""
    starts, ends = short.dates.min(axis=0), short.ends
    beyond = np.searchsorted(ends, starts + typical * _CLOSE_UP, "right")
    lead = int(np.minimum(beyond - np.arange(len(short)), _CLOSE_UP).argmax())
    first, last = int(starts[lead]), int(ends[min(beyond[lead], lead + _CLOSE_UP) - 1])
    shown = own.at((own.dates.min(axis=0) >= first) & (own.ends <= last))
    if len(shown) == 1:
        return match_timeline(shown, whole.domains, 0)
    viewport = replace(whole, first=first, last=last, origin=first)
    return _timeline_of_matches(
        shown, viewport, f"close-up of {len(shown):,} of its {len(own):,} matches", []
    )


def _timeline_of_matches(
    matches: Matches, viewport: _Viewport, subtitle: str, others: Sequence[TimelineLane]
) -> Timeline:
    chronicle = matches.chronicle
    dates = matches.dates[:, viewport.distinct(matches.ends)].tolist()
    xs = [[viewport.x_of(date) for date in own] for own in dates]
    lanes = [
        TimelineLane(
            event_title(chronicle, event.name), viewport.thinned(viewport.rows(event.selector).dates), taken
        )
        for event, taken in zip(chronicle.events, xs, strict=True)
    ]
    lanes += [
        TimelineLane(
            count_title(count), viewport.thinned(viewport.rows(count.selector).dates), kind=kind_of(count)
        )
        for count in chronicle.counts
    ]
    links = [
        TimelineLink(i, start, j, end)
        for i, j in _linked_events(chronicle)
        for start, end in zip(xs[i], xs[j], strict=True)
    ]
    return viewport.timeline(subtitle, [*lanes, *others], links)


def _linked_events(chronicle: Chronicle) -> list[tuple[int, int]]:
    """The pairs of events to link: those of each constraint, and each free event with its predecessor."""
    pairs = [(chronicle.positions[one.start], chronicle.positions[one.end]) for one in chronicle.constraints]
    free = sorted(set(range(len(chronicle.events))).difference(*pairs))
    return pairs + [(event - 1, event) for event in free if event]


def _other_lanes(viewport: _Viewport, positions: Int32s) -> list[TimelineLane]:
    """The commonest types that the chronicle does not name, then the rest together."""
    log, chronicle = viewport.domains.log, viewport.chronicle
    codes, dates = log.types.codes[positions], log.dates[positions]
    sizes = np.bincount(codes, minlength=len(log.types))
    sizes[[code for name, code in log.types.code_of.items() if chronicle.takes(name)]] = 0
    others = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    named = others if len(others) <= MOST_OTHER_TYPES else others[: MOST_OTHER_TYPES - 1]
    lanes = [
        TimelineLane(log.types.names[code], viewport.thinned(dates[codes == code])) for code in named.tolist()
    ]
    if len(rest := others[len(named) :]):
        lanes.append(
            TimelineLane(counted(len(rest), "other type"), viewport.thinned(dates[np.isin(codes, rest)]))
        )
    return lanes


def match_timeline(matches: Matches, domains: Domains, number: int) -> Timeline:
    """One match, with the dates that each constraint allowed."""
    taken = dict(enumerate(matches.positions[:, number].tolist()))
    return _MatchTimeline(matches.chronicle, domains, int(matches.sequences[number]), taken).timeline(
        "a match"
    )


def first_match_timelines(recognitions: Iterable["Recognition"], top: int | None) -> list[Timeline]:
    """The first match of each of the first `top` chronicles that have one."""
    batches = (next(one.batches()) for one in [one for one in recognitions if one.count][:top])
    return [match_timeline(matches, Domains(matches.log), 0) for matches in batches]


def miss_timeline(explanation: "Explanation", domains: Domains, sequence: int) -> Timeline:
    """A sequence's nearest miss, with the constraints that it violates marked."""
    choice = explanation.choice
    rows = zip(choice.positions[:, sequence].tolist(), choice.present[:, sequence], strict=True)
    taken = {event: position for event, (position, present) in enumerate(rows) if present}
    faults = [fault.among(np.array([sequence])) for fault in explanation.faults]
    # The picture has no line numbers to cite.
    faults = [
        fault._replace(part=fault.part._replace(source=None)) for fault in faults if len(fault.sequences)
    ]
    [record] = replace(explanation, faults=faults).sequences(np.array([sequence])).values()
    marks = {(fault.part.kind, fault.part.place) for fault in faults}
    what = "a match" if record["matched"] else "the nearest miss"
    timeline = _MatchTimeline(explanation.chronicle, domains, sequence, taken, marks).timeline(what)
    own, of_parts = record["reasons"][: len(faults)], record["reasons"][len(faults) :]
    captions = [_caption(*pair, explanation.chronicle) for pair in zip(own, faults, strict=True)] + of_parts
    return replace(timeline, notes=[Note(caption, marked=True) for caption in captions])


def _caption(reason: str, fault: "Fault", chronicle: Chronicle) -> str:
    """The reason for a miss, reworded to refer to the picture instead of quoting the spec."""
    part, quoted = fault.part, f"`{fault.part.text}`"
    if part.kind == "count" and kind_of(chronicle.counts[part.place]) == "absent":
        return reason.replace(f" of {quoted}", "").replace(quoted, "the absence")
    if part.kind == "constraint":
        interval = chronicle.constraints[part.place].interval
        return reason.replace(quoted, f"the bound {interval.text(chronicle.timed)}")
    names = {
        "event": "its conditions",
        "count": "the count",
        "within": part.text.replace("within:", "the limit of"),
    }
    return reason.replace(quoted, names.get(part.kind, part.text))


class _MatchTimeline:
    """Builds the timeline of one match or miss. `taken` maps events to their rows' positions in the log."""

    def __init__(
        self,
        chronicle: Chronicle,
        domains: Domains,
        sequence: int,
        taken: Mapping[int, int],
        marks: Marks = (),
    ) -> None:
        self._chronicle, self._log, self._marks = chronicle, domains.log, marks
        self._first_row = np.array(list(taken.values())[:1], np.int32)
        self._dates = {event: int(self._log.dates[position]) for event, position in taken.items()}
        known = list(self._dates.values()) or [
            int(self._log.dates[np.argmax(self._log.sequences.codes == sequence)])
        ]
        self._nested = {event: self._within(event, position) for event, position in taken.items()}
        known += [int(rows.dates[0]) for own in self._nested.values() for _, rows in own]
        events = _Viewport(chronicle, domains, sequence, min(known), max(known), min(known))
        self._xs = {event: events.x_of(date) for event, date in self._dates.items()}
        self._bands = [*self._allowed_dates(), *self._counted_periods()]
        self._viewport = events.widened(self._bands)

    def timeline(self, what: str) -> Timeline:
        chronicle, xs = self._chronicle, self._xs
        key = [
            f"{name} {value}"
            for name in chronicle.same
            for value in self._log.attribute(name, self._first_row)
        ]
        groups = [[self._event_lane(n), *self._nested_lanes(n)] for n in range(len(chronicle.events))]
        groups += [[self._count_lane(n)] for n in range(len(chronicle.counts))]
        lanes, lane_of = [lane for own in groups for lane in own], [0, *accumulate(map(len, groups))]
        links = [
            TimelineLink(lane_of[i], xs[i], lane_of[j], xs[j], ("constraint", n) in self._marks)
            for n, (i, j) in enumerate(_linked_events(chronicle))
            if i in xs and j in xs
        ]
        timeline = self._viewport.timeline(", ".join([what, *key]), lanes, links)
        left, right = timeline.period
        bands = (
            band._replace(lane=lane_of[band.lane], low=max(left, band.low), high=min(right, band.high))
            for band in self._bands
        )
        return replace(timeline, bands=[band for band in bands if band.low <= band.high])

    def _event_lane(self, index: int) -> TimelineLane:
        chronicle, event = self._chronicle, self._chronicle.events[index]
        name, others = (
            event_title(chronicle, event.name),
            self._dates_with_key(event.selector, chronicle.same),
        )
        if index not in self._dates:
            return TimelineLane(name, others, remark="missing", marked=True)
        return self._taken_lane(name, others, self._dates[index])

    def _taken_lane(self, name: str, others: Sequence[float], date: int) -> TimelineLane:
        delay = (date - self._viewport.origin) / self._viewport.per_unit
        remark = "+" + spell_delay(delay, in_seconds(self._chronicle, self._log.clock))
        return TimelineLane(name, others, [self._viewport.x_of(date)], remark)

    def _within(self, index: int, position: int) -> list[tuple[str, EventRows]]:
        """The first few events within an event, if it is a part."""
        event, positions = self._chronicle.events[index], np.array([position], np.int32)
        rows = EventRows(event.selector, self._log, positions, self._log.dates[positions])
        return list(islice(rows.descendants(event.name), 1, MOST_NESTED + 1))

    def _nested_lanes(self, index: int) -> list[TimelineLane]:
        dates = ((path, int(rows.dates[0])) for path, rows in self._nested.get(index, ()))
        return [self._taken_lane(path, [self._viewport.x_of(date)], date) for path, date in dates]

    def _count_lane(self, index: int) -> TimelineLane:
        count = self._chronicle.counts[index]
        rows = self._dates_with_key(count.selector, self._chronicle.key_of(count))
        return TimelineLane(
            count_title(count), rows, kind=kind_of(count), marked=("count", index) in self._marks
        )

    def _dates_with_key(self, selector: Selector, key: Sequence[str]) -> list[float]:
        rows = self._viewport.rows(selector)
        if key and len(self._first_row):
            first_row = Rows(self._first_row, self._log.dates[self._first_row], self._first_row)
            own, others = key_codes(self._log, [(first_row, key), (rows, key)])
            rows = rows.at(others == own)
        return self._viewport.thinned(rows.dates)

    def _allowed_dates(self) -> Iterator[TimelineBand]:
        positions = self._chronicle.positions
        for n, one in enumerate(self._chronicle.constraints):
            if (start := self._xs.get(positions[one.start])) is not None:
                low, high = float_bounds(one.interval)
                yield TimelineBand(
                    positions[one.end], start + low, start + high, marked=("constraint", n) in self._marks
                )

    def _counted_periods(self) -> Iterator[TimelineBand]:
        def date(end: Anchor | None, unbounded: float) -> float:
            return unbounded if end is None else self._xs[chronicle.positions[end.event]] + float(end.offset)

        chronicle = self._chronicle
        for n, count in enumerate(chronicle.counts):
            if all(chronicle.positions[end.event] in self._xs for end in (count.start, count.end) if end):
                ends = date(count.start, -inf), date(count.end, inf)
                yield TimelineBand(
                    len(chronicle.events) + n, *ends, kind_of(count), ("count", n) in self._marks
                )


def float_bounds(interval: Interval) -> tuple[float, float]:
    low = -inf if interval.min is None else float(interval.min)
    return low, inf if interval.max is None else float(interval.max)
