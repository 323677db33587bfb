"""Simple patterns that are listed without a look at the labels, so that cross-validation can judge them."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.ordering import order_by
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import FAR, LEAST_CASES
from chronoc.mining.rounding import round_between
from chronoc.mining.steering import Steering

_THRESHOLDS = 8
"""The numbers of rows that are tried for each type."""
_MOST_CELLS = 8_000_000
"""Pairs of types times cases, a class counting as ten. Only so many of the commonest types are paired."""
_LEAST_SHARE = 0.01
_NEIGHBOURS = 32
_SOON = 0.1
"""One event soon follows another within this share of a sequence's usual length."""


class Signs(NamedTuple):
    """`sets[n]` flags the cases that hold `pattern(n)`."""

    sets: Flags
    pattern: Callable[[int], Pattern]


def counted(cases: Cases, steering: Steering) -> tuple[list[tuple[str, int]], Flags]:
    """Types with a least number of rows, and the cases that have so many."""
    chosen = [
        (place, int(rows))
        for place, name in enumerate(cases.types)
        if not steering.extend and not steering.missing([name])
        for rows in _thresholds(cases.counts[place])
    ]
    sets = np.array([cases.counts[place] >= rows for place, rows in chosen], np.bool_)
    return [(cases.types[place], rows) for place, rows in chosen], sets.reshape(len(chosen), len(cases))


def counts(cases: Cases, steering: Steering) -> Signs:
    least, sets = counted(cases, steering)
    return Signs(sets, lambda at: Pattern.of_type(*least[at]))


def pairs(cases: Cases, classes: int, steering: Steering) -> Signs:
    """One type with another: at its date, soon after it, at any date, after it, or unusually long after."""
    types = min(len(cases.scene.starts) - 1, isqrt(_MOST_CELLS // (len(cases) + 10 * classes)))
    steps, sets = [np.zeros((0, 4), np.int64)], [np.zeros((0, len(cases)), np.bool_)]
    if types and steering.max_size != 1 and not steering.least_size:
        for held, low, high in _relations(cases, types, not steering.same and steering.window is None):
            sizes, least = held.sum(axis=2), max(_LEAST_SHARE * len(cases), LEAST_CASES)
            first, second = at = np.nonzero((sizes >= least) & (sizes <= len(cases) - least))
            bounds = (np.broadcast_to(bound, sizes.shape)[at] for bound in (low, high))
            steps.append(np.column_stack([first, second, *bounds]))
            sets.append(held[at])
    every, held = np.concatenate(steps), np.concatenate(sets)
    # Types that always come together, such as the two ends of an interval, would give each sign many times.
    kin = np.unique(cases.counts[:types], axis=0, return_inverse=True)[1].astype(np.uint16)
    traits = np.column_stack([np.sort(kin[every[:, :2]]).view(np.uint8), np.packbits(held, axis=1)])
    distinct = np.sort(np.unique(traits.view(f"V{traits.shape[1]}"), return_index=True)[1])

    def pattern(at: int) -> Pattern:
        first, second, low, high = every[distinct[at]].tolist()
        return Pattern.of_type(cases.types[first]).grown("0", cases.types[second], low, high, absent=False)

    return Signs(held[distinct], pattern)


def _relations(cases: Cases, types: int, unbounded: bool) -> Iterator[tuple[Flags, int | Int64s, int]]:
    """The flags `[first type, second type, case]` of each relation, and its bounds."""
    scene = cases.scene
    rows = scene.rows.at(slice(scene.starts[types]))
    order = order_by(rows.groups, rows.dates)
    codes = np.repeat(np.arange(types), np.diff(scene.starts[: types + 1]))[order]
    groups, dates = rows.groups[order], rows.dates[order]
    case_of = scene.case_of[groups]
    has = np.zeros((types, len(cases)), np.bool_)
    has[codes, case_of] = True
    earliest, latest = np.full(has.shape, dates.max(initial=0)), np.full(has.shape, dates.min(initial=0))
    np.minimum.at(earliest, (codes, case_of), dates)
    np.maximum.at(latest, (codes, case_of), dates)
    lengths = latest.max(axis=0) - earliest.min(axis=0)
    soon = min(_about(_SOON * float(np.median(np.maximum(lengths, 0))), cases), scene.window)

    near = np.zeros((2, types, types, len(cases)), np.bool_)
    for shift in range(1, _NEIGHBOURS + 1):
        delays = dates[shift:] - dates[:-shift]
        at = np.flatnonzero((groups[shift:] == groups[:-shift]) & (delays <= soon))
        near[np.sign(delays[at]), codes[at], codes[at + shift], case_of[at]] = True
    yield near[0], 0, 0  # equal dates keep the order of their types, so each pair comes one way round
    yield near[1], 1, soon
    if unbounded:
        both, longest = has[None] & has[:, None], latest[None] - earliest[:, None]
        yield both & ~np.tri(types, dtype=np.bool_)[..., None], -FAR, FAR
        later = both & (longest > 0)
        yield later, 1, FAR
        means = longest.sum(axis=2, where=later, dtype=np.float64) / np.maximum(later.sum(axis=2), 1)
        usual = np.array([[_about(mean, cases) for mean in row] for row in means.tolist()])
        yield later & (longest >= usual[..., None]) & (usual[..., None] > 1), usual, FAR


def _about(ticks: float, cases: Cases) -> int:
    return max(round_between(round(0.85 * ticks), round(1.15 * ticks), cases.log.clock), 1)


def _thresholds(counts: Int32s) -> Int32s:
    above = np.sort(counts[counts > counts.min()])
    return np.unique(above[np.arange(_THRESHOLDS) * len(above) // _THRESHOLDS]) if len(above) else above
