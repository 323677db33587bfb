"""Recognition over partitions: the one recogniser runs in each, and their results are added up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.errors import OptionError, SpecError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.partitioned.chunked_log import ChunkedLog
from chronoc.partitioned.packing import joined, landed, nameless, portable
from chronoc.partitioned.runners import Spilled, SpillStore
from chronoc.partitioned.shuffle import Cutting, Margins, Partition, PartitionedLog, regroup
from chronoc.progress import stage
from chronoc.recognition.domains import Domains
from chronoc.recognition.horizon import horizon_of
from chronoc.recognition.matches import Matches
from chronoc.recognition.mismatches import telling_rows, warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, RowCounts, by_sequence, outcomes_of
from chronoc.recognition.recognizer import Ending, MatchCounts, Recognizer, Selection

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

    def __init__(self, part: Partition, closed: bool) -> None:
        super().__init__(part.log, closed)
        self.bounds = part.bounds

    @cached_property
    def owned(self) -> Flags:
        return self.bounds.owns(self.log.dates)

    def count_all(self, chronicle: Chronicle, owned: Flags | None = None) -> MatchCounts:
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

    def __init__(self, part: Partition, closed: bool, spent: Spent | None, margin: int) -> None:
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


class PartitionMatches(NamedTuple):
    """One chronicle in one partition. Sequences are numbered as in the whole, and `matches` are portable.

    `per` covers the partition's own sequences only.
    """

    sequences: Int32s
    counts: NDArray[Any]
    undecided: Int32s
    per: RowCounts | None
    matches: Matches | Spilled | None


class PartitionResult(NamedTuple):
    """`unlisted` is the partition itself, if its matches are better listed when they are asked for."""

    found: dict[str, PartitionMatches]
    assumed: Spent
    spent: Spent
    telling: EventLog
    unlisted: Partition | None


@dataclass(frozen=True)
class RecognitionTask:
    """Where `hidden_from` is set, each sequence's rows from that date on are left out."""

    chronicles: Sequence[Chronicle]
    select: Selection = "disjoint"
    closed: bool = False
    per: str | None = None
    listed: Listed = "a few"
    hidden_from: Int64s | None = None

    def answer(self, spent: Spent | None, part: Partition) -> PartitionResult:
        if self.hidden_from is not None:
            shown = part.log.dates < self.hidden_from[part.bounds.first :][part.log.sequences.codes]
            part = part._replace(log=part.log.take(np.flatnonzero(shown).astype(np.int32)))
        recognizer = self.recognizer(part, spent)
        outcomes = outcomes_of(self.chronicles, recognizer, self.select, self.per)
        found = {name: self._found(outcome, recognizer) for name, outcome in outcomes.items()}
        telling = part.log.take(telling_rows(self.chronicles, recognizer.domains))
        unlisted = part if any(one.matches is None for one in found.values()) else None
        return PartitionResult(
            found, recognizer.assumed, recognizer.spent, nameless(telling, part.bounds.first), unlisted
        )

    def recognizer(self, part: Partition, spent: Spent | None) -> _OwnMatches:
        cutting = cutting_for(self.chronicles, part.log.clock) if part.bounds.is_cut else ""
        return _OwnMatches(part, self.closed, spent, 0 if isinstance(cutting, str) else cutting.before)

    def spans_cuts(self, chronicle: Chronicle) -> bool:
        """Whether a partition's matches may yet give way to those of the one before."""
        return self.select == "first" or chronicle.cooldown is not None

    def _found(self, outcome: Recognition, recognizer: _OwnMatches) -> PartitionMatches:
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
        return PartitionMatches(
            matching, outcome.counts, undecided, per, None if listed is None else portable(listed, first)
        )

    def _listed(self, outcome: Recognition, recognizer: _OwnMatches) -> Matches | None:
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


_SHELVED_ROWS = 1_000
"""Matches with more rows than this are worth a place on disk, and a batch of their own."""


