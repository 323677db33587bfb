"""The built-in patterns for raw logs (syslog and Cisco), and the choice of a Cisco line's date and host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import polars as pl

from chronoc.logs.datetimes import LEAP_YEAR
from chronoc.logs.table import on_distinct
from chronoc.progress import notes
from chronoc.text import quoted

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_OFFSET = r"(?:Z|[+-][0-9]{2}:?[0-9]{2})"
_ISO = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}{_OFFSET}?"
_STAMP = rf"(?:(?:[0-9]{{4}} )?{_MONTH} +[0-9]{{1,2}}(?: [0-9]{{4}})? {_CLOCK}|{_ISO})"
_PRIORITY = "(?:<(?P<priority>[0-9]{1,3})>)?"
_COMMON_ZONE = r"(?:UTC|MSK|[A-Z]{2}T|(?:CE|EE|ME|AE|AC|AW|AK|NZ|SA|BR|CL|ED)[SD]T)"
"""The words after a date that are read as a zone, and not as a host."""
_LEVEL = r"(?:<[a-z0-9]+\.[a-z]+>|(?i:[a-z]+[0-7]?\.(?:emerg|alert|crit|err|warn|notice|info|debug)[a-z]*))"
"""A facility and level, as some collectors write before the host."""

_FACILITY = "(?:kern|user|mail|daemon|auth|authpriv|syslog|lpr|news|uucp|cron|ftp|local[0-7])"
_SEVERITY = "(?:emerg|panic|alert|crit|err|error|warn|warning|notice|info|debug)"
SELECTOR = rf"{_FACILITY}\.{_SEVERITY}"
"""What BusyBox writes after the host, and OpenWrt in place of it."""
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"

_RFC3164_START = (
    rf"^{_PRIORITY}(?:{_WEEKDAY} )?(?P<time>{_STAMP}(?: [+-][0-9]{{4}}\b| (?:19|20)[0-9]{{2}}\b)?)\s+"
    rf"(?:<[a-z0-9]+\.[a-z]+> +)?"
    rf"(?:{SELECTOR} +|(?P<host>\S*[^\s:]|[0-9A-Fa-f:]+::)\s+(?:{SELECTOR} +)?)?"
)
_TAG = r"(?P<program>[^\s:\[]+)(?:\[(?P<pid>[^\]]*)\])?"
_RFC3164 = _RFC3164_START + _TAG + ":? ?(?P<message>.*)"
_RFC5424_START = (
    rf"^(?:[0-9]+ <(?P<framed_priority>[0-9]{{1,3}})>|{_PRIORITY})1 (?P<time>\S+) (?:-|(?P<host>\S+))"
    r" (?:-|(?P<program>\S+)) (?:-|(?P<pid>\S+)) (?:-|(?P<msgid>\S+))"
    r' (?:-|(?P<data>(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+))'
)
_RFC5424 = _RFC5424_START + r"(?: \x{feff}?(?P<message>.*))?$"

_IPV6 = r"(?:(?:[0-9A-Fa-f]{1,4}:){7}[0-9A-Fa-f]{1,4}|(?:[0-9A-Fa-f]{1,4}:){1,6}(?::[0-9A-Fa-f]{1,4}){1,6})"
_NAME = rf"(?:{_IPV6}|(?:[A-Za-z]|[0-9]+[A-Za-z_.-])[A-Za-z0-9_.-]*)"
"""A name or an address, but not a bare number, which is a message counter."""
_COUNTER = r"(?:[0-9]+: +)"
_XR_NODE = r"(?:(?:[A-Z]+/)?[0-9]+/[A-Za-z0-9/]+:)"
_COLLECTOR = (
    rf"(?P<received>{_STAMP}(?: {_COMMON_ZONE}\b)?):?\s+(?:{_LEVEL}\s+)?"
    rf"(?:(?P<relay>{_NAME}(?:[/@]{_NAME})*):?\s+|(?P<numbered_relay>[0-9]+)\s+)?"
    r"(?:\S+ \S+ \S+ - +)?(?:<[0-9]+>)?"
)
_CISCO_START = (
    rf"^(?:<[0-9]+>(?:1 )?)?"
    rf"(?:{_COLLECTOR}(?:{_COUNTER}+(?P<counted_origin>{_NAME}) ?:? +)?"
    rf"|{_COUNTER}*(?P<origin>{_NAME}) ?: +|)"
    rf"(?:{_COUNTER}*(?P<node_origin>{_NAME}) +{_XR_NODE})?"
    rf"(?P<before_date>[^%]*?)(?P<mark>[*.])?(?P<time>{_STAMP})"
    rf"(?: (?P<zone>[A-Za-z]{{2,}}|(?:UTC|GMT)?[+-][0-9:]*[0-9]):|(?: (?P<spaced_zone>{_COMMON_ZONE})\b)?"
    rf"(?:\s+(?:{_LEVEL}\s+)?(?:(?P<host>{_NAME})[\s:]|(?P<numbered_host>[0-9]+)\s))?)"
)
CISCO_CODE = r"%(?P<code>(?P<facility>[A-Z][A-Za-z0-9_-]*?)-(?P<severity>[0-7])-(?P<mnemonic>[A-Za-z0-9_-]+))"
_CISCO_GAP = r"(?:[^%]|%\$[^%]*%\$)*?"
"""Whatever comes before the code, with NX-OS's `%$ VDC-1 %$`."""
_CISCO = (
    rf"{_CISCO_START}(?P<after_date>{_CISCO_GAP})(?:(?P<process>[\w-]+)\[[0-9]+\]: )?"
    rf"{CISCO_CODE}(?: ?:| |$) ?(?P<message>.*)"
)
_UPTIME = r"(?:[0-9]+[ywd][0-9]+[wdh]|[0-9]+:[0-9:.]+[0-9])"
_NOT_A_HOST = (
    rf"%\$[^%]*%\$|<[0-9]+>|{_XR_NODE}|{_LEVEL}|[\w-]+\[[0-9]+\]:|(?:^|\s)[0-9]+:(?:\s+[0-9]+:)*(?:\s|$)"
    r"|\((?i:active|standby)\)|\.(?:log|txt)(?:\.[0-9]+)?:(?:[0-9]+:)?"
    rf"|\b(?:{_WEEKDAY}|{_COMMON_ZONE}|r?syslogd?|syslog-ng|[SR]P|STDBY"
    rf"|[CD]FC[0-9]+|SLOT ?[0-9]+|{_UPTIME})(?:[:,]|\s|$)"
)
"""Counters, cards, processes and the like, which a line may have around its date."""
_NEIGHBOUR = (
    r"(?i:neighbou?r|nbr|peer|adjacency to):? ([0-9A-Fa-f]*[.:][0-9A-Fa-f.:]*[0-9A-Fa-f])",
    r"Adjacency to (\S+)",
)
_MINUTE = 60 * 10**6


