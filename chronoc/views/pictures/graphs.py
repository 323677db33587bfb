"""Chronicles, episodes and hierarchies as graphs."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from chronoc.model import Anchor, Chronicle, Condition, Count, Event, Interval, Selector, Spec, spell_delay
from chronoc.model.delays import format_number
from chronoc.model.episode import Episode, event_names
from chronoc.model.interval import LATER
from chronoc.views.pictures.shapes import Edge, Graph, Kind, Node, Note
from chronoc.views.terminal import counted

if TYPE_CHECKING:
    from chronoc.mining.common.patterns import CommonPattern
    from chronoc.solving.checking.relations import Hierarchy
    from chronoc.solving.checking.verdicts import Consistency


def event_lines(event: Event) -> list[str]:
    """Its name, then its types, unless the name is only its type respelled; then its conditions."""
    types, conditions = event.selector.types, list(_conditions(event.selector))
    if len(types) == 1 and event.name in (types[0], *event_names(types)):
        return [types[0], *conditions]
    return [event.name, _types(event.selector), *conditions]


def event_title(chronicle: Chronicle, name: str) -> str:
    return event_lines(chronicle.events[chronicle.positions[name]])[0]


def count_title(count: Count) -> str:
    """
    >>> [count_title(Count(Selector(("A",)), None, None, *ends)) for ends in [(0, 0), (3, None), (2, 5)]]
    ['no A', '≥ 3 × A', '2 to 5 × A']
    """  # noqa: RUF002
    what = _types(count.selector)
    if count.max == 0 == count.min:
        return f"no {what}"
    if count.max is None:
        amount = f"≥ {count.min}"
    elif count.min == count.max:
        amount = str(count.min)
    else:
        amount = f"{count.min} to {count.max}" if count.min else f"≤ {count.max}"
    return f"{amount} \N{MULTIPLICATION SIGN} {what}"


def count_lines(count: Count, timed: bool) -> list[str]:
    ends = (count.start, ("from", "after")), (count.end, ("to", "before"))
    period = " ".join(f"{words[end.open]} {_anchor(end, timed)}" for end, words in ends if end)
    lines = [count_title(count), period or "at any time", *_conditions(count.selector)]
    if count.distinct:
        lines.append(f"distinct {count.distinct}")
    if count.same is not None:
        lines.append(f"same {', '.join(count.same) or 'sequence only'}")
    return lines + [comparison.text() for comparison in count.compare]


def _types(selector: Selector) -> str:
    return " or ".join(selector.types)


def _anchor(anchor: Anchor, timed: bool) -> str:
    sign = "+" if anchor.offset > 0 else "-"
    return anchor.event + (f" {sign} {spell_delay(abs(anchor.offset), timed)}" if anchor.offset else "")


def _conditions(selector: Selector) -> Iterator[str]:
    for condition in selector.where:
        yield f"{condition.attribute} {' and '.join(_tests(condition))}"


def _tests(condition: Condition) -> Iterator[str]:
    if condition.values is not None:
        yield f"= {' or '.join(condition.values)}"
    if condition.excluded:
        yield f"≠ {', '.join(condition.excluded)}"
    if (bounds := condition.range) and bounds.min is not None:
        yield f"{'>' if bounds.min_open else '≥'} {format_number(bounds.min)}"
    if bounds and bounds.max is not None:
        yield f"{'<' if bounds.max_open else '≤'} {format_number(bounds.max)}"
    if condition.matches is not None:
        yield f"matches {condition.matches}"


MOST_UNLINKED = 12
"""A hierarchy with more chronicles outside every implication only gives their number."""

Marks = Collection[tuple[str, int]]
"""The kind and the place of each part of a chronicle that is in a conflict."""


def chronicle_graph(chronicle: Chronicle, consistency: "Consistency | None" = None) -> Graph:
    """Events are nodes and constraints are arrows. If it can never occur, its conflict is marked."""
    marks = {(part.kind, part.place) for part in consistency.conflict} if consistency else set()
    nodes = [Node(event_lines(e), marked=("event", n) in marks) for n, e in enumerate(chronicle.events)]
    edges = [
        Edge(
            chronicle.positions[one.start],
            chronicle.positions[one.end],
            [] if one.interval == LATER else [one.interval.text(chronicle.timed)],
            marked=("constraint", n) in marks,
            backwards=_runs_backwards(one.interval),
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
            edges.append(Edge(start, end, lines, kind, marked))
            continue
        # With one event to hang from, it is a node: before the event if its period is, and else after.
        precedes = count.end is not None and count.end.offset <= 0
        if (event := end if precedes or start is None else start) is not None:
            left, right = (len(nodes), event) if precedes else (event, len(nodes))
            edges.append(Edge(left, right, (), kind, marked))
        nodes.append(Node(lines, kind, marked))
    notes = list(_notes(chronicle, marks))
    if consistency and consistency.holds is False:
        from chronoc.solving.checking.reasons import why_not

        # The picture has no line numbers to cite.
        conflict = [part._replace(source=None) for part in consistency.conflict]
        notes.append(Note(f"It can never occur. {why_not([chronicle], conflict, consistency.timed)}", True))
    return Graph(chronicle.name, nodes, edges, " ".join(chronicle.description.split()), notes)


def kind_of(count: Count) -> Kind:
    return "absent" if count.max == 0 else "count"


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
    if chronicle.signals:
        yield Note(f"signals {', '.join(chronicle.signals)}")


def spec_graphs(spec: Spec, names: Collection[str]) -> list[Graph]:
    """The graphs of some of its chronicles, with their conflicts. Only doubtful ones go to the checker."""
    chronicles = [spec.chronicles[name] for name in names]
    return [
        chronicle_graph(one, _consistency(one, spec) if _doubtful(one, spec) else None) for one in chronicles
    ]


def _doubtful(chronicle: Chronicle, spec: Spec) -> bool:
    beyond_bounds = chronicle.counts or chronicle.compare or any(e.selector.where for e in chronicle.events)
    return bool(beyond_bounds or spec.resolution or not chronicle.network.consistent)


def _consistency(chronicle: Chronicle, spec: Spec) -> "Consistency":
    from chronoc.solving.checking.settings import CheckSettings, in_one_unit
    from chronoc.solving.checking.verdicts import consistency_of

    alone = in_one_unit(replace(spec, chronicles={chronicle.name: chronicle}))
    terms = CheckSettings(alone.resolution.value if alone.resolution else None)
    return consistency_of(list(alone.chronicles.values()), terms)


def episode_graph(episode: Episode, subtitle: str = "") -> Graph:
    edges = [Edge(i, j) for i, j in episode.order]
    notes = [Note(f"{episode.events[i]} and {episode.events[j]} share a date") for i, j in episode.together]
    return Graph(str(episode), [Node([name]) for name in episode.events], edges, subtitle, notes)


def layered_graph(pattern: "CommonPattern", title: str) -> Graph:
    """The types at each position of similar windows, with the least and greatest delay to the next."""
    nodes = [(layer, name) for layer, names in enumerate(pattern.layers) for name in names]
    places, clock = {node: place for place, node in enumerate(nodes)}, pattern.log.clock
    edges = [
        Edge(
            places[edge.layer, edge.start],
            places[edge.layer + 1, edge.end],
            [Interval(clock.delay(edge.min), clock.delay(edge.max)).text(clock.timed)],
        )
        for edge in pattern.edges
    ]
    subtitle = f"The windows of {counted(len(pattern.sequences), 'sequence')}, lined up by position."
    return Graph(title, [Node([name]) for _, name in nodes], edges, subtitle)


def hierarchy_graph(names: Collection[str], hierarchy: "Hierarchy") -> Graph:
    """Equivalent chronicles share a node, and an arrow leads to what a chronicle implies."""
    groups = dict.fromkeys([*(group for link in hierarchy.links for group in link), *hierarchy.equivalent])
    linked = {name for group in groups for name in group}
    unlinked = [(name,) for name in names if name not in linked]
    notes = []
    if len(unlinked) > MOST_UNLINKED:
        notes.append(Note(f"not drawn: {counted(len(unlinked), 'chronicle')} in no implication"))
        unlinked = []
    places = {group: place for place, group in enumerate([*groups, *unlinked])}
    return Graph(
        "implication",
        [Node([first, *(f"= {name}" for name in others)]) for first, *others in places],
        [Edge(places[a], places[b]) for a, b in hierarchy.links],
        "Every history that holds a chronicle holds those that it points to.",
        notes,
    )
