"""The kernels that list the occurrences of episodes, and count them under each frequency.

An *occurrence list* gives, for some start slots, the earliest slot at which an occurrence from there ends,
if that is less than a window later. Starts rise and ends never fall. A list holds every minimal occurrence,
which is all that a frequency needs; under `head` it holds every start.

Lists live in the rows of a `Stack`, one for each prefix of the episode in hand, so that episodes in
lexicographic order share their work. A *head* packs a start (low half) with the last slot in its reach.
"""

from numba import int64, uint32, uint64

from chronoc.jit import Flags, Int32s, Int64s, inlined_step, kernel_step, lean_kernel
from chronoc.mining.episodes.slots import (
    KEPT_DEPTH,
    LANES,
    Letters,
    Reach,
    Slots,
    Stack,
    add_where_met,
    popcount,
)
from chronoc.mining.episodes.windows import COVER, DISJOINT, ENDS, SEQUENCES, STARTS, Scale

LETTER, WAITS, PREVIOUS = range(3)
"""A *plan* is an episode's events, each after those it depends on. For each: its letter, the mask of
those that it must follow, and the event of the same letter whose row comes just before its own, or -1."""

_LOW = 0xFFFFFFFF
_UNKNOWN = 2**63 - 1


@kernel_step
def _tabled_rank(ranks: Int64s, slot: int) -> int:
    word = ranks[uint32(slot >> 5)]
    return uint32((word >> 32) + popcount(word & ((1 << (slot & 31)) - 1)))  # type: ignore[no-any-return]


@inlined_step
def _rank(letters: Letters, letter: int, slot: int) -> int:
    """The place in `letters.slots` of the letter's first slot from `slot` on."""
    if letters.table[letter] >= 0:
        return _tabled_rank(letters.ranks[letters.table[letter]], slot)
    low, size = letters.starts[letter], letters.starts[letter + 1] - letters.starts[letter]
    while size > 1:
        half = size >> 1
        low += half * (letters.slots[low + half - 1] < slot)
        size -= half
    return low  # type: ignore[no-any-return]


@kernel_step
def _first_reaching(heads: Int64s, low: int, size: int, slot: int) -> int:
    """The first entry after `low` whose reach includes `slot`, or `size`."""
    stride = 1
    while low + stride < size and heads[low + stride] >> 32 < slot:
        low += stride
        stride *= 2
    while stride > 1:
        stride >>= 1
        if low + stride < size and heads[low + stride] >> 32 < slot:
            low += stride
    return low + 1


@kernel_step
def _begin(letters: Letters, reach: Reach, stack: Stack, letter: int) -> int:
    first = letters.starts[letter]
    size: int = letters.starts[letter + 1] - 1 - first
    for entry in range(size):
        slot = letters.slots[first + entry]
        stack.heads[1, entry], stack.ends[1, entry] = int64(reach.ahead[slot]) << 32 | int64(slot), slot
    return size


@kernel_step
def _follow(letters: Letters, stack: Stack, depth: int, letter: int, spare: int) -> int:
    """List the episode at `depth` followed by `letter`, where that leaves `spare` slots in reach."""
    source, target = _row(depth), _row(depth + 1)
    heads, ends, size = stack.heads[source], stack.ends[source], stack.sizes[source]
    new_heads, new_ends, slots = stack.heads[target], stack.ends[target], letters.slots
    found = entry = 0
    if letters.table[letter] >= 0:
        ranks = letters.ranks[letters.table[letter]]
        for entry in range(size):  # no branch here, as it would be mispredicted
            head, end = heads[entry], slots[_tabled_rank(ranks, int64(ends[entry]) + 1)]
            new_heads[uint64(found)], new_ends[uint64(found)] = head, end
            found += int64(end) + spare <= head >> 32
        return found
    while entry < size:
        end = slots[_rank(letters, letter, int64(ends[entry]) + 1)]
        if int64(end) + spare <= heads[entry] >> 32:
            new_heads[found], new_ends[found] = heads[entry], end
            found, entry = found + 1, entry + 1
        else:
            entry = _first_reaching(heads, entry, size, int64(end) + spare)
    return found


