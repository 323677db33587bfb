"""Recognising a set in which some chronicles take derived rows, without copying the whole log for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.model.chronicle import NEIGHBOUR_PREFIX
from chronoc.recognition.derived import positions_of, used_attributes, with_rows
from chronoc.recognition.mismatches import telling_rows, warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, outcomes_of
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer


def composed_outcomes(query: RecognitionQuery, log: EventLog) -> dict[str, Recognition]:
    """The outcome of each chronicle. Those that take derived rows get a log of only the rows they need."""
    parts = {part.name: part for chronicle in query.chronicles for part in chronicle.all_parts}.values()
    plain, derived = _by_kind(query.chronicles)
    plain_parts, derived_parts = _by_kind(list(parts))

    whole = Recognizer(log, query.closed)
    whole.prepare([*plain, *plain_parts])
    rows = whole.rows_of_parts(plain_parts, query.shown, used_attributes(derived, query.shown))
    needed = np.zeros(len(log), np.bool_)
    needed[positions_of(log, _types_taken([*derived, *derived_parts], log))] = True
    if query.warn:
        needed[telling_rows([*plain, *plain_parts], whole.domains)] = True
    kept = log.take(np.flatnonzero(needed).astype(np.int32))
    kept = replace(kept, unfiltered=log if log.unfiltered is None else log.unfiltered)

    reduced = Recognizer(with_rows(kept, rows), query.closed)
    reduced.prepare(derived, query.shown, query.visible_rows)
    if query.warn:
        warn_of_mismatches(query.chronicles, reduced.domains)
    outcomes = outcomes_of(derived, reduced, query.select, query.per)
    outcomes |= outcomes_of(plain, whole, query.select, query.per) if plain else {}
    return {chronicle.name: outcomes[chronicle.name] for chronicle in query.chronicles}


def _by_kind(chronicles: Sequence[Chronicle]) -> tuple[list[Chronicle], list[Chronicle]]:
    """The chronicles that take only the log's own rows, and the others."""
    return [one for one in chronicles if not one.is_derived], [one for one in chronicles if one.is_derived]


def _types_taken(chronicles: Sequence[Chronicle], log: EventLog) -> list[str]:
    """The log's types that the chronicles' own events and counts take, at home or at a neighbour."""
    return [
        name
        for name in log.types.code_of
        if any(one.takes(name) or one.takes(NEIGHBOUR_PREFIX + name) for one in chronicles)
    ]
