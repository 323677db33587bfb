"""The kernel that finds at which length enough sequences have windows with one hash.

Each type has a random 64-bit key, so a window's multiset hashes to a difference of two prefix sums. No known
method is much better than trying each length, as similarity at one length says nothing about another.
"""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Flags, Int64s, kernel, kernel_step


class Hashes(NamedTuple):
    """Where windows can start: at `starts[firsts[s]:firsts[s + 1]]` in sequence s, from the shortest.

    Within a sequence `longest` descends: it is the most events that a similar window from that start can
    hold. The window of n events from start i hashes to `closing[starts[i] + n] - opening[i]`. Where that
    would split a date, `closing` is noise.
    """

    starts: Int64s
    longest: Int64s
    opening: Int64s
    closing: Int64s
    firsts: Int64s


@kernel_step
def _count_starts(hashes: Hashes, sequence: int, length: int) -> int:
    first = low = hashes.firsts[sequence]
    high = hashes.firsts[sequence + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if hashes.longest[middle] >= length else (low, middle)
    return low - first  # type: ignore[no-any-return]


@kernel_step
def _hash(hashes: Hashes, sequence: int, length: int, keys: Int64s) -> int:
    """Write the hashes of a sequence's windows of `length` in `keys`. Return their number."""
    first, size = hashes.firsts[sequence], _count_starts(hashes, sequence, length)
    starts, opening, closing = hashes.starts[first:], hashes.opening[first:], hashes.closing[length:]
    for start in range(size):
        keys[start] = closing[np.uint64(starts[start])] - opening[start]
    return size


@kernel_step
def _clear(room: Int64s, least: int) -> int:
    """Set the first cells of `room` to zero. Return their number, a power of two above `least`."""
    size = 1
    while size <= least:
        size *= 2
    for cell in range(size):
        room[cell] = 0
    return size


@kernel_step
def _mark(marks: Int64s, keys: Int64s) -> None:
    last = len(marks) - 1
    for key in keys:
        marks[np.uint64(key >> 12 & last)] |= 1 << (key & 63) | 1 << (key >> 6 & 63)


@kernel_step
def _marked(marks: Int64s, keys: Int64s, kept: Int64s) -> int:
    """Copy to `kept` the keys that were marked, and a few others. Return their number."""
    found, last = 0, len(marks) - 1
    for key in keys:
        bits = 1 << (key & 63) | 1 << (key >> 6 & 63)
        if marks[np.uint64(key >> 12 & last)] & bits == bits:
            kept[found] = key
            found += 1
    return found


@kernel_step
def _cell(table: Int64s, holders: Int64s, key: int) -> int:
    """Where `key` is in a hash table, or where it belongs. `holders` is 0 for an empty cell."""
    cell = key >> 32 & (len(holders) - 1)
    while holders[cell] and table[cell] != key:
        cell = (cell + 1) & (len(holders) - 1)
    return cell


@kernel_step
def _shared(hashes: Hashes, needed: int, length: int, work: Int64s, tables: Int64s) -> bool:
    """Whether `needed` sequences have windows of `length` with one hash."""
    sequences = len(hashes.firsts) - 1
    # That hash is in two of any `sequences - needed + 2` sequences, which few others are.
    sampled = sequences - needed + 2
    expected = suspects = 0
    for sequence in range(sampled - 1):
        expected += _count_starts(hashes, sequence, length)
    marks = tables[0, : _clear(tables[0], expected // 3)]
    for sequence in range(sampled):
        keys = work[0, : _hash(hashes, sequence, length, work[0])]
        if sequence:
            suspects += _marked(marks, keys, work[1][suspects:])
        if sequence + 1 < sampled:
            _mark(marks, keys)
    marks = tables[0, : _clear(tables[0], suspects)]
    holders = tables[1, : _clear(tables[1], 2 * suspects)]
    table, latest, most = tables[2], tables[3], 0
    _mark(marks, work[1][:suspects])
    for key in work[1][:suspects]:
        cell = _cell(table, holders, key)
        table[cell], holders[cell], latest[cell] = key, 1, -1
    for sequence in range(sequences if suspects else 0):
        keys = work[0, : _hash(hashes, sequence, length, work[0])]
        for key in keys[: _marked(marks, keys, keys)]:
            cell = _cell(table, holders, key)
            if holders[cell] and latest[cell] != sequence:
                most = max(most, holders[cell])
                holders[cell], latest[cell] = holders[cell] + 1, sequence
        if most >= needed or most + sequences - 1 - sequence < needed:
            break
    return most >= needed


@kernel
def longest_shared(hashes: Hashes, needed: int, lengths: Int64s, stop: Flags) -> int:
    """The first of `lengths` at which `needed` sequences, two or more, have windows with one hash; or 0."""
    sequences = len(hashes.firsts) - 1
    work = np.empty((2, len(hashes.starts)), np.int64)
    tables = np.empty((4, 4 * hashes.firsts[sequences - needed + 2] + 1), np.int64)
    for length in lengths:
        if stop[0]:
            break
        if _shared(hashes, needed, length, work, tables):
            return length  # type: ignore[no-any-return]
    return 0
