"""What the report says of each chronicle."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chronoc.errors import OptionError
from chronoc.mining.results import Figure
from chronoc.model import Chronicle
from chronoc.model.delays import parse_delay, spell_delay
from chronoc.solving.checking.verdicts import Consistency
from chronoc.views.pictures.evidence import ChroniclePictures
from chronoc.views.pictures.graphs import chronicle_graph
from chronoc.views.pictures.shapes import Graph, Histogram, Timeline

MOST_HISTOGRAMS = 12
EXAMPLES = 2


class Cell(NamedTuple):
    """A figure as JSON has it, as it is shown, and as it is sorted."""

    value: Figure
    text: str
    rank: float | str | None

    @classmethod
    def of(cls, value: Figure) -> "Cell":
        if isinstance(value, float):
            return cls(value, f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}", value)
        return cls(value, f"{value:,}" if isinstance(value, int) else value or "", value)


class Pictures(NamedTuple):
    graph: Graph
    histograms: list[Histogram]
    examples: list[Timeline]


@dataclass(frozen=True)
class Section:
    chronicle: Chronicle
    figures: Mapping[str, Cell]
    pictures: Pictures | None = field(repr=False)

    @classmethod
    def of(
        cls, evidence: ChroniclePictures, consistency: Consistency, mined: Mapping[str, Figure], drawn: bool
    ) -> "Section":
        """`mined` are the figures that `mine` gave the chronicle."""
        chronicle, figures = evidence.matches.chronicle, _figures(evidence)
        figures |= {key: _mined(value) for key, value in mined.items() if key not in figures}
        if not drawn:
            return cls(chronicle, figures, None)
        graph = chronicle_graph(chronicle, consistency)
        pictures = Pictures(graph, evidence.histograms(MOST_HISTOGRAMS), evidence.examples(most=EXAMPLES))
        return cls(chronicle, figures, pictures)


def _mined(value: Figure) -> Cell:
    """A duration, such as a warning time, is sorted by its length."""
    with suppress(OptionError):
        if isinstance(value, str) and (delay := parse_delay(value)).timed:
            return Cell(value, value, float(delay.value))
    return Cell.of(value)


def _figures(evidence: ChroniclePictures) -> dict[str, Cell]:
    matches, chronicle, clock = evidence.matches, evidence.matches.chronicle, evidence.matches.log.clock
    figures = {
        "events": Cell.of(len(chronicle.events)),
        "count": Cell.of(len(matches)),
        "sequences": Cell.of(len(evidence.tally.sequences)),
        "median_duration": Cell.of(None),
    }
    if len(matches):
        ticks = int(np.quantile(matches.ends - matches.dates.min(axis=0), 0.5, method="lower"))
        figures["median_duration"] = Cell(
            clock.plain_delay(ticks), spell_delay(clock.delay(ticks), clock.timed), ticks
        )
    if chronicle.counts:
        figures["undecided"] = Cell.of(len(evidence.recognizer.undecided(chronicle)))
    if chronicle.signals:
        figures["signals"] = Cell.of(", ".join(chronicle.signals))
    return figures
