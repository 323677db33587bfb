"""The kernels that list the occurrences of episodes, and count them under each frequency.

An *occurrence list* pairs start points with the earliest point at which an occurrence from there ends, less
than a window later. Starts increase and ends never decrease. A list has every minimal occurrence, which is
all that a frequency needs; under the "head" frequency it has every start.

An `OccurrenceStack` has a list for each prefix of the current episode, so that episodes in lexicographic
order share their work. An entry's *extent* packs its start (low 32 bits) with the last point that is within a
window of that start (high 32 bits).
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from chronoc.jit import Flags, Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.mining.episodes.index import Points, SymbolIndex, WindowReach
from chronoc.mining.episodes.intrinsics import LANES, add_where_met, popcount
from chronoc.mining.episodes.windows import COVER, DISJOINT, ENDS, SEQUENCES, STARTS, FrequencyMeasure

SYMBOL, WAITS, PREVIOUS = range(3)
"""A *schedule* lists an episode's events in an order in which they can be matched greedily.

For each event it has the symbol, the mask of the events that must come earlier, and the event of the same
symbol that takes its row just before this one does, or -1.
"""

_LOW = 0xFFFFFFFF
_UNKNOWN = 2**63 - 1

KEPT_DEPTH = 12
"""Prefixes up to this length keep their lists. Longer ones alternate between two more rows."""
BLOCK = 512
"""How many occurrences are screened together: few enough to stay in the fastest cache."""


class OccurrenceStack(NamedTuple):
    """One thread's working memory.

    `extents`, `ends` and `sizes` have an occurrence list for each prefix. `upper_bounds`, `marks` and `lanes`
    have an entry for each symbol, and `gains`, `words`, `masks` and `far` one for each occurrence of a block;
    they serve `_screen`. `schedule`, `rows` and `used` have an entry for each event of the episode.
    """

    extents: Int64s
    ends: Points
    sizes: Int64s
    upper_bounds: Int64s
    marks: Int64s
    gains: Int64s
    words: Int64s
    masks: Int64s
    far: Points
    lanes: Int64s
    schedule: Int64s
    rows: Int64s
    used: Int64s

    @classmethod
    def of(cls, index: SymbolIndex, ordered: bool, events: int) -> "OccurrenceStack":
        """For episodes of up to so many `events`. Rows that stay unused cost no memory."""
        sizes, rows = index.sizes(), KEPT_DEPTH + 2
        longest = int(sizes.max(initial=0)) + 1 if ordered else len(index.firsts)
        return cls(
            extents=np.empty((rows, longest), np.int64),
            ends=np.empty((rows, longest), np.uint32),
            sizes=np.zeros(rows, np.int64),
            upper_bounds=np.zeros(len(sizes), np.int64),
            marks=np.zeros(len(sizes), np.int64),
            gains=np.ones(BLOCK, np.int64),
            words=np.zeros(BLOCK, np.int64),
            masks=np.zeros(BLOCK, np.int64),
            far=np.zeros(BLOCK, np.uint32),
            lanes=np.zeros(len(sizes) + LANES, np.int64),
            schedule=np.zeros((1, events, 3), np.int64),
            rows=np.zeros(events, np.int64),
            used=np.zeros(events, np.int64),
        )


@kernel_step
def _bitmap_rank(ranks: Int64s, point: int) -> int:
    word = ranks[uint32(point >> 5)]
    return uint32((word >> 32) + popcount(word & ((1 << (point & 31)) - 1)))  # type: ignore[no-any-return]


@inlined_step
def _rank(index: SymbolIndex, symbol: int, point: int) -> int:
    """The position in `index.points` of the symbol's first point at or after `point`."""
    if index.table[symbol] >= 0:
        return _bitmap_rank(index.ranks[index.table[symbol]], point)
    low, size = index.starts[symbol], index.starts[symbol + 1] - index.starts[symbol]
    while size > 1:
        half = size >> 1
        low += half * (index.points[low + half - 1] < point)
        size -= half
    return low  # type: ignore[no-any-return]


