"""Short classifiers, conditions on attributes, and comparable cuts under `--label-event`."""

from random import Random

import numpy as np
import polars as pl
import pytest

import chronoc
from benchmarks import classes
from chronoc.mining.discriminating.distillation import READABLE, ForwardFit


def test_a_noisy_classifier_is_short_unless_more_is_asked_for():
    log = classes.rates(2, 20, seed=7)
    short, whole = (chronoc.mine(log, label="label", top=top) for top in (None, 1000))
    assert 2 <= len(short.findings) <= READABLE < len(whole.findings)
    assert chronoc.diagnose(short, log, label="label").accuracy >= 0.9
    assert not any(one.trigger for one in short.spec.chronicles.values())


def test_a_type_that_marks_a_class_is_not_paired_with_noise():
    chronicles = chronoc.mine(classes.types(3, 16, seed=11), label="label").spec.chronicles.values()
    assert [len(one.events) for one in chronicles] == [1, 1, 1]


def test_many_rare_types_of_a_class_become_one_list():
    log = classes.vocabularies(3, 80, seed=1)
    known, unseen = log.filter(pl.col("sequence") < 120), log.filter(pl.col("sequence") >= 120)
    short = chronoc.mine(known, label="label", top=9)
    spec = chronoc.loads(chronoc.dump(short.spec))
    assert len(spec.chronicles) == 9
    assert max(len(one.events[0].selector.types) for one in spec.chronicles.values()) >= 8
    assert chronoc.diagnose(spec, unseen, label="label").accuracy >= 0.8
    required = chronoc.mine(known, label="label", require="n0").spec.chronicles.values()
    assert all("n0" in one.types for one in required)


@pytest.mark.parametrize("seed", range(3))
def test_the_gains_against_a_ridge_regression_with_each_feature(seed):
    rng = np.random.default_rng(seed)
    matched, targets = rng.random((7, 30)) < 0.4, rng.normal(size=(30, 3))

    def error(rows):
        features, centred = matched[rows].T - matched[rows].mean(axis=1), targets - targets.mean(axis=0)
        weights = np.linalg.solve(features.T @ features + 2 * np.eye(len(rows)), features.T @ centred)
        return ((centred - features @ weights) ** 2).sum() + 2 * (weights**2).sum()

    fit = ForwardFit(matched, targets, ridge=2)
    for step in range(5):
        expected = [error([*range(step)]) - error([*range(step), row]) for row in range(step, 7)]
        assert fit.gains()[step:] == pytest.approx(expected, abs=1e-4)
        assert [fit.gain_of(flags) for flags in matched[step:]] == pytest.approx(expected)
        fit.add(matched[step])


def readings(seed, is_bad):
    random, rows = Random(seed), []
    for case in range(120):
        cells = {"level": round(random.uniform(0, 100), 1), "site": random.choice("nsew")}
        label = "bad" if is_bad(cells) else "good"
        rows.append({"sequence": case, "time": 0, "event": "READ", "label": label, **cells})
        rows.append({"sequence": case, "time": random.randint(1, 50), "event": "DONE", "label": label})
    return rows


@pytest.mark.parametrize("is_bad", [lambda cells: cells["level"] >= 70, lambda cells: cells["site"] == "w"])
def test_conditions_are_used_when_asked_for(is_bad):
    train, test = readings(1, is_bad), readings(2, is_bad)
    spec = chronoc.loads(chronoc.dump(chronoc.mine(train, label="label", attribute=["level", "site"]).spec))
    assert chronoc.diagnose(spec, test, label="label").accuracy >= 0.95
    assert {name for one in spec.chronicles.values() for name in one.types} <= {"READ", "DONE"}
    assert not any(one.attributes for one in chronoc.mine(train, label="label").spec.chronicles.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attribute": "level"}, "needs"),
        ({"attribute": "levle", "label": "label"}, "no column"),
        ({"attribute": "Label", "label": "label"}, "give the classes away"),
    ],
)
def test_a_wrong_attribute_is_refused(options, message):
    with pytest.raises(chronoc.OptionError, match=message):
        chronoc.mine(readings(1, lambda cells: cells["level"] > 50), **options)


def stays(warned):
    """A third of the stays end in CRISIS, at about the time when the others end in HOME."""
    random, rows = Random(3), []
    for case in range(150):
        end, is_crisis = random.randint(60, 140), case % 3 == 0
        events = [(0, "ARRIVE"), *((date, "CHECK") for date in range(10, end, 10))]
        events += [(end, "CRISIS" if is_crisis else "HOME"), *[(20, "FEVER")] * (warned and is_crisis)]
        rows += [{"sequence": case, "time": 1000 * case + date, "event": event} for date, event in events]
    return rows


def test_how_the_other_sequences_end_is_not_learnt():
    mined = chronoc.mine(stays(warned=True), label_event="CRISIS")
    assert "FEVER" in next(iter(mined.spec.chronicles.values())).types
    assert not any("HOME" in one.types for one in mined.spec.chronicles.values())
    assert chronoc.diagnose(mined, stays(warned=True), label_event="CRISIS").accuracy == 1


def test_diagnose_hides_the_same_endings():
    spec = {
        "default_state": "CRISIS",
        "chronicles": {"left": {"signals": "no CRISIS", "events": {"a": "HOME"}}},
    }
    assert set(chronoc.diagnose(spec, stays(warned=False), label_event="CRISIS").states.values()) == {
        "CRISIS"
    }


def test_discharge_is_no_sign_on_sepsis(data):
    mined = chronoc.mine(data / "sepsis" / "sepsis.csv", label_event="Admission IC")
    types = {name for one in mined.spec.chronicles.values() for name in one.types}
    assert types and not any(name.startswith(("Release", "Return")) for name in types)
