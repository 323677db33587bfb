from collections import Counter
from dataclasses import replace
from fractions import Fraction
from random import Random

import numpy as np
import pytest

import chronoc
from chronoc.model import Interval
from chronoc.recognition import recognizer
from chronoc.recognition import recognizer as listing
from chronoc.recognition.matches import Matches
from chronoc.recognition.recognizer import Recognizer
from tests.naive import recognition as naive
from tests.random_cases import log_of, random_chronicle, random_rows


def tuples(matches):
    return list(map(tuple, matches.positions.T.tolist()))


def cases(number, rich=True):
    for seed in range(number):
        random = Random(seed)
        types = random.choice(["A", "AB", "ABC", "ABC"])
        rows = random_rows(random, 8 if types == "A" else 15, types, span=random.choice([3, 12, 12]))
        yield random, random_chronicle(random, types, rich), rows


@pytest.mark.parametrize("rich", [False, True])
def test_every_selection_count_and_undecided_sequence(rich, monkeypatch):
    monkeypatch.setattr(recognizer, "_THREADED_HEADS", 4)
    matching = 0
    for random, chronicle, rows in cases(700 if rich else 400, rich):
        log, closed = log_of(rows), random.random() < 0.25
        if random.random() < 0.3:
            log = replace(
                log, observed=Interval(Fraction(-random.randint(0, 2)), Fraction(13), max_open=True)
            )
        expected, undecided = naive.occurrences(chronicle, rows, closed, log.observed)
        found, names = Recognizer(log, closed), log.sequences.names
        for select in ("all", "disjoint", "first"):
            assert tuples(found.find(chronicle, select)) == naive.selected(expected, rows, select), (
                chronicle,
                rows,
            )
        tally = found.count_all(chronicle)
        by_sequence = Counter(rows[match[0]]["sequence"] for match in expected)
        assert dict(zip(names.gather(tally.sequences), tally.counts, strict=True)) == by_sequence
        assert set(names.gather(found.undecided(chronicle))) == undecided, (chronicle, rows)
        event = random.randrange(len(chronicle.events))
        each = tuples(found.each(chronicle, chronicle.events[event].name))
        assert set(each) <= set(expected)
        assert sorted(match[event] for match in each) == sorted({match[event] for match in expected})
        matching += bool(expected)
    assert matching > 150


def test_small_batches_keep_the_order_and_the_cooldown(monkeypatch):
    monkeypatch.setattr(listing, "BATCH", 3)
    for _, chronicle, rows in cases(400):
        chronicle = replace(chronicle, cooldown=chronicle.cooldown or Fraction(1))
        expected, _ = naive.occurrences(chronicle, rows)
        found = Recognizer(log_of(rows))
        batches = list(found.batches(chronicle))
        assert max(map(len, batches)) <= 3
        assert tuples(Matches.joined(batches)) == expected
        folded = Matches.joined([batch.folded() for batch in batches]).folded()
        assert list(map(list, zip(tuples(folded), folded.repeats, folded.last, strict=True))) == naive.folded(
            chronicle, expected, rows
        )


@pytest.mark.parametrize("select", ["disjoint", "all"])
def test_stretches_of_last_dates_add_up_to_the_whole(select):
    for random, chronicle, rows in cases(300):
        found, spent, kept = Recognizer(log_of(rows)), np.zeros(len(rows), bool), []
        cut = random.randint(0, 12)
        for ending in [(None, cut), (cut + 1, cut + 2), (cut + 3, None)]:
            matches = found.find(chronicle, select, spent, ending)
            spent[matches.positions] = True
            kept += tuples(matches)
        assert sorted(kept) == sorted(naive.selected(naive.occurrences(chronicle, rows)[0], rows, select))


@pytest.mark.parametrize("operator", ["==", "!=", "<", "<=", ">", ">="])
def test_comparisons_over_more_rows_than_are_gone_through_one_by_one(operator):
    for seed in range(6):
        random = Random(seed)
        rows = [
            {
                "time": random.randrange([4, 40, 200][seed % 3]),
                "event": "C" if n < 2 else random.choice("AB"),
                "sequence": "s",
                "x": random.choice([None, *range(12)]),
            }
            for n in range(110)
        ]
        events = {"a": "A", "b": "B", "c": "C"} if seed < 3 else {"b": "A", "a": "A"}
        bounds = random.choice(["(0, inf)", "[-150, 150]", "[0, 30]"])
        chronicle = chronoc.chronicle("c", events, [f"a -> b in {bounds}"], compare=f"a.x {operator} b.x")
        expected, _ = naive.occurrences(chronicle, rows)
        found = Recognizer(chronoc.read_log(rows))
        for select in ("all", "disjoint", "first"):
            assert tuples(found.find(chronicle, select)) == naive.selected(expected, rows, select), seed
