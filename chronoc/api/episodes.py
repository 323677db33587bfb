"""`episodes` and `rules`, and their results, which stay columnar until an episode is asked for."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, Unpack, cast

import numpy as np
import polars as pl

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import LimitError, OptionError
from chronoc.jit import Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.episodes.catalogue import episodes_in, frame_of
from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes
from chronoc.mining.episodes.rules import Pairs, RuleFinder, least_confidences
from chronoc.mining.episodes.shapes import Kind
from chronoc.mining.episodes.windows import Frequency
from chronoc.mining.finishing import name_for
from chronoc.mining.options import share
from chronoc.model import Chronicle, LogOptions, Spec, parse_delay
from chronoc.model.delays import DelayLike, plain_delay
from chronoc.model.episode import Episode
from chronoc.partitioned.engine import Memory, Resources, Scheduler, opened, outline_of
from chronoc.specs.nodes import MAX_EVENTS, MAX_VALUES
from chronoc.views.export import write_frames, write_json_items

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.partitioned.shuffle import PartitionedLog
    from chronoc.solving.tightening.tightened import Tightened

BATCH = 50_000
FEWER = "Ask for fewer with --maximal, --top, --max-size or a higher threshold."


class Rule(NamedTuple):
    antecedent: Episode
    consequent: Episode
    confidence: float


@dataclass(frozen=True, eq=False, repr=False)
class _Listing(Result):
    """Rows about episodes. `tightened` holds, by number, the episodes that went through `--tighten`."""

    query: EpisodeQuery
    mined: FrequentEpisodes
    log: EventLog
    tightened: Mapping[int, "Tightened"] = field(default_factory=dict, kw_only=True)
    _key: ClassVar[str]

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _frame(self, rows: Int64s) -> pl.DataFrame: ...

    @property
    @abstractmethod
    def _numbers(self) -> Int64s:
        """The episodes that the rows speak of, each once."""

    @property
    def windows(self) -> int:
        """How many windows overlap the observed periods."""
        return self.mined.windows

    def chronicles(self) -> dict[int, Chronicle]:
        """Each episode as a chronicle with no bound but the window, by its number."""
        sizes = self.mined.catalogue.sizes[self._numbers]
        if (3 * sizes + 8).sum() > MAX_VALUES or sizes.max(initial=0) > MAX_EVENTS:
            raise LimitError(
                f"{len(sizes):,} episodes of up to {sizes.max()} events are too much for a spec. {FEWER}"
            )
        frame, chronicles, uses = self._episodes(self._numbers), {}, dict[str, int]()
        for number, episode, count in zip(
            self._numbers.tolist(), episodes_in(frame), frame["count"], strict=True
        ):
            stem = name_for(episode.events)
            uses[stem] = uses.get(stem, 0) + 1
            name = stem if uses[stem] == 1 else f"{stem}--{uses[stem]}"
            chronicles[number] = episode.to_chronicle(
                self.query.window, name, f"{episode} ({self.query.frequency}: {count})"
            )
        return chronicles

    @cached_property
    def spec(self) -> Spec:
        """The episodes as chronicles, for `check`, `recognize` and `tighten`."""
        chronicles = [one.chronicle for one in self.tightened.values()] or self.chronicles().values()
        return Spec({chronicle.name: chronicle for chronicle in chronicles}, self.log.options)

    def to_frame(self) -> pl.DataFrame:
        return self._frame(np.arange(len(self)))

    def to_dict(self) -> dict[str, Any]:
        self.write("json", buffer := BytesIO())
        plain: dict[str, Any] = json.loads(buffer.getvalue())
        return plain

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format != "json":
            write_frames(self._batches(), format, sink)
            return
        sink.write(json.dumps(self._header() | {self._key: []}).removesuffix("]}").encode())
        write_json_items(self._batches(), sink)
        sink.write(b"]}\n")

    def _batches(self) -> Iterator[pl.DataFrame]:
        return (
            self._frame(np.arange(at, min(at + BATCH, len(self)))) for at in range(0, len(self) or 1, BATCH)
        )

    def _header(self) -> dict[str, Any]:
        return {
            "kind": self.query.kind,
            "frequency": self.query.frequency,
            "window": plain_delay(*parse_delay(self.query.window)),
            "step": self.log.clock.plain_delay(self.mined.step),
            "windows": self.windows,
            "complete": True,
        }

    def _episodes(self, numbers: Int64s) -> pl.DataFrame:
        frame = frame_of(self.mined.catalogue, numbers, self.log.types.names, self.mined.total)
        if not self.tightened:
            return frame
        from chronoc.mining.finishing import figures

        rows = [figures(self.tightened[number], self.log.clock) for number in numbers.tolist()]
        if not rows:
            return frame
        tight = pl.read_json(BytesIO(json.dumps(rows).encode()), infer_schema_length=None)
        return frame.hstack(self.log.clock.with_durations(tight, "width", "min", "max"))

    def _texts(self, numbers: Int64s) -> list[str]:
        """Each episode as a table shows it: with its bounds below, if it was tightened."""
        texts = []
        for number, episode in zip(numbers.tolist(), episodes_in(self._episodes(numbers)), strict=True):
            tight = [self.tightened[number].chronicle] if self.tightened else []
            bounds = (f"\n  {bound.text(one.timed)}" for one in tight for bound in one.constraints)
            texts.append(f"{episode}{''.join(bounds)}")
        return texts


@dataclass(frozen=True, eq=False, repr=False)
class EpisodesResult(_Listing):
    """Frequent episodes, the most frequent first. Iterating gives each `Episode` with its count."""

    _key = "episodes"

    @cached_property
    def _numbers(self) -> Int64s:
        return np.argsort(-self.mined.catalogue.counts, kind="stable")

    def __len__(self) -> int:
        return len(self.mined.catalogue)

    def __iter__(self) -> Iterator[tuple[Episode, int]]:
        for frame in self._batches():
            yield from zip(episodes_in(frame), frame["count"], strict=True)

    def _frame(self, rows: Int64s) -> pl.DataFrame:
        return self._episodes(self._numbers[rows])

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        catalogue = self.mined.catalogue
        shown = self._numbers[episodes.shown_rows(catalogue.sizes[self._numbers], self.query.top)]
        counts = catalogue.counts[shown].tolist()
        rows = zip(self._texts(shown), counts, (count / self.mined.total for count in counts), strict=True)
        return episodes.episode_table(self._header(), len(self), list(rows))


@dataclass(frozen=True, eq=False, repr=False)
class RulesResult(_Listing):
    """Rules, the most confident first. Iterating gives each `Rule`."""

    pairs: Pairs
    _key = "rules"

    @cached_property
    def _numbers(self) -> Int64s:
        both = pl.Series(np.column_stack(self.pairs).ravel())
        return both.unique(maintain_order=True).to_numpy()

    def __len__(self) -> int:
        return len(self.pairs.antecedents)

    def __iter__(self) -> Iterator[Rule]:
        for frame in self._batches():
            sides = (episodes_in(frame[side].struct.unnest()) for side in ("antecedent", "consequent"))
            yield from (Rule(*rule) for rule in zip(*sides, frame["confidence"], strict=True))

    def _frame(self, rows: Int64s) -> pl.DataFrame:
        pairs, catalogue = self.pairs.take(rows), self.mined.catalogue
        columns = {
            "antecedent": self._episodes(pairs.antecedents).to_struct(),
            "consequent": self._episodes(pairs.consequents).to_struct(),
            "confidence": pl.Series(pairs.confidences(catalogue)),
        }
        if self.query.in_all:
            columns["least_confidence"] = pl.Series(np.concatenate([*least_confidences(catalogue, pairs)]))
        return pl.DataFrame(columns)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        shown, catalogue = self.pairs.take(slice(episodes.MOST_ROWS)), self.mined.catalogue
        figures = shown.confidences(catalogue).tolist(), catalogue.counts[shown.consequents].tolist()
        rows = zip(*map(self._texts, shown), *figures, strict=True)
        return episodes.rule_table(self._header(), len(self), list(rows))


Listing = TypeVar("Listing", EpisodesResult, RulesResult)


class EpisodeOptions(LogOptions, total=False):
    """The keywords of `episodes` and of `rules`."""

    kind: Kind
    frequency: Frequency
    step: DelayLike | None
    min_count: int | None
    min_frequency: float | None
    top: int | None
    in_all: bool
    max_size: int | None
    maximal: bool
    tighten: bool
    max_episodes: int | None
    memory: Memory
    scheduler: Scheduler


@checks_keywords
def episodes(log: LogSource, window: DelayLike, **options: Unpack[EpisodeOptions]) -> EpisodesResult:
    """Find every frequent episode whose events fit in less than `window` (Mannila et al., 1997).

    `kind` is `serial` (the default), `parallel`, `partial` or `stepwise`. `frequency` is `windows` (the
    default, which slide by `step`), `minimal`, `nonoverlapping`, `head` or `sequences`. Give `min_count`,
    `min_frequency` or `top`; with `in_all`, each sequence must meet the threshold by itself. `max_size`
    limits the events of an episode, `maximal` drops the subepisodes of other results, and `tighten` gives
    the chronicles of `.spec` real bounds.

    The result is complete. One of more than `max_episodes` (two million) raises `LimitError`.
    `memory` and `scheduler` are as for `recognize`.

    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (2, "B"), (10, "A"), (11, "B")]]
    >>> [(str(episode), count) for episode, count in episodes(log, window=5, min_count=7)]
    [('A', 10), ('B', 10), ('A -> B', 7)]
    """
    query = _query(window, options)

    def listed(mined: FrequentEpisodes, events: EventLog) -> EpisodesResult:
        if options.get("maximal"):
            mined = mined._replace(catalogue=mined.catalogue.maximal(query.quota()))
        return EpisodesResult(query, mined, events)

    return _found(log, options, query, listed)


@checks_keywords
def rules(
    log: LogSource,
    window: DelayLike,
    *,
    min_confidence: float = 0.5,
    all_rules: bool = False,
    **options: Unpack[EpisodeOptions],
) -> RulesResult:
    """Find the rules "where this episode occurs, so does that larger one" between frequent `episodes`.

    Confidence is the count of the larger over that of the smaller. Unless `all_rules`, a rule is dropped
    when another concludes as much or more from as little or less. With `in_all`, a rule must meet both
    thresholds in each sequence. `maximal` keeps the rules whose consequent is a maximal episode.
    The other options are those of `episodes`.

    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (1, "B"), (10, "B")]]
    >>> [rule] = rules(log, window=5, min_count=1, min_confidence=0.8)
    >>> print(rule.antecedent, "=>", rule.consequent, rule.confidence)
    A => A -> B 0.8
    """
    query = _query(window, options)
    confidence = share(min_confidence, "--min-confidence")
    if query.frequency in ("minimal", "head"):
        raise OptionError(
            f"with --frequency {query.frequency} a confidence can pass 1."
            " Use windows, nonoverlapping or sequences."
        )

    def listed(mined: FrequentEpisodes, events: EventLog) -> RulesResult:
        quota = query.quota(f"Raise --min-confidence{', or leave --all-rules out' * all_rules}. ")
        pairs = RuleFinder(mined.catalogue, confidence).find(all_rules, bool(options.get("maximal")), quota)
        return RulesResult(query, mined, events, pairs.ranked(mined.catalogue))

    return _found(log, options, query, listed, by_sequence=True)


def _query(window: DelayLike, options: Mapping[str, Any]) -> EpisodeQuery:
    return EpisodeQuery(
        window, **{one.name: options[one.name] for one in fields(EpisodeQuery) if one.name in options}
    )


def _found(
    source: LogSource,
    options: Mapping[str, Any],
    query: EpisodeQuery,
    listed: Callable[[FrequentEpisodes, EventLog], Listing],
    by_sequence: bool = False,
) -> Listing:
    means, tighten = Resources(options.get("memory"), options.get("scheduler")), bool(options.get("tighten"))
    reading = cast(
        LogOptions, {name: options[name] for name in LogOptions.__annotations__ if name in options}
    )
    with opened(source, None, reading, means, attributes=()) as whole:
        log, spread, events = outline_of(whole), None, None
        if not isinstance(whole, EventLog):
            from chronoc.partitioned.episodes import PartitionedEvents, regrouped_for

            spread = regrouped_for(whole, query, tighten)
            events = PartitionedEvents(spread, query)
        result = listed(query.run(log, by_sequence, events), log)
        return _tightened(result, spread) if tighten else result


def _tightened(result: Listing, spread: "PartitionedLog | None") -> Listing:
    from chronoc.mining.finishing import tighten_all
    from chronoc.partitioned.tightening import PartitionedTightener

    chronicles, tightener = (
        result.chronicles(),
        None if spread is None else PartitionedTightener(spread).tightened,
    )
    tight = tighten_all(list(chronicles.values()), result.log, FEWER, tightener)
    return replace(result, tightened=dict(zip(chronicles, tight, strict=True)))
