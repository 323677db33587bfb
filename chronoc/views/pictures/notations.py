"""Graphs in the languages of Graphviz and Mermaid."""

import re
from collections.abc import Iterator, Sequence

from chronoc.views.pictures import colours
from chronoc.views.pictures.graph import Edge, Graph, Node, visible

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
    for place, node in enumerate(graph.nodes):
        yield f"{prefix}{place} [{_dot_attributes(node)}]"
    for edge in graph.edges:
        yield f"{prefix}{edge.start} -> {prefix}{edge.end} [{_dot_attributes(edge)}]"


def _dot_attributes(part: Node | Edge) -> str:
    attributes = [f"label={_dot_text(part.lines)}", f'color="{colours.of(part)}"']
    if part.kind != "plain":
        attributes.append('style="rounded,dashed"' if isinstance(part, Node) else "style=dashed")
    if part.marked:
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
    if marked := ",".join(str(place) for place, edge in enumerate(edges) if edge.marked):
        lines.append(f"  linkStyle {marked} stroke:{colours.FAULT},stroke-width:3px")
    return "\n".join(lines) + "\n"


def _mermaid_statements(graph: Graph, prefix: str) -> Iterator[str]:
    yield "direction LR"
    for place, node in enumerate(graph.nodes):
        yield f"{prefix}{place}({_mermaid_text(node.lines)})"
        if node.marked or node.kind != "plain":
            dashes = ",stroke-dasharray:4 3" * (node.kind != "plain")
            yield f"style {prefix}{place} stroke:{colours.of(node)}{dashes}"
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
