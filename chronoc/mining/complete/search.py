"""Counting the chronicles of a lattice from the loosest on, and keeping those that no other implies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chronoc.mining.complete.lattice import Lattice, LatticeNode, Move, Zone, contains
from chronoc.mining.results import MinedChronicle
from chronoc.model import Chronicle
from chronoc.progress import Advance, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.checking.relations import implies


class Threshold(NamedTuple):
    sequences: int
    matches: int


@dataclass(slots=True)
class CountedNode:
    """`sequences` has a bit for each that matches. If `hopeful`, it or a stricter chronicle may be frequent.

    `outdone_at` is the least size at which a stricter one is known to be.
    """

    node: LatticeNode
    count: int
    sequences: int
    hopeful: bool
    frequent: bool
    outdone_at: float = np.inf

    @property
    def size(self) -> int:
        return len(self.node.types)

    def finding(self, lattice: Lattice, by_sequence: bool) -> MinedChronicle:
        sequences = self.sequences.bit_count()
        score = self.size * (sequences if by_sequence else self.count)
        return MinedChronicle(lattice.chronicle(self.node, tidy=True), self.count, sequences, score)


class _OutOfTries(Exception):
    pass


class LatticeSearch:
    """Goes through the lattice size by size, from each hopeful chronicle to the next stricter ones."""

    def __init__(self, lattice: Lattice, recognizer: Recognizer, least: Threshold, tries: int) -> None:
        self._lattice, self._recognizer, self._tries = lattice, recognizer, tries
        self._sequences, self._count = least
        self._counted: dict[tuple[tuple[str, ...], Zone], CountedNode] = {}
        self._visited: set[object] = set()
        self.reached = 0

    def frequent(self) -> Iterator[CountedNode]:
        return (one for one in self._counted.values() if one.frequent)

    def run(self, largest: int) -> tuple[int, bool]:
        """The size up to which the search is complete, and whether that is for want of tries."""
        level = [node for node in self._lattice.roots() if self._assess(node).hopeful]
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
        for node in pending:  # which grows as it goes
            node, stricter = self._step(node, self._lattice.tightenings(node))
            done.append(node)
            pending += stricter
            advance(1)
        return done

    def _step(self, node: LatticeNode, moves: Iterable[Move]) -> tuple[LatticeNode, list[LatticeNode]]:
        """The node with the moves that fail ruled out, and the new nodes that the others lead to."""
        own, failed, fresh = self._assess(node), set(), []
        for move in moves:
            if move in node.ruled_out:
                continue
            child = self._lattice.moved(node, move)
            if child is not None and child.zone == node.zone:
                continue
            counted = child and self._assess(child)
            if not child or not counted or not counted.hopeful:
                failed.add(move)
                continue
            if counted.frequent:
                own.outdone_at = min(own.outdone_at, len(child.types))
            if (visit := (id(counted), self._lattice.commitments(child))) not in self._visited:
                self._visited.add(visit)
                fresh.append(child)
        ruled_out = node.ruled_out | failed
        return node._replace(ruled_out=ruled_out), [child._replace(ruled_out=ruled_out) for child in fresh]

    def _assess(self, node: LatticeNode) -> CountedNode:
        identity = self._lattice.identity(node)
        if identity not in self._counted:
            if len(self._counted) >= self._tries and len(node.types) > 2:
                raise _OutOfTries
            chronicle = self._lattice.chronicle(node)
            matches = self._recognizer.find(chronicle)
            flags = np.bincount(matches.sequences, minlength=1) > 0
            count, spread = len(matches.folded()), flags.sum() >= self._sequences
            frequent = bool(spread and count >= self._count)
            hopeful = frequent or bool(spread and self._may_recur(chronicle, len(matches)))
            sequences = int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
            self._counted[identity] = CountedNode(node, count, sequences, hopeful, frequent)
        return self._counted[identity]

    def _may_recur(self, chronicle: Chronicle, disjoint: int) -> bool:
        """Disjoint matches are taken greedily, so a stricter chronicle may have more, up to these bounds."""
        rows = (len(self._recognizer.each(chronicle, event.name)) for event in chronicle.events)
        return disjoint * len(chronicle.events) >= self._count and all(size >= self._count for size in rows)


def strictest(frequent: Iterable[CountedNode], lattice: Lattice, largest: int) -> list[CountedNode]:
    """Those that no other implies; of several that imply each other, one."""
    tips = [one for one in frequent if one.outdone_at > largest]
    holding = defaultdict(list)
    for one in tips:
        types = sorted(one.node.types)
        for part in {part for size in range(len(types)) for part in combinations(types, size + 1)}:
            holding[part].append(one)
    dropped: set[int] = set()

    def outdoes(strict: CountedNode, loose: CountedNode) -> bool:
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
