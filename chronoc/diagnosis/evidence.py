"""The matches on which a diagnosis rests, gathered from a log in memory or in partitions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from chronoc.diagnosis.labels import LabelSource, label_columns, labelled
from chronoc.diagnosis.scoring import StateEvidence, reports_undecided
from chronoc.jit import Int64s
from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.outcomes import Recognition
from chronoc.recognition.query import RecognitionQuery

if TYPE_CHECKING:
    from chronoc.partitioned.interface import Engine


class GatheredEvidence(NamedTuple):
    """For each chronicle: its `evidence`, its `matches` for a timeline, and its `undecided` sequences.

    `labels` has the true state of each sequence, if labels were given.
    """

    evidence: list[StateEvidence]
    matches: list[Matches] | None
    undecided: list[Int64s]
    labels: pl.Series | None


def gather_evidence(
    engine: "Engine",
    chronicles: Sequence[Chronicle],
    closed: bool,
    timeline: bool,
    label: LabelSource,
    label_events: Sequence[str],
) -> GatheredEvidence:
    """Recognise the chronicles, ignoring the rows that a label event hides."""
    classes = None
    if label is not None or label_events:
        rows = engine.label_rows(chronicles, label_columns(label), label_events)
        _, classes = labelled(rows, label, label_events)
    query = RecognitionQuery(
        chronicles,
        closed=closed,
        listed="every" if timeline else "first of each sequence",
        in_one_batch=True,
        hidden_from=None if classes is None else classes.hidden_from,
    )
    recognitions = list(engine.recognize(query).values())
    found = [next(one.batches()) for one in recognitions]
    evidence = [
        StateEvidence(matches.first_of_each_sequence(), one.counts)
        for matches, one in zip(found, recognitions, strict=True)
    ]
    undecided = [_undecided_sequences(one, engine.outline.sequences.names) for one in recognitions]
    labels = None if classes is None else classes.text()
    return GatheredEvidence(evidence, found if timeline else None, undecided, labels)


def _undecided_sequences(recognition: Recognition, names: pl.Series) -> Int64s:
    if not reports_undecided(recognition.chronicle):
        return np.zeros(0, np.int64)
    return np.flatnonzero(names.is_in(recognition.undecided.implode()))
