from random import Random

import pytest

import chronoc
from tests.episodes.logs import log_of
from tests.episodes.test_against_naive import CASES, counts_of, random_search
from tests.naive import episodes as naive

THREE = log_of("P0 Q1 R2", "P0 Q1 R2", "P0 Q1")
BY_SEQUENCES = {"window": 5, "frequency": "sequences", "closed_only": True}


def test_an_episode_is_dropped_if_a_larger_one_has_its_count():
    found = chronoc.episodes(THREE, min_count=1, **BY_SEQUENCES)
    assert [(str(episode), count) for episode, count in found] == [("P -> Q", 3), ("P -> Q -> R", 2)]


def test_the_larger_episode_need_not_be_in_the_top():
    assert [str(episode) for episode, _ in chronoc.episodes(THREE, top=4, **BY_SEQUENCES)] == ["P -> Q"]


def test_rules_conclude_closed_episodes():
    found = chronoc.rules(THREE, min_count=1, all_rules=True, **BY_SEQUENCES)
    assert {str(rule.consequent) for rule in found} == {"P -> Q", "P -> Q -> R"}


@pytest.mark.parametrize(("kind", "frequency"), CASES)
def test_against_naive(kind, frequency):
    for seed in range(3):
        sequences, width, options = random_search(
            Random(f"closed {kind} {frequency} {seed}"), kind, frequency
        )
        counts = {e: sum(n) for e, n in naive.frequent(sequences, kind, frequency, width, **options).items()}
        found = chronoc.episodes(
            log_of(*sequences), width, kind=kind, frequency=frequency, closed_only=True, **options
        )
        assert counts_of(found) == naive.closed(counts), (sequences, options)
