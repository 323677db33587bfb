"""A tree that a search proposes for the page."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chronoc.jit import Int32s
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.mining.surprise.successions import SAME_MOMENT
from chronoc.mining.surprise.trees import LinkTree

TIMER, STEADY, HANDOVER = "timer", "steady delay", "hand-over"
USUAL_SHARE = 0.25
"""A result that has less than this share of the rows of each of its types is discounted in proportion. It
tells a reader little of what to expect when one of them comes."""
USUAL_RANGE = 100
"""A hand-over whose longest delay is over this many times its shortest is discounted in proportion. From an
hour to four days says something about the delay, and from a second to a month does not."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A tree fitted to the whole of `search_log`, which has the key and the window that it was found with.

    `trained` is its fit without the held-out rows, if there is one. A pair that was found among successions
    has a `kind`: `TIMER`, `STEADY` for a peak that is too wide for one, or `HANDOVER`.
    A *slow* timer links two types, and is longer than the first window.
    """

    search_log: SearchLog
    tree: LinkTree
    score: float
    trained: LinkTree | None = None
    significant: bool = True
    kind: str | None = None
    is_slow_timer: bool = False

    @cached_property
    def rows(self) -> Int32s:
        """The disjoint matches as `rows[event, match]`, sorted by the row of the first event."""
        return self.search_log.occurrences(self.tree)

    @property
    def reach(self) -> int:
        """The longest delay of any link, in steps."""
        return max(link.reach for link in self.tree.links)

    @cached_property
    def breadth(self) -> float:
        """A discount for few sequences, which may be peculiar: about 1/2 for one, and 2/3 for two."""
        some, every = self.search_log.sequences_in(self.rows[0]), self.search_log.sequence_count
        return some / (some + 1) * (every + 1) / every

    @cached_property
    def share(self) -> float:
        """The matches, as a share of the rows of its rarest type."""
        search_log = self.search_log
        return float(self.rows.shape[1] / search_log.type_sizes[search_log.types[self.rows[:, 0]]].min())

    @cached_property
    def is_at_once(self) -> bool:
        """Whether half of the matches begin at one moment, as when a script is run on every device."""
        first, third = np.quantile(self.search_log.dates[self.rows[0]], [0.25, 0.75])
        return bool((third - first) * SAME_MOMENT < self.reach)

    @cached_property
    def relevance(self) -> float:
        """A discount for being the exception, for vague bounds, and for having happened on one date only."""
        shortest = min(abs(end) for end in self.tree.links[0][2:4])
        precision = USUAL_RANGE * shortest / self.reach if self.kind == HANDOVER else 1
        occasions = 1 / self.rows.shape[1] if self.is_at_once else 1
        return min(self.share / USUAL_SHARE, 1) * min(precision, 1) * occasions
