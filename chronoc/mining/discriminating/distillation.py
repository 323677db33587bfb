"""Making a classifier short, by distillation (Bucilă, Caruana and Niculescu-Mizil, 2006).

The full model scores the cases, and synthetic cases made from them. Forward selection then picks the few
features that best reproduce those scores, and cross-validation says how many to keep.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.diagnosis.scoring import softmax
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.discriminating.regression import LogisticModel, fit_logistic, stratified_folds

READABLE = 40
"""About the most chronicles that a person will read through."""
MOST_PER_CLASS = 3
"""With many classes, the limit is this many chronicles for each instead."""
AS_GOOD = 0.001
"""Two lists are equally good if the mean squared errors of their probabilities differ by less."""
LEAST_EXAMPLES = 1_500
TEMPERATURE = 2.0
"""The full model's log odds are divided by this, so that cases of which it is sure still say something."""
STEP_DISCOUNT = 0.75
"""Each step multiplies a pattern's gain by this, since fitted bounds hold less well on unseen cases."""
RELIABILITY_POWER = 0.05
"""Small, so that reliability only decides between patterns that say about the same."""
MOST_IN_GROUP = 16
GROUP_ADVANTAGE = 1.05
"""A group is harder to read than a pattern, so it must gain this many times more."""
TYPE_ADVANTAGE = 1.02
"""Likewise for a group with more types."""
_GROUPS_PER_STEP = 10
_SELECTION_RIDGE, _WEIGHT_RIDGE = 2.0, 0.1
"""Penalties, in units of one real case."""
_ITERATIONS = 150


class TypeGroup(NamedTuple):
    """The feature "at least `rows` rows of these `types` in all", which can replace several weak patterns."""

    types: tuple[int, ...]
    rows: int


class FullModel(NamedTuple):
    """The classifier to shorten, with `weights[pattern, class]` and `matched[pattern, case]`.

    A pattern has so many `steps`, and `roots` has the type of its first event. `counts[type, case]` is a
    number of rows. Only `groupable` types may form a group.
    """

    weights: Floats
    matched: Flags
    labels: Int32s
    reliability: Floats
    steps: Int64s
    counts: Int32s
    roots: Int64s
    groupable: Flags


class Examples(NamedTuple):
    """The real cases and then the synthetic ones, with the `support[example, class]` of the full model.

    Example e takes some types from the case `parents[0, e]`, and the others from `parents[1, e]`.
    """

    parents: Int64s
    matched: Flags
    counts: Int32s
    support: Floats

    @classmethod
    def of(cls, model: FullModel) -> "Examples":
        """Cross each case with others of its class, so that chance links between features carry no weight."""
        random, labels = np.random.default_rng(0), model.labels
        first = np.arange(max(LEAST_EXAMPLES, len(labels))) % len(labels)
        by_class, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
        second = by_class[(np.cumsum(sizes) - sizes)[labels[first]] + random.integers(sizes[labels[first]])]
        second[: len(labels)] = first[: len(labels)]
        # Types that always come together, such as the two ends of an interval, stay together.
        hashes = model.counts @ random.integers(2**62, size=len(labels))
        _, distinct, profile = np.unique(hashes, return_index=True, return_inverse=True)
        from_second = random.integers(2, size=(len(distinct), len(first)), dtype=np.bool_)[profile]
        matched = np.where(from_second[model.roots], model.matched[:, second], model.matched[:, first])
        # Only the types that can join a group keep their counts.
        types = np.intersect1d(distinct, np.flatnonzero(model.groupable))
        own, counts = model.counts[types], np.zeros(from_second.shape, np.int32)
        counts[types] = np.where(from_second[types], own[:, second], own[:, first])
        priors = LogisticModel.with_fitted_priors(model.weights, model.matched, labels).priors
        return cls(np.array([first, second]), matched, counts, matched.T @ model.weights + priors)

    def flags(self, feature: int | TypeGroup) -> Flags:
        """The examples that have a feature: the number of a pattern, or a group."""
        if isinstance(feature, TypeGroup):
            return np.asarray(self.counts[list(feature.types)].sum(axis=0) >= feature.rows)
        return np.asarray(self.matched[feature])


def most_chronicles(classes: int) -> int:
    return max(READABLE, MOST_PER_CLASS * classes)


def distilled(
    model: FullModel, first: list[int], size: int | None, least_matched: int
) -> tuple[list[int], list[TypeGroup], Floats]:
    """The patterns and the groups of a short classifier, and the weights of both in that order.

    It has the patterns `first`, and `size` features in all. By default it has as few as cross-validation
    cannot tell from the best number. Each group matches at least `least_matched` cases.
    """
    examples, classes = Examples.of(model), model.weights.shape[1]
    copies = len(examples.support) / len(model.labels)
    targets = softmax(examples.support / TEMPERATURE)
    selection = _forward_selection(model, examples, targets, first, _SELECTION_RIDGE * copies, least_matched)
    features = list(islice(selection, max(size or most_chronicles(classes), len(first))))
    sets = np.array([examples.flags(feature) for feature in features])
    ridge = _WEIGHT_RIDGE * copies
    if size is None:
        errors = _held_out_errors(sets, examples, model.labels, ridge)[len(first) - 1 :]
        size = len(first) + int(np.argmax(errors <= errors.min() + AS_GOOD))
        features = features[:size]
    patterns = [one for one in features if not isinstance(one, TypeGroup)]
    groups = [one for one in features if isinstance(one, TypeGroup)]
    sets = np.array([*map(examples.flags, patterns), *map(examples.flags, groups)])
    fitted = fit_logistic(sets, targets, np.ones(len(sets)), ridge, 0, _ITERATIONS)
    return patterns, groups, fitted.weights * TEMPERATURE


