"""Parsing the expressions in a spec: numbers, constraints, ends of periods and histories."""

import re
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from functools import lru_cache

from chronoc.errors import LimitError, SpecError, suggestion
from chronoc.model import Anchor, Constraint, Delay, Interval, Row, Source, parse_delay
from chronoc.model.delays import NUMBER
from chronoc.model.interval import LATER
from chronoc.specs.fields import type_name
from chronoc.specs.nodes import MAX_DIGITS
from chronoc.text import quoted

ReadDelay = Callable[[str], Fraction]

_BOUNDS = re.compile(r"\sin\s*(?=[\[(\]])")
_INTERVAL = re.compile(r"([\[(])([^,]*),([^,]*)([\])])")
_INFINITY = re.compile(r"([+-]?)(?:\.?inf|infinity|∞)", re.IGNORECASE)
_NUMBER = re.compile(rf"[+-]?{NUMBER}")


def number(text: str) -> Fraction:
    if not _NUMBER.fullmatch(text.strip()):
        raise SpecError(f"{quoted(text)} is not a number. Write a decimal number, such as 3 or 0.25.")
    return within_limit(Fraction(text), text)


@lru_cache(maxsize=4096)
def delay_of(text: str) -> Delay:
    delay = parse_delay(text)
    within_limit(delay.value, text)
    return delay


def within_limit(value: Fraction, text: str) -> Fraction:
    if abs(value) >= 10**MAX_DIGITS or 10**MAX_DIGITS % value.denominator:
        raise LimitError(f"{quoted(text)} is past the limit of {MAX_DIGITS} digits. For no bound, write inf.")
    return value


def whole_number(text: str) -> int:
    value = number(text)
    if value.denominator != 1 or not 0 <= value < 10**18:
        raise SpecError(f"{quoted(text)} cannot be a count. Write a whole number, from 0 to 18 digits long.")
    return int(value)


def event_name(text: str, events: Collection[str]) -> str:
    name = text.strip()
    if name not in events:
        remedy = suggestion(name, events) or f" The events are {quoted(', '.join(events))}."
        raise SpecError(f"there is no event {quoted(name)}.{remedy}")
    return name


def interval(text: str, delay: ReadDelay) -> Interval:
    """
    >>> interval("(-2, inf]", Fraction).text(timed=False)
    '(-2, inf)'
    """
    found = _INTERVAL.fullmatch(text.strip())
    if not found:
        raise SpecError(
            f"{quoted(text)} is not an interval. Write one such as [0, 5] or (2s, inf);"
            " inside [ ] or { }, put the whole constraint in quotes."
        )
    low, high = _end(found[2].strip(), delay, "-"), _end(found[3].strip(), delay, "+")
    return Interval(low, high, found[1] == "(", found[4] == ")")


def _end(text: str, delay: ReadDelay, sign: str) -> Fraction | None:
    infinite = _INFINITY.fullmatch(text)
    if not infinite:
        return delay(text)
    if (infinite[1] or "+") != sign:
        raise SpecError(f"{quoted(text)} is at the wrong end of its interval. Write (-inf, 5] or [5, inf).")
    return None


def constraint(source: Source, events: Collection[str], delay: ReadDelay) -> Constraint:
    start, arrow, rest = source.text.partition("->")
    if not arrow or "->" in rest:
        raise SpecError(
            f'{quoted(source.text)} is not a constraint. Write one pair, as "a -> b" or "a -> b in [0, 5]".'
        )
    end, *bounds = [rest] if rest.strip() in events else _BOUNDS.split(rest, maxsplit=1)
    if end.strip() not in events and end.split()[1:] and end.split()[0] in events:
        raise SpecError(f'{quoted(source.text)} is not a constraint. Write bounds as "a -> b in [0, 5]".')
    pair = event_name(start, events), event_name(end, events)
    return Constraint(*pair, interval(bounds[0], delay) if bounds else LATER, source)


def within(text: str, delay: ReadDelay) -> Interval | None:
    limit = _end(text.strip().removeprefix("<").removeprefix("=").strip(), delay, "+")
    strict = text.strip().startswith("<") and not text.strip().startswith("<=")
    return None if limit is None else Interval(None, limit, max_open=strict)


def anchor(text: str, open: bool, events: Collection[str], delay: ReadDelay) -> Anchor:
    """An event's name, optionally plus or minus a delay. The name itself may contain `+` or `-`."""
    if text.strip() in events:
        return Anchor(text.strip(), open=open)
    signs = [found.start() for found in re.finditer("[+-]", text)]
    split = next((at for at in reversed(signs) if text[:at].strip() in events), None)
    name = event_name(re.split(r"\s[+-]", text)[0] if split is None else text[:split], events)
    if split is None:
        raise SpecError(f'{quoted(text)} is not a date. Write one such as "{name}" or "{name} + 30s".')
    return Anchor(name, delay(text[split:]), open)


def history(text: str, delay: ReadDelay) -> Iterator[Row]:
    """Rows written as `TYPE@DATE`, each followed by any `attribute=value`.

    >>> [(row.type, row.attributes) for row in history("ER Triage@0 ward=3 CRP@1.5", Fraction)]
    [('ER Triage', (('ward', '3'),)), ('CRP', ())]
    """
    rows: list[tuple[str, Fraction, dict[str, str]]] = []
    words: list[str] = []
    for word in (word.removesuffix(",") for word in text.split()):
        name, equals, value = word.partition("=")
        last_word, at, date = word.rpartition("@")
        if equals and name and rows and not words:
            rows[-1][2][name] = value
        elif at and (words or last_word):
            rows.append((" ".join([*words, last_word]).strip(), delay(date), {}))
            words = []
        else:
            words.append(word)
    if words:
        raise SpecError(
            f"{quoted(' '.join(words))} has no date. Write a history as DOWN@0s port=1 UP@2s port=1."
        )
    return (Row(type_name(type), date, tuple(attributes.items())) for type, date, attributes in rows)
