"""Public logs as they were published, and answers that were computed with plain joins."""

import polars as pl
import pytest

import chronoc
from chronoc import read_log


def found(log, events, *constraints, select="disjoint"):
    spec = {"version": 1, "chronicles": {"c": {"events": events, "constraints": list(constraints)}}}
    counts = chronoc.recognize(spec, log, select=select, count=True).to_dict()["chronicles"]["c"]
    return counts["count"], counts["sequences"]


def sizes(log):
    return len(log), len(log.sequences), len(log.types)


def test_telecom_alarms(data):
    wireless, microwave = (
        read_log(data / f"telecom-alarms/{name}.csv") for name in ("wireless", "microwave")
    )
    assert (sizes(wireless), sizes(microwave)) == ((34_838, 55, 18), (64_598, 439, 24))
    chain = "a -> b in [0, 60]", "b -> c in [1, 300]"
    assert found(wireless, {"a": 11, "b": 1, "c": 14}, *chain, select="all") == (53, 7)
    assert microwave.to_frame().group_by("sequence", "event").len()["len"].max() == 8041


@pytest.mark.parametrize("name", ["sepsis.csv", "SEPSIS.xes.gz"])
def test_sepsis(data, name):
    log = read_log(data / "sepsis" / name)
    assert sizes(log) == (15_214, 1050, 16)
    events = {"a": "ER Sepsis Triage", "b": "IV Antibiotics"}
    assert found(log, events, "a -> b in [0s, 1h]")[1] == 342
    assert found(log, events, "a -> b in [0s, inf)")[1] == 823


def test_the_two_sepsis_files_hold_the_same_instants(data):
    table, xes = (
        read_log(data / "sepsis/sepsis.csv", timezone="Europe/Amsterdam"),
        read_log(data / "sepsis/SEPSIS.xes.gz"),
    )
    assert "NA" in table.sequences.names
    assert sorted(table.dates) == sorted(xes.dates)


@pytest.mark.parametrize(
    ("error", "failure", "preceded", "failures"),
    [(1, 1, 183, 192), (2, 2, 256, 259), (3, 2, 256, 259), (4, 3, 128, 131), (5, 4, 176, 179)],
)
def test_maintenance(data, error, failure, preceded, failures):
    log = read_log(data / "maintenance", event=["errorID", "failure"])
    assert (log.types.text() == f"comp{failure}").sum() == failures
    assert found(log, {"a": f"error{error}", "b": f"comp{failure}"}, "a -> b in [24h, 24h]")[0] == preceded


def test_plant_alarms(data):
    log = read_log(data / "plant-alarms", event=["tag", "type"])
    assert sizes(log)[:2] == (12_204, 100)


def test_router_syslog(data):
    log = read_log(data / "router-syslog", year=2017)
    events = log.to_frame()
    changes = events.filter(mnemonic="ADJCHANGE")
    assert len(log.sequences) == 15
    assert changes.height > 0.9 * len(log)
    assert changes["event"].value_counts()["count"].to_list() == [changes.height // 2] * 2
    assert not changes["neighbour"].has_nulls()
    cleared = events.filter(pl.col("message").str.contains("User clear requested"))
    minutes = set(
        cleared.select(pl.col("sequence").str.extract(r"\w+", 0), pl.col("time").dt.strftime("%R")).rows()
    )
    assert minutes >= {("leaf1", "10:19"), ("leaf6", "10:24"), ("spine2", "10:29"), ("spine2", "10:40")}
    inspection = chronoc.inspect(log).to_dict()
    assert [file["file"] for file in inspection["files"] if file["apart"]] == ["leaf4.bgpclear.log"]
    assert inspection["bursts"]["largest"] == 64
