"""What the search asks of a log, and the answer for a log in memory."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Protocol

import numpy as np

from chronoc.jit import THREADS, Flags, Int32s, Int64s, even_slices, on_threads, stop_flag
from chronoc.mining.episodes import occurrences
from chronoc.mining.episodes.orders import plans_of
from chronoc.mining.episodes.slots import Letters, Reach, Slots, Stack, letters_at, reach_of
from chronoc.mining.episodes.windows import Frequency, Scale, Windows
from chronoc.progress import stage

CHUNKS = 8 * THREADS
CHUNK_COUNTS = 2**17
"""The most counts that one call of a kernel makes, so that an explosion is noticed between two calls."""


class Counts(NamedTuple):
    """For each episode, its `total` count, and a `bound` on the counts of the episodes that extend it.

    Where each sequence has its own threshold, both are 0 unless they meet them all.
    `by_sequence` has a column for each sequence if it was asked for, and else none.
    """

    total: Int64s
    bound: Int64s
    by_sequence: Int64s

    def take(self, rows: Int64s | Flags) -> "Counts":
        return Counts(*(column[rows] for column in self))

    @classmethod
    def joined(cls, parts: Sequence["Counts"]) -> "Counts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Extensions(NamedTuple):
    """Candidates: row p of `prefixes` with each letter of `choices[spans[p, 0]:spans[p, 1]]`.

    The prefixes are in lexicographic order. `weights` says roughly how often each occurs.
    """

    prefixes: Int32s
    choices: Int32s
    spans: Int64s
    weights: Int64s


class Counter(Protocol):
    """The only access that the search has to a log.

    Counts add up over pieces of a log that are whole sequences, or that are cut at gaps of a window or more
    (`sequences` aside). Under `windows`, `minimal` and `head` any stretch of time can be a piece: count it
    with the window that follows it, and take off the counts of that window alone.
    """

    def count_extensions(
        self, candidates: Extensions, floor: int, check: Callable[[int], None]
    ) -> tuple[Int64s, Counts]:
        """The (prefix, letter) of the candidates whose bound reaches `floor`, in order, and their counts.

        `check` is told how many there are so far, and raises if they are too many.
        """

    def count_orders(self, types: Int32s, before: Int64s) -> Counts:
        """The counts of partial orders, as `orders` holds them."""

    def simultaneous(self) -> "Counter":
        """The counter of sets of types that share a date."""

    def over_steps(self, steps: Sequence[Int32s], check: Callable[[int], None]) -> "Counter":
        """The counter whose letters are the rows of `steps`. `check` is told how many dates they add."""


@dataclass(frozen=True)
class LocalCounter:
    """Counts on threads, in a log that is in memory.

    Episodes are serial if `ordered`. `needs` is the threshold of each sequence, if each has its own.
    """

    letters: Letters
    reach: Reach
    windows: Windows
    frequency: Frequency
    ordered: bool
    needs: Int64s | None
    by_sequence: bool
    scale: Scale
    _threads: threading.local = field(default_factory=threading.local, init=False)

    @classmethod
    def of(
        cls,
        letters: Letters,
        windows: Windows,
        frequency: Frequency,
        ordered: bool,
        needs: Int64s | None = None,
        by_sequence: bool = False,
    ) -> "LocalCounter":
        reach = reach_of(windows.dates, ceil(windows.width) - 1)
        scale = windows.scale(frequency, ordered, reach, apart=needs is not None)
        return cls(letters, reach, windows, frequency, ordered, needs, by_sequence, scale)

    def simultaneous(self) -> "LocalCounter":
        own = np.arange(len(self.reach.ahead), dtype=np.uint32)
        return replace(self, reach=Reach(own, own), ordered=False, scale=self.scale._replace(sliding=False))

    def over_steps(self, steps: Sequence[Int32s], check: Callable[[int], None]) -> "LocalCounter":
        places: dict[tuple[int, ...], Slots] = {}
        added = 0
        for *others, last in (step for rows in steps for step in rows.tolist()):
            slots = self.letters.slots_of(last)
            if others:
                slots = _shared(places[tuple(others)], slots)
                check(added := added + len(slots))
            places[*others, last] = slots
        return replace(self, letters=letters_at(list(places.values()), len(self.reach.ahead)))

    def count_extensions(
        self, candidates: Extensions, floor: int, check: Callable[[int], None]
    ) -> tuple[Int64s, Counts]:
        prefixes, choices, spans, weights = candidates
        widths = spans[:, 1] - spans[:, 0]
        stop, sizes = stop_flag(), list[int]()

        def count(chunk: slice) -> tuple[Int64s, Counts]:
            check(sum(sizes))
            room = int(widths[chunk].sum())
            picks, table = np.empty((room, 2), np.int64), np.empty((room, self._groups, 2), np.int64)
            log = self.letters, self.reach, self.scale, self._stack(prefixes.shape[1] + 1), self.ordered
            asked = prefixes[chunk], choices, spans[chunk], floor
            found = occurrences.count_extensions(*log, *asked, stop, picks, table)
            counts = self._summed(table[:found])
            kept = np.flatnonzero(counts.bound)
            sizes.append(len(kept))
            advance(room)
            return picks[kept] + [chunk.start, 0], counts.take(kept)

        chunks = _chunks(widths * self._groups, weights * (widths + 16.0))
        # Rare prefixes yield the most episodes for the time, so an explosion shows soonest among them.
        chunks.sort(key=lambda chunk: weights[chunk].mean())
        with stage(f"counting episodes of length {prefixes.shape[1] + 1}", int(widths.sum())) as advance:
            parts = on_threads(count, chunks, stop)
        check(sum(sizes))
        picks, counts = zip(*(parts[at] for at in np.argsort([c.start for c in chunks])), strict=True)
        return np.concatenate(picks), Counts.joined(counts)

    def count_orders(self, types: Int32s, before: Int64s) -> Counts:
        stop = stop_flag()

        def count(chunk: slice) -> Counts:
            table = np.empty((len(types[chunk]), self._groups, 2), np.int64)
            log = self.letters, self.reach, self.scale, self._stack(types.shape[1] + 1)
            occurrences.count_plans(*log, types[chunk], *plans_of(types[chunk], before[chunk]), stop, table)
            return self._summed(table)

        pieces = max(min(CHUNKS, len(types) // 16), len(types) * self._groups // CHUNK_COUNTS, 1)
        return Counts.joined(on_threads(count, even_slices(len(types), pieces), stop))

    @property
    def _groups(self) -> int:
        return len(self.scale.groups) - 1

    def _summed(self, table: Int64s) -> Counts:
        totals = table.sum(axis=1)
        if self.needs is not None:
            totals *= (table >= self.needs[:, None]).all(axis=1)
        return Counts(totals[:, 0], totals[:, 1], table[:, : self._groups * self.by_sequence, 0].copy())

    def _stack(self, size: int) -> Stack:
        """This thread's stack, for episodes of up to `size` letters."""
        stack: Stack | None = getattr(self._threads, "stack", None)
        if stack is None or len(stack.rows) < size:
            stack = self._threads.stack = Stack.of(self.letters, self.ordered, size + 16)
        return stack


def _shared(first: Slots, second: Slots) -> Slots:
    few, many = sorted((first, second), key=len)
    return few.compress(many.take(np.searchsorted(many, few), mode="clip") == few)


def _chunks(counts: Int64s, costs: Int64s) -> list[slice]:
    """Runs of rows of about equal cost, none of which makes many more than `CHUNK_COUNTS` counts."""
    share = np.cumsum(np.maximum(costs / max(costs.sum(), 1) * CHUNKS, counts / CHUNK_COUNTS))
    cuts = np.flatnonzero(np.diff(share.astype(np.int64))) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(counts)])]
