from itertools import pairwise
from math import comb
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
import pytest
import yaml

import chronoc

CASES = yaml.safe_load((Path(__file__).parents[1] / "cases" / "recognition.yaml").read_text())


def spec_of(**chronicle):
    return {"version": 1, "chronicles": {"c": chronicle}}


def count(log, select="all", **chronicle):
    return chronoc.recognize(spec_of(**chronicle), log, select=select)["c"].count


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_faults_of_other_tools(case, tmp_path):
    body = "".join(f"    {line}\n" for line in case["chronicle"].splitlines())
    (spec := tmp_path / "spec.yaml").write_text(f"version: 1\nchronicles:\n  c:\n{body}")
    (log := tmp_path / "log.csv").write_text(case["log"])
    for select, expected in case["counts"].items():
        found = chronoc.recognize(spec, log, select=select).to_dict()["chronicles"]["c"]
        assert (found["count"], len(found["occurrences"])) == (expected, expected)
        assert found["undecided"] == case.get("undecided", 0)


@pytest.mark.parametrize("select", ["disjoint", "first", "all"])
def test_partial_matches_do_not_pile_up(select):
    """Anything worse than linear would not end."""
    ticks = np.arange(1_000_000)
    log = pl.DataFrame({"time": np.append(ticks, -50), "event": ["A"] * len(ticks) + ["B"]})
    events, gaps = {"a": "A", "b": "A", "c": "B"}, ["a -> b in [1, 10]", "b -> c in [1, 10]"]
    assert count(log, select, events=events, constraints=gaps) == 0
    types = pl.Series(["A", "B", "C"]).gather(np.random.default_rng(0).integers(0, 3, len(ticks)))
    chain = {"events": dict(zip("abcd", "ABCD", strict=True)), "constraints": ["a -> b", "b -> c", "c -> d"]}
    log = pl.DataFrame({"time": ticks, "event": types})
    assert count(log, select, **chain) == 0
    assert count(pl.concat([pl.DataFrame({"time": [0], "event": ["D"]}), log]), select, **chain) == 0


def test_a_count_can_pass_64_bits():
    log = pl.DataFrame({"time": np.arange(20_000), "event": "A"})
    names = list("abcdefgh")
    chain = {"events": dict.fromkeys(names, "A"), "constraints": [f"{a} -> {b}" for a, b in pairwise(names)]}
    result = chronoc.recognize(spec_of(**chain), log, select="all")
    assert result["c"].count == comb(20_000, 8) > 2**64
    assert next(result.batches())["h.row"][0] == 7
    with pytest.raises(chronoc.LimitError, match="batches"):
        result.to_dict()


def test_interchangeable_events_need_no_search():
    log = pl.DataFrame({"time": np.repeat(np.arange(5_000) * 100, 11), "event": "A"})
    twelve = {"events": {f"e{n}": "A" for n in range(12)}, "within": 10}
    assert [count(log, select, **twelve) for select in ("disjoint", "all")] == [0, 0]
    assert list(chronoc.recognize(spec_of(**twelve), log, select="all").to_frame()["sequence"]) == []
    assert count(log, "disjoint", **twelve | {"within": 100}) == len(log) // 12


def test_extreme_dates_and_bounds_do_not_wrap():
    log = pl.DataFrame({"time": [2**63 - 2**61, 2**63 - 1], "event": ["A", "B"]})
    events = {"a": "A", "b": "B"}
    assert count(log, events=events, constraints=["a -> b in [-1e30, 1e30]"]) == 1
    assert count(log, events=events, constraints=["a -> b in [1e30, inf)"]) == 0
    assert count(log, events=events, constraints=[f"a -> b in [{2**61 - 1}, {2**61 - 1}]"]) == 1
    assert count(log, events={"a": "A"}, count=[{"type": "B", "from": "a", "to": "a + 1e30", "min": 1}]) == 1


