"""Chronicles as events: how they are named and loaded, and what each command does with them."""

import json
from dataclasses import replace
from fractions import Fraction

import polars as pl
import pytest

import chronoc
from chronoc.errors import LimitError, SpecError
from chronoc.logs.clock import Clock
from chronoc.recognition.horizon import horizon_of

FLAP = {"events": {"d": "DOWN", "u": "UP"}, "same": ["port"], "constraints": ["d -> u in (0, 5]"]}
UNSTABLE = {
    "events": {"last": {"chronicle": "flap"}},
    "same": ["port"],
    "count": [{"chronicle": "flap", "from": "last - 100", "to": "last", "min": 3, "own": True}],
}
SPEC = {"chronicles": {"flap": {**FLAP, "internal": True}, "unstable": UNSTABLE}}


def rows_of(text, sequence="r1"):
    cells = (word.split(":") for word in text.split())
    return [{"sequence": sequence, "time": json.loads(t), "event": e, "port": p} for t, e, p in cells]


ROWS = rows_of("0:DOWN:1 2:UP:1 10:DOWN:2 12:UP:2 20:DOWN:1 22:UP:1 30:DOWN:1 50:UP:1 60:DOWN:1 61:UP:1")
LAST = {"time": 61, "row": 9, "events": {"d": {"time": 60, "row": 8}, "u": {"time": 61, "row": 9}}}


def test_an_internal_part_is_not_reported_and_its_events_are_shown_under_it():
    result = chronoc.recognize(SPEC, ROWS)
    [(name, found)] = result.to_dict()["chronicles"].items()
    assert name == "unstable" and [one["events"]["last"] for one in found["occurrences"]] == [LAST]
    assert result.to_frame().select("last.time", "last.d.time", "last.d.row").rows() == [(61, 60, 8)]
    assert "+1 (d +0, u +1)" in repr(result)
    assert chronoc.recognize(SPEC, ROWS, chronicle="flap")["flap"].count == 4


def test_a_part_gives_its_disjoint_matches_whatever_is_selected():
    spec = {"chronicles": {"flap": FLAP, "any": {"events": {"f": {"chronicle": "flap"}}}}}
    result = chronoc.recognize(spec, rows_of("0:DOWN:1 1:DOWN:1 2:UP:1 3:UP:1"), select="all")
    assert (result["flap"].count, result["any"].count) == (4, 2)


def test_a_part_has_its_key_and_duration_and_its_events_have_their_attributes():
    short = {"events": {"f": {"chronicle": "flap", "where": {"duration": {"below": 1}}}}}
    rows = [{**row, "duration": "9", "user": "ann"} for row in rows_of("0:DOWN:1 2:UP:1 5:DOWN:2 5.25:UP:2")]
    spec, shown = {"chronicles": {"flap": FLAP, "short": short}}, ["duration", "port", "user"]
    frame = chronoc.recognize(spec, rows, chronicle="short", attribute=shown).to_frame()
    columns = "f.duration", "f.port", "f.user", "f.d.user", "f.d.duration"
    assert frame.select(columns).cast(pl.String).rows() == [("0.25", "2", None, "ann", "9")]


def test_computed_attributes_of_a_part():
    tests = {"case:site": "Lyon", "lower:port": "a", "date:hour": 10}
    flap = {**FLAP, "constraints": ["d -> u in (0s, 5s]"], "internal": True}
    spec = {"chronicles": {"flap": flap, "at": {"events": {"f": {"chronicle": "flap", "where": tests}}}}}
    rows = [
        {
            "sequence": s,
            "time": f"2024-03-21T10:00:0{t}",
            "event": e,
            "port": "A",
            "site": site * (e == "BOOT"),
        }
        for s, site in (("r1", "Lyon"), ("r2", "Nice"))
        for t, e in enumerate(["BOOT", "DOWN", "UP"])
    ]
    assert chronoc.recognize(spec, rows)["at"].matching.to_list() == ["r1"]
    watcher = chronoc.watch(spec)
    assert [one["sequence"] for one in watcher.push(rows).records + watcher.close().records] == ["r1"]


