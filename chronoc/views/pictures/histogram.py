"""A histogram of delays as what it says, with nothing of how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chronoc.views.terminal import counted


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
