"""The kernels that keep one chronicle's rows in a buffer, and lay them out as the recogniser's domains."""

import numpy as np

from chronoc.jit import Flags, Int32s, Int64s, inlined_step, kernel, lean_kernel

# These are repeated here because Numba's cache does not notice a change to an imported constant.
_FOREVER, _UNBOUNDED = 2**63 - 1, 2**62

DATE, TYPE, SEQUENCE, ROW, SPENT, PREVIOUS, CLOSER = range(7)
"""The columns of a buffer, each of which is one row of a two-dimensional array.

`PREVIOUS` links each row to the one before it by date in its sequence, or is -1. `CLOSER` is a list of its
own: the places of the rows that may yet end a new match.
"""
SIZE, CLOSERS = range(2)
"""The indexes of `sizes`: the number of rows, and the length of that list."""
ORIGIN, END, BACK, AHEAD, HOLD_BACK = range(5)
"""The indexes of `limits`, in ticks. The problem's dates count from `ORIGIN`, and are observed for `END`.

`END` is 0 if the chronicle has no count. `BACK` and `AHEAD` are its horizon. A match must end `HOLD_BACK`
before the watermark, unless that is negative.
"""
NO_SEARCH, SEARCH, TOO_DISORDERED = range(3)
"""What `append_rows` returns."""
_MOVES_PER_ROW = 64


@lean_kernel
def extremes(dates: Int64s) -> tuple[int, int]:
    first = last = dates[0]
    for date in dates:
        first, last = min(first, date), max(last, date)
    return first, last


@inlined_step
def _since_origin(date: int, limits: Int64s) -> int:
    """The date less the origin, kept between -1 and `_UNBOUNDED` so that nothing overflows."""
    return -1 if date < limits[ORIGIN] else min(date, limits[ORIGIN] + _UNBOUNDED) - limits[ORIGIN]


@inlined_step
def _window(searched: int, reached: int, limits: Int64s) -> tuple[int, int]:
    """The first and the last date on which a match that is new may end, as `Tracker` has them."""
    low = _UNBOUNDED if searched == _FOREVER else max(_since_origin(searched, limits) - limits[AHEAD], -1)
    if limits[HOLD_BACK] < 0:
        return low, _UNBOUNDED
    return low, max(_since_origin(reached, limits) - limits[HOLD_BACK], -1)


@lean_kernel
def link_rows(buffer: Int64s, sizes: Int64s, latest: Int64s, order: Int64s, closes: Flags) -> None:
    """Fill in `PREVIOUS`, `CLOSER` and each sequence's `latest` row. `order` sorts the rows by date."""
    sizes[SIZE], sizes[CLOSERS] = len(order), 0
    for row in order:
        buffer[PREVIOUS, row], buffer[CLOSER, sizes[CLOSERS]] = latest[buffer[SEQUENCE, row]], row
        latest[buffer[SEQUENCE, row]] = row
        sizes[CLOSERS] += closes[buffer[TYPE, row]]


@inlined_step
def _can_close(buffer: Int64s, row: int, watermarks: Int64s, limits: Int64s) -> bool:
    low, high = _window(watermarks[0, buffer[SEQUENCE, row]], watermarks[1, buffer[SEQUENCE, row]], limits)
    return bool(low <= buffer[DATE, row] - limits[ORIGIN] <= high)


@lean_kernel
def append_rows(
    dates: Int64s,
    types: Int32s,
    sequences: Int32s,
    first_row: int,
    watermarks: Int64s,
    buffer: Int64s,
    sizes: Int64s,
    latest: Int64s,
    own_types: Int32s,
    closes: Flags,
    limits: Int64s,
) -> int:
    """Append the rows whose entry in `own_types` is not negative, and say whether a row can end a new match.

    `watermarks` has each sequence's `searched`, `reached` and `keeps_from`. `closes` marks the types that
    can end a match. After `TOO_DISORDERED`, the rows must be linked again.
    """
    size, closers, moves = sizes[SIZE], sizes[CLOSERS], _MOVES_PER_ROW * (len(dates) + _MOVES_PER_ROW)
    for row in range(len(dates)):
        if own_types[types[row]] < 0:
            continue
        later, earlier = -1, latest[sequences[row]]
        while earlier >= 0 and buffer[DATE, earlier] > dates[row] and moves:
            later, earlier, moves = earlier, buffer[PREVIOUS, earlier], moves - 1
        if later < 0:
            latest[sequences[row]] = size
        else:
            buffer[PREVIOUS, later] = size
        buffer[DATE, size], buffer[TYPE, size] = dates[row], own_types[types[row]]
        buffer[SEQUENCE, size], buffer[ROW, size] = sequences[row], first_row + row
        buffer[SPENT, size], buffer[PREVIOUS, size], buffer[CLOSER, closers] = 0, earlier, size
        size, closers = size + 1, closers + closes[own_types[types[row]]]
    sizes[SIZE], sizes[CLOSERS], outcome = size, 0, NO_SEARCH
    for place in range(closers):
        row = buffer[CLOSER, place]
        oldest = _since_origin(watermarks[2, buffer[SEQUENCE, row]], limits) - limits[AHEAD]
        is_due = _can_close(buffer, row, watermarks, limits)
        if not buffer[SPENT, row] and (is_due or buffer[DATE, row] - limits[ORIGIN] >= oldest):
            buffer[CLOSER, sizes[CLOSERS]] = row
            sizes[CLOSERS] += 1
            outcome = SEARCH if is_due else outcome
    return outcome if moves else TOO_DISORDERED


