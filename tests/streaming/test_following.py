"""Files that grow and are rotated, globs, rotated outputs and the checkpoint's lock."""

import gzip
import json
import os
import shutil
import signal
from pathlib import Path
from random import Random

import pytest

import chronoc
from chronoc.api import watch_loop
from chronoc.streaming import following, sources
from tests.streaming.cases import REPLY, told

HEADER = "time,sequence,event\n"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sources, "POLL_SECONDS", 0)
    monkeypatch.setattr(watch_loop, "SAVE_SECONDS", 0)


def pair(date, sequence="s"):
    return f"{date},{sequence},A\n{date + 1},{sequence},B\n{date + 2},{sequence},X\n"


def append(name, text):
    with Path(name).open("a") as file:
        file.write(text)


def write_row(name, text):
    append(name, text if Path(name).exists() and Path(name).stat().st_size else HEADER + text)


def compress(name):
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    Path(name).unlink()


def rotate(name="log.csv", copy=False, compressed=False):
    """As logrotate does."""
    for number in range(30, 0, -1):
        for ending in ("", ".gz"):
            if (old := Path(f"{name}.{number}{ending}")).exists():
                old.rename(f"{name}.{number + 1}{ending}")
    (shutil.copy if copy else shutil.move)(name, f"{name}.1")
    Path(name).write_text("")
    if compressed:
        compress(f"{name}.1")


def caught_up(run):
    """The date at which each match starts."""
    return [record[1] if record[0] == "match" else record for _ in range(12) for record in told(next(run))]


def written(pattern="alerts.jsonl*"):
    lines = [line for path in Path().glob(pattern) for line in path.read_text().splitlines()]
    return sorted(json.loads(line)["events"]["a"]["time"] for line in lines)


def resumed(log="log.csv", **options):
    return chronoc.watch(REPLY, checkpoint="state").follow(log, "alerts.jsonl", **options)


def run_once(log="log.csv"):
    list(resumed(log, follow=False))
    return written()


def test_a_file_is_followed_unless_told_otherwise():
    write_row("log.csv", pair(0))
    run = chronoc.watch(REPLY).follow("log.csv")
    assert caught_up(run) + caught_up(run) == [0]
    append("log.csv", pair(10))
    assert caught_up(run) == [10]


@pytest.mark.parametrize("log", ["log.csv", "log*"])
@pytest.mark.parametrize("seed", range(4))
def test_any_rotations_stops_and_crashes_lose_and_repeat_nothing(log, seed, monkeypatch, caplog):
    monkeypatch.setattr(following, "CHUNK", 70)
    random, dates, style = Random(seed), [], {"copy": seed % 2, "compressed": seed > 1}
    Path("log.csv").touch()
    next(run := resumed(log))
    for action in random.choices(["write", "rotate", "read", "crash", "output"], [5, 3, 3, 2, 1], k=40):
        if action == "write":
            dates.append(10 * len(dates))
            write_row("log.csv", pair(dates[-1]))
        elif action == "rotate":
            rotate(**style)
        elif action == "output":
            rotate("alerts.jsonl", copy=style["copy"])
        elif action == "crash":
            run.close()
            run = resumed(log)
        else:
            for _ in range(random.randint(1, 4)):
                next(run)
    run.close()
    assert run_once(log) == dates
    assert "no longer holds" not in caplog.text


@pytest.mark.parametrize("start", ["", HEADER])
@pytest.mark.parametrize("copy", [False, True])
def test_a_log_with_no_row_yet_is_not_taken_for_its_successor(start, copy):
    append("log.csv", start)
    assert run_once() == []
    write_row("log.csv", pair(0))
    rotate(copy=copy)
    write_row("log.csv", pair(10))
    assert run_once() == [0, 10]


@pytest.mark.parametrize("old", ["log.csv-2026030{}", "log-2026-03-0{}.csv", "log.{}.csv", "log.csv.{}"])
def test_copies_from_before_the_first_run_stay_unread_and_later_ones_are_read_in_order(old):
    write_row(old.format(1), pair(0))
    write_row("log.csv", pair(10))
    assert run_once() == [10]
    for number in (2, 3, 4):
        write_row("log.csv", pair(10 * number))
        os.utime(Path("log.csv").rename(old.format(number)), (number, number))
    compress(old.format(1))
    assert run_once() == [10, 20, 30, 40]


@pytest.mark.parametrize(
    ("log", "other"), [("r-1", "r-2"), ("10.0.0.1.csv", "10.0.0.2.csv"), ("a.csv", "a-20260301.csv")]
)
def test_another_log_with_a_like_name_is_not_a_rotated_copy(log, other):
    write_row(log, pair(0))
    run = chronoc.watch(REPLY).follow(log)
    assert caught_up(run) == [0]
    write_row(other, pair(10))
    assert caught_up(run) == []


