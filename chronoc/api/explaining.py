"""`explain`."""

import json
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.choosing import Names, chosen_chronicles, chosen_sequences
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import OptionError, SpecError
from chronoc.logs.plain_values import json_text
from chronoc.logs.reading import LogSource, as_log
from chronoc.model import LogOptions
from chronoc.model.delays import DelayLike
from chronoc.progress import notes
from chronoc.recognition.mismatches import warn_of_mismatches
from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.explaining.explanation import EFFORT, Explanation
from chronoc.solving.solver import Budget, seconds_in
from chronoc.specs.loading import SpecSource, load

if TYPE_CHECKING:
    from rich.console import RenderableType

BATCH = 2_000
"""How many sequences are put into words at once, for a file."""


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationResult(Result):
    explanation: Explanation

    def to_dict(self) -> dict[str, Any]:
        return self._with(self.explanation.sequences())

    def _with(self, sequences: dict[str, Any]) -> dict[str, Any]:
        found = self.explanation
        return {"chronicle": found.chronicle.name, "blame": found.blame(), "sequences": sequences}

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "json":
            super().write(format, sink)
            return
        sink.write(json.dumps(self._with({})).removesuffix("}}").encode())
        clock = self.explanation.log.clock
        encode = json_text if clock.places and not clock.timed else json.dumps  # the latter is quicker
        total = len(self.explanation.log.sequences)
        for first in range(0, total, BATCH):
            batch = self.explanation.sequences(np.arange(first, min(first + BATCH, total)))
            sink.write(b", " * (first > 0) + encode(batch)[1:-1].encode())
        sink.write(b"}}\n")

    def to_frame(self) -> pl.DataFrame:
        """A row for each missing event and each broken line of each sequence, or one if it matched."""
        return self.explanation.to_frame()

    def __rich__(self) -> "RenderableType":
        from chronoc.views.explaining import summary

        return summary(self.explanation)


@checks_keywords
def explain(
    spec: SpecSource,
    log: LogSource,
    *,
    chronicle: str | None = None,
    only: Names = None,
    closed: bool = False,
    time_limit: DelayLike | None = None,
    **log_options: Unpack[LogOptions],
) -> ExplanationResult:
    """Say why a chronicle does not match in each sequence, and which of its lines are most to blame.

    Each sequence gets its nearest miss: the rows that leave the fewest events missing, and then miss the
    bounds by the least in all. `chronicle` names one of the spec's, and `only` chooses sequences.
    `time_limit` is the seconds that CP-SAT may spend on hard sequences, in place of a fixed effort.

    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"ask": "ASK", "answer": "ANSWER"}, "constraints": ["ask -> answer in [1, 5]"]}}}
    >>> log = [{"sequence": "s", "time": t, "event": e} for t, e in [(0, "ASK"), (2, "ASK"), (9, "ANSWER")]]
    >>> explain(spec, log).to_dict()["sequences"]["s"]["reasons"]
    ['answer came 7 after ask, 2 past `ask -> answer in [1, 5]`']
    """
    seconds, loaded = seconds_in(time_limit), load(spec)
    chronicles = chosen_chronicles(loaded, chronicle)
    if not chronicles:
        raise SpecError("the spec has no chronicle to explain. Add one under `chronicles`.")
    if len(chronicles) > 1:
        names = ", ".join(one.name for one in chronicles[:12]) + ", ..." * (len(chronicles) > 12)
        raise OptionError(f"explain takes one chronicle. Choose it with --chronicle, from {names}.")
    events = chosen_sequences(as_log(log, loaded, attributes=chronicles[0].attributes, **log_options), only)
    recognizer = Recognizer(events, closed)
    recognizer.prepare(chronicles)
    warn_of_mismatches(chronicles, recognizer.domains)
    explanation = Explanation.of(recognizer, chronicles[0], Budget(EFFORT, seconds))
    if unproven := int((~explanation.choice.proven).sum()):
        notes.warning(
            f"in {unproven:,} of the sequences a nearer miss may exist. A longer --time-limit may help."
        )
    return ExplanationResult(explanation)
