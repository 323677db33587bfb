"""The one recogniser, which batch runs, streams, mining, checking and clusters all call."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from chronoc.arrays import run_starts
from chronoc.errors import require_choice
from chronoc.jit import THREADS, Flags, Int32s, Int64s, on_threads, one_ahead, stop_flag
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Comparison, Count, Interval
from chronoc.options import Selection
from chronoc.recognition.compared_counting import count_with_comparisons
from chronoc.recognition.compiling import CompiledChronicle
from chronoc.recognition.counting import count_by_head, counting_terms, total_of, type_of_sum
from chronoc.recognition.derived import (
    id_columns,
    levels,
    neighbour_rows,
    part_rows,
    required_topology,
    used_attributes,
    with_rows,
)
from chronoc.recognition.domains import Domains
from chronoc.recognition.evaluating import CountResults, evaluate_comparison, evaluate_count
from chronoc.recognition.kernel import find_all, find_disjoint
from chronoc.recognition.matches import Matches
from chronoc.recognition.pairs import earliest_pairs, is_pair
from chronoc.recognition.problem import UNBOUNDED, Cursors, Problem, Windows, clipped

BATCH = 1 << 18
"""The most matches in one batch."""

Ending = tuple[int | None, int | None]
"""The least and the greatest last date, in ticks, of the matches to find."""

_LATEST = UNBOUNDED - 1
_THREADED_HEADS = 5_000


class MatchCounts(NamedTuple):
    """The codes of the sequences that match, ascending, and how often each does."""

    sequences: Int32s
    counts: NDArray[Any]

    @property
    def total(self) -> int:
        return total_of(self.counts)

    @classmethod
    def of(cls, sequences: Int32s, counts: NDArray[Any] | None = None) -> "MatchCounts":
        """Add up `counts`, or ones, over ascending `sequences`."""
        starts = run_starts(sequences)
        if counts is None:
            totals = np.diff(starts, append=len(sequences))
        else:
            totals = np.add.reduceat(counts, starts, dtype=type_of_sum(counts))
        return cls(sequences[starts][totals > 0], totals[totals > 0])


class Recognizer:
    """Finds chronicles in one log. With `closed`, nothing happened outside the log.

    `find` and `batches` apply neither the cooldown nor the throttle: `Matches.folded` does. A stream gives
    `windows`, which limit `find`, `batches` and `undecided` in each sequence.
    """

    def __init__(
        self,
        log: EventLog,
        closed: bool = False,
        windows: Windows | None = None,
        domains: Domains | None = None,
    ) -> None:
        self.log, self.closed, self.windows = log, closed, windows
        self.given_log = log
        self.domains = domains or Domains(log)
        self._observed = Interval() if closed else log.observed
        self._latest: CompiledChronicle | None = None
        self._part_matches: dict[str, Matches] = {}

    def prepare(
        self,
        chronicles: Iterable[Chronicle],
        shown: Sequence[str] = (),
        visible: Callable[[EventLog], EventLog] = lambda rows: rows,
    ) -> None:
        """Derive the rows that the chronicles need, and index their types. Call it before using threads.

        Derived rows are added at the end of `log`, and not to `given_log`. Results can show the `shown`
        attributes of the events within parts. `visible` drops the copies that a sequence must not see.
        """
        chronicles = list(chronicles)
        needed = levels(chronicles, self.log.types.code_of)
        used = used_attributes(chronicles, shown) if needed else ()
        for parts, copied in needed:
            log, index = self.log, self.domains.index
            if copied:
                links = required_topology(log.topology, chronicles).adjacency(log.sequences.names)
                rows = [visible(neighbour_rows(log, copied, links, used))]
            else:
                rows = self.rows_of_parts(parts, shown, used)
            self.log, self._latest = with_rows(log, rows), None
            self.domains = Domains(self.log)
            self.domains.index.copy_from(index)
        self.domains.index.add(name for chronicle in chronicles for name in chronicle.row_types)

    def rows_of_parts(
        self, parts: Sequence[Chronicle], shown: Sequence[str], used: Sequence[str]
    ) -> list[EventLog]:
        """The `part_rows` of each part. Its matches are kept, since it may be reported too."""
        self.domains.index.add(name for part in parts for name in part.row_types)
        self._part_matches |= {part.name: self.find(part) for part in parts}
        ids = id_columns(self.log)
        return [part_rows(self._part_matches[part.name].folded(), shown, used, ids) for part in parts]

    def compiled(self, chronicle: Chronicle) -> CompiledChronicle:
        """The chronicle compiled against this log. The most recent one is cached."""
        compiled = self._latest
        if compiled is None or compiled.chronicle is not chronicle:
            if chronicle.is_derived:
                self.prepare([chronicle])
            compiled = self._latest = CompiledChronicle(chronicle, self.domains, self._observed, self.windows)
        return compiled

    def find(
        self,
        chronicle: Chronicle,
        select: Selection = "disjoint",
        spent: Flags | None = None,
        ending: Ending = (None, None),
    ) -> Matches:
        """The selected matches whose last date is within `ending`.

        For a log that arrives in batches, `spent` marks the positions that earlier disjoint matches used.
        """
        require_choice("--select", select, get_args(Selection))
        known = self._part_matches.get(chronicle.name)
        is_plain = select == "disjoint" and spent is None and ending == (None, None)
        if known is not None and known.chronicle is chronicle and is_plain:
            return replace(known, log=self.log)
        if select == "all":
            return Matches.joined(list(self.batches(chronicle, ending)))
        compiled = self.compiled(chronicle)
        found = self._earliest(compiled, compiled.every, select == "first", spent, ending)
        matches = _matches(compiled, found)
        if compiled.keyed:
            matches = matches.in_order(keyed=True)
        return matches.first_of_each_sequence() if select == "first" and compiled.keyed else matches

    def folded(self, matches: Matches) -> Matches:
        """The matches folded as far as this log allows, which is wholly unless its sequences are cut."""
        return matches.folded()

    def batches(self, chronicle: Chronicle, ending: Ending = (None, None)) -> Iterator[Matches]:
        """Every match, in order, in one or more batches of bounded size."""
        compiled, listed = self.compiled(chronicle), False
        solutions = _list_in_batches(compiled.every, self.log.sequences.codes, *_last_dates(compiled, ending))
        for found in one_ahead(solutions):
            if found.size:
                listed = True
                yield _matches(compiled, found).in_order(compiled.keyed)
        if not listed:
            yield Matches.none(chronicle, self.log)

    def count_all(self, chronicle: Chronicle, owned: Flags | None = None) -> MatchCounts:
        """The number of matches in each sequence, with no selection. It may exceed 2**63.

        With `owned`, only matches whose head is marked are counted, so that counts over overlapping logs
        add up.
        """
        compiled, interrupted = self.compiled(chronicle), stop_flag()
        problem, multiple, compared = compiled.unindexed, 1, count_with_comparisons(compiled)
        trees = counting_terms(problem, compiled.distances)
        if trees is None and compared is None:
            problem, multiple = compiled.up_to_symmetry()

        def count(subproblem: Problem) -> MatchCounts:
            begin, end = int(subproblem.begin[0]), int(subproblem.end[0])
            if compared is not None:
                ways = compared[begin - problem.begin[0] : end - problem.begin[0]]
            elif trees is not None:
                ways = count_by_head(subproblem, trees)
            else:
                ways = np.zeros(end - begin, np.int64)
                cursors = Cursors.at_start(subproblem, interrupted)._replace(
                    tally=ways, whole_ranges=_takes_ranges(subproblem)
                )
                find_all(subproblem, cursors, 0, _LATEST, np.empty((compiled.size, 1), np.int32))
            heads = subproblem.rows.at(slice(begin, end))
            if owned is not None:
                ways = np.where(owned[heads.positions], ways, 0)
            if len(self.log.sequences) == 1:
                return MatchCounts(np.zeros(1, np.int32), ways.sum(dtype=type_of_sum(ways), keepdims=True))
            matched = np.flatnonzero(ways != 0)
            if compiled.keyed:
                return MatchCounts.of(self.log.sequences.codes[heads.positions[matched]], ways[matched])
            return MatchCounts.of(heads.groups[matched], ways[matched])

        # Elimination has a larger cost for each subproblem, and a search varies more from one to the next.
        subproblems = _split_by_heads(problem, (4 if trees is None else 2) * THREADS, whole_groups=False)
        sequences, counts = map(
            np.concatenate, zip(*on_threads(count, subproblems, interrupted), strict=True)
        )
        return MatchCounts.of(sequences, counts if multiple == 1 else counts.astype(object) * multiple)

    def each(self, chronicle: Chronicle, event: str) -> Matches:
        """One match for each row of `event` that has any, in no stated order within a sequence."""
        compiled = self.compiled(_with_first_event(chronicle, event))
        if is_pair(compiled.every):
            return Matches(chronicle, self.log, *earliest_pairs(compiled, chronicle.positions[event]))
        in_spec_order = [compiled.chronicle.positions[name] for name in chronicle.positions]
        return replace(
            _matches(compiled, _one_for_each_head(compiled, compiled.every)[in_spec_order]),
            chronicle=chronicle,
        )

    def undecided_rows(self, chronicle: Chronicle, event: str) -> Int32s:
        """The positions of the rows of `event` that are in an undecided occurrence."""
        compiled = self.compiled(_with_first_event(chronicle, event))
        return np.unique(
            _head_positions(compiled, [_one_for_each_head(compiled, part) for part in compiled.undecided()])
        )

    def undecided(self, chronicle: Chronicle) -> Int32s:
        """The codes of the sequences with an occurrence in which a count is undecided and none fails."""
        compiled = self.compiled(chronicle)
        found = [self._earliest(compiled, part, only_first=True) for part in compiled.undecided()]
        return np.unique(self.log.sequences.codes[_head_positions(compiled, found)])

    def evaluate_count(self, chronicle: Chronicle, count: Count, positions: Int32s) -> CountResults:
        """Evaluate one count on occurrences that may break the chronicle's bounds and comparisons.

        `positions[e, m]` is the position of event e in occurrence m, or -1 if it is missing. An occurrence
        has at least one event, and all those that the count names. Its rows share a sequence and `same`.
        """
        return evaluate_count(chronicle, count, positions, self.domains, self._observed)

    def evaluate_comparison(self, chronicle: Chronicle, comparison: Comparison, positions: Int32s) -> Flags:
        """Whether a comparison holds in each occurrence. `positions` is as for `evaluate_count`."""
        return evaluate_comparison(chronicle, comparison, positions, self.domains)

    def _earliest(
        self,
        compiled: CompiledChronicle,
        problem: Problem,
        only_first: bool,
        spent: Flags | None = None,
        ending: Ending = (None, None),
    ) -> Int32s:
        problem, interrupted, (low, high) = (
            compiled.earliest(problem),
            stop_flag(),
            _last_dates(compiled, ending),
        )
        # Used rows need marking only if the cursors might return to one.
        marks = not only_first and (compiled.shares_types or problem.events["tested"].any() or low > 0)
        used = np.zeros(len(self.log) if marks else 0, np.bool_) if spent is None else spent.copy()

        def search(subproblem: Problem) -> Int32s:
            found = np.empty(
                (compiled.size, (subproblem.end - subproblem.begin)[: compiled.size].min()), np.int32
            )
            cursors = Cursors.at_start(subproblem, interrupted)._replace(spent=used)
            return found[:, : find_disjoint(subproblem, cursors, low, high, only_first, found)]

        return np.concatenate(
            on_threads(search, _split_by_heads(problem, THREADS, whole_groups=True), interrupted), axis=1
        )


def _with_first_event(chronicle: Chronicle, event: str) -> Chronicle:
    return replace(chronicle, events=tuple(sorted(chronicle.events, key=lambda other: other.name != event)))


def _one_for_each_head(compiled: CompiledChronicle, problem: Problem) -> Int32s:
    interrupted = stop_flag()

    def search(subproblem: Problem) -> Int32s:
        found = np.empty((compiled.size, subproblem.end[0] - subproblem.begin[0]), np.int32)
        cursors = Cursors.at_start(subproblem, interrupted)._replace(one_for_each_head=True)
        return found[:, : find_all(subproblem, cursors, 0, _LATEST, found)]

    subproblems = _split_by_heads(compiled.earliest(problem, first_event=1), THREADS, whole_groups=False)
    return np.concatenate(on_threads(search, subproblems, interrupted), axis=1)


def _head_positions(compiled: CompiledChronicle, found: list[Int32s]) -> Int32s:
    return np.concatenate(
        [np.zeros(0, np.int32), *(compiled.layout.rows.positions[rows[0]] for rows in found)]
    )


def _last_dates(compiled: CompiledChronicle, ending: Ending) -> tuple[int, int]:
    low, high = (None if date is None else date - compiled.origin for date in ending)
    return max(clipped(low or 0), 0), min(clipped(high), _LATEST)


def _split_by_heads(problem: Problem, number: int, whole_groups: bool) -> list[Problem]:
    """Subproblems for threads, each with a range of the first event's rows."""
    begin, end = int(problem.begin[0]), int(problem.end[0])
    if end - begin < _THREADED_HEADS:
        return [problem]
    cuts = np.arange(1, number) * (end - begin) // number
    if whole_groups:
        groups = problem.rows.groups[begin:end]
        cuts = np.searchsorted(groups, groups[cuts])
    return [problem.with_heads(*heads) for heads in pairwise(sorted({begin, *(begin + cuts), end}))]


