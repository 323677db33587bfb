import json
import random
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

import chronoc
from chronoc.mining.complete import discovery
from chronoc.model import Interval
from chronoc.solving.checking.relations import implies
from tests.naive import complete as naive

THEORY = ["A0 B1 B2 C3 C4 B5 D6", "A0 C1 B2 C3 B4 B5 D7", "A1 B2 B3 C4 C6 D8"]


def histories(*texts):
    return [[(word[0], int(word[1:])) for word in text.split()] for text in texts]


def rows(sequences):
    return [
        {"sequence": n, "time": date, "event": name} for n, own in enumerate(sequences) for name, date in own
    ]


def texts(result):
    return [[c.text(one.timed) for c in one.constraints] for one in result.spec.chronicles.values()]


def random_case(rng, sequences, length):
    log = [
        sorted(
            ((rng.choice("ABC"), rng.randrange(2 * length)) for _ in range(length)), key=lambda row: row[1]
        )
        for _ in range(sequences)
    ]
    candidates = []
    for _ in range(5):
        low = rng.randrange(-3, 4)
        bound = Interval(
            Fraction(low), rng.choice([Fraction(low + rng.randrange(1, 6))] * 5 + [None]), rng.random() < 0.2
        )
        candidates.append((rng.choice("AB"), rng.choice("ABC"), bound))
    return log, candidates, [f"{a} -> {b} in {bound.text(False)}" for a, b, bound in candidates]


def assert_same(result, frequent):
    found, expected = list(result.spec.chronicles.values()), naive.strictest(frequent, implies)
    assert len(found) == len(expected) > 0
    assert all(any(implies(one, other) and implies(other, one) for other in found) for one in expected)
    assert result.to_dict()["complete"]


@pytest.mark.parametrize("seed", range(14))
def test_equals_brute_force_across_sequences(seed):
    log, candidates, lines = random_case(random.Random(seed), 4, 8)
    size = 4 if seed == 13 else 3
    every = naive.every_chronicle(candidates, "ABC", size)
    frequent = [one for one in every if sum(bool(naive.matches(one, own)) for own in log) >= 3]
    assert_same(
        chronoc.mine(rows(log), complete=True, interval=lines, min_support=0.75, max_size=size), frequent
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 6, 7, 8])  # nothing is frequent with seed 5
def test_equals_brute_force_in_one_sequence(seed):
    [log], candidates, lines = random_case(random.Random(seed), 1, 18)
    frequent = [
        one for one in naive.every_chronicle(candidates, "ABC", 3) if naive.disjoint_count(one, log) >= 3
    ]
    assert_same(chronoc.mine(rows([log]), complete=True, interval=lines, min_count=3, max_size=3), frequent)


def test_proposed_intervals_recover_what_all_sequences_share():
    log = [[("A", 0), ("B", 10 + n), ("C", 40 + 2 * n), ("X" if n % 2 else "Y", 5)] for n in range(6)]
    result = chronoc.mine(rows(log), complete=True, min_support=1)
    assert texts(result) == [["A -> B in [10, 15]", "B -> C in [30, 35]"]]
    assert result.to_dict()["chronicles"]["a-b-c"]["sequences"] == 6


def test_results_are_frequent_and_none_implies_another():
    log = rows(histories(*THEORY))
    result = chronoc.mine(log, complete=True, min_support=1, max_size=3)
    counted = chronoc.recognize(result, log, count=True).to_dict()["chronicles"]
    assert {name: one["count"] for name, one in counted.items()} == {
        name: one.count for name, one in result.findings.items()
    }
    assert {one["sequences"] for one in counted.values()} == {3}
    found = list(result.spec.chronicles.values())
    assert len(found) > 1
    assert not any(implies(a, b) for a in found for b in found if a is not b)


def test_options_narrow_the_search():
    log = rows(histories("A0 B2 C4 D20 E21", "A0 B3 C5 D40 E42"))
    options = {"complete": True, "min_support": 1, "interval": "* -> * in [1, 3]"}
    assert list(chronoc.mine(log, **options).findings) == ["a-b-c", "d-e"]
    assert list(chronoc.mine(log, require="D", **options).findings) == ["d-e"]
    assert list(chronoc.mine(log, exclude="C", **options).findings) == ["a-b", "d-e"]
    assert list(chronoc.mine(log, max_size=2, **options).findings) == ["a-b", "b-c", "d-e"]
    assert list(chronoc.mine(log, window=4, **options).findings) == ["a-b", "b-c", "d-e"]
    own = chronoc.chronicle("own", {"first": "A", "then": "B"}, "first -> then in [0, 2.5]")
    extended = chronoc.mine(log, extend=own, **options | {"min_support": 0.5})
    assert texts(extended) == [
        ["first -> then in [0, 2.5]", "first -> then in [1, 3]", "then -> C in [1, 3]"]
    ]


def test_a_search_that_is_cut_short_says_so(monkeypatch, caplog):
    monkeypatch.setattr(discovery, "MOST_TRIES", 20)
    summary = chronoc.mine(rows(histories(*THEORY)), complete=True, min_support=1).to_dict()
    assert (summary["complete"], summary["max_size"]) == (False, 2)
    assert {len(one["events"]) for one in summary["chronicles"].values()} == {2}
    assert "complete for max_size=2" in caplog.text


def test_intervals_from_a_file_and_from_a_mapping(cli, tmp_path):
    log, file = tmp_path / "log.csv", tmp_path / "intervals.txt"
    log.write_text("time,event\n2026-01-01 00:00:00,link in use\n2026-01-01 00:00:30,B\n")
    file.write_text("# tried\nlink in use -> B in [0s, 1min]\nlink in use -> B in [0s, 10s]\n")
    out = json.loads(cli("mine", log, "--complete", "--interval", file, "--min-count", 1, "-f", "json").out)
    assert [one["bounds"][0]["max"] for one in out["chronicles"].values()] == ["1min"]
    mapped = chronoc.mine(rows(histories("A0 B4")), interval={("A", "B"): [(0, 9), (3, 5)]}, min_count=1)
    assert texts(mapped) == [["A -> B in [3, 5]"]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("A -> B in [5, 1]", "allows no delay"),
        ("A -> B [1, 5]", "is not a candidate"),
        ("A -> B in [1s, 5s]", "unit="),
        ({("A", "B"): 5}, "is not an interval"),
        ("nowhere.txt", "neither a line"),
    ],
)
def test_bad_intervals(line, message):
    with pytest.raises(chronoc.OptionError, match=message):
        chronoc.mine(rows(histories("A0 B4")), complete=True, interval=line)


@pytest.mark.parametrize(
    "bounds", [("0s", "5min"), (timedelta(0), timedelta(minutes=5)), np.array([0, 5]), [(0, 5), (0, None)]]
)
def test_an_interval_may_be_any_two_delays(bounds):
    found = chronoc.mine(rows(histories("A0 B4")), interval={("A", "B"): bounds}, min_count=1, unit="min")
    assert texts(found) == [["A -> B in [0, 5]"]]


def test_durations_that_are_no_decimal_number_of_the_log_s_unit():
    log, options = rows(histories("A0 B1")), {"complete": True, "min_count": 1, "unit": "min"}
    given = chronoc.chronicle("given", {"A": "A", "B": "B"}, ["A -> B in [10s, 100s]"])
    for asked in ({"interval": "A -> B in [10s, 100s]"}, {"interval": "A -> A", "extend": given}):
        assert texts(chronoc.mine(log, **asked, **options)) == [["A -> B in [0.166667, 1.666667]"]]
