"""Candidate intervals proposed from the log, where the analyst gives none."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from chronoc.jit import Int32s, Int64s
from chronoc.logs.ordering import order_by
from chronoc.mining.complete.intervals import Candidates, add_candidate
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.progress import stage
from chronoc.recognition.recognizer import Recognizer

_CUTS = 128


_CHANCE = 2
"""A proposal reaches as far as delays are this many times denser than if spread evenly over the window."""


def proposed_intervals(
    recognizer: Recognizer,
    types: Sequence[str],
    same: tuple[str, ...],
    window: int,
    sequences: int,
    count: int,
) -> Candidates:
    """For each pair of types, up to three intervals within the window that so many sequences, or rows, have.

    They are the stretch where delays are densest, the same twice as wide, and the densest apart from those.
    """
    clock, candidates = recognizer.log.clock, Candidates()
    pairs = list(combinations_with_replacement(types, 2))
    with stage("proposing intervals", len(pairs)) as advance:
        for start, end in pairs:
            reach = Interval(Fraction(0) if start == end else -clock.delay(window), clock.delay(window))
            events = Event.of("a", start), Event.of("b", end)
            pair = Chronicle("", events, (Constraint("a", "b", reach),), clock.timed, same=same)
            matches = next(recognizer.batches(pair))
            by_rows = count > sequences
            units, least = (matches.positions[0], count) if by_rows else (matches.sequences, sequences)
            if len(matches) >= least:
                for low, high in _proposals(matches.dates[1] - matches.dates[0], units, least, window):
                    add_candidate(candidates, start, end, Interval(clock.delay(low), clock.delay(high)))
            advance(1)
    return candidates


def _proposals(delays: Int64s, units: Int32s, least: int, window: int) -> Iterator[tuple[int, int]]:
    ordered = np.sort(delays)
    distinct = np.unique(ordered)
    lows = (
        distinct if len(distinct) <= _CUTS else np.unique(ordered[np.arange(_CUTS) * len(ordered) // _CUTS])
    )
    highs = np.append(ordered[np.searchsorted(ordered, lows[1:]) - 1], ordered[-1])
    support = _supports(np.searchsorted(lows, delays, "right") - 1, units, len(lows))
    excess = support - _CHANCE * support.max() * (highs - lows[:, None]) / (2 * window or 1)
    excess[support < least] = -np.inf
    if not np.isfinite(excess.max()):
        return
    first, last = np.unravel_index(excess.argmax(), excess.shape)
    low, high = int(lows[first]), int(highs[last])
    yield low, high
    leeway = (high - low + 1) // 2
    wider = ordered[(ordered >= low - leeway) & (ordered <= high + leeway)]
    yield int(wider[0]), int(wider[-1])
    excess[(lows[:, None] <= wider[-1]) & (highs >= wider[0])] = -np.inf
    if np.isfinite(excess.max()):
        first, last = np.unravel_index(excess.argmax(), excess.shape)
        yield int(lows[first]), int(highs[last])


def _supports(bins: Int64s, units: Int32s, size: int) -> Int64s:
    """`[i, j]` is the number of units that have a delay in the bins from i to j."""
    order = order_by(units, bins)
    bins, units = bins[order], units[order]
    again = np.flatnonzero(units[1:] == units[:-1])
    # Each delay counts its unit, and each two in a row of one unit take it away again.
    cells = np.diag(np.bincount(bins, minlength=size))
    cells -= np.bincount(bins[again] * size + bins[again + 1], minlength=size * size).reshape(size, size)
    supports: Int64s = cells[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    return supports
