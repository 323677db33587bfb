"""In partitions on this machine, cut at random, every command answers as it does in memory."""

from random import Random

import pytest

from tests.partitioned.cases import (
    CHAIN,
    DATES,
    little_memory,
    random_case,
    random_frame,
    random_spec,
    written,
)


@pytest.mark.parametrize("seed", range(12))
def test_recognize(seed, same, tmp_path):
    random = Random(seed)
    spec, log = random_case(random, tmp_path, dates := list(DATES)[seed % len(DATES)], bounded=seed % 6 > 0)
    options = {"select": ["disjoint", "all", "disjoint", "first"][seed % 4], "closed": random.random() < 0.3}
    options |= random.choice(
        [{}, {}, {"since": 3, "until": 70} if "seconds" not in dates else {}, {"only": "s"}]
    )
    options |= random.choice(
        [{}, {"attribute": ["level", "file", "time"]}, {"count": True}, {"sequences": "unmatched"}]
    )
    same({"memory": little_memory(random)}, "recognize", spec, log, per="a", **options)


@pytest.mark.parametrize("seed", range(4))
def test_diagnose(seed, same, tmp_path):
    random = Random(seed)
    frame = random_frame(random)
    frame = frame.with_columns(time=DATES["decimal" if seed % 2 else "whole"])
    log = written(frame.with_columns(truth="c" + (frame["sequence"].hash() % 2).cast(str)), tmp_path, random)
    options = [{}, {"timeline": True, "hold": 2}, {"label": "truth"}, {"label_event": "D"}][seed % 4]
    same({"memory": little_memory(random)}, "diagnose", random_spec(random), log, **options)


@pytest.mark.parametrize("seed", range(4))
def test_tighten(seed, same, tmp_path):
    random = Random(seed)
    log = written(random_frame(random, types="ABC"), tmp_path, random)
    options = [{}, {"per": "b"}, {"quorum": 0.7}, {"per": "a", "quorum": 0.9}][seed % 4]
    same({"memory": little_memory(random)}, "tighten", CHAIN, log, **options)


@pytest.mark.parametrize(
    ("kind", "frequency", "options"),
    [
        ("serial", "windows", {"step": 2}),
        ("serial", "minimal", {}),
        ("serial", "head", {"top": 12}),
        ("serial", "sequences", {"min_count": 2, "tighten": True, "max_size": 2, "top": 6}),
        ("parallel", "minimal", {}),
        ("parallel", "nonoverlapping", {"in_all": True, "min_count": 1}),
        ("partial", "windows", {"since": -3}),
        ("stepwise", "head", {}),
    ],
)
def test_episodes(kind, frequency, options, same, tmp_path):
    random = Random(kind + frequency)
    log = written(random_frame(random, sequences=["s", "s", "s", "10", "9"]), tmp_path, random)
    options = {"kind": kind, "frequency": frequency, "min_count": 4, "max_size": 3} | options
    assert len(same({"memory": little_memory(random)}, "episodes", log, 4, **options)) > 3


def test_rules_in_all_sequences(same, tmp_path):
    log = written(random_frame(Random(0), sequences="st"), tmp_path, Random(0))
    assert len(same({"memory": 10_000}, "rules", log, 4, min_count=3, in_all=True, min_confidence=0.2))


def test_tighten_where_no_unit_s_occurrences_are_listed(same, tmp_path, monkeypatch):
    monkeypatch.setattr("chronoc.solving.tightening.occurrence_store.UNIT_ROWS", 0)
    log = written(random_frame(Random(0), sequences="pqrstu", types="ABC"), tmp_path, Random(0))
    same({"memory": 10_000}, "tighten", CHAIN, log)
