"""The longest similar windows in a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from chronoc.views.terminal import counted, line, table

MOST_RESULTS = 5
MOST_ROWS = 15
MOST_TYPES = 60


def summary(shown: Sequence[Mapping[str, Any]], results: int, sequences: int, needed: int) -> RenderableType:
    """`shown` are the first of the results, as `to_dict` has them. Long ones have only types and windows."""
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
        parts += _result(result)
    if results > len(shown):
        parts += [line(), line(f"{results - len(shown):,} more results are in --format json.")]
    return Group(*parts)


def _result(result: Mapping[str, Any]) -> Iterator[RenderableType]:
    yield line()
    types = [f"{name} x{n}" if n > 1 else name for name, n in result["types"].items()]
    yield line(", ".join(types[:MOST_TYPES] + ["..."] * (len(types) > MOST_TYPES)), "bold")
    windows = [(name, *period) for name, period in result["windows"].items()]
    listing = _first_rows(["sequence", "first", "last"], windows, "windows")
    if "layers" not in result:
        yield from (*listing, line(), line("Its layers, edges and bounds are in --format json."))
        return
    layers = [f"{{{', '.join(layer)}}}" if layer[1:] else layer[0] for layer in result["layers"]]
    yield line(" -> ".join(layers[:MOST_ROWS] + ["..."] * (len(layers) > MOST_ROWS)))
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
        yield table(headers, rows[:MOST_ROWS])
    if len(rows) > MOST_ROWS:
        yield line(f"{len(rows) - MOST_ROWS:,} more {what} are in --format json.")
