"""The options that change a log after it is read: `where`, `debounce`, `end`, `since` and `until`."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from fractions import Fraction

import numpy as np
import polars as pl

from chronoc.errors import LogError, OptionError, suggestion
from chronoc.jit import Int32s
from chronoc.logs.categorical import JOINER, Categorical, as_written, compacted
from chronoc.logs.cells import passes
from chronoc.logs.clock import MAX_SPAN
from chronoc.logs.computed import with_sources
from chronoc.logs.dates import DateReader, Origins
from chronoc.logs.eventlog import Alias, EventLog
from chronoc.logs.names import find
from chronoc.logs.settings import Settings
from chronoc.model import Condition, Interval, LogOptions
from chronoc.model.delays import NUMBER, DelayLike, parse_delay
from chronoc.progress import notes
from chronoc.text import quoted

_FILTERS = {"where", "debounce", "since", "until"}


def shaped(log: EventLog, ends: pl.Series | None, settings: Settings, quiet: bool = False) -> EventLog:
    """`log` as the options ask. `ends` has the end of each row, in ticks.

    If `quiet`, as for the later batches of a stream, there is no warning when the period leaves no event.
    """
    whole = log if log.unfiltered is None else log.unfiltered
    if settings.filters:
        positions = _passing(log, settings.filters, quiet)
        log, ends = kept(log, positions), None if ends is None else ends.gather(positions)
    if (debounce := settings.given.get("debounce")) is not None:
        log, ends = _debounced(log, ends, debounce)
    if ends is not None:
        log = _with_starts_and_ends(log, ends)
    if "since" in settings.given or "until" in settings.given:
        log = _within_period(log, settings, quiet)
    return replace(log, unfiltered=whole) if settings.given.keys() & _FILTERS else log


def require_filtered_attributes(log: EventLog, settings: Settings) -> None:
    """Refuse a `where` on an attribute that the whole log lacks, since it would leave no row."""
    for name in (condition.attribute for condition in settings.filters):
        read = any(find(source, log.columns) for source in with_sources([name]))
        if not (read or log.has_attribute(name)):
            hint = (
                " Its dates are plain numbers."
                if name.lower().startswith("date:") and not log.clock.timed
                else ""
            )
            hint = hint or suggestion(with_sources([name])[0], log.columns)
            raise OptionError(f"--where: the log has no attribute {quoted(name)}.{hint}")


def _passing(log: EventLog, conditions: Sequence[Condition], quiet: bool) -> Int32s:
    """The positions of the rows that meet every condition."""
    passed = np.ones(len(log), np.bool_)
    for condition in conditions:
        name, cells = condition.attribute, log.attribute(condition.attribute)
        passed &= passes(cells, condition, log.spelling(name))
        if not quiet and log.has_attribute(name) and is_mostly_empty(cells):
            notes.warning(f'most rows have no "{name}", so --where leaves them out.{case_remedy(name)}')
    if len(log) and not (quiet or passed.any()):
        notes.warning("--where leaves no event")
    return np.flatnonzero(passed).astype(np.int32)


def is_mostly_empty(cells: pl.Series) -> bool:
    return 2 * as_written(cells).null_count() > len(cells)


def case_remedy(attribute: str) -> str:
    """A sentence, with its leading space, for a condition on an attribute that most rows lack."""
    if attribute.lower().startswith("case:"):
        return ""
    return f' If it is written once for each sequence, test "case:{attribute}".'


def kept(log: EventLog, positions: Int32s) -> EventLog:
    """The events at `positions`, without the types and sequences that none of them has."""
    log = log.take(positions)
    used = np.flatnonzero(np.bincount(log.types.codes, minlength=len(log.types)))
    return replace(_with_types(log, compacted(log.types), used), sequences=compacted(log.sequences))


def _with_types(log: EventLog, types: Categorical, old_codes: np.ndarray) -> EventLog:
    """`log` with other types, each of which stems from the one in `old_codes`."""
    aliases = {
        name: alias if alias.by_code is None else Alias(alias.of, alias.by_code.gather(old_codes))
        for name, alias in log.aliases.items()
    }
    return replace(log, types=types, aliases=aliases)


def _debounced(log: EventLog, ends: pl.Series | None, delay: DelayLike) -> tuple[EventLog, pl.Series | None]:
    """Merge each row into the earlier ones of its type and sequence, if it begins within `delay` of them."""
    quiet = log.clock.ticks(delay, "--debounce")
    if quiet < 0:
        raise OptionError(f'--debounce cannot be "{delay}": write a delay of 0 or more.')
    ongoing = int(log.observed.max or 0)
    key = log.sequences.codes.astype(np.int64) * len(log.types) + log.types.codes
    rows = pl.DataFrame({"key": key, "start": log.dates, "end": log.dates if ends is None else ends})
    reach = pl.col("end") if ends is None else pl.col("end").fill_null(ongoing).cum_max().over("key")
    after_quiet = pl.col("start") - reach.shift() > min(math.floor(quiet), MAX_SPAN)
    opens = (after_quiet | (pl.col("key") != pl.col("key").shift())).fill_null(True)
    bursts = (
        rows.with_row_index("position")
        .sort("key", "start", "position")
        .group_by(burst=opens.cum_sum())
        .agg(
            pl.first("position"),
            repeats=pl.len(),
            end=pl.when(~pl.col("end").has_nulls()).then(pl.max("end")),
        )
        .sort("position")
    )
    if folded := len(log) - bursts.height:
        notes.info(f"--debounce folded {folded:,} of {len(log):,} rows into earlier ones")
    log = log.take(bursts["position"].cast(pl.Int32).to_numpy()).with_attribute(bursts["repeats"])
    return log, None if ends is None else bursts["end"]


def _with_starts_and_ends(log: EventLog, ends: pl.Series) -> EventLog:
    """Split each row that has an end into two events, which share a unique value of the attribute `span`."""
    positions = np.repeat(np.arange(len(log), dtype=np.int32), 1 + ends.is_not_null().to_numpy())
    is_end = np.diff(positions, prepend=-1) == 0
    log = log.take(positions)
    dates = np.where(is_end, ends.fill_null(0).to_numpy()[positions], log.dates)
    names = Categorical.encode(pl.concat([log.types.names + f"{JOINER}{edge}" for edge in ("start", "end")]))
    types = Categorical(names.codes[log.types.codes + is_end * len(log.types)], names.names)
    log = _with_types(replace(log, dates=dates), types, np.argsort(names.codes) % max(len(log.types), 1))
    return log.with_attribute(pl.Series("span", log.rows))


def _within_period(log: EventLog, settings: Settings, quiet: bool) -> EventLog:
    since = _tick_of(settings.given.get("since"), "--since", log)
    until = _tick_of(settings.given.get("until"), "--until", log)
    if since is not None and until is not None and since >= until:
        raise OptionError(
            f"--since {settings.given['since']} is not before --until {settings.given['until']}."
        )
    inside = np.ones(len(log), bool)
    if since is not None:
        inside &= log.dates >= math.ceil(since)
    if until is not None:
        inside &= log.dates < math.ceil(until)
    first = log.observed.min if since is None else since
    last = log.observed.max if until is None else until
    assert first is not None and last is not None
    if first > last:  # The period lies wholly to one side of the log.
        first = last = last if since is None else first
    if last - first > MAX_SPAN or max(abs(first), abs(last)) >= 2**63:
        raise OptionError(
            "--since or --until is too far from the log's dates for their precision. Bring it closer."
        )
    if not inside.all():
        if not (quiet or inside.any()):
            period = " to ".join(
                str(log.clock.plain_date(int(end))) for end in (log.dates.min(), log.dates.max())
            )
            notes.warning(f"--since and --until leave no event: the log runs from {period}")
        log = kept(log, np.flatnonzero(inside).astype(np.int32))
    return replace(
        log,
        observed=Interval(first, last, max_open=until is not None or log.observed.max_open),
        given_period=(since is not None or log.given_period[0], until is not None or log.given_period[1]),
    )


def _tick_of(value: DelayLike | date | None, option: str, log: EventLog) -> Fraction | None:
    """The value of `--since` or `--until` in ticks. Without an offset it is in the log's zone."""
    if value is None:
        return None
    clock, text = log.clock, str(value).strip()
    if isinstance(value, Fraction) or re.fullmatch(f"[+-]?{NUMBER}", text):
        if not clock.timed:
            return parse_delay(value).value / clock.tick  # type: ignore[arg-type]
    elif not clock.timed and not len(log):
        return None
    if not clock.timed:
        raise OptionError(
            f"{option} cannot be {quoted(text)}: the log's dates are plain numbers."
            " Write a number, or if they count from 1970, add --time-format epoch."
        )
    options = LogOptions(
        timezone=clock.zone, year=clock.dates(pl.Series([int(log.observed.min or 0)]))[0].year
    )
    own_format = log.options.get("time_format")
    for time_format in dict.fromkeys([own_format, None]):
        reader = DateReader(Settings.of({**options, "time_format": time_format}), clock=clock)
        one = np.zeros(1, np.int32)
        try:
            ticks, read = reader.read(pl.Series([text]), Origins(lambda: one, lambda: one, lambda _: option))  # noqa: B023
        except LogError as error:
            raise OptionError(f"{error} Or write it as 2024-03-01.") from None
        if ticks[0] is not None:
            if read.zone and not clock.zone:
                raise OptionError(
                    f"{option} {text} has an offset and the log's dates have none. Add --timezone."
                )
            return Fraction(ticks[0] * read.tick / clock.tick)
    raise OptionError(
        f'{option} cannot be {quoted(text)}: write a date such as 2024-03-01 or "2024-03-01 08:30".'
    )
