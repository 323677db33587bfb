from fractions import Fraction
from math import ceil
from random import Random

import numpy as np
import pytest

import chronoc
from chronoc import Episode
from chronoc.mining.common import lengths
from chronoc.mining.episodes import episode_array, index, occurrences
from tests.episodes.logs import log_of, random_sequences
from tests.naive import episodes as naive

SEEDS = 4
KINDS = ["serial", "parallel", "partial", "stepwise"]
MONOTONE = ["windows", "nonoverlapping", "sequences"]
CASES = [(kind, frequency) for kind in KINDS for frequency in (*MONOTONE, "minimal")]
CASES += [("serial", "head"), ("stepwise", "head")]


def counts_of(result):
    listed = result.to_dict()["episodes"]
    counts = {naive.of_result(episode): episode["count"] for episode in listed}
    assert len(counts) == len(listed)
    return counts


def random_search(random, kind, frequency):
    alphabet, max_size = random.choice([("ABC", 3), ("AB", 4)])
    in_all = random.random() < 0.3
    most = 1 if in_all and frequency == "sequences" else 5 if frequency == "windows" else 2
    options = {"min_count": random.randint(1, most), "max_size": max_size, "in_all": in_all}
    return random_sequences(random, alphabet), random.randint(1, 8), options


@pytest.fixture
def small_batches(monkeypatch):
    """Put the limits where small logs pass them: only one symbol has bitmaps, and all work is in batches."""
    monkeypatch.setattr(index, "BITMAP_SYMBOLS", 1)
    monkeypatch.setattr(index, "BITMAP_BYTES", 0)
    monkeypatch.setattr(occurrences, "BLOCK", 2)
    monkeypatch.setattr(episode_array, "_BATCH_NUMBERS", 600)


@pytest.mark.parametrize("batches", ["large", "small"])
@pytest.mark.parametrize(("kind", "frequency"), CASES)
def test_episodes_and_the_maximal_ones(kind, frequency, batches, request):
    if batches == "small":
        request.getfixturevalue("small_batches")
    for seed in range(SEEDS):
        sequences, width, options = random_search(
            Random(f"{kind} {frequency} {batches} {seed}"), kind, frequency
        )
        expected = {
            e: sum(n) for e, n in naive.frequent(sequences, kind, frequency, width, **options).items()
        }
        options |= {"log": log_of(*sequences), "window": width, "kind": kind, "frequency": frequency}
        assert counts_of(chronoc.episodes(**options)) == expected, (sequences, options)
        assert set(counts_of(chronoc.episodes(**options, maximal=True))) == naive.maximal(expected)


@pytest.mark.parametrize("frequency", MONOTONE)
@pytest.mark.parametrize("kind", KINDS)
def test_rules(kind, frequency):
    for seed in range(SEEDS):
        random = Random(f"{kind} {frequency} {seed}")
        sequences, width, options = random_search(random, kind, frequency)
        options["max_size"], all_rules = 3, seed % 2 == 1
        confidence = random.choice(
            [Fraction(0), Fraction(1, 3), Fraction(1, 2), Fraction(7, 10), Fraction(1)]
        )
        counts = naive.frequent(sequences, kind, frequency, width, **options)
        asked = {
            "kind": kind,
            "frequency": frequency,
            "min_confidence": float(confidence),
            "all_rules": all_rules,
        }
        listed = chronoc.rules(log_of(*sequences), width, **asked, **options).to_dict()["rules"]
        found = {
            (naive.of_result(r["antecedent"]), naive.of_result(r["consequent"])): r["confidence"]
            for r in listed
        }
        assert len(found) == len(listed)
        assert found == naive.rules(counts, confidence, options["in_all"], all_rules), (
            sequences,
            width,
            options,
        )


@pytest.mark.parametrize("seed", range(30))
def test_windows_slide_by_any_step_over_any_period(seed):
    random = Random(seed)
    sequences, kind = random_sequences(random, "AB"), random.choice(KINDS[:2])
    width, step = (Fraction(random.randint(1, 12), random.choice([1, 2])) for _ in range(2))
    since, until = random.choice([None, -7, Fraction(-13, 2)]), random.choice([None, 14, Fraction(33, 2)])
    sliding = {"step": step, "since": since, "until": until}
    given = {name: str(float(value)) for name, value in sliding.items() if value is not None}
    result = chronoc.episodes(log_of(*sequences), width, kind=kind, min_count=2, max_size=3, **given)
    expected = naive.frequent(sequences, kind, "windows", width, 2, 3, **sliding)
    assert counts_of(result) == {episode: sum(counts) for episode, counts in expected.items()}
    assert result.windows == sum(len([*naive.window_starts(one, width, **sliding)]) for one in sequences)


