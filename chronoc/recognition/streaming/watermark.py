"""The kernel that reads a stream's dates row by row: which rows are late, and how much time has passed.

Two dates are comparable only within a sequence. So time is measured in *steps*, each from one row of a
sequence to its next, and a step counts only once a third row confirms it. Steps of different sequences
overlap, so each adds only its *gain*: its length less what the others have added since it began. The gains
of the steps that began after some row add up to no more than the time that has really passed since that row.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, inlined_step, kernel_step, lean_kernel

# Compiled kernels hold these values, so they are stated here: Numba's cache follows one file only.
_NEVER, _FAR, _LONGEST_STEP = -(2**63), 2**62, 2**56
LEAP, OVERTAKEN, RESTARTED = -1, -2, -3
"""What is said of a row that is not late: it is far ahead; the other sequences had already moved its
sequence's time past it; or its sequence's clock was set back, and it must be read again after a reset."""
MOST_LATE_ROWS = 100
"""After this many late rows in succession, all far behind, a sequence's time begins again."""
BLOCK = 16
"""The first rows of new sequences are taken in blocks of this many, and this many blocks make a trend."""

DATES = ("latest", "previous", "date_before", "furthest", "accepts_from", "keeps_from", "reached")
DELAYS = ("step", "start_elapsed", "latest_elapsed", "allowance", "gained", "longest_step")
COUNTERS = ("start_row", "latest_row", "last_row", "on_time", "late_run")
FLAGS = ("unconfirmed", "leapt", "was_reset", "resetting", "has_new_rows")
SEQUENCE = np.dtype(
    [(name, np.int64) for name in DATES + DELAYS + COUNTERS] + [(name, np.bool_) for name in FLAGS],
    align=True,
)
"""One sequence's clock, in ticks. Rows are numbered from 1 in their order of arrival.

`latest` is its greatest date, read at `latest_row`, just after a row of any sequence dated `date_before`.
`previous` is what `latest` was before its `last_row`. `furthest` includes wrong dates and the ends of rows.
A row before `accepts_from` is late, and one before `keeps_from` cannot be taken even to correct a wrong date.
`reached` is its watermark.

Its unconfirmed `step` began at `start_row`. `start_elapsed` and `latest_elapsed` are the stream's elapsed
time at those two rows, plus its own gains since. Rows may be out of order by the lateness, so when it takes
over from another clock, it first gives up that `allowance`. Since its last row, the others' steps have
`gained` so much in all, and the longest was `longest_step`.

`on_time` counts its rows since its last jump, and `late_run` the late ones in succession. Its latest date is
`unconfirmed` if it was its first, and has `leapt` if it is far ahead of the row before it."""

ROWS, ELAPSED, LAST_DATE, NEW_SEQUENCES, BLOCKS = range(5)
"""The places in `Arrivals.totals`."""


class Limits(NamedTuple):
    """In ticks. `horizon` is the longest of the chronicles'. Dates `far` apart are no mere disorder."""

    lateness: int
    horizon: int
    far: int
    max_leap: int


class Arrivals(NamedTuple):
    """What is known of the stream as a whole.

    Sequences of one or two rows measure no time, so the first rows of all new sequences make one more
    `clock`, which reads the median of each block of `first_dates`. Only a steady advance is time passing,
    and not a difference between clocks, so its step is the least of its recent `first_steps`.
    """

    totals: Int64s
    clock: NDArray[Any]
    first_dates: Int64s
    first_steps: Int64s


@inlined_step
def _gap(later: int, earlier: int) -> int:
    """The difference of two dates, which may be further apart than 64 bits can say."""
    rough = float(later) - float(earlier)
    return _FAR if rough >= _FAR else -_FAR if rough <= -_FAR else later - earlier


