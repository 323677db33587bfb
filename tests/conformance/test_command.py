"""`conform` as users call it."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc.conformance.summary import histogram_of, trend_of

REPLY = {
    "trigger": "ask",
    "events": {"ask": "ASK", "reply": "REPLY"},
    "constraints": ["ask -> reply in [2, 5]"],
}
LOG = """sequence,time,event,team
met,0,ASK,red
met,3,REPLY,
late,0,ASK,red
late,9,REPLY,
early,0,ASK,blue
early,1,REPLY,
missing,0,ASK,
pending,18,ASK,blue
pending,20,OTHER,
"""


def spec_of(**rules):
    return {"version": 1, "chronicles": rules}


@pytest.fixture
def files(tmp_path):
    (spec := tmp_path / "rules.yaml").write_text(json.dumps(spec_of(reply=REPLY)))
    (log := tmp_path / "log.csv").write_text(LOG)
    return spec, log


def test_each_trigger_has_its_outcome_and_its_fault(files):
    frame = chronoc.conform(*files).to_frame()
    assert frame.columns[:5] == ["chronicle", "sequence", "row", "time", "outcome"]
    assert frame.select(
        "sequence", "outcome", "ask -> reply", "fault", "by", "missing", "reply.row"
    ).rows() == [
        ("early", "violated", 1, "early", 1, None, 5),
        ("late", "violated", 9, "late", 4, None, 3),
        ("met", "met", 3, None, None, None, 1),
        ("missing", "violated", None, "missing", None, "reply", None),
        ("pending", "pending", None, None, None, None, None),
    ]


def test_groups_read_the_triggers_row(files):
    figures = chronoc.conform(*files, by="team").to_dict()["chronicles"]["reply"]
    assert [figures[key] for key in ("triggers", "met", "violated", "pending")] == [5, 1, 3, 1]
    assert figures["groups"] == [
        {"by": {"team": "blue"}, "met": 0, "violated": 1, "pending": 1},
        {"by": {"team": "red"}, "met": 1, "violated": 1, "pending": 0},
        {"by": {"team": None}, "met": 0, "violated": 1, "pending": 0},
    ]
    assert figures["delays"] == {"ask -> reply": {"triggers": 3, "median": 3, "p90": 9}}
    assert chronoc.conform(*files, closed=True)["reply"].tally == (1, 4, 0)


@pytest.mark.parametrize(("least", "status"), [("0.25", 0), ("0.26", 1), ("0", 0), ("95", 2)])
def test_fail_under_leaves_pending_triggers_out(cli, files, least, status):
    assert cli("conform", *files, "--fail-under", least).status == status
    assert cli("conform", *files, "--fail-under", least, "-f", "json").status == status


def test_the_table_leads_with_the_rate(cli, files):
    out = cli("conform", *files).out
    assert out.startswith("reply: 25.0% met (1 of 4)\n  1 late, 1 early, 1 missing, 1 pending\n")
    assert "reply came 9 after ask, 4 past line 1" in out


def test_per_stands_in_for_a_missing_trigger_only(files):
    plain = {key: value for key, value in REPLY.items() if key != "trigger"}
    spec = spec_of(own=REPLY, plain=plain, other={"events": {"x": "OTHER"}})
    assert list(chronoc.conform(spec, files[1])) == ["own"]
    result = chronoc.conform(spec, files[1], per="reply")
    assert {name: result[name].tally.triggers for name in result} == {"own": 5, "plain": 3}
    assert result.to_frame()["missing"].drop_nulls().to_list() == ["reply"]
    with pytest.raises(chronoc.SpecError, match="add `trigger: ask`"):
        chronoc.conform(spec_of(plain=plain), files[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "teem"], 'Did you mean "team"'),
        (["--by", "date:month"], "plain numbers"),
        (["--reasons"], "-o FILE"),
    ],
)
def test_a_wrong_option_is_refused(cli, files, arguments, message):
    run = cli("conform", *files, *arguments)
    assert run.status == 2 and message in run.err


def test_a_broken_absence_names_its_row():
    rule = {**REPLY, "absent": [{"type": "CANCEL", "from": "ask", "to": "reply"}], "cooldown": 100}
    log = [(0, "ASK"), (1, "CANCEL"), (3, "REPLY"), (10, "ASK"), (13, "REPLY"), (20, "ASK"), (21, "CANCEL")]
    frame = chronoc.conform(spec_of(reply=rule), log).to_frame(reasons=True)
    assert frame["outcome"].to_list() == ["violated", "met", "violated"]
    assert frame.select("fault", "counted.row").row(0) == ("absence", 1)
    assert frame["reason"][0].startswith("CANCEL at 1 (row 1) broke the absence")


def test_a_part_is_known_over_a_shorter_period():
    quiet = {
        "internal": True,
        "events": {"up": "UP"},
        "absent": [{"type": "DOWN", "from": "up", "to": "up + 10"}],
    }
    rule = {**REPLY, "events": {"ask": "ASK", "reply": {"chronicle": "stable"}}}
    log = [(0, "ASK"), (3, "UP"), (20, "ASK"), (40, "ASK"), (43, "UP"), (50, "OTHER")]
    frame = chronoc.conform(spec_of(stable=quiet, recovers=rule), log).to_frame()
    assert frame["outcome"].to_list() == ["met", "violated", "pending"]


def test_a_log_with_no_trigger_has_no_rate(cli, files):
    files[1].write_text("time,event\n1,REPLY\n")
    assert chronoc.conform(*files).to_frame().shape[0] == 0
    assert cli("conform", *files).out == "reply: no row is a trigger (ask)\n"


def simulated_cases(seed, effect):
    """Cases differ widely in their rates, and have many triggers each. Only `ward` may matter."""
    random, rows = np.random.default_rng(seed), []
    for case in range(120):
        about = {f"noise{n}": str(random.integers(2 + 3 * n)) for n in range(8)} | {"ward": "abc"[case % 3]}
        rows.append({"sequence": case, "time": 0, "event": "OPEN", **about})
        rate = random.choice([0.2, 0.95]) * (1 - effect * (case % 3 == 1))
        for time in range(100, 1_600, 100):
            rows.append({"sequence": case, "time": time, "event": "ASK", "size": str(random.integers(500))})
            rows.append(
                {"sequence": case, "time": time + (3 if random.random() < rate else 9), "event": "REPLY"}
            )
    return chronoc.conform(spec_of(reply=REPLY), pl.DataFrame(rows), closed=True)


@pytest.mark.parametrize("seed", range(3))
def test_only_an_attribute_that_matters_is_named(seed):
    assert simulated_cases(seed, effect=0).factors("reply") == []
    assert [one[:2] for one in simulated_cases(seed, effect=0.9).factors("reply")] == [("case:ward", "is b")]


@pytest.mark.parametrize("bound", ["[0s, 1h]", "(0s, 90min)", "[1h, 1h]", "[10min, inf)"])
def test_the_histogram_and_the_trend_hold_every_trigger(bound):
    rows, minutes = [], [-30, 0, 0, 1, 10, 10, 59, 60, 60, 61, 90, 600, 90_000]
    for case, delay in enumerate(minutes):
        start = datetime(2024, 1, 1) + timedelta(days=9 * case)
        rows += [(case, start, "ASK"), (case, start + timedelta(minutes=delay), "REPLY")]
    log = pl.DataFrame(rows, ["sequence", "time", "event"], orient="row")
    spec = spec_of(reply={**REPLY, "constraints": [f"ask -> reply in {bound}"]})
    rule = chronoc.conform(spec, log, closed=True)["reply"]
    histogram = histogram_of(rule, "ask -> reply")
    assert histogram.logarithmic
    assert sum(one.met for one in histogram.bins if one.allowed) == rule.tally.met
    assert sum(one.violated for one in histogram.bins if not one.allowed) == rule.tally.violated
    trend = trend_of(rule)
    assert [(label, tally.triggers) for label, tally in trend.periods] == [
        ("2024-01", 4),
        ("2024-02", 3),
        ("2024-03", 4),
        ("2024-04", 2),
    ]


def deadline(first, then, bound):
    return spec_of(
        rule={"trigger": "a", "events": {"a": first, "b": then}, "constraints": [f"a -> b in {bound}"]}
    )


@pytest.mark.parametrize("name", ["sepsis.csv", "SEPSIS.xes.gz"])
def test_sepsis(data, name):
    log = chronoc.read_log(data / "sepsis" / name)
    result = chronoc.conform(deadline("ER Sepsis Triage", "IV Antibiotics", "[0s, 1h]"), log)
    assert result["rule"].tally == (342, 707, 0)
    assert result["rule"].fault_counts["late"] == 823 - 342
    infection = next(one for one in result.factors("rule")[:5] if one.attribute == "case:InfectionSuspected")
    assert (
        infection.test == "is true"
        and round(infection.tally.rate * 100) == 40
        and infection.others.rate < 0.02
    )
    assert (
        chronoc.conform(deadline("ER Sepsis Triage", "IV Antibiotics", "[0s, inf)"), log)["rule"].tally.met
        == 823
    )


def test_loans(data):
    log = chronoc.read_log(data / "loans" / "bpic2012.xes.gz", attributes=[])
    tally = chronoc.conform(deadline("O_SENT", "O_SENT_BACK", "[0s, 7d]"), log)["rule"].tally
    assert (tally.met, tally.triggers) == (1_568, 7_030)
    assert chronoc.conform(deadline("A_SUBMITTED", "A_CANCELLED", "[30d, 32d]"), log)["rule"].tally.met == 831
