"""A mined chronicle's final bounds: tightened by CP-SAT, then widened so that they hold on new data."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product

import numpy as np

from chronoc.jit import Floats, Int64s
from chronoc.mining.drafts import Draft
from chronoc.mining.finishing import finished
from chronoc.mining.surprise import links
from chronoc.mining.surprise.delay_scan import surprise
from chronoc.mining.surprise.growth import spanning_links
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.mining.surprise.trees import Link, LinkTree, SearchContext
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.reduction import reduced
from chronoc.model.rounding import ROUNDING, round_unit, unit_for
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.tightened import tightened

EFFORT = 0.02
"""The solver's budget for one chronicle. Its best answer so far is valid, so stopping early costs little."""
MARGIN = 2
"""Bounds lie this many mean spacings outside the n observed delays.

That cuts the share of new delays beyond one end from 1/n to e**-2/n. The margin vanishes as n grows.
"""
WIDEST_MARGIN = 0.1
"""A margin is at most this share of the delays' range, so that bounds stay close to a few observations."""
LOOSENING = 3
"""Before tightening, each link is widened by this many mean spacings.

A link is fitted alone, so it may cut off true delays. 19 in 20 of those lie within this distance. Further
out, most delays are there by chance.
"""
ALTERNATIVE_ODDS = 5
"""An unlinked pair is also bounded, unless the odds against a tree that links it are higher than this."""
LEAST_EXCLUDED = 0.1
"""A cross link must rule out at least this share of what the tree allows, or it is not worth listing."""
OUTLIER_RATIO = 100
"""A cross link may leave out one occurrence in this many at each end, since some are there by chance."""
_RESAMPLES = 4_000


def loosened(search_log: SearchLog, tree: LinkTree) -> LinkTree:
    """The tree widened to take in near misses. A pair is left as it is, since no other link confirms them."""
    if tree.size < 3:
        return tree
    share = min(LOOSENING / max(search_log.occurrences(tree).shape[1], 1), 1 / 2)
    return tree.with_links(link.widened(int(share * (link.high - link.low))) for link in tree.links)


def tightest(search_log: SearchLog, tree: LinkTree, per: str | None) -> Chronicle:
    """The narrowest bounds that keep a match for each matched row of the event `per`, or in each sequence."""
    tight = tightened(search_log.recognizer, tree.chronicle, per, budget=Budget(EFFORT))
    if tight.interrupted:
        raise KeyboardInterrupt
    return tight.chronicle


def rarest(search_log: SearchLog, tree: LinkTree) -> Event:
    return min(tree.events, key=lambda event: search_log.recognizer.domains.rows(event.selector).size)


