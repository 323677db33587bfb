from datetime import timedelta
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import chronoc
from chronoc import SpecError, load, loads
from chronoc.model import Anchor, Chronicle, Comparison, Condition, Constraint, Event, Interval, Row

WHOLE = Path(__file__).with_name("whole.yaml")


def one(body, head=""):
    return loads(f"{head}\nchronicles:\n  p: {{{body}}}", "s.yaml").chronicles["p"]


def test_the_whole_language():
    spec = load(WHOLE)
    overheating = spec.chronicles["overheating"]
    assert spec.log == {"event": ["mnemonic", "state"], "sequence": "router", "skip_bad_rows": True}
    assert spec.resolution == (Fraction(1, 1000), True)
    assert overheating.timed
    assert overheating.within == Interval(None, 120, max_open=True)
    assert overheating.events[1].selector.where[0] == Condition(
        "level", excluded=("4", "5"), range=Interval(3, Fraction(19, 2), max_open=True)
    )
    assert overheating.compare[0] == Comparison("halt", "inlet heat", ">", "stall", "inlet heat")
    assert overheating.compare[1].left_attribute == "org:group"
    assert [(count.start, count.end, count.min, count.max, count.same) for count in overheating.counts] == [
        (Anchor("stall"), Anchor("halt", 45), 0, 0, None),
        (Anchor("stall", -1), None, 0, 0, ()),
        (Anchor("hot", open=True), Anchor("halt", open=True), 3, None, None),
    ]
    assert overheating.examples[0].history[1] == Row("TEMP_HIGH", 2, (("slot", "1"),))
    assert overheating.constraints[1].source[1:] == (19, "hot -> halt in (0s, 1min]")


def test_yaml_s_special_words_and_numbers_are_as_written():
    p = one("events: {on: NO, null: 007}, constraints: ['on -> null in [010, 1e3]']")
    assert [(event.name, *event.selector.types) for event in p.events] == [("on", "NO"), ("null", "007")]
    assert p.constraints[0].interval == Interval(10, 1000)


def test_names_may_hold_signs_spaces_and_any_script():
    p = one("events: {link-down: A, 告警 в сети: B}, constraints: link-down -> 告警 в сети,"
            " absent: {type: X, from: link-down-1, to: 告警 в сети + 2}")  # fmt: skip
    assert (p.counts[0].start, p.counts[0].end) == (Anchor("link-down", -1), Anchor("告警 в сети", 2))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows(tmp_path, encoding):
    path = tmp_path / "SPEC.YML"
    path.write_text(WHOLE.read_text().replace("outage", "панне"), encoding, newline="\r\n")
    assert load(tmp_path) == loads(WHOLE.read_text().replace("outage", "панне"))


def test_another_encoding_is_named_as_the_cause(tmp_path):
    (tmp_path / "s.yaml").write_bytes("chronicles:\n  débit: {events: {a: A}}".encode("cp1252"))
    with pytest.raises(SpecError, match=r"s\.yaml:2: .*UTF-8"):
        load(tmp_path / "s.yaml")


def test_anchors_and_merge_keys():
    spec = loads("chronicles:\n  p: &p {events: {a: A}, within: 5}\n  q: {<<: *p, within: 9}")
    assert spec.chronicles["q"].events == spec.chronicles["p"].events
    assert spec.chronicles["q"].within.max == 9


def test_the_unit_lets_numbers_and_durations_mix():
    body = "events: {a: A, b: B}, constraints: ['a -> b in [2, 1h]']"
    assert one(body, "log: {unit: min}").constraints[0].interval == Interval(120, 3600)
    with pytest.raises(SpecError, match=r'bare number "2" .* duration "1h"'):
        one(body)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("events: {a: A, a: B}", 'duplicate key "a"'),
        ("events: {a: A}, witin: 5", 'Did you mean "within"'),
        ("events: {alarm: A, b: B}, constraints: alram -> b", 'no event "alram". Did you mean "alarm"'),
        ("events: {a: A, b: B}, constraints: [a -> b in [0, 5]]", "put a constraint in quotes"),
        ("events: {a: A, b: B}, constraints: [a -> b in (0, 5)]", "whole constraint in quotes"),
        ("events: {a: A, b: B}, constraints: 'a -> b [0, 5]'", "Write bounds as"),
        ("events: {a: A, b: B}, constraints: 'a -> b in [inf, 5]'", "wrong end"),
        ("events: {a: A}, within: 5m", '"5m" is not a delay'),
        ("events: {a: A}, count: {type: X}", 'needs "min", "max" or both'),
        ("events: {a: A}, count: {type: X, min: 1.5}", "whole number"),
        ("events: {a: A}, absent: {type: X, from: a, after: a}", "same end"),
        ("events: {a: A}, compare: a.x > 3", "use the event's where"),
        ("events: {a: {type: A, where: {x: {matches: '(?=a)'}}}}", "not a regular expression: look-around"),
        ("events: {a: }", "a value is missing"),
        ("events: {a: A}, within: ", '"within" has no value'),
        ("events: [A, B]", "a name and a type"),
        ("events: {a: A}, examples: {match: [A]}", '"A" has no date'),
    ],
)
def test_an_error_names_the_line_the_value_and_the_remedy(body, message):
    with pytest.raises(SpecError, match=r"s\.yaml:3") as raised:
        one(body)
    assert message in str(raised.value)


