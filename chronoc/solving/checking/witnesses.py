"""Witnesses exported as records for results, and as logs that `recognize` can read."""

import re
from collections.abc import Iterator
from datetime import timedelta
from fractions import Fraction
from typing import Any

import polars as pl

from chronoc.model import LogOptions
from chronoc.model.chronicle import NEIGHBOUR_ID
from chronoc.model.delays import format_number, plain_delay
from chronoc.solving.checking.diagnostics import in_order
from chronoc.solving.checking.replay import History, neighbour_of
from chronoc.solving.checking.translation import ORIGIN
from chronoc.solving.checking.verdicts import Verdicts
from chronoc.specs.documents import unit_of


def as_records(history: History | None, timed: bool) -> list[dict[str, Any]] | None:
    """`[{type, time, ...attributes}]` by date. An attribute `type` or `time` gets the prefix `attribute:`."""
    if history is None:
        return None
    return [
        {
            "type": row.type,
            "time": _date_time(row.date) if timed else plain_delay(row.date, timed=False),
            **{"attribute:" * (name in ("type", "time")) + name: cell for name, cell in row.attributes},
        }
        for row in in_order(history)
    ]


def _date_time(seconds: Fraction) -> str:
    whole, fraction = divmod(seconds, 1)
    try:
        return (ORIGIN + timedelta(seconds=whole)).isoformat() + format_number(fraction)[1:]
    except OverflowError:
        return f"{format_number(seconds)}s"


def as_logs(verdicts: Verdicts) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each witness as a unique, safe file name and a frame with the columns of the spec's `log` section."""
    taken: set[str] = set()
    for title, history, timed in _witnesses(verdicts):
        if history:
            stem = name = re.sub(r"[^\w.+-]", "_", title).lstrip(".-")[:60] or "witness"
            if name.casefold() in taken:
                name = f"{stem}~{len(taken)}"
            taken.add(name.casefold())
            yield name, _frame(in_order(history), timed, name, verdicts.spec.log)
            if neighbours := list(dict.fromkeys(filter(None, map(neighbour_of, history)))):
                taken.add(f"{name}.topology".casefold())
                yield f"{name}.topology", pl.DataFrame({"sequence": name, "neighbour": neighbours})


def _witnesses(verdicts: Verdicts) -> Iterator[tuple[str, History | None, bool]]:
    for name, (consistency, _, _) in verdicts.findings.items():
        yield name, consistency.witness, consistency.timed
    against = {id(relation) for outcome in verdicts.outcomes for relation in outcome.against}
    for relation in verdicts.relations.values():
        if relation.verdict in ("overlaps", "unknown") or id(relation) in against:
            yield f"{relation.a}.and.{relation.b}", relation.both, relation.timed
            yield f"{relation.a}.without.{relation.b}", relation.only_a, relation.timed
    for outcome in verdicts.outcomes:
        if outcome.joint:
            yield ".with.".join(outcome.expectation.chronicles), outcome.joint.witness, outcome.joint.timed
        if outcome.gap:
            yield ".".join(("gap", *outcome.expectation.chronicles)), outcome.gap.history, outcome.gap.timed
    for clash in (*verdicts.clashes, *(outcome.clash for outcome in verdicts.outcomes if outcome.clash)):
        yield f"{clash.a}.clash.{clash.b}", clash.history, clash.timed


def _frame(history: History, timed: bool, name: str, log: LogOptions) -> pl.DataFrame:
    def column(named: object, usual: str) -> str:
        return str(named[0] if isinstance(named, list | tuple) and named else named or usual)

    unit = unit_of(log)
    dates = [row.date / unit if timed and unit else row.date for row in history]
    as_numbers = not timed or (unit and not any(10**18 % date.denominator for date in dates))
    cells = [dict(row.attributes) for row in history]
    sequences = [row.pop(NEIGHBOUR_ID, name) for row in cells]
    sequence = column(log.get("sequence"), "sequence")
    return pl.DataFrame(
        {sequence: sequences}
        | {key: [row.get(key) for row in cells] for key in dict.fromkeys(key for row in cells for key in row)}
        | {
            column(log.get("time"), "time"): [
                format_number(date) if as_numbers else _date_time(row.date)
                for date, row in zip(dates, history, strict=True)
            ],
            column(log.get("event"), "event"): [row.type for row in history],
        }
    )
