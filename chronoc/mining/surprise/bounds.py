"""The bounds that a chronicle is given: tightened by CP-SAT, then widened to hold on data yet to come."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product

import numpy as np

from chronoc.jit import Floats, Int64s
from chronoc.mining.finishing import events_of, name_for
from chronoc.mining.rounding import ROUNDING, round_unit, unit_for
from chronoc.mining.surprise import links
from chronoc.mining.surprise.drafts import Draft, Frame, Link
from chronoc.mining.surprise.growth import spanning_links
from chronoc.mining.surprise.scan import surprise
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.model import Chronicle, Constraint, Event, Interval
from chronoc.model.reduction import reduced
from chronoc.solving.solver import Budget
from chronoc.solving.tightening.tightened import tightened

EFFORT = 0.02
"""What CP-SAT may spend on one chronicle. Its best answer so far is valid, so stopping early costs little."""
MARGIN = 2
"""Bounds lie so many mean spacings outside the n delays seen. That cuts the share of later delays that fall
past one end from 1/n to e**-2/n, and it vanishes as n grows."""
WIDEST_MARGIN = 0.1
"""However few the delays, a margin is at most this share of their range: bounds still say what was seen."""
SECOND_LOOK = 3
"""A link is fitted alone, so it may cut off a true delay. The rest of the chronicle vouches for those within
so many mean spacings, which 19 in 20 are. Further out, more are there by chance than not."""
RIVAL_ODDS = 5
"""A pair is bounded too if the odds for the tree against one that links that pair are no better than this."""
LEAST_EXCLUDED = 0.1
"""A bound across the tree must rule out this share of what the tree allows, to be worth reading."""
STRAYS = 100
"""Such a bound may leave out one occurrence in so many at each end: some are there by chance."""
_RECOMBINED = 4_000


def loosened(terrain: SearchLog, draft: Draft) -> Draft:
    """The draft with room for the occurrences that it nearly matches, unless it is a mere pair."""
    if draft.size < 3:
        return draft
    share = min(SECOND_LOOK / max(len(terrain.recognizer.find(draft.chronicle)), 1), 1 / 2)
    return draft.with_links(link.widened(int(share * (link.high - link.low))) for link in draft.links)


def tightest(terrain: SearchLog, draft: Draft, per: str | None) -> Chronicle:
    """The narrowest bounds that keep a match for each matched row of the event `per`, or in each sequence."""
    tight = tightened(terrain.recognizer, draft.chronicle, per, budget=Budget(EFFORT))
    if tight.interrupted:
        raise KeyboardInterrupt
    return tight.chronicle


def rarest(terrain: SearchLog, draft: Draft) -> Event:
    return min(draft.events, key=lambda event: terrain.recognizer.domains.rows(event.selector).size)


def generalised(terrain: SearchLog, draft: Draft, dates: Int64s, strays: bool = True) -> Draft:
    """The draft with as few bounds as describe `dates`, each with a margin."""
    count = dates.shape[1]
    ranges = np.array([[np.ptp(later - earlier) for later in dates] for earlier in dates], float)
    tree = spanning_links(draft, dates, ranges, terrain.window)
    bounds = tree + _rivals(draft, tree, dates, ranges)
    if count > 1:
        bounds += _cross_links(draft, tree, dates, count // STRAYS * strays)
    return draft.with_links(_with_margin(terrain, link, count) for link in bounds)


def _loose_pairs(draft: Draft, tree: list[Link]) -> list[tuple[int, int]]:
    linked = {frozenset(link[:2]) for link in tree}
    pairs = combinations(range(draft.size), 2)
    return [pair for pair in pairs if pair[1] >= draft.frame.size and frozenset(pair) not in linked]


def _rivals(draft: Draft, tree: list[Link], dates: Int64s, ranges: Floats) -> list[Link]:
    """The links of other trees that a few occurrences cannot tell from the best."""
    widest = np.zeros_like(ranges)  # the widest link on the path between two events
    joined = list(range(max(draft.frame.size, 1)))
    for start, end, *_ in tree:
        widest[end, joined] = widest[joined, end] = np.maximum(widest[start, joined], ranges[start, end])
        joined.append(end)
    slack = RIVAL_ODDS ** (1 / dates.shape[1])
    rivals = [pair for pair in _loose_pairs(draft, tree) if ranges[pair] <= widest[pair] * slack]
    rivals = sorted(rivals, key=lambda pair: ranges[pair] - widest[pair])[: len(tree) // 2]
    return [Link.spanning(dates, *pair) for pair in rivals]


def _cross_links(draft: Draft, tree: list[Link], dates: Int64s, strays: int) -> list[Link]:
    """Bounds that the tree misses, as when one event waits for two others.

    Shuffling each link's delays among the occurrences shows what the tree alone would give.
    """
    count, rng = dates.shape[1], np.random.default_rng(SEED)
    shuffled = dates[:, rng.integers(count, size=_RECOMBINED)]
    for start, end, *_ in tree:
        shuffled[end] = shuffled[start] + rng.choice(dates[end] - dates[start], _RECOMBINED)
    seen = {(i, j): np.sort(dates[j] - dates[i]) for i, j in _loose_pairs(draft, tree)}
    needed, found = links.threshold(len(seen)), []
    while seen and shuffled.size:
        best = max(
            (_cross_link(pair, delays, shuffled, strays) for pair, delays in seen.items()),
            key=lambda link: link.evidence,
        )
        if best.evidence < needed:
            break
        found.append(best._replace(evidence=0.0))
        del seen[best.start, best.end]
        delays = shuffled[best.end] - shuffled[best.start]
        shuffled = shuffled[:, (delays >= best.low) & (delays <= best.high)]
    return found


def _cross_link(pair: tuple[int, int], seen: Int64s, shuffled: Int64s, strays: int) -> Link:
    allowed, count = np.sort(shuffled[pair[1]] - shuffled[pair[0]]), len(seen)
    trims = [0, *(2**power for power in range(strays.bit_length()))]
    below, above = np.array(list(product(trims, trims))).T
    lows, highs = seen[below], seen[count - 1 - above]
    share = (np.searchsorted(allowed, highs, "right") - np.searchsorted(allowed, lows)) / len(allowed)
    scores = np.where(share <= 1 - LEAST_EXCLUDED, surprise(count - below - above, count * share, count), 0)
    at = scores.argmax()
    return Link(*pair, int(lows[at]), int(highs[at]), float(scores[at]))


def _with_margin(terrain: SearchLog, link: Link, count: int) -> Link:
    width = link.high - link.low
    unit = unit_for(width * terrain.step, terrain.log.clock)
    unit = 1 if unit % terrain.step else unit // terrain.step
    margin = round(width * min(MARGIN / max(count - 1, 1), WIDEST_MARGIN))

    def widened(high: int) -> int:
        nearest = (high + margin + unit // 2) // unit * unit
        rounded = nearest if nearest >= high else nearest + unit
        # An order that every occurrence shows is kept.
        return rounded if high > 0 or rounded < 0 else 0 if high == 0 else max(high, min(high + margin, -1))

    return link._replace(low=-widened(-link.low), high=widened(link.high))


def written(draft: Draft, chronicle: Chronicle, dates: Int64s) -> Chronicle:
    """A draft's chronicle as people read it: events in the order of `dates`, and no implied constraint."""
    given = draft.frame.given
    typical = np.median(dates - dates[0], axis=1)
    order = sorted(range(draft.size), key=lambda event: (event == draft.frame.target, typical[event]))
    added = [event for event in order if event >= draft.frame.size]
    renamed = events_of([draft.events[event].selector.types[0] for event in added], given.events)
    events = dict(enumerate(draft.events)) | dict(zip(added, renamed, strict=True))
    name_of = {old.name: events[event].name for event, old in enumerate(draft.events)}
    whole = replace(
        chronicle,
        events=tuple(events[event] for event in order),
        constraints=tuple(
            Constraint(name_of[c.start], name_of[c.end], _opened(c.interval, draft.frame.step))
            for c in chronicle.constraints
        ),
    )
    types = [event.selector.types[0] for event in (renamed if given.name else whole.events)]
    return replace(
        whole,
        name="-".join(filter(None, [given.name, name_for(types)])),
        constraints=(*given.constraints, *(c for c in reduced(whole).constraints if not _states(given, c))),
        within=given.within,
    )


