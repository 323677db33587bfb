"""Forecasts in seeded streams."""

from collections import defaultdict

import chronoc
from tests.random_cases import random_chronicle
from tests.streaming.random_streams import CASES, case, expected, frame, incidents, pieces, rows_of


def test_each_forecast_has_one_outcome_at_most_and_a_true_one():
    came = 0
    for seed in range(CASES // 3):
        random, _, rows, lateness = case(seed)
        chronicle = random_chronicle(random, "AB", rich=False, bounded=True)
        watcher = chronoc.watch(chronicle, lateness=lateness, select="all", forecast=True, closed=True)
        results = [watcher.push(frame(piece)) for piece in pieces(random, rows)] + [watcher.close()]
        stories = defaultdict(list)
        for record in (r for result in results for r in result.records if r["kind"] == "forecast"):
            expected, seen = record["expected"], rows_of(record)
            stories[tuple(record["events"]), seen, expected["event"]].append(record["status"])
            dates = [
                row["time"]
                for number, row in enumerate(rows)
                if [row["event"], row["sequence"]] == [*expected["types"], record["sequence"]]
                and number not in seen
            ]
            if record["status"] == "came":
                assert expected["earliest"] <= record["came"]["time"] <= expected["latest"]
                assert record["came"]["time"] == rows[record["came"]["row"]]["time"] in dates
                came += 1
            elif record["status"] == "expired":
                assert not any(expected["earliest"] < date < expected["latest"] for date in dates), seed
        assert set(map(tuple, stories.values())) <= {("expected", "came"), ("expected", "expired")}, seed
    assert came > 20


def test_forecasts_in_the_whole_language_change_no_match():
    for seed in range(CASES // 2):
        random, chronicle, rows, lateness = case(seed)
        watcher = chronoc.watch(chronicle, lateness=lateness, forecast=True)
        results = [watcher.push(frame(piece)) for piece in pieces(random, rows)] + [watcher.close()]
        records = (record for result in results for record in result.records if record["kind"] != "forecast")
        assert incidents(records) == expected(chronicle, rows, "disjoint", closed=False)[0], seed
