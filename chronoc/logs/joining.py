"""Joining logs that were read separately, and so differ in clock, codes, column types and spellings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.errors import LogError
from chronoc.jit import Int64s
from chronoc.logs.categorical import Categorical, as_written
from chronoc.logs.clock import MAX_SPAN, Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.numbers import merged_spellings
from chronoc.model import Interval


def joined_logs(logs: Sequence[EventLog], attributes: Collection[str]) -> EventLog:
    """Any logs end to end, with only these `attributes`. Each event keeps its row number."""
    clock = reduce(shared_clock, logs[1:], logs[0].clock)
    logs = [on_clock(log, clock) for log in logs]
    present = [name for name in attributes if any(log.has_attribute(name) for log in logs)]
    return _joined(
        replace(logs[0], observed=reduce(hull, (log.observed for log in logs)), aliases={}),
        logs,
        _recoded([log.types for log in logs]),
        _recoded([log.sequences for log in logs]),
        present,
    )


def concatenated(template: EventLog, logs: Sequence[EventLog]) -> EventLog:
    """One or more logs end to end, which have the same attributes and already use the codes of `template`.

    The result takes its clock, its names and its observed period from `template`.
    """
    filled = [on_clock(log, template.clock) for log in logs if len(log)] or logs[:1]
    log = _joined(
        template,
        filled,
        Categorical(_end_to_end([log.types.codes for log in filled]), template.types.names),
        Categorical(_end_to_end([log.sequences.codes for log in filled]), template.sequences.names),
        filled[0].attributes.columns,
    )
    return replace(log, spellings=merged_spellings(one.spellings for one in (template, *logs)))


def _joined(
    template: EventLog,
    logs: Sequence[EventLog],
    types: Categorical,
    sequences: Categorical,
    attributes: Sequence[str],
) -> EventLog:
    return replace(
        template,
        dates=_end_to_end([log.dates for log in logs]),
        types=types,
        sequences=sequences,
        attributes=pl.DataFrame(
            [stacked([log.attribute(name) for log in logs]).rechunk() for name in attributes]
        ),
        rows=_end_to_end([log.row_numbers() for log in logs]),
        spellings=merged_spellings(log.spellings for log in logs),
        files=None,
    )


def _end_to_end(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.ascontiguousarray(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays)


def _recoded(parts: Sequence[Categorical]) -> Categorical:
    """Columns end to end, with one code for each name."""
    names = Categorical.encode(pl.concat([part.names for part in parts]))
    ends = np.cumsum([0, *(len(part.codes) for part in parts)]).tolist()
    slices = [slice(start, end) for start, end in pairwise(ends)]
    codes = np.concatenate([part.codes for part in parts])
    return Categorical.of_pieces(codes, slices, names, list(map(len, parts)))


def stacked(
    columns: Sequence[pl.Series], as_text: Callable[[pl.Series], pl.Series] = as_written
) -> pl.Series:
    """Columns end to end. If the data types of those that have values differ, they all become text."""
    if len(columns) == 1:
        return columns[0]
    if len({column.dtype for column in columns}) == 1:
        return pl.concat(columns)
    filled = [column for column in columns if column.count()]
    if len({column.dtype for column in filled}) == 1 and as_text is as_written:
        return pl.concat(column if column.count() else filled[0].clear(len(column)) for column in columns)
    return pl.concat(map(as_text, columns))


def hull(first: Interval, second: Interval) -> Interval:
    """The shortest period that covers two observed periods."""
    assert first.min is not None and first.max is not None
    assert second.min is not None and second.max is not None
    last, included = max((first.max, not first.max_open), (second.max, not second.max_open))
    return Interval(min(first.min, second.min), last, max_open=not included)


def shared_clock(earlier: Clock, log: EventLog) -> Clock:
    """The finer of `earlier` and the log's clock, made coarser if the log's dates would overflow 64 bits."""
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
    """The log with its dates and its observed period in the ticks of `clock`."""
    if log.clock == clock:
        return log
    observed = log.observed.scaled(log.clock.tick / clock.tick)
    return replace(log, dates=ticks_on(log.dates, log.clock, clock), clock=clock, observed=observed)


def ticks_on(ticks: Int64s, old: Clock, new: Clock) -> Int64s:
    """Ticks of the `old` clock as ticks of the `new` one, rounded to the nearest if that is coarser."""
    factor = np.int64(10 ** abs(new.places - old.places))
    return ticks * factor if new.places >= old.places else (ticks + factor // 2) // factor
