"""The indexes change the time of a search, and never its result."""

from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import chronoc
from chronoc.recognition import compared_counting, count_limits, indexes, join_indexes, recognizer
from chronoc.recognition.recognizer import Recognizer
from tests.naive import recognition as naive
from tests.random_cases import (
    log_of,
    random_chronicle,
    random_comparison,
    random_count,
    random_rows,
    with_extra_cells,
    with_extra_keys,
)


@pytest.fixture(autouse=True)
def index_even_small_logs(monkeypatch):
    monkeypatch.setattr(count_limits, "FEW_PARTNERS", 0)
    monkeypatch.setattr(compared_counting, "FEW_PAIRS", 0)
    monkeypatch.setattr(recognizer, "_THREADED_HEADS", 4)
    monkeypatch.setattr(join_indexes, "SHORT_PERIOD", 1)


def assert_as_naive(chronicle, rows, closed):
    expected, undecided = naive.occurrences(chronicle, rows, closed)
    found = Recognizer(log := log_of(rows), closed)
    for select in ("all", "disjoint", "first"):
        positions = found.find(chronicle, select).positions
        assert list(map(tuple, positions.T.tolist())) == naive.selected(expected, rows, select), (
            select,
            chronicle,
        )
    tally, names = found.count_all(chronicle), log.sequences.names
    by_sequence = Counter(rows[match[0]]["sequence"] for match in expected)
    assert dict(zip(names.gather(tally.sequences), tally.counts, strict=True)) == by_sequence, chronicle
    assert set(names.gather(found.undecided(chronicle))) == undecided, chronicle
    last = found.each(chronicle, chronicle.events[-1].name).positions[-1]
    assert sorted(last) == sorted({match[-1] for match in expected}), chronicle
    return bool(expected)


def test_counts_and_comparisons_of_every_kind(seeds=range(70)):
    matching = 0
    for seed in seeds:
        random = Random(seed)
        types = random.choice(["A", "AB", "ABC"])
        chronicle = random_chronicle(random, types, rich=False)
        names = list(chronicle.positions)
        counts = [
            random_count(random, names, types, bounded=False) for _ in range(random.choice([0, 1, 1, 2]))
        ]
        for place, count in enumerate(counts):
            sides = random.sample(["it", random.choice(names)], 2)
            compare = tuple(random_comparison(random, *sides) for _ in range(random.choice([0, 0, 1, 1, 2])))
            counts[place] = replace(count, same=random.choice([None, ("host",)]), compare=compare)
        pairs = [random.sample(names, 2) for _ in range(random.choice([0, 0, 1, 2]) * (len(names) > 1))]
        compare = tuple(random_comparison(random, *pair) for pair in pairs)
        chronicle = replace(chronicle, counts=tuple(counts), compare=compare)
        chronicle = with_extra_keys(
            random, chronicle, random.sample(["own", "sum", "arithmetic", *"...."], 1), types
        )
        size = [40, 20, 9, 6][len(names) - 1] * (1 + len(types)) // 2
        rows = with_extra_cells(random, random_rows(random, size, types, span=random.choice([3, 12])))
        matching += assert_as_naive(chronicle, rows, closed=random.random() < 0.5)
    assert matching > len(seeds) // 10


@pytest.mark.parametrize(
    "compare",
    [
        ["b.x > a.x", "b.x < a.x + 3"],
        ["b.x > a.x", "b.x < -1 * a.x + 40"],
        ["b.x > a.x", "b.y > a.y"],
        ["b.x != a.x", "b.y == a.y + 1"],
        ["b.x >= a.x + 150"],
    ],
)
def test_more_partners_than_are_tried_one_by_one(compare):
    for seed, span in enumerate([2, 500]):
        random = Random(seed)
        rows = [
            {
                "sequence": "s",
                "time": random.randrange(span),
                "event": random.choice("AB"),
                "x": str(x),
                "y": str(200 - x + x % 3),
            }
            for x in random.choices(range(200), k=150)
        ]
        chronicle = chronoc.chronicle("c", {"a": "A", "b": "B"}, ["a -> b"], compare=compare)
        assert_as_naive(chronicle, rows, closed=True)


def test_comparisons_along_a_chain_are_counted_without_a_search():
    counted = 0
    for seed in range(60):
        random = Random(seed)
        rows, pairs = random_rows(random, 40), [("a", "b"), ("c", "b")]
        bounds = [f"{a} -> {b} in {random.choice(['(0, inf)', '[-3, 6]'])}" for a, b in pairs]
        compare = [random_comparison(random, *pair) for pair in pairs for _ in range(random.randint(0, 2))]
        chronicle = chronoc.chronicle("c", {"a": "A", "b": "B", "c": "C"}, bounds)
        chronicle = replace(chronicle, compare=tuple(compare))
        compiled = Recognizer(log_of(rows)).compiled(chronicle)
        if (ways := compared_counting.count_with_comparisons(compiled)) is not None:
            heads = compiled.layout.domain(0).positions
            expected = Counter(match[0] for match in naive.occurrences(chronicle, rows)[0])
            assert dict(zip(heads[ways > 0], ways[ways > 0], strict=True)) == expected, chronicle
            counted += bool(expected)
        if seed < 15:
            assert_as_naive(chronicle, rows, closed=True)
    assert counted > 10


def test_the_indexes_answer_as_a_scan_does():
    random = np.random.default_rng(0)
    for size in (1, 2, 31, 32, 33, 64, 100):
        numbers, weights = random.integers(0, 20, (2, size))
        matrix, weighted = (indexes.wavelet_matrix(numbers, 20, own) for own in (None, weights))
        values, tree, width = numbers.copy(), indexes.maximum_tree(numbers), indexes.tree_width(size)
        for _ in range(40):
            first, last = sorted(random.integers(0, size, 2).tolist())
            past, limit = last + 1, int(random.integers(0, 21))
            below = numbers[first:past] < limit
            assert indexes.count_below(matrix, 0, first, past, limit) == below.sum()
            assert indexes.count_below(weighted, 0, first, past, limit) == weights[first:past][below].sum()
            rank = limit % (past - first)
            assert indexes.nth_smallest(matrix, 0, first, past, rank) == sorted(numbers[first:past])[rank]
            reaching = next((place for place in range(first, past) if values[place] >= limit), past)
            assert indexes.next_reaching(tree, 0, width, first, past, limit) == reaching
            assert indexes.largest(tree, 0, width, first, past) == values[first:past].max()
            indexes.lower(tree, 0, width, last, limit)
            values[last] = min(values[last], limit)
