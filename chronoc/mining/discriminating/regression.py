"""The weight of each pattern for each class, by sparse multinomial logistic regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.diagnosis.scoring import softmax
from chronoc.jit import Flags, Floats, Int32s, Int64s

FOLDS = 4
_TRANSFER_RIDGE = 5.0
_SCALING_ITERATIONS = 40
_POWER_ITERATIONS = 12


@dataclass(frozen=True, eq=False)
class LogisticModel:
    """The support for class k is `priors[k]` plus `weights[p, k]` for each pattern p that matches."""

    weights: Floats
    priors: Floats

    @classmethod
    def with_fitted_priors(cls, weights: Floats, matched: Flags, labels: Int32s) -> "LogisticModel":
        """Fit the priors by iterative scaling, so that each class is predicted as often as it occurs."""
        sizes, support = np.bincount(labels, minlength=weights.shape[1]), matched.T @ weights
        priors = np.log(sizes) - support.mean(axis=0)
        for _ in range(_SCALING_ITERATIONS):
            priors += np.log(sizes / softmax(support + priors).sum(axis=0))
        return cls(weights, priors)

    def probabilities(self, matched: Flags) -> Floats:
        """The probability of each class for each case, given `matched[pattern, case]`."""
        return softmax(matched.T @ self.weights + self.priors)


def fit_logistic(
    matched: Flags, truth: Floats, scales: Floats, ridge: float, lasso: float, steps: int
) -> LogisticModel:
    """Fit an elastic net to `matched[pattern, case]`, by `steps` of FISTA with adaptive restarts.

    `truth[case, class]` is the probability to be predicted: 0 or 1 where the class is known.
    It minimises the log loss plus `ridge` u^2 / 2 + `lasso` |u| for each weight, where u = weight / scale.
    So a pattern with a small scale is penalised more.
    """
    means = matched.mean(axis=1)
    # The last feature is the intercept, which is not penalised.
    features = np.column_stack([(matched.T - means) * scales, np.full(len(truth), 0.5)]).astype(np.float32)
    penalised = np.append(np.ones(len(means)), 0)[:, None]
    rate = 1 / (_greatest_eigenvalue(features) / 2)
    shrinkage, threshold = 1 / (1 + rate * ridge * penalised), rate * lasso * penalised
    current = np.zeros((len(penalised), truth.shape[1]))
    current[-1] = 2 * np.log(truth.mean(axis=0) + 1e-9)
    ahead, since_restart = current, 0
    for _ in range(steps):
        moved = ahead + rate * _product(features.T, truth - softmax(_product(features, ahead)))
        moved = (moved - np.clip(moved, -threshold, threshold)) * shrinkage
        change = moved - current
        since_restart = 0 if np.vdot(ahead - moved, change) > 0 else since_restart + 1
        ahead, current = moved + since_restart / (since_restart + 3) * change, moved
    weights = current[:-1] * scales[:, None]
    return LogisticModel(weights, current[-1] / 2 - means @ weights)


def _product(features: NDArray[np.float32], other: Floats) -> Floats:
    """A matrix product in single precision, which halves the time."""
    return (features @ other.astype(np.float32)).astype(np.float64)


def _greatest_eigenvalue(features: NDArray[np.float32]) -> float:
    """The Gram matrix's greatest eigenvalue. Power iteration approaches it from below, so add a tenth."""
    vector: Floats = np.random.default_rng(0).random(size=int(features.shape[1]))
    for _ in range(_POWER_ITERATIONS):
        vector = _product(features.T, _product(features, vector / np.linalg.norm(vector)))
    return 1.1 * float(np.linalg.norm(vector))


def stratified_folds(labels: Int32s) -> Iterator[tuple[Int64s, Int64s]]:
    """The training cases and the held-out cases of each fold of a cross-validation."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    stratified = shuffled[np.argsort(labels[shuffled], kind="stable")]
    for fold in range(min(FOLDS, len(labels))):
        yield np.setdiff1d(stratified, stratified[fold::FOLDS]), stratified[fold::FOLDS]


def weights_of_subset(weights: Floats, matched: Flags, rows: Int64s) -> Floats:
    """The weights of these `rows`, adjusted by ridge regression to make up for dropping the others."""
    kept = matched[rows] - matched[rows].mean(axis=1, keepdims=True)
    gram = kept @ kept.T + _TRANSFER_RIDGE * np.eye(len(rows))
    dropped = weights.copy()
    dropped[rows] = 0
    adjusted: Floats = weights[rows] + np.linalg.solve(gram, kept @ (matched.T @ dropped))
    return adjusted


class Association(NamedTuple):
    """How strongly each set of cases is associated with the class that it predicts best.

    `evidence` is half the G statistic of their 2x2 table. `effect` is half the absolute log odds ratio,
    capped where the evidence is too weak to support it.
    """

    evidence: Floats
    effect: Floats

    @classmethod
    def of(cls, sets: Flags, labels: Int32s, classes: int) -> "Association":
        hits = np.column_stack([sets[:, labels == label].sum(axis=1) for label in range(classes)])
        sizes, matched, cases = np.bincount(labels, minlength=classes), hits.sum(axis=1)[:, None], len(labels)
        table = (hits, sizes - hits, matched - hits, cases - sizes - matched + hits)
        x_log_x = np.arange(cases + 1) * np.log(np.arange(cases + 1).clip(1))
        marginals = x_log_x[sizes] + x_log_x[cases - sizes] + x_log_x[matched] + x_log_x[cases - matched]
        evidence = sum(x_log_x[cell] for cell in table) + x_log_x[cases] - marginals
        best = np.arange(len(sets)), evidence.argmax(axis=1)
        # One pseudo-case, shared in proportion, keeps the odds finite.
        share = (matched[:, 0] + 0.5) / (cases + 1)
        odds = [(table[at][best] + share) / (table[at + 1][best] + 1 - share) for at in (0, 2)]
        strongest = evidence[best].clip(0)
        return cls(strongest, np.minimum(np.abs(np.log(odds[0] / odds[1])), 1.5 * np.sqrt(strongest)) / 2)
