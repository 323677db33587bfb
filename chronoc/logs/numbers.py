"""How a column spells its numbers, and numeric dates as exact ticks.

Most cells can be read in one way only. `1.200` and `1,200` cannot, so the column's other cells decide.
"""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from chronoc.jit import on_threads
from chronoc.logs.names import folded
from chronoc.logs.table import computed, has_any
from chronoc.progress import notes
from chronoc.text import quoted

NUMBER = r"^[+-]?(?:[0-9][0-9.,' \u00a0\u202f]*|[.,][0-9]+)(?:[eE][+-]?[0-9]{1,3})?$"
MAX_PLACES = 18
_MAX_TICKS = 2**61
"""Dates of either sign that are no larger than this stay within the longest span."""
_EXACT_IN_FLOAT = 2**50
_BLOCK = 2**16
"""Rows scaled at a time, so that they stay in the cache."""

Spelling = frozenset[str]
"""The kinds of cell seen in a column. The spelling of a whole log is the union of those of its parts."""

LISTS = "lists"
"""In a spelling, says that a cell whose text is a JSON array is a list."""
_CONTRADICTED = "contradicted: "
"""In a spelling, the prefix of an error message: earlier rows of the stream were misread."""
_SEMICOLONS = " between semicolons"
"""The suffix of a kind of cell that was seen in a file that prefers decimal commas."""

_MARKS = ",' \u00a0\u202f"
"""What a number may have between its digits, besides a point."""
_LEAD, _EXPONENT = "[1-9][0-9]{0,2}", "[eE][+-]?[0-9]{1,3}"
_SPACED = "[0-9]{1,3}(?:[' \u00a0\u202f][0-9]{3})+"


def _unambiguous(mark: str, group: str) -> str:
    """The numbers that can only be read with this decimal `mark`, and `group` between thousands."""
    grouped = f"{_LEAD}(?:{group}[0-9]{{3}})"
    return (
        f"{grouped}+{mark}[0-9]+|{grouped}{{2,}}|(?:0[0-9]*|[0-9]{{4,}}|{_SPACED}|){mark}[0-9]+"
        f"|{_LEAD}{mark}(?:[0-9]{{1,2}}|[0-9]{{4,}})|[0-9]*{mark}[0-9]+{_EXPONENT}"
    )


_KINDS = {
    kind: f"^[+-]?(?:{pattern})$"
    for kind, pattern in {
        "1.5": _unambiguous(r"\.", ","),
        "1,5": _unambiguous(",", r"\."),
        "1.200": rf"{_LEAD}\.[0-9]{{3}}",
        "1,200": f"{_LEAD},[0-9]{{3}}",
        "1 200": _SPACED,
        "5": "[0-9]{1,3}",
    }.items()
}
"""The pattern of each kind of cell, which is named by an example."""
_AMBIGUOUS = ("1.200", "1,200")
_REMEDY = "Save the numbers with no thousands separator, and decimals with a point in a file with commas."


def spelling_of(text: pl.Series, decimal_comma: bool) -> Spelling:
    """The kinds of number among the cells.

    >>> sorted(spelling_of(pl.Series(["1.200,5", "1.500", "n/a"]), False))
    ['1,5', '1.200']
    """
    kinds = [kind for kind in _KINDS if decimal_comma or kind != "5"]
    if not has_any(text, _MARKS + "."):
        kinds = ["5"] * decimal_comma
    seen: set[str] = set()
    for cells in (text.head(1000), text.slice(1000)):
        if len(cells) and (unseen := [kind for kind in kinds if kind not in seen]):
            matching = computed(cells, pl.first().str.contains("|".join(_KINDS[kind] for kind in unseen)))
            if len(found := cells.filter(matching)):
                seen.update(kind for kind in unseen if found.str.contains(_KINDS[kind]).any())
    return frozenset(kind + _SEMICOLONS * decimal_comma for kind in seen)


def merged_spellings(parts: Iterable[Mapping[str, Spelling]]) -> dict[str, Spelling]:
    """The spelling of each column over all parts. Columns are listed by their folded names."""
    merged: dict[str, Spelling] = {}
    for name, spelling in (column for part in parts for column in part.items()):
        merged[folded(name)] = merged.get(folded(name), frozenset()) | spelling
    return merged


