"""Matches and near misses as timelines."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import ceil, floor, inf, isfinite
from typing import TYPE_CHECKING

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.model import Anchor, Chronicle, Interval, Selector
from chronoc.model.delays import spell_delay
from chronoc.recognition.domains import Domains, Rows, key_codes
from chronoc.recognition.matches import Matches
from chronoc.views.pictures.axis import in_seconds
from chronoc.views.pictures.graphs import Marks, count_title, event_title, kind_of
from chronoc.views.pictures.shapes import Band, Lane, Link, Note, Timeline
from chronoc.views.terminal import counted, spell_date

if TYPE_CHECKING:
    from chronoc.solving.explaining.explanation import Explanation
    from chronoc.solving.explaining.faults import Fault

RESOLUTION = 1_000
"""Of rows closer than a period divided by this, one is drawn."""
MOST_OTHER_TYPES = 6
_ROOM = 3
"""The picture of one match reaches at most this many times its length from its start."""
_CLOSE_UP = 5
"""A close-up is at most this many typical matches long."""
_LEGIBLE = 60
"""A sequence that is more than this many typical matches long also gets a close-up."""


@dataclass(frozen=True)
class _Stretch:
    """One sequence from `first` to `last`, for a chronicle. Those, and `origin`, are the log's own ticks."""

    chronicle: Chronicle
    domains: Domains
    sequence: int
    first: int
    last: int
    origin: int

    @cached_property
    def per_unit(self) -> Fraction:
        return self.domains.log.clock.ticks_per_unit(self.chronicle)

    def placed(self, ticks: int | Fraction) -> float:
        return float(ticks - self.origin) / float(self.per_unit)

    def distinct(self, dates: Int64s) -> Int64s:
        """The places of those `dates` that can be told apart in the picture."""
        spots = (dates - self.origin) // max(1, (self.last - self.first) / RESOLUTION)
        return np.unique(spots, return_index=True)[1]

    def thinned(self, dates: Int64s) -> list[float]:
        return [self.placed(date) for date in dates[self.distinct(dates)].tolist()]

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

    def widened(self, bands: Sequence[Band]) -> "_Stretch":
        """With room for the bands, as far as those that are not marked do not dwarf what it holds."""
        room = _ROOM * (self.last - self.first) or inf
        ends = [
            (end * float(self.per_unit), band.marked)
            for band in bands
            for end in (band.low, band.high)
            if isfinite(end)
        ]
        delays = [end if marked else max(-room, min(end, room)) for end, marked in ends]
        first, last = (
            self.origin + end for end in (floor(min(delays, default=0)), ceil(max(delays, default=0)))
        )
        return replace(self, first=min(self.first, first), last=max(self.last, last))

    def timeline(self, subtitle: str, lanes: Sequence[Lane], links: Sequence[Link]) -> Timeline:
        log = self.domains.log
        margin = Fraction(self.last - self.first, 40) or max(self.per_unit, Fraction(1))
        title = f"{self.chronicle.name} in sequence {log.sequences.names[self.sequence]}"
        origin, timed = spell_date(log.clock, self.origin), in_seconds(self.chronicle, log.clock)
        period = self.placed(self.first - margin), self.placed(self.last + margin)
        return Timeline(title, subtitle, origin, timed, period, lanes, links)


def sequence_timelines(matches: Matches, domains: Domains, sequence: int) -> list[Timeline]:
    """A whole sequence with its matches linked; then a close-up, if they are too short to see."""
    log, own = domains.log, matches.at(matches.sequences == sequence)
    positions = np.flatnonzero(log.sequences.codes == sequence).astype(np.int32)
    dates = log.dates[positions]
    whole = _Stretch(own.chronicle, domains, sequence, int(dates.min()), int(dates.max()), int(dates.min()))
    subtitle = f"{counted(len(own), 'match', 'matches')} among {counted(len(dates), 'event')}"
    timelines = [_linked(own, whole, subtitle, _other_lanes(whole, positions))]
    starts, ends = own.dates.min(axis=0), own.ends
    typical = int(np.median(ends - starts)) if len(own) else 0
    if 0 < typical * _LEGIBLE < whole.last - whole.first:
        timelines.append(_close_up(own.at(ends - starts <= 2 * typical), own, whole, typical))
    elif len(own) and not typical and own.chronicle.counts:  # only one match's picture has the periods
        timelines.append(match_timeline(own, domains, 0))
    return timelines