def _matches(compiled: CompiledChronicle, found: Int32s) -> Matches:
    rows, log = compiled.layout.rows, compiled.log
    positions = rows.positions.take(found)
    sequences = log.sequences.codes[positions[0]] if compiled.keyed else rows.groups.take(found[0])
    dates = rows.dates.take(found)
    dates += compiled.origin
    return Matches(compiled.chronicle, log, positions, dates, sequences)


def _takes_ranges(problem: Problem) -> bool:
    """Whether every row within the last event's bounds completes a match."""
    return len(problem.events) > 1 and not problem.events["tested"][-1]


def _list_in_batches(problem: Problem, sequence_of: Int32s, low: int, high: int) -> Iterator[Int32s]:
    """Batches of solutions, as rows of the problem. Each batch, once sorted, follows the one before."""
    begin, end = int(problem.begin[0]), int(problem.end[0])
    while begin < end:
        found = next(_unsorted(problem.with_heads(begin, end), low, high))
        if found.shape[1] < BATCH:
            yield found
            return
        sequence_begin, sequence_end = _heads_of_sequence(problem, sequence_of, int(found[0, -1]))
        if sequence_begin > begin:
            yield found[:, : np.searchsorted(found[0], sequence_begin)]
            begin = sequence_begin
        else:
            yield from _by_last_date(problem.with_heads(begin, sequence_end), low, high)
            begin = sequence_end


