"""The same events, saved in every way, give the same matches."""

import gzip
import io
import json
import sys
from collections import namedtuple
from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import chronoc
from chronoc import LogError, read_log

START = datetime(2024, 3, 20, 10)
ROWS = [("007", 0, "11", 1.5), ("007", 3, "22", 2.5), ("007", 4, "22", 9.25), ("7", 0, "11", 1.0)]
ROWS += [("7", 9, "22", 4.0), ("NA", 2, "22", 3.0), ("NA", 2, "11", 0.5), ("NA", 7, "22", 3.5)]
FRAME = pl.DataFrame(
    [(case, START + timedelta(seconds=second), kind, load) for case, second, kind, load in ROWS],
    ["sequence", "time", "event", "load"],
    orient="row",
)
CSV = FRAME.write_csv()
EXPECTED = [("007", 0, 2), ("NA", 6, 5), ("NA", 6, 7)]


def matches(source, where=True, **options):
    second = {"type": "22", "where": {"load": {"min": 3}}} if where else "22"
    pair = {"events": {"a": "11", "b": second}, "constraints": ["a -> b in [0s, 5s]"]}
    found = chronoc.recognize({"version": 1, "chronicles": {"pair": pair}}, source, select="all", **options)
    occurrences = found.to_dict()["chronicles"]["pair"]["occurrences"]
    return sorted((o["sequence"], o["events"]["a"]["row"], o["events"]["b"]["row"]) for o in occurrences)


def xes(prefix="", declaration=""):
    def cell(kind, key, value, inner=""):
        return f'<{prefix}{kind} key="{key}" value="{value}">{inner}</{prefix}{kind}>'

    text = f'<?xml version="1.0"?>\n<{prefix}log {declaration}>'
    text += f'<{prefix}global scope="event">{cell("string", "concept:name", "__INVALID__")}</{prefix}global>'
    for (case,), rows in FRAME.group_by("sequence", maintain_order=True):
        text += f"<{prefix}trace>{cell('string', 'concept:name', case)}"
        for _, time, kind, load in rows.iter_rows():
            cells = cell("string", "concept:name", kind) + cell(
                "date", "time:timestamp", f"{time:%FT%T}+01:00"
            )
            cells += cell("float", "load", load, cell("string", "concept:name", "nested"))
            text += f"\n<{prefix}event>{cells}</{prefix}event>"
        text += f"{cell('boolean', 'urgent', case == 'NA')}</{prefix}trace>"
    return text + f"</{prefix}log>"