def test_large_logs_with_keys_agree_with_a_join():
    random = np.random.default_rng(1)
    size = 300_000
    log = pl.DataFrame(
        {
            "time": random.integers(0, 10_000, size),
            "event": random.choice(["A", "B"], size),
            "sequence": random.integers(0, 5, size),
            "flow": pl.Series(random.integers(0, 20_000, size)).cast(pl.String).replace("7", None),
        }
    )
    pairs = log.filter(event="A").join(log.filter(event="B"), on=["sequence", "flow"])
    expected = pairs.filter((pl.col("time_right") - pl.col("time")).is_between(-5, 900)).height
    pair = {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [-5, 900]"]}
    assert count(log, **pair, same=["flow"]) == count(log, **pair, compare=["a.flow == b.flow"]) == expected


def test_plain_chronicles_agree_with_pychronicles():
    from pychronicles import Chronicle, TimedSequence

    matching = 0
    for seed in range(150):
        random = Random(seed)
        types = [random.randint(1, 3) for _ in range(random.randint(2, 4))]
        dates = sorted(random.sample(range(30), 14))
        rows = [random.randint(1, 3) for _ in dates]
        peer, constraints = Chronicle(), []
        for event, name in enumerate(types):
            peer.add_event(event, name)
        for event in range(1, len(types)):
            parent, low = random.randrange(event), random.randint(-4, 4)
            high = low + random.randint(0, 9)
            peer.add_constraint(parent, event, (float(low), float(high)))
            constraints.append(f"e{parent} -> e{event} in [{low}, {high}]")
        expected = set(map(tuple, peer.recognize(TimedSequence(np.array(dates, float), np.array(rows)))))
        spec = spec_of(events={f"e{n}": str(name) for n, name in enumerate(types)}, constraints=constraints)
        found = chronoc.recognize(spec, pl.DataFrame({"time": dates, "event": rows}), select="all").to_frame()
        assert set(found.select(f"e{n}.time" for n in range(len(types))).rows()) == expected
        matching += bool(expected)
    assert matching > 50


def test_known_answer_for_the_wireless_alarms(data):
    spec = spec_of(events={"a": 11, "b": 1, "c": 14}, constraints=["a -> b in [0, 60]", "b -> c in [1, 300]"])
    columns = {"event": "alarm_id", "sequence": "device_id", "time": "start_timestamp"}
    found = chronoc.recognize(spec, data / "telecom-alarms/wireless.csv", select="all", **columns)["c"]
    assert (found.count, len(found.matching)) == (53, 7)


def test_known_answers_for_the_sepsis_cases(data):
    log, triage = chronoc.read_log(data / "sepsis/sepsis.csv"), "ER Sepsis Triage"
    events = {"triage": triage, "antibiotics": "IV Antibiotics"}
    for bounds, cases in (("[0s, 1h]", 342), ("[0s, inf)", 823)):
        spec = spec_of(events=events, constraints=[f"triage -> antibiotics in {bounds}"])
        assert len(chronoc.recognize(spec, log)["c"].matching) == cases
    absence = {"type": "IV Antibiotics", "from": "triage", "to": "triage + 1h"}
    late = chronoc.recognize(spec_of(events={"triage": triage}, absent=[absence]), log, per="triage")
    assert "707 of 1,049 triage rows" in repr(late)


def test_truth_and_accents_are_equal_however_they_were_saved():
    log = [{"time": 0, "event": "A", "ok": ok} for ok in ("TRUE", "True", "true", "no", "e\u0301", "\xe9")]
    assert count(log, events={"a": {"type": "A", "where": {"ok": [True, "\xe9"]}}}) == 5
    assert count(log, events={"a": "A", "b": "A"}, same="ok", select="all") == 3 * 2 + 2


def test_a_burst_is_listed_in_several_batches_with_none_lost():
    log = [(date, "ABC"[date % 3]) for date in range(390)]
    result = chronoc.recognize(spec_of(events={"a": "A", "b": "B", "c": "C"}, within=400), log, select="all")
    assert result.to_frame().select("a.row", "b.row", "c.row").n_unique() == result["c"].count == 130**3
