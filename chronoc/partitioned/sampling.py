"""Drawing from a chunked log a sample that a miner can search in memory."""

from functools import partial

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.shaping import kept, shaped
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.interface import Sample
from chronoc.partitioned.packing import Chunk, PackedRows, unpack_columns, unpack_rows
from chronoc.partitioned.runners import Task, TaskResult, broadcast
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
    sizes, rows = log.sizes, min(MOST_ROWS, runner.budget.limit // (_SEARCH_MEMORY_FACTOR * log.row_bytes))
    chosen, last_dates = np.ones(len(sizes), np.bool_), np.full(len(sizes), _ALL_DATES)
    if not (is_whole := bool(sizes.sum() <= rows)):
        per_sequence = max(rows // min(len(sizes), LEAST_SEQUENCES), rows - int(sizes.sum() - sizes.max()))
        order = np.random.default_rng(0).permutation(len(sizes))
        chosen[order] = np.cumsum(np.minimum(sizes, per_sequence)[order]) <= rows
        dated = (
            log.sample_in(outline.sequences)
            .sort("date")
            .with_columns(pl.col("weight").cum_sum().over("code"))
        )
        ends = dated.filter(pl.col("weight") >= per_sequence).group_by("code").agg(pl.min("date"))
        last_dates[ends["code"].to_numpy()] = ends["date"].to_numpy()
        last_dates[sizes <= per_sequence] = _ALL_DATES
    wanted, spans = broadcast(runner, (outline, chosen, last_dates)), bool(log.reader.settings.end)
    tasks = [Task(partial(_sampled, first, spans), [chunk, wanted]) for chunk, first in log.chunks]
    sample = unpack_rows(outline, [result.answer for result in runner.run(tasks)])
    sample = shaped(kept(sample, np.arange(len(sample), dtype=np.int32)), None, log.reader.only("debounce"))
    if is_whole:
        notes.info(f"the sample for the search is the whole log, of {len(sample):,} rows")
    return Sample(sample, int(sizes.sum()), is_whole)


def _sampled(
    first_row: int, spans: bool, chunk: Chunk, wanted: tuple[EventLog, Flags, Int64s]
) -> TaskResult[PackedRows]:
    outline, chosen, last_dates = wanted
    packed = chunk.recoded_for(outline, first_row, spans)
    codes, dates = (unpack_columns([column], np.int64) for column in (packed.sequences, packed.dates))
    return TaskResult(
        packed.at(np.flatnonzero(chosen[codes] & (dates <= last_dates[codes])).astype(np.int32))
    )
