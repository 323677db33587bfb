"""Hand-overs: one step of a case that leads to the next, after a delay that may vary a hundredfold.

Such a delay fills much of its sequence, so no interval of it stands out. What stands out is the order, and
the test is a sign test: A is followed by B far more often than B by A.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Floats, Int64s
from chronoc.mining.surprise import links
from chronoc.mining.surprise.delay_scan import SoughtRows, locate, surprise
from chronoc.mining.surprise.search_log import SEED, SearchLog
from chronoc.mining.surprise.successions import SlowLink, Successions, nearest_anchor, without_copies

ONE_WAY = 3
"""A hand-over is this many times as common as its reverse. Types that keep recurring in a sequence take
turns, and stay near 1."""
LEAST_OF_ENDS = 1 / 2
"""The first step comes before at least this share of the rows of the second: it is the usual way there."""
LEAST_OF_STARTS = 1 / 10
"""The second step follows at least this share of the rows of the first. A type that is all over its
sequences comes before everything, and says nothing."""
RIVAL_ENDS = 0.8
RIVAL_STARTS = 0.5
"""Of the possible first steps, the nearest is taken among those that reach these shares of the best one's
ends, and of its share of starts. A routine check is often nearer, but seldom leads to the end."""
LEAST_SKEW = 0.15
"""A type has a usual place if the distribution of its rank in its sequences is this far from uniform. A type
that keeps to two thirds of them reaches this, while making room for one or two fixed steps does not."""
TAIL = 0.05
"""The bounds leave out this share of the delays on each side, since the tails of human delays are long."""


def may_hand_over(found: Successions, sizes: Int64s) -> Iterator[Successions]:
    """The successions by each type that are common enough. `sizes` counts the searched rows of each type."""
    counts = np.bincount(found.end_types, minlength=len(sizes))
    common = (
        (counts > 0) & (counts >= LEAST_OF_ENDS * sizes) & (counts >= LEAST_OF_STARTS * sizes[found.start])
    )
    common[found.start] = False
    for end in np.flatnonzero(common).tolist():
        yield found.at(found.end_types == end)


def handovers(
    search_log: SearchLog,
    possible: Sequence[Successions],
    counts: Mapping[tuple[int, int], int],
    sizes: Int64s,
) -> list[SlowLink]:
    """For each type, the step that leads to it, if any. `counts[a, b]` counts the successions of a by b."""
    needed, by_end = links.threshold(int(np.count_nonzero(sizes)) ** 2), dict[int, list[SlowLink]]()
    places = cache(partial(_places, search_log, _steps(search_log)))
    for pairs in possible:
        forwards, backwards = len(pairs.delays), counts.get((pairs.end, pairs.start), 0)
        trials = float(forwards + backwards)
        evidence = float(surprise(float(forwards), trials / 2, trials))
        if forwards < ONE_WAY * backwards or evidence < needed:
            continue
        # Any type follows one that opens its sequences. So both need a usual place, or the order must
        # hold more often than their places explain.
        first, second = places(pairs.start), places(pairs.end)
        chance = trials * float(np.mean(np.searchsorted(first, second))) / len(first)
        if (_has_usual_place(first) and _has_usual_place(second)) or (
            forwards > chance and surprise(float(forwards), chance, trials) >= needed
        ):
            low = int(np.quantile(pairs.delays, TAIL, method="lower"))
            high = int(np.quantile(pairs.delays, 1 - TAIL, method="higher"))
            by_end.setdefault(pairs.end, []).append(SlowLink(pairs, low, high, evidence))
    chosen = []
    for rivals in by_end.values():
        most = max(link.size for link in rivals)
        rivals = [link for link in rivals if link.size >= RIVAL_ENDS * most]
        surest = max(link.size / sizes[link.pairs.start] for link in rivals)
        rivals = [link for link in rivals if link.size / sizes[link.pairs.start] >= RIVAL_STARTS * surest]
        chosen.append(nearest_anchor(search_log, rivals, rivals))
    chosen.sort(key=lambda link: -(link.size**2) / sizes[link.pairs.end])
    return without_copies(search_log, chosen)


def _steps(search_log: SearchLog) -> SoughtRows:
    """The rows that are not a repeat of the type before them, so that a storm takes up one rank."""
    return search_log.sought(run_starts(search_log.groups, search_log.types).astype(np.int32))


def _places(search_log: SearchLog, steps: SoughtRows, type_: int) -> Floats:
    """The ranks of a type's `steps` in their sequences, from 0 to 1, sorted. They are uniform for noise."""
    own = search_log.types[steps.rows] == type_
    groups, dates = steps.groups[own], steps.dates[own]
    first, past = np.searchsorted(steps.groups, groups), np.searchsorted(steps.groups, groups, "right")
    earlier, up_to = locate(steps, groups, dates), locate(steps, groups, dates + 1)
    ranks = earlier + (up_to - earlier) * np.random.default_rng([SEED, type_]).random(len(dates))
    return np.sort((ranks - first) / (past - first))


def _has_usual_place(places: Floats) -> bool:
    """A Kolmogorov-Smirnov test of sorted `places` against the uniform distribution."""
    distance = np.abs(places - (np.arange(len(places)) + 0.5) / len(places)).max()
    return bool(distance >= LEAST_SKEW and 2 * len(places) * distance**2 >= links.threshold(1))
