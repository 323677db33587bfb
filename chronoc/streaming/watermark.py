"""The kernels that keep a stream's time: which rows are late, and how far each sequence has come.

Two dates are comparable only within a sequence. So time is measured in *steps*, each from one row of a
sequence to its next, and a step counts only once a third row confirms it. Steps of different sequences
overlap, so each adds only its *gain*: its length less what the others have added since it began. The gains
of the steps that began after some row add up to no more than the time that has really passed since that row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import first_at_least
from chronoc.jit import Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.recognition.problem import saturating_add

# These are repeated here because Numba's cache does not notice a change to an imported constant.
_NEVER, _FOREVER, _FAR, _LONGEST_STEP = -(2**63), 2**63 - 1, 2**62, 2**56
LEAP, OVERTAKEN, RESTARTED = -1, -2, -3
"""The special values of `behind`. `LEAP`: the row is far ahead. `OVERTAKEN`: other sequences had moved
its sequence's time past it. `RESTARTED`: its clock was set back, so it must be read again after a reset."""
MOST_LATE_ROWS = 100
"""After this many late rows in succession, all far behind, a sequence's time begins again."""
BLOCK = 16
"""The first rows of new sequences are taken in blocks of this many, and this many blocks make a trend."""

DATES = ("latest", "previous", "date_before", "furthest", "accepts_from", "keeps_from", "reached")
DELAYS = ("step", "start_elapsed", "latest_elapsed", "allowance", "gained", "longest_step")
COUNTERS = ("start_row", "latest_row", "last_row", "on_time", "late_run", "steady_since")
FLAGS = ("unconfirmed", "leapt", "was_reset", "resetting", "has_new_rows")
SEQUENCE = np.dtype(
    [(name, np.int64) for name in DATES + DELAYS + COUNTERS] + [(name, np.bool_) for name in FLAGS],
    align=True,
)
"""One sequence's clock, in ticks. Rows are numbered from 1 in their order of arrival.

latest, latest_row: its greatest date, and the row that had it.
date_before: the date of the row, of any sequence, that arrived just before `latest_row`.
last_row, previous: its most recent row, and the value of `latest` before that row.
furthest: its greatest date, including wrong dates and the ends of rows.
accepts_from: an earlier row is late.
keeps_from: an earlier row is refused even if it would show `latest` to be wrong.
reached: its watermark.
step, start_row: the length of its step that awaits confirmation, and the row where that began.
start_elapsed, latest_elapsed: the stream's elapsed time at those two rows, plus its own gains since.
allowance: the gain that it forgoes after another clock has advanced, since rows may be out of order.
gained, longest_step: the total gain and the longest step of other sequences since its last row.
on_time, late_run: the number of its rows since its last jump, and of consecutive late rows.
steady_since: the row since which none of its steps has been a jump, which is one longer than the horizon.
unconfirmed: `latest` is its first date.
leapt: `latest` is far ahead of the row before it.
resetting, was_reset: its time is about to begin again, or has done so before.
has_new_rows: it has had a row since the watermarks last moved.
"""

TOTALS = 9
ROWS, ELAPSED, LAST_DATE, NEW_SEQUENCES, BLOCKS = range(5)
LAST_JUMP, STEADY_SINCE, STEADY_UNTIL, FAR_STEP = range(5, TOTALS)
"""The indexes of `Arrivals.totals`.

Some clock ran with no jump from the row `STEADY_SINCE` to the row `STEADY_UNTIL`. `FAR_STEP` is the latest
row at which a confirmed step longer than `TickLimits.far` began.
"""


class TickLimits(NamedTuple):
    """The stream's delays in ticks. `margin` is the lateness rounded up, as later rows may have more digits.

    `horizon` and `cooldown` are the chronicles' longest. A difference of more than `far` between two dates is
    a jump of the clock, and not just disorder.
    """

    lateness: int
    margin: int
    horizon: int
    cooldown: int
    far: int
    max_leap: int


