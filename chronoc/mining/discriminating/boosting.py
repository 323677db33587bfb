"""Boosting: each round adds the patterns that best explain the cases that are still misclassified.

`learn` runs that search, adds the ensemble of weak features, and weights the two together.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s
from chronoc.mining.discriminating.bounds import EvidenceScorer
from chronoc.mining.discriminating.candidates import PatternProposer, ScoredPattern
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.ensemble import Ensemble, fit_ensemble
from chronoc.mining.discriminating.patterns import TreePattern
from chronoc.mining.discriminating.regression import Association, fit_logistic, weights_of_subset
from chronoc.mining.options import MiningOptions
from chronoc.progress import notes, stage

ROUNDS = 5
SEEDS_PER_ROUND = 6
COUNTS_PER_ROUND = 16
TREES_PER_ROUND = 4
"""For each class in a round: the seeds that are grown, and the counts and the trees that are kept."""

LEAST_SEED_MARGIN = -4.0
"""A seed with a lower margin is not grown."""
PLAUSIBLE_MARGIN = 1.5
"""If no margin reaches this, the labels may be random, and the search returns nothing."""
SIGNIFICANT_MARGIN = 3.5
"""If no margin reaches this, the search stops after one round, with a warning."""
CERTAIN_MARGIN = 12.0
"""A pattern with this margin is fully reliable, however wide the search was."""
DUPLICATE_OVERLAP = 0.9
"""Two patterns are duplicates if they share a type, and their cases overlap this much."""

RELIABILITY_POWER = 0.75
RELIABILITY_SMOOTHING = 2.0
"""Added to evidence and to margin, so that a pattern that is barely significant keeps some weight."""
ABSENCE_RELIABILITY = 0.6
"""An absence may be undecided in another log, so an equivalent presence takes most of the weight."""
WEAK_FEATURE_RELIABILITY = 0.3
"""Low, so that a pattern which is significant alone ranks above a weak feature."""

SEARCH_RIDGE = 3.0
"""A strong penalty between rounds leaves residuals, so that a class gets more than its first pattern."""
FINAL_RIDGE = 1.0
FINAL_LASSO = 0.1
SEARCH_ITERATIONS = 40
FINAL_ITERATIONS = 300
LEAST_IMPORTANCE = 0.02
"""A pattern is dropped if it moves the support by less than this share of what the most important does."""
MOST_WEAK_FEATURES = 400


class WeightedPatterns(NamedTuple):
    """`weights[pattern, class]`, and the share of each pattern's evidence that counts towards its rank."""

    patterns: list[TreePattern]
    weights: Floats
    reliability: Floats


def learn(cases: Cases, classes: int, options: MiningOptions) -> WeightedPatterns:
    """The patterns of the search and of the ensemble, without those of negligible weight."""
    # Fit the two models separately: the searched patterns overfit, and would take all the weight.
    found = _boost(cases, classes, options)
    sets = np.array([candidate.matched for candidate in found], np.bool_).reshape(len(found), len(cases))
    reliability = _reliability(found)
    scales = reliability * Association.of(sets, cases.labels, classes).effect
    model = fit_logistic(
        sets, np.eye(classes)[cases.labels], scales, FINAL_RIDGE, FINAL_LASSO, FINAL_ITERATIONS
    )
    if _separates_exactly(found, cases.labels, classes):
        weak = Ensemble([], sets[:0], model.weights[:0])
    else:
        weak = fit_ensemble(cases, classes, options)

    patterns = [*(candidate.pattern for candidate in found), *weak.patterns]
    sets = np.concatenate([sets, weak.sets])
    reliability = np.append(reliability, np.full(len(weak.patterns), WEAK_FEATURE_RELIABILITY))
    weights = _shrink_correlated(np.concatenate([model.weights, weak.weights]), sets, len(found))
    weights = _merge_duplicates(patterns, sets, weights)

    importance = np.ptp(weights, axis=1) * sets.std(axis=1)
    useful = np.flatnonzero(importance > LEAST_IMPORTANCE * importance.max(initial=0))
    ranked = useful[np.argsort(-importance[useful], kind="stable")]
    rows = np.append(useful[useful < len(found)], ranked[ranked >= len(found)][:MOST_WEAK_FEATURES])
    return WeightedPatterns(
        [patterns[row] for row in rows], weights_of_subset(weights, sets, rows), reliability[rows]
    )


