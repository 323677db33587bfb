"""Conflicts and histories in words."""

from collections.abc import Sequence
from fractions import Fraction

from chronoc.model import Chronicle, Interval, Network, spell_delay
from chronoc.solving.checking.difference_constraints import shared_edges
from chronoc.solving.checking.replay import History
from chronoc.solving.spec_lines import SpecLine, with_only
from chronoc.specs.writing import history_text
from chronoc.text import listed


def in_order(history: History) -> History:
    return tuple(sorted(history, key=lambda row: row.date))


def shown(history: History, timed: bool, most: int = 24) -> str:
    """A history on one line, cut after `most` rows."""
    rest = f" ... and {len(history) - most:,} more rows" if len(history) > most else ""
    return history_text(in_order(history)[:most], timed) + rest


def why_not(chronicles: Sequence[Chronicle], conflict: Sequence[SpecLine], timed: bool) -> str:
    """Explain in words why the lines of a minimal conflict cannot hold together."""
    if any(line.kind not in ("constraint", "within") for line in conflict):
        if len(conflict) == 1:
            return "No history satisfies this."
        return "No history satisfies all of these. Without any one of them, the rest can hold."
    if _network(chronicles, conflict)[1].consistent:
        return "Some real-valued dates satisfy this, but no multiples of the resolution do."
    last = next((line for line in reversed(conflict) if line.kind == "constraint"), None)
    if last is None or len(conflict) == 1:
        return "This allows no delay at all."
    others = [line for line in conflict if line is not last]
    constraint = next(one for one in chronicles if one.name == last.chronicle).constraints[last.place]
    places, network = _network(chronicles, others)
    allowed, needed = network.bound(places[constraint.start], places[constraint.end]), constraint.interval
    start, end = constraint.start, constraint.end
    early = (Interval(max=allowed.max, max_open=allowed.max_open) & needed).empty
    has, needs = _end_of(allowed, upper=early), _end_of(needed, upper=not early)
    if (has[0] or needs[0] or (-1 if early else 1)) < 0:  # it reads better from the other event
        start, end, early = end, start, not early
        has, needs = (-has[0], has[1]), (-needs[0], needs[1])
    rest, final = _sentence_subjects(others, last)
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


def _sentence_subjects(others: Sequence[SpecLine], last: SpecLine) -> tuple[str, str]:
    """The subjects of the two sentences. Line numbers are used if they tell the lines apart."""
    sources = [line.source for line in (*others, last) if line.source and line.source.line]
    numbers = [source.line for source in sources]
    if len(set(numbers)) <= len(others) or len({source.file for source in sources}) > 1:
        return "The others put" if others[1:] else f'"{others[0].text}" puts', f'"{last.text}"'
    rest = f"Lines {listed(sorted(numbers[:-1]))} put" if others[1:] else f"Line {numbers[0]} puts"
    return rest, f"Line {numbers[-1]}"


def _network(chronicles: Sequence[Chronicle], lines: Sequence[SpecLine]) -> tuple[dict[str, int], Network]:
    places, edges = shared_edges(with_only(chronicles, lines))
    return places, Network(len(places), edges)
