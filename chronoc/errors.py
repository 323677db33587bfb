"""The exceptions that bad input raises. The command line shows their text and exits with status 2."""

from collections.abc import Iterable
from difflib import get_close_matches


class ChronocError(Exception):
    """Bad input. The message names the place, the value and the remedy."""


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
    """A sentence, with its leading space, that offers the known name nearest to `name`; or nothing.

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
