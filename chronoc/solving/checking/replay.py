"""Histories, and their replay through the recogniser, which confirms every witness.

A *history* is a short sequence of rows. A *bare match* of a chronicle is a history with only the rows that it
needs: one for each event, and those that its minimum counts require.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC
from fractions import Fraction
from itertools import compress
from math import ceil, lcm

import numpy as np
import polars as pl

from chronoc.errors import LogError, SpecError
from chronoc.jit import on_threads
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.topology import Topology
from chronoc.model import Chronicle, Count, Row
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.model.delays import decimal_places
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.checking.settings import Undecided
from chronoc.solving.checking.translation import ORIGIN, is_computed, is_derived_type

History = tuple[Row, ...]
Embedding = tuple[int, ...]
"""For each event of a chronicle, the index of its row in a history."""

SHARED_VALUE = "x1"
"""The value that a witness gives to the attributes of `same`."""

_MAX_LISTED_MATCHES = 5_000
_MAX_EVENTS_OF_A_TYPE = 4
"""With more events of one type, listing their matches takes factorial time."""


_MAX_SUMMED_ROWS = 30
_MAX_SHRUNK_ROWS = 200


def rows_to_reach(count: Count, amount: int | Fraction) -> int:
    """How many rows a model needs for the count to reach `amount`. For a sum this is only a guess."""
    if not count.sum or not amount:
        return int(amount)
    tests = [one for one in count.selector.where if one.attribute == count.sum]
    most = min((one.range.max for one in tests if one.range and one.range.max), default=None)
    return min(ceil(amount / most) + 1, _MAX_SUMMED_ROWS) if most and most > 0 else 3


def rows_needed(count: Count) -> int:
    return rows_to_reach(count, count.min)


def rows_to_exceed(count: Count) -> int:
    """How many rows a model needs to break the count's maximum, or 0 if it has none."""
    return 0 if count.max is None else rows_to_reach(count, count.max + 1)


def bare_match_size(chronicle: Chronicle) -> int:
    """The most rows that a bare match can have, unless it needs a sum."""
    return len(chronicle.events) + sum(map(rows_needed, chronicle.counts))


def fits_a_log(history: Sequence[Row]) -> bool:
    """Whether the history's dates fit the 18 digits of a log's clock."""
    return _as_ticks(history) is not None


def first_matches(chronicle: Chronicle, histories: Sequence[History]) -> list[Embedding | None]:
    """The first match in each history, if it has one."""
    return _one_match_each(chronicle, histories, lambda recognizer: recognizer.find(chronicle, "first"))


def first_matches_together(
    chronicles: Sequence[Chronicle], histories: Sequence[History]
) -> list[list[Embedding | None]]:
    """`first_matches` for chronicles that have no attributes, parts or neighbours, on one shared log."""
    recognizer = Recognizer(_log_of(chronicles[0], histories), closed=True)
    recognizer.prepare(chronicles)
    return [_by_history(recognizer.find(one, "first"), histories, None) for one in chronicles]


def triggered_matches(chronicle: Chronicle, histories: Sequence[History]) -> list[Embedding | None]:
    """For each history, a match whose trigger is its first row, if there is one.

    If the trigger takes a part, it is a match of the part that ends at the date of the first row.
    """
    trigger = chronicle.trigger or ""
    return _one_match_each(
        chronicle,
        histories,
        lambda recognizer: recognizer.each(chronicle, trigger),
        chronicle.positions[trigger],
    )


def _one_match_each(
    chronicle: Chronicle,
    histories: Sequence[History],
    search: Callable[[Recognizer], Matches],
    on_first_row: int | None = None,
) -> list[Embedding | None]:
    try:
        found = _recognized(chronicle, histories, search)
    except Undecided:
        if len(histories) == 1:
            raise
        # The dates of each history may fit a log by themselves.
        return [_one_match_each(chronicle, [history], search, on_first_row)[0] for history in histories]
    return _by_history(found, histories, on_first_row)


def _by_history(
    found: Matches, histories: Sequence[History], on_first_row: int | None
) -> list[Embedding | None]:
    starts = np.cumsum([0, *map(len, histories)])
    owners = _history_of_sequence(found)
    embeddings = (found.positions - starts[owners]).T.tolist()
    if on_first_row is None:
        wanted = np.ones(len(owners), np.bool_)
    elif found.chronicle.events[on_first_row].selector.part:
        wanted = found.dates[on_first_row] == found.log.dates[starts[owners]]
    else:
        wanted = found.positions[on_first_row] == starts[owners]
    by_history = {
        number: tuple(rows) for number, rows in compress(zip(owners, embeddings, strict=True), wanted)
    }
    return [by_history.get(number) for number in range(len(histories))]


def _history_of_sequence(found: Matches) -> list[int]:
    """The number of the history that each match lies in. A sequence's name starts with that number."""
    if found.log.topology is None:
        return list(found.sequences.tolist())
    return [int(name.partition(" ")[0]) for name in found.log.sequences.names.gather(found.sequences)]


