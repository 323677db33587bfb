"""The cells of attributes as integers, and back.

Conditions and comparisons see only which cells are equal, and how numbers are ordered among themselves and
the spec's own. So a cell is a `rank`, which orders numbers, and a `spelling`, which tells apart the texts of
one rank: those that are no number, or `3` and `03`. There is room for every cell between any two of the
spec's numbers, so no case is lost.
"""

import re
import string
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import count, permutations
from math import floor, isinf
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

import polars as pl
from ortools.sat.python import cp_model

from chronoc.model import Chronicle, Condition, Interval
from chronoc.model.chronicle import Operator
from chronoc.model.delays import format_number
from chronoc.recognition.cells import as_numbers, as_value, passes
from chronoc.solving.checking.formula import Formula, Truth, negation

_VARIANTS = 4
_MAX_LENGTH = 1_000
_ALPHABET = string.ascii_lowercase + string.digits + string.ascii_uppercase + "_- "
_CLASSES = {
    "DIGIT": r"\d",
    "WORD": r"\w",
    "SPACE": r"\s",
    "NOT_DIGIT": r"\D",
    "NOT_WORD": r"\W",
    "NOT_SPACE": r"\S",
}


def samples(pattern: str) -> list[str]:
    """
    >>> samples(r"^(Gi|Te)\\d+$")[:2]
    ['Gi0', 'Te11']
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError):  # syntax that only Rust's expressions have
        return []
    texts = [_spelled(parsed, variant) for variant in range(_VARIANTS)]
    return list(dict.fromkeys([*texts, f"{texts[0]}x", f"x{texts[0]}"]))


def _spelled(items: Iterable[tuple[Any, Any]], variant: int) -> str:
    return "".join(_spelled_item(str(kind), detail, variant) for kind, detail in items)[:_MAX_LENGTH]


def _spelled_item(kind: str, detail: Any, variant: int) -> str:
    if kind == "LITERAL":
        return chr(detail)
    if kind == "SUBPATTERN":
        return _spelled(detail[-1], variant)
    if kind == "BRANCH":
        return _spelled(detail[1][variant % len(detail[1])], variant)
    if kind.endswith("REPEAT"):
        least, most, body = detail
        return _spelled(body, variant) * min(least + variant % 2, most, _MAX_LENGTH)
    if kind == "IN":
        choices = _members([(str(name), member) for name, member in detail])
    else:
        choices = _ALPHABET if kind in ("ANY", "NOT_LITERAL") else ""
    return choices[variant % len(choices)] if choices else ""


def _members(parts: list[tuple[str, Any]]) -> str:
    listed = ""
    for kind, detail in parts:
        if kind == "LITERAL":
            listed += chr(detail)
        elif kind == "RANGE":
            listed += "".join(map(chr, range(detail[0], min(detail[1], detail[0] + 64) + 1)))
        elif kind == "CATEGORY":
            listed += "".join(re.findall(_CLASSES[str(detail).removeprefix("CATEGORY_")], _ALPHABET))
    return (
        "".join(letter for letter in _ALPHABET if letter not in listed) if parts[0][0] == "NEGATE" else listed
    )


EMPTY, TEXT = 0, 1
"""The ranks below those of numbers."""

_INFINITE = Decimal("1e400")


class Cell(NamedTuple):
    number: int
    rank: cp_model.IntVar
    code: cp_model.IntVar
    """rank * spellings + spelling, so that equal cells have equal codes."""
    filled: Truth


class Values:
    """The cells of one model. At most `capacity` different values occur in it.

    Where `concrete` is true, a cell that a regular expression looks at is one of a list of texts, so a
    solution is real. Where it is false, expressions may say anything, so a refutation is sound.
    """

    def __init__(self, formula: Formula, chronicles: Sequence[Chronicle], capacity: int) -> None:
        conditions = list(_conditions(chronicles))
        patterns = sorted({one.matches for one in conditions if one.matches is not None})
        ends = {
            end
            for one in conditions
            if one.range
            for end in (one.range.min, one.range.max)
            if end is not None
        }
        written = [text for one in conditions for text in (*(one.values or ()), *one.excluded)]
        candidates = _candidates(patterns, ends)
        written += candidates
        self._text_of = dict(zip(written, as_value(pl.Series(written, dtype=pl.String)), strict=True))
        # An expression sees TRUE where equality sees true.
        self._as_sampled = {self._text_of[text]: text for text in reversed(candidates)}
        numbers = _numbers(list(dict.fromkeys(filter(None, self._text_of.values()))))
        self._formula, self._gap = formula, capacity + 1
        self._known_numbers = sorted(ends | {number for number in numbers.values() if number is not None})
        self._texts: dict[int, list[str]] = defaultdict(list)
        for text, number in numbers.items():
            self._texts[TEXT if number is None else self._rank(number)].append(text)
        self._spellings = max(map(len, self._texts.values()), default=0) + capacity
        self._code_of = {
            text: rank * self._spellings + spelling
            for rank, texts in self._texts.items()
            for spelling, text in enumerate(texts)
        }
        self._numbers = count()
        self._cache: dict[tuple[object, ...], Truth] = {}
        self.concrete: Truth = formula.boolean() if patterns else True

    def cell(self) -> Cell:
        model, top = self._formula.model, TEXT + self._gap * (len(self._known_numbers) + 1)
        rank = model.new_int_var(EMPTY, top, "")
        code = model.new_int_var(0, (top + 1) * self._spellings - 1, "")
        model.add_linear_constraint(code - rank * self._spellings, 0, self._spellings - 1)
        model.add_hint(rank, EMPTY)
        return Cell(next(self._numbers), rank, code, negation(self._formula.at_most(rank, EMPTY)))

    def meets(self, cell: Cell, condition: Condition) -> Truth:
        def tests() -> Iterator[Truth]:
            yield cell.filled
            if condition.values is not None:
                yield self._among(cell, condition.values)
            yield negation(self._among(cell, condition.excluded))
            if condition.range is not None:
                yield self._within(cell, condition.range)
            if condition.matches is not None:
                yield self._matches(cell, condition.matches)

        key = cell.number, replace(condition, attribute="")
        return self._once(key, lambda: self._formula.all_of(tests()))

    def compares(self, left: Cell, operator: Operator, right: Cell) -> Truth:
        formula = self._formula
        if operator in ("==", "!="):
            key = "==", *sorted((left.number, right.number))
            equal = left is right or self._once(key, lambda: formula.equal(left.code, right.code))
            return formula.all_of([left.filled, right.filled, equal if operator == "==" else negation(equal)])
        low, high = (left, right) if operator.startswith("<") else (right, left)
        most = 0 if operator.endswith("=") else -1
        ordered = self._once(
            (low.number, high.number, most), lambda: formula.at_most(low.rank - high.rank, most)
        )
        return formula.all_of([negation(self._up_to(low, TEXT)), ordered])

    def texts(self, codes: Iterable[int]) -> dict[int, str]:
        """A text for each code of a solution, apart from those of empty cells."""
        spelled = {code: self._as_sampled.get(text, text) for text, code in self._code_of.items()}
        new = [code for code in sorted(set(codes)) if code not in spelled and code >= TEXT * self._spellings]
        numbers = self._numbers_of({code // self._spellings for code in new} - {TEXT})
        taken = set(self._code_of)
        for code in new:
            spellings = _spellings(numbers.get(code // self._spellings))
            spelled[code] = next(text for text in spellings if text not in taken)
            taken.add(spelled[code])
        return spelled

    def _numbers_of(self, ranks: set[int]) -> dict[int, Fraction]:
        known = self._known_numbers
        numbers = {self._rank(number): number for number in known}
        gaps = defaultdict(list)
        for rank in sorted(ranks - numbers.keys()):
            gaps[min((rank - TEXT) // self._gap, len(known))].append(rank)
        for gap, inside in gaps.items():
            low, high = known[gap - 1] if gap else None, known[gap] if gap < len(known) else None
            numbers.update(zip(inside, _roundest_between(low, high, len(inside)), strict=True))
        return numbers

    def _rank(self, number: Fraction) -> int:
        return TEXT + self._gap * (bisect_left(self._known_numbers, number) + 1)

    def _once(self, key: tuple[object, ...], build: Callable[[], Truth]) -> Truth:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def _up_to(self, cell: Cell, rank: int) -> Truth:
        return self._once(("<=", cell.number, rank), lambda: self._formula.at_most(cell.rank, rank))

    def _is(self, cell: Cell, text: str) -> Truth:
        return self._once(
            ("is", cell.number, text), lambda: self._formula.equal(cell.code, self._code_of[text])
        )

    def _among(self, cell: Cell, values: Iterable[str]) -> Truth:
        return self._formula.any_of(
            self._is(cell, text) for value in values if (text := self._text_of[value])
        )

    def _within(self, cell: Cell, bounds: Interval) -> Truth:
        too_low = TEXT if bounds.min is None else self._rank(bounds.min) - (not bounds.min_open)
        low_enough = bounds.max is None or self._up_to(cell, self._rank(bounds.max) - bounds.max_open)
        return self._formula.all_of([negation(self._up_to(cell, too_low)), low_enough])

    def _matches(self, cell: Cell, pattern: str) -> Truth:
        def build() -> Truth:
            formula, matches, texts = self._formula, self._formula.boolean(), list(self._code_of)
            spellings = [self._as_sampled.get(text, text) for text in texts]
            matching = passes(pl.Series(spellings, dtype=pl.String), Condition("", matches=pattern))
            for text, matched in zip(texts, matching, strict=True):
                certain = self.concrete if _has_other_spellings(text) else True
                formula.require(
                    negation(certain), negation(self._is(cell, text)), matches if matched else ~matches
                )
            formula.require(
                negation(self.concrete), negation(cell.filled), *(self._is(cell, text) for text in texts)
            )
            return matches

        return self._once(("matches", cell.number, pattern), build)


def _has_other_spellings(value: str) -> bool:
    """A cell that equals 3 may be written 3.0, or true TRUE, which an expression can tell apart."""
    return value.removeprefix("-").isdigit() or value in ("true", "false") or not value.isascii()


def _conditions(chronicles: Sequence[Chronicle]) -> Iterator[Condition]:
    for chronicle in chronicles:
        yield from (condition for event in chronicle.events for condition in event.selector.where)
        yield from (condition for counted in chronicle.counts for condition in counted.selector.where)


def _candidates(patterns: Sequence[str], ends: Iterable[Fraction]) -> list[str]:
    """Texts that between them are likely to match each choice of the patterns."""
    if not patterns:
        return []
    drawn = [samples(pattern) for pattern in patterns]
    joined = [first[0] + second[0] for first, second in permutations(filter(None, drawn[:8]), 2)]
    numbers = [format_number(end + step) for end in sorted(ends) for step in (-1, 0, 1)]
    return [*(text for texts in drawn for text in texts), *joined, *numbers, "x1", "x2", "1", "_"]


def _numbers(texts: Sequence[str]) -> dict[str, Fraction | None]:
    """The exact value of each text that the recogniser takes for a number."""

    def exact(text: str, rounded: float) -> Fraction:
        if isinf(rounded):
            return Fraction(_INFINITE if rounded > 0 else -_INFINITE)
        return Fraction(Decimal(text)) if rounded else Fraction(0)

    rounded = as_numbers(pl.Series(texts, dtype=pl.String))
    return {
        text: None if value is None else exact(text, value)
        for text, value in zip(texts, rounded, strict=True)
    }


def _spellings(number: Fraction | None) -> Iterator[str]:
    if number is None:
        return (f"x{serial}" for serial in count(1))
    return ("-" * (number < 0) + "0" * zeros + format_number(abs(number)) for zeros in count())


def _roundest_between(low: Fraction | None, high: Fraction | None, wanted: int) -> list[Fraction]:
    """`wanted` ascending numbers strictly between the two, with as few decimals as will do."""
    if low is None:
        low = Fraction(0 if high is None else min(0, floor(high) - wanted - 1))
    step = Fraction(1)
    while high is not None and (low // step + wanted) * step >= high:
        step /= 10
    return [(low // step + 1 + place) * step for place in range(wanted)]
