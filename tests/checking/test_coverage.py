"""`covers`, `partition`, and ambiguities on a shared trigger."""

import os
import random
from collections import Counter

import pytest

import chronoc
from tests.naive import checking as naive

ROUNDS = int(os.environ.get("CHRONOC_ROUNDS", 1))


def rule(events=(), *constraints, **keys):
    return {"events": {"t": "T", **dict(events)}, "trigger": "t", "constraints": list(constraints), **keys}


def check(rules, kind="partition", **head):
    expect = [{kind: list(rules)}] if kind else []
    return chronoc.check({"chronicles": rules, "expect": expect, **head})


def outcome(rules, kind="partition", **head):
    return check(rules, kind, **head).to_dict()["expectations"][0]


def random_rule(rng):
    def absence(anchors):
        start = {rng.choice(["from", "after"]): rng.choice(["t", "t", "t + 1", *anchors])}
        end = {rng.choice(["to", "before"]): rng.choice(["t + 1", "t + 2", "t + 2", *anchors])}
        return {"type": rng.choice("AAAB"), **start, **end, "max": rng.choice([0, 0, 0, 0, 1])}

    if rng.random() < 0.4:
        return rule(count=[absence([]) for _ in range(rng.choice([1, 1, 2]))])
    bounds = rng.choice(["[0, 1]", "[0, 2]", "[0, 2]", "(0, 2]", "[1, 2]", "(1, 2]"])
    counts = [absence(["a"]) for _ in range(rng.choice([0, 1, 1]))]
    return rule({"a": rng.choice("AAAB")}, f"t -> a in {bounds}", count=counts)


def with_trigger_first(records):
    rows = naive.as_rows(records)
    return sorted(rows, key=lambda row: row["event"] != "T")


def test_gaps_and_clashes_equal_enumeration():
    rng, seen = random.Random(1), Counter()
    others = [{"event": name, "time": date} for name in "AB" for date in range(3)]
    for _ in range(12 * ROUNDS):
        rules = {f"r{number}": random_rule(rng) for number in range(rng.randint(2, 4))}
        expect = [{"covers": list(rules)}, {"partition": list(rules)}]
        result = chronoc.check({"resolution": 1, "chronicles": rules, "expect": expect})
        chronicles, (covers, partition) = result.spec.chronicles.values(), result.to_dict()["expectations"]
        gap, clash = naive.gap_and_clash(chronicles, {"event": "T", "time": 0}, others, 4)
        assert covers["verdict"] == ("fails" if gap else "holds"), rules
        assert (bool(partition["gap"]), bool(partition["clash"]), partition["ok"]) == (
            gap,
            clash,
            not gap and not clash,
        ), rules
        assert not gap or not naive.triggered(chronicles, with_trigger_first(covers["gap"]))
        if clash:
            both = naive.triggered(chronicles, with_trigger_first(partition["clash"]))
            assert set(partition["clash_between"]) <= set(both)
        seen[gap, clash] += 1
    assert len(seen) >= 3


def test_a_gap_is_told_in_words_and_as_bounds():
    rules = {
        "failure": rule({"down": "LINK_DOWN"}, "t -> down in [8s, 11.945s]", same="port"),
        "false_alarm": rule(absent={"type": "LINK_DOWN", "after": "t", "to": "t + 15s"}, same="port"),
    }
    result = check(rules, "covers")
    [diagnostic] = result.diagnostics
    assert "nothing covers a LINK_DOWN between 11.945s and 15s after T" in diagnostic.notes[1]
    bounds = result.to_dict()["expectations"][0]["gap_bounds"]
    assert [(one["min"], one["max"], one["min_open"], one["max_open"]) for one in bounds] == [
        ("0s", "8s", True, True),
        ("11.945s", "15s", True, False),
    ]


def first_reply(bands):
    rules = {
        f"in_{n}": rule(
            {"b": "B"}, f"t -> b in ({n}, {n + 1}]", absent={"type": "B", "after": "t", "before": "b"}
        )
        for n in bands
    }
    return rules | {"none": rule(absent={"type": "B", "after": "t", "to": f"t + {max(bands) + 1}"})}


def test_twenty_rules_on_the_first_reply():
    result = check(first_reply(range(19)))
    assert (result.ok, result.verdicts.unknown) == (True, 0)
    [bound] = outcome(first_reply([n for n in range(19) if n != 7]))["gap_bounds"]
    assert (bound["min"], bound["max"]) == (7, 8)


def where(condition):
    return {"events": {"t": {"type": "T", "where": condition}}, "trigger": "t"}


def counting(**keys):
    return rule(count={"type": "X", "after": "t", "to": "t + 9"} | keys)


