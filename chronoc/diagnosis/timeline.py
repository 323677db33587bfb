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
"""Changes at the same date apply in this order, so that a match of zero duration still gets a period."""


class Periods(NamedTuple):
    """Periods of constant state, sorted by sequence and date, with the names of the chronicles in force."""

    sequences: Int32s
    starts: Int64s
    ends: Int64s
    states: pl.Series
    chronicles: pl.Series


def periods_of(scorer: StateScorer, found: Sequence[Matches], log: EventLog, hold: int) -> Periods:
    """Cut each sequence into periods, by a sweep over the starts and ends of the matches.

    A match is in force from its first date until `hold` ticks after its last, repeats included.
    """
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
    step_starts = run_starts(sequences, dates, kind)
    step_of = np.empty(len(order), np.int64)
    step_of[order] = run_numbers(np.diff(step_starts, append=len(order)))
    steps = np.split(step_of, np.cumsum(sizes)[:-1])[2:]
    in_force = [_in_force(*pair, len(step_starts)) for pair in zip(steps[::2], steps[1::2], strict=True)]
    states = scorer.verdicts(scorer.rank(len(step_starts), in_force))
    sequences, starts, kind = sequences[step_starts], dates[step_starts], kind[step_starts]
    ends = np.roll(starts, -1)
    active = np.zeros(len(step_starts), np.bool_)
    for during, _ in in_force:
        active[during] = True
    kept = np.flatnonzero((kind != _SEQUENCE_CLOSES) & ((ends > starts) | (active & (kind == _MATCH_BEGINS))))

    # Consecutive steps with the same state form one period.
    opening = run_starts(sequences[kept], states.gather(kept).rle_id().to_numpy().astype(np.int64))
    closing = np.append(opening, len(kept))[1:] - 1
    period_of = np.full(len(step_starts), -1)
    period_of[kept] = run_numbers(closing - opening + 1)
    names = _chronicle_names(scorer, [period_of[during] for during, _ in in_force], len(opening))
    opened = kept[opening]
    return Periods(sequences[opened], starts[opened], ends[kept[closing]], states.gather(opened), names)


def _in_force(begins: Int64s, ends: Int64s, steps: int) -> tuple[Int64s, Int64s]:
    """The steps during which some of a chronicle's matches are in force, and how many are."""
    depth = np.cumsum(np.bincount(begins, minlength=steps) - np.bincount(ends, minlength=steps))
    during = np.flatnonzero(depth)
    return during, depth[during]


def _chronicle_names(scorer: StateScorer, periods: Sequence[Int64s], size: int) -> pl.Series:
    """For each of `size` periods, the chronicles in force, given the periods of each chronicle."""
    rows = [pl.DataFrame({"period": np.arange(size)}).with_columns(name=pl.lit(None, pl.String))]
    for chronicle, during in zip(scorer.chronicles, periods, strict=True):
        named = pl.DataFrame({"period": np.unique(during[during >= 0])})
        rows.append(named.with_columns(name=pl.lit(chronicle.name)))
    return pl.concat(rows).group_by("period", maintain_order=True).agg(pl.col("name").drop_nulls())["name"]
