"""The colours of pictures. They are apart from `canvas` because DOT and Mermaid need no Matplotlib."""

from chronoc.views.pictures.diagrams import GraphEdge, GraphNode, TimelineBand, TimelineLane

INK = "#1c2733"
MUTED = "#5c6773"
TICK = "#848e99"
FAINT = "#b9c1ca"
RULE = "#e1e5ea"
MATCH = "#1f66b3"
PALE = "#e8f1fb"
CHANCE = "#c26a00"
FAULT = "#cf222e"
PALE_FAULT = "#fdecec"

_OF_KIND = {"plain": MATCH, "absent": "#8250b5", "count": "#0f7b6c"}


def of(element: GraphNode | GraphEdge | TimelineLane | TimelineBand) -> str:
    return FAULT if element.marked else _OF_KIND[element.kind]