def thousands_in(spelling: Spelling) -> dict[str, bool | None]:
    """For each ambiguous kind in the column, whether its mark separates thousands. None if unknown."""
    answers: dict[str, set[bool | None]] = {}
    for ending in ("", _SEMICOLONS):
        seen = {kind for kind in _KINDS if kind + ending in spelling}
        point, comma = "1.5" in seen, "1,5" in seen
        comma = comma or (bool(ending) and "1,200" in seen and not point)
        for kind in seen.intersection(_AMBIGUOUS):
            answer: bool | None
            if point != comma:
                answer = comma if kind == "1.200" else point
            else:  # Between semicolons, `5` beside `1.200` is how a spreadsheet writes 5 and 1200.
                answer = None if point or kind == "1,200" or "5" in seen else False
            answers.setdefault(kind, set()).add(answer)
    return {kind: each.pop() if len(each) == 1 else None for kind, each in answers.items()}


def continued(earlier: Spelling, later: Spelling, place: str) -> Spelling:
    """The spelling of a stream's column after the rows from `place` on, whose own spelling is `later`.

    If they show that earlier rows were misread, the result includes a message for `contradiction`.
    """
    both = earlier | later
    after = thousands_in(both)
    for kind, before in thousands_in(earlier).items():
        if before is not None and after[kind] == (not before):
            was, now = ("thousands", "decimals") if before else ("decimals", "thousands")
            both |= {
                f'{_CONTRADICTED}numbers like "{kind}" were read as {was}, but those from {place} on show'
                f" that they are {now}. {_REMEDY}"
            }
    return both


def contradiction(spelling: Spelling) -> str | None:
    """The error message that `continued` recorded, if any."""
    said = (kind.removeprefix(_CONTRADICTED) for kind in spelling if kind.startswith(_CONTRADICTED))
    return min(said, default=None)


def plainly_spelled(text: pl.Series, spelling: Spelling, thousands: bool = False) -> pl.Series:
    """Numbers with a decimal point and nothing between the thousands, and other cells as they are.

    The cells that the spelling leaves in doubt are read as `thousands`, or else as decimals.
    """
    answers = {kind: thousands if one is None else one for kind, one in thousands_in(spelling).items()}
    if not spelling or text.dtype != pl.String:
        return text
    # Numbers with a decimal point and no comma, which are the usual ones, are plain already.
    has_other_marks = answers.get("1.200") or any(kind.startswith(("1,", "1 ")) for kind in spelling)
    if not has_other_marks and not has_any(text, _MARKS):
        return text
    with_point, with_comma = [_KINDS["1.5"], _KINDS["1 200"]], [_KINDS["1,5"]]
    for kind, is_thousands in answers.items():
        (with_comma if is_thousands == (kind == "1.200") else with_point).append(_KINDS[kind])
    cell = pl.first()
    plain = (
        pl.when(cell.str.contains("|".join(with_point)))
        .then(cell.str.replace_all("[^0-9.eE+-]", ""))
        .when(cell.str.contains("|".join(with_comma)))
        .then(cell.str.replace_all("[^0-9,eE+-]", "").str.replace(",", ".", literal=True))
        .otherwise(cell)
    )
    return computed(text, plain)


def in_doubt(text: pl.Series, spelling: Spelling) -> pl.Series | None:
    """A mask of the cells that could be either decimals or thousands, or None if there are none."""
    kinds = [kind for kind, answer in thousands_in(spelling).items() if answer is None]
    if not kinds or text.dtype != pl.String:
        return None
    doubtful = text.str.contains("|".join(_KINDS[kind] for kind in kinds)).fill_null(False)
    return doubtful if doubtful.any() else None


def doubt_about(number: str) -> str:
    whole = re.sub("[.,]", "", number)
    return f"{quoted(number)} could be a decimal, or {whole} with a thousands separator. {_REMEDY}"


