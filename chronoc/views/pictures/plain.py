"""Graphs, histograms and timelines as text for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from rich.text import Text

from chronoc.views.pictures.axis import marks
from chronoc.views.pictures.graph import Edge, Graph, Node, Note, visible
from chronoc.views.pictures.histogram import Histogram
from chronoc.views.pictures.parts import Part
from chronoc.views.pictures.timeline import Lane, Timeline
from chronoc.views.terminal import line

_COLUMNS = 56
_BLOCKS = " ▁▂▃▄▅▆▇█"
_STYLES = {"plain": "", "absent": "magenta", "count": "cyan"}


def plain_view(parts: Sequence[Part]) -> Text:
    return Text("\n\n").join(Text("\n").join(_lines(part)) for part in parts)


def _lines(part: Part) -> Iterator[Text]:
    yield line(visible(part.title), "bold")
    if isinstance(part, Histogram):
        yield from _histogram(part)
        return
    if part.subtitle:
        yield _note(Note(part.subtitle))
    yield from _tree(part) if isinstance(part, Graph) else _timeline(part)
    yield from map(_note, part.notes)


def _note(note: Note) -> Text:
    return line(f"  {'✗ ' * note.marked}{visible(note.text)}", "red" if note.marked else "dim")


def _tree(graph: Graph) -> Iterator[Text]:
    """Each node under the first that points to it. Later arrows to it give only its name."""
    leaving = defaultdict(list)
    for edge in graph.edges:
        leaving[edge.start].append(edge)
    entered, seen = {edge.end for edge in graph.edges}, set()
    for root in sorted(range(len(graph.nodes)), key=entered.__contains__):
        waiting = [] if root in seen else [(line("  "), "  ", root)]
        while waiting:
            arrow, indent, place = waiting.pop()
            if place in seen:
                yield arrow + line(visible(graph.nodes[place].lines[0])) + line(" (above)", "dim")
                continue
            seen.add(place)
            yield arrow + _node(graph.nodes[place])
            for number, edge in enumerate(reversed(leaving[place])):
                branch, trunk = ("├", "│") if number else ("└", " ")
                waiting.append((line(indent + branch) + _arrow(edge), f"{indent}{trunk}  ", edge.end))


def _node(node: Node) -> Text:
    name, *details = map(visible, node.lines)
    head = line("✗ " * node.marked + name, "red" if node.marked else _STYLES[node.kind] or "bold")
    return head + line(f": {', '.join(details)}" if details else "")


def _arrow(edge: Edge) -> Text:
    shaft, label = "─" if edge.kind == "plain" else "╌", "✗ " * edge.marked + visible(", ".join(edge.lines))
    text = f"{shaft} {label.strip()} {shaft}▶ " if label else f"{shaft}▶ "
    return line(text, "red" if edge.marked else _STYLES[edge.kind])


def _histogram(histogram: Histogram) -> Iterator[Text]:
    edges, (low, high), top = histogram.edges, histogram.bounds, max(*histogram.pairs, 1)
    wide = max(1, _COLUMNS // len(histogram.pairs))
    yield _note(Note(histogram.summary))
    bars = "".join(_BLOCKS[ceil(pairs / top * (len(_BLOCKS) - 1))] * wide for pairs in histogram.pairs)
    yield line(f"  {bars}", "blue")
    inside = ((low is None or low <= edge) and (high is None or edge < high) for edge in edges[:-1])
    yield line("  " + "".join(("━" if allowed else "┈") * wide for allowed in inside))
    yield line(f"  {_axis(edges[0], edges[-1], len(bars), histogram.timed)}", "dim")


def _timeline(timeline: Timeline) -> Iterator[Text]:
    names = [
        line(visible(lane.name), "red" if lane.marked else _STYLES[lane.kind]) for lane in timeline.lanes
    ]
    width = max(name.cell_len for name in names)
    for place, (name, lane) in enumerate(zip(names, timeline.lanes, strict=True)):
        padding = " " * (width - name.cell_len)
        yield line(f"  {padding}") + name + line(f" {_lane(timeline, place, lane)} {lane.remark}")
    axis = _axis(*timeline.period, _COLUMNS, timeline.timed)
    yield line(f"  {'':{width}} {axis}\n  {'':{width}} time since {timeline.origin}", "dim")


def _lane(timeline: Timeline, place: int, lane: Lane) -> str:
    cells = ["┈"] * _COLUMNS
    for band in (band for band in timeline.bands if band.lane == place):
        first, last = (_column(end, *timeline.period, _COLUMNS) for end in (band.low, band.high))
        cells[first : last + 1] = "━" * (last + 1 - first)
    for dates, sign in ((lane.dates, "|"), (lane.taken, "●")):
        for date in dates:
            cells[_column(date, *timeline.period, _COLUMNS)] = sign
    return "".join(cells)


def _column(date: float, low: float, high: float, columns: int) -> int:
    return min(columns - 1, int((date - low) / (high - low) * columns))


def _axis(low: float, high: float, columns: int, timed: bool) -> str:
    """Round delays, each starting at its column."""
    text = ""
    for delay, label in marks(low, high, columns // 8, timed).items():
        if (column := _column(delay, low, high, columns)) >= len(text):
            text = f"{text:{column}}{label} "
    return text
