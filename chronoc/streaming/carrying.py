"""Carrying rows and matches over from one piece of a log to the next, whose clock may differ."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.jit import Flags, Int64s
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.numbers import merged_spellings
from chronoc.model import Chronicle, Interval
from chronoc.recognition.cells import as_written
from chronoc.recognition.matches import Matches


def shared_clock(earlier: Clock, log: EventLog) -> Clock:
    """The finer of two clocks, unless the log's dates would then pass 64 bits."""
    clock = log.clock
    if (earlier.timed, earlier.zone is None) != (clock.timed, clock.zone is None):
        raise LogError(
            f"these dates are {_kind(clock)}, and the earlier ones were {_kind(earlier)}. Write them alike"
            + (", or set --timezone." if earlier.timed == clock.timed else ".")
        )
    places, step = max(earlier.places, clock.places), 3 if clock.timed else 1
    if places > clock.places:
        largest = max(int(log.dates.max(initial=0)), -int(log.dates.min(initial=0)))
        while places > clock.places and largest * 10 ** (places - clock.places) > MAX_SPAN:
            places -= step
    return replace(earlier, places=places)


def _kind(clock: Clock) -> str:
    if not clock.timed:
        return "plain numbers"
    return "date-times with an offset" if clock.zone else "date-times with no offset"


def on_clock(log: EventLog, clock: Clock) -> EventLog:
    if log.clock == clock:
        return log
    observed = log.observed.scaled(log.clock.tick / clock.tick)
    return replace(log, dates=ticks_on(log.dates, log.clock, clock), clock=clock, observed=observed)


def matches_on_clock(matches: Matches, clock: Clock) -> Matches:
    old = matches.log.clock
    if old == clock:
        return matches
    last = None if matches.last is None else ticks_on(matches.last, old, clock)
    return replace(
        matches, log=on_clock(matches.log, clock), dates=ticks_on(matches.dates, old, clock), last=last
    )


def ticks_on(ticks: Int64s, old: Clock, new: Clock) -> Int64s:
    factor = np.int64(10 ** abs(new.places - old.places))
    return ticks * factor if new.places >= old.places else (ticks + factor // 2) // factor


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
        sequences = log.sequences.take(positions)
        return replace(no_rows(chronicle), sequences=sequences, clock=log.clock, spellings=log.spellings)
    return EventLog(
        log.dates.take(positions),
        Labels(codes.take(log.types.codes.take(positions)), types.names),
        log.sequences.take(positions),
        log.clock,
        Interval(),
        pl.DataFrame([log.attribute(name, positions) for name in chronicle.attributes]),
        log.row_numbers(positions),
        spellings=log.spellings,
    )


def appended(old: EventLog, new: EventLog) -> EventLog:
    """The rows of two logs that `rows_for` made, one after the other, with the newer clock and names."""
    old, spellings = on_clock(old, new.clock), merged_spellings([old.spellings, new.spellings])
    sequences = Labels(np.concatenate([old.sequences.codes, new.sequences.codes]), new.sequences.names)
    if not len(old) or not len(new):
        return replace(new if len(new) else old, sequences=sequences, spellings=spellings)
    assert old.rows is not None and new.rows is not None
    return replace(
        new,
        dates=np.concatenate([old.dates, new.dates]),
        types=Labels(np.concatenate([old.types.codes, new.types.codes]), new.types.names),
        sequences=sequences,
        spellings=spellings,
        attributes=pl.DataFrame(list(map(_stacked, old.attributes, new.attributes))),
        rows=np.concatenate([old.rows, new.rows]),
    )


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
