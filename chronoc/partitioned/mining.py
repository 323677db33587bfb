"""Mining a large log: the search runs on a sample, and its results are measured on the whole log."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from math import ceil

from chronoc.errors import LimitError
from chronoc.logs.eventlog import EventLog
from chronoc.mining.finishing import LEAST_EFFORT
from chronoc.mining.miners import mine_log, miner_for
from chronoc.mining.neighbours import searches_links, with_neighbours
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MinedChronicle, MiningRun, SampleSize
from chronoc.model import Chronicle
from chronoc.model.rounding import rounded_outwards
from chronoc.partitioned.coverage import with_coverage
from chronoc.partitioned.engine import MemoryEngine
from chronoc.partitioned.interface import Engine, Sample, Tightener
from chronoc.progress import notes, stage
from chronoc.recognition.outcomes import Recognition
from chronoc.recognition.query import RecognitionQuery
from chronoc.solving.solver import Budget


def mine_with(engine: Engine, options: MiningOptions) -> tuple[EventLog, MiningRun]:
    """The log that was searched, which is a sample if the whole does not fit in memory, and the result."""
    sample = engine.sample()
    across = engine.outline.topology is not None and searches_links(options)
    if sample.is_whole:
        run = mine_log(sample.log, options)
        run = with_neighbours(run, sample.log, options) if across else run
        counted = sample.log if run.visible is None else run.visible
        return sample.log, with_coverage(run, MemoryEngine(counted), len(counted), options)
    if across or not miner_for(options).can_sample:
        searching = "--topology searches" if across else "--label and --complete search"
        raise LimitError(
            f"{searching} every row at once, and {sample.rows_in_all:,} are too many."
            " Give one machine the --memory to hold the log, or take a part of it with --since and --until."
        )
    run = mine_log(sample.log, _scaled_down(options, sample))
    chronicles = _measured_on_whole_log(engine, sample, run.chronicles, options)
    size = SampleSize(len(sample.log), sample.rows_in_all)
    run = replace(run, chronicles=chronicles, sample=size)
    return sample.log, with_coverage(run, engine, sample.rows_in_all, options)


def _scaled_down(options: MiningOptions, sample: Sample) -> MiningOptions:
    """The options with `min_count` scaled down to the size of the sample."""
    if options.min_count is None:
        return options
    return replace(options, min_count=ceil(options.min_count * len(sample.log) / sample.rows_in_all))


def _measured_on_whole_log(
    engine: Engine, sample: Sample, mined: Mapping[str, MinedChronicle], options: MiningOptions
) -> dict[str, MinedChronicle]:
    """The results from a sample that reach the thresholds in the whole log, with their counts there."""
    sequences = len(engine.outline.sequences)
    notes.warning(
        f"searched a sample of {len(sample.log):,} of the {sample.rows_in_all:,} rows, in"
        f" {len(sample.log.sequences):,} of {sequences:,} sequences, so a rare chronicle may"
        " be missed. Counts and bounds are the whole log's, as are confidence and typical delays;"
        " the other figures come from the sample."
    )
    chronicles = [one.chronicle for one in mined.values()]
    if not chronicles:
        return {}
    tightener = engine.tightener(chronicles, closed=False, per_row=True, warn=False)
    with stage("tightening on the whole log"):
        chronicles = [_tightened(tightener, one) for one in chronicles]
    least_sequences, least_count = options.least_sequences(sequences), options.min_count or 0
    return {
        name: _recounted(mined[name], outcome, sample)
        for name, outcome in engine.recognize(RecognitionQuery(chronicles, warn=False)).items()
        if len(outcome.matching) >= least_sequences and outcome.count >= least_count
    }


def _recounted(mined: MinedChronicle, outcome: Recognition, sample: Sample) -> MinedChronicle:
    """The result with the whole log's counts. The count expected by chance is scaled up to match."""
    figures = mined.figures.scaled(sample.rows_in_all / len(sample.log))
    return replace(
        mined,
        chronicle=outcome.chronicle,
        count=outcome.count,
        sequences=len(outcome.matching),
        figures=figures,
    )


def _tightened(tightener: Tightener, chronicle: Chronicle) -> Chronicle:
    """The narrowest round bounds found that keep a match for each row of the first event that has one."""
    try:
        result = tightener.tightened(chronicle, chronicle.events[0].name, Fraction(1), Budget(LEAST_EFFORT))
    except LimitError as error:
        notes.warning(f'"{chronicle.name}" keeps the bounds of the sample: {error}')
        return chronicle
    if result.interrupted:
        raise KeyboardInterrupt
    return rounded_outwards(result.chronicle, chronicle)
