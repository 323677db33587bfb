"""Links: the delays at which rows of one kind follow some anchors, and the evidence that it is not chance."""

from collections.abc import Callable
from itertools import islice
from math import log, log1p
from typing import NamedTuple, SupportsInt

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.surprise.scan import (
    CONTRAST,
    MERGED_SHARE,
    NO_GAP,
    RHYTHM,
    WIDTHS,
    Anchors,
    Query,
    Sought,
    exceeds,
    neighbours,
    peaks,
    spans,
    surprise,
)
from chronoc.mining.surprise.search_log import SEED, SearchLog

FALSE_ALARMS = 0.01
"""The chance of any false link among all those that one step of the search considers."""
COARSE_SHARE = 0.6
"""The evidence that the first scan may see of a link whose bounds fall between its bins and widths."""
DECOYS = (-1, 1, -2, 2, -3, 3, -4, 4)
"""The windows, next to the true one, in which the same search shows what rhythms alone can give."""
DECOY_FACTOR = 3.0
"""A link has so many times the evidence of its decoys. A rhythm keeps half of its own if it recurs at all."""
THINNING = 8
"""The log's rhythm is measured on one row in so many, or an interval of a few gaps would always hit."""
_SWEEPS = 4


class Lead(NamedTuple):
    """Rough bounds to the rows of the type `end`, from those of a type or of a draft's event."""

    evidence: float
    start: int
    end: int
    low: int
    high: int

    @classmethod
    def of(cls, peak: np.void, start: SupportsInt, end: SupportsInt) -> "Lead":
        return cls(float(peak["evidence"]), int(start), int(end), int(peak["low"]), int(peak["high"]))


class Fit(NamedTuple):
    """Bounds in steps. Of so many weighted `trials`, `hits` meet them, and `chance` would."""

    low: int
    high: int
    evidence: float
    hits: float
    chance: float
    trials: float

    @property
    def contrast(self) -> float:
        """How many times as fast as by chance rows must come to give these hits."""
        return log1p(-self.hits / (self.trials + 1)) / log1p(-self.chance / (self.trials + 1))

    def evidence_despite(self, rhythm: float) -> float:
        """The evidence that is left if chance brings rows `rhythm` times as fast just here."""
        if not self.hits:
            return 0.0
        chance = self.trials * (1 - (1 - self.chance / self.trials) ** rhythm)
        left = surprise(self.hits, min(chance, self.hits), self.trials)
        return float(self.evidence - surprise(self.hits, self.chance, self.trials) + left)


def threshold(tests: int) -> float:
    """The evidence that a link needs, by Bonferroni's rule, if so many pairs of ends were tried."""
    return log(max(tests, 1) * len(WIDTHS) / FALSE_ALARMS)


def refined(anchors: Anchors, sought: Sought, barred: Flags, query: Query, start: tuple[int, int]) -> Fit:
    """The most surprising exact bounds near `start`, found by moving each end in turn."""
    _, owners, delays, gaps = neighbours(sought, anchors, barred)
    trials, null = anchors.weights[owners[gaps == NO_GAP]].sum(), _Null(anchors, owners, gaps)
    searched = np.flatnonzero((delays >= query.least) & (delays <= query.most))
    order = searched[np.argsort(delays[searched])]
    earlier, later = (delays - gaps)[order], (delays + np.append(gaps[1:], NO_GAP))[order]
    delays, weights = delays[order], anchors.weights[owners[order]]

    def best(fit: Fit, lows: Int64s, highs: Int64s, hits: Floats) -> Fit:
        if not len(hits):
            return fit
        chance, widths = null.hits(lows, highs, fit.high - fit.low + 1), highs - lows + 1
        contrast = np.where(widths <= query.narrow, CONTRAST, RHYTHM) if query.sharp else 1.0
        scores = np.where(exceeds(hits, chance, trials, contrast), surprise(hits, chance, trials), 0)
        if not scores.any():
            return fit
        at = len(scores) - 1 - int(scores[::-1].argmax())
        places = log((query.most - query.least + 1) / widths[at])
        return Fit(int(lows[at]), int(highs[at]), float(scores[at]) - places, hits[at], chance[at], trials)

    fit = Fit(*start, 0.0, 0.0, 0.0, trials)
    for _ in range(_SWEEPS):
        before = fit
        first = (delays >= fit.low) & (earlier < fit.low)
        fit = best(fit, np.full(first.sum(), fit.low), delays[first], np.cumsum(weights[first]))
        last = np.flatnonzero((delays <= fit.high) & (later > fit.high))[::-1]
        fit = best(fit, delays[last], np.full(len(last), fit.high), np.cumsum(weights[last]))
        if fit[:2] == before[:2]:
            break
    return fit


