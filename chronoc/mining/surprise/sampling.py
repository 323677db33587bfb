"""Searching a sample of a very large log, and counting the results in the whole."""

from dataclasses import replace

import numpy as np

from chronoc.arrays import run_starts
from chronoc.logs.eventlog import EventLog
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MinedChronicle, MiningRun, SampleSize
from chronoc.mining.surprise.search_log import SEED
from chronoc.progress import notes
from chronoc.recognition.recognizer import Recognizer

SAMPLED_ROWS = 750_000
"""The random part of a sample. A link of one row in a hundred between two of 100 types has 75 matches in it,
about three times what it needs."""
ROWS_OF_EACH_TYPE = 500
"""A rare type keeps this many rows, or all that it has, so that no rare event is lost to the sample."""
LEAST_SEQUENCES = 500
"""The fewest sequences in a sample. With fewer, it could miss a whole kind of device."""


def sample_of(log: EventLog, options: MiningOptions) -> EventLog | None:
    """Random sequences, and more of those with rare types. `None` if that would not halve the log.

    Options that ask for particular chronicles, or say how rare one may be, get the whole log.
    """
    is_steered = options.target or options.extend or options.require or options.max_size == 2
    share = max(SAMPLED_ROWS / max(len(log), 1), LEAST_SEQUENCES / max(len(log.sequences), 1))
    if share > 1 / 2 or is_steered or options.min_count or options.min_support is not None:
        return None
    types, sequences = log.types.codes, log.sequences.codes
    shares = ROWS_OF_EACH_TYPE / np.maximum(np.bincount(types), 1)
    draws = np.random.default_rng([SEED, 0]).random(len(log.sequences))
    chosen, rare = draws < share, np.flatnonzero((shares > share)[types])
    chosen[sequences[rare][draws[sequences[rare]] < shares[types[rare]]]] = True
    rows = np.flatnonzero(chosen[sequences]).astype(np.int32)
    return None if 2 * len(rows) > len(log) else log.take(rows)


def recounted(run: MiningRun, sample: EventLog, log: EventLog) -> MiningRun:
    """The results from a sample, with their counts in the whole log."""
    notes.warning(
        f"searched {len(sample):,} of the {len(log):,} rows, with every rare type, and counted in all."
        " A rare pattern of common types may be missed. --min-count 5 searches every row."
    )
    recognizer = Recognizer(log)
    recognizer.prepare(one.chronicle for one in run.chronicles.values())

    def counted(mined: MinedChronicle) -> MinedChronicle:
        sequences = recognizer.find(mined.chronicle).folded().sequences
        figures = mined.figures.scaled(len(sequences) / mined.count)
        return replace(mined, count=len(sequences), sequences=len(run_starts(sequences)), figures=figures)

    chronicles = {name: counted(mined) for name, mined in run.chronicles.items()}
    return replace(run, chronicles=chronicles, sample=SampleSize(len(sample), len(log)))