@dataclass(frozen=True)
class Preset:
    """A line is read by the first of `patterns` that matches it, and `finish` makes columns of the groups.

    `starts` read a line up to its message. `details` find further columns in the message, each by the
    first expression that matches. `event` are the columns that make the type. `special_digits` is as for
    `groups_in`.
    """

    patterns: tuple[str, ...]
    starts: tuple[str, ...] = ()
    event: tuple[str, ...] = ()
    details: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    finish: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone
    special_digits: str | None = None


def _finish_rfc5424(groups: pl.DataFrame) -> pl.DataFrame:
    """A line with neither a program nor a message id has the type `-`, as the standard writes them."""
    is_nameless = pl.col("time").is_not_null() & pl.col("msgid").is_null()
    return groups.with_columns(
        priority=pl.coalesce("priority", "framed_priority"),
        program=pl.col("program").fill_null(pl.when(is_nameless).then(pl.lit("-"))),
    ).drop("framed_priority")


def _finish_cisco(groups: pl.DataFrame) -> pl.DataFrame:
    """Choose the host and the date. The device's own name is preferred: the collector may see a relay."""
    origins = ["counted_origin", "origin", "node_origin"]
    relays = ["relay", "numbered_relay"]
    before, after = (_unexplained(groups, name) for name in ("before_date", "after_date"))
    # A name after the device's counter is the device's, so the name before it is a relay's.
    is_counted = groups.get_column("after_date", default=after).str.contains(rf"^\s*{_COUNTER}")
    counted = pl.when(is_counted).then(_as_host(after))
    own_name = pl.coalesce(*origins, _as_host(before), counted, "host", "numbered_host")
    groups = groups.with_columns(
        relay=pl.coalesce(relays),
        host=pl.coalesce(own_name, *relays, _as_host(after)),
        zone=pl.coalesce("zone", "spaced_zone"),
    )
    _warn_of_unexplained(
        (before + " " + after).filter(groups["host"].is_null() & groups["time"].is_not_null())
    )
    time = pl.concat_str(pl.col("mark").replace(".", None), "time", " " + pl.col("zone"), ignore_nulls=True)
    own = groups.select(time.replace("", None)).to_series()
    if groups["received"].null_count() < groups.height:
        own = _dates_by_collector(groups).fill_null(own)
    used = [*origins, "numbered_relay", "numbered_host", "mark", "zone", "spaced_zone"]
    groups = groups.with_columns(time=own).drop(*used, "before_date", "after_date", strict=False)
    return groups.select("time", "host", pl.exclude("time", "host", "received", "relay"), "received", "relay")


