"""Episodes and rules in a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from chronoc.jit import Int64s
from chronoc.views.terminal import counted, line, table

MOST_ROWS = 60
MOST_ASKED = 1_000
"""`--top` is shown whole up to this many rows."""

_COUNTS = {
    "windows": "windows that hold it",
    "minimal": "minimal occurrences",
    "nonoverlapping": "occurrences that do not overlap",
    "head": "dates on which it starts",
    "sequences": "sequences that hold it",
}


def shown_rows(sizes: Int64s, top: int | None) -> Int64s:
    """All of a short list. Of a long one the first of each size, or small episodes would fill it."""
    if len(sizes) <= max(MOST_ROWS, min(top or 0, MOST_ASKED)):
        return np.arange(len(sizes))
    distinct = np.unique(sizes)[-MOST_ROWS:]
    return np.concatenate([np.flatnonzero(sizes == size)[: MOST_ROWS // len(distinct)] for size in distinct])


def episode_table(
    header: Mapping[str, Any], total: int, rows: Sequence[tuple[str, int, float]]
) -> RenderableType:
    title = _title(header, counted(total, f"{header['kind']} episode"))
    if not total:
        return Group(title, line("Lower the threshold, or see the commonest with --top 20."))
    body = table(
        ["count", "share", "episode"], [(count, _percent(share), text) for text, count, share in rows]
    )
    return Group(title, line(), body, *_rest(len(rows), total, "the most frequent of each size"))


def rule_table(
    header: Mapping[str, Any], total: int, rows: Sequence[tuple[str, str, float, int]]
) -> RenderableType:
    title = _title(header, f"{counted(total, 'rule')} between {header['kind']} episodes")
    if not total:
        return Group(title, line("Lower --min-confidence or the threshold, or widen --window."))
    cells = [(_percent(confidence), count, given, then) for given, then, confidence, count in rows]
    body = table(["confidence", "count", "where this occurs", "so does this"], cells)
    return Group(title, line(), body, *_rest(len(rows), total, "the most confident"))


def _title(header: Mapping[str, Any], what: str) -> RenderableType:
    counts = _COUNTS[header["frequency"]]
    if header["frequency"] == "windows":
        counts += f", out of {header['windows']:,} that slide by {header['step']}"
    return line(f"{what}, with a window of {header['window']}. An episode's count is the {counts}.", "bold")


def _percent(share: float) -> str:
    return f"{share:6.1%}" if share >= 0.001 else f"{100 * share:.1g}%"


def _rest(shown: int, total: int, which: str) -> list[RenderableType]:
    if shown == total:
        return []
    return [
        line(),
        line(f"These are {shown:,} of {total:,}: {which}. For all, add -o FILE.csv or --format json."),
    ]
