"""Rows and matches on their way between tasks. They carry codes, and leave the names behind."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.recognition.matches import Matches
from chronoc.recognition.streaming.carrying import detached, laid_out


def nameless(log: EventLog, first_sequence: int = 0) -> EventLog:
    """A partition's rows, with their sequences numbered as in the whole log."""
    nothing = pl.Series(dtype=pl.String)
    sequences = Labels(log.sequences.codes + np.int32(first_sequence), nothing)
    # A few cells of text would keep all of their partition's alive, unless they are written afresh.
    attributes = log.attributes.with_columns(cs.string() + "")
    return replace(
        log, types=Labels(log.types.codes, nothing), sequences=sequences, attributes=attributes, columns=()
    )


def joined(outline: EventLog, logs: Sequence[EventLog]) -> EventLog:
    """Nameless logs end to end, under the names of an `outline`, which has no rows."""
    logs = [outline, *logs]
    sequences = np.concatenate([log.sequences.codes for log in logs])
    return replace(
        outline,
        dates=np.concatenate([log.dates for log in logs]),
        types=Labels(np.concatenate([log.types.codes for log in logs]), outline.types.names),
        sequences=Labels(sequences, outline.sequences.names),
        attributes=pl.concat([log.attributes for log in logs], rechunk=True),
        rows=np.concatenate([log.rows for log in logs if log.rows is not None]),
    )


def portable(matches: Matches, first_sequence: int) -> Matches:
    """A partition's matches, with only their own rows and nothing that those say already."""
    own = detached(matches)
    none = Matches.none(own.chronicle, nameless(own.log, first_sequence))
    return replace(none, repeats=own.repeats, last=own.last)


def landed(outline: EventLog, parts: Sequence[Matches]) -> Matches:
    """One or more batches of portable matches, end to end, on a log that has the names of the whole."""
    tails = Matches.joined(parts)
    return laid_out(tails.chronicle, joined(outline, [part.log for part in parts]), tails.repeats, tails.last)
