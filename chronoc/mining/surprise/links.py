"""Fitting one link exactly, and testing it against chance and against periodic activity.

A *control* repeats the same scan with the anchors shifted by a delay too long for any real dependence.
Whatever it finds comes from periodicity, such as working hours or two jobs that run on timers.
"""

from collections.abc import Callable
from itertools import islice
from math import log, log1p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import run_starts
from chronoc.jit import Flags, Floats, Int32s, Int64s
from chronoc.mining.surprise.delay_scan import (
    CONTRAST,
    MERGED_SHARE,
    NO_GAP,
    PERIODIC_CONTRAST,
    WIDTHS,
    Anchors,
    ScanQuery,
    SoughtRows,
    exceeds,
    neighbours,
    peaks,
    row_ranges,
    surprise,
)
from chronoc.mining.surprise.search_log import SEED, SearchLog

FALSE_ALARMS = 0.01
"""The accepted probability of any false link among those that one step of the search tests."""
COARSE_SHARE = 0.6
"""The binned scan may see only this share of a link's evidence, if its bounds fall between bins."""
CONTROLS = (-1, 1, -2, 2, -3, 3, -4, 4)
"""The shifts of the controls, in multiples of the neighbourhood's radius."""
CONTROL_FACTOR = 3.0
"""A link needs this many times the evidence of its controls. A periodic effect keeps at least half of its
evidence in a control."""
LONGEST_TAIL = 5
"""A link from a wider window is at most this many times as long as its median delay. Uniform delays give 2,
and exponential ones about 4. Types that merely share busy periods have far longer tails."""
THINNING = 8
"""Periodicity is measured on one row in this many. On all rows, an interval of a few gaps would always
hit."""
_SWEEPS = 4
_MANY_BOUNDS, _STRIDE = 1_024, 16


class RoughLink(NamedTuple):
    """Bounds from the binned scan, to rows of the type `end`. `start` is a type, or an event of a tree."""

    evidence: float
    start: int
    end: int
    low: int
    high: int

    @classmethod
    def of_peaks(cls, found: NDArray[Any], starts: Int64s | int) -> list["RoughLink"]:
        """A link for each of the `peaks` that has evidence. `starts` has a start for each, or one for all."""
        ends = np.flatnonzero(found["evidence"])
        own, starts = found[ends], np.broadcast_to(starts, len(found))[ends]
        columns = own["evidence"], starts, ends, own["low"], own["high"]
        return list(map(cls, *(column.tolist() for column in columns)))


class LinkFit(NamedTuple):
    """Exact bounds, in steps. Of the weighted `trials`, `hits` meet them, where `chance` are expected to."""

    low: int
    high: int
    evidence: float
    hits: float
    chance: float
    trials: float

    @property
    def contrast(self) -> float:
        """The rate of rows inside the link, as a multiple of the rate by chance."""
        return log1p(-self.hits / (self.trials + 1)) / log1p(-self.chance / (self.trials + 1))

    def evidence_despite(self, periodicity: float) -> float:
        """The evidence that remains if the rate by chance is `periodicity` times higher inside the link."""
        if not self.hits:
            return 0.0
        chance = self.trials * (1 - (1 - self.chance / self.trials) ** periodicity)
        left = surprise(self.hits, min(chance, self.hits), self.trials)
        return float(self.evidence - surprise(self.hits, self.chance, self.trials) + left)


def threshold(tests: int) -> float:
    """The evidence that a link needs when it is one of `tests` tried (Bonferroni's correction)."""
    return log(max(tests, 1) * len(WIDTHS) / FALSE_ALARMS)