def test_a_part_is_found_in_another_file_and_dumped_with_its_whole(tmp_path):
    (tmp_path / "a.yaml").write_text(json.dumps({"chronicles": {"unstable": UNSTABLE}}))
    (tmp_path / "b.yaml").write_text(json.dumps({"chronicles": {"flap": FLAP}}))
    spec = chronoc.load(tmp_path)
    assert chronoc.loads(chronoc.dump(spec)) == spec
    whole = spec.chronicles["unstable"]
    for alone in (whole, chronoc.loads(chronoc.dump(whole))):
        assert {name: one.count for name, one in chronoc.recognize(alone, ROWS).chronicles.items()} == {
            "unstable": 1
        }
    with pytest.raises(SpecError, match=r'a\.yaml:1: there is no chronicle "flap"\. Name its file too'):
        chronoc.load(tmp_path / "a.yaml")


def test_parts_are_looked_up_among_the_chronicles_given_and_follow_a_replacement():
    flap, unstable = chronoc.chronicle("flap", **FLAP), chronoc.chronicle("unstable", **UNSTABLE)
    spec = chronoc.load([unstable, flap])
    assert chronoc.recognize(spec, ROWS)["unstable"].count == 1
    stricter = chronoc.chronicle("flap", **{**FLAP, "constraints": ["d -> u in (0, 1]"]})
    changed = replace(spec, chronicles={**spec.chronicles, "flap": stricter})
    assert chronoc.recognize(changed, ROWS)["unstable"].count == 0
    with pytest.raises(SpecError, match='there is no chronicle "flap"'):
        chronoc.recognize(unstable, ROWS)


def uses(*names):
    return {"events": {f"e{n}": {"chronicle": name} for n, name in enumerate(names)}}


@pytest.mark.parametrize(
    ("chronicles", "cycle"),
    [
        ({"a": uses("a")}, "a -> a"),
        (
            {"a": uses("b"), "b": uses("c"), "c": {"events": {"x": "X"}, "absent": [{"chronicle": "a"}]}},
            "a -> b -> c",
        ),
    ],
)
def test_a_cycle_is_an_error(chronicles, cycle):
    with pytest.raises(SpecError, match=f"is a part of itself, in the cycle {cycle}"):
        chronoc.load({"chronicles": chronicles})


def tower(levels, width):
    chronicles = {
        f"c{n}": {**uses(*[f"c{n - 1}"] * width), "internal": n < levels - 1} for n in range(levels)
    }
    return {"chronicles": {**chronicles, "c0": {**FLAP, "internal": True}}}


def test_deep_nesting_works_up_to_its_limits():
    assert chronoc.recognize(tower(12, 1), ROWS)["c11"].count == 4
    with pytest.raises(LimitError, match="limit of 50 levels"):
        chronoc.load(tower(51, 1))
    with pytest.raises(LimitError, match="limit of 1,000 events"):
        chronoc.load(tower(12, 2))


CALM = {
    "chronicles": {
        "lost": {
            "internal": True,
            **FLAP,
            "same": [],
            "absent": [{"type": "OK", "after": "u", "to": "u + 10"}],
        },
        "calm": {
            "events": {"c": "CHECK"},
            "absent": [{"chronicle": "lost", "from": "c - 20", "to": "c + 1"}],
        },
    }
}


def test_a_part_is_observed_for_less_than_the_log():
    calm = chronoc.load(CALM).chronicles["calm"]
    assert horizon_of(calm).on(Clock(), calm) == (Fraction(25), Fraction(11))
    rows = rows_of("0:OK: 24:CHECK: 25:CHECK: 89:CHECK: 90:CHECK: 100:OK:")
    assert chronoc.recognize(CALM, rows).to_frame()["c.time"].to_list() == [25, 89]
    assert chronoc.recognize(CALM, rows, closed=True)["calm"].count == 4


def test_in_a_stream_the_whole_waits_until_its_part_is_decided():
    watcher = chronoc.watch(CALM)
    assert not watcher.push(rows_of("0:OK: 38:DOWN: 40:UP: 41:CHECK: 45:TICK: 70:CHECK: 81:TICK:")).records
    assert [one["events"]["c"]["time"] for one in watcher.push(rows_of("82:TICK:")).records] == [70]


