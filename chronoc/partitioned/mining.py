"""Mining a log in pieces: the search runs on a sample, and its results are measured on everything."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import LimitError
from chronoc.jit import Flags, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.shaping import kept, shaped
from chronoc.mining.finishing import LEAST_EFFORT
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MinedChronicle
from chronoc.model import Chronicle
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.packing import Chunk, PackedRows, assembled, widened
from chronoc.partitioned.recognition import Recognitions, RecognitionTask, cutting_for
from chronoc.partitioned.runners import Done, Task, shared
from chronoc.partitioned.shuffle import regroup
from chronoc.partitioned.tightening import PartitionedTightener
from chronoc.progress import notes, stage
from chronoc.recognition.outcomes import Recognition
from chronoc.solving.solver import Budget

MOST_ROWS = 2_000_000
LEAST_SEQUENCES = 50
"""A sample draws on so many sequences, if the log has them, even if it takes only their beginnings."""
_SEARCH_ROOM = 4
"""How many times the memory of recognition the search takes."""
_ALL_DATES = 2**63 - 1


class Sample(NamedTuple):
    """`log` stands for one of `rows_in_all` rows. If it `is_whole`, it is that log."""

    log: EventLog
    rows_in_all: int
    is_whole: bool

    def scaled(self, steering: MiningOptions) -> MiningOptions:
        """A sample is asked for its share of `min_count`."""
        if steering.min_count is None or self.is_whole:
            return steering
        return replace(steering, min_count=ceil(steering.min_count * len(self.log) / self.rows_in_all))


def sample_of(log: ChunkedLog) -> Sample:
    """Sequences drawn with a fixed seed, each from its first date."""
    outline, runner = log.outline, log.runner
    sizes, rows = log.sizes, min(MOST_ROWS, runner.room.most // (_SEARCH_ROOM * log.row_bytes))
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


def on_everything(
    log: ChunkedLog, sample: Sample, findings: Mapping[str, MinedChronicle], steering: MiningOptions
) -> dict[str, MinedChronicle]:
    """The findings of a sample that reach the thresholds in the whole log, with their counts there."""
    notes.warning(
        f"searched a sample of {len(sample.log):,} of the {sample.rows_in_all:,} rows, in"
        f" {len(sample.log.sequences):,} of {len(log.outline.sequences):,} sequences, so a rare chronicle may"
        f" be missed. Counts and bounds are the whole log's; the other figures come from the sample."
    )
    chronicles = [finding.chronicle for finding in findings.values()]
    if not chronicles:
        return {}
    spread = regroup(log, cutting_for(chronicles, log.outline.clock))
    with stage("tightening on the whole log"):
        chronicles = [_tightened(PartitionedTightener(spread), one) for one in chronicles]
    least = steering.least_sequences(len(log.outline.sequences)), steering.min_count or 0
    return {
        name: _recounted(findings[name], one, sample)
        for name, one in Recognitions(spread, RecognitionTask(chronicles)).outcomes().items()
        if len(one.matching) >= least[0] and one.count >= least[1]
    }


def _recounted(finding: MinedChronicle, outcome: Recognition, sample: Sample) -> MinedChronicle:
    """The matches by chance are scaled up, to stand beside the count."""
    figures = dict(finding.figures)
    if isinstance(expected := figures.get("expected"), float):
        figures["expected"] = round(expected * sample.rows_in_all / len(sample.log), 2)
    return MinedChronicle(outcome.chronicle, outcome.count, len(outcome.matching), finding.score, figures)


def _tightened(tightener: PartitionedTightener, chronicle: Chronicle) -> Chronicle:
    """The narrowest bounds found that keep a match for each row of the first event that has one."""
    try:
        result = tightener.tightened(chronicle, chronicle.events[0].name, Fraction(1), Budget(LEAST_EFFORT))
    except LimitError as error:
        notes.warning(f'"{chronicle.name}" keeps the bounds of the sample: {error}')
        return chronicle
    if result.interrupted:
        raise KeyboardInterrupt
    return result.chronicle
