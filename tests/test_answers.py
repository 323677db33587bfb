"""Answers that could mislead: ties, --per, comparisons that hold arithmetic, and predictions."""

from dataclasses import replace

import pytest

import chronoc
from chronoc.errors import OptionError, SpecError

STATES = chronoc.loads("""
default_state: normal
chronicles:
  heartbeat: {events: {a: BEAT}, signals: [normal]}
  too_hot: {events: {a: HOT}, signals: [overheating]}
""")
TIE = "tie: normal, overheating"
ON_TIME = chronoc.chronicle("on_time", {"t": "ASK", "r": "REPLY"}, "t -> r in [0, 5]")


def log_of(**sequences):
    rows = ((name, *word.split("@")) for name, text in sequences.items() for word in text.split())
    return [{"sequence": name, "event": event, "time": int(time)} for name, event, time in rows]


def test_a_tie_is_shown_as_one_and_is_never_right():
    log = log_of(calm="BEAT@1", hot="HOT@1", tied="BEAT@1 HOT@2", quiet="OTHER@1")
    labels = {"calm": "normal", "hot": "overheating", "tied": "normal", "quiet": "normal"}
    result = chronoc.diagnose(STATES, log, label=labels)
    assert result.states == labels | {"tied": TIE}
    assert (result.accuracy, result.confusion["normal"]) == (0.75, {"normal": 2, TIE: 1})
    tied = {name: entry["tied"] for name, entry in result.to_dict()["sequences"].items() if entry["tied"]}
    assert tied == {"tied": ["normal", "overheating"]}
    assert all(text in repr(result) for text in (TIE, "1 tied"))


def test_a_timeline_shows_a_tie():
    result = chronoc.diagnose(STATES, log_of(s="BEAT@0 HOT@2 END@20"), timeline=True, hold=5)
    periods = result.to_frame().select("state", "start").rows()
    assert periods == [("normal", 0), (TIE, 2), ("overheating", 5), ("normal", 7)]


def test_per_decides_which_sequences_are_listed():
    log = log_of(late="ASK@0 REPLY@1 ASK@20 REPLY@40", good="ASK@0 REPLY@1", idle="REPLY@3")
    unmatched, matching = (
        chronoc.recognize(ON_TIME, log, per="t", sequences=which) for which in ("unmatched", "matching")
    )
    assert unmatched.to_frame().rows() == [("on_time", "late", False, 2, 1)]
    assert matching.to_frame().rows() == [("on_time", "good", 1, False, 1, 1)]
    assert all(text in repr(unmatched) for text in ("2 of 3 t rows match", "late: 1 of 2 t rows match"))


def test_per_lists_the_same_sequences_in_partitions(tmp_path):
    log = tmp_path / "log.csv"
    asks = [(f"s{n % 7 * (n % 2)}", 10 * n, 9 if n % 14 in (2, 3) else 1) for n in range(20_000)]
    rows = (f"{name},{time},ASK\n{name},{time + delay},REPLY\n" for name, time, delay in asks)
    log.write_text("sequence,time,event\n" + "".join(rows))
    whole, parts = (
        chronoc.recognize(ON_TIME, log, per="t", sequences="unmatched", memory=memory).to_frame()
        for memory in (None, "1MB")
    )
    assert whole["sequence"].sort().to_list() == ["s0", "s3"]
    assert parts.equals(whole)


def test_per_is_never_passed_over_in_silence(caplog, tmp_path):
    log, both = log_of(s="ASK@0 REPLY@1 ASK@20"), [ON_TIME, chronoc.chronicle("other", {"x": "ASK"})]
    with caplog.at_level("INFO", "chronoc"):
        chronoc.recognize(both, log, per="t").save(tmp_path / "matches.csv")
    assert all(text in caplog.text for text in ("1 of 2 t rows match", 'per= cannot apply to "other"'))
    with pytest.raises(OptionError, match="chronicle="):
        chronoc.recognize(both, log, per="t", sequences="unmatched")


def comparing(text):
    return {"chronicles": {"c": {"events": {"a": "A", "b": "B"}, "compare": [text]}}}


@pytest.mark.parametrize("side", ["a.v+400", "a.v*2", "a.v / 2", "a.v-b.v", "abs(a.v)", "a.v +"])
def test_malformed_arithmetic_is_refused_when_the_spec_loads(side):
    for text in (f"b.v >= {side}", f"{side} < b.v"):
        with pytest.raises(SpecError, match="is not a comparison of two attributes"):
            chronoc.load(comparing(text))


@pytest.mark.parametrize("name", ["rx-bytes", "bytes/s", "Cost - net", "load %", "sensor-1", "Na+", "data.v"])
def test_a_name_with_signs_is_still_a_name(name):
    log = [{"time": 1, "event": "A", name: 1}, {"time": 2, "event": "B", name: 2}]
    assert chronoc.recognize(comparing(f"b.{name} > a.{name}"), log)["c"].count == 1


def test_what_may_be_arithmetic_is_refused_if_the_log_has_no_such_column():
    with pytest.raises(SpecError, match="v/2"):
        chronoc.recognize(comparing("b.v > a.v/2"), [{"time": 1, "event": "A", "v": 1}])


def test_predict_gives_the_likeliest_class():
    samples = [[(0, "ASK"), (delay, "REPLY")] for delay in [*range(1, 21), *range(50, 70)]]
    model = chronoc.ChronicleClassifier().fit(samples, ["quick"] * 20 + ["slow"] * 20)
    model.spec_ = replace(model.spec_, default_state="quick", priors=(("slow", 1),))
    asked = [[(0, "UNSEEN")], [], samples[0], samples[-1]]
    likeliest = model.classes_[model.predict_proba(asked).argmax(axis=1)]
    assert model.predict(asked).tolist() == likeliest.tolist() == ["slow", "slow", "quick", "slow"]
