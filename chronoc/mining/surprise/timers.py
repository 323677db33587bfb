"""Timers: a type that follows another after a nearly fixed delay, of any length.

A timer is a sharp peak among the delays of one pair of types. Working hours, periodic jobs and batches also
make peaks, so each peak has to pass controls for those.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from math import log

import numpy as np

from chronoc.arrays import run_starts
from chronoc.jit import Int64s
from chronoc.mining.surprise.delay_scan import surprise
from chronoc.mining.surprise.links import hit
from chronoc.mining.surprise.search_log import DAY, SEED, SearchLog
from chronoc.mining.surprise.successions import SlowLink, Successions, nearest_anchor, without_copies

SHARPNESS = 4
"""A peak's delay is at least this many times its width. A month of 28 to 31 days passes with room for a
weekend, while the spread of human work does not."""
TIMER_SHARPNESS = 10
"""Under four days, only a peak this many times as long as it is wide is called a timer. A physical process
can keep its time to a fifth, but hardly to a tenth. Longer timers are often fired by a nightly job."""
MANY_PEAKS = 10
"""A system has a handful of timers. A log with more peaks replays one scenario, in which any two distant
steps are a steady delay apart. There, a timer must be ten times as sharp again."""
PERIODIC = 0.8
"""If this share of a type's repeats are followed by yet another, it is a periodic job. A retry or a
reminder stops within five rounds."""
SURROUNDINGS = 3
"""A peak is compared with the pair's delays within this factor. Over that range, a smooth distribution is
roughly flat on a logarithmic scale."""
LEAST_IN_PEAK = 8
"""Fewer delays could reach the evidence needed only by being equal, as rounded dates often are."""
TESTS_PER_PAIR = 10_000
"""Bonferroni's correction for one pair: about 100 independent intervals, at a level of 1%."""
CONTROL_FACTOR = 4
"""A peak holds over this many times the delays of any control. Working hours, 40 in 168, give about 4 at
the very most."""
LEAST_OF_ENDS = 0.05
LEAST_OF_STARTS = 0.2
"""A timer accounts for one of these shares of its two types. Smaller peaks come from dates typed by hand, as
"four hours later"."""
RIVAL_SHARE = 0.8
"""Anchors are rivals if they explain this share of what the best one does, and are this nearly as sharp.
The rest is the sampling error of a few dozen delays."""
_LOG_DELAYS = 64
"""More than the logarithm of any delay, so that type and delay can be sorted as one number."""
_LOG_ERROR = 1e-9
"""More than the rounding error of such a number."""


