"""The weight of each chronicle for each class: a sparse multinomial logistic regression."""

from dataclasses import dataclass

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.mining.discriminating.scanning import Floats


@dataclass(frozen=True, eq=False)
class Weights:
    """The support for class k is `priors[k]` plus `votes[c, k]` for each chronicle c that matches."""

    votes: Floats
    priors: Floats

    def chances(self, matched: Flags) -> Floats:
        """The probability of each class for each case, given `matched[chronicle, case]`."""
        return softmax(matched.T @ self.votes + self.priors)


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
    features = np.column_stack([(matched.T - means) * trust, np.full(len(labels), 0.5)])
    penalised = np.append(np.ones(len(means)), 0)[:, None]
    rate = 1 / (_greatest_eigenvalue(features) / 2)
    shrinkage, threshold = 1 / (1 + rate * ridge * penalised), rate * lasso * penalised
    current = np.zeros((len(penalised), classes))
    current[-1] = 2 * np.log(truth.mean(axis=0) + 1e-9)
    ahead, run = current, 0
    for _ in range(steps):
        moved = ahead + rate * (features.T @ (truth - softmax(features @ ahead)))
        moved = (moved - np.clip(moved, -threshold, threshold)) * shrinkage
        change = moved - current
        run = 0 if np.vdot(ahead - moved, change) > 0 else run + 1
        ahead, current = moved + run / (run + 3) * change, moved
    votes = current[:-1] * trust[:, None]
    return Weights(votes, current[-1] / 2 - means @ votes)


def _greatest_eigenvalue(features: Floats) -> float:
    """Of the Gram matrix."""
    return float(np.linalg.eigvalsh(features.T @ features)[-1])