@pytest.mark.parametrize("place", ["log.csv.1", "archive/anything"])
def test_a_writer_may_go_on_in_the_old_file(place):
    Path("archive").mkdir()
    write_row("log.csv", pair(0))
    run = chronoc.watch(REPLY).follow("log.csv")
    assert caught_up(run) == [0]
    Path("log.csv").rename(place)
    for date, name in [(10, "log.csv"), (20, place), (30, "log.csv")]:
        write_row(name, pair(date))
        assert caught_up(run) == [date]


def test_rows_read_between_a_copy_and_a_truncation_are_not_read_again():
    write_row("log.csv", pair(0))
    run = chronoc.watch(REPLY).follow("log*")
    assert caught_up(run) == [0]
    shutil.copy("log.csv", "log.csv.1")
    append("log.csv", pair(10))
    assert caught_up(run) == [10]
    Path("log.csv").write_text(pair(20))
    assert caught_up(run) == [20]


@pytest.mark.parametrize("idle", ["", HEADER])
def test_an_old_copy_with_no_rows_may_be_deleted_during_a_rotation(idle):
    append("log.csv", idle)
    run_once()
    rotate()
    write_row("log.csv", pair(0))
    assert run_once() == [0]
    Path("log.csv.1").unlink()
    shutil.copy("log.csv", "log.csv.0")
    assert run_once() == [0]


def test_more_files_are_followed_than_are_held_open(monkeypatch):
    monkeypatch.setattr(following, "_MOST_HELD", 2)
    for number in range(5):
        write_row(f"r{number}.csv", pair(10 * number))
    run = chronoc.watch(REPLY).follow("*.csv")
    assert caught_up(run) == [0, 10, 20, 30, 40]
    append("r0.csv", pair(50))
    rotate("r0.csv", compressed=True)
    assert caught_up(run) == [50]


def test_a_writer_that_keeps_its_offset_leaves_a_hole_that_is_passed_over():
    with Path("log.csv").open("wb", buffering=0) as writer:
        writer.write((HEADER + pair(0)).encode())
        run = chronoc.watch(REPLY).follow("log.csv")
        assert caught_up(run) == [0]
        for date in (10, 20):
            rotate(copy=True)
            writer.write(pair(date).encode())
            assert caught_up(run) == [date]


def test_a_file_that_is_truncated_with_no_copy_is_a_warning(caplog):
    write_row("log.csv", pair(0))
    run_once()
    Path("log.csv").write_text(HEADER + pair(10))
    assert (run_once(), "log.csv no longer holds" in caplog.text) == ([0, 10], True)


@pytest.mark.parametrize("log", ["logs", "logs/*.csv*"])
def test_files_are_merged_by_date_and_then_followed_with_new_ones(log):
    Path("logs").mkdir()
    append("logs/a.csv", HEADER + "20,s,A\n0,s,A\n")
    append("logs/b.csv", "event,time,sequence\nB,1,s\nB,21,s\n")
    write_row("logs/old.csv", pair(10))
    compress("logs/old.csv")
    run = chronoc.watch(REPLY).follow(log)
    assert caught_up(run) == [0, 10, 20]
    append("logs/a.csv", "31,s,B\n40,s,A\n")
    append("logs/b.csv", "A,30,s\nB,41,s\n")
    write_row("logs/c.csv", pair(50))
    assert caught_up(run) == [30, 40, 50]


def test_files_with_no_sequence_column_are_sequences_as_in_recognize():
    for name, text in {"x/a.csv": "0,A\n9,A\n10,B\n", "y/a.csv": "1,B\n11,X\n"}.items():
        Path(name).parent.mkdir()
        append(name, "time,event\n" + text)
    [match] = chronoc.recognize(REPLY, "*/a.csv").to_dict()["chronicles"]["c"]["occurrences"]
    found = [record for step in resumed("*/a.csv", follow=False) for record in step.records]
    assert [(record["sequence"], record["events"]) for record in found] == [
        (match["sequence"], match["events"])
    ]


@pytest.mark.parametrize(
    "texts",
    [
        ["".join(f"{month}  1 00:00:00 h{n} A: x\n" for month in ("Jan", "May", "Sep")) for n in (1, 2)],
        ["time,event\n01/02/2026 10:00,A\n", "time,event\n13/02/2026 10:00,A\n"],
        ["time,event\n1,A\n", '{"time": 2, "event": "A"}\n'],
    ],
    ids=["years", "the order of day and month", "two formats"],
)
def test_the_first_rows_of_several_files_are_read_as_recognize_reads_them(texts):
    for name, text in zip(("a.log", "b.log"), texts, strict=True):
        append(name, text)
    spec = {"chronicles": {"c": {"events": {"a": "A"}}}}
    whole = chronoc.recognize(spec, "*.log").to_dict()["chronicles"]["c"]["occurrences"]
    run = chronoc.watch(spec, checkpoint="state").follow("*.log", follow=False)
    found = sorted(
        (record for step in run for record in step.records), key=lambda it: it["events"]["a"]["row"]
    )
    assert whole and [it["events"] for it in found] == [it["events"] for it in whole]


