"""The values of `case:COLUMN` for a log that is never whole in memory: in chunks, or in a stream."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from chronoc.logs.categorical import as_written
from chronoc.logs.computed import computation
from chronoc.logs.eventlog import EventLog

CaseValues = dict[str, dict[str, str]]
"""For each `case:` attribute, its value in each sequence that has one."""

_FINEST_PLACES = 18


def _case_columns(log: EventLog, attributes: Iterable[str] | None) -> dict[str, str]:
    """The column of each `case:` attribute among `attributes` that the log does not store."""
    computed = {name: computation(name) for name in attributes or () if not log.stores(name)}
    return {name: parts[1] for name, parts in computed.items() if parts and parts[0] == "case"}


def earliest_values(chunk: EventLog, attributes: Iterable[str] | None) -> dict[str, pl.DataFrame]:
    """For each `case:` attribute, the `date` and `value` that each `sequence` of a chunk has first."""
    found = {}
    for name, column in _case_columns(chunk, attributes).items():
        positions = chunk.earliest_filled(column)
        scale = pl.Series([10 ** (_FINEST_PLACES - chunk.clock.places)], dtype=pl.Int128)
        found[name] = pl.DataFrame(
            {
                "sequence": chunk.sequences.text(positions),
                "date": pl.Series(chunk.dates[positions], dtype=pl.Int128) * scale,
                "value": as_written(chunk.attribute(column, positions)),
            }
        )
    return found


def settled_values(chunks: Sequence[dict[str, pl.DataFrame]]) -> CaseValues:
    """The whole log's values, from the `earliest_values` of its chunks in order."""
    settled = {}
    for name in dict.fromkeys(name for chunk in chunks for name in chunk):
        rows = pl.concat(chunk[name] for chunk in chunks if name in chunk).sort("date", maintain_order=True)
        settled[name] = dict(rows.unique("sequence", keep="first").select("sequence", "value").iter_rows())
    return settled


def with_case_values(
    log: EventLog, attributes: Iterable[str] | None, known: CaseValues, learn: bool
) -> EventLog:
    """The log with its `case:` attributes stored, from the `known` values.

    With `learn`, as in a stream, a sequence with no value yet takes the first that comes, from that row on.
    """
    for name, column in _case_columns(log, attributes).items():
        values = known.setdefault(name, {}) if learn else known.get(name, {})
        if not (values or log.has_attribute(column)):
            continue
        names, codes = log.sequences.names.to_list(), log.sequences.codes
        known_from = np.zeros(len(names), np.int64)
        if learn:
            cells = as_written(log.attribute(column))
            filled = cells.is_not_null().arg_true().to_numpy()
            for position in filled[np.unique(codes[filled], return_index=True)[1]].tolist():
                if (sequence := names[codes[position]]) not in values:
                    values[sequence], known_from[codes[position]] = cells[position], position
        cells = pl.Series(name, [values.get(sequence) for sequence in names], pl.String).gather(codes)
        too_early = np.flatnonzero(np.arange(len(log)) < known_from[codes])
        log = log.with_attribute(cells.scatter(too_early, None))
    return log
