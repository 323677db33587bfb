"""Chronicles, episodes and hierarchies as graphs."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from chronoc.model import Chronicle, Interval, spell_delay
from chronoc.model.episode import SIMULTANEOUS, Episode
from chronoc.model.interval import LATER
from chronoc.text import counted
from chronoc.views.pictures.diagrams import Graph, GraphEdge, GraphLayout, GraphNode, Note, Size
from chronoc.views.pictures.labels import Marks, count_lines, event_lines, kind_of

if TYPE_CHECKING:
    from chronoc.api.episodes import Rule
    from chronoc.mining.common.patterns import CommonPattern
    from chronoc.solving.checking.relations import Hierarchy

MOST_UNLINKED = 12
"""If more chronicles than this are in no implication, a hierarchy gives their number instead."""


def _lay_out(
    graph: Graph, node_sizes: Sequence[Size], label_sizes: Sequence[Size], width: float, cut: Collection[int]
) -> GraphLayout:
    from chronoc.views.pictures.layout import lay_out  # NetworkX is slow to import, and only images need it.

    return lay_out(graph, node_sizes, label_sizes, width, cut)


def laid_out_graph(
    title: str, nodes: list[GraphNode], edges: list[GraphEdge], subtitle: str, notes: Sequence[Note] = ()
) -> Graph:
    return Graph(title, nodes, edges, subtitle, notes, _lay_out if nodes else None)


def chronicle_graph(chronicle: Chronicle, marks: Marks = (), conflict: str | None = None) -> Graph:
    """Events are nodes and constraints are arrows. `conflict` says why it can never occur, if so."""
    nodes = [GraphNode(event_lines(e), marked=("event", n) in marks) for n, e in enumerate(chronicle.events)]
    edges = [
        GraphEdge(
            chronicle.positions[one.start],
            chronicle.positions[one.end],
            _edge_label(one.interval, chronicle.timed),
            marked=("constraint", n) in marks,
            backwards=_runs_backwards(one.interval),
            directed=one.interval != SIMULTANEOUS,
        )
        for n, one in enumerate(chronicle.constraints)
        if one.start != one.end
    ]
    for n, count in enumerate(chronicle.counts):
        lines, kind, marked = count_lines(count, chronicle.timed), kind_of(count), ("count", n) in marks
        start, end = (
            None if anchor is None else chronicle.positions[anchor.event]
            for anchor in (count.start, count.end)
        )
        if start is not None and end is not None and start != end:
            edges.append(GraphEdge(start, end, lines, kind, marked))
            continue
        # A count that is tied to at most one event is a node, on the same side of it as its period.
        precedes = count.end is not None and count.end.offset <= 0
        if (event := end if precedes or start is None else start) is not None:
            left, right = (len(nodes), event) if precedes else (event, len(nodes))
            edges.append(GraphEdge(left, right, (), kind, marked))
        nodes.append(GraphNode(lines, kind, marked))
    notes = list(_notes(chronicle, marks))
    if conflict is not None:
        notes.append(Note(f"It can never occur. {conflict}", marked=True))
    return laid_out_graph(chronicle.name, nodes, edges, " ".join(chronicle.description.split()), notes)


def _edge_label(interval: Interval, timed: bool) -> list[str]:
    return [] if interval == LATER else ["together" if interval == SIMULTANEOUS else interval.text(timed)]


def _runs_backwards(interval: Interval) -> bool:
    return interval.max is not None and interval.max <= 0 and interval.min != 0


def _notes(chronicle: Chronicle, marks: Marks) -> Iterator[Note]:
    timed = chronicle.timed
    for n, constraint in enumerate(chronicle.constraints):
        if constraint.start == constraint.end:
            yield Note(constraint.text(timed), ("constraint", n) in marks)
    if (within := chronicle.within) and within.max is not None:
        limit = "less than " * within.max_open + spell_delay(within.max, timed)
        yield Note(f"within {limit}", ("within", 0) in marks)
    if chronicle.same:
        yield Note(f"same {', '.join(chronicle.same)}", ("same", 0) in marks)
    for n, comparison in enumerate(chronicle.compare):
        yield Note(comparison.text(), ("compare", n) in marks)
    if chronicle.cooldown is not None:
        yield Note(f"cooldown {spell_delay(chronicle.cooldown, timed)}")
    if chronicle.throttle is not None:
        yield Note(f"throttle {spell_delay(chronicle.throttle, timed)}")
    if chronicle.severity:
        yield Note(f"severity {chronicle.severity}")
    if chronicle.signals:
        yield Note(f"signals {', '.join(chronicle.signals)}")


def episode_graph(episode: Episode, subtitle: str = "") -> Graph:
    edges = [GraphEdge(i, j) for i, j in episode.order]
    notes = [Note(f"{episode.events[i]} and {episode.events[j]} share a date") for i, j in episode.together]
    return laid_out_graph(
        str(episode), [GraphNode([name]) for name in episode.events], edges, subtitle, notes
    )


def episode_graphs(
    episodes: Iterable[tuple[Episode, int]], total: int, largest: int, frequency: str, top: int
) -> list[Graph]:
    """The first `top` of `total` counted episodes. Single events are skipped if the `largest` has more."""
    ranked = ((rank, *one) for rank, one in enumerate(episodes, 1) if len(one[0]) >= min(2, largest))
    return [
        episode_graph(episode, f"{frequency}: {count:,} (episode {rank:,} of {total:,})")
        for rank, episode, count in islice(ranked, top)
    ]


def rule_graphs(rules: Iterable["Rule"], total: int, top: int) -> list[Graph]:
    """The consequents of the first `top` of `total` rules."""
    return [
        replace(
            episode_graph(rule.consequent, f"confidence {rule.confidence:.3g} (rule {rank} of {total:,})"),
            title=f"{rule.antecedent}  ⇒  {rule.consequent}",
        )
        for rank, rule in enumerate(islice(rules, top), 1)
    ]


def layered_graphs(patterns: Sequence["CommonPattern"], top: int) -> list[Graph]:
    total = len(patterns)
    return [
        _layered_graph(pattern, "common" if total == 1 else f"common {rank} of {total:,}")
        for rank, pattern in enumerate(patterns[:top], 1)
    ]


def _layered_graph(pattern: "CommonPattern", title: str) -> Graph:
    """The types at each position of similar windows, with the least and greatest delay to the next."""
    nodes = [(layer, name) for layer, names in enumerate(pattern.layers.to_list()) for name in names]
    indices, clock = {node: index for index, node in enumerate(nodes)}, pattern.log.clock
    edges = [
        GraphEdge(
            indices[layer, start],
            indices[layer + 1, end],
            [Interval(clock.delay(low), clock.delay(high)).text(clock.timed)],
        )
        for layer, start, end, low, high in pattern.edges.iter_rows()
    ]
    subtitle = f"The windows of {counted(len(pattern.sequences), 'sequence')}, lined up by position."
    return laid_out_graph(title, [GraphNode([name]) for _, name in nodes], edges, subtitle)


def hierarchy_graph(names: Collection[str], hierarchy: "Hierarchy") -> Graph:
    """Equivalent chronicles share a node, and an arrow leads to what a chronicle implies."""
    groups = dict.fromkeys([*(group for link in hierarchy.links for group in link), *hierarchy.equivalent])
    linked = {name for group in groups for name in group}
    unlinked = [(name,) for name in names if name not in linked]
    notes = []
    if len(unlinked) > MOST_UNLINKED:
        notes.append(Note(f"not drawn: {counted(len(unlinked), 'chronicle')} in no implication"))
        unlinked = []
    indices = {group: index for index, group in enumerate([*groups, *unlinked])}
    return laid_out_graph(
        "implication",
        [GraphNode([first, *(f"= {name}" for name in others)]) for first, *others in indices],
        [GraphEdge(indices[a], indices[b]) for a, b in hierarchy.links],
        "Every history that holds a chronicle holds those that it points to.",
        notes,
    )
