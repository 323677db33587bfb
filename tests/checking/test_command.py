import json
from pathlib import Path

import pytest

import chronoc

SPECS = Path(__file__).parents[2] / "specs"
FAULTY = SPECS / "faulty"


def test_a_conflict_cites_its_lines_and_says_why(cli):
    run = cli("check", FAULTY, "--brief")
    assert run.status == 1
    assert run.out.replace(f"{FAULTY}/", "").startswith(
        'error: chronicle "handover" can never occur [inconsistent]\n'
        "  routers.yaml:7  probe -> attach in [2s, 5s]\n"
        "  routers.yaml:8  attach -> ready in [1s, 4s]\n"
        "  routers.yaml:9  probe -> ready in [10s, 20s]\n"
        "Lines 7 and 8 put ready at most 9s after probe. Line 9 needs at least 10s.\n"
    )


@pytest.mark.parametrize(
    ("constraints", "why"),
    [
        (["a -> b in [5, 2]"], "This allows no delay at all."),
        (["a -> b in (3, 9]", "b -> a in [-3, 0]"], "puts b more than 3 after a"),
        (["a -> b", "b -> a"], 'puts b more than 0 after a. "b -> a" needs less than 0.'),
    ],
)
def test_conflicts_in_words(constraints, why):
    [diagnostic] = chronoc.check(chronoc.chronicle("p", {"a": "A", "b": "B"}, constraints)).diagnostics
    assert why in diagnostic.notes[0]


def test_json_has_each_fault_with_its_code_and_line(cli):
    report = json.loads(cli("check", FAULTY, "--format", "json").out)
    assert [(one["severity"], one["code"], one["places"][0]["line"]) for one in report["diagnostics"]] == [
        ("error", "inconsistent", 7),
        ("error", "example", 29),
        ("error", "ambiguous", 11),
        ("error", "expectation", 45),
        ("warning", "redundant", 35),
        ("warning", "equivalent", 11),
    ]
    [overlap] = (one for one in report["relations"] if (one["a"], one["b"]) == ("flap", "outage"))
    assert [(one["min"], one["max"]) for one in overlap["delays"]] == [("45s", "1min")]


def test_github_annotations_keep_a_spec_s_text_as_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a,b.yaml").write_text('chronicles:\n  "5%\\n::add-mask::x":\n    events: {a: A}\n    within: -1')
    [annotation] = cli("check", "a,b.yaml", "--format", "github").out.splitlines()
    assert annotation.startswith(
        '::error file=a%2Cb.yaml,line=4,title=chronoc (inconsistent)::chronicle "5%25%0A'
    )


def test_strict_fails_on_warnings(cli, tmp_path):
    (tmp_path / "s.yaml").write_text("chronicles: {p: {events: {a: A}}, q: {events: {b: A}}}")
    assert (cli("check", tmp_path).status, cli("check", tmp_path, "--strict").status) == (0, 1)


def test_files_that_read_different_logs_are_one_set(cli, tmp_path):
    for name in "pq":
        (tmp_path / f"{name}.yaml").write_text(
            f"log: {{time: {name}}}\nchronicles: {{{name}: {{events: {{a: {name}}}}}}}"
        )
    assert cli("check", tmp_path, "--format", "csv").out.splitlines()[2].startswith("q,true,q@0")


@pytest.mark.parametrize(
    "spec", [SPECS / "network.yaml", FAULTY, Path(__file__).parents[1] / "specs/whole.yaml"]
)
def test_saved_witnesses_are_logs_that_recognize_reads(tmp_path, spec):
    chronoc.check(spec, witnesses=tmp_path)
    logs = [log for log in tmp_path.iterdir() if not log.stem.endswith(".topology")]
    assert logs
    chronicles = chronoc.load(spec).chronicles
    for log in logs:
        name, *rest = log.stem.split(".")
        topology = log.with_suffix(".topology.csv")
        options = {"topology": topology} if topology.exists() else {}

        def count(name, log=log, options=options):
            found = chronoc.recognize(spec, log, chronicle=name, count=True, closed=True, **options)
            return found.to_dict()["chronicles"][name]["count"]

        if name in chronicles:
            assert count(name)
            assert not rest or bool(count(rest[1])) == (rest[0] != "without")


def test_bounds_and_witnesses_come_only_with_verbose(cli):
    quiet, verbose, brief = (
        cli("check", SPECS / "network.yaml", *option).out for option in ([], ["--verbose"], ["--brief"])
    )
    assert [("witness" in out, "=>" in out) for out in (quiet, verbose, brief)] == [
        (False, True),
        (True, True),
        (False, False),
    ]
    assert "with further rows both can match" in quiet
    assert cli("check", FAULTY, "--brief", "--verbose").status == 2


def test_the_last_line_owns_up_to_what_is_unknown(cli, tmp_path):
    rules = (
        f"{name}: {{events: {{a: {{type: A, where: {{x: {{matches: '{name}'}}}}}}}}}}" for name in ("^G", "G")
    )
    (tmp_path / "s.yaml").write_text(f"chronicles: {{{', '.join(rules)}}}")
    run = cli("check", tmp_path, "--brief")
    assert (run.status, run.out) == (0, "no fault found, but 1 verdict unknown: 2 chronicles\n")


def test_a_chronicle_s_name_cannot_leave_the_folder(tmp_path):
    chronicles = [chronoc.chronicle(name, {"a": name}) for name in ("../up", "/up", "_UP")]
    paths = chronoc.check(chronicles).save_witnesses(tmp_path / "logs")
    assert {path.parent for path in paths} == {tmp_path / "logs"}
    assert len({path.name.casefold() for path in paths}) == 3
