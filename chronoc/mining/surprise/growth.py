"""Growing a draft one event at a time, and refitting its links."""

from collections.abc import Iterator
from copy import copy
from itertools import combinations

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s, on_threads
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Link, warning_of
from chronoc.mining.surprise.links import Fit, Lead
from chronoc.mining.surprise.scan import CONTRAST, Anchors, Sought, neighbours, peaks, surprise
from chronoc.mining.surprise.search_log import SearchLog

MAX_SIZE = 8
"""The default limit on the events of a chronicle: past it, nobody reads one."""
KEPT_SHARE = 0.5
"""An event joins a chronicle if it comes in most occurrences. A rarer one starts a chronicle of its own."""
KEPT_IN_ALL = 1 / 3
"""A chronicle keeps this share of its seed's occurrences, or halving would end in a few coincidences."""
KEPT_RECALL = 0.9
"""A sign that comes with this share of a target's warnings is part of them: the rest may be lost events."""
COMMONER = 1.5
"""A part of a chronicle that comes so many times as often as the whole is worth listing too."""
TRIES = 6
"""The best extensions that are examined before a draft is called complete."""
_REMEMBERED = 64


class Grower:
    """Works on the anchors that are `searched`, and adds events of the types that are `usable`.

    The caller marks as `covered` the rows that its earlier drafts explain.
    """

    def __init__(
        self,
        terrain: SearchLog,
        steering: MiningOptions,
        usable: Flags,
        searched: Flags,
        covered: Flags | None = None,
    ) -> None:
        self.terrain, self.steering, self.searched = terrain, steering, searched
        self.covered = self.flags() if covered is None else covered
        self.everything = terrain.sought_types(usable)
        self.types: list[int] = np.flatnonzero(usable).tolist()
        self.max_size = steering.max_size or max(MAX_SIZE, steering.least_size + 2)
        self._least_sequences = steering.least_sequences(terrain.sequence_count)
        self.rhythm = links.rhythm_of(terrain)
        self._found: dict[Draft, Int32s] = {}
        self._sought: dict[int, Sought] = {}

    def searching_all(self) -> "Grower":
        other = copy(self)
        other.searched = ~self.flags()
        return other

    def sought(self, type_: int) -> Sought:
        if type_ not in self._sought:
            self._sought[type_] = self.terrain.sought(self.terrain.rows_of(type_))
        return self._sought[type_]

    def flags(self, rows: Int32s | None = None) -> Flags:
        flags = np.zeros(len(self.searched), np.bool_)
        if rows is not None:
            flags[rows] = True
        return flags

    def occurrences(self, draft: Draft) -> Int32s:
        """The rows of the disjoint matches, an event a line, in the order of the first event's rows."""
        if draft not in self._found:
            rows = self.terrain.recognizer.find(draft.chronicle).positions
            self._found[draft] = np.ascontiguousarray(rows[:, np.argsort(rows[0])])
            if len(self._found) > _REMEMBERED:
                del self._found[next(iter(self._found))]
        return self._found[draft]

    def frequent(self, rows: Int32s) -> bool:
        """Whether these occurrences are as many, and as widespread, as the analyst asks."""
        return rows.shape[1] >= (self.steering.min_count or 1) and (
            not self._least_sequences or self.terrain.sequences_in(rows[0]) >= self._least_sequences
        )

    def grown(self, draft: Draft, purity: float) -> list[Draft]:
        """The draft with every event that belongs to it, then the last stage that was much commoner, if any.

        The share `purity` of its matches are real.
        """
        settled, votes = 0, purity * self._votes(draft)
        least, stages = KEPT_IN_ALL * votes, []
        while True:
            while larger := next(self.extensions(draft, max(KEPT_SHARE * votes, least), TRIES), None):
                stages.append((draft, votes))
                draft, votes = larger, self._votes(larger)
            if draft.size == settled or len(draft.links) < 2:
                return [draft, *[stage for stage, own in stages if own > COMMONER * votes][-1:]]
            draft, settled = self.refitted(draft), draft.size
            votes = self._votes(draft)

    def _votes(self, draft: Draft) -> float:
        """The number of its occurrences, a burst of them counting as one."""
        return float(self.terrain.votes(self.occurrences(draft)[0]).sum())

    def extensions(self, draft: Draft, least_votes: float, tries: int | None = None) -> Iterator[Draft]:
        """Drafts with one more event, and occurrences worth `least_votes` or more. Best first."""
        if draft.size >= self.max_size:
            return
        terrain, every = self.terrain, self.occurrences(draft)
        # With their rows barred, one occurrence cannot pass for the continuation of another.
        taken, rows = self.flags(every), every[:, self.searched[every[0]]]
        places, weights = terrain.sample(rows[0], terrain.votes(rows[0]), self.everything)
        rows, target = rows[:, places], draft.frame.target
        ends = [terrain.anchors(own, weights, None if target is None else rows[target]) for own in rows]
        needed = links.threshold(draft.size * len(self.types))
        missing, votes = self.steering.missing(draft.chronicle.types), self._votes(draft)
        for rough, event, type_, low, high in self._promising(draft, ends, taken, needed)[:tries]:
            anchors, sought, name = ends[event], self.sought(type_), terrain.names[type_]
            fit = links.refined(anchors, sought, taken, terrain.query, (low, high))
            share = 0 if name in missing else least_votes / votes
            if fit.evidence_despite(self.rhythm) < needed:
                continue
            if fit.hits - fit.chance < share * (weights.sum() - fit.chance):
                continue
            if self._merely_repeats(rows, anchors, type_, taken, fit, needed):
                continue
            larger = draft.with_event(name, Link(event, draft.size, *fit[:3]))
            # Bursts and the window can leave fewer disjoint matches than there were hits.
            if not self.frequent(self.occurrences(larger)) or self._votes(larger) < share * votes:
                continue
            if name not in missing and self._warns_worse(draft, larger):
                continue
            if links.beats_decoys(terrain, anchors, sought, taken, fit, exact=rough < needed):
                yield larger

    def _warns_worse(self, draft: Draft, larger: Draft) -> bool:
        """Whether one more sign of a target is in another warning, or costs recall and gains no precision."""
        target = draft.frame.target
        if target is None or not draft.types:
            return False
        if self.covered[self.occurrences(larger)[-1]].mean() >= KEPT_SHARE:
            return True
        before, after = (self.occurrences(one).shape[1] for one in (draft, larger))
        if after >= KEPT_RECALL * before:
            return False
        raised = [
            len(self.terrain.recognizer.find(warning_of(one.chronicle, target))) for one in (draft, larger)
        ]
        return bool(after * raised[0] <= before * raised[1])

    def _promising(self, draft: Draft, ends: list[Anchors], taken: Flags, needed: float) -> list[Lead]:
        """For each promising type, a lead from the event that suits it best. The best come first."""
        query = self.terrain.query._replace(floor=links.COARSE_SHARE * needed)
        found = np.stack(
            on_threads(lambda end: peaks(end, neighbours(self.everything, end, taken), query), ends)
        )
        events = found["evidence"].argmax(axis=0)
        leads = [
            Lead.of(found[events[type_], type_], events[type_], type_)
            for type_ in np.flatnonzero(found["evidence"].any(axis=0))
        ]
        missing = self.steering.missing(draft.chronicle.types)
        return sorted(leads, key=lambda lead: (self.terrain.names[lead.end] not in missing, -lead.evidence))

    def _merely_repeats(
        self, rows: Int32s, anchors: Anchors, type_: int, taken: Flags, fit: Fit, needed: float
    ) -> bool:
        """Whether the draft has this type already, and the type repeats like that outside the draft too."""
        terrain, sought = self.terrain, self.sought(type_)
        twins = [own for own in rows if terrain.types[own[0]] == type_]
        if not twins:
            return False
        if not any(links.stands_out_from(anchors, sought, fit, side) for side in (-1, 1)):
            return True
        others = sought.rows[~taken[sought.rows]]
        if not len(others):
            return False
        places, weights = terrain.sample(others, terrain.votes(others), sought)
        others, free, trials = others[places], terrain.sought(others), anchors.weights.sum()
        for twin in twins:
            # Each of the other rows stands in for the twin of some occurrence.
            offsets = np.resize(anchors.dates - terrain.dates[twin], len(others))
            controls = terrain.moved(terrain.anchors(others, weights), offsets)
            chance = trials * np.average(links.hit(controls, free, fit.low, fit.high), weights=weights)
            if fit.hits < CONTRAST * chance or surprise(fit.hits, chance, trials) < needed:
                return True
        return False

    def refitted(self, draft: Draft) -> Draft:
        """The same events, each linked to the neighbour that predicts it best, with the best bounds."""
        every = self.occurrences(draft)
        dates = self.terrain.dates[every[:, self.searched[every[0]]]]
        if not dates.size:
            return draft
        spreads = np.array([[np.std(later - earlier) for later in dates] for earlier in dates])
        tree = draft.with_links(spanning_links(draft, dates, spreads, self.terrain.window))
        for number in range(len(tree.links)):
            link = self._refitted_link(tree, tree.links[number], every)
            tree = tree.with_links((*tree.links[:number], link, *tree.links[number + 1 :]))
        return tree if tree.chronicle.network.consistent and self.frequent(self.occurrences(tree)) else draft

    def confirmed(self, draft: Draft) -> Draft | None:
        """The draft fitted to the rows searched alone, if they make each of its links significant."""
        own, needed = self.refitted(draft), links.threshold(len(self.types))
        return own if own is not draft and all(link.evidence >= needed for link in own.links) else None

    def _refitted_link(self, draft: Draft, link: Link, occurrences: Int32s) -> Link:
        """Fit one link between the rows that match all of the draft on each side of it."""
        terrain, target = self.terrain, draft.frame.target
        near, far = (self._side_rows(draft, link, end, occurrences) for end in link[:2])
        # The rarer end makes the better anchor: fewer of its rows are there by chance.
        if target is None and len(far[0]) < len(near[0]):
            link, near, far = Link(link.end, link.start, -link.high, -link.low), far, near
        (rows, targets), sought = near, terrain.sought(far[0])
        searched = np.flatnonzero(self.searched[rows])
        places, weights = terrain.sample(rows[searched], terrain.votes(rows[searched]), sought)
        chosen = searched[places]
        anchors = terrain.anchors(rows[chosen], weights, None if targets is None else targets[chosen])
        fit = links.refined(anchors, sought, self.flags(), terrain.query, (link.low, link.high))
        return Link(link.start, link.end, fit.low, fit.high, max(fit.evidence, 0.0))

    def _side_rows(
        self, draft: Draft, cut: Link, event: int, occurrences: Int32s
    ) -> tuple[Int32s, Int32s | None]:
        """The rows at which `event` matches its side of a link, and the target's rows if it is that side."""
        side, target = sorted(draft.side(event, cut)), draft.frame.target
        found = self.terrain.recognizer.each(draft.part(side), draft.events[event].name).positions
        own = found[side.index(event)]
        # A row that plays another event of the same type would pull the bounds towards that one's.
        chosen = np.flatnonzero(~self.flags(np.delete(occurrences, event, axis=0))[own])
        chosen = chosen[np.argsort(own[chosen])]
        return own[chosen], found[side.index(target), chosen] if target in side else None


def spanning_links(draft: Draft, dates: Int64s, costs: Floats, window: int) -> list[Link]:
    """The cheapest tree over the events, by Prim's algorithm, with the bounds that `dates` show.

    Each link starts at its end that is nearer to the given events, or to the first.
    """
    linked = {frozenset(link[:2]) for link in draft.links}
    allowed = {
        frozenset(pair)
        for pair in combinations(range(draft.size), 2)
        if frozenset(pair) in linked or np.abs(dates[pair[1]] - dates[pair[0]]).max() <= window
    }
    joined, tree = list(range(max(draft.frame.size, 1))), []
    while outside := [event for event in range(draft.size) if event not in joined]:
        pairs = ((start, end) for start in joined for end in outside if frozenset((start, end)) in allowed)
        start, end = min(pairs, key=lambda pair: costs[pair])
        tree.append(Link.spanning(dates, start, end))
        joined.append(end)
    return tree
