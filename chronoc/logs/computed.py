"""Computed attributes: `case:COLUMN`, `lower:COLUMN`, and parts of the date such as `date:hour`."""

from collections.abc import Callable, Iterable

import polars as pl

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DATE_PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "hour": lambda dates: dates.dt.hour().cast(pl.Int64),
    "weekday": lambda dates: pl.Series(WEEKDAYS).gather(dates.dt.weekday() - 1),
    "day": lambda dates: dates.dt.date().cast(pl.String),
    "month": lambda dates: dates.dt.date().cast(pl.String).str.head(-3),
    "year": lambda dates: dates.dt.year().cast(pl.Int64),
}


def computation(name: str) -> tuple[str, str] | None:
    """The function and the argument of a computed attribute, or None for any other name.

    >>> computation("case:Age"), computation("Date:Hour"), computation("date:week")
    (('case', 'Age'), ('date', 'hour'), None)
    """
    function, _, argument = (part.strip() for part in name.partition(":"))
    function = function.lower()
    if function == "date":
        return (function, argument.lower()) if argument.lower() in DATE_PARTS else None
    return (function, argument) if argument and function in ("case", "lower") else None


def with_sources(names: Iterable[str]) -> list[str]:
    """The names, each after those of the attributes that it may be computed from.

    >>> with_sources(["lower:case:user", "date:hour"])
    ['user', 'case:user', 'lower:case:user', 'date:hour']
    """
    found: dict[str, None] = {}
    for name in names:
        if (parts := computation(name)) and parts[0] != "date":
            found |= dict.fromkeys(with_sources([parts[1]]))
        found[name] = None
    return list(found)


def folded_case(text: pl.Series) -> pl.Series:
    """Text with its letter case folded as Unicode says, so that `STRASSE` equals `straße`."""
    lower = text.str.to_lowercase()
    others = lower.filter(lower.str.len_bytes() != lower.str.len_chars()).unique()
    return lower.replace(others, [cell.casefold() for cell in others]) if len(others) else lower
