"""The rate of a rule in groups of triggers: those that the user names, and those where it differs most."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse
from math import log
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.conformance.rule import Conformance, Tally
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.cells import as_numbers, as_value, compared_cells
from chronoc.logs.computed import WEEKDAYS, computation
from chronoc.logs.eventlog import EventLog
from chronoc.logs.numbers import plainly_spelled
from chronoc.recognition.nesting import is_hidden
from chronoc.recognition.triggers import MET, OUTCOMES, PENDING

Floats = NDArray[np.float64]

FALSE_ALARMS = 0.05
"""The most that the chance can be of naming any value, in a log where no attribute matters."""
_MANY_NUMBERS = 12
"""An attribute with more distinct numbers than this is split at its deciles."""


class TriggerGroup(NamedTuple):
    """The triggers that have these values. An empty cell is None."""

    by: dict[str, str | int | None]
    tally: Tally


def groups_of(rule: Conformance, by: Sequence[str]) -> list[TriggerGroup]:
    """The groups, in the order of their values."""
    if not by:
        return []
    keys = [_group_values(rule.log, name, rule.positions).alias(str(n)) for n, name in enumerate(by)]
    names = [key.name for key in keys]
    tallies = ((pl.col("outcome") == code).sum().alias(name) for code, name in enumerate(OUTCOMES))
    counted = pl.DataFrame([*keys, pl.Series("outcome", rule.outcomes)]).group_by(names).agg(tallies)
    order = [part for name in names for part in (_sort_key(counted[name]), name)]
    return [
        TriggerGroup(dict(zip(by, row, strict=False)), Tally(*row[len(by) :]))
        for row in counted.sort(order, nulls_last=True).iter_rows()
    ]


def _group_values(log: EventLog, name: str, positions: Int32s) -> pl.Series:
    """The cells as `same` compares them. They are whole numbers if every one is written as such."""
    text = as_value(compared_cells(log, name, positions))
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else text


def _sort_key(values: pl.Series) -> pl.Series:
    if values.dtype == pl.String and values.drop_nulls().is_in(WEEKDAYS).all():
        return values.cast(pl.Enum(WEEKDAYS))
    return as_numbers(values)


class Factor(NamedTuple):
    """A test on an attribute under which the rate differs: the tally of those that pass it, and of the rest.

    `test` and `otherwise` are words such as "is true" and ">= 70". `evidence` is minus the logarithm of a
    bound on the chance of so great a difference, before any correction.
    """

    attribute: str
    test: str
    tally: Tally
    otherwise: str | None
    others: Tally
    evidence: float


class Factors(NamedTuple):
    """The significant factors, strongest first and one for each attribute, of the `tried` values."""

    found: list[Factor]
    tried: int


def factors_of(rule: Conformance) -> Factors:
    """The attribute values, of the trigger's row and of its case, under which the rate differs most.

    Each value is compared with the rest by a G-test, whose chance is bounded by Chernoff's inequality, with
    Bonferroni's correction for the number tried. Pending triggers are left out.
    """
    if not (rule.tally.met and rule.tally.violated):
        return Factors([], 0)
    decided = rule.outcomes != PENDING
    triggers = _DecidedTriggers(rule.outcomes[decided] == MET, rule.sequences[decided])
    best, tried = [], 0
    for name, cells in _candidate_attributes(rule.log, rule.positions[decided]):
        own = []
        for codes, tests in _splits(cells, rule.log, name):
            tried += len(tests) if len(tests) > 2 else 1
            own.append(triggers.strongest(name, codes, tests))
        best += [max(own, key=lambda factor: factor.evidence)] if own else []
    needed = log(2 * max(tried, 1) / FALSE_ALARMS)
    return Factors(
        sorted((one for one in best if one.evidence > needed), key=lambda one: -one.evidence), tried
    )


def _candidate_attributes(log: EventLog, positions: Int32s) -> Iterator[tuple[str, pl.Series]]:
    """Each attribute's cells on the triggers, then on their cases where that adds something."""
    for name in filterfalse(is_hidden, log.attributes.columns):
        own = as_value(log.attribute(name, positions))
        yield name, own
        if len(log.sequences) > 1 and not computation(name) and not log.stores(case := f"case:{name}"):
            cells = as_value(log.attribute(case, positions))
            if not cells.equals(own):
                yield case, cells


