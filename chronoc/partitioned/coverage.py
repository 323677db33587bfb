"""The figures that every miner's results get from the whole log: confidence, typical delays and coverage."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import Int32s, Int64s
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import MinedChronicle, MiningRun
from chronoc.model import Chronicle
from chronoc.model.delays import Delay
from chronoc.partitioned.interface import Engine
from chronoc.progress import stage
from chronoc.recognition.outcomes import Recognition
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer

LEAST_TRIGGER_CONFIDENCE = 0.9
"""An event that is in a match this often becomes the trigger, so that `conform` lists the exceptions."""


class _RowCounts(NamedTuple):
    """For each event of each chronicle in turn, the `rows` that it can take and how many are `matched`.

    `explained` has, for each chronicle, the rows in its matches or in those of the chronicles before it.
    """

    rows: Int64s
    matched: Int64s
    explained: Int64s


def with_coverage(run: MiningRun, engine: Engine, rows: int, options: MiningOptions) -> MiningRun:
    """The run with `confidence`, `typical`, `explained` and triggers, in the engine's log of `rows` rows."""
    chronicles = [one.chronicle for one in run.chronicles.values()]
    if not chronicles:
        return run
    with stage("measuring coverage"):
        answers = engine.map(partial(_count_rows, chronicles), chronicles, options.closed)
        counts = _RowCounts(*(np.sum(column, axis=0) for column in zip(*answers, strict=True)))
        outcomes = engine.recognize(
            RecognitionQuery(chronicles, closed=options.closed, listed="every", warn=False)
        )
        shares = iter((counts.matched / np.maximum(counts.rows, 1)).tolist())
        measured: dict[str, MinedChronicle] = {}
        for (name, mined), explained in zip(run.chronicles.items(), counts.explained.tolist(), strict=True):
            confidence = {event: next(shares) for event in mined.chronicle.positions}
            typical = _median_delays(outcomes[name])
            measured[name] = replace(
                mined, confidence=confidence, typical=typical, explained=explained / rows
            )
    if options.target is None and not options.has_labels:
        measured = {name: _with_trigger(mined) for name, mined in measured.items()}
    return replace(run, chronicles=measured)


def _count_rows(chronicles: Sequence[Chronicle], recognizer: Recognizer) -> _RowCounts:
    is_explained, total = np.zeros(len(recognizer.log), np.bool_), 0
    rows, matched, explained = [], [], []
    owned = getattr(recognizer, "owned", None)  # A partition also holds rows of its neighbours.
    for chronicle in chronicles:
        for place, event in enumerate(chronicle.events):
            candidates = recognizer.domains.rows(event.selector).positions
            positions = recognizer.each(chronicle, event.name).positions[place]
            if event.selector.at_neighbour and owned is None:
                candidates, positions = (_originals(copies, recognizer) for copies in (candidates, positions))
            rows.append(len(candidates) if owned is None else int(owned[candidates].sum()))
            matched.append(len(positions))
            total += int(np.count_nonzero(~is_explained[positions]))
            is_explained[positions] = True
        explained.append(total)
    return _RowCounts(np.array(rows), np.array(matched), np.array(explained))


def _originals(copies: Int32s, recognizer: Recognizer) -> Int32s:
    """The positions of the rows that were copied to their neighbours, each once."""
    numbers = np.unique(recognizer.log.row_numbers(copies))
    return np.searchsorted(recognizer.given_log.row_numbers(), numbers).astype(np.int32)


def _with_trigger(mined: MinedChronicle) -> MinedChronicle:
    """A chronicle to extend keeps the trigger that its author gave it."""
    at_home = (event.name for event in mined.chronicle.events if not event.selector.at_neighbour)
    event = max(at_home, key=mined.confidence.__getitem__)
    if mined.chronicle.trigger is None and mined.confidence[event] >= LEAST_TRIGGER_CONFIDENCE:
        return replace(mined, chronicle=replace(mined.chronicle, trigger=event))
    return mined


def _median_delays(outcome: Recognition) -> dict[tuple[str, str], Delay]:
    """The lower median of each constraint's delay, over the disjoint matches.

    Equal delays are tallied batch by batch, so that the matches of a large log are never held together.
    """
    chronicle, clock = outcome.chronicle, outcome.none.log.clock
    tallies: dict[tuple[str, str], list[pl.DataFrame]] = {(c.start, c.end): [] for c in chronicle.constraints}
    if not outcome.count:
        return {}
    for batch in outcome.batches():
        for pair, own in tallies.items():
            start, end = (batch.dates[chronicle.positions[event]] for event in pair)
            own.append(pl.Series("delay", end - start).value_counts())
    medians = {}
    for pair, own in tallies.items():
        tally = pl.concat(own).sort("delay")
        so_far = tally["count"].to_numpy().cumsum(dtype=np.int64)
        ticks = tally["delay"][int(np.searchsorted(so_far, (so_far[-1] + 1) // 2))]
        medians[pair] = Delay(clock.delay(ticks), clock.timed)
    return medians
