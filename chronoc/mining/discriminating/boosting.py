"""Boosting: each round adds the patterns that best explain the cases that are still misclassified."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s
from chronoc.mining.discriminating.bounds import Contrast
from chronoc.mining.discriminating.candidates import Candidate, Proposer, allowance
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.ensemble import Ensemble, chorus
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.weighing import Tally, taken_over, weigh
from chronoc.mining.options import MiningOptions
from chronoc.progress import notes, stage

ROUNDS = 5
TRIES_A_ROUND = 6
COUNTS_A_ROUND = 16
TREES_A_ROUND = 4
"""For each class: the seeds that are grown, and the counts and the trees that are kept."""
HOPELESS = -4.0
"""A seed this far short of significance is not grown."""
SURE = 3.5
PLAUSIBLE = 1.5
"""With no margin above these, the labels may well be random: there is a warning, or no result."""
ALIKE = 0.9
"""Two patterns that share a type and this share of their cases are one."""
SEARCH_RIDGE = 3.0
"""Strong, so that each class keeps looking for other signs than its first."""
CERTAIN = 12.0
"""A margin that luck has no part in, however wide the search."""
TRUST_POWER = 0.75
ABSENCE_TRUST = 0.6
"""An absence may be undecided in another log, so a presence that says the same takes most of the weight."""
SLACK = 2.0
"""Added to evidence and to margin, so that one at the very threshold keeps some weight."""


def search(cases: Cases, classes: int, steering: MiningOptions) -> list[Candidate]:
    truth = np.eye(classes)[cases.labels]
    kept, chances = _Kept(steering.least_sequences(len(cases))), truth.mean(axis=0)
    proposer = Proposer(cases, classes, steering)
    with stage("telling the classes apart", ROUNDS) as advance:
        for _ in range(ROUNDS if cases.types else 0):
            known = len(kept)
            tried, surety = _round(proposer, Contrast.of(truth - chances), kept)
            if not known and surety < SURE:
                return _doubtful([c for c in tried if kept.is_frequent(c)], kept, surety, cases)
            if len(kept) == known:
                break
            matched = np.array([candidate.matched for candidate in kept])
            weights = weigh(matched, cases.labels, classes, trust_in(kept), SEARCH_RIDGE, 0, steps=40)
            chances = weights.chances(matched)
            advance(1)
    return kept


class _Kept(list[Candidate]):
    def __init__(self, least_cases: int) -> None:
        self._least_cases = max(least_cases, 1)
        self._real: set[str] = set()

    def relief(self, kind: str, margins: Floats) -> tuple[float, float]:
        """The `allowance`, though none for a kind of pattern that has never stood out from chance."""
        relief, surety = allowance(margins)
        if surety >= (SURE if self else PLAUSIBLE):
            self._real.add(kind)
        return relief if kind in self._real else 0.0, surety

    def is_frequent(self, candidate: Candidate) -> bool:
        return bool(candidate.matched.sum() >= self._least_cases)

    def admit(self, candidates: Iterable[Candidate], relief: float, most: int) -> None:
        """Add the first few that are significant, frequent enough and new."""
        good = (c for c in candidates if c.margin + relief > 0 and self.is_frequent(c))
        for candidate in islice((c for c in good if not any(_alike(c, other) for other in self)), most):
            self.append(candidate._replace(margin=candidate.margin + relief))


def _round(proposer: Proposer, contrast: Contrast, kept: _Kept) -> tuple[list[Candidate], float]:
    """Add the best for each class. Return all that were tried, and how sure it is that any is real."""
    classes, is_first = contrast.residuals.shape[1], not kept
    counts = [proposer.counts(contrast, label) for label in range(classes)]
    # With two classes, a count speaks for one exactly as it speaks against the other.
    distinct = counts[: classes if classes > 2 else 1]
    count_relief, count_surety = kept.relief("counts", np.array([c.margin for own in distinct for c in own]))
    steps = proposer.scan(contrast)
    step_relief, step_surety = kept.relief("steps", steps.score)
    tried = []
    for label in range(classes):
        seeds = islice(_varied(proposer.seeds(steps, label), step_relief), TRIES_A_ROUND)
        trees = sorted((proposer.developed(seed, contrast, label) for seed in seeds), key=lambda c: -c.margin)
        if is_first and trees and trees[0].margin > 0:
            trees[0] = proposer.polished(trees[0], contrast)
        kept.admit(counts[label], count_relief, COUNTS_A_ROUND)
        kept.admit(trees, step_relief, TREES_A_ROUND)
        tried += [*counts[label], *trees]
    return tried, max(count_surety, step_surety, *(candidate.margin for candidate in tried))


def _doubtful(tried: Sequence[Candidate], kept: _Kept, surety: float, cases: Cases) -> list[Candidate]:
    """What to return where nothing is sure. A handful of sequences never is, yet may be parted exactly."""
    exact = {
        candidate.label: candidate._replace(margin=candidate.evidence)
        for candidate in sorted(tried, key=lambda candidate: candidate.margin)
        if np.array_equal(candidate.matched, cases.labels == candidate.label)
    }
    found = list(exact.values()) or (kept if surety >= PLAUSIBLE else [])
    if found:
        notes.warning(
            "the evidence is slight, so these may be chance. Test them with diagnose on other data."
        )
    return found


def trust_in(candidates: Sequence[Candidate]) -> Floats:
    """How much weight each may take: less where most of its evidence is the luck of a wide search."""
    shares = np.array([(c.margin + SLACK) / (c.evidence + SLACK) for c in candidates])
    shares = np.maximum(shares, [c.margin / CERTAIN for c in candidates])
    absences = np.array([c.pattern.has_absence for c in candidates])
    trust: Floats = np.clip(shares, 0, 1) ** TRUST_POWER * np.where(absences, ABSENCE_TRUST, 1)
    return trust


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


def _alike(one: Candidate, other: Candidate) -> bool:
    share_a_type = not set(one.pattern.types).isdisjoint(other.pattern.types)
    return share_a_type and _overlap(one.matched, other.matched) >= ALIKE


def _overlap(first: Flags, second: Flags) -> float:
    """Intersection over union, of the sets or of the rest, whichever are fewer."""
    differing, shared = np.count_nonzero(first ^ second), np.count_nonzero(first & second)
    shared = min(shared, len(first) - differing - shared)
    return shared / (shared + differing) if differing else 1.0


RIDGE = 1.0
LASSO = 0.1
FAINT = 0.02
"""A pattern that moves the support by less than this share of what the loudest does is left out."""
MOST_OF_THE_CHORUS = 400
CHORUS_TRUST = 0.3
"""So that a pattern which is significant alone comes before a sign of the chorus."""
_STEPS = 300


class Learnt(NamedTuple):
    """`trust` is the share of each pattern's evidence that counts towards its rank."""

    patterns: list[Pattern]
    votes: Floats
    trust: Floats


