"""The rows of several files as one stream, in the order of their dates."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np
import polars as pl

from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.numbers import merged_spellings
from chronoc.logs.ordering import stable_order
from chronoc.model import Interval
from chronoc.recognition.cells import as_written
from chronoc.recognition.streaming.clocks import on_clock, shared_clock

_BATCH_ROWS = 100_000


def merged(logs: Sequence[EventLog], attributes: Collection[str]) -> Iterator[EventLog]:
    """The rows of `logs`, whose row numbers ascend, in batches by date and with only these `attributes`."""
    if not (logs := [log for log in logs if len(log)]):
        return
    log = _concatenated(logs, attributes)
    rows = log.row_numbers(np.arange(len(log), dtype=np.int32))
    # A row with an end is two events, which stay together at the date of the start.
    starts = log.dates[np.searchsorted(rows, rows)] if "end" in log.options else log.dates
    order = np.arange(len(log), dtype=np.int32)[stable_order(starts)]
    cuts = np.arange(_BATCH_ROWS, len(log), _BATCH_ROWS)
    cuts -= rows[order[cuts]] == rows[order[cuts - 1]]
    for start, end in pairwise([0, *cuts, len(log)]):
        yield log.take(order[start:end])


def _concatenated(logs: Sequence[EventLog], attributes: Collection[str]) -> EventLog:
    clock = reduce(shared_clock, logs[1:], logs[0].clock)
    logs = [on_clock(log, clock) for log in logs]
    known = [name for name in attributes if any(log.has_attribute(name) for log in logs)]
    return replace(
        logs[0],
        dates=np.concatenate([log.dates for log in logs]),
        types=_all_labels([log.types for log in logs]),
        sequences=_all_labels([log.sequences for log in logs]),
        observed=Interval(
            min(log.observed.min for log in logs),
            max(log.observed.max for log in logs),
            max_open=logs[0].observed.max_open,
        ),
        attributes=pl.DataFrame([_all_cells([log.attribute(name) for log in logs]) for name in known]),
        rows=np.concatenate([log.row_numbers(np.arange(len(log), dtype=np.int32)) for log in logs]),
        spellings=merged_spellings(log.spellings for log in logs),
        files=None,
        aliases={},
    )


def _all_labels(parts: Sequence[Labels]) -> Labels:
    names = Labels.encode(pl.concat([part.names for part in parts]))
    ends = np.cumsum([0, *(len(part.codes) for part in parts)]).tolist()
    pieces = [slice(start, end) for start, end in pairwise(ends)]
    return Labels.of_pieces(
        np.concatenate([part.codes for part in parts]), pieces, names, list(map(len, parts))
    )


def _all_cells(parts: Sequence[pl.Series]) -> pl.Series:
    return pl.concat(parts if len({part.dtype for part in parts}) == 1 else map(as_written, parts))
