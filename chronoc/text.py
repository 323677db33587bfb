"""Small pieces of wording that messages and views share: plurals, lists and quoted values."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import islice

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONGEST_QUOTE = 120


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """A number followed by its noun, in the singular or the plural.

    >>> counted(1, "match", "matches"), counted(1200, "sequence")
    ('1 match', '1,200 sequences')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def percent(share: float | Fraction | None, decimals: int = 0) -> str:
    """A share in percent, which is 0% or 100% only if it is exactly that. No share is an empty cell.

    >>> [percent(share) for share in (0, 0.001, 0.934, 0.999, 1)]
    ['0%', '<1%', '93%', '>99%', '100%']
    >>> percent(Fraction(342, 1049), 1), percent(0.99999, 1)
    ('32.6%', '>99.9%')
    """
    if share is None:
        return ""
    if share in (0, 1):
        return f"{float(share):.0%}"
    step = 1 / 10 ** (decimals + 2)
    shown = min(max(float(share), step), 1 - step)
    return f"{'<' if float(share) < shown else '>' if float(share) > shown else ''}{shown:.{decimals}%}"


def listed(words: Iterable[object], conjunction: str = "and") -> str:
    """One or more words as an English list.

    >>> listed([14, 15, 16]), listed("ab", "or")
    ('14, 15 and 16', 'a or b')
    """
    *first, last = map(str, words)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def and_more(left_out: int) -> str:
    """The ending of a list that was cut short. It is empty if nothing was left out.

    >>> and_more(1200), and_more(0)
    (' and 1,200 more', '')
    """
    return f" and {left_out:,} more" if left_out > 0 else ""


def examples_of(names: Iterable[str]) -> str:
    """The first three names, in quotes."""
    return ", ".join(map(quoted, islice(names, 3)))


def first_few(names: Sequence[str], most: int = 5) -> str:
    """The first `most` names, and how many others there are.

    >>> first_few(["a", "b", "c"], 2)
    'a, b and 1 more'
    """
    return ", ".join(names[:most]) + and_more(len(names) - most)


def quoted(value: object) -> str:
    """A user's value for a message: in quotes, on one line, and cut short if it is long."""
    text = str(value).replace("\n", "\\n")
    return f'"{text[:_LONGEST_QUOTE]}..."' if len(text) > _LONGEST_QUOTE else f'"{text}"'


def printable(text: str) -> str:
    """`text` with every control character except the line break written as an escape."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
