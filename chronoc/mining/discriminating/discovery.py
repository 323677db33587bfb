"""`mine --label`: learn, choose a core for each class, and give the recogniser's figures."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from chronoc.diagnosis.labels import UNLABELLED, Classes
from chronoc.errors import LimitError, LogError
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.discriminating.boosting import learn
from chronoc.mining.discriminating.bounds import Contrast
from chronoc.mining.discriminating.cases import Cases, sample_of
from chronoc.mining.discriminating.patterns import signalling, worded
from chronoc.mining.discriminating.weighing import Weights, taken_over
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MinedChronicle
from chronoc.model import Chronicle
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.covering import cover

MOST_CLASSES = 200
MOST_RANKED = 10_000
"""The sequences that settle the order of the chronicles."""
CONTENDERS = 32
"""The chronicles of a class among which its core is chosen."""


class Discrimination(NamedTuple):
    """The findings, best first, and what a spec needs beside them for `diagnose`."""

    findings: list[MinedChronicle]
    default_state: str
    priors: tuple[tuple[str, Fraction], ...]


def discriminate(
    log: EventLog, classes: Classes, steering: MiningOptions, closed: bool = False
) -> Discrimination:
    _check(classes)
    names = classes.names
    patterns, votes, trust = learn(Cases(log, classes, steering, closed), len(names), steering)
    chronicles = [worded(pattern, log.clock, steering) for pattern in patterns]
    matched, counts = _recognised(chronicles, Recognizer(log, closed))
    spread = matched.sum(axis=1)
    frequent = (counts >= (steering.min_count or 1)) & (
        spread >= steering.least_sequences(len(log.sequences))
    )

    sample = sample_of(log, classes, MOST_RANKED, len(log))
    panel = _Panel(matched[:, sample], classes.codes[sample], len(names), trust)
    ranked = panel.ranked(np.flatnonzero(frequent))[: steering.top]
    rows = np.array([place.row for place in ranked], np.int64)
    votes = _rounded(taken_over(votes, panel.matched, rows))
    weights = Weights.with_priors(votes, panel.matched[rows], panel.labels)

    findings = []
    for (row, label, score, core), own in zip(ranked, votes, strict=True):
        chronicle = signalling(chronicles[row], names[label], _by_state(names, own, label))
        figures = _figures(matched[row], classes.codes, label) | {"core": core}
        findings.append(MinedChronicle(chronicle, int(counts[row]), int(spread[row]), score, figures))
    if not findings:
        notes.warning("nothing tells the classes apart better than chance")
    unmatched = panel.labels[~panel.matched[rows].any(axis=0)]
    return Discrimination(findings, names[_default(weights, unmatched)], _priors(names, weights))


def _recognised(chronicles: Sequence[Chronicle], recognizer: Recognizer) -> tuple[Flags, Int64s]:
    """For each chronicle, which sequences match, and its number of matches."""
    recognizer.prepare(chronicles)
    matched = np.zeros((len(chronicles), len(recognizer.log.sequences)), np.bool_)
    counts = np.zeros(len(chronicles), np.int64)
    for row, chronicle in enumerate(chronicles):
        matches = recognizer.find(chronicle).folded()
        matched[row, matches.sequences], counts[row] = True, len(matches)
    return matched, counts


def _check(classes: Classes) -> None:
    names, labelled = classes.names, sum(classes.sizes)
    if len(names) < 2:
        only = f'is of the class "{names[0]}"' if names else "lacks a label"
        raise LogError(
            f"every one of the {labelled:,} sequences {only}, so there is nothing to tell apart."
            " Check the labels, and that --sequence names the column that parts the sequences."
        )
    if len(names) > MOST_CLASSES or max(classes.sizes) < 2:
        raise LimitError(
            f"{labelled:,} sequences have {len(names):,} different labels. A label is a class that several"
            f" sequences share, of which there may be {MOST_CLASSES}. Group them, or name another column."
        )


class _Place(NamedTuple):
    """`score` is the evidence for the class `label` in the cases that no earlier row for it matches."""

    row: int
    label: int
    score: float
    core: bool


class _Panel(NamedTuple):
    """The candidates, as the rows of `matched`, on the cases that settle their order."""

    matched: Flags
    labels: Int32s
    classes: int
    trust: Floats

    def ranked(self, rows: Int64s) -> list[_Place]:
        """The core of every class, then the rest."""
        contrast = Contrast.of(np.eye(self.classes)[self.labels])
        signals = np.argmax(
            [contrast.of_sets(label, self.matched[rows]) for label in range(self.classes)], axis=0
        )
        places = [
            place for label in range(self.classes) for place in self._places(rows[signals == label], label)
        ]
        places.sort(key=lambda place: (not place.core, -place.score))
        scores = accumulate((place.score for place in places), min)
        return [place._replace(score=score) for place, score in zip(places, scores, strict=True)]

    def _places(self, own: Int64s, label: int) -> Iterator[_Place]:
        members, left = self.labels == label, np.ones(len(self.labels), np.bool_)
        merits = _evidence(self.matched[own], members) * self.trust[own]
        contenders = own[np.argsort(-merits, kind="stable")[:CONTENDERS]]
        core = contenders[cover(self.matched[contenders], members)].tolist()
        for rows in (core[:], [row for row in own.tolist() if row not in core]):
            while rows:
                scores = _evidence(self.matched[rows][:, left], members[left]) * self.trust[rows]
                row = rows.pop(int(np.argmax(scores)))
                yield _Place(row, label, float(scores.max()), row in core)
                left &= ~(self.matched[row] & members)


def _evidence(sets: Flags, members: Flags) -> Floats:
    if members.all() or not members.any():
        return np.zeros(len(sets))
    return np.maximum(Contrast.of(members[:, None].astype(np.float64)).of_sets(0, sets), 0)


def _figures(matched: Flags, labels: Int32s, label: int) -> dict[str, float | None]:
    """The growth rate is how many times likelier a match is in the class than outside: `None` if none is."""
    members, others = labels == label, (labels != label) & (labels != UNLABELLED)
    right, wrong = int(matched[members].sum()), int(matched[others].sum())
    recall = right / int(members.sum())
    return {
        "precision": round(right / (right + wrong), 4),
        "recall": round(recall, 4),
        "growth_rate": round(recall * int(others.sum()) / wrong, 4) if wrong else None,
    }


def _rounded(votes: Floats) -> Floats:
    """Adding one number to a chronicle's votes changes nothing, so as many as can be are made 0."""
    middle = np.sort(votes, axis=1)[:, (votes.shape[1] - 1) // 2, None]
    rounded: Floats = (votes - middle).round(2)
    return rounded


def _by_state(names: Sequence[str], numbers: Floats, first: int) -> tuple[tuple[str, Fraction], ...]:
    others = (label for label in np.argsort(-numbers, kind="stable") if label != first and numbers[label])
    return tuple((names[label], Fraction(str(numbers[label]))) for label in (first, *others))


def _priors(names: Sequence[str], weights: Weights) -> tuple[tuple[str, Fraction], ...]:
    priors = (weights.priors - weights.priors.min()).round(2)
    return tuple((name, Fraction(str(prior))) for name, prior in zip(names, priors, strict=True))


def _default(weights: Weights, unmatched: Int32s) -> int:
    """The commonest class among the sequences that nothing matches, with the priors as one more voice."""
    chances = weights.chances(np.zeros((len(weights.votes), 1), np.bool_))[0]
    return int(np.argmax(np.bincount(unmatched, minlength=len(chances)) + chances))