def _forward_selection(
    model: FullModel, examples: Examples, targets: Floats, first: list[int], ridge: float, least_matched: int
) -> Iterator[int | TypeGroup]:
    """The patterns `first`, then always the feature that most reduces the squared error of a ridge fit."""
    fit, left = ForwardFit(examples.matched, targets, ridge), np.ones(len(model.matched), np.bool_)
    preference = STEP_DISCOUNT**model.steps * model.reliability**RELIABILITY_POWER
    types = np.flatnonzero(examples.counts.any(axis=1))
    counts = examples.counts[types]
    scaled = (counts / np.sqrt(counts.var(axis=1, keepdims=True) + ridge / len(targets))).astype(np.float32)
    taken: set[int | TypeGroup] = set()
    for step in range(len(left)):
        gains = np.where(left, fit.gains() * preference, -1)
        best: int | TypeGroup = first[step] if step < len(first) else int(gains.argmax())
        needed = GROUP_ADVANTAGE * fit.gains()[gains.argmax()]
        for group in _groups(counts, scaled, fit.residuals) if step >= len(first) else ():
            group = group._replace(types=tuple(sorted(types[list(group.types)].tolist())))
            flags = examples.flags(group)
            is_frequent = flags[: len(model.labels)].sum() >= least_matched
            if is_frequent and group not in taken and (gain := fit.gain_of(flags)) > needed:
                best, needed = group, gain
        if not isinstance(best, TypeGroup):
            left[best] = False
        taken.add(best)
        fit.add(examples.flags(best))
        yield best


class ForwardFit:
    """A ridge regression of `targets[example, class]` that takes one feature at a time, by Gram-Schmidt.

    The *gain* of a feature is the fall in the penalised squared error if it were added.
    """

    def __init__(self, candidates: Flags, targets: Floats, ridge: float) -> None:
        self.residuals = targets - targets.mean(axis=0)
        self._candidates, self._ridge = candidates.astype(np.float32), ridge
        self._basis = np.full((1, len(targets)), len(targets) ** -0.5)
        self._products = candidates @ self.residuals
        self._norms = candidates.var(axis=1) * len(targets) + ridge

    def gains(self) -> Floats:
        """The gain of each of the candidates."""
        return np.asarray((self._products**2).sum(axis=1) / self._norms)

    def gain_of(self, flags: Flags) -> float:
        norm = flags.sum() + self._ridge - ((self._basis @ flags) ** 2).sum()
        return float(((flags @ self.residuals) ** 2).sum() / norm)

    def add(self, flags: Flags) -> None:
        along = self._basis @ flags
        length = np.sqrt(flags.sum() + self._ridge - along @ along)
        direction, explained = (flags - along @ self._basis) / length, flags @ self.residuals / length
        overlaps = self._candidates @ direction.astype(np.float32)
        self._basis = np.vstack([self._basis, direction])
        self.residuals -= np.outer(direction, explained)
        self._products -= np.outer(overlaps, explained)
        self._norms -= overlaps**2


def _groups(counts: Int32s, scaled: NDArray[np.float32], residuals: Floats) -> Iterator[TypeGroup]:
    """A group for each class with much left to explain: some of the types that correlate with it most."""
    examples = len(residuals)
    for label in np.argsort(-(residuals**2).sum(axis=0))[:_GROUPS_PER_STEP] if len(counts) > 1 else ():
        residual = residuals[:, label]
        correlations = scaled @ residual.astype(np.float32)
        types = np.argsort(-correlations)[: min(MOST_IN_GROUP, np.count_nonzero(correlations > 0))]
        best, group = 0.0, None
        for size, totals in enumerate(np.cumsum(counts[types], axis=0)[1:], 2):
            # Entry n is for the examples with more than n rows.
            above = examples - np.cumsum(np.bincount(totals))
            sums = -np.cumsum(np.bincount(totals, residual))
            scores = sums**2 / (above * (examples - above) / examples + 1)
            if scores.max() > best * TYPE_ADVANTAGE:
                best, group = scores.max(), TypeGroup(tuple(types[:size].tolist()), int(scores.argmax()) + 1)
        if group:
            yield group


def _held_out_errors(sets: Flags, examples: Examples, labels: Int32s, ridge: float) -> Floats:
    """For each n from 1, the cross-validated squared error of the probabilities from the first n features.

    Each fold fits the weights afresh, by least squares. Accuracy would be too lenient a test, because the
    first patterns were searched for on these very cases, and often get them all right.
    """
    log_odds = examples.support / TEMPERATURE
    targets = softmax(log_odds)
    errors = np.zeros(len(sets))
    for _, cases in stratified_folds(labels):
        has_parent = np.isin(examples.parents, cases)
        training, held_out = ~has_parent.any(axis=0), has_parent[0]
        centred = sets - sets[:, training].mean(axis=1, keepdims=True)
        gram = centred[:, training] @ centred[:, training].T + ridge * np.eye(len(sets))
        # In this basis, the fit to the first n features is the sum of the first n terms.
        basis = np.linalg.solve(np.linalg.cholesky(gram), centred)
        support = log_odds[training].mean(axis=0)
        for n, term in enumerate(basis[:, training] @ log_odds[training]):
            support = support + np.outer(basis[n, held_out], term)
            errors[n] += ((softmax(support) - targets[held_out]) ** 2).sum()
    return errors / len(targets)