def _boost(cases: Cases, classes: int, options: MiningOptions) -> list[ScoredPattern]:
    truth = np.eye(classes)[cases.labels]
    predicted = truth.mean(axis=0)
    selection = _Selection(options.least_sequences(len(cases)))
    proposer = PatternProposer(cases, classes, options)
    with stage("telling the classes apart", ROUNDS) as advance:
        for _ in range(ROUNDS if cases.types else 0):
            before = len(selection.patterns)
            tried, best_margin = _run_round(proposer, EvidenceScorer.of(truth - predicted), selection)
            if not before and best_margin < SIGNIFICANT_MARGIN:
                return _tentative_patterns(tried, selection, best_margin, cases.labels)
            if len(selection.patterns) == before:
                break
            matched = np.array([candidate.matched for candidate in selection.patterns])
            scales = _reliability(selection.patterns)
            model = fit_logistic(matched, truth, scales, SEARCH_RIDGE, 0, SEARCH_ITERATIONS)
            predicted = model.probabilities(matched)
            advance(1)
    return selection.patterns


class _Selection:
    """The patterns kept so far, and the tests that a new one must pass."""

    def __init__(self, least_cases: int) -> None:
        self.patterns: list[ScoredPattern] = []
        self._least_cases = max(least_cases, 1)
        self._significant_kinds: set[str] = set()

    def allowance(self, kind: str, margins: Floats) -> tuple[float, float]:
        """As `_false_discovery_allowance`, but 0 until some pattern of this kind has been significant."""
        allowance, best_margin = _false_discovery_allowance(margins)
        if best_margin >= (SIGNIFICANT_MARGIN if self.patterns else PLAUSIBLE_MARGIN):
            self._significant_kinds.add(kind)
        return allowance if kind in self._significant_kinds else 0.0, best_margin

    def is_frequent(self, candidate: ScoredPattern) -> bool:
        return bool(candidate.matched.sum() >= self._least_cases)

    def admit(self, candidates: Iterable[ScoredPattern], allowance: float, most: int) -> None:
        """Add the first `most` candidates that are significant, frequent enough and new."""
        passing = (c for c in candidates if c.margin + allowance > 0 and self.is_frequent(c))
        new = (c for c in passing if not any(_are_duplicates(c, other) for other in self.patterns))
        for candidate in islice(new, most):
            self.patterns.append(candidate._replace(margin=candidate.margin + allowance))


def _false_discovery_allowance(margins: Floats) -> tuple[float, float]:
    """How far below 0 a margin may be and still pass, and the best margin after that correction.

    A margin already charges log n for n tries, as Bonferroni's correction does. The Benjamini-Hochberg
    procedure (1995) charges the rth best only log(n / r), so the more patterns pass, the less each needs.
    """
    ranked = -np.sort(-margins, axis=None)
    allowances = np.log(np.arange(1, len(ranked) + 1))
    passing = np.flatnonzero(ranked + allowances > 0)
    if not len(passing):
        return 0.0, 0.0
    return float(allowances[passing[-1]]), float((ranked + allowances).max())


def _run_round(
    proposer: PatternProposer, scorer: EvidenceScorer, selection: _Selection
) -> tuple[list[ScoredPattern], float]:
    """Add the best patterns for each class. Return all that were tried, and the best margin seen."""
    classes = scorer.residuals.shape[1]
    counts = [proposer.counts(scorer, label) for label in range(classes)]
    # With two classes, both lists hold the same tests, which must be counted once.
    count_margins = np.array([c.margin for own in counts[: classes if classes > 2 else 1] for c in own])
    count_allowance, best_count = selection.allowance("counts", count_margins)
    steps = proposer.scan(scorer)
    step_allowance, best_step = selection.allowance("steps", steps.score)
    tried = []
    for label in range(classes):
        seeds = islice(_diverse_seeds(proposer.seeds(steps, label), step_allowance), SEEDS_PER_ROUND)
        trees = sorted((proposer.grow(seed, scorer, label) for seed in seeds), key=lambda c: -c.margin)
        selection.admit(counts[label], count_allowance, COUNTS_PER_ROUND)
        selection.admit(trees, step_allowance, TREES_PER_ROUND)
        tried += [*counts[label], *trees]
    return tried, max(best_count, best_step, *(candidate.margin for candidate in tried))


