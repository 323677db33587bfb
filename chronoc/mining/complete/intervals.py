"""Candidate intervals: those that the user gives, or else those proposed from the log."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import combinations_with_replacement, product
from pathlib import Path
from typing import Any

import numpy as np

from chronoc.arrays import order_by
from chronoc.errors import ChronocError, OptionError
from chronoc.jit import Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import IntervalSource, decimal_delay, note_if_absent
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.interval import LATER
from chronoc.progress import stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.specs import phrases
from chronoc.specs.nodes import scalar_text

Candidates = dict[tuple[str, str], list[Interval]]
"""For each ordered pair of types, intervals on the delay from the first to the second."""

ANY_TYPE = "*"
_BINS = 128
"""A pair's delays are divided into at most this many quantile bins, whose edges are the ends of proposals."""
_LEAST_DENSITY = 2
"""A proposal extends while its delays are this many times denser than if spread evenly over the window."""


def given_intervals(source: IntervalSource, log: EventLog, types: Sequence[str]) -> Candidates:
    """The user's intervals between `types`, in the unit of the log's clock."""
    candidates: Candidates = {}
    lines, named = list(_lines(source)), set()
    for place, line in lines:
        try:
            start, end, interval = _read(line, log.clock)
        except ChronocError as error:
            raise OptionError(f"{place}: {error}") from None
        named |= {start, end} - {ANY_TYPE}
        sides = ([name for name in types if side in (name, ANY_TYPE)] for side in (start, end))
        for first, second in product(*sides):
            _add_candidate(candidates, first, second, interval)
    if not lines:
        raise OptionError('--interval gives no candidate. Write lines such as "A -> B in [0, 5]".')
    for name in sorted(named):
        note_if_absent(name, log)
    return candidates


def _lines(source: IntervalSource) -> Iterator[tuple[str, str]]:
    if isinstance(source, Mapping):
        for pair, bounds in source.items():
            arrow = pair if isinstance(pair, str) else " -> ".join(map(str, pair))
            yield from (("interval", f"{arrow} in {text}") for text in _bounds(bounds))
    elif isinstance(source, str) and "->" in source:
        yield "--interval", source
    elif isinstance(source, str | os.PathLike):
        try:
            lines = Path(source).read_text(encoding="utf-8-sig").splitlines()
        except (OSError, ValueError):
            raise OptionError(
                f'--interval: "{source}" is neither a line like "A -> B in [0, 5]" nor a UTF-8 file of them.'
            ) from None
        for number, line in enumerate(map(str.strip, lines), 1):
            if line and not line.startswith("#"):
                yield f"{source}:{number}", line
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        yield from (line for item in source for line in _lines(item))
    else:
        raise OptionError(f'interval: {source!r:.60} is not a line such as "A -> B in [0, 5]".')


def _bounds(given: Any) -> list[str]:
    """The text of each interval in `given`: a text, a pair of ends, or a list of those. `None` is no
    bound.
    """
    if isinstance(given, str) and given.strip().endswith(("]", ")")):
        return [given]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise OptionError(f'interval: {given!r:.60} is not an interval, such as (0, 5) or "[0s, 5s]".')
    items = list(given)
    if len(items) == 2 and all(map(_is_an_end, items)):
        ends = zip(items, ("-inf", "inf"), strict=True)
        low, high = (unbounded if end is None else scalar_text(end, "interval") for end, unbounded in ends)
        return [f"[{low}, {high}]"]
    return [text for item in items for text in _bounds(item)]


def _is_an_end(item: object) -> bool:
    return "," not in item if isinstance(item, str) else not isinstance(item, Iterable)


