"""Random cells for attributes: ones that meet conditions, and ones that compare as asked with others."""

from collections.abc import Sequence
from ipaddress import ip_network

import numpy as np
import polars as pl
from numpy.random import Generator

from chronoc.jit import Floats
from chronoc.logs.cells import as_numbers, passes
from chronoc.model import Comparison, Condition
from chronoc.model.chronicle import MIRRORED
from chronoc.solving.checking.regex_samples import candidate_texts

_CHOICES = 200
"""How many values an attribute takes, unless its conditions allow fewer."""


def random_cells(conditions: Sequence[Condition], size: int, numeric: bool, random: Generator) -> pl.Series:
    """Cells that meet all the conditions. They are empty if no value that was tried does."""
    tests = [test for condition in conditions for test in (condition, condition.negated) if test]
    ends = [
        end for test in tests if test.range for end in (test.range.min, test.range.max) if end is not None
    ]
    plain = [str(number) if numeric else f"v{number}" for number in range(1, _CHOICES + 1)]
    candidates = [value for test in tests for value in test.values or ()]
    candidates += candidate_texts([test.matches for test in tests if test.matches], ends)
    for network in (ip_network(text) for test in tests for text in test.subnets):
        candidates += [str(network[place]) for place in range(min(network.num_addresses, _CHOICES))]
        candidates += [f"{block}.{host}" for block in ("192.0.2", "203.0.113") for host in range(1, 255, 5)]
    if ends:
        low, high = float(min(ends)), float(max(ends))
        margin = max(abs(low), abs(high), 1) / 2
        numbers = np.append(
            np.linspace(low, high, _CHOICES), np.linspace(low - margin, high + margin, _CHOICES)
        )
        candidates += number_cells(
            np.append(numbers.round(0 if high - low > 20 else 2), [low, high])
        ).to_list()
    for texts in (candidates, plain):
        choices = pl.Series(texts, dtype=pl.String).unique(maintain_order=True)
        for condition in conditions:
            choices = choices.filter(passes(choices, condition))
        if len(choices):
            return choices.gather(random.integers(len(choices), size=size))
    return pl.repeat(None, size, dtype=pl.String, eager=True)


def number_cells(numbers: Floats) -> pl.Series:
    return pl.Series(numbers, nan_to_null=True).round(6).cast(pl.String).str.strip_suffix(".0")


def compared_with(other: pl.Series, comparison: Comparison, side: str, random: Generator) -> pl.Series | None:
    """Cells for the `left` or `right` side that make the comparison hold. None if almost any will do."""
    if comparison.operator == "!=" or comparison.factor == 0:
        return None
    if not comparison.numeric:
        return other
    factor, offset = float(comparison.factor or 1), float(comparison.offset)
    operator = comparison.operator if side == "left" or factor < 0 else MIRRORED[comparison.operator]
    numbers = as_numbers(other).cast(pl.Float64).to_numpy()
    limit = factor * numbers + offset if side == "left" else (numbers - offset) / factor
    # Differences of every size are tried, since conditions on the attribute may allow only small ones.
    difference = np.floor(100 ** random.random(len(other))) - ("=" in operator)
    return number_cells(limit + {"<": -1, ">": 1, "=": 0}[operator[0]] * difference)
