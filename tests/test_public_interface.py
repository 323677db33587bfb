"""Each command against the function of its name, and the slips that people make with both."""

import inspect
import json
import re
from datetime import datetime, timedelta
from io import BytesIO
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pytest
import typer.main

import chronoc
from chronoc.cli.app import build_app

SPEC = """# a comment that no command may lose
chronicles:
  reply: {{signals: up, events: {{a: A, b: B}}, constraints: ["a -> b in [1{unit}, 5{unit}]"]}}
"""
ROWS = [
    (f"s{n}", 7 * n + date, event)
    for n in range(30)
    for date, event in [(0, "A"), (3 + n % 4, "B"), (10 + n % 3, "C")]
]
ONE_ROW = [(1, "A")]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Write `spec.yaml` and `logs/log.csv`, with numbers for dates or else with date-times."""

    def write(unit=""):
        monkeypatch.chdir(tmp_path)
        frame = pl.DataFrame(ROWS, ["sequence", "time", "event"], orient="row")
        if unit:
            frame = frame.with_columns(time=datetime(2026, 1, 5) + pl.duration(seconds="time"))
        Path("logs").mkdir()
        frame.write_csv("logs/log.csv")
        Path("spec.yaml").write_text(SPEC.format(unit=unit))
        return frame

    return write


def values_under(keys, plain):
    if isinstance(plain, dict):
        yield from (value for key, value in plain.items() if key in keys and value is not None)
        plain = list(plain.values())
    if isinstance(plain, list):
        yield from (value for part in plain for value in values_under(keys, part))


@pytest.mark.parametrize("unit", ["", "s"])
@pytest.mark.parametrize(
    "command", ["recognize", "check", "tighten", "explain", "diagnose", "mine", "episodes", "rules", "common"]
)
def test_a_command_prints_what_its_function_gives(cli, files, command, unit):
    frame, function = files(unit), getattr(chronoc, command)
    inputs = {"spec": "spec.yaml", "log": "logs/log.csv"}
    inputs = {name: path for name, path in inputs.items() if name in inspect.signature(function).parameters}
    options = {}
    if command in ("episodes", "rules"):
        options = {"window": timedelta(seconds=20) if unit else 20, "min_count": 30}
    flags = [f"--window=20{unit}", "--min-count=30"] * bool(options)
    run = cli(command, *inputs.values(), *flags, "--format", "json")
    result = function(**inputs | ({"log": frame} if "log" in inputs else {}), **options)
    assert (run.status, json.loads(run.out)) == (0, result.to_dict())
    assert result.to_frame().height

    times = list(values_under({"time", "min", "max", "width", "delay", "by"}, result.to_dict()))
    assert {type(value) for value in times} <= {str if unit else int}

    if hasattr(result, "spec"):
        assert cli(command, *inputs.values(), *flags, "-o", "out.yaml").out == f"{result!r}\n"
        assert Path("out.yaml").read_text() == chronoc.dump(result.spec)
        assert cli("check", "out.yaml").status == 0
        assert all(one.count for one in chronoc.recognize("out.yaml", frame).chronicles.values())


def test_every_option_is_a_keyword_of_the_same_name():
    of_output = {"output", "format", "brief", "verbose"}
    of_follow = {"follow", "wall_clock"}
    for name, command in typer.main.get_command(build_app()).commands.items():
        options = {one.name for one in command.params if one.param_type_name == "option"}
        for option in options - of_output - of_follow:
            with pytest.raises(chronoc.OptionError, match="missing a required argument"):
                getattr(chronoc, name)(**{option: 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: chronoc.recognize("spec.yaml", ONE_ROW, selct="all"), 'Did you mean "select"?'),
        (lambda: chronoc.episodes(ONE_ROW, window=5, min_cont=1), 'Did you mean "min_count"?'),
        (lambda: chronoc.check("spec.yaml", stict=True), 'Did you mean "strict"?'),
        (lambda: chronoc.show("spec.yaml", veiw="graph"), 'Did you mean "view"?'),
        (lambda: chronoc.mine(ONE_ROW, output="out.yaml"), "save(path)"),
        (lambda: chronoc.check("spec.yaml", "spec.yaml"), "as a list"),
        (lambda: chronoc.episodes(ONE_ROW, top=1), "'window'"),
        (lambda: chronoc.recognize("spec.yaml", ONE_ROW, closed="false"), "True or False"),
        (lambda: chronoc.mine(ONE_ROW, target=["A", "B"]), "takes one name"),
        (lambda: chronoc.mine(ONE_ROW, top=2.5), "whole number"),
        (lambda: chronoc.show("spec.yaml", top="1"), "whole number"),
        (lambda: chronoc.tighten("spec.yaml", ONE_ROW, quorum="1e999999999"), "share"),
        (lambda: chronoc.tighten("spec.yaml", ONE_ROW)["rply"], 'Did you mean "reply"?'),
        (lambda: chronoc.recognize("spec.yaml", ONE_ROW).write("xml", BytesIO()), "choose from"),
    ],
)
def test_a_wrong_call_says_what_to_write(files, call, message):
    files()
    with pytest.raises(chronoc.OptionError, match=re.escape(message)):
        call()


def test_natural_spellings_give_the_same_result(files):
    log = files()
    assert chronoc.recognize("spec.yaml", log, select=None, per=["a"]).to_dict() == (
        chronoc.recognize("spec.yaml", log, per="a").to_dict()
    )
    assert chronoc.rules(log, window=20, kind=None, min_count=30.0, min_confidence=None).to_dict() == (
        chronoc.rules(log, window=20, min_count=30).to_dict()
    )
    assert list(chronoc.mine(log, target=["C"], top=1.0).spec.chronicles) == ["a-b-c"]


def test_a_quorum_of_five_sixths_is_five_of_six(files):
    files()
    log = [row for n in range(6) for row in [(0, "A", n), (5 if n else 1, "B", n)]]
    assert chronoc.tighten("spec.yaml", log, quorum=5 / 6).to_dict()["chronicles"]["reply"]["covered"] == 5


@pytest.mark.parametrize("ending", ["yaml", "json", "csv", "txt", "dot"])
def test_save_writes_what_the_command_does(cli, files, ending):
    chronoc.tighten("spec.yaml", files()).save(f"saved.{ending}")
    cli("tighten", "spec.yaml", "logs/log.csv", "-o", f"out.{ending}")
    assert Path(f"saved.{ending}").read_text() == Path(f"out.{ending}").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("recognize spec.yaml logs/*.csv -o logs/log.csv", "overwrite the log"),
        ("recognize spec.yaml logs -o logs/log.csv", "overwrite the log"),
        ("mine other.csv --label logs/log.csv -o logs/log.csv", "overwrite the log"),
        ("check spec.yaml -o spec.yaml", "overwrite the spec"),
        ("check . -o spec.yaml", "overwrite the spec"),
        ("show spec.yaml --format text -o spec.yaml", "overwrite the spec"),
        ("recognize logs/log.csv spec.yaml", "spec.yaml is a spec, where a log is expected"),
        ("mine spec.yaml logs/log.csv", "spec.yaml is a spec, where a log is expected"),
        ("mine absent.csv --report nowhere/report.html", "there is no folder"),
    ],
)
def test_a_slip_in_the_paths_costs_nothing(cli, files, command, message):
    files()
    before = [Path(name).read_bytes() for name in ("spec.yaml", "logs/log.csv")]
    run = cli(*command.split())
    assert (run.status, run.out, message in run.err) == (2, "", True)
    assert [Path(name).read_bytes() for name in ("spec.yaml", "logs/log.csv")] == before


def test_a_spec_may_be_rewritten_beside_the_logs_and_tightened_in_place(cli, files):
    files()
    for _ in range(2):
        assert cli("mine", "logs", "-o", "logs/mined.yaml").status == 0
    assert cli("tighten", "spec.yaml", "logs", "-o", "spec.yaml").status == 0
    assert "[3, 5]" in Path("spec.yaml").read_text()


def test_a_spec_with_no_chronicle_is_pointed_out(cli, files):
    files()
    Path("spec.yaml").write_text("chronicles: {}")
    run = cli("recognize", "spec.yaml", "logs")
    assert (run.status, "the spec has no chronicle" in run.err) == (0, True)


def test_each_side_of_a_rule_has_its_own_columns_in_csv(cli, files):
    files()
    run = cli("rules", "logs", "--window=20", "--min-count=30", "--format=csv")
    rules = pl.read_csv(run.out.encode())
    assert (rules["consequent.count"] / rules["antecedent.count"]).to_list() == rules["confidence"].to_list()


def test_explain_points_to_rows_when_every_sequence_matches(cli, files):
    files()
    assert "recognize --per" in cli("explain", "spec.yaml", "logs", "--only", "s0").out
    assert "recognize --per" not in cli("explain", "spec.yaml", "logs").out


def test_the_usage_line_marks_repeated_arguments_once(cli):
    assert "{SPEC} {LOG}...\n" in cli("recognize", "--help").out


def test_results_are_looked_up_by_chronicle(files):
    log = files()
    for result in (chronoc.recognize("spec.yaml", log), chronoc.tighten("spec.yaml", log)):
        assert (list(result), "reply" in result, "other" in result) == (["reply"], True, False)
    assert chronoc.mine(log)["a-b-c"].count == 30


def test_a_set_that_fails_is_false():
    events = {"a": "A", "b": "B"}
    assert chronoc.check(chronoc.chronicle("sound", events, ["a -> b"]))
    assert not chronoc.check(chronoc.chronicle("circle", events, ["a -> b", "b -> a"]))


def test_a_diagnosis_shows_how_many_matches_are_behind_it(files):
    files()
    log = [(0, "A", "idle"), (0, "A", "once"), (1, "B", "once"), *[(0, "A", "twice"), (1, "B", "twice")] * 2]
    rows = [line.split() for line in repr(chronoc.diagnose("spec.yaml", log)).splitlines()]
    assert [(row[0], row[-1]) for row in rows if "reply" in row] == [("once", "(1)"), ("twice", "(2)")]


def test_a_loaded_log_takes_the_unit_of_the_spec():
    spec = chronoc.loads("log: {unit: s}\n" + SPEC.format(unit="s"))
    log = chronoc.read_log([(0, "A"), (3, "B")])
    assert chronoc.recognize(spec, log)["reply"].count == 1
    watcher = chronoc.watch(spec)
    assert len(watcher.push(log).records + watcher.close().records) == 1
    assert chronoc.recognize(spec, chronoc.read_log([(0, "A"), (3, "B")], unit="min"))["reply"].count == 0


def test_log_options_and_paths_as_python_has_them(tmp_path):
    for name in ("r10", "r2"):
        (tmp_path / f"{name}.log").write_text("2026-01-01 12:00:00 A\n")
    pattern, zone = re.compile(r"(?P<time>\S+ \S+) (?P<event>\S+)"), ZoneInfo("Europe/Paris")
    for paths in (tmp_path.glob("*.log"), set(tmp_path.iterdir())):
        frame = chronoc.read_log(paths, pattern=pattern, timezone=zone).to_frame()
        assert frame["sequence"].to_list() == ["r2", "r10"]
        assert frame["time"][0] == datetime(2026, 1, 1, 12, tzinfo=zone)
    for wrong in ({"unit": ["s"]}, {"encoding": 5}, {"select": 5}):
        with pytest.raises(chronoc.OptionError):
            chronoc.recognize(chronoc.chronicle("c", {"a": "A"}), ONE_ROW, **wrong)


def test_a_chronicle_that_can_never_occur_is_pointed_out(caplog):
    chronoc.recognize(chronoc.chronicle("loop", {"a": "A", "b": "A"}, ["a -> b", "b -> a"]), ONE_ROW)
    assert '"loop" can never occur' in caplog.text
