"""Verdicts on thresholds, parts, neighbours, sums, arithmetic, subnets and computed attributes."""

import os
import random
from collections import Counter
from itertools import permutations

import pytest

import chronoc
from tests.naive import checking as naive
from tests.naive.composing import recognized

ROUNDS = int(os.environ.get("CHRONOC_ROUNDS", 1))


def check(*bodies, **head):
    return chronoc.check({"chronicles": dict(zip("pqrstu", bodies, strict=False)), **head})


def holds(chronicle, rows):
    return bool(recognized(chronicle, [row | {"sequence": "s"} for row in rows], closed=True)[0])


def threshold(least, period, start="from", end="to", **keys):
    count = {"type": "F", start: f"f - {period}", end: "f", "min": least, **keys}
    return {"events": {"f": "F"}, "same": "user", "count": count}


@pytest.mark.parametrize(
    "keys", [{}, {"own": True}, {"own": True, "distinct": "address"}, {"start": "after"}]
)
def test_each_threshold_implies_the_smaller_ones(keys):
    result = check(threshold(5, 60, **keys), threshold(20, 240, **keys), threshold(100, 1200, **keys))
    verdicts = [result.verdict(a, b) for a, b in permutations("pqr", 2)]
    assert verdicts == ["excludes", "excludes", "implies", "excludes", "implies", "implies"]


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (threshold(99, 1200), threshold(20, 240), "overlaps"),
        (threshold(100, 1201), threshold(20, 240), "overlaps"),
        (threshold(100, 1200, end="before"), threshold(20, 240, end="before"), "overlaps"),
        (threshold(2500, 60, end="before"), threshold(2100, 90, end="before"), "implies"),
        (threshold(101, 60, own=True), threshold(100, 60), "implies"),
        (threshold(100, 60), threshold(101, 60, own=True), "implies"),
        (threshold(100, 1200), threshold(20, 1200, distinct="address"), "overlaps"),
        (threshold(1000, 240, sum="n", own=True), threshold(250, 60, sum="n", own=True), "implies"),
    ],
)
def test_thresholds(a, b, verdict):
    assert check(a, b).verdict("p", "q") == verdict


def test_thresholds_equal_enumeration():
    rng, verdicts = random.Random(1), Counter()

    def random_threshold(least):
        ends = rng.choice(["from", "after"]), rng.choice(["to", "to", "to", "before"])
        body = threshold(least, rng.randint(1, least), *ends, own=rng.random() < 0.5)
        return body | {"same": []}

    for _ in range(10 * ROUNDS):
        result = check(random_threshold(rng.randint(3, 4)), random_threshold(rng.randint(1, 3)), resolution=1)
        p, q = result.spec.chronicles.values()
        if (verdict := result.verdict("p", "q")) is not None:
            assert verdict == naive.verdict(p, q, naive.histories(p, range(5), "F", p.counts[0].min)), (p, q)
            verdicts[verdict] += 1
    assert min(verdicts["implies"], verdicts["overlaps"]) > 0


def where(**conditions):
    return {"events": {"a": {"type": "A", "where": conditions}}}


def pair(**keys):
    return {"events": {"a": "A", "b": "B"}, "constraints": "a -> b in (0, 60]", **keys}


def sends(**keys):
    return {"events": {"a": "A"}, "count": {"type": "X", "after": "a", "to": "a + 9", "sum": "n", **keys}}


