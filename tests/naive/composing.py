"""Parts and neighbours by brute force: derived rows are written out, then every assignment is tried.

Rows are those of `naive.recognition`. A derived row has the `number` of the row that it is shown as, and a
part's row has its `members`. A match is given as its sequence and the `shape` of each of its rows.
"""

from dataclasses import replace
from fractions import Fraction

from chronoc.logs.clock import Clock
from chronoc.model import Interval
from chronoc.recognition.horizon import part_horizon
from tests.naive import recognition as naive


def shape(row):
    return row["time"], row["number"], row.get("neighbour:id"), tuple(map(shape, row.get("members", ())))


def shape_in_json(event):
    members = tuple(map(shape_in_json, event.get("events", {}).values()))
    return event["time"], event["row"], event.get("neighbour:id"), members


def shapes_in_json(occurrences):
    return [(one["sequence"], tuple(map(shape_in_json, one["events"].values()))) for one in occurrences]


def recognized(chronicle, rows, links=(), select="disjoint", closed=False):
    """The matches that are reported, and the sequences with an undecided occurrence."""
    rows = [{**row, "number": number} for number, row in enumerate(rows)]
    matches, undecided = _matches(chronicle, rows, links, select, closed)
    return [(match[0]["sequence"], tuple(map(shape, match))) for match in matches], undecided


def _matches(chronicle, real, links, select, closed):
    rows, plain = [], {}
    for selector in chronicle.selectors:
        kind = selector.chronicle, selector.at_neighbour
        if not any(row["kind"] == kind for row in rows):
            own = _rows_of(selector, real, links, closed)
            rows += [
                {**row, "kind": kind, "type": row["event"], "event": (kind, row["event"])} for row in own
            ]
        names = {row["event"] for row in rows if row["kind"] == kind and _has_type(selector, row["type"])}
        plain[selector] = type(selector)(tuple(names), selector.where)
    events = tuple(replace(event, selector=plain[event.selector]) for event in chronicle.events)
    flat, dates = replace(chronicle, events=events, counts=()), [row["time"] for row in real]
    matches, undecided = [], set()
    for match in naive.occurrences(flat, rows)[0]:
        named, sequence = (
            dict(zip(flat.positions, (rows[n] for n in match), strict=True)),
            rows[match[0]]["sequence"],
        )
        others = [row for n, row in enumerate(rows) if n not in match and row["sequence"] == sequence]
        statuses = set()
        for count in chronicle.counts:
            back, ahead = part_horizon(count.selector, Clock())
            observed = Interval() if closed else Interval(Fraction(min(dates)) + back, max(dates) - ahead)
            own = replace(count, selector=plain[count.selector])
            statuses.add(naive.count_status(flat, own, named, others, observed))
        if statuses <= {"holds"}:
            matches.append(match)
        elif "fails" not in statuses:
            undecided.add(sequence)
    kept = naive.reported(flat, naive.selected(matches, rows, select), rows)
    return [[rows[n] for n in match] for match, _, _ in kept], undecided


def _has_type(selector, name):
    if selector.chronicle:
        return True
    return name in selector.types if selector.excepted is None else name not in selector.excepted


def _rows_of(selector, real, links, closed):
    rows = real
    if part := selector.part:
        matches, _ = _matches(part, real, links, "disjoint", closed)
        rows = sorted((_part_row(part, match) for match in matches), key=lambda row: row["number"])
    if not selector.at_neighbour:
        return rows
    sequences = sorted({row["sequence"] for row in real})
    return [
        {**row, "sequence": other, "neighbour:id": row["sequence"]}
        for row in rows
        for other in sequences
        if other != row["sequence"] and {other, row["sequence"]} in map(set, links)
    ]


def _part_row(part, match):
    dates = [row["time"] for row in match]
    at_home = [row for row in match if "neighbour:id" not in row]
    return {
        **{name: match[0].get(name) for name in part.same},
        "sequence": match[0]["sequence"],
        "time": max(dates),
        "event": part.name,
        "duration": max(dates) - min(dates),
        "number": max((row["time"], row["number"]) for row in at_home)[1],
        "members": match,
    }
