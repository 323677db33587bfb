from itertools import combinations
from math import comb, perm
from random import Random

import pytest

import chronoc
from chronoc.recognition import counting, recognizer
from chronoc.recognition.counting import counting_terms
from chronoc.recognition.recognizer import Recognizer
from tests.naive.recognition import counts_by_sequence
from tests.random_cases import log_of


def chronicle_of(types, bounds, **more):
    body = {
        "events": {f"e{n}": name for n, name in enumerate(types)},
        "constraints": [f"e{i} -> e{j} in [{low}, {high}]" for i, j, low, high in bounds],
    }
    return chronoc.load({"version": 1, "chronicles": {"c": body | more}}).chronicles["c"]


def random_bounds(random, size):
    """Bounds around one placement of the events, so that they are consistent."""
    dates, share = [random.randint(0, 8) for _ in range(size)], random.choice([0.3, 0.5, 0.9])
    for i, j in combinations(range(size), 2):
        if random.random() < share:
            below, above = (random.choice([0, 1, 2, 3, 5, 99]) for _ in range(2))
            yield i, j, dates[j] - dates[i] - below, dates[j] - dates[i] + above


def counted(chronicle, rows):
    found = Recognizer(log_of(rows))
    tally = found.count_all(chronicle)
    return dict(zip(found.log.sequences.names.gather(tally.sequences), tally.counts, strict=True))


@pytest.mark.parametrize(("large", "seeds"), [(False, range(100)), (True, range(100, 140))])
def test_random_networks_against_enumeration(large, seeds, monkeypatch):
    monkeypatch.setattr(recognizer, "_THREADED_HEADS", 8)
    if large:
        monkeypatch.setattr(
            counting, "_type_for", lambda greatest: object if greatest > 20 else counting.np.int64
        )
    cyclic = 0
    for seed in seeds:
        random = Random(seed)
        monkeypatch.setattr(counting, "_CHUNK", random.choice([1, 7, 1000]))
        monkeypatch.setattr(counting, "_WIDE", random.choice([0, 8]))
        size = random.randint(3, 6)
        types = random.choices("ABCD", k=size) if seed % 2 else "ABCDEF"[:size]
        bounds = list(random_bounds(random, size))
        sequences = random.choice(["s", "stu"])
        rows = [
            {
                "sequence": random.choice(sequences),
                "time": random.randint(0, 12),
                "event": random.choice(types),
            }
            for _ in range(22 * len(sequences))
        ]
        chronicle, expected = chronicle_of(types, bounds), counts_by_sequence(types, bounds, rows)
        assert counted(chronicle, rows) == expected, seed
        compiled = Recognizer(log_of(rows)).compiled(chronicle)
        trees = counting_terms(compiled.every, compiled.distances)
        cyclic += bool(expected and trees and longest_context(trees[0][1]))
    assert cyclic > len(seeds) / 6


def longest_context(node):
    return max([len(node.context), *map(longest_context, node.children)])


@pytest.mark.parametrize("size", [3, 4, 5, 9])
def test_one_cycle_needs_one_event_of_context(size):
    ring = chronicle_of("ABCDEFGHI"[:size], [(n, n + 1, 1, 30) for n in range(size - 1)], within=50)
    compiled = Recognizer(log_of([{"sequence": "s", "time": 0, "event": "A"}])).compiled(ring)
    [(_, tree)] = counting_terms(compiled.every, compiled.distances)
    assert longest_context(tree) == 1


def test_a_cycle_with_more_matches_than_64_bits_hold():
    size, within, dates = 12, 300, 400
    rows = [{"sequence": "s", "time": date, "event": "A"} for date in range(dates)]
    ring = chronicle_of("A" * size, [(n, n + 1, 1, 999) for n in range(size - 1)], within=within)
    expected = sum(comb(min(within, dates - 1 - first), size - 1) for first in range(dates))
    assert expected > 2**64
    assert counted(ring, rows) == {"s": expected}


def test_events_of_one_type_take_different_rows():
    rows = [{"sequence": "s", "time": 5, "event": "A"}] * 100_000
    assert counted(chronicle_of("AAAA", [(0, 1, 0, 1), (1, 2, 0, 1), (2, 3, 0, 0)]), rows) == {
        "s": perm(100_000, 4)
    }
