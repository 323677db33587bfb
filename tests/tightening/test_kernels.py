"""The kernels that fit boxes, one by one: the search as a whole is exact even if they guess badly."""

import numpy as np
import pytest

from chronoc.solving.tightening import boxes
from tests.naive import tightening as naive

pytestmark = pytest.mark.parametrize("seed", range(20))


def random_units(seed):
    random = np.random.default_rng(seed)
    return [random.integers(-20, 21, (size, 3)) for size in random.integers(1, 4, 6)]


def test_each_unit_s_nearest_occurrence_and_its_required_sides(seed):
    units = random_units(seed)
    table, box = boxes.DelayTable.joined(units), boxes.hull(boxes.boxes_of(units[0]))
    excess, rows = boxes.nearest(table, box)
    assert excess.tolist() == [min(naive.excess(delays, box) for delays in unit) for unit in units]
    assert excess.tolist() == [naive.excess(delays, box) for delays in table.delays[rows]]
    assert boxes.required_sides(table).tolist() == [[*unit.min(axis=0), *-unit.max(axis=0)] for unit in units]


def test_the_shortest_spans_that_meet_enough_units(seed):
    table, needed = boxes.DelayTable.joined(random_units(seed)), seed % 6 + 1
    delays, owners = table.delays[:, 0], table.owners()
    lows, highs = boxes.meeting_spans(delays, owners, needed)
    shortest = {low: highs[lows == low].min() for low in lows}
    assert shortest
    assert shortest == naive.meeting_spans(delays.tolist(), owners.tolist(), needed)


def test_trimming_drops_what_saves_most_for_each(seed):
    # No two sides are equal, so the order in which ties are dropped plays no part.
    sides = np.random.default_rng(seed).choice(10_000, (12, 4), replace=False)
    assert boxes.trimmed_hull(sides, seed % 7).tolist() == naive.peeled(sides.tolist(), seed % 7)
