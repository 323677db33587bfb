"""Parsing date-times from text: detecting their format, and inferring a missing year or offset."""

import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from chronoc.errors import LogError, OptionError
from chronoc.jit import Int32s
from chronoc.logs.table import computed, digits_as_zeros
from chronoc.text import quoted

ORDERS = {
    "day-first": ("%d", "%m", "%Y"),
    "month-first": ("%m", "%d", "%Y"),
    "year-first": ("%Y", "%m", "%d"),
}
"""The ways to read `01/02/03`."""

TIME_OF_DAY = r"^\s*[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?\s*(?:[AaPp][Mm]|Z|[+-][0-9:]{2,5})?\s*$"

_PARTS = {
    "%B": "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    "%Y": "[0-9]{4}",
    "%G": "[0-9]{4}",
    "%y": "[0-9]{2}",
    "%j": "[0-9]{3}",
    "%u": "[1-7]",
    **dict.fromkeys(("%m", "%d", "%H", "%I", "%V"), "[0-9]{1,2}"),
    **dict.fromkeys(("%M", "%S"), "[0-9]{2}"),
    "%.f": r"(?:\.[0-9]+)?",
    "%p": "[ap]m",
    "%#z": "(?:z|[+-][0-9]{2}(?::?[0-9]{2})?)",
}
_LOOSE_PARTS = {
    "aAbBhpPZ": "[A-Za-z]+",
    "YG": "[0-9]{4}",
    "j": "[0-9]{1,3}",
    "s": "[0-9]+",
    "f": r"\.?[0-9]*",
    "z": "(?:Z|[+-][0-9:]+)",
    "FDx": "[0-9]+[-/][0-9]+[-/][0-9]+",
    "TX": "[0-9]+:[0-9]+:[0-9]+",
    "R": "[0-9]+:[0-9]+",
}
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%G-W%V-%u", "%Y-%j"),
    *("%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d-%B-%y", "%d %B %y", "%d%B%Y", "%Y %B %d", "%Y-%B-%d"),
    *("%B %d %Y", "%Y%m%d", "%B %d", "%d %B"),
]
_TIMES = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%I:%M:%S%.f%p", "%I:%M%p", "%H.%M.%S%.f"]
_TIMES += ["%I.%M.%S%.f %p", "%H%M%S%.f", "%H%M"]
_ZONES = ["", "%#z", " %#z", " %Y", " %#z %Y"]
_NUMERIC_DAY = re.compile(r"[0-9]{1,2}([/.-])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})(?![0-9])")
_SHORT_DAY = re.compile(r"[0-9]{2}([/.-])[0-9]{2}(?= [0-9]{1,2}:)")
"""A day and a month, in either order, as Android writes them."""
_PACKED_DAY = re.compile(r"[0-9]{6}(?= (?:[0-9]{6}$|[0-9]{1,2}:))")


def _regex(format: str) -> str:
    return "".join(_PARTS.get(part) or re.escape(part) for part in re.findall("%[.#]?.|.", format))


def _loose_regex(format: str) -> str:
    """A permissive regular expression for the text that `format` reads, to find where it ends."""
    parts = re.findall(r"%[-_0.:#3-9]*.|\s+|.", format)
    return "".join(_loose_part(part) for part in parts)


def _loose_part(part: str) -> str:
    if not part.startswith("%") or part == "%%":
        return r"\s*" if part.isspace() else re.escape(part[0])
    return next((regex for codes, regex in _LOOSE_PARTS.items() if part[-1] in codes), r"\s*[0-9]{1,2}")


def _has_ambiguous_order(text: str) -> bool:
    """Whether it is unclear which number of `text` is the day. With points, the day comes first."""
    if numeric := _NUMERIC_DAY.match(text):
        return numeric[1] != "."
    return bool(_SHORT_DAY.match(text) or _PACKED_DAY.match(text))


def format_for(text: str, order: str) -> str | None:
    """The format that reads `text`, if it is spelled in a known way.

    >>> format_for("2024-03-01T10:00:00.5+01:00", "day-first")
    '%Y-%m-%dT%H:%M:%S%.f%#z'
    >>> format_for("3/1/24 9:05 PM", "month-first")
    '%m/%d/%y %I:%M %p'
    """
    days = _DAYS
    if numeric := _NUMERIC_DAY.match(text):
        day = numeric[1].join(ORDERS[order])
        days = [day if len(numeric[2]) == 4 else day.replace("%Y", "%y")]
    elif short := _SHORT_DAY.match(text):
        days = [short[1].join(ORDERS[order][:2])] * (order != "year-first")
    elif _PACKED_DAY.match(text):
        days = ["".join(ORDERS[order]).replace("%Y", "%y")]
    elif re.match(r"[01][0-9][0-3][0-9] [0-9]{2}:", text):  # As glog writes it.
        days = ["%m%d"]
    for day in days:
        if start := re.match(_regex(day), text, re.IGNORECASE):
            rest = text[start.end() :]
            if not rest:
                return day
            if day == "%Y%m%d" and re.fullmatch("[0-9]{6}", rest):
                return day + "%H%M%S"
            # A colon follows only a year, as in Apache's logs: `Nov 08:15:40` is not the 8th at 15:40.
            if rest[0] in ("T :_-" if has_year(day) else "T _-") and (time := _time_format(rest[1:])):
                return day + rest[0] + time
    return None


