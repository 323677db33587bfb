"""What the report says about each rule, ready for the template `conformance.html`.

Its charts are columns of plain HTML, so that they keep their labels readable at any width.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil
from typing import Any, NamedTuple

from chronoc.conformance.groups import factors_of, groups_of
from chronoc.conformance.rule import Conformance, Tally
from chronoc.conformance.summary import DelayHistogram, histogram_of, trend_of
from chronoc.model.delays import spell_delay
from chronoc.text import percent
from chronoc.views import conformance as words

WORST = 10
MOST_HISTOGRAMS = 4
_MOST_LABELS = 9


class Column(NamedTuple):
    """A column of a chart. `met`, `violated` and `pending` are heights in percent, and
    `figure` is written above."""

    label: str
    figure: str
    met: float
    violated: float
    tooltip: str
    shaded: bool = False
    pending: float = 0


def rule_overview(rule: Conformance) -> dict[str, Any]:
    rate = rule.tally.rate
    return {
        "name": rule.chronicle.name,
        "headline": words.headline(rule),
        "tally": rule.tally,
        **_rate(rule.tally),
        "mostly_broken": rate is not None and rate < Fraction(1, 2),
    }


def rule_details(rule: Conformance, by: Sequence[str]) -> dict[str, Any]:
    chronicle, factors = rule.chronicle, factors_of(rule)
    groups = groups_of(rule, by)
    histograms = (histogram_of(rule, name) for name in list(rule.delays)[:MOST_HISTOGRAMS])
    return {
        "description": chronicle.description,
        "events": {event.name: event.selector.type_text() for event in chronicle.events},
        "trigger": chronicle.trigger,
        "lines": words.rule_lines(chronicle),
        "faults": words.fault_figures(rule),
        "delays": words.delay_rows(rule),
        "trend": _trend(rule),
        "groups": [
            {"values": list(map(words.group_label, one.by.values())), "tally": one.tally, **_rate(one.tally)}
            for one in words.shown_groups(groups)
        ],
        "groups_in_all": len(groups),
        "factors": list(map(words.factor_row, factors.found[: words.FACTORS])),
        "tried": factors.tried,
        "worst": words.worst_rows(rule, WORST, quote_lines=True),
        "unproven": int((~rule.explanation.choice.proven).sum()),
        "histograms": [_histogram(one, rule) for one in histograms if one],
    }


def _rate(tally: Tally) -> dict[str, Any]:
    return {
        "rate": percent(tally.rate, 1),
        "share": None if tally.rate is None else 100 * float(tally.rate),
    }


def _trend(rule: Conformance) -> dict[str, Any] | None:
    unit, periods = trend_of(rule)
    if sum(tally.rate is not None for _, tally in periods) < 2:
        return None
    every, columns = ceil(len(periods) / _MOST_LABELS), []
    for number, (label, tally) in enumerate(periods):
        met, violated, pending = (100 * part / max(tally.triggers, 1) for part in tally)
        # Triggers are met sooner than they are violated, so many pending ones make a rate look too good.
        is_open = tally.rate is None or pending > 10
        columns.append(
            Column(
                label if number % every == 0 else "",
                "" if is_open else percent(tally.rate),
                met,
                violated,
                f"{label}: {tally.met:,} met, {tally.violated:,} violated, {tally.pending:,} pending",
                pending=pending,
            )
        )
    sizes = [tally.triggers for _, tally in periods]
    return {"unit": unit if rule.log.clock.timed else f"period of {unit}", "columns": columns, "sizes": sizes}


def _histogram(histogram: DelayHistogram, rule: Conformance) -> dict[str, Any]:
    timed, missing = rule.log.clock.timed, rule.tally.violated - sum(one.violated for one in histogram.bins)
    tallest, columns = max(missing, *(one.met + one.violated for one in histogram.bins)), []
    for one in histogram.bins:
        low, high = (spell_delay(end, timed) for end in (one.low, one.high))
        label = low if low == high else f"{low} to {high}"
        # A single trigger must stay visible beside thousands.
        heights = (max(100 * number / tallest, 1.5) if number else 0 for number in (one.met, one.violated))
        tooltip = f"{label}: {one.met:,} met, {one.violated:,} violated"
        figure = f"{one.met + one.violated:,}" if one.met or one.violated else ""
        columns.append(Column(label, figure, next(heights), next(heights), tooltip, one.allowed))
    if missing:
        height = max(100 * missing / tallest, 1.5)
        columns.append(Column("missing", f"{missing:,}", 0, height, "One of the two events is missing."))
    return {"name": histogram.name, "logarithmic": histogram.logarithmic, "columns": columns}
