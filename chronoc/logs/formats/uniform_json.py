"""JSON Lines in a few shapes, each with its fields in one order, as most programs write them.

A regular expression for each checks and cuts them, several times faster than a schema can be found.
"""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronoc.logs.names import distinct

_MOST_FIELDS = 15
"""With more groups, the expression needs a slower engine."""
_MOST_SHAPES = 8
_LONGEST_LINE = 2_000
_PLACE = "\0place"
_TEXT = r'(?:"([^"\\\x00-\x1f]*)"|null)'
_BARE = r"(?:(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false)|null)"


def uniform_lines(text: pl.Series) -> pl.DataFrame | None:
    """The cells of every line, as written; or None if they have many shapes, or a list or an escape.

    >>> uniform_lines(pl.Series(['{"at": 0.10, "of": {"id": "x"}}', '{"at":2,"of":{"id":null}}'])).to_dicts()
    [{'at': '0.10', 'of.id': 'x'}, {'at': '2', 'of.id': None}]
    """
    left = text.to_frame("text").with_row_index(_PLACE)
    parts: list[pl.DataFrame] = []
    for _ in range(_MOST_SHAPES):
        if (shape := _shape_of(left["text"].first())) is None:
            break
        # The last group, which is empty, tells a line of nulls from one that does not match.
        groups = pl.col("text").str.extract_groups(f"^{_pattern(shape)}()$").struct.unnest()
        *cells, end = left.lazy().select(groups).collect(engine="streaming")
        part = pl.DataFrame(dict(zip(distinct(_names(shape, "")), cells, strict=True)))
        if not parts and not end.has_nulls():
            return part
        parts.append(part.with_columns(left[_PLACE]).filter(end.is_not_null()))
        left = left.filter(end.is_null())
        if left.is_empty():
            return pl.concat(parts, how="diagonal").sort(_PLACE).drop(_PLACE)
        if parts[-1].is_empty():
            break
    return None


def _shape_of(line: object) -> dict[str, Any] | None:
    if not isinstance(line, str) or len(line) > _LONGEST_LINE or line.count("{") > _MOST_FIELDS:
        return None
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) and 0 < len(list(_names(fields, ""))) <= _MOST_FIELDS else None


def _names(fields: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in fields.items():
        yield from _names(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def _pattern(value: Any) -> str:
    if not isinstance(value, dict):
        return _TEXT if value is None or isinstance(value, str) else _BARE
    fields = (f"{pl.escape_regex(json.dumps(key))} *: *{_pattern(item)} *" for key, item in value.items())
    return r"\{ *" + ", *".join(fields) + r"\}"