def _time_format(text: str) -> str | None:
    formats = (time + zone for time in _TIMES for zone in _ZONES)
    return next((format for format in formats if re.fullmatch(_regex(format), text, re.IGNORECASE)), None)


def has_zone(format: str) -> bool:
    return re.search(r"%[:#]*z|%\+|%s", format) is not None


def has_year(format: str) -> bool:
    return re.search(r"%[-_0]?[YyGgFDcxvs+]", format) is not None


LEAP_YEAR = 2000
"""The year in which dates without one are read, before they are given theirs."""
_YEAR_1000 = -30_610_224_000 * 10**6
_MAX_SPELLINGS = 200
_SAMPLE = 2000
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
    `may_be_finer` is false if no date can have digits finer than a microsecond.
    """

    micros: pl.Series
    instants: pl.Series | None = None
    yearless: pl.Series | None = None
    order: str | None = None
    zone_names: pl.Series | None = None
    may_be_finer: bool = True


def parse_datetimes(text: pl.Series, time_format: str | None) -> DateTimes:
    """Parse `text`. `time_format` is format codes, one of `ORDERS`, or None to detect the format."""
    if time_format and time_format not in ORDERS:
        return _by_codes(text, time_format)
    first, order = text.head(100).drop_nulls().first(), time_format or "day-first"
    if isinstance(first, str) and (parsed := _all_like(first, text, time_format)):
        return parsed
    tidy, names = _without_zone_names(_tidied(text))
    samples = _one_of_each_spelling(tidy)
    if time_format or not any(map(_has_ambiguous_order, samples)):
        return replace(_parse_each(tidy, samples, order), zone_names=names)
    return replace(_in_the_order_that_fits(tidy, samples), zone_names=names)


def _all_like(first: str, text: pl.Series, order: str | None) -> DateTimes | None:
    """The dates, if all are spelled like the `first` and need no tidying."""
    orders = [order] if order else list(ORDERS) if _has_ambiguous_order(first) else ["day-first"]
    for format in filter(None, (format_for(first, one) for one in orders)):
        # A sample rules out most wrong formats, which are slow to fail.
        sample = text.gather_every(len(text) // _SAMPLE + 1)
        if len(sample) < len(text) and _parse(sample, format).micros.null_count() > sample.null_count():
            continue
        if (parsed := _parse(text, format)).micros.null_count() == text.null_count():
            if len(orders) == 1:
                return parsed
            # The order is settled if the sample fits no other, and else only all the dates can tell.
            others = {format_for(first, one) or format for one in orders} - {format}
            if any(_parse(sample, one).micros.null_count() == sample.null_count() for one in others):
                return _in_the_order_that_fits(text, [first])
            return replace(parsed, order=next(one for one in orders if format_for(first, one) == format))
    return None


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
        place = rf"^({_loose_regex(before)})({_ZONE_NAME}|Z|[+-][0-9:]+)"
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
    place = rf"^(?<head>\s*{_loose_regex(before)}){re.escape(mark)}(?<digits>[0-9]+)(?<tail>.*)"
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
    micros = _by_fixed_widths(text, cell, format) if len(text) > _SAMPLE else None
    may_be_finer = micros is None
    if micros is None:
        micros = computed(text, _micros(cell, format))
    if (micros.min() or 0) < _YEAR_1000:  # type: ignore[operator]
        micros = micros.set(micros < _YEAR_1000, None)  # `%Y` reads "24" as the year 24.
    read = micros.is_not_null()
    return DateTimes(
        micros, read if has_zone(format) else None, None if dated else read, may_be_finer=may_be_finer
    )


def _micros(cell: pl.Expr, format: str) -> pl.Expr:
    return cell.str.to_datetime(format, time_unit="us", strict=False, cache=False).to_physical()


def _by_fixed_widths(text: pl.Series, cell: pl.Expr, format: str) -> pl.Series | None:
    """The dates, if all have a fraction and an offset as wide as the first one's, or else None.

    Polars is six times as fast with a format that has no part of variable width.
    """
    first = text.head(100).drop_nulls().first() or ""
    ending = re.search(r":[0-9]{2}(\.[0-9]{3}|\.[0-9]{6}|)(Z|[+-][0-9:]{2,5}|)$", str(first))
    if ending is None or not format.endswith(":%S%.f" + "%#z" * bool(ending[2])):
        return None
    fraction, offset = ending.groups()
    fixed = format.rpartition("%.f")[0] + (f".%{len(fraction) - 1}f" if fraction else "")
    micros = _micros(cell.str.head(-len(offset)) if offset else cell, fixed)
    if offset:
        offsets = computed(text, pl.first().str.tail(len(offset)))
        distinct = offsets.drop_nulls().unique().to_frame()
        shifts = distinct.select(_micros("1970-01-01 00:00:00" + pl.first(), "%F %T%#z")).to_series()
        micros += pl.first().str.tail(len(offset)).replace_strict(distinct.to_series(), shifts, default=None)
    if computed(text.head(_SAMPLE), micros).null_count() > text.head(_SAMPLE).null_count():
        return None
    whole = computed(text, micros)
    return whole if whole.null_count() == text.null_count() else None


def _tidied(text: pl.Series) -> pl.Series:
    """Dates without optional parts: extra spaces, commas, brackets, weekdays, a name after an offset."""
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
    return computed(_with_padded_clock(text), cell)


def _with_padded_clock(text: pl.Series) -> pl.Series:
    """`20240301-9:5:7:42` as `20240301 09:05:07.042`. Java's `H:m:s:S` ends in a number of milliseconds."""
    if not text.head(100).str.contains("^[0-9]{8}-[0-9]+:").any():
        return text
    parts = text.str.extract_groups(
        "^([0-9]{8})-([0-9]+):([0-9]+):([0-9]+)(?::([0-9]{1,3}))?$"
    ).struct.unnest()
    day, *clock, millis = parts.iter_columns()
    hour, minute, second = (part.str.zfill(2) for part in clock)
    return (
        day + " " + hour + ":" + minute + ":" + second + "." + millis.fill_null("").str.zfill(3)
    ).fill_null(text)


