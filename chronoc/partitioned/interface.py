"""What commands ask of a log, whether it is held in memory or worked on in partitions."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.recognition.outcomes import Recognition
from chronoc.recognition.query import RecognitionQuery
from chronoc.recognition.recognizer import Recognizer

if TYPE_CHECKING:
    from chronoc.conformance.query import ConformanceQuery
    from chronoc.conformance.rule import Conformance
    from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes
    from chronoc.solving.solver import Budget
    from chronoc.solving.tightening.tightened import Tightened, TighteningReport

Answer = TypeVar("Answer")


class Sample(NamedTuple):
    """A `log` in memory that stands for one of `rows_in_all` rows. If it `is_whole`, it is that log."""

    log: EventLog
    rows_in_all: int
    is_whole: bool


class Tightener(Protocol):
    def tightened(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget"
    ) -> "Tightened":
        """The narrowest bounds that keep a match in each sequence, or for each row of the event `per`."""

    def report(
        self, chronicle: Chronicle, per: str | None, quorum: Fraction, budget: "Budget", rounded: bool
    ) -> "TighteningReport":
        """Those bounds, `rounded` outwards if asked, with the number of matches before and after."""


class Engine(Protocol):
    """What the commands ask of a log.

    A log is partitioned once, with the margins that the first call needs. So pass that call every
    chronicle that later calls will use.
    """

    @property
    def outline(self) -> EventLog:
        """The log's types, sequences, clock and period. It has the rows only if they are in memory."""

    @property
    def has_all_attributes(self) -> bool:
        """Whether every column was read, as `all_if_they_fit` asks."""

    def restricted_to(self, outline: EventLog) -> "Engine":
        """The engine for some of the sequences, given as this engine's outline without the others."""

    def recognize(self, query: RecognitionQuery) -> dict[str, Recognition]:
        """The outcome of each chronicle, by name."""

    def conform(self, query: "ConformanceQuery") -> "dict[str, Conformance]":
        """The outcome of each trigger of each chronicle, by name."""

    def map(
        self, question: Callable[[Recognizer], Answer], chronicles: Sequence[Chronicle], closed: bool
    ) -> Iterator[Answer]:
        """The answer of each partition, for the caller to add up. A log in memory is one partition.

        In a partition, `each`, `count_all` and `undecided_rows` cover only the rows that it owns, so no row
        is answered twice. Identify sequences by name and rows by number, since codes and positions are
        local. `question` and its answer must be picklable.
        """

    def label_rows(
        self, chronicles: Sequence[Chronicle], columns: Sequence[str], types: Sequence[str]
    ) -> EventLog:
        """A log in memory with at least the rows from which these `columns` or `types` label sequences."""

    def tightener(
        self, chronicles: Sequence[Chronicle], closed: bool, per_row: bool, warn: bool = True
    ) -> Tightener:
        """`per_row` says whether any of the chronicles will be tightened for each row of an event."""

    def episodes(self, query: "EpisodeQuery", by_sequence: bool, tighten: bool) -> "FrequentEpisodes":
        """The frequent episodes. `tighten` says whether `tightener` will be called for them."""

    def sample(self) -> Sample:
        """As much of the log as a miner can search at once."""
