"""The labelled sequences that the search learns from, indexed for the kernels."""

from collections.abc import Iterator
from functools import cache
from math import ceil, floor, log

import numpy as np

from chronoc.arrays import order_by, ranges, run_starts
from chronoc.diagnosis.labels import UNLABELLED, Classes
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.discriminating.patterns import TreePattern
from chronoc.mining.discriminating.scanning import LEAST_CASES, UNBOUNDED, ScanInput
from chronoc.mining.options import MiningOptions, grouped
from chronoc.model import Selector
from chronoc.progress import notes
from chronoc.recognition.domains import Rows
from chronoc.recognition.recognizer import Recognizer

MOST_CASES = 3_000
MOST_WORK = 20_000_000
"""Rows times types. Past either limit, the search looks at a sample of the sequences."""
MOST_ROWS = 500_000
FEWEST_OF_A_CLASS = 20
MOST_TYPES = 400
"""Delays are searched only for this many of the commonest types. The others can still be counted."""


class Cases:
    """A sample of the labelled sequences. Case c is the sequence `sequences[c]`, of class `labels[c]`.

    A case is one *group* of rows or, with the option `same`, one group for each key. `types` lists the usable
    types, the required and then the commonest first. `counts[type, case]` is the most rows in one group.
    Delays are searched for among the `timed_types`.
    """

    def __init__(self, whole: EventLog, classes: Classes, options: MiningOptions) -> None:
        most_rows = min(MOST_WORK // min(max(len(whole.types), 1), MOST_TYPES), MOST_ROWS)
        chosen = stratified_sample(whole, classes, MOST_CASES, most_rows)
        if len(chosen) < sum(classes.sizes):
            notes.info(f"searching a sample of {len(chosen):,} sequences; figures are for all of them")
        self.sequences = chosen
        self.labels: Int32s = classes.codes[chosen]
        part, sequence_of = grouped(whole.take(_rows_in(whole, chosen)), options.same)
        case_of = np.searchsorted(chosen, sequence_of).astype(np.int32)
        self.types, self.counts = _type_counts(part, case_of, len(chosen), options)
        self.log = _truncated(part, case_of, 2 * most_rows)
        self.recognizer = Recognizer(self.log, options.closed)
        self._closed = Recognizer(self.log, closed=True)
        self._hidden_from = None if classes.hidden_from is None else classes.hidden_from[sequence_of]
        self.type_cost = log(max(len(self.types), 2))
        index = self.recognizer.domains.index
        self.timed_types = self.types[:MOST_TYPES]
        index.add(self.timed_types)
        parts = [index.rows.at(index.type_range(name)) for name in self.timed_types]
        first, last = (
            ceil(whole.observed.min or 0) - index.origin,
            floor(whole.observed.max or 0) - index.origin,
        )
        window = options.window_ticks(whole)
        self.scan_input = ScanInput(
            Rows.joined([index.rows.at(slice(0)), *parts]),
            np.cumsum([0, *(part.size for part in parts)]),
            case_of,
            # In a closed log an absence may reach past the edges, so widen the period by its own length.
            (2 * first - last, 2 * last - first) if options.closed else (first, last),
            UNBOUNDED if window is None else min(window, UNBOUNDED),
            bins=min(24 + 4 * len(classes.names), 64),
        )
        self.rows = cache(self._rows)
        self.matched = cache(self._matched)

    def __len__(self) -> int:
        return len(self.labels)

    def flags(self, groups: Int32s) -> Flags:
        """Flag the cases that these groups belong to."""
        flags = np.zeros(len(self), np.bool_)
        flags[self.scan_input.case_of[groups]] = True
        return flags

    def alternative_matches(self, pattern: TreePattern) -> Iterator[Flags]:
        """The cases that match a pattern with an absence, under other treatments of the ends of sequences.

        One treats the log as closed. The other ignores absences that reach into rows hidden by a label event.
        An absence must predict its class under each, or it is only an artefact of where sequences end.
        """
        for step in pattern.steps:
            if step.absent:
                chronicle = pattern.draft(self.log.clock).chronicle
                yield self.flags(self._closed.find(chronicle, "first").sequences)
                if self._hidden_from is not None:
                    rows = self.rows(pattern, step.parent)
                    ends = self.log.dates[rows.positions] + step.high
                    yield self.flags(rows.groups[ends < self._hidden_from[rows.groups]])

    def _matched(self, pattern: TreePattern) -> Flags:
        """The cases that match a pattern."""
        return self.flags(self.recognizer.find(pattern.draft(self.log.clock).chronicle, "first").sequences)

    def _rows(self, pattern: TreePattern, event: str) -> Rows:
        """The rows that an event takes in some match of a pattern."""
        chronicle, domains = pattern.draft(self.log.clock).chronicle, self.recognizer.domains
        place = pattern.position(event)
        if len(chronicle.events) == 1 and not chronicle.counts:
            return self.rows_of(chronicle.events[place].selector)
        found = self.recognizer.each(chronicle, chronicle.events[place].name)
        rows = Rows(found.sequences, found.dates[place] - domains.index.origin, found.positions[place].copy())
        return rows.at(order_by(rows.groups, rows.dates))

    def rows_of(self, selector: Selector) -> Rows:
        return self.recognizer.domains.rows(selector)


def stratified_sample(log: EventLog, classes: Classes, most_cases: int, most_rows: int) -> Int64s:
    """A stratified sample within the limits, except that each class keeps `FEWEST_OF_A_CLASS` sequences."""
    known = np.flatnonzero(classes.codes != UNLABELLED)
    rows = np.bincount(log.sequences.codes, minlength=len(log.sequences))[known].sum()
    share = min(most_cases / len(known), most_rows / max(rows, 1))
    shuffled = np.random.default_rng(0).permutation(known)
    of_class = (shuffled[classes.codes[shuffled] == code] for code in range(len(classes.names)))
    return np.sort(
        np.concatenate([own[: max(ceil(share * len(own)), FEWEST_OF_A_CLASS)] for own in of_class])
    )


def _rows_in(log: EventLog, sequences: Int64s) -> Int32s:
    return np.flatnonzero(np.isin(log.sequences.codes, sequences)).astype(np.int32)


def _truncated(log: EventLog, case_of: Int32s, most_rows: int) -> EventLog:
    """If the sample still has too many rows, keep only the first rows of each case. The log is sorted."""
    if len(log) <= most_rows:
        return log
    starts = run_starts(case_of[log.sequences.codes])
    each = most_rows // len(starts)
    notes.warning(f"the sequences are long, so delays are searched for in the first {each:,} rows of each")
    places = ranges(np.diff(starts, append=len(log)))
    return log.take(np.flatnonzero(places < each).astype(np.int32))


def _type_counts(
    log: EventLog, case_of: Int32s, cases: int, options: MiningOptions
) -> tuple[list[str], Int32s]:
    """`Cases.types` and `Cases.counts`."""
    groups = max(len(case_of), 1)
    pairs, sizes = np.unique(
        log.types.codes.astype(np.int64) * groups + log.sequences.codes, return_counts=True
    )
    types, in_case = pairs // groups, case_of[pairs % groups]
    cases_with_type = np.bincount(types[run_starts(types, in_case)], minlength=len(log.types))
    names = log.types.names.to_list()
    usable = (
        int(code)
        for code in np.argsort(-cases_with_type, kind="stable")
        if cases_with_type[code] >= LEAST_CASES
    )
    codes = [code for code in usable if names[code] not in options.exclude]
    codes.sort(key=lambda code: names[code] not in options.require)
    place = np.full(len(log.types), len(codes))
    place[codes] = np.arange(len(codes))
    counts = np.zeros((len(codes) + 1, cases), np.int32)
    np.maximum.at(counts, (place[types], in_case), sizes)
    return [names[code] for code in codes], counts[:-1]
