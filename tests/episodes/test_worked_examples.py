"""The values of the two papers."""

import json
from pathlib import Path

import pytest

import chronoc
from chronoc import Episode
from tests.episodes.logs import history, log_of
from tests.naive import episodes as naive

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE, THREE = EXAMPLES / "one_sequence.csv", EXAMPLES / "three_sequences.csv"
OBSERVED = {"window": 5, "since": 29, "until": 68, "kind": "partial"}
E_THEN_F, A_AND_B = Episode.serial("E", "F"), Episode.parallel("A", "B")
BOTH_THEN_C = Episode(["A", "B", "C"], [(0, 2), (1, 2)])


def test_window_counts():
    result = chronoc.episodes(ONE, min_count=4, **OBSERVED)
    counts = dict(result)
    assert result.windows == 43
    assert [counts[Episode([name])] for name in "ABCDEF"] == [20, 15, 24, 19, 22, 20]
    assert [counts[episode] for episode in (E_THEN_F, A_AND_B, BOTH_THEN_C)] == [14, 10, 4]


@pytest.mark.parametrize(
    ("episode", "width", "periods"),
    [
        (E_THEN_F, 5, [(31, 33), (39, 40), (53, 54), (60, 62)]),
        (A_AND_B, 5, [(35, 37), (46, 47), (57, 59)]),
        (A_AND_B, 11, [(35, 37), (46, 47), (47, 57), (57, 59)]),
        (BOTH_THEN_C, 5, [(35, 38), (46, 50), (57, 61)]),
    ],
)
def test_minimal_occurrences(episode, width, periods):
    options = {"window": width, "kind": "partial", "frequency": "minimal", "min_count": 1, "max_size": 3}

    def count(**period):
        return dict(chronoc.episodes(ONE, **options, **period)).get(episode, 0)

    assert count() == len(periods)
    for first, last in periods:
        assert count(since=first, until=last + 1) == 1
        assert count(since=first + 1, until=last + 1) == count(since=first, until=last) == 0


def test_the_rule():
    rules = chronoc.rules(ONE, min_count=4, min_confidence=0.4, **OBSERVED)
    assert (A_AND_B, BOTH_THEN_C, 0.4) in rules
    stricter = chronoc.rules(ONE, min_count=4, min_confidence=0.41, **OBSERVED)
    assert min(rule.confidence for rule in stricter) > 0.4


def test_the_three_event_chronicle():
    spec = {
        "events": {"e1": "A", "e2": "B", "e3": "C"},
        "constraints": ["e1 -> e3 in [3, 6]", "e2 -> e3 in [3, 9]"],
    }
    bounds = chronoc.load({"version": 1, "chronicles": {"c": spec}}).chronicles["c"].bounds()[0]
    assert (bounds["from"], bounds["to"], bounds["min"], bounds["max"]) == ("e1", "e2", -6, 3)


def test_the_longest_similar_windows(cli):
    printed = json.loads(cli("common", THREE, "--format", "json").out)
    [result] = printed["results"]
    assert (printed["length"], result["types"]) == (5, {"A": 1, "B": 2, "C": 2})
    assert result["windows"] == {"s1": [0, 4], "s2": [0, 4], "s3": [1, 6]}
    assert result["layers"] == [["A"], ["B", "C"], ["B"], ["C"], ["B", "C"]]
    edges = [f"{edge['from']}{edge['to']} {edge['min']} {edge['max']}" for edge in result["edges"]]
    assert edges == ["AB 1 1", "AC 1 1", "BB 1 1", "CB 1 1", "BC 1 1", "CB 1 1", "CC 1 2"]
    assert {f"{b['from']} {b['to']}": (b["min"], b["max"]) for b in result["bounds"]} == {
        "A B1": (1, 2),
        "A B2": (2, 4),
        "A C1": (1, 3),
        "A C2": (3, 5),
        "B1 B2": (1, 2),
        "B1 C1": (-1, 2),
        "B1 C2": (1, 4),
        "B2 C1": (-3, 1),
        "B2 C2": (-1, 3),
        "C1 C2": (1, 2),
    }


def test_similarity_includes_both_ends_and_is_not_monotone():
    def length(since, until):
        return chronoc.common(
            log_of("A0 B1 B2 C3 C4 B5 D6", "A0 C1 B2 C3 B4 B5 D7"), since=since, until=until
        ).length

    assert length(1, 5) == 4
    assert length(0, 3) < 3
    assert chronoc.common(log_of("A0 A1 B2 C3 C4 B5", "B0 C1 A2 B3 C4 A5 D6")).length == 6


@pytest.mark.parametrize("options", [(), ("--tighten",)])
def test_the_common_chronicle_is_recognised_in_every_sequence(cli, tmp_path, options):
    assert cli("common", THREE, "-o", tmp_path / "common.yaml", *options).status == 0
    assert (
        chronoc.recognize(tmp_path / "common.yaml", THREE).to_dict()["chronicles"]["common"]["sequences"] == 3
    )
    assert cli("check", tmp_path / "common.yaml").status == 0


@pytest.mark.parametrize(
    ("text", "kind", "smaller", "larger"),
    [
        ("A0 C1 A2 B3 C4 B5", "serial", Episode.serial("A", "B"), Episode.serial("A", "C", "B")),
        ("A0 B1 A2", "parallel", Episode(["B"]), A_AND_B),
    ],
)
def test_minimal_is_not_anti_monotone(text, kind, smaller, larger):
    counts = dict(chronoc.episodes(log_of(text), 9, kind=kind, frequency="minimal", min_count=2))
    assert smaller not in counts
    assert (
        counts[larger]
        == naive.count(naive.form(larger.events, larger.order), history(text), "minimal", 9)
        == 2
    )
