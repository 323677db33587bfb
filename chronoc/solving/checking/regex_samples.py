"""Sample texts for regular expressions, from which the solver picks the cells of a witness."""

import re
import string
import warnings
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import permutations
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from chronoc.model.delays import format_number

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
    """A few texts that are likely to match `pattern`. The caller must test them.

    >>> samples(r"^(Gi|Te)\\d+$")[:2]
    ['Gi0', 'Te11']
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(pattern)
    except (re.error, OverflowError, RecursionError):  # syntax that only Rust's expressions have
        return []
    texts = [_sample(parsed, variant) for variant in range(_VARIANTS)]
    return list(dict.fromkeys([*texts, f"{texts[0]}x", f"x{texts[0]}"]))


def _sample(items: Iterable[tuple[Any, Any]], variant: int) -> str:
    return "".join(_sample_item(str(kind), detail, variant) for kind, detail in items)[:_MAX_LENGTH]


def _sample_item(kind: str, detail: Any, variant: int) -> str:
    if kind == "LITERAL":
        return chr(detail)
    if kind == "SUBPATTERN":
        return _sample(detail[-1], variant)
    if kind == "BRANCH":
        return _sample(detail[1][variant % len(detail[1])], variant)
    if kind.endswith("REPEAT"):
        least, most, body = detail
        return _sample(body, variant) * min(least + variant % 2, most, _MAX_LENGTH)
    if kind == "IN":
        choices = _class_members([(str(name), member) for name, member in detail])
    else:
        choices = _ALPHABET if kind in ("ANY", "NOT_LITERAL") else ""
    return choices[variant % len(choices)] if choices else ""


def _class_members(parts: list[tuple[str, Any]]) -> str:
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


def candidate_texts(patterns: Sequence[str], ends: Iterable[Fraction]) -> list[str]:
    """Texts likely to match each pattern and each pair of patterns, and numbers around the range `ends`."""
    if not patterns:
        return []
    drawn = [samples(pattern) for pattern in patterns]
    joined = [first[0] + second[0] for first, second in permutations(filter(None, drawn[:8]), 2)]
    numbers = [format_number(end + step) for end in sorted(ends) for step in (-1, 0, 1)]
    return [*(text for texts in drawn for text in texts), *joined, *numbers, "x1", "x2", "1", "_"]
