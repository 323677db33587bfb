"""How one rule fared in a log: the outcome of each trigger, and the faults of the violated ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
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
    their number. `delays` are in ticks, for a late or early trigger. `counted` is the position of the first
    row that a broken count holds, or `MISSING`.
    """

    kinds: NDArray[np.uint8]
    places: NDArray[np.uint16]
    delays: Int64s
    counted: Int32s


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
    explain: Callable[[], Explanation]

    @classmethod
    def of(cls, recognizer: Recognizer, chronicle: Chronicle, found: TriggerOutcomes) -> "Conformance":
        explain = partial(_explanation, recognizer, chronicle, found)
        return cls(chronicle, recognizer.log, *found[:4], explain)

    def __repr__(self) -> str:
        return f"<Conformance of {self.chronicle.name}: {self.tally}>"

    @cached_property
    def tally(self) -> Tally:
        return Tally(*(int(np.count_nonzero(self.outcomes == code)) for code in range(len(OUTCOMES))))

    @cached_property
    def explanation(self) -> Explanation:
        """An explanation with a column for each trigger, in place of each sequence.

        A trigger that is met has its match, and one that is pending has only its own row.
        """
        return self.explain()

    @cached_property
    def main_faults(self) -> MainFaults:
        faults, size = self.explanation.faults, len(self.outcomes)
        found = MainFaults(
            np.full(size, NO_FAULT, np.uint8),
            np.full(size, len(faults), np.uint16),
            np.zeros(size, np.int64),
            np.full(size, MISSING, np.int32),
        )
        # Earlier faults overwrite later ones. A count that is only undecided is never the main fault.
        for place, fault in reversed(list(enumerate(faults))):
            if fault.undecided.any():
                fault = fault.among(fault.sequences[~fault.undecided])
            found.kinds[fault.sequences], found.places[fault.sequences] = self._kinds(fault), place
            if self.interval_of(fault) is not None:
                found.delays[fault.sequences] = fault.amounts
            if self.chronicle.counts:
                found.counted[fault.sequences] = fault.rows if len(fault.rows) else MISSING
        return found

    def interval_of(self, fault: Fault) -> Interval | None:
        """The delays, in ticks, that the fault's line allows. None if it is not a bound."""
        chronicle, (_, kind, place, *_) = self.chronicle, fault.part
        interval = chronicle.constraints[place].interval if kind == "constraint" else chronicle.within
        if interval is None or kind not in ("constraint", "within"):
            return None
        return interval.scaled(self.log.clock.ticks_per_unit(chronicle))

    def _kinds(self, fault: Fault) -> Any:
        if (interval := self.interval_of(fault)) is not None:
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
    def excesses(self) -> NDArray[Any]:
        """By how many ticks each late or early trigger misses its bound. They are floats if a bound is."""
        main, intervals = self.main_faults, list(map(self.interval_of, self.explanation.faults))
        ends = [end for one in intervals for end in ((one.max, one.min) if one else (None, None))]
        whole = all(end is None or (end.denominator == 1 and abs(end) < 2**62) for end in ends)
        bounds = np.array([(int if whole else float)(end or 0) for end in (*ends, 0, 0)])
        excesses: NDArray[Any] = main.delays - bounds.take(2 * main.places + (main.kinds == EARLY))
        return np.abs(excesses, out=excesses)

    @cached_property
    def delays(self) -> Mapping[str, pl.Series]:
        """For each constraint, as `start -> end`, each trigger's delay in ticks: in its match, or in its
        nearest miss. It is null if an event is missing. With no constraint, there is one for the `span`.
        """
        chronicle, positions = self.chronicle, self.explanation.choice.positions
        present, event = positions != MISSING, trigger_of(chronicle)
        dates = [
            self.dates if number == event else self.log.dates.take(own, mode="wrap")
            for number, own in enumerate(positions)
        ]
        found = {}
        for bound in chronicle.constraints:
            start, end = chronicle.positions[bound.start], chronicle.positions[bound.end]
            found[f"{bound.start} -> {bound.end}"] = _nullable(
                dates[end] - dates[start], present[start] & present[end]
            )
        if len(dates) > 1 and (chronicle.within or not found):
            found["span"] = _nullable(np.ptp(dates, axis=0), present.all(axis=0))
        return found

    def reasons(self, triggers: Sequence[int] | Int64s) -> list[str]:
        """The nearest miss of each of these triggers in words, or "" for one that is not violated."""
        codes = np.unique(np.asarray(triggers, np.int64))
        records = dict(zip(codes.tolist(), self.explanation.records(codes), strict=True))
        return ["; ".join(records[trigger]["reasons"]) for trigger in triggers]

    def worst(self, most: int) -> Int64s:
        """Up to `most` violated triggers: those furthest past a bound, and one of each other fault."""
        kinds, violated = self.main_faults.kinds, np.flatnonzero(self.outcomes == VIOLATED)
        ranked = violated[np.lexsort((-self.excesses[violated], kinds[violated]))]
        is_first = np.diff(kinds[ranked].astype(np.int8), prepend=-1) != 0
        return ranked[np.sort(np.argsort(~is_first, kind="stable")[:most])]

    def to_frame(self, by: Sequence[str] = (), reasons: bool = False) -> pl.DataFrame:
        log, clock, main = self.log, self.log.clock, self.main_faults
        faults, positions = self.explanation.faults, self.explanation.choice.positions
        names = [event.name for event in self.chronicle.events]
        missing = [names[one.part.place] if one.part.kind == "event" else None for one in faults]
        places = pl.Series(main.places).cast(pl.UInt32)
        columns = {
            "chronicle": pl.repeat(self.chronicle.name, len(self.outcomes), dtype=pl.String, eager=True),
            "sequence": log.sequences.names.gather(self.sequences.view(np.uint32)),
            "row": pl.Series(log.row_numbers(self.positions)),
            "time": clock.dates(self.dates),
            "outcome": pl.Series(self.outcomes).cat.to(pl.Enum(OUTCOMES)),
            **{name: clock.delays(ticks) for name, ticks in self.delays.items()},
            "fault": _nullable(main.kinds, main.kinds != NO_FAULT).cat.to(pl.Enum(FAULTS)),
            "by": self._excess_column(),
            "missing": pl.Series([*missing, None], dtype=pl.Categorical).gather(places),
            "line": pl.Series([*(line_number(one.part) for one in faults), None], dtype=pl.Int32).gather(
                places
            ),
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
        return pl.DataFrame(columns)

    def _excess_column(self) -> pl.Series:
        clock, excesses, applies = self.log.clock, self.excesses, self.main_faults.kinds <= EARLY
        if excesses.dtype == np.int64:
            return clock.delays(_nullable(excesses, applies))
        if clock.timed:
            return clock.delays(_nullable(np.ceil(excesses).astype(np.int64), applies))
        return _nullable(excesses * float(clock.tick), applies)


def _nullable(values: NDArray[Any], valid: NDArray[np.bool_]) -> pl.Series:
    return pl.select(pl.when(pl.Series(valid)).then(pl.Series(values))).to_series()


def _explanation(recognizer: Recognizer, chronicle: Chronicle, found: TriggerOutcomes) -> Explanation:
    violated, size = np.flatnonzero(found.outcomes == VIOLATED), len(found.outcomes)
    dates = found.dates.take(violated) - recognizer.domains.index.origin
    triggers = Rows(found.sequences.take(violated), dates, found.positions.take(violated))
    misses, proven = nearest_misses_of(triggers, chronicle, recognizer)
    positions, met = (
        np.full((len(chronicle.events), size), MISSING, np.int32),
        np.flatnonzero(found.outcomes == MET),
    )
    for event, own in enumerate(positions):
        if event == trigger_of(chronicle):
            own[:] = found.positions
        else:
            own[met], own[violated] = found.matches.positions[event], misses[event]
    choice = Choice(positions, found.outcomes != VIOLATED, np.ones(size, np.bool_))
    choice.proven[violated[~proven]] = False
    return Explanation(chronicle, recognizer.log, choice, faults_of(recognizer, chronicle, choice))
