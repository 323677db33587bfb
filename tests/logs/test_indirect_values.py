"""Values that a log gives indirectly: in a list of objects, a folder, another column or the previous file."""

import gzip
import io
import json
import os
from datetime import date, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from chronoc import LogError, read_log
from chronoc.logs.settings import Settings
from chronoc.partitioned.files import _listed

NESTED = [
    {"time": 1, "event": "A", "hops": [{"host": "a", "link": {"speed": 10}}, {"host": "b"}]},
    {"time": 2, "event": "B", "hops": [{"host": "c", "link": {"speed": 40}}]},
    {"time": 3, "event": "C", "hops": []},
]


@pytest.mark.parametrize("form", ["lines", "document", "parquet", "list"])
@pytest.mark.parametrize(
    ("where", "kept"), [("hops.host == b", "A"), ("hops.host != b", "B"), ("hops.link.speed > 20", "B")]
)
def test_a_field_in_a_list_of_objects_is_a_list(saved, tmp_path, form, where, kept):
    pl.DataFrame(NESTED).write_parquet(tmp_path / "log.parquet")
    source = {
        "lines": saved("\n".join(map(json.dumps, NESTED)), "log.jsonl"),
        "document": saved(json.dumps(NESTED), "log.json"),
        "parquet": tmp_path / "log.parquet",
        "list": NESTED,
    }[form]
    assert "".join(read_log(source, where=where, attributes=()).types.text()) == kept


@pytest.mark.parametrize(
    ("text", "zone", "utc"),
    [
        ("2024-07-04 12:00:00 EST", "Australia/Sydney", "02:00"),
        ("2024-01-04 12:00:00 EST", "Australia/Sydney", "01:00"),
        ("2024-01-04 12:00:00 EDT", "Australia/Sydney", "01:00"),
        ("2024-01-04 12:00:00 EST", "Australia/Brisbane", "02:00"),
        ("2024-07-04 12:00:00 CST", "Australia/Adelaide", "02:30"),
        ("2024-07-04 12:00:00 WST", "Australia/Perth", "04:00"),
        ("2024-07-04 12:00:00 PST", "Asia/Karachi", "07:00"),
        ("2024-07-04 12:00:00 MST", "Asia/Kuala_Lumpur", "04:00"),
        ("2024-01-04 12:00:00 EST", "Australia/Perth", "17:00"),
    ],
)
def test_a_local_name_of_the_time_zone(text, zone, utc):
    log = read_log([(text, "A")], timezone=zone)
    assert log.clock.dates(log.dates).dt.convert_time_zone("UTC").dt.to_string("%R").item() == utc


@pytest.mark.parametrize("folder", ["year={}", "site=a/year={}/month=03", "date={}-03-01", "{}/03"])
def test_a_folder_gives_the_year(saved, tmp_path, events, folder):
    for year in (2021, 2023):
        saved("Mar  1 10:00:00 a x: m\n", f"{folder.format(year)}/messages")
    assert [day[:10] for _, day, _ in events(read_log(tmp_path))] == ["2021-03-01", "2023-03-01"]
    assert [day[:4] for _, day, _ in events(read_log(tmp_path, year=2010))] == ["2010", "2012"]


def test_a_file_may_reach_past_the_year_of_its_folder(saved, tmp_path, events):
    december, january = "Dec 31 23:59:59 a x: m\n", "Jan  1 00:00:01 a x: m\n"
    saved(2 * december + january, "year=2022/messages")
    saved(december + 2 * january, "year=2024/messages")
    years = [day[:4] for _, day, _ in events(read_log(tmp_path))]
    assert years == ["2022", "2022", "2023", "2023", "2024", "2024"]


def test_true_among_numbers_in_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["time", "event", "value"])
        for row, value in enumerate([True, 1, 2.5, None, False], 1):
            sheet.write_row(row, 0, [row, "A", value])
    assert read_log(tmp_path / "log.xlsx").attribute("value").to_list() == ["true", "1", "2.5", None, "false"]


@pytest.mark.parametrize("attributes", [None, ()])
@pytest.mark.parametrize(
    ("days", "clocks", "clock"),
    [
        ("shift", "time", "10:15:00"),
        ("shift", "time", "101500"),
        ("shift", "time", "1899-12-30 10:15:00"),
        ("shift", "time", timedelta(hours=10, minutes=15)),
        ("date", "at", "10:15"),
    ],
)
def test_half_a_date_under_an_unusual_name(saved, events, attributes, days, clocks, clock):
    source = pl.DataFrame({days: [date(2024, 3, 1)], clocks: [clock], "event": ["A"]})
    source = saved(source.write_csv()) if isinstance(clock, str) else source
    with pytest.raises(
        LogError, match=f'column "{days}" holds days .* column "{clocks}" may hold their times'
    ):
        read_log(source, attributes=attributes)
    joined = read_log(source, attributes=attributes, time=[days, clocks])
    assert events(joined) == [("log", "2024-03-01T10:15:00", "A")]


def test_days_beside_a_duration_or_named_alone_stay_days(saved, events):
    for name, time in (("duration", None), ("at", "date")):
        log = read_log(saved(f"date,{name},event\n2024-03-01,00:05:00,A\n"), time=time)
        assert events(log) == [("log", "2024-03-01T00:00:00", "A")]


@pytest.mark.parametrize(
    "names",
    [
        ("messages.2.gz", "messages.1", "messages"),
        ("messages.10", "messages.9.gz", "messages.0"),
        ("sys.log-20240301", "sys.log-20240302", "sys.log"),
    ],
)
def test_a_repeat_at_the_top_of_a_rotated_file(saved, tmp_path, events, notes, names):
    texts = [
        "Mar  1 10:00:00 a w: m\n",
        "Mar  2 10:00:00 a x: m\nMar  2 10:00:01 b y: m\n",
        "Mar  3 10:00:00 a last message repeated 2 times\nMar  3 10:00:01 a z: m\n",
    ]
    for name, text in zip(names, texts, strict=True):
        newest = saved(gzip.compress(text.encode()) if name.endswith(".gz") else text, name)
    found = sorted((day[9], kind) for _, day, kind in events(read_log(tmp_path)))
    assert found == [("1", "w"), ("2", "x"), ("2", "y"), ("3", "x"), ("3", "x"), ("3", "z")]
    files, _ = _listed([str(tmp_path)]).answer
    assert sum(file.table(Settings.of({})).frame.height for file in files) == 6
    assert "repeats" not in notes.text
    assert len(read_log(newest)) == 1
    assert "1 line repeats a message that was not read" in notes.text


@pytest.mark.parametrize("form", ["parquet", "file", "stream", "table"])
def test_an_offset_as_a_zone_needs_no_environment_variable(monkeypatch, events, form):
    stamps = pa.array([1741082400_000], pa.timestamp("ms", "+05:30"))
    table, stored = pa.table({"time": stamps, "event": ["A"]}), io.BytesIO()
    if form == "parquet":
        pq.write_table(table, stored)
    elif form != "table":
        with getattr(pa.ipc, f"new_{form}")(stored, table.schema) as writer:
            writer.write_table(table)
    changed = []
    monkeypatch.setattr(os, "putenv", lambda name, _: changed.append(name))
    found = events(read_log(stored.getvalue() or table))
    assert (found, list(changed)) == ([("log", "2025-03-04T10:00:00+00:00", "A")], [])
