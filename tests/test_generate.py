"""Generated logs hold exactly what their ground truth says."""

from pathlib import Path

import polars as pl
import pytest
import yaml

import chronoc

ROOT = Path(__file__).parents[1]
BUNDLED = [
    (path, name) for path in sorted((ROOT / "specs").glob("*.yaml")) for name in chronoc.load(path).chronicles
]
LANGUAGE = yaml.safe_load((ROOT / "tests/cases/language.yaml").read_text())
PAIR = chronoc.chronicle("pair", {"a": "A", "b": "B"}, ["a -> b in [100, 200]"])


def assert_finds_what_was_planted(spec, name):
    log = chronoc.generate(spec, chronicle=name, matches=12, near_misses=4, seed=3).to_frame()
    found = chronoc.recognize(spec, log, chronicle=name, closed=True).to_frame()
    rows = found.select(pl.nth(found.columns.index(next(c for c in found.columns if c.endswith(".row")))))
    planted = log[rows.to_series()]
    assert (planted.height, planted["instance"].n_unique(), planted["near_miss"].any()) == (12, 12, False)


@pytest.mark.parametrize(("path", "name"), BUNDLED, ids=[name for _, name in BUNDLED])
def test_each_bundled_chronicle(path, name):
    assert_finds_what_was_planted(path, name)


@pytest.mark.parametrize("case", LANGUAGE, ids=lambda case: case["name"])
def test_each_part_of_the_language(case):
    spec = chronoc.loads("chronicles:\n" + "".join(f"  {line}\n" for line in case["chronicles"].splitlines()))
    assert_finds_what_was_planted(spec, list(spec.chronicles)[-1])


def test_a_spec_for_raw_lines_reads_its_generated_table(cli, tmp_path):
    spec, log = ROOT / "specs/bgp_clear.yaml", tmp_path / "simulated.csv"
    assert cli("generate", spec, "--chronicle", "bgp_clear", "--matches", 7, "-o", log).status == 0
    assert chronoc.recognize(spec, log, closed=True)["bgp_clear"].count == 7


def test_matches_fill_their_bounds_and_near_misses_lie_just_outside():
    log = chronoc.generate(PAIR, matches=500, near_misses=100, noise=0.25).to_frame()
    delay = pl.col("time").filter(event="B").first() - pl.col("time").filter(event="A").first()
    delays = log.drop_nulls("planted").group_by("instance", "near_miss").agg(delay=delay)
    inside, outside = (set(delays.filter(near_miss=flag)["delay"]) for flag in (False, True))
    assert {100, 200} <= inside <= set(range(100, 201)) and len(inside) > 90
    assert outside == {*range(95, 100), *range(201, 206)}
    assert log["planted"].null_count() == log.height // 4


def test_an_unbounded_chronicle_gets_a_sequence_for_each_instance():
    bare = chronoc.chronicle("bare", {"a": "A", "b": "B"}, ["a -> b"])
    log = chronoc.generate(bare, matches=7, near_misses=9).to_frame()
    assert (log["sequence"].n_unique(), chronoc.recognize(bare, log)["bare"].count) == (16, 7)
    with pytest.raises(chronoc.SpecError, match="instances combine"):
        chronoc.generate(bare, matches=7, near_misses=9, sequences=1)


def test_a_seed_repeats_and_mine_recovers_the_chronicle():
    logs = [chronoc.generate(ROOT / "specs/network.yaml", chronicle="data_loss", seed=s) for s in (1, 1, 2)]
    first, again, other = (log.to_frame() for log in logs)
    assert first.equals(again) and not first.equals(other)
    best = next(iter(chronoc.mine(first["sequence", "time", "event"]).spec.chronicles.values()))
    assert set(best.types) == {"PKT_DROP", "RETRANSMIT", "ACK_TIMEOUT"}


@pytest.mark.parametrize("options", [{"noise": 1}, {"matches": -1}, {"sequences": 0}, {"matches": 10**9}])
def test_a_wrong_request_is_refused(options):
    with pytest.raises(chronoc.ChronocError, match=next(iter(options))):
        chronoc.generate(PAIR, **options)


def test_an_impossible_chronicle_is_refused():
    never = chronoc.chronicle("never", {"a": "A", "b": "B"}, ["a -> b in [1, 2]", "b -> a in [1, 2]"])
    with pytest.raises(chronoc.SpecError, match="no match"):
        chronoc.generate(never)
