"""Of the frequent chronicles, those that say something which no other does."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations

from chronoc.mining.complete.lattice import Lattice, contains
from chronoc.mining.complete.search import Counted
from chronoc.progress import stage
from chronoc.solving.checking.relations import implies


def strictest(frequent: Iterable[Counted], lattice: Lattice, largest: int) -> list[Counted]:
    """Those that no other implies; of several that imply each other, one."""
    tips = [one for one in frequent if one.outdone_at > largest]
    holding = defaultdict(list)
    for one in tips:
        types = sorted(one.node.types)
        for part in {part for size in range(len(types)) for part in combinations(types, size + 1)}:
            holding[part].append(one)
    dropped: set[int] = set()

    def outdoes(strict: Counted, loose: Counted) -> bool:
        if strict is loose or id(strict) in dropped or strict.sequences & ~loose.sequences:
            return False
        if contains(strict.node, loose.node, lattice.fixed):
            return True
        # With repeated types, it may hold at some events for some dates and at others for the rest.
        repeats = Counter(strict.node.types)
        return any(repeats[name] > 1 for name in loose.node.types) and implies(
            lattice.chronicle(strict.node), lattice.chronicle(loose.node)
        )

    with stage("dropping those that others imply", len(tips)) as advance:
        for one in tips:
            if any(outdoes(other, one) for other in holding[tuple(sorted(one.node.types))]):
                dropped.add(id(one))
            advance(1)
    return [one for one in tips if id(one) not in dropped]
