"""Dates that are spread over several columns: which columns those are, and their cells as one text."""

import re
import shlex
from collections.abc import Sequence

import polars as pl
import polars.selectors as cs

from chronoc.errors import LogError
from chronoc.logs.categorical import as_text_or_whole
from chronoc.logs.columns import Columns, date_part
from chronoc.logs.datetimes import TIME_OF_DAY
from chronoc.logs.names import folded
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable
from chronoc.progress import notes
from chronoc.text import quoted

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_MONTH = f"(?i:{'|'.join(_MONTHS)})[A-Za-z]*"
_MONTH_ALONE = rf"^{_MONTH}\.?$"
_SMALL_NUMBER = r"^[0-9]{1,2}$"
_YEARLESS = rf"^{_MONTH} +[0-9]{{1,2}}(?: +[0-9]+:[0-9:.,]+)?$"
_WHOLE_DAY = rf"[0-9]{{5}}|[0-9][^0-9:]+[0-9]|{_MONTH}.*[0-9]|[0-9].*{_MONTH}"
_PACKED_CLOCK = r"^(?:[01][0-9]|2[0-3])[0-5][0-9][0-5][0-9](?:\.[0-9]+)?$"
_WITHIN_A_DAY = r"^[0-9]{1,6}(?:[.,][0-9]+)?$"
"""A number that may count seconds or parts of a day from midnight, or be HHMMSS."""
_FULL_DAY = r"^(?:\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(19|20)\d\d[01]\d[0-3]\d)\b"
_DUMMY_DAY = r"^(?:1899-12-3[01]|1900-01-0[01]|(?:1904|1970|0001)-01-01|12/30/1899|30[./]12[./]1899)[ T]"
"""The day that databases and spreadsheets put before a bare time of day."""
_DAY_ALONE = (
    rf"(?:{_FULL_DAY}|^\d\d?[-/.]\d\d?[-/.]\d\d|^\d\d?[- ]{_MONTH}[- ]\d{{2,4}})(?:[ T]00:00:00(?:\.0+)?)?$"
)
_NUMERIC_CLOCK = r"^(?:[01]?[0-9]|2[0-3])(?:[0-5][0-9][0-5][0-9]|(?:\.[0-5][0-9]){1,2})$"
"""A number that may be HHMMSS or HH.MM."""
_NOT_OF_THE_EVENT = re.compile(r"(?i)duration|elapsed|length|uptime|birth|\bdob\b|due|deadline|expir")
_SERIAL_DAY = r"^[3-5][0-9]{4}$"
"""A spreadsheet's number for a day from 1982 to 2064."""
_ENDS_IN_CLOCK = r"[0-9]:[0-9]{2}(?:[.,][0-9]+)?$"
_CLOCK_PARTS = ("hour", "minute", "second")
_SAMPLE = 100


def date_columns(
    table: RawTable, time: tuple[str, ...], others: Sequence[str], settings: Settings
) -> tuple[str, ...]:
    """The columns of `time`, plus those of the `others` that hold a missing part of the date."""
    cells = {name: _sample(table.frame[name]) for name in (*time, *others) if name in table.frame}
    others = [name for name in others if name in cells]
    if len(time) == 1 and others and len(cells[time[0]]):
        time = _completed(table.source, time[0], {name: cells[name] for name in (*time, *others)}, settings)
        time += _after_the_clock(table.source, time, cells, settings)
    if len(time) == 2 and _mostly(cells[time[0]], _MONTH_ALONE) and _mostly(cells[time[1]], TIME_OF_DAY):
        raise LogError(
            f'{table.source}: column "{time[0]}" holds only the month, such as {quoted(cells[time[0]][0])}.'
            f" Name the day's column too: {_time_options([time[0], 'DAY', time[1]])}."
        )
    return time


def check_whole_dates(table: RawTable, columns: Columns, settings: Settings) -> None:
    """Refuse dates that lack their day or their time, if a column with an unusual name seems to hold it.

    The two are not joined unasked, because that column may be a date of birth or a duration.
    """
    [time], time_format = columns.time, settings.given.get("time_format")
    if len(table.columns) == len(set(columns.used)) or time_format in ("epoch", "%s") or settings.unit:
        return
    own = _sample(table.frame[time].head(_SAMPLE))
    is_day = _mostly(own, _DAY_ALONE) and own.str.contains(_DAY_ALONE).all()
    is_clock = _mostly(own, f"{TIME_OF_DAY}|{_DUMMY_DAY}") or own.str.contains(_NUMERIC_CLOCK).all()
    if own.is_empty() or not (is_day or is_clock):
        return
    for column in table.first_row().select(~cs.nested() & ~cs.object()):
        if column.name in columns.used or _NOT_OF_THE_EVENT.search(column.name):
            continue
        if _mostly(other := _sample(column), TIME_OF_DAY if is_day else _DAY_ALONE):
            days, clocks = ((time, own), (column.name, other))[:: 1 if is_day else -1]
            raise LogError(
                f'{table.source}: column "{days[0]}" holds days such as {quoted(days[1][0])}, and column'
                f' "{clocks[0]}" may hold their times, such as {quoted(clocks[1][0])}. To join them, say'
                f" {_time_options([days[0], clocks[0]])}. Otherwise say {_time_options([time])}."
            )


