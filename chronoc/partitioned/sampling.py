"""Drawing from a chunked log a sample that a miner can search in memory."""

from functools import partial

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.shaping import kept, shaped
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.engine import Sample
from chronoc.partitioned.packing import Chunk, PackedRows, assembled, widened
from chronoc.partitioned.runners import Done, Task, shared
from chronoc.progress import notes

MOST_ROWS = 2_000_000
LEAST_SEQUENCES = 50
"""A sample has at least this many sequences, if the log does, even if it takes only their first rows."""
_SEARCH_MEMORY_FACTOR = 4
"""Mining takes about this many times the memory of recognition."""
_ALL_DATES = 2**63 - 1


def sample_of(log: ChunkedLog) -> Sample:
    """Sequences drawn with a fixed seed, each from its first date."""
    outline, runner = log.outline, log.runner
    sizes, rows = log.sizes, min(MOST_ROWS, runner.room.most // (_SEARCH_MEMORY_FACTOR * log.row_bytes))
    chosen, lasts = np.ones(len(sizes), np.bool_), np.full(len(sizes), _ALL_DATES)
    if not (is_whole := bool(sizes.sum() <= rows)):
        each = max(rows // min(len(sizes), LEAST_SEQUENCES), rows - int(sizes.sum() - sizes.max()))
        order = np.random.default_rng(0).permutation(len(sizes))
        chosen[order] = np.cumsum(np.minimum(sizes, each)[order]) <= rows
        dated = (
            log.sample_in(outline.sequences)
            .sort("date")
            .with_columns(pl.col("weight").cum_sum().over("code"))
        )
        ends = dated.filter(pl.col("weight") >= each).group_by("code").agg(pl.min("date"))
        lasts[ends["code"].to_numpy()] = ends["date"].to_numpy()
        lasts[sizes <= each] = _ALL_DATES
    wanted, spans = shared(runner, (outline, chosen, lasts)), bool(log.reading.settings.end)
    tasks = [Task(partial(_sampled, first, spans), [piece, wanted]) for piece, first in log.pieces]
    sample = assembled(outline, [done.answer for done in runner.run(tasks)])
    sample = shaped(kept(sample, np.arange(len(sample), dtype=np.int32)), None, log.reading.only("debounce"))
    if is_whole:
        notes.info(f"the sample for the search is the whole log, of {len(sample):,} rows")
    return Sample(sample, int(sizes.sum()), is_whole)


def _sampled(
    first_row: int, spans: bool, piece: Chunk, wanted: tuple[EventLog, Flags, Int64s]
) -> Done[PackedRows]:
    outline, chosen, lasts = wanted
    shard = piece.in_terms_of(outline, first_row, spans)
    codes, dates = (widened([column], np.int64) for column in (shard.sequences, shard.dates))
    return Done(shard.at(np.flatnonzero(chosen[codes] & (dates <= lasts[codes])).astype(np.int32)))
