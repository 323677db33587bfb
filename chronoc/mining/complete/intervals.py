"""Candidate intervals as the analyst gives them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from chronoc.errors import ChronocError, OptionError
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.mining.steering import note_if_absent
from chronoc.mining.units import decimal_delay
from chronoc.model import Interval
from chronoc.model.interval import LATER
from chronoc.specs import phrases
from chronoc.specs.nodes import scalar_text

Candidates = dict[tuple[str, str], list[Interval]]
"""For each ordered pair of types, intervals on the delay from the first to the second."""
IntervalSource = Any
"""Lines such as `A -> B in [0, 5]`, files of them, or a mapping from pairs of types to their bounds."""

ANY_TYPE = "*"


def given_intervals(source: IntervalSource, log: EventLog, types: Sequence[str]) -> Candidates:
    """The analyst's intervals between `types`, in the unit of the log's clock."""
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
            add_candidate(candidates, first, second, interval)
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
    """An interval as text or as its two ends, or a list of those. An end that is `None` is no bound."""
    if isinstance(given, str) and given.strip().endswith(("]", ")")):
        return [given]
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise OptionError(f'interval: {given!r:.60} is not an interval, such as (0, 5) or "[0s, 5s]".')
    items = list(given)
    if len(items) == 2 and all(map(_is_an_end, items)):
        ends = zip(items, ("-inf", "inf"), strict=True)
        low, high = (endless if end is None else scalar_text(end, "interval") for end, endless in ends)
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


def add_candidate(candidates: Candidates, start: str, end: str, interval: Interval) -> None:
    for pair, bounds in (((start, end), interval), ((end, start), -interval)):
        if bounds not in candidates.setdefault(pair, []):
            candidates[pair].append(bounds)
