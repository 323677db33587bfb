"""The kernels that keep one chronicle's rows in a buffer, and lay them out as the recogniser's domains.

A *group* is a sequence, or a key within one. `watermarks` has three rows, with each sequence's `searched`,
`reached` and `keeps_from`. `groups` has two, with each group's latest row and a scratch value, which is
`_FOREVER` between calls.
"""

from chronoc.jit import Flags, Int32s, Int64s, inlined_step, lean_kernel

# These are repeated here because Numba's cache does not notice a change to an imported constant.
_FOREVER, _UNBOUNDED = 2**63 - 1, 2**62

SPENT, UNMET, GROUP, DOMAINS, PREVIOUS, CLOSER, TRIGGER, ORDER, DATE, TYPE, SEQUENCE, ROW, CELLS = range(13)
"""The columns of a buffer, each of which is one row of a two-dimensional array.

New rows have the columns from `DATE` on, and a code for each attribute from `CELLS` on. `UNMET` marks the
triggers that are not known to be met. `DOMAINS` has a bit for each domain that takes the row. `PREVIOUS`
links it to the row before it by date in its group, or is -1.

Three columns are lists of places in the buffer. `CLOSER` has the rows that may yet end a new match, `TRIGGER`
those that may yet be violated, and `ORDER` is scratch.
"""
SIZE, CLOSERS, TRIGGERS = range(3)
"""The indexes of `sizes`: the number of rows, and the lengths of those lists."""
ORIGIN, END, BACK, AHEAD, HOLD_BACK, CLOSING, TRIGGERING = range(7)
"""The indexes of `limits`, in ticks. The problem's dates count from `ORIGIN`, and are observed for `END`.

`END` is 0 if the chronicle has no count. `BACK` and `AHEAD` are its horizon. A match must end `HOLD_BACK`
before the watermark, unless that is negative. The last two have the bits of the domains that can end a match,
and of the trigger's.
"""
NO_SEARCH, SEARCH, TOO_DISORDERED = range(3)
"""What `append_rows` returns."""
ALWAYS = _FOREVER
"""The delay of a deadline that passes whenever time moves."""
_MOVES_PER_ROW = 64


@lean_kernel
def select_rows(
    dates: Int64s, types: Int32s, sequences: Int32s, first_row: int, rows: Int64s
) -> tuple[int, int, int]:
    """Fill `rows` with those whose type is not 0. Return their number, and the extremes of all dates."""
    size, first, last = 0, dates[0], dates[0]
    for row in range(len(dates)):
        first, last = min(first, dates[row]), max(last, dates[row])
        rows[size, 0], rows[size, TYPE - DATE] = dates[row], types[row]
        rows[size, SEQUENCE - DATE], rows[size, ROW - DATE] = sequences[row], first_row + row
        size += types[row] != 0
    return size, first, last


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


@inlined_step
def _list_row(buffer: Int64s, row: int, sizes: Int64s, limits: Int64s) -> None:
    buffer[CLOSER, sizes[CLOSERS]] = buffer[TRIGGER, sizes[TRIGGERS]] = row
    sizes[CLOSERS] += buffer[DOMAINS, row] & limits[CLOSING] != 0
    sizes[TRIGGERS] += buffer[UNMET, row]


@lean_kernel
def chain_rows(buffer: Int64s, sizes: Int64s, groups: Int64s, order: Int64s, limits: Int64s) -> None:
    """Fill in `PREVIOUS`, the lists and each group's latest row, for the rows that `order` sorts by date."""
    for row in order:
        if buffer[DOMAINS, row]:
            buffer[PREVIOUS, row], groups[0, buffer[GROUP, row]] = groups[0, buffer[GROUP, row]], row
            _list_row(buffer, row, sizes, limits)


@inlined_step
def _can_close(buffer: Int64s, row: int, watermarks: Int64s, limits: Int64s) -> bool:
    low, high = _window(watermarks[0, buffer[SEQUENCE, row]], watermarks[1, buffer[SEQUENCE, row]], limits)
    return bool(low <= buffer[DATE, row] - limits[ORIGIN] <= high)