@kernel_step
def _first_reaching(extents: Int64s, low: int, size: int, point: int) -> int:
    """The first entry after `low` whose extent reaches `point`, or `size`, by exponential search."""
    stride = 1
    while low + stride < size and extents[low + stride] >> 32 < point:
        low += stride
        stride *= 2
    while stride > 1:
        stride >>= 1
        if low + stride < size and extents[low + stride] >> 32 < point:
            low += stride
    return low + 1


@kernel_step
def _list_symbol(index: SymbolIndex, reach: WindowReach, stack: OccurrenceStack, symbol: int) -> int:
    """List the occurrences of one symbol in row 1 of the stack. Return their number."""
    first = index.starts[symbol]
    size: int = index.starts[symbol + 1] - 1 - first
    for entry in range(size):
        point = index.points[first + entry]
        stack.extents[1, entry], stack.ends[1, entry] = int64(reach.ahead[point]) << 32 | int64(point), point
    return size


@kernel_step
def _list_serial(index: SymbolIndex, stack: OccurrenceStack, depth: int, symbol: int, spare: int) -> int:
    """List the episode at `depth` followed by `symbol`, where `spare` more points still fit in the window."""
    source, target = _row(depth), _row(depth + 1)
    extents, ends, size = stack.extents[source], stack.ends[source], stack.sizes[source]
    new_extents, new_ends, points = stack.extents[target], stack.ends[target], index.points
    found = entry = 0
    if index.table[symbol] >= 0:
        ranks = index.ranks[index.table[symbol]]
        for entry in range(size):  # No branch here, as it would be mispredicted.
            extent, end = extents[entry], points[_bitmap_rank(ranks, int64(ends[entry]) + 1)]
            new_extents[uint64(found)], new_ends[uint64(found)] = extent, end
            found += int64(end) + spare <= extent >> 32
        return found
    while entry < size:
        end = points[_rank(index, symbol, int64(ends[entry]) + 1)]
        if int64(end) + spare <= extents[entry] >> 32:
            new_extents[found], new_ends[found] = extents[entry], end
            found, entry = found + 1, entry + 1
        else:
            entry = _first_reaching(extents, entry, size, int64(end) + spare)
    return found


@kernel_step
def _keep_minimal(stack: OccurrenceStack, row: int) -> None:
    """Of the entries that share an end, keep the last."""
    extents, ends = stack.extents[row], stack.ends[row]
    kept, previous = 0, -1
    for entry in range(stack.sizes[row]):
        end = int64(ends[entry])
        kept += end != previous
        extents[uint64(kept - 1)], ends[uint64(kept - 1)], previous = extents[entry], end, end
    stack.sizes[row] = kept


@inlined_step
def _earliest(
    index: SymbolIndex, stack: OccurrenceStack, schedule: Int64s, size: int, start: int
) -> tuple[int, int]:
    """The first and last point of a schedule's earliest occurrence from `start`, or two sentinels."""
    never = len(index.firsts) - 1
    first, last = never, start
    for event in range(size):
        ready, waits, previous = start, schedule[event, WAITS], schedule[event, PREVIOUS]
        while waits:
            awaited = popcount((waits & -waits) - 1)
            ready = max(ready, int64(index.points[stack.rows[awaited]]) + 1)
            waits &= waits - 1
        row, used = int64(_rank(index, schedule[event, SYMBOL], ready)), 1
        if previous >= 0 and row <= stack.rows[previous]:
            row, used = stack.rows[previous], stack.used[previous] + 1
            if used > index.copies[row]:
                row, used = row + 1, 1
        stack.rows[event], stack.used[event] = row, used
        point = int64(index.points[row])
        if point == never:
            return never, never
        first, last = min(first, point), max(last, point)
    return first, last


