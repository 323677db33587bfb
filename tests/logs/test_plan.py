"""Memory, partitions and streams read a log by one plan, wherever it is cut."""

import csv
import io
import json
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random

import polars as pl
import pytest

import chronoc
from chronoc import LogError
from chronoc.logs.batches import BatchReader
from chronoc.logs.cells import passes
from chronoc.model import Condition, Interval

SPEC = {
    "chronicles": {
        "any": {"events": {"a": {"type": ["A", "B"]}}},
        "large": {"events": {"a": {"type": ["A", "B"], "where": {"amount": {"min": 1000}}}}},
    }
}
NOTES = ["plain", "two\nlines", 'a "quoted" word', "80,443", "semi;colon", "café", "\n".join("x" * 30)]
DATE_FORMATS = ["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", None]


def spelled(number, marks):
    """With a separator between thousands, and decimals only where there are some."""
    return f"{number:,.1f}".removesuffix(".0").translate(str.maketrans(",.", marks))


def messy_log(rng, evidence_at):
    """A log's bytes, name and true rows. Only the rows from `evidence_at` on tell how it is spelled."""
    date_format, marks = rng.choice(DATE_FORMATS), rng.choice([",.", ".,", " ,", "'."])
    is_split = date_format is not None and " " in date_format and rng.random() < 0.4
    records, truth = [], []
    for row in range(120):
        tells = row == evidence_at or (row > evidence_at and rng.random() < 0.05)
        amount = rng.choice([7, 999, 1500, 25_000]) + 0.5 * tells
        if date_format is None:
            when = 900 + 7 * row + 0.5 * tells
            dates = {"Time": spelled(when, marks)}
        else:
            when = datetime(2024, 3, 21 if tells else 4) + timedelta(minutes=row)
            text = when.strftime(date_format)
            dates = (
                dict(zip(["Date", "Time"], text.split(" ", 1), strict=True)) if is_split else {"Time": text}
            )
        sequence, kind = f"r{rng.randrange(3)}", rng.choice("AB")
        cells = {"Device ID": sequence, "Alarm": kind, "amount": spelled(amount, marks)}
        records.append({**dates, **cells, "note": rng.choice(NOTES)})
        truth.append((row, when, sequence, amount >= 1000))
    if rng.random() < 0.3:
        lines = (json.dumps(dict(rng.sample(list(one.items()), len(one)))) + "\n" for one in records)
        return "".join(lines).encode(), "log.jsonl", truth
    text = io.StringIO()
    text.write(rng.choice(["", "\ufeff"]))
    ending = rng.choice(["\n", "\r\n"])
    writer = csv.DictWriter(text, list(records[0]), delimiter=rng.choice(",;"), lineterminator=ending)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode(), "log.csv", truth


def recognized(path, **options):
    frame = chronoc.recognize(SPEC, path, **options).to_frame()
    large = set(frame.filter(chronicle="large")["a.row"])
    rows = frame.filter(chronicle="any").select("a.row", "a.time", "sequence").sort("a.row").rows()
    return [(*row, row[0] in large) for row in rows]


def streamed(data, name, cuts):
    """The rows that a reader gives when it is stored and restored at each cut."""
    state, rows = BatchReader({}, name).state(), []
    for begin, end in pairwise([0, *cuts, len(data)]):
        reader = BatchReader({}, name)
        reader.restore(json.loads(json.dumps(state)))
        for log in reader.feed_past_faults(data[begin:end], last=end == len(data)):
            large = passes(
                log.attribute("amount"), Condition("amount", range=Interval(1000)), log.spelling("amount")
            )
            numbers = range(len(log)) if log.rows is None else log.rows.tolist()
            rows += zip(numbers, log.to_frame()["time"], log.sequences.text(), large.tolist(), strict=True)
        state = reader.state()
    return rows


@pytest.mark.parametrize("seed", range(10))
def test_a_log_cut_anywhere_gives_the_same_rows(saved, seed):
    rng = Random(seed)
    data, name, truth = messy_log(rng, evidence_at=0)
    assert recognized(saved(data, name)) == truth
    assert recognized(saved(data, name), memory=rng.randrange(6_000, 30_000)) == truth
    assert streamed(data, name, sorted(rng.sample(range(1, len(data)), 8))) == truth


@pytest.mark.parametrize("seed", range(10))
def test_late_evidence_settles_every_partition(saved, seed):
    rng = Random(seed)
    data, name, truth = messy_log(rng, evidence_at=rng.randrange(60, 120))
    assert recognized(saved(data, name)) == truth
    assert recognized(saved(data, name), memory=rng.randrange(6_000, 30_000)) == truth


def json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def outcome(path, **options):
    try:
        return chronoc.recognize(SPEC, path, **options).to_dict()
    except LogError as error:
        return str(error).partition(" Correct the row")[0]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("late", [{"event": "B"}, {"device": "r1"}, {"time": 5}])
def test_a_likelier_column_late_in_a_file(saved, late, skip):
    path = saved(
        json_lines({"ts": n, "type": "A", **(late if n > 290 else {})} for n in range(300)), "log.jsonl"
    )
    assert outcome(path, skip_bad_rows=skip, memory="9kB") == outcome(path, skip_bad_rows=skip)


