"""Which columns hold the date, the type and the sequence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chronoc.errors import LogError, suggestion
from chronoc.logs.names import find, folded
from chronoc.logs.settings import Settings
from chronoc.model import LogOptions
from chronoc.model.templates import TYPE_COLUMN

# In order of preference. Case, spaces and punctuation do not count.
_USUAL = {
    "time": """time time:timestamp timestamp datetime event_time event_timestamp event_date complete_timestamp
        start_timestamp start_time start_date start time_created created_at occurred_at logged_at raised_at
        alarm_time log_time time_utc timestamp_utc date ts epoch t""",
    "event": """event type event_type activity concept:name event_name activity_name alarm alarm_type
        alarm_name alarm_code alarm_id event_code event_action action event_id""",
    "sequence": """sequence sequence_id seq_id case case_id case:concept:name trace trace_id device_id
        machine_id run_id session_id patient_id device machine run""",
}
USUAL = {role: names.split() for role, names in _USUAL.items()}
_DATE_PARTS = {
    "year": "year yr",
    "month": "month mon",
    "day": "date day event_date start_date log_date alarm_date day_of_month datum fecha giorno dato",
    "maybe day": "tag data dia jour dt ds",
    "clock": "time clock time_of_day tod local_time time_local clock_time uhrzeit zeit heure hora hhmmss",
    "hour": "hour hr",
    "minute": "minute min",
    "second": "second sec",
    "millisecond": "millisecond milliseconds millis msec ms",
    "half of the day": "am_pm meridiem",
    "zone": "tz timezone utc_offset gmt_offset tz_offset",
}
_PART_NAMED = {folded(name): part for part, names in _DATE_PARTS.items() for name in names.split()}
_LIKELY_SEQUENCES = ("host", "hostname", "router", "node", "server", "session", "user", "user_id", "patient")
_UNIT = re.compile(r"[(\[].{1,20}[)\]]$")
"""A unit after a column's name, as in `Time (s)`."""
LIFECYCLE = "lifecycle:transition"
_HOLDS = {"time": "dates", "event": "event types"}
_NO_HEADER = (
    " If that is an event, add a header (tail keeps it with -n +1), or read raw lines with --pattern."
)


@dataclass(frozen=True)
class Columns:
    """The columns of one table by role. `event` has None for a requested column that is missing."""

    time: tuple[str, ...]
    event: tuple[str | None, ...]
    sequence: str | None
    end: tuple[str, ...]

    @property
    def used(self) -> list[str]:
        return [name for name in (*self.time, *self.event, self.sequence, *self.end) if name is not None]


def usual(role: str, names: Sequence[str]) -> str | None:
    """The column whose name is the most usual one for `role`, if there is one."""
    present = set(map(folded, names))
    if found := next((find(name, names) for name in USUAL[role] if folded(name) in present), None):
        return found
    bare = {folded(_UNIT.sub("", name)): name for name in reversed(names)} if role == "time" else {}
    return next((bare[folded(name)] for name in USUAL[role] if folded(name) in bare), None)


def time_column(names: Sequence[str], settings: Settings) -> str | None:
    """The first column that holds the dates, if there is one."""
    return find(settings.time[0], names) if settings.time else usual("time", names)


def displaces_a_column(name: str, columns: Sequence[str], settings: Settings) -> bool:
    """Whether `name` would be chosen for a role in place of one of `columns`, as `date` would be for `ts`."""
    roles = {"time": settings.time, "event": settings.event, "sequence": settings.sequence}
    return any(
        not given and usual(role, columns) and usual(role, [*columns, name]) == name
        for role, given in roles.items()
    )


def likely_sequence(names: Sequence[str]) -> str | None:
    """A column such as `host` to suggest for `--sequence`. It is too ambiguous to be the default."""
    return next(filter(None, (find(name, names) for name in _LIKELY_SEQUENCES)), None)


