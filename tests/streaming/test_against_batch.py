"""A stream, however it is shuffled and cut, against brute force on the whole log."""

import os
from collections import defaultdict
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Interval, Spec
from chronoc.streaming import sequence_times, tracker
from chronoc.streaming.sequence_times import SequenceTimes, StreamDelays
from tests.naive import recognition as naive
from tests.naive.streaming import late_rows, time_limits
from tests.random_cases import random_chronicle, random_rows
from tests.streaming.cases import spec_of

CASES = 48 * int(os.environ.get("CHRONOC_ROUNDS", 1))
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


def skewed(seed):
    """A case whose sequences' clocks are each off by a constant, in the same order of arrival."""
    random, chronicle, rows, lateness = case(seed)
    scale = random.choice([3, 40, 25_200, 10**9])
    offsets = {name: random.randint(-scale, scale) for name in sorted({row["sequence"] for row in rows})}
    # The log's period must not depend on how much has been read, or recognize would know more than a stream.
    ends = [{"time": sign * 2 * 10**9, "sequence": f"end{sign}", "event": "X"} for sign in (-1, 1)]
    rows = [{**row, "time": row["time"] + offsets[row["sequence"]]} for row in rows]
    return random, chronicle, [ends[0], *rows, ends[1]], lateness


@pytest.mark.parametrize("select", ["disjoint", "first", "all"])
def test_skewed_clocks_give_the_matches_of_recognize(select, tmp_path, monkeypatch):
    monkeypatch.setattr(sequence_times, "REMEMBERED", 1)
    matching, features = 0, set()
    for seed in range(CASES // 2):
        random, chronicle, rows, lateness = skewed(3 * seed + len(select))
        spec, records = Spec({"random": chronicle}), []
        options = {"lateness": lateness, "select": select, "checkpoint": tmp_path / f"{seed}.json"}
        watcher = chronoc.watch(spec, **options)
        for piece in pieces(random, rows):
            records += watcher.push(frame(piece)).records
            if random.random() < 0.3:
                watcher.save()
                del watcher
                watcher = chronoc.watch(spec, **options)
        found = incidents(records + watcher.close().records)
        assert found == expected(chronicle, rows, select, closed=False)[0], (seed, chronicle, rows)
        assert len(found) == chronoc.recognize(spec, frame(rows), select=select).to_frame().height
        if found:
            matching += 1
            features |= {"cooldown"} if chronicle.cooldown is not None else set()
            features |= {"absence" for count in chronicle.counts if count.max is not None}
    assert matching > CASES / 10 and features == {"cooldown", "absence"}


def test_many_skewed_sequences_that_come_and_go(monkeypatch):
    monkeypatch.setattr(sequence_times, "REMEMBERED", 3)
    absent = [{"type": "X", "after": "b", "to": "b + 6"}]
    spec = spec_of("a b", "a -> b in [1, 5]", absent=absent, cooldown=4)
    for seed, select in enumerate(["disjoint", "all", "first"]):
        random = Random(seed)
        offsets = [random.choice([0, 0, -3, 25_200, random.randint(-(10**8), 10**8)]) for _ in range(200)]
        rows = [
            {"time": n // 3 + offsets[name], "sequence": str(name), "event": random.choice("AABBX")}
            for n in range(3_000)
            for name in [n // 20 + random.randrange(6)]
        ]
        rows = [*rows, {"time": 10**9, "sequence": "end", "event": "X"}]
        watcher = chronoc.watch(spec, select=select)
        results = [watcher.push(frame(rows[begin : begin + 150])) for begin in range(0, len(rows), 150)]
        assert watcher.held < 300
        found = incidents(r for result in [*results, watcher.close()] for r in result.records)
        whole = chronoc.recognize(spec, frame(rows), select=select).to_frame()
        assert len(found) > 50
        assert {key: value[0] for key, value in found.items()} == {
            (a, b): repeats for a, b, repeats in whole.select("a.row", "b.row", "repeats").rows()
        }


def test_wild_dates_in_one_sequence_change_no_match_of_another():
    for seed in range(CASES // 3):
        random, chronicle, rows, _ = skewed(seed)
        for _ in range(12):
            date = random.choice([0, 0, 10**6, -(10**6), 5_000]) + random.randrange(9) + Fraction(1, 4)
            rows.insert(random.randrange(1, len(rows)), {"time": date, "sequence": "wild", "event": "A"})
        # Rows that agree on a wrong date do move time, so the others' deadlines are left out.
        chronicle, select = replace(chronicle, counts=(), cooldown=None), random.choice(["disjoint", "all"])
        watcher = chronoc.watch(chronicle, lateness=0, select=select, forecast=seed % 2 == 0)
        late = late_rows([(row["sequence"], row["time"]) for row in rows], lateness=0)
        rows = [row for n, row in enumerate(rows) if row["sequence"] == "wild" or n not in late]
        results = [watcher.push(frame(piece)) for piece in pieces(random, rows)] + [watcher.close()]
        found = incidents(r for result in results for r in result.records if r["kind"] == "match")
        whole = expected(chronicle, rows, select, closed=False)[0]
        tame = [{match for match in it if rows[match[0]]["sequence"] != "wild"} for it in (found, whole)]
        assert tame[0] == tame[1], (seed, chronicle, rows)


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


def watermarks(random, rows, lateness):
    """After each of some random batches: the number of rows so far, the late ones, and each watermark."""
    times = SequenceTimes(StreamDelays(*map(Fraction, (lateness, 10**6, 0, 10**8))), Clock())
    done, late = 0, []
    for piece in pieces(random, rows):
        names, dates = zip(*piece, strict=True)
        sequences = times.coded(Categorical.encode(pl.Series(names)))
        behind = times.read(EventLog.of(np.array(dates), Categorical.constant("A", len(piece)), sequences))
        late, done = late + (done + np.flatnonzero(behind > 0)).tolist(), done + len(piece)
        reached = times.advance(Interval()).reached.tolist()
        yield done, late, {times.names[code]: reached[code] for code in times.codes.tolist()}


def test_a_watermark_lies_between_its_own_rows_and_the_time_that_has_passed():
    moved = 0
    for seed in range(150):
        random = Random(seed)
        offsets = {name: random.choice([0, 0, -3, 500]) for name in "pqrs"}
        names = random.choices("pqrs", [1, 2, 5, 9], k=40)
        rows = [(name, 2 * n + offsets[name] - random.choice([0, 0, 1, 9])) for n, name in enumerate(names)]
        for done, late, reached in watermarks(random, rows, lateness=2):
            assert late == late_rows(rows[:done], lateness=2), seed
            for name, (own, most) in time_limits(rows[:done], lateness=2).items():
                assert own <= reached[name] + 2 <= most, seed
                moved += own < reached[name] + 2
    assert moved > 100


def test_where_clocks_agree_no_time_passes_the_latest_date():
    for seed in range(100):
        random = Random(seed)
        lateness, width = random.choice([0, 3, 8]), random.choice([1, 4, 30])
        dates = sorted(range(600), key=lambda date: date + random.randint(0, lateness))
        rows = [(str(n // random.choice([1, 50]) + random.randrange(width)), d) for n, d in enumerate(dates)]
        for done, late, reached in watermarks(random, rows, lateness):
            assert not late and max(reached.values()) + lateness <= max(dates[:done]), seed
