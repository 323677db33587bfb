"""The links between types as a graph, and an incident as a tree over time."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from chronoc.text import counted
from chronoc.views.pictures.diagrams import (
    Graph,
    GraphEdge,
    GraphNode,
    Note,
    Timeline,
    TimelineLane,
    TimelineLink,
)
from chronoc.views.pictures.graphs import laid_out_graph
from chronoc.views.terminal import spell_date

if TYPE_CHECKING:
    from chronoc.logs.eventlog import EventLog
    from chronoc.triggering.grouping import Grouping

MOST_LINKS, MOST_LANES, MOST_ALARMS = 25, 30, 300
_SCOPES = {"same": [], "neighbour": ["at a neighbour"], "both": ["here or at a neighbour"]}


def links_graph(links: Sequence[Mapping[str, Any]]) -> Graph:
    """`links` are those of the JSON result, strongest first."""
    drawn = links[:MOST_LINKS]
    types = list(dict.fromkeys(link[end] for link in drawn for end in ("cause", "effect")))
    edges = [
        GraphEdge(
            types.index(link["cause"]),
            types.index(link["effect"]),
            [link["delay"], *_SCOPES[link["at"]]],
            directed=link["directed"],
        )
        for link in drawn
    ]
    notes = [Note(f"not drawn: {counted(len(links) - len(drawn), 'weaker link')}")] * (
        len(links) > len(drawn)
    )
    subtitle = "An arrow leads to the type that follows. A line has no known direction."
    nodes = [GraphNode([name]) for name in types]
    return laid_out_graph("links", nodes, edges, subtitle if links else "None was found.", notes)


def incident_tree(log: "EventLog", grouping: "Grouping", root: int, number: int) -> Timeline:
    """A lane for each type on each device, and a line from each alarm to those that it probably triggered."""
    members = grouping.members(root, log)
    first = members[:MOST_ALARMS]
    names = [
        f"{one}: {other}" for one, other in zip(log.sequences.text(first), log.types.text(first), strict=True)
    ]
    lanes = list(dict.fromkeys(names))[:MOST_LANES]
    places = {
        position: (lanes.index(name), float(log.clock.delay(log.dates[position] - log.dates[root])))
        for position, name in zip(first.tolist(), names, strict=True)
        if name in lanes
    }
    dates = [[date for own, date in places.values() if own == lane] for lane in range(len(lanes))]
    links = [
        TimelineLink(*places[parent], *place)
        for position, place in places.items()
        if (parent := int(grouping.parents[position])) in places and places[parent][0] != place[0]
    ]
    sequences, left_out = len(np.unique(log.sequences.codes[members])), len(members) - len(places)
    return Timeline(
        f"incident {number}",
        f"{counted(len(members), 'alarm')} in {counted(sequences, 'sequence')}",
        spell_date(log.clock, int(log.dates[root])),
        log.clock.timed,
        (0.0, max(map(max, dates)) or 1.0),
        [
            TimelineLane(name, own, own, "" if lane else "probable root")
            for lane, (name, own) in enumerate(zip(lanes, dates, strict=True))
        ],
        links,
        notes=[Note(f"not drawn: {counted(left_out, 'later alarm')}")] * (left_out > 0),
    )
