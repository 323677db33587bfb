"""Attribute values encoded as CP-SAT integers, and decoded back to text.

Conditions and comparisons depend only on which cells are equal, and on the order of numbers, the spec's
constants included. So a cell is a `rank`, which orders numbers, and a `spelling`, which tells apart texts of
one rank: all non-numbers, or `3` and `03`. Between any two constants there is a free rank for every cell, so
no case is lost. With arithmetic or sums, ranks are evenly spaced, so that a rank is also an amount.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from ipaddress import ip_network
from itertools import count
from math import ceil, floor, isinf
from typing import NamedTuple

import polars as pl
from ortools.sat.python import cp_model

from chronoc.logs.cells import as_numbers, as_value, passes
from chronoc.model import Chronicle, Comparison, Condition, Count, Interval
from chronoc.model.chronicle import Operator
from chronoc.model.delays import decimal_places, format_number
from chronoc.model.rounding import roundest_between
from chronoc.solving.checking.formula import Formula, Truth, negation
from chronoc.solving.checking.regex_samples import candidate_texts
from chronoc.solving.checking.settings import Undecided
from chronoc.solving.checking.translation import CALENDAR

EMPTY, TEXT = 0, 1
"""The ranks of an empty cell and of non-numeric text. Numbers have higher ranks."""

_INFINITE = Decimal("1e400")
_ROOM = 2**60
"""The total size of the cells' domains in one model."""


class CellVariables(NamedTuple):
    """The variables of one attribute of one row."""

    number: int
    rank: cp_model.IntVar
    code: cp_model.IntVar
    """rank * spellings + spelling, so that equal cells have equal codes."""
    filled: Truth


