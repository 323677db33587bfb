"""A graph as what it says, with nothing of how it is drawn. Every format is written from this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from chronoc.views.terminal import printable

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
