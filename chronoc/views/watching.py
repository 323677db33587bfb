"""What `watch` shows in a terminal: a line for each record, and a live table of each sequence's state."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import polars as pl
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.text import Text

from chronoc.logs.plain_values import ExactFloat
from chronoc.model import Spec
from chronoc.text import counted
from chronoc.views.terminal import line, table

Record = dict[str, Any]

MOST_LISTED = 40
"""The most records that are printed at one step."""
_MOST_TRACKED = 2_000
"""The most sequences on a board, and the most records of one step that it looks at."""
_STYLES = {"match": "bold", "violation": "bold red", "late": "yellow", "forecast": "dim", "repeats": "dim"}


def listing(lines: pl.Series) -> RenderableType:
    shown = [record_line(_record(text)) for text in lines.head(MOST_LISTED)]
    if len(lines) > MOST_LISTED:
        shown.append(line(f"... and {len(lines) - MOST_LISTED:,} more, which JSON lines list"))
    return Group(*shown) if shown else line("no records")


def _record(text: str) -> Record:
    return dict(json.loads(text, parse_float=ExactFloat))


def record_line(record: Record) -> Text:
    what = record["chronicle"]
    if record["kind"] == "late":
        row = record["events"]["late"]
        what = f"{row['type']} in row {row['row']:,} is late by {record['behind']}"
    elif record["kind"] == "violation":
        what += " is violated"
    elif record["kind"] == "repeats":
        what += f" was repeated {counted(record['repeats'], 'time')}"
    elif record["kind"] == "forecast":
        outcome = {"expected": _expectation(record), "came": "came", "expired": "did not come"}
        what += f": {record['expected']['event']} {outcome[record['status']]}"
    return line(f"{_date(record)}  {_subject(record)}  {what}", _STYLES[record["kind"]])


def _expectation(record: Record) -> str:
    return "is expected from {earliest} to {latest}".format(**record["expected"])


def _subject(record: Record) -> str:
    return " ".join(map(str, [record["sequence"], *record.get("key", {}).values()]))


def _date(record: Record) -> Any:
    if record.get("status") == "expired":
        return record["expected"]["latest"]
    dates = [event["time"] for event in ([record["came"]] if "came" in record else record["events"].values())]
    return record.get("last", max(dates))


@dataclass
class _SequenceStatus:
    match: Record | None = None
    expecting: dict[str, Record] = field(default_factory=dict)


class StatusTable:
    """A live table of recently active sequences, with their last match, state and expected event."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._rows = spec, 0
        self._counts: Counter[str] = Counter()
        self._sequences: dict[str, _SequenceStatus] = {}

    def add(self, lines: pl.Series, counts: Counter[str], rows: int, spec: Spec) -> None:
        self._rows, self._spec = rows, spec
        self._counts += counts
        if len(lines) > _MOST_TRACKED:  # The skipped records may have ended earlier forecasts.
            for sequence in self._sequences.values():
                sequence.expecting.clear()
        for record in map(_record, lines.tail(_MOST_TRACKED)):
            if record["kind"] in ("match", "forecast"):
                self._update(record)

    def _update(self, record: Record) -> None:
        name = record["sequence"]
        sequence = self._sequences[name] = self._sequences.pop(name, _SequenceStatus())
        if len(self._sequences) > _MOST_TRACKED:
            del self._sequences[next(iter(self._sequences))]
        if record["kind"] == "match":
            if not self._is_less_specific(record, sequence.match):
                sequence.match = record
            return
        forecast = repr(
            [record["chronicle"], record["expected"]["event"], [e["row"] for e in record["events"].values()]]
        )
        if record["status"] == "expected":
            sequence.expecting[forecast] = record
        else:
            sequence.expecting.pop(forecast, None)

    def _is_less_specific(self, match: Record, other: Record | None) -> bool:
        """Whether `match` ends with `other` and has fewer events, which makes it the less informative."""
        return (
            other is not None and _date(match) == _date(other) and len(match["events"]) < len(other["events"])
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        recent = dict(islice(reversed(self._sequences.items()), max(options.size.height - 12, 3)))
        if recent:
            rows = [self._row(name, recent[name]) for name in sorted(recent)]
            width = 5 if any(row[4] for row in rows) else 4
            headers = ["sequence", "state", "last match", "at", "expecting"][:width]
            yield line()
            yield table(headers, [row[:width] for row in rows])
        totals = [counted(self._rows, "event"), counted(self._counts["match"], "match", "matches")]
        totals += [counted(self._counts["violation"], "violation")] * bool(self._counts["violation"])
        totals += [f"{self._counts['late']:,} late"] * bool(self._counts["late"])
        totals += [f"the {len(recent)} latest sequences"] * (len(recent) < len(self._sequences))
        yield line(", ".join(totals), "dim")

    def _row(self, name: str, sequence: _SequenceStatus) -> list[str]:
        awaited = ""
        if sequence.expecting:
            furthest = max(sequence.expecting.values(), key=lambda record: len(record["events"]))
            awaited = "{event} by {latest}".format(**furthest["expected"])
        if (match := sequence.match) is None:
            return [name, self._spec.default_state or "", "", "", awaited]
        chronicle = self._spec.chronicles.get(match["chronicle"])  # A reload may have removed it.
        signals = chronicle.signals if chronicle else ()
        return [name, ", ".join(signals), match["chronicle"], str(_date(match)), awaited]