def peaks_of(found: Successions, pair_count: int, unit: int) -> Iterator[SlowLink]:
    """For each end type, the sharp interval with the most evidence, if that is significant.

    `pair_count` counts the pairs of types that are tested. A peak has all the successions of its pair.
    """
    needed = log(TESTS_PER_PAIR * pair_count)
    keys = np.sort(found.end_types * float(_LOG_DELAYS) + np.log(found.delays))
    size, passed = LEAST_IN_PEAK, []
    while size <= len(keys):
        firsts = np.arange(0, len(keys) - size + 1, min(size // 4, LEAST_IN_PEAK))
        lows, highs = keys[firsts], keys[firsts + size - 1]
        sharp = highs - lows <= -log(1 - 1 / SHARPNESS)
        lows, highs = lows[sharp], highs[sharp]
        if not len(lows):
            break
        widths = highs - lows + unit * np.exp(-(lows % _LOG_DELAYS))  # a delay stands for a whole unit
        middles, reach = (lows + highs) / 2, log(SURROUNDINGS)
        around = np.searchsorted(keys, middles + reach) - np.searchsorted(keys, middles - reach)
        chance = around * widths / (2 * reach)
        high = np.flatnonzero(size > CONTROL_FACTOR / 2 * chance)
        evidence = surprise(float(size), chance[high], around[high].astype(float))
        passed.append(np.stack([lows[high], highs[high], evidence])[:, evidence >= needed])
        size += size // 2
    if not passed:
        return
    lows, highs, evidence = np.concatenate(passed, axis=1)
    ends = (lows // _LOG_DELAYS).astype(np.int64)
    order = np.lexsort((-evidence, ends))
    best = order[run_starts(ends[order])]
    shortest = np.ceil(np.exp(lows[best] % _LOG_DELAYS - _LOG_ERROR)).tolist()
    longest = np.floor(np.exp(highs[best] % _LOG_DELAYS + _LOG_ERROR)).tolist()
    for at, low, high in zip(best, shortest, longest, strict=True):
        yield SlowLink(found.towards(ends[at]), int(low), int(high), float(evidence[at]), unit)


def passing_controls(
    search_log: SearchLog, peaks: Sequence[SlowLink], sizes: Int64s, pair_count: int
) -> Iterator[SlowLink]:
    """The peaks that pass every control, best first. `sizes` counts the searched rows of each type."""
    for rough in sorted(peaks, key=lambda peak: -peak.evidence):
        pairs, peak = rough.pairs, rough
        if (unit := search_log.unit_between(pairs.start, pairs.end, rough.high)) != rough.unit:
            if not (again := next(peaks_of(pairs, pair_count, unit), None)):
                continue
            peak = again
        delays = np.sort(pairs.delays)
        low, high = _widened(delays, peak.low, peak.high)
        inside = pairs.at((pairs.delays >= low) & (pairs.delays <= high))
        peak = SlowLink(inside, low, high, peak.evidence, unit)
        if (
            _is_sharp(peak)
            and (
                peak.size >= LEAST_OF_STARTS * sizes[pairs.start]
                or (peak.size >= LEAST_OF_ENDS * sizes[pairs.end] and pairs.start != pairs.end)
            )
            and all(peak.size > CONTROL_FACTOR * one for one in _controls(search_log, pairs, delays, peak))
            and not _depends_on_the_hour(search_log, pairs, inside)
            and not _has_rival_peak(delays, low, high)
            and not _is_batch(search_log, inside, high - low)
            and not _is_rhythm(search_log, inside, low, high)
        ):
            late = peak._replace(high=_last_late_firing(delays, low, high))
            yield late if _is_sharp(late) else peak


def _is_sharp(peak: SlowLink, sharpness: int = SHARPNESS) -> bool:
    return sharpness * peak.width <= peak.high


def is_timer(search_log: SearchLog, peak: SlowLink, peak_count: int) -> bool:
    """Whether one of a log's `peak_count` peaks is sharp enough to be called a timer."""
    if peak.high >= SHARPNESS * search_log.in_steps(DAY):
        return True
    return _is_sharp(peak, TIMER_SHARPNESS ** (2 if peak_count > MANY_PEAKS else 1))


def _count(delays: Int64s, low: int, high: int) -> int:
    return int(np.searchsorted(delays, high, "right") - np.searchsorted(delays, low))


def _widened(delays: Int64s, low: int, high: int) -> tuple[int, int]:
    """The peak among sorted `delays`, out to where it falls to a quarter of its height."""
    # The scan tries few sizes, so the ends of a large peak may be strays. Small ones have none to spare.
    inside = delays[(delays >= low) & (delays <= high)]
    strays = len(inside) // 100 * 5
    low, high = int(inside[strays]), int(inside[-1 - strays])
    stride = (high - low) // (4 if strays else 2) + 1
    least = _count(delays, low, high) * stride / (high - low + 1) / CONTROL_FACTOR
    while _count(delays, low - stride, low - 1) >= least:
        low -= stride
    while _count(delays, high + 1, high + stride) >= least:
        high += stride
    inside = delays[(delays >= low) & (delays <= high)]
    return int(inside[0]), int(inside[-1])


def _last_late_firing(delays: Int64s, low: int, high: int) -> int:
    """The peak's upper end, moved past any lesser peak just after it, as when a job skips a day."""
    stride, peak = 2 * (high - low + 1), _count(delays, low, high)
    before = _count(delays, low - CONTROL_FACTOR * stride, low - 1)  # so many times the rate of one stride
    late = delays[(delays > high) & (delays <= high + stride)]
    stands_out = len(late) > max(before, peak / (2 * CONTROL_FACTOR), LEAST_IN_PEAK)
    return int(late[-1]) if stands_out else high


def _controls(search_log: SearchLog, pairs: Successions, delays: Int64s, peak: SlowLink) -> Iterator[int]:
    """The counts beside the peak, a day and a week from it, and with the ends' times of day or week shuffled.

    Plain numbers are taken for seconds. If they are not, the calendar's controls find nothing.
    """
    low, high, width = peak.low, peak.high, peak.width
    yield from (_count(delays, low - width, low - 1), _count(delays, high + 1, high + width))
    rng, ends = np.random.default_rng(SEED), search_log.dates[pairs.ends]
    for seconds in (DAY, 7 * DAY):
        period = search_log.in_steps(seconds)
        if width <= period <= search_log.span:
            yield from (_count(delays, low + shift, high + shift) for shift in (-period, period))
            # Shuffling leaves width / period of any peak in place, so it can only judge a narrow one. But
            # nights and weekends make wide peaks in delays of a few days, so those always face it.
            is_overnight = seconds == DAY and high <= SHARPNESS * period
            if is_overnight or 2 * CONTROL_FACTOR * width <= period:
                moved = pairs.delays - ends % period + rng.permutation(ends % period)
                yield int(((moved >= low) & (moved <= high)).sum())


def _depends_on_the_hour(search_log: SearchLog, pairs: Successions, peak: Successions) -> bool:
    """Whether a peak of a few days or less only has starts at one time of day, like work left overnight.

    The hours that hold the middle half of a timer's starts also hold about half of the pair's.
    """
    day = search_log.in_steps(DAY)
    if not day // SHARPNESS <= peak.delays.max() <= SHARPNESS * day:
        return False
    own, every = (search_log.dates[one.starts] % day / day for one in (peak, pairs))
    opposite = np.angle(-np.exp(2j * np.pi * own).sum()) / (2 * np.pi)
    first, third = np.quantile((own - opposite) % 1, [0.25, 0.75])
    hours = (every - opposite) % 1
    return bool(np.mean((hours >= first) & (hours <= third)) < 1 / 4)


def _has_rival_peak(delays: Int64s, low: int, high: int) -> bool:
    """Whether another interval nearby holds half as many delays, as with a periodic job or rounded dates."""
    outside = (delays < low) | (delays > high)
    others = delays[outside & (delays >= low // SURROUNDINGS) & (delays // SURROUNDINGS <= high)]
    counts = np.searchsorted(others, others + (high - low), "right") - np.arange(len(others))
    return bool(2 * counts.max(initial=0) >= _count(delays, low, high))


def _is_batch(search_log: SearchLog, pairs: Successions, width: int) -> bool:
    """Whether half of the ends come at one time, so that the date explains them as well as the delay."""
    ends = np.sort(search_log.dates[pairs.ends])
    together = np.searchsorted(ends, ends + width // SHARPNESS, "right") - np.arange(len(ends))
    return bool(2 * together.max() >= len(ends))


def _is_rhythm(search_log: SearchLog, pairs: Successions, low: int, high: int) -> bool:
    """Whether the end's type also comes this long before the start's, at least half as often.

    That always holds for a type and itself. It has a rhythm if it keeps repeating: see `PERIODIC`.
    """
    if pairs.start == pairs.end:
        return bool(np.isin(pairs.ends, pairs.starts).mean() >= PERIODIC)
    anchors = search_log.anchors(search_log.rows_of(pairs.start))
    sought = search_log.sought(search_log.rows_of(pairs.end))
    return bool(2 * hit(anchors, sought, -high, -low).sum() >= hit(anchors, sought, low, high).sum())


def true_timers(search_log: SearchLog, peaks: Sequence[SlowLink]) -> list[SlowLink]:
    """One link for each timer. Every type that comes near its anchor, or near its end, has a peak too."""
    chosen = []
    for end in sorted({link.pairs.end for link in peaks}):
        left = [link for link in peaks if link.pairs.end == end]
        while left:
            best = max(left, key=lambda link: link.evidence)
            shared = [np.isin(link.pairs.ends, best.pairs.ends).mean() >= 1 / 2 for link in left]
            copies = [link for link, is_copy in zip(left, shared, strict=True) if is_copy]
            left = [link for link, is_copy in zip(left, shared, strict=True) if not is_copy]
            rivals = [link for link in copies if link.size >= RIVAL_SHARE * best.size]
            spreads = np.array([_spread(link) for link in rivals])
            sharp = list(compress(rivals, RIVAL_SHARE * spreads <= spreads.min()))
            most = max(link.size for link in sharp)
            # A later anchor must not lose more than one end in twenty.
            complete = [link for link in sharp if 20 * link.size >= 19 * most]
            chosen.append(nearest_anchor(search_log, complete, rivals))
    # Of the types that mark a timer's end, the most specific says best what happened.
    chosen.sort(key=lambda link: -(link.size**2) / search_log.type_sizes[link.pairs.end])
    return without_copies(search_log, chosen)


def _spread(link: SlowLink) -> float:
    first, third = np.quantile(link.pairs.delays, [0.25, 0.75])
    return float(third - first + 1)
