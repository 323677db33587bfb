"""The weight of each chronicle for each class: a sparse multinomial logistic regression."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Flags, Floats, Int32s, Int64s

_TAKEOVER_RIDGE = 5.0
_SCALINGS = 40


@dataclass(frozen=True, eq=False)
class Weights:
    """The support for class k is `priors[k]` plus `votes[c, k]` for each chronicle c that matches."""

    votes: Floats
    priors: Floats

    def chances(self, matched: Flags) -> Floats:
        """The probability of each class for each case, given `matched[chronicle, case]`."""
        return softmax(matched.T @ self.votes + self.priors)

    @classmethod
    def with_priors(cls, votes: Floats, matched: Flags, labels: Int32s) -> "Weights":
        """The priors at which each class is expected as often as it occurs, by iterative scaling."""
        sizes, support = np.bincount(labels, minlength=votes.shape[1]), matched.T @ votes
        priors = np.log(sizes) - support.mean(axis=0)
        for _ in range(_SCALINGS):
            priors += np.log(sizes / softmax(support + priors).sum(axis=0))
        return cls(votes, priors)


def taken_over(votes: Floats, matched: Flags, rows: Int64s) -> Floats:
    """The votes of these rows, with as much of the others' as they can stand for, by ridge regression."""
    kept = matched[rows] - matched[rows].mean(axis=1, keepdims=True)
    others = votes.copy()
    others[rows] = 0
    gram = kept @ kept.T + _TAKEOVER_RIDGE * np.eye(len(rows))
    taken: Floats = votes[rows] + np.linalg.solve(gram, kept @ (matched.T @ others))
    return taken


class Tally(NamedTuple):
    """For each set of cases, on the class that it says most about: half the G statistic, and its purity.

    That is half the log odds ratio, though no more than the evidence bears out.
    """

    evidence: Floats
    purity: Floats

    @classmethod
    def of(cls, sets: Flags, labels: Int32s, classes: int) -> "Tally":
        hits = np.column_stack([sets[:, labels == label].sum(axis=1) for label in range(classes)])
        sizes, matched, cases = np.bincount(labels, minlength=classes), hits.sum(axis=1)[:, None], len(labels)
        table = (hits, sizes - hits, matched - hits, cases - sizes - matched + hits)
        x_log_x = np.arange(cases + 1) * np.log(np.arange(cases + 1).clip(1))
        margins = x_log_x[sizes] + x_log_x[cases - sizes] + x_log_x[matched] + x_log_x[cases - matched]
        evidence = sum(x_log_x[cell] for cell in table) + x_log_x[cases] - margins
        best = np.arange(len(sets)), evidence.argmax(axis=1)
        share = (matched[:, 0] + 0.5) / (cases + 1)
        odds = [(table[at][best] + share) / (table[at + 1][best] + 1 - share) for at in (0, 2)]
        strongest = evidence[best].clip(0)
        return cls(strongest, np.minimum(np.abs(np.log(odds[0] / odds[1])), 1.5 * np.sqrt(strongest)) / 2)


def softmax(support: Floats) -> Floats:
    odds = np.exp(support - support.max(axis=1, keepdims=True))
    chances: Floats = odds / odds.sum(axis=1, keepdims=True)
    return chances


def weigh(
    matched: Flags, labels: Int32s, classes: int, trust: Floats, ridge: float, lasso: float, steps: int
) -> Weights:
    """Minimise the log loss plus `ridge` u^2 / 2 + `lasso` |u| for each vote, where u = vote / trust.

    It takes `steps` of accelerated proximal descent (FISTA).
    """
    truth = np.eye(classes)[labels]
    means = matched.mean(axis=1)
    features = np.column_stack([(matched.T - means) * trust, np.full(len(labels), 0.5)]).astype(np.float32)
    penalised = np.append(np.ones(len(means)), 0)[:, None]
    rate = 1 / (_greatest_eigenvalue(features) / 2)
    shrinkage, threshold = 1 / (1 + rate * ridge * penalised), rate * lasso * penalised
    current = np.zeros((len(penalised), classes))
    current[-1] = 2 * np.log(truth.mean(axis=0) + 1e-9)
    ahead, run = current, 0
    for _ in range(steps):
        moved = ahead + rate * _product(features.T, truth - softmax(_product(features, ahead)))
        moved = (moved - np.clip(moved, -threshold, threshold)) * shrinkage
        change = moved - current
        run = 0 if np.vdot(ahead - moved, change) > 0 else run + 1
        ahead, current = moved + run / (run + 3) * change, moved
    votes = current[:-1] * trust[:, None]
    return Weights(votes, current[-1] / 2 - means @ votes)


def _product(features: NDArray[np.float32], other: Floats) -> Floats:
    """In single precision, which halves the time."""
    return (features @ other.astype(np.float32)).astype(np.float64)


def _greatest_eigenvalue(features: NDArray[np.float32]) -> float:
    """Of the Gram matrix, by power iteration, with a tenth more since that approaches it from below."""
    vector: Floats = np.random.default_rng(0).random(size=int(features.shape[1]))
    for _ in range(12):
        vector = _product(features.T, _product(features, vector / np.linalg.norm(vector)))
    return 1.1 * float(np.linalg.norm(vector))
