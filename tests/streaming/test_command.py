"""The command, its checkpoints, and real processes that are stopped."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chronoc
from tests.streaming.cases import REPLY, records, saved, spec_of

ROOT = Path(__file__).parents[2]
VERSION_1 = Path(__file__).with_name("version_1")


def test_the_bgp_clears_are_reported_once_each(cli, data):
    found = records(cli("watch", ROOT / "specs/bgp_clear.yaml", data / "router-syslog", "--no-follow").out)
    routers = [record["sequence"].split(".")[0] for record in found if record["kind"] == "match"]
    assert routers == ["leaf1", "leaf6", "spine2", "leaf2", "leaf8", "spine1", "spine2", "spine3"]
    assert sum(record.get("repeats", 0) for record in found) == 408 - 8


def test_a_replay_gives_what_recognize_does_and_a_board(cli):
    spec, log = ROOT / "specs/network.yaml", ROOT / "examples/network.csv"
    found = records(cli("watch", spec, log, "--no-follow").out)
    assert len(found) > 100
    whole = chronoc.recognize(spec, log).to_dict()["chronicles"]
    assert sorted(json.dumps([r["chronicle"], r["events"]]) for r in found) == sorted(
        json.dumps([name, match["events"]]) for name in whole for match in whole[name]["occurrences"]
    )
    board = cli("watch", spec, log, "--no-follow", "--format", "table").out
    assert "last match" in board and f"{len(found)} matches" in board


def test_a_pipe_gets_matches_and_deadlines_while_it_is_open_and_sigterm_ends_it(tmp_path):
    spec = spec_of("a b", "a -> b in [1ms, 5s]", absent=[{"type": "X", "from": "a", "to": "b + 50ms"}])
    options = ["--wall-clock", "--unit", "ms", "--checkpoint", tmp_path / "state"]
    arguments = [sys.executable, "-m", "chronoc", "watch", saved(tmp_path / "spec.yaml", spec), *options]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'{"time": 0, "event": "A"}\nnonsense\n{"time": 3, "event": "B"}\n')
        assert json.loads(process.stdout.readline())["events"]["b"] == {"time": 3, "row": 2}
        process.terminate()
        assert process.wait(60) == 0
    assert json.loads((tmp_path / "state").read_text())["state"]["input"]["reader"]["rows"] == 3


def test_a_checkpoint_of_version_1_still_opens(cli, tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "run")
    options = [folder / "spec.yaml", folder / "events.csv", "--no-follow", "--forecast", "--lateness", "2s"]
    cli("watch", *options, "-o", tmp_path / "whole.jsonl")
    resumed = cli(
        "watch", *options, "-o", folder / "alerts.jsonl", "--checkpoint", folder / "checkpoint.json"
    )
    assert resumed.status == 0 and "going on from" in resumed.err
    before, after = (records((place / "alerts.jsonl").read_text()) for place in (VERSION_1, folder))
    assert len(after) > len(before)
    whole = records((tmp_path / "whole.jsonl").read_text())
    assert sorted(repr(it | {"id": 0}) for it in after) == sorted(repr(it | {"id": 0}) for it in whole)


@pytest.mark.parametrize(
    ("change", "spec", "option", "message"),
    [
        (lambda text: text[:-20], REPLY, [], "is damaged"),
        (lambda text: text.replace('"date":[0', '"date":[1'), REPLY, [], "is damaged"),
        (lambda _: "[]", REPLY, [], "is not a checkpoint"),
        (lambda text: text.replace('"version":2', '"version":7'), REPLY, [], "version 7"),
        (str, REPLY, ["--select", "all"], "--select was disjoint, and is now all"),
    ],
)
def test_a_wrong_checkpoint_is_refused_and_left_alone(cli, tmp_path, change, spec, option, message):
    log, state = tmp_path / "events.csv", tmp_path / "state"
    log.write_text("time,event\n0,A\n")
    options = [log, "--no-follow", "--checkpoint", state]
    assert cli("watch", saved(tmp_path / "spec.yaml", REPLY), *options).status == 0
    state.write_text(text := change(state.read_text()))
    refused = cli("watch", saved(tmp_path / "spec.yaml", spec), *options, *option)
    assert (refused.status, message in refused.err, state.read_text()) == (2, True, text)


def test_the_log_cannot_be_the_checkpoint_nor_the_output(cli, tmp_path):
    log, spec = tmp_path / "events.log", saved(tmp_path / "spec.yaml", REPLY)
    log.write_text("time,event\n0,A\n")
    assert cli("watch", spec, log, "--checkpoint", log).status == 2
    with pytest.raises(chronoc.OptionError, match="overwrite the log"):
        list(chronoc.watch(spec).follow(log, log))
    assert log.read_text() == "time,event\n0,A\n"


def test_a_script_on_a_finished_file_ends_and_may_run_again(cli, tmp_path):
    log, output = tmp_path / "events.csv", tmp_path / "out.jsonl"
    log.write_text("time,event\n0,A\n1,B\n")
    command = ["watch", saved(tmp_path / "spec.yaml", REPLY), log, "--no-follow", "-o", output]
    for _ in range(2):
        run = cli(*command, "--checkpoint", tmp_path / "state")
        assert (run.status, len(records(output.read_text()))) == (0, 1)
    assert "has lines already" in cli(*command).err


def test_a_table_in_a_pipe_lists_every_record_on_one_line(cli, tmp_path):
    log, name = tmp_path / "events.csv", "router-" * 15
    log.write_text("time,event,sequence\n" + "".join(f"{n},{'AB'[n % 2]},{name}\n" for n in range(200)))
    shown = cli("watch", saved(tmp_path / "spec.yaml", REPLY), log, "--no-follow", "-f", "table").out
    assert shown.splitlines()[:100] == [f"{n}  {name}  c" for n in range(1, 200, 2)]


def test_a_reader_that_has_had_enough_ends_the_run_quietly(tmp_path):
    log = tmp_path / "events.csv"
    log.write_text("time,event\n" + "".join(f"{n},{'AB'[n % 2]}\n" for n in range(20_000)))
    arguments = [
        sys.executable,
        "-m",
        "chronoc",
        "watch",
        saved(tmp_path / "spec.yaml", REPLY),
        log,
        "--follow",
    ]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["kind"] == "match"
        process.stdout.close()
        assert (process.wait(60), b"rror" in process.stderr.read()) == (0, False)