def between(**selector):
    return pair(absent={**selector, "after": "a", "before": "b"})


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (between(**{"except": ["P"]}), between(type="X"), "implies"),
        (between(**{"except": ["P"]}), between(type="P"), "overlaps"),
        ({"events": {"a": {"except": ["A"]}}}, {"events": {"a": "B"}}, "overlaps"),
        ({"events": {"a": {"except": ["A"]}}}, {"events": {"a": "A"}}, "excludes"),
        (pair(throttle=9), pair(), "implies"),
        (pair(compare="b.x >= a.x + 400"), pair(compare="b.x > a.x + 0.5"), "implies"),
        (pair(compare="b.x >= a.x + 400"), pair(compare="b.x < a.x"), "excludes"),
        (pair(compare="b.x >= 2 * a.x + 4"), pair(compare="b.x > 2 * a.x"), "implies"),
        (pair(compare="b.x > 2 * a.x"), pair(compare="b.x > a.x"), "overlaps"),
        (pair(compare="b.x == a.x + 0"), pair(compare="b.x == a.x"), "overlaps"),  # 3 and 03
        (sends(min=1000), sends(min=0.5), "implies"),
        (sends(min=0.5), sends(min=1000), "overlaps"),
        (sends(min=1000), {"events": {"x": "X"}}, "implies"),
        (sends(min=1000), {"events": dict.fromkeys("abcde", "X")}, "unknown"),
        (where(ip={"subnet": "192.0.2.0/26"}), where(ip={"subnet": "192.0.2.0/24"}), "implies"),
        (where(ip={"subnet": "192.0.2.0/26"}), where(ip={"not": {"subnet": "192.0.2.0/25"}}), "excludes"),
        (
            where(ip={"subnet": "192.0.2.0/24"}),
            where(ip={"subnet": ["192.0.2.0/25", "192.0.2.128/25"]}),
            "implies",
        ),
        (where(x={"not": {"min": 3}}), where(x={"below": 3}), "overlaps"),  # text
        (where(x={"below": 3}), where(x={"not": {"min": 3}}), "implies"),
        (pair(same="user"), pair(same="lower:user"), "implies"),
        (pair(same="lower:user"), pair(same="user"), "overlaps"),
        (where(**{"case:age": {"min": 70}}), where(**{"case:age": {"min": 60}}), "implies"),
        (where(**{"date:hour": {"above": 22}}), where(**{"date:hour": 23}), "implies"),
        (where(**{"date:weekday": ["mon", "sun"]}), where(**{"date:weekday": "sun"}), "overlaps"),
        (pair(events={"a": "A", "b": {"type": "B", "at": "neighbour"}}), pair(), "excludes"),
        (pair(), pair(events={"a": "A", "b": {"type": "B", "at": "neighbour"}}), "excludes"),
        (pair(events={"a": "A", "b": {"type": "B", "at": "neighbour"}}), {"events": {"a": "A"}}, "implies"),
    ],
)
def test_verdict(a, b, verdict):
    assert check(a, b).verdict("p", "q") == verdict


@pytest.mark.parametrize(
    ("body", "consistent"),
    [
        ({"events": {"a": "A"}, "count": {"type": "A", "own": True, "max": 0}}, False),
        (pair(absent={"except": ["A"], "from": "a"}, count={"type": "X", "after": "b", "min": 1}), False),
        (pair(compare=["b.x >= a.x + 1", "a.x >= b.x - 0.5"]), False),
        (pair(compare="a.case:age < b.case:age"), False),
        (where(**{"date:hour": {"min": 24}}), False),
        (where(**{"lower:user": {"matches": "^[A-Z]+$"}}), None),
        (pair(constraints="a -> b in [2d, 3d]", same="date:day"), None),
        (sends(min=100, max=100.5, where={"n": {"max": 30}}), True),
    ],
)
def test_consistency(body, consistent):
    assert check(body).to_dict()["chronicles"]["p"]["consistent"] is consistent


FLAP = {"events": {"d": "D", "u": "U"}, "same": "port", "constraints": "d -> u in (0, 30]"}


def repeated(part, times, period, **keys):
    count = {"chronicle": part, "from": f"last - {period}", "to": "last", "min": times, "own": True}
    return {"events": {"last": {"chronicle": part}}, "same": "port", "count": count, **keys}


@pytest.mark.parametrize(
    "keys", [{}, {"cooldown": 50}, {"absent": {"type": ["D", "U"], "from": "d - 5", "to": "u"}}]
)
def test_a_composed_chronicle_occurs_in_real_rows_and_implies_its_parts(keys):
    result = check(
        FLAP | keys, repeated("p", 3, 600, throttle=3600), repeated("q", 2, 9000), repeated("p", 2, 700)
    )
    assert [result.verdict(*pair) for pair in ("qp", "rq", "rp", "qs", "pq")] == [
        *["implies"] * 4,
        "excludes",
    ]
    for name, found in result.to_dict()["chronicles"].items():
        assert {row["type"] for row in found["witness"]} == {"D", "U"}
        assert holds(result.spec.chronicles[name], naive.as_rows(found["witness"]))