def _recognized(
    chronicle: Chronicle, histories: Sequence[History], search: Callable[[Recognizer], Matches]
) -> Matches:
    try:
        # One hand-over to a thread costs less than one for each of the recogniser's steps.
        return on_threads(lambda log: search(Recognizer(log, closed=True)), [_log_of(chronicle, histories)])[
            0
        ]
    except (LogError, SpecError) as error:
        raise Undecided(f"the recogniser refuses the history: {str(error).rstrip('.')}") from None


def without_spare_rows(
    history: History, still_holds: Callable[[Sequence[History]], Sequence[bool]], kept: int = 0
) -> History:
    """Drop rows after the first `kept`, one at a time, for as long as a property of the history holds."""
    while max(kept, 1) < len(history) <= _MAX_SHRUNK_ROWS:
        shorter = [history[:place] + history[place + 1 :] for place in range(kept, len(history))]
        holding = [one for one, held in zip(shorter, still_holds(shorter), strict=True) if held]
        if not holding:
            break
        history = holding[-1]
    return history


def holds(chronicle: Chronicle, history: History) -> bool:
    return first_matches(chronicle, [history]) != [None]


def some_matches(chronicle: Chronicle, history: History) -> list[Embedding]:
    """The first few thousand matches in a history, or only the first if many events share a type."""
    if (
        max(Counter(name for event in chronicle.events for name in event.selector.types).values())
        > _MAX_EVENTS_OF_A_TYPE
    ):
        return [match for match in first_matches(chronicle, [history]) if match is not None]
    batch = _recognized(chronicle, [history], lambda recognizer: next(recognizer.batches(chronicle)))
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
    scaled = _as_ticks(rows)
    if scaled is None:
        raise Undecided("its dates need more than 18 digits, which no log can hold")
    places, ticks = scaled
    codes: dict[str, int] = {}
    types = np.array([codes.setdefault(row.type, len(codes)) for row in rows], np.int32)
    tested = [name for name in chronicle.attributes if name != NEIGHBOUR_ID or not chronicle.needs_topology]
    cells = [dict(row.attributes) for row in rows] if tested else []
    # The log computes an attribute such as `lower:user` from its column, unless some row spells it out.
    columns = [name for name in tested if not is_computed(name)]
    if len(columns) < len(tested):
        columns += [name.partition(":")[2] for name in tested if name.startswith(("case:", "lower:"))]
        columns += [name for row in cells for name in row]
    clock = Clock(places, unit=Fraction(1))
    if any(name.startswith("date:") and name not in columns for name in tested):
        clock, ticks = _on_calendar(places, ticks)
    sequences, topology = _sequences_of(histories, chronicle.needs_topology)
    log = EventLog.of(
        np.array(ticks, np.int64),
        Categorical(types, pl.Series(list(codes), dtype=pl.String)),
        sequences,
        clock,
        {
            name: pl.Series([row.get(name) for row in cells], dtype=pl.String)
            for name in dict.fromkeys(columns)
        },
    )
    return replace(log, topology=topology) if topology else log


def _sequences_of(histories: Sequence[History], linked: bool) -> tuple[Categorical, Topology | None]:
    """A sequence for each history, and one for each neighbour that its rows name."""
    codes = {str(number): number for number in range(len(histories))}
    sequences = [
        codes.setdefault(f"{number} {place}", len(codes)) if (place := neighbour_of(row)) else number
        for number, history in enumerate(histories)
        for row in history
    ]
    labels = Categorical(np.array(sequences, np.int32), pl.Series(list(codes), dtype=pl.String))
    if not linked and len(codes) == len(histories):
        return labels, None
    # A topology needs a link, so each history also has a neighbour with no rows.
    links = [(name.partition(" ")[0], name if " " in name else f"{name}+") for name in codes]
    return labels, Topology.of([pl.DataFrame(links, ["sequence", "neighbour"], orient="row")])


def neighbour_of(row: Row) -> str | None:
    """The neighbour that a row of a real history lies in, if it is not in the history's own sequence."""
    return (
        dict(row.attributes).get(NEIGHBOUR_ID) if row.attributes and not is_derived_type(row.type) else None
    )


def _on_calendar(places: int, ticks: list[int]) -> tuple[Clock, list[int]]:
    """A clock of date-times, and its ticks for dates that count from `ORIGIN`."""
    finer = max(3, ceil(places / 3) * 3)
    origin = int(ORIGIN.replace(tzinfo=UTC).timestamp()) * 10**finer
    ticks = [origin + tick * 10 ** (finer - places) for tick in ticks]
    if finer > 9 or max(map(abs, ticks), default=0) > MAX_SPAN // 2:
        raise Undecided("its dates do not fit the calendar")
    return Clock(finer, timed=True), ticks
