"""`mine --complete`: the strictest frequent chronicles that candidate intervals can build."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chronoc.logs.eventlog import EventLog
from chronoc.logs.ordering import run_starts
from chronoc.mining.complete_intervals import IntervalSource, given_intervals, proposed_intervals
from chronoc.mining.complete_lattice import Lattice, Move, Node, Zone, contains
from chronoc.mining.findings import Figure, Finding
from chronoc.mining.steering import Steering
from chronoc.mining.surprise.terrain import Terrain
from chronoc.mining.units import in_unit_of
from chronoc.model import Chronicle, Selector
from chronoc.progress import Advance, notes, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.checking.relations import implies

DEFAULT_SUPPORT = 0.5
DEFAULT_SHARE_OF_ROWS = 0.01
"""The least count in a log of one sequence, by default."""
LARGEST = 8
MOST_TRIES = 15_000
MOST_TRIES_IF_ASKED = 300_000
"""The chronicles counted before the search settles for a smaller size: without --max-size, and with it."""


class Complete(NamedTuple):
    findings: list[Finding]
    summary: dict[str, Figure]


def mine_completely(
    log: EventLog, steering: Steering, intervals: IntervalSource, closed: bool = False
) -> Complete:
    steering, recognizer = _with_threshold(steering, log), Recognizer(log, closed)
    least = _Threshold(max(steering.least_sequences(len(log.sequences)), 1), steering.min_count or 1)
    lattice = _lattice(recognizer, steering, intervals, least)
    search = _Search(lattice, recognizer, least, MOST_TRIES_IF_ASKED if steering.max_size else MOST_TRIES)
    size, cut = search.run(steering.max_size or max(LARGEST, steering.least_size))
    if cut := cut or (steering.max_size is None and search.reached == size):
        notes.warning(
            f"larger chronicles were not searched: the result is complete for --max-size {size}."
            " Raise the threshold, give fewer intervals, or ask for a larger --max-size and wait."
        )
    sizes = range(lattice.fixed or 2, size + 1)
    wanted = (one for one in search.frequent() if one.size in sizes and not steering.missing(one.node.types))
    by_sequence = steering.min_count is None and len(log.sequences) > 1
    findings = [one.finding(lattice, by_sequence) for one in _strictest(wanted, lattice, size)]
    findings.sort(key=lambda finding: (-finding.score, finding.chronicle.name))
    if left_out := len(findings) - len(findings[: steering.top]):
        notes.warning(f"--top leaves out {left_out:,} of the {len(findings):,} chronicles")
    return Complete(findings[: steering.top], {"complete": not cut and not left_out, "max_size": size})


class _Threshold(NamedTuple):
    sequences: int
    matches: int


def _lattice(
    recognizer: Recognizer, steering: Steering, intervals: IntervalSource, least: _Threshold
) -> Lattice:
    log, clock = recognizer.log, recognizer.log.clock
    types, window = _frequent_types(recognizer, steering, *least), steering.window_ticks(log)
    if intervals is not None:
        candidates = given_intervals(intervals, log, types)
    else:
        reach = _usual_window(log, steering) if window is None else window
        candidates = proposed_intervals(recognizer, types, steering.same, reach, *least)
    given = in_unit_of(clock, steering.extend or Chronicle("", ()))
    given = replace(given, same=tuple(dict.fromkeys((*given.same, *steering.same))))
    return Lattice(candidates, given, None if window is None else clock.delay(window))


def _with_threshold(steering: Steering, log: EventLog) -> Steering:
    if steering.min_support is not None or steering.min_count is not None:
        return steering
    if len(log.sequences) > 1:
        notes.info(f"using --min-support {DEFAULT_SUPPORT}")
        return replace(steering, min_support=DEFAULT_SUPPORT)
    count = max(round(DEFAULT_SHARE_OF_ROWS * len(log)), 2)
    notes.info(f"using --min-count {count}")
    return replace(steering, min_count=count)


def _usual_window(log: EventLog, steering: Steering) -> int:
    terrain = Terrain(log, steering.same, None)
    window = terrain.window * terrain.step
    notes.info(f"proposing intervals of up to {log.clock.delay_text(window)}; --window sets that")
    return window


def _frequent_types(recognizer: Recognizer, steering: Steering, sequences: int, count: int) -> list[str]:
    log = recognizer.log
    sizes = np.bincount(log.types.codes, minlength=len(log.types))
    names = log.types.names.filter(sizes >= max(sequences, count)).to_list()
    recognizer.domains.index.add(names)
    spread = (len(run_starts(recognizer.domains.rows(Selector((name,))).groups)) for name in names)
    return [
        n for n, size in zip(names, spread, strict=True) if size >= sequences and n not in steering.exclude
    ]


@dataclass(slots=True)
class _Counted:
    """`sequences` has a bit for each that matches. If `hopeful`, it or a stricter chronicle may be frequent.

    `outdone_at` is the least size at which a stricter one is known to be.
    """

    node: Node
    count: int
    sequences: int
    hopeful: bool
    frequent: bool
    outdone_at: float = np.inf

    @property
    def size(self) -> int:
        return len(self.node.types)

    def finding(self, lattice: Lattice, by_sequence: bool) -> Finding:
        sequences = self.sequences.bit_count()
        score = self.size * (sequences if by_sequence else self.count)
        return Finding(lattice.chronicle(self.node, tidy=True), self.count, sequences, score)


class _OutOfTries(Exception):
    pass


class _Search:
    """Goes through the lattice size by size, from each hopeful chronicle to the next stricter ones."""

    def __init__(self, lattice: Lattice, recognizer: Recognizer, least: _Threshold, tries: int) -> None:
        self._lattice, self._recognizer, self._tries = lattice, recognizer, tries
        self._sequences, self._count = least
        self._counted: dict[tuple[tuple[str, ...], Zone], _Counted] = {}
        self._visited: set[object] = set()
        self.reached = 0

    def frequent(self) -> Iterator[_Counted]:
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

    def _tightened(self, pending: list[Node], advance: Advance) -> list[Node]:
        done = []
        for node in pending:  # which grows as it goes
            node, stricter = self._step(node, self._lattice.tightenings(node))
            done.append(node)
            pending += stricter
            advance(1)
        return done

    def _step(self, node: Node, moves: Iterable[Move]) -> tuple[Node, list[Node]]:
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

    def _assess(self, node: Node) -> _Counted:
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
            self._counted[identity] = _Counted(node, count, sequences, hopeful, frequent)
        return self._counted[identity]

    def _may_recur(self, chronicle: Chronicle, disjoint: int) -> bool:
        """Disjoint matches are taken greedily, so a stricter chronicle may have more, up to these bounds."""
        rows = (len(self._recognizer.each(chronicle, event.name)) for event in chronicle.events)
        return disjoint * len(chronicle.events) >= self._count and all(size >= self._count for size in rows)


def _strictest(frequent: Iterable[_Counted], lattice: Lattice, largest: int) -> list[_Counted]:
    """Those that no other implies; of several that imply each other, one."""
    tips = [one for one in frequent if one.outdone_at > largest]
    holding = defaultdict(list)
    for one in tips:
        types = sorted(one.node.types)
        for part in {part for size in range(len(types)) for part in combinations(types, size + 1)}:
            holding[part].append(one)
    dropped: set[int] = set()

    def outdoes(strict: _Counted, loose: _Counted) -> bool:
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
