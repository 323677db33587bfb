"""Conflicts and histories in words."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from chronoc.model import Chronicle, Interval, Network, spell_delay
from chronoc.solving.checking.matching import shared_edges
from chronoc.solving.checking.replay import History
from chronoc.solving.spec_lines import SpecLine, with_only
from chronoc.specs.writing import history_text


def listed(words: Iterable[object]) -> str:
    """
    >>> listed([14, 15, 16])
    '14, 15 and 16'
    """
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last


def in_order(history: History) -> History:
    return tuple(sorted(history, key=lambda row: row.date))


def shown(history: History, timed: bool, most: int = 24) -> str:
    """A history on one line, cut short if it is long."""
    rest = f" ... and {len(history) - most:,} more rows" if len(history) > most else ""
    return history_text(in_order(history)[:most], timed) + rest


def why_not(chronicles: Sequence[Chronicle], conflict: Sequence[SpecLine], timed: bool) -> str:
    """What makes the parts of a minimal conflict clash."""
    if any(part.kind not in ("constraint", "within") for part in conflict):
        if len(conflict) == 1:
            return "No history satisfies this."
        return "No history satisfies all of these. Without any one of them, the rest can hold."
    if _network(chronicles, conflict)[1].consistent:
        return "Some real-valued dates satisfy this, but no multiples of the resolution do."
    last = next((part for part in reversed(conflict) if part.kind == "constraint"), None)
    if last is None or len(conflict) == 1:
        return "This allows no delay at all."
    others = [part for part in conflict if part is not last]
    constraint = next(one for one in chronicles if one.name == last.chronicle).constraints[last.place]
    places, network = _network(chronicles, others)
    allowed, needed = network.bound(places[constraint.start], places[constraint.end]), constraint.interval
    start, end = constraint.start, constraint.end
    early = (Interval(max=allowed.max, max_open=allowed.max_open) & needed).empty
    has, needs = _end_of(allowed, upper=early), _end_of(needed, upper=not early)
    if (has[0] or needs[0] or (-1 if early else 1)) < 0:  # it reads better from the other event
        start, end, early = end, start, not early
        has, needs = (-has[0], has[1]), (-needs[0], needs[1])
    rest, final = _cited(others, last)
    return (
        f"{rest} {end} {_amount(*has, early, timed)} after {start}."
        f" {final} needs {_amount(*needs, not early, timed)}."
    )


def _end_of(interval: Interval, upper: bool) -> tuple[Fraction, bool]:
    limit, open = (interval.max, interval.max_open) if upper else (interval.min, interval.min_open)
    return limit or Fraction(0), open


def _amount(limit: Fraction, open: bool, upper: bool, timed: bool) -> str:
    words = ("at most", "less than") if upper else ("at least", "more than")
    return f"{words[open]} {spell_delay(limit, timed)}"


def _cited(others: Sequence[SpecLine], last: SpecLine) -> tuple[str, str]:
    """Subjects for the two sentences: line numbers, where those tell the parts apart."""
    sources = [part.source for part in (*others, last) if part.source and part.source.line]
    lines = [source.line for source in sources]
    if len(set(lines)) <= len(others) or len({source.file for source in sources}) > 1:
        return "The others put" if others[1:] else f'"{others[0].text}" puts', f'"{last.text}"'
    rest = f"Lines {listed(sorted(lines[:-1]))} put" if others[1:] else f"Line {lines[0]} puts"
    return rest, f"Line {lines[-1]}"


def _network(chronicles: Sequence[Chronicle], parts: Sequence[SpecLine]) -> tuple[dict[str, int], Network]:
    places, edges = shared_edges(with_only(chronicles, parts))
    return places, Network(len(places), edges)