@pytest.mark.parametrize(("kind", "frequency"), CASES)
def test_the_top_episodes_are_the_last_that_a_rising_threshold_loses(kind, frequency):
    random = Random(f"{kind} {frequency}")
    log, top = log_of(*random_sequences(random, events=14)), random.randint(1, 25)
    options = {"window": 5, "kind": kind, "frequency": frequency, "max_size": 3}
    best = counts_of(chronoc.episodes(log, top=top, **options))
    above = counts_of(chronoc.episodes(log, min_count=1, **options))
    assert len(best) == min(top, len(above))
    threshold = 1
    while len(above) > top:
        assert best.items() <= above.items()
        threshold += 1
        above = counts_of(chronoc.episodes(log, min_count=threshold, **options))
    assert above.items() <= best.items()


@pytest.mark.parametrize("width", [20, 50, 200])
@pytest.mark.parametrize(
    ("kind", "frequency"), [("serial", "head"), ("serial", "windows"), ("parallel", "minimal")]
)
def test_windows_of_many_dates(kind, frequency, width):
    random = Random(width)
    sequence = [(date, random.choices("ABCD", [1, 1, 1, 30])[0]) for date in range(150)]
    found = counts_of(
        chronoc.episodes(log_of(sequence), width, kind=kind, frequency=frequency, min_count=3, max_size=2)
    )
    for episode in naive.every_episode(kind, tuple("ABCD"), 2):
        if episode[0] != ("D", "D"):
            count = naive.count(episode, sequence, frequency, width)
            alone = min(sum(name == other for _, other in sequence) for name in episode[0])
            assert found.get(episode, 0) == (
                count if count >= 3 and (frequency != "head" or alone >= 3) else 0
            )


def test_subepisode_tests():
    episodes = [e for kind in ("partial", "stepwise") for e in naive.every_episode(kind, ("A", "B"), 3)]
    models = {episode: Episode(*episode) for episode in episodes}
    for small, a in models.items():
        for large, b in models.items():
            assert (a <= b, a == b) == (naive.is_subepisode(small, large), small == large)


@pytest.mark.parametrize("seed", range(12))
def test_no_shared_length_is_ruled_out(seed, monkeypatch):
    monkeypatch.setattr(lengths, "HASHES_PER_TEST", 0.01)
    random = Random(seed)
    kinds = random.choice([3, 8, 40])
    sequences = [random.choices(range(kinds), k=random.randint(90, 130)) for _ in range(2 + seed % 2)]
    planted = sequences[0][-random.randint(20, 50) :]
    start = random.choice([0, 17, len(sequences[-1]) - len(planted)])
    sequences[-1][start : start + len(planted)] = random.sample(planted, len(planted))
    sizes = np.array([len(sequence) for sequence in sequences])
    runs = lengths.possible_lengths(np.concatenate(sequences), sizes, int(sizes.max()), block=1 + seed % 3)
    possible = np.concatenate(list(runs)).tolist()
    assert possible == sorted(set(possible), reverse=True)
    assert naive.shared_lengths(sequences) <= set(possible)
    assert kinds == 3 or seed % 3 or len(possible) < sizes.min()


@pytest.mark.parametrize("seed", range(150))
def test_common(seed):
    random = Random(seed)
    sequences = random_sequences(random, random.choice(["AB", "ABC", "ABCDE"]), most=5, events=12)
    if seed % 3:
        sequences = [
            [(date * 20 + row * (row % 4 > 0), kind) for row, (date, kind) in enumerate(s)] for s in sequences
        ]
    quorum = random.choice([1, 1, 0.75, 0.5])
    expected = naive.similar_windows(
        {f"s{n}": s for n, s in enumerate(sequences)}, ceil(quorum * len(sequences))
    )
    result = chronoc.common(log_of(*sequences), quorum=quorum).to_dict()
    found = {
        tuple(t for t, n in r["types"].items() for _ in range(n)): r["windows"] for r in result["results"]
    }
    assert (found, len(result["results"])) == (expected, len(expected))
    assert result["length"] == max(map(len, expected), default=0)
