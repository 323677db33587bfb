"""The evidence of a set of cases for a class, and the bounds of a step that maximise it."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from chronoc.jit import Flags, Floats, Int64s
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import TreePattern, TreeStep
from chronoc.mining.discriminating.scanning import (
    BOUND_COST,
    UNBOUNDED,
    RateTable,
    fill_evidence,
    fill_first_delays,
)
from chronoc.model.rounding import round_between
from chronoc.recognition.domains import Rows

_COLUMNS = 1024
_TILTS = np.sinh(np.linspace(-5.5, 5.5, 67))


@dataclass(frozen=True, eq=False)
class EvidenceScorer:
    """Scores sets of cases against `residuals[case, class]`: true less predicted probability, centred on 0.

    The evidence of a set is -log p, where p is Chernoff's bound on the probability that a random set of
    the same size has so high a total residual. In the first round, it is half the G statistic.
    """

    residuals: Floats
    rates: RateTable

    @classmethod
    def of(cls, residuals: Floats) -> "EvidenceScorer":
        centred = residuals - residuals.mean(axis=0)
        least, spread = centred.min(axis=0), np.maximum(np.ptp(centred, axis=0), 1e-9)
        table = np.array([_rate_function(column) for column in ((centred - least) / spread).T])
        return cls(centred, RateTable(table, least, spread / (_COLUMNS - 1)))

    def only(self, labels: Sequence[int]) -> "EvidenceScorer":
        """The scorer for these classes alone, which are renumbered from 0."""
        return EvidenceScorer(self.residuals[:, labels], RateTable(*(part[labels] for part in self.rates)))

    def evidence(self, label: int, sizes: Floats, totals: Floats) -> Floats:
        """The evidence of sets with these sizes and total residuals: negative if against the class."""
        out = np.empty(len(sizes))
        sizes, totals = (np.array(column, np.float64) for column in (sizes, totals))
        fill_evidence(self.rates, label, len(self.residuals), sizes, totals, out)
        return out

    def of_sets(self, label: int, sets: Flags) -> Floats:
        """The evidence of each row of `sets`, which has a flag for each case."""
        return self.evidence(label, sets.sum(axis=1), np.einsum("sc,c->s", sets, self.residuals[:, label]))

    def of_set(self, label: int, cases: Flags) -> float:
        return float(self.of_sets(label, cases[None])[0])


def _rate_function(values: Floats) -> Floats:
    """The large-deviation rate of each mean from 0 to 1, for draws among `values`, which span that range."""
    levels, counts = np.unique(values.round(3), return_counts=True)
    tilted = np.exp(_TILTS[:, None] * levels) * (counts / len(values))
    moments = tilted.sum(axis=1)
    means = (tilted * levels).sum(axis=1) / moments
    # The rate is nearly a parabola, so interpolate its signed square root, which is nearly linear.
    roots = np.sign(_TILTS) * np.sqrt(np.maximum(_TILTS * means - np.log(moments), 0))
    rates: Floats = np.interp(np.linspace(0, 1, _COLUMNS), means, roots) ** 2
    return rates


_ABSENCE_SLACK = Fraction(1, 2)
"""Rounding lengthens an absence by about this share at most, since a long one is more often undecided."""


def fit_bounds(
    pattern: TreePattern, step: TreeStep, cases: Cases, scorer: EvidenceScorer, label: int
) -> TreePattern:
    """Fit the bounds of one step by coordinate ascent: the upper, the lower, then the upper again."""
    upper, lower = pattern.cut(step)
    anchors, targets = cases.rows(upper, step.parent), cases.rows(lower, step.name)
    first, last = cases.scan_input.observed
    forwards = _UpperBoundFitter(anchors, targets, (first, last), step.absent, cases, scorer, label)
    backwards = _UpperBoundFitter(
        _time_reversed(anchors), _time_reversed(targets), (-last, -first), step.absent, cases, scorer, label
    )
    low, high = step.low, step.high
    high = forwards.best(low, high)
    low = -backwards.best(-high, -low)
    return pattern.with_step(step._replace(low=low, high=forwards.best(low, high)))


def _time_reversed(rows: Rows) -> Rows:
    """Reverse time, so that a lower bound can be fitted as an upper one. Group g becomes `~g`."""
    return Rows(~rows.groups[::-1], -rows.dates[::-1], rows.positions[::-1].copy())


class _UpperBoundFitter:
    """Chooses the upper bound of a step, given its lower bound."""

    def __init__(
        self,
        anchors: Rows,
        targets: Rows,
        observed: tuple[int, int],
        absent: bool,
        cases: Cases,
        scorer: EvidenceScorer,
        label: int,
    ) -> None:
        self._anchors, self._targets, self._observed, self._absent = anchors, targets, observed, absent
        self._cases, self._scorer, self._label = cases, scorer, label

    def best(self, low: int, otherwise: int) -> int:
        """The bound with most evidence net of its cost, or `otherwise` if that is against the class."""
        thresholds = self._thresholds(low)
        order = np.argsort(thresholds, kind="stable")
        # Every bound from `least[n]` to `most[n]` splits the sorted cases at position `places[n]`.
        thresholds = np.concatenate([[low], thresholds[order], [UNBOUNDED + 1]])
        least = np.maximum(thresholds[:-1], low)
        most = np.minimum(
            np.where(thresholds[1:] == UNBOUNDED, UNBOUNDED, thresholds[1:] - 1),
            self._cases.scan_input.window,
        )
        places = np.flatnonzero((least <= most) & (least < UNBOUNDED))
        if not len(places):
            return otherwise
        least, most = least[places], most[places]
        totals = np.append(0, np.cumsum(self._scorer.residuals[order, self._label]))[places]
        sizes, totals = (len(order) - places, -totals) if self._absent else (places, totals)
        evidence = self._scorer.evidence(self._label, sizes.astype(np.float64), totals)
        free = (least <= 0) & (most >= -1) | (most == self._cases.scan_input.window) & (not self._absent)
        choice = int(np.argmax(evidence - BOUND_COST * ~free))
        return (
            self._simplest_bound(int(least[choice]), int(most[choice]), low)
            if evidence[choice] > 0
            else otherwise
        )

    def _thresholds(self, low: int) -> Int64s:
        """For each case, the least upper bound at which it matches or, for an absence, stops matching."""
        anchors, delays = self._anchors, np.empty(self._anchors.size, np.int64)
        fill_first_delays(anchors, self._targets, low, delays)
        cases = self._cases.scan_input.case_of[np.maximum(anchors.groups, ~anchors.groups)]
        thresholds = np.full(len(self._cases), -UNBOUNDED if self._absent else UNBOUNDED)
        if self._absent:
            first, last = self._observed
            seen = anchors.dates + low >= first
            np.maximum.at(thresholds, cases[seen], np.minimum(delays, last + 1 - anchors.dates)[seen])
        else:
            np.minimum.at(thresholds, cases, delays)
        return thresholds

    def _simplest_bound(self, least: int, most: int, low: int) -> int:
        """Choose among equivalent bounds: one that only orders the events, no bound, or a round middle."""
        if least <= 0 and most >= -1:
            return 0 if least == 0 or (self._absent and most >= 0) else -1
        if self._absent:
            most = min(most, least + int(2 * _ABSENCE_SLACK * (least - low)))
        elif most == self._cases.scan_input.window:
            return most
        return round_between(least, most, self._cases.log.clock)
