"""Columns, sequences, files and options."""

import numpy as np
import polars as pl
import pytest

from chronoc import LogError, OptionError, Spec, read_log
from chronoc.logs.reading import as_log


def test_plain_names_come_first_and_the_choice_is_reported(saved, notes, events):
    log = read_log(saved("Timestamp,activity,case,TIME,type,event,Sequence\n1,a,b,2,c,d,e\n"))
    assert events(log) == [("e", 2, "d")]
    assert 'using time="TIME" event="event" sequence="Sequence"' in notes.text


def test_each_file_is_a_sequence_unless_told_otherwise(saved):
    paths = [saved("time,event\n1,A\n", name) for name in ("r1.csv", "r2.csv")]
    log = read_log(paths)
    assert (log.sequences.text().to_list(), log.attribute("file").to_list()) == (
        ["r1", "r2"],
        ["r1.csv", "r2.csv"],
    )
    assert len(read_log(paths, sequence="none").sequences) == 1
    assert len(read_log([saved("time,event\n1,A\n", f"{day}/r1.csv") for day in "ab"]).sequences) == 2


def test_event_columns_are_joined_and_stay_attributes(saved):
    paths = [
        saved("time,host,tag,state\n1,h,T,hi\n2,h,T,\n", "a.csv"),
        saved("time,host,State\n3,k,lo\n", "b.csv"),
    ]
    log = read_log(paths, event=["tag", "state"], sequence="host")
    assert log.types.text().to_list() == ["T+hi", "T", "lo"]
    assert log.attributes.width == 0
    cells = {name: log.attribute(name).to_list() for name in ("state", "HOST", "time")}
    assert cells == {"state": ["hi", None, "lo"], "HOST": ["h", "h", "k"], "time": [1, 2, 3]}


def test_one_type_made_in_two_ways_keeps_its_parts():
    log = read_log([{"time": 1, "a": "X"}, {"time": 2, "b": "X"}], event=["a", "b"])
    assert (log.types.names.to_list(), log.attribute("b").to_list()) == (["X"], [None, "X"])


def test_only_the_attributes_asked_for_are_read(saved):
    log = as_log(saved("time,event,Port,note\n1,A,p,x\n"), attributes=["port"])
    assert (log.attributes.columns, log.columns) == (["Port"], ("time", "event", "Port", "note"))


def test_a_frame_is_not_copied():
    frame = pl.DataFrame({"time": np.arange(10), "event": "A"})
    assert np.shares_memory(read_log(frame).dates, frame["time"].to_numpy())


def test_options_win_over_a_spec_and_are_recorded(saved):
    spec, path = Spec({}, log={"event": "code", "unit": "s"}), saved("time,kind\n1,A\n")
    with pytest.raises(LogError, match=r'no column "code".*time, kind.*event='):
        as_log(path, spec)
    assert as_log(path, spec, event=["kind"], since=0).options == {
        "time": "time",
        "event": "kind",
        "unit": "s",
    }


def test_a_log_that_is_read_already_takes_only_the_options_that_still_apply():
    log = read_log([(1, "A"), (5, "B")])
    assert len(as_log(log, since=2, event=["event"])) == 1
    with pytest.raises(OptionError, match="too late"):
        as_log(log, event="other")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"evnet": "a"}, 'Did you mean "event"'),
        ({"unit": "seconds"}, "unit="),
        ({"timezone": "Europe/Pari"}, 'Did you mean "Europe/Paris"'),
        ({"year": "24"}, "year="),
        ({"encoding": "rot13"}, "encoding="),
        ({"input_format": "xml"}, "input_format="),
    ],
)
def test_bad_options(saved, options, message):
    with pytest.raises(OptionError, match=message):
        read_log(saved("time,event\n1,A\n"), **options)


def test_missing_and_empty_sources(saved, notes):
    path = saved("time,event\n", "alarms.csv")
    assert len(read_log(path)) == 0
    assert "no events" in notes.text
    with pytest.raises(LogError, match=r'no such file. Did you mean "alarms.csv"'):
        read_log(path.with_name("alarm.csv"))
    with pytest.raises(LogError, match="is empty"):
        read_log(saved("\n"))
    with pytest.raises(LogError, match="is not a log"):
        read_log(5)


def test_bytes_become_text():
    frame = pl.DataFrame({"time": [1], "event": [b"A"], "sequence": [b"\xff\x01"], "note": ["é".encode()]})
    assert read_log(frame).to_frame().drop("file").rows() == [("ff01", 1, "A", "é")]
