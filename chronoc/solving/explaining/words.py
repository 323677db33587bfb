"""What is wrong with a nearest miss, as records and in words."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import plain_delay, spell_delay
from chronoc.recognition.cells import as_written
from chronoc.recognition.layout import overlap
from chronoc.solving.explaining.faults import Fault
from chronoc.solving.explaining.nearest import Choice
from chronoc.solving.parts import Part

Record = dict[str, Any]


class Wording:
    def __init__(self, chronicle: Chronicle, log: EventLog, choice: Choice) -> None:
        self._chronicle, self._log, self._choice = chronicle, log, choice
        self._unit = log.clock.delay(log.clock.ticks_per_unit(chronicle))

    def records(self, fault: Fault) -> Iterator[Record]:
        """A record for each of the fault's sequences, with its `text`."""
        part = fault.part
        common = {"constraint": part.text, "line": line_number(part), "delay": None, "by": None}
        describe = {"event": self._missing, "compare": self._compared, "count": self._counted}
        return (common | own for own in describe.get(part.kind, self._late)(fault))

    def median_excess(self, fault: Fault) -> Fraction:
        """By how much a bound is typically missed. Floats only rank the misses."""
        interval, delays = (
            self._interval(fault.part),
            fault.amounts * float(self._log.clock.tick / self._unit),
        )
        low = -np.inf if interval.min is None else float(interval.min)
        high = np.inf if interval.max is None else float(interval.max)
        ranked = np.argsort(abs(delays - delays.clip(low, high)), kind="stable")
        return abs(self._excess(fault.part, fault.amounts[ranked[(len(ranked) - 1) // 2]]))

    def _excess(self, part: Part, ticks: int) -> Fraction:
        """How far a delay is past a bound; negative if it falls short."""
        interval, delay = self._interval(part), self._log.clock.delay(ticks)
        if interval.max is not None and delay > interval.max * self._unit:
            return delay - interval.max * self._unit
        return Fraction(0) if interval.min is None else min(delay - interval.min * self._unit, Fraction(0))

    def _interval(self, part: Part) -> Interval:
        if part.kind == "within":
            return self._chronicle.within or Interval()
        return self._chronicle.constraints[part.place].interval

    def _missing(self, fault: Fault) -> Iterator[Record]:
        event = self._chronicle.events[fault.part.place]
        rivals = [other for other in self._chronicle.events if overlap(other.selector, event.selector)]
        text = (
            f"{event.name} is missing: no {'free ' * (len(rivals) > 1)}row of {_either(event.selector.types)}"
        )
        text += f" that meets {_line(fault.part)}" * bool(event.selector.where)
        text += f" with the same {' and '.join(self._chronicle.same)}" * bool(self._chronicle.same)
        return repeat({"text": text}, len(fault.sequences))

    def _late(self, fault: Fault) -> Iterator[Record]:
        return map(cache(partial(self._delay, fault.part)), fault.amounts.tolist())

    def _delay(self, part: Part, ticks: int) -> Record:
        delay, excess, timed = self._log.clock.delay(ticks), self._excess(part, ticks), self._log.clock.timed
        if part.kind == "within":
            what = f"the events took {self._spelled(delay)}"
        else:
            bound = self._chronicle.constraints[part.place]
            when = f"{self._spelled(abs(delay))} {'after' if delay > 0 else 'before'}"
            what = f"{bound.end} came {when if delay else 'at the same moment as'} {bound.start}"
        how = f"{self._spelled(abs(excess))} {'past' if excess > 0 else 'too early for'} {_line(part)}"
        text = f"{what}, {how if excess else f'which {_line(part)} excludes'}"
        return {"delay": plain_delay(delay, timed), "by": plain_delay(abs(excess), timed), "text": text}

    def _spelled(self, delay: Fraction) -> str:
        """As a duration where the chronicle has those: 40s is no decimal number of a log's minutes."""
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
        things = _either(count.selector.types)
        things = f"distinct {count.distinct} of {things}" if count.distinct else things
        rows = fault.rows[fault.rows >= 0]
        firsts = zip(
            log.types.text(rows),
            log.clock.plain_date_list(log.dates[rows]),
            log.row_numbers(rows).tolist(),
            strict=True,
        )
        for found, undecided in zip(fault.amounts.tolist(), fault.undecided.tolist(), strict=True):
            kind, time, row = next(firsts) if found else (None, None, None)
            if undecided:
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


def line_number(part: Part) -> int | None:
    return (part.source.line or None) if part.source else None


def _line(part: Part) -> str:
    return f"line {line_number(part)}" if line_number(part) else f"`{part.text}`"


def _either(types: tuple[str, ...]) -> str:
    return " or ".join(types)
