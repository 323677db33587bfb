"""Variants of a chronicle that each break one of its lines narrowly. Their matches are its near misses."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import permutations
from typing import TypeVar

from chronoc.model import Chronicle, Condition, Constraint, Interval
from chronoc.model.chronicle import Operator

Item = TypeVar("Item")

_NARROW = Fraction(1, 20)
"""A bound is missed by at most this share of its interval's width."""
_NEGATED: dict[Operator, Operator] = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def variants_of(chronicle: Chronicle, tick: Fraction) -> Iterator[Chronicle]:
    """`tick` is the smallest step between dates, in the chronicle's unit. Some variants may be impossible."""
    for place, constraint in enumerate(chronicle.constraints):
        for interval in _just_outside(constraint.interval, tick):
            broken = replace(constraint, interval=interval)
            yield replace(chronicle, constraints=_with(chronicle.constraints, place, broken))
    if chronicle.within is not None:
        *_, too_long = _just_outside(replace(chronicle.within, min=Fraction(0)), tick)
        for first, last in permutations(chronicle.positions, 2):
            constraints = (*chronicle.constraints, Constraint(first, last, too_long))
            yield replace(chronicle, within=Interval(max=too_long.max), constraints=constraints)
    for place, count in enumerate(chronicle.counts):
        for number in ([count.min - 1] if count.min >= 1 else []) + (
            [] if count.max is None else [count.max + 1]
        ):
            yield replace(
                chronicle, counts=_with(chronicle.counts, place, replace(count, min=number, max=number))
            )
    for place, comparison in enumerate(chronicle.compare):
        opposite = replace(comparison, operator=_NEGATED[comparison.operator])
        yield replace(chronicle, compare=_with(chronicle.compare, place, opposite))
    for place, event in enumerate(chronicle.events):
        for index, condition in enumerate(event.selector.where):
            where = _with(event.selector.where, index, Condition(condition.attribute, negated=condition))
            changed = replace(event, selector=replace(event.selector, where=where))
            yield replace(chronicle, events=_with(chronicle.events, place, changed))


def _just_outside(interval: Interval, tick: Fraction) -> Iterator[Interval]:
    low, high = interval.min, interval.max
    margin = max(_NARROW * abs(Fraction(high or 0) - Fraction(low or 0)), tick)
    if low is not None:
        yield Interval(low - margin, low, max_open=not interval.min_open)
    if high is not None:
        yield Interval(high, high + margin, min_open=not interval.max_open)


def _with(items: tuple[Item, ...], place: int, item: Item) -> tuple[Item, ...]:
    return (*items[:place], item, *items[place + 1 :])
