"""Histories, and their replay through the recogniser, which confirms every witness.

A *history* is a short sequence of rows. A *bare match* of a chronicle is a history with only the rows that it
needs: one for each event, and those that its minimum counts require.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from math import lcm

import numpy as np
import polars as pl

from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import Chronicle, Row
from chronoc.model.delays import decimal_places
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.checking.settings import Undecided

History = tuple[Row, ...]
Embedding = tuple[int, ...]
"""For each event of a chronicle, the index of its row in a history."""

SHARED_VALUE = "x1"
"""The value that a witness gives to the attributes of `same`."""

_MAX_LISTED_MATCHES = 5_000
_MAX_EVENTS_OF_A_TYPE = 4
"""With more events of one type, listing their matches takes factorial time."""


def bare_match_size(chronicle: Chronicle) -> int:
    """The most rows that a bare match can have."""
    return len(chronicle.events) + sum(count.min for count in chronicle.counts)


def fits_a_log(history: Sequence[Row]) -> bool:
    """Whether the history's dates fit the 18 digits of a log's clock."""
    return _as_ticks(history) is not None


def first_matches(chronicle: Chronicle, histories: Sequence[History]) -> list[Embedding | None]:
    """The first match in each history, if it has one."""
    try:
        log = _log_of(chronicle, histories)
    except Undecided:
        if len(histories) == 1:
            raise
        return [first_matches(chronicle, [history])[0] for history in histories]  # each may fit by itself
    found = Recognizer(log, closed=True).find(chronicle, "first")
    starts = np.cumsum([0, *map(len, histories)])
    embeddings = (found.positions - starts[found.sequences]).T.tolist()
    by_history = dict(zip(found.sequences.tolist(), map(tuple, embeddings), strict=True))
    return [by_history.get(number) for number in range(len(histories))]


def holds(chronicle: Chronicle, history: History) -> bool:
    return first_matches(chronicle, [history]) != [None]


def some_matches(chronicle: Chronicle, history: History) -> list[Embedding]:
    """The first few thousand matches in a history, or only the first if many events share a type."""
    if (
        max(Counter(name for event in chronicle.events for name in event.selector.types).values())
        > _MAX_EVENTS_OF_A_TYPE
    ):
        return [match for match in first_matches(chronicle, [history]) if match is not None]
    batch = next(Recognizer(_log_of(chronicle, [history]), closed=True).batches(chronicle))
    return [tuple(embedding) for embedding in batch.positions[:, :_MAX_LISTED_MATCHES].T.tolist()]


def _as_ticks(rows: Sequence[Row]) -> tuple[int, list[int]] | None:
    """The decimal places that the dates need and the dates as ticks, or `None` if those overflow."""
    denominator = lcm(*{row.date.denominator for row in rows})
    places = 0 if denominator == 1 else decimal_places(Fraction(1, denominator))
    ticks = [row.date.numerator * 10**places // row.date.denominator for row in rows]
    return (places, ticks) if max(map(abs, ticks), default=0) <= MAX_SPAN // 2 else None


def _log_of(chronicle: Chronicle, histories: Sequence[History]) -> EventLog:
    """A log with one sequence per history. Its unit is the second, so it suits numbers and durations."""
    rows = [row for history in histories for row in history]
    clock = _as_ticks(rows)
    if clock is None:
        raise Undecided("its dates need more than 18 digits, which no log can hold")
    places, ticks = clock
    codes: dict[str, int] = {}
    types = np.array([codes.setdefault(row.type, len(codes)) for row in rows], np.int32)
    sequences = np.repeat(np.arange(len(histories), dtype=np.int32), list(map(len, histories)))
    cells = [dict(row.attributes) for row in rows] if chronicle.attributes else []
    return EventLog.of(
        np.array(ticks, np.int64),
        Labels(types, pl.Series(list(codes), dtype=pl.String)),
        Labels(sequences, pl.Series(list(map(str, range(len(histories)))))),
        Clock(places, unit=Fraction(1)),
        {name: pl.Series([row.get(name) for row in cells], dtype=pl.String) for name in chronicle.attributes},
    )
