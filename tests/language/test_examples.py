"""Worked examples of the keys that rule bases need, from the spec's text to the result's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import yaml

import chronoc

CASES = yaml.safe_load((Path(__file__).parents[1] / "cases" / "language.yaml").read_text())


def spec_of(body):
    return chronoc.loads(f"chronicles: {{c: {{{body}}}}}")


def log_of(text, **columns):
    """`A0 B3` is an A at 0 and a B at 3."""
    words = text.split()
    rows = {"time": [int(word[1:]) for word in words], "event": [word[0] for word in words]}
    return pl.DataFrame({"sequence": "s", **rows, **columns})


def count(body, log, **options):
    return chronoc.recognize(spec_of(body), log, closed=True, **options)["c"].count


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_rules_that_users_of_other_tools_ask_for(case, tmp_path):
    body = "".join(f"  {line}\n" for line in case["chronicles"].splitlines())
    (spec := tmp_path / "spec.yaml").write_text(f"version: 1\nchronicles:\n{body}")
    (log := tmp_path / "log.csv").write_text(case["log"])
    last = list(chronoc.load(spec).chronicles)[-1]
    assert chronoc.recognize(spec, log, closed=True)[last].count == case["count"]


@pytest.mark.parametrize(
    ("written", "meaning"),
    [
        ("b.v >= 2 * a.v + 400", "b.v >= 2 * a.v + 400"),
        ("a.v * 2 - 0.5 < b.v", "b.v > 2 * a.v - 0.5"),
        ("b.v == 100 - a.v", "b.v == -1 * a.v + 100"),
        ("b.net + tax > a.net + tax", 'b."net + tax" > a."net + tax"'),
        ("b.v != a.v + 0", "b.v != 1 * a.v"),
        ("b.rx-bytes > a.rx-bytes - 1e3", "b.rx-bytes > a.rx-bytes - 1000"),
        ("b.date:hour == a.date:hour + 1", "b.date:hour == a.date:hour + 1"),
        ("b.Cost - net > a.Cost - net", 'b."Cost - net" > a."Cost - net"'),
        ('b."a > 1" > a."day - 1" - 1', 'b."a > 1" > a."day - 1" - 1'),
    ],
)
def test_comparisons_as_they_are_read(written, meaning):
    [comparison] = chronoc.chronicle("c", {"a": "A", "b": "B"}, compare=written).compare
    assert comparison.text() == meaning


@pytest.mark.parametrize(
    "right",
    [
        *("a.v +", "a.v + margin", "a.v+400", "a.v +400", "2*a.v", "a.v * k", "2 * * a.v", "a.v / 2"),
        *("a.v + b.v", "a.v + 1 + 2", "2 * (a.v + 1)", "a.v ** 2", "a.v + 5s", "a.v + 1,000", "2 * 3"),
        *(
            "2 a.v",
            "-a.v",
            "abs(a.v)",
            "a.v + inf",
            "a.v -400",
            "a.v*k",
            "a.v + 10%",
            "a.v *2",
            "a.v +margin",
            "a.v - margin",
        ),
    ],
)
def test_a_malformed_expression_is_an_error_at_load(right):
    with pytest.raises(chronoc.SpecError):
        chronoc.chronicle("c", {"a": "A", "b": "B"}, compare=f"b.v > {right}")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("events: {a: A, b: B}, compare: a.v + 1 > b.v + 2", "both sides"),
        ("events: {a: {type: A, except: [B]}}", "in place of"),
        ("events: {a: {type: A, where: {ip: {subnet: 192.0.2/24}}}}", "is not a network"),
        ("events: {a: {type: A, where: {ip: {subnet: 192.0.2.7/24}}}}", "Write 192.0.2.0/24"),
        ("events: {a: {type: A, where: {ip: {not: {}}}}}", "holds no test"),
        ("events: {a: A}, count: {type: B, min: 0.5}", "whole number"),
        ("events: {a: A}, count: {type: B, min: -1, sum: v}", "never negative"),
        ("events: {a: A}, count: {type: B, min: 1, sum: v, distinct: w}", "not both"),
        ("events: {a: A}, count: {type: B, min: 1, own: maybe}", "true or false"),
        ("events: {a: A}, throttle: -1", "negative"),
        ("events: {down: A}, summary: '{dwn.port}'", 'Did you mean "down"'),
        ("events: {a: A}, summary: '{a}'", "cannot fill in"),
        ("events: {a: A}, trigger: b", "no event"),
    ],
)
def test_mistakes_are_named(body, message):
    with pytest.raises(chronoc.SpecError, match=message):
        spec_of(body)


@pytest.mark.parametrize("values", [[0.1, 0.3], ["0.1", "3e-1"], ["0,1", "0,3"]])
def test_arithmetic_is_exact(values):
    assert count("events: {a: A, b: B}, compare: b.v == a.v + 0.2", log_of("A0 B1", v=values)) == 1
    assert count("events: {a: A, b: B}, compare: b.v < 3 * a.v", log_of("A0 B1", v=values)) == 0


def test_large_integers_keep_every_digit():
    log = log_of("A0 B1 B2", v=[2**63 - 2, 2**63 - 1, 1])
    assert count("events: {a: A, b: B}, compare: b.v == a.v + 1", log) == 1
    assert count(f"events: {{a: A}}, count: {{type: B, sum: v, min: {2**63}, max: {2**63}}}", log) == 1
    assert count(f"events: {{a: A}}, count: {{type: B, sum: v, min: {2**63 + 1}}}", log) == 0


@pytest.mark.parametrize(("cell", "message"), [("-1", "is negative"), ("5 kB", "is not a number")])
def test_a_sum_refuses_what_it_cannot_add(cell, message):
    with pytest.raises(chronoc.LogError, match=rf'"{cell}" \(row 2\) {message}'):
        count("events: {a: A}, count: {type: B, sum: v, min: 1}", log_of("A0 B1 B2", v=[None, "3", cell]))


def test_a_list_passes_if_any_item_does_and_not_if_none_does():
    log = log_of("A0 A1 A2 A3", ip=[["10.0.0.1", "192.0.2.1"], ["192.0.2.1"], None, ["10.1.1.1"]])
    assert count("events: {a: {type: A, where: {ip: {subnet: 10.0.0.0/8}}}}", log) == 2
    assert count("events: {a: {type: A, where: {ip: {not: {subnet: 10.0.0.0/8}}}}}", log) == 1


@pytest.mark.parametrize(
    "cells",
    [
        [["red", "big"], "red", ["blue"], None],
        [("red", "big"), ("red",), ("blue",), None],
        [{"red", "big"}, "red", 7, None],
        [["red", 1], ["red"], [2.5], None],
        [np.array(["red", "big"]), np.array(["red"]), np.array(["blue"]), None],
    ],
)
def test_python_lists_are_lists_whatever_else_their_column_holds(cells):
    rows = [{"time": time, "event": "A", "tags": cell} for time, cell in enumerate(cells)]
    for log in (rows, pd.DataFrame(rows)):
        assert count("events: {a: {type: A, where: {tags: red}}}", log) == 2
        assert count("events: {a: {type: A, where: {tags: {not: red}}}}", log) == 1


ALERT = (
    "events: {a: A}, severity: critical, labels: {team: core, tier: 1},"
    " summary: '{sequence}: {a.user} {{left}}'"
)


def test_severity_labels_and_summary_are_in_each_record(cli, tmp_path):
    log_of("A0 A1", user=["{sequence}", None]).write_csv(log := tmp_path / "log.csv")
    (spec := tmp_path / "spec.yaml").write_text(chronoc.dump(spec_of(ALERT)))
    summaries = ["s: {sequence} {left}", "s:  {left}"]
    for command in (["recognize", "-f", "jsonl"], ["watch", "--no-follow"]):
        records = list(map(json.loads, cli(*command, spec, log).out.splitlines()))
        assert [record["summary"] for record in records] == summaries
        assert [record["severity"] for record in records] == ["critical"] * 2
        assert [record["labels"] for record in records] == [{"team": "core", "tier": "1"}] * 2
    result = chronoc.recognize(spec, log)
    assert result.to_frame().select("severity", "summary", "labels.team").row(0) == (
        "critical",
        summaries[0],
        "core",
    )
    assert summaries[0] in repr(result)


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("count: {type: B, sum: v, min: 0.5}", "v of B added up to 0.3 in the period, and line 1 needs 0.5"),
        (
            "count: {type: B, sum: v, max: 0.25}",
            "v of B added up to 0.3 in the period, and line 1 allows 0.25",
        ),
        ("absent: {except: [C], after: a}", "B at 1 (row 1) broke the absence of line 1, as did 1 more"),
        ("count: {except: [], min: 4, own: true}", "the period held 3 rows of any type, and line 1 needs 4"),
    ],
)
def test_explain_words_them(line, text):
    log = log_of("A0 B1 B2", v=[None, 0.1, 0.2])
    assert text in json.dumps(
        chronoc.explain(spec_of(f"events: {{a: A}}, {line}"), log, closed=True).to_dict()
    )


def test_a_throttle_outlasts_a_restart(cli, tmp_path):
    (spec := tmp_path / "spec.yaml").write_text(chronoc.dump(spec_of("events: {a: A}, throttle: 10")))
    log, out = tmp_path / "log.csv", tmp_path / "out.jsonl"
    for rows in ("A0 A4", "A0 A4 A8 A12 A16"):
        log_of(rows).write_csv(log)
        cli("watch", spec, log, "--no-follow", "--checkpoint", tmp_path / "state", "-o", out)
    assert [json.loads(line)["events"]["a"]["time"] for line in out.read_text().splitlines()] == [0, 12]


def test_tighten_and_diagnose_see_every_type_in_partitions(tmp_path):
    spec = spec_of("events: {a: {except: [B]}, b: B}, constraints: ['a -> b in [0, 9]'], signals: busy")
    frames = [log_of(f"A0 B{2 + n % 3}").with_columns(sequence=pl.lit(f"s{n}")) for n in range(60)]
    pl.concat(frames).write_parquet(log := tmp_path / "log.parquet")
    for memory in (None, 9_000):
        [bound] = chronoc.tighten(spec, log, memory=memory).spec.chronicles["c"].constraints
        assert bound.text(timed=False) == "a -> b in [2, 4]"
        assert set(chronoc.diagnose(spec, log, memory=memory).to_frame()["state"]) == {"busy"}


def test_pictures_name_them():
    spec = spec_of(
        "events: {a: {except: [PING], where: {ip: {not: {subnet: 10.0.0.0/8}}}}}, throttle: 10,"
        " count: {type: B, sum: bytes, min: 0.5, own: true}"
    )
    picture = chronoc.show(spec).to_text("mermaid")
    for words in ("any type but PING", "not in 10.0.0.0/8", "throttle 10", "sum of bytes", "0.5", "own rows"):
        assert words in picture


@pytest.mark.parametrize("folding", ["throttle: 70", "cooldown: 3"])
def test_a_folded_part_is_the_same_in_a_log_too_large_for_memory(folding, tmp_path, caplog):
    caplog.set_level("INFO", "chronoc")
    spec = chronoc.loads(
        f"chronicles: {{p: {{events: {{a: A}}, {folding}}}, c: {{events: {{p: {{chronicle: p}}}}}}}}"
    )
    log_of(" ".join(f"A{3 * n}" for n in range(200))).write_parquet(log := tmp_path / "log.parquet")
    dates = chronoc.recognize(spec, log, chronicle="c", closed=True, memory=9_000).to_frame()["p.time"]
    assert dates.to_list() == (list(range(0, 600, 72)) if "throttle" in folding else [0])
    assert "partition" in caplog.text
