"""The one path from whatever a user has to an `EventLog`."""

from typing import Any, Unpack

import polars as pl

from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import LogOptions, Spec

LogSource = Any


def read_log(source: LogSource, **options: Unpack[LogOptions]) -> EventLog:
    """Read a CSV file or a frame whose dates are whole numbers."""
    frame = source if isinstance(source, pl.DataFrame) else pl.read_csv(source, infer_schema=False)
    time, event = str(options.get("time") or "time"), str(options.get("event") or "event")
    sequence = options.get("sequence") or "sequence"
    return EventLog.of(
        frame[time].cast(pl.Int64).to_numpy(),
        Labels.encode(frame[event]),
        Labels.encode(frame[sequence]) if sequence in frame.columns else None,
        attributes=frame.drop(time, event, sequence, strict=False).to_dict(),
    )


def as_log(source: LogSource, spec: Spec | None = None, **options: Unpack[LogOptions]) -> EventLog:
    """`source` if it is a log already; else read it as the spec's `log` section says. Options win."""
    if isinstance(source, EventLog):
        return source
    given: Any = {key: value for key, value in options.items() if value is not None}
    return read_log(source, **{**(spec.log if spec else {}), **given})
