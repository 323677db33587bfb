"""A chronicle of the analyst's, restated so that delays found in a log can be added to it."""

from dataclasses import replace
from fractions import Fraction

from chronoc.logs.clock import Clock
from chronoc.model import Anchor, Chronicle, Interval


def in_unit_of(clock: Clock, chronicle: Chronicle) -> Chronicle:
    """The same chronicle with delays as `clock.delay` gives them: in a numeric log, as numbers."""
    factor = clock.ticks_per_unit(chronicle) * clock.tick

    def delay(value: Fraction | None) -> Fraction | None:
        return value and value * factor

    def interval(bounds: Interval) -> Interval:
        return replace(bounds, min=delay(bounds.min), max=delay(bounds.max))

    def anchor(end: Anchor | None) -> Anchor | None:
        return end and replace(end, offset=end.offset * factor)

    return replace(
        chronicle,
        timed=clock.timed,
        constraints=tuple(replace(one, interval=interval(one.interval)) for one in chronicle.constraints),
        within=chronicle.within and interval(chronicle.within),
        counts=tuple(replace(one, start=anchor(one.start), end=anchor(one.end)) for one in chronicle.counts),
        cooldown=delay(chronicle.cooldown),
        examples=(),
    )