class CellEncoding:
    """The encoding of all cells in one model, which has at most `capacity` distinct values.

    Regular expressions, subnets, factors and sums are approximated from both sides. If the literal `concrete`
    is true, tested texts come from a list of samples and amounts lie on a grid, so any solution is real. If
    it is false, such a test may give either result, so a proof of infeasibility is sound. The literal `whole`
    further asks for whole amounts, which read better in a witness.
    """

    def __init__(self, formula: Formula, chronicles: Sequence[Chronicle], capacity: int) -> None:
        conditions = list(_conditions(chronicles))
        patterns = sorted({one.matches for one in conditions if one.matches is not None})
        networks = sorted({network for one in conditions for network in one.subnets})
        ends = {
            end
            for one in conditions
            if one.range
            for end in (one.range.min, one.range.max)
            if end is not None
        }
        written = [text for one in conditions for text in (*(one.values or ()), *one.excluded)]
        candidates = [*candidate_texts(patterns, ends), *_sample_addresses(networks)]
        written += candidates
        self._text_of = dict(zip(written, as_value(pl.Series(written, dtype=pl.String)), strict=True))
        # Keep the sampled spelling: TRUE equals true, but a regular expression tells them apart.
        self._as_sampled = {self._text_of[text]: text for text in reversed(candidates)}
        numbers = _numbers(list(dict.fromkeys(filter(None, self._text_of.values()))))
        self._formula, self._gap = formula, capacity + 1
        self._known_numbers = sorted(ends | {number for number in numbers.values() if number is not None})
        factors, amounts = _arithmetic(chronicles)
        self._scale = self._zero = 0
        self._top = TEXT + self._gap * (len(self._known_numbers) + 1)
        if amounts:
            self._space_evenly([*amounts, *self._known_numbers], factors, len(numbers) + capacity)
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
        self._networks_of: dict[int, dict[str, Truth]] = defaultdict(dict)
        self._originals: dict[int, list[tuple[Truth, CellVariables]]] = defaultdict(list)
        self.concrete: Truth = formula.boolean() if patterns or networks or amounts else True
        self.whole: Truth = formula.all_of([self.concrete, formula.boolean()]) if amounts else False

    def _space_evenly(self, constants: Sequence[Fraction], factors: Sequence[Fraction], texts: int) -> None:
        """Choose a grid of amounts that is fine and wide enough to lose no case of `a <= b + offset`."""
        self._scale = 10 ** (max(map(decimal_places, constants)) + len(str(self._gap)))
        weight = max((max(abs(factor.numerator), factor.denominator) for factor in factors), default=1)
        reach = ceil(max(map(abs, constants)) + 1) * (self._gap + 1) * weight * self._scale
        self._zero, self._top = TEXT + 1 + reach, TEXT + 1 + 2 * reach
        if self._top * (texts + weight) * 8 * self._gap > _ROOM:
            raise Undecided("its numbers differ too much in size for the solver's 64-bit integers")

    def cell(self) -> CellVariables:
        model, top = self._formula.model, self._top
        rank = model.new_int_var(EMPTY, top, "")
        code = model.new_int_var(0, (top + 1) * self._spellings - 1, "")
        model.add_linear_constraint(code - rank * self._spellings, 0, self._spellings - 1)
        model.add_hint(rank, EMPTY)
        cell = CellVariables(
            next(self._cell_numbers), rank, code, negation(self._formula.at_most(rank, EMPTY))
        )
        if self._scale:
            units = model.new_int_var(0, self._zero // self._scale, "")
            is_whole = self._formula.equal(rank - self._zero, self._scale * units)
            self._formula.require(negation(self.whole), self._rank_at_most(cell, TEXT), is_whole)
        return cell

    def copy_if(self, condition: Truth, cell: CellVariables, original: CellVariables) -> None:
        """Make `cell` the very cell `original`, if the condition holds. Call it before testing `cell`."""
        self._formula.model.add(cell.code == original.code).only_enforce_if(condition)
        self._originals[cell.number].append((condition, original))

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
            if condition.subnets:
                yield self._formula.any_of([self._in_network(cell, one) for one in condition.subnets])
            if condition.negated is not None:
                yield negation(self.meets(cell, condition.negated))

        def build() -> Truth:
            met = self._formula.all_of(tests())
            if condition.matches is not None or condition.subnets:
                for copied, original in self._originals[cell.number]:
                    other = self.meets(original, condition)
                    self._formula.require(negation(copied), negation(met), other)
                    self._formula.require(negation(copied), met, negation(other))
            return met

        return self._cached((cell.number, replace(condition, attribute="")), build)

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

    def compares_amounts(self, left: CellVariables, comparison: Comparison, right: CellVariables) -> Truth:
        """Whether a comparison that has a factor or an offset holds."""
        formula, factor = self._formula, Fraction(1 if comparison.factor is None else comparison.factor)
        excess = factor.denominator * (left.rank - self._zero) - factor.numerator * (right.rank - self._zero)
        limit = int(comparison.offset * factor.denominator * self._scale)
        # Twice the amount leaves room between "below the limit" and "at most" any smaller one.
        quantity, exact = (left.number, factor, right.number), factor == 1 or self.concrete
        below, at_most = (
            formula.relaxed_at_most(quantity, 2 * excess, 2 * limit - strict, exact) for strict in (1, 0)
        )
        equal = formula.all_of([at_most, negation(below)])
        outcomes = {"<": below, "<=": at_most, "==": equal}
        outcomes |= {">=": negation(below), ">": negation(at_most), "!=": negation(equal)}
        numbers = [negation(self._rank_at_most(cell, TEXT)) for cell in (left, right)]
        return formula.all_of([*numbers, outcomes[comparison.operator]])

    def term(self, cell: CellVariables, counted: Truth) -> cp_model.IntVar:
        """What the cell adds to a sum, if `concrete`. It must then be empty or a number from 0 up."""
        formula, term = self._formula, self._formula.model.new_int_var(0, self._zero, "")
        formula.require(
            negation(self.concrete), negation(cell.filled), negation(self._rank_at_most(cell, self._zero - 1))
        )
        adds = formula.all_of([self.concrete, counted, cell.filled])
        formula.imply(adds, formula.equal(term, cell.rank - self._zero))
        formula.imply(negation(adds), formula.at_most(term, 0))
        return term

    def sum_at_most(
        self, quantity: Hashable, terms: Sequence[cp_model.LinearExpr], limit: int | Fraction, strict: bool
    ) -> Truth:
        """Whether the sum is at most `limit`, or below it if `strict`. `quantity` identifies the sum."""
        doubled = 2 * int(limit * self._scale) - strict
        return doubled >= 0 and self._formula.relaxed_at_most(
            quantity, 2 * cp_model.LinearExpr.sum(terms), doubled, self.concrete
        )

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
        if self._scale:
            return {rank: Fraction(rank - self._zero, self._scale) for rank in ranks}
        known = self._known_numbers
        numbers = {self._rank(number): number for number in known}
        gaps = defaultdict(list)
        for rank in sorted(ranks - numbers.keys()):
            gaps[min((rank - TEXT) // self._gap, len(known))].append(rank)
        for gap, inside in gaps.items():
            # A gap may be unbounded, so use only as much of it as whole numbers need.
            room = len(inside) + 1
            low = known[gap - 1] if gap else Fraction(min(0, floor(known[0]) - room) if known else 0)
            high = min([Fraction(floor(low) + room), *known[gap : gap + 1]])
            numbers.update(zip(inside, roundest_between(low, high, len(inside)), strict=True))
        return numbers

    def _rank(self, number: Fraction) -> int:
        if self._scale:
            return self._zero + int(number * self._scale)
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
        return self._cached(
            ("matches", cell.number, pattern), lambda: self._sampled(cell, Condition("", matches=pattern))
        )

    def _in_network(self, cell: CellVariables, network: str) -> Truth:
        formula, known = self._formula, self._networks_of[cell.number]
        if network in known:
            return known[network]
        inside = self._sampled(cell, Condition("", subnets=(network,)))
        formula.imply(inside, self._rank_at_most(cell, TEXT))
        block = ip_network(network)
        for text, other in known.items():
            if (other_block := ip_network(text)).version != block.version:
                continue
            if not block.overlaps(other_block):
                formula.require(negation(inside), negation(other))
            else:
                formula.imply(
                    *((inside, other) if block.prefixlen > other_block.prefixlen else (other, inside))
                )
        known[network] = inside
        for text, whole in known.items():
            halves = [str(half) for half in ip_network(text).subnets()]
            if network in (text, *halves) and all(half in known for half in halves):
                formula.require(negation(whole), *(known[half] for half in halves))
        return inside

    def _sampled(self, cell: CellVariables, test: Condition) -> Truth:
        """The result of a test that is known only on the sample texts and the spec's own values."""
        formula, passed, texts = self._formula, self._formula.boolean(), list(self._code_of)
        spellings = [self._as_sampled.get(text, text) for text in texts]
        for text, passing in zip(texts, passes(pl.Series(spellings, dtype=pl.String), test), strict=True):
            certain = self.concrete if _has_other_spellings(text) else True
            formula.require(
                negation(certain), negation(self._equals(cell, text)), passed if passing else ~passed
            )
        formula.require(
            negation(self.concrete), negation(cell.filled), *(self._equals(cell, text) for text in texts)
        )
        return passed


def _sample_addresses(networks: Iterable[str]) -> Iterator[str]:
    """The addresses on both sides of each network's ends, and text that is no address."""
    for block in map(ip_network, networks):
        first, last = int(block.network_address), int(block.broadcast_address)
        for number in (first + 1, first + 2, first + 3, first, last, first - 1, last + 1):
            if 0 <= number < 2**block.max_prefixlen:
                yield str(type(block.network_address)(number))
        yield "x1"


def _arithmetic(chronicles: Sequence[Chronicle]) -> tuple[list[Fraction], list[Fraction]]:
    """The factors of the comparisons; and their offsets, with the limits of the sums."""
    counts = [counted for chronicle in chronicles for counted in chronicle.counts]
    owners: list[Chronicle | Count] = [*chronicles, *counts]
    scaled = [(one.factor, one.offset) for it in owners for one in it.compare if one.factor is not None]
    limits = [Fraction(limit or 0) for one in counts if one.sum for limit in (one.min, one.max)]
    return [factor for factor, _ in scaled], [*(offset for _, offset in scaled), *limits]


def _has_other_spellings(value: str) -> bool:
    """Whether an equal cell may be spelled differently, such as 3.0 for 3 or TRUE for true."""
    return value.removeprefix("-").isdigit() or value in ("true", "false") or not value.isascii()


def _conditions(chronicles: Sequence[Chronicle]) -> Iterator[Condition]:
    for chronicle in chronicles:
        yield from (CALENDAR[name] for name in chronicle.attributes if name in CALENDAR)
        for condition in (condition for selector in chronicle.selectors for condition in selector.where):
            yield condition
            inner = condition.negated
            while inner is not None:
                yield inner
                inner = inner.negated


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
