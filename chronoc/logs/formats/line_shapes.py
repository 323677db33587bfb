"""The named groups of a regular expression in many lines.

To find groups takes far longer than to match. Most lines of a log differ only in their digits, so
the groups can be located once for each *shape*: a line with a zero for every digit.
"""

import re

import numpy as np
import polars as pl

from chronoc.logs.table import computed, digits_as_zeros

_MANY_LINES = 5_000
_LINES_PER_SHAPE = 20
"""With fewer lines than this for each shape, shapes save no time."""
_LONGEST_SHAPE = 400
"""Python's `re` locates the groups. It backtracks, so it gets only short lines that are known to match."""


def groups_in(text: pl.Series, pattern: str, special_digits: str | None = None) -> pl.DataFrame:
    """A column for each group of `pattern`, which is null where the group is not in the match.

    Shapes are used if `special_digits` is given. It must match every line in which `pattern` could tell some
    digit from a zero.
    """
    if special_digits is None or len(text) < _MANY_LINES:
        return _line_by_line(text, pattern)
    is_special = pl.first().str.contains(rf"{special_digits}|[^ -~]") | (
        pl.first().str.len_bytes() > _LONGEST_SHAPE
    )
    ordinary = text.set(computed(text, is_special).fill_null(False), None)
    shapes = digits_as_zeros(ordinary)
    distinct = shapes.unique()
    if len(distinct) * _LINES_PER_SHAPE > len(text):
        return _line_by_line(text, pattern)
    distinct = distinct.filter(distinct.str.contains(pattern))
    numbers = shapes.cast(pl.Enum(distinct), strict=False).to_physical()
    groups = _by_spans(ordinary, numbers, list(map(re.compile(pattern).search, distinct)), pattern)
    if (others := (ordinary.is_null() & text.is_not_null()).arg_true()).is_empty():
        return groups
    rest = _line_by_line(text.gather(others), pattern)
    return pl.DataFrame(groups[name].scatter(others, rest[name]) for name in groups.columns)


def _line_by_line(text: pl.Series, pattern: str) -> pl.DataFrame:
    return computed(text.alias("text"), pl.first().str.extract_groups(pattern)).struct.unnest()


def _by_spans(
    text: pl.Series, numbers: pl.Series, matches: list[re.Match[str] | None], pattern: str
) -> pl.DataFrame:
    """Cut each line where its shape has the groups. `numbers` says which of the `matches` is its shape's."""
    columns = []
    for name in re.compile(pattern).groupindex:
        begins, ends = np.array([match.span(name) for match in matches if match], np.int32).reshape(-1, 2).T
        if (begins < 0).all():
            columns.append(pl.lit(None, pl.String).alias(name))
            continue
        begin = pl.lit(pl.Series(begins).replace(-1, None).gather(numbers))
        columns.append(
            pl.first().str.slice(begin, pl.lit(pl.Series(ends - begins).gather(numbers))).alias(name)
        )
    return text.to_frame("\0line").with_columns(columns).drop("\0line")
