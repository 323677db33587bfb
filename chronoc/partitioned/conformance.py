"""Conformance over partitions. Each sends the outcomes of its own triggers, with the rows that they name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.arrays import run_starts
from chronoc.conformance.misses import nearest_misses_of
from chronoc.conformance.query import ConformanceQuery
from chronoc.conformance.rule import Conformance, Occurrences
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated, joined_logs
from chronoc.model import Chronicle
from chronoc.partitioned.packing import without_names
from chronoc.partitioned.recognition import PartitionRecognizer
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.mismatches import telling_rows, warn_of_mismatches
from chronoc.recognition.nesting import hidden_attributes
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import TriggerOutcomes, trigger_of, trigger_outcomes
from chronoc.solving.explaining.explanation import Explanation
from chronoc.solving.explaining.faults import Fault, faults_of
from chronoc.solving.explaining.nearest import Choice
from chronoc.solving.explaining.search import MISSING
from chronoc.solving.spec_lines import timing_parts, value_parts


class _Piece(NamedTuple):
    """One chronicle in one partition. The explanation's log has only the rows that are needed.

    `unsettled` marks the triggers whose nearest miss may lie in another partition of their sequence.
    """

    outcomes: NDArray[np.uint8]
    explanation: Explanation
    unsettled: Flags


class PartitionConformance(NamedTuple):
    pieces: list[_Piece]
    warning_rows: EventLog


def conform_partition(query: ConformanceQuery, recognizer: Recognizer) -> PartitionConformance:
    assert isinstance(recognizer, PartitionRecognizer)
    pieces = [_piece(recognizer, one, _attributes(query, one)) for one in query.chronicles]
    telling = recognizer.log.take(telling_rows(query.chronicles, recognizer.domains))
    return PartitionConformance(pieces, without_names(telling, recognizer.bounds.first))


def joined_conformance(
    query: ConformanceQuery, outline: EventLog, answers: Iterable[PartitionConformance]
) -> dict[str, Conformance]:
    """Add up the partitions, which come in the order of sequences and dates."""
    every = list(answers)
    if not every:
        return query.run(Recognizer(outline, query.closed))
    rows = concatenated(outline, [outline, *(answer.warning_rows for answer in every)])
    warn_of_mismatches(query.chronicles, Domains(rows))
    return {
        one.name: _joined(one, [answer.pieces[number] for answer in every], _attributes(query, one))
        for number, one in enumerate(query.chronicles)
    }


def _attributes(query: ConformanceQuery, chronicle: Chronicle) -> list[str]:
    """Those that partitions send. The words for a nearest miss need the hidden ones of derived rows."""
    return list(dict.fromkeys([*query.attributes, *hidden_attributes(chronicle)]))


def _piece(recognizer: PartitionRecognizer, chronicle: Chronicle, attributes: Sequence[str]) -> _Piece:
    found, log = trigger_outcomes(recognizer, chronicle), recognizer.log
    owned = recognizer.owned[found.positions]
    positions, sequences, dates, outcomes, matches = found
    found = TriggerOutcomes(positions[owned], sequences[owned], dates[owned], outcomes[owned], matches)
    explanation = Conformance.of(recognizer, chronicle, found).explanation
    named = [explanation.choice.positions.ravel(), *(fault.rows for fault in explanation.faults)]
    unsettled = np.zeros(len(found.outcomes), np.bool_)
    if recognizer.bounds.is_cut:
        named += [_outermost_rows(recognizer, chronicle, event) for event in range(len(chronicle.events))]
        for fault in explanation.faults:
            unsettled[fault.sequences] |= fault.part.kind in ("event", "constraint", "within")
    kept = np.setdiff1d(np.concatenate(named), MISSING).astype(np.int32)
    # Computed attributes are stored, since they cannot be computed again from these few rows.
    cells = pl.DataFrame({name: log.attribute(name, kept) for name in attributes if log.has_attribute(name)})
    small = replace(log.take(kept), attributes=cells, aliases={}, files=None, unfiltered=None)
    moved = np.full(len(log), MISSING, np.int32)
    moved[kept] = np.arange(len(kept))
    return _Piece(found.outcomes, _on_log(explanation, small, moved), unsettled)


def _outermost_rows(recognizer: PartitionRecognizer, chronicle: Chronicle, event: int) -> Int32s:
    """An event's first and last own row for each key. These are the nearest to other partitions' triggers."""
    rows = recognizer.domains.rows(chronicle.events[event].selector)
    rows = rows.at(recognizer.owned[rows.positions])
    rows = regrouped(rows, key_codes(recognizer.log, [(rows, chronicle.same)])[0])
    firsts = run_starts(rows.groups)
    return rows.at(np.concatenate([firsts, firsts - 1])).positions


def _on_log(explanation: Explanation, log: EventLog, moved: Int32s) -> Explanation:
    """The explanation on another log, in which the row at position p has the position `moved[p]`."""
    moved = np.append(moved, np.int32(MISSING))  # so that `MISSING`, as an index, stays
    choice = explanation.choice._replace(positions=moved[explanation.choice.positions])
    faults = [fault._replace(rows=moved[fault.rows]) for fault in explanation.faults]
    return Explanation(explanation.chronicle, log, choice, faults)


def _joined(chronicle: Chronicle, pieces: Sequence[_Piece], attributes: Sequence[str]) -> Conformance:
    logs = [piece.explanation.log for piece in pieces]
    log = joined_logs(logs, attributes)
    # Partitions share the rows of their margins. With `--end`, one row number has two types.
    keys = pl.DataFrame({"row": log.row_numbers(), "type": log.types.codes, "sequence": log.sequences.codes})
    keys = keys.with_row_index("position").sort("row", "type", "sequence")
    firsts, order = (
        keys.select(pl.struct("row", "type", "sequence").is_first_distinct()).to_series(),
        keys["position"],
    )
    moved = np.empty(len(log), np.int32)
    moved[order.to_numpy()] = firsts.cum_sum().to_numpy() - 1
    log = log.take(order.filter(firsts).cast(pl.Int32).to_numpy())
    own_moves = np.split(moved, np.cumsum(list(map(len, logs)))[:-1])
    parts = [_on_log(piece.explanation, log, own) for piece, own in zip(pieces, own_moves, strict=True)]
    choice = Choice(
        *(np.concatenate(own, axis=-1) for own in zip(*(one.choice for one in parts), strict=True))
    )
    offsets = np.cumsum([0, *(len(piece.outcomes) for piece in pieces)])
    faults = [
        fault._replace(sequences=fault.sequences + offset)
        for part, offset in zip(parts, offsets, strict=False)
        for fault in part.faults
    ]
    unsettled = np.flatnonzero(np.concatenate([piece.unsettled for piece in pieces]))
    if len(unsettled):
        faults = _look_across_cuts(chronicle, log, choice, faults, unsettled)
    explanation = Explanation(chronicle, log, choice, _merged(chronicle, faults))
    positions = choice.positions[trigger_of(chronicle)]
    outcomes = np.concatenate([piece.outcomes for piece in pieces])
    columns = positions, log.sequences.codes[positions], log.dates[positions], outcomes
    occurrences = Occurrences(explanation, list(log.dates.take(choice.positions)))
    return Conformance(chronicle, log, *columns, lambda: occurrences)


def _look_across_cuts(
    chronicle: Chronicle, log: EventLog, choice: Choice, faults: list[Fault], triggers: Int64s
) -> list[Fault]:
    """Search again for these triggers, among the rows that all partitions sent. Update `choice`.

    With two events, those rows include the nearest miss. Counts are left out, as their rows were not sent.
    """
    bounds, recognizer = replace(chronicle, counts=()), Recognizer(log, closed=True)
    own = choice.positions[trigger_of(chronicle), triggers]
    rows = Rows(log.sequences.codes[own], log.dates[own] - recognizer.domains.index.origin, own)
    misses, proven = nearest_misses_of(rows, replace(bounds, compare=()), recognizer)
    choice.proven[triggers] = proven & (len(chronicle.events) <= 2)
    changed = (misses != choice.positions[:, triggers]).any(axis=0)
    choice.positions[:, triggers] = misses
    stays = np.ones(len(choice.matched), np.bool_)
    stays[triggers[changed]] = False
    kept = [fault.among(fault.sequences[stays[fault.sequences]]) for fault in faults]
    return kept + faults_of(recognizer, bounds, choice._replace(matched=stays))


def _merged(chronicle: Chronicle, faults: Sequence[Fault]) -> list[Fault]:
    """One fault for each line, in the order of `faults_of`."""
    merged = []
    lines = sorted([*timing_parts(chronicle), *value_parts(chronicle)], key=lambda part: part.kind != "event")
    for line in lines:
        if own := [fault[1:] for fault in faults if fault.part == line and len(fault.sequences)]:
            columns = [np.concatenate(column) for column in zip(*own, strict=True)]
            order = np.argsort(columns[0])
            merged.append(Fault(line, *(column[order] if len(column) else column for column in columns)))
    return merged
