from fractions import Fraction
from math import ceil
from random import Random

import pytest

from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.tightening import log_units, prices, search
from chronoc.solving.tightening.boxes import boxes_of
from chronoc.solving.tightening.tightened import tightened
from tests.naive.tightening import choices, least_width, units_of
from tests.random_cases import log_of, random_chronicle, random_rows

CASES = 25


def cases(seed):
    """Chronicles in the whole language, each with a log in which a few units match."""
    random = Random(seed)
    while True:
        chronicle = random_chronicle(random, rich=random.random() < 0.6)
        per = random.choice([None, None, random.choice(chronicle.events).name])
        sequences = range(random.randint(1, 3) if per else random.randint(3, 7))
        scale = random.choice([1, 1, 1, 2])
        rows = [
            {**row, "time": row["time"] * scale + 1, "sequence": f"s{number}"}
            for number in sequences
            for row in random_rows(random, size=9)
        ]
        if len(chronicle.events) > 1 and len(rows) < 32:
            units = units_of(chronicle, rows, per)
            if len(units) > 2 and choices(units) < 4_000:
                yield chronicle, rows, per, units


def first_matches(units):
    return boxes_of(units._table.delays).max(axis=0)


@pytest.mark.parametrize("quorum", [Fraction(1), Fraction(3, 5)])
@pytest.mark.parametrize("listed", [log_units.UNIT_ROWS, 3, 0], ids=["listed", "mixed", "bursts"])
def test_the_width_is_the_least(monkeypatch, quorum, listed):
    monkeypatch.setattr(log_units, "UNIT_ROWS", listed)
    # A poor start leaves the work to the solver.
    monkeypatch.setattr(log_units.LogUnits, "first_cover", first_matches)
    monkeypatch.setattr(search, "FEWEST_PRICED", 1 if listed else 30)
    monkeypatch.setattr(prices, "_ROUNDS", 40)
    for _, (chronicle, rows, per, units) in zip(range(CASES), cases(f"{quorum} {listed}"), strict=False):
        result = tightened(Recognizer(log_of(rows)), chronicle, per, quorum)
        assert result.width == result.lower_bound == least_width(units, quorum), (chronicle, rows, per)
        kept = units_of(result.chronicle, rows, per)
        assert result.covered == len(kept) >= ceil(quorum * len(units))
        assert all(kept[unit] <= units[unit] for unit in kept)
        assert sum(bound["max"] - bound["min"] for bound in result.chronicle.bounds()) == result.width
        left_out = {int(row) if per else rows[row]["sequence"] for row in result.left_out}
        assert left_out == units.keys() - kept.keys()
