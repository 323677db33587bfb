"""One round of the search: the patterns that say most about what is still unexplained."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import log
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, on_threads
from chronoc.mining.discriminating.bounds import Contrast, fitted
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.ensemble import counted
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import ABSENT, BOUND_COST, Best, scan
from chronoc.mining.discriminating.separating import separated
from chronoc.mining.options import MiningOptions, in_unit_of
from chronoc.model import Interval

DEFAULT_SIZE = 5
COUNTS_A_TYPE = 2
STEP_COST = 2.0
"""What choosing among the shapes of an interval gains by chance, beside its type and its bounds."""
ABSENCE_COST = 1.0
"""Where an absence and a presence say as much, the presence wins: it needs no period to be observed."""


class Candidate(NamedTuple):
    """`margin` is the `evidence` for class `label` beyond what the best of so many tries has by chance."""

    pattern: Pattern
    label: int
    matched: Flags
    evidence: float
    margin: float


class Proposer:
    """Proposes counts of one type, and trees of steps grown from the best pairs."""

    def __init__(self, cases: Cases, classes: int, steering: MiningOptions) -> None:
        self._cases, self._max_size = cases, steering.max_size or max(DEFAULT_SIZE, steering.least_size)
        self._class_cost = log(classes) if classes > 2 else 0.0
        self._within = None if steering.window is None else cases.log.clock.delay(cases.scene.window)
        self._timed = cases.types[: len(cases.scene.starts) - 1]
        self._steered = bool(steering.least_size)
        roots = [self._asked(steering)] if self._steered else [Pattern.of_type(name) for name in self._timed]
        self._anchors = [(self._limited(root), event.name) for root in roots for event in root.events]
        self._root_cost = 0.0 if self._steered else cases.type_cost
        self._counted, self._count_sets = counted(cases, steering)
        self._type_sets = cases.counts[: len(self._timed)] > 0

    def counts(self, contrast: Contrast, label: int) -> list[Candidate]:
        """For each type, the least numbers of rows that say most for or against the class; best first."""
        evidence = np.abs(contrast.of_sets(label, self._count_sets))
        margins = evidence - [BOUND_COST / 2 * (rows > 1) for _, rows in self._counted]
        margins -= self._root_cost + self._class_cost
        best, tried = [], Counter[str]()
        for at in np.argsort(-margins, kind="stable")[: np.count_nonzero(evidence > 1)]:
            name, rows = self._counted[at]
            tried[name] += 1
            if tried[name] <= COUNTS_A_TYPE:
                pattern = Pattern.of_type(name, rows)
                best.append(Candidate(pattern, label, self._count_sets[at], evidence[at], margins[at]))
        return best

    def scan(self, contrast: Contrast) -> Best:
        """The best step from each starting event, as `[anchor, type, kind, class]`, scored by its margin."""
        cases = self._cases
        rows = [cases.rows(*anchor) for anchor in self._anchors]
        scans = on_threads(lambda own: scan(own, cases.scene, contrast.residuals, contrast.rates), rows)
        best = Best(*map(np.array, zip(*scans, strict=True)))
        best.score[best.score <= 0] = -np.inf
        root_sets = np.array([cases.flags(own.groups) for own in rows])
        for label in range(contrast.residuals.shape[1]):
            # A step has to add to what its anchor, or its type, says alone.
            alone = np.maximum(contrast.of_sets(label, root_sets), self._root_cost)[:, None]
            of_type = contrast.of_sets(label, self._type_sets) * (not self._steered)
            best.score[..., label] -= np.maximum(alone, of_type)[..., None]
        best.score[:] -= cases.type_cost + STEP_COST + self._class_cost
        best.score[:, :, ABSENT] -= ABSENCE_COST
        for anchor, (root, _) in enumerate(self._anchors):
            if len(root.events) >= self._max_size:
                best.score[anchor, :, :ABSENT] = -np.inf
        return best

    def seeds(self, best: Best, label: int) -> Iterator[tuple[Pattern, float]]:
        """The scanned steps for one class and their margins, best first."""
        if self._steered:
            yield self._anchors[0][0], 0.0
        margins = best.score[..., label]
        for flat in np.argsort(-margins, axis=None, kind="stable"):
            anchor, type_, kind = at = tuple(map(int, np.unravel_index(flat, margins.shape)))
            low, high = int(best.low[*at, label]), int(best.high[*at, label])
            if np.isfinite(margins[at]):
                root, event = self._anchors[anchor]
                yield root.grown(event, self._timed[type_], low, high, kind == ABSENT), float(margins[at])

    def developed(self, seed: Pattern, contrast: Contrast, label: int) -> Candidate:
        """A seed with exact bounds, every further step that pays its cost, and none that does not."""
        own = contrast.only([label])
        best = self._judged(self._refitted(seed, own), contrast, label)
        while (grown := self._grown(best.pattern, own, best.evidence)) is not None:
            candidate = self._judged(self._refitted(grown, own), contrast, label)
            if candidate.margin <= best.margin:
                break
            best = candidate
        while simpler := self._pruned(best, contrast):
            best = simpler
        return best

    def polished(self, candidate: Candidate, contrast: Contrast) -> Candidate:
        """With the bounds that CP-SAT finds to separate its class best."""
        label = candidate.label
        pattern = separated(candidate.pattern, self._cases, self._cases.labels == label)
        if pattern == candidate.pattern:
            return candidate
        other = self._judged(self._refitted(pattern, contrast.only([label])), contrast, label)
        return other if other.margin > candidate.margin else candidate

    def _pruned(self, candidate: Candidate, contrast: Contrast) -> Candidate | None:
        if len(candidate.pattern.steps) < 2:
            return None
        others = (
            self._judged(pattern, contrast, candidate.label) for pattern in candidate.pattern.prunings()
        )
        return max((c for c in others if c.margin >= candidate.margin), key=lambda c: c.margin, default=None)

    def _judged(self, pattern: Pattern, contrast: Contrast, label: int) -> Candidate:
        """By the recogniser's own matches."""
        cases = self._cases
        matched = cases.matched(pattern)
        evidence = min(contrast.of_set(label, flags) for flags in (matched, *cases.doubts(pattern)))
        choices = sum(
            cases.type_cost + STEP_COST + ABSENCE_COST * s.absent for s in pattern.steps if not s.required
        )
        cost = choices + sum(step.bound_cost for step in pattern.steps) + self._class_cost
        if not self._steered:
            sets = np.array([cases.flags(cases.rows_of(event.selector).groups) for event in pattern.events])
            cost += max(self._root_cost, contrast.of_sets(label, sets).max())
        return Candidate(pattern, label, matched, evidence, evidence - cost)

    def _refitted(self, pattern: Pattern, own: Contrast) -> Pattern:
        for place in reversed(range(len(pattern.steps))):
            pattern = fitted(pattern, pattern.steps[place], self._cases, own, 0)
        return pattern

    def _grown(self, pattern: Pattern, own: Contrast, evidence: float) -> Pattern | None:
        cases, best, needed = self._cases, None, evidence + self._cases.type_cost + STEP_COST
        matched = cases.matched(pattern)
        if own.of_set(0, matched & (own.residuals[:, 0] > 0)) <= needed:
            return None  # not even shedding every other case would pay
        for event in pattern.events:
            found = scan(cases.rows(pattern, event.name), cases.scene, own.residuals, own.rates)
            scores = found.score[..., 0] - np.array([0, ABSENCE_COST])
            scores[:, :ABSENT] *= len(pattern.events) < self._max_size
            scores[:, ABSENT] *= not pattern.has_absence
            if scores.size and scores.max() > needed:
                type_, kind = at = tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))
                low, high = int(found.low[*at, 0]), int(found.high[*at, 0])
                best = pattern.grown(event.name, self._timed[type_], low, high, kind == ABSENT)
                needed = scores.max()
        return best

    def _asked(self, steering: MiningOptions) -> Pattern:
        """The chronicle to extend, and the required types at any delay from it."""
        missing = sorted(steering.missing(steering.given_types))
        if steering.extend is None:
            root = Pattern.of_type(missing.pop(0)).root
            pattern = Pattern(replace(root, name="required"))
        else:
            pattern = Pattern(in_unit_of(self._cases.log.clock, steering.extend))
        window = self._cases.scene.window
        for name in missing:
            pattern = pattern.grown(
                pattern.events[0].name, name, -window, window, absent=False, required=True
            )
        return pattern

    def _limited(self, pattern: Pattern) -> Pattern:
        if self._within is None:
            return pattern
        within = Interval(max=Fraction(self._within)) & (pattern.root.within or Interval())
        return replace(pattern, root=replace(pattern.root, within=within))


def allowance(margins: Floats) -> tuple[float, float]:
    """How far below 0 a margin may be, and how sure it is that any is real.

    Among n tries, the best has about log n by chance, but the rth best only log(n / r) (Benjamini and
    Hochberg, 1995): where much is real, less is asked of each.
    """
    ranked = -np.sort(-margins, axis=None)
    relief = np.log(np.arange(1, len(ranked) + 1))
    passing = np.flatnonzero(ranked + relief > 0)
    return (float(relief[passing[-1]]), float((ranked + relief).max())) if len(passing) else (0.0, 0.0)
