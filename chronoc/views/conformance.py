"""What `conform` shows in a terminal, and the wording that the report shares with it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from math import ceil

from rich.console import Group, RenderableType
from rich.text import Text

from chronoc.conformance.groups import Factor, TriggerGroup, factors_of, groups_of
from chronoc.conformance.rule import Conformance, Tally
from chronoc.conformance.summary import allowed_delays, delay_summaries
from chronoc.logs.clock import Clock
from chronoc.model import Chronicle, Interval
from chronoc.model.delays import spell_delay
from chronoc.solving.spec_lines import timing_parts, value_parts
from chronoc.text import counted, percent
from chronoc.views.terminal import line, spell_date, table

WORST = 5
FACTORS = 5
MOST_GROUPS = 50
MOST_IN_DETAIL = 5
"""Of more rules than this, only those with the lowest rates are shown in detail."""
FAULT_NAMES = {"absence": "broken absence", "count": "wrong count", "compare": "failed comparison"}
FACTOR_HEADERS = ["where", "met", "of", "against", "met", "of"]


def headline(rule: Conformance) -> str:
    tally = rule.tally
    if not tally.triggers:
        return f"no row is a trigger ({rule.chronicle.trigger})"
    if tally.rate is None:
        return f"no rate yet, with {counted(tally.pending, 'trigger')} pending"
    return f"{percent(tally.rate, 1)} met ({tally.met:,} of {tally.met + tally.violated:,})"


def fault_figures(rule: Conformance) -> dict[str, int]:
    """Late, missing and pending, and any other kind of fault that occurs."""
    always = ("late", "missing") if len(rule.chronicle.events) > 1 else ()
    counts = {FAULT_NAMES.get(kind, kind): n for kind, n in rule.fault_counts.items() if n or kind in always}
    return {**counts, "pending": rule.tally.pending}


def delay_rows(rule: Conformance) -> list[list[object]]:
    """The name, the bounds, the number of triggers, the median and the 90th percentile of each delay."""
    clock, rows = rule.log.clock, []
    for one in delay_summaries(rule):
        allowed = allowed_delays(rule, one.name)
        bounds = "" if allowed == Interval() else allowed.text(rule.chronicle.timed)
        rows.append([one.name, bounds, one.triggers, *(_rounded(clock, at) for at in (one.median, one.p90))])
    return rows


def _rounded(clock: Clock, ticks: int | Fraction) -> str:
    """A percentile. Above a minute, fractions of a second would only hide it."""
    delay = clock.delay(ticks)
    return spell_delay(Fraction(round(delay)) if clock.timed and abs(delay) > 60 else delay, clock.timed)


def factor_row(factor: Factor) -> list[object]:
    return [
        f"{factor.attribute} {factor.test}",
        percent(factor.tally.rate, 1),
        factor.tally.triggers,
        (factor.otherwise or "the rest").removeprefix("is "),
        percent(factor.others.rate, 1),
        factor.others.triggers,
    ]


def worst_rows(rule: Conformance, most: int, quote_lines: bool = False) -> list[list[object]]:
    """The sequence, the date, the row and the nearest miss of the worst violations."""
    log, worst = rule.log, rule.worst(most)
    columns = (
        log.sequences.text(rule.positions[worst]),
        [spell_date(log.clock, date) for date in rule.dates[worst].tolist()],
        list(map(str, log.row_numbers(rule.positions[worst]).tolist())),
        rule.reasons(worst, quote_lines),
    )
    return list(map(list, zip(*columns, strict=True)))


def rule_lines(chronicle: Chronicle) -> list[str]:
    """What a rule asks, apart from its events."""
    parts = (*timing_parts(chronicle), *value_parts(chronicle))
    return [part.text for part in parts if part.kind != "event"] or ["its events, at any dates"]


def shown_groups(groups: list[TriggerGroup]) -> list[TriggerGroup]:
    """All the groups or, if there are too many, those with most violations."""
    if len(groups) <= MOST_GROUPS:
        return groups
    return sorted(groups, key=lambda group: -group.tally.violated)[:MOST_GROUPS]


def group_label(value: object) -> str:
    return "(empty)" if value is None else str(value)


def lowest_first(rules: Sequence[Conformance]) -> list[Conformance]:
    return sorted(rules, key=lambda rule: 2 if rule.tally.rate is None else rule.tally.rate)


def summary(
    rules: Sequence[Conformance], by: Sequence[str], fail_under: Fraction | None, has_all_attributes: bool
) -> Group:
    parts: list[RenderableType] = []
    detailed = rules if by or len(rules) <= MOST_IN_DETAIL else lowest_first(rules)[:MOST_IN_DETAIL]
    if len(rules) > 1:
        rows = ([one.chronicle.name, *_tally_cells(one.tally)] for one in rules)
        parts += [table(["rule", "rate", *Tally._fields], rows), line()]
    for rule in detailed:
        parts += [*_rule_parts(rule, by, has_all_attributes), line()]
    if len(detailed) < len(rules):
        parts.append(
            line(f"Those are the {len(detailed)} lowest rates. For another, add --chronicle NAME.", "dim")
        )
    if any(rule.tally.violated > WORST for rule in rules):
        parts.append(line("For every trigger, add -o FILE.csv, and --reasons for its nearest miss.", "dim"))
    for rule in rules:
        if fail_under and (rate := rule.tally.rate) is not None and rate < fail_under:
            needed = ceil(fail_under * (rule.tally.met + rule.tally.violated))
            text = (
                f"failed: {rule.chronicle.name} has {rule.tally.met:,} met, and --fail-under needs {needed:,}"
            )
            parts.append(line(text, "bold red"))
    return Group(*(parts[:-1] if parts[-1] == line() else parts))


def _tally_cells(tally: Tally) -> list[object]:
    return [_rate_cell(percent(tally.rate, 1)), *tally]


def _rate_cell(rate: object) -> Text:
    return line(f"{rate:>5}")


def _rule_parts(rule: Conformance, by: Sequence[str], has_all_attributes: bool) -> Iterator[RenderableType]:
    yield line(f"{rule.chronicle.name}: {headline(rule)}", "bold")
    if not rule.tally.triggers:
        return
    yield line("  " + ", ".join(f"{number:,} {kind}" for kind, number in fault_figures(rule).items()))
    if rows := delay_rows(rule):
        yield from (
            line(),
            table(["delay", "allowed", "triggers with it", "median", "90th percentile"], rows),
        )
    if groups := groups_of(rule, by):
        shown = shown_groups(groups)
        cells = ([*map(group_label, one.by.values()), *_tally_cells(one.tally)] for one in shown)
        yield from (line(), table([*by, "rate", *Tally._fields], cells))
        if shown is not groups:
            yield line(f"Of {len(groups):,} groups, those have most violations. -f json has them all.", "dim")
    if rule.tally.violated:
        yield from (line(), line("Worst cases", "bold"))
        yield table(["sequence", "time", "row", "nearest miss"], worst_rows(rule, WORST))
    found, tried = factors_of(rule)
    if found:
        yield from (line(), line(f"Where the rate differs most, of {counted(tried, 'value')} tried", "bold"))
        rows = list(map(factor_row, found[:FACTORS]))
        yield table(FACTOR_HEADERS, ([a, _rate_cell(b), c, d, _rate_cell(e), f] for a, b, c, d, e, f in rows))
    elif tried:
        yield from (line(), line(f"No attribute value explains the rate, of {tried:,} tried.", "dim"))
    if rule.tally.met and rule.tally.violated and not has_all_attributes:
        yield line("In a log this large, only the attributes of the spec and of --by are tried.", "dim")
