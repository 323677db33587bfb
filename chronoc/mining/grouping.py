"""A log with a sequence for each value of `--same`, so that a search need not know of keys."""

from dataclasses import replace

import numpy as np
import polars as pl

from chronoc.jit import Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.ordering import order_by, run_starts
from chronoc.recognition.cells import EMPTY
from chronoc.recognition.domains import key_codes
from chronoc.recognition.index import Rows


def grouped(log: EventLog, same: tuple[str, ...]) -> tuple[EventLog, Int32s]:
    """The log in order, with a sequence for each group, and the sequence that each group is of."""
    positions, keys = np.arange(len(log), dtype=np.int32), log.sequences.codes.astype(np.int64)
    if same:
        [keys] = key_codes(log, [(Rows(log.sequences.codes, log.dates, positions), same)])
        positions = positions[keys != EMPTY]
    positions = positions[order_by(keys[positions], log.dates[positions])]
    starts = run_starts(keys[positions])
    groups = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(positions)))
    labels = Labels(groups, pl.int_range(len(starts), eager=True).cast(pl.String))
    return replace(log.take(positions), sequences=labels), log.sequences.codes[positions[starts]]
