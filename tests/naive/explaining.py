"""The nearest miss of one sequence, by trying every assignment of a row, or none, to each event."""

from itertools import product

from tests.naive.recognition import agree, compares, count_status, selects


def distance(delay, interval):
    below = 0 if interval.min is None else interval.min - delay
    return max(below, 0 if interval.max is None else delay - interval.max, 0)


def broken_bounds(chronicle, named):
    """By how much each broken bound is missed."""
    dates = {name: row["time"] for name, row in named.items()}
    delays = [
        (dates[c.end] - dates[c.start], c.interval)
        for c in chronicle.constraints
        if {c.start, c.end} <= {*dates}
    ]
    if chronicle.within and dates:
        delays.append((max(dates.values()) - min(dates.values()), chronicle.within))
    return [distance(delay, interval) for delay, interval in delays if delay not in interval]


def broken_rules(chronicle, named, rows, observed):
    """The status of each comparison and count that does not hold, among those whose events are there."""
    there = {*named, "it"}
    statuses = ["fails" for c in chronicle.compare if {c.left, c.right} <= there and not compares(c, named)]
    others = [row for row in rows if not any(row is taken for taken in named.values())]
    for count in chronicle.counts:
        needed = {anchor.event for anchor in (count.start, count.end) if anchor}
        if named and needed.union(*((c.left, c.right) for c in count.compare)) <= there:
            statuses.append(count_status(chronicle, count, named, others, observed))
    return [status for status in statuses if status != "holds"]


def nearest(chronicle, rows):
    """The fewest missing events, and with so few, the least total violation."""
    domains = [
        [None, *(n for n, row in enumerate(rows) if selects(e.selector, row))] for e in chronicle.events
    ]
    best = (len(domains), 0)
    for chosen in product(*domains):
        named = {name: rows[n] for name, n in zip(chronicle.positions, chosen, strict=True) if n is not None}
        if len(named) == len(set(chosen) - {None}) and agree(named.values(), chronicle.same):
            best = min(best, (chosen.count(None), sum(broken_bounds(chronicle, named))))
    return best
