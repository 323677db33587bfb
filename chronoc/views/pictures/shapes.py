"""What graphs, histograms and timelines say, apart from how they are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from chronoc.views.terminal import counted, printable

Kind = Literal["plain", "absent", "count"]


def visible(text: str) -> str:
    """`text` on one line, with what no picture can hold spelled as escapes."""
    return printable(text).translate({ord("\n"): "\\n", 0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"})


class Node(NamedTuple):
    """The first of its `lines` is its name. What is `marked` is part of a conflict."""

    lines: Sequence[str]
    kind: Kind = "plain"
    marked: bool = False


class Edge(NamedTuple):
    """An arrow between the nodes at two places. It is `backwards` if its end comes before its start."""

    start: int
    end: int
    lines: Sequence[str] = ()
    kind: Kind = "plain"
    marked: bool = False
    backwards: bool = False


class Note(NamedTuple):
    text: str
    marked: bool = False


@dataclass(frozen=True)
class Graph:
    """`subtitle` goes above the drawing, and `notes` below."""

    title: str
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    subtitle: str = ""
    notes: Sequence[Note] = ()

    def to_dict(self) -> dict[str, Any]:
        def plain(parts: Sequence[Node] | Sequence[Edge]) -> list[dict[str, Any]]:
            return [part._asdict() | {"lines": list(part.lines)} for part in parts]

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

    Bar n, from `edges[n]` to `edges[n + 1]`, has `pairs[n]` of them, of which `matched[n]` are in a match,
    where `chance` would be expected. `bounds` are `None` where open-ended, and hold `inside` pairs, where
    `inside_by_chance` would be expected. Delays are seconds if `timed`.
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


class Lane(NamedTuple):
    """The `dates` of an event's rows, and those of them that are `taken` by a match."""

    name: str
    dates: Sequence[float]
    taken: Sequence[float] = ()
    remark: str = ""
    kind: Kind = "plain"
    marked: bool = False


class Link(NamedTuple):
    """A constraint between two rows, each given by the place of its lane and its date."""

    start: int
    start_date: float
    end: int
    end_date: float
    marked: bool = False


class Band(NamedTuple):
    """The dates that a constraint allows an event, or the period of a count."""

    lane: int
    low: float
    high: float
    kind: Kind = "plain"
    marked: bool = False


@dataclass(frozen=True)
class Timeline:
    """Dates are delays since `origin`: seconds if `timed`, and else in the log's own unit."""

    title: str
    subtitle: str
    origin: str
    timed: bool
    period: tuple[float, float]
    lanes: Sequence[Lane]
    links: Sequence[Link]
    bands: Sequence[Band] = ()
    notes: Sequence[Note] = ()

    def to_dict(self) -> dict[str, Any]:
        lists = {
            key: [one._asdict() for one in getattr(self, key)] for key in ("lanes", "links", "bands", "notes")
        }
        return {"kind": "timeline", **vars(self), "period": list(self.period), **lists}
