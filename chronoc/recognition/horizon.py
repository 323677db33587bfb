"""How far from its last date a match depends on the log."""

from fractions import Fraction
from itertools import permutations
from typing import NamedTuple

from chronoc.errors import SpecError
from chronoc.logs.clock import Clock
from chronoc.model import Anchor, Chronicle, Count, Source
from chronoc.specs.fields import place
from chronoc.specs.writing import count_text

_ZERO = Fraction(0)


class Horizon(NamedTuple):
    """The rows that affect a match lie from `back` before its last date to `ahead` after it."""

    back: Fraction
    ahead: Fraction

    def on(self, clock: Clock, chronicle: Chronicle) -> "Horizon":
        """The horizon converted from the unit of the chronicle's delays to that of the clock's dates."""
        unit = clock.ticks_per_unit(chronicle) * clock.tick
        return Horizon(self.back * unit, self.ahead * unit)


def horizon_of(chronicle: Chronicle) -> Horizon:
    """The horizon, or an error that says what to add if it is not bounded."""
    if not chronicle.network.consistent:
        return Horizon(_ZERO, _ZERO)
    back, ahead = [_ZERO], [_ZERO]
    for first, second in permutations(chronicle.positions, 2):
        back.append(longest_delay(chronicle, first, second))
    for count in chronicle.counts:
        start, _ = _anchors(chronicle, count)
        back += [longest_delay(chronicle, start.event, name) - start.offset for name in chronicle.positions]
        ahead.append(overhang(chronicle, count))
    return Horizon(max(back), max(ahead))


def overhang(chronicle: Chronicle, count: Count) -> Fraction:
    """The most that a count's period can end after the match's last date. It may be negative."""
    _, end = _anchors(chronicle, count)
    return end.offset + min(longest_delay(chronicle, name, end.event) for name in chronicle.positions)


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
