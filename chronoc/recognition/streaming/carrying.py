"""Carrying rows and matches over from one piece of a log to the next, whose codes and clock may differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labelling import compacted
from chronoc.logs.labels import Labels
from chronoc.model import Chronicle, Interval
from chronoc.recognition.cells import as_written
from chronoc.recognition.matches import Matches
from chronoc.recognition.streaming.clocks import matches_on_clock, on_clock, shared_clock

_SPARE_NAMES = 256
"""Sequence ids with no row are dropped once they pass this many, and the number of rows."""


def no_rows(chronicle: Chronicle) -> EventLog:
    codes, dates = np.zeros(0, np.int32), np.zeros(0, np.int64)
    types, sequences = Labels(codes, pl.Series(chronicle.types)), Labels(codes, pl.Series(dtype=pl.String))
    return EventLog(dates, types, sequences, Clock(), Interval(), rows=dates)


def rows_for(chronicle: Chronicle, log: EventLog, types: Labels) -> EventLog:
    """The rows of the chronicle's `types`, coded as those are, with only the attributes that it looks at."""
    codes = np.full(len(log.types), -1, np.int32)
    for code, name in enumerate(chronicle.types):
        if name in log.types.code_of:
            codes[log.types.code_of[name]] = code
    positions = np.flatnonzero((codes >= 0).take(log.types.codes)).astype(np.int32)
    if not len(positions):
        return replace(no_rows(chronicle), clock=log.clock)
    return EventLog(
        log.dates.take(positions),
        Labels(codes.take(log.types.codes.take(positions)), types.names),
        log.sequences.take(positions),
        log.clock,
        Interval(),
        pl.DataFrame([log.attribute(name, positions) for name in chronicle.attributes]),
        log.row_numbers(positions),
    )


def appended(old: EventLog, new: EventLog) -> EventLog:
    """The rows of two logs that `rows_for` made, one after the other."""
    clock = shared_clock(old.clock, new) if len(old) else new.clock
    old, new = on_clock(old, clock), on_clock(new, clock)
    if not len(old) or not len(new):
        return new if len(new) else old
    assert old.rows is not None and new.rows is not None
    return replace(
        new,
        dates=np.concatenate([old.dates, new.dates]),
        types=Labels(np.concatenate([old.types.codes, new.types.codes]), new.types.names),
        sequences=_merged(old.sequences, new.sequences),
        attributes=pl.DataFrame(list(map(_stacked, old.attributes, new.attributes))),
        rows=np.concatenate([old.rows, new.rows]),
    )


def _merged(old: Labels, new: Labels) -> Labels:
    if old.names.equals(new.names):
        return Labels(np.concatenate([old.codes, new.codes]), old.names)
    old, new = (compacted(ids) if len(ids) > len(ids.codes) + _SPARE_NAMES else ids for ids in (old, new))
    known = old.names.to_frame("name").with_row_index("code")
    found = new.names.to_frame("name").join(known, on="name", how="left", maintain_order="left")["code"]
    unknown = found.is_null()
    codes = found.fill_null(0).to_numpy().astype(np.int32)
    codes[unknown.to_numpy()] = np.arange(len(old), len(old) + found.null_count())
    # Filtered text can keep the whole of its batch's buffer alive, but only until the next compaction.
    names = pl.concat([old.names, new.names.filter(unknown)], rechunk=True)
    return Labels(np.concatenate([old.codes, codes.take(new.codes)]), names)


def _stacked(old: pl.Series, new: pl.Series) -> pl.Series:
    return pl.concat(
        [old, new] if old.dtype == new.dtype else [as_written(old), as_written(new)], rechunk=True
    )


def detached(matches: Matches) -> Matches:
    """The matches, on a log that holds only their own rows, match after match."""
    return laid_out(
        matches.chronicle, matches.log.take(matches.positions.T.ravel()), matches.repeats, matches.last
    )


def laid_out(chronicle: Chronicle, log: EventLog, repeats: Int64s | None, last: Int64s | None) -> Matches:
    positions = np.arange(len(log), dtype=np.int32).reshape(-1, len(chronicle.events)).T
    sequences = log.sequences.codes[positions[0]]
    return Matches(chronicle, log, positions, log.dates[positions], sequences, repeats, last)


def extended(old: Matches, new: Matches) -> Matches:
    """Matches from two logs, one after the other, on a log of their own."""
    if not len(old) or not len(new):
        return new if len(new) else old
    old = matches_on_clock(old, new.log.clock)
    log = appended(detached(old).log, detached(new).log)
    if old.repeats is None or old.last is None or new.repeats is None or new.last is None:
        return laid_out(new.chronicle, log, None, None)
    return laid_out(new.chronicle, log, np.append(old.repeats, new.repeats), np.append(old.last, new.last))


def row_numbers(matches: Matches, events: Sequence[str]) -> pl.DataFrame:
    """What tells matches apart across logs: the rows of `events`."""
    places = [matches.chronicle.positions[name] for name in events]
    return pl.DataFrame([matches.log.row_numbers(matches.positions[place]) for place in places], orient="col")


def among(matches: Matches, others: Matches) -> Flags:
    """Which of `matches` are also in `others`."""
    events = list(matches.chronicle.positions)
    mine, theirs = row_numbers(matches, events), row_numbers(others, events)
    found = np.zeros(len(matches), np.bool_)
    found[mine.with_row_index().join(theirs, on=theirs.columns, how="semi")["index"].to_numpy()] = True
    return found
