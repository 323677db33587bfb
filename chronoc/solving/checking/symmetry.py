"""Events that play the same part in a chronicle, so that a search need try only one of their orders."""

from collections.abc import Sequence
from itertools import combinations

from chronoc.model import Chronicle


def twins(chronicle: Chronicle, distances: Sequence[Sequence[object]]) -> dict[int, int]:
    """For each event that can swap rows with an earlier one in every match, the last such event."""
    named = {name for one in chronicle.compare for name in (one.left, one.right)}
    for count in chronicle.counts:
        named |= {anchor.event for anchor in (count.start, count.end) if anchor}
        named |= {name for one in count.compare for name in (one.left, one.right)}
    free = [place for place, event in enumerate(chronicle.events) if event.name not in named]

    def interchangeable(i: int, j: int) -> bool:
        return (
            chronicle.events[i].selector == chronicle.events[j].selector
            and distances[i][j] == distances[j][i]
            and all(
                distances[i][k] == distances[j][k] and distances[k][i] == distances[k][j]
                for k in range(len(distances))
                if k not in (i, j)
            )
        )

    return {j: i for i, j in combinations(free, 2) if interchangeable(i, j)}
