"""The longest similar windows: runs of whole dates, one in each sequence, with the same multiset of types.

Each type has a random 64-bit key, so a window's hash is the difference of two prefix sums. Similarity at one
length says nothing about another, so every length that `lengths` cannot rule out is tried, longest first.
"""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from chronoc.arrays import order_by, ranges, run_starts
from chronoc.jit import (
    THREADS,
    Flags,
    Int32s,
    Int64s,
    kernel,
    kernel_step,
    lean_kernel,
    on_threads,
    stop_flag,
)
from chronoc.logs.eventlog import EventLog
from chronoc.mining.common.lengths import possible_lengths
from chronoc.progress import stage


class WindowHashes(NamedTuple):
    """The possible starts of windows.

    Sequence s has `starts[firsts[s]:firsts[s + 1]]`, shortest sequence first.

    `longest` has the most events that a similar window can hold from each start, and descends within a
    sequence. The window of n events from start i hashes to `closing[starts[i] + n] - opening[i]`. `closing`
    is random wherever a window would end in the middle of a date.
    """

    starts: Int64s
    longest: Int64s
    opening: Int64s
    closing: Int64s
    firsts: Int64s


@kernel_step
def _count_starts(hashes: WindowHashes, sequence: int, length: int) -> int:
    """How many starts of the sequence allow a window of `length` events."""
    first = low = hashes.firsts[sequence]
    high = hashes.firsts[sequence + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if hashes.longest[middle] >= length else (low, middle)
    return low - first  # type: ignore[no-any-return]


@kernel_step
def _hash(hashes: WindowHashes, sequence: int, length: int, keys: Int64s) -> int:
    """Write the hashes of a sequence's windows of `length` in `keys`. Return their number."""
    first, size = hashes.firsts[sequence], _count_starts(hashes, sequence, length)
    starts, opening, closing = hashes.starts[first:], hashes.opening[first:], hashes.closing[length:]
    for start in range(size):
        keys[start] = closing[np.uint64(starts[start])] - opening[start]
    return size


@kernel_step
def _clear(cells: Int64s, least: int) -> int:
    """Set the first cells of `cells` to zero. Return their number, a power of two above `least`."""
    size = 1
    while size <= least:
        size *= 2
    for cell in range(size):
        cells[cell] = 0
    return size


@kernel_step
def _add_to_filter(bloom: Int64s, keys: Int64s) -> None:
    """Add the keys to the Bloom filter `bloom`."""
    last = len(bloom) - 1
    for key in keys:
        bloom[np.uint64(key >> 12 & last)] |= 1 << (key & 63) | 1 << (key >> 6 & 63)


@kernel_step
def _passing_filter(bloom: Int64s, keys: Int64s, kept: Int64s) -> int:
    """Copy to `kept` the keys that pass the Bloom filter `bloom`. Return their number."""
    found, last = 0, len(bloom) - 1
    for key in keys:
        bits = 1 << (key & 63) | 1 << (key >> 6 & 63)
        if bloom[np.uint64(key >> 12 & last)] & bits == bits:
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
def _is_shared(hashes: WindowHashes, needed: int, length: int, work: Int64s, tables: Int64s) -> bool:
    """Whether `needed` sequences have windows of `length` with one hash."""
    sequences = len(hashes.firsts) - 1
    # By pigeonhole, such a hash is in two of any `sequences - needed + 2` sequences. Few others are.
    sampled = sequences - needed + 2
    expected = candidates = 0
    for sequence in range(sampled - 1):
        expected += _count_starts(hashes, sequence, length)
    bloom = tables[0, : _clear(tables[0], expected // 3)]
    for sequence in range(sampled):
        keys = work[0, : _hash(hashes, sequence, length, work[0])]
        if sequence:
            candidates += _passing_filter(bloom, keys, work[1][candidates:])
        if sequence + 1 < sampled:
            _add_to_filter(bloom, keys)
    bloom = tables[0, : _clear(tables[0], candidates)]
    holders = tables[1, : _clear(tables[1], 2 * candidates)]
    table, latest, most = tables[2], tables[3], 0
    _add_to_filter(bloom, work[1][:candidates])
    for key in work[1][:candidates]:
        cell = _cell(table, holders, key)
        table[cell], holders[cell], latest[cell] = key, 1, -1
    for sequence in range(sequences if candidates else 0):
        keys = work[0, : _hash(hashes, sequence, length, work[0])]
        for key in keys[: _passing_filter(bloom, keys, keys)]:
            cell = _cell(table, holders, key)
            if holders[cell] and latest[cell] != sequence:
                most = max(most, holders[cell])
                holders[cell], latest[cell] = holders[cell] + 1, sequence
        if most >= needed or most + sequences - 1 - sequence < needed:
            break
    return most >= needed


@kernel
def longest_shared(hashes: WindowHashes, needed: int, lengths: Int64s, stop: Flags) -> int:
    """The first of `lengths` at which `needed` sequences, two or more, have windows with one hash; or 0."""
    sequences = len(hashes.firsts) - 1
    work = np.empty((2, len(hashes.starts)), np.int64)
    tables = np.empty((4, 4 * hashes.firsts[sequences - needed + 2] + 1), np.int64)
    for length in lengths:
        if stop[0]:
            break
        if _is_shared(hashes, needed, length, work, tables):
            return length  # type: ignore[no-any-return]
    return 0


BATCH_WINDOWS = 2**24
"""About how many windows a thread tries before the results of all threads are compared."""


class OrderedEvents(NamedTuple):
    """A log's events by sequence, date and type, so that the order of its rows does not matter."""

    sequences: Int32s
    dates: Int64s
    types: Int32s

    @classmethod
    def of(cls, log: EventLog) -> "OrderedEvents":
        dates, types, positions, _ = log.timeline()
        sequences = log.sequences.codes[positions]
        firsts = run_starts(sequences, dates)
        points = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(dates)))
        return cls(sequences, dates, types[order_by(points, types)].copy())


class SimilarWindows(NamedTuple):
    """Windows of `length` events with one multiset: the earliest in each sequence that has one."""

    length: int
    starts: Int64s

    def of(self, column: Int32s | Int64s) -> Int64s:
        """The values of a column of the events, with a row for each window."""
        return np.asarray(column[self.starts[:, None] + np.arange(self.length)], np.int64)


def longest_similar(events: OrderedEvents, needed: int) -> list[SimilarWindows]:
    """The longest multisets that are a window in `needed` sequences, the earliest first."""
    if not len(events.dates):
        return []
    firsts = np.append(run_starts(events.sequences), len(events.dates))
    begins = np.zeros(len(events.dates) + 1, np.bool_)
    begins[run_starts(events.sequences, events.dates)] = begins[-1] = True
    longest = np.empty(len(events.dates), np.int64)
    _find_longest(events.types, firsts, _caps(events, needed), longest)
    upper = int(np.sort(np.maximum.reduceat(longest, firsts[:-1]))[-needed])
    # By pigeonhole, a shared window is in two of any `sequences - needed + 2` sequences.
    sizes = np.diff(firsts)
    sampled = np.argsort(sizes, kind="stable")[: len(sizes) - needed + 2]
    types = events.types[np.repeat(firsts[sampled], sizes[sampled]) + ranges(sizes[sampled])]
    for seed in count():
        hashes = _hashed(events, firsts, begins, longest, np.random.default_rng(seed))
        lengths = possible_lengths(types, sizes[sampled], upper)
        length = upper if needed == 1 else _longest_length(hashes, needed, upper, lengths)
        found = _windows(events, hashes, begins, length, needed) if length else []
        if not length or (found and all(_is_exact(events, similar) for similar in found)):
            break  # Otherwise two multisets had the same hash, so try other keys.
    return found


def _caps(events: OrderedEvents, needed: int) -> Int64s:
    """For each type, the largest number of events that `needed` sequences each have."""
    sequences = int(events.sequences[-1]) + 1
    pairs, counts = np.unique(
        events.types.astype(np.int64) * sequences + events.sequences, return_counts=True
    )
    types = pairs // sequences
    firsts = run_starts(types)
    enough = firsts[np.diff(firsts, append=len(types)) >= needed]
    caps = np.zeros(types[-1] + 1, np.int64)
    caps[types[enough]] = counts[order_by(types, -counts)][enough + needed - 1]
    return caps


@lean_kernel
def _find_longest(types: Int32s, firsts: Int64s, spare: Int64s, longest: Int64s) -> None:
    """From each event, how many can be taken before a type passes its cap. `spare` starts as the caps."""
    for sequence in range(len(firsts) - 1):
        end = firsts[sequence]
        for start in range(firsts[sequence], firsts[sequence + 1]):
            while end < firsts[sequence + 1] and spare[types[end]] > 0:
                spare[types[end]] -= 1
                end += 1
            longest[start] = end - start
            if end > start:
                spare[types[start]] += 1
            else:
                end += 1


def _hashed(
    events: OrderedEvents, firsts: Int64s, begins: Flags, longest: Int64s, random: np.random.Generator
) -> WindowHashes:
    def keys(size: int) -> Int64s:
        return random.integers(-(2**63), 2**63, size)

    closing = np.append(0, np.cumsum(keys(int(events.types.max()) + 1)[events.types]))
    closing[~begins] = keys(int((~begins).sum()))
    sizes = np.diff(firsts)
    ranks = np.repeat(np.argsort(np.argsort(sizes, kind="stable")), sizes)
    starts = np.flatnonzero(begins[:-1] & (longest > 0))
    starts = starts[order_by(ranks[starts], -longest[starts])]
    edges = np.searchsorted(ranks[starts], np.arange(len(firsts)))
    return WindowHashes(starts, longest[starts], closing[starts], closing, edges)


def _longest_length(hashes: WindowHashes, needed: int, upper: int, runs: Iterable[Int64s]) -> int:
    """The first of these descending lengths at which `needed` sequences share a hash, or 0."""
    sampled, stop = int(hashes.firsts[len(hashes.firsts) + 1 - needed]), stop_flag()
    batch = THREADS * max(1, BATCH_WINDOWS // max(sampled, 1))
    with stage("comparing windows", upper) as advance:
        for lengths in (run[first : first + batch] for run in runs for first in range(0, len(run), batch)):
            shares = [lengths[thread::THREADS].copy() for thread in range(THREADS)]
            if length := max(on_threads(lambda own: longest_shared(hashes, needed, own, stop), shares, stop)):
                return length
            advance(upper - int(lengths[-1]))
            upper = int(lengths[-1])
    return 0


def _windows(
    events: OrderedEvents, hashes: WindowHashes, begins: Flags, length: int, needed: int
) -> list[SimilarWindows]:
    starts = np.sort(hashes.starts[hashes.longest >= length])
    starts = starts[begins[starts + length]]
    keys = hashes.closing[starts + length] - hashes.closing[starts]
    by_key = np.argsort(keys, kind="stable")
    earliest = by_key[run_starts(keys[by_key], events.sequences[starts[by_key]])]
    firsts = run_starts(keys[earliest])
    ends = np.append(firsts[1:], len(earliest))
    groups = [
        starts[earliest[first:end]] for first, end in np.column_stack([firsts, ends])[ends - firsts >= needed]
    ]
    return [SimilarWindows(length, group) for group in sorted(groups, key=lambda group: group[0])]


def _is_exact(events: OrderedEvents, similar: SimilarWindows) -> bool:
    multisets = np.sort(similar.of(events.types), axis=1)
    return bool((multisets == multisets[0]).all())