def _close_up(short: Matches, own: Matches, whole: _Stretch, typical: int) -> Timeline:
    """The first of the fullest stretches, a crowd counting for no more than a handful."""
    starts, ends = short.dates.min(axis=0), short.ends
    beyond = np.searchsorted(ends, starts + typical * _CLOSE_UP, "right")
    lead = int(np.minimum(beyond - np.arange(len(short)), _CLOSE_UP).argmax())
    first, last = int(starts[lead]), int(ends[min(beyond[lead], lead + _CLOSE_UP) - 1])
    shown = own.at((own.dates.min(axis=0) >= first) & (own.ends <= last))
    if len(shown) == 1:
        return match_timeline(shown, whole.domains, 0)
    stretch = replace(whole, first=first, last=last, origin=first)
    return _linked(shown, stretch, f"close-up of {len(shown):,} of its {len(own):,} matches", [])


def _linked(matches: Matches, stretch: _Stretch, subtitle: str, others: Sequence[Lane]) -> Timeline:
    chronicle = matches.chronicle
    dates = matches.dates[:, stretch.distinct(matches.ends)].tolist()
    placed = [[stretch.placed(date) for date in own] for own in dates]
    lanes = [
        Lane(event_title(chronicle, event.name), stretch.thinned(stretch.rows(event.selector).dates), taken)
        for event, taken in zip(chronicle.events, placed, strict=True)
    ]
    lanes += [
        Lane(count_title(count), stretch.thinned(stretch.rows(count.selector).dates), kind=kind_of(count))
        for count in chronicle.counts
    ]
    links = [
        Link(i, start, j, end)
        for i, j in _joined(chronicle)
        for start, end in zip(placed[i], placed[j], strict=True)
    ]
    return stretch.timeline(subtitle, [*lanes, *others], links)


def _joined(chronicle: Chronicle) -> list[tuple[int, int]]:
    """The events of each constraint; then each event that has none, with the one before it."""
    pairs = [(chronicle.positions[one.start], chronicle.positions[one.end]) for one in chronicle.constraints]
    loose = sorted(set(range(len(chronicle.events))).difference(*pairs))
    return pairs + [(event - 1, event) for event in loose if event]


def _other_lanes(stretch: _Stretch, positions: Int32s) -> list[Lane]:
    """The commonest types that the chronicle does not name, then the rest together."""
    log, chronicle = stretch.domains.log, stretch.chronicle
    codes, dates = log.types.codes[positions], log.dates[positions]
    sizes = np.bincount(codes, minlength=len(log.types))
    sizes[[log.types.code_of[name] for name in chronicle.types if name in log.types.code_of]] = 0
    others = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    named = others if len(others) <= MOST_OTHER_TYPES else others[: MOST_OTHER_TYPES - 1]
    lanes = [Lane(log.types.names[code], stretch.thinned(dates[codes == code])) for code in named.tolist()]
    if len(rest := others[len(named) :]):
        lanes.append(Lane(counted(len(rest), "other type"), stretch.thinned(dates[np.isin(codes, rest)])))
    return lanes


def match_timeline(matches: Matches, domains: Domains, number: int) -> Timeline:
    """One match, with the dates that each constraint allowed."""
    taken = dict(enumerate(matches.positions[:, number].tolist()))
    return _Occurrence(matches.chronicle, domains, int(matches.sequences[number]), taken).timeline("a match")


def miss_timeline(explanation: "Explanation", domains: Domains, sequence: int) -> Timeline:
    """A sequence's nearest miss, with what it breaks marked."""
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
    timeline = _Occurrence(explanation.chronicle, domains, sequence, taken, marks).timeline(what)
    captions = (
        _caption(*pair, explanation.chronicle) for pair in zip(record["reasons"], faults, strict=True)
    )
    return replace(timeline, notes=[Note(caption, marked=True) for caption in captions])


def _caption(reason: str, fault: "Fault", chronicle: Chronicle) -> str:
    """A reason that cites what the picture shows, where it would quote the spec."""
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


def nearest_first(explanation: "Explanation") -> list[int]:
    """The sequences with no match, by their missing events, their faults, then how far off they are."""
    chronicle, choice, log = explanation.chronicle, explanation.choice, explanation.log
    faults, excess, miscounted = np.zeros((3, len(log.sequences)))
    for fault in explanation.faults:
        faults[fault.sequences] += 1
        kind, place = fault.part.kind, fault.part.place
        if kind == "count":
            count = chronicle.counts[place]
            miscounted[fault.sequences] += abs(fault.amounts - fault.amounts.clip(count.min, count.max))
        elif kind in ("constraint", "within"):
            allowed = chronicle.constraints[place].interval if kind == "constraint" else chronicle.within
            delays = fault.amounts / float(log.clock.ticks_per_unit(chronicle))
            excess[fault.sequences] += abs(delays - delays.clip(*_ends(allowed or Interval())))
    order = np.lexsort((excess, miscounted, faults, -choice.present.sum(axis=0)))
    return list(order[~choice.matched[order]].tolist())