def generalised(search_log: SearchLog, tree: LinkTree, dates: Int64s, drop_outliers: bool = True) -> LinkTree:
    """The tree with the few links that describe the occurrences in `dates`, each with a margin."""
    count = dates.shape[1]
    ranges = np.array([[np.ptp(later - earlier) for later in dates] for earlier in dates], float)
    spanning = spanning_links(tree, dates, ranges, search_log.window)
    extra = _alternative_links(tree, spanning, dates, ranges)
    if count > 1:
        extra += _cross_links(tree, spanning, dates, count // OUTLIER_RATIO * drop_outliers)
    tree = tree.with_links(_with_margin(search_log, link, count) for link in spanning)
    for link in extra:
        if _narrows(tree, link := _with_margin(search_log, link, count)):
            tree = tree.with_links((*tree.links, link))
    return tree


def _narrows(tree: LinkTree, link: Link) -> bool:
    """Whether a link fixes an order that the tree leaves open, or cuts `LEAST_EXCLUDED` off its range.

    If A and B come at nearly the same time, a link from B to C leaves nothing to say about A and C.
    """
    implied, step = tree.chronicle.network.bound(link.start, link.end), tree.context.step
    if implied.min is None or implied.max is None:
        return True
    low, high = implied.min / step, implied.max / step
    orders = (low < -1 and link.low >= 0) or (high > 1 and link.high <= 0)
    cut = max(link.low - low, Fraction(0)) + max(high - link.high, Fraction(0))
    return orders or cut > max(LEAST_EXCLUDED * (high - low), 1)


def _unlinked_pairs(tree: LinkTree, spanning: list[Link]) -> list[tuple[int, int]]:
    linked = {frozenset(link[:2]) for link in spanning}
    pairs = combinations(range(tree.size), 2)
    return [pair for pair in pairs if pair[1] >= tree.context.size and frozenset(pair) not in linked]


def _alternative_links(tree: LinkTree, spanning: list[Link], dates: Int64s, ranges: Floats) -> list[Link]:
    """Links of other spanning trees that fit a few occurrences almost as well as the best one."""
    widest = np.zeros_like(ranges)  # the widest link on the path between two events
    joined = list(range(max(tree.context.size, 1)))
    for start, end, *_ in spanning:
        widest[end, joined] = widest[joined, end] = np.maximum(widest[start, joined], ranges[start, end])
        joined.append(end)
    slack = ALTERNATIVE_ODDS ** (1 / dates.shape[1])
    alternatives = [pair for pair in _unlinked_pairs(tree, spanning) if ranges[pair] <= widest[pair] * slack]
    alternatives = sorted(alternatives, key=lambda pair: ranges[pair] - widest[pair])[: len(spanning) // 2]
    return [Link.spanning(dates, *pair) for pair in alternatives]


def _cross_links(tree: LinkTree, spanning: list[Link], dates: Int64s, outliers: int) -> list[Link]:
    """Bounds that a tree cannot express, as when one event waits for two others.

    Resampling each link's delays independently shows what the tree alone would allow.
    """
    count, rng = dates.shape[1], np.random.default_rng(SEED)
    shuffled = dates[:, rng.integers(count, size=_RESAMPLES)]
    for start, end, *_ in spanning:
        shuffled[end] = shuffled[start] + rng.choice(dates[end] - dates[start], _RESAMPLES)
    seen = {(i, j): np.sort(dates[j] - dates[i]) for i, j in _unlinked_pairs(tree, spanning)}
    needed, found = links.threshold(len(seen)), []
    while seen and shuffled.size:
        best = max(
            (_cross_link(pair, delays, shuffled, outliers) for pair, delays in seen.items()),
            key=lambda link: link.evidence,
        )
        if best.evidence < needed:
            break
        found.append(best._replace(evidence=0.0))
        del seen[best.start, best.end]
        delays = shuffled[best.end] - shuffled[best.start]
        shuffled = shuffled[:, (delays >= best.low) & (delays <= best.high)]
    return found


def _cross_link(pair: tuple[int, int], seen: Int64s, shuffled: Int64s, outliers: int) -> Link:
    allowed, count = np.sort(shuffled[pair[1]] - shuffled[pair[0]]), len(seen)
    trims = [0, *(2**power for power in range(outliers.bit_length()))]
    below, above = np.array(list(product(trims, trims))).T
    lows, highs = seen[below], seen[count - 1 - above]
    share = (np.searchsorted(allowed, highs, "right") - np.searchsorted(allowed, lows)) / len(allowed)
    scores = np.where(share <= 1 - LEAST_EXCLUDED, surprise(count - below - above, count * share, count), 0)
    at = scores.argmax()
    return Link(*pair, int(lows[at]), int(highs[at]), float(scores[at]))


def _with_margin(search_log: SearchLog, link: Link, count: int) -> Link:
    width = link.high - link.low
    unit = unit_for(width * search_log.step, search_log.log.clock)
    unit = 1 if unit % search_log.step else unit // search_log.step
    margin = round(width * min(MARGIN / max(count - 1, 1), WIDEST_MARGIN))

    def widened(high: int) -> int:
        nearest = (high + margin + unit // 2) // unit * unit
        rounded = nearest if nearest >= high else nearest + unit
        # The margin never crosses 0, so an order that holds in every occurrence is kept.
        if high >= 0 or rounded < 0:
            return rounded if high else 0
        nearer = max(-high - margin, 1) * search_log.step
        own = round_unit(nearer // 4, search_log.log.clock)
        return (
            -nearer // search_log.step if own % search_log.step else -(nearer // own * own // search_log.step)
        )

    return link._replace(low=-widened(-link.low), high=widened(link.high))


def final_chronicle(tree: LinkTree, chronicle: Chronicle, dates: Int64s) -> Chronicle:
    """A tree's `chronicle` as it is shown: events in the order of `dates`, and no implied constraint."""
    given, positions = tree.context.given, chronicle.positions
    offsets = dates - dates[0]
    typical = list(zip(np.median(offsets, axis=1), offsets.mean(axis=1), strict=True))
    order = sorted(range(tree.size), key=lambda event: (event == tree.context.target, typical[event]))
    edges = tuple(
        (positions[c.start], positions[c.end], _opened(c.interval, tree.context.step))
        for c in chronicle.constraints
    )
    window = chronicle.within.max if chronicle.within else None
    whole = finished(Draft(given, tree.types, edges, window=window), order)
    added = [c for c in reduced(whole).constraints if not _implied_by(given, c)]
    # The minimal network has sums of bounds, such as 31.999s. The tree's own are round, and say the same.
    own = {(c.start, c.end): c for c in whole.constraints[len(given.constraints) :]}
    forwards = [_forwards(c, whole, dates[order]) for c in added]
    round_ = [own.get((c.start, c.end), c) for c in forwards]
    exact, rounded = (
        replace(whole, constraints=(*given.constraints, *one), within=given.within)
        for one in (forwards, round_)
    )
    return rounded if rounded.bounds() == exact.bounds() else exact


def _forwards(constraint: Constraint, chronicle: Chronicle, dates: Int64s) -> Constraint:
    """The constraint from the event that usually comes first."""
    start, end = (chronicle.positions[name] for name in (constraint.start, constraint.end))
    delay = np.median(dates[end] - dates[start])
    if delay < 0:
        return Constraint(constraint.end, constraint.start, -constraint.interval)
    return constraint


def widened_for_rounding(search_log: SearchLog, chronicle: Chronicle, context: SearchContext) -> Chronicle:
    """A final chronicle with its mined bounds widened slightly, to allow for the search's rounded dates."""
    tick = context.step / search_log.step

    def wider(interval: Interval) -> Interval:
        ends = [int(end / tick) for end in (interval.min, interval.max) if end is not None] or [0]
        fraction = (ends[-1] - ends[0]) // 100 or abs(ends[0]) // 1000
        margin = max(round_unit(fraction, search_log.log.clock), search_log.step) * tick
        low = interval.min if interval.min is None or interval.min_open else interval.min - margin
        high = interval.max if interval.max is None or interval.max_open else interval.max + margin
        return replace(interval, min=low, max=high)

    given = context.given.constraints
    own = (replace(one, interval=wider(one.interval)) for one in chronicle.constraints[len(given) :])
    return replace(chronicle, constraints=(*given, *own))


def _opened(interval: Interval, step: Fraction) -> Interval:
    """Write a long interval that starts one step from 0 as open: `(0s, 5min]`, not `[1ns, 5min]`."""
    if interval.min == step and interval.max is not None and interval.max > 2 * ROUNDING * step:
        return replace(interval, min=Fraction(0), min_open=True)
    if interval.max == -step and interval.min is not None and interval.min < -2 * ROUNDING * step:
        return replace(interval, max=Fraction(0), max_open=True)
    return interval


def _implied_by(given: Chronicle, constraint: Constraint) -> bool:
    """Whether the given chronicle implies the constraint by itself."""
    ends = given.positions.get(constraint.start), given.positions.get(constraint.end)
    return (
        ends[0] is not None
        and ends[1] is not None
        and given.network.bound(ends[0], ends[1]) <= constraint.interval
    )