def _completed(source: str, time: str, cells: dict[str, pl.Series], settings: Settings) -> tuple[str, ...]:
    """The columns that make up a whole date, in order. `cells` has a sample of each candidate."""

    def column(parts: Sequence[str], pattern: str) -> tuple[str, ...]:
        """The first other column that is named as one of the `parts` and whose cells fit, if there is one."""
        named = (name for part in parts for name in cells if name != time and date_part(name, time) == part)
        return next(((name,) for name in named if _mostly(cells[name], pattern)), ())

    own, year = cells[time], column(["year"], "^[0-9]{4}$")
    month = column(["month", "day"], _MONTH_ALONE) or column(["month"], _SMALL_NUMBER)
    day = column(["day"], _WHOLE_DAY) or column(["maybe day"], _FULL_DAY)
    if day and _mostly(cells[day[0]], _YEARLESS):
        day = (*year, *day)
    elif not day and month:
        number = column(["day"], _SMALL_NUMBER)
        day = (*year, *month, *number) if number else month
    if own.str.contains(TIME_OF_DAY).any():
        return (*(day or column(["day"], "[0-9]")), time)
    if day and own.str.contains(_DUMMY_DAY).all():
        return (*day, time)
    if _mostly(own, _YEARLESS):
        day = (*year, time)
    elif month and date_part(time, time) == "day" and _mostly(own, _SMALL_NUMBER) and not settings.time:
        day = (*year, *month, time)
    elif day and not settings.time and _mostly(own, _WITHIN_A_DAY):
        return _with_numeric_clock(source, day, time, cells, settings)
    else:
        day = (time,)
    if settings.time or own.str.contains(":").any() or (len(day) == 1 and not _mostly(own, _WHOLE_DAY)):
        return day
    hour, minute, second = (column([part], r"^[0-9]{1,2}(?:\.[0-9]+)?$") for part in _CLOCK_PARTS)
    numbers = hour and (*hour, *minute, *(minute and second))
    return (*day, *(column(["clock", "hour"], f"{TIME_OF_DAY}|{_PACKED_CLOCK}") or numbers))


def _after_the_clock(
    source: str, time: tuple[str, ...], cells: dict[str, pl.Series], settings: Settings
) -> tuple[str, ...]:
    """The columns that go on from the time of day: milliseconds, AM or PM, and the offset from UTC."""

    def column(part: str, pattern: str) -> tuple[str, ...]:
        named = (name for name in cells if date_part(name) == part and len(cells[name]))
        return next(((name,) for name in named if cells[name].str.contains(pattern).all()), ())

    clock = cells[time[-1]]
    if (
        settings.time
        or "%" in (settings.given.get("time_format") or "")
        or not _mostly(clock, _ENDS_IN_CLOCK)
    ):
        return ()
    # Beside a whole date, a column called `ms` is more often a duration.
    lacks_fraction = len(time) > 1 and _mostly(clock, r":[0-9]{2}:[0-9]{2}$")
    milliseconds = column("millisecond", "^[0-9]{1,3}$") if lacks_fraction else ()
    has_zone = "timezone" in settings.given or "utc" in folded(time[-1])
    offset = () if has_zone else column("zone", r"^(?:[+-][0-9]{2}:?[0-9]{2}|Z)$")
    if not (has_zone or offset) and (zone := column("zone", ".")) and cells[zone[0]].n_unique() > 1:
        notes.warning(
            f'{source}: the zones in column "{zone[0]}" are not applied to the dates. If those are local'
            " times, write them with offsets, or save a file for each zone and say --timezone GLOB=ZONE."
        )
    return (*milliseconds, *column("half of the day", r"^(?i:[ap]\.?m\.?)$"), *offset)


