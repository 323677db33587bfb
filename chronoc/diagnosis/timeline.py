"""Each sequence's state over time."""

from collections.abc import Sequence
from math import ceil, floor
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.arrays import order_by, run_numbers, run_starts
from chronoc.diagnosis.scoring import StateScorer
from chronoc.jit import Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.recognition.matches import Matches

_SEQUENCE_OPENS, _MATCH_BEGINS, _MATCH_ENDS, _SEQUENCE_CLOSES = range(4)
"""The order of changes at one date, so that a match of one instant has a period too."""


class Periods(NamedTuple):
    """Stretches of one state, by sequence and date, with the names of the chronicles in force."""

    sequences: Int32s
    starts: Int64s
    ends: Int64s
    states: pl.Series
    chronicles: pl.Series


def periods_of(scales: StateScorer, found: Sequence[Matches], log: EventLog, hold: int) -> Periods:
    """A match is in force from its first date until `hold` ticks after its last, repeats included."""
    first, last = ceil(log.observed.min or 0), floor(log.observed.max or 0)
    every = np.arange(len(log.sequences), dtype=np.int32)
    changes = [(every, np.full(len(every), first)), (every, np.full(len(every), last))]
    kinds = [_SEQUENCE_OPENS, _SEQUENCE_CLOSES, *[_MATCH_BEGINS, _MATCH_ENDS] * len(found)]
    for matches in found:
        ends = matches.ends if matches.last is None else matches.last
        ends = ends + np.minimum(min(hold, last - first), last - ends)
        changes += [(matches.sequences, matches.dates.min(axis=0)), (matches.sequences, ends)]
    sizes = [len(sequences) for sequences, _ in changes]
    sequences, dates = map(np.concatenate, zip(*changes, strict=True))
    kind = np.repeat(kinds, sizes)
    order = np.argsort(kind, kind="stable")
    order = order[order_by(sequences[order], dates[order])]
    sequences, dates, kind = sequences[order], dates[order], kind[order]

    # Step n runs from one distinct change to the next.
    heads = run_starts(sequences, dates, kind)
    step_of = np.empty(len(order), np.int64)
    step_of[order] = run_numbers(np.diff(heads, append=len(order)))
    steps = np.split(step_of, np.cumsum(sizes)[:-1])[2:]
    in_force = [_in_force(*pair, len(heads)) for pair in zip(steps[::2], steps[1::2], strict=True)]
    states = scales.verdicts(scales.rank(len(heads), in_force))
    sequences, starts, kind = sequences[heads], dates[heads], kind[heads]
    ends = np.roll(starts, -1)
    active = np.zeros(len(heads), np.bool_)
    for during, _ in in_force:
        active[during] = True
    kept = np.flatnonzero((kind != _SEQUENCE_CLOSES) & ((ends > starts) | (active & (kind == _MATCH_BEGINS))))

    opening = run_starts(sequences[kept], states.gather(kept).rle_id().to_numpy().astype(np.int64))
    closing = np.append(opening, len(kept))[1:] - 1
    period_of = np.full(len(heads), -1)
    period_of[kept] = run_numbers(closing - opening + 1)
    names = _names(scales, [period_of[during] for during, _ in in_force], len(opening))
    opened = kept[opening]
    return Periods(sequences[opened], starts[opened], ends[kept[closing]], states.gather(opened), names)


def _in_force(begins: Int64s, ends: Int64s, steps: int) -> tuple[Int64s, Int64s]:
    """The steps during which some of a chronicle's matches are in force, and how many are."""
    depth = np.cumsum(np.bincount(begins, minlength=steps) - np.bincount(ends, minlength=steps))
    during = np.flatnonzero(depth)
    return during, depth[during]


def _names(scales: StateScorer, periods: Sequence[Int64s], size: int) -> pl.Series:
    rows = [pl.DataFrame({"period": np.arange(size)}).with_columns(name=pl.lit(None, pl.String))]
    for chronicle, during in zip(scales.chronicles, periods, strict=True):
        named = pl.DataFrame({"period": np.unique(during[during >= 0])})
        rows.append(named.with_columns(name=pl.lit(chronicle.name)))
    return pl.concat(rows).group_by("period", maintain_order=True).agg(pl.col("name").drop_nulls())["name"]
