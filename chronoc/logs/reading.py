"""The one path from whatever a user has to an `EventLog`."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Unpack

from chronoc.errors import LogError, OptionError
from chronoc.files import absolute_names
from chronoc.logs.building import LogBuilder
from chronoc.logs.eventlog import EventLog
from chronoc.logs.settings import Settings, as_names, set_options
from chronoc.logs.shaping import shaped
from chronoc.logs.sources import tables_of
from chronoc.logs.table import Table
from chronoc.model import LogOptions, Spec
from chronoc.progress import notes, stage
from chronoc.text import quoted

LogSource = Any
"""A path, folder or glob, several of them, an open file, a data frame, a list of events, or an `EventLog`."""

_AFTER_READING = ("since", "until", "debounce", "unit", "skip_bad_rows")


def read_log(
    source: LogSource, *, attributes: Collection[str] | None = None, **options: Unpack[LogOptions]
) -> EventLog:
    """Read files, frames or a list of events into one log, to use in any number of calls.

    Parameters
    ----------
    source
        A path, folder or glob, several of them, an open file, a data frame, a list of events, or a log.
    attributes
        The columns to keep besides the date, the event type and the sequence. By default, all.
    **options
        The log options of the command line. Columns that are not named with `time`, `event` and
        `sequence` are found by their usual names.

    Returns
    -------
    EventLog

    Raises
    ------
    LogError
        If the source cannot be read, or a row is bad and `skip_bad_rows` is not set.
    OptionError
        If an option is unknown or has an invalid value.

    Examples
    --------
    >>> log = read_log([{"time": 0.1, "event": "A"}, {"time": 0.3, "event": "B"}])
    >>> log
    <EventLog: 2 events, 2 types, 1 sequence>
    >>> log.dates.tolist(), log.clock.places
    ([1, 3], 1)
    """
    if isinstance(source, EventLog):
        return _adjusted(source, set_options(options))
    settings = Settings.of(options, attributes)
    with stage("reading the log"):
        tables = tables_of(source, settings)
        _check_not_empty(tables)
        return replace(LogBuilder(settings).log(tables), paths=tuple(absolute_names(source)))


def as_log(
    source: LogSource,
    spec: Spec | None = None,
    *,
    attributes: Collection[str] | None = None,
    **options: Unpack[LogOptions],
) -> EventLog:
    """Read `source` by the spec's `log` section and the `options`, which take precedence.

    Only the named `attributes` are read, or all of them if None. An `EventLog` is not read again.
    """
    if isinstance(source, EventLog):
        return read_log(with_unit(source, spec.log.get("unit") if spec else None), **options)
    return read_log(source, attributes=attributes, **options_with(spec, options))


def with_unit(log: EventLog, unit: str | None) -> EventLog:
    """The log with `unit`, unless it has a unit already or its dates are date-times."""
    return log if unit is None or log.clock.timed or log.clock.unit else _adjusted(log, {"unit": unit})


def options_with(spec: Spec | None, options: LogOptions) -> LogOptions:
    """The spec's `log` section, overridden by the `options` that are set."""
    return {**(spec.log if spec else {}), **set_options(options)}


def _check_not_empty(tables: list[Table]) -> None:
    if any(table.frame.height for table in tables):
        return
    for table in tables:
        if table.unmatched:
            raise LogError(
                f"no line matches --pattern '{table.defaults.get('pattern')}'. The first is"
                f" {table.source}:{table.unmatched.first_line}: {quoted(table.unmatched.text)}"
            )
    notes.warning("the log has no events")


def _adjusted(log: EventLog, options: LogOptions) -> EventLog:
    """Apply options to a log that has been read. Refuse those that would have changed the reading."""
    for key, value in options.items():
        if key not in _AFTER_READING and as_names(log.options.get(key)) != as_names(value):
            raise OptionError(
                f"the log is read already, so {key}={value!r} comes too late. Give it to read_log."
            )
    if not options:
        return log
    settings = Settings.of(options)
    if settings.unit and not log.clock.timed:
        clock = replace(log.clock, unit=settings.unit)
        log = replace(log, clock=clock, options={**log.options, "unit": options["unit"]})
    return shaped(log, None, settings)
