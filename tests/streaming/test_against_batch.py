"""A stream, however it is shuffled and cut, against brute force on the whole log."""

from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.logs.eventlog import EventLog
from chronoc.logs.labels import Labels
from chronoc.model import Spec
from chronoc.recognition.streaming import tracker
from chronoc.recognition.streaming.tracker import Tracker
from chronoc.recognition.streaming.watermark import Watermark
from tests.naive import recognition as naive
from tests.naive.streaming import verdicts
from tests.random_cases import log_of, random_chronicle, random_rows

CASES = 70
SCHEMA = {"sequence": pl.String, "time": pl.String, "event": pl.String, "host": pl.String, "level": pl.String}


def case(seed):
    """A chronicle, and rows in an order of arrival that keeps to the lateness. Some dates have decimals."""
    random = Random(seed)
    types, lateness = random.choice(["A", "AB", "AB", "ABC"]), random.choice([0, 0, 1, 3])
    rows = random_rows(random, 9 if types == "A" else 20, types, span=random.choice([4, 15, 30]))
    for row in rows:
        row["time"] += Fraction(1, 2) * (seed % 5 == 0 and random.random() < 0.2)
    rows.sort(key=lambda row: row["time"] + random.randint(0, lateness))
    return random, random_chronicle(random, types, bounded=True), rows, lateness


def pieces(random, rows):
    cuts = random.sample(range(len(rows)), min(len(rows), random.choice([1, 3, 8])))
    return [rows[begin:end] for begin, end in pairwise(sorted({0, *cuts, len(rows)}))]


def frame(rows):
    return pl.DataFrame([{**row, "time": str(float(row["time"]))} for row in rows], SCHEMA)


def rows_of(record):
    return tuple(event["row"] for event in record["events"].values())


def incidents(records):
    """What a batch run gives: each match, with its repeats and their last date."""
    found = {}
    for record in records:
        end = max(event["time"] for event in record["events"].values())
        assert (rows_of(record) in found) == (record["kind"] == "repeats")
        found[rows_of(record)] = record.get("repeats", 0), record.get("last", end)
    return found


def expected(chronicle, rows, select, closed):
    matches, undecided = naive.occurrences(chronicle, rows, closed)
    matches = naive.selected(matches, rows, select)
    if chronicle.cooldown is None:
        return {match: (0, naive.end_of(match, rows)) for match in matches}, undecided
    return {
        match: (repeats, last) for match, repeats, last in naive.folded(chronicle, matches, rows)
    }, undecided


@pytest.mark.parametrize("select", ["disjoint", "first", "all"])
def test_a_shuffled_stream_in_any_batches_gives_the_batch_result(select, monkeypatch):
    monkeypatch.setattr(tracker, "_FEW_ROWS", 2)
    matching = 0
    for seed in range(CASES):
        random, chronicle, rows, lateness = case(3 * seed + len(select))
        closed = random.random() < 0.25
        watcher = chronoc.watch(chronicle, lateness=lateness, select=select, closed=closed)
        results = [watcher.push(frame(piece)) for piece in pieces(random, rows)] + [watcher.close()]
        matches, undecided = expected(chronicle, rows, select, closed)
        assert incidents(r for result in results for r in result.records) == matches, (seed, chronicle, rows)
        assert watcher.undecided == {"random": len(undecided)}, (seed, chronicle, rows)
        matching += bool(matches)
    assert matching > CASES / 4


def test_the_core_alone_takes_pieces_of_time():
    for seed in range(2 * CASES):
        random, chronicle, rows, _ = case(5 * seed + 1)
        rows.sort(key=lambda row: row["time"])
        rows = [{**row, "time": int(row["time"]) // 2} for row in rows]  # so that many dates are equal
        select, log, found, done = (
            random.choice(["disjoint", "disjoint", "first", "all"]),
            log_of(rows),
            [],
            0,
        )
        core = Tracker(chronicle, select)
        for piece in pieces(random, rows):
            core.push(log.take(np.arange(done, done := done + len(piece), dtype=np.int32)))
            found.append(core.advance(Fraction(piece[-1]["time"])))
        found.append(core.close())
        numbers = [
            tuple(match) for part in found for match in part.log.row_numbers(part.positions).T.tolist()
        ]
        matches, undecided = expected(replace(chronicle, cooldown=None), rows, select, closed=False)
        assert (sorted(numbers), core.undecided) == (sorted(matches), undecided), (seed, chronicle, rows)


def test_a_checkpoint_between_any_two_batches_changes_nothing(tmp_path):
    for seed in range(CASES // 4):
        random, chronicle, rows, lateness = case(seed)
        select = random.choice(["disjoint", "first", "all"])
        options = {"lateness": lateness, "select": select, "forecast": seed % 2 == 0}
        spec, path = Spec({"random": chronicle}), tmp_path / f"{seed}.json"
        steady = chronoc.watch(spec, **options)
        for piece in pieces(random, rows):
            restarted = chronoc.watch(spec, checkpoint=path, **options)
            assert restarted.push(frame(piece)).records == steady.push(frame(piece)).records, seed
            restarted.save()
        restarted = chronoc.watch(spec, checkpoint=path, **options)
        assert (restarted.close().records, restarted.undecided) == (steady.close().records, steady.undecided)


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


def test_the_watermark_judges_rows_as_its_rules_say():
    for seed in range(100):
        random = Random(seed)
        dates = [n + random.choice([0, 0, 0, -2, -4, 90, -90]) for n in range(random.randint(1, 25))]
        watermark, found = Watermark(lateness=Fraction(2), max_leap=Fraction(30)), []
        for piece in pieces(random, dates):
            verdict = watermark.judge(EventLog.of(np.array(piece), Labels.constant("A", len(piece))))
            odd = dict.fromkeys(verdict.late, "late") | dict.fromkeys(verdict.leaps, "leap")
            found += [odd.get(place, "on time") for place in range(verdict.judged)]
            if verdict.judged < len(piece):
                break
        assert found == list(verdicts(dates, lateness=2, max_leap=30)), dates
