import io
import json
import signal
import subprocess
import sys
from datetime import date

import polars as pl
import pytest

import chronoc

SPEC = """\
version: 1
chronicles:
  flap:
    events: {down: DOWN, up: [UP, RESET]}
    same: [port]
    constraints: ["down -> up in (0s, 10s]"]
    cooldown: 1min
  outage:
    events: {down: DOWN}
    same: [port]
    absent: [{type: [UP, RESET], after: down, to: down + 30s}]
"""
LOG = """\
time,sequence,event,port,note
2024-01-01 00:00:00,r1,DOWN,p1,=1+1
2024-01-01 00:00:01.5,r1,UP,p1,
2024-01-01 00:00:20,r1,DOWN,p1,
2024-01-01 00:00:22,r1,RESET,p1,
2024-01-01 00:01:00,r2,DOWN,p1,
2024-01-01 00:01:01,r2,UP,p2,
2024-01-01 00:05:00,r3,DOWN,p1,
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path / "spec.yaml", tmp_path / "log.csv"


def test_json_is_the_result_as_a_dict(cli, files):
    printed = json.loads(cli("recognize", *files, "--format", "json").out)
    assert printed == chronoc.recognize(*files).to_dict()
    assert printed["chronicles"]["flap"]["occurrences"] == [
        {
            "sequence": "r1",
            "key": {"port": "p1"},
            "events": {
                "down": {"time": "2024-01-01T00:00:00", "row": 0},
                "up": {"time": "2024-01-01T00:00:01.500", "row": 1, "type": "UP"},
            },
            "delays": {"down -> up": "1.5s"},
            "repeats": 1,
            "last": "2024-01-01T00:00:22",
        }
    ]


def test_an_absence_past_the_end_waits_for_closed_or_until(files):
    def outage(**options):
        return chronoc.recognize(*files, count=True, **options).to_dict()["chronicles"]["outage"]

    assert outage() == outage(until="2024-01-01 00:05:30") == {"count": 1, "sequences": 1, "undecided": 1}
    assert (
        outage(closed=True)
        == outage(until="2024-01-01 00:05:31")
        == {"count": 2, "sequences": 2, "undecided": 0}
    )
    assert outage(per="down")["per"] == {
        "event": "down",
        "rows": 4,
        "matched": 1,
        "undecided": 1,
        "share": 0.25,
    }


def test_every_file_format_holds_the_same_matches(cli, files, tmp_path):
    readers = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
    for ending, read in readers.items():
        assert cli("recognize", *files, "--attribute", "note", "-o", tmp_path / f"out.{ending}").status == 0
        assert read(tmp_path / f"out.{ending}")["chronicle", "sequence"].rows() == [
            ("flap", "r1"),
            ("outage", "r2"),
        ]
    assert pl.read_parquet(tmp_path / "out.parquet").equals(
        chronoc.recognize(*files, attribute="note").to_frame()
    )
    assert pl.read_csv(tmp_path / "out.csv")["down.note", "down -> up"].row(0) == ("'=1+1", 1.5)


def test_chronicles_and_sequences_can_be_chosen_and_listed(cli, files):
    listed = cli("recognize", *files, "--chronicle", "outage", "--sequences", "unmatched")
    assert "outage: 2 unmatched sequences\nr1\nr3 (undecided)\n" in listed.out
    chosen = chronoc.recognize(*files, only=["r2", "r3"], sequences="matching")
    assert chosen.to_frame().rows() == [("outage", "r2", 1, False)]
    assert chronoc.recognize(*files, only="r2").to_frame()["down.row"].to_list() == [4]


@pytest.mark.parametrize(
    ("option", "value", "offered"),
    [
        ("--chronicle", "flop", "flap"),
        ("--per", "dwon", "down"),
        ("--only", "r22", "r2"),
        ("--attribute", "nte", "note"),
    ],
)
def test_a_wrong_name_gets_the_nearest(cli, files, option, value, offered):
    run = cli("recognize", *files, option, value)
    assert run.status == 2
    assert f'Did you mean "{offered}"?' in run.err


def test_what_the_log_lacks_is_pointed_out(caplog):
    log = [{"time": 0, "event": "LINK_DOWN", "port": "p1", "role": "Core"}, {"time": 1, "event": "COMMIT"}]
    chronicle = {
        "events": {"a": {"type": "LINK_DOWN", "where": {"role": "core"}}, "b": "LINK_DWON"},
        "same": ["port"],
        "compare": ["a.prot != b.prot"],
        "absent": [{"type": "COMMIT", "from": "a", "to": "b"}],
    }
    assert chronoc.recognize({"version": 1, "chronicles": {"c": chronicle}}, log)["c"].count == 0
    for words in (
        '"LINK_DOWN"?',
        '"port"?',
        '"Core"?',
        '"COMMIT" row has a value for "port"',
        "always holds",
    ):
        assert words in caplog.text


def test_billions_of_matches_stream_until_ctrl_c(tmp_path):
    (tmp_path / "spec.yaml").write_text(
        "version: 1\nchronicles:\n  c: {events: {a: A, b: A}, constraints: [a -> b]}"
    )
    pl.DataFrame({"time": range(100_000), "event": "A"}).write_csv(tmp_path / "log.csv")
    command = [sys.executable, "-m", "chronoc", "recognize", "spec.yaml", "log.csv", "--select=all", "-fcsv"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        lines = [process.stdout.readline() for _ in range(4)]
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert [line.split(",")[2:6:2] for line in lines[1:]] == [["0", "1"], ["0", "2"], ["1", "2"]]
    assert (process.returncode, "Traceback" in errors) == (130, False)


@pytest.mark.parametrize("options", [[], ["--count"], ["--sequences", "unmatched"]])
def test_a_spec_with_no_chronicle_gives_an_empty_table(cli, files, tmp_path, options):
    files[0].write_text("version: 1\nchronicles: {}\n")
    assert cli("recognize", *files, *options).status == 0
    for name, read in {"out.csv": pl.read_csv, "out.parquet": pl.read_parquet}.items():
        assert cli("recognize", *files, *options, "-o", tmp_path / name).status == 0
        assert read(tmp_path / name)["chronicle"].to_list() == []


def test_csv_and_the_table_keep_every_digit_and_leave_numbers_alone(cli, files):
    files[0].write_text("version: 1\nchronicles:\n  c: {events: {a: A}}")
    files[1].write_text("time,event,gain\n10,A,-\n10.5,A,-x\n1700000000.123456789,A,-1.5e-3\n")
    assert "1700000000.123456789" in cli("recognize", *files).out
    assert cli("recognize", *files, "--attribute", "gain", "-f", "csv").out.splitlines()[1:] == [
        "c,log,10,0,-",
        "c,log,10.5,1,'-x",
        "c,log,1700000000.123456789,2,-1.5e-3",
    ]


def test_parquet_stops_with_the_error_of_its_file():
    class Closed(io.BytesIO):
        def write(self, data):
            raise BrokenPipeError

    pairs = chronoc.chronicle("c", {"a": "A", "b": "A"}, "a -> b")
    billions = chronoc.recognize(pairs, pl.DataFrame({"time": range(100_000), "event": "A"}), select="all")
    with pytest.raises(BrokenPipeError):
        billions.write("parquet", Closed())


def test_a_key_of_any_type_is_in_the_dict_as_json_has_it():
    log = pl.DataFrame({"time": [0], "event": "A", "due": [date(2024, 1, 1)]})
    result = chronoc.recognize(chronoc.chronicle("c", {"a": "A"}, same="due"), log)
    assert result.to_dict()["chronicles"]["c"]["occurrences"][0]["key"] == {"due": "2024-01-01"}


def test_sequences_can_be_chosen_by_what_another_query_gave():
    log = pl.DataFrame({"time": 0, "event": "A", "sequence": [5, 6]})
    lone = chronoc.chronicle("c", {"a": "A"})
    assert chronoc.recognize(lone, log, only=log["sequence"].to_numpy()[0])["c"].matching.to_list() == ["5"]
    assert chronoc.recognize(lone, log, only=[])["c"].count == 0
