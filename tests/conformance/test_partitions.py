"""In partitions, cut at random, each trigger has the outcome that brute force gives it."""

from random import Random

import polars as pl
import pytest

import chronoc
from tests.conformance.cases import random_rule
from tests.naive.conformance import outcomes
from tests.partitioned.cases import DATES, little_memory, random_frame, written


@pytest.mark.parametrize("seed", range(8))
def test_outcomes_equal_those_of_brute_force(seed, tmp_path):
    random = Random(seed)
    rule, frame = random_rule(random, most_events=2 + seed % 2, bounded=True), random_frame(random, size=90)
    log, closed = written(frame, tmp_path, random, ["parquet"]), seed % 4 == 0
    result = chronoc.conform(rule, log, closed=closed, memory=little_memory(random) // 2, reasons=True)
    assert not result.has_all_attributes
    found = result.to_frame()
    assert dict(found.select("row", "outcome").rows()) == outcomes(rule, frame.to_dicts(), closed)
    assert found.filter(outcome="violated")["fault"].null_count() == 0


@pytest.mark.parametrize("seed", range(5))
def test_a_late_reply_is_found_beyond_the_partitions_margins(seed, tmp_path):
    random = Random(seed)
    frame = random_frame(random, size=200, types="AAAAAAAABC", sequences=["s"] * 9 + ["t"])
    frame = frame.with_columns(time=DATES[list(DATES)[seed % len(DATES)]])
    unit = "s" if frame["time"].dtype == pl.Datetime else ""
    rule = {"trigger": "a", "events": {"a": "A", "b": "B"}, "constraints": [f"a -> b in [1{unit}, 3{unit}]"]}
    spec = {"chronicles": {"any": rule, "keyed": {**rule, "same": ["host"]}}}
    log, options = written(frame, tmp_path, random), {"by": ["level", "case:host"], "reasons": True}
    whole, parted = chronoc.conform(spec, log, **options), chronoc.conform(spec, log, memory=8_000, **options)
    assert whole.has_all_attributes and not parted.has_all_attributes
    assert parted.to_dict() == whole.to_dict()
    assert parted.to_frame().equals(whole.to_frame())


@pytest.mark.parametrize("sequences", [["s"], list("pqrstu")])
def test_a_part_may_be_the_trigger_or_the_reply(sequences, tmp_path):
    random = Random(0)
    log = written(random_frame(random, size=150, sequences=sequences), tmp_path, random, ["parquet"])
    pair = {"internal": True, "events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [0, 3]"]}
    rule = {"events": {"pair": {"chronicle": "pair"}, "c": "C"}, "constraints": ["pair -> c in [0, 4]"]}
    spec = {
        "chronicles": {"pair": pair, "after": {**rule, "trigger": "pair"}, "before": {**rule, "trigger": "c"}}
    }
    whole, parted = chronoc.conform(spec, log), chronoc.conform(spec, log, memory=9_000)
    assert whole["after"].tally.violated and not parted.has_all_attributes
    assert parted.to_dict() == whole.to_dict()
    assert parted.to_frame(reasons=True).equals(whole.to_frame(reasons=True))
    assert "Worst cases" in str(parted)


def test_a_neighbours_row_is_grouped_by_its_own_values(tmp_path):
    rows = [(10 * n, "edge", "ALARM", "north") for n in range(60)] + [(1, "core", "ACK", "south")]
    frame = pl.DataFrame(rows, schema=["time", "sequence", "event", "site"], orient="row")
    frame.write_csv(log := tmp_path / "log.csv")
    events = {"alarm": {"type": "ALARM", "at": "neighbour"}, "ack": "ACK"}
    spec = {"chronicles": {"r": {"trigger": "alarm", "events": events, "within": 5}}}
    by = {"case:site": "north", "event": "ALARM", "neighbour:id": "edge"}
    options = {"by": list(by), "topology": pl.DataFrame({"a": ["edge"], "b": ["core"]}), "closed": True}
    for result in (
        chronoc.conform(spec, log, **options),
        chronoc.conform(spec, log, memory=9_000, **options),
        chronoc.report(spec, log, **options).conformance,
    ):
        [group] = result.to_dict()["chronicles"]["r"]["groups"]
        assert group == {"by": by, "met": 1, "violated": 59, "pending": 0}
