"""Files as other programs really write them."""

import bz2
import csv
import gzip
import io
import json
import logging
import lzma
import os
import sys
import tarfile
import zipfile
from datetime import date, datetime, time, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from chronoc import LimitError, LogError, read_log, recognize
from chronoc.logs.content import zstd

CSV = b"time,event\n1,A\n3,B\n"
EVENTS = [(1, "A"), (3, "B")]


def rows(source, *others, **options):
    return read_log(source, **options).to_frame().select("time", "event", *others).rows()


def zipped(data, names=("log.csv",)):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return file.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress, "zip": zipped}


@pytest.mark.parametrize("ending", PACKERS)
def test_compressed_files_by_name_in_a_folder_and_on_stdin(saved, monkeypatch, ending):
    packed = PACKERS[ending](CSV)
    path = saved(packed, f"logs/r1.csv.{ending}")
    saved("time,event\n5,C\n", "logs/r2.csv")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert rows(path) == rows("-") == EVENTS
    assert read_log(path.parent).sequences.text().to_list() == ["r1", "r1", "r2"]
    with pytest.raises(LogError, match="is damaged"):
        read_log(saved(packed[:-12], f"cut.csv.{ending}"))


@pytest.mark.parametrize("ending", ["bz2", "zst"])
def test_the_limit_of_expansion_holds_for_other_compressions(saved, monkeypatch, ending):
    monkeypatch.setattr("chronoc.logs.content._SMALL", 2**10)
    with pytest.raises(LimitError, match="unpacks to over 500 times"):
        read_log(saved(PACKERS[ending](b"\n" * 2**20), f"bomb.csv.{ending}"))


def test_an_archive_is_read_only_if_it_is_one_log(saved):
    assert rows(saved(zipped(CSV, ["a.csv", "__MACOSX/._a.csv", "README"]), "one.zip")) == EVENTS
    with pytest.raises(LogError, match=r"two.zip: it holds 2 files"):
        read_log(saved(zipped(CSV, ["a.csv", "b.csv"]), "two.zip"))
    with tarfile.open(tar := saved(b"", "logs.tar.gz"), "w:gz") as archive:
        archive.add(saved(CSV), "log.csv")
    with pytest.raises(LogError, match="is a tar archive"):
        read_log(tar)


TEXTS = {
    "psql": " time | event \n------+-------\n    1 | A\n    3 | B\n(2 rows)\n\n",
    "mysql": "+--+--+\n| time | event |\n+--+--+\n| 1 | A |\n| 3 | B |\n+--+--+\n2 rows in set (0.00 sec)\n",
    "markdown": "# Alarms\n\n| time | event |\n|-----:|:------|\n| 1 | A |\n| 3 | B |\n",
    "ruler and total": "Doors\n\ntime\tevent\n----\t-----\n1\tA\n3\tB\nTotal: 2\n",
    "row of totals": "time,event\n1,A\n3,B\nTotal,2\n",
    "total after a type": "event,time\nA,1\nB,3\nTotal:,2\n",
    "total with no date": "case,time,event\n────,────,────\nc,1,A\nc,3,B\nTOTAL,,2\n",
    "commented header": "# made today\n# time,event\n1,A\n# a remark, or two\n3,B\n",
    "comment like a header": "# event,time\ntime,event\n1,A\n3,B\n",
    "joined files": "\ufefftime,event\r\n1,A\r\n\ufefftime,event\r\n3,B\r\n",
    "header over two lines": 'time,event,"long\nname"\n1,A,x\n3,B,y\n',
    "w3c": "#Version: 1.0\n#Fields: time event\n1 A\n#Date: 2025-03-04 10:00:00\n#Fields: time event\n3 B\n",
    "cloudfront": "#Version: 1.0\n#Fields: time event\n1\tA\n3\tB\n",
    "nul bytes": "\0" * 200_000 + "time,event\n1,A\n" + "\0" * 9 + "3,B\n" + "\0" * 9,
    "nul bytes in json": "\0" * 9 + '{"time": 1, "event": "A"}\n\0\0{"time": 3, "event": "B"}',
    "quoted word in tsv": 'time\tevent\tnote\n1\tA\t"backup" began\n3\tB\tx\n',
    "two stray quotes in tsv": 'time\tevent\tnote\n1\tA\t"cut short\n3\tB\track of 19"\n',
    "quoted cell in tsv": 'time\tevent\tnote\n1\t"A"\t"trace\n\tat main"\n3\tB\tx\n',
    "doubled returns": 'time,event\r\r\n1,"A"\r\r\n3,B\r\r\n',
    "records": '{"n": 2, "Records": [\n{"time": 1, "event": "A"},\n{"time": 3, "event": "B"}\n]}',
    "nested": '{"data": {"links": [{"a": 1}], "rows": [{"t": 1, "type": "A"}, {"t": 3, "type": "B"}]}}',
    "fenced": "```csv\ntime,event\n1,A\n3,B\n```\n",
    "pages": '{"items": [{"time": 1, "event": "A"}]}\n{"items": [{"time": 3, "event": "B"}]}\n',
    "indented objects": '{\n "time": 1,\n "event": "A"\n}\n{\n "time": 3,\n "event": "B"\n}\n',
    "arrays": '{"t": 1, "type": "A", "of": [{"t": 9, "type": "X"}]}\n{"t": 3, "type": "B"}',
}  # fmt: skip