def test_a_stream_reports_at_once_and_goes_on_through_a_finer_clock_and_a_reload():
    watcher = chronoc.watch(SPEC)
    assert not watcher.push(ROWS[:-1]).records
    reworded = {
        "flap": {**SPEC["chronicles"]["flap"], "description": "A short outage."},
        "unstable": UNSTABLE,
    }
    watcher.reload({"chronicles": reworded})
    [record] = watcher.push(ROWS[-1:]).records
    assert record["events"]["last"] == LAST
    pair = {"events": {"a": {"chronicle": "flap"}, "b": "END"}, "constraints": ["a -> b in [0, 9]"]}
    watcher = chronoc.watch({"chronicles": {"flap": FLAP, "pair": pair}}, chronicle="pair")
    watcher.push(ROWS[-2:])
    assert watcher.push(rows_of("62.5:END:")).records[0]["events"]["a"]["events"]["d"]["time"] == 60


def test_a_stream_refuses_a_part_with_no_bounded_horizon():
    with pytest.raises(SpecError, match='"flap" has no bounded horizon'):
        chronoc.watch(
            {"chronicles": {"flap": {**FLAP, "constraints": ["d -> u"], "internal": True}, "u": UNSTABLE}}
        )


def test_explain_descends_into_the_part_that_failed():
    spec = {"chronicles": {**SPEC["chronicles"], "top": uses("unstable")}}
    rows = ROWS[:-1] + rows_of("69:UP:1 70:DOWN:2 76:UP:2")
    result = chronoc.explain(spec, rows, chronicle="top")
    record = result.to_dict()["sequences"]["r1"]
    assert record["reasons"][0] == "e0 is missing: no match of unstable"
    assert record["reasons"][2].startswith("in unstable: in flap: u came 9 after d, 4 past")
    assert record["parts"]["unstable"]["parts"]["flap"]["events"]["u"] == {"time": 69, "row": 9}
    assert result.to_frame()["part"].to_list() == [None, "unstable", "flap"]


def test_diagnose_leaves_out_internal_chronicles():
    frame = chronoc.diagnose(SPEC, ROWS + rows_of("0:DOWN:1 2:UP:1", "r2")).to_frame()
    assert frame["state"][0] == "unstable" and "flap" not in frame["state"]


def test_tighten_narrows_the_whole_and_leaves_its_part(caplog):
    twice = {**uses("flap", "flap"), "same": ["port"], "constraints": ["e0 -> e1 in (0, 100]"]}
    spec = chronoc.load({"chronicles": {"flap": FLAP, "twice": twice}})
    tightened = chronoc.tighten(spec, ROWS[:6]).spec
    assert tightened.chronicles["flap"] == spec.chronicles["flap"]
    assert tightened.chronicles["twice"].constraints[0].text(False) == "e0 -> e1 in [20, 20]"


def test_pictures_show_the_nesting():
    text = repr(chronoc.show(SPEC, ROWS, view=["graph", "match"]))
    assert "d: DOWN" in text and "flap, a part of unstable" in text and "last.d" in text
    assert "never occur" not in text


def test_the_report_counts_only_the_rows_of_the_log(tmp_path):
    chronoc.report(SPEC, ROWS, output=tmp_path / "report.html")
    assert "10 events of 2 types" in (tmp_path / "report.html").read_text()


def test_a_key_that_the_part_lacks_is_pointed_out(caplog):
    chronoc.recognize({"chronicles": {"flap": {**FLAP, "same": []}, "unstable": UNSTABLE}}, ROWS)
    assert 'a match of "flap" has no "port", a `same` key of "unstable"' in caplog.text


@pytest.mark.parametrize(("column", "options"), [("sequence", {}), ("router", {"sequence": "router"})])
def test_a_parts_row_has_its_sequences_column_in_every_engine(column, options, tmp_path):
    rows = [(time, f"r{time // 2 % 2}", ["DOWN", "UP"][time % 2], "p") for time in range(120)]
    frame = pl.DataFrame(rows, schema=["time", column, "event", "port"], orient="row")
    frame.write_csv(log := tmp_path / "log.csv")
    whole = {"events": {"f": {"chronicle": "flap", "where": {column: "r1"}}}, "summary": f"{{f.{column}}}"}
    spec = {"chronicles": {"flap": {**FLAP, "internal": True}, "whole": whole}}
    for more in ({}, {"memory": 9_000}):
        assert chronoc.recognize(spec, log, **options, **more).to_frame()["summary"].to_list() == ["r1"] * 30
    watcher = chronoc.watch(spec, **options)
    records = watcher.push(frame).records + watcher.close().records
    assert [record["summary"] for record in records] == ["r1"] * 30
