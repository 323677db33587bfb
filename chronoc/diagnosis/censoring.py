"""Where to cut the sequences that have no label event, so that they can be compared with those that do."""

import numpy as np
import polars as pl

from chronoc.jit import Int32s, Int64s
from chronoc.logs.eventlog import EventLog

NEVER = np.iinfo(np.int64).max
LEAST_ENDING_SHARE = 0.25
"""A closing type comes on the last date of at least this share of the uncut sequences that have it."""
CLOSING_RARITY = 10
"""A closing type is at least this many times rarer before a label event than in the uncut sequences."""


def comparable_cuts(log: EventLog, labelled: Int32s, label_dates: Int64s) -> Int64s:
    """The date from which each sequence is hidden, given the dates of the `labelled` sequences' events.

    Each other sequence is matched with a labelled one, and is shown for as long from its own first row. It is
    cut sooner at a *closing* type, such as a discharge: an outcome that competes with the label event.

    Only the first and the last row of each type in each sequence are needed in `log`.
    """
    cuts = np.full(len(log.sequences), NEVER)
    if not len(labelled):
        return cuts
    starts = cuts.copy()
    np.minimum.at(starts, log.sequences.codes, log.dates)
    others = np.setdiff1d(np.flatnonzero(starts < NEVER), labelled)
    cuts[labelled] = label_dates
    closings = _closing_dates(log, cuts, len(labelled), len(others))
    durations = np.sort(label_dates - starts[labelled])
    quantiles = (np.random.default_rng(0).permutation(len(others)) + 0.5) / max(len(others), 1)
    cuts[others] = starts[others] + durations[(quantiles * len(durations)).astype(np.int64)]
    np.minimum.at(cuts, closings["sequence"].to_numpy(), closings["first"].to_numpy())
    return cuts


def _closing_dates(log: EventLog, cuts: Int64s, labelled: int, others: int) -> pl.DataFrame:
    """The `first` date of each closing type in each uncut `sequence` that has it."""
    rows = pl.DataFrame({"sequence": log.sequences.codes, "type": log.types.codes, "date": log.dates})
    spans = rows.group_by("sequence", "type").agg(first=pl.col("date").min(), last=pl.col("date").max())
    spans = spans.with_columns(
        cut=cuts[spans["sequence"].to_numpy()],
        is_ending=pl.col("first") == pl.col("last").max().over("sequence"),
    )
    uncut = pl.col("cut") == NEVER
    having, before_label = (
        uncut.sum().over("type"),
        (~uncut & (pl.col("first") < pl.col("cut"))).sum().over("type"),
    )
    return spans.filter(
        uncut,
        (uncut & pl.col("is_ending")).sum().over("type") >= LEAST_ENDING_SHARE * having,
        CLOSING_RARITY * (before_label / labelled) <= having / max(others, 1),
    )