@kernel_step
def _list_scheduled(
    index: SymbolIndex, reach: WindowReach, stack: OccurrenceStack, depth: int, size: int, schedules: Int64s
) -> None:
    """List the episode of `size` events that occurs wherever one of the `schedules` does.

    The list of one of its subepisodes, at `depth`, tells where to look.
    """
    source, target = _row(depth), _row(depth + 1)
    extents, ends, guides = stack.extents[source], stack.ends[source], stack.sizes[source]
    never = len(reach.ahead)
    found = start = guide = 0
    while True:
        while guide < guides and extents[guide] & _LOW < start:
            guide += 1
        if guide == guides:
            break
        start = max(start, int64(reach.behind[ends[guide]]))
        first = last = never
        for schedule in range(len(schedules)):
            begins, finishes = _earliest(index, stack, schedules[schedule], size, start)
            if finishes < last:
                first, last = begins, finishes
        if last == never:
            break
        start = int64(reach.behind[last])
        if start <= first:
            stack.extents[target, found] = int64(reach.ahead[first]) << 32 | first
            stack.ends[target, found] = last
            found += 1
            start = first + 1
    stack.sizes[target] = found


@kernel_step
def _row(depth: int) -> int:
    return depth if depth < KEPT_DEPTH else KEPT_DEPTH + depth % 2


@kernel_step
def _push(
    index: SymbolIndex,
    reach: WindowReach,
    stack: OccurrenceStack,
    ordered: bool,
    depth: int,
    symbol: int,
    spare: int,
) -> int:
    """Extend the episode of `depth` symbols that is on the stack by `symbol`. Return the row of its list."""
    target, schedule = _row(depth + 1), stack.schedule
    schedule[0, depth, SYMBOL] = symbol
    schedule[0, depth, PREVIOUS] = depth - 1 if depth and schedule[0, depth - 1, SYMBOL] == symbol else -1
    if depth == 0:
        stack.sizes[target] = _list_symbol(index, reach, stack, symbol)
    elif ordered:
        stack.sizes[target] = _list_serial(index, stack, depth, symbol, spare)
    else:
        _list_scheduled(index, reach, stack, depth, depth + 1, schedule)
    return target


@kernel_step
def _load(
    index: SymbolIndex,
    reach: WindowReach,
    stack: OccurrenceStack,
    ordered: bool,
    minimal: bool,
    episodes: Int32s,
    at: int,
) -> int:
    """Put `episodes[at]` on the stack, reusing the prefix shared with the one before. Return its row."""
    size, shared = episodes.shape[1], 0
    while at and shared < size and episodes[at, shared] == episodes[at - 1, shared]:
        shared += 1
    for depth in range(shared if shared == size else min(shared, KEPT_DEPTH - 1), size):
        row = _push(index, reach, stack, ordered, depth, int64(episodes[at, depth]), size - depth)
        if minimal and depth:
            _keep_minimal(stack, row)
    return _row(size)


@kernel_step
def _count_list(method: int, measure: FrequencyMeasure, extents: Int64s, ends: Points) -> int:
    """Count an occurrence list by the method `method`."""
    total, latest = 0, -1
    if method == STARTS:
        return len(ends)
    if method == ENDS:
        for end in ends:
            total += int64(end) != latest
            latest = int64(end)
    elif method == SEQUENCES:
        for end in ends:
            if end > latest:
                total, latest = total + 1, measure.closed[end]
    elif method == DISJOINT:
        for entry in range(len(ends)):
            free = extents[entry] & _LOW > latest
            total += free
            latest = max(latest, int64(ends[entry]) * free)
    else:
        for entry in range(len(ends)):
            opened = measure.opened[uint32(extents[entry])]
            total += opened - max(latest, measure.closed[ends[entry]])
            latest = opened
    return total


