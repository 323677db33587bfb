"""An ensemble of weak features, which tell classes apart together although none is significant alone."""

from collections.abc import Iterator
from itertools import product
from math import isqrt
from typing import NamedTuple

import numpy as np

from chronoc.arrays import order_by
from chronoc.diagnosis.scoring import softmax
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import TreePattern
from chronoc.mining.discriminating.regression import (
    FOLDS,
    Association,
    LogisticModel,
    fit_logistic,
    stratified_folds,
)
from chronoc.mining.discriminating.scanning import LEAST_CASES, UNBOUNDED
from chronoc.mining.options import MiningOptions
from chronoc.model.rounding import round_between
from chronoc.progress import stage

_THRESHOLDS = 8
"""How many thresholds on its count are tried for each type."""
_MOST_CELLS = 8_000_000
"""Limits pairs of types x (cases + 10 x classes). Only as many common types as fit are paired."""
_LEAST_SHARE = 0.01
"""A pair must be present in this share of the cases, and absent from as many."""
_NEIGHBOURS = 32
"""How many following rows are searched for one that comes soon after."""
_SOON = 0.1
"""One event is *soon* after another if the delay is within this share of a sequence's median length."""

MOST_FEATURES = 2_000
"""One model takes this many counts and this many pairs: those with the most evidence."""
MOST_WORK = 12_000_000
"""Limits features x cases x (classes + 8). The 8 stands for the cost of reading a feature."""
LEAST_GAIN = 7.0
"""The held-out log likelihood that a model must gain over the class priors. Random labels reach 4 or 5."""
COUNT_SCALE, PAIR_SCALE = 0.5, 0.2
_MULTIPLIERS = np.array([0.25, 0.5, 1, 1.5, 2.5])
"""Cross-validation tries each model with its weights multiplied by each of these."""
_RIDGE = 1.0
_ITERATIONS = 40


class CountFeatures(NamedTuple):
    """`sets[n]` flags the cases that have at least `thresholds[n]`: a type, and a number of rows."""

    sets: Flags
    thresholds: list[tuple[str, int]]

    def pattern(self, feature: int) -> TreePattern:
        return TreePattern.of_type(*self.thresholds[feature])


class PairFeatures(NamedTuple):
    """`sets[n]` flags the cases that match `steps[n]`: two positions in `types`, and the delay's bounds."""

    sets: Flags
    steps: Int64s
    types: list[str]

    def pattern(self, feature: int) -> TreePattern:
        first, second, low, high = self.steps[feature].tolist()
        return TreePattern.of_type(self.types[first]).grown("0", self.types[second], low, high, absent=False)


def count_features(cases: Cases, options: MiningOptions) -> CountFeatures:
    """Features of the form "at least n rows of a type", for several n."""
    chosen = [
        (place, int(rows))
        for place, name in enumerate(cases.types)
        if not options.extend and not options.missing([name])
        for rows in _thresholds(cases.counts[place])
    ]
    sets = np.array([cases.counts[place] >= rows for place, rows in chosen], np.bool_)
    thresholds = [(cases.types[place], rows) for place, rows in chosen]
    return CountFeatures(sets.reshape(len(chosen), len(cases)), thresholds)


