"""`explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import polars as pl

from chronoc.api.choosing import chosen_chronicles, chosen_sequences
from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import OptionError, SpecError
from chronoc.logs.reading import LogSource, as_log
from chronoc.options import ExplainKeywords, log_options_in
from chronoc.partitioned.engine import MemoryEngine
from chronoc.progress import notes
from chronoc.recognition.query import RecognitionQuery
from chronoc.solving.explaining.explanation import EFFORT, Explanation
from chronoc.solving.solver import Budget, seconds_in
from chronoc.specs.loading import SpecSource, load
from chronoc.views.json_documents import Members, as_python
from chronoc.views.pictures.formats import DRAWN_BY_DEFAULT

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.views.pictures.diagrams import Diagram

BATCH = 2_000
"""How many sequences are turned into JSON at once."""


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationResult(Result):
    """Why a chronicle does not match.

    Attributes
    ----------
    explanation : Explanation
        Each sequence's nearest miss, and how many sequences break each line of the chronicle.
    """

    explanation: Explanation

    def to_dict(self) -> dict[str, Any]:
        return dict(as_python(self._document()))

    def _document(self) -> dict[str, Any]:
        explanation = self.explanation
        clock, total = explanation.log.clock, len(explanation.log.sequences)
        batches = (
            explanation.sequences(np.arange(first, min(first + BATCH, total)))
            for first in range(0, total, BATCH)
        )
        return {
            "chronicle": explanation.chronicle.name,
            "blame": explanation.blame(),
            "sequences": Members(batches, has_exact_numbers=clock.places > 0 and not clock.timed),
        }

    def to_frame(self) -> pl.DataFrame:
        """A row for each missing event and each broken line of each sequence, or one if it matched."""
        return self.explanation.to_frame()

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import explanation_timelines

        return explanation_timelines(self.explanation, top or DRAWN_BY_DEFAULT)

    def __rich__(self) -> "RenderableType":
        from chronoc.views.explaining import summary

        return summary(self.explanation)


@checks_keywords
def explain(spec: SpecSource, log: LogSource, **options: Unpack[ExplainKeywords]) -> ExplanationResult:
    """Say why a chronicle does not match in each sequence, and which of its lines fail most often.

    Each sequence gets its nearest miss: the rows that leave the fewest events missing, and among those, the
    rows that miss the bounds by the smallest total.

    Parameters
    ----------
    spec : path, Spec, Chronicle, mapping or result
        The chronicles. Several may be given as a list.
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.

    Returns
    -------
    ExplanationResult
        The nearest misses, and a ranking of the broken lines.

    Raises
    ------
    SpecError, LogError, OptionError
        If the spec, the log or an option is not valid.

    Examples
    --------
    >>> spec = {"version": 1, "chronicles": {"reply": {
    ...     "events": {"ask": "ASK", "answer": "ANSWER"}, "constraints": ["ask -> answer in [1, 5]"]}}}
    >>> log = [{"sequence": "s", "time": t, "event": e} for t, e in [(0, "ASK"), (2, "ASK"), (9, "ANSWER")]]
    >>> explain(spec, log).to_dict()["sequences"]["s"]["reasons"]
    ['answer came 7 after ask, 2 past `ask -> answer in [1, 5]`']
    """
    seconds, loaded = seconds_in(options["time_limit"]), load(spec)
    chronicles = chosen_chronicles(loaded, options["chronicle"])
    if not chronicles:
        raise SpecError("the spec has no chronicle to explain. Add one under `chronicles`.")
    if len(chronicles) > 1:
        names = ", ".join(one.name for one in chronicles[:12]) + ", ..." * (len(chronicles) > 12)
        raise OptionError(f"explain takes one chronicle. Choose it with --chronicle, from {names}.")
    events = as_log(log, loaded, attributes=chronicles[0].attributes, **log_options_in(options))
    engine = MemoryEngine(events).restricted_to(chosen_sequences(events, options["only"]))
    recognizer = engine.prepared(RecognitionQuery(chronicles, closed=options["closed"]))
    explanation = Explanation.of(recognizer, chronicles[0], Budget(EFFORT, seconds))
    if unproven := int((~explanation.choice.proven).sum()):
        notes.warning(
            f"in {unproven:,} of the sequences a nearer miss may exist. A longer --time-limit may help."
        )
    return ExplanationResult(explanation)
