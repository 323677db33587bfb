"""Delays as people write them: `2.5`, `300ms`, `1h 32min`."""

import re
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from chronoc.errors import OptionError
from chronoc.options import DelayLike as DelayLike

SECONDS_IN = {
    "w": Fraction(604_800),
    "d": Fraction(86_400),
    "h": Fraction(3_600),
    "min": Fraction(60),
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "ns": Fraction(1, 10**9),
}

# The digits are bounded so that `1e999999999` is refused, not computed.
NUMBER = r"(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][+-]?[0-9]{1,2})?"
_PART = re.compile(rf"({NUMBER})\s*(min|ms|us|ns|[wdhs])\s*")
_DELAY = re.compile(rf"([+-]?)\s*(?:({NUMBER})|((?:{_PART.pattern}){{1,8}}))")


class Delay(NamedTuple):
    """An exact amount of time: seconds if `timed`, else a bare number in the log's own unit."""

    value: Fraction
    timed: bool

    def __str__(self) -> str:
        return spell_delay(self.value, self.timed)


def parse_delay(delay: DelayLike) -> Delay:
    """Read a number or a duration exactly.

    >>> parse_delay("-1h 30min")
    Delay(value=Fraction(-5400, 1), timed=True)
    >>> parse_delay(0.1)
    Delay(value=Fraction(1, 10), timed=False)
    """
    if isinstance(delay, timedelta):
        return Delay(Fraction(delay // timedelta(microseconds=1), 10**6), timed=True)
    if (nanoseconds := _nanoseconds_in(delay)) is not None:
        return Delay(Fraction(nanoseconds, 10**9), timed=True)
    if isinstance(delay, Fraction):
        return Delay(delay, timed=False)
    found = _DELAY.fullmatch(str(delay).strip().replace("µ", "u"))
    if not found:
        raise OptionError(
            f'"{delay}" is not a delay. Write a number, or a duration such as 90s or 1.5h'
            f" (the units are {', '.join(reversed(SECONDS_IN))})."
        )
    sign = -1 if found[1] == "-" else 1
    if found[2]:
        return Delay(sign * Fraction(found[2]), timed=False)
    parts = (Fraction(amount) * SECONDS_IN[unit] for amount, unit in _PART.findall(found[3]))
    return Delay(sign * sum(parts, Fraction()), timed=True)


def _nanoseconds_in(delay: Any) -> int | None:
    """The length of a `np.timedelta64`, or `None`. The type is tested by name to avoid importing NumPy."""
    return delay.astype("m8[ns]").item() if type(delay).__name__ == "timedelta64" else None


def seconds_in_unit(unit: str) -> Fraction | None:
    """The length of a unit, given by its name or as a duration; or `None` if it is neither.

    >>> seconds_in_unit("min"), seconds_in_unit("10s"), seconds_in_unit("10")
    (Fraction(60, 1), Fraction(10, 1), None)
    """
    try:
        seconds, timed = parse_delay(f"1{unit}" if unit in SECONDS_IN else unit)
    except OptionError:
        return None
    return seconds if timed and seconds > 0 else None


def decimal_places(value: Fraction) -> int:
    """How many digits `value` needs after the point."""
    for places in range(value.denominator.bit_length()):
        if 10**places % value.denominator == 0:
            return places
    raise OptionError(f"{value} has no exact decimal form. Write a decimal number.")


def format_number(value: Fraction) -> str:
    """The exact decimal spelling of `value`."""
    places = decimal_places(value)
    return format(Decimal(f"{int(value * 10**places)}e-{places}"), "f")


def spell_delay(value: Fraction, timed: bool) -> str:
    """A delay as text: days, hours and minutes, then the rest in the largest unit that it reaches.

    It is exact, and `parse_delay` reads it back.

    >>> [spell_delay(Fraction(s), timed=True) for s in ("0", "90", "1296008", "-5520", "0.25", "11.945")]
    ['0s', '1min 30s', '15d 8s', '-1h 32min', '250ms', '11.945s']
    """
    if not timed:
        return format_number(value)
    parts, rest = [], abs(value)
    for unit in ("d", "h", "min"):
        whole, rest = divmod(rest, SECONDS_IN[unit])
        if whole:
            parts.append(f"{whole}{unit}")
    if rest or not parts:
        unit = next((unit for unit in ("s", "ms", "us") if not rest or rest >= SECONDS_IN[unit]), "ns")
        parts.append(format_number(rest / SECONDS_IN[unit]) + unit)
    return "-" * (value < 0) + " ".join(parts)


def plain_delay(value: Fraction, timed: bool) -> int | float | str:
    """A delay for JSON results: a duration as text, and a bare number as a number."""
    if timed:
        return spell_delay(value, timed=True)
    return int(value) if value.denominator == 1 else float(value)
