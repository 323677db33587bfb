"""Awkward CSV."""

from unicodedata import normalize

import pytest

from chronoc import LogError, loads, read_log, recognize


@pytest.mark.parametrize("attributes", [None, ()])
@pytest.mark.parametrize(
    ("rows", "message", "left"),
    [
        ('1,A,"open\n2,B,x\n3,C,x\n', "log.csv:2: a quote is not closed", [1, 2]),
        ('1,A,"open\n2,B,x\n3,C,"again\n4,D,x\n', "log.csv:2: a quote is not closed", [1, 3]),
        ("1,A,x\n2,B,x,y\n3,C,x\n", r'log.csv:3: "2,B,x,y" has 4 cells', [0, 2]),
        ('1,A,"two\nlines"\n\nsoon,B,x\n3,C,x\n', 'log.csv:5: cannot read the date "soon"', [0, 2]),
        ("1,A,x\n,,x\n", "log.csv:3: the date is missing", [0]),
        ("1,A,x\n2, ,x\n3\n", "log.csv:3: the event type is missing.* 1 more", [0]),
    ],
)
def test_no_row_is_lost_in_silence(saved, notes, attributes, rows, message, left):
    path = saved("time,event,note\n" + rows)
    with pytest.raises(LogError, match=message):
        read_log(path, attributes=attributes)
    log = read_log(path, attributes=attributes, skip_bad_rows=True)
    assert log.rows.tolist() == left
    assert "" not in log.types.names
    assert "skipped" in notes.text


@pytest.mark.parametrize("attributes", [None, ()])
def test_quotes_inside_a_cell_are_text(saved, attributes):
    path = saved('time,event,note\n1,A,5" disk\n2,B,x\n3,C,8" disk\n4,D,x,\n')
    assert read_log(path, attributes=attributes).types.text().to_list() == ["A", "B", "C", "D"]


def test_another_encoding_is_named_and_then_read(saved):
    for encoding, line in (("cp1252", 3), ("utf-16", 1)):
        path = saved("time,event\n1,A\n2,Arrêt\n".encode(encoding))
        with pytest.raises(LogError, match=f"log.csv:{line}: this is not UTF-8.*encoding="):
            read_log(path)
        assert read_log(path, encoding=encoding).types.names.to_list() == ["A", "Arrêt"]


def test_a_header_may_give_the_unit_of_its_dates(saved):
    assert read_log(saved("Event,Time (s)\nA,4\n")).dates.tolist() == [4]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("time,event\n1,A\n".encode("utf-16"), "encoding="), ("1,A\n2,B\n", "add a header")],
)
def test_the_cause_is_named(saved, content, cause):
    with pytest.raises(LogError, match=cause):
        read_log(saved(content))


@pytest.mark.parametrize(("in_log", "in_spec"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_stored(saved, in_log, in_spec):
    log = saved(normalize(in_log, "time,étape\n1,Arrêt\n"))
    spec = "log: {event: étape}\nchronicles: {stop: {events: {a: Arrêt}}}"
    assert recognize(loads(normalize(in_spec, spec)), log)["stop"].count == 1
