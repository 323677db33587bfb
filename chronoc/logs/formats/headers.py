"""Finding the header of raw lines that fit no preset: the date, and the fields around it.

The date is the first shape that nearly all lines hold. The fields after it are taken one by one, as long as
nearly all lines have one of the same kind. The result is an ordinary `--pattern`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

UNIX_TIME = "unix_time"
"""A group of this name holds seconds or milliseconds since 1970."""
_SAMPLE, _REACH = 500, 160
"""How many lines are looked at, and how far into each a date may begin."""
_NEARLY_ALL = 0.9

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_FRACTION = r"(?:[.,:]\d+)?"
_CLOCK = rf"\d\d?:\d\d:\d\d{_FRACTION}"
_HALF_DAY, _OFFSET = r"(?: ?[AP]M\b)?", r"(?:Z| ?[+-]\d\d:?\d\d)?"
_ZONE_NAME = r"(?: (?:UTC|GMT|MSK|[CEW]ES?T|(?:[ECMPBIJKH]|A[ECWK]|NZ|SA)[SD]T|HKT|SGT|BRT)\b)?"
_ZONE = _HALF_DAY + _OFFSET + _ZONE_NAME
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DATES = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?[T _-]+{_CLOCK}",
    rf"\d{{4}}-\d\d-\d\d[T _-]\d\d\.\d\d\.\d\d{_FRACTION}",
    rf"\d\d?[-/.]\d\d?[-/.]\d{{2,4}},? +{_CLOCK}",
    rf"{_WEEKDAY}\d\d?[-/ ]{_MONTH}[-/ ]\d{{2,4}}[ :]{_CLOCK}",
    rf"{_WEEKDAY}{_MONTH} +\d\d?,? \d{{4}},? {_CLOCK}",
    rf"{_WEEKDAY}{_MONTH} +\d\d? {_CLOCK}(?: [A-Z]{{3,4}})? \d{{4}}",
    rf"\d{{8}}[T -]\d\d?:\d\d?:\d\d?{_FRACTION}",
    rf"(?:19|20)\d{{6}}[T _-]?\d{{6}}{_FRACTION}",
    rf"\d\d[01]\d[0-3]\d +(?:[0-2]\d[0-5]\d[0-5]\d|{_CLOCK})",
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d",
)
_YEARLESS = (
    rf"{_WEEKDAY}{_MONTH} +\d\d? {_CLOCK}",
    rf"\d\d[-/.]\d\d {_CLOCK}",
    rf"[01]\d[0-3]\d {_CLOCK}",
)
_EPOCH = r"(?:9|1\d)\d{8}(?:\d{3}|\.\d+)?"
LEVEL = (
    "(?i:trace|debug|info|information|notice|warn|warning|error|err|severe|fatal|crit|critical|alert|emerg"
    "|verbose|config|fine|finer|finest|success|failure|panic|log|dbg|inf|wrn|ftl)"
)
_END = r"(?:(?:\s+[-|:]+)+\s+|\s*[|:]\s*|,?\s+|$)"
"""What follows a field."""
_AFTER_DATE = r"""[\]")]?(?:\s+[-|:]+\s+|\s*[|:,;]\s*|\s+)"""
_BRACKET = r"(?:[^\[\]]|\[[^\]]*\])*"
_HOST = re.compile(r"(?!.*\.log)[A-Za-z][\w:.-]*\d[\w:.-]*$|(?:\d+\.){3}\d+$")
_ACCESS_LOG = (
    r'^(?P<address>\S+) \S+ (?:-|(?P<user>\S+)) \[(?P<time>[^\]]+)\] "(?P<message>(?:[^"\\]|\\.)*)"'
    r' (?P<status>\d+) (?:-|(?P<bytes>\d+))(?: "(?P<referrer>[^"]*)" "(?P<agent>[^"]*)")?'
)
HAS_DATE = rf"^(?:\S+\s+){{0,3}}\S*\d:\d\d:\d\d|^{_EPOCH}\b"
"""A line like this begins a record of its own, even if it does not fit the pattern."""


