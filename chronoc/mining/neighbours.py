"""Chronicles that span a link of the topology, from the links between types that `incidents` learns."""

from dataclasses import replace
from heapq import merge
from itertools import islice

import numpy as np

from chronoc.errors import OptionError
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import events_of, name_for
from chronoc.mining.options import MiningOptions
from chronoc.mining.results import ChanceFigures, MinedChronicle, MiningRun
from chronoc.mining.surprise.search import most_listed
from chronoc.model import Chronicle, Constraint, Interval
from chronoc.model.rounding import unit_for
from chronoc.progress import notes, stage
from chronoc.recognition.recognizer import Recognizer
from chronoc.triggering.alarms import in_steps
from chronoc.triggering.grouping import Scope, TriggerLink, group_alarms

_LEAST_OVER_CHANCE = 2
_LEAST_EXPECTED = 0.5
"""A count of 0 by chance is scored as this."""


def link_bounds(delays: tuple[int, int], clock: Clock) -> Interval:
    """The least and the greatest of a link's delays, rounded outwards."""
    low, high = delays
    unit = unit_for(high - low, clock)
    return Interval(clock.delay(low // unit * unit), clock.delay(-(-high // unit) * unit))


def link_chronicle(link: TriggerLink, log: EventLog, scope: Scope) -> Chronicle:
    """The earlier alarm is in the match's own sequence, and the later one is where `scope` says."""
    types, across = log.types.names.gather([link.cause, link.effect]).to_list(), scope == "neighbour"
    first, second = events_of(types)
    return Chronicle(
        name_for(types) + "-at-neighbour" * across,
        (first, replace(second, selector=replace(second.selector, at_neighbour=across))),
        (Constraint(first.name, second.name, link_bounds(link.delays[scope], log.clock)),),
        log.clock.timed,
    )


def searches_links(options: MiningOptions) -> bool:
    """Whether mining looks across the links of a topology. Options that cannot go with one are refused."""
    if options.extend is not None:
        notes.warning("--extend adds events of a match's own sequence, and none at its neighbours")
        return False
    for flag, is_given in {
        "--target": options.target is not None,
        "--same": bool(options.same),
        "--label or --label-event": options.has_labels,
        "--complete": options.complete or options.interval is not None,
    }.items():
        if is_given:
            raise OptionError(f"with {flag}, mine does not look across links. Drop it, or drop --topology.")
    return True


def with_neighbours(run: MiningRun, log: EventLog, options: MiningOptions) -> MiningRun:
    """The run with the pairs of types that span a link, each in the place that its score earns."""
    with stage("looking across links"):
        links = group_alarms(log, reach=options.window_ticks(log)).links
        pairs = [link_chronicle(link, log, "neighbour") for link in links if "neighbour" in link.delays]
        pairs = [
            one for one in pairs if not options.missing(one.types) and not {*one.types} & {*options.exclude}
        ]
        shifted = _shifted(log)
        measured = [_measured(chronicle, log, shifted) for chronicle in pairs]
    least_count, least_sequences = options.min_count or 1, options.least_sequences(len(log.sequences))
    found = [
        one for one in measured if one.score and one.count >= least_count and one.sequences >= least_sequences
    ]
    if not found:
        notes.info("no pattern spans a link of the topology")
    found.sort(key=lambda one: -one.score)
    ranked = merge(run.chronicles.values(), found, key=lambda one: -one.score)
    return MiningRun.of(islice(ranked, most_listed(options)), run.summary)


def _shifted(log: EventLog) -> EventLog:
    """With each sequence moved around the log's period, which breaks only the patterns between them."""
    if not len(log):
        return log
    steps, step, span = in_steps(log.dates)
    shifts = np.random.default_rng(0).integers(span, size=len(log.sequences))
    return replace(log, dates=log.dates.min() + (steps + shifts[log.sequences.codes]) % span * step)


def _measured(chronicle: Chronicle, log: EventLog, shifted: EventLog) -> MinedChronicle:
    """The score is the Poisson log-likelihood ratio against chance, or 0 if chance comes close."""
    sequences, expected = Recognizer(log).find(chronicle).sequences, len(Recognizer(shifted).find(chronicle))
    count, chance = len(sequences), max(expected, _LEAST_EXPECTED)
    score = count * np.log(count / chance) - count + chance if count > _LEAST_OVER_CHANCE * chance else 0
    figures = ChanceFigures(float(expected), None, None)
    return MinedChronicle(chronicle, count, len(np.unique(sequences)), float(score), figures)
