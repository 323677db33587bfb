"""Timers and hand-overs as candidates, and how they share the page with the trees that say the same."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from chronoc.jit import Flags, Int32s
from chronoc.mining.options import MiningOptions
from chronoc.mining.surprise.candidates import HANDOVER, STEADY, TIMER, Candidate
from chronoc.mining.surprise.handovers import handovers, may_hand_over
from chronoc.mining.surprise.search import TOP, most_listed, searchable_types
from chronoc.mining.surprise.search_log import SearchLog
from chronoc.mining.surprise.successions import (
    SAME_MOMENT,
    SlowLink,
    Successions,
    at_moments,
    sampled_rows,
    successions,
)
from chronoc.mining.surprise.timers import (
    TIMER_SHARPNESS,
    is_timer,
    passing_controls,
    peaks_of,
    true_timers,
)
from chronoc.mining.surprise.trees import Link, LinkTree, SearchContext
from chronoc.progress import stage

MOST = 1 / 2
"""One candidate says what another does if it has this share of the other's rows."""
PEAKS_PER_RESULT = 10
"""How many of the best peaks are examined for each result asked for. A timer has about this many, one for
each type near its anchor and near its end."""
TIMED = 1 / 3
"""If timers account for this share of a hand-over's ends, its delays are a mixture that says nothing."""


def with_slow_pairs(
    trees: Sequence[Candidate], search_log: SearchLog, options: MiningOptions, context: SearchContext
) -> list[Candidate]:
    """The `trees` that are no copy of a timer, and the timers and hand-overs that no tree holds."""
    with stage("looking for timers"):
        timers, steps = _slow_links(search_log, options, context)
    kept, covered = list(trees), np.zeros(len(search_log.log), np.bool_)
    for tree in trees:
        covered[tree.rows] = True
    pairs: list[Candidate] = []
    for link in timers:
        holders = [tree for tree in kept if _holds(tree, link)]
        steps_of = [tree for tree in holders if tree.tree.size > 2 and _is_one_scale(tree, link, search_log)]
        kind = TIMER if is_timer(search_log, link, len(timers)) else STEADY
        if not steps_of or (kind == TIMER and all(_stands_out(link, tree) for tree in steps_of)):
            kept = [
                tree
                for tree in kept
                if tree in steps_of or not _is_copy(tree, link, search_log, tree in holders)
            ]
            pairs.append(_candidate(link, kind, search_log, context))
    timer_ends = np.concatenate([np.zeros(0, np.int32), *(link.pairs.ends for link in timers)])
    for link in steps:
        # Within the window the search has had its say on these rows, and with a sharper test.
        explained = link.typical <= search_log.window and covered[link.pairs.ends].mean() >= MOST
        timed = at_moments(search_log, link.pairs.ends, timer_ends, link.typical).mean() >= TIMED
        timed |= any((one.pairs.start, one.pairs.end) == (link.pairs.start, link.pairs.end) for one in timers)
        if not (explained or timed or any(_holds(tree, link) for tree in kept)):
            pairs.append(_candidate(link, HANDOVER, search_log, context))
    return kept + pairs


def _slow_links(
    search_log: SearchLog, options: MiningOptions, context: SearchContext
) -> tuple[list[SlowLink], list[SlowLink]]:
    starts = search_log.commonest(searchable_types(search_log, options, context))
    ends: Flags = starts if options.target is None else np.isin(search_log.names, options.target)
    rows = sampled_rows(search_log, starts | ends)
    sizes = np.bincount(search_log.types[rows], minlength=len(starts))
    pair_count = max(int(starts.sum() * ends.sum()), 1)
    counts: dict[tuple[int, int], int] = {}
    peaks: list[SlowLink] = []
    possible: list[Successions] = []
    for found in successions(search_log, rows) if len(rows) else ():
        totals = np.bincount(found.end_types)
        counts |= {(found.start, end): int(totals[end]) for end in np.flatnonzero(totals).tolist()}
        if starts[found.start]:
            wanted = ends & (search_log.activities != search_log.activities[found.start])
            wanted[found.start] = ends[found.start]
            found = found.at(wanted[found.end_types])
            peaks += peaks_of(found, pair_count, search_log.resolution)
            possible += may_hand_over(found, sizes)
    longest = search_log.span if options.window is None else search_log.window
    most = min(PEAKS_PER_RESULT * max(most_listed(options), TOP), len(peaks))
    passing = (one for one in passing_controls(search_log, peaks, sizes, pair_count) if one.high <= longest)
    timers = true_timers(search_log, list(islice(passing, most)))
    steps = handovers(search_log, possible, counts, sizes)
    return timers, [one for one in steps if one.high <= longest]


def _candidate(link: SlowLink, kind: str, search_log: SearchLog, context: SearchContext) -> Candidate:
    start, end = search_log.names[link.pairs.start], search_log.names[link.pairs.end]
    if context.size:
        tree = LinkTree(context, (start,), (Link(0, 1, -link.high, -link.low, link.evidence),))
    else:
        tree = LinkTree(context, (start, end), (Link(0, 1, link.low, link.high, link.evidence),))
    is_slow_timer = kind == TIMER and link.high > search_log.window and start != end
    while search_log.window < link.high and (wider := search_log.widened(2)).window > search_log.window:
        search_log = wider  # chance is measured at the link's own scale
    return Candidate(search_log, tree, link.evidence, tree, kind=kind, is_slow_timer=is_slow_timer)


def _share(rows: Int32s, among: Int32s) -> float:
    return float(np.isin(rows, among).mean())


def _holds(tree: Candidate, link: SlowLink) -> bool:
    """Whether the tree's matches have most of the link's starts, and most of its ends."""
    types = tree.tree.chronicle.types
    if any(tree.search_log.names[type_] not in types for type_ in (link.pairs.start, link.pairs.end)):
        return False
    return min(_share(link.pairs.starts, tree.rows), _share(link.pairs.ends, tree.rows)) >= MOST


def _is_one_scale(tree: Candidate, link: SlowLink, search_log: SearchLog) -> bool:
    """Whether a timer is just one step of a tree, whose other steps take a comparable time."""
    comparable = sum(one.reach * SAME_MOMENT >= link.high for one in tree.tree.links)
    return link.high <= search_log.window or comparable > 1


def _stands_out(link: SlowLink, tree: Candidate) -> bool:
    """Whether a timer is far sharper than most of a tree's other steps, and so a rule of its own."""
    widths = sorted(one.high - one.low for one in tree.tree.links)[1:]
    return bool(TIMER_SHARPNESS * link.width <= np.median(widths))


def _is_copy(tree: Candidate, link: SlowLink, search_log: SearchLog, holds: bool) -> bool:
    """Whether a tree only describes the timer, perhaps from another anchor."""
    if not link.low / 2 <= tree.reach <= 2 * link.high:
        return False
    return holds or bool(
        at_moments(search_log, tree.rows, link.pairs.ends, link.typical).mean(axis=1).max() >= MOST
    )
