"""Short classifiers, conditions on attributes, and comparable cuts under `--label-event`."""

from random import Random

import numpy as np
import pytest

import chronoc
from benchmarks import classes
from chronoc.mining.discriminating.pruning import READABLE, by_usefulness
from chronoc.mining.discriminating.regression import regularised_gram, weights_of_subset


def test_a_noisy_classifier_is_short_unless_more_is_asked_for():
    log = classes.rates(2, 20, seed=7)
    short, whole = (chronoc.mine(log, label="label", top=top) for top in (None, 1000))
    assert 2 <= len(short.findings) <= READABLE < len(whole.findings)
    assert chronoc.diagnose(short, log, label="label").accuracy >= 0.9
    assert not any(one.trigger for one in short.spec.chronicles.values())


@pytest.mark.parametrize("seed", range(3))
def test_elimination_against_trying_each_row(seed):
    rng = np.random.default_rng(seed)
    matched, weights = rng.random((9, 30)) < 0.4, rng.normal(size=(9, 3))
    weights -= weights.mean(axis=1, keepdims=True)
    gram = regularised_gram(matched)[1]

    def loss(rows):
        change = weights.copy()
        change[rows] -= weights_of_subset(weights, matched, np.array(rows))
        return np.trace(change.T @ gram @ change)

    rows, dropped = list(range(9)), []
    while len(rows) > 1:
        dropped.append(min(rows[1:], key=lambda row: loss([other for other in rows if other != row])))
        rows.remove(dropped[-1])
    assert by_usefulness(weights, matched, np.array([0])).tolist() == [0, *reversed(dropped)]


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
