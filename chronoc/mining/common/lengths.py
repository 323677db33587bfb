"""Ruling out window lengths in bulk, so that long sequences need not be hashed at every length.

A type's *surplus* in a window is its count less the count that its overall share predicts. Similar windows
have equal surpluses. A surplus drifts like a random walk, so it varies far less among nearby windows than
among distant ones. Branch and bound over blocks of starts and blocks of lengths can therefore show that no
two long windows are similar, without looking at them one by one.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Floats, Int32s, Int64s, inlined_step, kernel, on_threads, stop_flag

BLOCK = 16
"""The number of positions, or of lengths, in a block of level 0. Each level doubles it."""
TYPE_GROUPS = 24
"""Types are pooled into this many groups. Similar windows agree on the groups' surpluses too."""
BLOCKS_PER_DOUBLING = 4
"""The search starts with blocks that cut the lengths from n to 2n into this many."""
HASHES_PER_TEST = 8
"""Comparing two blocks takes about as long as hashing this many windows."""
_TOLERANCE = 1e-3
"""Covers the rounding errors of the surpluses."""


class SurplusRanges(NamedTuple):
    """The least and greatest surplus of each group of types, from position 0 to any position in a block.

    Block b of level k has the row `offsets[k] + b` of `least` and `most`. `sequence[p]` is the sequence that
    has the position p, and `ends[s]` the position after the last event of sequence s.
    """

    least: Floats
    most: Floats
    offsets: Int64s
    sequence: Int32s
    ends: Int64s

    @classmethod
    def of(cls, types: Int32s, sizes: Int64s, block: int) -> "SurplusRanges":
        """`types` has the events of sequences of these `sizes`, one after another."""
        groups = (np.argsort(np.argsort(-np.bincount(types))) % TYPE_GROUPS).astype(np.int8)[types]
        edges, least, most = np.arange(0, len(types) + 1, block), [], []
        for group in range(int(groups.max()) + 1):
            counts = np.append(0, np.cumsum(groups == group))
            surplus = counts - np.arange(len(counts)) * (counts[-1] / len(types))
            least.append(np.minimum.reduceat(surplus, edges))
            most.append(np.maximum.reduceat(surplus, edges))
        lows, highs = [np.column_stack(least)], [np.column_stack(most)]
        while len(lows[-1]) > 1:
            pairs = np.arange(0, len(lows[-1]), 2)
            lows.append(np.minimum.reduceat(lows[-1], pairs))
            highs.append(np.maximum.reduceat(highs[-1], pairs))
        offsets = np.cumsum([0, *map(len, lows)])
        sequence = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return cls(np.concatenate(lows), np.concatenate(highs), offsets, sequence, np.cumsum(sizes))


@inlined_step
def _last_sequence(ranges: SurplusRanges, width: int, start: int) -> int:
    return int(ranges.sequence[min((start + 1) * width, len(ranges.sequence)) - 1])


@inlined_step
def _fits(ranges: SurplusRanges, width: int, start: int, length: int) -> bool:
    """Whether a window in these blocks of starts and lengths can end within its sequence."""
    return bool((start + length) * width <= ranges.ends[_last_sequence(ranges, width, start)])


@inlined_step
def _may_be_similar(ranges: SurplusRanges, level: int, one: int, other: int, length: int) -> bool:
    """Whether windows that start in the blocks `one` and `other` can have equal surpluses."""
    least, most, last = ranges.least, ranges.most, ranges.offsets[level + 1] - 1
    a, b = ranges.offsets[level] + one, ranges.offsets[level] + other
    # A window ends in one of two blocks.
    a1, a2, b1, b2 = a + length, min(a + length + 1, last), b + length, min(b + length + 1, last)
    for g in range(least.shape[1]):
        a_low = min(least[a1, g], least[a2, g]) - most[a, g]
        a_high = max(most[a1, g], most[a2, g]) - least[a, g]
        b_low = min(least[b1, g], least[b2, g]) - most[b, g]
        b_high = max(most[b1, g], most[b2, g]) - least[b, g]
        if max(a_low - b_high, b_low - a_high) > _TOLERANCE:
            return False
    return True


@kernel
def _search(ranges: SurplusRanges, block: int, top: int, lengths: int, budget: int, stop: Flags) -> Flags:
    """Flag the blocks of level 0, within the block `lengths` of level `top`, that cannot be ruled out.

    After `budget` comparisons it gives up and flags them all.
    """
    possible = np.zeros(1 << top, np.bool_)
    stack = np.empty((8 * top + 1, 4), np.int64)
    events, top_width = len(ranges.sequence), block << top
    for first in range((events - 1) // top_width + 1):
        if not _fits(ranges, top_width, first, lengths):
            continue
        next_sequence = ranges.ends[ranges.sequence[first * top_width]]
        for second in range(next_sequence // top_width, events // top_width + 1):
            stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3], size = top, first, second, lengths, 1
            while size:
                size, budget = size - 1, budget - 1
                if budget < 0 or stop[0]:
                    return np.ones(1 << top, np.bool_)
                level, one, other, length = stack[size, 0], stack[size, 1], stack[size, 2], stack[size, 3]
                width = block << level
                if not (
                    max(one, other) * width < events
                    and ranges.sequence[one * width] < _last_sequence(ranges, width, other)
                    and _fits(ranges, width, one, length)
                    and _fits(ranges, width, other, length)
                    and _may_be_similar(ranges, level, one, other, length)
                ):
                    continue
                if not level:
                    possible[length - (lengths << top)] = True
                for half in range(8 if level else 0):
                    stack[size, 0], stack[size, 1] = level - 1, 2 * one + (half & 1)
                    stack[size, 2], stack[size, 3] = 2 * other + (half >> 1 & 1), 2 * length + (half >> 2)
                    size += 1
    return possible


def possible_lengths(types: Int32s, sizes: Int64s, upper: int, block: int = BLOCK) -> Iterator[Int64s]:
    """Descending runs of lengths from `upper`, with every one at which two sequences have similar windows.

    `types` has the events of sequences of these `sizes`, one after another.
    """
    ranges, stop = None, stop_flag()
    while (top := (upper // (block * BLOCKS_PER_DOUBLING)).bit_length() - 1) >= 0:
        width = block << top
        # Spend no longer on ruling lengths out than hashing them would take.
        budget = int(width * len(types) / HASHES_PER_TEST)
        if (len(types) // width) ** 2 // 2 > budget:
            break
        ranges = ranges or SurplusRanges.of(types, sizes, block)
        search = partial(_search, ranges, block, top, budget=budget, stop=stop)
        flags = np.concatenate(on_threads(search, range(BLOCKS_PER_DOUBLING, upper // width + 1), stop))
        least = BLOCKS_PER_DOUBLING * width
        yield least + np.flatnonzero(flags.repeat(block)[: upper + 1 - least])[::-1]
        upper = least - 1
    yield np.arange(upper, 0, -1)
