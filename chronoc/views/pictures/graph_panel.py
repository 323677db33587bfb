"""A graph, drawn."""

from collections.abc import Sequence
from itertools import pairwise
from math import copysign, dist

from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from chronoc.views.pictures import canvas
from chronoc.views.pictures.canvas import BODY, NAME, SMALL, TITLE, Line, TextCanvas, lines_of, size_of
from chronoc.views.pictures.layout import Point, lay_out
from chronoc.views.pictures.shapes import Edge, Graph, Node

_PADDING = 8, 6
_HEAD = 6
_MOST_SCALE = 1.5
_CORNER = 6
_DASHES = (0, (3.5, 2.5))
_PROSE = 420
"""The width that a title, a description or a note may always take."""


class GraphPanel:
    margins = (0.0, 0.0, 0.0, 0.0)

    def __init__(self, graph: Graph, width: float) -> None:
        self._graph = graph
        self._nodes = [_node_lines(node) for node in graph.nodes]
        self._labels = [_label_lines(edge) for edge in graph.edges]
        boxes = [(w + 2 * _PADDING[0], h + 2 * _PADDING[1]) for w, h in map(size_of, self._nodes)]
        cut: set[int] = set()
        while True:
            labels = [(w + _HEAD, h + 2 * bool(h)) for w, h in map(size_of, self._labels)]
            self._layout = lay_out(graph, boxes, labels, width, cut)
            if not self._layout.detours:
                break
            for place, later in self._layout.detours.items():
                cut.add(place)
                self._labels[place] += _far_end_lines(graph.edges[place], later, graph.nodes[later])
        room = max(self._layout.size[0], _PROSE)
        self._heading = lines_of(graph.title, TITLE, room)
        self._heading += lines_of(graph.subtitle, BODY._replace(colour=canvas.MUTED), room)
        plain = "  ·  ".join(note.text for note in graph.notes if not note.marked)
        self._notes = lines_of(plain, SMALL, room)
        for note in (note for note in graph.notes if note.marked):
            self._notes += lines_of(note.text, BODY._replace(colour=canvas.FAULT), room)
        heading, notes = size_of(self._heading), size_of(self._notes)
        self._above, below = (height + 9 if height else 1 for height in (heading[1], notes[1]))
        self.size = (
            max(self._layout.size[0], heading[0], notes[0]) + 2,
            self._above + self._layout.size[1] + below,
        )

    def draw(self, pen: TextCanvas) -> None:
        ax, layout, (width, height) = pen.ax, self._layout, self.size
        across, down = pen.room
        pen = TextCanvas(
            ax, min(across / width, down / height, _MOST_SCALE)
        )  # text must shrink with the boxes
        limits = (-1, across / pen.scale - 1), (down / pen.scale - self._above, -self._above)
        ax.set(xlim=limits[0], ylim=limits[1], aspect="equal", anchor="NW")
        ax.set_axis_off()
        pen.write(self._heading, (0, -self._above))
        pen.write(self._notes, (0, height - self._above), raised=1)
        for node, lines, box in zip(self._graph.nodes, self._nodes, layout.boxes, strict=True):
            _draw_box(pen, node, *box)
            pen.write(lines, (box[0] + box[2] / 2, box[1] + box[3] / 2), "center", raised=0.5)
        for edge, route in zip(self._graph.edges, layout.routes, strict=True):
            _draw_arrow(pen, edge, route)
        for lines, point in zip(self._labels, layout.labels, strict=True):
            pen.write(lines, point, "center", raised=1, shift=(-1, -1.5))


def _node_lines(node: Node) -> list[Line]:
    colour = canvas.of(node) if node.marked or node.kind != "plain" else canvas.INK
    name, *details = node.lines
    return lines_of(name, NAME._replace(colour=colour)) + [
        n for text in details for n in lines_of(text, SMALL)
    ]


def _label_lines(edge: Edge) -> list[Line]:
    stands_out = edge.marked or edge.kind != "plain"
    first = BODY._replace(colour=canvas.of(edge), bold=True) if stands_out else BODY
    return [line for n, text in enumerate(edge.lines) for line in lines_of(text, SMALL if n else first)]


def _far_end_lines(edge: Edge, place: int, node: Node) -> list[Line]:
    """An arrow that would wind from row to row names the node at its far end instead."""
    text = f"{'to' if place == edge.end else 'from'} {node.lines[0]}"
    return lines_of(text, BODY._replace(colour=canvas.of(edge), bold=True))


def _draw_box(pen: TextCanvas, node: Node, left: float, top: float, width: float, height: float) -> None:
    plain = node.kind == "plain"
    box = FancyBboxPatch(
        (left, top),
        width,
        height,
        "round,pad=0,rounding_size=5",
        facecolor=canvas.PALE_FAULT if node.marked else canvas.PALE if plain else "white",
        edgecolor=canvas.of(node),
        linewidth=(1.8 if node.marked else 1) * pen.scale,
        linestyle="solid" if plain else _DASHES,
        clip_on=False,
    )
    pen.ax.add_artist(box)


def _draw_arrow(pen: TextCanvas, edge: Edge, route: Sequence[Point]) -> None:
    (x, y), colour = route[-1], canvas.of(edge)
    base = x - copysign(_HEAD, x - next(a for a, _ in reversed(route) if abs(a - x) > 1e-6))
    shaft = PathPatch(
        _smoothed([*(point for point in route if dist(point, (x, y)) > _HEAD), (base, y)]),
        fill=False,
        edgecolor=colour,
        linewidth=(2 if edge.marked else 1.1) * pen.scale,
        linestyle="solid" if edge.kind == "plain" else _DASHES,
        clip_on=False,
        snap=False,
    )
    pen.ax.add_artist(shaft)
    pen.ax.add_artist(Polygon([(x, y), (base, y - 3), (base, y + 3)], color=colour, linewidth=0))


def _smoothed(points: Sequence[Point]) -> Path:
    """A path that takes slopes as S-curves, and rounds the corners of upright stretches."""
    vertices, codes = [points[0]], [Path.MOVETO]
    for number, ((x0, y0), (x1, y1)) in enumerate(pairwise(points)):
        if y0 == y1:
            vertices.append((x1, y1))
            codes.append(Path.LINETO)
        elif x0 != x1:
            vertices += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
            codes += [Path.CURVE4] * 3
        else:
            side, down = copysign(_CORNER, points[number - 1][0] - x0), copysign(_CORNER, y1 - y0)
            vertices[-1] = (x0 + side, y0)
            vertices += [(x0, y0), (x0, y0 + down), (x1, y1 - down), (x1, y1), (x1 + side, y1)]
            codes += [Path.CURVE3, Path.CURVE3, Path.LINETO, Path.CURVE3, Path.CURVE3]
    return Path(vertices, codes)
