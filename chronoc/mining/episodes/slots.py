"""A log as the episode kernels see it, and the memory that they work in.

A *slot* is one date of one sequence; slots are numbered in the order of sequences and dates. A *letter* is
what an episode is spelled with: an event type, or for stepwise episodes a set of simultaneous types.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from chronoc.jit import Int32s, Int64s, lean_kernel, read_only
from chronoc.logs.eventlog import SortedEvents

LANES = 8


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_typing: Any, word: Any) -> Any:
    """The number of bits that are set in `word`."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def add_where_met(_typing: Any, totals: Any, table: Any, rows: Any, masks: Any, gains: Any) -> Any:
    """For each i, `totals += gains[i] * (table[rows[i]] & masks[i] != 0)`, on `LANES` int64 columns.

    Left to itself, LLVM vectorises over i instead, which takes three times as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        vector = ir.VectorType(ir.IntType(64), LANES)
        zeros, first_lane = vector(None), ir.VectorType(ir.IntType(32), LANES)(None)
        sums_at, table_at = (builder.bitcast(array.data, vector.as_pointer()) for array in arrays[:2])
        sums = cgutils.alloca_once_value(builder, builder.load(sums_at, align=8))
        with cgutils.for_range(builder, arrays[2].nitems) as loop:
            row, *scalars = (builder.load(builder.gep(array.data, [loop.index])) for array in arrays[2:])
            inserted = (builder.insert_element(zeros, scalar, ir.IntType(32)(0)) for scalar in scalars)
            mask, gain = (builder.shuffle_vector(one, zeros, first_lane) for one in inserted)
            words = builder.load(builder.gep(table_at, [row]), align=8)
            met = builder.icmp_unsigned("!=", builder.and_(words, mask), zeros)
            builder.store(builder.add(builder.load(sums), builder.select(met, gain, zeros)), sums)
        builder.store(builder.load(sums), sums_at, align=8)
        return context.get_dummy_value()

    return types.void(totals, table, rows, masks, gains), generate


Slots = NDArray[np.uint32]
"""Unsigned, so that a kernel spends nothing on negative indices."""

TABLED_LETTERS = 64
TABLE_BYTES = 32 * 2**20
"""The commonest letters get tables: `TABLED_LETTERS` of them, or as many as fit this size."""
_ENDLESS = np.iinfo(np.int32).max


class Dates(NamedTuple):
    """The date of each slot. Sequence s is `starts[s]:starts[s + 1]`; those with no event are left out."""

    ticks: Int64s
    starts: Int64s


class Reach(NamedTuple):
    """For each slot, the last one and the first one that lie less than a window away."""

    ahead: Slots
    behind: Slots


class Letters(NamedTuple):
    """Where each letter occurs.

    Letter a is in `slots[starts[a]:starts[a + 1]]`, `copies` times each; the last of those is past every
    slot. With `t = table[a]`, which is -1 for rare letters, `ranks[t, s // 32]` tells which of 32 slots hold
    it (low half) and where the first of them is in `slots` (high half).
    `bits[t // LANES, s // 32, t % LANES]` tells it of 64. Slot s holds `held[firsts[s]:firsts[s + 1]]`.
    """

    slots: Slots
    copies: Int32s
    starts: Int64s
    table: Int32s
    ranks: Int64s
    bits: Int64s
    held: Slots
    firsts: Int64s

    def sizes(self) -> Int64s:
        """The number of slots that hold each letter."""
        return np.diff(self.starts) - 1

    def slots_of(self, letter: int) -> Slots:
        return self.slots[self.starts[letter] : self.starts[letter + 1] - 1]


def slots_of(timeline: SortedEvents, types: int) -> tuple[Dates, Letters]:
    """The slots of a log, with its `types` event types as the letters."""
    begins = np.ones(len(timeline.dates) + 1, np.bool_)
    np.not_equal(timeline.dates[1:], timeline.dates[:-1], out=begins[1:-1])
    begins[timeline.starts] = True
    firsts = np.flatnonzero(begins)
    dates = Dates(timeline.dates[firsts[:-1]], np.searchsorted(firsts, np.unique(timeline.starts)))
    return dates, _letters(timeline.types.astype(np.uint32), firsts, types)


def letters_at(places: list[Slots], slots: int) -> Letters:
    """Letters from the slots that hold each."""
    flat = np.concatenate([np.empty(0, np.uint32), *places])
    letters = np.repeat(np.arange(len(places), dtype=np.uint32), [len(place) for place in places])
    firsts = np.append(0, np.cumsum(np.bincount(flat, minlength=slots)))
    held = np.empty(len(flat), np.uint32)
    _deal(flat, letters, firsts.copy(), held)
    return _letters(held, firsts, len(places))


def _letters(held: Slots, firsts: Int64s, count: int) -> Letters:
    slots = len(firsts) - 1
    sizes = np.zeros(count, np.int64)
    _count_slots(held, firsts, np.full(count, -1), sizes)
    starts = np.append(0, np.cumsum(sizes + 1))
    words = slots // 32 + 2
    commonest = np.argsort(-sizes, kind="stable")[: max(TABLED_LETTERS, TABLE_BYTES // (16 * words))]
    table = np.full(count, -1, np.int32)
    table[commonest] = np.arange(len(commonest))
    letters = Letters(
        np.full(starts[-1], slots, np.uint32),
        np.full(starts[-1], _ENDLESS, np.int32),
        starts,
        table,
        np.zeros((len(commonest), words), np.int64),
        np.zeros((-(-len(commonest) // LANES), words, LANES), np.int64),
        held,
        firsts,
    )
    _fill(letters, starts[:-1].copy())
    return letters


def reach_of(dates: Dates, longest: int) -> Reach:
    """`longest` is the most ticks from the first date of an occurrence to its last."""
    reach = Reach(np.empty(len(dates.ticks), np.uint32), np.empty(len(dates.ticks), np.uint32))
    _find_reach(read_only(dates.ticks), dates.starts, min(longest, 2**62), reach.ahead, reach.behind)
    return reach


@lean_kernel
def _deal(slots: Slots, letters: Slots, cursors: Int64s, held: Slots) -> None:
    for entry in range(len(slots)):
        held[cursors[slots[entry]]] = letters[entry]
        cursors[slots[entry]] += 1


@lean_kernel
def _count_slots(held: Slots, firsts: Int64s, latest: Int64s, sizes: Int64s) -> None:
    for slot in range(len(firsts) - 1):
        for entry in range(firsts[slot], firsts[slot + 1]):
            sizes[held[entry]] += latest[held[entry]] != slot
            latest[held[entry]] = slot


@lean_kernel
def _fill(letters: Letters, cursors: Int64s) -> None:
    slots, copies, starts, table, ranks, bits, held, firsts = letters
    for slot in range(len(firsts) - 1):
        for entry in range(firsts[slot], firsts[slot + 1]):
            letter = held[entry]
            cursor = cursors[letter]
            if cursor > starts[letter] and slots[cursor - 1] == slot:
                copies[cursor - 1] += 1
            else:
                slots[cursor], copies[cursor] = slot, 1
                cursors[letter] += 1
    for letter in range(len(table)):
        if table[letter] >= 0:
            row = ranks[table[letter]]
            for cursor in range(starts[letter], starts[letter + 1] - 1):
                row[slots[cursor] >> 5] += (1 << 32) + (1 << (slots[cursor] & 31))
            before = starts[letter]
            for word in range(len(row)):
                row[word], before = (before << 32) | (row[word] & 0xFFFFFFFF), before + (row[word] >> 32)
    for place in range(len(ranks)):
        row, column = ranks[place], bits[place // LANES, :, place % LANES]
        for word in range(len(row) - 1):
            column[word] = row[word] & 0xFFFFFFFF | row[word + 1] << 32


@lean_kernel
def _find_reach(ticks: Int64s, starts: Int64s, longest: int, ahead: Slots, behind: Slots) -> None:
    for sequence in range(len(starts) - 1):
        first, end = starts[sequence], starts[sequence + 1]
        for slot in range(first, end):
            while ticks[slot] - ticks[first] > longest:
                ahead[first] = slot - 1
                first += 1
            behind[slot] = first
        for slot in range(first, end):
            ahead[slot] = end - 1


KEPT_DEPTH = 12
"""Longer prefixes take turns in two more rows of the stack."""
BLOCK = 512
"""How many occurrences are screened together: few enough to stay in the fastest cache."""


class Stack(NamedTuple):
    """One thread's lists; then its scratch for each letter, a block of entries, and an episode's events."""

    heads: Int64s
    ends: Slots
    sizes: Int64s
    ceilings: Int64s
    marks: Int64s
    gains: Int64s
    words: Int64s
    masks: Int64s
    far: Slots
    lanes: Int64s
    plan: Int64s
    rows: Int64s
    used: Int64s

    @classmethod
    def of(cls, letters: Letters, ordered: bool, events: int) -> "Stack":
        """For episodes of up to so many `events`. Rows that stay unused cost no memory."""
        sizes, rows = letters.sizes(), KEPT_DEPTH + 2
        longest = int(sizes.max(initial=0)) + 1 if ordered else len(letters.firsts)
        return cls(
            heads=np.empty((rows, longest), np.int64),
            ends=np.empty((rows, longest), np.uint32),
            sizes=np.zeros(rows, np.int64),
            ceilings=np.zeros(len(sizes), np.int64),
            marks=np.zeros(len(sizes), np.int64),
            gains=np.ones(BLOCK, np.int64),
            words=np.zeros(BLOCK, np.int64),
            masks=np.zeros(BLOCK, np.int64),
            far=np.zeros(BLOCK, np.uint32),
            lanes=np.zeros(len(sizes) + LANES, np.int64),
            plan=np.zeros((1, events, 3), np.int64),
            rows=np.zeros(events, np.int64),
            used=np.zeros(events, np.int64),
        )
