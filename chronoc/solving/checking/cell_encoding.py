"""Attribute values encoded as CP-SAT integers, and decoded back to text.

Conditions and comparisons depend only on which cells are equal, and on the order of numbers, the spec's
constants included. So a cell is a `rank`, which orders numbers, and a `spelling`, which tells apart texts of
one rank: all non-numbers, or `3` and `03`. Between any two constants there is a free rank for every cell, so
no case is lost.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from itertools import count
from math import floor, isinf
from typing import NamedTuple

import polars as pl
from ortools.sat.python import cp_model

from chronoc.model import Chronicle, Condition, Interval
from chronoc.model.chronicle import Operator
from chronoc.model.delays import format_number
from chronoc.recognition.cells import as_numbers, as_value, passes
from chronoc.solving.checking.formula import Formula, Truth, negation
from chronoc.solving.checking.regex_samples import candidate_texts

EMPTY, TEXT = 0, 1
"""The ranks of an empty cell and of non-numeric text. Numbers have higher ranks."""

_INFINITE = Decimal("1e400")


class CellVariables(NamedTuple):
    """The variables of one attribute of one row."""

    number: int
    rank: cp_model.IntVar
    code: cp_model.IntVar
    """rank * spellings + spelling, so that equal cells have equal codes."""
    filled: Truth


class CellEncoding:
    """The encoding of all cells in one model, which has at most `capacity` distinct values.

    Regular expressions are approximated from both sides. If the literal `concrete` is true, a tested cell
    must be one of a list of sample texts, so any solution is real. If it is false, an expression may give
    either result on other texts, so a proof of infeasibility is sound.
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
        candidates = candidate_texts(patterns, ends)
        written += candidates
        self._text_of = dict(zip(written, as_value(pl.Series(written, dtype=pl.String)), strict=True))
        # Keep the sampled spelling: TRUE equals true, but a regular expression tells them apart.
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
        self._cell_numbers = count()
        self._cache: dict[tuple[object, ...], Truth] = {}
        self.concrete: Truth = formula.boolean() if patterns else True

    def cell(self) -> CellVariables:
        model, top = self._formula.model, TEXT + self._gap * (len(self._known_numbers) + 1)
        rank = model.new_int_var(EMPTY, top, "")
        code = model.new_int_var(0, (top + 1) * self._spellings - 1, "")
        model.add_linear_constraint(code - rank * self._spellings, 0, self._spellings - 1)
        model.add_hint(rank, EMPTY)
        return CellVariables(
            next(self._cell_numbers), rank, code, negation(self._formula.at_most(rank, EMPTY))
        )

    def meets(self, cell: CellVariables, condition: Condition) -> Truth:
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
        return self._cached(key, lambda: self._formula.all_of(tests()))

    def compares(self, left: CellVariables, operator: Operator, right: CellVariables) -> Truth:
        formula = self._formula
        if operator in ("==", "!="):
            key = "==", *sorted((left.number, right.number))
            equal = left is right or self._cached(key, lambda: formula.equal(left.code, right.code))
            return formula.all_of([left.filled, right.filled, equal if operator == "==" else negation(equal)])
        low, high = (left, right) if operator.startswith("<") else (right, left)
        most = 0 if operator.endswith("=") else -1
        ordered = self._cached(
            (low.number, high.number, most), lambda: formula.at_most(low.rank - high.rank, most)
        )
        return formula.all_of([negation(self._rank_at_most(low, TEXT)), ordered])

    def texts(self, codes: Iterable[int]) -> dict[int, str]:
        """Decode the codes of a solution as texts. Empty cells are left out."""
        spelled = {code: self._as_sampled.get(text, text) for text, code in self._code_of.items()}
        new = [code for code in sorted(set(codes)) if code not in spelled and code >= TEXT * self._spellings]
        numbers = self._numbers_at_ranks({code // self._spellings for code in new} - {TEXT})
        taken = set(self._code_of)
        for code in new:
            spellings = _spellings(numbers.get(code // self._spellings))
            spelled[code] = next(text for text in spellings if text not in taken)
            taken.add(spelled[code])
        return spelled

    def _numbers_at_ranks(self, ranks: set[int]) -> dict[int, Fraction]:
        """A number for each rank, in the right order among the spec's constants."""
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

    def _cached(self, key: tuple[object, ...], build: Callable[[], Truth]) -> Truth:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def _rank_at_most(self, cell: CellVariables, rank: int) -> Truth:
        return self._cached(("<=", cell.number, rank), lambda: self._formula.at_most(cell.rank, rank))

    def _equals(self, cell: CellVariables, text: str) -> Truth:
        return self._cached(
            ("is", cell.number, text), lambda: self._formula.equal(cell.code, self._code_of[text])
        )

    def _among(self, cell: CellVariables, values: Iterable[str]) -> Truth:
        return self._formula.any_of(
            self._equals(cell, text) for value in values if (text := self._text_of[value])
        )

    def _within(self, cell: CellVariables, bounds: Interval) -> Truth:
        too_low = TEXT if bounds.min is None else self._rank(bounds.min) - (not bounds.min_open)
        low_enough = bounds.max is None or self._rank_at_most(cell, self._rank(bounds.max) - bounds.max_open)
        return self._formula.all_of([negation(self._rank_at_most(cell, too_low)), low_enough])

    def _matches(self, cell: CellVariables, pattern: str) -> Truth:
        def build() -> Truth:
            formula, matches, texts = self._formula, self._formula.boolean(), list(self._code_of)
            spellings = [self._as_sampled.get(text, text) for text in texts]
            matching = passes(pl.Series(spellings, dtype=pl.String), Condition("", matches=pattern))
            for text, matched in zip(texts, matching, strict=True):
                certain = self.concrete if _has_other_spellings(text) else True
                formula.require(
                    negation(certain), negation(self._equals(cell, text)), matches if matched else ~matches
                )
            formula.require(
                negation(self.concrete), negation(cell.filled), *(self._equals(cell, text) for text in texts)
            )
            return matches

        return self._cached(("matches", cell.number, pattern), build)


def _has_other_spellings(value: str) -> bool:
    """Whether an equal cell may be spelled differently, such as 3.0 for 3 or TRUE for true."""
    return value.removeprefix("-").isdigit() or value in ("true", "false") or not value.isascii()


def _conditions(chronicles: Sequence[Chronicle]) -> Iterator[Condition]:
    for chronicle in chronicles:
        yield from (condition for event in chronicle.events for condition in event.selector.where)
        yield from (condition for counted in chronicle.counts for condition in counted.selector.where)


def _numbers(texts: Sequence[str]) -> dict[str, Fraction | None]:
    """The exact value of each text that the recogniser reads as a number, else `None`."""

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
    """Endless distinct texts with this numeric value, or non-numeric texts for `None`."""
    if number is None:
        return (f"x{serial}" for serial in count(1))
    return ("-" * (number < 0) + "0" * zeros + format_number(abs(number)) for zeros in count())


def _roundest_between(low: Fraction | None, high: Fraction | None, wanted: int) -> list[Fraction]:
    """`wanted` ascending numbers strictly between the two, with as few decimals as possible."""
    if low is None:
        low = Fraction(0 if high is None else min(0, floor(high) - wanted - 1))
    step = Fraction(1)
    while high is not None and (low // step + wanted) * step >= high:
        step /= 10
    return [(low // step + 1 + place) * step for place in range(wanted)]