@kernel_step
def _keep_minimal(stack: Stack, row: int) -> None:
    """Of the entries that share an end, keep the last."""
    heads, ends = stack.heads[row], stack.ends[row]
    kept, previous = 0, -1
    for entry in range(stack.sizes[row]):
        end = int64(ends[entry])
        kept += end != previous
        heads[uint64(kept - 1)], ends[uint64(kept - 1)], previous = heads[entry], end, end
    stack.sizes[row] = kept


@inlined_step
def _earliest(letters: Letters, stack: Stack, plan: Int64s, size: int, start: int) -> tuple[int, int]:
    """The first and last slot of a plan's earliest occurrence from `start`; or past every slot, twice."""
    never = len(letters.firsts) - 1
    first, last = never, start
    for event in range(size):
        ready, waits, previous = start, plan[event, WAITS], plan[event, PREVIOUS]
        while waits:
            awaited = popcount((waits & -waits) - 1)
            ready = max(ready, int64(letters.slots[stack.rows[awaited]]) + 1)
            waits &= waits - 1
        row, used = int64(_rank(letters, plan[event, LETTER], ready)), 1
        if previous >= 0 and row <= stack.rows[previous]:
            row, used = stack.rows[previous], stack.used[previous] + 1
            if used > letters.copies[row]:
                row, used = row + 1, 1
        stack.rows[event], stack.used[event] = row, used
        slot = int64(letters.slots[row])
        if slot == never:
            return never, never
        first, last = min(first, slot), max(last, slot)
    return first, last


@kernel_step
def _sweep(letters: Letters, reach: Reach, stack: Stack, depth: int, size: int, plans: Int64s) -> None:
    """List the episode of `size` events that occurs if any of `plans` does. A subepisode is at `depth`."""
    source, target = _row(depth), _row(depth + 1)
    heads, ends, guides = stack.heads[source], stack.ends[source], stack.sizes[source]
    never = len(reach.ahead)
    found = start = guide = 0
    while True:
        while guide < guides and heads[guide] & _LOW < start:
            guide += 1
        if guide == guides:
            break
        start = max(start, int64(reach.behind[ends[guide]]))
        first = last = never
        for plan in range(len(plans)):
            begins, finishes = _earliest(letters, stack, plans[plan], size, start)
            if finishes < last:
                first, last = begins, finishes
        if last == never:
            break
        start = int64(reach.behind[last])
        if start <= first:
            stack.heads[target, found] = int64(reach.ahead[first]) << 32 | first
            stack.ends[target, found] = last
            found += 1
            start = first + 1
    stack.sizes[target] = found


@kernel_step
def _row(depth: int) -> int:
    return depth if depth < KEPT_DEPTH else KEPT_DEPTH + depth % 2


@kernel_step
def _push(
    letters: Letters, reach: Reach, stack: Stack, ordered: bool, depth: int, letter: int, spare: int
) -> int:
    """List the episode of `depth` letters that is on the stack, with one more. Return its row."""
    target, plan = _row(depth + 1), stack.plan
    plan[0, depth, LETTER] = letter
    plan[0, depth, PREVIOUS] = depth - 1 if depth and plan[0, depth - 1, LETTER] == letter else -1
    if depth == 0:
        stack.sizes[target] = _begin(letters, reach, stack, letter)
    elif ordered:
        stack.sizes[target] = _follow(letters, stack, depth, letter, spare)
    else:
        _sweep(letters, reach, stack, depth, depth + 1, plan)
    return target


@kernel_step
def _load(
    letters: Letters, reach: Reach, stack: Stack, ordered: bool, minimal: bool, episodes: Int32s, at: int
) -> int:
    """Put `episodes[at]` on the stack, over the one before it, to be extended by a letter. Return its row."""
    size, shared = episodes.shape[1], 0
    while at and shared < size and episodes[at, shared] == episodes[at - 1, shared]:
        shared += 1
    for depth in range(shared if shared == size else min(shared, KEPT_DEPTH - 1), size):
        row = _push(letters, reach, stack, ordered, depth, int64(episodes[at, depth]), size - depth)
        if minimal and depth:
            _keep_minimal(stack, row)
    return _row(size)


