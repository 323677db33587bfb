"""Options that are a share of something, or a number of things."""

from fractions import Fraction
from numbers import Integral

from chronoc.errors import OptionError


def share(value: float | Fraction | str, option: str, hint: str = "") -> Fraction:
    """The fraction from 0 to 1 that `value` stands for.

    >>> share(0.1, "--quorum"), share(1 / 3, "--quorum")
    (Fraction(1, 10), Fraction(1, 3))
    """
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = -1
    if not 0 <= number <= 1:
        raise OptionError(f"{option} cannot be {value}. Write a share from 0 to 1, such as 0.25.{hint}")
    simple = Fraction(number).limit_denominator(10**9)
    return simple if float(simple) == number else Fraction(str(number))


def require_positive(**options: object) -> None:
    """Refuse any of these that is given, and is not a whole number from 1 on."""
    for name, value in options.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
            raise OptionError(
                f"--{name.replace('_', '-')} cannot be {value!r}. Write a whole number, 1 or more."
            )