def learn(cases: Cases, classes: int, steering: MiningOptions) -> Learnt:
    """What the search chose fits the cases too well to leave the chorus a say, so each is weighed apart."""
    found = search(cases, classes, steering)
    sets = np.array([candidate.matched for candidate in found], np.bool_).reshape(len(found), len(cases))
    trust = trust_in(found)
    scales = trust * Tally.of(sets, cases.labels, classes).purity
    lead = weigh(sets, cases.labels, classes, scales, RIDGE, LASSO, _STEPS)
    silence = Ensemble([], sets[:0], lead.votes[:0])
    faint = silence if _is_settled(found, cases.labels, classes) else chorus(cases, classes, steering)

    patterns = [*(candidate.pattern for candidate in found), *faint.patterns]
    sets = np.concatenate([sets, faint.sets])
    votes = _merged(patterns, sets, _discounted(np.concatenate([lead.votes, faint.votes]), sets, len(found)))
    loudness = np.ptp(votes, axis=1) * sets.std(axis=1)
    loud = np.flatnonzero(loudness > FAINT * loudness.max(initial=0))
    loudest = loud[np.argsort(-loudness[loud], kind="stable")]
    rows = np.append(loud[loud < len(found)], loudest[loudest >= len(found)][:MOST_OF_THE_CHORUS])
    trust = np.append(trust, np.full(len(faint.patterns), CHORUS_TRUST))
    return Learnt([patterns[row] for row in rows], taken_over(votes, sets, rows), trust[rows])


def _is_settled(found: Sequence[Candidate], labels: Int32s, classes: int) -> bool:
    """Whether every class, bar one, is exactly the cases of some simple pattern."""
    simple = (one for one in found if len(one.pattern.steps) < 2 and one.margin > SURE)
    return (
        len({one.label for one in simple if np.array_equal(one.matched, labels == one.label)}) >= classes - 1
    )


def _discounted(votes: Floats, sets: Flags, split: int) -> Floats:
    """Two opinions, before and after `split`, add up if independent and are averaged if they are one."""
    first, second = sets[:split].T @ votes[:split], sets[split:].T @ votes[split:]
    apart, together = first.var(axis=0).sum() + second.var(axis=0).sum(), (first + second).var(axis=0).sum()
    return votes * float(apart / together) if together > apart else votes


def _merged(patterns: Sequence[Pattern], sets: Flags, votes: Floats) -> Floats:
    """Of patterns with the same types and the same cases, the first gets the votes of all."""
    first_of: dict[object, int] = {}
    merged = np.zeros_like(votes)
    for row, (pattern, own) in enumerate(zip(patterns, sets, strict=True)):
        merged[first_of.setdefault((*sorted(pattern.types), own.tobytes()), row)] += votes[row]
    return merged