@pytest.mark.parametrize("name", TEXTS)
def test_text_around_the_rows(saved, name):
    assert rows(saved(TEXTS[name], "log.txt")) == EVENTS


def test_a_row_that_looks_like_a_footer_or_a_comment_is_kept(saved, notes):
    path = saved("event,time\nTotal,1\n#2,2\n# 3,3\n(3 rows)\n")
    assert rows(path) == [(1, "Total"), (2, "#2"), (3, "# 3")]
    assert 'log.csv:5: left out the footer "(3 rows)"' in notes.text


def test_events_above_the_header_are_not_taken_for_titles(saved):
    with pytest.raises(LogError, match=r'log.csv:1: "1,A" looks like an event, but is above the header'):
        read_log(saved("1,A\n3,B\ntime,event\n"))
    assert rows(saved("2025-03-04,export\ntime,event\n1,A\n3,B\n")) == EVENTS


def test_zeek_has_unset_fields_and_sets(saved):
    head = "#separator \\x09\n#unset_field|-\n#fields|ts|event|tags\n#types|time|enum|set[enum]\n"
    path = saved(f'{head}1|"A|-\n3|B"|x,y\n#close|2025-03-04\n'.replace("|", "\t"), "conn.log")
    assert rows(path, "tags") == [(1, '"A', None), (3, 'B"', ["x", "y"])]


def test_fields_that_change_are_refused(saved):
    with pytest.raises(LogError, match=r"u.log:3: the fields change"):
        read_log(saved("#Fields: time event ip\n1 A x\n#Fields: time ip event\n3 x B\n", "u.log"))


def test_fields_beside_the_records_hold_for_them_all(saved):
    pages = [{"device": name, "type": "page", "rows": [{"ts": 1, "activity": "A"}]} for name in ("r1", "r2")]
    path = saved("\n".join(map(json.dumps, pages)), "a.json")
    assert rows(path, "sequence") == [(1, "A", "r1"), (1, "A", "r2")]
    with pytest.raises(LogError, match="several arrays that may be its events: a, b"):
        read_log(saved(json.dumps(dict.fromkeys("ab", pages[0]["rows"])), "b.json"))


@pytest.mark.parametrize("size", [2**21, 5 * 2**20])
def test_records_on_one_long_compressed_line(saved, size):
    records = [{"time": 1, "event": "A", "note": "x" * size}, {"time": 3, "event": "B"}]
    assert rows(saved(gzip.compress(json.dumps({"Records": records}).encode()), "a.json.gz")) == EVENTS


def test_an_archive_beside_what_came_out_of_it_is_not_read_again(saved, notes):
    saved(zipped(CSV), "logs/download.zip")
    assert rows(saved(CSV, "logs/log.csv").parent) == EVENTS
    assert "by their extensions: download.zip" in notes.text


def test_a_last_run_of_broken_json_adds_no_columns(saved, monkeypatch):
    monkeypatch.setattr("chronoc.logs.formats.registry._RUN", 25)
    assert rows(saved('{"ts": 1, "type": "A"}\n{"ts": 3, "ty', "a.jsonl"), skip_bad_rows=True) == [(1, "A")]


