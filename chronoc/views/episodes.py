"""What `episodes`, `rules` and `common` show in a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType

from chronoc.jit import Int64s
from chronoc.text import counted, percent
from chronoc.views.terminal import line, table

MOST_ROWS = 60
MOST_TOP_ROWS = 1_000
"""With `--top`, up to this many rows are printed."""

_COUNT_MEANINGS = {
    "windows": "windows that hold it",
    "minimal": "minimal occurrences",
    "nonoverlapping": "occurrences that do not overlap",
    "head": "dates on which it starts",
    "sequences": "sequences that hold it",
}


def shown_rows(sizes: Int64s, top: int | None) -> Int64s:
    """Which episodes to print. A long list is cut within each size, so that large episodes appear too."""
    if len(sizes) <= max(MOST_ROWS, min(top or 0, MOST_TOP_ROWS)):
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
    return Group(title, line(), body, *_cut_short_note(len(rows), total, "the most frequent of each size"))


def rule_table(
    header: Mapping[str, Any], total: int, rows: Sequence[tuple[str, str, float, int]]
) -> RenderableType:
    title = _title(header, f"{counted(total, 'rule')} between {header['kind']} episodes")
    if not total:
        return Group(title, line("Lower --min-confidence or the threshold, or widen --window."))
    cells = [(_percent(confidence), count, given, then) for given, then, confidence, count in rows]
    body = table(["confidence", "count", "where this occurs", "so does this"], cells)
    return Group(title, line(), body, *_cut_short_note(len(rows), total, "the most confident"))


def _title(header: Mapping[str, Any], what: str) -> RenderableType:
    counts = _COUNT_MEANINGS[header["frequency"]]
    if header["frequency"] == "windows":
        counts += f", out of {header['windows']:,} that slide by {header['step']}"
    return line(f"{what}, with a window of {header['window']}. An episode's count is the {counts}.", "bold")


def _percent(share: float) -> str:
    """Rare episodes keep one significant digit, so that they can still be compared."""
    return percent(share, 1).rjust(6) if share >= 0.001 else f"{100 * share:.1g}%"


def _cut_short_note(shown: int, total: int, which: str) -> list[RenderableType]:
    if shown == total:
        return []
    return [
        line(),
        line(f"These are {shown:,} of {total:,}: {which}. For all, add -o FILE.csv or --format json."),
    ]


MOST_RESULTS = 5
MOST_PATTERN_ROWS = 15
MOST_TYPES = 60


def summary(shown: Sequence[Mapping[str, Any]], results: int, sequences: int, needed: int) -> RenderableType:
    """`shown` are the first of the results, as `to_dict` has them. Long ones lack layers and edges."""
    who = f"{'all' if needed == sequences else f'at least {needed:,} of'} {counted(sequences, 'sequence')}"
    if not results:
        return Group(
            line(f"Nothing in common: no window has a similar one in {who}.", "bold"),
            line("A lower --quorum tolerates odd sequences, and `chronoc episodes` odd events."),
        )
    length = counted(sum(shown[0]["types"].values()), "event")
    parts: list[RenderableType] = [
        line(f"The longest windows that {who} share hold {length}: {counted(results, 'result')}.", "bold")
    ]
    for result in shown:
        parts += _common_result(result)
    if results > len(shown):
        parts += [line(), line(f"{results - len(shown):,} more results are in --format json.")]
    return Group(*parts)


def _common_result(result: Mapping[str, Any]) -> Iterator[RenderableType]:
    yield line()
    types = [f"{name} x{n}" if n > 1 else name for name, n in result["types"].items()]
    yield line(", ".join(types[:MOST_TYPES] + ["..."] * (len(types) > MOST_TYPES)), "bold")
    windows = [(name, *period) for name, period in result["windows"].items()]
    listing = _first_rows(["sequence", "first", "last"], windows, "windows")
    if "layers" not in result:
        yield from (*listing, line(), line("Its layers, edges and bounds are in --format json."))
        return
    layers = [f"{{{', '.join(layer)}}}" if layer[1:] else layer[0] for layer in result["layers"]]
    yield line(" -> ".join(layers[:MOST_PATTERN_ROWS] + ["..."] * (len(layers) > MOST_PATTERN_ROWS)))
    yield from listing
    edges = [(edge["layer"], _pair(edge), edge["min"], edge["max"]) for edge in result["edges"]]
    yield from _first_rows(["layer", "edge", "least", "greatest"], edges, "edges")
    bounds = [(f"{_pair(bound)} in [{bound['min']}, {bound['max']}]",) for bound in result["bounds"]]
    yield from _first_rows(["chronicle"], bounds, "bounds")


def _pair(ends: Mapping[str, Any]) -> str:
    return f"{ends['from']} -> {ends['to']}"


def _first_rows(
    headers: Sequence[str], rows: Sequence[Sequence[object]], what: str
) -> Iterator[RenderableType]:
    if rows:
        yield line()
        yield table(headers, rows[:MOST_PATTERN_ROWS])
    if len(rows) > MOST_PATTERN_ROWS:
        yield line(f"{len(rows) - MOST_PATTERN_ROWS:,} more {what} are in --format json.")
