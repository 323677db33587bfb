"""The bounds of one step that speak most for a class, set in the middle of the gap that the cases leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from chronoc.jit import Flags, Floats, Int64s
from chronoc.mining.discriminating.cases import Cases
from chronoc.mining.discriminating.patterns import Pattern, Step
from chronoc.mining.discriminating.scanning import BOUND_COST, FAR, Rates, fill_evidence, fill_first_delays
from chronoc.mining.rounding import round_between
from chronoc.recognition.domains import Rows

_COLUMNS = 1024
_TILTS = np.sinh(np.linspace(-5.5, 5.5, 67))


@dataclass(frozen=True, eq=False)
class Contrast:
    """`residuals[case, class]` is how much more the case is of the class than predicted, centred on 0.

    The *evidence* of a set of cases is minus the log of the chance (Chernoff's bound) that a random set of
    its size has so high a total. Before anything is predicted, it is half the G statistic of the 2x2 table.
    """

    residuals: Floats
    rates: Rates

    @classmethod
    def of(cls, residuals: Floats) -> "Contrast":
        centred = residuals - residuals.mean(axis=0)
        least, spread = centred.min(axis=0), np.maximum(np.ptp(centred, axis=0), 1e-9)
        table = np.array([_rates(column) for column in ((centred - least) / spread).T])
        return cls(centred, Rates(table, least, spread / (_COLUMNS - 1)))

    def only(self, labels: Sequence[int]) -> "Contrast":
        return Contrast(self.residuals[:, labels], Rates(*(part[labels] for part in self.rates)))

    def evidence(self, label: int, sizes: Floats, totals: Floats) -> Floats:
        """Of sets with these sizes and total residuals. It is negative where they speak against the class."""
        out = np.empty(len(sizes))
        sizes, totals = (np.array(column, np.float64) for column in (sizes, totals))
        fill_evidence(self.rates, label, len(self.residuals), sizes, totals, out)
        return out

    def of_sets(self, label: int, sets: Flags) -> Floats:
        """The evidence of each row of `sets`, which has a flag for each case."""
        return self.evidence(label, sets.sum(axis=1), np.einsum("sc,c->s", sets, self.residuals[:, label]))

    def of_set(self, label: int, cases: Flags) -> float:
        return float(self.of_sets(label, cases[None])[0])


def _rates(values: Floats) -> Floats:
    """The large-deviation rate of each mean from 0 to 1, for draws among `values`, which span that range."""
    levels, counts = np.unique(values.round(3), return_counts=True)
    tilted = np.exp(_TILTS[:, None] * levels) * (counts / len(values))
    moments = tilted.sum(axis=1)
    means = (tilted * levels).sum(axis=1) / moments
    # The rate is nearly a parabola, so its signed root is nearly a line.
    roots = np.sign(_TILTS) * np.sqrt(np.maximum(_TILTS * means - np.log(moments), 0))
    rates: Floats = np.interp(np.linspace(0, 1, _COLUMNS), means, roots) ** 2
    return rates


_ABSENCE_MARGIN = Fraction(1, 2)
"""An absence outlasts what it needs by at most this share, since a longer one is oftener undecided."""


def fitted(pattern: Pattern, step: Step, cases: Cases, contrast: Contrast, label: int) -> Pattern:
    """The pattern with each end of one step moved to its best place, given the other."""
    upper, lower = pattern.cut(step)
    anchors, targets = cases.rows(upper, step.parent), cases.rows(lower, step.name)
    first, last = cases.scene.observed
    forwards = _End(anchors, targets, (first, last), step.absent, cases, contrast, label)
    backwards = _End(
        _mirrored(anchors), _mirrored(targets), (-last, -first), step.absent, cases, contrast, label
    )
    low, high = step.low, step.high
    high = forwards.best(low, high)
    low = -backwards.best(-high, -low)
    return pattern.with_step(step._replace(low=low, high=forwards.best(low, high)))


def _mirrored(rows: Rows) -> Rows:
    """Time run backwards, so that a lower bound is an upper one. `~` undoes itself."""
    return Rows(~rows.groups[::-1], -rows.dates[::-1], rows.positions[::-1].copy())


class _End:
    """Chooses the upper bound of a step."""

    def __init__(
        self,
        anchors: Rows,
        targets: Rows,
        observed: tuple[int, int],
        absent: bool,
        cases: Cases,
        contrast: Contrast,
        label: int,
    ) -> None:
        self._anchors, self._targets, self._observed, self._absent = anchors, targets, observed, absent
        self._cases, self._contrast, self._label = cases, contrast, label

    def best(self, low: int, otherwise: int) -> int:
        turns = self._turning_points(low)
        order = np.argsort(turns, kind="stable")
        # Any bound from `least[n]` to `most[n]` parts the cases after the first `places[n]` of them.
        turns = np.concatenate([[low], turns[order], [FAR + 1]])
        least = np.maximum(turns[:-1], low)
        most = np.minimum(np.where(turns[1:] == FAR, FAR, turns[1:] - 1), self._cases.scene.window)
        places = np.flatnonzero((least <= most) & (least < FAR))
        if not len(places):
            return otherwise
        least, most = least[places], most[places]
        totals = np.append(0, np.cumsum(self._contrast.residuals[order, self._label]))[places]
        sizes, totals = (len(order) - places, -totals) if self._absent else (places, totals)
        evidence = self._contrast.evidence(self._label, sizes.astype(np.float64), totals)
        free = (least <= 0) & (most >= -1) | (most == self._cases.scene.window) & (not self._absent)
        choice = int(np.argmax(evidence - BOUND_COST * ~free))
        return (
            self._between(int(least[choice]), int(most[choice]), low) if evidence[choice] > 0 else otherwise
        )

    def _turning_points(self, low: int) -> Int64s:
        """For each case, the least upper bound at which it starts to match; or stops, for an absence."""
        anchors, delays = self._anchors, np.empty(self._anchors.size, np.int64)
        fill_first_delays(anchors, self._targets, low, delays)
        cases = self._cases.scene.case_of[np.maximum(anchors.groups, ~anchors.groups)]
        turns = np.full(len(self._cases), -FAR if self._absent else FAR)
        if self._absent:
            first, last = self._observed
            seen = anchors.dates + low >= first
            np.maximum.at(turns, cases[seen], np.minimum(delays, last + 1 - anchors.dates)[seen])
        else:
            np.minimum.at(turns, cases, delays)
        return turns

    def _between(self, least: int, most: int, low: int) -> int:
        if least <= 0 and most >= -1:
            return 0 if least == 0 or (self._absent and most >= 0) else -1
        if self._absent:
            most = min(most, least + int(2 * _ABSENCE_MARGIN * (least - low)))
        elif most == self._cases.scene.window:
            return most
        return round_between(least, most, self._cases.log.clock)
