"""What `recognize` shows in a terminal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from rich.console import Group, RenderableType

from chronoc.jit import Int64s
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.model.delays import spell_delay
from chronoc.recognition.matches import Matches
from chronoc.recognition.nesting import EventRows
from chronoc.recognition.outcomes import Recognition
from chronoc.text import counted
from chronoc.views.terminal import line, spell_date, table

MOST_MATCHES = 5


def summary(
    recognitions: Sequence[Recognition], sequences: int, with_matches: bool, attributes: Sequence[str]
) -> Group:
    parts: list[RenderableType] = [_count_table(recognitions, sequences), *_shares(recognitions)]
    matching = [recognition for recognition in recognitions if recognition.count and with_matches]
    shown = MOST_MATCHES if len(matching) <= MOST_MATCHES else 2
    for recognition in matching:
        first = next(recognition.batches()).at(slice(shown))
        which = f"first {len(first)} of {recognition.count:,}" if recognition.count > len(first) else "all"
        parts += [
            line(),
            line(f"{recognition.chronicle.name} ({which})", "bold"),
            _match_table(first, attributes),
        ]
    if any(recognition.count > shown for recognition in matching):
        parts += [line(), line("For every match, add -o FILE.csv or --format jsonl.", "dim")]
    if any(len(recognition.undecided) for recognition in recognitions):
        hint = "Undecided: a count's period runs past the log. --closed says that nothing happened there."
        parts += [line(), line(hint, "dim")]
    return Group(*parts)


def sequence_lists(
    recognitions: Sequence[Recognition], listed: pl.DataFrame, sequences: int, which: str
) -> Group:
    parts: list[RenderableType] = [_count_table(recognitions, sequences), *_shares(recognitions)]
    for recognition in recognitions:
        rows = listed.filter(pl.col("chronicle") == recognition.chronicle.name)
        event = recognition.per.event if recognition.per else None
        names = [_listed_sequence(row, event) for row in rows.iter_rows(named=True)]
        title = f"{recognition.chronicle.name}: {counted(len(names), f'{which} sequence')}"
        parts += [line(), line(title, "bold"), *([line("\n".join(names))] if names else [])]
    return Group(*parts)


def _count_table(recognitions: Sequence[Recognition], sequences: int) -> RenderableType:
    columns: dict[str, Sequence[object]] = {
        "chronicle": [recognition.chronicle.name for recognition in recognitions],
        "matches": [recognition.count for recognition in recognitions],
        f"sequences (of {sequences:,})": [len(recognition.matching) for recognition in recognitions],
    }
    if any(recognition.chronicle.counts for recognition in recognitions):
        columns["undecided"] = [len(recognition.undecided) for recognition in recognitions]
    if any(recognition.chronicle.severity for recognition in recognitions):
        columns["severity"] = [recognition.chronicle.severity or "" for recognition in recognitions]
    if any(recognition.chronicle.signals for recognition in recognitions):
        columns["signals"] = [", ".join(recognition.chronicle.signals) for recognition in recognitions]
    return table(list(columns), zip(*columns.values(), strict=True))


def _shares(recognitions: Sequence[Recognition]) -> list[RenderableType]:
    shares = [
        line(f"{recognition.chronicle.name}: {recognition.share}")
        for recognition in recognitions
        if recognition.share
    ]
    return [line(), *shares] if shares else []


def _listed_sequence(row: dict[str, Any], event: str | None) -> str:
    rows = f": {row['per.matched']:,} of {row['per.rows']:,} {event} rows match" if event else ""
    return f"{row['sequence']}{rows}" + " (undecided)" * bool(row["undecided"])


def _match_table(matches: Matches, attributes: Sequence[str]) -> RenderableType:
    """Each match as its first date, then how long after that each event came."""
    chronicle, log = matches.chronicle, matches.log
    starts = np.min(
        [rows.dates for name, own in matches.events() for _, rows in own.descendants(name)], axis=0
    )
    columns: dict[str, Sequence[object]] = {
        "sequence": log.sequences.names.gather(matches.sequences).to_list()
    }
    columns |= {name: log.attribute(name, matches.positions[0]).to_list() for name in chronicle.same}
    columns["start"] = [spell_date(log.clock, date) for date in starts.tolist()]
    headers, cells = [*columns, *chronicle.positions], list(columns.values())
    cells += [_event_cells(rows, starts, attributes) for _, rows in matches.events()]
    if matches.repeats is not None:
        headers.append("repeats")
        cells.append(matches.repeats.tolist())
    if chronicle.summary:
        headers.append("summary")
        cells.append(matches.annotations()["summary"].to_list())
    return table(headers, zip(*cells, strict=True))


def _event_cells(rows: EventRows, starts: Int64s, attributes: Sequence[str]) -> list[str]:
    """An event's delay in each match. The events within a part follow it, in brackets."""
    clock, details = rows.log.clock, [rows.attribute(name) for name in attributes]
    members = {name: _event_cells(own, starts, attributes) for name, own in rows.members()}
    neighbours = rows.attribute(NEIGHBOUR_ID) if rows.selector.at_neighbour else None
    cells = []
    for number, ticks in enumerate(rows.dates - starts):
        text = "+" + spell_delay(clock.delay(ticks), clock.timed)
        text += "" if neighbours is None else f" at {neighbours[number]}"
        text += "".join(f" {one.name}={one[number]}" for one in details if one[number] is not None)
        inside = ", ".join(f"{name} {own[number]}" for name, own in members.items())
        cells.append(f"{text} ({inside})" if inside else text)
    return cells
