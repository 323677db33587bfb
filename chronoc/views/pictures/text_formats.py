"""Pictures as text: for a terminal, Graphviz and Mermaid."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil

from rich.text import Text

from chronoc.views.pictures import colours
from chronoc.views.pictures.axis import axis_labels
from chronoc.views.pictures.diagrams import (
    Diagram,
    Graph,
    GraphEdge,
    GraphNode,
    Histogram,
    Note,
    Timeline,
    TimelineLane,
    visible,
)
from chronoc.views.terminal import line

_DOT_ENTITY = re.compile(r"&(?=#?\w*;)")
_MERMAID_MARKUP = re.compile(r'["<>&#`*\\%]|\$(?=\$)|(?<![^\W_])_|(?<=fa):|^\s*[-+]|(?<=\d)[.)](?=\s)')
"""What Mermaid would read as HTML, Markdown, a formula, an icon or a directive."""


def to_dot(graphs: Sequence[Graph]) -> str:
    """One digraph, with a cluster for each graph."""
    lines = [
        "digraph chronoc {",
        '  graph [rankdir=LR, fontname="sans-serif", labeljust=l];',
        f'  node [shape=box, style="rounded,filled", fillcolor="{colours.PALE}", fontname="sans-serif"];',
        '  edge [fontname="sans-serif", fontsize=11];',
    ]
    for number, graph in enumerate(graphs):
        lines.append(f"  subgraph cluster_{number} {{")
        lines += [f"    {statement};" for statement in _dot_statements(graph, f"g{number}n")]
        lines.append("  }")
    return "\n".join([*lines, "}"]) + "\n"


def _dot_statements(graph: Graph, prefix: str) -> Iterator[str]:
    yield f'label={_dot_text(_heading(graph))}; color="{colours.RULE}"'
    for index, node in enumerate(graph.nodes):
        yield f"{prefix}{index} [{_dot_attributes(node)}]"
    for edge in graph.edges:
        head = "" if edge.directed else ", dir=none"
        yield f"{prefix}{edge.start} -> {prefix}{edge.end} [{_dot_attributes(edge)}{head}]"


def _dot_attributes(element: GraphNode | GraphEdge) -> str:
    attributes = [f"label={_dot_text(element.lines)}", f'color="{colours.of(element)}"']
    if element.kind != "plain":
        attributes.append('style="rounded,dashed"' if isinstance(element, GraphNode) else "style=dashed")
    if element.marked:
        attributes.append(f'fontcolor="{colours.FAULT}", penwidth=2.5')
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
    if marked := ",".join(str(index) for index, edge in enumerate(edges) if edge.marked):
        lines.append(f"  linkStyle {marked} stroke:{colours.FAULT},stroke-width:3px")
    return "\n".join(lines) + "\n"


def _mermaid_statements(graph: Graph, prefix: str) -> Iterator[str]:
    yield "direction LR"
    for index, node in enumerate(graph.nodes):
        yield f"{prefix}{index}({_mermaid_text(node.lines)})"
        if node.marked or node.kind != "plain":
            dashes = ",stroke-dasharray:4 3" * (node.kind != "plain")
            yield f"style {prefix}{index} stroke:{colours.of(node)}{dashes}"
    for edge in graph.edges:
        label = f"|{_mermaid_text(edge.lines)}|" if edge.lines else ""
        link = "-.->" if edge.kind != "plain" else "-->" if edge.directed else "---"
        yield f"{prefix}{edge.start} {link}{label} {prefix}{edge.end}"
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


def plain_view(diagrams: Sequence[Diagram]) -> Text:
    return Text("\n\n").join(Text("\n").join(_lines(diagram)) for diagram in diagrams)


def _lines(diagram: Diagram) -> Iterator[Text]:
    yield line(visible(diagram.title), "bold")
    if isinstance(diagram, Histogram):
        yield from _histogram(diagram)
        return
    if diagram.subtitle:
        yield _note(Note(diagram.subtitle))
    yield from _tree(diagram) if isinstance(diagram, Graph) else _timeline(diagram)
    yield from map(_note, diagram.notes)


def _note(note: Note) -> Text:
    return line(f"  {'✗ ' * note.marked}{visible(note.text)}", "red" if note.marked else "dim")


def _tree(graph: Graph) -> Iterator[Text]:
    """The graph as a tree. A node is listed under the first arrow to it; later arrows give only its name."""
    leaving = defaultdict(list)
    for edge in graph.edges:
        leaving[edge.start].append(edge)
    entered, seen = {edge.end for edge in graph.edges}, set()
    for root in sorted(range(len(graph.nodes)), key=entered.__contains__):
        stack = [] if root in seen else [(line("  "), "  ", root)]
        while stack:
            arrow, indent, index = stack.pop()
            if index in seen:
                yield arrow + line(visible(graph.nodes[index].lines[0])) + line(" (above)", "dim")
                continue
            seen.add(index)
            yield arrow + _node(graph.nodes[index])
            for number, edge in enumerate(reversed(leaving[index])):
                branch, trunk = ("├", "│") if number else ("└", " ")
                stack.append((line(indent + branch) + _arrow(edge), f"{indent}{trunk}  ", edge.end))


def _node(node: GraphNode) -> Text:
    name, *details = map(visible, node.lines)
    head = line("✗ " * node.marked + name, "red" if node.marked else _STYLES[node.kind] or "bold")
    return head + line(f": {', '.join(details)}" if details else "")


def _arrow(edge: GraphEdge) -> Text:
    shaft, label = "─" if edge.kind == "plain" else "╌", "✗ " * edge.marked + visible(", ".join(edge.lines))
    end = f"{shaft}▶ " if edge.directed else f"{shaft}{shaft} "
    text = f"{shaft} {label.strip()} {end}" if label else end
    return line(text, "red" if edge.marked else _STYLES[edge.kind])


def _histogram(histogram: Histogram) -> Iterator[Text]:
    edges, (low, high), top = histogram.edges, histogram.bounds, max(*histogram.pairs, 1)
    bar_width = max(1, _COLUMNS // len(histogram.pairs))
    yield _note(Note(histogram.summary))
    bars = "".join(_BLOCKS[ceil(pairs / top * (len(_BLOCKS) - 1))] * bar_width for pairs in histogram.pairs)
    yield line(f"  {bars}", "blue")
    inside = ((low is None or low <= edge) and (high is None or edge < high) for edge in edges[:-1])
    yield line("  " + "".join(("━" if allowed else "┈") * bar_width for allowed in inside))
    yield line(f"  {_axis(edges[0], edges[-1], len(bars), histogram.timed)}", "dim")


def _timeline(timeline: Timeline) -> Iterator[Text]:
    names = [
        line(visible(lane.name), "red" if lane.marked else _STYLES[lane.kind]) for lane in timeline.lanes
    ]
    width = max(name.cell_len for name in names)
    for index, (name, lane) in enumerate(zip(names, timeline.lanes, strict=True)):
        padding = " " * (width - name.cell_len)
        yield line(f"  {padding}") + name + line(f" {_lane(timeline, index, lane)} {lane.remark}")
    axis = _axis(*timeline.period, _COLUMNS, timeline.timed)
    yield line(f"  {'':{width}} {axis}\n  {'':{width}} time since {timeline.origin}", "dim")


def _lane(timeline: Timeline, index: int, lane: TimelineLane) -> str:
    cells = ["┈"] * _COLUMNS
    for band in (band for band in timeline.bands if band.lane == index):
        first, last = (_column(end, *timeline.period, _COLUMNS) for end in (band.low, band.high))
        cells[first : last + 1] = "━" * (last + 1 - first)
    for dates, sign in ((lane.dates, "|"), (lane.taken, "●")):
        for date in dates:
            cells[_column(date, *timeline.period, _COLUMNS)] = sign
    return "".join(cells)


def _column(date: float, low: float, high: float, columns: int) -> int:
    return min(columns - 1, int((date - low) / (high - low) * columns))


def _axis(low: float, high: float, columns: int, timed: bool) -> str:
    """A line of axis labels, each starting at the column of its delay."""
    text = ""
    for delay, label in axis_labels(low, high, columns // 8, timed).items():
        if (column := _column(delay, low, high, columns)) >= len(text):
            text = f"{text:{column}}{label} "
    return text