@pytest.mark.parametrize(
    ("part", "whole", "consistent"),
    [
        (FLAP | {"within": -1}, repeated("p", 3, 600), False),
        (FLAP, {"events": {"a": {"chronicle": "p", "where": {"duration": {"min": 20}}}}}, True),
        (FLAP, {"events": {"a": {"chronicle": "p", "where": {"duration": {"min": 40}}}}}, False),
        (FLAP | {"throttle": 400}, repeated("p", 3, 600), None),
        (FLAP, repeated("p", 3, 600, same="user"), None),
        (FLAP, repeated("p", 3, 600, absent={"type": "U"}), None),
    ],
)
def test_a_composed_chronicle_that_cannot_occur_is_never_said_to(part, whole, consistent):
    assert check(part, whole).to_dict()["chronicles"]["q"]["consistent"] is consistent


def test_a_type_that_names_a_chronicle_gets_a_warning():
    [warning] = check(FLAP, {"events": {"a": "p"}}).diagnostics
    assert (warning.code, warning.notes[0].endswith("chronicle: p.")) == ("type", True)


def random_body(rng, parts):
    def selector():
        kinds = [
            {"type": "A"},
            {"type": "A"},
            {"type": "B"},
            {"except": ["B"]},
            *({"chronicle": it} for it in parts * 2),
        ]
        return rng.choice(kinds)

    events = {name: selector() for name in "ab"[: rng.randint(1, 2)]}
    body = {"events": events, "within": 2, **rng.choice([{}, {}, {"throttle": 2}])}
    real = all("chronicle" not in one for one in events.values())
    if len(events) == 2:
        body["constraints"] = f"a -> b in {rng.choice(['[0, 1]', '(0, 2]', '[0, 2]'])}"
        if real and rng.random() < 0.4:
            body["compare"] = f"b.n {rng.choice(['>=', '<', '=='])} {rng.choice(['a.n + 1', '2 * a.n'])}"
    if rng.random() < 0.6:
        count = selector() | {"from": "a - 1", "to": "a + 1", "own": rng.random() < 0.5}
        count |= rng.choice([{"min": 1}, {"min": 2}, {"max": 0}, {"max": 1}])
        body["count"] = count | ({"sum": "n"} if "chronicle" not in count and rng.random() < 0.3 else {})
    return body


def test_no_random_history_contradicts_a_verdict():
    rng, verdicts = random.Random(2), Counter()

    def holding(rows):
        return {name for name, one in chronicles.items() if holds(one, rows)}

    for _ in range(3 * ROUNDS):
        bodies = [random_body(rng, parts) for parts in ([], [], ["p"], ["p", "r"])]
        result = check(*bodies, resolution=1)
        chronicles, report = result.spec.chronicles, result.to_dict()
        for _ in range(60):
            size = rng.randint(1, 4)
            rows = [
                {"event": rng.choice("AABC"), "time": rng.randint(0, 3), "n": rng.choice("012")}
                for _ in range(size)
            ]
            held = holding(rows)
            for a in held:
                assert report["chronicles"][a]["consistent"] is not False, (bodies, rows)
                assert all(result.verdict(a, b) != "implies" for b in chronicles.keys() - held), (
                    bodies,
                    rows,
                )
                if (
                    size == len(chronicles[a].events)
                    and not chronicles[a].parts
                    and naive.is_bare(chronicles[a], rows)
                ):
                    assert all(result.verdict(a, b) != "excludes" for b in held - {a}), (bodies, rows)
        for relation in report["relations"]:
            verdicts[relation["verdict"]] += 1
            for key, wanted in (("both", {relation["a"], relation["b"]}), ("only_a", {relation["a"]})):
                if relation[key]:
                    assert holding(naive.as_rows(relation[key])) & {relation["a"], relation["b"]} == wanted, (
                        bodies
                    )
    assert min(verdicts["implies"], verdicts["overlaps"]) > 0
