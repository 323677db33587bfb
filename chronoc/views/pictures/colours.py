"""One palette for every format. No meaning rests on colour alone."""

from chronoc.views.pictures.graph import Edge, Node
from chronoc.views.pictures.timeline import Band, Lane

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


def of(part: Node | Edge | Lane | Band) -> str:
    return FAULT if part.marked else _OF_KIND[part.kind]
