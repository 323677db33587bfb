"""What a release wrote opens in every later one. Each folder here was written by the release of its name."""

import json
import shutil
from pathlib import Path

import pytest

import chronoc

RELEASE = Path(__file__).with_name("0.1.0")
EXAMPLE = Path(__file__).parents[2] / "examples/network.csv"
RAW = ["--pattern", "syslog", "--year", "2026", "--extract", r"message:port.(?P<port>\d).load.(?P<load>\S+)"]


def matches(path):
    records = map(json.loads, path.read_text().splitlines())
    return sorted(
        (record["chronicle"], record["sequence"], [event["row"] for event in record["events"].values()])
        for record in records
        if record["kind"] == "match"
    )


def test_a_mined_spec_matches_as_it_did():
    found = chronoc.recognize(RELEASE / "mined.yaml", EXAMPLE).to_dict()["chronicles"]
    assert [chronicle["count"] for chronicle in found.values()] == [256, 59, 63, 73]


@pytest.mark.parametrize(("ending", "options"), [("csv", []), ("jsonl", []), ("log", RAW)])
def test_a_checkpoint_from_the_middle_of_a_stream_goes_on_to_the_same_matches(cli, tmp_path, ending, options):
    folder = shutil.copytree(RELEASE, tmp_path / "run")
    alerts, whole = folder / f"{ending}-alerts.jsonl", folder / f"{ending}-whole.jsonl"
    assert 0 < len(matches(alerts)) < len(matches(whole))
    run = cli(
        *("watch", folder / "rules.yaml", folder / f"events.{ending}", "--no-follow", "--forecast", *options),
        *("-o", alerts, "--checkpoint", folder / f"{ending}-checkpoint.json"),
    )
    assert run.status == 0 and "going on from" in run.err
    assert matches(alerts) == matches(whole)


def comparing(text):
    return {"chronicles": {"c": {"events": {"a": "A", "b": "B"}, "compare": [text]}}}


def rows_with(first, second):
    return [{"time": 1, "event": "A", **first}, {"time": 2, "event": "B", **second}]


@pytest.mark.parametrize("name", ["net + tax", "Net * rate", "x ^ y"])
def test_a_compared_column_may_have_an_operator_in_its_name(name):
    for text in (f"b.gross > a.{name}", f"a.{name} < b.gross"):
        for gross, count in ((6, 1), (5, 0)):
            log = rows_with({name: 5, "net": 1}, {"gross": gross})
            assert chronoc.recognize(comparing(text), log)["c"].count == count
        with pytest.raises(chronoc.SpecError, match="which the log lacks"):
            chronoc.recognize(comparing(text), rows_with({"net": 1, "net_tax": 1}, {"gross": 6}))


@pytest.mark.parametrize("name", ["net + tax", "t + 1", "t*2", "CO2 / 1000"])
def test_a_name_on_both_sides_is_a_column(name):
    log = rows_with({name: 1, "t": 9}, {name: 2, "t": 0})
    assert chronoc.recognize(comparing(f"b.{name} > a.{name}"), log)["c"].count == 1


def test_a_column_that_reads_as_an_offset_never_changes_its_meaning_silently():
    log = rows_with({"t + 1": 1, "t": 9}, {"u": 2})
    with pytest.raises(chronoc.SpecError, match=r'Write a\."t \+ 1" for the column'):
        chronoc.recognize(comparing("b.u > a.t + 1"), log)
    assert chronoc.recognize(comparing('b.u > a."t + 1"'), log)["c"].count == 1
    assert chronoc.recognize(comparing('b.u > a."t" + 1'), log)["c"].count == 0
