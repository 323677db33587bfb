"""How strongly a set of cases speaks for a class, beyond what is known of them already."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chronoc.jit import Flags, Floats
from chronoc.mining.discriminating.scanning import Rates, fill_evidence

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