@inlined_step
def _confirm_step(clock: Any, limits: Limits, totals: Int64s, steps: Int64s, size: int) -> int:
    """Add the clock's step to the `size` in `steps`, and return their new number."""
    others = totals[ELAPSED] - clock.start_elapsed
    if others:
        clock.allowance = limits.lateness
    net = max(clock.step - others, 0)
    gain = max(net - clock.allowance, 0)
    clock.allowance -= net - gain
    totals[ELAPSED] += gain
    clock.latest_elapsed += gain
    # A step with no gain tells nothing if another is as long and began no earlier.
    while size and not steps[size - 1, 2] and steps[size - 1, 0] <= clock.start_row:
        if steps[size - 1, 1] > clock.step:
            break
        size -= 1
    if not gain and size and steps[size - 1, 0] >= clock.start_row and steps[size - 1, 1] >= clock.step:
        return size
    steps[size, 0], steps[size, 1], steps[size, 2] = clock.start_row, clock.step, gain
    return size + 1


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
def _note_new_sequence(date: int, limits: Limits, arrivals: Arrivals, steps: Int64s, size: int) -> int:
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
def _step_to(clock: Any, date: int, limits: Limits) -> int:
    """The time that passed from the clock's latest date to `date`.

    A first date, or one that a leap follows, may have been wrong. If the step passes the date of the row
    that came before that one, it is measured from there.
    """
    step = _gap(date, clock.latest)
    if clock.unconfirmed or step > limits.max_leap:
        if clock.latest < clock.date_before <= date:
            step = _gap(date, clock.date_before)
        elif clock.date_before > date and step > limits.max_leap:
            step = 0
    return min(step, _LONGEST_STEP)


@inlined_step
def _corrects_last_row(clock: Any, date: int, limits: Limits) -> bool:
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
    limits: Limits,
    behind: Int64s,
    steps: Int64s,
) -> int:
    """Move each row's clock. Set `behind` to how late the row is, or to what else is said of it.

    List the confirmed steps in `steps`, as their first row, length and gain, and return their number.
    If `steps` is empty, the rows are not in their order of arrival, and measure no time.
    """
    totals, size = arrivals.totals, 0
    for row in range(len(dates)):
        date, clock = dates[row], clocks[np.uint32(sequences[row])]
        totals[ROWS] += 1
        if clock.resetting:
            behind[row] = RESTARTED
            continue
        is_new, gap = clock.latest == _NEVER, _gap(clock.latest, date)
        if is_new or _corrects_last_row(clock, date, limits):
            if is_new and len(steps):
                size = _note_new_sequence(date, limits, arrivals, steps, size)
            clock.latest, clock.accepts_from = max(date, clock.previous), clock.keeps_from
            clock.step, clock.unconfirmed, clock.leapt = 0, True, False
        elif gap > limits.lateness or date < clock.accepts_from:
            is_far = gap - limits.lateness > limits.far
            patience = MOST_LATE_ROWS if clock.was_reset else min(clock.on_time, MOST_LATE_ROWS)
            clock.resetting = is_far and clock.late_run >= patience
            clock.late_run += 1
            waited = _gap(clock.accepts_from, date) + limits.lateness
            behind[row] = RESTARTED if clock.resetting else max(gap, waited)
            continue
        else:
            if clock.step and len(steps):
                size = _confirm_step(clock, limits, totals, steps, size)
            clock.previous, clock.step = clock.latest, 0
            clock.leapt = min(-gap, _gap(date, totals[LAST_DATE])) > limits.max_leap
            if gap < 0:
                clock.step = _step_to(clock, date, limits) if len(steps) else 0
                clock.start_row, clock.start_elapsed = clock.latest_row, clock.latest_elapsed
                clock.latest, clock.unconfirmed = date, False
                clock.on_time *= -gap <= limits.far
            behind[row] = LEAP if clock.leapt else OVERTAKEN if date < clock.reached else 0
        if date == clock.latest:
            clock.latest_row, clock.latest_elapsed = totals[ROWS], totals[ELAPSED]
            clock.date_before = totals[LAST_DATE]
        clock.last_row, clock.furthest = totals[ROWS], max(clock.furthest, ends[row])
        clock.on_time, clock.late_run, clock.has_new_rows = clock.on_time + 1, 0, True
        totals[LAST_DATE] = date
    return size
