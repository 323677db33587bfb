"""What `explain` shows in a terminal."""

from collections.abc import Iterator

import numpy as np
from rich.console import Group, RenderableType

from chronoc.jit import Int64s
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.solving.explaining.explanation import Explanation, Record
from chronoc.text import counted
from chronoc.views.terminal import line, table

ALL_UP_TO = 10
"""Up to this many sequences are all shown. Of more, only examples are."""
EXAMPLES = 5


def summary(explanation: Explanation) -> Group:
    matched = explanation.choice.matched
    title = (
        f"{explanation.chronicle.name} matches in {matched.sum():,} of {counted(len(matched), 'sequence')}"
    )
    parts: list[RenderableType] = [line(title, "bold")]
    if (~matched).sum() > 1:
        parts += [line(), _blame_table(explanation.blame())]
    shown = np.arange(len(matched)) if len(matched) <= ALL_UP_TO else _examples(explanation)
    for name, record in explanation.sequences(shown).items():
        parts += [line(), *_sequence_lines(name, record)]
    if (~matched).sum() > (~matched[shown]).sum():
        parts += [line(), line("For another sequence, add --only ID. For them all, -o FILE.csv.", "dim")]
    if matched.all() and len(matched):
        hint = "One match in a sequence is enough. For the share of an event's rows: recognize --per EVENT."
        parts += [line(), line(hint, "dim")]
    return Group(*parts)


def _blame_table(ranking: list[Record]) -> RenderableType:
    columns = {"line": "line", "to blame": "what", "sequences": "sequences", "sole cause": "alone"}
    columns |= {"undecided": "undecided", "median miss": "median_by"}
    rows = [{**r, "what": f"{r['missing']} is missing" if r["missing"] else r["constraint"]} for r in ranking]
    columns = {"in part": "part", **columns}
    used = {title: key for title, key in columns.items() if any(row.get(key) for row in rows)}
    return table(list(used), ([row.get(key) for key in used.values()] for row in rows))


def _examples(explanation: Explanation) -> Int64s:
    """One example sequence for each of the spec lines that fail most often."""
    shown: list[int] = []
    for fault in sorted(explanation.faults, key=lambda fault: -len(fault.sequences))[:EXAMPLES]:
        shown += [code for code in fault.sequences[:EXAMPLES].tolist() if code not in shown][:1]
    return np.array(shown, np.int64)


def _sequence_lines(name: str, record: Record) -> Iterator[RenderableType]:
    verdict = "matches" if record["matched"] else "no match"
    yield line(f"{name}: {verdict}{'' if record['proven'] else ' (a nearer miss may exist)'}", "bold")
    for reason in record["reasons"]:
        yield line(f"  {reason}")
    yield from (line(text, "dim") for text in _event_lines(record, "    "))


def _event_lines(record: Record, indent: str) -> Iterator[str]:
    """The rows that were taken. A part's events, or its nearest miss, are indented under it."""
    for event, row in record.get("events", {}).items():
        place = f" in {row[NEIGHBOUR_ID]}" if NEIGHBOUR_ID in row else ""
        yield f"{indent}{event} at {row['time']}{place} (row {row['row']})"
        yield from _event_lines(row, indent + "  ")
    for name, part in record.get("parts", {}).items():
        if lines := list(_event_lines(part, indent + "  ")):
            yield from (f"{indent}the nearest miss of {name}:", *lines)