def _splits(cells: pl.Series, log: EventLog, name: str) -> Iterator[tuple[Int64s, pl.Series]]:
    """Ways to class the triggers: a code for each, and the test that each code stands for."""
    values = cells.unique().sort(nulls_last=True)
    if len(values) < 2:
        return
    if len(values) > _MANY_NUMBERS:
        numbers = as_numbers(plainly_spelled(cells, log.spelling(name)))
        if numbers.count() == cells.count():
            ordered = numbers.drop_nulls().sort()
            for cut in ordered.gather(np.arange(1, 10) * len(ordered) // 10).unique(maintain_order=True):
                if cut > ordered[0]:
                    codes = (numbers >= cut).cast(pl.Int64).fill_null(2).to_numpy()
                    text = f"{cut:.15g}" if isinstance(cut, float) else str(cut)
                    yield codes, pl.Series([f"< {text}", f">= {text}", *["is empty"] * cells.has_nulls()])
            return
    codes = (cells.rank("dense").cast(pl.Int64) - 1).fill_null(len(values) - 1).to_numpy()
    yield codes, ("is " + values).fill_null("is empty")


class _DecidedTriggers(NamedTuple):
    met: Flags
    sequences: Int32s

    def strongest(self, name: str, codes: Int64s, tests: pl.Series) -> Factor:
        """The class whose rate differs most surely from that of the rest."""
        size, all_met = len(self.met), int(self.met.sum())
        sizes = np.bincount(codes, minlength=len(tests))
        met = np.bincount(codes[self.met], minlength=len(tests))
        gain = _log_likelihood(met, sizes) + _log_likelihood(all_met - met, size - sizes)
        evidence = (gain - _log_likelihood(all_met, size)) / self._design_effects(codes, sizes)
        best = int(evidence.argmax())
        if len(tests) == 2:  # the two are tied, so lead with the better rate
            best = int((met / sizes).argmax())
        tally = Tally(int(met[best]), int(sizes[best] - met[best]), 0)
        others = Tally(all_met - tally.met, size - all_met - tally.violated, 0)
        otherwise = tests[1 - best] if len(tests) == 2 else None
        return Factor(name, tests[best], tally, otherwise, others, float(evidence[best]))

    def _design_effects(self, codes: Int64s, sizes: Int64s) -> Floats:
        """For each class, how many triggers are worth one independent trigger.

        Triggers of one sequence tend to fare alike. So the part of the test's variance that lies between
        sequences is estimated from the sequences' own residuals, as in cluster-robust regression.
        """
        rate, shares = self.met.mean(), sizes / len(codes)
        lengths = np.bincount(self.sequences)
        residuals = np.bincount(self.sequences, self.met - rate)
        surplus = residuals**2 - lengths * rate * (1 - rate)
        pairs, counts = np.unique(self.sequences.astype(np.int64) * len(sizes) + codes, return_counts=True)
        sequence, code = np.divmod(pairs, len(sizes))
        own = counts / lengths[sequence]
        # The sum over all sequences of (own share - share)^2 * surplus, where most own shares are 0.
        between = np.bincount(code, own * (own - 2 * shares[code]) * surplus[sequence], len(sizes))
        between += shares**2 * surplus.sum()
        independent = np.maximum(sizes * (1 - shares), 1e-9) * rate * (1 - rate)
        effects: Floats = np.maximum(1 + between / independent, 1)
        return effects


def _log_likelihood(met: Any, size: Any) -> Any:
    """That of `met` successes in `size` trials, at their own rate."""
    return sum(part * np.log(np.maximum(part, 1) / np.maximum(size, 1)) for part in (met, size - met))
