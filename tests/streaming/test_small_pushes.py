"""The fast path of small pushes, against the usual path: the same records at the same push."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.logs.plain_values import ExactFloat
from chronoc.model import Spec
from chronoc.streaming import buffered_search, plain_rows, sequence_times
from chronoc.streaming.small_pushes import SmallPushes
from tests.conformance.cases import random_rule, rule_with_sliding_counts
from tests.random_cases import random_rows
from tests.streaming.cases import REPLY, spec_of, told


@pytest.fixture
def fast_pushes(monkeypatch):
    """The results of the pushes that took the fast path."""
    taken, push = [], SmallPushes.push

    def spy(self, rows):
        if result := push(self, rows):
            taken.append(result)
        return result

    monkeypatch.setattr(SmallPushes, "push", spy)
    return taken


def both_paths(spec, pushes, **options):
    """What each path tells. An iterator of rows always takes the usual one."""
    stories = []
    for wrapped in (
        lambda rows: rows,
        lambda rows: rows.lazy() if isinstance(rows, pl.DataFrame) else iter(rows),
    ):
        watcher, results = chronoc.watch(spec, **options), []
        results += [watcher.push(wrapped(rows)) for rows in pushes]
        results.append(watcher.close())
        for result in filter(None, results):
            assert repr(result.records) == repr(
                [json.loads(it, parse_float=ExactFloat) for it in result.lines]
            )
        stories.append(([sorted(result.lines) if result else [] for result in results], watcher.undecided))
    return stories


def random_case(seed):
    """A rule, its pushes and its options. Most cases have only tests and cells that the buffer can decide."""
    random = Random(seed)
    rule = rule_with_sliding_counts(random) if seed % 10 == 9 else random_rule(random, bounded=True)
    rule = replace(rule, trigger=rule.trigger if seed % 3 == 0 or seed % 10 == 9 else None)
    if seed % 4:
        counts = tuple(replace(count, same=None, compare=(), distinct=None) for count in rule.counts)
        cooldown, throttle = (Fraction(random.randint(0, 6)) if random.random() < 0.3 else None for _ in "ct")
        same = random.choice([(), (), ("host",), ("host", "level")])
        rule = replace(rule, counts=counts, compare=(), same=same, cooldown=cooldown, throttle=throttle)
    lateness, log = random.choice([0, 0, 2]), random_rows(random, 40, "ABC", span=random.choice([12, 50]))
    log.sort(key=lambda row: row["time"] + random.randint(0, lateness) + 9 * (random.random() < 0.03))
    levels = random.choice([[1, 2, 2, 3, None], [1.5, 2.0, 2.0, None], ["1", "2", "2", "high", ""], None])
    log = [{**row, "level": random.choice(levels) if levels else row["level"]} for row in log]
    size = random.choice([1, 2, 4])
    pushes = [log[begin : begin + size] for begin in range(0, len(log), size)]
    if seed % 2:
        pushes = list(pl.DataFrame(log).iter_slices(size))
    options = {"lateness": lateness, "closed": seed % 5 == 0}
    return rule, pushes, options | {"select": random.choice(["disjoint"] * 6 + ["all", "first"])}


def test_both_paths_tell_the_same_at_each_push(fast_pushes, monkeypatch):
    monkeypatch.setattr(buffered_search, "NEW_ROWS", 10)
    monkeypatch.setattr(sequence_times, "REMEMBERED", 1)
    kinds = set()
    for seed in range(30 * int(os.environ.get("CHRONOC_ROUNDS", 1))):
        rule, pushes, options = random_case(seed)
        fast, usual = both_paths(Spec({rule.name: rule}), pushes, **options)
        assert fast == usual, (seed, rule, pushes)
        kinds |= {line.split('"')[3] for lines in fast[0] for line in lines}
    assert len(fast_pushes) > 100 and kinds >= {"match", "violation", "late"}


@pytest.mark.parametrize(
    ("more", "kind"),
    [
        ({"cooldown": 6, "throttle": 20}, "repeats"),
        ({"absent": [{"type": "X", "after": "a", "to": "a + 7", "where": {"size": {"min": 2}}}]}, "match"),
        ({"trigger": "a"}, "violation"),
    ],
)
def test_a_rule_with_a_key_needs_its_monitor_only_for_deadlines(more, kind, monkeypatch):
    random, asked, push = Random(3), [], buffered_search.BufferedSearch.push

    def spy(*arguments):
        asked.append((records := push(*arguments)) is None)
        return records

    monkeypatch.setattr(buffered_search.BufferedSearch, "push", spy)
    monkeypatch.setattr(buffered_search, "NEW_ROWS", 25)
    cells = {"event": "AABBBX", "address": ["192.168.100.200", "10.0.0.1", "10.0.0.1", None], "size": [1, 2]}
    log = [{"time": n, **{name: random.choice(some) for name, some in cells.items()}} for n in range(120)]
    spec = spec_of("a b", "a -> b in [1, 5]", same=["address"], **more)
    fast, usual = both_paths(spec, [log[begin : begin + 4] for begin in range(0, len(log), 4)])
    assert fast == usual and f'"kind":"{kind}"' in str(fast)
    assert len(asked) == 29 and any(asked) == (kind == "violation") and not all(asked)


@pytest.mark.parametrize(
    "cells", [[1, "1", 1], ["3", "3.0", "3"], ["true", "TRUE", "true"], ["a", " a", "a"]]
)
def test_a_key_that_is_written_in_two_ways_is_one_key(cells):
    log = [(0, "X", cells[0]), (1, "A", cells[0]), (2, "B", cells[1]), (3, "A", cells[1]), (4, "B", cells[2])]
    watcher = chronoc.watch(spec_of("a b", "a -> b in [1, 5]", same=["user"]))
    found = [told(watcher.push(dict(zip(("time", "event", "user"), row, strict=True)))) for row in log]
    assert found == [[], [], [("match", 1, 2)], [], [("match", 3, 4)]]


START = datetime(2026, 3, 1)
DATES = {
    "whole": lambda n: n,
    "halves": lambda n: n / 2 + 0.5,
    "epoch": lambda n: 1_700_000_000.1234567 + n,
    "naive": lambda n: START + timedelta(seconds=n),
    "aware": lambda n: START.replace(tzinfo=UTC) + timedelta(seconds=n),
}
CONTAINERS = {
    "tuples": lambda rows: rows,
    "sequence first": lambda rows: [(name, kind, date) for date, kind, name in rows],
    "pairs": lambda rows: [row[:2] for row in rows],
    "mappings": lambda rows: [dict(zip(("time", "event", "sequence"), row, strict=True)) for row in rows],
    "frame": lambda rows: pl.DataFrame(rows, ["time", "event", "sequence"], orient="row"),
}


@pytest.mark.parametrize(
    ("dates", "container"),
    [("whole", name) for name in CONTAINERS]
    + [(name, it) for name in list(DATES)[1:] for it in ("tuples", "frame")],
)
def test_each_shape_of_push_is_read_as_the_log_reader_reads_it(dates, container, fast_pushes, monkeypatch):
    monkeypatch.setattr(plain_rows, "_HASHED_ROWS", 2)
    log = [(DATES[dates](n), "ABX"[n % 3], "st"[n // 6 % 2]) for n in range(15)]
    pushes = [CONTAINERS[container](log[begin : begin + 3]) for begin in range(0, 15, 3)]
    wording = {"severity": "minor", "labels": {"team": "noc"}, "description": "An answer."}
    spec = spec_of("a b", "a -> b in (0s, 5s]", **wording)
    spec["chronicles"]["c"]["events"]["b"] = ["B", "C"]
    fast, usual = both_paths(spec, pushes, unit="s")
    assert fast == usual and sum(map(len, fast[0])) == 5 and len(fast_pushes) == 4


@pytest.mark.parametrize(
    "odd",
    [(3, " B ", "s"), (3, "B", "s "), (3.25, "B", "s"), ("3", "B", "s"), (None, "B", "s"), (3, "B", None)],
)
def test_a_row_that_is_not_plain_takes_the_usual_path(odd):
    pushes = [[(0, "X", "s")], [(1, "A", "s")], [odd], [(4, "A", "s")], [(5, "B", "s")], [(6, "B", "s")]]
    fast, usual = both_paths(REPLY, pushes)
    assert fast == usual and any(fast[0])


def test_waiting_saving_and_reloading_see_every_row(tmp_path):
    spec = spec_of("a b", "a -> b in [1, 5]", trigger="a")
    watcher = chronoc.watch(spec, unit="s", checkpoint=tmp_path / "state.json")
    for row in [(0, "X"), (1, "A"), (2, "B"), (3, "A")]:
        watcher.push([row])
    watcher.reload(spec)
    watcher.push([(4, "X")])
    watcher.push([(5, "A")])
    watcher.save()
    watcher = chronoc.watch(spec, unit="s", checkpoint=tmp_path / "state.json")
    watcher.push([(6, "X")])
    [match] = watcher.push([(7, "B")]).records
    assert match["events"] == {"a": {"time": 3, "row": 3}, "b": {"time": 7, "row": 7}}
    watcher.push([(8, "A")])
    assert told(watcher.wait("9s")) == [("violation", 8)]


def test_a_caller_may_reuse_what_it_pushed():
    watcher, users = chronoc.watch(spec_of("a b", "a -> b in [1, 5]", same=["user"])), np.zeros(1, np.int64)
    found = []
    for date, (kind, users[0]) in enumerate([("X", 0), ("A", 1), ("A", 2), ("B", 2)]):
        found += told(watcher.push(pl.DataFrame({"time": [date], "event": [kind], "user": users})))
    assert found == [("match", 2, 3)]


def test_pushes_that_outgrow_the_buffer_among_sequences_that_come_and_go(fast_pushes, monkeypatch):
    monkeypatch.setattr(buffered_search, "NEW_ROWS", 10)
    monkeypatch.setattr(sequence_times, "REMEMBERED", 3)
    random, dates = np.random.default_rng(0), np.arange(4_000)
    names = "é" + pl.Series(dates // 40 + random.integers(0, 3, len(dates))).cast(pl.String)
    log = pl.DataFrame({"time": dates, "event": random.choice(list("ABX"), len(dates)), "sequence": names})
    fast, usual = both_paths(REPLY, list(log.iter_slices(400)))
    assert fast == usual and len(fast_pushes) == 9
    assert sum(map(len, fast[0])) == chronoc.recognize(REPLY, log, count=True)["c"].count > 100
