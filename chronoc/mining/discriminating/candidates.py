"""The candidates of one boosting round: counts of a type, and trees grown greedily from the best pairs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from math import log
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, on_threads
from chronoc.mining.discriminating.bounds import EvidenceScorer, fit_bounds
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.ensemble import count_features
from chronoc.mining.discriminating.patterns import TreePattern
from chronoc.mining.discriminating.scanning import ABSENT, BOUND_COST, BestIntervals, scan
from chronoc.mining.options import MiningOptions, in_unit_of
from chronoc.model import Interval

DEFAULT_SIZE = 5
COUNTS_PER_TYPE = 2
STEP_COST = 2.0
"""The penalty, in nats, for choosing the shape of a step's interval. Its type and bounds cost extra."""
ABSENCE_COST = 1.0
"""An extra penalty, so that a presence wins a tie. An absence can be undecided at the log's edge."""


class ScoredPattern(NamedTuple):
    """The cases that a pattern `matched`, its `evidence` for class `label`, and that less its penalties."""

    pattern: TreePattern
    label: int
    matched: Flags
    evidence: float
    margin: float


class PatternProposer:
    """Proposes patterns, and scores them against the current residuals.

    Each choice among n options is penalised by log n, which is about what the best of n gains by chance.
    Trees start from every type, unless the user requires types or extends a chronicle: then they start there.
    """

    def __init__(self, cases: Cases, classes: int, options: MiningOptions) -> None:
        self._cases, self._max_size = cases, options.max_size or max(DEFAULT_SIZE, options.least_size)
        self._class_cost = log(classes) if classes > 2 else 0.0
        self._within = None if options.window is None else cases.log.clock.delay(cases.scan_input.window)
        self._has_required_root = bool(options.least_size)
        roots = (
            [self._required_root(options)]
            if self._has_required_root
            else [TreePattern.of_type(name) for name in cases.timed_types]
        )
        self._anchors = [(self._within_window(root), event.name) for root in roots for event in root.events]
        self._root_cost = 0.0 if self._has_required_root else cases.type_cost
        self._counts = count_features(cases, options)
        self._type_sets = cases.counts[: len(cases.timed_types)] > 0

    def counts(self, scorer: EvidenceScorer, label: int) -> list[ScoredPattern]:
        """Patterns of "at least n rows of a type" with most evidence for or against the class, best first."""
        evidence = np.abs(scorer.of_sets(label, self._counts.sets))
        margins = evidence - [BOUND_COST / 2 * (rows > 1) for _, rows in self._counts.thresholds]
        margins -= self._root_cost + self._class_cost
        best, tried = [], Counter[str]()
        for at in np.argsort(-margins, kind="stable")[: np.count_nonzero(evidence > 1)]:
            name, _ = self._counts.thresholds[at]
            tried[name] += 1
            if tried[name] <= COUNTS_PER_TYPE:
                pattern = self._counts.pattern(at)
                best.append(ScoredPattern(pattern, label, self._counts.sets[at], evidence[at], margins[at]))
        return best

    def scan(self, scorer: EvidenceScorer) -> BestIntervals:
        """The best step from each starting event, as `[anchor, type, kind, class]`, scored by its margin."""
        cases = self._cases
        rows = [cases.rows(*anchor) for anchor in self._anchors]
        scans = on_threads(lambda own: scan(own, cases.scan_input, scorer.residuals, scorer.rates), rows)
        best = BestIntervals(*map(np.array, zip(*scans, strict=True)))
        best.score[best.score <= 0] = -np.inf
        root_sets = np.array([cases.flags(one_class.groups) for one_class in rows])
        for label in range(scorer.residuals.shape[1]):
            # Credit a step only with the evidence beyond that of its anchor or its type alone.
            alone = np.maximum(scorer.of_sets(label, root_sets), self._root_cost)[:, None]
            of_type = scorer.of_sets(label, self._type_sets) * (not self._has_required_root)
            best.score[..., label] -= np.maximum(alone, of_type)[..., None]
        best.score[:] -= cases.type_cost + STEP_COST + self._class_cost
        best.score[:, :, ABSENT] -= ABSENCE_COST
        for anchor, (root, _) in enumerate(self._anchors):
            if len(root.events) >= self._max_size:
                best.score[anchor, :, :ABSENT] = -np.inf
        return best

    def seeds(self, best: BestIntervals, label: int) -> Iterator[tuple[TreePattern, float]]:
        """The scanned steps for one class and their margins, best first."""
        if self._has_required_root:
            yield self._anchors[0][0], 0.0
        margins = best.score[..., label]
        for flat in np.argsort(-margins, axis=None, kind="stable"):
            anchor, type_, kind = at = tuple(map(int, np.unravel_index(flat, margins.shape)))
            low, high = int(best.low[*at, label]), int(best.high[*at, label])
            if np.isfinite(margins[at]):
                root, event = self._anchors[anchor]
                seed = root.grown(event, self._cases.timed_types[type_], low, high, kind == ABSENT)
                yield seed, float(margins[at])

    def grow(self, seed: TreePattern, scorer: EvidenceScorer, label: int) -> ScoredPattern:
        """Fit a seed's bounds, add steps while the margin rises, then remove those that do not raise it."""
        one_class = scorer.only([label])
        best = self._scored(self._refitted(seed, one_class), scorer, label)
        while (grown := self._with_best_step(best.pattern, one_class, best.evidence)) is not None:
            candidate = self._scored(self._refitted(grown, one_class), scorer, label)
            if candidate.margin <= best.margin:
                break
            best = candidate
        while simpler := self._pruned(best, scorer):
            best = simpler
        return best

    def _pruned(self, candidate: ScoredPattern, scorer: EvidenceScorer) -> ScoredPattern | None:
        """The best pattern with one step fewer, if its margin is no lower."""
        if len(candidate.pattern.steps) < 2:
            return None
        others = (self._scored(pattern, scorer, candidate.label) for pattern in candidate.pattern.prunings())
        return max((c for c in others if c.margin >= candidate.margin), key=lambda c: c.margin, default=None)

    def _scored(self, pattern: TreePattern, scorer: EvidenceScorer, label: int) -> ScoredPattern:
        """Score a pattern on the cases that the recogniser matches."""
        cases = self._cases
        matched = cases.matched(pattern)
        evidence = min(
            scorer.of_set(label, flags) for flags in (matched, *cases.alternative_matches(pattern))
        )
        choices = sum(
            cases.type_cost + STEP_COST + ABSENCE_COST * s.absent for s in pattern.steps if not s.required
        )
        cost = choices + sum(step.bound_cost for step in pattern.steps) + self._class_cost
        if not self._has_required_root:
            sets = np.array([cases.flags(cases.rows_of(event.selector).groups) for event in pattern.events])
            cost += max(self._root_cost, scorer.of_sets(label, sets).max())
        return ScoredPattern(pattern, label, matched, evidence, evidence - cost)

    def _refitted(self, pattern: TreePattern, one_class: EvidenceScorer) -> TreePattern:
        for place in reversed(range(len(pattern.steps))):
            pattern = fit_bounds(pattern, pattern.steps[place], self._cases, one_class, 0)
        return pattern

    def _with_best_step(
        self, pattern: TreePattern, one_class: EvidenceScorer, evidence: float
    ) -> TreePattern | None:
        """The pattern with its best further step, if one adds more evidence than it costs."""
        cases, best, needed = self._cases, None, evidence + self._cases.type_cost + STEP_COST
        matched = cases.matched(pattern)
        if one_class.of_set(0, matched & (one_class.residuals[:, 0] > 0)) <= needed:
            return None  # even a step that removed every false match would not pay
        for event in pattern.events:
            found = scan(
                cases.rows(pattern, event.name), cases.scan_input, one_class.residuals, one_class.rates
            )
            scores = found.score[..., 0] - np.array([0, ABSENCE_COST])
            scores[:, :ABSENT] *= len(pattern.events) < self._max_size
            scores[:, ABSENT] *= not pattern.has_absence
            if scores.size and scores.max() > needed:
                type_, kind = at = tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))
                low, high = int(found.low[*at, 0]), int(found.high[*at, 0])
                best = pattern.grown(event.name, cases.timed_types[type_], low, high, kind == ABSENT)
                needed = scores.max()
        return best

    def _required_root(self, options: MiningOptions) -> TreePattern:
        """The chronicle to extend, and the required types at any delay from it."""
        missing = sorted(options.missing(options.given_types))
        if options.extend is None:
            root = TreePattern.of_type(missing.pop(0)).root
        else:
            root = in_unit_of(self._cases.log.clock, options.extend)
        pattern = TreePattern(root, root_required=True)
        window = self._cases.scan_input.window
        for name in missing:
            pattern = pattern.grown(
                pattern.events[0].name, name, -window, window, absent=False, required=True
            )
        return pattern

    def _within_window(self, pattern: TreePattern) -> TreePattern:
        """Limit the pattern's duration to the user's window."""
        if self._within is None:
            return pattern
        within = Interval(max=Fraction(self._within)) & (pattern.root.within or Interval())
        return replace(pattern, root=replace(pattern.root, within=within))