class _Null:
    """What intervals would get if the rows of each neighbourhood were moved about in it, as they stand."""

    def __init__(self, anchors: Anchors, owners: Int32s, gaps: Int64s) -> None:
        lengths = np.maximum(anchors.high - anchors.low + 1, 1)
        self._owners, self._gaps, self._longest = owners, gaps, lengths[owners] * MERGED_SHARE
        self._rates = anchors.weights / lengths
        ends = np.append(anchors.low, anchors.high + 1)
        self._order = np.argsort(ends)
        self._ends = ends[self._order]
        merging = np.flatnonzero(gaps < self._longest)
        merging = merging[np.argsort(gaps[merging])]
        self._shadow = _integral(gaps[merging], self._rates[owners[merging]])
        self._total = self._rates[owners].sum()

    def hits(self, lows: Int64s, highs: Int64s, usual_width: int) -> Floats:
        """Exact at `usual_width`. At others, bursts are taken to merge alike in all neighbourhoods."""
        apart = np.minimum(self._gaps / np.minimum(usual_width, self._longest), 1)
        rates = self._rates * np.bincount(self._owners, apart, len(self._rates))
        exposure = _integral(self._ends, np.append(rates, -rates)[self._order])(lows, highs + 1)
        widths = np.append(highs - lows + 1, usual_width)
        separate = self._total - self._shadow(0 * widths, widths) / widths
        return np.asarray(exposure * separate[:-1] / separate[-1])


def _integral(corners: Int64s, jumps: Floats) -> Callable[[Int64s, Int64s], Floats]:
    """The area, between two points, under a step function that changes by `jumps` at ascending `corners`."""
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


def stands_out_from(anchors: Anchors, sought: Sought, fit: Fit, side: int) -> bool:
    """Whether rows are denser in a link than just before it (-1) or just after (1), unlike in a storm."""
    shift, trials = side * (fit.high - fit.low + 1), anchors.weights.sum()
    inside, beside = (
        anchors.weights @ hit(anchors, sought, fit.low + by, fit.high + by) for by in (0, shift)
    )
    return bool(inside > beside and exceeds(inside, beside, trials, CONTRAST))


def decoy(terrain: SearchLog, anchors: Anchors, sought: Sought, barred: Flags, number: int) -> Floats:
    """For each kind, the most evidence in a window that is `number` windows away from the true one."""
    moved = terrain.moved(anchors, number * terrain.reach)
    return peaks(moved, neighbours(sought, moved, barred), terrain.query._replace(sharp=False))["evidence"]


def _exact_decoy(terrain: SearchLog, anchors: Anchors, sought: Sought, barred: Flags, number: int) -> Fit:
    moved, query = terrain.moved(anchors, number * terrain.reach), terrain.query._replace(sharp=False)
    evidence, low, high = peaks(moved, neighbours(sought, moved, barred), query)[0].tolist()
    return refined(moved, sought, barred, query, (low, high)) if evidence else Fit(0, 0, 0.0, 0.0, 0.0, 0.0)


def rhythm_of(terrain: SearchLog) -> float:
    """The contrast that rows of any types reach at decoy delays: 1, unless the whole log keeps hours.

    A pair of rare types shows too little of a rhythm for its own decoys to tell, yet gains from it.
    """
    draws = np.random.default_rng(SEED).integers(THINNING, size=len(terrain.log), dtype=np.int8)
    rows, others = (np.flatnonzero(draws == part).astype(np.int32) for part in (0, 1))
    sought, nothing = terrain.sought(others), np.zeros(len(draws), np.bool_)
    votes, groups = terrain.votes(rows), terrain.groups[rows]
    totals = np.bincount(groups, votes)[groups]
    # A few busy devices that tick like clocks are no rhythm of the log: none weighs more than the average.
    votes *= np.minimum(votes.sum() / max(len(run_starts(groups)), 1) / totals, 1)
    places, weights = terrain.sample(rows, votes, sought)
    anchors = terrain.anchors(rows[places], weights)
    fits = (_exact_decoy(terrain, anchors, sought, nothing, number) for number in DECOYS)
    return min(sorted(fit.contrast if fit.evidence >= threshold(1) else 1.0 for fit in fits)[-2], RHYTHM)


def beats_decoys(
    terrain: SearchLog, anchors: Anchors, sought: Sought, barred: Flags, fit: Fit, exact: bool
) -> bool:
    """Whether the link stands out from what the same search finds at delays too long to mean anything.

    Two alarms that each repeat like clockwork meet at those delays too. A rhythm shows on both sides,
    so one strong decoy is let pass: it may be a second, slower link. A link that only its `exact` bounds
    made significant faces decoys with exact bounds, since dates that crowd near whole seconds help any.
    """

    def evidence(number: int) -> float:
        if exact:
            return _exact_decoy(terrain, anchors, sought, barred, number).evidence
        return float(decoy(terrain, anchors, sought, barred, number)[0])

    rivals = (number for number in DECOYS if DECOY_FACTOR * evidence(number) > fit.evidence)
    return len(list(islice(rivals, 2))) < 2
