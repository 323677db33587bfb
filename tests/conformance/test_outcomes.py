"""The outcome of each trigger, against brute force."""

from random import Random

import numpy as np
import pytest

from chronoc.recognition.problem import Windows
from chronoc.recognition.recognizer import Recognizer
from chronoc.recognition.triggers import OUTCOMES, trigger_outcomes
from tests.conformance.cases import random_rule, rule_with_sliding_counts
from tests.naive.conformance import outcomes
from tests.random_cases import log_of, random_rows


def by_row(found):
    return {row: OUTCOMES[code] for row, code in zip(found.positions.tolist(), found.outcomes, strict=True)}


def agrees_with_brute_force(seed, most_events=3):
    random = Random(seed)
    rule, rows, closed = random_rule(random, most_events), random_rows(random), random.random() < 0.1
    if seed % 3 == 0:
        rule, rows = rule_with_sliding_counts(random), random_rows(random, types="ACC", span=8)
    log, windows, observed = log_of(rows), None, None
    if not closed and random.random() < 0.3:
        first, last = int(log.observed.min), int(log.observed.max)
        ends = {name: random.randint(max(first, last - 4), last) for name in log.sequences.names}
        for row in rows:
            ends[row["sequence"]] = max(ends[row["sequence"]], row["time"])
        lag = last - np.array(list(ends.values()))
        windows, observed = Windows(lag, lag, lag), lambda name: (first, ends[name])
    found = trigger_outcomes(Recognizer(log, closed, windows), rule)
    assert by_row(found) == outcomes(rule, rows, closed, observed), seed
    met = found.positions[found.outcomes == 0]
    assert found.matches.positions[rule.positions[rule.trigger]].tolist() == met.tolist()


@pytest.mark.parametrize("first", range(0, 180, 60))
def test_outcomes_equal_those_of_brute_force(first):
    for seed in range(first, first + 60):
        agrees_with_brute_force(seed)
