"""An ensemble of weak features, which tell classes apart together although none is significant alone."""

from collections.abc import Callable, Iterator
from itertools import product
from math import isqrt
from typing import NamedTuple

import numpy as np

from chronoc.arrays import order_by
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import FAR, LEAST_CASES
from chronoc.mining.discriminating.weighing import Tally, Weights, softmax, weigh
from chronoc.mining.options import MiningOptions
from chronoc.mining.rounding import round_between
from chronoc.progress import stage

_THRESHOLDS = 8
"""The numbers of rows that are tried for each type."""
_MOST_CELLS = 8_000_000
"""Pairs of types times cases, a class counting as ten. Only so many of the commonest types are paired."""
_LEAST_SHARE = 0.01
_NEIGHBOURS = 32
_SOON = 0.1
"""One event soon follows another within this share of a sequence's usual length."""


class WeakFeatures(NamedTuple):
    """`sets[n]` flags the cases that hold `pattern(n)`."""

    sets: Flags
    pattern: Callable[[int], Pattern]


def counted(cases: Cases, steering: MiningOptions) -> tuple[list[tuple[str, int]], Flags]:
    """Types with a least number of rows, and the cases that have so many."""
    chosen = [
        (place, int(rows))
        for place, name in enumerate(cases.types)
        if not steering.extend and not steering.missing([name])
        for rows in _thresholds(cases.counts[place])
    ]
    sets = np.array([cases.counts[place] >= rows for place, rows in chosen], np.bool_)
    return [(cases.types[place], rows) for place, rows in chosen], sets.reshape(len(chosen), len(cases))


def count_features(cases: Cases, steering: MiningOptions) -> WeakFeatures:
    least, sets = counted(cases, steering)
    return WeakFeatures(sets, lambda at: Pattern.of_type(*least[at]))


def pair_features(cases: Cases, classes: int, steering: MiningOptions) -> WeakFeatures:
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

    return WeakFeatures(held[distinct], pattern)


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


FOLDS = 4
MOST_HEARD = 2_000
"""The counts, and the pairs, that one model weighs: those with the most evidence."""
MOST_WORK = 12_000_000
"""Signs times cases times classes, with 8 classes more for the cost of reading a sign."""
LEAST_GAIN = 7.0
"""The nats by which a model must beat the classes' shares on cases held out. Random labels reach 4 or 5."""
COUNT_SCALE, PAIR_SCALE = 0.5, 0.2
_VOLUMES = np.array([0.25, 0.5, 1, 1.5, 2.5])
_STEPS = 40


class Ensemble(NamedTuple):
    """`sets` flags, for each of the `patterns`, the cases of the search that hold it."""

    patterns: list[Pattern]
    sets: Flags
    votes: Floats


def chorus(cases: Cases, classes: int, steering: MiningOptions) -> Ensemble:
    """The average of a few models, each with a say that grows with its likelihood on the cases held out."""
    counts, pairs = count_features(cases, steering), pair_features(cases, classes, steering)
    sets, split = np.concatenate([counts.sets, pairs.sets]), len(counts.sets)
    models = _Models(sets, split, cases.labels, classes)
    votes = np.zeros((len(sets), classes))
    if len(sets) and (says := _says(models)).any():
        for say, (rows, weights) in zip(says, models.fitted(np.arange(len(cases))), strict=True):
            votes[rows] += say * weights.votes
    heard = np.flatnonzero(votes.any(axis=1)).tolist()
    patterns = [counts.pattern(row) if row < split else pairs.pattern(row - split) for row in heard]
    return Ensemble(patterns, sets[heard], votes[heard])


class _Models(NamedTuple):
    """The first `counts` of the `sets` are counts, and the rest pairs."""

    sets: Flags
    counts: int
    labels: Int32s
    classes: int

    def fitted(self, cases: Int64s) -> Iterator[tuple[Int64s, Weights]]:
        """With pairs or without; and with every sign alike, the purer ones first, or the surest alone."""
        labels, sets = self.labels[cases], self.sets[:, cases]
        tally = Tally.of(sets, labels, self.classes)
        most = min(MOST_HEARD, MOST_WORK // (len(cases) * (self.classes + 8)) + 1)
        best = np.argsort(-tally.evidence, kind="stable")
        counts, pairs = best[best < self.counts][:most], best[best >= self.counts][:most]
        is_count = np.arange(len(sets)) < self.counts
        tries = self.classes * np.where(is_count, self.counts, len(sets))
        sure = tally.purity * np.sqrt(1 / (1 + tries * np.exp(-tally.evidence)))
        scales = np.where(is_count, COUNT_SCALE, PAIR_SCALE)
        for rows, trust in product((counts, np.append(counts, pairs)), (1, tally.purity, 2 * sure)):
            yield rows, weigh(sets[rows], labels, self.classes, (scales * trust)[rows], 1, 0, _STEPS)


def _says(models: _Models) -> Floats:
    """What to multiply the votes of each model by. All are 0 if none does better than chance."""
    labels = models.labels
    shuffled = np.random.default_rng(0).permutation(len(labels))
    dealt = shuffled[np.argsort(labels[shuffled], kind="stable")]
    priors, gains = np.log(np.bincount(labels) / len(labels)), []
    with stage("weighing faint signs", FOLDS) as advance:
        for out in (dealt[fold::FOLDS] for fold in range(min(FOLDS, len(labels)))):
            supports = [
                models.sets[rows][:, out].T @ weights.votes + weights.priors - priors
                for rows, weights in models.fitted(np.setdiff1d(dealt, out))
            ]
            gains.append([[_gain(v * own, priors, labels[out]) for v in _VOLUMES] for own in supports])
            advance(1)
    gain = np.sum(gains, axis=0)
    chances = np.exp((gain - gain.max()) / 2)
    says: Floats = chances @ _VOLUMES / chances.sum() * (gain.max() >= LEAST_GAIN)
    return says


def _gain(support: Floats, priors: Floats, labels: Int32s) -> float:
    chances = softmax(support + priors)[np.arange(len(labels)), labels]
    return float((np.log(chances + 1e-9) - priors[labels]).sum())
