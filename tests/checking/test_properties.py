"""Verdicts against enumeration. CHRONOC_ROUNDS=20 runs twenty times as many cases."""

import os
import random
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import permutations

import pytest

import chronoc
from chronoc.solving.checking import history_model, zones
from chronoc.solving.checking.relations import implies
from tests.naive import checking as naive

ROUNDS = int(os.environ.get("CHRONOC_ROUNDS", 1))
CELLS = [{}, *({"k": value} for value in ("1", "01", "1.5", "2", "3", "u", "v"))]
WHERES = [1, [1, 2], "u", {"not": 1}, {"min": 1}, {"above": 1, "max": 2}, {"below": 2}, {"min": 1, "max": 1}]


def interval(rng, most=2):
    low, high = sorted(rng.choices(range(-1, most + 1), k=2))
    ends = rng.choice(["[]", "[]", "[)", "(]", "()"]) if low < high else "[]"
    return f"{ends[0]}{low}, {high}{ends[1]}"


def plain(rng, size, types="AAB"):
    names = "abcd"[:size]
    pairs = rng.sample(list(permutations(names, 2)), rng.randint(0, size - 1))
    constraints = [
        f"{start} -> {end}" + f" in {interval(rng)}" * (rng.random() < 0.8) for start, end in pairs
    ]
    return {"events": {name: rng.choice(types) for name in names}, "constraints": constraints}


def a_count(rng, names, types):
    period = {
        rng.choice(["from", "after"]): rng.choice(names) + rng.choice(["", "", " - 1"]),
        rng.choice(["to", "before"]): rng.choice(names) + rng.choice(["", " + 1", " + 1"]),
    }
    bounds = rng.choice([{"max": 0}, {"max": 0}, {"max": 1}, {"min": 1}, {"min": 1}, {"min": 1, "max": 1}])
    return {
        "type": rng.choice(types),
        **{key: end for key, end in period.items() if rng.random() < 0.9},
        **bounds,
    }


def counting(rng):
    body = plain(rng, rng.randint(1, 2), "AAAB")
    counts = [
        a_count(rng, list(body["events"]), ["X", "X", "A", ["X", "A"]]) for _ in range(rng.randint(0, 2))
    ]
    return body | {"count": counts, "within": 1}


def with_values(rng, size):
    def event():
        where = {"k": rng.choice(WHERES)} if rng.random() < 0.4 else {}
        return {"type": rng.choice(["A", "A", "A", ["A", "B"]]), "where": where}

    body = {"events": {name: event() for name in "ab"[:size]}, "same": ["k"] * (rng.random() < 0.2)}
    if size == 2 and rng.random() < 0.6:
        body["compare"] = f"a.k {rng.choice(['==', '!=', '<', '<=', '>', '>='])} b.k"
    return body


def counting_values(rng):
    count = {"type": "X", **rng.choice([{"min": 1}, {"min": 2}, {"max": 0}, {"max": 1}])}
    extras = {"distinct": "k", "same": ["k"], "where": {"k": rng.choice(WHERES)}, "compare": "it.k > a.k"}
    return with_values(rng, 1) | {
        "count": count | {key: one for key, one in extras.items() if rng.random() < 0.35}
    }


def compare(bodies, histories_of, resolution=None, complete=True):
    """Hold each verdict on `bodies` against enumeration, and return the verdicts.

    Where the enumeration is not `complete`, it can only refute; the evidence must then prove the rest.
    """
    spec = chronoc.load({"resolution": resolution, "chronicles": dict(enumerate(bodies))})
    result = chronoc.check(spec)
    report, verdicts = result.to_dict(), []
    listed = {(one["a"], one["b"]): one for one in report["relations"]}
    for a in spec.chronicles.values():
        seen_in, found = list(histories_of(a)), report["chronicles"][a.name]
        assert found["consistent"] if seen_in else found["consistent"] is False or not complete, bodies
        if not found["consistent"]:
            continue
        assert naive.is_bare(a, naive.as_rows(found["witness"])), bodies
        for b in spec.chronicles.values():
            if a is b or (verdict := result.verdict(a.name, b.name)) is None:
                continue
            verdicts.append(verdict)
            seen = naive.verdict(a, b, seen_in) if seen_in else None
            unrefuted = not complete and (verdict in ("overlaps", "unknown") or not seen)
            assert verdict == seen or unrefuted, (a.name, b.name, bodies)
            assert implies(a, b, resolution and Fraction(resolution)) == (verdict == "implies"), bodies
            check_evidence(a, b, listed.get((a.name, b.name), {}))
    return verdicts


