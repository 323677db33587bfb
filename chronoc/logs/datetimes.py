"""Date-times from text, in one spelling or several."""

import re
import warnings
from dataclasses import dataclass, replace

import polars as pl

from chronoc.errors import LogError, OptionError
from chronoc.logs.spellings import ORDERS, format_for, has_open_order, has_year, has_zone, loose_regex
from chronoc.logs.table import computed, quoted

LEAP_YEAR = 2000
"""The year in which dates without one are read, before they are given theirs."""
_YEAR_1000 = -30_610_224_000 * 10**6
_MAX_SPELLINGS = 200
_ZONE_NAME = r"(?:[A-Za-z]+(?:/[A-Za-z0-9_+-]+)+|[A-Za-z]{2,}(?:[+-][0-9:]{1,5})?)"
_TIME_AND_ZONE_NAME = (
    r"((?:[0-9][:./-][0-9]{2}|[T /.][0-9]{4,6})(?:\.[0-9]+)?(?: ?[AaPp][Mm]\b)?)"
    rf"(?: ?[(\[]?({_ZONE_NAME})[)\]]?)?( [0-9]{{4}})?$"
)


@dataclass(frozen=True)
class DateTimes:
    """`micros` since 1970, null where unreadable, and which of them are `instants` or `yearless`.

    A mask is None where it holds for no row. `order` is the order of day and month, if that had to be found.
    Where `zone_names` has a name, such as CST, `micros` is the local time as written.
    """

    micros: pl.Series
    instants: pl.Series | None = None
    yearless: pl.Series | None = None
    order: str | None = None
    zone_names: pl.Series | None = None


def parse_datetimes(text: pl.Series, time_format: str | None) -> DateTimes:
    """Read `text` by its format codes or in an order of day and month, or else however it is spelled."""
    if time_format and time_format not in ORDERS:
        return _by_codes(text, time_format)
    first, order = text.head(100).drop_nulls().first(), time_format or "day-first"
    if isinstance(first, str) and not has_open_order(first) and (format := format_for(first, order)):
        parsed = _parse(text, format)
        if parsed.micros.null_count() == text.null_count():
            return parsed
    tidy, names = _without_zone_names(_tidied(text))
    samples = _one_of_each_spelling(tidy)
    if time_format or not any(map(has_open_order, samples)):
        return replace(_parse_each(tidy, samples, order), zone_names=names)
    return replace(_in_the_order_that_fits(tidy, samples), zone_names=names)


def nanoseconds(text: pl.Series, time_format: str | None) -> pl.Series | None:
    """The digits of each date that are finer than a microsecond, if any date has some."""
    text, _ = _with_decimal_point(text, time_format or "")
    if not computed(text, pl.first().str.contains(r"[.,][0-9]{6}0{0,2}[1-9]").any()).item():
        return None
    digits = pl.first().str.extract(r"[.,][0-9]{6}([0-9]{1,3})").str.pad_end(3, "0")
    return computed(text, digits.cast(pl.Int64).fill_null(0))


def _by_codes(text: pl.Series, codes: str) -> DateTimes:
    if "%" not in codes:
        raise OptionError(
            f"--time-format cannot be \"{codes}\": write codes such as '%d/%m/%Y %H:%M:%S',"
            f" or one of {', '.join(ORDERS)}, epoch."
        )
    text, format = _with_decimal_point(text.str.strip_chars(), codes)
    names = None
    if "%Z" in format:  # Polars would skip the name.
        before, _, after = format.partition("%Z")
        place = rf"^({loose_regex(before)})({_ZONE_NAME}|Z|[+-][0-9:]+)"
        names = None if has_zone(format) else text.str.extract(place, 2)
        text, format = text.str.replace(place, "${1}").str.strip_chars(), (before + after).strip()
    if not re.search(r"%[-_0]?[dejuFDcxvs+]", format) and "%m" not in format:
        format, text = f"%F {format}", "1970-01-01 " + text
    try:
        with warnings.catch_warnings(action="ignore"):
            return replace(_parse(text, format), zone_names=names)
    except pl.exceptions.PolarsError as error:
        raise OptionError(f'--time-format "{codes}" cannot be used: {str(error).splitlines()[0]}') from None


def _with_decimal_point(text: pl.Series, codes: str) -> tuple[pl.Series, str]:
    """Dates and their codes with `%f` as a fraction, as in Python. Polars would read 250 as nanoseconds."""
    found = re.search(r"%f|(?<=:)%3f", codes)
    if found is None:
        return text, codes
    before, mark = codes[: found.start()], ""
    if before and not before[-1].isalpha():
        before, mark = before[:-1], before[-1]
    format = f"{before}%.f{codes[found.end() :]}"
    if mark == ".":
        return text, format
    place = rf"^(?<head>\s*{loose_regex(before)}){re.escape(mark)}(?<digits>[0-9]+)(?<tail>.*)"
    parts = text.str.extract_groups(place).struct.unnest()
    digits = parts["digits"].str.zfill(3) if found[0] == "%3f" else parts["digits"]
    if mark == ":" and (widths := digits.str.len_bytes()).drop_nulls().n_unique() > 1 and (widths < 3).any():
        raise LogError(
            f"%f cannot tell whether {quoted(text.filter(widths < 3)[0])} ends in a fraction or in a number"
            " of milliseconds, since the dates have different numbers of digits. Write %3f for milliseconds."
        )
    return (parts["head"] + "." + digits + parts["tail"]).fill_null(text), format


