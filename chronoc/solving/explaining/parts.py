"""Why a part gave too few rows: its own nearest miss, among the rows that its matches left free."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int32s
from chronoc.model import Chronicle, Condition
from chronoc.recognition.domains import Rows, key_codes
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.faults import Fault
from chronoc.solving.explaining.nearest import Choice, nearest_misses
from chronoc.solving.solver import Budget

_FREE = "nested:free"
"""A hidden attribute, which is filled in the rows that a part's nearest miss may take."""


def lacking_parts(chronicle: Chronicle, faults: Sequence[Fault], size: int) -> list[tuple[Chronicle, Flags]]:
    """Each part that is missing, or short of a count's minimum, with the sequences where it is."""
    found: dict[str, tuple[Chronicle, Flags]] = {}
    for fault in faults:
        if fault.part.kind == "event":
            selector, sequences = chronicle.events[fault.part.place].selector, fault.sequences
        elif fault.part.kind == "count":
            count = chronicle.counts[fault.part.place]
            selector, sequences = count.selector, fault.sequences[fault.amounts < float(count.min)]
        else:
            continue
        if (part := selector.part) and len(sequences) and not selector.at_neighbour:
            found.setdefault(part.name, (part, np.zeros(size, np.bool_)))[1][sequences] = True
    return list(found.values())


def nearest_misses_of_part(
    recognizer: Recognizer, part: Chronicle, wanted: Flags, key: Sequence[str], heads: Int32s, budget: Budget
) -> Choice:
    """The part's nearest miss in the `wanted` sequences, with the same `key` as their row in `heads`, if any.

    The other sequences count as matched, as do those where the part matches and leaves no row free.
    """
    log, matches = recognizer.log, recognizer.find(part)
    free = wanted[log.sequences.codes]
    free[matches.positions] = False
    if key := [name for name in key if name in part.same]:
        rows = np.flatnonzero(free & (heads >= 0)[log.sequences.codes]).astype(np.int32)
        pairs = [(Rows(own, log.dates[own], own), key) for own in (rows, heads[log.sequences.codes[rows]])]
        free[rows] = np.equal(*key_codes(log, pairs))
    marked = log.with_attribute(pl.select(pl.when(pl.Series(free)).then(1).alias(_FREE)).to_series())
    events = tuple(
        replace(one, selector=replace(one.selector, where=(*one.selector.where, Condition(_FREE))))
        for one in part.events
    )
    choice = nearest_misses(Recognizer(marked, recognizer.closed), replace(part, events=events), budget)
    has_matched = np.isin(np.arange(len(wanted)), matches.sequences)
    return choice._replace(matched=choice.matched | ~wanted | (has_matched & ~choice.present.any(axis=0)))
