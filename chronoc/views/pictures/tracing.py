"""Matches and near misses as timelines."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from math import ceil, floor
from typing import TYPE_CHECKING

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.model import Chronicle, Selector
from chronoc.model.delays import spell_delay
from chronoc.recognition.domains import Domains, key_codes
from chronoc.recognition.index import Rows
from chronoc.recognition.matches import Matches
from chronoc.views.pictures.axis import in_seconds
from chronoc.views.pictures.describing import Marks, kind_of
from chronoc.views.pictures.graph import Note
from chronoc.views.pictures.timeline import Band, Lane, Link, Timeline
from chronoc.views.pictures.wording import count_title, event_title
from chronoc.views.terminal import counted

if TYPE_CHECKING:
    from chronoc.solving.explaining.explanation import Explanation

RESOLUTION = 1_000
"""Of rows closer than a period divided by this, one is drawn."""
MOST_OTHER_TYPES = 6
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
    def _per_unit(self) -> Fraction:
        return self.domains.log.clock.ticks_per_unit(self.chronicle)

    def placed(self, ticks: int | Fraction) -> float:
        return float(ticks - self.origin) / float(self._per_unit)

    def distinct(self, dates: Int64s) -> Int64s:
        """The places of those `dates` that can be told apart in the picture."""
        spots = (dates - self.first) // ((self.last - self.first) // RESOLUTION + 1)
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

    def timeline(self, subtitle: str, lanes: Sequence[Lane], links: Sequence[Link]) -> Timeline:
        log = self.domains.log
        margin = Fraction(self.last - self.first, 40) or max(self._per_unit, 1)
        title = f"{self.chronicle.name} in sequence {log.sequences.names[self.sequence]}"
        origin, timed = str(log.clock.plain_date(self.origin)), in_seconds(self.chronicle, log.clock)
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
    return _occurrence(matches.chronicle, domains, int(matches.sequences[number]), taken, set(), "a match")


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
    timeline = _occurrence(explanation.chronicle, domains, sequence, taken, marks, what)
    return replace(timeline, notes=[Note(reason, marked=True) for reason in record["reasons"]])


def nearest_first(explanation: "Explanation") -> list[int]:
    """The sequences with no match, by their missing events, their faults, then how far off they are."""
    chronicle, choice, log = explanation.chronicle, explanation.choice, explanation.log
    faults, excess = np.zeros((2, len(log.sequences)))
    for fault in explanation.faults:
        faults[fault.sequences] += 1
        if fault.part.kind == "constraint":
            allowed = chronicle.constraints[fault.part.place].interval
            delays = fault.amounts / float(log.clock.ticks_per_unit(chronicle))
            low, high = (None if end is None else float(end) for end in (allowed.min, allowed.max))
            excess[fault.sequences] += abs(delays - delays.clip(low, high))
    order = np.lexsort((excess, faults, -choice.present.sum(axis=0)))
    return list(order[~choice.matched[order]].tolist())


def _occurrence(
    chronicle: Chronicle, domains: Domains, sequence: int, taken: Mapping[int, int], marks: Marks, what: str
) -> Timeline:
    """The rows at the positions `taken` for some of the events, among the others that have their key."""
    log = domains.log
    dates = {event: int(log.dates[position]) for event, position in taken.items()}
    per_unit, timed = log.clock.ticks_per_unit(chronicle), in_seconds(chronicle, log.clock)
    periods = list(_periods(chronicle, dates, per_unit, marks))
    known = list(dates.values()) or [int(log.dates[np.argmax(log.sequences.codes == sequence)])]
    stretch = _Stretch(chronicle, domains, sequence, *_around(known, periods), min(known))
    head = np.array(list(taken.values())[:1], np.int32)

    def others(selector: Selector, key: Sequence[str]) -> list[float]:
        rows = stretch.rows(selector)
        if key and len(head):
            [codes] = key_codes(log, [(rows._replace(positions=np.append(head, rows.positions)), key)])
            rows = rows.at(codes[1:] == codes[0])
        return stretch.thinned(rows.dates)

    lanes = [
        Lane(
            event_title(chronicle, event.name),
            others(event.selector, chronicle.same),
            [stretch.placed(dates[n])] if n in dates else [],
            "+" + spell_delay((dates[n] - min(known)) / per_unit, timed) if n in dates else "missing",
            marked=n not in dates,
        )
        for n, event in enumerate(chronicle.events)
    ]
    lanes += [
        Lane(
            count_title(c),
            others(c.selector, chronicle.key_of(c)),
            kind=kind_of(c),
            marked=("count", n) in marks,
        )
        for n, c in enumerate(chronicle.counts)
    ]
    links = [
        Link(i, stretch.placed(dates[i]), j, stretch.placed(dates[j]), ("constraint", n) in marks)
        for n, (i, j) in enumerate(_joined(chronicle))
        if i in dates and j in dates
    ]
    key = [f"{name} {value}" for name in chronicle.same for value in log.attribute(name, head)]
    timeline = stretch.timeline(", ".join([what, *key]), lanes, links)
    left, right = timeline.period
    bands = [
        band._replace(
            low=left if low is None else max(left, stretch.placed(low)),
            high=right if high is None else min(right, stretch.placed(high)),
        )
        for band, low, high in periods
    ]
    return replace(timeline, bands=[band for band in bands if band.low <= band.high])


_Period = tuple[Band, Fraction | None, Fraction | None]
"""A band that is yet to be placed, with its ends in ticks."""


def _periods(
    chronicle: Chronicle, dates: Mapping[int, int], per_unit: Fraction, marks: Marks
) -> Iterator[_Period]:
    def after(event: str, delay: Fraction | None) -> Fraction | None:
        return None if delay is None else dates[chronicle.positions[event]] + delay * per_unit

    for n, one in enumerate(chronicle.constraints):
        if chronicle.positions[one.start] in dates:
            band = Band(chronicle.positions[one.end], 0, 0, marked=("constraint", n) in marks)
            yield band, after(one.start, one.interval.min), after(one.start, one.interval.max)
    for n, count in enumerate(chronicle.counts):
        if all(chronicle.positions[end.event] in dates for end in (count.start, count.end) if end):
            band = Band(len(chronicle.events) + n, 0, 0, kind_of(count), ("count", n) in marks)
            low, high = (end and after(end.event, end.offset) for end in (count.start, count.end))
            yield band, low, high


def _around(dates: Sequence[int], periods: Sequence[_Period]) -> tuple[int, int]:
    """The first and last date to show: the events, and the periods as far as they do not dwarf the events."""
    first, last = min(dates), max(dates)
    room = 2 * (last - first)
    ends = [
        end if band.marked or band.kind != "plain" or not room else max(first - room, min(end, last + room))
        for band, *both in periods
        for end in both
        if end is not None
    ]
    return floor(min([first, *ends])), ceil(max([last, *ends]))
