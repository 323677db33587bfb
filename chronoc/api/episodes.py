"""`episodes` and `rules`, and their results, which stay columnar until an episode is asked for."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from io import BytesIO
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, Unpack

import numpy as np
import polars as pl

from chronoc.api.keywords import checks_keywords
from chronoc.api.result import Result
from chronoc.errors import LimitError, OptionError
from chronoc.jit import Flags, Int64s
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.drafts import name_for
from chronoc.mining.episodes.catalogue import Catalogue, episodes_in, frame_of
from chronoc.mining.episodes.query import EpisodeQuery, FrequentEpisodes
from chronoc.mining.episodes.rules import RuleFinder, RulePairs, least_confidences
from chronoc.mining.options import share
from chronoc.model import Chronicle, Spec, parse_delay
from chronoc.model.delays import DelayLike, plain_delay
from chronoc.model.episode import Episode
from chronoc.options import EpisodesKeywords, RulesKeywords, log_options_in
from chronoc.partitioned.engine import Resources, open_engine
from chronoc.partitioned.interface import Engine
from chronoc.specs.nodes import MAX_EVENTS, MAX_VALUES
from chronoc.views.export import write_frames
from chronoc.views.json_documents import Items, as_python
from chronoc.views.pictures.formats import DRAWN_BY_DEFAULT

if TYPE_CHECKING:
    from rich.console import RenderableType

    from chronoc.solving.tightening.tightened import Tightened
    from chronoc.views.pictures.diagrams import Diagram

BATCH = 50_000
HOW_TO_GET_FEWER = "Ask for fewer with --maximal, --top, --max-size or a higher threshold."


class Rule(NamedTuple):
    antecedent: Episode
    consequent: Episode
    confidence: float


@dataclass(frozen=True, eq=False, repr=False)
class _EpisodeRows(Result):
    """Rows about episodes. `tightened` holds, by number, the episodes that were tightened."""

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
        """The numbers, in the catalogue, of the distinct episodes in the rows."""

    @property
    def windows(self) -> int:
        """The number of sliding windows, over all sequences."""
        return self.mined.windows

    def chronicles(self) -> dict[int, Chronicle]:
        """Each episode as a chronicle with no bound but the window, by its number."""
        sizes = self.mined.catalogue.sizes[self._numbers]
        if (3 * sizes + 8).sum() > MAX_VALUES or sizes.max(initial=0) > MAX_EVENTS:
            raise LimitError(
                f"{len(sizes):,} episodes of up to {sizes.max()} events are too much for a spec."
                f" {HOW_TO_GET_FEWER}"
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
        return dict(as_python(self._document()))

    def _document(self) -> dict[str, Any]:
        return self._header() | {self._key: Items(self._batches())}

    def write(self, format: str, sink: IO[bytes]) -> None:
        if format == "json":
            super().write(format, sink)
        else:
            write_frames(self._batches(), format, sink)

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
        from chronoc.mining.finishing import tightening_figures

        rows = [tightening_figures(self.tightened[number], self.log.clock) for number in numbers.tolist()]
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
class EpisodesResult(_EpisodeRows):
    """Frequent episodes, the most frequent first. Iterating gives each `Episode` with its count.

    Attributes
    ----------
    windows : int
        The number of sliding windows, over all sequences.
    spec : Spec
        The episodes as chronicles.
    """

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

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.api.diagrams import spec_graphs
        from chronoc.views.pictures.graphs import episode_graphs

        if self.tightened:
            return spec_graphs(self.spec, top or DRAWN_BY_DEFAULT)
        largest = int(self.mined.catalogue.sizes.max(initial=0))
        return episode_graphs(self, len(self), largest, self.query.frequency, top or DRAWN_BY_DEFAULT)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        catalogue = self.mined.catalogue
        shown = self._numbers[episodes.shown_rows(catalogue.sizes[self._numbers], self.query.top)]
        counts = catalogue.counts[shown].tolist()
        rows = zip(self._texts(shown), counts, (count / self.mined.total for count in counts), strict=True)
        return episodes.episode_table(self._header(), len(self), list(rows))


@dataclass(frozen=True, eq=False, repr=False)
class RulesResult(_EpisodeRows):
    """Rules, the most confident first. Iterating gives each `Rule`.

    Attributes
    ----------
    windows : int
        The number of sliding windows, over all sequences.
    spec : Spec
        The episodes as chronicles.
    """

    pairs: RulePairs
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

    def _diagrams(self, top: int | None) -> "Sequence[Diagram]":
        from chronoc.views.pictures.graphs import rule_graphs

        return rule_graphs(self, len(self), top or DRAWN_BY_DEFAULT)

    def __rich__(self) -> "RenderableType":
        from chronoc.views import episodes

        shown, catalogue = self.pairs.take(slice(episodes.MOST_ROWS)), self.mined.catalogue
        figures = shown.confidences(catalogue).tolist(), catalogue.counts[shown.consequents].tolist()
        rows = zip(*map(self._texts, shown), *figures, strict=True)
        return episodes.rule_table(self._header(), len(self), list(rows))


AnyResult = TypeVar("AnyResult", EpisodesResult, RulesResult)


@checks_keywords
def episodes(log: LogSource, window: DelayLike, **options: Unpack[EpisodesKeywords]) -> EpisodesResult:
    """Find every frequent episode whose events fit in less than `window` (Mannila et al., 1997).

    An episode is a group of events in some order. Give `min_count`, `min_frequency` or `top`. The result is
    never cut short: a search that grows too large raises an error.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.
    window : number, str or timedelta
        An occurrence spans less than this, such as 60 or '5min'.

    Returns
    -------
    EpisodesResult
        The episodes and their counts.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.
    LimitError
        If there are more than `max_episodes` results.

    Examples
    --------
    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (2, "B"), (10, "A"), (11, "B")]]
    >>> [(str(episode), count) for episode, count in episodes(log, window=5, min_count=7)]
    [('A', 10), ('B', 10), ('A -> B', 7)]
    """
    query = _query(window, options)

    def make_result(mined: FrequentEpisodes, events: EventLog, kept: Flags | None) -> EpisodesResult:
        if kept is not None:
            mined = mined._replace(catalogue=mined.catalogue.where(kept))
        if options["maximal"]:
            mined = mined._replace(catalogue=mined.catalogue.maximal(query.quota()))
        return EpisodesResult(query, mined, events)

    return _search(log, options, query, make_result)


@checks_keywords
def rules(log: LogSource, window: DelayLike, **options: Unpack[RulesKeywords]) -> RulesResult:
    """Find the rules "where this episode occurs, so does that larger one" between frequent `episodes`.

    Confidence is the count of the larger episode over that of the smaller. Unless `all_rules` is set, a rule
    is dropped when another has the same or a smaller antecedent, and the same or a larger consequent. With
    `in_all`, a rule must meet both thresholds in each sequence.

    Parameters
    ----------
    log : path, frame, list of rows or EventLog
        The events. A path may be a folder or a glob, and several may be given as a list.
    window : number, str or timedelta
        An occurrence spans less than this, such as 60 or '5min'.

    Returns
    -------
    RulesResult
        The rules and their confidence.

    Raises
    ------
    LogError, OptionError
        If the log cannot be read, or an option is not valid.
    LimitError
        If there are more than `max_episodes` results.

    Examples
    --------
    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (1, "B"), (10, "B")]]
    >>> [rule] = rules(log, window=5, min_count=1, min_confidence=0.8)
    >>> print(rule.antecedent, "=>", rule.consequent, rule.confidence)
    A => A -> B 0.8
    """
    query = _query(window, options)
    confidence, all_rules = share(options["min_confidence"], "--min-confidence"), options["all_rules"]
    if query.frequency in ("minimal", "head"):
        raise OptionError(
            f"with --frequency {query.frequency} a confidence can pass 1."
            " Use windows, nonoverlapping or sequences."
        )

    def make_result(mined: FrequentEpisodes, events: EventLog, kept: Flags | None) -> RulesResult:
        quota = query.quota(f"Raise --min-confidence{', or leave --all-rules out' * all_rules}. ")
        pairs = RuleFinder(mined.catalogue, confidence).find(all_rules, options["maximal"], quota)
        if kept is not None:
            pairs = pairs.take(kept[pairs.consequents])
        return RulesResult(query, mined, events, pairs.ranked(mined.catalogue))

    return _search(log, options, query, make_result, by_sequence=True)


def _query(window: DelayLike, options: Mapping[str, Any]) -> EpisodeQuery:
    return EpisodeQuery(
        window, **{one.name: options[one.name] for one in fields(EpisodeQuery) if one.name in options}
    )


def _search(
    source: LogSource,
    options: EpisodesKeywords,
    query: EpisodeQuery,
    make_result: Callable[[FrequentEpisodes, EventLog, Flags | None], AnyResult],
    by_sequence: bool = False,
) -> AnyResult:
    resources = Resources(options["memory"], options["scheduler"])
    with open_engine(source, None, log_options_in(options), resources, attributes=()) as engine:
        search = partial(engine.episodes, by_sequence=by_sequence, tighten=options["tighten"])
        mined = search(query)
        kept = _closed(mined.catalogue, query, search) if options["closed_only"] else None
        result = make_result(mined, engine.outline, kept)
        return _tightened(result, engine) if options["tighten"] else result


def _closed(
    catalogue: Catalogue, query: EpisodeQuery, search: Callable[[EpisodeQuery], FrequentEpisodes]
) -> Flags:
    """Flag the closed episodes. `top` may cut a tie short, so the rest of that tie is searched for too."""
    is_monotone = query.frequency not in ("minimal", "head")
    if query.top is None or len(catalogue) < query.top:
        return catalogue.closed(is_monotone, query.quota())
    tied = (
        query if query.in_all else replace(query, min_count=int(catalogue.counts.min()), min_frequency=None)
    )
    whole = search(replace(tied, top=None)).catalogue
    numbers = np.concatenate([whole.find(array) for array in catalogue.by_size.values()])
    return np.asarray(whole.closed(is_monotone, query.quota())[numbers])


def _tightened(result: AnyResult, engine: Engine) -> AnyResult:
    from chronoc.mining.finishing import tighten_all

    chronicles = result.chronicles()
    drafts = list(chronicles.values())
    tightener = engine.tightener(drafts, False, per_row=len(result.log.sequences) == 1, warn=False)
    tight = tighten_all(drafts, result.log, HOW_TO_GET_FEWER, tightener.tightened)
    return replace(result, tightened=dict(zip(chronicles, tight, strict=True)))
