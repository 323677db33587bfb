"""Recognition in one partition: the one recogniser, kept to the rows and the matches that are its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.cluster.joining import nameless, portable
from chronoc.cluster.partitions import Cutting, Margins
from chronoc.cluster.shelf import Shelved
from chronoc.cluster.spread import Part
from chronoc.errors import SpecError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.recognition.matches import Matches
from chronoc.recognition.mismatches import telling_rows
from chronoc.recognition.outcomes import Outcome, RowCounts, by_sequence, outcomes_of
from chronoc.recognition.recognizer import Ending, Recognizer, Selection, Tally
from chronoc.recognition.streaming.horizon import horizon_of

Listed = Literal["every", "first of each sequence", "a few"]
"""Which of the matches come back from the partitions."""


Spent = Mapping[str, Int64s]
"""For each chronicle, the keys of the rows before a cut that disjoint matches have used."""


_A_FEW = 5


def cutting_for(chronicles: Sequence[Chronicle], clock: Clock) -> Cutting:
    """A match is found by its last date and counted by its first event, which may be the earliest."""
    before = after = 0
    for chronicle in chronicles:
        clock.ticks_per_unit(chronicle)
        try:
            horizon = horizon_of(chronicle).on(clock, chronicle)
        except SpecError:
            return (
                f'It cannot be cut by time, since "{chronicle.name}" has no bounded horizon: give that a'
                " `within`, and each of its counts both ends."
            )
        back, ahead = (ceil(delay / clock.tick) for delay in horizon)
        before, after = max(before, back), max(after, back + ahead)
    return Margins(before, after)


class OwnRows(Recognizer):
    """Answers for the rows that a partition owns. Those in its margins lack their own surroundings."""

    def __init__(self, part: Part, closed: bool) -> None:
        super().__init__(part.log, closed)
        self.bounds = part.bounds

    @cached_property
    def owned(self) -> Flags:
        return self.bounds.owns(self.log.dates)

    def count_all(self, chronicle: Chronicle, owned: Flags | None = None) -> Tally:
        return super().count_all(chronicle, self.owned)

    def each(self, chronicle: Chronicle, event: str) -> Matches:
        matches = super().each(chronicle, event)
        return matches.at(self.owned[matches.positions[chronicle.positions[event]]])

    def undecided_rows(self, chronicle: Chronicle, event: str) -> Int32s:
        positions = super().undecided_rows(chronicle, event)
        return positions[self.owned[positions]]

    def undecided(self, chronicle: Chronicle) -> Int32s:
        if not self.bounds.is_cut:
            return super().undecided(chronicle)
        return np.unique(self.log.sequences.codes[self.undecided_rows(chronicle, chronicle.events[0].name)])


class _OwnMatches(OwnRows):
    """Finds the matches that end in a partition's own time, after those that have `spent` some rows.

    If those are not known, they are `assumed` to be the ones that a search of the margin would use.
    """

    def __init__(self, part: Part, closed: bool, spent: Spent | None, margin: int) -> None:
        super().__init__(part, closed)
        self.assumed, self._margin = dict(spent or {}), margin
        self.spent: dict[str, Int64s] = {}
        self._ending = self.bounds.since, None if self.bounds.until is None else self.bounds.until - 1

    def find(
        self,
        chronicle: Chronicle,
        select: Selection = "disjoint",
        spent: Flags | None = None,
        ending: Ending = (None, None),
    ) -> Matches:
        if select != "disjoint" or not self.bounds.is_cut:
            return super().find(chronicle, select, ending=self._ending)
        (_, _, since, until), spent = self.bounds, np.zeros(len(self.log), np.bool_)
        if since is not None and chronicle.name in self.assumed:
            early = np.flatnonzero(self.log.dates < since).astype(np.int32)
            spent[early] = np.isin(self._keys(early), self.assumed[chronicle.name])
        elif since is not None:
            spent[super().find(chronicle, select, ending=(None, since - 1)).positions] = True
            self.assumed[chronicle.name] = self._keys_near(since, spent)
        matches = super().find(chronicle, select, spent, self._ending)
        if until is not None:
            spent[matches.positions] = True
            self.spent[chronicle.name] = self._keys_near(until, spent)
        return matches

    def batches(self, chronicle: Chronicle, ending: Ending = (None, None)) -> Iterator[Matches]:
        return super().batches(chronicle, self._ending)

    def _keys_near(self, cut: int, spent: Flags) -> Int64s:
        positions = np.flatnonzero(spent).astype(np.int32)
        return np.sort(self._keys(positions[self.log.dates[positions] >= cut - self._margin]))

    def _keys(self, positions: Int32s) -> Int64s:
        """With `--end`, a row makes two events, which differ in type."""
        return self.log.row_numbers(positions) * len(self.log.types) + self.log.types.codes[positions]


class Found(NamedTuple):
    """One chronicle in one partition. Sequences are numbered as in the whole, and `matches` are portable.

    `per` covers the partition's own sequences only.
    """

    sequences: Int32s
    counts: NDArray[Any]
    undecided: Int32s
    per: RowCounts | None
    matches: Matches | Shelved | None


class Reply(NamedTuple):
    """`unlisted` is the partition itself, if its matches are better listed when they are asked for."""

    found: dict[str, Found]
    assumed: Spent
    spent: Spent
    telling: EventLog
    unlisted: Part | None


@dataclass(frozen=True)
class Question:
    """Where `hidden_from` is set, each sequence's rows from that date on are left out."""

    chronicles: Sequence[Chronicle]
    select: Selection = "disjoint"
    closed: bool = False
    per: str | None = None
    listed: Listed = "a few"
    hidden_from: Int64s | None = None

    def answer(self, spent: Spent | None, part: Part) -> Reply:
        if self.hidden_from is not None:
            shown = part.log.dates < self.hidden_from[part.bounds.first :][part.log.sequences.codes]
            part = part._replace(log=part.log.take(np.flatnonzero(shown).astype(np.int32)))
        recognizer = self.recognizer(part, spent)
        outcomes = outcomes_of(self.chronicles, recognizer, self.select, self.per)
        found = {name: self._found(outcome, recognizer) for name, outcome in outcomes.items()}
        telling = part.log.take(telling_rows(self.chronicles, recognizer.domains))
        unlisted = part if any(one.matches is None for one in found.values()) else None
        return Reply(
            found, recognizer.assumed, recognizer.spent, nameless(telling, part.bounds.first), unlisted
        )

    def recognizer(self, part: Part, spent: Spent | None) -> _OwnMatches:
        cutting = cutting_for(self.chronicles, part.log.clock) if part.bounds.is_cut else ""
        return _OwnMatches(part, self.closed, spent, 0 if isinstance(cutting, str) else cutting.before)

    def spans_cuts(self, chronicle: Chronicle) -> bool:
        """Whether a partition's matches may yet give way to those of the one before."""
        return self.select == "first" or chronicle.cooldown is not None

    def _found(self, outcome: Outcome, recognizer: _OwnMatches) -> Found:
        chronicle, first, names = outcome.chronicle, recognizer.bounds.first, recognizer.log.sequences.names
        if (per := outcome.per) is not None:
            rows = recognizer.domains.rows(
                chronicle.events[chronicle.positions[per.event]].selector
            ).positions
            per = per._replace(rows=by_sequence(recognizer.log, rows[recognizer.owned[rows]]))
        matching, undecided = (
            names.is_in(some.implode()).arg_true().to_numpy().astype(np.int32) + first
            for some in (outcome.matching, outcome.undecided)
        )
        listed = self._listed(outcome, recognizer)
        return Found(
            matching, outcome.counts, undecided, per, None if listed is None else portable(listed, first)
        )

    def _listed(self, outcome: Outcome, recognizer: _OwnMatches) -> Matches | None:
        chronicle, is_cut = outcome.chronicle, recognizer.bounds.is_cut
        lists_later = self.select == "all" and chronicle.cooldown is None
        if self.listed == "every" and lists_later and outcome.count > len(recognizer.log):
            return None
        batches = recognizer.batches(chronicle) if lists_later else outcome.batches()
        if self.listed == "every" or (is_cut and self.spans_cuts(chronicle)):
            return Matches.joined(list(batches))
        return self.chosen(next(batches))

    def chosen(self, matches: Matches) -> Matches:
        if self.listed == "every":
            return matches
        return matches.at(slice(_A_FEW)) if self.listed == "a few" else matches.first_of_each_sequence()