def _unexplained(groups: pl.DataFrame, name: str) -> pl.Series:
    """The text of the group `name`, less all that is known not to name a device."""
    text = groups.get_column(name, default=pl.repeat("", groups.height, eager=True)).fill_null("")
    return on_distinct(text, _without_known_words)


def _without_known_words(text: pl.Series) -> pl.Series:
    text = text.str.replace(r'^.*\bs_id ?="([^"]*?)(?::[0-9]+)?".*', "$1").str.replace_all(_NOT_A_HOST, " ")
    return text.str.strip_chars(" \t:[]()-")


def _as_host(text: pl.Series) -> pl.Series:
    """The texts that are one name, or the few words of an origin id."""
    name = rf"^(?:[\w./-]*/)?({_NAME}(?: [\w.-]+){{0,2}})$"
    return on_distinct(text, lambda texts: texts.str.extract(name))


def _warn_of_unexplained(texts: pl.Series) -> None:
    """Lines with no host are one sequence, which is wrong if some other text tells their devices apart."""
    kinds = texts.str.replace_all(r"\b[0-9]+(?:[:/-][0-9]+)+(?:\.[0-9]+)?", "").str.strip_chars()
    if len(kinds := kinds.filter(kinds.str.contains(r"\w")).unique(maintain_order=True)) > 1:
        notes.warning(
            f"lines differ in text that is not read, such as {quoted(kinds[0])} and {quoted(kinds[1])}."
            " If it names the device, give a --pattern with a group for it, and --sequence."
        )


def _dates_by_collector(groups: pl.DataFrame) -> pl.Series:
    """The date of each line that also has a collector's date, and null for the others.

    The device's date is more precise, so it is kept, with the year and offset that the collector's date
    implies. The collector's date is used instead if the device marks its clock as unset (`*`), or if the two
    are over a day apart and late delivery cannot explain it.
    """
    time, received, gap = pl.col("time"), pl.col("received"), pl.col("gap")  # The gap ends up in minutes.
    written_offset = received.str.extract(rf"{_CLOCK}({_OFFSET}| UTC| GMT)$")
    offset = written_offset.str.replace("^[^+-].*", "+0000").str.replace(":", "").cast(pl.Int64)
    own, arrival = pl.col("own"), pl.col("arrival")
    months_ahead = own.dt.month().cast(pl.Int64) - arrival.dt.month()
    years_ahead = (months_ahead < -6).cast(pl.Int64) - (months_ahead > 6).cast(pl.Int64)
    year = pl.when(_has_year(received)).then(arrival.dt.year() + years_ahead).otherwise(own.dt.year())
    # Zones differ by whole half hours, unless one of them is like Nepal's.
    step = pl.when(pl.col("offset") % 30 == 0).then(30).otherwise(15)
    shifted = pl.col("offset") + (gap / step).round().cast(pl.Int64) * step
    minutes = pl.when(shifted.abs() <= 14 * 60).then(shifted).otherwise("offset")
    sign = pl.when(minutes < 0).then(pl.lit(" -")).otherwise(pl.lit(" +"))
    implied_offset = sign + (minutes.abs() // 60 * 100 + minutes.abs() % 60).cast(pl.String).str.zfill(4)
    completed = pl.concat_str(
        pl.when(_has_year(received) & ~_has_year(time)).then(pl.col("year").cast(pl.String) + " "),
        time,
        (" " + pl.col("zone")).fill_null(
            pl.when(~time.str.contains(f"{_CLOCK}{_OFFSET}")).then(implied_offset)
        ),
        ignore_nulls=True,
    )
    may_be_wrong = (pl.col("mark") == ".") | (gap > 0) | time.str.contains("(?:Jan|Mar) +0?1 ")
    is_untrusted = (pl.col("mark") == "*") | (may_be_wrong & (gap.abs() > 26 * 60))
    return (
        groups.lazy()
        .with_columns(
            own=_wall_time(time, LEAP_YEAR),
            arrival=_wall_time(received, LEAP_YEAR),
            offset=offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100),
        )
        .with_columns(year=year, arrival_year=year - years_ahead)
        .with_columns(gap=_wall_time(time, pl.col("year")) - _wall_time(received, pl.col("arrival_year")))
        .with_columns(gap.to_physical() / _MINUTE)
        .select(pl.when(is_untrusted).then(received).when(received.is_not_null()).then(completed))
        .collect()
        .to_series()
    )


