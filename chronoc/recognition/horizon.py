"""How far from its last date a match depends on the log."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache, partial
from itertools import permutations
from typing import NamedTuple

from chronoc.errors import SpecError
from chronoc.logs.clock import Clock
from chronoc.model import Anchor, Chronicle, Count, Interval, Selector, Source
from chronoc.specs.fields import place
from chronoc.specs.writing import count_text

_ZERO = Fraction(0)
_ENDLESS = Fraction(2**64)
"""Stands for a delay that has no bound. It is longer than any log."""


class Horizon(NamedTuple):
    """The rows that affect a match lie from `back` before its last date to `ahead` after it."""

    back: Fraction
    ahead: Fraction

    def on(self, clock: Clock, chronicle: Chronicle) -> "Horizon":
        """The horizon in the unit of the clock's dates, and widened by those of the chronicle's parts."""
        if chronicle.parts:
            return _with_parts(chronicle, clock)
        unit = clock.ticks_per_unit(chronicle) * clock.tick
        return Horizon(self.back * unit, self.ahead * unit)


def horizon_of(chronicle: Chronicle) -> Horizon:
    """The horizon without the parts', or an error that says what to add if any of them is not bounded."""
    for part in chronicle.all_parts:
        _own_horizon(part)
    return _own_horizon(chronicle)


def part_horizon(selector: Selector, clock: Clock) -> Horizon:
    """The horizon of a selector's part, in the unit of the clock's dates. It is zero for other rows."""
    return Horizon(_ZERO, _ZERO) if selector.part is None else _with_parts(selector.part, clock)


def observed_for(selector: Selector, observed: Interval, clock: Clock) -> Interval:
    """The period, in ticks, in which a selector's rows are all known. A part's is less by its horizon."""
    if selector.part is None:
        return observed
    back, ahead = (delay / clock.tick for delay in part_horizon(selector, clock))
    first, last = observed.min, observed.max
    return replace(
        observed, min=None if first is None else first + back, max=None if last is None else last - ahead
    )


@lru_cache(maxsize=1024)
def _with_parts(chronicle: Chronicle, clock: Clock) -> Horizon:
    """The horizon through every level of parts, in the clock's unit. A side may be `_ENDLESS`.

    It looks at least as far ahead as each part does, since a match waits until its parts are decided.
    """
    if not chronicle.network.consistent:
        return Horizon(_ZERO, _ZERO)
    unit = clock.ticks_per_unit(chronicle) * clock.tick

    def scaled(delay: Callable[[], Fraction]) -> Fraction:
        try:
            return delay() * unit
        except SpecError:
            return _ENDLESS

    back, ahead = [_ZERO], [_ZERO]
    for event in chronicle.events:
        inner = part_horizon(event.selector, clock)
        back.append(scaled(partial(_before_the_end, chronicle, Anchor(event.name))) + inner.back)
        ahead.append(inner.ahead)
    for count in chronicle.counts:
        inner, start = part_horizon(count.selector, clock), count.start
        back.append((scaled(partial(_before_the_end, chronicle, start)) if start else _ENDLESS) + inner.back)
        after = scaled(partial(_after_the_end, chronicle, count.end)) if count.end else _ENDLESS
        ahead.append(max(after, _ZERO) + inner.ahead)
    return Horizon(max(back), max(ahead))


def _before_the_end(chronicle: Chronicle, anchor: Anchor) -> Fraction:
    """The most that an anchor can precede the match's last date."""
    return max(longest_delay(chronicle, anchor.event, name) for name in chronicle.positions) - anchor.offset


def _after_the_end(chronicle: Chronicle, anchor: Anchor) -> Fraction:
    """The most that an anchor can follow the match's last date. It may be negative."""
    places = chronicle.positions
    delays = (chronicle.network.bound(place, places[anchor.event]).max for place in places.values())
    return anchor.offset + min(delay for delay in delays if delay is not None)


def _own_horizon(chronicle: Chronicle) -> Horizon:
    if not chronicle.network.consistent:
        return Horizon(_ZERO, _ZERO)
    back, ahead = [_ZERO], [_ZERO]
    for first, second in permutations(chronicle.positions, 2):
        back.append(longest_delay(chronicle, first, second))
    for count in chronicle.counts:
        start, _ = _anchors(chronicle, count)
        back.append(_before_the_end(chronicle, start))
        ahead.append(overhang(chronicle, count))
    return Horizon(max(back), max(ahead))


def overhang(chronicle: Chronicle, count: Count) -> Fraction:
    """The most that a count's period can end after the match's last date. It may be negative."""
    return _after_the_end(chronicle, _anchors(chronicle, count)[1])


def ends_in_the_past(chronicle: Chronicle, count: Count) -> bool:
    """Whether a count's period always ends before the match's last date."""
    past = overhang(chronicle, count)
    return past < 0 or (past == 0 and _anchors(chronicle, count)[1].open)


def longest_delay(chronicle: Chronicle, first: str, second: str) -> Fraction:
    longest = chronicle.network.bound(chronicle.positions[first], chronicle.positions[second]).max
    if longest is None:
        raise _unbounded(
            chronicle,
            chronicle.source,
            f"{second} may come any time after {first}. Add the longest that a match can last,"
            f" such as `within: {_example(chronicle)}`.",
        )
    return longest


def _anchors(chronicle: Chronicle, count: Count) -> tuple[Anchor, Anchor]:
    if count.start and count.end:
        return count.start, count.end
    side, key, sign = ("end", "to", "+") if count.start else ("start", "from", "-")
    raise _unbounded(
        chronicle,
        count.source,
        f"the period of `{count_text(count, chronicle.timed)}` has no {side}. Give it one,"
        f" such as `{key}: {chronicle.events[0].name} {sign} {_example(chronicle)}`.",
    )


def _example(chronicle: Chronicle) -> str:
    if chronicle.timed:
        return "1h"
    return "100" if any(chronicle.delays()) else "1h` or, for dates that are numbers, `100"


def _unbounded(chronicle: Chronicle, source: Source | None, why: str) -> SpecError:
    return SpecError(
        f'{place(source)}: chronicle "{chronicle.name}" has no bounded horizon, so a stream would keep'
        f" its rows for ever: {why}"
    )
