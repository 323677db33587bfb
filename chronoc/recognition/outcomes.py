"""The result of recognising a chronicle in a log: its matches, their numbers, and what is undecided."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.jit import THREADS, Int32s, Int64s, on_threads
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.options import Selection
from chronoc.progress import stage
from chronoc.recognition.counting import total_of
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import MatchCounts, Recognizer
from chronoc.text import counted


class Share(NamedTuple):
    """Of the `rows` that an event can take, how many are in a match, and how many more are undecided."""

    event: str
    rows: int
    matched: int
    undecided: int

    def __str__(self) -> str:
        percent = f" ({self.matched / self.rows:.1%})" if self.rows else ""
        undecided = f"; {self.undecided:,} more undecided" if self.undecided else ""
        return f"{self.matched:,} of {self.rows:,} {self.event} rows match{percent}{undecided}"


class RowCounts(NamedTuple):
    """The figures of a `Share`, for each sequence of the log."""

    event: str
    rows: Int64s
    matched: Int64s
    undecided: Int64s


@dataclass(frozen=True, eq=False, repr=False)
class Recognition:
    """`matching` names the sequences that match, and `counts` says how often. `batches` lists the matches.

    `none` is an empty batch, which gives the columns when there is no match.
    """

    none: Matches
    matching: pl.Series
    counts: NDArray[Any]
    undecided: pl.Series
    batches: Callable[[], Iterator[Matches]]
    per: RowCounts | None = None

    def __repr__(self) -> str:
        matches, sequences = counted(self.count, "match", "matches"), counted(len(self.matching), "sequence")
        return f"<Recognition of {self.chronicle.name}: {matches} in {sequences}>"

    @property
    def share(self) -> Share | None:
        return self.per and Share(self.per.event, *(int(counts.sum()) for counts in self.per[1:]))

    @property
    def chronicle(self) -> Chronicle:
        return self.none.chronicle

    @cached_property
    def count(self) -> int:
        return total_of(self.counts)


def outcomes_of(
    chronicles: Collection[Chronicle], recognizer: Recognizer, select: Selection, per: str | None = None
) -> dict[str, Recognition]:
    recognizer.prepare(chronicles)
    with stage("recognising", len(chronicles)) as advance:

        def work(chronicle: Chronicle) -> Recognition:
            outcome = _outcome_of(chronicle, recognizer, select, per)
            advance(1)
            return outcome

        # With fewer chronicles than threads, it is faster to let each chronicle use all the threads.
        outcomes = on_threads(work, chronicles) if len(chronicles) >= THREADS else map(work, chronicles)
        return {outcome.chronicle.name: outcome for outcome in outcomes}


def _outcome_of(
    chronicle: Chronicle, recognizer: Recognizer, select: Selection, per: str | None
) -> Recognition:
    kept: Matches | None = None
    if select != "all":
        kept = recognizer.folded(recognizer.find(chronicle, select))
    elif chronicle.folds:
        batches = [batch.partly_folded() for batch in recognizer.batches(chronicle)]
        kept = recognizer.folded(Matches.joined(batches))
    tally = recognizer.count_all(chronicle) if kept is None else MatchCounts.of(kept.sequences)
    if kept is None and not len(tally.sequences):
        kept = Matches.none(chronicle, recognizer.log)
    names = recognizer.log.sequences.names
    return Recognition(
        Matches.none(chronicle, recognizer.log) if kept is None else kept.at(slice(0)),
        names.gather(tally.sequences),
        tally.counts,
        names.gather(recognizer.undecided(chronicle)) if chronicle.counts else names.clear(),
        lambda: recognizer.batches(chronicle) if kept is None else iter([kept]),
        _row_counts(chronicle, recognizer, per) if per is not None and per in chronicle.positions else None,
    )


def _row_counts(chronicle: Chronicle, recognizer: Recognizer, event: str) -> RowCounts:
    place = chronicle.positions[event]
    matched = recognizer.each(chronicle, event).positions[place]
    undecided = np.setdiff1d(recognizer.undecided_rows(chronicle, event), matched, assume_unique=True)
    rows = recognizer.domains.rows(chronicle.events[place].selector).positions
    return RowCounts(event, *(by_sequence(recognizer.log, some) for some in (rows, matched, undecided)))


def by_sequence(log: EventLog, positions: Int32s) -> Int64s:
    """How many of these rows each sequence has."""
    return np.bincount(log.sequences.codes[positions], minlength=len(log.sequences))