class ScaledNumbers(NamedTuple):
    """Each number is its tick times 10**-`places`. A tick is null where there was no number."""

    ticks: pl.Series
    places: int


def as_integers(text: pl.Series) -> pl.Series | None:
    """The cells as integers, if that loses nothing: each is one, with no space, plus sign or leading zero."""
    if text.head(100).cast(pl.Int64, strict=False).null_count() > text.head(100).null_count():
        return None
    cell = pl.first()
    is_plain = (cell >= "1") | (cell == "0") | cell.str.starts_with("-")
    whole = computed(text, pl.when(is_plain).then(cell.cast(pl.Int64, strict=False)))
    return whole if whole.null_count() == text.null_count() else None


def exact_numbers(column: pl.Series) -> ScaledNumbers:
    """Text must be plainly spelled. A float counts as the shortest decimal that gives it back.

    >>> ticks, places = exact_numbers(pl.Series([0.1, 0.25, 3.0]))
    >>> ticks.to_list(), places
    ([10, 25, 300], 2)
    """
    if column.dtype.is_integer():
        return ScaledNumbers(column.cast(pl.Int64, strict=False), 0)
    if column.dtype == pl.Float64 and (short := _short_floats(column)):
        return short
    text = column.cast(pl.String)
    if (whole := as_integers(text)) is not None:
        return ScaledNumbers(whole, 0)
    if short := _short_decimals(text):
        return short
    floats = text.cast(pl.Float64, strict=False)
    if floats.null_count() > text.null_count():
        text = text.str.strip_chars()
        floats = text.cast(pl.Float64, strict=False)
    return _decimals(text, floats)


def _short_floats(column: pl.Series) -> ScaledNumbers | None:
    """A fast path for floats that have no more decimal places than the first ones."""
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

    return (
        ScaledNumbers(pl.Series(ticks), places)
        if all(on_threads(fits, range(0, len(column), _BLOCK)))
        else None
    )


def _short_decimals(text: pl.Series) -> ScaledNumbers | None:
    """A fast path for decimals with no exponent, whose digits all fit in a tick."""
    cell = pl.first()
    written = computed(text, (cell.str.len_bytes() - cell.str.find(".", literal=True) - 1).max()).item()
    if written is None or written > MAX_PLACES or has_any(text, "eE"):
        return None
    scaled = cell.cast(pl.Decimal(MAX_PLACES, written), strict=False).to_physical().cast(pl.Int64)
    if (ticks := computed(text, scaled)).null_count() > text.null_count():
        return None
    places = written
    while places and not any((part % 10).max() for part in (ticks.head(100), ticks)):
        ticks, places = ticks // 10, places - 1
    return ScaledNumbers(ticks, places)


def _decimals(text: pl.Series, floats: pl.Series) -> ScaledNumbers:
    usable = floats.abs() < 2.0**63
    if not usable.all(ignore_nulls=False):
        text, floats = (pl.select(pl.when(usable).then(column)).to_series() for column in (text, floats))
    places = _places(text)
    largest = int(floats.abs().max() or 0) + 1  # type: ignore[arg-type]
    most_places = max(
        (count for count in range(MAX_PLACES + 1) if largest * 10**count <= _MAX_TICKS), default=0
    )
    if places > most_places:
        notes.warning(
            f"dates are rounded to {most_places} decimal places, the most that 64 bits hold at their size"
        )
        places = most_places
    ticks = text.cast(pl.Decimal(38, places), strict=False).to_physical()
    return ScaledNumbers(ticks.cast(pl.Int64, strict=False), places)


def _places(text: pl.Series) -> int:
    digits, exponent = pl.col("text"), pl.lit(0)
    if text.str.contains("[eE]").any():
        exponent = digits.str.extract("[eE](.+)").cast(pl.Int64, strict=False).fill_null(0)
        digits = digits.str.replace("[eE].*", "")
    point = digits.str.find(".", literal=True).cast(pl.Int64)
    decimals = (digits.str.strip_chars_end("0").str.len_bytes() - point - 1).fill_null(0)
    return max(0, text.to_frame("text").lazy().select((decimals - exponent).max()).collect().item() or 0)