def is_header(cells: Sequence[str], settings: Settings) -> bool:
    """Whether these cells name a column of dates and one of types. `Date:` is a caption, not a name."""
    names = [cell for cell in cells if not cell.rstrip().endswith(":")]
    event = (settings.templates.column,) if settings.templates else settings.event
    return all(
        any(find(name, names) for name in given) or usual(role, names)
        for role, given in (("time", settings.time), ("event", event))
    )


def find_columns(source: str, names: Sequence[str], settings: Settings, defaults: LogOptions) -> Columns:
    """The columns that the options name, else those that the format implies, else those with usual names."""
    own = names  # A slot takes a role only if an option says so.
    if settings.templates:
        names = list(dict.fromkeys([*names, TYPE_COLUMN, *settings.templates.slots]))

    def named(name: str, option: str) -> str:
        if (column := find(name, names)) is None:
            raise LogError(
                f'{source} has no column "{name}".{suggestion(name, names)} {_column_list(names)}'
                f" Name one with --{option}, which wins over a spec's `log` section."
            )
        return column

    def found(role: str) -> tuple[str, ...]:
        if (column := usual(role, [name for name in own if name not in taken])) is None:
            is_data = role == "time" and any(re.search("^[0-9]|[0-9]:[0-9]", name) for name in names)
            remedy = f"Say --{role} NAME." + _NO_HEADER * is_data
            if role == "event" and (text := find("message", names) or find("msg", names)):
                remedy += f" For free text, say --templates {text}."
            raise LogError(f"{source}: which column holds the {_HOLDS[role]}? {_column_list(names)} {remedy}")
        return (column,)

    time = tuple(named(name, "time") for name in settings.time)
    end = tuple(named(name, "end") for name in settings.end)
    event = tuple(find(name, names) for name in settings.event or defaults.get("event") or ())
    if settings.event and not any(event):
        named(settings.event[0], "event")
    taken = {*time, *end, *event, find(settings.sequence or "", names)}
    if settings.sequence is None:
        free = [name for name in own if name not in taken]
        sequence = find(defaults.get("sequence") or "", free) or usual("sequence", free)
    elif is_built_in(settings.sequence, names):
        sequence = None
    else:
        sequence = named(settings.sequence, "sequence")
    return Columns(time or found("time"), event if any(event) else found("event"), sequence, end)


def date_part(name: str, time: str = "") -> str | None:
    """The part of a date that a column's name suggests, beside the column `time`.

    >>> date_part("Time (UTC)"), date_part("raised_date", "raised_time"), date_part("due_date", "time")
    ('clock', 'day', None)
    """
    own, other = (folded(_UNIT.sub("", text)) for text in (name, time))
    if own != other and own == other.replace("time", "date"):
        return "day"
    if own != other and own == other.replace("date", "time"):
        return "clock"
    return _PART_NAMED.get(own)


def other_date_columns(columns: Columns, names: Sequence[str]) -> list[str]:
    """The columns with no role that may complete the dates."""
    return [name for name in names if name not in columns.used and date_part(name, columns.time[0])]


def is_built_in(sequence: str, names: Sequence[str]) -> bool:
    """Whether `--sequence` is the keyword `none` or `file`, and not the name of a column."""
    return sequence.lower() == "none" or (sequence == "file" and find("file", names) is None)


def needed(names: Sequence[str], settings: Settings) -> list[str]:
    """The columns that a reader has to load."""
    if settings.attributes is None or settings.extractions or settings.templates:
        return list(names)
    try:
        columns = find_columns("", names, settings, LogOptions())
    except LogError:  # `LogBuilder` reports the error, unless the format's defaults resolve it.
        return list(names)
    asked = (find(name, names) for name in (*settings.attributes, LIFECYCLE))
    wanted = {*columns.used, *other_date_columns(columns, names), *asked}
    return [name for name in names if name in wanted]


def _column_list(names: Sequence[str]) -> str:
    shown = ", ".join(name[:40] for name in names[:40]) + (", ..." if len(names) > 40 else "")
    return f"Its columns are: {shown}." if names else "It has no columns."