@lean_kernel
def append_rows(
    rows: Int64s,
    keyed: Int64s,
    watermarks: Int64s,
    buffer: Int64s,
    sizes: Int64s,
    groups: Int64s,
    domains_of: Int64s,
    limits: Int64s,
) -> int:
    """Append the `rows` whose type has any bit in `domains_of`, and say whether a row can end a new match.

    Unless it is empty, `keyed` has each row's group, and the bits of the domains whose conditions it meets.
    After `TOO_DISORDERED`, the rows must be linked again.
    """
    moves = _MOVES_PER_ROW * (len(rows) + _MOVES_PER_ROW)
    for number in range(len(rows)):
        row, group, domains = (
            sizes[SIZE],
            rows[number, SEQUENCE - DATE],
            domains_of[rows[number, TYPE - DATE]],
        )
        if not domains:
            continue
        if keyed.shape[1]:
            group, domains = keyed[0, number], domains & keyed[1, number]
        for column in range(rows.shape[1]):
            buffer[DATE + column, row] = rows[number, column]
        buffer[SPENT, row], buffer[UNMET, row] = 0, domains & limits[TRIGGERING] != 0
        buffer[GROUP, row], buffer[DOMAINS, row], sizes[SIZE] = group, domains, row + 1
        if not domains:
            continue
        later, earlier = -1, groups[0, group]
        while earlier >= 0 and buffer[DATE, earlier] > buffer[DATE, row] and moves:
            later, earlier, moves = earlier, buffer[PREVIOUS, earlier], moves - 1
        if later < 0:
            groups[0, group] = row
        else:
            buffer[PREVIOUS, later] = row
        buffer[PREVIOUS, row] = earlier
        _list_row(buffer, row, sizes, limits)
    closers, sizes[CLOSERS], outcome = sizes[CLOSERS], 0, NO_SEARCH
    for place in range(closers):
        row = buffer[CLOSER, place]
        oldest = _since_origin(watermarks[2, buffer[SEQUENCE, row]], limits) - limits[AHEAD]
        is_due = _can_close(buffer, row, watermarks, limits)
        if not buffer[SPENT, row] and (is_due or buffer[DATE, row] - limits[ORIGIN] >= oldest):
            buffer[CLOSER, sizes[CLOSERS]] = row
            sizes[CLOSERS] += 1
            outcome = SEARCH if is_due else outcome
    return outcome if moves else TOO_DISORDERED


@lean_kernel
def lay_out(
    watermarks: Int64s,
    buffer: Int64s,
    sizes: Int64s,
    groups: Int64s,
    limits: Int64s,
    ranks: Int32s,
    dates: Int64s,
    positions: Int32s,
    starts: Int64s,
    spent: Flags,
) -> None:
    """Fill the domains, from their `starts`, with the recent rows of the groups that can end a new match."""
    first, closers = sizes[SIZE], buffer[CLOSER, : sizes[CLOSERS]]
    for closer in closers:
        group, sequence = buffer[GROUP, closer], buffer[SEQUENCE, closer]
        if groups[1, group] == _FOREVER and _can_close(buffer, closer, watermarks, limits):
            low, _ = _window(watermarks[0, sequence], watermarks[1, sequence], limits)
            row, groups[1, group] = groups[0, group], sizes[SIZE] - first
            while row >= 0 and buffer[DATE, row] - limits[ORIGIN] >= low - limits[BACK]:
                first -= 1
                buffer[ORDER, first], row = row, buffer[PREVIOUS, row]
    end = 0
    for domain in range(len(starts) - 1):
        for row in buffer[ORDER, first : sizes[SIZE]]:
            positions[end] = row
            end += buffer[DOMAINS, row] >> domain & 1
        starts[domain + 1] = end
    for place in range(end):
        row = positions[place]
        ranks[place] = sizes[SIZE] - groups[1, buffer[GROUP, row]]
        dates[place], spent[row] = buffer[DATE, row] - limits[ORIGIN], buffer[SPENT, row] != 0
    for closer in closers:
        groups[1, buffer[GROUP, closer]] = _FOREVER


@lean_kernel
def set_ranges(
    watermarks: Int64s,
    buffer: Int64s,
    limits: Int64s,
    positions: Int32s,
    starts: Int64s,
    domain_of: Int64s,
    only_unsettled: bool,
    ranges: Int64s,
    ahead: Int64s,
    windows: Int64s,
) -> bool:
    """Give a problem each slot's begin and end, and its windows. Return whether the first event has a row.

    With `only_unsettled`, it looks for the matches whose counts' periods may not have passed.
    """
    for slot in range(len(domain_of)):
        ahead[slot] = ranges[0, slot] = starts[domain_of[slot]]
        ranges[1, slot] = starts[domain_of[slot] + 1]
    for head in range(ranges[0, 0], ranges[1, 0]):
        sequence = buffer[SEQUENCE, positions[head]]
        reached = watermarks[1, sequence]
        low, high = _window(reached if only_unsettled else watermarks[0, sequence], reached, limits)
        lag = 0 if only_unsettled else max(limits[END] - _since_origin(reached, limits), 0)
        windows[3 * head], windows[3 * head + 1], windows[3 * head + 2] = low, high, lag
    return bool(ranges[1, 0] > ranges[0, 0])


