"""The exceptions that bad input raises, and the wording that errors and notes share.

A message is written with flags, such as `--time-format`. The command line shows it so. In Python, each
flag of a declared option is shown as its keyword, `time_format=`.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache

from chronoc.options import Keyword, all_keywords, flag_of


class ChronocError(Exception):
    """Bad input. The message names the place, the value and the remedy."""

    def __str__(self) -> str:
        return _for_the_caller(super().__str__())


class SpecError(ChronocError):
    """A spec is malformed, or cannot serve what was asked of it."""


class LogError(ChronocError):
    """A log cannot be read."""


class OptionError(ChronocError):
    """An option has a value that makes no sense."""


class LimitError(ChronocError):
    """The input or the result is past a stated limit."""


class ClusterError(ChronocError):
    """A cluster cannot be reached, or cannot do the work."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name nearest to `name`, with a leading space; or an empty string.

    >>> suggestion("link_dwon", ["LINK_UP", "LINK_DOWN"])
    ' Did you mean "LINK_DOWN"?'
    """
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def require_choice(option: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a value of `option` that is not among `choices`."""
    known = list(choices)
    if value not in known:
        shown = ", ".join(known[:12]) + (", ..." if len(known) > 12 else "")
        raise OptionError(f'{option} cannot be "{value}": choose from {shown}.{suggestion(value, known)}')


# Not a context variable, because threads that a command starts must see it too.
_on_command_line = False


@contextmanager
def naming_flags() -> Iterator[None]:
    """Have errors and notes keep their flags while the block runs."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def _for_the_caller(message: str) -> str:
    return message if _on_command_line else with_keywords(message)


def name_keywords(record: logging.LogRecord) -> bool:
    """A logging filter that words a note for its reader. `record.as_written` keeps the original."""
    message = record.getMessage()
    record.as_written = message if record.args else record.msg
    if (reworded := _for_the_caller(message)) != message:
        record.msg, record.args = reworded, ()
    return True


_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_COMMANDS = r"`[^`\n]*`|\bchronoc [a-z]+ (?:[^\s]*[^\s.,;:] )*?--.*?(?=[.,;]\s|$)"
_PROSE = (
    "above|and|are|as|at|below|both|but|by|can|cannot|chooses|counts|does|each|folded|folds|for|from"
    "|gives|has|if|in|instead|is|keeps|leave|leaves|lists|may|must|names|needs|of|on|only|or|out|says"
    "|search|sets|shows|so|stops|such|takes|than|that|to|too|was|when|whole|will|with|without|would"
)
"""Words that follow a flag in a sentence, and so are not its value."""
_VALUE = rf"(?:{_QUOTED}|(?!(?:{_PROSE})\b)\w(?:[\w/:.+=@%-]|,(?=\d{{3}}))*(?<![.:]))"
_FLAG_OR_VERBATIM = re.compile(
    rf"(?<!\w){_QUOTED}|{_COMMANDS}"
    rf"|(?<![^\s(])(?P<flag>--[a-z]+(?:-[a-z]+)*)(?![\w/=-]|\.\w)"
    rf"(?P<values> {_VALUE}(?: (?P=flag) {_VALUE})*)?",
    re.MULTILINE,
)


def with_keywords(message: str) -> str:
    """A message with keywords in place of flags. Quoted text and shell commands stay as they are.

    >>> with_keywords('"--unit" is no date. Say --time day --time hour, or set --time-format.')
    '"--unit" is no date. Say time=["day", "hour"], or set time_format=.'
    """
    return _FLAG_OR_VERBATIM.sub(_as_keyword, message) if "--" in message else message


def _as_keyword(found: re.Match[str]) -> str:
    flag, values = found["flag"], found["values"] or ""
    if (keyword := _keywords_by_flag().get(flag)) is None:
        return found[0]
    if keyword.is_switch:
        return f"{keyword.name}={flag == keyword.flag}{values}"
    literals = [_literal(value) for value in values[1:].split(f" {flag} ") if value]
    return f"{keyword.name}=" + (f"[{', '.join(literals)}]" if literals[1:] else "".join(literals))


def _literal(value: str) -> str:
    if re.fullmatch(r"\d[\d,]*(\.\d+)?", value):
        return value.replace(",", "")
    is_placeholder = any(value == keyword.option.metavar for keyword in all_keywords())
    return value if is_placeholder or value[0] in "'\"" else f'"{value}"'


@cache
def _keywords_by_flag() -> dict[str, Keyword]:
    keywords = all_keywords()
    negated = {flag_of(f"no_{one.name}"): one for one in keywords if one.option.default is True}
    return {one.flag: one for one in keywords} | negated
