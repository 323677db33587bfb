"""`episodes` and `rules`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, Unpack

from chronoc.api.episode_results import FEWER, Episodes, Rules
from chronoc.cluster.opening import Means, Memory, Scheduler, opened, outline_of
from chronoc.errors import OptionError
from chronoc.logs.eventlog import EventLog
from chronoc.logs.reading import LogSource
from chronoc.mining.episodes.query import Mined, Query
from chronoc.mining.episodes.rules import RuleFinder
from chronoc.mining.episodes.shapes import Kind
from chronoc.mining.episodes.windows import Frequency
from chronoc.mining.shares import share
from chronoc.model import LogOptions
from chronoc.model.delays import DelayLike

if TYPE_CHECKING:
    from chronoc.cluster.spread import Spread

Listing = TypeVar("Listing", Episodes, Rules)


def episodes(
    log: LogSource,
    window: DelayLike,
    *,
    kind: Kind = "serial",
    frequency: Frequency = "windows",
    step: DelayLike | None = None,
    min_count: int | None = None,
    min_frequency: float | None = None,
    top: int | None = None,
    in_all: bool = False,
    max_size: int | None = None,
    maximal: bool = False,
    tighten: bool = False,
    max_episodes: int | None = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    client: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> Episodes:
    """Find every frequent episode whose events fit in less than `window` (Mannila et al., 1997).

    `kind` is `serial`, `parallel`, `partial` or `stepwise`, and `frequency` is `windows`, `minimal`,
    `nonoverlapping`, `head` or `sequences`. Give `min_count`, `min_frequency` or `top`; with `in_all`, each
    sequence must meet the threshold by itself. `maximal` drops the subepisodes of other results, and
    `tighten` gives the chronicles of `.spec` real bounds.

    The result is complete. One of more than `max_episodes` (two million) raises `LimitError`.
    `memory` and `scheduler` are as for `recognize`.

    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (2, "B"), (10, "A"), (11, "B")]]
    >>> [(str(episode), count) for episode, count in episodes(log, window=5, min_count=7)]
    [('A', 10), ('B', 10), ('A -> B', 7)]
    """
    query = Query(
        window, kind, frequency, step, min_count, min_frequency, top, in_all, max_size, max_episodes
    )

    def listed(mined: Mined, events: EventLog) -> Episodes:
        if maximal:
            mined = mined._replace(catalogue=mined.catalogue.maximal(query.budget()))
        return Episodes(query, mined, events)

    return _found(log, log_options, Means(memory, scheduler, client), query, listed, tighten)


def rules(
    log: LogSource,
    window: DelayLike,
    *,
    min_confidence: float = 0.5,
    all_rules: bool = False,
    kind: Kind = "serial",
    frequency: Frequency = "windows",
    step: DelayLike | None = None,
    min_count: int | None = None,
    min_frequency: float | None = None,
    top: int | None = None,
    in_all: bool = False,
    max_size: int | None = None,
    maximal: bool = False,
    tighten: bool = False,
    max_episodes: int | None = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    client: Scheduler = None,
    **log_options: Unpack[LogOptions],
) -> Rules:
    """Find the rules "where this episode occurs, so does that larger one" between frequent `episodes`.

    Confidence is the count of the larger over that of the smaller. Unless `all_rules`, a rule is dropped
    when another concludes as much or more from as little or less. With `in_all`, a rule must meet both
    thresholds in each sequence. `maximal` keeps the rules whose consequent is a maximal episode.

    >>> log = [{"time": time, "event": event} for time, event in [(0, "A"), (1, "B"), (10, "B")]]
    >>> [rule] = rules(log, window=5, min_count=1, min_confidence=0.8)
    >>> print(rule.antecedent, "=>", rule.consequent, rule.confidence)
    A => A -> B 0.8
    """
    query = Query(
        window, kind, frequency, step, min_count, min_frequency, top, in_all, max_size, max_episodes
    )
    confidence = share(min_confidence, "--min-confidence")
    if frequency in ("minimal", "head"):
        raise OptionError(
            f"with --frequency {frequency} a confidence can pass 1. Use windows, nonoverlapping or sequences."
        )

    def listed(mined: Mined, events: EventLog) -> Rules:
        budget = query.budget(f"Raise --min-confidence{', or leave --all-rules out' * all_rules}. ")
        pairs = RuleFinder(mined.catalogue, confidence).find(all_rules, maximal, budget)
        return Rules(query, mined, events, pairs.ranked(mined.catalogue))

    return _found(
        log, log_options, Means(memory, scheduler, client), query, listed, tighten, by_sequence=True
    )


def _found(
    source: LogSource,
    options: LogOptions,
    means: Means,
    query: Query,
    listed: Callable[[Mined, EventLog], Listing],
    tighten: bool,
    by_sequence: bool = False,
) -> Listing:
    with opened(source, None, options, means, attributes=()) as whole:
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
