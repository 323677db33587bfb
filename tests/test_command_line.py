import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import chronoc
from chronoc.cli.commands import COMMANDS
from chronoc.cli.help import JOBS

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_ends_with_an_example(cli, command):
    run = cli(*command.split(), "--help")
    assert run.status == 0
    assert f"chronoc {command}" in run.out.rpartition("Example:")[2]


def test_help_lists_each_command_under_one_job(cli):
    assert sorted(name for names in JOBS.values() for name in names) == sorted(COMMANDS)
    assert "Find patterns:\n  mine " in cli("--help").out


def test_help_sets_the_log_options_apart(cli):
    own, _, for_logs = cli("mine", "--help").out.partition("Reading the log:")
    assert "--window" in own
    assert "--timezone" in for_logs
    assert "Reading the log:" not in cli("convert", "--help").out


def test_every_command_is_a_function():
    assert [name for name in COMMANDS if not callable(getattr(chronoc, name))] == []


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "chronoc", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_commands_import_only_what_they_need():
    assert not imported_by("--help") & {"numpy", "polars", "numba", "rich"}
    recognizing = imported_by("recognize", "specs/network.yaml", "examples/network.csv")
    assert "numba" in recognizing
    assert not recognizing & {"ortools", "networkx", "pandas", "matplotlib", "dask", "sklearn"}


def test_the_example_is_written_out_but_overwrites_nothing(cli, tmp_path):
    assert cli("example", tmp_path).status == cli("example", tmp_path).status == 0
    spec = tmp_path / "specs/network.yaml"
    assert chronoc.recognize(spec, tmp_path / "examples/network.csv")["congestion"].count > 0
    spec.write_text("mine")
    assert cli("example", tmp_path).status == 2
    assert spec.read_text() == "mine"


@pytest.mark.parametrize("command", ["recognize", "diagnose", "watch", "report"])
def test_the_output_never_replaces_the_log(cli, tmp_path, command):
    log = Path(shutil.copy(ROOT / "examples/network.csv", tmp_path))
    run = cli(command, ROOT / "specs/network.yaml", log, "-o", tmp_path / "." / log.name)
    assert (run.status, "would overwrite the log" in run.err) == (2, True)
    assert log.read_bytes() == (ROOT / "examples/network.csv").read_bytes()


def test_a_missing_output_folder_is_refused_before_the_log_is_read(cli, tmp_path):
    run = cli("mine", tmp_path / "absent.csv", "-o", tmp_path / "nowhere/mined.yaml")
    assert (run.status, "there is no folder" in run.err) == (2, True)


def test_ctrl_c_ends_a_search_that_would_take_years():
    script = """
import os, signal, threading, chronoc
log = chronoc.read_log([(date, "A") for date in range(60)])
chronoc.recognize(chronoc.chronicle("warm", {"a": "A"}), log)
events = {f"e{n}": "A" for n in range(20)}
endless = chronoc.chronicle("c", events, [f"e0 -> e{n} in [{-n}, {n + 30}]" for n in range(1, 20)])
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
chronoc.recognize(endless, log, select="all")
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200)
    assert run.stderr.splitlines()[-1] == "KeyboardInterrupt"


@pytest.mark.parametrize(
    "command",
    [
        *("inspect", "mine", "common", "episodes --window 5", "rules --window 5 --min-confidence 1"),
        *(f"{name} absent.yaml" for name in ("recognize", "tighten", "explain", "diagnose")),
    ],
)
def test_an_unknown_ending_is_refused_before_anything_is_read(cli, tmp_path, command):
    run = cli(*command.split(), tmp_path / "absent.csv", "-o", tmp_path / "result.odd")
    assert (run.status, "result.odd" in run.err) == (2, True)
