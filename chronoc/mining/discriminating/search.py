"""Boosting: each round adds the patterns that best explain the cases which the others get wrong."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from chronoc.jit import Flags
from chronoc.mining.discriminating.candidates import Candidate, Proposer, allowance
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.contrast import Contrast
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import Floats
from chronoc.mining.discriminating.weighing import weigh
from chronoc.mining.steering import Steering
from chronoc.progress import stage

ROUNDS = 5
COUNTS_A_ROUND = 16
TREES_A_ROUND = 4
"""For each class."""
TRIES_A_ROUND = 6
HOPELESS = -4.0
"""A seed this far short of significance is not grown."""
SURE = 2.0
"""With no margin above this, the labels may well be random, and nothing is returned."""
ALIKE = 0.9
"""Two patterns that share a type and this share of their cases are one."""
SEARCH_RIDGE = 3.0
"""Strong, so that each class keeps looking for other signs than its first."""
ABSENCE_TRUST = 0.6
SLACK = 2.0


def search(cases: Cases, classes: int, steering: Steering) -> list[Candidate]:
    proposer, truth = Proposer(cases, classes, steering), np.eye(classes)[cases.labels]
    least = steering.least_sequences(len(cases))
    kept: list[Candidate] = []
    chances = truth.mean(axis=0)
    with stage("telling the classes apart", ROUNDS * classes) as advance:
        for _ in range(ROUNDS if cases.types else 0):
            contrast, known = Contrast.of(truth - chances), len(kept)
            counts = [proposer.counts(contrast, label) for label in range(classes)]
            steps = proposer.scan(contrast)
            # With two classes, a count speaks for one exactly as it speaks against the other.
            distinct = counts[: classes if classes > 2 else 1]
            count_relief, count_surety = allowance(np.array([c.margin for own in distinct for c in own]))
            step_relief, step_surety = allowance(steps.score)
            for label in range(classes):
                _admit(counts[label], count_relief, COUNTS_A_ROUND, least, kept)
                seeds = islice(_varied(proposer.seeds(steps, label), step_relief), TRIES_A_ROUND)
                trees = sorted(
                    (proposer.developed(s, contrast, label) for s in seeds), key=lambda c: -c.margin
                )
                if trees and not known and trees[0].margin > SURE:
                    trees[0] = proposer.polished(trees[0], contrast)
                _admit(trees, step_relief, TREES_A_ROUND, least, kept)
                advance(1)
            if not known and max(count_surety, step_surety, *(c.margin for c in kept)) < SURE:
                return []
            if len(kept) == known:
                break
            matched = np.array([candidate.matched for candidate in kept])
            weights = weigh(matched, cases.labels, classes, trust_in(kept), SEARCH_RIDGE, 0, steps=40)
            chances = weights.chances(matched)
    return kept


def trust_in(candidates: Sequence[Candidate]) -> Floats:
    """How much weight each may take: less where most of its evidence is the luck of a wide search."""
    shares = np.array([(c.margin + SLACK) / (c.evidence + SLACK) for c in candidates])
    absences = np.array([c.pattern.has_absence for c in candidates])
    return np.sqrt(np.clip(shares, 0, 1)) * np.where(absences, ABSENCE_TRUST, 1)


def _varied(seeds: Iterable[tuple[Pattern, float]], relief: float) -> Iterable[Pattern]:
    """The hopeful seeds, without a second of the same types, a third to one type, or an absence twice."""
    seen: list[list[str]] = []
    absences: set[str] = set()
    for seed, margin in seeds:
        if margin + relief < HOPELESS:
            return
        types = sorted(seed.types)
        absent = {step.type for step in seed.steps if step.absent}
        crowded = any(sum(name in other for other in seen) >= 2 for name in seed.free_types)
        if not crowded and (not absent & absences if absent else types not in seen):
            seen.append(types)
            absences |= absent
            yield seed


def _admit(
    candidates: Iterable[Candidate], relief: float, most: int, least: int, kept: list[Candidate]
) -> None:
    """Add to `kept` the first few that are significant, frequent enough and new."""
    good = (c for c in candidates if c.margin + relief > 0 and c.matched.sum() >= max(least, 1))
    for candidate in islice((c for c in good if not any(_alike(c, other) for other in kept)), most):
        kept.append(candidate._replace(margin=candidate.margin + relief))


def _alike(one: Candidate, other: Candidate) -> bool:
    return _overlap(one.matched, other.matched) >= ALIKE and not set(one.pattern.types).isdisjoint(
        other.pattern.types
    )


def _overlap(first: Flags, second: Flags) -> float:
    """Intersection over union, of the sets or of the rest, whichever are fewer."""
    differing, shared = np.count_nonzero(first ^ second), np.count_nonzero(first & second)
    shared = min(shared, len(first) - differing - shared)
    return shared / (shared + differing) if differing else 1.0
