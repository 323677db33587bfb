"""The labelled sequences that the search learns from, indexed for the kernels."""

from collections.abc import Iterator
from functools import cache
from math import ceil, floor, log

import numpy as np

from chronoc.arrays import order_by, ranges, run_starts
from chronoc.diagnosis.labels import UNLABELLED, Classes
from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import FAR, LEAST_CASES, Scene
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
"""Past this, only the types that the most sequences have are timed. The others may still be counted."""


class Cases:
    """Case c is of class `labels[c]`. With `--same`, each of its keys is a group of its own.

    `types` are those that may be used, the commonest first, and `counts[type, case]` the most rows of
    one in a group. The first `len(scene.starts) - 1` of them are timed.
    """

    def __init__(self, whole: EventLog, classes: Classes, steering: MiningOptions, closed: bool) -> None:
        most_rows = min(MOST_WORK // min(max(len(whole.types), 1), MOST_TYPES), MOST_ROWS)
        chosen = sample_of(whole, classes, MOST_CASES, most_rows)
        if len(chosen) < sum(classes.sizes):
            notes.info(f"searching a sample of {len(chosen):,} sequences; figures are for all of them")
        self.labels: Int32s = classes.codes[chosen]
        part, sequence_of = grouped(whole.take(_rows_in(whole, chosen)), steering.same)
        case_of = np.searchsorted(chosen, sequence_of).astype(np.int32)
        self.types, self.counts = _counts(part, case_of, len(chosen), steering)
        self.log = _shortened(part, case_of, 2 * most_rows)
        self.recognizer = Recognizer(self.log, closed)
        self._closed = Recognizer(self.log, closed=True)
        self._hidden_from = None if classes.hidden_from is None else classes.hidden_from[sequence_of]
        self.type_cost = log(max(len(self.types), 2))
        index = self.recognizer.domains.index
        index.add(self.types[:MOST_TYPES])
        parts = [index.rows.at(index.stretch(name)) for name in self.types[:MOST_TYPES]]
        first, last = (
            ceil(whole.observed.min or 0) - index.origin,
            floor(whole.observed.max or 0) - index.origin,
        )
        window = steering.window_ticks(whole)
        self.scene = Scene(
            Rows.joined([index.rows.at(slice(0)), *parts]),
            np.cumsum([0, *(part.size for part in parts)]),
            case_of,
            (2 * first - last, 2 * last - first) if closed else (first, last),
            FAR if window is None else min(window, FAR),
            bins=min(24 + 4 * len(classes.names), 64),
        )
        self.rows = cache(self._rows)
        self.matched = cache(self._matched)

    def __len__(self) -> int:
        return len(self.labels)

    def flags(self, groups: Int32s) -> Flags:
        flags = np.zeros(len(self), np.bool_)
        flags[self.scene.case_of[groups]] = True
        return flags

    def doubts(self, pattern: Pattern) -> Iterator[Flags]:
        """The cases that would hold a pattern, were its absence judged otherwise at the ends of sequences.

        It has to speak for its class in each reading. If not, it has only learnt how near to the log's edge
        the class lies, or that the class has had its rows hidden.
        """
        for step in pattern.steps:
            if step.absent:
                yield self.flags(self._closed.find(pattern.chronicle(self.log.clock), "first").sequences)
                if self._hidden_from is not None:
                    rows = self.rows(pattern, step.parent)
                    ends = self.log.dates[rows.positions] + step.high
                    yield self.flags(rows.groups[ends < self._hidden_from[rows.groups]])

    def _matched(self, pattern: Pattern) -> Flags:
        """The cases that hold a pattern."""
        return self.flags(self.recognizer.find(pattern.chronicle(self.log.clock), "first").sequences)

    def _rows(self, pattern: Pattern, event: str) -> Rows:
        """The rows that an event takes in some match of a pattern."""
        chronicle, domains = pattern.chronicle(self.log.clock), self.recognizer.domains
        place = chronicle.positions[event]
        if len(chronicle.events) == 1 and not chronicle.counts:
            return self.rows_of(chronicle.events[place].selector)
        found = self.recognizer.each(chronicle, event)
        rows = Rows(found.sequences, found.dates[place] - domains.index.origin, found.positions[place].copy())
        return rows.at(order_by(rows.groups, rows.dates))

    def rows_of(self, selector: Selector) -> Rows:
        return self.recognizer.domains.rows(selector)


def sample_of(log: EventLog, classes: Classes, most_cases: int, most_rows: int) -> Int64s:
    """Labelled sequences within the limits, each class in proportion, though none down to a handful."""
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


def _shortened(log: EventLog, case_of: Int32s, most_rows: int) -> EventLog:
    """A log in order, with only the first rows of each case if even a few cases are too long to scan."""
    if len(log) <= most_rows:
        return log
    starts = run_starts(case_of[log.sequences.codes])
    each = most_rows // len(starts)
    notes.warning(f"the sequences are long, so delays are searched for in the first {each:,} rows of each")
    places = ranges(np.diff(starts, append=len(log)))
    return log.take(np.flatnonzero(places < each).astype(np.int32))


def _counts(log: EventLog, case_of: Int32s, cases: int, steering: MiningOptions) -> tuple[list[str], Int32s]:
    groups = max(len(case_of), 1)
    pairs, sizes = np.unique(
        log.types.codes.astype(np.int64) * groups + log.sequences.codes, return_counts=True
    )
    types, in_case = pairs // groups, case_of[pairs % groups]
    spread = np.bincount(types[run_starts(types, in_case)], minlength=len(log.types))
    names = log.types.names.to_list()
    usable = (int(code) for code in np.argsort(-spread, kind="stable") if spread[code] >= LEAST_CASES)
    codes = [code for code in usable if names[code] not in steering.exclude]
    codes.sort(key=lambda code: names[code] not in steering.require)
    place = np.full(len(log.types), len(codes))
    place[codes] = np.arange(len(codes))
    counts = np.zeros((len(codes) + 1, cases), np.int32)
    np.maximum.at(counts, (place[types], in_case), sizes)
    return [names[code] for code in codes], counts[:-1]
