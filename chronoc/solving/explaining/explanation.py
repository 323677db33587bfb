"""A chronicle's nearest miss in every sequence of a log."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.categorical import as_written
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Count, Interval
from chronoc.model.delays import format_number, plain_delay, spell_delay
from chronoc.recognition.layout import overlap
from chronoc.recognition.nesting import EventRows, shown_types
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.faults import Fault, faults_of
from chronoc.solving.explaining.nearest import Choice, nearest_misses
from chronoc.solving.explaining.parts import lacking_parts, nearest_misses_of_part
from chronoc.solving.solver import Budget
from chronoc.solving.spec_lines import SpecLine

Record = dict[str, Any]


class _FaultWording:
    """Describes the faults of one chronicle, as records with a sentence each."""

    def __init__(self, chronicle: Chronicle, log: EventLog, choice: Choice) -> None:
        self._chronicle, self._log, self._choice = chronicle, log, choice
        self._unit = log.clock.delay(log.clock.ticks_per_unit(chronicle))

    def records(self, fault: Fault, convert: Callable[[Fraction], Any]) -> Iterator[Record]:
        """A record for each of the fault's sequences. `convert` is applied to the exact `delay` and `by`."""
        part = fault.part
        common = {"constraint": part.text, "line": line_number(part), "delay": None, "by": None}
        describe = {"event": self._missing, "compare": self._compared, "count": self._counted}
        records = describe[part.kind](fault) if part.kind in describe else self._broken_bounds(fault, convert)
        return (common | own for own in records)

    def median_excess(self, fault: Fault) -> Fraction:
        """The median amount by which a bound is missed. It is exact: floats are used only for sorting."""
        interval, delays = (
            self._interval(fault.part),
            fault.amounts * float(self._log.clock.tick / self._unit),
        )
        low = -np.inf if interval.min is None else float(interval.min)
        high = np.inf if interval.max is None else float(interval.max)
        ranked = np.argsort(abs(delays - delays.clip(low, high)), kind="stable")
        return abs(self._excess(fault.part, fault.amounts[ranked[(len(ranked) - 1) // 2]]))

    def _excess(self, part: SpecLine, ticks: int) -> Fraction:
        """How far a delay is past a bound; negative if it falls short."""
        interval, delay = self._interval(part), self._log.clock.delay(ticks)
        if interval.max is not None and delay > interval.max * self._unit:
            return delay - interval.max * self._unit
        return Fraction(0) if interval.min is None else min(delay - interval.min * self._unit, Fraction(0))

    def _interval(self, part: SpecLine) -> Interval:
        if part.kind == "within":
            return self._chronicle.within or Interval()
        return self._chronicle.constraints[part.place].interval

    def _missing(self, fault: Fault) -> Iterator[Record]:
        event = self._chronicle.events[fault.part.place]
        overlapping = [other for other in self._chronicle.events if overlap(other.selector, event.selector)]
        row = "free " * (len(overlapping) > 1) + ("match" if event.selector.chronicle else "row")
        text = f"{event.name} is missing: no {row} of {event.selector.type_text()}"
        text += " at a neighbour" * event.selector.at_neighbour
        text += f" that meets {_line(fault.part)}" * bool(event.selector.where)
        text += f" with the same {' and '.join(self._chronicle.same)}" * bool(self._chronicle.same)
        return repeat({"text": text}, len(fault.sequences))

    def _broken_bounds(self, fault: Fault, convert: Callable[[Fraction], Any]) -> Iterator[Record]:
        return map(cache(partial(self._broken_bound, fault.part, convert)), fault.amounts.tolist())

    def _broken_bound(self, part: SpecLine, convert: Callable[[Fraction], Any], ticks: int) -> Record:
        delay, excess = self._log.clock.delay(ticks), self._excess(part, ticks)
        if part.kind == "within":
            what = f"the events took {self._spelled(delay)}"
        else:
            bound = self._chronicle.constraints[part.place]
            when = f"{self._spelled(abs(delay))} {'after' if delay > 0 else 'before'}"
            what = f"{bound.end} came {when if delay else 'at the same moment as'} {bound.start}"
        how = f"{self._spelled(abs(excess))} {'past' if excess > 0 else 'too early for'} {_line(part)}"
        text = f"{what}, {how if excess else f'which {_line(part)} excludes'}"
        return {"delay": convert(delay), "by": convert(abs(excess)), "text": text}

    def _spelled(self, delay: Fraction) -> str:
        """A delay as text. It is a duration if the chronicle's are, since 40s has no decimal form in
        minutes.
        """
        if self._chronicle.timed and self._log.clock.unit:
            return spell_delay(delay / self._unit, timed=True)
        return spell_delay(delay, self._log.clock.timed)

    def _compared(self, fault: Fault) -> Iterator[Record]:
        comparison = self._chronicle.compare[fault.part.place]
        sides = (comparison.left, comparison.left_attribute), (comparison.right, comparison.right_attribute)
        values = []
        for event, attribute in sides:
            rows = self._choice.positions[self._chronicle.positions[event], fault.sequences]
            cells = as_written(self._log.attribute(attribute, rows)).fill_null("empty")
            values.append(f"{event}.{attribute} is " + cells)
        for left, right in zip(*values, strict=True):
            yield {"text": f"{left} and {right}, against {_line(fault.part)}"}

    def _counted(self, fault: Fault) -> Iterator[Record]:
        count, log, line = self._chronicle.counts[fault.part.place], self._log, _line(fault.part)
        things = count.selector.type_text()
        if count.selector.excepted is not None:
            things = f"rows of {things}"
        things += " at neighbours" * count.selector.at_neighbour
        things = f"distinct {count.distinct} of {things}" if count.distinct else things
        rows = fault.rows[fault.rows >= 0]
        firsts = zip(
            shown_types(log.types.text(rows)),
            log.clock.plain_date_list(log.dates[rows]),
            log.row_numbers(rows).tolist(),
            strict=True,
        )
        columns = fault.amounts.tolist(), fault.undecided.tolist(), (fault.rows >= 0).tolist()
        for found, undecided, has_row in zip(*columns, strict=True):
            kind, time, row = next(firsts) if has_row else (None, None, None)
            if count.sum:
                text = _sum_text(count, things, found, undecided, line)
            elif undecided:
                text = f"{line} is undecided: its period runs past the log, with {found:,} {things} so far"
            elif found < count.min:
                text = f"the period held {found:,} {things}, and {line} needs {count.min:,}"
            elif count.max == 0:
                text = f"{kind} at {time} (row {row}) broke the absence of {line}"
                text += f", as did {found - 1:,} more" * (found > 1)
            else:
                text = f"the period held {found:,} {things} from {time} (row {row})"
                text += f", and {line} allows {count.max:,}"
            yield {
                "found": found,
                "undecided": undecided,
                "type": kind,
                "time": time,
                "row": row,
                "text": text,
            }


def _sum_text(count: Count, things: str, found: float, undecided: bool, line: str) -> str:
    total = f"{count.sum} of {things} added up to {np.format_float_positional(found, trim='-')}"
    if undecided:
        return f"{line} is undecided: its period runs past the log, and so far {total}"
    if count.max is None or found < float(count.min):
        return f"{total} in the period, and {line} needs {format_number(Fraction(count.min))}"
    return f"{total} in the period, and {line} allows {format_number(Fraction(count.max))}"


def _event_records(rows: EventRows) -> list[Record]:
    """The date and the number of each row, with the neighbour that it is in, and the events of a part."""
    columns: dict[str, list[Any]] = {"time": rows.log.clock.plain_date_list(rows.dates)}
    columns |= {name: cells.to_list() for name, cells in rows.details(()).items() if name != "type"}
    if members := {name: _event_records(own) for name, own in rows.members()}:
        columns["events"] = _transposed(members)
    return _transposed(columns)


def _transposed(columns: dict[str, list[Any]]) -> list[Record]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def line_number(part: SpecLine) -> int | None:
    return (part.source.line or None) if part.source else None


def _line(part: SpecLine) -> str:
    return f"line {line_number(part)}" if line_number(part) else f"`{part.text}`"


EFFORT = 5.0
"""CP-SAT's default budget, in total, for the sequences that branch and bound does not settle."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """The nearest miss of a chronicle in each sequence, and the lines that those misses break.

    `parts` explains the parts that gave too few rows, in the sequences where they did.
    """

    chronicle: Chronicle
    log: EventLog
    choice: Choice
    faults: list[Fault]
    parts: Sequence["Explanation"] = ()

    @classmethod
    def of(cls, recognizer: Recognizer, chronicle: Chronicle, budget: Budget) -> "Explanation":
        recognizer.prepare([chronicle])
        return cls._of_choice(
            recognizer, chronicle, nearest_misses(recognizer, chronicle, budget), budget, set()
        )

    @classmethod
    def _of_choice(
        cls, recognizer: Recognizer, chronicle: Chronicle, choice: Choice, budget: Budget, seen: set[str]
    ) -> "Explanation":
        """`seen` has the parts that have been explained, so that each is explained only once."""
        faults, parts = faults_of(recognizer, chronicle, choice), []
        for part, wanted in lacking_parts(chronicle, faults, len(choice.matched)):
            if part.name not in seen:
                seen.add(part.name)
                heads = choice.positions.max(axis=0)
                own = nearest_misses_of_part(recognizer, part, wanted, chronicle.same, heads, budget)
                parts.append(cls._of_choice(recognizer, part, own, budget, seen))
        return cls(chronicle, recognizer.log, choice, faults, parts)

    @cached_property
    def _wording(self) -> _FaultWording:
        return _FaultWording(self.chronicle, self.log, self.choice)

    def blame(self) -> list[Record]:
        """The lines, sorted by how many sequences break them. `alone` counts those that break no other
        line.
        """
        broken = np.zeros(len(self.log.sequences), np.int64)
        for fault in self.faults:
            broken[fault.sequences] += 1
        return [
            {
                "constraint": fault.part.text,
                "line": line_number(fault.part),
                "missing": self._missing(fault),
                "sequences": len(fault.sequences),
                "alone": int((broken[fault.sequences] == 1).sum()),
                "undecided": int(fault.undecided.sum()),
                "median_by": self._median_excess(fault),
            }
            for fault in sorted(self.faults, key=lambda fault: -len(fault.sequences))
        ] + [{"part": part.chronicle.name, **line} for part in self.parts for line in part.blame()]

    def _median_excess(self, fault: Fault) -> Any:
        if fault.part.kind not in ("constraint", "within"):
            return None
        return plain_delay(self._wording.median_excess(fault), self.log.clock.timed)

    def sequences(self, codes: Int64s | None = None) -> dict[str, Record]:
        """A full record for each of these sequences, or for every sequence, by name."""
        codes = np.arange(len(self.log.sequences)) if codes is None else codes
        return dict(zip(self.log.sequences.names.gather(codes).to_list(), self.records(codes), strict=True))

    def records(self, codes: Int64s) -> list[Record]:
        """A full record for each of these distinct columns of the choice."""
        log, choice = self.log, self.choice
        records: dict[int, Record] = {
            code: {
                "matched": matched,
                "missing": [],
                "violations": [],
                "events": {},
                "reasons": [],
                "proven": proven,
            }
            for code, matched, proven in zip(
                codes.tolist(), choice.matched[codes].tolist(), choice.proven[codes].tolist(), strict=True
            )
        }
        for event, positions, present in zip(
            self.chronicle.events, choice.positions, choice.present, strict=True
        ):
            having = codes[present[codes]]
            rows = positions[having]
            taken = _event_records(EventRows(event.selector, log, rows, log.dates[rows]))
            for code, fields in zip(having.tolist(), taken, strict=True):
                records[code]["events"][event.name] = fields
        for fault in (fault.among(codes) for fault in self.faults):
            missing = self._missing(fault)
            own = self._wording.records(fault, partial(plain_delay, timed=log.clock.timed))
            for code, record in zip(fault.sequences.tolist(), own, strict=True):
                records[code]["reasons"].append(record["text"])
                if missing is not None:
                    records[code]["missing"].append(missing)
                else:
                    records[code]["violations"].append(record)
        for part in self.parts:
            name, failed = part.chronicle.name, codes[~part.choice.matched[codes]]
            for code, record in zip(failed.tolist(), part.records(failed), strict=True):
                records[code].setdefault("parts", {})[name] = record
                records[code]["reasons"] += [f"in {name}: {reason}" for reason in record["reasons"]]
        return list(records.values())

    def to_frame(self) -> pl.DataFrame:
        schema: dict[str, Any] = {
            "code": pl.Int64,
            "missing": pl.String,
            "constraint": pl.String,
            "line": pl.Int64,
        }
        schema |= {"delay": pl.Int64, "by": pl.Int64, "row": pl.Int64, "text": pl.String}
        delays: list[Fraction] = []

        def numbered(delay: Fraction) -> int:
            """Polars cannot hold fractions, so the records hold their indices until they are converted."""
            delays.append(delay)
            return len(delays) - 1

        records: list[Record] = [{"code": code} for code in np.flatnonzero(self.choice.matched).tolist()]
        for fault in self.faults:
            own = zip(fault.sequences.tolist(), self._wording.records(fault, numbered), strict=True)
            records += [{"code": code, "missing": self._missing(fault), **record} for code, record in own]
        frame = pl.DataFrame(records, schema, strict=False).sort("code", maintain_order=True)
        codes = frame["code"].to_numpy()
        identity = {"sequence": self.log.sequences.names.gather(codes), "matched": self.choice.matched[codes]}
        column = self.log.clock.exact_delays(delays)
        column = column if self.log.clock.timed else column.cast(pl.Float64)
        frame = frame.with_columns(delay=column.gather(frame["delay"]), by=column.gather(frame["by"]))
        frame = pl.DataFrame(identity).hstack(frame.drop("code"))
        return self._with_parts(frame) if self.chronicle.parts else frame

    def _with_parts(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with the faults of the parts after those of each sequence, named in a column `part`."""
        frames = [frame.with_columns(part=pl.lit(None, pl.String))]
        for part in self.parts:
            own, name = part.to_frame().filter(~pl.col("matched")), pl.lit(part.chronicle.name)
            frames.append(own.with_columns(part=pl.coalesce("part", name) if "part" in own else name))
        names = self.log.sequences.names
        return pl.concat(frames).sort(pl.col("sequence").cast(pl.Enum(names)), maintain_order=True)

    def _missing(self, fault: Fault) -> str | None:
        return self.chronicle.events[fault.part.place].name if fault.part.kind == "event" else None
