"""What a buffer can decide about a chronicle from its rows' dates, types and coded attributes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from math import ceil, floor

import numpy as np

from chronoc.jit import Int64s
from chronoc.model import Chronicle, Count, Selector
from chronoc.recognition.horizon import longest_delay
from chronoc.streaming.buffer_kernels import ALWAYS

_NO_LIMIT = 2**40


def needs_no_relaxing(chronicle: Chronicle, coded: Collection[str]) -> bool:
    """Whether its only tests on attributes are conditions and one key, all on `coded` attributes."""
    counts_rows = not any(count.compare or count.distinct or count.sum for count in chronicle.counts)
    has_plain_tests = counts_rows and not chronicle.compare and _has_one_key(chronicle)
    return has_plain_tests and all(name in coded for name in chronicle.attributes)


def _has_one_key(chronicle: Chronicle) -> bool:
    return all(set(chronicle.key_of(count)) == set(chronicle.same) for count in chronicle.counts)


def relaxation(chronicle: Chronicle, coded: Collection[str]) -> Chronicle:
    """A chronicle with every match of this one, and no test on attributes but its `coded` key and conditions.

    A count with a `max` only waits for its period to pass.
    """

    def wider(selector: Selector) -> Selector:
        return Selector(selector.types, tuple(one for one in selector.where if one.attribute in coded))

    def relaxed(count: Count) -> Count:
        least, most = 0 if count.sum else count.min, None if count.max is None else _NO_LIMIT
        return Count(wider(count.selector), count.start, count.end, least, most, own=count.own)

    return Chronicle(
        chronicle.name,
        tuple(replace(event, selector=wider(event.selector)) for event in chronicle.events),
        chronicle.constraints,
        chronicle.timed,
        chronicle.within,
        same=tuple(name for name in chronicle.same if name in coded and _has_one_key(chronicle)),
        counts=tuple(map(relaxed, chronicle.counts)),
    )


def deadlines_of(chronicle: Chronicle, domain_of: Sequence[int], scale: Fraction) -> Int64s:
    """The moments at which a trigger can become violated, each as a domain, a lead and a delay in ticks.

    Such a moment comes `delay` after a row of that domain, if the row is at most `lead` before an unmet
    trigger. The domain -1 stands for the unmet triggers. `domain_of` has the domain of each event and count.
    """
    trigger, deadlines = chronicle.trigger, []
    assert trigger is not None

    def lead(event: str, offset: Fraction = Fraction(0)) -> int:
        return ceil((longest_delay(chronicle, event, trigger) - offset) * scale)

    for first, missing in permutations(chronicle.positions, 2):
        if missing != trigger:
            domain = -1 if first == trigger else domain_of[chronicle.positions[first]]
            deadlines.append((domain, lead(first), floor(longest_delay(chronicle, first, missing) * scale)))
    for count, domain in zip(chronicle.counts, domain_of[len(chronicle.events) :], strict=True):
        start, end = count.start, count.end
        assert start is not None and end is not None
        if count.max is not None:
            deadlines.append(
                (-1, 0, ALWAYS) if count.own else (domain, lead(start.event, start.offset), ALWAYS)
            )
        if count.min:
            is_fixed = start.event == end.event == trigger and start.offset < end.offset
            deadlines.append((-1, 0, floor(end.offset * scale) if is_fixed else ALWAYS))
    return np.array(deadlines, np.int64).reshape(-1, 3)