def check_evidence(a, b, relation):
    if relation.get("verdict") in ("overlaps", "excludes"):
        only_a = naive.as_rows(relation["only_a"])
        assert naive.matches(a, only_a)
        assert not naive.matches(b, only_a)
    if relation.get("verdict") == "overlaps":
        both = naive.as_rows(relation["both"])
        assert naive.is_bare(a, both)
        assert naive.matches(b, both)


@pytest.mark.parametrize("resolution", [1, None])
@pytest.mark.parametrize("method", ["zones", "solver", "solver without dates"])
def test_plain_verdicts_are_exact(resolution, method, monkeypatch):
    if by_solver := method != "zones":
        monkeypatch.setattr(zones, "MAX_STEPS", 0)
    if method == "solver without dates":
        monkeypatch.setattr(history_model, "ROOM", 0)
    rng, verdicts = random.Random(f"{resolution}{by_solver}"), Counter()
    # With three rows, thirds stand for all the real numbers.
    dates = range(3) if resolution else [Fraction(third, 3) for third in range(7)]
    for _ in range((10 if resolution else 4) * ROUNDS):
        sizes = [4 if resolution else 3, 3, 2, 2]
        bodies = [plain(rng, size) | {"within": rng.choice([2, 2, "<2", 1])} for size in sizes]
        verdicts.update(compare(bodies, lambda a: naive.histories(a, dates), resolution))
    assert set(verdicts) == {"implies", "overlaps", "excludes"}


def test_verdicts_on_values_and_lists_of_types():
    rng, verdicts = random.Random(3), Counter()
    for _ in range(10 * ROUNDS):
        bodies = [with_values(rng, size) for size in (2, 2, 1)]
        verdicts.update(compare(bodies, lambda a: naive.histories(a, [0], cells=CELLS), complete=False))
    assert set(verdicts) == {"implies", "overlaps", "excludes"}


@pytest.mark.parametrize("resolution", [1, None])
def test_verdicts_with_absences_and_counts(resolution):
    rng, verdicts = random.Random(resolution or 0), Counter()
    dates = range(3) if resolution else [Fraction(half, 2) for half in range(5)]
    for _ in range(10 * ROUNDS):
        bodies = [counting(rng) for _ in range(3)]
        rows = 2 if resolution else 1
        verdicts.update(
            compare(bodies, lambda a, rows=rows: naive.histories(a, dates, "AX", rows), resolution, False)
        )
    print(f"{verdicts['unknown']} of {verdicts.total()} verdicts are unknown")
    assert verdicts["unknown"] <= 0.05 * verdicts.total()
    assert verdicts["implies"]


def test_verdicts_with_counts_of_values():
    rng, verdicts = random.Random(5), Counter()
    for _ in range(6 * ROUNDS):
        bodies = [counting_values(rng) for _ in range(3)]
        verdicts.update(compare(bodies, lambda a: naive.histories(a, [0], "X", 2, CELLS[:6]), complete=False))
    assert set(verdicts) == {"implies", "overlaps", "excludes"}


def can_occur(chronicle, dates):
    needed = sum(count.min for count in chronicle.counts)
    return next(naive.histories(chronicle, dates, "X", needed), None) is not None


