"""The parts of a message that are variable on their face: numbers, ids, addresses, paths, dates and users."""

import re

VARIABLE = "\0"
_DAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_UNIT = r"(?:[KMGT]i?B|[kK]b?|B|bytes?|[mun]s|secs?|seconds?|milliseconds?|minutes?|[AP]M|UTC|GMT|[A-Z][SD]T)"
_PART = r"[\w$@%+~#*-]"
_WORD = rf"{_PART}+(?:[./\\]+{_PART}+)*"
_PATH_REST = r"""(?:[^\s,;"'()\[\]{}<>|]*[^\s,;"'()\[\]{}<>|.:])?"""
_BEFORE_USER = (
    r"(?<=[Ii]nvalid\ user\ )|(?<=[Ii]llegal\ user\ )|(?<=for\ user\ )|(?<=by\ user\ )|(?<=[Uu]sername=)"
    r"""|(?<=\b[Uu]ser=)|(?<=\bUSER=)|(?<=[Uu]ser\ ['"])|(?<=authenticating\ user\ )"""
)
_KEYS_OF_PROSE = ("msg", "message", "err", "error", "event", "reason", "action", "status", "state")
_CANDIDATE = re.compile(
    rf"""(?P<sure>
        (?:{_BEFORE_USER})(?!user\b){_WORD}
      | (?:(?<=password\ for\ )|(?<=publickey\ for\ )){_WORD}(?=\ from\ )
      | (?<=\w="){"".join(f'(?<!{key}=")' for key in _KEYS_OF_PROSE)}[^"=]+(?=")
      | [a-z][a-z0-9+]{{1,9}}://{_PATH_REST}
      | (?:[A-Za-z]:\\|\\\\|(?<![\w)\]])[.~]{{0,2}}/(?=[\w.])(?![0-9]+\.[0-9]+\.)){_PATH_REST}
      | (?<=\ )/(?=\ HTTP|\?){_PATH_REST}
      | (?:[0-9A-Fa-f]{{2}}:){{3,}}[0-9A-Fa-f]{{2}}\b
      | (?=[A-Fa-f:]{{0,9}}[0-9])(?:[0-9A-Fa-f]{{0,4}}:){{2,7}}[0-9A-Fa-f]{{1,4}}(?![\w.])
      | (?:{_DAY}[a-z]*,?\ )?(?:[0-9]+\ )?{_MONTH}(?=\ [0-9])
      | <(?:\*|\w+)> | <[0-9]+(?:\ {_UNIT}\b)? | \x00
      | (?<=\w=)(?=[\ ,;]|$)
    )
    | (?P<word>{_WORD})(?:(?<=[0-9])\ {_UNIT}\b(?![=:(]|\.\w))?""",
    re.VERBOSE,
)
_VARIABLE_WORD = re.compile(
    r"(?i:true|false|null|[a-f]{8,})$|.*[0-9]|[\w.+-]+@[\w-]+\.|(?:[^/\\]+[/\\]+){2}"
    r"|[\w-]+(?:\.[\w-]+)*\.(?:com|net|org|edu|gov|io|local|internal|cn|de|uk|fr|jp"
    r"|txt|log|csv|json|xml|pdf|jpg|png|zip|gz|tmp|html?)$"
    r"|(?:[a-z_-]+\.){2,}(?![A-Z_]+$)[\w$-]+(?<!Exception)(?<!Error)(?<!ed)(?:/.*)?$"
)


def masked(message: str) -> tuple[str, list[str]]:
    """The message with `VARIABLE` for each variable part, and those parts.

    >>> masked("GET /index.html from 192.0.2.1 took 12 ms")[1]
    ['/index.html', '192.0.2.1', '12 ms']
    """
    values = []

    def mask(found: re.Match[str]) -> str:
        if found["word"] and not _VARIABLE_WORD.match(found["word"]):
            return found[0]
        values.append(found[0])
        return VARIABLE

    return _CANDIDATE.sub(mask, message), values