@pytest.mark.parametrize(
    ("rules", "gap", "clash"),
    [
        ([counting(max=4), counting(min=5, max=29), counting(min=30)], False, False),
        ([counting(max=4), counting(min=6)], True, False),
        ([counting(max=2, distinct="u"), counting(min=3)], False, True),
        ([counting(sum="n", max=10), counting(sum="n", min=10)], False, True),
        ([counting(sum="n", max=10), counting(sum="n", min=10.5)], True, False),
        ([where({"n": {"min": 0}}), where({"n": {"below": 0}})], False, False),
        ([rule(absent={"except": ["P"], "after": "t"}), rule({"b": "B"}, "t -> b")], True, False),
        ([rule(absent={"type": "B", "after": "t"}), rule({"b": {"except": []}}, "t -> b")], False, True),
        (
            [rule(absent={"type": "B", "at": "neighbour"}), rule({"b": {"type": "B", "at": "neighbour"}})],
            False,
            False,
        ),
        ([rule(absent={"type": "B", "at": "neighbour"}), rule({"b": "B"})], True, True),
    ],
)
def test_partitions_across_the_language(rules, gap, clash):
    found = outcome({f"r{number}": one for number, one in enumerate(rules)})
    assert (bool(found["gap"]), bool(found["clash"]), found["ok"]) == (gap, clash, not gap and not clash)


def test_a_gap_names_the_values_that_it_depends_on():
    [diagnostic] = check({"low": counting(sum="n", max=10), "high": counting(sum="n", min=12)}).diagnostics
    assert "X with n=11 between 0 and 9 after T" in diagnostic.notes[0]


def test_a_gap_may_lie_between_the_matches_of_a_part():
    flap = {"events": {"d": "D", "u": "U"}, "constraints": "d -> u in (0, 1]"}
    rules = {"flap": flap, "calm": rule(absent={"chronicle": "flap", "after": "t", "to": "t + 9"})}

    def covering(bounds):
        flapping = rule({"f": {"chronicle": "flap"}}, f"t -> f in {bounds}")
        spec = {"chronicles": rules | {"flapping": flapping}, "expect": [{"partition": ["calm", "flapping"]}]}
        return chronoc.check(spec).to_dict()["expectations"][0]

    assert covering("(0, 9]")["verdict"] == "holds"
    assert sorted(row["type"] for row in covering("(0, 5]")["gap"]) == ["D", "T", "U"]


def test_the_trigger_may_be_the_match_of_a_part():
    flap, events = (
        {"events": {"d": "D", "u": "U"}, "constraints": "d -> u in (0, 1]"},
        {"t": {"chronicle": "flap"}},
    )
    rules = {
        "fixed": rule(events | {"x": "X"}, "t -> x in [2, 9]"),
        "left": rule(events, absent={"type": "X", "after": "t", "to": "t + 5"}),
    }
    result = chronoc.check({"chronicles": rules | {"flap": flap}, "expect": [{"partition": list(rules)}]})
    [diagnostic] = result.diagnostics
    assert diagnostic.notes[0].startswith(
        'In this history, the match of "flap" that ends with U@1 triggers no'
    )
    assert diagnostic.notes[1].endswith('U@1 is the trigger of both "fixed" and "left".')


def test_rivals_on_one_trigger_are_ambiguous_unless_that_is_accepted():
    rules = {
        "started": rule({"b": "RUNNING"}, "t -> b in (0, 5]", signals="up"),
        "tripped": rule({"b": "TRIP"}, "t -> b in (0, 9]", signals="down"),
    }
    [diagnostic] = check(rules, "exclusive").diagnostics
    assert diagnostic.code == "ambiguous"
    assert diagnostic.notes[0] == 'The row T@0 is the trigger of both "started" and "tripped".'
    assert not check(rules, "may_overlap").diagnostics
    assert not check(rules | {"tripped": rules["tripped"] | {"internal": True}}, None).diagnostics
    rules["started"]["absent"] = {"type": "TRIP", "after": "t", "to": "t + 9"}
    assert not check(rules, None).diagnostics


def test_covers_needs_triggers():
    with pytest.raises(chronoc.SpecError, match=r'"p" has none\. Give it one, such as trigger: a'):
        check({"p": {"events": {"a": "A"}}}, "covers")


def test_a_time_out_is_neither_a_gap_nor_a_proof():
    spec = {"chronicles": first_reply([0]), "expect": [{"partition": ["in_0", "none"]}]}
    assert chronoc.check(spec, time_limit=1e-9).to_dict()["expectations"][0]["verdict"] == "unknown"