def pair_features(cases: Cases, classes: int, options: MiningOptions) -> PairFeatures:
    """Features of two types: simultaneous, one soon after, both present, in order, or far apart."""
    types = min(len(cases.timed_types), isqrt(_MOST_CELLS // (len(cases) + 10 * classes)))
    steps, sets = [np.zeros((0, 4), np.int64)], [np.zeros((0, len(cases)), np.bool_)]
    if types and options.max_size != 1 and not options.least_size:
        for present, low, high in _relations(cases, types, not options.same and options.window is None):
            sizes, least = present.sum(axis=2), max(_LEAST_SHARE * len(cases), LEAST_CASES)
            first, second = at = np.nonzero((sizes >= least) & (sizes <= len(cases) - least))
            bounds = (np.broadcast_to(bound, sizes.shape)[at] for bound in (low, high))
            steps.append(np.column_stack([first, second, *bounds]))
            sets.append(present[at])
    every, present = np.concatenate(steps), np.concatenate(sets)
    # Types that always come together, such as the two ends of an interval, would repeat each feature.
    profile = np.unique(cases.counts[:types], axis=0, return_inverse=True)[1].astype(np.uint16)
    keys = np.column_stack([np.sort(profile[every[:, :2]]).view(np.uint8), np.packbits(present, axis=1)])
    distinct = np.sort(np.unique(keys.view(f"V{keys.shape[1]}"), return_index=True)[1])
    return PairFeatures(present[distinct], every[distinct], cases.types)


def _relations(cases: Cases, types: int, unbounded: bool) -> Iterator[tuple[Flags, int | Int64s, int]]:
    """The flags `[first type, second type, case]` of each relation, and its bounds."""
    scan_input = cases.scan_input
    rows = scan_input.rows.at(slice(scan_input.starts[types]))
    order = order_by(rows.groups, rows.dates)
    codes = np.repeat(np.arange(types), np.diff(scan_input.starts[: types + 1]))[order]
    groups, dates = rows.groups[order], rows.dates[order]
    case_of = scan_input.case_of[groups]
    has = np.zeros((types, len(cases)), np.bool_)
    has[codes, case_of] = True
    earliest, latest = np.full(has.shape, dates.max(initial=0)), np.full(has.shape, dates.min(initial=0))
    np.minimum.at(earliest, (codes, case_of), dates)
    np.maximum.at(latest, (codes, case_of), dates)
    lengths = latest.max(axis=0) - earliest.min(axis=0)
    soon = min(_round_near(_SOON * float(np.median(np.maximum(lengths, 0))), cases), scan_input.window)

    near = np.zeros((2, types, types, len(cases)), np.bool_)
    for shift in range(1, _NEIGHBOURS + 1):
        delays = dates[shift:] - dates[:-shift]
        at = np.flatnonzero((groups[shift:] == groups[:-shift]) & (delays <= soon))
        near[np.sign(delays[at]), codes[at], codes[at + shift], case_of[at]] = True
    yield near[0], 0, 0  # equal dates keep the order of their types, so each pair comes one way round
    yield near[1], 1, soon
    if unbounded:
        both, longest = has[None] & has[:, None], latest[None] - earliest[:, None]
        yield both & ~np.tri(types, dtype=np.bool_)[..., None], -UNBOUNDED, UNBOUNDED
        later = both & (longest > 0)
        yield later, 1, UNBOUNDED
        means = longest.sum(axis=2, where=later, dtype=np.float64) / np.maximum(later.sum(axis=2), 1)
        usual = np.array([[_round_near(mean, cases) for mean in row] for row in means.tolist()])
        yield later & (longest >= usual[..., None]) & (usual[..., None] > 1), usual, UNBOUNDED


def _round_near(ticks: float, cases: Cases) -> int:
    """A round delay within 15% of `ticks`."""
    return max(round_between(round(0.85 * ticks), round(1.15 * ticks), cases.log.clock), 1)


def _thresholds(counts: Int32s) -> Int32s:
    """Quantiles of the counts that exceed the lowest."""
    above = np.sort(counts[counts > counts.min()])
    return np.unique(above[np.arange(_THRESHOLDS) * len(above) // _THRESHOLDS]) if len(above) else above


class Ensemble(NamedTuple):
    """`sets[pattern, case]` flags the cases that each pattern matches. `weights` is `[pattern, class]`."""

    patterns: list[TreePattern]
    sets: Flags
    weights: Floats


def fit_ensemble(cases: Cases, classes: int, options: MiningOptions) -> Ensemble:
    """Average six logistic models, each weighted by its cross-validated likelihood."""
    counts, pairs = count_features(cases, options), pair_features(cases, classes, options)
    sets, split = np.concatenate([counts.sets, pairs.sets]), len(counts.sets)
    models = _ModelFamily(sets, split, cases.labels, classes)
    weights = np.zeros((len(sets), classes))
    if len(sets) and (factors := _model_factors(models)).any():
        for factor, (rows, model) in zip(factors, models.fit(np.arange(len(cases))), strict=True):
            weights[rows] += factor * model.weights
    used = np.flatnonzero(weights.any(axis=1)).tolist()
    patterns = [counts.pattern(row) if row < split else pairs.pattern(row - split) for row in used]
    return Ensemble(patterns, sets[used], weights[used])


class _ModelFamily(NamedTuple):
    """The first `counts` of the `sets` are counts, and the rest pairs."""

    sets: Flags
    counts: int
    labels: Int32s
    classes: int

    def fit(self, cases: Int64s) -> Iterator[tuple[Int64s, LogisticModel]]:
        """Fit each model to these cases, and yield it with the rows of its features.

        A model has the counts alone, or the pairs too. It scales its features equally, or by their effect,
        or by their effect and significance.
        """
        labels, sets = self.labels[cases], self.sets[:, cases]
        association = Association.of(sets, labels, self.classes)
        most = min(MOST_FEATURES, MOST_WORK // (len(cases) * (self.classes + 8)) + 1)
        best = np.argsort(-association.evidence, kind="stable")
        counts, pairs = best[best < self.counts][:most], best[best >= self.counts][:most]
        is_count = np.arange(len(sets)) < self.counts
        tries = self.classes * np.where(is_count, self.counts, len(sets))
        confidence = association.effect * np.sqrt(1 / (1 + tries * np.exp(-association.evidence)))
        scales = np.where(is_count, COUNT_SCALE, PAIR_SCALE)
        scalings = 1, association.effect, 2 * confidence
        for rows, scaling in product((counts, np.append(counts, pairs)), scalings):
            scaled = (scales * scaling)[rows]
            yield rows, fit_logistic(sets[rows], np.eye(self.classes)[labels], scaled, _RIDGE, 0, _ITERATIONS)


def _model_factors(models: _ModelFamily) -> Floats:
    """The factor for each model's weights, by cross-validation. All are 0 if none beats chance."""
    labels = models.labels
    priors, gains = np.log(np.bincount(labels) / len(labels)), []
    with stage("weighting weak features", FOLDS) as advance:
        for training, held_out in stratified_folds(labels):
            supports = [
                models.sets[rows][:, held_out].T @ model.weights + model.priors - priors
                for rows, model in models.fit(training)
            ]
            gains.append(
                [[_gain(v * own, priors, labels[held_out]) for v in _MULTIPLIERS] for own in supports]
            )
            advance(1)
    gain = np.sum(gains, axis=0)
    likelihoods = np.exp((gain - gain.max()) / 2)
    factors: Floats = likelihoods @ _MULTIPLIERS / likelihoods.sum() * (gain.max() >= LEAST_GAIN)
    return factors


def _gain(support: Floats, priors: Floats, labels: Int32s) -> float:
    """The log likelihood of the labels given this support, less that given the priors alone."""
    likelihoods = softmax(support + priors)[np.arange(len(labels)), labels]
    return float((np.log(likelihoods + 1e-9) - priors[labels]).sum())