def _has_year(stamp: pl.Expr) -> pl.Expr:
    return stamp.str.contains("^[0-9]{4}| [0-9]{4} ")


def _wall_time(stamp: pl.Expr, year: int | pl.Expr) -> pl.Expr:
    """A date to the second, without its zone, and in `year` if it has none."""
    clock = " " + stamp.str.extract("([0-9]{2}:[0-9]{2}:[0-9]{2})")
    iso = (stamp.str.head(10) + clock).str.to_datetime("%F %T", time_unit="us", strict=False)
    own_year = pl.coalesce(stamp.str.extract("(?:^| )([0-9]{4}) ").cast(pl.Int64), year).cast(pl.String)
    named = own_year + " " + stamp.str.extract(f"({_MONTH} +[0-9]+)") + clock
    return iso.fill_null(named.str.to_datetime("%Y %b %d %T", time_unit="us", strict=False))


_RFC3164_HEAD = rf"{_RFC3164_START}(?:{_TAG}: )?"
PRESETS = {
    "cisco": Preset(
        (_CISCO,),
        (_CISCO_START + r"(?:%\$[^%]*%\$|[\s:]|[0-9]+:|[\w-]+(?:\[[0-9]+\])?:)*",),
        event=("code", "state"),
        details={
            "state": (
                r"(?:^|:) ?(DECLARE|CLEAR) ?(?::|$)",
                r"(?i:changed state to) ([\w -]*\w)",
                r"\bfrom [A-Z0-9]+ to ([A-Z][A-Z0-9]+|2WAY)\b",
                r"\bstate \w+ -> (\w+)",
                r"^(ASSERT|CLEAR)\b",
                r"(?i:\balarm\b.*?\b(raised|cleared|asserted|deasserted)\b)",
                r"(?:^|\s)(?i:(up|down))(?:$|[\s,.:])",
                r"\b(?i:(raised|cleared))(?:$|[.:,]| alarm)",
            ),
            "port": (
                r"\b(?:[Ii]nterface|[Pp]ort) ([A-Za-z-]*[0-9][\w/.:-]*\w|[A-Za-z-]*[0-9])",
                r"\b([A-Z][A-Za-z-]+[0-9]+(?:/[0-9]+)+(?:[.:][0-9]+)?|(?:Vlan|Tunnel|Port-channel|Bundle-Ether)[0-9]+)",
            ),
            "neighbor": _NEIGHBOUR,  # as the devices spell it
            "neighbour": _NEIGHBOUR,
        },
        finish=_finish_cisco,
        # The version after a priority, and an 8 or a 9 where a severity or a local facility could be.
        special_digits=r"^<[0-9]+>[0-9] |-[89]-|[A-Za-z][89]\.[A-Za-z]",
    ),
    "syslog": Preset(
        (_RFC5424, _RFC3164), (_RFC5424_START, _RFC3164_HEAD), ("program", "msgid"), finish=_finish_rfc5424
    ),
    "rfc3164": Preset((_RFC3164,), (_RFC3164_HEAD,), ("program",)),
    "rfc5424": Preset((_RFC5424,), (_RFC5424_START,), ("program", "msgid"), finish=_finish_rfc5424),
}
