"""Known answers."""

import csv
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

import chronoc
from chronoc.solving.checking.regex_samples import samples

ROOT = Path(__file__).parents[2]
CASES = yaml.safe_load((ROOT / "tests/cases/checking.yaml").read_text())


def check(*bodies, head="", **options):
    chronicles = "".join(f"  {name}: {{{body}}}\n" for name, body in zip("pqrs", bodies, strict=False))
    return chronoc.check(chronoc.loads(f"{head}\nchronicles:\n{chronicles}"), **options)


def first(result):
    return result.to_dict()["chronicles"]["p"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    result = chronoc.check(chronoc.loads(case["spec"]))
    assert [[a, b, result.verdict(a, b)] for a, b, _ in case.get("verdicts", [])] == case.get("verdicts", [])
    assert first(result)["conflict"] == case.get("conflict", [])
    assert result.ok == case.get("ok", not case.get("conflict"))


def burst(least, period):
    count = f"{{type: F, from: a, to: a + {period}, min: {least}, distinct: ip}}"
    return f"events: {{a: F}}, same: user, count: {count}"


def where(condition):
    return f"events: {{a: {{type: A, where: {{x: {condition}}}}}}}"


FLAP = "events: {d: D, u: U}, constraints: 'd -> u in (0, 9]'"
THIRTY = "events: {" + "".join(f"e{n}: A, " for n in range(30))


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (burst(8, 60), burst(5, 90), "implies"),
        (burst(5, 90), burst(8, 60), "excludes"),
        (
            "events: {a: A}, count: {type: X, from: a, to: a + 60, min: 13}",
            "events: {x: X, y: X}, within: 5",
            "implies",
        ),
        (
            "events: {a: A}, count: {type: X, from: a, to: a + 60, min: 12}",
            "events: {x: X, y: X}, within: 5",
            "overlaps",
        ),
        ("events: {x: X}", "events: {x: X}, absent: {type: X, after: x, to: x + 9}", "implies"),  # the last X
        (FLAP, FLAP + ", absent: {type: [D, U], after: d, before: u}", "implies"),  # the closest pair
        (FLAP, FLAP + ", absent: {type: [D, U], from: d, to: u}", "overlaps"),
        ("events: {a: [A, B], b: [A, B], c: [A, B]}, same: k", "events: {a: A, b: A}", "overlaps"),
        (where("{above: 3}"), where("{min: 3, not: 3}"), "implies"),
        (where("{min: 3, not: 3}"), where("{above: 3}"), "overlaps"),  # 03
        (where("[4, 5.0]"), where("{min: 4, below: 5.5}"), "implies"),
        (where("TRUE"), where("true"), "implies"),
        (where("true"), where("{matches: '^t'}"), "unknown"),  # the cell may read TRUE
        (where("core"), where("{min: 0}"), "excludes"),
        (where("[Gi1, Gi2]"), where("{matches: '^Gi'}"), "implies"),
        (where("{matches: '^Gi'}"), where("{matches: down}"), "overlaps"),
        (where("{matches: '^Gi'}"), where("{matches: Gi}"), "unknown"),
        (THIRTY + "}, within: 100", THIRTY.replace("e0: A, ", "") + "}, within: 99", "overlaps"),
        ("events: {a: A, b: B}, within: 1e30", "events: {a: A, b: B}, within: 1e29", "overlaps"),
    ],
)
def test_verdict(a, b, verdict):
    assert check(a, b).verdict("p", "q") == verdict


def test_a_count_and_an_absence_conflict_and_the_rest_is_innocent():
    counts = "count: {type: X, from: a, to: b, min: 5000}, absent: {type: [X, Y], from: a, to: a + 9}"
    found = first(
        check(f"events: {{a: A, b: B}}, constraints: ['a -> b in [0, 5]', 'a -> b in [1, 99]'], {counts}")
    )
    assert [text.split(":")[0] for text in found["conflict"]] == ["a -> b in [0, 5]", "absent", "count"]


def test_values_can_conflict_by_themselves():
    events = "events: {a: {type: A, where: {x: {min: 3}}}, b: {type: B, where: {x: 2}}, c: C}"
    found = first(check(f"{events}, compare: [a.x < b.x, a.x < c.x], within: 5"))
    assert [text.split(":")[0] for text in found["conflict"]] == ["a", "b", "a.x < b.x"]


def test_a_large_count_has_a_witness():
    assert len(first(check("events: {a: A}, count: {type: X, after: a, min: 3000}"))["witness"]) == 3001


def test_counts_tighten_bounds():
    counts = "count: {type: X, after: a, before: b, min: 1}, absent: {type: X, from: a, to: a + 2.5}"
    [bound] = first(check(f"events: {{a: A, b: B}}, {counts}"))["bounds"]
    assert (bound["min"], bound["min_open"], bound["max"]) == (2.5, True, None)


def test_a_bound_can_fall_between_multiples_of_the_resolution():
    result = check("events: {a: A, b: B}, constraints: 'a -> b in (1s, 2s)'", head="resolution: 1s")
    assert "no multiples of the resolution" in result.diagnostics[0].notes[0]


@pytest.mark.parametrize(
    ("p", "q", "compatible"),
    [
        ("events: {a: [A, B]}", "events: {a: [B, C]}", True),
        ("events: {a: A}", "events: {a: B}", False),
        (where(1), where(2), False),
        ("events: {a: A}, absent: {type: B}", "events: {a: A, b: B}", False),
        ("events: {a: A, x: B}, absent: {type: B}", "events: {a: A, y: B}", True),  # x and y are one row
    ],
)
def test_compatible(p, q, compatible):
    [expectation] = check(p, q, head="expect: {compatible: [p, q]}").to_dict()["expectations"]
    assert (expectation["ok"], bool(expectation["conflict"])) == (compatible, not compatible)


