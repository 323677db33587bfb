"""One count or comparison, evaluated by the recognition kernel on given rows that need not be a match."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import order_by, stable_order
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.model import Chronicle, Comparison, Count, Interval
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.count_steps import evaluate_first_comparison, evaluate_first_count
from chronoc.recognition.domains import Domains, Rows
from chronoc.recognition.problem import COUNT_RESULT, NONE, Problem


class CountResults(NamedTuple):
    """A count's result for each occurrence. One that neither `holds` nor `fails` is undecided.

    `found` is the number of rows, or of distinct values, or a sum as a float. `first_position` is the
    position of the first row that was counted, or -1.
    The period is `observed` if it lies within the log's observed period.
    """

    found: NDArray[Any]
    first_position: Int32s
    observed: Flags
    holds: Flags
    fails: Flags


def evaluate_count(
    chronicle: Chronicle, count: Count, positions: Int32s, domains: Domains, observed: Interval
) -> CountResults:
    """See `Recognizer.evaluate_count`."""
    # A missing event borrows another event's row, which excludes no further row and asks for no other key.
    complete = np.where(positions == NONE, positions.max(axis=0), positions)
    alone = Chronicle(
        chronicle.name, chronicle.events, timed=chronicle.timed, same=chronicle.same, counts=(count,)
    )
    problem, occurrences = _compiled_on(alone, complete, domains, observed)
    results = np.zeros(len(occurrences), COUNT_RESULT)
    evaluate_first_count(problem, occurrences, results)
    counted = CountResults._make(results[name] for name in CountResults._fields)
    if count.sum is None:
        return counted
    return counted._replace(found=results["total"] / 10.0 ** min(int(problem.counts["places"][0]), 300))


def evaluate_comparison(
    chronicle: Chronicle, comparison: Comparison, positions: Int32s, domains: Domains
) -> Flags:
    """See `Recognizer.evaluate_comparison`."""
    compared = sorted({chronicle.positions[comparison.left], chronicle.positions[comparison.right]})
    alone = Chronicle(chronicle.name, tuple(chronicle.events[e] for e in compared), compare=(comparison,))
    problem, occurrences = _compiled_on(alone, positions[compared], domains, Interval())
    holds = np.zeros(len(occurrences), np.bool_)
    evaluate_first_comparison(problem, occurrences, holds)
    return holds


def _compiled_on(
    chronicle: Chronicle, positions: Int32s, domains: Domains, observed: Interval
) -> tuple[Problem, Int64s]:
    """The problem whose events can take only the given rows, and each occurrence as rows of that problem."""
    event_rows = [_rows_at(np.unique(own), domains) for own in positions]
    compiled = CompiledChronicle(chronicle, domains, observed, event_rows=event_rows)
    occurrences = np.empty(positions.shape[::-1], np.int64)
    for event, own in enumerate(positions):
        domain = compiled.layout.domain(event).positions
        if len(domain) < event_rows[event].size:
            raise ValueError(f"a given row has no value for one of {chronicle.same}")
        by_position = np.arange(len(domain))[stable_order(domain)]
        occurrences[:, event] = (
            compiled.layout.begin[event] + by_position[domain[by_position].searchsorted(own)]
        )
    return compiled.every, occurrences


def _rows_at(positions: Int32s, domains: Domains) -> Rows:
    log = domains.log
    sequences = log.sequences.codes[positions].astype(np.int32)
    rows = Rows(sequences, log.dates[positions] - domains.index.origin, positions)
    return rows.at(order_by(rows.groups, rows.dates))
