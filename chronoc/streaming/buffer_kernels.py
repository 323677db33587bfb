"""The kernels that keep one chronicle's rows in a buffer, and lay them out as the recogniser's domains."""

import numpy as np

from chronoc.jit import Flags, Int32s, Int64s, inlined_step, kernel, lean_kernel

# These are repeated here because Numba's cache does not notice a change to an imported constant.
_FOREVER, _UNBOUNDED = 2**63 - 1, 2**62

DATE, TYPE, SEQUENCE, ROW, SPENT = range(5)
"""The columns of a buffer, each of which is one row of a two-dimensional array."""
ORIGIN, END, BACK, AHEAD, HOLD_BACK = range(5)
"""The indexes of `limits`, in ticks. The problem's dates count from `ORIGIN`, and are observed for `END`.

`END` is 0 if the chronicle has no count. `BACK` and `AHEAD` are its horizon. A match must end `HOLD_BACK`
before the watermark, unless that is negative.
"""
NO_SEARCH, SEARCH, TOO_DISORDERED = range(3)
"""What `lay_out` returns."""
_MOVES_PER_ROW = 64


@lean_kernel
def extremes(dates: Int64s) -> tuple[int, int]:
    first = last = dates[0]
    for date in dates:
        first, last = min(first, date), max(last, date)
    return first, last


@lean_kernel
def append_rows(
    buffer: Int64s, size: int, own_types: Int32s, dates: Int64s, types: Int32s, sequences: Int32s, first: int
) -> int:
    """Append the rows whose type has an entry in `own_types` that is not negative. Return the new size."""
    for row in range(len(dates)):
        buffer[DATE, size], buffer[TYPE, size] = dates[row], own_types[types[row]]
        buffer[SEQUENCE, size], buffer[ROW, size], buffer[SPENT, size] = sequences[row], first + row, 0
        size += own_types[types[row]] >= 0
    return size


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


@kernel
def lay_out(
    buffer: Int64s,
    size: int,
    searched: Int64s,
    reached: Int64s,
    limits: Int64s,
    closes: Flags,
    takes: Flags,
    domain_of: Int64s,
    groups: Int32s,
    dates: Int64s,
    positions: Int32s,
    ranges: Int64s,
    windows: Int64s,
    spent: Flags,
) -> int:
    """Fill a problem with the recent rows of the sequences in which some row can close a new match.

    `closes` marks the types that can end a match, and `takes` the types of each domain. `domain_of` gives
    each slot's domain. `ranges` gets each slot's begin and end.
    """
    starts, number = np.empty(0, np.int64), 0
    for row in range(size):
        sequence = buffer[SEQUENCE, row]
        low, high = _window(searched[sequence], reached[sequence], limits)
        date = buffer[DATE, row] - limits[ORIGIN]
        if (low <= date) & (date <= high) & closes[buffer[TYPE, row]] & (buffer[SPENT, row] == 0):
            if not number:
                starts = np.full(len(searched), -1, np.int64)
            starts[sequence], number = 0, 1
    if not number:
        return NO_SEARCH

    chosen, number = np.empty(size, np.int64), 0
    for row in range(size):
        sequence = buffer[SEQUENCE, row]
        low, _ = _window(searched[sequence], reached[sequence], limits)
        wanted = (starts[sequence] >= 0) & (buffer[DATE, row] - limits[ORIGIN] >= low - limits[BACK])
        chosen[number] = row
        number += wanted
        starts[sequence] += wanted
    # A counting sort by sequence, then an insertion sort by date, since rows come nearly in order.
    total = 0
    for sequence in range(len(starts)):
        starts[sequence], total = total, total + max(starts[sequence], 0)
    order, moves = np.empty(number, np.int64), 0
    for row in chosen[:number]:
        order[starts[buffer[SEQUENCE, row]]] = row
        starts[buffer[SEQUENCE, row]] += 1
    for place in range(1, number):
        row, to = order[place], place
        while (
            to
            and buffer[DATE, order[to - 1]] > buffer[DATE, row]
            and buffer[SEQUENCE, order[to - 1]] == buffer[SEQUENCE, row]
        ):
            order[to], to, moves = order[to - 1], to - 1, moves + 1
        order[to] = row
        if moves > _MOVES_PER_ROW * size:
            return TOO_DISORDERED

    end = 0
    for domain in range(len(takes)):
        begin = end
        for row in order:
            positions[end] = row
            end += takes[domain, buffer[TYPE, row]]
        for slot in range(len(domain_of)):
            if domain_of[slot] == domain:
                ranges[0, slot], ranges[1, slot] = begin, end
    for place in range(end):
        row = positions[place]
        groups[place], dates[place] = buffer[SEQUENCE, row], buffer[DATE, row] - limits[ORIGIN]
        spent[row] = buffer[SPENT, row] != 0
    for head in range(ranges[1, 0]):
        sequence = groups[head]
        windows[3 * head], windows[3 * head + 1] = _window(searched[sequence], reached[sequence], limits)
        windows[3 * head + 2] = max(limits[END] - _since_origin(reached[sequence], limits), 0)
    return SEARCH


@lean_kernel
def take_matches(
    buffer: Int64s, found: Int32s, number: int, positions: Int32s, reached: Int64s, limits: Int64s
) -> bool:
    """Replace the problem's rows in `found` by places in the buffer, and mark those as spent.

    Return false, and mark none, if an undecided occurrence might still displace one of the matches.
    """
    for match in range(number):
        for event in range(len(found)):
            row = found[event, match] = positions[found[event, match]]
            settled = _since_origin(reached[buffer[SEQUENCE, row]], limits) - limits[AHEAD]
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
    searched: Int64s,
    reached: Int64s,
    limits: Int64s,
    trigger_types: Flags,
    spent_is_met: bool,
    deadlines: Int64s,
) -> bool:
    """Whether a deadline has just passed in a sequence with a trigger that is not known to be met.

    Each row of `deadlines` is a type and a delay. If there is none, any change to the sequence counts.
    """
    waits = np.zeros(len(searched), np.bool_)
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