def _tentative_patterns(
    tried: Sequence[ScoredPattern], selection: _Selection, best_margin: float, labels: Int32s
) -> list[ScoredPattern]:
    """The result when no pattern is significant.

    A log of very few sequences cannot reach significance, so prefer patterns that match one class exactly.
    """
    exact = {
        candidate.label: candidate._replace(margin=candidate.evidence)
        for candidate in sorted(tried, key=lambda candidate: candidate.margin)
        if selection.is_frequent(candidate) and np.array_equal(candidate.matched, labels == candidate.label)
    }
    found = list(exact.values()) or (selection.patterns if best_margin >= PLAUSIBLE_MARGIN else [])
    if found:
        notes.warning(
            "the evidence is slight, so these may be chance. Test them with diagnose on other data."
        )
    return found


def _diverse_seeds(seeds: Iterable[tuple[TreePattern, float]], allowance: float) -> Iterable[TreePattern]:
    """The promising seeds. Skip one that repeats a seed's types or absence, or uses a type a third time."""
    seen: list[list[str]] = []
    absences: set[str] = set()
    for seed, margin in seeds:
        if margin + allowance < LEAST_SEED_MARGIN:
            return
        types = sorted(seed.types)
        absent = {step.type for step in seed.steps if step.absent}
        overused = any(sum(name in other for other in seen) >= 2 for name in seed.free_types)
        is_new = not absent & absences if absent else types not in seen
        if is_new and not overused:
            seen.append(types)
            absences |= absent
            yield seed


def _are_duplicates(one: ScoredPattern, other: ScoredPattern) -> bool:
    share_a_type = not set(one.pattern.types).isdisjoint(other.pattern.types)
    return share_a_type and _jaccard(one.matched, other.matched) >= DUPLICATE_OVERLAP


def _jaccard(first: Flags, second: Flags) -> float:
    """The Jaccard index of two sets of cases, or of their complements if those are smaller."""
    differing, shared = np.count_nonzero(first ^ second), np.count_nonzero(first & second)
    shared = min(shared, len(first) - differing - shared)
    return shared / (shared + differing) if differing else 1.0


def _reliability(candidates: Sequence[ScoredPattern]) -> Floats:
    """From 0 to 1. It is lower where the penalty for the search cancels most of a pattern's evidence."""
    shares = [(c.margin + RELIABILITY_SMOOTHING) / (c.evidence + RELIABILITY_SMOOTHING) for c in candidates]
    clipped = np.maximum(shares, [c.margin / CERTAIN_MARGIN for c in candidates]).clip(0, 1)
    absences = np.array([c.pattern.has_absence for c in candidates])
    reliability: Floats = clipped**RELIABILITY_POWER * np.where(absences, ABSENCE_RELIABILITY, 1)
    return reliability


def _separates_exactly(found: Sequence[ScoredPattern], labels: Int32s, classes: int) -> bool:
    """Whether all classes but one are each matched exactly by a significant pattern of at most one step."""
    simple = (one for one in found if len(one.pattern.steps) < 2 and one.margin > SIGNIFICANT_MARGIN)
    separated = {one.label for one in simple if np.array_equal(one.matched, labels == one.label)}
    return len(separated) >= classes - 1


def _shrink_correlated(weights: Floats, sets: Flags, split: int) -> Floats:
    """Combine the two models before and after row `split`, without counting the same evidence twice.

    Their supports are added if they are uncorrelated, and averaged if they are identical.
    """
    first, second = sets[:split].T @ weights[:split], sets[split:].T @ weights[split:]
    apart, together = first.var(axis=0).sum() + second.var(axis=0).sum(), (first + second).var(axis=0).sum()
    return weights * float(apart / together) if together > apart else weights


def _merge_duplicates(patterns: Sequence[TreePattern], sets: Flags, weights: Floats) -> Floats:
    """Among patterns with the same types and the same cases, move all the weight to the first."""
    first_of: dict[object, int] = {}
    merged = np.zeros_like(weights)
    for row, (pattern, own) in enumerate(zip(patterns, sets, strict=True)):
        merged[first_of.setdefault((*sorted(pattern.types), own.tobytes()), row)] += weights[row]
    return merged