class _Kind(NamedTuple):
    """A kind of field. `regex` has `{}` for the name of its group, and ends with the field's separator."""

    name: str
    regex: str


_LEVEL_FIELD = _Kind("level", rf"(?:level=)?[\[<]?(?:\w+:)??(?P<{{}}>{LEVEL})\s*[\]>]?{_END}")
_LETTER_FIELD = _Kind("level", r"(?P<{}>[VDIWEF])[\s/]+")
_NUMBER_FIELD = _Kind("pid", rf"[\[#]?(?P<{{}}>-?\d+)(?:#\d+)?\]?{_END}")
_BRACKET_FIELD = _Kind("context", rf"(?:\[\s*(?P<{{}}>{_BRACKET})\]|\([^()]*\)){_END}")
_TAG_FIELD = _Kind("component", r"(?P<{}>[^\s:\[]+)(?:\[(?P<tag_pid>\d+)\])?(?::\d+)?(?:\s*:(?:\s+|$)|\] )")
_COMPONENT_FIELDS = (
    _Kind("component", r"(?P<{}>[^\s|]*)\s*\|\s*"),
    _Kind("component", r"(?P<{}>[^\s\[]\S*)(?: \S*\d\S*)?\s+-+(?:\s+|$)"),
    _Kind("component", r"in (?P<{}>\w+): "),
    _TAG_FIELD,
    _Kind("component", rf"(?P<{{}}>[A-Za-z][\w$-]*(?:\.[A-Za-z][\w$-]*)+)(?::\d+)?{_END}"),
    _Kind("component", r"(?P<{}>[A-Za-z]\w*)\s\s+"),
)
_AFTER_COLON = _Kind("component", r"(?P<{}>[\w.]+):")
_SEPARATORS = (r"\s+", r":\s+", r"\s+-\s+", r"\s*\|\s*", r",\s+")
_PLAINER = (
    *((part, ("",)) for part in (_HALF_DAY, _OFFSET, _ZONE_NAME, _WEEKDAY, "(?:level=)?", r"(?:\w+:)??")),
    (f"(?:{_AFTER_DATE})?", (r"\s*", r"\]\s*", r",\s*", r"\|", r"\s*-\s*")),
    *((part, ("",)) for part in (r"[\[<]?", r"\s*[\]>]?", r"[\[#]?", r"(?:#\d+)?\]?", r"(?::\d+)?")),
    (_END, _SEPARATORS),
    (LEVEL, ("[A-Z]{3,}",)),
    (_MONTH, ("[A-Z][a-z]+",)),
    (r"(?:\[\d+\])?", ("",)),
    (r"(?:\s*:(?:\s+|$)|\] )", (r"\s*:(?:\s+|$)",)),
)
"""Parts of a found pattern, each with plainer forms that suit most logs."""


class _Header:
    """A pattern that grows field by field, with the `rests` of the sample's lines that it has not read."""

    def __init__(self, rests: Sequence[str]) -> None:
        self.rests, self.pattern, self.names = list(rests), "", Counter[str]()

    def holds(self, regex: str) -> bool:
        fitting = sum(map(bool, map(re.compile(regex.replace("{}", "field")).match, self.rests)))
        return fitting >= _NEARLY_ALL * len(self.rests)

    def group(self, name: str) -> str:
        self.names[name] += 1
        return name if self.names[name] == 1 else f"{name}_{self.names[name]}"

    def add(self, regex: str) -> None:
        """Fields are optional, so that a dated line is read whatever else it has."""
        self.pattern += f"(?:{regex})?"
        self.rests = [re.sub(f"^(?:{regex})", "", rest) for rest in self.rests]

    def named(self, kind: _Kind) -> str:
        regex = kind.regex.replace(
            "{}", self.group("thread" if kind.name == "pid" in self.names else kind.name)
        )
        if "tag_pid" in regex and any(re.match(r"\S+\[\d+\]", rest) for rest in self.rests):
            return regex.replace("tag_pid", self.group("pid"))
        return regex.replace(r"(?P<tag_pid>\d+)", r"\d+")

    def words(self, count: int, before: str = "") -> str:
        """The regex of the next `count` words, each named for what it seems to hold."""
        regex = ""
        for place in range(count):
            cells = [words[place] for rest in self.rests if len(words := rest.split()) > place]
            is_last = place == count - 1
            if all(re.fullmatch(rf"\W*{LEVEL}\W*", cell) for cell in cells) and "level" not in self.names:
                regex += rf"\W*(?P<{self.group('level')}>\w+)\S*\s+"
                continue
            is_host = 2 * sum(map(bool, map(_HOST.match, cells))) > len(cells) or (
                is_last and before == "tag"
            )
            name = "component" if is_last and before == "level" else "field"
            regex += rf"(?P<{self.group('host' if is_host and 'host' not in self.names else name)}>\S+)\s+"
        return regex


