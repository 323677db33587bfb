"""How many episodes a search may hold before it gives up."""

from dataclasses import dataclass

from chronoc.errors import LimitError

MAX_EPISODES = 2_000_000
"""The default limit, under which a search needs less than 1 GB beyond the log."""
NUMBERS_EACH = 12
"""An episode held in more numbers than this (its events, its counts by sequence) counts as several."""


@dataclass
class Quota:
    """`remedy` tells the user which options to change."""

    limit: int
    remedy: str
    spent: float = 0

    def check(self, count: int, numbers: int = 1, what: str = "episodes") -> None:
        """Stop if `count` more results, of so many `numbers` each, do not fit."""
        if self.spent + count * max(1, numbers / NUMBERS_EACH) > self.limit:
            raise LimitError(
                f"the result explodes: its {what} would outgrow the room for {self.limit:,} short episodes,"
                f" so the search stopped and gives none. {self.remedy}"
                " With more memory, raise --max-episodes."
            )

    def spend(self, count: int, numbers: int = 1, what: str = "episodes") -> None:
        self.check(count, numbers, what)
        self.spent += count * max(1, numbers / NUMBERS_EACH)