def test_an_expectation_that_stays_unknown_fails():
    result = check(where("{matches: '^Gi'}"), where("{matches: Gi}"), head="expect: {implies: [p, q]}")
    assert not result.ok
    assert result.to_dict()["expectations"][0]["verdict"] == "unknown"


def test_a_time_out_is_no_verdict():
    assert check(FLAP, FLAP, time_limit=1e-9).verdict("p", "q") == "unknown"


def test_a_conflict_that_is_cut_short_says_so():
    body = "events: {a: A, b: B}, compare: a.x < b.x, constraints: [a -> b, b -> a], within: 5"
    assert "Fewer of these may be enough" in check(body, time_limit=1e-9).diagnostics[0].notes[0]


def test_implication_is_a_reduced_hierarchy():
    report = check(*(f"events: {{a: A, b: B}}, within: {most}" for most in (1, 2, 2, 3))).to_dict()
    assert report["equivalent"] == [["q", "r"]]
    assert report["hierarchy"] == [{"a": "p", "b": "q"}, {"a": "q", "b": "s"}]


def test_numbers_meet_durations_only_through_the_unit():
    bodies = "events: {a: A, b: B}, within: 2", "events: {a: A, b: B}, within: 120s"
    assert check(*bodies, head="log: {unit: min}").hierarchy.equivalent == [("p", "q")]
    with pytest.raises(chronoc.SpecError, match="say what 1 means"):
        check(*bodies)


@pytest.mark.parametrize("pattern", [r"^(Gi|Te)\d+/[0-3]$", r"[^a-z]{2,}\s\w", r"(?i)link.*down", "^TRUE$"])
def test_samples_match_their_pattern(pattern):
    assert samples(pattern)
    assert first(check(where(f"{{matches: '{pattern}'}}")))["consistent"]


def test_plain_implication_needs_no_solver():
    code = """
import sys, chronoc
from chronoc.solving.checking.relations import implies
a, b = (chronoc.chronicle("p", {"x": "A", "y": "A"}, within=most) for most in (1, 2))
sys.exit(not implies(a, b) or implies(b, a) or "ortools" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_network_set_passes_and_finds_the_simulated_incidents(tmp_path):
    assert chronoc.check(ROOT / "specs", strict=True).ok
    simulation = [sys.executable, ROOT / "examples/simulate.py", "--truth", tmp_path / "truth.csv"]
    subprocess.run(simulation, check=True, capture_output=True)
    truth = Counter(row["state"] for row in csv.DictReader((tmp_path / "truth.csv").read_text().splitlines()))
    found = chronoc.recognize(
        ROOT / "specs/network.yaml", ROOT / "examples/network.csv", count=True
    ).to_dict()
    assert {name: one["count"] for name, one in found["chronicles"].items()} == {
        **truth,
        "data_loss": truth.total(),
    }


def test_delays_of_very_different_sizes_are_decided():
    bodies = (f"events: {{a: [A, C], b: B}}, constraints: 'a -> b in [{low}, 600w]'" for low in ("1ns", "0s"))
    result = check(*bodies, head="resolution: 1ns")
    assert (result.verdict("p", "q"), result.verdict("q", "p")) == ("implies", "overlaps")
    assert first(check(where(1).replace("}}}", "}}, b: B}") + ", constraints: 'a -> b in [1ns, 600w]'"))[
        "consistent"
    ]


@pytest.mark.parametrize(
    ("counts", "redundant"),
    [
        ("{type: X, from: a, to: b, max: 0}, {type: [X, Y], from: a, to: a + 9, max: 0}", ["to: b"]),
        ("{type: X, from: a, to: b, max: 0}, {type: X, from: a, to: a + 4, max: 0}", []),
        ("{type: X, from: a, to: b, min: 3}, {type: X, from: a, to: a + 5, min: 2}", ["min: 2"]),
        ("{type: X, from: a, to: b, max: 2}, {type: X, to: b, from: a, max: 2}", ["to: b, from: a"]),
        ("{type: X, from: b, to: a, max: 0}", ["from: b"]),  # the period is empty
        ("{type: X, from: b, to: a + 1, max: 0}", []),
    ],
)
def test_redundant_counts(counts, redundant):
    found = first(check(f"events: {{a: A, b: B}}, constraints: 'a -> b in [1, 5]', count: [{counts}]"))
    assert len(found["redundant"]) == len(redundant)
    assert all(words in text for words, text in zip(redundant, found["redundant"], strict=True))


@pytest.mark.parametrize(("bound", "delays"), [("max: 0", "(10, 15]"), ("min: 1", "(0, 10]")])
def test_the_delays_of_an_overlap_heed_counts(bound, delays):
    failure = "signals: s, events: {a: A, b: B}, constraints: 'a -> b in (0, 15]'"
    other = f"signals: t, events: {{a: A}}, count: {{type: B, from: a - 1, to: a + 10, {bound}}}"
    [ambiguity] = check(failure, other).diagnostics
    assert ambiguity.notes[-1].endswith(f'when "p" has a -> b in {delays}.')


def test_rivals_with_weights_only_warn():
    result = check(*(f"{FLAP}, signals: {state}, weights: {{{state}: 2}}" for state in "st"))
    assert result.ok
    assert "both have weights" in result.diagnostics[0].notes[-1]


def test_many_events_that_can_swap_rows():
    many, few = ("events: {" + "".join(f"e{n}: [A, B], " for n in range(size)) + "}" for size in (16, 8))
    result = check(many + ", within: 100", few + ", within: 50", head="expect: {exclusive: [p, q]}")
    assert (result.verdict("p", "q"), result.verdict("q", "p")) == ("implies", "excludes")
