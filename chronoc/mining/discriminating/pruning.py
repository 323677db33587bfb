"""Making a classifier small: backward elimination orders its chronicles, and cross-validation cuts them."""

from math import sqrt

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.discriminating.regression import (
    Association,
    LogisticModel,
    fit_logistic,
    regularised_gram,
    stratified_folds,
    weights_of_subset,
)

READABLE = 40
"""About the most chronicles that a person will read through."""
CLEARLY_WORSE = 3.0
"""The list grows past `READABLE` only if its accuracy there is this many standard errors below the best.

The margin is wide because the chronicles were chosen on all the cases, which flatters long lists.
"""
AS_GOOD = 0.5
"""An accuracy that is at most this many standard errors below another counts as equal to it."""
MOST_CHANGED = 0.02
"""A list shorter than `READABLE` may answer at most this share of the cases differently from the whole.

Accuracy alone is too coarse a test, since the first chronicles were searched for on these very cases.
"""
_SIZES_PER_DOUBLING = 4
_RIDGE = 1.0
_ITERATIONS = 40


def pruned(
    weights: Floats, matched: Flags, labels: Int32s, reliability: Floats, first: Int64s, least: int
) -> Int64s:
    """The rows of `matched[chronicle, case]` to keep: `least` or more, among them the `first`."""
    size = len(matched)
    if max(least, len(first)) < size:
        size = max(least, _enough(matched, labels, weights.shape[1], reliability, first))
    return np.sort(by_usefulness(weights, matched, first)[:size])


def by_usefulness(weights: Floats, matched: Flags, first: Int64s) -> Int64s:
    """The `first` rows, then the others in the reverse of the order in which they can best be spared.

    Each step drops the row whose support the rest can best take over, by least squares. This is Optimal
    Brain Surgeon (Hassibi and Stork, 1993), with the inverse's updates kept as a Cholesky factor.
    """
    inverse = np.linalg.inv(regularised_gram(matched)[1])
    weights, diagonal = weights - weights.mean(axis=1, keepdims=True), inverse.diagonal().copy()
    can_go = np.ones(len(matched), np.bool_)
    can_go[first] = False
    factor, dropped = np.zeros_like(inverse), []
    for step in range(int(can_go.sum())):
        rows = np.flatnonzero(can_go)
        row = rows[np.argmin((weights[rows] ** 2).sum(axis=1) / diagonal[rows])]
        root = sqrt(diagonal[row])
        factor[step] = (inverse[row] - factor[:step, row] @ factor[:step]) / root
        weights -= np.outer(factor[step], weights[row] / root)
        diagonal -= factor[step] ** 2
        can_go[row] = False
        dropped.append(row)
    return np.array([*first, *reversed(dropped)], np.int64)


def _enough(matched: Flags, labels: Int32s, classes: int, reliability: Floats, first: Int64s) -> int:
    """The fewest rows whose answers cross-validation cannot tell from the best."""
    steps = np.arange(-6 * _SIZES_PER_DOUBLING, 10 * _SIZES_PER_DOUBLING) / _SIZES_PER_DOUBLING
    sizes = np.unique((READABLE * 2**steps).round().astype(np.int64).clip(len(first), len(matched)))
    answers = _held_out_answers(matched, labels, classes, reliability, first, sizes)
    right = (answers == labels).sum(axis=1)
    error = sqrt(right.max() * (1 - right.max() / len(labels)))
    readable = min(int(np.searchsorted(sizes, READABLE)), len(sizes) - 1)
    if right[: readable + 1].max() < right.max() - CLEARLY_WORSE * error:
        return int(sizes[np.argmax(right >= right.max() - AS_GOOD * error)])
    like_whole = ((answers != answers[-1]).mean(axis=1) <= MOST_CHANGED) & (
        right >= right[-1] - AS_GOOD * error
    )
    return int(sizes[min(readable, int(np.argmax(like_whole)))])


def _held_out_answers(
    matched: Flags, labels: Int32s, classes: int, reliability: Floats, first: Int64s, sizes: Int64s
) -> Int64s:
    """The class that a list of each size gives each case, as `[size, case]`.

    Each fold fits the weights and orders the rows afresh. The search for the chronicles is not repeated.
    """
    answers = np.zeros((len(sizes), len(labels)), np.int64)
    for training, held_out in stratified_folds(labels):
        seen, known = matched[:, training], labels[training]
        scales = reliability * Association.of(seen, known, classes).effect
        model = fit_logistic(seen, known, classes, scales, _RIDGE, 0, _ITERATIONS)
        order, shares = by_usefulness(model.weights, seen, first), seen.mean(axis=1)
        for place, size in enumerate(sizes):
            rows = order[:size]
            weights = weights_of_subset(model.weights, seen, rows)
            smaller = LogisticModel(weights, model.priors + shares @ model.weights - shares[rows] @ weights)
            answers[place, held_out] = smaller.probabilities(matched[rows][:, held_out]).argmax(axis=1)
    return answers