class Arrivals(NamedTuple):
    """The state of the stream as a whole.

    A sequence of one or two rows has no confirmed step. So the first rows of all new sequences drive one
    extra `clock`, whose dates are the medians of blocks of `first_dates`. Its step is the least of its recent
    `first_steps`, because only a steady advance shows time passing and not a difference between clocks.
    """

    totals: Int64s
    clock: NDArray[Any]
    first_dates: Int64s
    first_steps: Int64s


@inlined_step
def _gap(later: int, earlier: int) -> int:
    """`later - earlier`, saturating at `_FAR` so that it cannot overflow."""
    half = (later >> 1) - (earlier >> 1)
    return _FAR if half >= _FAR // 2 else -_FAR if half <= -_FAR // 2 else later - earlier


@inlined_step
def _confirm_step(clock: Any, limits: TickLimits, totals: Int64s, steps: Int64s, size: int) -> int:
    """Append the clock's step to the `size` entries of `steps`, and return the new size."""
    others = totals[ELAPSED] - clock.start_elapsed
    if others:
        clock.allowance = limits.margin
    net = max(clock.step - others, 0)
    gain = max(net - clock.allowance, 0)
    clock.allowance -= net - gain
    totals[ELAPSED] += gain
    clock.latest_elapsed += gain
    # A long step with no gain still counts for the sequences that missed the gain of an earlier one.
    if not gain and clock.step <= limits.horizon // 2:
        return size
    start_row = clock.start_row
    if clock.step > limits.far:
        # One such step may be a clock that was set forward. It counts only for the sequences that were
        # already quiet before another one, of any clock.
        start_row, totals[FAR_STEP] = min(start_row, totals[FAR_STEP]), max(start_row, totals[FAR_STEP])
    steps[size, 0], steps[size, 1], steps[size, 2] = start_row, clock.step, gain
    return size + 1


@inlined_step
def _note_step(clock: Any, step: int, limits: TickLimits, totals: Int64s) -> None:
    """Keep the longest known run without a jump that has gone on past the last jump of any clock."""
    if step > limits.horizon:
        clock.steady_since = totals[LAST_JUMP] = totals[ROWS]
    elif clock.steady_since <= totals[STEADY_SINCE] or totals[STEADY_UNTIL] <= totals[LAST_JUMP]:
        totals[STEADY_SINCE], totals[STEADY_UNTIL] = clock.steady_since, totals[ROWS]


@inlined_step
def _is_outvoted(clock: Any, limits: TickLimits, totals: Int64s) -> bool:
    """Whether the clock's step is a jump, and another clock ran without one from before it to after it.

    That other clock has measured the same time, so nothing is lost if the jump is not counted.
    """
    covered = totals[STEADY_SINCE] < clock.start_row and totals[STEADY_UNTIL] > clock.latest_row
    return bool(covered and clock.step > limits.horizon)