def _heads_of_sequence(problem: Problem, sequence_of: Int32s, head: int) -> tuple[int, int]:
    heads, positions = range(problem.begin[0], problem.end[0]), problem.rows.positions
    sequence = sequence_of[positions[head]]
    begin = bisect_left(heads, sequence, key=lambda row: sequence_of[positions[row]])
    end = bisect_right(heads, sequence, key=lambda row: sequence_of[positions[row]])
    return heads.start + begin, heads.start + end


def _by_last_date(problem: Problem, low: int, high: int) -> Iterator[Int32s]:
    """One sequence's solutions, in ranges of last dates that are sized to nearly fill a batch."""
    dates = _closing_dates(problem)
    dates = dates[(dates >= low) & (dates <= high)]
    begin, stride = 0, max(len(dates) // 8, 1)
    while begin < len(dates):
        batches = _unsorted(problem, int(dates[begin]), int(dates[min(begin + stride, len(dates)) - 1]))
        found = next(batches)
        if found.shape[1] == BATCH and stride > 1:
            stride = max(stride // 3, 1)
            continue
        yield found
        yield from batches  # these all end on one date, so the search's order is already right
        begin += stride
        stride *= 2 if found.shape[1] < BATCH // 3 else 1


def _closing_dates(problem: Problem) -> Int64s:
    groups, dates = problem.rows.groups, []
    first, last = groups[problem.begin[0]], groups[problem.end[0] - 1]
    for event in np.flatnonzero(problem.events["closes"]):
        rows = problem.rows.at(slice(problem.begin[event], problem.end[event]))
        dates.append(
            rows.dates[np.searchsorted(rows.groups, first) : np.searchsorted(rows.groups, last, "right")]
        )
    ordered = np.sort(np.concatenate(dates))
    return ordered[run_starts(ordered)]


def _unsorted(problem: Problem, low: int, high: int) -> Iterator[Int32s]:
    """Batches of solutions in the search's order. Every batch but the last is full."""
    interrupted = stop_flag()
    cursors = Cursors.at_start(problem, interrupted)._replace(whole_ranges=_takes_ranges(problem))

    def fill(found: Int32s) -> Int32s:
        return found[:, : find_all(problem, cursors, low, high, found)]

    while True:
        [found] = on_threads(fill, [np.empty((len(problem.events), BATCH), np.int32)], interrupted)
        yield found
        if found.shape[1] < BATCH:
            return
