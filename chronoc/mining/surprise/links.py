"""Links: the delays at which rows of one kind follow some anchors, and the evidence that it is not chance."""

from collections.abc import Callable
from math import log
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s
from chronoc.mining.surprise.scan import (
    NO_GAP,
    WIDTHS,
    Anchors,
    Floats,
    Sought,
    neighbours,
    peaks,
    spans,
    surprise,
)
from chronoc.mining.surprise.terrain import Terrain

FALSE_ALARMS = 0.01
"""The chance of any false link among all those that one step of the search considers."""
CONTRAST = 2.0
"""Inside a link, rows come at least so many times as fast as by chance: half of its matches are real."""
COARSE_SHARE = 0.6
"""The evidence that the first scan may see of a link whose bounds fall between its bins and widths."""
DECOYS = (-4, -3, -2, -1, 1, 2, 3, 4)
"""The windows, next to the true one, in which the same search shows what rhythms alone can give."""
DECOY_FACTOR = 3.0
"""A link has so many times the evidence of its decoys. A rhythm keeps half of its own if it recurs at all."""
_SWEEPS = 4


class Fit(NamedTuple):
    """Bounds in steps, which `hits` anchors meet where `chance` would make that many. Both are weighted."""

    low: int
    high: int
    evidence: float
    hits: float
    chance: float


def threshold(tests: int) -> float:
    """The evidence that a link needs, by Bonferroni's rule, if so many pairs of ends were tried."""
    return log(max(tests, 1) * len(WIDTHS) / FALSE_ALARMS)


def refined(
    anchors: Anchors, sought: Sought, barred: Flags, start: tuple[int, int], limits: tuple[int, int]
) -> Fit:
    """The most surprising exact bounds within `limits`, found by moving each end of `start` in turn."""
    _, owners, delays, gaps = neighbours(sought, anchors, barred)
    (low, high), (least, most) = start, limits
    weights, trials = anchors.weights[owners], anchors.weights[owners[gaps == NO_GAP]].sum()
    chance_of = _chance(anchors, owners, gaps)
    searched = np.flatnonzero((delays >= least) & (delays <= most))
    order = searched[np.argsort(delays[searched], kind="stable")]
    earlier, later = (delays - gaps)[order], (delays + np.append(gaps[1:], NO_GAP))[order]
    delays, weights = delays[order], weights[order]

    def best(lows: Int64s, highs: Int64s, hits: Floats) -> Fit:
        chance = chance_of(lows, highs)
        scores = np.where(hits > chance, surprise(hits, chance, trials), 0)
        at = int(scores.argmax())
        places = log((most - least + 1) / (highs[at] - lows[at] + 1))
        return Fit(int(lows[at]), int(highs[at]), float(scores[at]) - places, hits[at], chance[at])

    fit = Fit(low, high, 0.0, 0.0, 0.0)
    for _ in range(_SWEEPS if ((delays >= low) & (delays <= high)).any() else 0):
        before = fit
        first = (delays >= fit.low) & (earlier < fit.low)
        fit = best(np.full(first.sum(), fit.low), delays[first], np.cumsum(weights[first]))
        last = np.flatnonzero((delays <= fit.high) & (later > fit.high))[::-1]
        fit = best(delays[last], np.full(len(last), fit.high), np.cumsum(weights[last]))
        if fit[:2] == before[:2]:
            break
    return fit


def _chance(anchors: Anchors, owners: Int64s, gaps: Int64s) -> Callable[[Int64s, Int64s], Floats]:
    """The hits that intervals would get if each neighbourhood's rows were moved about in it, as they stand."""
    rates = anchors.weights / np.maximum(anchors.high - anchors.low + 1, 1)
    totals, repeats = rates * np.bincount(owners, minlength=len(rates)), gaps != NO_GAP
    exposure = _integral(np.append(anchors.low, anchors.high + 1), np.append(totals, -totals))
    shadow, total = _integral(gaps[repeats], rates[owners[repeats]]), totals.sum()

    def chance(lows: Int64s, highs: Int64s) -> Floats:
        widths = highs - lows + 1
        return np.asarray(exposure(lows, highs + 1) * (1 - shadow(0 * widths, widths) / (widths * total)))

    return chance


def _integral(corners: Int64s, jumps: Floats) -> Callable[[Int64s, Int64s], Floats]:
    """The area, between two points, under a step function that changes by `jumps` at `corners`."""
    order = np.argsort(corners)
    corners, jumps = corners[order], jumps[order]
    level, moment = np.append(0, np.cumsum(jumps)), np.append(0, np.cumsum(jumps * corners))

    def area(begin: Int64s, end: Int64s) -> Floats:
        first, last = np.searchsorted(corners, begin, "right"), np.searchsorted(corners, end, "right")
        inside = (level[last] - level[first]) * end - (moment[last] - moment[first])
        return np.asarray(level[first] * (end - begin) + inside)

    return area


def hit(anchors: Anchors, sought: Sought, low: int, high: int) -> Flags:
    """Which anchors have a row, other than their own, at a delay from `low` to `high`."""
    begins, ends = spans(sought, anchors, low, high)
    alone = (ends - begins == 1) & (sought.rows.take(begins, mode="clip") == anchors.own)
    return np.asarray((ends > begins) & ~alone)


def beats_decoys(terrain: Terrain, anchors: Anchors, sought: Sought, barred: Flags, fit: Fit) -> bool:
    """Whether the link stands out from what the same search finds at delays too long to mean anything.

    Two alarms that each repeat like clockwork, or that both keep office hours, meet at those delays too.
    """

    def evidence(shift: int) -> float:
        moved = terrain.placed(anchors.groups, anchors.dates + shift, anchors.weights, anchors.own)
        found = peaks(moved, neighbours(sought, moved, barred), -terrain.window, terrain.window, contrast=1.0)
        return float(found["evidence"][0])

    # A rhythm shows on both sides. One strong decoy may be a second, slower link.
    runner_up = sorted(evidence(number * terrain.reach) for number in DECOYS)[-2]
    return fit.evidence >= DECOY_FACTOR * runner_up
