"""The labelled sequences that the search learns from, indexed for the kernels."""

from dataclasses import replace
from functools import cache
from math import ceil, floor, log

import numpy as np
import polars as pl

from chronoc.jit import Flags, Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.logs.ordering import order_by, run_starts
from chronoc.mining.discriminating.classes import UNLABELLED, Classes
from chronoc.mining.discriminating.patterns import Pattern
from chronoc.mining.discriminating.scanning import FAR, LEAST_CASES, Scene
from chronoc.mining.steering import Steering
from chronoc.model import Selector
from chronoc.progress import notes
from chronoc.recognition.cells import EMPTY
from chronoc.recognition.domains import key_codes
from chronoc.recognition.index import Rows
from chronoc.recognition.recognizer import Recognizer

MOST_CASES = 3_000
MOST_ROWS = 150_000
"""Past either limit, the search looks at a sample of the sequences."""
FEWEST_OF_A_CLASS = 20
MOST_TYPES = 400
"""Past this, only the types that the most sequences have are timed. The others may still be counted."""


class Cases:
    """Case c is of class `labels[c]`. With `--same`, each of its keys is a group of its own.

    `types` are those that may be used, the commonest first, and `counts[type, case]` the most rows of
    one in a group. The first `len(scene.starts) - 1` of them are timed.
    """

    def __init__(self, whole: EventLog, classes: Classes, steering: Steering, closed: bool) -> None:
        chosen = sample_of(whole, classes, MOST_CASES, MOST_ROWS)
        if len(chosen) < sum(classes.sizes):
            notes.info(f"searching a sample of {len(chosen):,} sequences; figures are for all of them")
        self.labels: Int32s = classes.codes[chosen]
        self.log, case_of = _grouped(whole, chosen, steering.same)
        self.recognizer = Recognizer(self.log, closed)
        self._closed = Recognizer(self.log, closed=True)
        self.types, self.counts = _counts(self.log, case_of, len(chosen), steering)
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

    def matched_if_closed(self, pattern: Pattern) -> Flags:
        return self.flags(self._closed.find(pattern.chronicle(self.log.clock), "first").sequences)

    def _matched(self, pattern: Pattern) -> Flags:
        """The cases that hold a pattern."""
        return self.flags(self.recognizer.find(pattern.chronicle(self.log.clock), "first").sequences)

    def _rows(self, pattern: Pattern, event: str) -> Rows:
        """The rows that an event takes in some match of a pattern."""
        chronicle, domains = pattern.chronicle(self.log.clock), self.recognizer.domains
        place = chronicle.positions[event]
        if len(chronicle.events) == 1 and not chronicle.counts:
            return domains.rows(chronicle.events[place].selector)
        found = self.recognizer.each(chronicle, event)
        rows = Rows(found.sequences, found.dates[place] - domains.index.origin, found.positions[place].copy())
        return rows.at(order_by(rows.groups, rows.dates))

    def rows_of(self, type_: str) -> Rows:
        return self.recognizer.domains.rows(Selector((type_,)))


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


def _grouped(log: EventLog, chosen: Int64s, same: tuple[str, ...]) -> tuple[EventLog, Int32s]:
    """The chosen sequences as a log with a sequence for each key, and the case of each of those."""
    case_of = np.full(len(log.sequences), -1, np.int32)
    case_of[chosen] = np.arange(len(chosen))
    positions = np.flatnonzero(case_of[log.sequences.codes] >= 0).astype(np.int32)
    [keys] = key_codes(log, [(Rows(log.sequences.codes[positions], log.dates[positions], positions), same)])
    part = log.take(positions[keys != EMPTY])
    _, firsts, groups = np.unique(keys[keys != EMPTY], return_index=True, return_inverse=True)
    sequences = Labels(groups.astype(np.int32), pl.Series(np.arange(len(firsts))).cast(pl.String))
    return replace(part, sequences=sequences), case_of[part.sequences.codes[firsts]]


def _counts(log: EventLog, case_of: Int32s, cases: int, steering: Steering) -> tuple[list[str], Int32s]:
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
