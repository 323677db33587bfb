"""The format codes that read a date, worked out from how it is spelled."""

import re

ORDERS = {
    "day-first": ("%d", "%m", "%Y"),
    "month-first": ("%m", "%d", "%Y"),
    "year-first": ("%Y", "%m", "%d"),
}
"""The ways to read `01/02/03`."""

ZONE_OFFSETS = {
    **dict.fromkeys(("UTC", "GMT", "UT", "WET"), "+0000"),
    **dict.fromkeys(("CET", "WEST"), "+0100"),
    **dict.fromkeys(("CEST", "EET"), "+0200"),
    **dict.fromkeys(("EEST", "MSK"), "+0300"),
    **dict.fromkeys(("HKT", "SGT"), "+0800"),
    **dict.fromkeys(("JST", "KST"), "+0900"),
    "AEST": "+1000",
    "AEDT": "+1100",
    "NZST": "+1200",
    "NZDT": "+1300",
    "EDT": "-0400",
    "EST": "-0500",
    "CDT": "-0500",
    "MDT": "-0600",
    "MST": "-0700",
    "PDT": "-0700",
    "PST": "-0800",
}
"""Abbreviations with one usual meaning. CST, IST and BST have several."""

TIME_OF_DAY = r"^\s*[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?\s*(?:[AaPp][Mm]|Z|[+-][0-9:]{2,5})?\s*$"

_PARTS = {
    "%B": "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    "%Y": "[0-9]{4}",
    "%G": "[0-9]{4}",
    "%y": "[0-9]{2}",
    "%j": "[0-9]{3}",
    "%u": "[1-7]",
    **dict.fromkeys(("%m", "%d", "%H", "%I", "%V"), "[0-9]{1,2}"),
    **dict.fromkeys(("%M", "%S"), "[0-9]{2}"),
    "%.f": r"(?:\.[0-9]+)?",
    "%p": "[ap]m",
    "%#z": "(?:z|[+-][0-9]{2}(?::?[0-9]{2})?)",
}
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%G-W%V-%u", "%Y-%j"),
    *("%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d-%B-%y", "%d %B %y", "%d%B%Y", "%Y %B %d", "%Y-%B-%d"),
    *("%B %d %Y", "%Y%m%d", "%B %d", "%d %B"),
]
_TIMES = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%I:%M:%S%.f%p", "%I:%M%p", "%H.%M.%S%.f"]
_TIMES += ["%H%M%S%.f", "%H%M"]
_ZONES = ["", "%#z", " %#z", " %Y", " %#z %Y"]
_NUMERIC_DAY = re.compile(r"[0-9]{1,2}([/.-])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})(?![0-9])")


def _regex(format: str) -> str:
    return "".join(_PARTS.get(part) or re.escape(part) for part in re.findall("%[.#]?.|.", format))


def has_open_order(text: str) -> bool:
    """Whether `text` leaves it open which of its numbers is the day. Before a point, the first is."""
    return (numeric := _NUMERIC_DAY.match(text)) is not None and numeric[1] != "."


def format_for(text: str, order: str) -> str | None:
    """The format that reads `text`, if it is spelled in a known way.

    >>> format_for("2024-03-01T10:00:00.5+01:00", "day-first")
    '%Y-%m-%dT%H:%M:%S%.f%#z'
    >>> format_for("3/1/24 9:05 PM", "month-first")
    '%m/%d/%y %I:%M %p'
    """
    days = _DAYS
    if numeric := _NUMERIC_DAY.match(text):
        day = numeric[1].join(ORDERS[order])
        days = [day if len(numeric[2]) == 4 else day.replace("%Y", "%y")]
    for day in days:
        if start := re.match(_regex(day), text, re.IGNORECASE):
            rest = text[start.end() :]
            if not rest:
                return day
            if day == "%Y%m%d" and re.fullmatch("[0-9]{6}", rest):
                return day + "%H%M%S"
            if rest[0] in "T :_-" and (time := _time_format(rest[1:])):
                return day + rest[0] + time
    return None


def _time_format(text: str) -> str | None:
    formats = (time + zone for time in _TIMES for zone in _ZONES)
    return next((format for format in formats if re.fullmatch(_regex(format), text, re.IGNORECASE)), None)


def has_zone(format: str) -> bool:
    return re.search(r"%[:#]*z|%\+|%s", format) is not None


def has_year(format: str) -> bool:
    return re.search(r"%[-_0]?[YyGgFDcxvs+]", format) is not None
