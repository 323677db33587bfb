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
