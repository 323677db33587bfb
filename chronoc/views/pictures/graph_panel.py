"""Drawing a graph with Matplotlib."""

from collections.abc import Sequence
from itertools import pairwise
from math import copysign, dist

from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path

from chronoc.views.pictures import colours
from chronoc.views.pictures.canvas import BODY, NAME, SMALL, TITLE, Line, TextCanvas, lines_of, size_of
from chronoc.views.pictures.diagrams import Graph, GraphEdge, GraphLayout, GraphNode, Point

_PADDING = 8, 6
_ARROWHEAD = 6
_MOST_SCALE = 1.5
_CORNER = 6
_DASHES = (0, (3.5, 2.5))
_LEAST_TEXT_WIDTH = 420
"""Titles, descriptions and notes wrap at this width, or at that of the graph if it is wider."""
_NO_LAYOUT = GraphLayout((0, 0), [], [], [], {})


class GraphPanel:
    margins = (0.0, 0.0, 0.0, 0.0)

    def __init__(self, graph: Graph, width: float) -> None:
        self._graph = graph
        self._nodes = [_node_lines(node) for node in graph.nodes]
        self._labels = [_label_lines(edge) for edge in graph.edges]
        boxes = [(w + 2 * _PADDING[0], h + 2 * _PADDING[1]) for w, h in map(size_of, self._nodes)]
        cut: set[int] = set()
        while True:  # Cut the arrows that wind from row to row, until none does.
            labels = [(w + _ARROWHEAD, h + 2 * bool(h)) for w, h in map(size_of, self._labels)]
            self._layout = graph.lay_out(graph, boxes, labels, width, cut) if graph.lay_out else _NO_LAYOUT
            if not self._layout.detours:
                break
            for index, later in self._layout.detours.items():
                cut.add(index)
                self._labels[index] += _far_end_lines(graph.edges[index], later, graph.nodes[later])
        text_width = max(self._layout.size[0], _LEAST_TEXT_WIDTH)
        self._heading = lines_of(graph.title, TITLE, text_width)
        self._heading += lines_of(graph.subtitle, BODY._replace(colour=colours.MUTED), text_width)
        plain = "  ·  ".join(note.text for note in graph.notes if not note.marked)
        self._notes = lines_of(plain, SMALL, text_width)
        for note in (note for note in graph.notes if note.marked):
            self._notes += lines_of(note.text, BODY._replace(colour=colours.FAULT), text_width)
        heading, notes = size_of(self._heading), size_of(self._notes)
        self._above, below = (height + 9 if height else 1 for height in (heading[1], notes[1]))
        self.size = (
            max(self._layout.size[0], heading[0], notes[0]) + 2,
            self._above + self._layout.size[1] + below,
        )

    def draw(self, canvas: TextCanvas) -> None:
        ax, layout, (width, height) = canvas.ax, self._layout, self.size
        across, down = canvas.size
        # Text has to shrink with the boxes.
        canvas = TextCanvas(ax, min(across / width, down / height, _MOST_SCALE))
        limits = (-1, across / canvas.scale - 1), (down / canvas.scale - self._above, -self._above)
        ax.set(xlim=limits[0], ylim=limits[1], aspect="equal", anchor="NW")
        ax.set_axis_off()
        canvas.write(self._heading, (0, -self._above))
        canvas.write(self._notes, (0, height - self._above), raised=1)
        for node, lines, box in zip(self._graph.nodes, self._nodes, layout.boxes, strict=True):
            _draw_box(canvas, node, *box)
            canvas.write(lines, (box[0] + box[2] / 2, box[1] + box[3] / 2), "center", raised=0.5)
        for edge, route in zip(self._graph.edges, layout.routes, strict=True):
            _draw_arrow(canvas, edge, route)
        for lines, point in zip(self._labels, layout.labels, strict=True):
            canvas.write(lines, point, "center", raised=1, shift=(-1, -1.5))


def _node_lines(node: GraphNode) -> list[Line]:
    colour = colours.of(node) if node.marked or node.kind != "plain" else colours.INK
    name, *details = node.lines
    return lines_of(name, NAME._replace(colour=colour)) + [
        n for text in details for n in lines_of(text, SMALL)
    ]


def _label_lines(edge: GraphEdge) -> list[Line]:
    stands_out = edge.marked or edge.kind != "plain"
    first = BODY._replace(colour=colours.of(edge), bold=True) if stands_out else BODY
    return [line for n, text in enumerate(edge.lines) for line in lines_of(text, SMALL if n else first)]


def _far_end_lines(edge: GraphEdge, index: int, node: GraphNode) -> list[Line]:
    """The label of a cut arrow, which names the node that the arrow no longer reaches."""
    text = f"{'to' if index == edge.end else 'from'} {node.lines[0]}"
    return lines_of(text, BODY._replace(colour=colours.of(edge), bold=True))


def _draw_box(
    canvas: TextCanvas, node: GraphNode, left: float, top: float, width: float, height: float
) -> None:
    plain = node.kind == "plain"
    box = FancyBboxPatch(
        (left, top),
        width,
        height,
        "round,pad=0,rounding_size=5",
        facecolor=colours.PALE_FAULT if node.marked else colours.PALE if plain else "white",
        edgecolor=colours.of(node),
        linewidth=(1.8 if node.marked else 1) * canvas.scale,
        linestyle="solid" if plain else _DASHES,
        clip_on=False,
    )
    canvas.ax.add_artist(box)


def _draw_arrow(canvas: TextCanvas, edge: GraphEdge, route: Sequence[Point]) -> None:
    (x, y), colour = route[-1], colours.of(edge)
    base = x - copysign(_ARROWHEAD, x - next(a for a, _ in reversed(route) if abs(a - x) > 1e-6))
    shaft = PathPatch(
        _smoothed(
            [
                *(point for point in route if dist(point, (x, y)) > _ARROWHEAD),
                (base if edge.directed else x, y),
            ]
        ),
        fill=False,
        edgecolor=colour,
        linewidth=(2 if edge.marked else 1.1) * canvas.scale,
        linestyle="solid" if edge.kind == "plain" else _DASHES,
        clip_on=False,
        snap=False,
    )
    canvas.ax.add_artist(shaft)
    if edge.directed:
        canvas.ax.add_artist(Polygon([(x, y), (base, y - 3), (base, y + 3)], color=colour, linewidth=0))


def _smoothed(points: Sequence[Point]) -> Path:
    """A path that draws slopes as S-curves and rounds the corners of vertical segments."""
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
