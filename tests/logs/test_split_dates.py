"""No part of a date is dropped because it has a column of its own, and no file's sequence by its name."""

from datetime import timedelta
from pathlib import Path

import pytest

import chronoc


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("header", "first", "second", "seconds"),
    [
        ("Tag,Time", "2024-03-01,10:00:00", "2024-03-02,10:00:03", 86_403),
        ("Date,Time", "2024-03-01,1899-12-30 10:00:00", "2024-03-02,1899-12-30 10:00:03", 86_403),
        ("Datum,Time", "2024-03-01,100000", "2024-03-02,100003", 86_403),
        ("Date,Time", "45352,23:59:58", "45353,00:00:01", 3),
        ("date,hhmmss", "2024-03-01,100059", "2024-03-01,100102", 3),
        ("Date,Time,AM/PM", "2024-03-01,10:00:00,AM", "2024-03-01,10:00:00,PM", 43_200),
        ("date,time,tz", "2024-03-01,10:00:00,+0900", "2024-03-01,10:00:00,+0000", 32_400),
        ("time,utc_offset", "2024-03-01 00:00:00,+01:00", "2024-03-01 00:00:00,-01:00", 7_200),
        ("Date,Time,ms", "2024-03-01,10:00:00,50", "2024-03-01,10:00:00,850", 0.8),
        ("time,ms", "2024-03-01 10:00:00,50", "2024-03-01 10:00:01,850", 1),
    ],
)
def test_the_delay_between_two_rows(header, first, second, seconds):
    log = chronoc.read_log(written("log.csv", f"{header},event\n{first},A\n{second},B\n"), attributes=[])
    assert log.to_frame()["time"].diff()[1] == timedelta(seconds=seconds)
    assert chronoc.read_log("log.csv", **log.options).dates.tolist() == log.dates.tolist()


def test_a_tag_that_is_no_day_is_left_alone():
    assert chronoc.read_log(written("log.csv", "tag,time,event\nP1_2,100000,A\n")).dates.tolist() == [100_000]


def test_zones_that_are_not_applied_are_pointed_out(caplog):
    rows = "2024-03-01 10:00,Asia/Tokyo,A\n2024-03-01 10:00,UTC,B\n"
    chronoc.read_log(written("log.csv", f"time,timezone,event\n{rows}"))
    assert 'the zones in column "timezone" are not applied' in caplog.text


@pytest.mark.parametrize(
    "names", [["r1.csv.1", "r1.csv"], ["device=r1/2024/03/a.csv", "device=r1/2024/04/b.csv"]]
)
def test_files_of_one_device_are_one_sequence(names):
    files = [written(name, "time,event\n1,A\n") for name in names]
    assert chronoc.read_log(files).to_frame()["sequence"].to_list() == ["r1", "r1"]


def test_half_a_surrogate_pair_loses_no_row():
    log = chronoc.read_log(written("log.json", '[{"time": 1, "event": "A", "m": "x\\ud83d"}]'))
    assert log.to_frame()["m"].to_list() == ["x\\ud83d"]
