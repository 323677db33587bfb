"""Where the nodes, arrows and labels of a graph go, from left to right (Gansner and others, 1993).

Nodes take the even columns and labels the odd ones. An arrow has a slot of its own in each column that
it crosses, and bends only between columns, so nothing can overlap a node or a label.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from math import ceil
from statistics import fmean
from typing import Any, NamedTuple

import networkx as nx

from chronoc.errors import LimitError
from chronoc.views.pictures.shapes import Graph

Point = tuple[float, float]
Size = tuple[float, float]

MOST_SLOTS = 5_000
"""Enough for 24 events with a bound on every pair, or a chain of any length that a spec may have."""

_APART = 12
_PORT = 10
"""The distance between two arrows on one side of a node."""
_LANE = 8
"""The distance between two arrows that return to the next row."""
_MOST_LANES = 5
_SWEEPS = 8


class GraphLayout(NamedTuple):
    """Lengths are in points, and y grows downwards.

    `boxes` are the left, top, width and height of each node. `routes` lead from each edge's start to its
    end. `labels` are the points of the routes above which their labels are centred. `detours` are the edges
    that pass other nodes on their way to another row, each with its later node.
    """

    size: Size
    boxes: list[tuple[float, float, float, float]]
    routes: list[list[Point]]
    labels: list[Point]
    detours: dict[int, int]


@dataclass(eq=False)
class _Slot:
    """A node, or a stretch of an arrow, from `above` to `below` its `y`. Its column is 2 `reach` wide."""

    column: int
    width: float = 0
    above: float = 0
    below: float = 0
    x: float = 0
    y: float = 0
    reach: float = 0
    place: float = 0
    ins: list["_Link"] = field(default_factory=list)
    outs: list["_Link"] = field(default_factory=list)


@dataclass(eq=False)
class _Link:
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
    if not graph.nodes:
        return GraphLayout((0, 0), [], [], [], {})
    _refuse_if_past_limit(graph, len(graph.nodes) + len(graph.edges))
    pairs = _left_and_right(graph)
    ranks = _ranks(len(graph.nodes), pairs)
    _refuse_if_past_limit(graph, len(ranks) + sum(2 * (ranks[b] - ranks[a]) - 1 for a, b in pairs))
    nodes = [_Slot(2 * rank, w, h / 2, h / 2) for rank, (w, h) in zip(ranks, node_sizes, strict=True)]
    chains = [
        _chain(nodes[a], _Slot(nodes[a].column + 1) if place in cut else nodes[b], label_sizes[place])
        for place, (a, b) in enumerate(pairs)
    ]
    columns = _in_columns([*nodes, *(link.right for chain in chains for link in chain)])
    _untangle(columns)
    for node in nodes:
        _spread_ports(node)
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
        [(_labelled(chain).x, _labelled(chain).y) for chain in chains],
        {
            place: right
            for place, (chain, (_, right)) in enumerate(zip(chains, pairs, strict=True))
            if chain[2:] and any(link.detour for link in chain)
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
    """A rank for each node, with arrows as short as can be and each connected part starting at 0."""
    ranks = _pulled_tight(range(size), [(left, right, 1, 1) for left, right in pairs])
    for part in nx.connected_components(nx.Graph(pairs)):
        least = min(ranks[node] for node in part)
        ranks |= {node: ranks[node] - least for node in part}
    return [ranks[node] for node in range(size)]


def _pulled_tight(points: Iterable[Hashable], arcs: Sequence[tuple[Any, Any, int, int]]) -> dict[Any, int]:
    """Places with `b - a >= least` for each `(a, b, least, weight)`, and the least weighted sum of `b - a`.

    That is the dual of a minimum-cost flow, so the places are distances in its residual network.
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


def _chain(left: _Slot, right: _Slot, label: Size) -> list[_Link]:
    slots = [left, *map(_Slot, range(left.column + 1, right.column)), right]
    chain = [_Link(a, b) for a, b in pairwise(slots)]
    for link in chain:
        link.left.outs.append(link)
        link.right.ins.append(link)
    _labelled(chain).width, _labelled(chain).above = label
    return chain


