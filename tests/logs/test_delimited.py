"""Awkward CSV, and the kernel that reads large files, against the plain reader."""

import random
from datetime import datetime, timedelta
from unicodedata import normalize

import polars as pl
import pytest

from chronoc import ChronocError, LogError, loads, read_log, recognize
from chronoc.logs.formats import columnar, delimited, scanning


@pytest.mark.parametrize("attributes", [None, ()])
@pytest.mark.parametrize(
    ("rows", "message", "left"),
    [
        ('1,A,"open\n2,B,x\n3,C,x\n', "log.csv:2: a quote is not closed", [1, 2]),
        ('1,A,"open\n2,B,x\n3,C,"again\n4,D,x\n', "log.csv:2: a quote is not closed", [1, 3]),
        ("1,A,x\n2,B,x,y\n3,C,x\n", r'log.csv:3: "2,B,x,y" has 4 cells', [0, 2]),
        ('1,A,"two\nlines"\n\nsoon,B,x\n3,C,x\n', 'log.csv:5: cannot read the date "soon"', [0, 2]),
        ("1,A,x\n,,x\n", "log.csv:3: the date is missing", [0]),
        ("1,A,x\n2, ,x\n3\n", "log.csv:3: the event type is missing.* 1 more", [0]),
    ],
)
def test_no_row_is_lost_in_silence(saved, notes, attributes, rows, message, left):
    path = saved("time,event,note\n" + rows)
    with pytest.raises(LogError, match=message):
        read_log(path, attributes=attributes)
    log = read_log(path, attributes=attributes, skip_bad_rows=True)
    assert log.rows.tolist() == left
    assert "" not in log.types.names
    assert "skipped" in notes.text


@pytest.mark.parametrize("attributes", [None, ()])
def test_quotes_inside_a_cell_are_text(saved, attributes):
    path = saved('time,event,note\n1,A,5" disk\n2,B,x\n3,C,8" disk\n4,D,x,\n')
    assert read_log(path, attributes=attributes).types.text().to_list() == ["A", "B", "C", "D"]


def test_another_encoding_is_named_and_then_read(saved):
    for encoding, line in (("cp1252", 3), ("utf-16", 1)):
        path = saved("time,event\n1,A\n2,Arrêt\n".encode(encoding))
        with pytest.raises(LogError, match=f"log.csv:{line}: this is not UTF-8.*--encoding"):
            read_log(path)
        assert read_log(path, encoding=encoding).types.names.to_list() == ["A", "Arrêt"]


def _random_date(rng, kind, places):
    fraction = "".join(rng.choices("0123456789", k=rng.randint(0, places)))
    fraction = f".{fraction}" if fraction else ""
    if kind == "number":
        return f"{rng.randint(-(10**6), 10**9)}{fraction}"
    time = datetime(1960, 1, 1) + timedelta(seconds=rng.randrange(90 * 365 * 86400))
    offset = rng.choice(["Z", "+01:00", "-0330", "+00:00"]) if kind == "instant" else ""
    return f"{time:%Y-%m-%d}{rng.choice('T ')}{time:%H:%M:%S}{fraction}{offset}"


def _random_file(rng):
    kind, places = rng.choice(["number", "local", "instant"]), rng.choice([0, 3, 9])
    separator, end = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    names = rng.sample(["time", "event", "sequence", "note"], 4)
    texts = ["A", "B", " B", "007", "7", "é", "a b", f'"x{separator}y"', '"A"']
    rows = [
        [_random_date(rng, kind, places) if name == "time" else rng.choice(texts) for name in names]
        for _ in range(rng.randint(1, 40))
    ]
    if rng.random() < 0.4:
        flaws = ["", '"', 'a"b', separator, "\n", "2023-02-29 00:00:00", "1e3", "9" * 20, '"a""b"', "1."]
        rng.choice(rows)[rng.randrange(4)] = rng.choice(flaws)
    return end.join(map(separator.join, [names, *rows])) + rng.choice(["", end, end * 2])


def _outcome(source):
    try:
        log = read_log(source)
    except ChronocError as error:
        return str(error)
    return log.to_frame().rows(), log.dates.tolist(), log.clock, log.types.names.to_list(), log.observed


def test_the_kernel_agrees_with_the_plain_reader(saved, monkeypatch):
    scans = []
    monkeypatch.setattr(delimited, "scan", lambda *given: scans.append(scanning.scan(*given)) or scans[-1])
    monkeypatch.setattr(scanning, "_PIECE", 200)
    for seed in range(60):
        rng = random.Random(seed)
        text = _random_file(rng)
        source = [saved(text, "a.csv"), saved(text, "b.csv")][: rng.choice([1, 1, 2])]
        monkeypatch.setattr(delimited, "LARGE", 2**40)
        plain = _outcome(source)
        monkeypatch.setattr(delimited, "LARGE", 0)
        assert _outcome(source) == plain, text
    assert sum(scan is not None for scan in scans) > len(scans) / 2


@pytest.mark.parametrize(("late", "places"), [("2.5", 1), ("2", 0)])
def test_the_kernel_meets_decimals_after_the_first_rows(saved, monkeypatch, late, places):
    monkeypatch.setattr(delimited, "LARGE", 0)
    log = read_log(saved("time,event\n" + "1,A\n" * 300 + f"{late},B\n"))
    assert (log.clock.places, log.clock.plain_date(log.dates[-1])) == (places, float(late))


@pytest.mark.parametrize(("last", "case"), [("A", 0), ("A", 1), (None, 1), ("A", -1), ("A", 2**40)])
@pytest.mark.parametrize(
    ("dates", "types"), [(pl.Datetime("ms", "UTC"), pl.String), (pl.Float64, pl.Categorical)]
)
def test_streamed_parquet_agrees_with_the_plain_reader(tmp_path, monkeypatch, last, case, dates, types):
    cells = {"time": [3, 1, 2, 5], "event": ["B", "10", " B", last], "case": [1, 3, 1, case], "x": [0.5] * 4}
    path = tmp_path / "log.parquet"
    pl.DataFrame(cells).cast({"time": dates, "event": types}).write_parquet(path, row_group_size=2)
    plain = _outcome(path)
    monkeypatch.setattr(columnar, "MANY_ROWS", 0)
    assert _outcome(path) == plain


def test_an_attribute_that_may_hold_thousands_is_pointed_out(saved, notes):
    log = read_log(saved('time,event,bytes,load\n1,A,5,5\n2,B,"2,000",2\u00a0000\n'))
    assert log.attributes.rows() == [("5", "5"), ("2,000", "2000")]
    assert 'column "bytes" is left as it is written: "2,000" could be' in notes.text


def test_a_header_may_give_the_unit_of_its_dates(saved):
    assert read_log(saved("Event,Time (s)\nA,4\n")).dates.tolist() == [4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("time,event\n1,A\n".encode("utf-16"), "--encoding"), ("1,A\n2,B\n", "add a header")],
)
def test_the_cause_is_named(saved, content, cause):
    with pytest.raises(LogError, match=cause):
        read_log(saved(content))


@pytest.mark.parametrize(("in_log", "in_spec"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_stored(saved, in_log, in_spec):
    log = saved(normalize(in_log, "time,étape\n1,Arrêt\n"))
    spec = "log: {event: étape}\nchronicles: {stop: {events: {a: Arrêt}}}"
    assert recognize(loads(normalize(in_spec, spec)), log)["stop"].count == 1