def refined(
    anchors: Anchors, sought: SoughtRows, excluded: Flags, query: ScanQuery, start: tuple[int, int]
) -> LinkFit:
    """The exact bounds near `start` with the most evidence, by coordinate ascent on the two ends."""
    _, owners, delays, gaps = neighbours(sought, anchors, excluded)
    trials, null = anchors.weights[owners[gaps == NO_GAP]].sum(), _NullModel(anchors, owners, gaps)
    searched = np.flatnonzero((delays >= query.least) & (delays <= query.most))
    order = searched[np.argsort(delays[searched])]
    earlier, later = (delays - gaps)[order], (delays + np.append(gaps[1:], NO_GAP))[order]
    delays, weights = delays[order], anchors.weights[owners[order]]

    def scored(fit: LinkFit, lows: Int64s, highs: Int64s, hits: Floats) -> tuple[Floats, Floats]:
        chance, is_narrow = null.hits(lows, highs, fit.high - fit.low + 1), highs - lows < query.narrow
        contrast = np.where(is_narrow, CONTRAST, PERIODIC_CONTRAST) if query.needs_contrast else 1.0
        return np.where(exceeds(hits, chance, trials, contrast), surprise(hits, chance, trials), 0), chance

    def best(fit: LinkFit, lows: Int64s, highs: Int64s, hits: Floats) -> LinkFit:
        if not len(hits):
            return fit
        whole = np.append(
            (lows[1:] != lows[:-1]) | (highs[1:] != highs[:-1]), True
        )  # the last of equal delays
        lows, highs, hits = lows[whole], highs[whole], hits[whole]
        if len(hits) > _MANY_BOUNDS:  # the score is smooth on a large scale, so first find its region
            rough = slice(None, None, _STRIDE)
            scores = scored(fit, lows[rough], highs[rough], hits[rough])[0]
            if scores.any():
                middle = _STRIDE * int(scores.argmax())
                near = slice(max(middle - _MANY_BOUNDS // 4, 0), middle + _MANY_BOUNDS // 4)
                lows, highs, hits = lows[near], highs[near], hits[near]
        scores, chance = scored(fit, lows, highs, hits)
        if not scores.any():
            return fit
        at = len(scores) - 1 - int(scores[::-1].argmax())
        places = log((query.most - query.least + 1) / (highs[at] - lows[at] + 1))
        return LinkFit(
            int(lows[at]), int(highs[at]), float(scores[at]) - places, hits[at], chance[at], trials
        )

    fit = LinkFit(*start, 0.0, 0.0, 0.0, trials)
    for _ in range(_SWEEPS):
        before = fit
        first = np.flatnonzero((delays >= fit.low) & (earlier < fit.low))
        fit = best(fit, np.full(len(first), fit.low), delays[first], np.cumsum(weights[first]))
        last = np.flatnonzero((delays <= fit.high) & (later > fit.high))[::-1]
        fit = best(fit, delays[last], np.full(len(last), fit.high), np.cumsum(weights[last]))
        if fit[:2] == before[:2]:
            break
    return fit


class _NullModel:
    """The hits that an interval gets by chance, if it is placed at random in each anchor's neighbourhood."""

    def __init__(self, anchors: Anchors, owners: Int32s, gaps: Int64s) -> None:
        lengths = np.maximum(anchors.high - anchors.low + 1, 1)
        self._owners, self._gaps, self._longest = owners, gaps, lengths[owners] * MERGED_SHARE
        self._rates = anchors.weights / lengths
        ends = np.append(anchors.low, anchors.high + 1)
        self._order = np.argsort(ends)
        self._ends = ends[self._order]
        merging = np.flatnonzero(gaps < self._longest)
        merging = merging[np.argsort(gaps[merging])]
        self._merged_area = _integral(gaps[merging], self._rates[owners[merging]])
        self._total = self._rates[owners].sum()
        self._exposures: dict[int, Callable[[Int64s, Int64s], Floats]] = {}

    def hits(self, lows: Int64s, highs: Int64s, usual_width: int) -> Floats:
        """The expected hits. They are exact at `usual_width`, and approximate at other widths.

        The approximation is that close rows merge into one hit at the same rate in every neighbourhood.
        """
        if usual_width not in self._exposures:
            apart = np.minimum(self._gaps / np.minimum(usual_width, self._longest), 1)
            rates = self._rates * np.bincount(self._owners, apart, len(self._rates))
            self._exposures[usual_width] = _integral(self._ends, np.append(rates, -rates)[self._order])
        exposure = self._exposures[usual_width](lows, highs + 1)
        widths = np.append(highs - lows + 1, usual_width)
        separate = self._total - self._merged_area(0 * widths, widths) / widths
        return np.asarray(exposure * separate[:-1] / separate[-1])


def _integral(corners: Int64s, jumps: Floats) -> Callable[[Int64s, Int64s], Floats]:
    """The area, between two points, under a step function that changes by `jumps` at ascending `corners`."""
    level, moment = np.zeros((2, len(jumps) + 1))
    jumps.cumsum(out=level[1:])
    (jumps * corners).cumsum(out=moment[1:])

    def area(begin: Int64s, end: Int64s) -> Floats:
        first, last = corners.searchsorted(begin, "right"), corners.searchsorted(end, "right")
        inside = (level[last] - level[first]) * end - (moment[last] - moment[first])
        return np.asarray(level[first] * (end - begin) + inside)

    return area


def hit(anchors: Anchors, sought: SoughtRows, low: int, high: int) -> Flags:
    """Which anchors have a row, other than their own, at a delay from `low` to `high`."""
    begins, ends = row_ranges(sought, anchors, low, high)
    alone = (ends - begins == 1) & (sought.rows.take(begins, mode="clip") == anchors.own)
    return np.asarray((ends > begins) & ~alone)


def stands_out_from(anchors: Anchors, sought: SoughtRows, fit: LinkFit, side: int) -> bool:
    """Whether rows are denser in a link than just before (-1) or after (1) it. In a storm they are not."""
    shift, trials = side * (fit.high - fit.low + 1), anchors.weights.sum()
    inside, beside = (
        anchors.weights @ hit(anchors, sought, fit.low + by, fit.high + by) for by in (0, shift)
    )
    return bool(inside > beside and exceeds(inside, beside, trials, CONTRAST))


def is_of_one_scale(anchors: Anchors, sought: SoughtRows, fit: LinkFit) -> bool:
    """Whether most of a link's hits need its length (see `LONGEST_TAIL`), and it leaves room for chance.

    A link that fills over half of the neighbourhood only says that one type opens or closes its sequences.
    """
    if 2 * (fit.high - fit.low) > np.median(anchors.high - anchors.low):
        return False
    near = max(-fit.low, fit.high) // LONGEST_TAIL
    low, high = max(fit.low, -near), min(fit.high, near)
    return low > high or bool(2 * anchors.weights @ hit(anchors, sought, low, high) < fit.hits)


def control_evidence(
    search_log: SearchLog, anchors: Anchors, sought: SoughtRows, excluded: Flags, number: int
) -> Floats:
    """For each kind, the most evidence that is found with the anchors shifted by `number` radii."""
    shifted = search_log.shifted(anchors, number * search_log.radius)
    return peaks(
        shifted, neighbours(sought, shifted, excluded), search_log.query._replace(needs_contrast=False)
    )["evidence"]


def _exact_control(
    search_log: SearchLog, anchors: Anchors, sought: SoughtRows, excluded: Flags, number: int
) -> LinkFit:
    shifted, query = (
        search_log.shifted(anchors, number * search_log.radius),
        search_log.query._replace(needs_contrast=False),
    )
    evidence, low, high = peaks(shifted, neighbours(sought, shifted, excluded), query)[0].tolist()
    return (
        refined(shifted, sought, excluded, query, (low, high))
        if evidence
        else LinkFit(0, 0, 0.0, 0.0, 0.0, 0.0)
    )


def periodicity_of(search_log: SearchLog) -> float:
    """The contrast that rows of any types reach in the controls. It is 1 unless the whole log is periodic.

    It is measured on the whole log because two rare types gain from periodicity, but have too few rows for
    their own controls to show it.
    """
    draws = np.random.default_rng(SEED).integers(THINNING, size=len(search_log.log), dtype=np.int8)
    rows, others = (np.flatnonzero(draws == part).astype(np.int32) for part in (0, 1))
    sought, nothing = search_log.sought(others), np.zeros(len(draws), np.bool_)
    trials, groups = search_log.burst_weights(rows), search_log.groups[rows]
    totals = np.bincount(groups, trials)[groups]
    # Cap each sequence's weight at the mean, so that a few busy periodic devices do not dominate.
    trials *= np.minimum(trials.sum() / max(len(run_starts(groups)), 1) / totals, 1)
    places, weights = search_log.sample(rows, trials, sought)
    anchors = search_log.anchors(rows[places], weights)
    fits = (_exact_control(search_log, anchors, sought, nothing, number) for number in CONTROLS)
    return min(
        sorted(fit.contrast if fit.evidence >= threshold(1) else 1.0 for fit in fits)[-2], PERIODIC_CONTRAST
    )


def beats_controls(
    search_log: SearchLog, anchors: Anchors, sought: SoughtRows, excluded: Flags, fit: LinkFit, exact: bool
) -> bool:
    """Whether the link has much more evidence than its controls.

    Periodicity shows on both sides, so one strong control is tolerated: it may be a second, slower link. If
    the link is significant only with `exact` bounds, the controls get exact bounds too, because dates that
    cluster near whole seconds favour any exact interval.
    """

    def evidence(number: int) -> float:
        if exact:
            return _exact_control(search_log, anchors, sought, excluded, number).evidence
        return float(control_evidence(search_log, anchors, sought, excluded, number)[0])

    stronger = (number for number in CONTROLS if CONTROL_FACTOR * evidence(number) > fit.evidence)
    return len(list(islice(stronger, 2))) < 2
