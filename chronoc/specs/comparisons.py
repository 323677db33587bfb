"""Parsing a comparison, such as `b.value >= 2 * a.value + 400`."""

import re
from collections.abc import Collection
from fractions import Fraction
from typing import NamedTuple, cast

from chronoc.errors import SpecError
from chronoc.model import Comparison, Source
from chronoc.model.chronicle import MIRRORED, Operator
from chronoc.model.delays import NUMBER
from chronoc.specs.phrases import event_name, number
from chronoc.text import quoted

_SIGNED = rf"[+-]?(?:{NUMBER})"
_OPERATOR = re.compile(r'(==|!=|<=|>=|<|>)(?=(?:[^"]*"[^"]*")*[^"]*$)')
_ANY_OPERATOR = re.compile(r"(==|!=|<=|>=|<|>)")
_OFFSET_LAST = re.compile(rf"(?P<rest>.*\S)\s+(?P<sign>[+-])\s+(?P<number>{_SIGNED})")
_OFFSET_FIRST = re.compile(rf"(?P<number>{_SIGNED})\s+(?P<sign>[+-])\s+(?P<rest>.+)")
_FACTOR_FIRST = re.compile(rf"(?P<number>{_SIGNED})\s+\*\s+(?P<rest>.+)")
_FACTOR_LAST = re.compile(rf"(?P<rest>.*\S)\s+\*\s+(?P<number>{_SIGNED})")
_ARITHMETIC = re.compile(r"(?:[+*^]|\s[-/%]|[-/%]\s)[\s(-]*\.?[0-9]|\s[-+*/^]$|=$")
_IN_QUOTES = re.compile(r'"[^"]+"')


class _Side(NamedTuple):
    event: str
    attribute: str
    factor: Fraction | None
    offset: Fraction


def comparison(source: Source, events: Collection[str]) -> Comparison:
    """Read a comparison. If it has arithmetic, that side becomes the right one.

    >>> comparison(Source("", 0, "a.value * 2 - 1 < b.value"), ["a", "b"]).text()
    'b.value > 2 * a.value - 1'
    """
    parts = _ANY_OPERATOR.split(source.text)
    if len(parts) > 3:  # a name in quotes may hold an operator
        parts = _OPERATOR.split(source.text)
    if len(parts) != 3:
        raise SpecError(
            f'{quoted(source.text)} is not a comparison. Write one such as "a.size < b.size",'
            " with one of == != < <= > >=."
        )
    operator, texts = cast(Operator, parts[1]), [part.strip() for part in parts[::2]]
    if sides := _one_attribute(texts, events):
        return Comparison(*sides[0], operator, *sides[1], source=source)
    left, right = (_side(text, source.text, events) for text in texts)
    for side, other, written in ((left, right, texts[0]), (right, left, texts[1])):
        if '"' not in written and _extends(side.attribute, other.attribute):
            raise _malformed(source.text)
    if left.factor is not None and right.factor is not None:
        raise SpecError(f"{quoted(source.text)} has arithmetic on both sides. Move it all to one side.")
    if left.factor is not None:
        left, operator, right = right, MIRRORED[operator], left
    return Comparison(left.event, left.attribute, operator, *right, source=source)


def _one_attribute(texts: list[str], events: Collection[str]) -> list[tuple[str, str]]:
    """The two sides, if they name one attribute of two events. Any sign in it is then part of the name.

    >>> _one_attribute(["b.t + 1", "a.t + 1"], ["a", "b"])
    [('b', 't + 1'), ('a', 't + 1')]
    """
    if not all(text.startswith(tuple(f"{event}." for event in events)) and text[-1] != "." for text in texts):
        return []
    sides = [_attribute(text, events) for text in texts]
    return sides if sides[0][1] == sides[1][1] else []


def _side(text: str, whole: str, events: Collection[str]) -> _Side:
    factor, offset = None, Fraction(0)
    if found := _OFFSET_LAST.fullmatch(text):
        text, factor, offset = found["rest"], Fraction(1), _sign(found) * number(found["number"])
    elif found := _OFFSET_FIRST.fullmatch(text):
        text, factor, offset = found["rest"], Fraction(_sign(found)), number(found["number"])
    if found := _FACTOR_FIRST.fullmatch(text) or _FACTOR_LAST.fullmatch(text):
        text, factor = found["rest"], (factor or 1) * number(found["number"])
    if _is_expression(_IN_QUOTES.sub("name", text), events):
        raise _malformed(whole)
    return _Side(*_attribute(text, events), factor, offset)


def _malformed(whole: str) -> SpecError:
    return SpecError(
        f"{quoted(whole)} is not a comparison of two attributes. Write EVENT.ATTRIBUTE on each side."
        ' One side may have a factor and an offset, with spaces, as in "b.size > 2 * a.size + 400".'
        ' If that is a column\'s name, put it in double quotes: a."net + tax".'
    )


def _extends(name: str, other: str) -> bool:
    """Whether a name is the attribute `other` followed by an operator, and so an expression gone wrong.

    >>> [_extends("net - tax", other) for other in ("net", "gross")]
    [True, False]
    """
    return bool(re.match(rf"{re.escape(other)}(?:[*^]|\s+[-+*/%^])", name))


def _sign(found: re.Match[str]) -> int:
    return -1 if found["sign"] == "-" else 1


def _attribute(text: str, events: Collection[str]) -> tuple[str, str]:
    dots = [found.start() for found in re.finditer(r"\.(?=.)", text)]
    if not dots or re.fullmatch(_SIGNED, text):
        raise SpecError(
            f"{quoted(text)} is not an attribute of an event. Write EVENT.ATTRIBUTE;"
            " to compare with a fixed value, use the event's where."
        )
    split = next((at for at in reversed(dots) if text[:at] in events), dots[0])
    name = text[split + 1 :].strip()
    return event_name(text[:split], events), name[1:-1] if _IN_QUOTES.fullmatch(name) else name


def _is_expression(side: str, events: Collection[str]) -> bool:
    """Whether this is more than EVENT.ATTRIBUTE. Names such as `rx-bytes` and `Cost - net` are not."""
    references = [f"{event}." for event in events if f"{event}." in side]
    own = max((reference for reference in references if side.startswith(reference)), key=len, default="")
    rest = side.removeprefix(own)
    if not own:
        return bool(references)
    second = re.search(rf"[-+*/%^(\s](?:{'|'.join(map(re.escape, references))})", rest)
    return bool(second or _ARITHMETIC.search(rest))
