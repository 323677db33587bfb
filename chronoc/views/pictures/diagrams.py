"""The three kinds of diagram (graph, histogram and timeline) as plain data, independent of any format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from chronoc.text import counted, printable

Kind = Literal["plain", "absent", "count"]
"""What an element stands for: an event or constraint, an absence, or a count."""

Point = tuple[float, float]
Size = tuple[float, float]


def visible(text: str) -> str:
    """`text` on one line, with escapes for the characters that a picture cannot hold."""
    return printable(text).translate({ord("\n"): "\\n", 0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"})


class GraphNode(NamedTuple):
    """A box, whose first line is its name. A `marked` element is part of a conflict, and is drawn red."""

    lines: Sequence[str]
    kind: Kind = "plain"
    marked: bool = False


class GraphEdge(NamedTuple):
    """An arrow between two nodes, given by index. It is `backwards` if its end is earlier than its start.

    Between simultaneous events it is not `directed`, and has no head.
    """

    start: int
    end: int
    lines: Sequence[str] = ()
    kind: Kind = "plain"
    marked: bool = False
    backwards: bool = False
    directed: bool = True


class Note(NamedTuple):
    text: str
    marked: bool = False


class GraphLayout(NamedTuple):
    """Where a graph's elements go. Lengths are in points, and y grows downwards.

    `boxes` holds the left, top, width and height of each node. `routes` holds each edge's path from start
    to end, and `labels` the point above which its label is centred. `detours` maps each edge that passes
    other nodes on its way to another row to its later node.
    """

    size: Size
    boxes: list[tuple[float, float, float, float]]
    routes: list[list[Point]]
    labels: list[Point]
    detours: dict[int, int]


LayoutAlgorithm = Callable[["Graph", Sequence[Size], Sequence[Size], float, Collection[int]], GraphLayout]


@dataclass(frozen=True)
class Graph:
    """Boxes and arrows, with `subtitle` above them and `notes` below.

    A graph with nodes carries the algorithm that places them. The code that draws pictures therefore does
    not depend on NetworkX, and neither do results that have only charts to draw.
    """

    title: str
    nodes: Sequence[GraphNode]
    edges: Sequence[GraphEdge]
    subtitle: str = ""
    notes: Sequence[Note] = ()
    lay_out: LayoutAlgorithm | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        def plain(elements: Sequence[GraphNode] | Sequence[GraphEdge]) -> list[dict[str, Any]]:
            return [element._asdict() | {"lines": list(element.lines)} for element in elements]

        return {
            "kind": "graph",
            "title": self.title,
            "subtitle": self.subtitle,
            "nodes": plain(self.nodes),
            "edges": plain(self.edges),
            "notes": [note._asdict() for note in self.notes],
        }


@dataclass(frozen=True)
class Histogram:
    """The delays from each row of one event to each row of another, in one sequence and `same` key.

    `interval` is the constraint's text, and delays are seconds if `timed`. The other fields are those of
    `recognition.delay_counts.DelayCounts`.
    """

    title: str
    interval: str
    timed: bool
    edges: Sequence[float]
    pairs: Sequence[int]
    matched: Sequence[int]
    chance: float
    bounds: tuple[float | None, float | None]
    inside: int
    inside_by_chance: float
    sampled: bool

    @property
    def summary(self) -> str:
        pairs = f"{'about ' * self.sampled}{counted(self.inside, 'pair')}"
        chance = f"{self.inside_by_chance:,.{int(self.inside_by_chance < 10)}f} by chance"
        return f"{self.interval}: {pairs}{' shown' * (None in self.bounds)}, {chance}"

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "histogram", **vars(self), "bounds": list(self.bounds)}


class TimelineLane(NamedTuple):
    """One row of a timeline: the `dates` of an event's rows, and those that are `taken` by a match."""

    name: str
    dates: Sequence[float]
    taken: Sequence[float] = ()
    remark: str = ""
    kind: Kind = "plain"
    marked: bool = False


class TimelineLink(NamedTuple):
    """A constraint between two rows, each given by the index of its lane and its date."""

    start: int
    start_date: float
    end: int
    end_date: float
    marked: bool = False


class TimelineBand(NamedTuple):
    """The dates that a constraint allows an event, or the period of a count."""

    lane: int
    low: float
    high: float
    kind: Kind = "plain"
    marked: bool = False


@dataclass(frozen=True)
class Timeline:
    """Dates are delays since `origin`: seconds if `timed`, otherwise in the log's own unit."""

    title: str
    subtitle: str
    origin: str
    timed: bool
    period: tuple[float, float]
    lanes: Sequence[TimelineLane]
    links: Sequence[TimelineLink]
    bands: Sequence[TimelineBand] = ()
    notes: Sequence[Note] = ()

    def to_dict(self) -> dict[str, Any]:
        lists = {
            key: [one._asdict() for one in getattr(self, key)] for key in ("lanes", "links", "bands", "notes")
        }
        return {"kind": "timeline", **vars(self), "period": list(self.period), **lists}


Diagram = Graph | Histogram | Timeline

NOTHING_TO_DRAW = Graph("nothing to draw", [], [])