def binary(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def workbook(file, sheets=("events",)):
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("cover").write(0, 0, "Alarms of the week")
        for name in sheets:
            FRAME.write_excel(book, name, position="B4")
            book.get_worksheet_by_name(name).write(0, 0, "Exported on Monday")


def json_lines(nest=lambda row: row):
    return "\n".join(json.dumps(nest(row), default=str) for row in FRAME.to_dicts())


TWO_COLUMNS = FRAME.with_columns(date=pl.col("time").dt.date(), time=pl.col("time").dt.time())
SAVED = {
    "plain.csv": CSV,
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "tabs.tsv": FRAME.write_csv(separator="\t"),
    "french.csv": FRAME.write_csv(separator=";", decimal_comma=True, datetime_format="%d/%m/%Y %H:%M:%S"),
    "titled.csv": "Alarm export, week 12, site A, by time\n\n" + CSV,
    "captions.csv": "Date:,2024-03-20,Type:,alarms\n" + CSV,
    "gaps.csv": CSV.replace("\nNA", "\n\n,,,\n  \nNA") + "\n\n",
    "spaced.csv": CSV.replace(",", " , ").replace("sequence", " Case ID").replace("load", "LOAD"),
    "quoted.csv": FRAME.with_columns(note=pl.lit('a "b",\nc')).write_csv(quote_style="always"),
    "two-columns.csv": TWO_COLUMNS.write_csv(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "no-ending": CSV,
    "flat.jsonl": json_lines(),
    "nested.jsonl": json_lines(
        lambda row: {"@timestamp": row.pop("time"), "event": {"type": int(row.pop("event"))}, **row}
    ),
    "uneven.jsonl": json_lines().replace("}", ', "tags": ["a"]}', 1),
    "array.json": json.dumps(FRAME.to_dicts(), default=str, indent=1),
    "table.parquet": binary(FRAME.write_parquet),
    "table.arrow": binary(FRAME.write_ipc),
    "book.xlsx": binary(workbook),
    "two-columns.xlsx": binary(TWO_COLUMNS.write_excel),
    "bare.xes": xes(),
    "namespace.xes": xes(declaration='xmlns="http://www.xes-standard.org/"'),
    "prefix.xes.gz": gzip.compress(xes("x:", 'xmlns:x="http://www.xes-standard.org/"').encode()),
}
Event = namedtuple("Event", FRAME.columns)
IN_MEMORY = {
    "polars": lambda: FRAME,
    "lazy": FRAME.lazy,
    "categories": lambda: FRAME.cast({"event": pl.Categorical, "sequence": pl.Enum(["7", "NA", "007"])}),
    "floats": lambda: FRAME.cast({"event": pl.Float64}),
    "pandas": FRAME.to_pandas,
    "pandas objects": lambda: FRAME.to_pandas().astype(object),
    "date index": lambda: FRAME.to_pandas().set_index("time").rename_axis(None),
    "multi-index": lambda: FRAME.to_pandas().set_index(["sequence", "time"]),
    "arrow": FRAME.to_arrow,
    "mappings": FRAME.to_dicts,
    "columns": lambda: FRAME.to_dict(as_series=False),
    "named tuples": lambda: (Event(*row) for row in FRAME.rows()),
    "open file": lambda: io.StringIO(CSV),
}


@pytest.mark.parametrize("name", SAVED)
def test_files(saved, name):
    assert matches(saved(SAVED[name], name)) == EXPECTED


@pytest.mark.parametrize("name", IN_MEMORY)
def test_tables_in_memory(name):
    assert matches(IN_MEMORY[name]()) == EXPECTED


@pytest.mark.parametrize("name", ["plain.csv", "packed.csv.gz", "flat.jsonl", "table.parquet", "bare.xes"])
def test_stdin(monkeypatch, name):
    data = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert matches("-") == EXPECTED


def test_files_of_several_formats_in_a_folder_or_a_glob(saved):
    saved(FRAME[:3].write_csv(), "logs/part2.csv")
    folder = saved(binary(FRAME[3:].rename(str.upper).write_parquet), "logs/part10.parquet").parent
    saved("Free to use.", "logs/LICENSE")
    saved("", "logs/part11.csv")
    assert matches(folder) == matches(folder / "part*") == matches([folder, folder / "*.csv"]) == EXPECTED


def test_raw_lines_with_a_pattern_or_an_extraction(saved):
    lines = "".join(f"[{time}] {case}: code {kind} load={load}\n" for case, time, kind, load in FRAME.rows())
    start = r"\[(?P<time>.*)\] (?P<sequence>\w+): "
    assert (
        matches(saved(lines, "a.log"), pattern=start + r"code (?P<event>\d+) load=(?P<load>.*)") == EXPECTED
    )
    extract = [r"text:code (?P<event>\d+)", r"text:load=(?P<load>.*)"]
    assert matches(saved(lines, "a.log"), pattern=start + "(?P<text>.*)", extract=extract) == EXPECTED


@pytest.mark.parametrize("order", [("time", "event", "sequence"), ("sequence", "time", "event")])
def test_plain_tuples(order):
    rows = FRAME.select(order).rows()
    assert len(matches(rows, where=False)) == 4


def test_spmf_sequences_and_dated_sets(saved, events):
    database = saved("@ITEM=2=two\n<0> 1 -1 <4> 1 2 -1 -2\n# note\n<3> 2 -1 -2\n", "a.txt")
    assert events(read_log(database)) == [("0", 0, "1"), ("0", 4, "1"), ("0", 4, "two"), ("1", 3, "two")]
    assert events(read_log(saved("1 2|3\n2|10\n", "b.txt"))) == [("b", 3, "1"), ("b", 3, "2"), ("b", 10, "2")]
    with pytest.raises(LogError, match=r'c.txt:2: "1 2" is not in SPMF'):
        read_log(saved("1|1\n1 2\n", "c.txt"))


def test_xes_keeps_case_attributes_and_points_to_the_lifecycle(saved, notes):
    assert read_log(saved(xes(), "a.xes")).attribute("case:urgent").to_list() == ["False"] * 5 + ["True"] * 3
    steps = "".join(
        f'<event><string key="concept:name" value="A"/><string key="lifecycle:transition" value="{step}"/>'
        '<date key="time:timestamp" value="2024-01-01T00:00:00Z"/></event>'
        for step in ("start", "complete")
    )
    path = saved(f"<log><trace>{steps}</trace></log>", "b.xes")
    assert read_log(path).types.names.to_list() == ["A"]
    assert 'event=["concept:name", "lifecycle:transition"]' in notes.text
    joined = read_log(path, event=["concept:name", "lifecycle:transition"])
    assert joined.types.text().to_list() == ["A+start", "A+complete"]


def test_json_keeps_every_digit_and_names_a_broken_line(saved):
    log = read_log(saved('{"time": 1700000000.123456789, "event": 1.10}\n', "a.jsonl"))
    assert (log.dates.tolist(), log.types.names.to_list()) == ([1700000000123456789], ["1.10"])
    with pytest.raises(LogError, match=r"b.jsonl:3: .* is not one whole JSON object"):
        read_log(saved('{"time": 1, "event": "A"}\n\n{"time": 2, "eve', "b.jsonl"))


def test_a_workbook_with_two_logs_needs_a_sheet(saved):
    path = saved(binary(lambda file: workbook(file, ["north", "south"])), "two.xlsx")
    with pytest.raises(LogError, match=r"north, south. Choose one with sheet="):
        read_log(path)
    assert matches(path, sheet="south") == EXPECTED


def test_cells_of_mixed_kinds_are_kept_as_written(events):
    mixed = pd.DataFrame({"time": [1, 2.5, "3"], "event": [11, "A", 2.5]})
    assert events(read_log(mixed)) == [("log", 1, "11"), ("log", 2.5, "A"), ("log", 3, "2.5")]


def test_a_windows_spec_with_non_latin_names_reads_its_log(saved):
    spec = (
        "\ufeffversion: 1\nlog: {time: 时间, event: Тип}\nchronicles:\n  сбой:\n"
        "    events: {断: 断开, 通: Связь}\n    constraints:\n      - 断 -> 通 in [1, 2]\n"
    )
    log = saved("时间;ТИП\n1;断开\n2;Связь\n")
    found = chronoc.recognize(saved(spec.replace("\n", "\r\n"), "a.yaml"), log)
    assert found.to_dict()["chronicles"]["сбой"]["count"] == 1


def test_pandas_dates_with_a_fixed_offset(events):
    frame = pd.DataFrame({"time": pd.to_datetime(["2024-01-01T06:00+05:30"]), "event": ["A"]})
    assert events(read_log(frame)) == [("log", "2024-01-01T00:30:00+00:00", "A")]


@pytest.mark.parametrize("text", ["time,event,^x$\n1,A,2\n", '[{"time": 1, "event": "A", "^x$": 2}]'])
def test_a_column_is_never_taken_for_a_pattern(saved, text):
    assert read_log(saved(text, "log")).attribute("^x$").to_list() == ["2"]
