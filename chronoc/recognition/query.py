"""What to recognise in a log, in the form that both engines take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.options import Selection


@dataclass(frozen=True)
class RecognitionQuery:
    """The arguments of `Engine.recognize`.

    `listed` says which matches the caller needs, so that partitions send back no others. With
    `in_one_batch`, those come as a single batch. `hidden_from` has a date for each sequence, from which
    its rows are ignored. `warn` reports the types and attributes that a chronicle needs and the log lacks.
    `shown` are the attributes that results will show of each event.
    """

    chronicles: Sequence[Chronicle]
    select: Selection = "disjoint"
    closed: bool = False
    per: str | None = None
    listed: Literal["every", "first of each sequence", "a few"] = "a few"
    in_one_batch: bool = False
    hidden_from: Int64s | None = None
    warn: bool = True
    shown: Sequence[str] = ()

    def visible_rows(self, log: EventLog, first_sequence: int = 0) -> EventLog:
        """`log` without its hidden rows. Its sequence 0 is `first_sequence` of the whole log."""
        if self.hidden_from is None:
            return log
        visible = log.dates < self.hidden_from[first_sequence:][log.sequences.codes]
        return log.take(np.flatnonzero(visible).astype(np.int32))
