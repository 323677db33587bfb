"""The rows and matches that a stream keeps from one batch to the next, without the rest of their log."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated, on_clock, ticks_on
from chronoc.model import Chronicle, Interval
from chronoc.model.chronicle import ALL_DERIVED
from chronoc.recognition.matches import Matches

_FEW_MATCHES = 1_000
"""Up to this many, a set is faster than a join."""


def matches_on_clock(matches: Matches, clock: Clock) -> Matches:
    """The matches with their dates in the ticks of `clock`."""
    old = matches.log.clock
    if old == clock:
        return matches
    last = None if matches.last is None else ticks_on(matches.last, old, clock)
    return replace(
        matches, log=on_clock(matches.log, clock), dates=ticks_on(matches.dates, old, clock), last=last
    )


def no_rows(chronicle: Chronicle) -> EventLog:
    """An empty log whose types are those of the chronicle."""
    codes, dates = np.zeros(0, np.int32), np.zeros(0, np.int64)
    names = pl.Series([*chronicle.row_types, *[ALL_DERIVED] * chronicle.is_derived], dtype=pl.String)
    types, sequences = Categorical(codes, names), Categorical(codes, pl.Series(dtype=pl.String))
    return EventLog(dates, types, sequences, Clock(), Interval(), rows=dates)


def rows_for(chronicle: Chronicle, log: EventLog, types: Categorical, shown: Sequence[str] = ()) -> EventLog:
    """The rows of the chronicle's types, recoded to `types`, with the attributes that it uses or shows."""
    if chronicle.has_except:
        others = [name for name in log.types.code_of if name not in types.code_of and chronicle.takes(name)]
        types = (
            Categorical(types.codes, pl.concat([types.names, pl.Series(others, dtype=pl.String)]))
            if others
            else types
        )
    codes = np.full(len(log.types), -1, np.int32)
    for name, code in types.code_of.items():
        if name in log.types.code_of:
            codes[log.types.code_of[name]] = code
    positions = np.flatnonzero((codes >= 0).take(log.types.codes)).astype(np.int32)
    if not len(positions):
        nothing = replace(
            no_rows(chronicle), types=types.take(positions), sequences=log.sequences.take(positions)
        )
        return replace(nothing, clock=log.clock, spellings=log.spellings)
    return EventLog(
        log.dates.take(positions),
        Categorical(codes.take(log.types.codes.take(positions)), types.names),
        log.sequences.take(positions),
        log.clock,
        Interval(),
        pl.DataFrame(
            [log.attribute(name, positions) for name in dict.fromkeys((*chronicle.attributes, *shown))]
        ),
        log.row_numbers(positions),
        spellings=log.spellings,
    )


def with_attributes(log: EventLog, names: Sequence[str]) -> EventLog:
    """The log with exactly these attributes. Those that it lacked are empty."""
    return replace(log, attributes=pl.DataFrame([log.attribute(name) for name in dict.fromkeys(names)]))


def showing(matches: Matches, names: Sequence[str]) -> Matches:
    """The matches, on a log with exactly these attributes."""
    return replace(matches, log=with_attributes(matches.log, names))


def detached(matches: Matches) -> Matches:
    """The matches, on a log that holds only their own rows, match after match."""
    return laid_out(
        matches.chronicle, matches.log.take(matches.positions.T.ravel()), matches.repeats, matches.last
    )


def laid_out(chronicle: Chronicle, log: EventLog, repeats: Int64s | None, last: Int64s | None) -> Matches:
    """The matches whose rows are those of `log`, one match after another. It undoes `detached`."""
    positions = np.arange(len(log), dtype=np.int32).reshape(-1, len(chronicle.events)).T
    sequences = log.sequences.codes[positions[0]]
    return Matches(chronicle, log, positions, log.dates[positions], sequences, repeats, last)


def extended(old: Matches, new: Matches) -> Matches:
    """Matches from two logs, one after the other, on a log of their own."""
    if not len(old) or not len(new):
        return new if len(new) else old
    old = matches_on_clock(old, new.log.clock)
    old_rows, new_rows = detached(old).log, detached(new).log
    if old.chronicle.has_except:  # The two logs may have met their types in another order.
        types = Categorical.encode(pl.concat([old_rows.types.text(), new_rows.types.text()]))
        old_rows = replace(old_rows, types=Categorical(types.codes[: len(old_rows)], types.names))
        new_rows = replace(new_rows, types=Categorical(types.codes[len(old_rows) :], types.names))
    log = concatenated(new_rows, [old_rows, new_rows])
    if old.repeats is None or old.last is None or new.repeats is None or new.last is None:
        return laid_out(new.chronicle, log, None, None)
    return laid_out(new.chronicle, log, np.append(old.repeats, new.repeats), np.append(old.last, new.last))


def _identifying_columns(matches: Matches, events: Sequence[str]) -> list[Int64s]:
    places = [matches.chronicle.positions[name] for name in events]
    columns = [matches.log.row_numbers(matches.positions[place]) for place in places]
    if all(matches.chronicle.events[place].selector.at_neighbour for place in places):
        columns.append(matches.sequences.astype(np.int64))  # Such rows are in several sequences.
    return columns


def row_numbers(matches: Matches, events: Sequence[str]) -> pl.DataFrame:
    """The row numbers of `events` in each match, which identify it across logs."""
    return pl.DataFrame(_identifying_columns(matches, events), orient="col")


def among(matches: Matches, others: Matches) -> Flags:
    """Which of `matches` are also in `others`."""
    events = list(matches.chronicle.positions)
    if len(matches) + len(others) <= _FEW_MATCHES:
        own, known = (
            zip(*(column.tolist() for column in _identifying_columns(it, events)), strict=True)
            for it in (matches, others)
        )
        return np.fromiter(map(set(known).__contains__, own), np.bool_, len(matches))
    mine, theirs = row_numbers(matches, events), row_numbers(others, events)
    found = np.zeros(len(matches), np.bool_)
    found[mine.with_row_index().join(theirs, on=theirs.columns, how="semi")["index"].to_numpy()] = True
    return found