def test_hive_folders_are_columns(tmp_path):
    for folder, tick in (("date=2025-03-04/device=r%201", 1), ("date=2025-03-05/device=r2", 3)):
        (tmp_path / folder).mkdir(parents=True)
        pl.DataFrame({"ts": [tick], "event": ["A"]}).write_parquet(tmp_path / folder / "part-0.parquet")
    expected = [(1, "A", "r 1"), (3, "A", "r2")]
    assert rows(tmp_path, "sequence") == rows(tmp_path / "*/*/*.parquet", "sequence") == expected


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_hive_folders_are_columns_in_partitions_too(tmp_path, form):
    for device, part, event in (("r1", 0, "A"), ("r1", 1, "B"), ("r2", 0, "A"), ("r3", 1, "B")):
        (folder := tmp_path / f"device={device}").mkdir(exist_ok=True)
        frame = pl.DataFrame({"time": range(part, 2000, 10), "event": event})
        getattr(frame, f"write_{form}")(folder / f"{part}.{form}")
    spec = {"chronicles": {"pair": {"events": {"a": "A", "b": "B"}, "constraints": ["a -> b in [1, 1]"]}}}
    assert recognize(spec, tmp_path, memory="20kB")["pair"].count == 200


def test_an_arrow_stream(saved):
    assert rows(saved(pl.read_csv(CSV).write_ipc_stream(None).getvalue(), "log.arrows")) == EVENTS


def test_arrow_types_that_polars_lacks(tmp_path, events, capfd):
    """This relies on the unstable `Expr.ext.storage`."""
    stamps = pa.array([1741082400_000], pa.timestamp("ms", "+05:30"))
    table = pa.table({"time": stamps, "event": pa.array(["1"], pa.json_())})
    pq.write_table(table, tmp_path / "log.parquet")
    environment = dict(os.environ)
    for source in (tmp_path / "log.parquet", table):
        assert events(read_log(source)) == [("log", "2025-03-04T10:00:00+00:00", "1")]
    assert (dict(os.environ), "panic" in capfd.readouterr().err) == (environment, False)


@pytest.mark.parametrize(("options", "shown"), [({"date_1904": True}, "hh:mm:ss"), ({}, "[hh]:mm:ss")])
def test_a_workbook_keeps_the_day_beside_a_time(tmp_path, options, shown):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", options) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["date", "time", "event"])
        for row, day in enumerate((4, 5), 1):
            sheet.write_datetime(row, 0, date(2025, 3, day), book.add_format({"num_format": "yyyy-mm-dd"}))
            sheet.write_number(
                row, 1, timedelta(hours=6) / timedelta(1), book.add_format({"num_format": shown})
            )
            sheet.write(row, 2, "A")
    assert rows(tmp_path / "a.xlsx") == [
        (datetime.combine(date(2025, 3, day), time(6)), "A") for day in (4, 5)
    ]


def test_an_opendocument_sheet_keeps_the_day_beside_a_time(tmp_path):
    def row(*cells):
        return (
            "<table:table-row>"
            + "".join(
                f'<table:table-cell office:value-type="{kind}" office:{kind}-value="{value}"/>'
                for kind, value in cells
            )
            + "</table:table-row>"
        )

    sheet = row(*(("string", name) for name in ("date", "time", "event")))
    sheet += "".join(
        row(("date", f"2025-03-0{day}"), ("time", "PT06H00M00S"), ("string", "A")) for day in (4, 5)
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<table:table table:name="events">{sheet}</table:table>')
    assert rows(tmp_path / "a.ods") == [(datetime(2025, 3, day, 6), "A") for day in (4, 5)]


def test_a_workbook_keeps_the_text_null_and_leaves_out_its_total(tmp_path, caplog):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate([["time", "event", "note"], [1, 7], [2, "NULL"], ["Total", 2]]):
            sheet.write_row(row, 0, cells)
    assert rows(tmp_path / "a.xlsx") == [(1, "7"), (2, "NULL")]
    assert (caplog.text, logging.getLogger("fastexcel").level) == ("", logging.NOTSET)


def test_an_unnamed_trace_joins_no_other(saved):
    event = '<event><string key="concept:name" value="A"/><int key="time:timestamp" value="1"/></event>'
    text = f'<log><trace><string key="concept:name" value="1"/>{event}</trace><trace>{event}</trace></log>'
    a, b = saved(text, "a/log.xes"), saved(text, "b/log.xes")
    assert read_log([a, b]).sequences.text().to_list() == ["1", f"{a} trace 2", "1", f"{b} trace 2"]
    with pytest.raises(LogError, match=r"stray.xes:1: the date is missing"):
        read_log(saved("<log><event/><trace/></log>", "stray.xes"))


def test_the_csv_module_is_left_alone(saved):
    before = csv.field_size_limit(5000)
    try:
        assert rows(saved(f'time,event,note\n1,A,"{"x" * 9000}\n"\n3,B,\n')) == EVENTS
        assert csv.field_size_limit() == 5000
    finally:
        csv.field_size_limit(before)
