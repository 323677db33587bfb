"""JSON Lines whose lines all have the fields of the first, in its order, as most programs write them.

One regular expression then checks and cuts them, several times faster than a schema can be found.
"""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from chronoc.logs.names import distinct

_MOST_FIELDS = 15
"""With more groups, the expression needs a slower engine."""
_LONGEST_LINE = 2_000
_TEXT = r'(?:"([^"\\\x00-\x1f]*)"|null)'
_BARE = r"(?:(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?|true|false)|null)"


def uniform_lines(text: pl.Series) -> pl.DataFrame | None:
    """The cells of every line, as written; or None if some line has other fields, a list or an escape.

    >>> uniform_lines(pl.Series(['{"at": 0.10, "of": {"id": "x"}}', '{"at":2,"of":{"id":null}}'])).to_dicts()
    [{'at': '0.10', 'of.id': 'x'}, {'at': '2', 'of.id': None}]
    """
    try:
        first = json.loads(text[0]) if len(text) and len(text[0]) <= _LONGEST_LINE else None
        names = list(_names(first, "")) if isinstance(first, dict) else []
    except (ValueError, RecursionError):
        return None
    if not 0 < len(names) <= _MOST_FIELDS or text[0].count("{") > _MOST_FIELDS:
        return None
    # The empty group tells a line of nulls from one that does not match.
    groups = pl.first().str.extract_groups(f"^{_pattern(first)}()$").struct.unnest()
    *cells, matched = text.to_frame().lazy().select(groups).collect(engine="streaming")
    return None if matched.has_nulls() else pl.DataFrame(dict(zip(distinct(names), cells, strict=True)))


def _names(fields: dict[str, Any], prefix: str) -> Iterator[str]:
    for key, value in fields.items():
        yield from _names(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]


def _pattern(value: Any) -> str:
    if not isinstance(value, dict):
        return _TEXT if value is None or isinstance(value, str) else _BARE
    fields = (f"{pl.escape_regex(json.dumps(key))} *: *{_pattern(item)} *" for key, item in value.items())
    return r"\{ *" + ", *".join(fields) + r"\}"