def _without_zone_names(text: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Dates without the name of a zone that follows their time, and those names if there are any."""
    names = computed(text, pl.first().str.extract(_TIME_AND_ZONE_NAME, 2))
    if names.null_count() == len(names):
        return text, None
    return computed(text, pl.first().str.replace(_TIME_AND_ZONE_NAME, "$1$3")), names


def _one_of_each_spelling(text: pl.Series) -> list[str]:
    if len(text) > _SAMPLE:
        text = text.filter(digits_as_zeros(text).is_first_distinct())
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
    best, *others = (order for order in ORDERS if readings[order].micros.null_count() == fewest)
    if others and fewest < len(text) and all(map(_PACKED_DAY.match, samples)):
        # Days that follow one another in one order are whole months or years apart in the others.
        spans = {order: np.ptp(readings[order].micros.drop_nulls().to_numpy()) for order in (best, *others)}
        best = min(spans, key=spans.__getitem__)
        others = [order for order, span in spans.items() if order != best and span <= 5 * spans[best]]
    for other in others:
        differing = text.filter(readings[best].micros.ne_missing(readings[other].micros))
        if len(differing):
            choices = (
                f"--time-format '{format_for(differing[0], order)}' (or {order})" for order in (best, other)
            )
            parts = "day and year" if other == "year-first" else "day and month"
            raise LogError(
                f"{parts} cannot be told apart in {quoted(differing[0])}. Say {' or '.join(choices)}."
            )
    return replace(readings[best], order=None if others else best)


def as_instants(local: pl.Series, zone: str, runs: Int32s) -> tuple[pl.Series, pl.Series]:
    """Local times as instants, null where the clocks skipped them, and the rows that had to be guessed.

    When clocks go back, an hour occurs twice. If the rows of one run (a sequence in a file) step back exactly
    once within that hour, the second occurrence begins there. Otherwise the first is assumed.
    """
    instants = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
    ambiguous = (instants.is_null() & local.is_not_null()).arg_true()
    if ambiguous.is_empty():
        return instants, ambiguous
    rows = pl.DataFrame({"local": local.gather(ambiguous), "run": runs[ambiguous.to_numpy()]})
    night = ["run", pl.col("local").dt.date()]
    step_back = (pl.col("local") < pl.col("local").shift()).fill_null(False)
    rows = rows.with_columns(sure=step_back.sum().over(night) == 1, later=step_back.cum_sum().over(night) > 0)
    which = pl.when(pl.col("sure") & pl.col("later")).then(pl.lit("latest")).otherwise(pl.lit("earliest"))
    settled = rows.select(pl.col("local").dt.replace_time_zone(zone, ambiguous=which, non_existent="null"))
    guessed = ambiguous.filter(~rows["sure"] & settled["local"].is_not_null())
    return instants.scatter(ambiguous, settled["local"]), guessed
