"""Matches as frames: flat for tables, nested for JSON."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.recognition.matches import Matches


def flat_frame(matches: Matches, attributes: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each match, with columns such as `drop.time`, `drop.row` and `full -> drop`."""
    clock = matches.log.clock
    columns = _identity(matches)
    columns |= {f"key.{name}": cells for name, cells in _key(matches).items()}
    for number, event in enumerate(matches.chronicle.events):
        fields = {"time": clock.dates(matches.dates[number])} | _details(matches, number, attributes)
        columns |= {f"{event.name}.{name}": cells for name, cells in fields.items()}
    columns |= {pair: clock.delays(ticks) for pair, ticks in delays_of(matches).items()}
    if matches.last is not None:
        columns |= {"repeats": pl.Series(matches.repeats), "last": clock.dates(matches.last)}
    return pl.DataFrame(columns)


def nested_frame(matches: Matches, attributes: Sequence[str] = ()) -> pl.DataFrame:
    """A row for each match, as JSON has it: `chronicle`, `sequence`, `events: {NAME: {time, row}}`..."""
    clock = matches.log.clock
    events = {
        event.name: _struct({"time": clock.plain_dates(matches.dates[n])} | _details(matches, n, attributes))
        for n, event in enumerate(matches.chronicle.events)
    }
    delays = {pair: clock.plain_delays(ticks) for pair, ticks in delays_of(matches).items()}
    parts = {"key": _key(matches), "events": events, "delays": delays}
    columns = _identity(matches) | {name: _struct(fields) for name, fields in parts.items() if fields}
    if matches.last is not None:
        columns |= {"repeats": pl.Series(matches.repeats), "last": clock.plain_dates(matches.last)}
    return pl.DataFrame(columns)


def delays_of(matches: Matches) -> dict[str, Int64s]:
    """The delay, in ticks, between each pair of events that a constraint joins."""
    dates, places = matches.dates, matches.chronicle.positions
    pairs = ((constraint.start, constraint.end) for constraint in matches.chronicle.constraints)
    return {f"{a} -> {b}": np.subtract(dates[places[b]], dates[places[a]]) for a, b in pairs}


def _identity(matches: Matches) -> dict[str, pl.Series]:
    return {
        "chronicle": pl.repeat(matches.chronicle.name, len(matches), dtype=pl.String, eager=True),
        "sequence": matches.log.sequences.names.gather(matches.sequences),
    }


def _key(matches: Matches) -> dict[str, pl.Series]:
    return {name: matches.log.attribute(name, matches.positions[0]) for name in matches.chronicle.same}


def _details(matches: Matches, event: int, attributes: Sequence[str]) -> dict[str, pl.Series]:
    log, positions = matches.log, matches.positions[event]
    details = {"row": pl.Series(log.row_numbers(positions))}
    if len(matches.chronicle.events[event].selector.types) > 1:
        details["type"] = log.types.text(positions)
    for name in attributes:
        details[f"{name}_" if name in ("time", *details) else name] = log.attribute(name, positions)
    return details


def _struct(fields: dict[str, pl.Series]) -> pl.Series:
    return pl.DataFrame(fields).to_struct()
