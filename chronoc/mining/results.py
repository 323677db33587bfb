"""A mined chronicle with its figures."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from chronoc.arrays import run_starts
from chronoc.mining.finishing import uniquely_named
from chronoc.model import Chronicle
from chronoc.recognition.recognizer import Recognizer

Figure = int | float | str | None


@dataclass(frozen=True)
class MinedChronicle:
    """`count` and `sequences` are what `recognize` gives. `figures` are a mode's own, as in JSON."""

    chronicle: Chronicle
    count: int
    sequences: int
    score: float
    figures: Mapping[str, Figure] = field(default_factory=dict)

    @classmethod
    def counted(
        cls, chronicle: Chronicle, recognizer: Recognizer, score: float, **figures: Figure
    ) -> "MinedChronicle":
        matches = recognizer.find(chronicle).folded()
        return cls(chronicle, len(matches), len(run_starts(matches.sequences)), score, figures)

    def to_dict(self) -> dict[str, Any]:
        chronicle = self.chronicle
        types = {event.name: event.selector.types for event in chronicle.events}
        return {
            "events": {name: own[0] if len(own) == 1 else list(own) for name, own in types.items()},
            "bounds": chronicle.bounds(),
            "count": self.count,
            "sequences": self.sequences,
            "score": round(self.score, 3),
            **({"signals": list(chronicle.signals)} if chronicle.signals else {}),
            **self.figures,
        }


def by_name(findings: Iterable[MinedChronicle]) -> dict[str, MinedChronicle]:
    """The findings in their order, each under a name of its own."""
    listed = list(findings)
    chronicles = uniquely_named(finding.chronicle for finding in listed)
    return {
        chronicle.name: replace(finding, chronicle=chronicle)
        for finding, chronicle in zip(listed, chronicles, strict=True)
    }