@kernel
def lay_out(
    watermarks: Int64s,
    buffer: Int64s,
    sizes: Int64s,
    latest: Int64s,
    limits: Int64s,
    takes: Flags,
    domain_of: Int64s,
    groups: Int32s,
    dates: Int64s,
    positions: Int32s,
    ranges: Int64s,
    ahead: Int64s,
    windows: Int64s,
    spent: Flags,
) -> bool:
    """Fill a problem with the recent rows of the sequences in which some row can end a new match.

    `takes` marks the types of each domain, and `domain_of` gives each slot's domain. `ranges` gets each
    slot's begin and end, and the cursors `ahead` its begin. Return whether the first event has a row.
    """
    searched, reached, is_active = watermarks[0], watermarks[1], np.zeros(len(latest), np.bool_)
    for row in buffer[CLOSER, : sizes[CLOSERS]]:
        is_active[buffer[SEQUENCE, row]] |= _can_close(buffer, row, watermarks, limits)
    order = np.empty(sizes[SIZE], np.int64)
    first = len(order)
    for sequence in range(len(latest) - 1, -1, -1):
        if is_active[sequence]:
            row, (low, _) = latest[sequence], _window(searched[sequence], reached[sequence], limits)
            while row >= 0 and buffer[DATE, row] - limits[ORIGIN] >= low - limits[BACK]:
                first -= 1
                order[first], row = row, buffer[PREVIOUS, row]

    end = 0
    for domain in range(len(takes)):
        begin = end
        for row in order[first:]:
            positions[end] = row
            end += takes[domain, buffer[TYPE, row]]
        for slot in range(len(domain_of)):
            if domain_of[slot] == domain:
                ranges[0, slot], ranges[1, slot], ahead[slot] = begin, end, begin
    for place in range(end):
        row = positions[place]
        groups[place], dates[place] = buffer[SEQUENCE, row], buffer[DATE, row] - limits[ORIGIN]
        spent[row] = buffer[SPENT, row] != 0
    for head in range(ranges[1, 0]):
        sequence = groups[head]
        windows[3 * head], windows[3 * head + 1] = _window(searched[sequence], reached[sequence], limits)
        windows[3 * head + 2] = max(limits[END] - _since_origin(reached[sequence], limits), 0)
    return bool(ranges[1, 0])


@lean_kernel
def take_matches(
    buffer: Int64s, found: Int32s, number: int, positions: Int32s, watermarks: Int64s, limits: Int64s
) -> bool:
    """Replace the problem's rows in `found` by places in the buffer, and mark those as spent.

    Return false, and mark none, if an undecided occurrence might still displace one of the matches.
    """
    for match in range(number):
        for event in range(len(found)):
            row = found[event, match] = positions[found[event, match]]
            settled = _since_origin(watermarks[1, buffer[SEQUENCE, row]], limits) - limits[AHEAD]
            if limits[END] and limits[HOLD_BACK] >= 0 and buffer[DATE, row] - limits[ORIGIN] >= settled:
                return False
    for match in range(number):
        for event in range(len(found)):
            buffer[SPENT, found[event, match]] = 1
    return True


@kernel
def may_be_violated(
    buffer: Int64s,
    old_size: int,
    size: int,
    watermarks: Int64s,
    limits: Int64s,
    trigger_types: Flags,
    spent_is_met: bool,
    deadlines: Int64s,
) -> bool:
    """Whether a deadline has just passed in a sequence with a trigger that is not known to be met.

    Each row of `deadlines` is a type and a delay. If there is none, any change to the sequence counts.
    """
    searched, reached, waits = watermarks[0], watermarks[1], np.zeros(watermarks.shape[1], np.bool_)
    for row in range(size):
        sequence, is_met = buffer[SEQUENCE, row], spent_is_met and buffer[SPENT, row]
        if searched[sequence] != _FOREVER and trigger_types[buffer[TYPE, row]] and not is_met:
            oldest = _since_origin(searched[sequence], limits) - limits[BACK] - limits[AHEAD] - 1
            waits[sequence] |= row >= old_size or buffer[DATE, row] - limits[ORIGIN] >= oldest
    for row in range(size):
        sequence = buffer[SEQUENCE, row]
        if not waits[sequence]:
            continue
        if not len(deadlines):
            return True
        before, now = _since_origin(searched[sequence], limits), _since_origin(reached[sequence], limits)
        for number in range(len(deadlines)):
            due = buffer[DATE, row] - limits[ORIGIN] + deadlines[number, 1]
            if (
                deadlines[number, 0] == buffer[TYPE, row]
                and due <= now
                and (row >= old_size or due >= before - 1)
            ):
                return True
    return False
