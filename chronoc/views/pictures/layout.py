"""Layered graph layout, from left to right (Gansner and others, 1993).

Nodes take the even columns and labels the odd ones. An arrow has a slot of its own in each column that
it crosses, and bends only between columns, so nothing can overlap a node or a label.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from math import ceil
from statistics import fmean
from typing import Any

import networkx as nx

from chronoc.errors import LimitError
from chronoc.views.pictures.diagrams import Graph, GraphLayout, Point, Size

MOST_SLOTS = 5_000
"""Enough for 24 events with a bound on every pair, or a chain of any length that a spec may have."""

_SLOT_GAP = 12
_PORT_GAP = 10
"""The distance between two arrows on one side of a node."""
_TRACK_GAP = 8
"""The distance between two arrows that return to the next row."""
_MOST_TRACKS = 5
_SWEEPS = 8


@dataclass(eq=False)
class _Slot:
    """A node, or a dummy node where an arrow crosses a column.

    It extends `above` and `below` its `y`. `half_column` is half the width of its column, and `index`
    its position in that column.
    """

    column: int
    width: float = 0
    above: float = 0
    below: float = 0
    x: float = 0
    y: float = 0
    half_column: float = 0
    index: float = 0
    ins: list["_Segment"] = field(default_factory=list)
    outs: list["_Segment"] = field(default_factory=list)


@dataclass(eq=False)
class _Segment:
    """The part of an arrow between two columns. Its ports are offsets from the `y` of each slot."""

    left: _Slot
    right: _Slot
    left_port: int = 0
    right_port: int = 0
    detour: list[Point] = field(default_factory=list)

    @property
    def heights(self) -> tuple[float, float]:
        return self.left.y + self.left_port, self.right.y + self.right_port


def lay_out(
    graph: Graph, node_sizes: Sequence[Size], label_sizes: Sequence[Size], width: float, cut: Collection[int]
) -> GraphLayout:
    """A graph wider than `width` continues on further rows. The edges that are `cut` stop at their label."""
    _refuse_if_past_limit(graph, len(graph.nodes) + len(graph.edges))
    pairs = _left_and_right(graph)
    ranks = _ranks(len(graph.nodes), pairs)
    _refuse_if_past_limit(graph, len(ranks) + sum(2 * (ranks[b] - ranks[a]) - 1 for a, b in pairs))
    nodes = [_Slot(2 * rank, w, h / 2, h / 2) for rank, (w, h) in zip(ranks, node_sizes, strict=True)]
    chains = [
        _chain(nodes[a], _Slot(nodes[a].column + 1) if index in cut else nodes[b], label_sizes[index])
        for index, (a, b) in enumerate(pairs)
    ]
    columns = _in_columns([*nodes, *(segment.right for chain in chains for segment in chain)])
    _reduce_crossings(columns)
    for node in nodes:
        _assign_ports(node)
    _set_heights(columns)
    size = _set_rows(_rows(columns, width))
    routes = [_route(chain) for chain in chains]
    return GraphLayout(
        size,
        [(node.x - node.width / 2, node.y - node.above, node.width, 2 * node.above) for node in nodes],
        [
            route if edge.start == left else route[::-1]
            for route, edge, (left, _) in zip(routes, graph.edges, pairs, strict=True)
        ],
        [(_label_slot(chain).x, _label_slot(chain).y) for chain in chains],
        {
            index: right
            for index, (chain, (_, right)) in enumerate(zip(chains, pairs, strict=True))
            if chain[2:] and any(segment.detour for segment in chain)
        },
    )


def _refuse_if_past_limit(graph: Graph, slots: int) -> None:
    if slots > MOST_SLOTS:
        raise LimitError(
            f'"{graph.title}" is too tangled to draw: {len(graph.nodes):,} nodes and {len(graph.edges):,}'
            " arrows. Show it as text, or as DOT."
        )


def _left_and_right(graph: Graph) -> list[tuple[int, int]]:
    """The two nodes of each edge in the order of time, unless that would close a cycle."""
    order: nx.DiGraph[int] = nx.empty_graph(len(graph.nodes), nx.DiGraph)
    pairs = []
    for edge in graph.edges:
        left, right = (edge.end, edge.start) if edge.backwards else (edge.start, edge.end)
        pairs.append((right, left) if nx.has_path(order, right, left) else (left, right))
        order.add_edge(*pairs[-1])
    return pairs


def _ranks(size: int, pairs: Sequence[tuple[int, int]]) -> list[int]:
    """A rank for each node, making arrows as short as possible. Each component starts at 0."""
    ranks = _optimal_coordinates(range(size), [(left, right, 1, 1) for left, right in pairs])
    for component in nx.connected_components(nx.Graph(pairs)):
        least = min(ranks[node] for node in component)
        ranks |= {node: ranks[node] - least for node in component}
    return [ranks[node] for node in range(size)]


def _optimal_coordinates(
    points: Iterable[Hashable], arcs: Sequence[tuple[Any, Any, int, int]]
) -> dict[Any, int]:
    """Minimise the weighted sum of `b - a`, subject to `b - a >= least` for each `(a, b, least, weight)`.

    This is the dual of a minimum-cost flow, so the coordinates are distances in its residual network.
    """
    network: nx.MultiDiGraph[Any] = nx.MultiDiGraph()
    network.add_nodes_from(points, demand=0)
    for a, b, least, weight in arcs:
        network.add_edge(a, b, weight=-least)
        network.nodes[a]["demand"] -= weight
        network.nodes[b]["demand"] += weight
    flow = nx.network_simplex(network)[1]
    for a, b, key, arc in list(network.edges(keys=True, data=True)):
        if flow[a][b][key]:
            network.add_edge(b, a, weight=-arc["weight"])
    network.add_weighted_edges_from([("source", point, 0) for point in network])
    distances = nx.single_source_bellman_ford_path_length(network, "source")
    return {point: -int(distance) for point, distance in distances.items()}


def _chain(left: _Slot, right: _Slot, label: Size) -> list[_Segment]:
    slots = [left, *map(_Slot, range(left.column + 1, right.column)), right]
    chain = [_Segment(a, b) for a, b in pairwise(slots)]
    for segment in chain:
        segment.left.outs.append(segment)
        segment.right.ins.append(segment)
    _label_slot(chain).width, _label_slot(chain).above = label
    return chain


def _label_slot(chain: Sequence[_Segment]) -> _Slot:
    return chain[(len(chain) - 1) // 4 * 2].right


def _in_columns(slots: Sequence[_Slot]) -> list[list[_Slot]]:
    """The slots of each column in depth-first order, in which a tree has no crossings."""
    columns: list[list[_Slot]] = [[] for _ in range(max(slot.column for slot in slots) + 1)]
    sources = sorted((slot for slot in slots if not slot.ins), key=lambda slot: not slot.outs)
    seen, stack = set(), sources[::-1]
    while stack:
        if (slot := stack.pop()) not in seen:
            seen.add(slot)
            slot.index = len(columns[slot.column])
            columns[slot.column].append(slot)
            stack += [segment.right for segment in reversed(slot.outs)]
    return columns


def _reduce_crossings(columns: list[list[_Slot]]) -> None:
    """Barycentre heuristic: sweep in both directions, and keep the order with the fewest crossings."""
    best, fewest = [list(column) for column in columns], _crossings(columns)
    for sweep in range(_SWEEPS if fewest else 0):
        for column in columns[:: -1 if sweep % 2 else 1]:
            _reorder(column, sorted(column, key=lambda slot: _mean_neighbour(slot, leftwards=not sweep % 2)))
        if (crossings := _crossings(columns)) < fewest:
            best, fewest = [list(column) for column in columns], crossings
    for column, order in zip(columns, best, strict=True):
        _reorder(column, order)


def _mean_neighbour(slot: _Slot, leftwards: bool) -> float:
    others = [segment.left for segment in slot.ins] if leftwards else [segment.right for segment in slot.outs]
    return fmean(other.index for other in others or [slot])


def _reorder(column: list[_Slot], order: list[_Slot]) -> None:
    column[:] = order
    for index, slot in enumerate(column):
        slot.index = index


def _leaving(column: Sequence[_Slot]) -> list[_Segment]:
    return [segment for slot in column for segment in slot.outs]


def _crossings(columns: Sequence[Sequence[_Slot]]) -> int:
    return sum(
        (a.left.index - b.left.index) * (a.right.index - b.right.index) < 0
        for column in columns
        for a, b in combinations(_leaving(column), 2)
    )


def _assign_ports(node: _Slot) -> None:
    node.ins.sort(key=lambda segment: segment.left.index)
    node.outs.sort(key=lambda segment: segment.right.index)
    for index, segment in enumerate(node.ins):
        segment.right_port = (2 * index + 1 - len(node.ins)) * _PORT_GAP // 2
    for index, segment in enumerate(node.outs):
        segment.left_port = (2 * index + 1 - len(node.outs)) * _PORT_GAP // 2
    node.above = node.below = max(node.above, (max(len(node.ins), len(node.outs)) + 1) * _PORT_GAP / 2)


def _set_heights(columns: Sequence[Sequence[_Slot]]) -> None:
    """Set each `y` so that the slots of a column stay apart and arrows bend as little as possible."""
    slots = [slot for column in columns for slot in column]
    segments = _leaving(slots)
    arcs: list[tuple[Any, Any, int, int]] = [
        (upper, lower, ceil(upper.below + lower.above) + _SLOT_GAP, 1)
        for column in columns
        for upper, lower in pairwise(column)
    ]
    # An auxiliary point above both ends of a segment makes its cost the difference of their heights.
    # The lower costs make arrows bend where they fork or join.
    for segment in segments:
        cost = 4 if segment.left.outs[1:] else 6 if segment.right.ins[1:] else 16
        arcs += [
            (segment, segment.left, -segment.left_port, cost),
            (segment, segment.right, -segment.right_port, cost),
        ]
    heights = _optimal_coordinates([*slots, *segments], arcs)
    for slot in slots:
        slot.y = heights[slot]


def _width(column: Sequence[_Slot]) -> float:
    return max(slot.width for slot in column)


def _gap(column: Sequence[_Slot]) -> float:
    """The space after a column. It grows with the height that arrows have to climb."""
    climb = max((abs(segment.heights[0] - segment.heights[1]) for segment in _leaving(column)), default=0)
    return 9 + min(climb * 0.7, 20 + climb * 0.25)


def _rows(columns: list[list[_Slot]], width: float) -> list[list[list[_Slot]]]:
    """Wrap the columns into a few rows of similar length, each starting with a column of nodes."""
    steps = [columns[at : at + 2] for at in range(0, len(columns), 2)]
    lengths = [sum(_width(column) + _gap(column) for column in step) for step in steps]

    def filled(limit: float) -> list[list[list[_Slot]]]:
        rows, used = [list(steps[0])], lengths[0]
        for step, length in zip(steps[1:], lengths[1:], strict=True):
            if used + length > limit and len(_leaving(rows[-1][-1])) <= _MOST_TRACKS:
                rows.append([])
                used = 0
            rows[-1] += step
            used += length
        return rows

    choices = (filled(width * twentieths / 20) for twentieths in range(8, 21))
    return min(choices, key=lambda rows: (len(rows), sum(len(_leaving(row[-1])) for row in rows)))


def _set_rows(rows: Sequence[Sequence[Sequence[_Slot]]]) -> Size:
    """Put each row below the one before, with the arrows between them running back underneath."""
    indent = max(((len(_leaving(row[-1])) + 1) * _TRACK_GAP for row in rows[:-1]), default=0)
    top = width = 0.0
    for row in rows:
        slots = [slot for column in row for slot in column]
        shift, x = top - min(slot.y - slot.above for slot in slots), float(indent)
        for column in row:
            half_column = _width(column) / 2
            for slot in column:
                slot.x, slot.half_column = x + half_column, half_column
            x += 2 * half_column + (0 if column is row[-1] else _gap(column))
        for slot in slots:
            slot.y += shift
        top = max(slot.y + slot.below for slot in slots)
        returning = _leaving(row[-1])
        for index, segment in enumerate(returning):
            outer, inner = (len(returning) - index) * _TRACK_GAP, (index + 1) * _TRACK_GAP
            track = top + _TRACK_GAP + outer
            segment.detour = [(x + outer, track), (indent - inner - _TRACK_GAP, track)]
        width = max(width, x + len(returning) * _TRACK_GAP)
        top += (len(returning) + 3) * _TRACK_GAP if returning else 0
    return width, top


def _route(chain: Sequence[_Segment]) -> list[Point]:
    first, last = chain[0], chain[-1]
    points = [(first.left.x + first.left.width / 2, first.heights[0])]
    for segment in chain:
        leaves, arrives = segment.heights
        points.append((segment.left.x + segment.left.half_column, leaves))
        if segment.detour:
            (right, track), (left, _) = segment.detour
            points += [(right, leaves), (right, track), (left, track), (left, arrives)]
        points.append((segment.right.x - segment.right.half_column, arrives))
    side = -1 if chain[1:] else 1  # a cut arrow runs on under its label
    return [*points, (last.right.x + side * last.right.width / 2, last.heights[1])]
