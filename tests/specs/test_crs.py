from pathlib import Path

import pytest

from chronoc import SpecError, convert, load, loads

CRS = """// two alarms
chronicle flap[]()
{
    event(DOWN[], t1)
\tevent(11[], t2); /* a numeric
    type */
    t2 - t1 in [-5,30.5]
}
"""


def read(tmp_path, text):
    (tmp_path / "c.crs").write_text(text, "utf-8-sig", newline="\r\n")
    return load(tmp_path / "c.crs")


def test_t2_minus_t1_is_the_delay_from_t1_to_t2(tmp_path):
    same = "chronicles: {flap: {events: {t1: DOWN, t2: 11}, constraints: 't1 -> t2 in [-5, 30.5]'}}"
    assert read(tmp_path, CRS) == loads(same)


def test_events_on_one_time_point_are_simultaneous(tmp_path):
    p = read(tmp_path, "chronicle p { event(A, t) event(B, t) event(C, u) t < u }").chronicles["p"]
    assert [constraint.text(False) for constraint in p.constraints] == ["t -> t.2 in [0, 0]", "t -> u"]


def test_there_and_back(cli, tmp_path):
    spec = read(tmp_path, CRS)
    assert cli("convert", tmp_path / "c.crs", "-o", tmp_path / "c.yaml").status == 0
    assert cli("convert", tmp_path / "c.yaml", tmp_path / "back.crs").status == 0
    assert load(tmp_path / "back.crs") == spec
    assert "t2-t1 in [-5,30.5]" in cli("convert", tmp_path / "c.yaml").out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("t2 - t1", "t3 - t1", r'c\.crs:7: .* no event "t3"'),
        ("event(DOWN[], t1)", "noevent(UP[], (t1, t2))", r'c\.crs:4: cannot read "noevent'),
        ("DOWN[]", "DOWN[?port]", r"c\.crs:4: cannot read"),
        ("}", "", r"c\.crs:2: this chronicle does not end"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, old, new, message):
    with pytest.raises(SpecError, match=message):
        read(tmp_path, CRS.replace(old, new))


def test_what_crs_cannot_say_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(SpecError) as raised:
        convert(Path(__file__).with_name("whole.yaml"), tmp_path / "out.crs")
    said = [
        "expect",
        "signals",
        "same",
        "compare",
        "within",
        "absent",
        "count",
        "where",
        "list",
        "open",
        "durations",
    ]
    assert [word for word in said if word not in str(raised.value)] == []
    assert not list(tmp_path.iterdir())


def test_labels_are_left_out_only_on_request():
    spec = {"chronicles": {"p": {"signals": "down", "events": {"a": "A"}}}}
    with pytest.raises(SpecError, match="patterns_only=True"):
        convert(spec)
    assert "event(A[], a)" in convert(spec, patterns_only=True).text


def test_names_become_identifiers_but_types_never_change():
    body = {"events": {"7": "7", "t7": "B"}, "constraints": "7 -> t7 in [0, 1]"}
    text = convert({"chronicles": {"a-b": body}}).text
    assert "chronicle a_b[]()" in text
    assert "t7-t7_ in [0,1]" in text
    with pytest.raises(SpecError, match='the type "ER Triage"'):
        convert({"chronicles": {"p": {"events": {"a": "ER Triage"}}}})


def test_two_specs_named_by_a_glob_are_not_source_and_target(cli, tmp_path):
    texts = {tmp_path / f"{name}.crs": f"chronicle {name}[]() {{ event(A[], t) }}" for name in "ab"}
    for path, text in texts.items():
        path.write_text(text)
    assert cli("convert", *texts).status == 2
    assert {path: path.read_text() for path in texts} == texts