def _labelled(chain: Sequence[_Link]) -> _Slot:
    return chain[(len(chain) - 1) // 4 * 2].right


def _in_columns(slots: Sequence[_Slot]) -> list[list[_Slot]]:
    """The slots in the order in which a walk from each source meets them, which crosses no tree's arrows."""
    columns: list[list[_Slot]] = [[] for _ in range(max(slot.column for slot in slots) + 1)]
    sources = sorted((slot for slot in slots if not slot.ins), key=lambda slot: not slot.outs)
    seen, waiting = set(), sources[::-1]
    while waiting:
        if (slot := waiting.pop()) not in seen:
            seen.add(slot)
            slot.place = len(columns[slot.column])
            columns[slot.column].append(slot)
            waiting += [link.right for link in reversed(slot.outs)]
    return columns


def _untangle(columns: list[list[_Slot]]) -> None:
    """Sort each column by its neighbours, there and back, and keep the order with the fewest crossings."""
    best, fewest = [list(column) for column in columns], _crossings(columns)
    for sweep in range(_SWEEPS if fewest else 0):
        for column in columns[:: -1 if sweep % 2 else 1]:
            _reorder(column, sorted(column, key=lambda slot: _mean_neighbour(slot, leftwards=not sweep % 2)))
        if (crossings := _crossings(columns)) < fewest:
            best, fewest = [list(column) for column in columns], crossings
    for column, order in zip(columns, best, strict=True):
        _reorder(column, order)


def _mean_neighbour(slot: _Slot, leftwards: bool) -> float:
    others = [link.left for link in slot.ins] if leftwards else [link.right for link in slot.outs]
    return fmean(other.place for other in others or [slot])


def _reorder(column: list[_Slot], order: list[_Slot]) -> None:
    column[:] = order
    for place, slot in enumerate(column):
        slot.place = place


def _leaving(column: Sequence[_Slot]) -> list[_Link]:
    return [link for slot in column for link in slot.outs]


def _crossings(columns: Sequence[Sequence[_Slot]]) -> int:
    return sum(
        (a.left.place - b.left.place) * (a.right.place - b.right.place) < 0
        for column in columns
        for a, b in combinations(_leaving(column), 2)
    )


def _spread_ports(node: _Slot) -> None:
    node.ins.sort(key=lambda link: link.left.place)
    node.outs.sort(key=lambda link: link.right.place)
    for place, link in enumerate(node.ins):
        link.right_port = (2 * place + 1 - len(node.ins)) * _PORT // 2
    for place, link in enumerate(node.outs):
        link.left_port = (2 * place + 1 - len(node.outs)) * _PORT // 2
    node.above = node.below = max(node.above, (max(len(node.ins), len(node.outs)) + 1) * _PORT / 2)


def _set_heights(columns: Sequence[Sequence[_Slot]]) -> None:
    """Keep each column's slots apart, and bend the arrows least."""
    slots = [slot for column in columns for slot in column]
    links = _leaving(slots)
    arcs: list[tuple[Any, Any, int, int]] = [
        (upper, lower, ceil(upper.below + lower.above) + _APART, 1)
        for column in columns
        for upper, lower in pairwise(column)
    ]
    for link in links:  # a point above both ends, pulled down by both, costs their difference
        cost = 4 if link.left.outs[1:] else 6 if link.right.ins[1:] else 16  # bend where arrows part or meet
        arcs += [(link, link.left, -link.left_port, cost), (link, link.right, -link.right_port, cost)]
    heights = _pulled_tight([*slots, *links], arcs)
    for slot in slots:
        slot.y = heights[slot]


def _width(column: Sequence[_Slot]) -> float:
    return max(slot.width for slot in column)


def _gap(column: Sequence[_Slot]) -> float:
    """The room after a column, which is more where arrows climb further."""
    climb = max((abs(link.heights[0] - link.heights[1]) for link in _leaving(column)), default=0)
    return 9 + min(climb * 0.7, 20 + climb * 0.25)


def _rows(columns: list[list[_Slot]], width: float) -> list[list[list[_Slot]]]:
    """The columns in few and even rows, each of which starts with nodes."""
    steps = [columns[at : at + 2] for at in range(0, len(columns), 2)]
    lengths = [sum(_width(column) + _gap(column) for column in step) for step in steps]

    def filled(limit: float) -> list[list[list[_Slot]]]:
        rows, used = [list(steps[0])], lengths[0]
        for step, length in zip(steps[1:], lengths[1:], strict=True):
            if used + length > limit and len(_leaving(rows[-1][-1])) <= _MOST_LANES:
                rows.append([])
                used = 0
            rows[-1] += step
            used += length
        return rows

    choices = (filled(width * twentieths / 20) for twentieths in range(8, 21))
    return min(choices, key=lambda rows: (len(rows), sum(len(_leaving(row[-1])) for row in rows)))


def _set_rows(rows: Sequence[Sequence[Sequence[_Slot]]]) -> Size:
    """Put each row below the one before, with the arrows between them running back underneath."""
    indent = max(((len(_leaving(row[-1])) + 1) * _LANE for row in rows[:-1]), default=0)
    top = width = 0.0
    for row in rows:
        slots = [slot for column in row for slot in column]
        shift, x = top - min(slot.y - slot.above for slot in slots), float(indent)
        for column in row:
            reach = _width(column) / 2
            for slot in column:
                slot.x, slot.reach = x + reach, reach
            x += 2 * reach + (0 if column is row[-1] else _gap(column))
        for slot in slots:
            slot.y += shift
        top = max(slot.y + slot.below for slot in slots)
        returning = _leaving(row[-1])
        for place, link in enumerate(returning):
            outer, inner = (len(returning) - place) * _LANE, (place + 1) * _LANE
            lane = top + _LANE + outer
            link.detour = [(x + outer, lane), (indent - inner - _LANE, lane)]
        width = max(width, x + len(returning) * _LANE)
        top += (len(returning) + 3) * _LANE if returning else 0
    return width, top


def _route(chain: Sequence[_Link]) -> list[Point]:
    first, last = chain[0], chain[-1]
    points = [(first.left.x + first.left.width / 2, first.heights[0])]
    for link in chain:
        leaves, arrives = link.heights
        points.append((link.left.x + link.left.reach, leaves))
        if link.detour:
            (right, lane), (left, _) = link.detour
            points += [(right, leaves), (right, lane), (left, lane), (left, arrives)]
        points.append((link.right.x - link.right.reach, arrives))
    side = -1 if chain[1:] else 1  # a cut arrow runs on under its label
    return [*points, (last.right.x + side * last.right.width / 2, last.heights[1])]