@kernel_step
def _write_counts(measure: FrequencyMeasure, stack: OccurrenceStack, row: int, counts: Int64s) -> int:
    """Write the count and the bound of a list in each group to `counts`. Return the sum of the bounds."""
    extents, ends, size = stack.extents[row], stack.ends[row], stack.sizes[row]
    total = low = 0
    for group in range(len(counts)):
        high = low if group + 1 < len(counts) else size
        while high < size and ends[high] < measure.groups[group + 1]:
            high += 1
        count = bound = _count_list(measure.method, measure, extents[low:high], ends[low:high])
        if measure.bound != measure.method:
            bound = _count_list(measure.bound, measure, extents[low:high], ends[low:high])
        counts[group, 0], counts[group, 1] = count, bound
        total += bound
        low = high
    return total


@kernel_step
def _extension_range(reach: WindowReach, ordered: bool, extent: int, end: int) -> tuple[int, int]:
    """The range of points at which one more event can join an occurrence."""
    return int64(end) + 1 if ordered else int64(reach.behind[end]), (extent >> 32) + 1


@kernel_step
def _scan(
    index: SymbolIndex,
    reach: WindowReach,
    stack: OccurrenceStack,
    ordered: bool,
    extents: Int64s,
    ends: Points,
) -> None:
    """Read each entry's extension range, and add its gain to the upper bound of every symbol there."""
    for entry in range(len(extents)):
        low, high = _extension_range(reach, ordered, extents[entry], ends[entry])
        for symbol in index.held[index.firsts[low] : index.firsts[high]]:
            stack.upper_bounds[symbol] += stack.gains[entry] * (stack.marks[symbol] != extents[entry])
            stack.marks[symbol] = extents[entry]