def _read(line: str, clock: Clock) -> tuple[str, str, Interval]:
    start, arrow, rest = line.replace("\N{NO-BREAK SPACE}", " ").partition("->")
    end, word, bounds = rest.rpartition(" in ") if rest.rstrip().endswith(("]", ")")) else ("", "", "")
    end = end if word else rest
    if not arrow or not start.strip() or not end.strip() or (not word and "," in end and "[" in end):
        raise OptionError(f'"{line}" is not a candidate. Write two types and bounds: "A -> B in [0, 5]".')
    interval = (
        phrases.interval(bounds, lambda text: decimal_delay(clock, clock.ticks(text, "a bound")))
        if word
        else LATER
    )
    if interval.empty:
        raise OptionError(f'"{line}" allows no delay. Put the lower bound first.')
    return start.strip(), end.strip(), interval


def _add_candidate(candidates: Candidates, start: str, end: str, interval: Interval) -> None:
    for pair, bounds in (((start, end), interval), ((end, start), -interval)):
        if bounds not in candidates.setdefault(pair, []):
            candidates[pair].append(bounds)


def proposed_intervals(
    recognizer: Recognizer,
    types: Sequence[str],
    same: tuple[str, ...],
    window: int,
    sequences: int,
    count: int,
) -> Candidates:
    """For each pair of types, up to three intervals within the window that are frequent enough.

    They are the interval where delays are densest, the same interval twice as wide, and the densest interval
    outside those. Each must occur in `sequences` sequences or, if that is more, at `count` rows.
    """
    clock, candidates = recognizer.log.clock, Candidates()
    pairs = list(combinations_with_replacement(types, 2))
    with stage("proposing intervals", len(pairs)) as advance:
        for start, end in pairs:
            delays = Interval(Fraction(0) if start == end else -clock.delay(window), clock.delay(window))
            events = Event.of("a", start), Event.of("b", end)
            pair = Chronicle("", events, (Constraint("a", "b", delays),), clock.timed, same=same)
            matches = next(recognizer.batches(pair))
            by_rows = count > sequences
            units, least = (matches.positions[0], count) if by_rows else (matches.sequences, sequences)
            if len(matches) >= least:
                for low, high in _proposals(matches.dates[1] - matches.dates[0], units, least, window):
                    _add_candidate(candidates, start, end, Interval(clock.delay(low), clock.delay(high)))
            advance(1)
    return candidates


def _proposals(delays: Int64s, units: Int32s, least: int, window: int) -> Iterator[tuple[int, int]]:
    ordered = np.sort(delays)
    distinct = np.unique(ordered)
    lows = (
        distinct if len(distinct) <= _BINS else np.unique(ordered[np.arange(_BINS) * len(ordered) // _BINS])
    )
    highs = np.append(ordered[np.searchsorted(ordered, lows[1:]) - 1], ordered[-1])
    support = _supports(np.searchsorted(lows, delays, "right") - 1, units, len(lows))
    excess = support - _LEAST_DENSITY * support.max() * (highs - lows[:, None]) / (2 * window or 1)
    excess[support < least] = -np.inf
    if not np.isfinite(excess.max()):
        return
    first, last = np.unravel_index(excess.argmax(), excess.shape)
    low, high = int(lows[first]), int(highs[last])
    yield low, high
    margin = (high - low + 1) // 2
    wider = ordered[(ordered >= low - margin) & (ordered <= high + margin)]
    yield int(wider[0]), int(wider[-1])
    excess[(lows[:, None] <= wider[-1]) & (highs >= wider[0])] = -np.inf
    if np.isfinite(excess.max()):
        first, last = np.unravel_index(excess.argmax(), excess.shape)
        yield int(lows[first]), int(highs[last])


def _supports(bins: Int64s, units: Int32s, size: int) -> Int64s:
    """`[i, j]` is the number of units (sequences or rows) that have a delay in the bins from i to j."""
    order = order_by(units, bins)
    bins, units = bins[order], units[order]
    again = np.flatnonzero(units[1:] == units[:-1])
    # Count every delay, then subtract each pair of consecutive delays of one unit, so that it counts once.
    cells = np.diag(np.bincount(bins, minlength=size))
    cells -= np.bincount(bins[again] * size + bins[again + 1], minlength=size * size).reshape(size, size)
    supports: Int64s = cells[::-1].cumsum(axis=0)[::-1].cumsum(axis=1)
    return supports
