"""The nearest miss of each violated trigger, against brute force."""

from dataclasses import replace
from itertools import product
from random import Random

import pytest

import chronoc
from tests.conformance.cases import random_rule
from tests.naive.recognition import agree, selects
from tests.random_cases import log_of, random_rows


def cost(rule, rows, chosen):
    """The number of events that are missing, then the total by which bounds are missed."""
    dates = {name: rows[n]["time"] for name, n in zip(rule.positions, chosen, strict=True) if n is not None}
    delays = [
        (dates[c.end] - dates[c.start], c.interval)
        for c in rule.constraints
        if {c.start, c.end} <= set(dates)
    ]
    delays += [(max(dates.values()) - min(dates.values()), rule.within)] if rule.within else []
    past = sum(max(delay - bound.max, 0) for delay, bound in delays if bound.max is not None)
    short = sum(max(bound.min - delay, 0) for delay, bound in delays if bound.min is not None)
    return chosen.count(None), past + short


def least_cost(rule, rows, trigger):
    def choices(event):
        fitting = (
            n
            for n, row in enumerate(rows)
            if selects(event.selector, row) and agree([row, rows[trigger]], ["sequence", *rule.same])
        )
        return [trigger] if event.name == rule.trigger else [None, *fitting]

    return min(
        cost(rule, rows, chosen)
        for chosen in product(*map(choices, rule.events))
        if len({*chosen} - {None}) == len(chosen) - chosen.count(None)
    )


@pytest.mark.parametrize("first", [0, 50])
def test_a_miss_has_the_fewest_missing_events_and_the_least_excess(first):
    for seed in range(first, first + 50):
        random = Random(seed)
        rule = replace(random_rule(random, most_events=2 + seed % 3), counts=(), compare=())
        rows = random_rows(random, span=25)
        frame = chronoc.conform(rule, log_of(rows), closed=True).to_frame(reasons=True)
        for row in frame.iter_rows(named=True):
            chosen = tuple(row.get(f"{name}.row", row["row"]) for name in rule.positions)
            assert cost(rule, rows, chosen) == least_cost(rule, rows, row["row"]), seed
            assert (row["outcome"] == "violated") == bool(row["fault"]) == bool(row["reason"]), seed