@kernel_step
def _probe(
    index: SymbolIndex,
    reach: WindowReach,
    stack: OccurrenceStack,
    ordered: bool,
    extents: Int64s,
    ends: Points,
    options: Int32s,
    hopeless: int,
) -> None:
    """As `_scan`, from the bitmaps, `LANES` symbols at a time. Skips bounds of `hopeless` or less."""
    words, masks, far, distant = stack.words[: len(extents)], stack.masks, stack.far, 0
    for entry in range(len(extents)):
        low, high = _extension_range(reach, ordered, extents[entry], ends[entry])
        near = (low & 31) + high - low < 64
        words[entry], masks[entry] = low >> 5, ((int64(near) << (high - low & 63)) - near) << (low & 31)
        far[uint64(distant)] = entry
        distant += not near
    for symbol in options:
        stack.lanes[max(index.table[symbol], 0)] = -1
    for symbol in options:
        place = index.table[symbol]
        if place < 0 or stack.upper_bounds[symbol] <= hopeless:
            continue
        if stack.lanes[place] < 0:
            lanes = stack.lanes[place - place % LANES :][:LANES]
            lanes[:] = 0
            add_where_met(lanes, index.bits[place // LANES], words, masks, stack.gains)
        total, ranks = stack.lanes[place], index.ranks[place]
        for entry in far[:distant]:
            low, high = _extension_range(reach, ordered, extents[entry], ends[entry])
            total += stack.gains[entry] * (_bitmap_rank(ranks, low) < _bitmap_rank(ranks, high))
        stack.upper_bounds[symbol] += total


@kernel_step
def _screen(
    index: SymbolIndex,
    reach: WindowReach,
    measure: FrequencyMeasure,
    stack: OccurrenceStack,
    ordered: bool,
    row: int,
    options: Int32s,
    threshold: int,
) -> None:
    """Bound the count of a list's episode when it is extended by each of the `options`.

    The bounds go to `stack.upper_bounds`, with `_UNKNOWN` where there is none. A bound is the sum of the
    gains of the entries that have the symbol in their extension range; under the "head" frequency it is the
    count itself. A bound below `threshold` shows only that the count is below it too.
    """
    size, gains = stack.sizes[row], stack.gains
    extents, ends = stack.extents[row][:size], stack.ends[row][:size]
    scan_cost = cost_each = latest = 0
    for entry in range(0, size, 64):
        low, high = _extension_range(reach, ordered, extents[entry], ends[entry])
        scan_cost += (index.firsts[high] - index.firsts[low] + 4) * LANES
    for symbol in options:
        cost_each += 1 if index.table[symbol] >= 0 else LANES * (4 if ordered else 16)
    scanning = scan_cost < cost_each * (size + 63 >> 6)
    for symbol in options:
        stack.upper_bounds[symbol] = 0 if scanning or index.table[symbol] >= 0 else _UNKNOWN
        stack.marks[symbol] = -1
    for first in range(0, size, len(gains)):
        block, block_ends = extents[first : first + len(gains)], ends[first : first + len(gains)]
        for entry in range(len(block) if measure.bound == COVER else 0):
            opened = measure.opened[uint32(block[entry])]
            soonest = min(int64(block_ends[entry]) + ordered, block[entry] >> 32)
            gains[entry] = opened - max(latest, measure.closed[uint64(soonest)])
            latest = opened * measure.sliding
        if scanning:
            _scan(index, reach, stack, ordered, block, block_ends)
        else:
            hopeless = -1 if measure.bound == COVER else threshold - (size - first) - 1
            _probe(index, reach, stack, ordered, block, block_ends, options, hopeless)


@lean_kernel
def count_extensions(
    index: SymbolIndex,
    reach: WindowReach,
    measure: FrequencyMeasure,
    stack: OccurrenceStack,
    ordered: bool,
    prefixes: Int32s,
    choices: Int32s,
    spans: Int64s,
    threshold: int,
    stop: Flags,
    picks: Int64s,
    counts: Int64s,
) -> int:
    """Count each prefix p extended by each symbol of `choices[spans[p, 0]:spans[p, 1]]`.

    The symbol must come later if `ordered`. Candidates whose bound reaches `threshold` are written to
    `picks`, as (p, symbol), and to `counts`. Return their number.
    """
    found, depth = 0, prefixes.shape[1]
    exact = measure.method == STARTS and counts.shape[1] == 1
    for prefix in range(len(prefixes)):
        source = _load(index, reach, stack, ordered, measure.method != STARTS, prefixes, prefix)
        options = choices[spans[prefix, 0] : spans[prefix, 1]]
        if depth:
            _screen(index, reach, measure, stack, ordered, source, options, threshold)
        for symbol in options:
            upper_bound = stack.upper_bounds[symbol] if depth else _UNKNOWN
            if stop[0] or upper_bound < threshold:
                continue
            if exact and upper_bound != _UNKNOWN:
                counts[found, 0, 0] = counts[found, 0, 1] = upper_bound
            else:
                row = _push(index, reach, stack, ordered, depth, int64(symbol), int64(0))
                if _write_counts(measure, stack, row, counts[found]) < threshold:
                    continue
            picks[found, 0], picks[found, 1] = prefix, symbol
            found += 1
        if stop[0]:
            break
    return found


@lean_kernel
def count_schedules(
    index: SymbolIndex,
    reach: WindowReach,
    measure: FrequencyMeasure,
    stack: OccurrenceStack,
    multisets: Int32s,
    schedules: Int64s,
    firsts: Int64s,
    stop: Flags,
    counts: Int64s,
) -> None:
    """Count each episode e: the symbols `multisets[e]`, under `schedules[firsts[e]:firsts[e + 1]]`."""
    size = multisets.shape[1]
    ordered = len(schedules) < 0  # Always false. A literal would compile each helper again.
    for episode in range(len(multisets)):
        if stop[0]:
            return
        _load(index, reach, stack, ordered, not ordered, multisets, episode)
        _list_scheduled(index, reach, stack, size, size, schedules[firsts[episode] : firsts[episode + 1]])
        _write_counts(measure, stack, _row(size + 1), counts[episode])