@kernel_step
def _tally(what: int, scale: Scale, heads: Int64s, ends: Slots) -> int:
    total, latest = 0, -1
    if what == STARTS:
        return len(ends)
    if what == ENDS:
        for end in ends:
            total += int64(end) != latest
            latest = int64(end)
    elif what == SEQUENCES:
        for end in ends:
            if end > latest:
                total, latest = total + 1, scale.closed[end]
    elif what == DISJOINT:
        for entry in range(len(ends)):
            free = heads[entry] & _LOW > latest
            total += free
            latest = max(latest, int64(ends[entry]) * free)
    else:
        for entry in range(len(ends)):
            opened = scale.opened[uint32(heads[entry])]
            total += opened - max(latest, scale.closed[ends[entry]])
            latest = opened
    return total


@kernel_step
def _measure(scale: Scale, stack: Stack, row: int, counts: Int64s) -> int:
    """Write the count and the bound of a list in each group to `counts`. Return the sum of the bounds."""
    heads, ends, size = stack.heads[row], stack.ends[row], stack.sizes[row]
    total = low = 0
    for group in range(len(counts)):
        high = low if group + 1 < len(counts) else size
        while high < size and ends[high] < scale.groups[group + 1]:
            high += 1
        count = bound = _tally(scale.tally, scale, heads[low:high], ends[low:high])
        if scale.bound != scale.tally:
            bound = _tally(scale.bound, scale, heads[low:high], ends[low:high])
        counts[group, 0], counts[group, 1] = count, bound
        total += bound
        low = high
    return total


@kernel_step
def _room(reach: Reach, ordered: bool, head: int, end: int) -> tuple[int, int]:
    """The slots, as a range, in which one more event can join an occurrence."""
    return int64(end) + 1 if ordered else int64(reach.behind[end]), (head >> 32) + 1


@kernel_step
def _scan(letters: Letters, reach: Reach, stack: Stack, ordered: bool, heads: Int64s, ends: Slots) -> None:
    """Add each entry's gain to the ceiling of every letter in its room, by reading the room."""
    for entry in range(len(heads)):
        low, high = _room(reach, ordered, heads[entry], ends[entry])
        for letter in letters.held[letters.firsts[low] : letters.firsts[high]]:
            stack.ceilings[letter] += stack.gains[entry] * (stack.marks[letter] != heads[entry])
            stack.marks[letter] = heads[entry]