def _with_numeric_clock(
    source: str, day: tuple[str, ...], time: str, cells: dict[str, pl.Series], settings: Settings
) -> tuple[str, ...]:
    """Join a numeric column to the days if it is clearly HHMMSS, and otherwise raise an error."""
    time_format, is_packed = settings.given.get("time_format") or "", _mostly(cells[time], _PACKED_CLOCK)
    if time_format in ("epoch", "%s"):
        return (time,)
    if "%" in time_format or (is_packed and not _mostly(cells[day[0]], "^[0-9]{5,6}$")):
        return (*day, time)
    example = "%y%m%d" if _mostly(cells[day[0]], "^[0-9]{6}$") else "%Y-%m-%d"
    raise LogError(
        f'{source}: column "{time}" holds numbers such as {quoted(cells[time][0])}, and column "{day[-1]}"'
        f" holds days such as {quoted(cells[day[-1]][0])}. To join them, give their format:"
        f" {_time_options([*day, time])} --time-format '{example} %H%M%S', for example."
        f" If the numbers are whole dates, say {_time_options([time])}."
    )


def _time_options(names: Sequence[str]) -> str:
    return " ".join(f"--time {shlex.quote(name)}" for name in names)


def _sample(column: pl.Series) -> pl.Series:
    cells = column.head(_SAMPLE).drop_nulls()
    text = _part_text(cells if len(cells) else column.drop_nulls().head(_SAMPLE)).drop_nulls()
    return text.filter(text != "")


def _mostly(cells: pl.Series, pattern: str) -> bool:
    return 2 * cells.str.contains(pattern).sum() > len(cells)


def joined_dates(parts: Sequence[pl.Series], time_format: str | None) -> pl.Series:
    """The parts of each date, joined with spaces. Without format codes, they are first normalised."""
    if len(parts) == 1:
        return parts[0]
    first, *others = parts
    starts_with_day = date_part(others[0].name) not in ("millisecond", "half of the day", "zone")
    day = _part_text(first.dt.date() if first.dtype == pl.Datetime and starts_with_day else first)
    # A day that comes from a spreadsheet is a date-time at midnight.
    texts = [day.str.replace(r"[ T]00:00:00(?:\.0+)?$", "") if starts_with_day else day]
    texts += [_part_text(part).str.replace(_DUMMY_DAY, "") for part in others]
    codes = time_format if time_format and "%" in time_format else ""
    if not codes and texts[0].str.contains(_SERIAL_DAY).any():
        texts[0] = _with_serial_days_spelled(texts[0])
    if "%H%M%S" in codes:
        texts[-1] = _with_leading_zeros(texts[-1])
    elif not codes and texts[-1].str.contains(_PACKED_CLOCK).any():
        texts[-1] = _with_leading_zeros(texts[-1]).str.replace("^([0-9]{2})([0-9]{2})([0-9]{2})", "$1:$2:$3")
    if not codes:
        texts = _normalised(texts)
    for place, text in enumerate(texts):
        if place and not codes and date_part(text.name) == "millisecond":
            texts[place - 1 : place + 1] = [texts[place - 1] + "." + text.fill_null("0").str.zfill(3)]
            break
    return pl.select(pl.concat_str(texts, separator=" ")).to_series()


def _with_serial_days_spelled(days: pl.Series) -> pl.Series:
    since_1970 = days.str.extract(f"({_SERIAL_DAY})").cast(pl.Int32) - 25_569
    return since_1970.cast(pl.Date).cast(pl.String).fill_null(days)


def _with_leading_zeros(clock: pl.Series) -> pl.Series:
    """Restore the leading zeros that HHMMSS loses when it is stored as a number."""
    return clock.str.replace(r"^([0-9]{1,5})(\.|$)", "00000$1$2").str.replace(r"^0+([0-9]{6})(\.|$)", "$1$2")


def _normalised(texts: list[pl.Series]) -> list[pl.Series]:
    """With the month by its name, and with hours, minutes and seconds as one time of day."""
    names = {f"{number:{width}}": name for number, name in enumerate(_MONTHS, 1) for width in ("", "02")}
    texts = [text.replace(names) if date_part(text.name) == "month" else text for text in texts]
    roles = [date_part(text.name) for text in texts]
    if "hour" not in roles or texts[roles.index("hour")].str.contains(":").any():
        return texts
    clock = [
        texts[roles.index(part)].str.replace(r"^([0-9])(\.|$)", "0$1$2") if part in roles else pl.lit("00")
        for part in _CLOCK_PARTS
    ]
    days = [text for text, role in zip(texts, roles, strict=True) if role not in _CLOCK_PARTS]
    return [*days, pl.select(pl.concat_str(clock, separator=":")).to_series()]


def date_text(column: pl.Series) -> pl.Series:
    return column.dt.to_string("%H:%M:%S%.f") if column.dtype == pl.Time else column.cast(pl.String)


def _part_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:  # A duration within a day is a time of day, and any other is unreadable.
        clock = date_text(column.dt.total_nanoseconds().cast(pl.Time, strict=False))
        return clock.fill_null(column.dt.to_string("polars"))
    text = date_text(column) if column.dtype.is_temporal() else as_text_or_whole(column).cast(pl.String)
    return text.str.strip_chars()
