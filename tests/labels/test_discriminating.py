import json

import numpy as np
import polars as pl
import pytest

import chronoc
from benchmarks import classes

TRAINED = 16


def split(frame, number):
    return frame.filter(pl.col("sequence") < number * TRAINED), frame.filter(
        pl.col("sequence") >= number * TRAINED
    )


@pytest.fixture(scope="module")
def timing():
    return split(classes.timing(2, 40, seed=1), 2)


@pytest.mark.parametrize(("kind", "number"), [("timing", 4), ("order", 3), ("types", 3), ("absence", 2)])
def test_unseen_sequences_are_classed_through_yaml(kind, number):
    train, test = split(getattr(classes, kind)(number, 40, seed=2), number)
    spec = chronoc.loads(chronoc.dump(chronoc.mine(train, label="label").spec))
    states = chronoc.diagnose(spec, test.drop("label")).states
    right = [states[str(id)] == label for id, label in test.select("sequence", "label").unique().rows()]
    assert np.mean(right) >= 0.9


def test_weak_features_classify_together():
    train, test = split(classes.vocabularies(4, 60, seed=1), 4)
    result = chronoc.mine(train, label="label")
    assert chronoc.diagnose(result, test, label="label").accuracy >= 0.75
    assert 0 < sum(one["core"] for one in result.to_dict()["chronicles"].values()) < len(result.findings)


def test_classes_that_one_delay_parts_exactly_get_a_short_spec(timing):
    assert 2 <= len(chronoc.mine(timing[0], label="label").spec.chronicles) <= 6


def test_a_rare_class_is_not_given_more_often_than_it_occurs():
    def history(n):
        return [(0, "START"), *([(1, "HEAT"), (2, "NOISE"), (3, "SMOKE")] if n < 100 else [])]

    log = [
        {"sequence": n, "time": date, "event": name, "label": "fault" if n < 35 else "ok"}
        for n in range(400)
        for date, name in history(n)
    ]
    support = chronoc.diagnose(chronoc.mine(log, label="label"), log).to_dict()["sequences"]["0"]["support"]
    assert support["fault"] - support["ok"] == pytest.approx(np.log(35 / 65), abs=0.25)


def test_the_top_is_the_planted_delay_and_its_figures_are_the_recognisers(timing):
    train, _ = timing
    result = chronoc.mine(train, label="label")
    found = result.to_dict()["chronicles"]
    assert [(one["events"], one["core"]) for one in found.values()][:2] == [({"A": "A", "B": "B"}, True)] * 2
    assert (
        found
        == chronoc.mine(train.sample(fraction=1, shuffle=True, seed=1), label="label").to_dict()["chronicles"]
    )
    label_of = {str(id): label for id, label in train.select("sequence", "label").rows()}
    for name, outcome in chronoc.recognize(result, train).chronicles.items():
        right = [label_of[id] in found[name]["signals"] for id in outcome.matching]
        assert (found[name]["count"], found[name]["sequences"]) == (outcome.count, len(right))
        assert found[name]["precision"] == pytest.approx(np.mean(right), abs=1e-4)
        assert found[name]["recall"] == pytest.approx(sum(right) / TRAINED, abs=1e-4)
    assert chronoc.check(result.spec).to_dict()["ok"]


def test_a_class_marked_by_an_absence_gets_one():
    best = next(iter(chronoc.mine(classes.absence(2, 30, seed=1), label="label").spec.chronicles.values()))
    assert (best.name, best.signals, best.counts[0].max) == ("c1-ask1-no-reply1", ("c1",), 0)


def test_random_labels_give_nothing_but_a_default_state(caplog):
    noise = classes.timing(1, 90, seed=3).with_columns(label=pl.col("sequence") % 3 == 0)
    spec = chronoc.mine(noise, label="label").spec
    assert (spec.chronicles, spec.default_state) == ({}, "false")
    assert "better than chance" in caplog.text
    assert chronoc.diagnose(chronoc.loads(chronoc.dump(spec)), noise, label="label").accuracy == 2 / 3


def test_a_handful_of_sequences_is_parted_with_a_warning(caplog):
    delays = {"quick": [4, 5, 6], "slow": [50, 55, 60]}
    log = [
        {"sequence": delay, "time": date, "event": name, "label": label}
        for label, own in delays.items()
        for delay in own
        for date, name in ((0, "A"), (delay, "B"))
    ]
    assert chronoc.diagnose(chronoc.mine(log, label="label"), log, label="label").accuracy == 1
    assert "may be chance" in caplog.text


