"""Diagnosis over partitions. The states are ranked here, from each sequence's first matches."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from chronoc.diagnosis.labels import LabelSource, label_columns, labelled
from chronoc.diagnosis.scoring import Grounds, StateEvidence
from chronoc.jit import Int32s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.recognition import Recognitions, RecognitionTask, cutting_for
from chronoc.partitioned.shuffle import Partition, regroup


def grounds_in_partitions(
    log: ChunkedLog,
    outline: EventLog,
    chronicles: Sequence[Chronicle],
    closed: bool,
    timeline: bool,
    label: LabelSource,
    label_events: Sequence[str],
) -> Grounds:
    spread, classes = regroup(log, cutting_for(chronicles, outline.clock), outline), None
    if label is not None or label_events:
        telling = spread.rows(partial(_labelling_rows, label_columns(label), label_events))
        _, classes = labelled(telling, label, label_events)
    question = RecognitionTask(
        chronicles,
        closed=closed,
        listed="every" if timeline else "first of each sequence",
        hidden_from=None if classes is None else classes.hidden_from,
    )
    recognitions = Recognitions(spread, question)
    recognitions.warn_of_mismatches()
    outcomes, found = recognitions.outcomes(), list(map(recognitions.matches, chronicles))
    names = outline.sequences.names
    return Grounds(
        [StateEvidence(one.first_of_each_sequence(), outcomes[one.chronicle.name].counts) for one in found],
        found if timeline else None,
        [np.flatnonzero(names.is_in(outcomes[c.name].undecided.implode())) for c in chronicles],
        None if classes is None else classes.text(),
    )


def _labelling_rows(columns: Sequence[str], types: Sequence[str], part: Partition) -> Int32s:
    """In each sequence, a row for each label in `columns`, and the first row of each of `types`."""
    log = part.log
    rows = pl.DataFrame({"sequence": log.sequences.codes, "date": log.dates, "type": log.types.codes})
    rows = rows.with_row_index("position").filter(part.bounds.owns(log.dates))
    if columns and log.has_attribute(columns[0]):
        rows = rows.with_columns(type=log.attribute(columns[0]).gather(rows["position"]))
    else:
        codes = [log.types.code_of.get(name, -1) for name in types]
        rows = rows.filter(pl.col("type").is_in(codes)).sort("date")
    firsts = rows.unique(["sequence", "type"], keep="first")["position"].sort()
    return firsts.cast(pl.Int32).to_numpy()
