"""Pictures as text: for a terminal, Graphviz and Mermaid."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from rich.text import Text

from chronoc.views.pictures import canvas
from chronoc.views.pictures.axis import marks
from chronoc.views.pictures.parts import Part
from chronoc.views.pictures.shapes import Edge, Graph, Histogram, Lane, Node, Note, Timeline, visible
from chronoc.views.terminal import line

_DOT_ENTITY = re.compile(r"&(?=#?\w*;)")
_MERMAID_MARKUP = re.compile(r'["<>&#`*\\%]|\$(?=\$)|(?<![^\W_])_|(?<=fa):|^\s*[-+]|(?<=\d)[.)](?=\s)')
"""What Mermaid would read as HTML, Markdown, a formula, an icon or a directive."""


def to_dot(graphs: Sequence[Graph]) -> str:
    """One digraph, with a cluster for each graph."""
    lines = [
        "digraph chronoc {",
        '  graph [rankdir=LR, fontname="sans-serif", labeljust=l];',
        f'  node [shape=box, style="rounded,filled", fillcolor="{canvas.PALE}", fontname="sans-serif"];',
        '  edge [fontname="sans-serif", fontsize=11];',
    ]
    for number, graph in enumerate(graphs):
        lines.append(f"  subgraph cluster_{number} {{")
        lines += [f"    {statement};" for statement in _dot_statements(graph, f"g{number}n")]
        lines.append("  }")
    return "\n".join([*lines, "}"]) + "\n"


def _dot_statements(graph: Graph, prefix: str) -> Iterator[str]:
    yield f'label={_dot_text(_heading(graph))}; color="{canvas.RULE}"'
    for place, node in enumerate(graph.nodes):
        yield f"{prefix}{place} [{_dot_attributes(node)}]"
    for edge in graph.edges:
        yield f"{prefix}{edge.start} -> {prefix}{edge.end} [{_dot_attributes(edge)}]"


def _dot_attributes(part: Node | Edge) -> str:
    attributes = [f"label={_dot_text(part.lines)}", f'color="{canvas.of(part)}"']
    if part.kind != "plain":
        attributes.append('style="rounded,dashed"' if isinstance(part, Node) else "style=dashed")
    if part.marked:
        attributes.append(f'fontcolor="{canvas.FAULT}", penwidth=2.5')
    return ", ".join(attributes)


def _dot_text(lines: Sequence[str]) -> str:
    escaped = (visible(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines)
    return '"' + _DOT_ENTITY.sub("&amp;", "\\n".join(escaped)) + '"'


def to_mermaid(graphs: Sequence[Graph]) -> str:
    """One flowchart, with a subgraph for each graph."""
    lines = ["flowchart LR"]
    for number, graph in enumerate(graphs):
        lines.append(f"  subgraph g{number}[{_mermaid_text([graph.title])}]")
        lines += [f"    {statement}" for statement in _mermaid_statements(graph, f"g{number}n")]
        lines.append("  end")
    edges = (edge for graph in graphs for edge in graph.edges)
    if marked := ",".join(str(place) for place, edge in enumerate(edges) if edge.marked):
        lines.append(f"  linkStyle {marked} stroke:{canvas.FAULT},stroke-width:3px")
    return "\n".join(lines) + "\n"


def _mermaid_statements(graph: Graph, prefix: str) -> Iterator[str]:
    yield "direction LR"
    for place, node in enumerate(graph.nodes):
        yield f"{prefix}{place}({_mermaid_text(node.lines)})"
        if node.marked or node.kind != "plain":
            dashes = ",stroke-dasharray:4 3" * (node.kind != "plain")
            yield f"style {prefix}{place} stroke:{canvas.of(node)}{dashes}"
    for edge in graph.edges:
        label = f"|{_mermaid_text(edge.lines)}|" if edge.lines else ""
        yield f"{prefix}{edge.start} {'-->' if edge.kind == 'plain' else '-.->'}{label} {prefix}{edge.end}"
    if graph.notes:
        yield f"{prefix}otes[{_mermaid_text([note.text for note in graph.notes])}]"
        yield f"style {prefix}otes fill:none,stroke:none"


def _mermaid_text(lines: Sequence[str]) -> str:
    def entities(found: re.Match[str]) -> str:
        return "".join(f"#{ord(character)};" for character in found[0])

    return '"' + "<br>".join(_MERMAID_MARKUP.sub(entities, visible(line)) for line in lines) + '"'


def _heading(graph: Graph) -> list[str]:
    return [text for text in (graph.title, graph.subtitle, *(note.text for note in graph.notes)) if text]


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
