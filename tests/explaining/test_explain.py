import json

import pytest

import chronoc
from chronoc.api import explain as explaining

SPEC = """version: 1
chronicles:
  sla:
    events: {triage: ER Sepsis Triage, antibiotics: IV Antibiotics}
    constraints:
      - triage -> antibiotics in [0s, 1h]
"""
ABSENCE = "    absent:\n      - {type: Transfer, from: triage, to: antibiotics + 1h}\n"
LOG = """case,time,event
late,2024-01-01 10:00,ER Sepsis Triage
late,2024-01-01 11:32,IV Antibiotics
late,2024-01-01 15:00,IV Antibiotics
moved,2024-01-01 10:00,ER Sepsis Triage
moved,2024-01-01 10:10,Transfer
moved,2024-01-01 10:20,IV Antibiotics
none,2024-01-01 10:00,ER Sepsis Triage
fine,2024-01-01 10:00,ER Sepsis Triage
fine,2024-01-01 10:20,IV Antibiotics
recent,2024-01-01 14:30,ER Sepsis Triage
recent,2024-01-01 14:40,IV Antibiotics
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "sla.yaml").write_text(SPEC + ABSENCE)
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "sla.yaml", tmp_path / "log.csv"


def test_each_kind_of_miss_in_words(files):
    found = chronoc.explain(*files).to_dict()["sequences"]
    assert {name: one["reasons"] for name, one in found.items()} == {
        "fine": [],
        "late": ["antibiotics came 1h 32min after triage, 32min past line 6"],
        "moved": ["Transfer at 2024-01-01T10:10:00 (row 4) broke the absence of line 8"],
        "none": ["antibiotics is missing: no row of IV Antibiotics"],
        "recent": ["line 8 is undecided: its period runs past the log, with 0 Transfer so far"],
    }
    [late] = found["late"]["violations"]
    assert (late["constraint"], late["delay"], late["by"]) == (
        "triage -> antibiotics in [0s, 1h]",
        "1h 32min",
        "32min",
    )
    assert (found["none"]["missing"], found["moved"]["violations"][0]["row"]) == (["antibiotics"], 4)


def test_the_command(cli, files):
    assert "sla matches in 2 of 5 sequences" in cli("explain", *files, "--closed").out
    only = cli("explain", *files, "--only", "late").out
    assert ("32min past line 6" in only, "moved" in only) == (True, False)
    rows = cli("explain", *files, "-f", "csv").out.splitlines()
    assert [row.split(",")[:2] for row in rows[1:3]] == [["fine", "true"], ["late", "false"]]
    assert cli("explain", *files, "--only", "lat").status == 2


def test_several_chronicles_need_a_choice(files):
    spec = chronoc.loads(SPEC + "  other: {events: {a: Transfer}}\n")
    with pytest.raises(chronoc.OptionError, match="chronicle=, from sla, other"):
        chronoc.explain(spec, files[1])
    assert chronoc.explain(spec, files[1], chronicle="other").to_dict()["sequences"]["moved"]["matched"]


def test_more_events_than_rows_reach_the_solver():
    spec = {"version": 1, "chronicles": {"many": {"events": dict.fromkeys("abcdefghijkl", "A"), "within": 4}}}
    found = chronoc.explain(
        spec, [{"sequence": "s", "time": n, "event": "A"} for n in range(9)], time_limit=0.5
    )
    record = found.to_dict()["sequences"]["s"]
    assert (len(record["missing"]), record["violations"][0]["by"]) == (3, 4)


def test_blame_on_the_sepsis_log(data):
    found = chronoc.explain(chronoc.loads(SPEC), next((data / "sepsis").glob("*.csv"))).to_dict()
    assert sum(one["matched"] for one in found["sequences"].values()) == 342
    assert [(line["line"], line["sequences"]) for line in found["blame"][:2]] == [
        (6, 823 - 342),
        (4, 1050 - 823),
    ]


def test_json_in_batches_is_the_whole(cli, files, monkeypatch):
    monkeypatch.setattr(explaining, "BATCH", 2)
    assert json.loads(cli("explain", *files, "-f", "json").out) == chronoc.explain(*files).to_dict()


def test_a_miss_by_no_decimal_number_of_the_log_s_unit_is_told_as_a_duration():
    quick = chronoc.chronicle("quick", {"a": "A", "b": "B"}, ["a -> b in [10s, 20s]"])
    result = chronoc.explain(quick, [(0, "A"), (1, "B")], unit="min")
    [[violation]] = (one["violations"] for one in result.to_dict()["sequences"].values())
    assert violation["text"].startswith("b came 1min after a, 40s past")
    assert violation["by"] == pytest.approx(2 / 3)
    assert "40s past" in repr(result)
