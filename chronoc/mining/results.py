"""What every miner returns: chronicles with their figures, and a summary of the run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import unused
from chronoc.model import Chronicle
from chronoc.model.delays import Delay, plain_delay

Figure = int | float | str | Delay | None
PlainFigure = int | float | str | None
SHARE_PLACES = 4


def plain_figure(figure: Figure) -> PlainFigure:
    """A figure as it is written in JSON, where a duration is text."""
    return plain_delay(*figure) if isinstance(figure, Delay) else figure


def _plain(figures: Mapping[str, Figure]) -> dict[str, PlainFigure]:
    return {name: plain_figure(figure) for name, figure in figures.items()}


@dataclass(frozen=True)
class _NamedFigures:
    def named(self) -> dict[str, Figure]:
        """The exact figures by name, in the order in which they are shown."""
        return {one.name: getattr(self, one.name) for one in fields(self)}


@dataclass(frozen=True)
class Figures(_NamedFigures):
    """What a miner measures about one chronicle. Each field of a subclass is one figure in the output."""

    def scaled(self, ratio: float) -> Self:
        """The figures of a sample, extrapolated to a log with `ratio` times as many rows."""
        return self


@dataclass(frozen=True)
class ChanceFigures(Figures):
    """How a chronicle's count compares with chance.

    `expected` is its mean count in shuffled copies of the log. `held_out` is its count in the rows that the
    search did not see, and `held_out_expected` the count by chance there. Both are `None` if not tested.
    """

    expected: float
    held_out: int | None
    held_out_expected: float | None

    def scaled(self, ratio: float) -> Self:
        return replace(self, expected=round(self.expected * ratio, 2))


@dataclass(frozen=True)
class WarningFigures(ChanceFigures):
    """How well the other events of a chronicle warn of its target.

    `precision` is the share of warnings that the target follows within the bounds, and `recall` the share
    of targets that had a warning. `warning_time` is the median delay from the end of a warning to the target.
    """

    precision: float
    recall: float
    warning_time: Delay


@dataclass(frozen=True)
class ClassFigures(Figures):
    """How well a chronicle marks the sequences of the class that it signals.

    `growth_rate` is how many times likelier a match is inside the class than outside, or `None` if there is
    no match outside. The `core` chronicles of a class are a small set that covers its sequences.
    """

    precision: float
    recall: float
    growth_rate: float | None
    core: bool


@dataclass(frozen=True)
class MinedChronicle:
    """A chronicle that was found. `count` and `sequences` are the same as `recognize` gives for it.

    `confidence` has, for each event, the share of its rows that are in some match. `typical` has the median
    delay between the two events of each constraint. `explained` is the share of the log's rows that are in a
    match of this chronicle or of one listed before it. `kind` is "timer" for a timer.
    """

    chronicle: Chronicle
    count: int
    sequences: int
    score: float
    figures: Figures = field(default_factory=Figures)
    kind: str | None = None
    confidence: Mapping[str, float] = field(default_factory=dict)
    typical: Mapping[tuple[str, str], Delay] = field(default_factory=dict)
    explained: float = 0.0

    @property
    def most_confident(self) -> tuple[str, float]:
        """The event of highest confidence, or the first of several, and that confidence."""
        return max(self.confidence.items(), key=lambda item: item[1])

    def typical_text(self) -> str:
        """The typical delays on one line, for a cell of a table."""
        return "; ".join(f"{start} -> {end}: {delay}" for (start, end), delay in self.typical.items())

    def to_dict(self) -> dict[str, Any]:
        chronicle = self.chronicle
        types = {event.name: event.selector.types for event in chronicle.events}
        return {
            "events": {name: own[0] if len(own) == 1 else list(own) for name, own in types.items()},
            "bounds": chronicle.bounds(),
            "count": self.count,
            "sequences": self.sequences,
            "score": round(self.score, 3),
            "confidence": {event: round(share, SHARE_PLACES) for event, share in self.confidence.items()},
            "typical": {f"{start} -> {end}": plain_delay(*one) for (start, end), one in self.typical.items()},
            **({"trigger": chronicle.trigger} if chronicle.trigger else {}),
            **({"kind": self.kind} if self.kind else {}),
            **({"same": list(chronicle.same)} if chronicle.same else {}),
            **({"signals": list(chronicle.signals)} if chronicle.signals else {}),
            **_plain(self.figures.named()),
        }


@dataclass(frozen=True)
class RunSummary(_NamedFigures):
    """What a miner says about its whole run. Each miner has a subclass."""

    def to_dict(self) -> dict[str, Any]:
        return _plain(self.named())

    def spec_fields(self) -> dict[str, Any]:
        """The fields of `Spec`, other than the chronicles and the log's options, that this run sets."""
        return {}


@dataclass(frozen=True)
class SurpriseSummary(RunSummary):
    """`window` is the longest delay that was searched between two linked events.

    `chatter` has the types that merely repeat themselves, the most repeated first.
    """

    window: Delay
    chatter: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "chatter": list(self.chatter)}


@dataclass(frozen=True)
class CompleteSummary(RunSummary):
    """`complete` says that no chronicle is missing. The search covered up to `max_size` events."""

    complete: bool
    max_size: int


@dataclass(frozen=True)
class ClassSummary(RunSummary):
    """What `diagnose` needs beside the chronicles: the class when nothing matches, and the priors."""

    default_state: str
    priors: tuple[tuple[str, Fraction], ...]

    def named(self) -> dict[str, Figure]:
        return {"default_state": self.default_state}

    def spec_fields(self) -> dict[str, Any]:
        return {"default_state": self.default_state, "priors": self.priors}


class SampleSize(NamedTuple):
    """The search saw `sampled_rows` of the log's `rows`."""

    sampled_rows: int
    rows: int


@dataclass(frozen=True)
class MiningRun:
    """The chronicles by name, best first. `sample` is `None` if the whole log was searched.

    `visible` is the log that the counts are for, if a label event hides some of the rows.
    """

    chronicles: Mapping[str, MinedChronicle]
    summary: RunSummary
    sample: SampleSize | None = None
    visible: EventLog | None = field(default=None, compare=False)

    @property
    def explained(self) -> float:
        """The share of the log's rows that are in a match of some chronicle."""
        return max((mined.explained for mined in self.chronicles.values()), default=0.0)

    @classmethod
    def of(cls, ranked: Iterable[MinedChronicle], summary: RunSummary) -> "MiningRun":
        """A chronicle whose name repeats an earlier one gets a number."""
        chronicles: dict[str, MinedChronicle] = {}
        for mined in ranked:
            name = unused(mined.chronicle.name, chronicles)
            chronicles[name] = replace(mined, chronicle=replace(mined.chronicle, name=name))
        return cls(chronicles, summary)

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.summary.to_dict(),
            "explained": round(self.explained, SHARE_PLACES),
            **(self.sample._asdict() if self.sample else {}),
            "chronicles": {name: mined.to_dict() for name, mined in self.chronicles.items()},
        }
