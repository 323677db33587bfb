"""A level-wise search of the lattice, which keeps the frequent chronicles that no other implies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chronoc.mining.complete.lattice import EncodedZone, Lattice, LatticeNode, Move, contains
from chronoc.mining.results import MinedChronicle
from chronoc.model import Chronicle
from chronoc.progress import Advance, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.checking.relations import implies


class Threshold(NamedTuple):
    """The least numbers of sequences and of matches that make a chronicle frequent."""

    sequences: int
    matches: int


@dataclass(slots=True)
class CountedNode:
    """A node with its count. `sequences` is a bit set of the sequences that match.

    It is `viable` if it or a stricter node may be frequent. `subsumed_at` is the least size at which a
    stricter node is known to be frequent.
    """

    node: LatticeNode
    count: int
    sequences: int
    viable: bool
    frequent: bool
    subsumed_at: float = np.inf

    @property
    def size(self) -> int:
        return len(self.node.types)

    def mined(self, lattice: Lattice, by_sequence: bool) -> MinedChronicle:
        sequences = self.sequences.bit_count()
        score = self.size * (sequences if by_sequence else self.count)
        return MinedChronicle(lattice.final_chronicle(self.node), self.count, sequences, score)


class _OutOfTries(Exception):
    pass


class LatticeSearch:
    """Visits the lattice size by size, moving from each viable node to the next stricter ones."""

    def __init__(self, lattice: Lattice, recognizer: Recognizer, least: Threshold, tries: int) -> None:
        self._lattice, self._recognizer, self._tries = lattice, recognizer, tries
        self._sequences, self._count = least
        self._counted: dict[tuple[tuple[str, ...], EncodedZone], CountedNode] = {}
        self._visited: set[object] = set()
        self.reached = 0

    def frequent(self) -> Iterator[CountedNode]:
        return (one for one in self._counted.values() if one.frequent)

    def run(self, largest: int) -> tuple[int, bool]:
        """The size up to which the search is complete, and whether it stopped because it ran out of tries."""
        level = [node for node in self._lattice.roots() if self._counted_node(node).viable]
        while level:
            size = len(level[0].types)
            try:
                with stage(f"chronicles of {size} events") as advance:
                    level = self._tightened(level, advance)
                    self.reached = size
                    if size >= largest:
                        break
                    level = [
                        new for node in level for new in self._step(node, self._lattice.additions(node))[1]
                    ]
            except _OutOfTries:
                return max(self.reached, 1), True
        return largest, False

    def _tightened(self, pending: list[LatticeNode], advance: Advance) -> list[LatticeNode]:
        done = []
        for node in pending:  # the loop appends to this list
            node, stricter = self._step(node, self._lattice.tightenings(node))
            done.append(node)
            pending += stricter
            advance(1)
        return done

    def _step(self, node: LatticeNode, moves: Iterable[Move]) -> tuple[LatticeNode, list[LatticeNode]]:
        """Try the moves. Returns the node with the failed ones ruled out, and the new viable nodes."""
        own, failed, fresh = self._counted_node(node), set(), []
        for move in moves:
            if move in node.ruled_out:
                continue
            child = self._lattice.moved(node, move)
            if child is not None and child.zone == node.zone:
                continue
            counted = child and self._counted_node(child)
            if not child or not counted or not counted.viable:
                failed.add(move)
                continue
            if counted.frequent:
                own.subsumed_at = min(own.subsumed_at, len(child.types))
            if (visit := (id(counted), self._lattice.blocking_links(child))) not in self._visited:
                self._visited.add(visit)
                fresh.append(child)
        ruled_out = node.ruled_out | failed
        return node._replace(ruled_out=ruled_out), [child._replace(ruled_out=ruled_out) for child in fresh]

    def _counted_node(self, node: LatticeNode) -> CountedNode:
        identity = self._lattice.identity(node)
        if identity not in self._counted:
            if len(self._counted) >= self._tries and len(node.types) > 2:
                raise _OutOfTries
            chronicle = self._lattice.chronicle(node)
            matches = self._recognizer.find(chronicle)
            flags = np.bincount(matches.sequences, minlength=1) > 0
            count, widespread = len(matches.folded()), flags.sum() >= self._sequences
            frequent = bool(widespread and count >= self._count)
            viable = frequent or bool(widespread and self._may_become_frequent(chronicle, len(matches)))
            sequences = int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
            self._counted[identity] = CountedNode(node, count, sequences, viable, frequent)
        return self._counted[identity]

    def _may_become_frequent(self, chronicle: Chronicle, disjoint: int) -> bool:
        """Whether a stricter chronicle could reach the count.

        Disjoint matches are chosen greedily, so their number is not monotone. These two upper bounds are.
        """
        rows = (len(self._recognizer.each(chronicle, event.name)) for event in chronicle.events)
        return disjoint * len(chronicle.events) >= self._count and all(size >= self._count for size in rows)


def strictest(frequent: Iterable[CountedNode], lattice: Lattice, largest: int) -> list[CountedNode]:
    """The nodes that no other implies. Of several that imply each other, one is kept."""
    maximal = [one for one in frequent if one.subsumed_at > largest]
    containing = defaultdict(list)
    for one in maximal:
        types = sorted(one.node.types)
        for part in {part for size in range(len(types)) for part in combinations(types, size + 1)}:
            containing[part].append(one)
    dropped: set[int] = set()

    def subsumes(strict: CountedNode, loose: CountedNode) -> bool:
        if strict is loose or id(strict) in dropped or strict.sequences & ~loose.sequences:
            return False
        if contains(strict.node, loose.node, lattice.fixed):
            return True
        # With a repeated type, which events it holds at may depend on the dates, so ask the solver.
        repeats = Counter(strict.node.types)
        return any(repeats[name] > 1 for name in loose.node.types) and implies(
            lattice.chronicle(strict.node), lattice.chronicle(loose.node)
        )

    with stage("dropping those that others imply", len(maximal)) as advance:
        for one in maximal:
            if any(subsumes(other, one) for other in containing[tuple(sorted(one.node.types))]):
                dropped.add(id(one))
            advance(1)
    return [one for one in maximal if id(one) not in dropped]
