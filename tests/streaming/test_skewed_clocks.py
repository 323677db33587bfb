"""Streams whose sequences have different clocks, against brute force."""

from dataclasses import replace
from fractions import Fraction
from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.logs.categorical import Categorical
from chronoc.logs.clock import Clock
from chronoc.logs.eventlog import EventLog
from chronoc.model import Interval, Spec
from chronoc.streaming import sequence_times
from chronoc.streaming.sequence_times import SequenceTimes, StreamDelays
from tests.naive.streaming import late_rows, time_limits
from tests.streaming.cases import spec_of
from tests.streaming.random_streams import CASES, expected, frame, incidents, pieces, skewed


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