def found_pattern(lines: Sequence[str]) -> str | None:
    r"""The pattern that reads these first lines of a log, or None if they are not dated free text.

    >>> pattern = found_pattern(["2024-03-01 10:00:00,123 ERROR [main] app.db: lost the connection"])
    >>> list(re.match(pattern, "2024-03-01 10:00:01,000 INFO [w 1] app: back").groupdict().items())[1:]
    [('level', 'INFO'), ('context', 'w 1'), ('component', 'app'), ('message', 'back')]
    """
    lines = [line.strip()[: 4 * _REACH] for line in lines[: 10 * _SAMPLE] if line.strip()]
    return _pattern_of(tuple(lines))


@lru_cache(maxsize=1)  # It is asked for twice: to tell the file's format, and then to read the file.
def _pattern_of(lines: tuple[str, ...]) -> str | None:
    if 2 * sum(map(bool, map(re.compile(_ACCESS_LOG).match, lines))) > len(lines):
        return _ACCESS_LOG
    if (date := _date_of(lines)) is None:
        return None
    shape, found = date
    starts, rests = [one.string[: one.start()] for one in found], [one.string[one.end() :] for one in found]
    if _is_table(lines, rests):
        return None
    header = _Header(starts)
    start = _before_date(header)
    header.rests, header.pattern = rests, ""
    header.add(_AFTER_DATE)
    for _ in range(10):
        if not _add_field(header):
            break
    if 2 * sum(re.search(r"[^\W\d]", rest) is not None for rest in header.rests) <= len(rests):
        return None
    time = UNIX_TIME if shape == _EPOCH else "time"
    pattern = f"^{start}(?P<{time}>{shape}){header.pattern}(?P<message>.*)"
    return _simplified(pattern, [one.string for one in found])


def _simplified(pattern: str, lines: Sequence[str]) -> str:
    """The pattern in a form that is easier to read and edit, and that reads the `lines` just as it does."""

    def cells(regex: str) -> list[dict[str, str | None] | None]:
        return [found and found.groupdict() for found in map(re.compile(regex).match, lines)]

    expected = cells(pattern)
    for part, plainer in _PLAINER:
        at = 0
        while (at := pattern.find(part, at)) >= 0:
            forms = (pattern[:at] + form + pattern[at + len(part) :] for form in plainer)
            pattern = next((form for form in forms if cells(form) == expected), pattern)
            at += 1
    return pattern