class Recognitions:
    """The answer to a question on a whole log. Matches wait on this machine's disk, and outlast a cluster."""

    def __init__(self, log: PartitionedLog, question: RecognitionTask) -> None:
        self._outline, self._bounds, self._question, self._shelf = (
            log.outline,
            log.bounds,
            question,
            SpillStore(),
        )
        self._found: dict[int, dict[str, PartitionMatches]] = {}
        self._unlisted: dict[int, Spilled] = {}
        self._telling: list[EventLog] = []
        with stage("recognising", len(log.bounds)) as advance:
            for number, answer in self._answers(log):
                self._keep(number, answer)
                advance(1)

    @classmethod
    def of(cls, log: ChunkedLog, outline: EventLog, question: RecognitionTask) -> "Recognitions":
        """In the sequences of `outline`, with warnings of what the spec asks and the log lacks."""
        recognitions = cls(regroup(log, cutting_for(question.chronicles, outline.clock), outline), question)
        recognitions.warn_of_mismatches()
        return recognitions

    def warn_of_mismatches(self) -> None:
        warn_of_mismatches(self._question.chronicles, Domains(joined(self._outline, self._telling)))

    def outcomes(self, in_one_batch: bool = False) -> dict[str, Recognition]:
        return {one.name: self._outcome(one, in_one_batch) for one in self._question.chronicles}

    def matches(self, chronicle: Chronicle) -> Matches:
        """All those that were listed, at once."""
        listed = [self._get(found) for _, found in self._parts(chronicle)]
        return landed(self._outline, listed) if listed else self._none(chronicle)

    def _answers(self, log: PartitionedLog) -> Iterator[tuple[int, PartitionResult]]:
        """Partitions are answered side by side. One that assumed the wrong rows to be spent is done again."""
        spent: Spent = {}
        for number, answer in enumerate(log.map(partial(self._question.answer, None))):
            if not all(np.array_equal(keys, spent[name]) for name, keys in answer.assumed.items()):
                [answer] = log.each([(number, partial(self._question.answer, spent))])
            spent = answer.spent
            yield number, answer

    def _keep(self, number: int, answer: PartitionResult) -> None:
        self._found[number] = {name: self._shelved(found) for name, found in answer.found.items()}
        self._telling.append(answer.telling)
        if answer.unlisted is not None:
            self._unlisted[number] = self._shelf.put(answer.unlisted)

    def _shelved(self, found: PartitionMatches) -> PartitionMatches:
        is_large = isinstance(found.matches, Matches) and len(found.matches.log) > _SHELVED_ROWS
        return found._replace(matches=self._shelf.put(found.matches)) if is_large else found

    def _get(self, found: PartitionMatches) -> Matches:
        assert found.matches is not None
        return found.matches.get() if isinstance(found.matches, Spilled) else found.matches

    def _parts(self, chronicle: Chronicle) -> Iterator[tuple[int, PartitionMatches]]:
        for _, group in groupby(range(len(self._bounds)), lambda number: self._bounds[number].first):
            parts = {number: self._found[number][chronicle.name] for number in group}
            if len(parts) > 1 and self._question.spans_cuts(chronicle):
                yield min(parts), self._across_cuts(list(parts.values()))
            else:
                yield from parts.items()

    def _across_cuts(self, parts: Sequence[PartitionMatches]) -> PartitionMatches:
        matches = landed(self._outline, [self._get(found) for found in parts])
        matches = matches.at(slice(1)) if self._question.select == "first" else matches.folded()
        return parts[0]._replace(
            **MatchCounts.of(matches.sequences)._asdict(), matches=portable(self._question.chosen(matches), 0)
        )

    def _outcome(self, chronicle: Chronicle, in_one_batch: bool) -> Recognition:
        every = [found[chronicle.name] for found in self._found.values()]
        parts, names = list(self._parts(chronicle)), self._outline.sequences.names
        tally = MatchCounts.of(
            np.concatenate([np.zeros(0, np.int32), *(found.sequences for _, found in parts)]),
            np.concatenate([np.zeros(0, np.int64), *(found.counts for _, found in parts)]),
        )
        undecided = np.unique(np.concatenate([np.zeros(0, np.int32), *(found.undecided for found in every)]))
        per = self._row_counts(chronicle)
        batches = partial(self._batches, chronicle, parts, tally.total)
        if in_one_batch:
            batches = partial(iter, [self.matches(chronicle)])
        none = self._none(chronicle)
        return Recognition(
            none, names.gather(tally.sequences), tally.counts, names.gather(undecided), batches, per
        )

    def _row_counts(self, chronicle: Chronicle) -> RowCounts | None:
        event = self._question.per
        if event is None or event not in chronicle.positions:
            return None
        totals = np.zeros((3, len(self._outline.sequences)), np.int64)
        for number, found in self._found.items():
            if per := found[chronicle.name].per:
                first = self._bounds[number].first
                totals[:, first : first + len(per.rows)] += per[1:]
        return RowCounts(event, *totals)

    def _none(self, chronicle: Chronicle) -> Matches:
        return Matches.none(chronicle, self._outline).folded()

    def _batches(
        self, chronicle: Chronicle, parts: Sequence[tuple[int, PartitionMatches]], total: int
    ) -> Iterator[Matches]:
        waiting: list[Matches] = []
        given = 0
        for matches in (matches for part in parts for matches in self._portable(chronicle, *part)):
            waiting.append(matches)
            given += len(matches.log) // len(chronicle.events)
            if sum(len(one.log) for one in waiting) > _SHELVED_ROWS:
                yield landed(self._outline, waiting)
                waiting = []
        yield landed(self._outline, waiting) if waiting else self._none(chronicle)
        if given < total:
            raise OptionError(f'the matches of "{chronicle.name}" were counted, not kept. Leave `count` out.')

    def _portable(self, chronicle: Chronicle, number: int, found: PartitionMatches) -> Iterator[Matches]:
        if found.matches is not None:
            yield self._get(found)
            return
        part = self._unlisted[number].get()
        for matches in self._question.recognizer(part, None).batches(chronicle):
            yield portable(matches, part.bounds.first)
