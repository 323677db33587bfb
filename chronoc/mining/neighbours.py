"""Chronicles that span a link of the topology, from the links between types that `incidents` learns."""

from dataclasses import replace

from chronoc.logs.eventlog import EventLog
from chronoc.mining.drafts import events_of, name_for
from chronoc.model import Chronicle, Constraint, Interval
from chronoc.model.rounding import unit_for
from chronoc.triggering.grouping import TriggerLink


def link_bounds(link: TriggerLink, log: EventLog) -> Interval:
    """The link's delays, rounded outwards."""
    unit = unit_for(link.high - link.low, log.clock)
    return Interval(log.clock.delay(link.low // unit * unit), log.clock.delay(-(-link.high // unit) * unit))


def link_chronicle(link: TriggerLink, log: EventLog, across: bool) -> Chronicle:
    """The earlier alarm is in the match's own sequence. If `across`, the later one is at a neighbour."""
    types = log.types.names.gather([link.cause, link.effect]).to_list()
    first, second = events_of(types)
    return Chronicle(
        name_for(types) + "-at-neighbour" * across,
        (first, replace(second, selector=replace(second.selector, at_neighbour=across))),
        (Constraint(first.name, second.name, link_bounds(link, log)),),
        log.clock.timed,
    )