def test_a_chronicle_in_durations_is_extended_in_a_numeric_log(timing):
    own = chronoc.chronicle("tail", {"b": "B", "c": "C"}, "b -> c in [5ms, 40ms]")
    best = next(iter(chronoc.mine(timing[0], label="label", unit="ms", extend=own).spec.chronicles.values()))
    assert (best.constraints[0].text(best.timed), best.types) == ("b -> c in [5, 40]", ("B", "C", "A"))


def test_a_label_event_hides_itself_and_what_follows():
    def history(n):
        failure = [(50, "FAIL"), (50, "ALARM"), (60, "REPAIR")]
        return [(0, "START"), *([(20, "HEAT"), *failure] if n % 2 else []), (70, "STOP"), (900, "ARCHIVE")]

    log = [{"sequence": n, "time": date, "event": name} for n in range(60) for date, name in history(n)]
    spec = chronoc.mine(log, label_event="FAIL").spec
    warnings = [one for one in spec.chronicles.values() if one.signals == ("FAIL",)]
    assert [one.types for one in warnings] == [("HEAT",)]
    assert chronoc.diagnose(spec, log, label_event="FAIL").confusion == {
        "FAIL": {"FAIL": 30},
        "no FAIL": {"no FAIL": 30},
    }


def test_same_pairs_events_of_one_key():
    def history(n):
        quick, slow = ("p", "q") if n % 2 else ("q", "p")
        return [(0, "DOWN", "p"), (5, "UP", quick), (50, "UP", slow), (100, "DOWN", "q")]

    log = [
        {"sequence": n, "time": t, "event": e, "port": p, "label": n % 2}
        for n in range(40)
        for t, e, p in history(n)
    ]
    assert not chronoc.mine(log, label="label").findings
    spec = chronoc.mine(log, label="label", same="port").spec
    assert chronoc.diagnose(spec, log, label="label").accuracy == 1


def test_every_result_obeys_the_options(timing):
    def mined(**options):
        found = list(chronoc.mine(timing[0], label="label", **options).spec.chronicles.values())
        assert found
        return found

    # Both A and its copy predict the class, so excluding one still leaves a result.
    copies = timing[0].filter(pl.col("event") == "A").with_columns(event=pl.lit("copy"))
    without = chronoc.mine(pl.concat([timing[0], copies]), label="label", exclude="A").spec.chronicles
    assert {"A", "copy"} & {name for one in without.values() for name in one.types} == {"copy"}
    assert all({"A", "C"} <= set(one.types) for one in mined(require=["A", "C"]))
    assert all("B" in one.types for one in mined(require="B"))
    assert {one.signals for one in mined(top=2)} == {("c0",), ("c1",)}
    assert all(len(one.events) <= 2 and len(one.bounds()) <= 1 for one in mined(max_size=2))
    bounds = [bound for one in mined(window=45) for bound in one.bounds()]
    assert max(max(-bound["min"], bound["max"]) for bound in bounds) <= 45
    own = chronoc.chronicle("tail", {"b": "B", "c": "C"}, "b -> c in [5, 40]")
    assert all(
        one.events[:2] == own.events and own.constraints[0] in one.constraints for one in mined(extend=own)
    )


def test_command_line_with_date_times(cli, timing, tmp_path):
    for name, frame in zip(("train", "test"), timing, strict=True):
        frame.with_columns(pl.from_epoch("time", "s")).rename({"sequence": "unit"}).write_csv(
            tmp_path / f"{name}.csv"
        )
    run = cli(
        "mine", tmp_path / "train.csv", "--sequence", "unit", "--label", "label", "-o", tmp_path / "s.yaml"
    )
    assert "precision 100%" in run.out
    run = cli("diagnose", tmp_path / "s.yaml", tmp_path / "test.csv", "--label", "label", "-f", "json")
    assert json.loads(run.out)["accuracy"] >= 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "label", "event": ["event", "label"]}, "give the classes away"),
        ({"label": "sequence"}, "different labels"),
        ({"label": {0: "a", 1: "a"}}, "nothing to tell apart"),
        ({"label_event": "nowhere"}, "nothing to tell apart"),
        ({"label": "label", "target": "A"}, "Choose one"),
    ],
)
def test_bad_labels(timing, options, message):
    with pytest.raises(chronoc.ChronocError, match=message):
        chronoc.mine(timing[0], **options)
