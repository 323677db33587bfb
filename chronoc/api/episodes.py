"""`episodes` and `rules`."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from chronoc.api.episode_results import FEWER, Episodes, Rules
from chronoc.api.keywords import checks_keywords
from chronoc.cluster.opening import Means, Memory, Scheduler, opened, outline_of
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.episodes.query import Mined, Query
from chronoc.mining.episodes.rules import RuleFinder
from chronoc.mining.episodes.shapes import Kind
from chronoc.mining.episodes.windows import Frequency
from chronoc.mining.options import share
from chronoc.model import LogOptions
from chronoc.model.delays import DelayLike

if TYPE_CHECKING:
    from chronoc.cluster.spread import Spread

Listing = TypeVar("Listing", Episodes, Rules)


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
def episodes(log: LogSource, window: DelayLike, **options: Unpack[EpisodeOptions]) -> Episodes:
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

    def listed(mined: Mined, events: EventLog) -> Episodes:
        if options.get("maximal"):
            mined = mined._replace(catalogue=mined.catalogue.maximal(query.quota()))
        return Episodes(query, mined, events)

    return _found(log, options, query, listed)


@checks_keywords
def rules(
    log: LogSource,
    window: DelayLike,
    *,
    min_confidence: float = 0.5,
    all_rules: bool = False,
    **options: Unpack[EpisodeOptions],
) -> Rules:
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

    def listed(mined: Mined, events: EventLog) -> Rules:
        quota = query.quota(f"Raise --min-confidence{', or leave --all-rules out' * all_rules}. ")
        pairs = RuleFinder(mined.catalogue, confidence).find(all_rules, bool(options.get("maximal")), quota)
        return Rules(query, mined, events, pairs.ranked(mined.catalogue))

    return _found(log, options, query, listed, by_sequence=True)


def _query(window: DelayLike, options: Mapping[str, Any]) -> Query:
    return Query(window, **{one.name: options[one.name] for one in fields(Query) if one.name in options})


def _found(
    source: LogSource,
    options: Mapping[str, Any],
    query: Query,
    listed: Callable[[Mined, EventLog], Listing],
    by_sequence: bool = False,
) -> Listing:
    means, tighten = Means(options.get("memory"), options.get("scheduler")), bool(options.get("tighten"))
    reading = cast(
        LogOptions, {name: options[name] for name in LogOptions.__annotations__ if name in options}
    )
    with opened(source, None, reading, means, attributes=()) as whole:
        log, spread, events = outline_of(whole), None, None
        if not isinstance(whole, EventLog):
            from chronoc.cluster.episodes import SpreadEvents, regrouped_for

            spread = regrouped_for(whole, query, tighten)
            events = SpreadEvents(spread, query)
        result = listed(query.run(log, by_sequence, events), log)
        return _tightened(result, spread) if tighten else result


def _tightened(result: Listing, spread: "Spread | None") -> Listing:
    from chronoc.cluster.tightening import SpreadTightener
    from chronoc.mining.tightening import tighten_all

    chronicles, tightener = result.chronicles(), None if spread is None else SpreadTightener(spread).tightened
    tight = tighten_all(list(chronicles.values()), result.log, FEWER, tightener)
    return replace(result, tightened=dict(zip(chronicles, tight, strict=True)))
