"""The rows that come nearest to a match, for each trigger that is in none."""

from dataclasses import replace

import numpy as np

from chronoc.arrays import first_in_group
from chronoc.jit import Flags, Int32s, Int64s, lean_kernel
from chronoc.logs.eventlog import EventLog
from chronoc.model import Chronicle
from chronoc.recognition.domains import Domains, Rows, key_codes, regrouped
from chronoc.recognition.problem import UNBOUNDED, clipped
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import trigger_of
from chronoc.solving.explaining.search import MISSING, scoring_around, search


def nearest_misses_of(triggers: Rows, chronicle: Chronicle, recognizer: Recognizer) -> tuple[Int32s, Flags]:
    """The position of each event in each trigger's nearest miss, and whether it is proven nearest.

    As in `explain`, the best rows meet every bound and break one other line. Failing that, they leave the
    fewest events missing, and then miss the bounds by the least total. `triggers` are sorted.
    """
    domains, event = recognizer.domains, trigger_of(chronicle)
    positions = np.full((len(chronicle.events), triggers.size), MISSING, np.int32)
    positions[event], proven = triggers.positions, np.ones(triggers.size, np.bool_)
    if len(chronicle.events) == 1 or not triggers.size:
        return positions, proven
    keyed, rows, order = _by_key(triggers, chronicle, domains)
    if _is_one_bound(chronicle, domains.log):
        positions[1 - event, order] = _nearest_partners(keyed, rows[1 - event], chronicle, domains.log)
    else:
        scoring, events = scoring_around(keyed, event, rows, chronicle, domains.log)
        found = search(scoring)
        proven[order] = found.proven
        for other, chosen in zip(events[1:], found.rows.T[1:], strict=True):
            positions[other, order] = np.where(chosen == MISSING, MISSING, scoring.positions[chosen])
    _prefer_one_broken_line(positions, proven, chronicle, domains)
    return positions, proven


def _by_key(
    triggers: Rows, chronicle: Chronicle, domains: Domains
) -> tuple[Rows, list[Rows], Int64s | slice]:
    """The triggers and each event's rows, grouped by `same`; and where each trigger was before."""
    rows = [domains.rows(event.selector) for event in chronicle.events]
    if not chronicle.same:
        return triggers, rows, slice(None)
    rows[trigger_of(chronicle)] = triggers
    keys = key_codes(domains.log, [(own, chronicle.same) for own in rows])
    rows = list(map(regrouped, rows, keys))
    return rows[trigger_of(chronicle)], rows, np.argsort(keys[trigger_of(chronicle)], kind="stable")


def _is_one_bound(chronicle: Chronicle, log: EventLog) -> bool:
    """Whether the chronicle is two events and one interval of whole ticks, which needs no search."""
    edges, scale = chronicle.network.edges, log.clock.ticks_per_unit(chronicle)
    return (
        len(chronicle.events) == 2
        and len(edges) <= 1
        and chronicle.network.distances(scale) is not None
        and all((limit.delay * scale).denominator == 1 for limit in chronicle.network.limits())
    )


def _nearest_partners(triggers: Rows, others: Rows, chronicle: Chronicle, log: EventLog) -> Int32s:
    event, scale = trigger_of(chronicle), log.clock.ticks_per_unit(chronicle)
    bound = chronicle.network.bound(event, 1 - event)
    low = -UNBOUNDED if bound.min is None else clipped(int(bound.min * scale))
    high = UNBOUNDED if bound.max is None else clipped(int(bound.max * scale))
    found = np.empty(triggers.size, np.int32)
    _find_nearest(triggers, others, low, high, bound.min_open, found)
    return found


@lean_kernel
def _find_nearest(triggers: Rows, others: Rows, low: int, high: int, low_open: bool, found: Int32s) -> None:
    """For each trigger, the other row of its group whose delay is nearest to the interval, or `MISSING`.

    Of two rows that miss by as much, the later is taken, since it did follow.
    """
    at, size = 0, len(others.dates)
    for trigger in range(len(found)):
        group, date, own = triggers.groups[trigger], triggers.dates[trigger], triggers.positions[trigger]
        at = first_in_group(others.groups, others.dates, at, size, group, date + low + low_open)
        after, before = at, at - 1
        if after < size and others.positions[after] == own:
            after += 1
        if before >= 0 and others.positions[before] == own:
            before -= 1
        chosen = after if after < size and others.groups[after] == group else MISSING
        if before >= 0 and others.groups[before] == group:
            early = low - (others.dates[before] - date)
            if chosen == MISSING or early < others.dates[chosen] - date - high:
                chosen = before
        found[trigger] = MISSING if chosen == MISSING else others.positions[chosen]


def _prefer_one_broken_line(positions: Int32s, proven: Flags, chronicle: Chronicle, domains: Domains) -> None:
    """Replace a miss by an occurrence that breaks only one count or comparison, where there is one."""
    counts, compare, event = chronicle.counts, chronicle.compare, trigger_of(chronicle)
    relaxed = [replace(chronicle, counts=counts[:n] + counts[n + 1 :]) for n in range(len(counts))]
    relaxed += [replace(chronicle, compare=compare[:n] + compare[n + 1 :]) for n in range(len(compare))]
    if not relaxed:
        return
    recognizer = Recognizer(domains.log, closed=True, domains=domains)
    place_of = np.full(len(domains.log), MISSING, np.int32)
    place_of[positions[event]] = np.arange(len(proven))
    for other in reversed(relaxed):
        found = recognizer.each(other, chronicle.events[event].name).positions
        places = place_of[found[event]]
        wanted = places != MISSING
        positions[:, places[wanted]], proven[places[wanted]] = found[:, wanted], True