def test_all_errors_come_at_once_in_the_order_of_their_lines():
    text = WHOLE.read_text().replace("version: 1", "version: 2").replace("stall -> hot", "stal -> hot")
    text = text.replace("cooldown", "cool_down").replace("implies: [overheating", "implies: [overheting")
    with pytest.raises(SpecError) as raised:
        loads(text, "s.yaml")
    places = [line.split(": ")[0].strip() for line in str(raised.value).splitlines()]
    expectation = text[: text.index("implies")].count("\n") + 1
    assert places == ["4 errors in s.yaml", "s.yaml:1", "s.yaml:18", "s.yaml:27", f"s.yaml:{expectation}"]


def test_several_files_make_one_set(tmp_path):
    (tmp_path / "a.yaml").write_text("chronicles: {p: {events: {a: A}}}\nexpect: [{exclusive: [p, q]}]")
    (tmp_path / "b.crs").write_text("chronicle q[]() { event(B[], t) }")
    assert list(load([tmp_path, tmp_path / "a.yaml"]).chronicles) == ["p", "q"]
    (tmp_path / "c.yaml").write_text("chronicles: {p: {events: {a: A}}}")
    with pytest.raises(SpecError, match=r"c\.yaml:1: .* also at .*a\.yaml:1"):
        load(tmp_path)


def test_files_must_agree_on_how_logs_are_read():
    with pytest.raises(SpecError, match="Make them agree"):
        load([{"log": {"time": name}, "chronicles": {}} for name in ("at", "when")])


def test_a_missing_file_suggests_its_neighbour():
    with pytest.raises(SpecError, match=r'Did you mean "whole\.yaml"'):
        load(WHOLE.with_name("hole.yaml"))


def test_chronicles_built_in_python():
    built = chronoc.chronicle("p", {"a": 11, "b": ["B", "C"]}, "a -> b", within=timedelta(minutes=2))
    assert built == one("events: {a: 11, b: [B, C]}, constraints: a -> b, within: 2min")
    assert load(built) == load([built]) == load(SimpleNamespace(spec=load(built)))
    with pytest.raises(SpecError, match='no event "b"'):
        load(Chronicle("p", (Event.of("a", "A"),), (Constraint("a", "b"),)))


def test_a_spec_of_version_1_still_opens_and_means_the_same():
    def flap(router, start, up=40, load=3, between="RETRY"):
        rows = [(0, "LINK", "down", load), (1, "RETRY", "", 1), (2, between, "", 2), (up, "LINK", "up", 0)]
        names = ("at", "kind", "state", "load", "router", "port")
        return [dict(zip(names, (start + at, *cells, router, "Gi1"), strict=True)) for at, *cells in rows]

    log = flap("a", 10) + flap("a", 100) + flap("b", 10, up=50) + flap("c", 10, load=5)
    spec = load(WHOLE.with_name("version_1.yaml"))
    found = chronoc.recognize(spec, [*log, *flap("d", 10, between="COMMIT"), *flap("e", 0)]).to_dict()
    assert [(it["sequence"], it["repeats"]) for it in found["chronicles"]["flap"]["occurrences"]] == [
        ("a", 1)
    ]
    assert (spec.default_state, spec.priors) == ("healthy", (("healthy", Fraction(3, 2)),))
    assert chronoc.dump(spec).startswith("version: 1\n")


def test_the_unit_may_be_any_duration_as_on_the_command_line():
    body = "events: {a: A, b: B}, constraints: ['a -> b in [2, 1min]']"
    assert one(body, "log: {unit: 10s}").constraints[0].interval == Interval(20, 60)


def test_values_may_come_from_arrays_and_frames():
    built = chronoc.chronicle(
        "p", {"a": np.array([11, 12]), "b": {"type": pl.Series([" B "]), "where": {"ok": np.True_}}}
    )
    assert built == one("events: {a: [11, 12], b: {type: B, where: {ok: true}}}")


def test_a_glob_the_home_folder_and_a_spec_s_own_chronicles(tmp_path, monkeypatch):
    for name in "pq":
        (tmp_path / f"{name}.yaml").write_text(f"chronicles: {{{name}: {{events: {{a: A}}}}}}")
    monkeypatch.setenv("HOME", str(tmp_path))
    spec = load("~/*.yaml")
    assert list(spec.chronicles) == ["p", "q"]
    assert load(spec.chronicles) == spec
