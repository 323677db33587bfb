"""What `inspect` shows in a terminal."""

import shlex
from collections.abc import Iterator, Mapping
from fractions import Fraction

import polars as pl
from rich.console import Group, RenderableType

from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.logs.formats.presets import PRESETS
from chronoc.logs.settings import as_names
from chronoc.logs.summary import BURST_SIZE, LogSummary, could_be_another_zone
from chronoc.model.delays import spell_delay
from chronoc.model.templates import Templates, template_texts
from chronoc.text import counted
from chronoc.views.terminal import line, table

_MOST_ROWS = 20
_MANY_IN_BURSTS = 0.2
"""If at least this share of events is in bursts, `--debounce` is suggested."""


def render(log: EventLog, survey: LogSummary, next_command: str) -> RenderableType:
    sizes = (len(log), "event"), (survey.types.height, "type"), (survey.sequences, "sequence")
    parts: list[RenderableType] = [line(", ".join(counted(*size) for size in sizes), "bold")]
    if not len(log):
        return Group(*parts)
    parts += [line(f"{title:<12}{text}") for title, text in _facts(log, survey)]
    if survey.files.height > 1:
        parts += _files(survey.files, log.clock)
    parts += _types(survey.types, len(log))
    parts += _templates(survey.types, template_texts(log.options))
    parts += [line(), line(f"Next: {next_command}")]
    if survey.types["in_bursts"].sum() >= _MANY_IN_BURSTS * len(log) and "debounce" not in log.options:
        gap = log.clock.delay_text(survey.burst_gap)
        parts.append(line(f"Add --debounce {gap} to count each burst as one event."))
    return Group(*parts)


def _facts(log: EventLog, survey: LogSummary) -> Iterator[tuple[str, str]]:
    def columns(role: str, otherwise: str) -> str:
        return " + ".join(as_names(log.options.get(role))) or otherwise

    clock, first, last = log.clock, int(log.dates.min()), int(log.dates.max())
    one_each = "one for each file" if survey.sequences > 1 else "one in all"
    yield "date", f"{columns('time', 'a column of each file')} ({_kind_of_dates(log)})"
    if (pattern := log.options.get("pattern")) and pattern not in PRESETS:
        yield "pattern", shlex.quote(pattern)
    if "templates" in log.options:
        yield (
            "type",
            columns("event", "the template") + f" of {Templates.of(log.options['templates']).column}",
        )
    else:
        yield "type", columns("event", "a column of each file")
    yield "sequence", f"{columns('sequence', one_each)}{_sizes(survey)}"
    attributes = [name for name in log.attribute_names if name not in log.aliases]
    yield (
        "attributes",
        ", ".join(attributes[: 2 * _MOST_ROWS]) + (", ..." if len(attributes) > 2 * _MOST_ROWS else ""),
    )
    yield "period", f"{_date(clock, first)} to {_date(clock, last)} ({_rough_delay(clock, last - first)})"
    if survey.median_gap is not None:
        yield "median gap", f"{_rough_delay(clock, survey.median_gap)} between the dates of a sequence"
    yield (
        "equal dates",
        f"{_share(survey.equal_dates, len(log))} share their date with another of their sequence",
    )
    yield "bursts", _bursts(log, survey)


def _kind_of_dates(log: EventLog) -> str:
    if log.clock.timed:
        return f"instants, shown in {log.clock.zone}" if log.clock.zone else "date-times with no zone"
    numbers = "decimals" if log.clock.places else "whole numbers"
    return f"{numbers}, in {log.options['unit']}" if "unit" in log.options else f"{numbers}, with no --unit"


def _sizes(survey: LogSummary) -> str:
    least, median, most = survey.sizes
    return f" ({least:,} to {most:,} events each, median {median:,})" if survey.sequences > 1 else ""


def _bursts(log: EventLog, survey: LogSummary) -> str:
    gap = f"at most {log.clock.delay_text(survey.burst_gap)} apart" if survey.burst_gap else "at one date"
    meaning = f"{BURST_SIZE} or more of one type, {gap}"
    if not (bursts := int(survey.types["bursts"].sum())):
        return f"none ({meaning})"
    share = _share(int(survey.types["in_bursts"].sum()), len(log))
    return f"{share} are in {counted(bursts, 'burst')} ({meaning})"


def _files(files: pl.DataFrame, clock: Clock) -> Iterator[RenderableType]:
    shown = files.sort(pl.col("apart").is_null(), maintain_order=True).head(_MOST_ROWS)
    rows = [
        (file, events, _date(clock, first), _date(clock, last), line(_offset_note(clock, apart), "yellow"))
        for file, events, first, last, apart in shown.iter_rows()
    ]
    yield line()
    yield table(["file", "events", "first", "last", ""], rows)
    if files.height > _MOST_ROWS:
        yield line(f"and {counted(files.height - _MOST_ROWS, 'more file')}", "dim")


def _offset_note(clock: Clock, ticks: int | None) -> str:
    if ticks is None:
        return ""
    could_be_zone = could_be_another_zone(ticks, clock)
    side = "after" if ticks > 0 else "before"
    return (
        f"ends {_rough_delay(clock, abs(ticks))} {side} the others" + ": another time zone?" * could_be_zone
    )


def _types(types: pl.DataFrame, events: int) -> Iterator[RenderableType]:
    shown = types.head(_MOST_ROWS).select("type", "events", "sequences", "largest_burst")
    rows = [(name, count, f"{count / events:6.1%}", *rest) for name, count, *rest in shown.iter_rows()]
    yield line()
    yield table(["type", "events", " share", "sequences", "largest burst"], rows)
    if types.height > _MOST_ROWS:
        yield line(f"and {counted(types.height - _MOST_ROWS, 'more type')} (--format csv lists all)", "dim")


def _templates(types: pl.DataFrame, texts: Mapping[str, str]) -> Iterator[RenderableType]:
    if rows := [(name, texts[name]) for name in types["type"].head(_MOST_ROWS) if name in texts]:
        width = max(len(name) for name, _ in rows)
        yield line()
        yield from (line(f"{name:<{width}}  {text}") for name, text in rows)


def _share(part: int, whole: int) -> str:
    return f"{counted(part, 'event')} ({part / whole:.0%})"


def _date(clock: Clock, ticks: int) -> str:
    return str(clock.plain_date(ticks)).replace("T", " ")


def _rough_delay(clock: Clock, ticks: int) -> str:
    """A delay in its two largest units."""
    delay = clock.delay(ticks)
    rounded = Fraction(round(delay)) if clock.timed and delay >= 60 else delay
    return " ".join(spell_delay(rounded, clock.timed).split()[:2])
