"""A chronicle's nearest miss in every sequence of a log."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.model.delays import plain_delay
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.faults import Fault, faults_of
from chronoc.solving.explaining.nearest import Choice, nearest_misses
from chronoc.solving.explaining.words import Record, Wording, line_number
from chronoc.solving.solver import Budget

EFFORT = 5.0
"""What CP-SAT may spend by default on all the sequences that reach it."""


@dataclass(frozen=True, eq=False)
class Explanation:
    chronicle: Chronicle
    log: EventLog
    choice: Choice
    faults: list[Fault]

    @classmethod
    def of(cls, recognizer: Recognizer, chronicle: Chronicle, budget: Budget) -> "Explanation":
        choice = nearest_misses(recognizer, chronicle, budget)
        return cls(chronicle, recognizer.log, choice, faults_of(recognizer, chronicle, choice))

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.chronicle, self.log, self.choice)

    def blame(self) -> list[Record]:
        """The lines, by the number of sequences that break them. In `alone` of those, no other is broken."""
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
        ]

    def _median_excess(self, fault: Fault) -> Any:
        if fault.part.kind not in ("constraint", "within"):
            return None
        return plain_delay(self._wording.median_excess(fault), self.log.clock.timed)

    def sequences(self, codes: Int64s | None = None) -> dict[str, Record]:
        """All that there is to say of these sequences, or of every one."""
        log, choice = self.log, self.choice
        codes = np.arange(len(log.sequences)) if codes is None else codes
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
        for name, positions, present in zip(
            self.chronicle.positions, choice.positions, choice.present, strict=True
        ):
            having = codes[present[codes]]
            rows = positions[having]
            columns = (
                having.tolist(),
                log.clock.plain_date_list(log.dates[rows]),
                log.row_numbers(rows).tolist(),
            )
            for code, time, row in zip(*columns, strict=True):
                records[code]["events"][name] = {"time": time, "row": row}
        for fault in (fault.among(codes) for fault in self.faults):
            missing = self._missing(fault)
            for code, record in zip(fault.sequences.tolist(), self._wording.records(fault), strict=True):
                records[code]["reasons"].append(record["text"])
                if missing is not None:
                    records[code]["missing"].append(missing)
                else:
                    records[code]["violations"].append(record)
        return dict(zip(log.sequences.names.gather(codes).to_list(), records.values(), strict=True))

    def to_frame(self) -> pl.DataFrame:
        schema: dict[str, Any] = {
            "code": pl.Int64,
            "missing": pl.String,
            "constraint": pl.String,
            "line": pl.Int64,
        }
        delay = pl.String if self.log.clock.timed else pl.Float64
        schema |= {"delay": delay, "by": delay, "row": pl.Int64, "text": pl.String}
        records: list[Record] = [{"code": code} for code in np.flatnonzero(self.choice.matched).tolist()]
        for fault in self.faults:
            own = zip(fault.sequences.tolist(), self._wording.records(fault), strict=True)
            records += [{"code": code, "missing": self._missing(fault), **record} for code, record in own]
        frame = pl.DataFrame(records, schema, strict=False).sort("code", maintain_order=True)
        codes = frame["code"].to_numpy()
        identity = {"sequence": self.log.sequences.names.gather(codes), "matched": self.choice.matched[codes]}
        return self.log.clock.with_durations(pl.DataFrame(identity).hstack(frame.drop("code")), "delay", "by")

    def _missing(self, fault: Fault) -> str | None:
        return self.chronicle.events[fault.part.place].name if fault.part.kind == "event" else None
