"""Tightening by trying every choice of one match in each unit."""

from itertools import combinations, product
from math import ceil, prod

from tests.naive.recognition import occurrences


def units_of(chronicle, rows, per=None):
    """The distinct delays of the matches of each sequence, or of each row of the event `per`."""
    units = {}
    for match in occurrences(chronicle, rows)[0]:
        unit = rows[match[0]]["sequence"] if per is None else match[chronicle.positions[per]]
        delays = tuple(
            rows[later]["time"] - rows[earlier]["time"] for earlier, later in combinations(match, 2)
        )
        units.setdefault(unit, set()).add(delays)
    return units


def choices(units):
    return prod(len(delays) + 1 for delays in units.values())


def least_width(units, quorum=1):
    return min(
        sum(max(pair) - min(pair) for pair in zip(*chosen, strict=True))
        for kept in combinations(units.values(), ceil(quorum * len(units)))
        for chosen in product(*kept)
    )