@inlined_step
def _is_settled(buffer: Int64s, rows: Int32s, positions: Int32s, watermarks: Int64s, limits: Int64s) -> bool:
    """Whether a match ends so early that every occurrence before it is decided."""
    settled = _since_origin(watermarks[1, buffer[SEQUENCE, positions[rows[0]]]], limits) - limits[AHEAD]
    last = 0
    for row in rows:
        last = max(last, buffer[DATE, positions[row]] - limits[ORIGIN])
    return bool(last < settled)


@lean_kernel
def free_unsettled(
    buffer: Int64s,
    found: Int32s,
    number: int,
    positions: Int32s,
    watermarks: Int64s,
    limits: Int64s,
    spent: Flags,
) -> bool:
    """Clear `spent` for the rows of the matches that are not settled. Return whether there is any."""
    any_unsettled = False
    for match in range(number):
        if not _is_settled(buffer, found[:, match], positions, watermarks, limits):
            any_unsettled = True
            for row in found[:, match]:
                spent[positions[row]] = False
    return any_unsettled


@lean_kernel
def keep_certain(
    buffer: Int64s,
    found: Int32s,
    number: int,
    positions: Int32s,
    watermarks: Int64s,
    limits: Int64s,
    ranks: Int32s,
    possible: Int32s,
    others: int,
) -> int:
    """Keep the matches that are settled, or precede every undecided one of the `possible`. Count them."""
    kept, other, blocked = 0, 0, -1
    for match in range(number):
        if not _is_settled(buffer, found[:, match], positions, watermarks, limits):
            rank = ranks[found[0, match]]
            while other < others and ranks[possible[0, other]] < rank:
                other += 1
            for event in range(len(found)):
                if other == others or possible[event, other] != found[event, match]:
                    blocked = rank
            if blocked == rank:
                continue
            other += 1
        for event in range(len(found)):
            found[event, kept] = found[event, match]
        kept += 1
    return kept


@lean_kernel
def may_be_violated(
    watermarks: Int64s,
    buffer: Int64s,
    sizes: Int64s,
    groups: Int64s,
    limits: Int64s,
    old_size: int,
    deadlines: Int64s,
) -> bool:
    """Whether a deadline has just passed for a trigger that is not known to be met. See `deadlines_of`.

    The rows from `old_size` on are new. The list of triggers loses those that are met or too old.
    """
    number, sizes[TRIGGERS], is_due = sizes[TRIGGERS], 0, False
    for place in range(number):
        row = buffer[TRIGGER, place]
        date, searched = buffer[DATE, row] - limits[ORIGIN], watermarks[0, buffer[SEQUENCE, row]]
        oldest = _since_origin(searched, limits) - limits[BACK] - limits[AHEAD] - 1
        if buffer[UNMET, row] and (searched == _FOREVER or row >= old_size or date >= oldest):
            buffer[TRIGGER, sizes[TRIGGERS]] = row
            sizes[TRIGGERS] += 1
            if searched != _FOREVER:
                groups[1, buffer[GROUP, row]] = min(groups[1, buffer[GROUP, row]], date)
    for trigger in buffer[TRIGGER, : sizes[TRIGGERS]]:
        group, sequence = buffer[GROUP, trigger], buffer[SEQUENCE, trigger]
        row, earliest, groups[1, group] = groups[0, group], groups[1, group], _FOREVER
        before = _since_origin(watermarks[0, sequence], limits)
        now = _since_origin(watermarks[1, sequence], limits)
        while row >= 0 and not is_due and buffer[DATE, row] - limits[ORIGIN] >= earliest - limits[BACK]:
            date = buffer[DATE, row] - limits[ORIGIN]
            for deadline in range(len(deadlines)):
                domain, lead, delay = deadlines[deadline, 0], deadlines[deadline, 1], deadlines[deadline, 2]
                applies = buffer[UNMET, row] if domain < 0 else buffer[DOMAINS, row] >> domain & 1
                if applies and date >= earliest - lead:
                    is_new = row >= old_size or trigger >= old_size
                    is_due |= delay == ALWAYS or (
                        date + delay <= now and (is_new or date + delay >= before - 1)
                    )
            row = buffer[PREVIOUS, row]
    return is_due