def _parse(text: pl.Series, format: str) -> DateTimes:
    cell, dated = pl.first(), has_year(format)
    if not dated:
        cell, format = f"{LEAP_YEAR} " + cell, f"%Y {format}"
    micros = computed(
        text, cell.str.to_datetime(format, time_unit="us", strict=False, cache=False).to_physical()
    )
    if (micros.min() or 0) < _YEAR_1000:  # type: ignore[operator]
        micros = micros.set(micros < _YEAR_1000, None)  # `%Y` takes 24 for the year 24.
    read = micros.is_not_null()
    return DateTimes(micros, read if has_zone(format) else None, None if dated else read)


def _tidied(text: pl.Series) -> pl.Series:
    """Dates without what varies freely: spaces, commas, brackets, small words, a name after an offset."""
    cell = (
        pl.first()
        .str.replace(r"(:[0-9]{2}),([0-9])|([ T][0-9]{2}:[0-9]{2}:[0-9]{2}):([0-9]{3})", "$1$3.$2$4")
        .str.replace_all(
            r"([0-9])(?:st|nd|rd|th)\b|\b(Sep)t\b|^\[(.*)\]$|^\*| \((?i:local time)\)$", "$1$2$3"
        )
        .str.replace(r"(?i)([ap])\. ?(m)\.", "$1$2")
        .str.replace_all(r"(?:[\s,@]|\bat\b)+", " ")
        .str.replace("\N{MINUS SIGN}", "-", literal=True)
        .str.strip_chars()
        .str.replace(r"(:[0-9]{2} [+-][0-9]{2})( [0-9]{4})$", "${1}00$2")
        .str.replace(r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]* ", "")
        .str.replace(
            r"(:[0-9.]+(?: ?[AP]M)?) ?(?:UTC|GMT)?(Z|[+-][0-9]{2}:?(?:[0-9]{2})?)"
            r"(?: [A-Z]{3,5}| [+-][0-9]+| ?\([A-Za-z ]+\)|\[[\w/+-]+\])?$",
            "$1$2",
        )
    )
    return computed(text, cell)


def _without_zone_names(text: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Dates without the name of a zone that follows their time, and those names if there are any."""
    names = computed(text, pl.first().str.extract(_TIME_AND_ZONE_NAME, 2))
    if names.null_count() == len(names):
        return text, None
    return computed(text, pl.first().str.replace(_TIME_AND_ZONE_NAME, "$1$3")), names


def _one_of_each_spelling(text: pl.Series) -> list[str]:
    cell = pl.first()
    shape = (
        cell.str.replace_all("[0-9]{3,}", "#")
        .str.replace_all("[0-9]+", "9")
        .str.replace_all("[a-zA-Z]{3,}", "a")
    )
    first = computed(text, shape).is_first_distinct() & (text.str.len_bytes() < 100)
    return text.filter(first).head(_MAX_SPELLINGS).to_list()


def _parse_each(text: pl.Series, samples: list[str], order: str) -> DateTimes:
    micros = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    instants, yearless = (pl.repeat(False, len(text), eager=True) for _ in range(2))
    formats = dict.fromkeys(format for sample in samples if (format := format_for(sample, order)))
    for format in formats:
        left = micros.is_null().arg_true()
        parsed = _parse(text.gather(left), format)
        micros.scatter(left, parsed.micros)
        for whole, part in ((instants, parsed.instants), (yearless, parsed.yearless)):
            if part is not None:
                whole.scatter(left, part)
    return DateTimes(micros, instants if instants.any() else None, yearless if yearless.any() else None)


def _in_the_order_that_fits(text: pl.Series, samples: list[str]) -> DateTimes:
    readings = {order: _parse_each(text, samples, order) for order in ORDERS}
    fewest = min(reading.micros.null_count() for reading in readings.values())
    best, *rivals = (order for order in ORDERS if readings[order].micros.null_count() == fewest)
    for rival in rivals:
        differing = text.filter(readings[best].micros.ne_missing(readings[rival].micros))
        if len(differing):
            choices = (
                f"--time-format '{format_for(differing[0], order)}' (or {order})" for order in (best, rival)
            )
            parts = "day and year" if rival == "year-first" else "day and month"
            raise LogError(
                f"{parts} cannot be told apart in {quoted(differing[0])}. Say {' or '.join(choices)}."
            )
    return replace(readings[best], order=None if rivals else best)
