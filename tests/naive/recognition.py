"""Recognition by trying every assignment of rows to events.

A row is a dict with `time`, `event`, an optional `sequence`, and attributes.
A match is a tuple of row numbers.
"""

import operator
import re
from fractions import Fraction
from ipaddress import ip_address, ip_network
from itertools import product

from chronoc.model import Interval

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def text(row, attribute):
    value = row.get(attribute)
    return None if value in (None, "") else re.sub(r"^(-?\d+)\.0+$", r"\1", str(value))


def number(row, attribute):
    try:
        return Fraction(text(row, attribute) or "")
    except ValueError:
        return None


def in_subnets(value, subnets):
    try:
        address = ip_address(value)
    except ValueError:
        return False
    readings = filter(None, [address, getattr(address, "ipv4_mapped", None)])
    return any(one in ip_network(subnet) for one in readings for subnet in subnets)


def meets(row, condition):
    value, amount = text(row, condition.attribute), number(row, condition.attribute)
    return (
        value is not None
        and (condition.values is None or value in condition.values)
        and value not in condition.excluded
        and (condition.range is None or (amount is not None and amount in condition.range))
        and (condition.matches is None or re.search(condition.matches, value) is not None)
        and (not condition.subnets or in_subnets(value, condition.subnets))
        and (condition.negated is None or not meets(row, condition.negated))
    )


def selects(selector, row):
    taken = (
        row["event"] in selector.types if selector.excepted is None else row["event"] not in selector.excepted
    )
    return taken and all(meets(row, condition) for condition in selector.where)


def agree(rows, attributes):
    values = [{text(row, attribute) for row in rows} for attribute in attributes]
    return all(len(found) == 1 and None not in found for found in values)


def compares(comparison, named):
    read = number if comparison.operator in OPERATORS or comparison.factor is not None else text
    left = read(named[comparison.left], comparison.left_attribute)
    right = read(named[comparison.right], comparison.right_attribute)
    if right is not None and comparison.factor is not None:
        right = comparison.factor * right + comparison.offset
    test = {**OPERATORS, "==": operator.eq, "!=": operator.ne}[comparison.operator]
    return left is not None and right is not None and test(left, right)


def count_status(chronicle, count, named, others, observed):
    start, end = count.start, count.end
    period = Interval(
        start and named[start.event]["time"] + start.offset,
        end and named[end.event]["time"] + end.offset,
        bool(start and start.open),
        bool(end and end.open),
    )
    rows = [
        row
        for row in [*others, *(named.values() if count.own else ())]
        if selects(count.selector, row)
        and row["time"] in period
        and agree([row, *named.values()], chronicle.key_of(count))
        and all(compares(comparison, {**named, "it": row}) for comparison in count.compare)
    ]
    found = len({text(row, count.distinct) for row in rows} - {None}) if count.distinct else len(rows)
    if count.sum:
        found = sum(number(row, count.sum) or 0 for row in rows)
    whole = period <= observed
    if (count.max is not None and found > count.max) or (found < count.min and whole):
        return "fails"
    return "holds" if found >= count.min and (count.max is None or whole) else "undecided"


def occurrences(chronicle, rows, closed=False, observed=None):
    """Every match in order, and the sequences that have an undecided occurrence."""
    dates = [row["time"] for row in rows] or [0]
    observed = Interval() if closed else observed or Interval(Fraction(min(dates)), Fraction(max(dates)))
    domains = [[n for n, row in enumerate(rows) if selects(e.selector, row)] for e in chronicle.events]
    matches, undecided = [], set()
    for chosen in product(*domains):
        taken = [rows[n] for n in chosen]
        sequence, dates = taken[0].get("sequence"), [row["time"] for row in taken]
        named = dict(zip(chronicle.positions, taken, strict=True))
        if not (
            len(set(chosen)) == len(chosen)
            and all(row.get("sequence") == sequence for row in taken)
            and all(
                named[c.end]["time"] - named[c.start]["time"] in c.interval for c in chronicle.constraints
            )
            and (chronicle.within is None or max(dates) - min(dates) in chronicle.within)
            and agree(taken, chronicle.same)
            and all(compares(comparison, named) for comparison in chronicle.compare)
        ):
            continue
        others = [row for n, row in enumerate(rows) if n not in chosen and row.get("sequence") == sequence]
        statuses = {count_status(chronicle, count, named, others, observed) for count in chronicle.counts}
        if statuses <= {"holds"}:
            matches.append(chosen)
        elif "fails" not in statuses:
            undecided.add(sequence)
    matches.sort(
        key=lambda m: (rows[m[0]].get("sequence"), end_of(m, rows), [(rows[n]["time"], n) for n in m])
    )
    return matches, undecided


def end_of(match, rows):
    return max(rows[n]["time"] for n in match)


def selected(matches, rows, select):
    kept, used = [], set()
    for match in matches:
        claims = {"all": set(), "disjoint": set(match), "first": {rows[match[0]].get("sequence")}}[select]
        if not claims & used:
            kept.append(match)
            used |= claims
    return kept


def folded(chronicle, matches, rows):
    """`[match, repeats, last]` for each match that stands after the cooldown."""
    incidents, latest = [], {}
    for match in matches:
        head, end = rows[match[0]], end_of(match, rows)
        key = (head.get("sequence"), *(text(head, attribute) for attribute in chronicle.same))
        if key in latest and end - latest[key][2] <= chronicle.cooldown:
            latest[key][1:] = latest[key][1] + 1, end
        else:
            latest[key] = [match, 0, end]
            incidents.append(latest[key])
    return incidents


def reported(chronicle, matches, rows):
    """`[match, repeats, last]` for each match that stands after the cooldown and the throttle."""
    if chronicle.cooldown is None:
        incidents = [[match, 0, end_of(match, rows)] for match in matches]
    else:
        incidents = folded(chronicle, matches, rows)
    kept, latest = [], {}
    for incident in incidents:
        head, end = rows[incident[0][0]], end_of(incident[0], rows)
        key = (head.get("sequence"), *(text(head, attribute) for attribute in chronicle.same))
        if key not in latest or end - latest[key] >= (chronicle.throttle or 0):
            latest[key] = end
            kept.append(incident)
    return kept


def counts_by_sequence(types, bounds, rows):
    """How many ways each sequence has to give the types different rows, within (i, j, least, most) bounds."""

    def ways(own, chosen):
        if len(chosen) == len(types):
            return 1
        event = len(chosen)
        return sum(
            ways(own, [*chosen, position])
            for position in own[types[event]]
            if position not in chosen
            and all(
                least <= rows[position]["time"] - rows[chosen[i]]["time"] <= most
                for i, j, least, most in bounds
                if j == event
            )
        )

    positions = {row["sequence"]: {name: [] for name in types} for row in rows}
    for position, row in enumerate(rows):
        positions[row["sequence"]][row["event"]].append(position)
    return {sequence: count for sequence, own in positions.items() if (count := ways(own, []))}
