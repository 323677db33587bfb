"""Recognition over partitions: the one recogniser runs in each, and their results are added up."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chronoc.errors import OptionError, SpecError
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.joining import concatenated
from chronoc.model import Chronicle
from chronoc.options import Selection
from chronoc.partitioned.packing import pack_matches, unpack_matches, without_names
from chronoc.partitioned.runners import Spilled, SpillStore
from chronoc.partitioned.shuffle import Cutting, Margins, Partition, PartitionedLog
from chronoc.progress import stage
from chronoc.recognition.domains import Domains
from chronoc.recognition.horizon import horizon_of
from chronoc.recognition.matches import Matches
from chronoc.recognition.mismatches import telling_rows, warn_of_mismatches
from chronoc.recognition.outcomes import Recognition, RowCounts, by_sequence, outcomes_of
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Ending, MatchCounts, Recognizer

UsedRows = Mapping[str, Int64s]
"""For each chronicle, the keys of the rows just before a cut that disjoint matches have used."""


_A_FEW = 5


def cutting_for(chronicles: Sequence[Chronicle], clock: Clock) -> Cutting:
    """The margins that these chronicles need, or the reason why no margin is enough.

    A match belongs to the partition of its last date, but is counted by its first event, which may be its
    earliest. So the later margin covers a whole match as well as the look-ahead.
    """
    before = after = 0
    for chronicle in (one for whole in chronicles for one in (*whole.all_parts, whole)):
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


class PartitionRecognizer(Recognizer):
    """A recogniser that answers only for the rows that a partition owns, and not for its margins."""

    def __init__(self, partition: Partition, closed: bool) -> None:
        super().__init__(partition.log, closed)
        self.bounds = partition.bounds

    @cached_property
    def owned(self) -> Flags:
        return self.bounds.owns(self.log.dates)

    def folded(self, matches: Matches) -> Matches:
        return matches.partly_folded() if self.bounds.is_cut else matches.folded()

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


class _OwnMatches(PartitionRecognizer):
    """Finds the matches that end in a partition's own period.

    Disjoint matches depend on the rows that the previous partition `spent`. If those are not given, they are
    `assumed` to be the rows that a search of the margin uses. The caller checks that assumption.
    """

    def __init__(self, query: RecognitionQuery, partition: Partition, spent: UsedRows | None) -> None:
        super().__init__(partition, query.closed)
        cutting = cutting_for(query.chronicles, partition.log.clock) if partition.bounds.is_cut else None
        self._margin = cutting.before if isinstance(cutting, Margins) else 0
        self.assumed = dict(spent or {})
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
        """A number for each event. It includes the type, since with `--end` a row makes two events."""
        return self.log.row_numbers(positions) * len(self.log.types) + self.log.types.codes[positions]


class PartitionMatches(NamedTuple):
    """One chronicle's outcome in one partition, with the whole log's sequence codes.

    `per` covers only the partition's sequences. `matches` come from `pack_matches`, or are `None` if they are
    to be listed later.
    """

    sequences: Int32s
    counts: NDArray[Any]
    undecided: Int32s
    per: RowCounts | None
    matches: Matches | Spilled | None


class PartitionResult(NamedTuple):
    """A partition's outcomes by chronicle, and the rows that were `assumed` used or are now `spent`.

    `warning_rows` has the rows from which mismatches are reported. `unlisted` is the partition itself, if
    some of its matches are to be listed later.
    """

    found: dict[str, PartitionMatches]
    assumed: UsedRows
    spent: UsedRows
    warning_rows: EventLog
    unlisted: Partition | None


def _recognize_partition(
    query: RecognitionQuery, spent: UsedRows | None, partition: Partition
) -> PartitionResult:
    partition = partition._replace(log=query.visible_rows(partition.log, partition.bounds.first))
    recognizer = _OwnMatches(query, partition, spent)
    outcomes = outcomes_of(query.chronicles, recognizer, query.select, query.per)
    found = {name: _packed_outcome(query, outcome, recognizer) for name, outcome in outcomes.items()}
    warning_rows = without_names(
        partition.log.take(telling_rows(query.chronicles, recognizer.domains)), partition.bounds.first
    )
    unlisted = partition if any(one.matches is None for one in found.values()) else None
    return PartitionResult(found, recognizer.assumed, recognizer.spent, warning_rows, unlisted)


def _packed_outcome(
    query: RecognitionQuery, outcome: Recognition, recognizer: _OwnMatches
) -> PartitionMatches:
    chronicle, first, names = outcome.chronicle, recognizer.bounds.first, recognizer.log.sequences.names
    if (per := outcome.per) is not None:
        rows = recognizer.domains.rows(chronicle.events[chronicle.positions[per.event]].selector).positions
        per = per._replace(rows=by_sequence(recognizer.log, rows[recognizer.owned[rows]]))
    matching, undecided = (
        names.is_in(some.implode()).arg_true().to_numpy().astype(np.int32) + first
        for some in (outcome.matching, outcome.undecided)
    )
    matches = _matches_to_send(query, outcome, recognizer)
    packed = None if matches is None else pack_matches(matches, first)
    return PartitionMatches(matching, outcome.counts, undecided, per, packed)


def _matches_to_send(
    query: RecognitionQuery, outcome: Recognition, recognizer: _OwnMatches
) -> Matches | None:
    """`None` if the matches outnumber the rows, so that it is cheaper to send the partition."""
    chronicle = outcome.chronicle
    is_lazy = query.select == "all" and not chronicle.folds
    if query.listed == "every" and is_lazy and outcome.count > len(recognizer.log):
        return None
    batches = recognizer.batches(chronicle) if is_lazy else outcome.batches()
    if query.listed == "every" or (recognizer.bounds.is_cut and _is_chosen_across_cuts(query, chronicle)):
        return Matches.joined(list(batches))
    return _listed(query, next(batches))


def _is_chosen_across_cuts(query: RecognitionQuery, chronicle: Chronicle) -> bool:
    """Whether a match in an earlier partition of the sequence can displace one in this partition."""
    return query.select == "first" or chronicle.folds


def _listed(query: RecognitionQuery, matches: Matches) -> Matches:
    if query.listed == "every":
        return matches
    return matches.at(slice(_A_FEW)) if query.listed == "a few" else matches.first_of_each_sequence()


_SPILLED_ROWS = 1_000
"""Matches with more rows than this are spilled to disk, and make a batch of their own."""


class PartitionedRecognition:
    """Adds up the partitions' results. Matches are kept on this machine, so they outlast the cluster."""

    def __init__(self, log: PartitionedLog, query: RecognitionQuery) -> None:
        self._outline, self._bounds, self._query = log.outline, log.bounds, query
        self._store = SpillStore()
        self._found: dict[int, dict[str, PartitionMatches]] = {}
        self._unlisted: dict[int, Spilled] = {}
        self._warning_rows: list[EventLog] = []
        with stage("recognising", len(log.bounds)) as advance:
            for number, result in self._results(log):
                self._keep(number, result)
                advance(1)

    def warn_of_mismatches(self) -> None:
        rows = concatenated(self._outline, [self._outline, *self._warning_rows])
        warn_of_mismatches(self._query.chronicles, Domains(rows))

    def outcomes(self) -> dict[str, Recognition]:
        return {one.name: self._outcome(one) for one in self._query.chronicles}

    def _all_listed(self, chronicle: Chronicle) -> Matches:
        """The matches that the partitions sent, as one batch."""
        listed = [self._get(found) for _, found in self._by_partition(chronicle)]
        return unpack_matches(self._outline, listed) if listed else self._none(chronicle)

    def _results(self, log: PartitionedLog) -> Iterator[tuple[int, PartitionResult]]:
        """Recognise the partitions in parallel, and redo any that assumed the wrong rows were used."""
        spent: UsedRows = {}
        for number, result in enumerate(log.map(partial(_recognize_partition, self._query, None))):
            if not all(np.array_equal(keys, spent[name]) for name, keys in result.assumed.items()):
                [result] = log.each([(number, partial(_recognize_partition, self._query, spent))])
            spent = result.spent
            yield number, result

    def _keep(self, number: int, result: PartitionResult) -> None:
        self._found[number] = {name: self._spilled_if_large(found) for name, found in result.found.items()}
        self._warning_rows.append(result.warning_rows)
        if result.unlisted is not None:
            self._unlisted[number] = self._store.put(result.unlisted)

    def _spilled_if_large(self, found: PartitionMatches) -> PartitionMatches:
        is_large = isinstance(found.matches, Matches) and len(found.matches.log) > _SPILLED_ROWS
        return found._replace(matches=self._store.put(found.matches)) if is_large else found

    def _get(self, found: PartitionMatches) -> Matches:
        assert found.matches is not None
        return found.matches.get() if isinstance(found.matches, Spilled) else found.matches

    def _by_partition(self, chronicle: Chronicle) -> Iterator[tuple[int, PartitionMatches]]:
        """The chronicle's outcome by partition. Those of a cut sequence are merged if they interact."""
        for _, group in groupby(range(len(self._bounds)), lambda number: self._bounds[number].first):
            outcomes = {number: self._found[number][chronicle.name] for number in group}
            if len(outcomes) > 1 and _is_chosen_across_cuts(self._query, chronicle):
                yield min(outcomes), self._merged_across_cuts(list(outcomes.values()))
            else:
                yield from outcomes.items()

    def _merged_across_cuts(self, outcomes: Sequence[PartitionMatches]) -> PartitionMatches:
        matches = unpack_matches(self._outline, [self._get(found) for found in outcomes])
        matches = matches.at(slice(1)) if self._query.select == "first" else matches.folded()
        return outcomes[0]._replace(
            **MatchCounts.of(matches.sequences)._asdict(),
            matches=pack_matches(_listed(self._query, matches), 0),
        )

    def _outcome(self, chronicle: Chronicle) -> Recognition:
        every = [found[chronicle.name] for found in self._found.values()]
        outcomes, names = list(self._by_partition(chronicle)), self._outline.sequences.names
        totals = MatchCounts.of(
            np.concatenate([np.zeros(0, np.int32), *(found.sequences for _, found in outcomes)]),
            np.concatenate([np.zeros(0, np.int64), *(found.counts for _, found in outcomes)]),
        )
        undecided = np.unique(np.concatenate([np.zeros(0, np.int32), *(found.undecided for found in every)]))
        per = self._row_counts(chronicle)
        batches = partial(self._batches, chronicle, outcomes, totals.total)
        if self._query.in_one_batch:
            batches = partial(iter, [self._all_listed(chronicle)])
        none = self._none(chronicle)
        return Recognition(
            none, names.gather(totals.sequences), totals.counts, names.gather(undecided), batches, per
        )

    def _row_counts(self, chronicle: Chronicle) -> RowCounts | None:
        event = self._query.per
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
        self, chronicle: Chronicle, outcomes: Sequence[tuple[int, PartitionMatches]], total: int
    ) -> Iterator[Matches]:
        waiting: list[Matches] = []
        yielded = 0
        for matches in (
            one for number, found in outcomes for one in self._packed_batches(chronicle, number, found)
        ):
            waiting.append(matches)
            yielded += len(matches.log) // len(chronicle.events)
            if sum(len(one.log) for one in waiting) > _SPILLED_ROWS:
                yield unpack_matches(self._outline, waiting)
                waiting = []
        yield unpack_matches(self._outline, waiting) if waiting else self._none(chronicle)
        if yielded < total:
            raise OptionError(f'the matches of "{chronicle.name}" were counted, not kept. Leave `count` out.')

    def _packed_batches(
        self, chronicle: Chronicle, number: int, found: PartitionMatches
    ) -> Iterator[Matches]:
        if found.matches is not None:
            yield self._get(found)
            return
        partition = self._unlisted[number].get()
        for matches in _OwnMatches(self._query, partition, None).batches(chronicle):
            yield pack_matches(matches, partition.bounds.first)
