"""What `conform` asks of a log."""

from collections.abc import Sequence
from typing import NamedTuple

from chronoc.conformance.rule import Conformance
from chronoc.model import Chronicle
from chronoc.progress import stage
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import trigger_outcomes


class ConformanceQuery(NamedTuple):
    """`chronicles` all have a trigger. `by` are the attributes by which their triggers will be grouped."""

    chronicles: Sequence[Chronicle]
    closed: bool = False
    by: Sequence[str] = ()

    @property
    def attributes(self) -> list[str]:
        return list(dict.fromkeys([*self.by, *(name for one in self.chronicles for name in one.attributes)]))

    @property
    def recognition(self) -> RecognitionQuery:
        """What derived rows are made for. A neighbour's row must bring its own values of `by`."""
        return RecognitionQuery(self.chronicles, closed=self.closed, shown=self.by)

    def run(self, recognizer: Recognizer) -> dict[str, Conformance]:
        found = {}
        with stage("recognising", len(self.chronicles)) as advance:
            for one in self.chronicles:
                found[one.name] = Conformance.of(recognizer, one, trigger_outcomes(recognizer, one))
                advance(1)
        return found
