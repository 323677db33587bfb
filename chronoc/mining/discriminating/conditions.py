"""`mine --label --attribute`: conditions on attributes, which the search sees as further types of event.

Each row that meets a promising condition is copied under a derived type, such as `Triage Age high`. The
chronicles that are found get the real type back, with the condition as their `where`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.diagnosis.labels import UNLABELLED, Classes
from chronoc.jit import Flags, Int32s
from chronoc.logs.categorical import Categorical
from chronoc.logs.cells import as_numbers, as_value, compared_cells, passes
from chronoc.logs.eventlog import EventLog
from chronoc.mining.discriminating.regression import Association
from chronoc.mining.discriminating.scanning import LEAST_CASES
from chronoc.mining.drafts import unused
from chronoc.mining.options import MiningOptions
from chronoc.model import Chronicle, Condition, Interval, Selector
from chronoc.model.rounding import roundest_between

MOST_CONDITIONS = 100
"""The search's cost grows with the square of the number of types, so only the best conditions get one."""
MOST_VALUES = 32
"""For one type and attribute: the commonest values, or the thresholds, that are tried."""
FEW_NUMBERS = 8
"""With this many distinct numbers or fewer, each may be a code, so it is also tried as a value."""
SIGNIFICANCE = 0.01


class _Candidate(NamedTuple):
    """`gain` is the evidence about the classes beyond that of the type alone, in nats."""

    gain: float
    name: str
    selector: Selector
    positions: Int32s


class DerivedTypes(NamedTuple):
    """The `log` to search, and the selector that each of its derived types stands for."""

    log: EventLog
    selectors: Mapping[str, Selector]

    def restored(self, chronicle: Chronicle) -> Chronicle:
        """The chronicle with real types and conditions in place of the derived types."""

        def real(selector: Selector) -> Selector:
            return self.selectors.get(selector.types[0], selector) if selector.types else selector

        return replace(
            chronicle,
            events=tuple(replace(one, selector=real(one.selector)) for one in chronicle.events),
            counts=tuple(replace(one, selector=real(one.selector)) for one in chronicle.counts),
        )


def derive_types(log: EventLog, classes: Classes, options: MiningOptions) -> DerivedTypes:
    """The log with a derived type for each of the best conditions on the attributes that the user named."""
    candidates: list[_Candidate] = []
    is_labelled = classes.codes[log.sequences.codes] != UNLABELLED
    for code, type_ in enumerate(log.types.names if options.attribute else ()):
        if type_ not in options.exclude:
            positions = np.flatnonzero((log.types.codes == code) & is_labelled).astype(np.int32)
            for attribute in options.attribute:
                candidates += _candidates(log, classes, type_, attribute, positions)
    best = sorted(candidates, key=lambda one: -one.gain)[:MOST_CONDITIONS]
    if not best:
        return DerivedTypes(log, {})
    selectors: dict[str, Selector] = {}
    names = [log.types.text()]
    for one in best:
        name = unused(one.name, {*log.types.code_of, *selectors})
        selectors[name] = one.selector
        names.append(pl.repeat(name, len(one.positions), eager=True))
    positions = np.concatenate([np.arange(len(log), dtype=np.int32), *(one.positions for one in best)])
    order = np.argsort(positions, kind="stable")
    types = Categorical.encode(pl.concat(names).gather(order))
    return DerivedTypes(replace(log.take(positions[order]), types=types), selectors)


def _candidates(
    log: EventLog, classes: Classes, type_: str, attribute: str, positions: Int32s
) -> Iterator[_Candidate]:
    """Each common value and, for numbers, each side of the best threshold or else of the median."""
    cells, sequences = log.attribute(attribute, positions), log.sequences.codes[positions]
    labelled = classes.codes != UNLABELLED
    subject = type_ if type_.lower() == attribute.lower() else f"{type_} {attribute}"

    def evidence(rows: Flags) -> float:
        has = np.zeros(len(labelled), np.bool_)
        has[sequences[rows]] = True
        return float(
            Association.of(has[None, labelled], classes.codes[labelled], len(classes.names)).evidence[0]
        )

    def tried(word: str, condition: Condition) -> Iterator[_Candidate]:
        rows = passes(cells, condition, log.spelling(attribute))
        if not rows.all() and len(np.unique(sequences[rows])) >= LEAST_CASES:
            selector = Selector((type_,), (condition,))
            yield _Candidate(evidence(rows) - alone, f"{subject} {word}", selector, positions[rows])

    if not cells.count() or cells.dtype.is_nested():
        return
    alone, texts = evidence(np.ones(len(cells), np.bool_)), as_value(cells).drop_nulls()
    numbers = as_numbers(compared_cells(log, attribute, positions)).drop_nulls().cast(pl.Float64)
    is_numeric = 2 * len(numbers) > len(texts)
    if not is_numeric or numbers.n_unique() <= FEW_NUMBERS:
        tally = texts.rename("value").value_counts().sort("count", "value", descending=[True, False])
        for value in tally["value"].head(MOST_VALUES):
            yield from tried(value, Condition(attribute, values=(value,)))
    numbers = numbers.filter(numbers.is_finite())
    thresholds = _thresholds(numbers) if is_numeric else []

    def split(word: str, at: Fraction) -> Iterator[_Candidate]:
        side = Interval(min=at) if word == "high" else Interval(max=at, max_open=True)
        return tried(word, Condition(attribute, range=side))

    for word in ("high", "low"):
        if splits := [(at, one) for at in thresholds for one in split(word, at)]:
            place = max(range(len(splits)), key=lambda place: splits[place][1].gain)
            # The best of many thresholds looks good by chance, so it must beat Bonferroni's bound.
            if splits[place][1].gain <= np.log(len(splits) / SIGNIFICANCE):
                yield splits[len(splits) // 2][1]
                continue
            low, high = splits[max(place - 1, 0)][0], splits[min(place + 1, len(splits) - 1)][0]
            finer = _thresholds(numbers.filter(numbers.is_between(float(low), float(high))))
            nearby = (one for at in finer for one in split(word, at))
            yield max([splits[place][1], *nearby], key=lambda one: one.gain)


def _thresholds(numbers: pl.Series) -> list[Fraction]:
    """Round numbers that lie between neighbouring values, at quantiles and in the widest gaps."""
    distinct = numbers.unique().sort().to_numpy()
    if len(distinct) < 2:
        return []
    quantiles = np.quantile(numbers.to_numpy(), np.arange(1, MOST_VALUES) / MOST_VALUES)
    widest = np.argsort(-np.diff(distinct), kind="stable")[:FEW_NUMBERS] + 1
    places = np.unique([*np.searchsorted(distinct, quantiles).clip(1), *widest])
    gaps = ([Fraction(str(one)) for one in distinct[place - 1 : place + 1]] for place in places)
    # Between neighbouring whole numbers, "at least 66" reads better than "at least 65.5".
    return [b if b - a == 1 == b.denominator else roundest_between(a, b)[0] for a, b in gaps]
