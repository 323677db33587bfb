"""Choosing the page as a set: each result adds something, and the time scales take turns."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, count, permutations
from math import log1p

import numpy as np

from chronoc.mining.results import MinedChronicle
from chronoc.mining.surprise.candidates import HANDOVER, STEADY, TIMER, Candidate
from chronoc.mining.surprise.listing import Lister
from chronoc.model import Chronicle, Interval

LEAST_NOVELTY = 0.2
"""The least share of a chronicle's rows that no better chronicle explains. A mere part of a better
chronicle reaches about this share if one event in ten is lost."""
MOST_REPEATED = 1 / 3
"""At most this share of a result's links may be listed already. Near copies repeat half or more."""
AS_FREQUENT = 0.5
"""A link counts as listed only by a result with at least this share of its matches. Otherwise a rare special
case would hide the rule."""
SCALE_FACTOR = 30
"""Two results are on one time scale if their longest delays are within this factor: about the step from
seconds to minutes, from hours to days, or from days to months."""
BARE_EVIDENCE = 20
"""About the evidence that one link needs. Results are compared by the logarithm of their multiple of it,
since a thousand times the matches does not make a result a thousand times as interesting."""


class ResultSelection:
    """The results chosen so far from a log of `size` rows."""

    def __init__(self, size: int, thins_links: bool) -> None:
        self._covered, self._thins_links = np.zeros(size, np.bool_), thins_links
        self._listed: list[tuple[Candidate, MinedChronicle]] = []

    def chosen(self, candidates: Sequence[Candidate], lister: Lister) -> Iterator[MinedChronicle]:
        """Lazy greedy selection. A tree that repeats too much comes back as the part of it that is new."""
        numbers = count()
        queue = [(-self._priority(one, 1.0), next(numbers), one) for one in candidates]
        heapq.heapify(queue)
        while queue:
            _, number, candidate = heapq.heappop(queue)
            if (novelty := self._novelty(candidate)) < LEAST_NOVELTY:
                continue
            priority = self._priority(candidate, novelty)
            if queue and priority < -queue[0][0]:
                heapq.heappush(queue, (-priority, number, candidate))
                continue
            is_timer = candidate.kind == TIMER  # listed by itself, even if a longer result has its link
            if not self._repeats(candidate.tree.chronicle, candidate.rows.shape[1], is_timer):
                if not (mined := lister.listed(candidate)):
                    continue
                if not self._repeats(mined.chronicle, mined.count, is_timer):
                    self._add(candidate, mined)
                    yield replace(mined, score=candidate.score * candidate.breadth * novelty)
                    continue
            if (part := self._new_part(candidate)) and lister.is_eligible(part):
                heapq.heappush(queue, (-self._priority(part, 1.0), next(numbers), part))

    def _add(self, candidate: Candidate, mined: MinedChronicle) -> None:
        self._listed.append((candidate, mined))
        if candidate.kind in (None, STEADY):
            search_log, tree = candidate.search_log, candidate.tree
            self._covered[
                search_log.positions[search_log.explained_rows(tree.chronicle, tree.context.size)]
            ] = True

    def _priority(self, candidate: Candidate, novelty: float) -> float:
        evidence = candidate.score * candidate.breadth * candidate.relevance * novelty
        return log1p(evidence / BARE_EVIDENCE) / (1 + self._on_its_scale(candidate))

    def _novelty(self, candidate: Candidate) -> float:
        """The share of a tree's rows that the page leaves unexplained.

        A timer or hand-over ties rows that faster results may have, so only its link can be a repeat.
        """
        if candidate.kind in (TIMER, HANDOVER):
            return 1.0
        rows, search_log = candidate.rows, candidate.search_log
        novel = ~self._covered[search_log.positions[rows[candidate.tree.context.size :]]]
        return float(np.average(novel.mean(axis=0), weights=search_log.burst_weights(rows[0])))

    def _on_its_scale(self, candidate: Candidate) -> int:
        """How many listed results compete with it.

        Slow timers compete only with each other, and the second comes free: each is a rule of its own.
        """
        if candidate.is_slow_timer:
            return max(sum(other.is_slow_timer for other, _ in self._listed) - 1, 0)
        scales = (_ticks(other) / _ticks(candidate) for other, _ in self._listed if not other.is_slow_timer)
        return sum(1 / SCALE_FACTOR <= ratio <= SCALE_FACTOR for ratio in scales)

    def _repeats(self, chronicle: Chronicle, matches: int, only_pairs: bool) -> bool:
        """Whether too many of its links are on the page. It has one for each event but the first."""
        if not self._thins_links:
            return False
        repeated = self._repeated(chronicle, matches, only_pairs)
        ends = (end for one in compress(chronicle.constraints, repeated) for end in (one.start, one.end))
        types = {name for end in ends for name in chronicle.events[chronicle.positions[end]].selector.types}
        # A listed chronicle that is repeated whole, as the common effect of several causes, counts once.
        is_whole = any(types == set(other.chronicle.types) for _, other in self._listed)
        old = min(sum(repeated), len(types) - 1) if types else 0
        new = len(chronicle.events) - 1 - old
        counted = 1 if is_whole and new >= old else old
        return counted > MOST_REPEATED * (counted + new)

    def _repeated(self, chronicle: Chronicle, matches: int, only_pairs: bool = False) -> list[bool]:
        """For each constraint, whether the page already has it."""
        above = [other.chronicle for _, other in self._listed if other.count >= AS_FREQUENT * matches]
        above = [other for other in above if len(other.events) == 2 or not only_pairs]
        types = {event.name: event.selector.types for event in chronicle.events}
        return [
            any(_links(other, types[one.start], types[one.end], one.interval) for other in above)
            for one in chronicle.constraints
        ]

    def _new_part(self, candidate: Candidate) -> Candidate | None:
        """The connected links with the most evidence among those that the page lacks, if it has some."""
        tree = candidate.tree
        repeated = self._repeated(tree.chronicle, candidate.rows.shape[1])
        new = tree.with_links(link for link, is_old in zip(tree.links, repeated, strict=True) if not is_old)
        if len(new.links) in (0, len(tree.links)):
            return None
        sides = (new.side(link.start, None) for link in new.links)
        parts = (new.restricted([link for link in new.links if link.start in side]) for side in sides)
        part = max(parts, key=lambda one: one.evidence)
        return Candidate(candidate.search_log, part, part.evidence, part if candidate.trained else None)


def _links(chronicle: Chronicle, start: tuple[str, ...], end: tuple[str, ...], delay: Interval) -> bool:
    """Whether a chronicle has events of these types, at a delay that overlaps this one."""
    return any(
        not (chronicle.network.bound(i, j) & delay).empty
        for (i, first), (j, second) in permutations(enumerate(chronicle.events), 2)
        if (first.selector.types, second.selector.types) == (start, end)
    )


def _ticks(candidate: Candidate) -> int:
    return max(candidate.reach, 1) * candidate.search_log.step
