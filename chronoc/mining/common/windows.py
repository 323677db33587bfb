"""The longest similar windows: runs of whole dates, one in each sequence, that hold one multiset of types."""

from itertools import count
from typing import NamedTuple

import numpy as np

from chronoc.jit import THREADS, Flags, Int32s, Int64s, lean_kernel, on_threads, stop_flag
from chronoc.logs.eventlog import EventLog
from chronoc.logs.ordering import order_by, run_starts
from chronoc.mining.common.sieve import Hashes, longest_shared
from chronoc.progress import stage

BATCH_WINDOWS = 2**24
"""About how many windows a thread tries before the longest length so far is looked at."""


class Events(NamedTuple):
    """A log's events by sequence, date and type, so that the order of its rows does not matter."""

    sequences: Int32s
    dates: Int64s
    types: Int32s

    @classmethod
    def of(cls, log: EventLog) -> "Events":
        dates, types, positions, _ = log.timeline()
        sequences = log.sequences.codes[positions]
        firsts = run_starts(sequences, dates)
        slots = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(dates)))
        return cls(sequences, dates, types[order_by(slots, types)].copy())


class Similar(NamedTuple):
    """The windows of one multiset: the earliest of each sequence that has one, by its first event."""

    length: int
    starts: Int64s

    def of(self, column: Int32s | Int64s) -> Int64s:
        """A row for each window."""
        return np.asarray(column[self.starts[:, None] + np.arange(self.length)], np.int64)


def longest_similar(events: Events, needed: int) -> list[Similar]:
    """Each of the longest multisets that `needed` sequences have as a window, the earliest first."""
    if not len(events.dates):
        return []
    firsts = np.append(run_starts(events.sequences), len(events.dates))
    begins = np.zeros(len(events.dates) + 1, np.bool_)
    begins[run_starts(events.sequences, events.dates)] = begins[-1] = True
    longest = np.empty(len(events.dates), np.int64)
    _find_longest(events.types, firsts, _caps(events, needed), longest)
    upper = int(np.sort(np.maximum.reduceat(longest, firsts[:-1]))[-needed])
    for seed in count():
        hashes = _hashed(events, firsts, begins, longest, np.random.default_rng(seed))
        length = upper if needed == 1 else _longest_length(hashes, needed, upper)
        found = _windows(events, hashes, begins, length, needed) if length else []
        if not length or (found and all(_is_exact(events, similar) for similar in found)):
            break  # else two multisets had one hash
    return found


def _caps(events: Events, needed: int) -> Int64s:
    """The most events of each type that `needed` sequences have."""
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
    events: Events, firsts: Int64s, begins: Flags, longest: Int64s, random: np.random.Generator
) -> Hashes:
    def keys(size: int) -> Int64s:
        return random.integers(-(2**63), 2**63, size)

    closing = np.append(0, np.cumsum(keys(int(events.types.max()) + 1)[events.types]))
    closing[~begins] = keys(int((~begins).sum()))
    sizes = np.diff(firsts)
    ranks = np.repeat(np.argsort(np.argsort(sizes, kind="stable")), sizes)
    starts = np.flatnonzero(begins[:-1] & (longest > 0))
    starts = starts[order_by(ranks[starts], -longest[starts])]
    edges = np.searchsorted(ranks[starts], np.arange(len(firsts)))
    return Hashes(starts, longest[starts], closing[starts], closing, edges)


def _longest_length(hashes: Hashes, needed: int, upper: int) -> int:
    sampled = int(hashes.firsts[len(hashes.firsts) + 1 - needed])
    lengths, stop = np.arange(upper, 0, -1), stop_flag()
    batch = THREADS * max(1, BATCH_WINDOWS // max(sampled, 1))
    with stage("comparing windows", upper**2) as advance:
        for first in range(0, upper, batch):
            shares = [lengths[first + thread : first + batch : THREADS].copy() for thread in range(THREADS)]
            if length := max(on_threads(lambda own: longest_shared(hashes, needed, own, stop), shares, stop)):
                return length
            advance(batch * (2 * first + batch))  # shorter windows are more
    return 0


def _windows(events: Events, hashes: Hashes, begins: Flags, length: int, needed: int) -> list[Similar]:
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
    return [Similar(length, group) for group in sorted(groups, key=lambda group: group[0])]


def _is_exact(events: Events, similar: Similar) -> bool:
    multisets = np.sort(similar.of(events.types), axis=1)
    return bool((multisets == multisets[0]).all())
