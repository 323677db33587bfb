"""`mine --label`: search, weigh, choose a core for each class, and give the recogniser's figures."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chronoc.errors import LimitError, LogError
from chronoc.jit import Flags, Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.ordering import run_starts
from chronoc.mining.discriminating.cases import Cases, sample_of
from chronoc.mining.discriminating.classes import UNLABELLED, Classes
from chronoc.mining.discriminating.contrast import Contrast
from chronoc.mining.discriminating.cover import cover
from chronoc.mining.discriminating.scanning import Floats
from chronoc.mining.discriminating.search import search, trust_in
from chronoc.mining.discriminating.weighing import Weights, weigh
from chronoc.mining.discriminating.wording import worded
from chronoc.mining.findings import Finding
from chronoc.mining.steering import Steering
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer

MOST_CLASSES = 200
MOST_WEIGHED = 10_000
"""The sequences that the weights are fitted on."""
RIDGE = 1.0
LASSO = 0.2
_STEPS = 300


class Discrimination(NamedTuple):
    """The findings, best first, and what a spec needs beside them for `diagnose`."""

    findings: list[Finding]
    default_state: str
    priors: tuple[tuple[str, Fraction], ...]


def discriminate(log: EventLog, classes: Classes, steering: Steering, closed: bool = False) -> Discrimination:
    _check(classes)
    names, size = classes.names, len(classes.names)
    cases = Cases(log, classes, steering, closed)
    candidates = search(cases, size, steering)
    recognizer = Recognizer(log, closed)
    chronicles = [worded(candidate.pattern, log.clock, steering) for candidate in candidates]
    recognizer.prepare(chronicles)
    matched, counts = np.zeros((len(chronicles), len(log.sequences)), np.bool_), []
    for flags, chronicle in zip(matched, chronicles, strict=True):
        matches = recognizer.find(chronicle).folded()
        flags[matches.sequences] = True
        counts.append((len(matches), len(run_starts(matches.sequences))))
    least = steering.min_count or 1, steering.least_sequences(len(log.sequences))
    rows = np.flatnonzero([count >= least[0] and sequences >= least[1] for count, sequences in counts])

    weighed = sample_of(log, classes, MOST_WEIGHED, len(log))
    sample, labels, trust = matched[:, weighed], classes.codes[weighed], trust_in(candidates)
    weights = weigh(sample[rows], labels, size, trust[rows], RIDGE, LASSO, _STEPS)
    votes = _rounded(weights.votes)
    rows, votes = rows[votes.any(axis=1)], votes[votes.any(axis=1)]
    contrast = Contrast.of(np.eye(size)[labels])
    evidence = np.array([contrast.of_sets(label, sample[rows]) for label in range(size)]).T
    signals = evidence.argmax(axis=1)
    ranked = _ranked(sample[rows], labels, signals, trust[rows])[: steering.top]
    if len(ranked) < len(rows):
        chosen = rows[[place for place, _, _ in ranked]]
        weights = weigh(sample[chosen], labels, size, trust[chosen], RIDGE, LASSO, _STEPS)
        votes[[place for place, _, _ in ranked]] = _rounded(weights.votes)

    findings = []
    for place, score, core in ranked:
        row, label = rows[place], int(signals[place])
        own = _by_state(names, votes[place], first=label)
        chronicle = replace(chronicles[row], signals=(names[label],), weights=own)
        figures = _figures(matched[row], classes.codes, label) | {"core": core}
        findings.append(Finding(chronicle, *counts[row], score, figures))
    if not findings:
        notes.warning("nothing tells the classes apart better than chance")
    unmatched = ~sample[rows[[place for place, _, _ in ranked]]].any(axis=0)
    return Discrimination(findings, names[_default(weights, labels[unmatched])], _priors(names, weights))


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
            f" sequences share, and there may be {MOST_CLASSES} at most. Group the values, or name another column."
        )


def _ranked(
    matched: Flags, labels: Int32s, signals: np.typing.NDArray[np.intp], trust: Floats
) -> list[tuple[int, float, bool]]:
    """Each row with its score and whether it is in its class's core: the cores, then the rest.

    The score is the evidence in the cases that no row above it, of its class, matches.
    """
    cores, others = [], []
    for label in np.unique(signals):
        own, members = np.flatnonzero(signals == label), labels == label
        core = set(own[cover(matched[own], members)].tolist())
        left = np.ones(len(labels), np.bool_)
        for rows, ranked in ((sorted(core), cores), (sorted(set(own.tolist()) - core), others)):
            while rows:
                scores = _evidence(matched[rows][:, left], members[left]) * trust[rows]
                row = rows.pop(int(np.argmax(scores)))
                ranked.append((row, float(scores.max()), row in core))
                left &= ~(matched[row] & members)
    ranked = [entry for part in (cores, others) for entry in sorted(part, key=lambda entry: -entry[1])]
    scores = np.minimum.accumulate([score for _, score, _ in ranked])
    return [(row, float(score), core) for (row, _, core), score in zip(ranked, scores, strict=True)]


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
    rounded: Floats = (votes - middle).round(1)
    return rounded


def _by_state(names: Sequence[str], numbers: Floats, first: int) -> tuple[tuple[str, Fraction], ...]:
    others = (label for label in np.argsort(-numbers, kind="stable") if label != first and numbers[label])
    return tuple((names[label], Fraction(str(numbers[label]))) for label in (first, *others))


def _priors(names: Sequence[str], weights: Weights) -> tuple[tuple[str, Fraction], ...]:
    priors = (weights.priors - weights.priors.min()).round(1)
    return tuple((name, Fraction(str(prior))) for name, prior in zip(names, priors, strict=True))


def _default(weights: Weights, unmatched: Int32s) -> int:
    """The commonest class among the sequences that nothing matches, with the priors as one more voice."""
    chances = weights.chances(np.zeros((len(weights.votes), 1), np.bool_))[0]
    return int(np.argmax(np.bincount(unmatched, minlength=len(chances)) + chances))
