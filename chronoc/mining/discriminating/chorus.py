"""Many faint signs, none significant alone, that together tell classes apart in cases held out."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.discriminating import signs
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.weighing import Tally, Weights, softmax, weigh
from chronoc.mining.steering import Steering
from chronoc.progress import stage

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


class Chorus(NamedTuple):
    """`sets` flags, for each of the `patterns`, the cases of the search that hold it."""

    patterns: list[Pattern]
    sets: Flags
    votes: Floats


def chorus(cases: Cases, classes: int, steering: Steering) -> Chorus:
    """The average of a few models, each with a say that grows with its likelihood on the cases held out."""
    counts, pairs = signs.counts(cases, steering), signs.pairs(cases, classes, steering)
    sets, split = np.concatenate([counts.sets, pairs.sets]), len(counts.sets)
    models = _Models(sets, split, cases.labels, classes)
    votes = np.zeros((len(sets), classes))
    if len(sets) and (says := _says(models)).any():
        for say, (rows, weights) in zip(says, models.fitted(np.arange(len(cases))), strict=True):
            votes[rows] += say * weights.votes
    heard = np.flatnonzero(votes.any(axis=1)).tolist()
    patterns = [counts.pattern(row) if row < split else pairs.pattern(row - split) for row in heard]
    return Chorus(patterns, sets[heard], votes[heard])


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