def test_a_crash_repeats_nothing_when_files_are_then_read_in_another_order():
    write_row("a.csv", pair(0))
    write_row("b.csv", "5,s,X\n")
    run = resumed("?.csv")
    assert caught_up(run) == [0]
    saved = Path("state").read_bytes()
    for date, name in [(10, "b.csv"), (20, "a.csv")]:
        append(name, pair(date))
        assert caught_up(run) == [date]
    run.close()
    Path("state").write_bytes(saved)
    append("b.csv", pair(30))
    assert run_once("?.csv") == [0, 10, 20, 30]


def test_the_last_line_of_a_day_is_read_when_the_next_day_begins():
    append("2026-03-01.csv", HEADER + "0,s,A\n1,s,B")
    run = chronoc.watch(REPLY).follow("*.csv")
    assert caught_up(run) == []
    write_row("2026-03-02.csv", pair(10))
    assert caught_up(run) == [0, 10]


def test_only_compressed_files_are_replayed_and_the_run_ends():
    write_row("log.csv", pair(0))
    compress("log.csv")
    assert [record for step in chronoc.watch(REPLY).follow("*.gz") for record in told(step)] == [
        ("match", 0, 1)
    ]


def test_an_unfinished_line_waits_for_the_next_run_only_with_a_checkpoint():
    append("log.csv", HEADER + "0,s,A\n1,s,B")
    assert sum(map(len, chronoc.watch(REPLY).follow("log.csv", follow=False))) == 1
    assert run_once() == []
    append("log.csv", "GP\n" + pair(10))
    assert run_once() == [10]


@pytest.mark.parametrize("copy", [False, True])
def test_the_output_may_be_rotated(copy):
    write_row("log.csv", pair(0))
    caught_up(run := chronoc.watch(REPLY).follow("log.csv", "alerts.jsonl"))
    rotate("alerts.jsonl", copy=copy)
    append("log.csv", pair(10))
    caught_up(run)
    assert (written("alerts.jsonl.1"), written("alerts.jsonl")) == ([0], [10])


def test_a_checkpoint_has_one_watcher_at_a_time():
    first = chronoc.watch(REPLY, checkpoint="state")
    Path("link").symlink_to("state")
    for name in ("state", "link"):
        with pytest.raises(chronoc.OptionError, match=f"checkpoint {name} is in use"):
            chronoc.watch(REPLY, checkpoint=name)
    first.close()
    with chronoc.watch(REPLY, checkpoint="state") as second:
        second.save()
        with chronoc.watch(REPLY, checkpoint="state"), pytest.raises(chronoc.OptionError, match="is in use"):
            second.save()  # the later watcher has taken over
    with pytest.raises(chronoc.OptionError, match="other options") as refusal:
        chronoc.watch(REPLY, checkpoint="state", select="all")
    assert refusal and not chronoc.watch(REPLY, checkpoint="state").close()


@pytest.mark.parametrize("role", ["output", "checkpoint"])
@pytest.mark.parametrize(
    ("log", "target"),
    [
        ("d/log.csv", "link"),
        ("d/log.csv", "d/log.csv.1"),
        ("d", "d/new"),
        ("d/*", "d/new"),
        ("d", "spec.yaml"),
    ],
)
def test_nothing_that_is_written_is_an_input(role, log, target):
    Path("d").mkdir()
    write_row("d/log.csv", pair(0))
    append("spec.yaml", json.dumps(REPLY))
    os.link("d/log.csv", "link")
    watched, followed = ({role: target}, {}) if role == "checkpoint" else ({}, {role: target})
    with pytest.raises(chronoc.OptionError, match=target):
        list(chronoc.watch("spec.yaml", **watched).follow(log, follow=False, **followed))
    assert (Path("link").read_text(), json.loads(Path("spec.yaml").read_text())) == (HEADER + pair(0), REPLY)
    assert [path.name for path in Path("d").glob("[!.]*")] == ["log.csv"]


def test_an_open_output_may_not_be_a_file_that_is_followed():
    write_row("log.csv", pair(0))
    with Path("out.jsonl").open("ab") as output, pytest.raises(chronoc.OptionError, match="the log"):
        list(chronoc.watch(REPLY).follow("*", output, follow=False))


@pytest.mark.parametrize(
    "text",
    [
        b"time,event\r0,A\r1,B\r2,X\r",
        b'time,event,note\n0,A,"' + b"at Job.step\n" * 30 + b'"\n1,B,ok\n',
        b"time,event,place\n0,A,hall\n1,B,caf\xe9\n",
    ],
    ids=["carriage returns", "a long quoted cell", "a stray byte"],
)
def test_rows_are_read_however_the_file_is_cut(text, monkeypatch):
    monkeypatch.setattr(following, "CHUNK", 100)
    Path("log.csv").write_bytes(text)
    assert caught_up(chronoc.watch(REPLY).follow("log.csv")) == [0]


def test_following_installs_no_signal_handler():
    write_row("log.csv", pair(0))
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    run = resumed()
    assert caught_up(run) == [0]
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before
    run.close()
