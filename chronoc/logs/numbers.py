"""Numeric dates as exact ticks."""

from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.errors import LogError
from chronoc.jit import on_threads
from chronoc.logs.table import computed, quoted
from chronoc.progress import notes

NUMBER = r"^[+-]?(?:[0-9][0-9.,' \u00a0\u202f]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
MAX_PLACES = 18
_MAX_TICKS = 2**61
"""Dates of either sign that are no larger than this stay within the longest span."""
_EXACT_IN_FLOAT = 2**50
_BLOCK = 2**16
"""Rows scaled at a time, so that they stay in the cache."""
_COMMA_DECIMAL = r"^[+-]?(?:[0-9]*|[0-9]{1,3}(?:\.[0-9]{3})+)(?:,[0-9]+)?(?:[eE][+-]?[0-9]+)?$"
_COMMA_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?$"
_POINT_GROUPS = r"^[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3}){2,}$"
_ONE_POINT_GROUP = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
_SPACE_GROUPS = r"^[+-]?[0-9]{1,3}(?:[' \u00a0\u202f][0-9]{3})+(?:[.,][0-9]*)?$"


class Numbers(NamedTuple):
    """Each number is its tick times 10**-`places`. A tick is null where there was no number."""

    ticks: pl.Series
    places: int


def exact_numbers(column: pl.Series, decimal_comma: bool = False) -> Numbers:
    """A float counts as the shortest decimal that gives it back.

    >>> ticks, places = exact_numbers(pl.Series([0.1, 0.25, 3.0]))
    >>> ticks.to_list(), places
    ([10, 25, 300], 2)
    """
    if column.dtype.is_integer():
        return Numbers(column.cast(pl.Int64, strict=False), 0)
    if column.dtype == pl.Float64 and (short := _short_floats(column)):
        return short
    text = column.cast(pl.String)
    if text.head(100).cast(pl.Int64, strict=False).null_count() == 0:
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return Numbers(whole, 0)
    floats = text.cast(pl.Float64, strict=False)
    if floats.null_count() > text.null_count():
        text = _plainly_spelled(text.str.strip_chars(), decimal_comma)
        floats = text.cast(pl.Float64, strict=False)
    elif decimal_comma:
        _check_points(text)
    return _decimals(text, floats)


def _short_floats(column: pl.Series) -> Numbers | None:
    """The quick way, for floats that all have as few places as the first ones."""
    head = column.head(1000)
    places = next((places for places in range(10) if (head.round(places) == head).all()), None)
    if places is None:
        return None
    ticks, scale = np.empty(len(column), np.int64), 10.0**places

    def fits(start: int) -> bool:
        values = column.slice(start, _BLOCK).to_numpy()
        scaled = np.rint(values * scale)
        if not abs(scaled).max() < _EXACT_IN_FLOAT or (scaled / scale != values).any():
            return False
        ticks[start : start + _BLOCK] = scaled
        return True

    return Numbers(pl.Series(ticks), places) if all(on_threads(fits, range(0, len(column), _BLOCK))) else None


def _decimals(text: pl.Series, floats: pl.Series) -> Numbers:
    usable = floats.abs() < 2.0**63
    if not usable.all(ignore_nulls=False):
        text, floats = (pl.select(pl.when(usable).then(column)).to_series() for column in (text, floats))
    places = _places(text)
    largest = int(floats.abs().max() or 0) + 1  # type: ignore[arg-type]
    room = max((count for count in range(MAX_PLACES + 1) if largest * 10**count <= _MAX_TICKS), default=0)
    if places > room:
        notes.warning(f"dates are rounded to {room} decimal places, the most that 64 bits hold at their size")
        places = room
    ticks = text.cast(pl.Decimal(38, places), strict=False).to_physical()
    return Numbers(ticks.cast(pl.Int64, strict=False), places)


def _places(text: pl.Series) -> int:
    digits, exponent = pl.col("text"), pl.lit(0)
    if text.str.contains("[eE]").any():
        exponent = digits.str.extract("[eE](.+)").cast(pl.Int64, strict=False).fill_null(0)
        digits = digits.str.replace("[eE].*", "")
    point = digits.str.find(".", literal=True).cast(pl.Int64)
    decimals = (digits.str.strip_chars_end("0").str.len_bytes() - point - 1).fill_null(0)
    return max(0, text.to_frame("text").lazy().select((decimals - exponent).max()).collect().item() or 0)


def _plainly_spelled(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """Numbers with a decimal point, and nothing between the thousands."""
    cell = pl.first()
    ungrouped = pl.when(cell.str.contains(_SPACE_GROUPS)).then(cell.str.replace_all(r"[^0-9.,+-]", ""))
    text = text.to_frame().select(ungrouped.otherwise(cell)).to_series()
    commas = text.filter(text.str.contains(",", literal=True))
    decimal, groups = commas.str.contains(_COMMA_DECIMAL), commas.str.contains(_COMMA_GROUPS)
    if (groups & ~decimal).any():
        plain = pl.when(cell.str.contains(_COMMA_GROUPS)).then(cell.str.replace_all(",", ""))
    elif (
        (decimal & ~groups).any()
        or (decimal_comma and decimal.any())
        or text.str.contains(_POINT_GROUPS).any()
    ):
        plain = pl.when(cell.str.contains(_COMMA_DECIMAL)).then(_with_point(cell))
    elif decimal.any():
        raise _ambiguous(commas.filter(decimal)[0])
    else:
        return text
    return text.to_frame().select(plain.otherwise(cell)).to_series()


def _check_points(text: pl.Series) -> None:
    """Where decimals have commas, `5` beside `1.200` is how a spreadsheet writes 5 and 1200."""
    groups = text.str.contains(_ONE_POINT_GROUP)
    if groups.any() and not groups.all() and (groups | text.str.contains(r"^[+-]?[0-9]{1,3}$")).all():
        raise _ambiguous(text.filter(groups)[0])


def _ambiguous(number: str) -> LogError:
    whole = number.replace(",", "").replace(".", "")
    return LogError(
        f"{quoted(number)} could be a decimal, or {whole} with a thousands separator."
        " Save the numbers with no such separator, and decimals with a point in a file with commas."
    )


def _with_point(cell: pl.Expr) -> pl.Expr:
    return cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)


def plain_if_numbers(text: pl.Series, decimal_comma: bool) -> pl.Series:
    """A column that is mostly numbers, with decimal points and no other separator. Any other as it is."""
    sample = text.drop_nulls().head(1000)
    if 2 * sample.str.contains(NUMBER).sum() <= len(sample):
        return text
    try:
        if computed(text, pl.first().str.contains_any(list(",'\u00a0\u202f")).any()).item():
            return _plainly_spelled(text, decimal_comma)
        if decimal_comma:
            _check_points(text)
    except LogError as error:
        notes.warning(f'column "{text.name}" is left as it is written: {error}')
    return text