@kernel_step
def _probe(
    letters: Letters,
    reach: Reach,
    stack: Stack,
    ordered: bool,
    heads: Int64s,
    ends: Slots,
    options: Int32s,
    hopeless: int,
) -> None:
    """As `_scan`, for the tabled options whose ceiling is not `hopeless` or less, `LANES` at a time."""
    words, masks, far, distant = stack.words[: len(heads)], stack.masks, stack.far, 0
    for entry in range(len(heads)):
        low, high = _room(reach, ordered, heads[entry], ends[entry])
        near = (low & 31) + high - low < 64
        words[entry], masks[entry] = low >> 5, ((int64(near) << (high - low & 63)) - near) << (low & 31)
        far[uint64(distant)] = entry
        distant += not near
    for letter in options:
        stack.lanes[max(letters.table[letter], 0)] = -1
    for letter in options:
        place = letters.table[letter]
        if place < 0 or stack.ceilings[letter] <= hopeless:
            continue
        if stack.lanes[place] < 0:
            lanes = stack.lanes[place - place % LANES :][:LANES]
            lanes[:] = 0
            add_where_met(lanes, letters.bits[place // LANES], words, masks, stack.gains)
        total, ranks = stack.lanes[place], letters.ranks[place]
        for entry in far[:distant]:
            low, high = _room(reach, ordered, heads[entry], ends[entry])
            total += stack.gains[entry] * (_tabled_rank(ranks, low) < _tabled_rank(ranks, high))
        stack.ceilings[letter] += total


@kernel_step
def _screen(
    letters: Letters,
    reach: Reach,
    scale: Scale,
    stack: Stack,
    ordered: bool,
    row: int,
    options: Int32s,
    floor: int,
) -> None:
    """Put in `stack.ceilings` a bound on the count of a list's episode with each option, or `_UNKNOWN`.

    It is the most that the entries with the option in their room can gain; under `head`, the count itself.
    A ceiling below `floor` says no more than that.
    """
    size, gains = stack.sizes[row], stack.gains
    heads, ends = stack.heads[row][:size], stack.ends[row][:size]
    scan_cost = cost_each = latest = 0
    for entry in range(0, size, 64):
        low, high = _room(reach, ordered, heads[entry], ends[entry])
        scan_cost += (letters.firsts[high] - letters.firsts[low] + 4) * LANES
    for letter in options:
        cost_each += 1 if letters.table[letter] >= 0 else LANES * (4 if ordered else 16)
    scanning = scan_cost < cost_each * (size + 63 >> 6)
    for letter in options:
        stack.ceilings[letter] = 0 if scanning or letters.table[letter] >= 0 else _UNKNOWN
        stack.marks[letter] = -1
    for first in range(0, size, len(gains)):
        block, block_ends = heads[first : first + len(gains)], ends[first : first + len(gains)]
        for entry in range(len(block) if scale.bound == COVER else 0):
            opened = scale.opened[uint32(block[entry])]
            soonest = min(int64(block_ends[entry]) + ordered, block[entry] >> 32)
            gains[entry] = opened - max(latest, scale.closed[uint64(soonest)])
            latest = opened * scale.sliding
        if scanning:
            _scan(letters, reach, stack, ordered, block, block_ends)
        else:
            hopeless = -1 if scale.bound == COVER else floor - (size - first) - 1
            _probe(letters, reach, stack, ordered, block, block_ends, options, hopeless)


@lean_kernel
def count_extensions(
    letters: Letters,
    reach: Reach,
    scale: Scale,
    stack: Stack,
    ordered: bool,
    prefixes: Int32s,
    choices: Int32s,
    spans: Int64s,
    floor: int,
    stop: Flags,
    picks: Int64s,
    counts: Int64s,
) -> int:
    """Count each prefix p with each letter of `choices[spans[p, 0]:spans[p, 1]]`, after it if `ordered`.

    Those whose bound reaches `floor` go to `picks`, as (p, letter), and to `counts`. Return their number.
    """
    found, depth = 0, prefixes.shape[1]
    exact = scale.tally == STARTS and counts.shape[1] == 1
    for prefix in range(len(prefixes)):
        source = _load(letters, reach, stack, ordered, scale.tally != STARTS, prefixes, prefix)
        options = choices[spans[prefix, 0] : spans[prefix, 1]]
        if depth:
            _screen(letters, reach, scale, stack, ordered, source, options, floor)
        for letter in options:
            ceiling = stack.ceilings[letter] if depth else _UNKNOWN
            if stop[0] or ceiling < floor:
                continue
            if exact and ceiling != _UNKNOWN:
                counts[found, 0, 0] = counts[found, 0, 1] = ceiling
            else:
                row = _push(letters, reach, stack, ordered, depth, int64(letter), int64(0))
                if _measure(scale, stack, row, counts[found]) < floor:
                    continue
            picks[found, 0], picks[found, 1] = prefix, letter
            found += 1
        if stop[0]:
            break
    return found


@lean_kernel
def count_plans(
    letters: Letters,
    reach: Reach,
    scale: Scale,
    stack: Stack,
    multisets: Int32s,
    plans: Int64s,
    firsts: Int64s,
    stop: Flags,
    counts: Int64s,
) -> None:
    """Count each episode e: the letters `multisets[e]`, under any of `plans[firsts[e]:firsts[e + 1]]`."""
    size = multisets.shape[1]
    ordered = len(plans) < 0  # false; a literal would have every helper compiled again
    for episode in range(len(multisets)):
        if stop[0]:
            return
        _load(letters, reach, stack, ordered, not ordered, multisets, episode)
        _sweep(letters, reach, stack, size, size, plans[firsts[episode] : firsts[episode + 1]])
        _measure(scale, stack, _row(size + 1), counts[episode])
