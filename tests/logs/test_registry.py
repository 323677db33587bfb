"""A file reads the same however it is cut, and as the standard library reads it."""

import csv
import io
import json
from random import Random

import polars as pl
import pytest

from chronoc.logs.content import Content
from chronoc.logs.formats import json_events, quoting, registry
from chronoc.logs.formats.dialect import Dialect
from chronoc.logs.settings import Settings
from chronoc.logs.table import RawTable

SETTINGS = Settings.of({})
CELLS = ["A", "é", "a b", "x,y", "x;y", '19"', '"q" r', "two\nlines", "\n" * 30 + "x", "#", ""]


def seen(table):
    return table.frame.rows(), table.line_numbers().tolist(), dict(table.faults)


def whole(data):
    return registry.read(Content("log", data), SETTINGS)


def in_pieces(data, rng):
    pending, dialect, line, tables = b"", None, 1, []
    while data or pending:
        size = rng.randint(1, 30)
        pending, data = pending + data[:size], data[size:]
        if dialect is None:
            if (dialect := registry.settle(Content("log", pending), SETTINGS, complete=not data)) is None:
                continue
            dialect = Dialect.from_json(json.loads(json.dumps(dialect.to_json())))
            pending, line = pending[dialect.start :], line + dialect.header_lines
        end = registry.records_end(pending, dialect) if data else len(pending)
        tables.append(registry.read_records(Content("log", pending[:end], None, line), dialect, SETTINGS))
        pending, line = pending[end:], line + dialect.count_lines(pending[:end])
    return RawTable.joined(tables)


@pytest.mark.parametrize("large", [0, 2**16])
def test_what_the_csv_module_writes_is_read_back(monkeypatch, large):
    monkeypatch.setattr(quoting, "_LARGE", large)
    for seed in range(25):
        rng = Random(seed)
        rows = [(str(tick), rng.choice(CELLS), rng.choice(CELLS)) for tick in range(rng.randint(1, 8))]
        style = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(file := io.StringIO(), delimiter=rng.choice(",;\t|"), quoting=style)
        writer.writerows([("time", "event", "note"), *rows])
        text = rng.choice(["", "\ufeff", "Title\r\n"]) + file.getvalue()
        data = text.replace("\r\n", rng.choice(["\n", "\r\n", "\r"])).encode()
        assert whole(data).frame.rows() == [tuple(cell or None for cell in row) for row in rows], data
        assert seen(in_pieces(data, rng)) == seen(whole(data)), data


@pytest.mark.parametrize("large", [0, 2**16])
def test_broken_text_reads_the_same_however_it_is_cut(monkeypatch, large):
    monkeypatch.setattr(quoting, "_LARGE", large)
    for seed in range(40):
        rng = Random(seed)
        mark = rng.choice(",\t|")
        scraps = [f"\n1{mark}A{mark}", "\n", mark, '"', '""', "x", " ", "\r\n", "\n--\n", "\n(2 rows)\n"]
        data = "".join([f"time{mark}event{mark}note\n1{mark}A\n", *rng.choices(scraps, k=25)]).encode()
        assert seen(in_pieces(data, rng)) == seen(whole(data)), data


def test_polars_and_the_standard_library_read_json_alike():
    values = ["1", "-0", "1.10", "1e3", "9" * 45, "true", "null", '"a\\"b"', '"é\\u0041"', '":1.5,"', '""']
    values += ['["a",2]', "[1.50]", '["a\\"b"]', "[]", '{"x":2.50}', "{}", '[{"x":1}]', "[null, true]"]
    by_polars = 0
    for seed in range(150):
        rng = Random(seed)
        rows = [[f'"{key}":{rng.choice(values)}' for key in rng.sample("abc", 2)] for _ in range(2)]
        lines = pl.Series(["{" + ", ".join(row) + "}" for row in rows])
        if (fast := json_events._regular_lines(lines, "log")) is not None:
            by_polars += 1
            assert filled(fast) == filled(json_events._any_lines(lines, "log")[0]), lines.to_list()
    assert by_polars > 20


def filled(frame):
    return [{key: cell for key, cell in row.items() if cell is not None} for row in frame.to_dicts()]


def test_runs_of_a_large_file_keep_their_lines(monkeypatch):
    data = b"time,event\n" + b'1,"A\nB"\n2,C\n\n3,"D\n' * 20
    expected = seen(whole(data))
    monkeypatch.setattr(registry, "_RUN", 16)
    assert seen(whole(data)) == expected
