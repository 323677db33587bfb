"""Patterns for the usual kinds of raw log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_ISO = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ]{_CLOCK}(?:Z|[+-][0-9]{{2}}:?[0-9]{{2}})?"
_STAMP = rf"(?:(?:[0-9]{{4}} )?{_MONTH} +[0-9]{{1,2}}(?: [0-9]{{4}})? {_CLOCK}|{_ISO})"
_PRIORITY = "(?:<(?P<priority>[0-9]{1,3})>)?"
_HOST = "[0-9A-Za-z][0-9A-Za-z_.-]*"

_RFC3164_START = rf"^{_PRIORITY}(?P<time>{_STAMP}) +(?:(?P<host>\S*[^\s:]) +)?"
_RFC3164 = _RFC3164_START + r"(?P<program>[^\s:\[]+)(?:\[(?P<pid>[^\]]*)\])?:? ?(?P<message>.*)"
_RFC5424_START = rf"^{_PRIORITY}1 (?P<time>\S+) (?:-|(?P<host>\S+)) "
_RFC5424 = _RFC5424_START + (
    r"(?:-|(?P<program>\S+)) (?:-|(?P<pid>\S+)) (?:-|(?P<msgid>\S+))"
    r' (?:-|(?P<data>(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+))(?: \x{feff}?(?P<message>.*))?$'
)
# A collector puts its own date and the device's name before the line. The device's date is the finer.
_CISCO_START = (
    rf"^(?:<[0-9]+>(?:1 )?)?"
    rf"(?:{_STAMP} (?P<relayed_host>{_HOST}) |[0-9]+: (?P<origin_host>[A-Za-z][\w.-]*): )?"
    rf"[^%]*?(?P<time>{_STAMP}(?: (?:[A-Z]{{2,3}}T|UTC|MSK)\b)?)(?: (?P<host>{_HOST}) )?"
)
_CISCO = _CISCO_START + (
    r"[^%]*?(?:(?P<process>[\w-]+)\[[0-9]+\]: )?"
    r"%(?P<code>(?P<facility>[A-Z][A-Z0-9_-]*?)-(?P<severity>[0-7])-(?P<mnemonic>[A-Za-z0-9_]+))"
    r" ?: ?(?P<message>.*)"
)
_NEIGHBOUR = (
    r"(?i:neighbou?r|nbr|peer|adjacency to):? ([0-9A-Fa-f]*[.:][0-9A-Fa-f.:]*[0-9A-Fa-f])",
    r"Adjacency to (\S+)",
)


@dataclass(frozen=True)
class Preset:
    """A line is read by the first of `patterns` that matches it.

    `starts` read only its date and host. `details` find further columns in the message, each by the
    first expression that matches. `event` are the columns that make the type.
    """

    patterns: tuple[str, ...]
    starts: tuple[str, ...] = ()
    event: tuple[str, ...] = ()
    details: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


PRESETS = {
    "cisco": Preset(
        (_CISCO,),
        (_CISCO_START,),
        event=("code", "state"),
        details={
            "state": (
                r"(?i:changed state to) ([\w -]*\w)",
                r"\bfrom [A-Z0-9]+ to ([A-Z][A-Z0-9]+|2WAY)\b",
                r"\bstate \w+ -> (\w+)",
                r"(?:^|\s)(?i:(up|down))(?:$|[\s,.:])",
            ),
            "port": (
                r"\b(?:[Ii]nterface|[Pp]ort) ([A-Za-z-]*[0-9][\w/.:-]*\w|[A-Za-z-]*[0-9])",
                r"\b([A-Z][A-Za-z-]+[0-9]+(?:/[0-9]+)+(?:[.:][0-9]+)?|(?:Vlan|Tunnel|Port-channel|Bundle-Ether)[0-9]+)",
            ),
            "neighbor": _NEIGHBOUR,  # as the devices spell it
            "neighbour": _NEIGHBOUR,
        },
    ),
    "syslog": Preset((_RFC5424, _RFC3164), (_RFC5424_START, _RFC3164_START), event=("program", "msgid")),
    "rfc3164": Preset((_RFC3164,), (_RFC3164_START,), event=("program",)),
    "rfc5424": Preset((_RFC5424,), (_RFC5424_START,), event=("program", "msgid")),
}
