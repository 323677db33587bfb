"""All that the search asks of the data, which may lie in this process or on a cluster.

A *unit* is what must keep a match: a sequence, or a row of one event.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from chronoc.jit import Int64s
from chronoc.solving.dates import Candidates
from chronoc.solving.tightening.limits import Limits


class Burst(NamedTuple):
    """A unit with too many occurrences to list: for each of its keys, the rows that each event may take.

    Not every choice among them is a match, since counts and comparisons are left out.
    """

    keys: list[list[Candidates]]


Options = Int64s | Burst
"""What a unit may choose from: the delays of its occurrences, or its rows."""


class Miss(NamedTuple):
    """A unit that a box misses. It would widen the box by `excess`, and by more than `slack` on some side.

    It is `listed` if its options are not a burst.
    """

    unit: int
    excess: int
    slack: int
    listed: bool


class Survey(NamedTuple):
    """The worst misses of a box, and a box near it that holds enough units: no wider, if it does itself."""

    cover: Int64s
    misses: list[Miss]


class Units(Protocol):
    @property
    def spare(self) -> int:
        """How many units may go without a match."""

    def first_cover(self) -> Int64s:
        """Any box that holds enough units."""

    def limits(self, most: int, known: Limits | None) -> Limits:
        """Limits, within those `known`, on the boxes that hold enough units and are at most `most` wide."""

    def survey(self, box: Int64s, number: int, known: Collection[int]) -> Survey:
        """The misses among the `known` units, and the `number` worst among the others."""

    def options(self, units: Sequence[int]) -> list[Options]:
        """For each unit, at least those of its occurrences that lie within the latest limits."""