def test_each_conflict_is_minimal():
    rng, conflicts = random.Random(7), Counter()
    for _ in range(60 * ROUNDS):
        constraints = [
            f"{start} -> {end} in {interval(rng, 1)}"
            for start, end in rng.sample(list(permutations("abc", 2)), 3)
        ]
        counts = [a_count(rng, "abc", "X") for _ in range(rng.randint(0, 2))]
        body = {
            "events": {"a": "A", "b": "B", "c": "C"},
            "constraints": constraints,
            "count": counts,
            "within": rng.choice([1, 2]),
        }
        result = chronoc.check({"resolution": 1, "chronicles": {"p": body}})
        p, conflict = result.spec.chronicles["p"], set(result.to_dict()["chronicles"]["p"]["conflict"])

        def only(texts, p=p):
            return replace(
                p,
                constraints=tuple(one for one in p.constraints if one.source.text in texts),
                counts=tuple(one for one in p.counts if one.source.text in texts),
                within=p.within if p.within_source.text in texts else None,
            )

        if conflict:
            assert not can_occur(only(conflict), range(5)), body
            assert all(can_occur(only(conflict - {text}), range(5)) for text in conflict), body
            conflicts[any(text.startswith("count") for text in conflict)] += 1
    assert conflicts[True]
    assert conflicts[False]


def test_bounds_are_tight_and_redundant_ones_change_nothing():
    rng, redundant = random.Random(9), 0
    for _ in range(30 * ROUNDS):
        body = plain(rng, 3, "ABC") | {
            "within": 2,
            "count": [a_count(rng, "abc", "X") for _ in range(rng.choice([0, 2]))],
        }
        result = chronoc.check({"resolution": 1, "chronicles": {"p": body}})
        p, found = result.spec.chronicles["p"], result.to_dict()["chronicles"]["p"]
        needed = sum(count.min for count in p.counts)
        if needed > 1 or any(count.min and None in (count.start, count.end) for count in p.counts):
            continue  # the row that it needs may lie off the grid
        datings = [[row["time"] for row in rows] for rows in naive.histories(p, range(5), "X", needed)]
        for bound in found["bounds"]:
            delays = [
                dates[p.positions[bound["to"]]] - dates[p.positions[bound["from"]]] for dates in datings
            ]
            assert (bound["min"], bound["max"]) == (min(delays), max(delays)), body
        kept = tuple(one for one in p.constraints if one.source.text not in found["redundant"])
        lean = replace(p, constraints=kept, within=None if "within: 2" in found["redundant"] else p.within)
        assert lean.network.distances(1) == p.network.distances(1), body
        redundant += len(found["redundant"])
    assert redundant


def test_a_redundant_count_changes_no_match():
    rng, removed = random.Random(11), 0
    for _ in range(25 * ROUNDS):
        body = plain(rng, 2, "AB") | {"within": 2, "count": [a_count(rng, "ab", "X") for _ in range(2)]}
        result = chronoc.check({"resolution": 1, "chronicles": {"p": body}})
        p, places = result.spec.chronicles["p"], result.verdicts.findings["p"].redundant
        gone = {part.place for part in places if part.kind == "count"}
        lean = replace(p, counts=tuple(count for place, count in enumerate(p.counts) if place not in gone))
        if gone:
            histories = list(naive.histories(lean, range(4), "X", 2))
            assert all(naive.matches(p, rows) for rows in histories), body
            removed += bool(histories)
    assert removed


def test_chronicles_are_compatible_if_some_history_holds_both_at_the_same_rows():
    rng, verdicts = random.Random(13), Counter()
    for _ in range(30 * ROUNDS):
        bodies = [
            {"events": {"a": "A", "b": "B"}, "constraints": [f"a -> b in {interval(rng, 1)}"]}
            | {"count": [a_count(rng, "ab", "X")]}
            for _ in range(2)
        ]
        spec = {"resolution": 1, "chronicles": dict(zip("pq", bodies, strict=True))}
        result = chronoc.check(spec | {"expect": [{"compatible": ["p", "q"]}]})
        p, q = result.spec.chronicles.values()
        needed = p.counts[0].min + q.counts[0].min
        expected = any(naive.matches(q, rows) for rows in naive.histories(p, range(5), "X", needed))
        assert result.verdicts.outcomes[0].holds == expected, bodies
        verdicts[expected] += 1
    assert min(verdicts[True], verdicts[False]) > 5