def _date_of(lines: Sequence[str]) -> tuple[str, list[re.Match[str]]] | None:
    """The shape of the records' dates, and where it is in each record. A date with a year is preferred."""
    shapes = [*(shape + _ZONE for shape in _DATES), _EPOCH, *(shape + _ZONE for shape in _YEARLESS), _CLOCK]
    candidates = []
    for shape in shapes:
        regex = re.compile(rf"(?:(?<![\w.:/-])|(?<=^[IWEF])|(?<=^\w{{4}}:)){shape}(?![0-9]|[.:-][0-9])")
        found = [one for line in lines if (one := regex.search(line, 0, _REACH + 40))]
        places = Counter(len(one.string[: one.start()].split()) for one in found)
        for words, count in places.most_common(1):
            own = [one for one in found if len(one.string[: one.start()].split()) == words]
            candidates += [(shape, own[:: len(own) // _SAMPLE + 1], count, words)] * (words <= 6)
    if not candidates:
        return None
    most = max(count for _, _, count, _ in candidates)
    usual = [one for one in candidates if one[2] >= _NEARLY_ALL * most]
    # A date that stands well after another is part of the message.
    first = min(words for *_, words in usual)
    shape, found, count, _ = next(one for one in usual if one[3] <= first + 3 * (first > 0))
    # Stack traces may be most of the lines, but a log begins with a record, or with a short banner.
    opens_early = any(found[0].string == line for line in lines[:20])
    return (shape, found) if opens_early or 2 * count > len(lines) else None


def _is_table(lines: Sequence[str], rests: Sequence[str]) -> bool:
    """Whether the lines are rows of a table, whose header is missing or has unusual names."""
    has_names = not re.search("[0-9]{2}", lines[0])
    for separator in ",;\t|":
        if all(rest.lstrip('"')[:1] in (separator, "") for rest in rests):
            widths = {re.sub('"[^"]*"', "", line).count(separator) for line in lines}
            has_prose = any(re.search(r"\w \w+ \w", rest) for rest in rests)
            is_text = has_prose and (separator in "\t|" or all(rest[1:2] == " " for rest in rests))
            return (has_names and separator in lines[0]) or (len(widths) == 1 and not is_text)
    are_aligned = len({len(line.split()) for line in lines[1:]}) == 1
    return has_names and are_aligned and not any(re.search("[a-z] [a-z]+ [a-z]", rest) for rest in rests)


def _before_date(header: _Header) -> str:
    """The regex of what comes before the date: whole words, and then marks such as a bracket."""
    starts = header.rests
    words = len((starts[0] + "date").split()) - 1
    if header.holds(r"[IWEF]$"):
        return f"(?P<{header.group('level')}>[IWEF])"
    marks = {re.split(r"\s", start)[-1] for start in starts}
    return header.words(words) + (re.escape(marks.pop()) if len(marks) == 1 else r"\S*?")


def _add_field(header: _Header) -> bool:
    """Add the next field that nearly all lines have, if there is one."""
    has_level, has_component = "level" in header.names, "component" in header.names
    ended = has_component and header.pattern.endswith(_TAG_FIELD.regex[-24:] + ")?")
    if ended and (has_level or not header.holds(_LEVEL_FIELD.regex)):
        return False
    kinds = [] if has_level else [_LEVEL_FIELD, _LETTER_FIELD]
    kinds += [_NUMBER_FIELD] * (not has_component or header.holds(r"\d+\s*\|")) + [_BRACKET_FIELD]
    kinds += _COMPONENT_FIELDS[:1] if has_component else _COMPONENT_FIELDS
    is_python = not has_level and header.holds(rf"{LEVEL}:[\w.]+:")  # The default of Python's logging.
    for kind in kinds:
        if header.holds(kind.regex):
            header.add(header.named(kind))
            if is_python:
                header.add(header.named(_AFTER_COLON))
            return not is_python
    if header.holds(r"[-*#.]+\s"):
        header.add(r"[-*#.]+\s+")
        return True
    return not has_component and _add_words(header)


def _add_words(header: _Header) -> bool:
    """Add plain words, which are known to be fields only by the date, level or tag that follows them."""
    for count in range(5):
        skipped = rf"(?:\S+\s+){{{count}}}"
        for shape in (*_DATES[:2], _YEARLESS[0]):
            if "level" not in header.names and count < 3 and header.holds(rf"{skipped}{shape}\s"):
                header.add(rf"{header.words(count)}{shape}\s+")
                return True
        if "level" not in header.names and header.holds(rf"{skipped}(?=[A-Z]{{4}}){LEVEL}\s"):
            header.add(header.words(count, "level") + header.named(_LEVEL_FIELD))
            return True
    tags = [found[1] for rest in header.rests if (found := re.match(r"\S+\s+([^\s:]+):\s", rest))]
    is_host = header.holds(r"[A-Za-z][\w.-]*\d\S*\s") or any(re.search(r"\[\d+\]$", tag) for tag in tags)
    if is_host and 4 * len(tags) >= 3 * len(header.rests):
        header.add(header.words(1, "tag"))
        header.add(header.named(_TAG_FIELD))
    return False
