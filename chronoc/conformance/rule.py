"""How one rule fared in a log: the outcome of each trigger, and the faults of the violated ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from chronoc.conformance.misses import nearest_misses_of
from chronoc.jit import Int32s, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Interval
from chronoc.recognition.domains import Rows
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import MET, OUTCOMES, VIOLATED, TriggerOutcomes, trigger_of
from chronoc.solving.explaining.explanation import Explanation, line_number
from chronoc.solving.explaining.faults import Fault, faults_of
from chronoc.solving.explaining.nearest import Choice
from chronoc.solving.explaining.search import MISSING

FAULTS = ("late", "early", "missing", "absence", "count", "compare")
"""The kinds of fault. The last three name the key of the line that is broken."""
LATE, EARLY, NO_FAULT = 0, 1, len(FAULTS)


class Tally(NamedTuple):
    """The number of triggers with each outcome."""

    met: int
    violated: int
    pending: int

    @property
    def triggers(self) -> int:
        return sum(self)

    @property
    def rate(self) -> Fraction | None:
        """The share that is met, of the triggers that are not pending. None if there are none."""
        return Fraction(self.met, self.met + self.violated) if self.met or self.violated else None


class MainFaults(NamedTuple):
    """For each trigger, the first fault of its nearest miss.

    `kinds` are indices into `FAULTS`, or `NO_FAULT`. `places` are indices into the explanation's faults, or
    their number. `excesses` say by how many ticks a bound is missed, and are floats if a bound is not whole.
    `counted` is the position of the first
    row that a broken count holds, or `MISSING`.
    """

    kinds: NDArray[np.uint8]
    places: NDArray[np.uint16]
    excesses: NDArray[Any]
    counted: Int32s


class Occurrences(NamedTuple):
    """An explanation with a column for each trigger, in place of each sequence; and each event's dates.

    A trigger that is met has its match, one that is violated its nearest miss, and one that is pending only
    its own row. The date of a missing event means nothing.
    """

    explanation: Explanation
    dates: Sequence[Int64s]


@dataclass(frozen=True, eq=False, repr=False)
class Conformance:
    """One chronicle's triggers, ordered by sequence and date. Nearest misses are found when first needed.

    Attributes
    ----------
    chronicle : Chronicle
        The rule.
    tally : Tally
        The numbers `met`, `violated` and `pending`, with `triggers` and `rate`.
    """

    chronicle: Chronicle
    log: EventLog
    positions: Int32s
    sequences: Int32s
    dates: Int64s
    outcomes: NDArray[np.uint8]
    find_occurrences: Callable[[], Occurrences]

    @classmethod
    def of(cls, recognizer: Recognizer, chronicle: Chronicle, found: TriggerOutcomes) -> "Conformance":
        return cls(chronicle, recognizer.log, *found[:4], partial(_occurrences, recognizer, chronicle, found))

    def __repr__(self) -> str:
        return f"<Conformance of {self.chronicle.name}: {self.tally}>"

    @cached_property
    def tally(self) -> Tally:
        return Tally(*(int(np.count_nonzero(self.outcomes == code)) for code in range(len(OUTCOMES))))

    @cached_property
    def _occurrences(self) -> Occurrences:
        return self.find_occurrences()

    @property
    def explanation(self) -> Explanation:
        return self._occurrences.explanation

    @cached_property
    def main_faults(self) -> MainFaults:
        faults, size = self.explanation.faults, len(self.outcomes)
        ends = [end for one in filter(None, map(self._interval_of, faults)) for end in (one.min, one.max)]
        whole = all(end is None or (end.denominator == 1 and abs(end) < 2**62) for end in ends)
        found = MainFaults(
            np.full(size, NO_FAULT, np.uint8),
            np.full(size, len(faults), np.uint16),
            np.zeros(size, np.int64 if whole else np.float64),
            np.full(size if self.chronicle.counts else 0, MISSING, np.int32),
        )
        # Earlier faults overwrite later ones. A count that is only undecided is never the main fault.
        for place, fault in reversed(list(enumerate(faults))):
            if fault.undecided.any():
                fault = fault.among(fault.sequences[~fault.undecided])
            kinds = self._kinds(fault)
            found.kinds[fault.sequences], found.places[fault.sequences] = kinds, place
            if (interval := self._interval_of(fault)) is not None:
                bounds = np.array([interval.max or 0, interval.min or 0], found.excesses.dtype)
                found.excesses[fault.sequences] = abs(fault.amounts - bounds[kinds])
            else:
                found.excesses[fault.sequences] = 0
            if self.chronicle.counts:
                found.counted[fault.sequences] = fault.rows if len(fault.rows) else MISSING
        return found

    def _interval_of(self, fault: Fault) -> Interval | None:
        """The delays, in ticks, that the fault's line allows. None if it is not a bound."""
        chronicle, (_, kind, place, *_) = self.chronicle, fault.part
        interval = chronicle.constraints[place].interval if kind == "constraint" else chronicle.within
        if interval is None or kind not in ("constraint", "within"):
            return None
        return interval.scaled(self.log.clock.ticks_per_unit(chronicle))

    def _kinds(self, fault: Fault) -> Any:
        if (interval := self._interval_of(fault)) is not None:
            if interval.max is None:
                return EARLY
            return np.less(fault.amounts, -(-interval.max // 1)).view(np.uint8)  # LATE is 0 and EARLY is 1
        if fault.part.kind == "count" and self.chronicle.counts[fault.part.place].max == 0:
            return FAULTS.index("absence")
        return FAULTS.index("missing" if fault.part.kind == "event" else fault.part.kind)

    @cached_property
    def fault_counts(self) -> dict[str, int]:
        """The number of violated triggers with each kind of main fault."""
        counts = np.bincount(self.main_faults.kinds, minlength=NO_FAULT + 1)
        return dict(zip(FAULTS, counts.tolist(), strict=False))

    @cached_property
    def delays(self) -> Mapping[str, pl.Series]:
        """For each constraint, as `start -> end`, each trigger's delay in ticks: in its match, or in its
        nearest miss. It is null if an event is missing. With no constraint, there is one for the `span`.
        """
        chronicle, positions = self.chronicle, self.explanation.choice.positions
        present, dates = positions != MISSING, self._occurrences.dates
        found = {}
        for bound in chronicle.constraints:
            start, end = chronicle.positions[bound.start], chronicle.positions[bound.end]
            found[f"{bound.start} -> {bound.end}"] = _nullable(
                dates[end] - dates[start], present[start] & present[end]
            )
        if len(dates) > 1 and (chronicle.within or not found):
            found["span"] = _nullable(np.ptp(dates, axis=0), present.all(axis=0))
        return found

    def reasons(self, triggers: Sequence[int] | Int64s, quote_lines: bool = False) -> list[str]:
        """The nearest miss of each of these triggers in words, or "" for one that is not violated.

        Lines of the spec are cited by number or, for a reader who has no spec at hand, with `quote_lines`.
        """
        explanation = self.explanation
        if quote_lines:
            faults = [one._replace(part=one.part._replace(source=None)) for one in explanation.faults]
            explanation = replace(explanation, faults=faults)
        codes = np.unique(np.asarray(triggers, np.int64))
        records = dict(zip(codes.tolist(), explanation.records(codes), strict=True))
        return ["; ".join(records[trigger]["reasons"]) for trigger in triggers]

    def worst(self, most: int) -> Int64s:
        """Up to `most` violated triggers: those furthest past a bound, and one of each other fault."""
        kinds, violated = self.main_faults.kinds, np.flatnonzero(self.outcomes == VIOLATED)
        ranked = violated[np.lexsort((-self.main_faults.excesses[violated], kinds[violated]))]
        is_first = np.diff(kinds[ranked].astype(np.int8), prepend=-1) != 0
        return ranked[np.sort(np.argsort(~is_first, kind="stable")[:most])]

    def to_frame(self, by: Sequence[str] = (), reasons: bool = False) -> pl.DataFrame:
        log, clock, main = self.log, self.log.clock, self.main_faults
        faults, positions = self.explanation.faults, self.explanation.choice.positions
        names = [event.name for event in self.chronicle.events]
        missing = [one.part.place if one.part.kind == "event" else MISSING for one in faults]
        absent = np.array([*missing, MISSING], np.int8 if len(names) < 128 else np.int32)[main.places]
        lines = np.array([*(line_number(one.part) or 0 for one in faults), 0], np.int32)[main.places]
        columns = {
            "sequence": log.sequences.names.gather(pl.Series(self.sequences.view(np.uint32))),
            "row": pl.Series(log.row_numbers(self.positions)),
            "time": clock.dates(self.dates),
            "outcome": _named(pl.Series(self.outcomes), OUTCOMES),
            **{name: clock.delays(ticks) for name, ticks in self.delays.items()},
            "fault": _named(_nullable(main.kinds, main.kinds != NO_FAULT), FAULTS),
            "by": self._excess_column(),
            "missing": _named(_nullable(absent, absent != MISSING), names),
            "line": _nullable(lines, lines > 0),
        }
        others = {f"{name}.row": own for name, own in zip(names, positions, strict=True)}
        del others[f"{self.chronicle.trigger}.row"]
        if self.chronicle.counts:
            others["counted.row"] = main.counted
        columns |= {name: _nullable(log.row_numbers(own), own != MISSING) for name, own in others.items()}
        columns |= {f"by.{name}": log.attribute(name, self.positions) for name in by}
        if reasons:
            violated = np.flatnonzero(self.outcomes == VIOLATED)
            empty = pl.Series(dtype=pl.String).clear(len(self.outcomes))
            columns["reason"] = empty.scatter(violated, pl.Series(self.reasons(violated), dtype=pl.String))
        return pl.DataFrame(columns).select(pl.lit(self.chronicle.name).alias("chronicle"), pl.all())

    def _excess_column(self) -> pl.Series:
        clock, excesses, applies = self.log.clock, self.main_faults.excesses, self.main_faults.kinds <= EARLY
        if excesses.dtype == np.int64:
            return clock.delays(_nullable(excesses, applies))
        if clock.timed:
            return clock.delays(_nullable(np.ceil(excesses).astype(np.int64), applies))
        return _nullable(excesses * float(clock.tick), applies)


def _nullable(values: NDArray[Any], valid: NDArray[np.bool_]) -> pl.Series:
    return pl.select(pl.when(pl.Series(valid)).then(pl.Series(values))).to_series()


def _named(codes: pl.Series, names: Sequence[str]) -> pl.Series:
    return codes.cast(pl.UInt8 if len(names) < 256 else pl.UInt16).cat.to(pl.Enum(names))


def _occurrences(recognizer: Recognizer, chronicle: Chronicle, found: TriggerOutcomes) -> Occurrences:
    log, size, trigger = recognizer.log, len(found.outcomes), trigger_of(chronicle)
    met, violated = np.flatnonzero(found.outcomes == MET), np.flatnonzero(found.outcomes == VIOLATED)
    own_dates = found.dates.take(violated) - recognizer.domains.index.origin
    triggers = Rows(found.sequences.take(violated), own_dates, found.positions.take(violated))
    misses, proven = nearest_misses_of(triggers, chronicle, recognizer)
    positions = np.full((len(chronicle.events), size), MISSING, np.int32)
    positions[trigger], dates = found.positions, [found.dates] * len(chronicle.events)
    for event in (event for event in range(len(chronicle.events)) if event != trigger):
        positions[event][met], positions[event][violated] = found.matches.positions[event], misses[event]
        own = dates[event] = found.dates.copy()
        own[met], own[violated] = found.matches.dates[event], log.dates.take(misses[event])
    choice = Choice(positions, found.outcomes != VIOLATED, np.ones(size, np.bool_))
    choice.proven[violated[~proven]] = False
    return Occurrences(Explanation(chronicle, log, choice, faults_of(recognizer, chronicle, choice)), dates)