class _Occurrence:
    """The rows at the positions `taken` for some of the events, among the others that have their key."""

    def __init__(
        self,
        chronicle: Chronicle,
        domains: Domains,
        sequence: int,
        taken: Mapping[int, int],
        marks: Marks = (),
    ) -> None:
        self._chronicle, self._log, self._marks = chronicle, domains.log, marks
        self._head = np.array(list(taken.values())[:1], np.int32)
        self._dates = {event: int(self._log.dates[position]) for event, position in taken.items()}
        known = list(self._dates.values()) or [
            int(self._log.dates[np.argmax(self._log.sequences.codes == sequence)])
        ]
        events = _Stretch(chronicle, domains, sequence, min(known), max(known), min(known))
        self._placed = {event: events.placed(date) for event, date in self._dates.items()}
        self._bands = [*self._allowed_dates(), *self._counted_periods()]
        self._stretch = events.widened(self._bands)

    def timeline(self, what: str) -> Timeline:
        chronicle, placed = self._chronicle, self._placed
        key = [
            f"{name} {value}" for name in chronicle.same for value in self._log.attribute(name, self._head)
        ]
        lanes = [
            *map(self._event_lane, range(len(chronicle.events))),
            *map(self._count_lane, range(len(chronicle.counts))),
        ]
        links = [
            Link(i, placed[i], j, placed[j], ("constraint", n) in self._marks)
            for n, (i, j) in enumerate(_joined(chronicle))
            if i in placed and j in placed
        ]
        timeline = self._stretch.timeline(", ".join([what, *key]), lanes, links)
        left, right = timeline.period
        bands = (band._replace(low=max(left, band.low), high=min(right, band.high)) for band in self._bands)
        return replace(timeline, bands=[band for band in bands if band.low <= band.high])

    def _event_lane(self, place: int) -> Lane:
        chronicle, event = self._chronicle, self._chronicle.events[place]
        name, others = event_title(chronicle, event.name), self._keyed(event.selector, chronicle.same)
        if place not in self._dates:
            return Lane(name, others, remark="missing", marked=True)
        delay = (self._dates[place] - self._stretch.origin) / self._stretch.per_unit
        return Lane(
            name,
            others,
            [self._placed[place]],
            "+" + spell_delay(delay, in_seconds(chronicle, self._log.clock)),
        )

    def _count_lane(self, place: int) -> Lane:
        count = self._chronicle.counts[place]
        rows = self._keyed(count.selector, self._chronicle.key_of(count))
        return Lane(count_title(count), rows, kind=kind_of(count), marked=("count", place) in self._marks)

    def _keyed(self, selector: Selector, key: Sequence[str]) -> list[float]:
        rows = self._stretch.rows(selector)
        if key and len(self._head):
            head = Rows(self._head, self._log.dates[self._head], self._head)
            own, others = key_codes(self._log, [(head, key), (rows, key)])
            rows = rows.at(others == own)
        return self._stretch.thinned(rows.dates)

    def _allowed_dates(self) -> Iterator[Band]:
        positions = self._chronicle.positions
        for n, one in enumerate(self._chronicle.constraints):
            if (start := self._placed.get(positions[one.start])) is not None:
                low, high = _ends(one.interval)
                yield Band(
                    positions[one.end], start + low, start + high, marked=("constraint", n) in self._marks
                )

    def _counted_periods(self) -> Iterator[Band]:
        def date(end: Anchor | None, unbounded: float) -> float:
            return (
                unbounded if end is None else self._placed[chronicle.positions[end.event]] + float(end.offset)
            )

        chronicle = self._chronicle
        for n, count in enumerate(chronicle.counts):
            if all(chronicle.positions[end.event] in self._placed for end in (count.start, count.end) if end):
                ends = date(count.start, -inf), date(count.end, inf)
                yield Band(len(chronicle.events) + n, *ends, kind_of(count), ("count", n) in self._marks)


def _ends(interval: Interval) -> tuple[float, float]:
    low = -inf if interval.min is None else float(interval.min)
    return low, inf if interval.max is None else float(interval.max)
