from fractions import Fraction
from itertools import product
from math import ceil
from random import Random

import numpy as np
import pytest

from chronoc.recognition.recognizer import Recognizer
from chronoc.solving.solver import Budget
from chronoc.solving.tightening import branching, lagrangian, search
from chronoc.solving.tightening.boxes import DelayTable, boxes_of, nearest, width
from chronoc.solving.tightening.occurrence_store import UNIT_ROWS, OccurrenceStore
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


def first_matches(store):
    return boxes_of(store._table.delays).max(axis=0)


@pytest.mark.parametrize(
    ("quorum", "branching_after"), [(Fraction(1), 9), (Fraction(1), 0), (Fraction(3, 5), 9)]
)
@pytest.mark.parametrize("listed", [UNIT_ROWS, 3, 0], ids=["listed", "mixed", "bursts"])
def test_the_width_is_the_least(monkeypatch, quorum, branching_after, listed):
    monkeypatch.setattr(search, "BRANCHING_AFTER", branching_after)
    monkeypatch.setattr("chronoc.solving.tightening.occurrence_store.UNIT_ROWS", listed)
    # A poor start leaves the work to the solver.
    monkeypatch.setattr(OccurrenceStore, "first_cover", first_matches)
    monkeypatch.setattr(search, "MIN_RELAXED_UNITS", 1 if listed else 30)
    monkeypatch.setattr(lagrangian, "_ROUNDS", 40)
    for _, (chronicle, rows, per, units) in zip(range(CASES), cases(f"{quorum} {listed}"), strict=False):
        result = tightened(Recognizer(log_of(rows)), chronicle, per, quorum)
        assert result.width == result.lower_bound == least_width(units, quorum), (chronicle, rows, per)
        kept = units_of(result.chronicle, rows, per)
        assert result.covered == len(kept) >= ceil(quorum * len(units))
        assert all(kept[unit] <= units[unit] for unit in kept)
        assert sum(bound["max"] - bound["min"] for bound in result.chronicle.bounds()) == result.width
        left_out = {int(row) if per else rows[row]["sequence"] for row in result.left_out}
        assert left_out == units.keys() - kept.keys()


def test_branching_finds_the_narrowest_box(monkeypatch):
    monkeypatch.setattr(branching, "_CELLS_PER_CALL", 5)
    random, nothing = np.random.default_rng(0), np.full(6, -20)
    for _ in range(60):
        units = [random.integers(-6, 7, (size, 3)) for size in random.integers(1, 5, 5)]
        least = min(int(np.ptp(choice, axis=0).sum()) for choice in product(*units))
        table = DelayTable.joined(units)
        bound, box = branching.branch_and_bound(table, nothing, 0, 40, Budget(9), effort=9)
        assert (bound, width(box), nearest(table, box)[0].max()) == (least, least, 0)
        assert branching.branch_and_bound(table, nothing, 0, least - 1, Budget(9), effort=9) == (least, None)
        assert branching.branch_and_bound(table, nothing, 0, 40, Budget(9), effort=1e-7)[0] <= least