@kernel_step
def _median(values: Int64s) -> int:
    for place in range(1, len(values)):
        value = values[place]
        while place and values[place - 1] > value:
            values[place] = values[place - 1]
            place -= 1
        values[place] = value
    return int(values[len(values) // 2])


@kernel_step
def _note_new_sequence(date: int, limits: TickLimits, arrivals: Arrivals, steps: Int64s, size: int) -> int:
    totals, clock = arrivals.totals, arrivals.clock[0]
    place = totals[NEW_SEQUENCES] % BLOCK
    totals[NEW_SEQUENCES] += 1
    arrivals.first_dates[place] = date
    if place == 0:
        clock.latest_row, clock.latest_elapsed = totals[ROWS], totals[ELAPSED]
    if place < BLOCK - 1:
        return size
    median = _median(arrivals.first_dates)
    step = 0 if clock.latest == _NEVER else _gap(median, clock.latest)
    if clock.latest != _NEVER and abs(step) <= limits.lateness:
        return size
    arrivals.first_steps[totals[BLOCKS] % BLOCK] = max(step, 0)
    totals[BLOCKS] += 1
    clock.step = _LONGEST_STEP
    for recent in arrivals.first_steps:
        clock.step = min(clock.step, recent)
    if clock.step:
        size = _confirm_step(clock, limits, totals, steps, size)
    clock.latest, clock.start_row, clock.start_elapsed = median, clock.latest_row, clock.latest_elapsed
    return size


@inlined_step
def _step_to(clock: Any, date: int, limits: TickLimits) -> int:
    """The time that passed from the clock's latest date to `date`.

    The latest date may be wrong if it was the first, or if the step is a leap. The step is then measured from
    `date_before`, provided that this lies between the two dates.
    """
    step = _gap(date, clock.latest)
    if clock.unconfirmed or step > limits.max_leap:
        if clock.latest < clock.date_before <= date:
            step = _gap(date, clock.date_before)
        elif clock.date_before > date and step > limits.max_leap:
            step = 0
    return min(step, _LONGEST_STEP)


@inlined_step
def _corrects_last_row(clock: Any, date: int, limits: TickLimits) -> bool:
    """Whether a row far behind the last one, but in order with those before, shows that one to be wrong."""
    behind = _gap(clock.latest, date) - limits.lateness
    in_order = date >= clock.keeps_from and _gap(clock.previous, date) <= limits.lateness
    return bool(in_order and (behind > limits.far or (behind > limits.horizon and clock.late_run >= 2)))


@lean_kernel
def read_dates(
    dates: Int64s,
    ends: Int64s,
    sequences: Int32s,
    clocks: NDArray[Any],
    arrivals: Arrivals,
    limits: TickLimits,
    behind: Int64s,
    steps: Int64s,
) -> tuple[int, bool]:
    """Update each row's clock, and set `behind` to how late the row is: 0, a delay, or a special value.

    List the confirmed steps in `steps`, as their first row, length and gain, and return their number, and
    whether any `behind` is not 0. If `steps` is empty, the rows are not in their order of arrival, and
    measure no time.
    """
    totals, size = arrivals.totals, 0
    for row in range(len(dates)):
        date, clock = dates[row], clocks[np.uint32(sequences[row])]
        totals[ROWS] += 1
        if clock.resetting:
            behind[row] = RESTARTED
            continue
        is_new, gap = clock.latest == _NEVER, _gap(clock.latest, date)
        if is_new or (gap > limits.lateness and _corrects_last_row(clock, date, limits)):
            behind[row] = 0
            if is_new and len(steps):
                size = _note_new_sequence(date, limits, arrivals, steps, size)
            clock.latest, clock.accepts_from = max(date, clock.previous), clock.keeps_from
            clock.steady_since = totals[ROWS]
            clock.step, clock.allowance, clock.unconfirmed, clock.leapt = 0, limits.margin, True, False
        elif gap > limits.lateness or date < clock.accepts_from:
            is_far = gap - limits.lateness > limits.far
            late_rows_needed = MOST_LATE_ROWS if clock.was_reset else min(clock.on_time, MOST_LATE_ROWS)
            clock.resetting = is_far and clock.late_run >= late_rows_needed
            clock.late_run += 1
            waited = _gap(clock.accepts_from, date) + limits.lateness
            behind[row] = RESTARTED if clock.resetting else max(gap, waited)
            continue
        else:
            if clock.step and len(steps) and not _is_outvoted(clock, limits, totals):
                size = _confirm_step(clock, limits, totals, steps, size)
            clock.previous, clock.step = clock.latest, 0
            clock.leapt = min(-gap, _gap(date, totals[LAST_DATE])) > limits.max_leap
            if gap < 0:
                clock.step = _step_to(clock, date, limits) if len(steps) else 0
                clock.start_row, clock.start_elapsed = clock.latest_row, clock.latest_elapsed
                clock.latest, clock.unconfirmed = date, False
                clock.on_time *= -gap <= limits.far
                _note_step(clock, -gap, limits, totals)
            behind[row] = LEAP if clock.leapt else OVERTAKEN if date < clock.reached else 0
        if date == clock.latest:
            clock.latest_row, clock.latest_elapsed = totals[ROWS], totals[ELAPSED]
            clock.date_before = totals[LAST_DATE]
        clock.last_row, clock.furthest = totals[ROWS], max(clock.furthest, ends[row])
        clock.on_time, clock.late_run, clock.has_new_rows = clock.on_time + 1, 0, True
        clock.gained = clock.longest_step = 0
        totals[LAST_DATE] = date
    is_unusual = False
    for value in behind:
        is_unusual |= value != 0
    return size, is_unusual


@lean_kernel
def add_up_steps(steps: Int64s, order: Int64s, passed: Int64s) -> int:
    """Fill the end of `passed` as `move_watermarks` takes it, and return the place where that part begins.

    `order` sorts the confirmed `steps` by their first row.
    """
    place, gained, longest = len(passed), 0, 0
    for index in range(len(order) - 1, -1, -1):
        step = order[index]
        if steps[step, 2] or steps[step, 1] > longest:
            place, gained, longest = place - 1, gained + steps[step, 2], max(longest, steps[step, 1])
            passed[place, 0], passed[place, 1], passed[place, 2] = steps[step, 0], gained, longest
    return place


@lean_kernel
def move_watermarks(
    clocks: NDArray[Any], limits: TickLimits, passed: Int64s, silence: int, watermarks: Int64s, idle: Int32s
) -> tuple[int, int]:
    """Fill `watermarks` with each clock's `searched`, `reached` and `keeps_from`, as `Watermarks` has them.

    `passed` has three columns: ascending row numbers, then for a sequence whose last row is before each, its
    gain and its longest step. The wall clock has measured `silence` since the stream's last row, unless that
    is negative. List the sequences that have nothing left to report in `idle`. Return their number, and that
    of the sequences whose time begins again.
    """
    size = resets = 0
    for code in range(len(clocks)):
        clock = clocks[code]
        if clock.latest == _NEVER:
            watermarks[0, code], watermarks[1, code], watermarks[2, code] = _FOREVER, _NEVER, _NEVER
            continue
        place = first_at_least(passed[:, 0], 0, len(passed), clock.last_row + 1)
        if place < len(passed):
            clock.gained = min(clock.gained + min(max(passed[place, 1], 0), _FAR // 2), _FAR)
            clock.longest_step = max(clock.longest_step, passed[place, 2])

        quiet_for = max(clock.gained, clock.longest_step)
        trusted = clock.previous if clock.leapt and quiet_for <= limits.horizon else clock.latest
        if silence >= 0:
            clock.accepts_from = max(clock.accepts_from, saturating_add(trusted, silence - limits.margin))
        reached = saturating_add(trusted, max(quiet_for - limits.margin, 0) - limits.margin)
        reached = max(reached, clock.accepts_from, _NEVER if clock.has_new_rows else clock.reached)
        if clock.resetting:
            reached = max(reached, saturating_add(clock.latest, 1))
        searched = clock.keeps_from if clock.has_new_rows else clock.reached
        watermarks[0, code] = searched if clock.has_new_rows or reached > clock.reached else _FOREVER

        # The next row may show a jump to be a wrong date, so the rows before it stay until then.
        own = clock.previous if _gap(clock.latest, clock.previous) > limits.horizon else clock.latest
        clock.keeps_from = max(clock.keeps_from, min(saturating_add(own, -limits.margin), reached))
        clock.accepts_from = max(clock.accepts_from, clock.keeps_from)
        clock.reached, clock.has_new_rows = reached, False
        watermarks[1, code], watermarks[2, code] = reached, _FOREVER if clock.resetting else clock.keeps_from
        if not clock.resetting and _gap(reached, clock.furthest) > limits.horizon + limits.cooldown:
            idle[size] = code
            size += 1
        resets += clock.resetting
    return size, resets
