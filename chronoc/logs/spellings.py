"""The format codes that read a date, worked out from how it is spelled."""

import re

ORDERS = {
    "day-first": ("%d", "%m", "%Y"),
    "month-first": ("%m", "%d", "%Y"),
    "year-first": ("%Y", "%m", "%d"),
}
"""The ways to read `01/02/03`."""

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
_LOOSE_PARTS = {
    "aAbBhpPZ": "[A-Za-z]+",
    "YG": "[0-9]{4}",
    "j": "[0-9]{1,3}",
    "s": "[0-9]+",
    "f": r"\.?[0-9]*",
    "z": "(?:Z|[+-][0-9:]+)",
    "FDx": "[0-9]+[-/][0-9]+[-/][0-9]+",
    "TX": "[0-9]+:[0-9]+:[0-9]+",
    "R": "[0-9]+:[0-9]+",
}
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%G-W%V-%u", "%Y-%j"),
    *("%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d-%B-%y", "%d %B %y", "%d%B%Y", "%Y %B %d", "%Y-%B-%d"),
    *("%B %d %Y", "%Y%m%d", "%B %d", "%d %B"),
]
_TIMES = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%I:%M:%S%.f%p", "%I:%M%p", "%H.%M.%S%.f"]
_TIMES += ["%I.%M.%S%.f %p", "%H%M%S%.f", "%H%M"]
_ZONES = ["", "%#z", " %#z", " %Y", " %#z %Y"]
_NUMERIC_DAY = re.compile(r"[0-9]{1,2}([/.-])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})(?![0-9])")


def _regex(format: str) -> str:
    return "".join(_PARTS.get(part) or re.escape(part) for part in re.findall("%[.#]?.|.", format))


def loose_regex(format: str) -> str:
    """An expression for the text that any format codes read, to find where a later code's text begins."""
    parts = re.findall(r"%[-_0.:#3-9]*.|\s+|.", format)
    return "".join(_loose_part(part) for part in parts)


def _loose_part(part: str) -> str:
    if not part.startswith("%") or part == "%%":
        return r"\s*" if part.isspace() else re.escape(part[0])
    return next((regex for codes, regex in _LOOSE_PARTS.items() if part[-1] in codes), r"\s*[0-9]{1,2}")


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
            # A colon follows only a year, as in Apache's logs: `Nov 08:15:40` is not the 8th at 15:40.
            if rest[0] in ("T :_-" if has_year(day) else "T _-") and (time := _time_format(rest[1:])):
                return day + rest[0] + time
    return None


def _time_format(text: str) -> str | None:
    formats = (time + zone for time in _TIMES for zone in _ZONES)
    return next((format for format in formats if re.fullmatch(_regex(format), text, re.IGNORECASE)), None)


def has_zone(format: str) -> bool:
    return re.search(r"%[:#]*z|%\+|%s", format) is not None


def has_year(format: str) -> bool:
    return re.search(r"%[-_0]?[YyGgFDcxvs+]", format) is not None
