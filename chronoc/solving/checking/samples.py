"""Texts that a regular expression is likely to match, for witnesses. Nothing relies on their matching."""

import re
import string
import warnings
from collections.abc import Iterable
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_VARIANTS = 4
_MAX_LENGTH = 1_000
_ALPHABET = string.ascii_lowercase + string.digits + string.ascii_uppercase + "_- "
_CLASSES = {
    "DIGIT": r"\d",
    "WORD": r"\w",
    "SPACE": r"\s",
    "NOT_DIGIT": r"\D",
    "NOT_WORD": r"\W",
    "NOT_SPACE": r"\S",
}


def samples(pattern: str) -> list[str]:
    """
    >>> samples(r"^(Gi|Te)\\d+$")[:2]
    ['Gi0', 'Te11']
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError):  # syntax that only Rust's expressions have
        return []
    texts = [_spelled(parsed, variant) for variant in range(_VARIANTS)]
    return list(dict.fromkeys([*texts, f"{texts[0]}x", f"x{texts[0]}"]))


def _spelled(items: Iterable[tuple[Any, Any]], variant: int) -> str:
    return "".join(_spelled_item(str(kind), detail, variant) for kind, detail in items)[:_MAX_LENGTH]


def _spelled_item(kind: str, detail: Any, variant: int) -> str:
    if kind == "LITERAL":
        return chr(detail)
    if kind == "SUBPATTERN":
        return _spelled(detail[-1], variant)
    if kind == "BRANCH":
        return _spelled(detail[1][variant % len(detail[1])], variant)
    if kind.endswith("REPEAT"):
        least, most, body = detail
        return _spelled(body, variant) * min(least + variant % 2, most, _MAX_LENGTH)
    if kind == "IN":
        choices = _members([(str(name), member) for name, member in detail])
    else:
        choices = _ALPHABET if kind in ("ANY", "NOT_LITERAL") else ""
    return choices[variant % len(choices)] if choices else ""


def _members(parts: list[tuple[str, Any]]) -> str:
    listed = ""
    for kind, detail in parts:
        if kind == "LITERAL":
            listed += chr(detail)
        elif kind == "RANGE":
            listed += "".join(map(chr, range(detail[0], min(detail[1], detail[0] + 64) + 1)))
        elif kind == "CATEGORY":
            listed += "".join(re.findall(_CLASSES[str(detail).removeprefix("CATEGORY_")], _ALPHABET))
    return (
        "".join(letter for letter in _ALPHABET if letter not in listed) if parts[0][0] == "NEGATE" else listed
    )