def test_most_dates_settle_the_order_of_day_and_month(saved):
    days = ["03/21/2024", *["04/03/2024"] * 300, "21/03/2024", "22/03/2024"]
    path = saved("time,event\n" + "".join(f"{day},A\n" for day in days))
    whole = outcome(path, skip_bad_rows=True)
    assert outcome(path, skip_bad_rows=True, memory="9kB") == whole
    assert whole["chronicles"]["any"]["count"] == 302


def test_a_stream_whose_numbers_were_misread_says_so():
    reader = BatchReader({})
    reader.feed(b"time,event,amount\n1,A,1.500\n")
    log = reader.feed(b'2,A,"1.200,5"\n')
    found = passes(log.attribute("amount"), Condition("amount", matches="200"), log.spelling("amount"))
    assert list(found) == [True]
    with pytest.raises(LogError, match="were read as decimals, but those from stdin:3"):
        passes(log.attribute("amount"), Condition("amount", range=Interval(1000)), log.spelling("amount"))


def types_of(logs):
    return [name for log in logs for name in log.types.text()]


def test_a_stream_keeps_its_columns(notes):
    reader = BatchReader({"skip_bad_rows": True}, attributes=())
    rows = [{"time": 1, "type": "A"}, {"time": 2, "type": "B", "event": "X"}]
    assert [types_of(reader.feed_past_faults(json_lines([row]))) for row in rows] == [["A"], ["B"]]
    assert 'column "event" is not used' in notes.text
    with pytest.raises(LogError, match=r'stdin:3: .* sequence="device"'):
        list(reader.feed_past_faults(json_lines([{"time": 3, "type": "A", "device": "r1"}])))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_stream_skips_no_row_that_it_can_read(ending):
    trace = b'"' + ending.join([b"at step"] * 60) + b'"'
    lines = [b"time,event,note", b"1,A,caf\xe9", b"2,B," + trace, b"\0\0\0003,C,x", b"4,D,x", b"5,"]
    data, reader = ending.join(lines), BatchReader({"skip_bad_rows": True})
    logs = [log for at in range(0, len(data), 50) for log in reader.feed_past_faults(data[at : at + 50])]
    assert types_of(logs) == ["A", "B", "C", "D"]


def test_a_date_of_another_kind_is_a_bad_row(notes):
    reader = BatchReader({"skip_bad_rows": True})
    data = b"time,event\n2024-03-01T10:00:00Z,A\n2024-03-01T10:00:01,B\n2024-03-01T10:00:02Z,C\n"
    assert types_of(reader.feed_past_faults(data)) == ["A", "C"]
    assert "stdin:3" in notes.text


def test_open_files_share_a_plan_and_keep_their_own_bytes():
    names = ["a/x.csv", "b/x.csv", "c.jsonl"]
    first = BatchReader({}).for_file(names[0], names)
    logs = [first.feed(b"time,event\n21/03/2024,A\n04/03/2024,")]
    second, third = (first.for_file(name, names) for name in names[1:])
    logs += [second.feed(b"type;date\nB;05/03/2024\n"), third.feed(b'{"ts": "06/03/2024", "event": "C"}\n')]
    logs += [first.feed(b"D\n"), first.for_file(names[0], names).feed(b"07/03/2024,E\n")]
    rows = pl.concat(log.to_frame().select("sequence", pl.col("time").dt.day(), "event") for log in logs)
    assert rows.rows() == [
        ("a/x", 21, "A"),
        ("b/x", 5, "B"),
        ("c", 6, "C"),
        ("a/x", 4, "D"),
        ("a/x", 7, "E"),
    ]
    assert logs[-1].rows.tolist() == [4]


@pytest.mark.parametrize(
    ("lines", "notes_kept"),
    [
        ([b"time,event,note", b"1,A,a,b", b'2,B,"open', b'3,C,"a"b'], ["a,b", '"open', '"a"b']),
        ([b"time,event,note,port", b"1,A,a,b,80", b"2,B,x,80", b"3,C,x,80"], [None, "x", "x"]),
        (
            [
                b'{"time":1,"event":"A","note":"caf\xe9\t"}',
                b'{"time":2,"event":"B","note":"c:\\q"}',
                b'{"time":3,"event":"C","note":"cut',
                b'{"time":4,"event":"D',
            ],
            ["caf\\xe9", "c:\\q", None],
        ),
    ],
)
def test_a_stream_keeps_a_row_that_is_damaged_elsewhere(lines, notes_kept, notes):
    [log] = BatchReader({"skip_bad_rows": True}).feed_past_faults(b"\n".join(lines), last=True)
    assert (types_of([log]), log.attribute("note").to_list()) == (["A", "B", "C"], notes_kept)
    assert "repaired" in notes.text


def test_a_stream_does_not_guess_a_type_that_may_have_moved():
    data = b"time,note,event\n1,x,A\n2,a,b,B\n"
    assert types_of(BatchReader({"skip_bad_rows": True}).feed_past_faults(data)) == ["A"]


def test_a_stream_keeps_the_start_of_a_row_whose_end_is_bad():
    reader = BatchReader({"skip_bad_rows": True, "end": "end"})
    logs = reader.feed_past_faults(b"time,event,end\n1,A,2\n2,B,x\n3,C,1\n")
    assert types_of(logs) == ["A+start", "A+end", "B+start", "C+start"]
