"""Networks and the changes to chronicles that must keep their meaning, against every dating on a grid."""

from fractions import Fraction
from itertools import combinations, product
from random import Random

import numpy as np
import pytest

from chronoc.errors import OptionError
from chronoc.model import Interval, Network, parse_delay
from chronoc.model.reduction import reduced
from tests.naive.recognition import occurrences
from tests.random_cases import random_chronicle, random_interval, random_rows


def test_distances_are_those_of_the_datings_in_whole_ticks():
    random, inconsistent = Random(0), 0
    for _ in range(150):
        edges = [(*random.sample(range(3), 2), random_interval(random)) for _ in range(3)]
        edges += [(0, other, Interval(Fraction(-4), Fraction(4))) for other in (1, 2)]
        datings = [
            dates
            for dates in product([0], range(-4, 5), range(-4, 5))
            if all(dates[j] - dates[i] in interval for i, j, interval in edges)
        ]
        most = datings and [
            [max(dates[j] - dates[i] for dates in datings) for j in range(3)] for i in range(3)
        ]
        assert Network(3, edges).distances(1) == (most or None), edges
        inconsistent += not datings
    assert 20 < inconsistent < 130


def test_a_reduced_chronicle_has_the_same_bounds_and_needs_each_constraint():
    random = Random(1)
    for chronicle in (random_chronicle(random, rich=False) for _ in range(200)):
        if chronicle.network.consistent:
            lean = reduced(chronicle)
            assert lean.bounds() == chronicle.bounds()
            size, edges = lean.network.size, lean.network.edges
            for (i, j, interval), others in zip(
                edges[::-1], combinations(edges, max(len(edges) - 1, 0)), strict=False
            ):
                assert Network(size, others).bound(i, j) != interval


def test_a_chronicle_and_its_log_match_alike_in_another_unit():
    random, matching = Random(2), 0
    for _ in range(200):
        chronicle, rows = random_chronicle(random), random_rows(random, size=10)
        slower = [row | {"time": 60 * row["time"]} for row in rows]
        found = occurrences(chronicle, rows, closed=True)
        assert (
            occurrences(chronicle.restated(lambda delay: 60 * delay, timed=False), slower, closed=True)
            == found
        )
        matching += bool(found[0])
    assert matching > 30


def test_numpy_s_time_deltas_are_delays():
    assert parse_delay(np.timedelta64(20, "s")) == parse_delay("20s")
    with pytest.raises(OptionError, match="NaT"):
        parse_delay(np.timedelta64("NaT", "s"))