def eased(terrain: SearchLog, chronicle: Chronicle, frame: Frame) -> Chronicle:
    """A written chronicle with room for what rounding the dates hid, at each end of its own bounds."""
    tick = frame.step / terrain.step

    def wider(interval: Interval) -> Interval:
        ends = [int(end / tick) for end in (interval.min, interval.max) if end is not None] or [0]
        little = (ends[-1] - ends[0]) // 100 or abs(ends[0]) // 1000
        room = max(round_unit(little, terrain.log.clock), terrain.step) * tick
        low = interval.min if interval.min is None or interval.min_open else interval.min - room
        high = interval.max if interval.max is None or interval.max_open else interval.max + room
        return replace(interval, min=low, max=high)

    given = frame.given.constraints
    own = (replace(one, interval=wider(one.interval)) for one in chronicle.constraints[len(given) :])
    return replace(chronicle, constraints=(*given, *own))


def _opened(interval: Interval, step: Fraction) -> Interval:
    """A long interval that starts one step from 0 only means "later": `(0s, 5min]`, not `[1ns, 5min]`."""
    if interval.min == step and interval.max is not None and interval.max > 2 * ROUNDING * step:
        return replace(interval, min=Fraction(0), min_open=True)
    if interval.max == -step and interval.min is not None and interval.min < -2 * ROUNDING * step:
        return replace(interval, max=Fraction(0), max_open=True)
    return interval


def _states(given: Chronicle, constraint: Constraint) -> bool:
    """Whether the given chronicle implies the constraint by itself."""
    ends = given.positions.get(constraint.start), given.positions.get(constraint.end)
    return (
        ends[0] is not None
        and ends[1] is not None
        and given.network.bound(ends[0], ends[1]) <= constraint.interval
    )
