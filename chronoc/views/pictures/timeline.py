"""A stretch of one sequence as what it says, with nothing of how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from chronoc.views.pictures.graph import Kind, Note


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
