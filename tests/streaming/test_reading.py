"""Bytes in any cuts, and files that grow and rotate."""

import json
import os

import pytest

import chronoc
from chronoc.logs.batches import BatchReader
from tests.streaming.cases import REPLY, spec_of, told

STREAMS = {
    "csv": b'Exported today\ntime;event;note\n1,5;A;"two\nlines"\n2;B;x\n3;C;y',
    "jsonl": b'{"time": 1.5, "event": "A"}\n{"event": "B", "time": 2, "n": [1]}\n{"time": 3, "event": "C"}',
    "syslog": b"Dec 31 23:59:59 h A: up\nJan  1 00:00:01 h last message repeated 1 time\n"
    b"Jan  1 00:00:02 h C: x",
}


def events(logs):
    return [(row["time"], row["event"]) for log in logs for row in log.to_frame().iter_rows(named=True)]


@pytest.mark.parametrize("form", STREAMS)
def test_a_reader_restored_at_each_cut_reads_what_a_whole_file_gives(form):
    data, logs, state = STREAMS[form], [], BatchReader({}).state()
    for start in range(0, len(data) + 16, 16):
        reader = BatchReader({})
        reader.restore(json.loads(json.dumps(state)))
        logs += reader.feed_past_faults(data[start : start + 16], last=start >= len(data))
        state = reader.state()
    assert events(logs) == events([chronoc.read_log(data)])


def test_a_line_that_is_not_text_keeps_its_row():
    reader = BatchReader({"skip_bad_rows": True})
    logs = list(reader.feed_past_faults(b"time,event\n1,A\n2,\xff\n3,C\n4,D\n5,"))
    logs += reader.feed_past_faults(b"E\n")
    assert events(logs) == [(1, "A"), (2, "\\xff"), (3, "C"), (4, "D"), (5, "E")]


def test_a_stream_may_begin_with_half_a_line_but_needs_its_columns():
    data = b'nt": "A"}\n{"time": 1, "event": "B"}\n{"other": 1}\n'
    assert events(BatchReader({"skip_bad_rows": True}).feed_past_faults(data)) == [(1, "B")]
    with pytest.raises(chronoc.LogError, match="time="):
        list(BatchReader({"skip_bad_rows": True}).feed_past_faults(b"title\nx,y\n1,2\n3,4\n"))


def test_a_date_of_another_kind_does_not_end_the_run(tmp_path, caplog):
    stamps = ["00Z,A", "01,A", "02Z,B"]
    (log := tmp_path / "events.csv").write_text(
        "time,event\n" + "".join(f"2026-03-01T10:00:{s}\n" for s in stamps)
    )
    run = chronoc.watch(spec_of("a b", "a -> b in [1s, 5s]")).follow(log, follow=False)
    assert [record["events"]["b"]["row"] for step in run for record in step.records] == [2]
    assert "has no offset from UTC" in caplog.text


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def caught_up(run):
    return [record for _ in range(6) for record in told(next(run))]


def test_a_file_is_followed_through_a_rename_and_a_truncation(tmp_path):
    log = tmp_path / "events.csv"
    append(log, "time,event\n0,A\n")
    run = chronoc.watch(REPLY).follow(log)
    assert caught_up(run) == []
    log.rename(old := tmp_path / "events.csv.1")
    log.touch()
    assert caught_up(run) == []
    append(old, "1,B\n10,A")
    append(log, "event,time\nB,12\n")
    assert caught_up(run) == [("match", 0, 1), ("match", 10, 12)]
    append(log, "A,20\n")
    old.write_text(log.read_text())
    log.write_text("B,21\nA,30\nB,31\nX,32\nX,33\n")
    assert caught_up(run) == [("match", 20, 21), ("match", 30, 31)]
    run.close()


def test_a_restart_reads_what_was_rotated_away_meanwhile(tmp_path):
    log, output = tmp_path / "events.csv", tmp_path / "alerts.jsonl"

    def run():
        list(
            chronoc.watch(REPLY, lateness=2, checkpoint=tmp_path / "state").follow(log, output, follow=False)
        )
        return [json.loads(line)["events"]["b"]["time"] for line in output.read_text().splitlines()]

    append(log, "time,event\n0,A\n1,B\n10,A\n")
    assert run() == [1]
    for age, text in enumerate(["11,B\n", "time,event\n20,A\n21,B\n"]):
        append(log, text)
        os.utime(log.rename(tmp_path / f"events.csv.{2 - age}"), (age, age))
    append(log, "time,event\n30,A\n31,B")
    assert run() == run() == [1, 11, 21]
    append(log, "\n40,A\n41,B\n")
    assert run() == [1, 11, 21, 31, 41]


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("events.jsonl", '[\n{"time": 0, "event": "A"},\n{"time": 1, "event": "B"}\n]', "utf-8"),
        ("events.txt", "@ITEM=1=A\n@ITEM=2=B\n1|0\n2|1\n", "utf-8"),
        ("events.csv", "time,event\n0,A\n1,B\n", "utf-16"),
    ],
)
def test_a_file_that_cannot_be_cut_into_lines_is_read_whole(tmp_path, name, text, encoding):
    (log := tmp_path / name).write_text(text, encoding)
    run = chronoc.watch(REPLY, encoding=encoding).follow(log)
    assert [record for step in run for record in told(step)] == [("match", 0, 1)]


def test_an_end_in_the_future_makes_no_start_late():
    spec = spec_of("a b", "a -> b in [1, 500]")
    spec["chronicles"]["c"]["events"] = {"a": "B+start", "b": "A+end"}
    watcher = chronoc.watch(spec, end="cleared")
    pushes = [[{"time": 0, "event": "A", "cleared": 100}], [{"time": 10, "event": "B", "cleared": 20}]]
    results = [*map(watcher.push, pushes), watcher.close()]
    assert [record for result in results for record in told(result)] == [("match", 10, 100)]


@pytest.mark.parametrize("opening", [b"Connecting...\nok\n", b'{"time": 0,"ev\n'])
def test_json_lines_are_read_at_once_after_a_bad_start(opening):
    data = opening + b'{"time": 1, "event": "B"}\n'
    assert events(BatchReader({"skip_bad_rows": True}).feed_past_faults(data)) == [(1, "B")]
