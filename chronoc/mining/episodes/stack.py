"""The memory in which one thread lists occurrences, since the kernels allocate nothing."""

from typing import NamedTuple

import numpy as np

from chronoc.jit import Int64s
from chronoc.mining.episodes.instructions import LANES
from chronoc.mining.episodes.slots import Letters, Slots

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
