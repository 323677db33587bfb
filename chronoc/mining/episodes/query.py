"""The options of `episodes` and `rules`, checked, and the search that they ask for."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple, Protocol, get_args

import numpy as np

from chronoc.errors import OptionError, require_choice
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.mining.episodes.catalogue import MAX_EPISODES, Catalogue, Quota
from chronoc.mining.episodes.counting import EpisodeCounter, MemoryCounter
from chronoc.mining.episodes.index import TimePoints, index_events
from chronoc.mining.episodes.search import frequent, most_frequent
from chronoc.mining.episodes.windows import SlidingWindows, default_step
from chronoc.mining.options import require_positive, share
from chronoc.model.delays import DelayLike
from chronoc.options import EpisodeKind, Frequency
from chronoc.progress import notes

_UNREACHABLE = 2**62


class FrequentEpisodes(NamedTuple):
    """The episodes, the number of `windows`, their `step` in ticks, and the `total` for frequencies."""

    catalogue: Catalogue
    windows: int
    step: Fraction
    total: int


class CountableEvents(Protocol):
    """What a search needs of a log with so many `rows`.

    `points` has each sequence's number of time points, and `dates` at least the first and last of each
    sequence.
    """

    rows: int
    dates: TimePoints
    points: list[int]

    def default_step(self, width: Fraction) -> Fraction: ...

    def counter(
        self,
        windows: SlidingWindows,
        frequency: Frequency,
        ordered: bool,
        needs: Int64s | None,
        by_sequence: bool,
    ) -> EpisodeCounter: ...


class _MemoryEvents:
    def __init__(self, log: EventLog) -> None:
        self.rows, self._clock = len(log), log.clock
        self.dates, self._index = index_events(log.timeline(), len(log.types))
        self.points: list[int] = np.diff(self.dates.starts).tolist()

    def default_step(self, width: Fraction) -> Fraction:
        return default_step(self.dates.ticks, width, self._clock)

    def counter(
        self,
        windows: SlidingWindows,
        frequency: Frequency,
        ordered: bool,
        needs: Int64s | None,
        by_sequence: bool,
    ) -> EpisodeCounter:
        return MemoryCounter.of(self._index, windows, frequency, ordered, needs, by_sequence)


@dataclass(frozen=True)
class EpisodeQuery:
    window: DelayLike
    kind: EpisodeKind = "serial"
    frequency: Frequency = "windows"
    step: DelayLike | None = None
    min_count: int | None = None
    min_frequency: float | None = None
    top: int | None = None
    in_all: bool = False
    max_size: int | None = None
    max_episodes: int | None = None

    def __post_init__(self) -> None:
        require_choice("--kind", self.kind, get_args(EpisodeKind))
        require_choice("--frequency", self.frequency, get_args(Frequency))
        if self.frequency == "head" and not self.ordered:
            raise OptionError(
                f"--frequency head counts the dates of an episode's first step, and a {self.kind} episode has"
                " none. Use --kind serial, --kind stepwise or --frequency minimal."
            )
        require_positive(
            min_count=self.min_count, top=self.top, max_size=self.max_size, max_episodes=self.max_episodes
        )
        if self.min_frequency is not None:
            share(self.min_frequency, "--min-frequency")
        if self.min_count is not None and self.min_frequency is not None:
            raise OptionError("--min-count and --min-frequency are two ways to set one threshold. Keep one.")
        if (self.min_count, self.min_frequency, self.top) == (None, None, None) and not self.in_all:
            raise OptionError(
                "say how frequent an episode must be: --min-count N, --min-frequency SHARE or --top K."
            )

    @property
    def ordered(self) -> bool:
        return self.kind in ("serial", "stepwise")

    def quota(self, remedy: str = "") -> Quota:
        threshold = (
            "Raise --min-frequency"
            if self.min_frequency
            else f"Raise --min-count above {self.min_count or 1:,}"
        )
        size = "set --max-size" if self.max_size is None else f"bring --max-size below {self.max_size}"
        others = f"{threshold}, or ask for --top 100" if self.top is None else "Lower --top"
        return Quota(self.max_episodes or MAX_EPISODES, f"{remedy}{others}; shorten --window; or {size}.")

    def width(self, log: EventLog) -> Fraction:
        return _positive(self.window, "--window", log)

    def run(
        self, log: EventLog, by_sequence: bool = False, events: CountableEvents | None = None
    ) -> FrequentEpisodes:
        """Search the log, or if it is partitioned, the `events` of which `log` is the outline.

        With `by_sequence` and `in_all`, the catalogue keeps each episode's count in each sequence.
        """
        width, events = self.width(log), events or _MemoryEvents(log)
        step = events.default_step(width) if self.step is None else _positive(self.step, "--step", log)
        ends = zip((log.observed.min, log.observed.max), log.given_period, strict=True)
        windows = SlidingWindows(events.dates, width, step, *(end if given else None for end, given in ends))
        overlapping, points = windows.by_sequence(), events.points
        totals = {"windows": overlapping, "sequences": [1] * len(points)}.get(self.frequency, points)
        needs = self._needs(totals if self.in_all else [sum(totals)])
        catalogue = Catalogue.of(self.kind, [])
        if events.rows and sum(needs) < _UNREACHABLE:
            own = np.array(needs) if self.in_all else None
            counter = events.counter(windows, self.frequency, self.ordered, own, by_sequence and self.in_all)
            max_size = min(self.max_size or events.rows, events.rows)
            asked = counter, len(log.types), self.kind, sum(needs), max_size, self.quota()
            catalogue = frequent(*asked) if self.top is None else most_frequent(*asked, self.top)
        return FrequentEpisodes(catalogue, sum(overlapping), step, sum(totals))

    def _needs(self, totals: list[int]) -> list[int]:
        """The least count for each of these totals."""
        if self.min_frequency is not None:
            above, below = share(self.min_frequency, "--min-frequency").as_integer_ratio()
            return [max(1, ceil(Fraction(above * total, below))) for total in totals]
        if self.in_all and self.frequency == "sequences" and (self.min_count or 1) > 1:
            notes.warning(
                "with --in-all and --frequency sequences, no count is above 1. Leave --min-count out."
            )
        return [int(self.min_count or 1)] * len(totals)


def _positive(delay: DelayLike, option: str, log: EventLog) -> Fraction:
    ticks = log.clock.ticks(delay, option)
    if ticks <= 0:
        raise OptionError(f"{option} cannot be {delay}. Write a delay above 0.")
    return ticks
